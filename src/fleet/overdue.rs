//! Watching the messages for other hosts that get no answer. This runs without a connection too,
//! and after `[fleet]` has been removed from the settings.

use std::collections::HashMap;
use std::convert::Infallible;
use std::time::Duration;

use jiff::Timestamp;
use tokio::time::Instant;

use super::Fleet;
use crate::model::{Host, HostName, MessageId, Reason, Result, Verdict};
use crate::retry::Backoff;
use crate::runtime::Commits;
use crate::store::OpenRemoteMessage;

const SWEEP: Duration = Duration::from_secs(1);
/// How long after a message's expiry this host still waits for a verdict from a host that does not
/// answer. The message then becomes `unknown`.
const GIVE_UP: Duration = Duration::from_hours(24);
/// When to post messages again that an online host has not taken. The server has probably lost
/// them.
const REPOST: Backoff = Backoff { first: Duration::from_secs(15), max: Duration::from_hours(1) };
/// When to ask again about messages that an online host has taken, but has sent no verdict for.
const INQUIRE: Backoff = Backoff { first: Duration::from_mins(10), ..REPOST };
/// After a start or a sleep, no host counts as silent for this long, so that receipts which wait on
/// the server are read first.
const WAKE_GRACE: Duration = Duration::from_secs(30);

/// How long the oldest open message for an online host has been waiting, and how often it has been
/// posted again. Each host has one `Stall` for the messages that it has confirmed receiving
/// (`taken`), and another for the rest.
struct Stall {
    message: MessageId,
    since: Instant,
    reposts: u32,
}

type Stalls = HashMap<(HostName, bool), Stall>;

impl Fleet {
    pub(super) async fn watch_overdue(&self) -> Infallible {
        let (mut commits, mut stalls) = (Commits::new(self.store(), Duration::ZERO), Stalls::new());
        let (mut woke, mut swept) = (Instant::now(), Timestamp::now());
        loop {
            tokio::time::sleep(SWEEP).await;
            commits.mark_seen();
            // A jump of the wall clock reveals a sleep, during which the monotonic clock stands
            // still.
            if passed(std::mem::replace(&mut swept, Timestamp::now()), WAKE_GRACE) {
                woke = Instant::now();
            }
            match self.sweep(&mut stalls, woke) {
                Ok(true) => {}
                Ok(false) if self.settings().is_none() => return std::future::pending().await,
                Ok(false) => commits.wait(None).await,
                Err(error) => {
                    tracing::error!("cannot check the messages for other hosts: {error}")
                }
            }
        }
    }

    /// Checks each open message for another host. Returns false if there is none.
    fn sweep(&self, stalls: &mut Stalls, woke: Instant) -> Result<bool> {
        let (messages, hosts) = (self.store().open_remote_messages()?, self.hosts()?);
        let mut earlier = std::mem::take(stalls);
        for message in &messages {
            let host = hosts.iter().find(|host| host.name == message.host);
            if message.pending {
                self.check_overdue(message, host, woke)?;
            }
            let key = (message.host.clone(), message.taken);
            if !host.is_some_and(|host| host.online) || stalls.contains_key(&key) {
                continue;
            }
            let mut stall =
                earlier.remove(&key).filter(|stall| stall.message == message.id).unwrap_or_else(
                    || Stall { message: message.id.clone(), since: Instant::now(), reposts: 0 },
                );
            let backoff = if message.taken { INQUIRE } else { REPOST };
            if stall.since.elapsed() > backoff.delay(stall.reposts + 1) {
                self.store().post_again(&message.host, message.taken)?;
                (stall.since, stall.reposts) = (Instant::now(), stall.reposts + 1);
            }
            stalls.insert(key, stall);
        }
        Ok(!messages.is_empty())
    }

    /// Fails a message that has expired before it was posted. If the message's host is silent,
    /// tells the sender after `stuck_after`, and ends the message as `unknown` after `GIVE_UP`.
    fn check_overdue(
        &self,
        message: &OpenRemoteMessage,
        host: Option<&Host>,
        woke: Instant,
    ) -> Result<()> {
        let stuck_after = self.context.settings().config.stuck_after;
        let silent = !message.taken
            || host.is_none_or(|host| !host.online && passed(host.heard_at, stuck_after));
        let silent = silent && woke.elapsed() >= WAKE_GRACE.min(stuck_after);
        if !message.posted && passed(message.expires_at, Duration::ZERO) {
            self.store().expire_remote_message(&message.id)
        } else if silent && passed(message.expires_at, GIVE_UP) {
            self.store().set_verdict(&message.id, Verdict::Unknown(Reason::Remote))
        } else if silent && !message.told && passed(message.created_at, stuck_after) {
            self.store().raise_stuck(&message.id, Reason::Remote)
        } else {
            Ok(())
        }
    }
}

fn passed(since: Timestamp, time: Duration) -> bool {
    Duration::try_from(Timestamp::now().duration_since(since)).is_ok_and(|age| age >= time)
}
