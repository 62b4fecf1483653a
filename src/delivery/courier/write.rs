//! Making one write to a pane, and finding out whether it was made.

use std::time::Duration;

use jiff::Timestamp;

use super::saved::{Doubt, Paste};
use super::{AFTER_REFUSAL, Courier, Next};
use crate::agent::probe;
use crate::delivery::book::Book;
use crate::delivery::machine::Machine;
use crate::delivery::state::Write;
use crate::hooks;
use crate::model::{EventKind, MessageState, Result};
use crate::store::Happening;
use crate::tmux::{Buffer, Outcome, Pane};

const AFTER_FAILURE: Duration = Duration::from_millis(250);

impl Courier {
    /// Stores the intent to write, and then writes. `before` is the machine as it was before it decided.
    pub(super) async fn write(
        &mut self,
        write: Write,
        pane: &Pane,
        before: Machine,
        book: &mut Book,
    ) -> Result<Next> {
        let (tmux, buffer) = (self.watched.tmux(), Buffer::mint());
        let mut happening = None;
        if write == Write::Paste {
            let (at, rows) = (Timestamp::now(), self.rows);
            let position = book.begin(self.id(), &self.text, at);
            let conversation = self.watched.transcript().and_then(|t| t.conversation());
            self.saved.paste =
                Some(Paste { at, position, conversation, rows, release: self.release.clone() });
            happening = Some(Happening::new(EventKind::Sending, MessageState::Sending, None));
        }
        if write == Write::Submit && before.progress().flight.is_some_and(|f| !f.live_submit) {
            book.ledger.drop_leads(self.id());
        }
        self.saved.doubt = Some(Doubt {
            write,
            buffer: buffer.clone(),
            mark: pane.mark.clone(),
            progress: before.progress().clone(),
        });
        let pieces = match write {
            Write::Paste => self.text.pieces.clone(),
            Write::Probe(n) => vec![probe(n).into()],
            _ => Vec::new(),
        };
        // Loading a buffer touches no pane, so it can run while the intent goes to disk.
        let load = async {
            match pieces.is_empty() {
                true => Ok(()),
                false => tmux.load(&buffer, &pieces).await,
            }
        };
        let (loaded, committed) = tokio::join!(load, async { self.commit(happening) });
        if !matches!(committed, Ok(true)) {
            tmux.discard(&buffer).await;
            book.ledger.remove(self.id());
            return committed.map(|_| Next::Done);
        }

        hooks::at(format!("before_{write}")).await;
        let outcome = match self.keys(write) {
            Some(keys) => tmux.press(pane, &buffer, &keys).await,
            None if loaded.is_ok() => tmux.paste(pane, &buffer).await,
            // The fence finds that nothing was written, and removes the buffer should it load late.
            None => Outcome::Uncertain,
        };
        hooks::at(format!("after_{write}")).await;
        let nap = match outcome {
            Outcome::Written => Duration::ZERO,
            Outcome::Refused => AFTER_REFUSAL,
            Outcome::Uncertain => AFTER_FAILURE,
        };
        if outcome != Outcome::Uncertain {
            self.learn(outcome, Some(before), book)?;
        }
        Ok(Next::Wait { reason: self.reason, nap })
    }

    fn keys(&self, write: Write) -> Option<String> {
        let profile = self.watched.profile();
        let keys = &profile.keys;
        match write {
            Write::Paste | Write::Probe(_) => None,
            Write::Submit => Some(keys.enter(self.text.command)),
            Write::Dismiss => Some(keys.escape.clone()),
            Write::Backspace(count) => Some(keys.backspace.repeat(count.into())),
            Write::Erase(rows) => Some(keys.erase(rows)),
        }
    }

    /// After a crash or a timeout: fences off the write, then asks the mark whether it was made.
    pub(super) async fn resolve_doubt(&mut self, book: &mut Book) -> Result<()> {
        let Some(doubt) = &self.saved.doubt else {
            return Ok(());
        };
        let Ok(mark) = self.watched.tmux().fence(&self.watched.session.pane, &doubt.buffer).await
        else {
            return Ok(());
        };
        let outcome =
            if mark.same_write(&doubt.mark) { Outcome::Refused } else { Outcome::Written };
        // The write may have been made only now, so its timers start here.
        self.machine =
            Machine::new(self.plan.clone(), self.saved.progress.clone(), self.clock.elapsed());
        self.learn(outcome, None, book)
    }

    /// Takes in whether the latest write was made. `before` is the machine as it was, if we have it.
    fn learn(&mut self, outcome: Outcome, before: Option<Machine>, book: &mut Book) -> Result<()> {
        let Some(Doubt { write, progress, .. }) = self.saved.doubt.take() else {
            return Ok(());
        };
        let repeat = progress.flight.is_some_and(|flight| flight.submits > 0);
        let kind = match write {
            Write::Submit if repeat => Some(EventKind::Resubmit),
            Write::Probe(_) => Some(EventKind::Probe),
            Write::Dismiss => Some(EventKind::DialogDismiss),
            Write::Paste | Write::Submit | Write::Backspace(_) | Write::Erase(_) => None,
        };
        if outcome == Outcome::Refused {
            self.machine = before
                .unwrap_or_else(|| Machine::new(self.plan.clone(), progress, self.clock.elapsed()));
            if !self.in_flight() {
                book.ledger.remove(self.id());
                self.saved.paste = None;
            }
        } else if kind.is_none() {
            // The mark says as much, and a commit here would delay every message.
            return Ok(());
        }
        self.commit(kind.map(|kind| Happening::new(kind, outcome, None))).map(drop)
    }
}
