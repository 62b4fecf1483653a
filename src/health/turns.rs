//! Follows the turns of every session, also those that a person types. Keeps the stored
//! conversation and topic current, records each end of a turn, and raises a notice
//! when an agent is blocked, reaches a limit or finishes.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::{Run, run_of};
use crate::agent::transcript::LatestPrompt;
use crate::config::NotifyOn;
use crate::model::text::one_line;
use crate::model::{
    EventKind, EventOutcome, Limit, LimitCause, NoticeKind, Reason, Result, SessionState, Turn,
    without_job_instructions,
};
use crate::runtime::Context;
use crate::session::observe_conversation;
use crate::store::NewEvent;
use crate::watch::{BlockedTimer, LiveSession, Snapshot, Watcher};

const TICK: Duration = Duration::from_millis(400);
/// A dialog that is answered sooner than this, as by `--trust`, raises no notice.
const MIN_DIALOG_AGE: Duration = Duration::from_secs(1);
/// How many times to search the transcript for the prompt of a running turn.
const PROMPT_SEARCHES: u8 = 3;
const TOPIC_CHARS: usize = 160;

#[derive(Default)]
struct TurnTracker {
    /// The screen at the previous tick.
    last: Arc<str>,
    /// The screen when the idle session was last searched for a finished turn.
    examined: Option<Arc<str>>,
    /// The key of the transcript's latest prompt when `examined` was captured.
    prompt: Option<String>,
    /// The time of the newest prompt that has been examined, in any conversation.
    newest_prompt_at: Option<Timestamp>,
    /// Set once a turn has been seen running since `examined`: how often its prompt was searched
    /// for.
    searches: Option<u8>,
    /// When that turn was first seen running.
    busy_since: Option<Timestamp>,
    /// Whether the session was blocked at the previous tick.
    was_blocked: bool,
    dialog: Option<OpenDialog>,
    limit: Option<Limit>,
}

/// The dialog that blocks a session.
#[derive(Default)]
struct OpenDialog {
    /// `None` while the dialog cannot be read.
    id: Option<String>,
    timer: BlockedTimer,
    is_reported: bool,
}

pub async fn run(context: Arc<Context>, watcher: Arc<Watcher>) {
    let mut trackers: HashMap<Run, TurnTracker> = HashMap::new();
    let mut screen_changes = context.screen_changes();
    loop {
        let mut earlier = std::mem::take(&mut trackers);
        let mut open = false;
        for live in watcher.all() {
            let mut tracker = earlier.remove(&run_of(&live)).unwrap_or_default();
            match tracker.follow(&context, &live).await {
                Ok(more) => open |= more,
                Err(error) => {
                    tracing::warn!(
                        session = live.id.0,
                        "cannot follow the session's turns: {error}"
                    )
                }
            }
            trackers.insert(run_of(&live), tracker);
        }
        if !open {
            let _ = screen_changes.changed().await;
        }
        tokio::time::sleep(TICK).await;
        screen_changes.mark_unchanged();
    }
}

impl TurnTracker {
    /// Returns true if the session must be checked again at the next tick, even if its screen does
    /// not change.
    async fn follow(&mut self, context: &Context, live: &LiveSession) -> Result<bool> {
        let snapshot = live.latest();
        self.follow_limit(context, live, &snapshot)?;
        let undecided = self.follow_dialog(context, live, &snapshot)?;
        let still =
            std::mem::replace(&mut self.last, Arc::clone(&snapshot.capture)) == snapshot.capture;
        let is_blocked = snapshot.state == SessionState::Blocked;
        if !std::mem::replace(&mut self.was_blocked, is_blocked) && is_blocked {
            // The turn may have reached its dialog before it was ever seen running.
            let running = observe_conversation(&context.store, live)
                .await?
                .filter(|latest| latest.end.is_none());
            running.iter().try_for_each(|latest| store_topic(context, live, Some(latest)))?;
        }
        if snapshot.obstacle == Some(Reason::Busy) {
            self.busy_since.get_or_insert_with(Timestamp::now);
            let searches = self.searches.get_or_insert(0);
            if *searches < PROMPT_SEARCHES {
                let latest = observe_conversation(&context.store, live).await?;
                latest.iter().try_for_each(|latest| store_topic(context, live, Some(latest)))?;
                let found = latest.is_some_and(|latest| Some(latest.key) != self.prompt);
                *searches = if found { PROMPT_SEARCHES } else { *searches + 1 };
            }
            return Ok(*searches < PROMPT_SEARCHES);
        }
        let empty = snapshot.parsed.has_empty_box();
        let new =
            self.searches.is_some() || (empty && self.examined.as_ref() != Some(&snapshot.capture));
        if snapshot.state != SessionState::Idle || !new {
            return Ok(undecided);
        } else if !(still || self.searches.is_some() || self.examined.is_none())
            || live.is_queue_held()
        {
            return Ok(true);
        }

        let latest = observe_conversation(&context.store, live).await?;
        let before = context.store.require_session(live.id)?;
        store_topic(context, live, latest.as_ref())?;
        // A prompt that is older than one already examined belongs to a conversation that a person
        // has gone back to, so no turn has just finished.
        let prompt_at = latest.as_ref().and_then(|latest| latest.at);
        let recent = prompt_at >= Some(live.since) && prompt_at > self.newest_prompt_at;
        let end = latest.as_ref().and_then(|latest| latest.end);
        let detail = match end {
            Some(Turn::Error) => Some("its turn ended in an error"),
            Some(Turn::Interrupted) => Some("its turn was interrupted"),
            _ => None,
        };
        let prompt = latest.map(|latest| latest.key);
        let has_new_prompt = recent && prompt != self.prompt;
        // Whoever has interrupted a turn knows that it has ended.
        let is_read = end == Some(Turn::Interrupted) && has_new_prompt;
        if self.searches.is_some() || has_new_prompt {
            let row = context.store.require_session(live.id)?;
            // The prompt may be newer than the snapshot, so its turn may still be running.
            if row.running || live.refresh().await.state != SessionState::Idle {
                return Ok(true);
            }
            let began_at = prompt_at.filter(|_| has_new_prompt).or(self.busy_since);
            context.store.mark_finished(
                live.id,
                began_at.unwrap_or_else(Timestamp::now),
                is_read,
            )?;
            if row.pending == 0 && notifies_on(context, NotifyOn::Finished) {
                context.store.raise_for_session(live.id, NoticeKind::Finished, detail)?;
            }
        } else if let Some(at) = prompt_at.filter(|_| self.examined.is_none()) {
            // This turn ended while no daemon was watching. If the session is new to ackmux too, the
            // turn is older than the user's use of ackmux, and counts as seen.
            let is_new_session = before.topic.is_none() && before.finished_at.is_none();
            context.store.mark_finished(live.id, at, is_new_session)?;
        }
        self.busy_since = None;
        self.newest_prompt_at = self.newest_prompt_at.max(prompt_at);
        (self.examined, self.prompt, self.searches) =
            (Some(Arc::clone(&snapshot.capture)), prompt, None);
        Ok(false)
    }

