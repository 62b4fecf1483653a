//! Sends a push through ntfy when an agent needs a person, finishes or loses a message.
//!
//! The loop works from the sessions' present state, and not from events. So it never pushes about
//! something that a person has dealt with in the meantime, and a crash or an outage of the server
//! only delays a push.

mod alerts;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use self::alerts::Alert;
use crate::config::NtfySettings;
use crate::hooks;
use crate::model::{EventKind, EventOutcome, Result};
use crate::ntfy;
use crate::retry::Backoff;
use crate::runtime::{Commits, run_while_configured, time_until};
use crate::service::Service;
use crate::store::{NewEvent, Store};

const AFTER_COMMIT: Duration = Duration::from_millis(500);
const BACKOFF: Backoff = Backoff { first: Duration::from_secs(2), max: Duration::from_mins(5) };
/// An agent may say that it is blocked a moment before it has drawn its dialog.
const MIN_DELAY: Duration = Duration::from_secs(1);
/// An older alert is not pushed, so its time can be forgotten.
const MAX_AGE: SignedDuration = SignedDuration::from_hours(24);
/// How often to look again while a person is at the pane of a session that has an alert.
const WHILE_AT_PANE: Duration = Duration::from_secs(10);

/// The owner and the key of the row in the table `memos` that holds `Pushed`.
const MEMO_OWNER: &str = "ntfy";
const MEMO_KEY: &str = "pushed";

/// What has been pushed. It is stored, so that a restart does not repeat a push.
#[derive(Serialize, Deserialize)]
struct Pushed {
    /// When the `[ntfy]` table first took effect. What happened earlier is not pushed.
    since: Timestamp,
    /// For each session and kind of alert, the time of the latest alert that has been pushed.
    alerts: BTreeMap<String, Timestamp>,
}

impl Pushed {
    fn stored(store: &Store) -> Result<Option<Self>> {
        store.read_source(MEMO_OWNER, |memos| memos.saved_state(MEMO_KEY))
    }

    fn forget(store: &Store) -> Result<()> {
        match Self::stored(store)? {
            Some(_) => store.source_tx(MEMO_OWNER, |memos| memos.delete_state(MEMO_KEY)),
            None => Ok(()),
        }
    }

    fn load(store: &Store) -> Result<Self> {
        if let Some(pushed) = Self::stored(store)? {
            return Ok(pushed);
        }
        let pushed = Self { since: Timestamp::now(), alerts: BTreeMap::new() };
        pushed.save(store)?;
        Ok(pushed)
    }

    fn save(&self, store: &Store) -> Result<()> {
        store.source_tx(MEMO_OWNER, |memos| memos.save_state(MEMO_KEY, self))
    }

    fn is_new(&self, alert: &Alert) -> bool {
        alert.at >= self.since.max(Timestamp::now() - MAX_AGE)
            && self.alerts.get(&alert.key).is_none_or(|pushed_at| alert.at > *pushed_at)
    }

    fn add(&mut self, alert: &Alert) {
        self.alerts.retain(|_, at| *at >= Timestamp::now() - MAX_AGE);
        self.alerts.insert(alert.key.clone(), alert.at);
    }
}

pub async fn run(service: Arc<Service>) {
    let run = async |settings: Option<NtfySettings>| match settings {
        Some(settings) => keep_pushing(&service, &settings).await,
        // If this fails, a later `[ntfy]` table also pushes about the day before it took effect.
        None => drop(Pushed::forget(service.store())),
    };
    run_while_configured(&service.context, |config| config.ntfy.clone(), run).await;
}

async fn keep_pushing(service: &Arc<Service>, settings: &NtfySettings) {
    let (mut commits, mut failures) = (Commits::new(service.store(), AFTER_COMMIT), 0);
    loop {
        match push_due_alerts(service, settings).await {
            Ok(next_look) => {
                failures = 0;
                commits.wait(next_look).await;
            }
            Err(error) => {
                failures += 1;
                if failures == 1 {
                    tracing::warn!("cannot send a push: {error}");
                    let (intended, outcome) = (EventOutcome::Posted, EventOutcome::Failed);
                    let event = NewEvent::action(EventKind::WebPush, intended, outcome, error);
                    service.context.log_host(None, &event);
                }
                tokio::time::sleep(BACKOFF.delay(failures)).await;
            }
        }
    }
}

/// Returns when to look again, if that must not wait for a commit.
async fn push_due_alerts(
    service: &Arc<Service>,
    settings: &NtfySettings,
) -> Result<Option<Duration>> {
    let mut pushed = Pushed::load(service.store())?;
    let new_alerts = |pushed: &Pushed| -> Result<Vec<Alert>> {
        let alerts = service.session_summaries()?.into_iter().flat_map(Alert::all_of);
        Ok(alerts
            .filter(|alert| settings.on.contains(&alert.kind) && pushed.is_new(alert))
            .collect())
    };
    if new_alerts(&pushed)?.is_empty() {
        return Ok(None);
    }
    hooks::at("before_push_round").await;
    service.web.viewers.until_nobody_looks().await;
    let mut waits = Vec::new();
    for alert in new_alerts(&pushed)? {
        let wait = time_until(alert.at + settings.delay.max(MIN_DELAY));
        if !wait.is_zero() {
            waits.push(wait);
        } else if service.is_person_at_pane(alert.session.session.id).await {
            waits.push(WHILE_AT_PANE);
        } else {
            ntfy::publish(settings, &alert.to_push(service, settings).await).await?;
            pushed.add(&alert);
            pushed.save(service.store())?;
            let posted = EventOutcome::Posted;
            let event = NewEvent::action(EventKind::WebPush, posted, posted, alert.kind);
            service.context.log_named(&alert.session.session.name, &event);
        }
    }
    Ok(waits.into_iter().min())
}
