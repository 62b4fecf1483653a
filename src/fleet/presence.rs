//! Which hosts are online, and which sessions they run. Each host sends a heartbeat to the hosts
//! that it accepts. The heartbeat holds a stamp, and a receiver asks for the sender's sessions when
//! that stamp changes. No delivery depends on this module.

use std::collections::BTreeSet;
use std::convert::Infallible;
use std::time::Duration;

use async_nats::Subscriber;
use futures_util::StreamExt;
use futures_util::future::join_all;
use jiff::Timestamp;
use tokio::time::{Instant, timeout_at};

use super::Fleet;
use super::calls::{Call, QUICK_CALL_TIMEOUT};
use super::link::{Link, SubjectKind, sender};
use crate::model::{ErrorKind, EventKind, EventOutcome, Host, HostName, Result};
use crate::runtime::Commits;
use crate::store::NewEvent;

const HEARTBEAT_INTERVAL: Duration = Duration::from_secs(5);
/// The shortest time between two heartbeats, however often the sessions change.
const MIN_HEARTBEAT_GAP: Duration = Duration::from_millis(500);
const OFFLINE_AFTER: Duration = Duration::from_secs(16);
/// While a host is online, the time it was last heard is stored at most this often.
const STORE_HEARD_MS: i64 = 60_000;

#[derive(Default)]
pub struct HostLiveness {
    /// When anything last arrived from the host. This does not prove that the host is online,
    /// because an item may have waited in the stream for a long time.
    last_activity: Option<Instant>,
    /// When the host last proved to be online. `None` while it is offline.
    heard_at: Option<Timestamp>,
    stamp: String,
}

impl Fleet {
    /// Every host that has ever sent its list of sessions.
    pub fn hosts(&self) -> Result<Vec<Host>> {
        let (stored, liveness) = (self.store().hosts()?, self.liveness.borrow());
        let host = |(name, stored)| {
            let live = liveness.get(&name).and_then(|liveness: &HostLiveness| liveness.heard_at);
            Host { name, online: live.is_some(), heard_at: live.unwrap_or(stored) }
        };
        Ok(stored.into_iter().map(host).collect())
    }

    /// Whether the host exists: it is in `accept`, has been heard before, or answers now.
    pub async fn knows(&self, host: &HostName) -> Result<bool> {
        if self.settings().is_some_and(|settings| settings.accept.contains(host))
            || self.store().hosts()?.iter().any(|(known, _)| known == host)
        {
            return Ok(true);
        }
        let Ok(link) = self.link().await else {
            return Ok(false);
        };
        match self.fetch_roster(&link, host, false).await {
            Err(error) if error.kind == ErrorKind::Service => Ok(false),
            fetched => fetched.map(|()| true),
        }
    }

    /// Asks each known host for its sessions. Fails only if the NATS connection or the store fails.
    /// A host that does not answer is not an error.
    pub async fn refresh(&self) -> Result<()> {
        let link = self.link().await?;
        if self.store().hosts()?.is_empty() {
            // A host that has just joined learns of the other hosts from their next heartbeat.
            let mut liveness = self.liveness.subscribe();
            let any =
                liveness.wait_for(|all| all.values().any(|liveness| liveness.heard_at.is_some()));
            let _ = timeout_at(link.since + HEARTBEAT_INTERVAL + MIN_HEARTBEAT_GAP * 2, any).await;
        }
        let hosts = self.hosts()?;
        let ask = async |host: &Host| match host.online {
            true => drop(self.fetch_roster(&link, &host.name, true).await),
            // On a new connection, a host may count as offline only because it has not been heard
            // yet.
            false => drop(
                timeout_at(
                    link.since + QUICK_CALL_TIMEOUT,
                    self.fetch_roster(&link, &host.name, true),
                )
                .await,
            ),
        };
        join_all(hosts.iter().map(ask)).await;
        Ok(())
    }

    async fn fetch_all_rosters(&self, link: &Link) {
        let known = self.store().hosts().unwrap_or_default().into_iter().map(|(host, _)| host);
        let hosts: BTreeSet<_> = known.chain(link.settings.accepted_hosts().cloned()).collect();
        join_all(hosts.iter().map(|host| self.fetch_roster(link, host, false))).await;
    }

    async fn fetch_roster(&self, link: &Link, host: &HostName, fresh: bool) -> Result<()> {
        self.store().note_roster(host, &self.call(link, host, Call::Roster { fresh }).await?)?;
        self.mark_online(host);
        Ok(())
    }

