//! Makes one write to a pane, and finds out whether the write happened.

use std::time::Duration;

use jiff::Timestamp;

use super::saved::{Paste, UnconfirmedWrite};
use super::{MessageDriver, Next, RETRY_AFTER_REFUSAL};
use crate::agent::probe;
use crate::delivery::machine::Machine;
use crate::delivery::state::Write;
use crate::delivery::transcript_tracker::TranscriptTracker;
use crate::hooks;
use crate::model::{EventKind, MessageState, Result};
use crate::store::NewEvent;
use crate::tmux::{Buffer, PaneState, WriteResult};

const RETRY_AFTER_FAILURE: Duration = Duration::from_millis(250);

impl MessageDriver {
    /// Stores the intent to write, and then writes. `before` is the machine's state before the step
    /// that chose this write.
    pub(super) async fn write(
        &mut self,
        write: Write,
        pane: &PaneState,
        before: Machine,
        tracker: &mut TranscriptTracker,
    ) -> Result<Next> {
        let (tmux, buffer) = (self.live.tmux(), Buffer::generate());
        let mut new_event = None;
        if write == Write::Paste {
            let (at, rows) = (Timestamp::now(), self.rows);
            let position = tracker.begin(self.id(), &self.text, at);
            let conversation = self.live.transcript().and_then(|t| t.conversation());
            self.saved.paste = Some(Paste {
                at,
                position,
                conversation,
                rows,
                agent_version: self.agent_version.clone(),
                files: self.files.clone(),
            });
            new_event = Some(NewEvent::new(EventKind::Sending, MessageState::Sending, None));
        }
        if write == Write::Submit
            && before.progress().current_attempt.is_some_and(|f| !f.enter_pending)
        {
            tracker.matcher.drop_candidates(self.id());
        }
        self.saved.unconfirmed_write = Some(UnconfirmedWrite {
            write,
            buffer: buffer.clone(),
            mark: pane.mark.clone(),
            progress: before.progress().clone(),
        });
        let pieces = match write {
            Write::Paste => self.text.pieces.clone(),
            Write::Probe(n) if self.keys(write).is_none() => vec![probe(n).into()],
            _ => Vec::new(),
        };
        // Loading a tmux buffer touches no pane, so the load can run while the intent is being
        // stored.
        let load = async {
            match pieces.is_empty() {
                true => Ok(()),
                false => tmux.load(&buffer, &pieces).await,
            }
        };
        let (loaded, committed) = tokio::join!(load, async { self.commit(new_event) });
        if !matches!(committed, Ok(true)) {
            tmux.discard(&buffer).await;
            tracker.matcher.remove(self.id());
            return committed.map(|_| Next::Done);
        }

        hooks::at(format!("before_{write}")).await;
        let outcome = match self.keys(write) {
            Some(keys) => tmux.press(pane, &buffer, &keys).await,
            None if loaded.is_ok() => {
                tmux.paste(pane, &buffer, self.live.profile().keys.after_paste.as_deref()).await
            }
            // The load failed. The fence will find that nothing was written, and will delete the
            // buffer if it loads late.
            None => WriteResult::Uncertain,
        };
        hooks::at(format!("after_{write}")).await;
        self.undrawn_write = (outcome == WriteResult::Written).then_some(write);
        let recheck_after = match outcome {
            WriteResult::Written => Duration::ZERO,
            WriteResult::Refused => RETRY_AFTER_REFUSAL,
            WriteResult::Uncertain => RETRY_AFTER_FAILURE,
        };
        if outcome != WriteResult::Uncertain {
            self.apply_write_result(outcome, Some(before), tracker)?;
        }
        Ok(Next::Wait { reason: self.reason, recheck_after })
    }

    fn keys(&self, write: Write) -> Option<String> {
        let profile = self.live.profile();
        let keys = &profile.keys;
        match write {
            Write::Paste => None,
            Write::Probe(n) => keys.types_probes.then(|| probe(n).into()),
            Write::Submit => Some(keys.enter(self.text.command)),
            Write::Dismiss => Some(keys.escape.clone()),
            Write::Backspace(count) => Some(keys.backspace.repeat(count.into())),
            Write::Erase(rows) => Some(keys.erase(rows)),
        }
    }

    /// Finds out, after a crash or a tmux timeout, whether the latest write was made.
    ///
    /// The fence first makes sure that tmux can no longer run the write. The pane's mark then gives
    /// the answer.
    pub(super) async fn resolve_unconfirmed_write(
        &mut self,
        tracker: &mut TranscriptTracker,
    ) -> Result<()> {
        let Some(unconfirmed_write) = &self.saved.unconfirmed_write else {
            return Ok(());
        };
        let Ok(mark) = self.live.tmux().fence(&self.live.run.pane, &unconfirmed_write.buffer).await
        else {
            return Ok(());
        };
        let outcome = if mark.same_write(&unconfirmed_write.mark) {
            WriteResult::Refused
        } else {
            WriteResult::Written
        };
        // The write may have been made just now, so the machine's timers start again.
        self.machine =
            Machine::new(self.plan.clone(), self.saved.progress.clone(), self.clock.elapsed());
        self.apply_write_result(outcome, None, tracker)
    }

    /// Keeps the progress if the latest write was made, and rolls the progress back if not.
    /// `before` is the machine's state before the write, if that is still in memory.
    fn apply_write_result(
        &mut self,
        outcome: WriteResult,
        before: Option<Machine>,
        tracker: &mut TranscriptTracker,
    ) -> Result<()> {
        let Some(UnconfirmedWrite { write, progress, .. }) = self.saved.unconfirmed_write.take()
        else {
            return Ok(());
        };
        let repeat = progress.current_attempt.is_some_and(|attempt| attempt.submits > 0);
        let kind = match write {
            Write::Submit if repeat => Some(EventKind::Resubmit),
            Write::Probe(_) => Some(EventKind::Probe),
            Write::Dismiss => Some(EventKind::DialogDismiss),
            Write::Paste | Write::Submit | Write::Backspace(_) | Write::Erase(_) => None,
        };
        if outcome == WriteResult::Refused {
            self.machine = before
                .unwrap_or_else(|| Machine::new(self.plan.clone(), progress, self.clock.elapsed()));
            if !self.in_flight() {
                tracker.matcher.remove(self.id());
                self.saved.paste = None;
            }
        } else if kind.is_none() {
            // Skip the commit, which would delay every message. After a crash, the pane's mark
            // shows that the write was made.
            return Ok(());
        }
        self.commit(kind.map(|kind| NewEvent::new(kind, outcome, None))).map(drop)
    }
}
