//! Queues each scheduled message at its time, and stores a message for each occurrence of a
//! schedule.

mod recurrence;

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;

pub use self::recurrence::first_occurrence;
use self::recurrence::next_occurrence;
use crate::hooks;
use crate::model::{DEFAULT_EXPIRY, Message, Result, SendOptions, SessionState};
use crate::runtime::{Commits, Context, time_until};
use crate::session::Dispatcher;

/// The pause after a write to the store. One delivery writes many times in quick succession.
const AFTER_STORE_WRITE: Duration = Duration::from_millis(200);
/// A timer stands still while the machine sleeps, so the clock is read again this often.
const CLOCK_RECHECK: Duration = Duration::from_secs(5);

pub async fn run(context: Arc<Context>, dispatcher: Dispatcher) {
    let mut commits = Commits::new(&context.store, AFTER_STORE_WRITE);
    loop {
        let wait = match run_due(&context, &dispatcher).await {
            Ok(next) => next.map(|next| time_until(next).min(CLOCK_RECHECK)),
            Err(error) => {
                tracing::error!("cannot queue the scheduled messages: {error}");
                Some(CLOCK_RECHECK)
            }
        };
        commits.wait(wait).await;
    }
}

/// Returns when something is due next.
async fn run_due(context: &Context, dispatcher: &Dispatcher) -> Result<Option<Timestamp>> {
    let (store, now) = (&context.store, Timestamp::now());
    let next = store.next_scheduled()?;
    if next.is_none_or(|next| next > now) {
        return Ok(next);
    }
    store.release_due_messages()?.into_iter().for_each(|session| dispatcher.wake(session));
    for (schedule, origin) in store.schedules(now)? {
        let session = schedule.session_id;
        // An unnamed session never comes back. Its last message fails, which tells the sender.
        let is_over = store
            .session(session)?
            .is_some_and(|row| row.state == SessionState::Exited && row.named_session.is_none());
        let next_at = next_occurrence(&schedule.recurrence, schedule.next_at, now);
        let message = Message {
            options: SendOptions { command: schedule.command, ..SendOptions::default() },
            ..Message::new(session, schedule.text, origin, now + DEFAULT_EXPIRY)
        };
        hooks::at("before_occurrence").await;
        store.run_schedule(&schedule.id, &message, next_at.filter(|_| !is_over))?;
        hooks::at("after_occurrence").await;
        dispatcher.wake(session);
    }
    store.next_scheduled()
}