    pub(super) async fn heartbeat(&self, link: &Link) -> Infallible {
        if link.settings.accepted_hosts().next().is_none() {
            return std::future::pending().await;
        }
        let (mut commits, mut stamp, mut next) =
            (Commits::new(self.store(), MIN_HEARTBEAT_GAP), None, Instant::now());
        // Listing the panes adds this tmux server to the servers that are searched for new agents.
        let _ = self.directory.panes(&self.socket()).await;
        loop {
            let due = Instant::now() >= next;
            if due {
                next = Instant::now() + HEARTBEAT_INTERVAL;
                self.directory.discover_everywhere().await;
            }
            let now = self.store().change_stamp().ok();
            if std::mem::replace(&mut stamp, now) != now || due {
                for guest in link.settings.accepted_hosts() {
                    // A failure is ignored, because `Fleet::run` notices a broken connection.
                    let _ = link
                        .client
                        .publish(
                            link.subject(guest, SubjectKind::Pulse),
                            now.unwrap_or(0).to_string().into(),
                        )
                        .await;
                }
            }
            commits.wait(Some(next.saturating_duration_since(Instant::now()))).await;
        }
    }

    pub(super) async fn receive_heartbeats(&self, link: &Link, heartbeats: Subscriber) {
        let handle = async |heartbeat: async_nats::Message| {
            let Some((host, _)) = sender(&heartbeat.subject) else {
                return;
            };
            let stamp = String::from_utf8_lossy(&heartbeat.payload).into_owned();
            let known = self
                .liveness
                .borrow()
                .get(&host)
                .is_some_and(|liveness| liveness.heard_at.is_some() && liveness.stamp == stamp);
            if known {
                self.mark_online(&host);
            } else if self.fetch_roster(link, &host, false).await.is_ok() {
                self.liveness.send_modify(|all| all.entry(host).or_default().stamp = stamp);
            }
        };
        heartbeats.for_each_concurrent(None, handle).await;
    }

    /// Asks every host for its sessions once, and then marks each host offline that falls silent.
    pub(super) async fn follow_hosts(&self, link: &Link) -> Infallible {
        self.fetch_all_rosters(link).await;
        loop {
            tokio::time::sleep(HEARTBEAT_INTERVAL).await;
            let silent = |host: &Host| host.heard_at < Timestamp::now() - OFFLINE_AFTER;
            self.hosts()
                .unwrap_or_default()
                .into_iter()
                .filter(silent)
                .for_each(|host| self.mark_offline(&host.name));
        }
    }

    pub(super) fn note_activity(&self, host: &HostName) {
        self.liveness.send_modify(|all| {
            all.entry(host.clone()).or_default().last_activity = Some(Instant::now())
        });
    }

    pub(super) async fn activity_after(&self, host: &HostName, time: Instant) {
        let mut liveness = self.liveness.subscribe();
        let _ = liveness
            .wait_for(|all| {
                all.get(host).is_some_and(|liveness| liveness.last_activity > Some(time))
            })
            .await;
    }

    fn mark_online(&self, host: &HostName) {
        self.note_activity(host);
        let now = Timestamp::now();
        if self.set_heard(host, Some(now)).is_none() {
            self.context.log_host(
                Some(host),
                &NewEvent::new(EventKind::FleetHost, EventOutcome::Online, None),
            );
        }
        // A failure is ignored, because the stored time only makes the displayed age more exact.
        let _ = self.store().note_heard(host, now, STORE_HEARD_MS);
    }

    pub(super) fn mark_offline(&self, host: &HostName) {
        if let Some(heard_at) = self.set_heard(host, None) {
            let _ = self.store().note_heard(host, heard_at, 0);
            self.context.log_host(
                Some(host),
                &NewEvent::new(EventKind::FleetHost, EventOutcome::Offline, None),
            );
        }
    }

    pub(super) fn mark_all_offline(&self) {
        let hosts: Vec<_> = self.liveness.borrow().keys().cloned().collect();
        hosts.iter().for_each(|host| self.mark_offline(host));
    }

    /// Sets the host's `heard_at`, and returns the previous value.
    fn set_heard(&self, host: &HostName, mut at: Option<Timestamp>) -> Option<Timestamp> {
        self.liveness.send_modify(|all| {
            std::mem::swap(&mut all.entry(host.clone()).or_default().heard_at, &mut at)
        });
        at
    }
}