    /// Raises a notice for a dialog that stays open. Returns true while the dialog is too new to
    /// report.
    fn follow_dialog(
        &mut self,
        context: &Context,
        live: &LiveSession,
        snapshot: &Snapshot,
    ) -> Result<bool> {
        let id = snapshot.dialog.as_ref().map(|dialog| dialog.id.clone());
        // A reported dialog that only becomes readable, or unreadable, is not reported again.
        let known = self.dialog.take().filter(|known| {
            known.id == id || (known.is_reported && (known.id.is_none() || id.is_none()))
        });
        if snapshot.state != SessionState::Blocked || !notifies_on(context, NotifyOn::Blocked) {
            return Ok(false);
        }
        let open = self.dialog.insert(OpenDialog { id, ..known.unwrap_or_default() });
        if !open.is_reported && open.timer.has_lasted(snapshot, MIN_DIALOG_AGE) {
            let detail = snapshot.dialog.as_ref().map_or("needs a person".to_owned(), |dialog| {
                format!("is asking {:?}", dialog.question)
            });
            context.store.raise_for_session(live.id, NoticeKind::Blocked, Some(&detail))?;
            open.is_reported = true;
        }
        Ok(!open.is_reported)
    }

    fn follow_limit(
        &mut self,
        context: &Context,
        live: &LiveSession,
        snapshot: &Snapshot,
    ) -> Result<()> {
        if snapshot.limit == self.limit || snapshot.state == SessionState::Unknown {
            return Ok(());
        }
        let Some(Limit { cause, until }) = snapshot.limit else {
            self.limit = None;
            context.log(
                live.id,
                &NewEvent::action(
                    EventKind::Limit,
                    EventOutcome::Lifted,
                    EventOutcome::Lifted,
                    "the limit has ended",
                ),
            );
            return Ok(());
        };
        let what = match cause {
            LimitCause::Usage => "is at a usage limit",
            LimitCause::LoggedOut => "is logged out",
        };
        let time = until.map(|until| {
            until.to_zoned_datetime(TimeZone::system()).strftime(" until %F %R %Z").to_string()
        });
        context.store.raise_for_session(live.id, NoticeKind::Limited, Some(what))?;
        context.log(
            live.id,
            &NewEvent::action(
                EventKind::Limit,
                EventOutcome::Held,
                EventOutcome::Held,
                format!("the agent {what}{}", time.unwrap_or_default()),
            ),
        );
        self.limit = snapshot.limit;
        Ok(())
    }
}

/// Stores the start of the latest prompt, unless that prompt is older than `retention`.
fn store_topic(context: &Context, live: &LiveSession, latest: Option<&LatestPrompt>) -> Result<()> {
    let at = latest.and_then(|latest| latest.at).unwrap_or_else(Timestamp::now);
    let is_kept =
        Timestamp::now().duration_since(at).unsigned_abs() < context.settings().config.retention;
    let topic = latest.filter(|_| is_kept).map(|latest| {
        one_line(
            without_own_paragraphs(live.profile().without_wrapper(&latest.prompt).trim_start()),
            TOPIC_CHARS,
        )
    });
    context.store.set_topic(live.id, topic.as_deref(), at)
}

/// Leaves out the paragraphs that ackmux adds: the sender before another agent's message, and the
/// instructions after a job's brief.
fn without_own_paragraphs(prompt: &str) -> &str {
    let parts =
        prompt.split_once("\n\n").filter(|(first, _)| first.starts_with("[ackmux] This is from"));
    without_job_instructions(parts.map_or(prompt, |(_, text)| text))
}

fn notifies_on(context: &Context, event: NotifyOn) -> bool {
    context.settings().config.notify_on.contains(&event)
}
