//! Runs the state machine for one message and carries out its decisions: commit first, then write.

mod attachments;
mod saved;
mod turn_start;
mod warnings;
mod write;

use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use semver::Version;

pub use self::saved::SavedDelivery;
use self::turn_start::TurnStart;
use super::cleanup::Cleanup;
use super::machine::Machine;
use super::matcher::MatchState;
use super::paste_mode;
use super::state::{Action, Evidence, Observation, Plan, Progress, Write};
use super::transcript_tracker::TranscriptTracker;
use crate::agent::profile::ModeEffect;
use crate::agent::transcript::Transcript;
use crate::agent::{BoxContent, Focus, PlacedFile, PreparedText, trailing_probes, version};
use crate::hooks;
use crate::model::{
    Attachment, EventKind, Message, MessageId, MessageState, Proof, Reachability, Reason, Result,
    SendOptions, SessionState, Verdict,
};
use crate::store::{DeliveryStep, NewEvent, NextMessage};
use crate::watch::{LiveSession, Snapshot};

/// The wait after the guard refuses a write: long enough to avoid a busy loop, and too short to
/// notice.
const RETRY_AFTER_REFUSAL: Duration = Duration::from_millis(20);

/// How long to wait for the agent to draw something after a write, before capturing the pane
/// anyway.
const DRAW_WAIT: Duration = Duration::from_millis(40);

/// What the pane's task should do next.
pub enum Next {
    Wait {
        reason: Option<Reason>,
        recheck_after: Duration,
    },
    /// This message needs no more writes.
    Done,
    /// This message is delivered, but its probes may still be in the box.
    CleanUp(Cleanup),
}

pub struct MessageDriver {
    live: Arc<LiveSession>,
    message: Message,
    text: Arc<PreparedText>,
    rows: usize,
    agent_version: Option<Version>,
    plan: Plan,
    machine: Machine,
    saved: SavedDelivery,
    attachments: Vec<Attachment>,
    /// Empty until the attached files have been written.
    files: Vec<PlacedFile>,
    reason: Option<Reason>,
    /// The warning that the receipt shows about the message's current wait in the queue.
    wait_warning: Option<String>,
    turn_start: Option<TurnStart>,
    /// In the last snapshot, the box held text that is not this message's.
    saw_foreign_text: bool,
    /// The latest write, while no capture has shown its effect.
    undrawn_write: Option<Write>,
    has_had_snapshot: bool,
    /// Whether the program has asked for bracketed pastes, once a test has shown that.
    tested_paste_mode: Option<bool>,
    clock: Instant,
}

impl MessageDriver {
    pub fn load(live: &Arc<LiveSession>, id: &MessageId) -> Result<Self> {
        let store = &live.context().store;
        let message = store.message(id)?;
        let saved: SavedDelivery = store.progress(id)?.unwrap_or_default();
        let profile = live.profile();
        let plan = Plan {
            options: SendOptions {
                steer: message.options.steer && profile.steer,
                ..message.options
            },
            proof: if live.transcript().is_some() { Proof::Transcript } else { Proof::Screen },
            plain_prompt: profile.has_plain_prompt(),
            has_hooks: profile.signs.blocked_by_hook.is_some() && !message.options.command,
            timing: profile.timing.clone(),
        };
        let seen = live.latest().pane.as_ref().map_or(usize::MAX, |pane| pane.height);
        let rows = saved.paste.as_ref().map_or(seen, |paste| paste.rows);
        let agent_version = saved.paste.as_ref().and_then(|paste| paste.agent_version.clone());
        let files = saved.paste.as_ref().map(|paste| paste.files.clone()).unwrap_or_default();
        let text = PreparedText::for_release(
            &profile,
            &message.text,
            &files,
            message.options.command,
            rows,
            agent_version.as_ref(),
        );
        Ok(Self {
            agent_version,
            attachments: store.receipt(id)?.attachments,
            files,
            live: Arc::clone(live),
            text: Arc::new(text),
            rows,
            machine: Machine::new(plan.clone(), saved.progress.clone(), Duration::ZERO),
            plan,
            message,
            saved,
            reason: None,
            wait_warning: None,
            turn_start: None,
            saw_foreign_text: false,
            undrawn_write: None,
            has_had_snapshot: false,
            tested_paste_mode: None,
            clock: Instant::now(),
        })
    }

    pub fn id(&self) -> &MessageId {
        &self.message.id
    }

    pub fn in_flight(&self) -> bool {
        self.machine.progress().current_attempt.is_some()
    }

    pub fn has_unconfirmed_write(&self) -> bool {
        self.saved.unconfirmed_write.is_some()
    }

    /// Takes a snapshot, steps the machine once and carries out the action.
    ///
    /// If `head` is another message, this message is out of turn, and may only dismiss a dialog.
    pub async fn step(
        &mut self,
        tracker: &mut TranscriptTracker,
        head: &NextMessage,
    ) -> Result<Next> {
        tracker.read()?;
        if tracker.matcher.evidence(self.id()) == Evidence::Recorded {
            // No screen could change the verdict now, so do not make the sender wait for a capture.
            return Ok(self.after_delivery(self.machine.progress()));
        }
        self.resolve_unconfirmed_write(tracker).await?;
        self.learn_agent_version().await;
        let snapshot = self.next_snapshot().await;
        tracker.read()?;
        if let Some(pane) =
            snapshot.pane.as_ref().filter(|p| p.height != self.rows && !self.in_flight())
        {
            self.rows = pane.height;
            self.prepare_again();
        }
        // Files are written only once the agent has started, since its folders may not exist before.
        let has_started =
            snapshot.state != SessionState::Starting && snapshot.parsed.input.is_some();
        if has_started && !self.in_flight() && !self.place_files()? {
            self.live
                .context()
                .store
                .set_verdict(self.id(), Verdict::Failed(Reason::FileNotWritten))?;
            return Ok(Next::Done);
        }

        if !self.can_test_paste_mode(&snapshot) {
            // The next prompt may be another program's.
            self.tested_paste_mode = None;
        } else if self.must_test_paste_mode(&snapshot) && !head.cancel && head.id == *self.id() {
            self.tested_paste_mode =
                paste_mode::takes_bracketed_pastes(&self.live, &snapshot).await;
            return Ok(Next::Wait { reason: None, recheck_after: RETRY_AFTER_REFUSAL });
        }

        let before = self.machine.clone();
        let same_text_elsewhere = self.has_same_text_elsewhere()?;
        let observed = self.observe(&snapshot, tracker, head, same_text_elsewhere);
        // Keep waiting for a paste while the box is empty, because the agent's first output may be
        // something else.
        self.undrawn_write
            .take_if(|write| *write != Write::Paste || observed.shown != BoxContent::Empty);
        // Right after our own write, the watcher takes any change in the box for ours. Only the
        // driver knows the text, and can tell that a person has typed.
        let foreign =
            self.in_flight() && matches!(observed.shown, BoxContent::Mixed | BoxContent::Foreign);
        if foreign && !std::mem::replace(&mut self.saw_foreign_text, true) {
            self.live.note_foreign_text();
        }
        self.saw_foreign_text &= foreign;
        let action = self.machine.step(self.clock.elapsed(), &observed);
        self.update_wait_warning(&snapshot, action)?;
        match action {
            Action::Wait { reason, recheck_after } => {
                let changed = *self.machine.progress() != self.saved.progress;
                if changed || (self.in_flight() && reason != self.reason) {
                    self.reason = reason;
                    self.commit(None)?;
                }
                // Nothing in this pane signals when the same text has arrived in the other pane, so
                // check again soon.
                let soon = (self.clock.elapsed() / 4).max(RETRY_AFTER_REFUSAL);
                Ok(Next::Wait {
                    reason,
                    recheck_after: if same_text_elsewhere {
                        recheck_after.min(soon)
                    } else {
                        recheck_after
                    },
                })
            }
            Action::Write(Write::Paste) if self.files.len() != self.attachments.len() => {
                self.machine = before;
                Ok(Next::Wait {
                    reason: Some(Reason::NotSettled),
                    recheck_after: RETRY_AFTER_REFUSAL,
                })
            }
            Action::Write(write) => {
                let pane =
                    snapshot.pane.as_ref().expect("the machine writes only to a pane that is here");
                if write == Write::Paste {
                    self.turn_start = Some(TurnStart::at_paste(&self.live, &self.text, &snapshot));
                }
                self.write(write, pane, before, tracker).await
            }
            Action::Requeue(reason) => self.requeue(reason, tracker),
            // Nothing was pasted. The pane's task handles the whole queue of an exited agent.
            Action::Finish(Verdict::Failed(Reason::AgentExited))
                if before.progress().current_attempt.is_none() =>
            {
                Ok(Next::Done)
            }
            Action::Finish(Verdict::Failed(reason @ Reason::AgentExited))
                if !head.cancel && self.live.context().store.is_named(self.live.id)? =>
            {
                self.saved.unconfirmed_write = None;
                self.requeue(reason, tracker)
            }
            Action::Recorded => {
                tracker.matcher.take_candidate(self.id());
                Ok(self.after_delivery(before.progress()))
            }
            Action::Finish(verdict) => self.finish(verdict, &snapshot, &before, tracker).await,
        }
    }

    async fn next_snapshot(&mut self) -> Arc<Snapshot> {
        let is_first = !std::mem::replace(&mut self.has_had_snapshot, true);
        if is_first && !self.in_flight() {
            // `send` may have captured the pane while it stored the message.
            return self.live.refresh_unless_recent().await;
        } else if self.undrawn_write.is_some() {
            // A capture before the agent has drawn would show nothing new, and would take CPU time
            // from the agent.
            self.live.wait_for_output(DRAW_WAIT).await;
        }
        self.live.refresh().await
    }

    /// Whether the program takes bracketed pastes. `None` if only a test can tell.
    fn takes_bracketed_pastes(&self, snapshot: &Snapshot) -> Option<bool> {
        let reported = snapshot.pane.as_ref().and_then(|pane| pane.bracketed_paste);
        reported.or(self.live.profile().text.bracketed.then_some(true)).or(self.tested_paste_mode)
    }

    /// Whether the program waits at an empty prompt, with nobody typing and no message in flight.
    fn can_test_paste_mode(&self, snapshot: &Snapshot) -> bool {
        snapshot.reachability == Reachability::Reachable
            && snapshot.obstacle.is_none()
            && !snapshot.typing
            && snapshot.parsed.has_empty_box()
            && !self.in_flight()
    }

    /// Whether the text needs bracketed pastes, and only a test can tell if the program takes them.
    fn must_test_paste_mode(&self, snapshot: &Snapshot) -> bool {
        self.text.needs_brackets()
            && self.text.refusal().is_none()
            && self.takes_bracketed_pastes(snapshot).is_none()
    }

    /// Finds out the agent's version, if the way to escape this text depends on the version.
    async fn learn_agent_version(&mut self) {
        let profile = self.live.profile();
        if self.agent_version.is_none()
            && !self.in_flight()
            && PreparedText::depends_on_release(&profile, &self.message.text)
        {
            let asked = version::of_process(&profile, self.live.run.process).await;
            // If the version is unknown, use the escapes for the oldest version, which work on
            // every version.
            self.agent_version = Some(asked.unwrap_or(Version::new(0, 0, 0)));
            self.prepare_again();
        }
    }

    fn prepare_again(&mut self) {
        let (Message { text, options, .. }, profile) = (&self.message, self.live.profile());
        let text = PreparedText::for_release(
            &profile,
            text,
            &self.files,
            options.command,
            self.rows,
            self.agent_version.as_ref(),
        );
        self.text = Arc::new(text);
    }

    fn update_wait_warning(&mut self, snapshot: &Snapshot, action: Action) -> Result<()> {
        let warning = match action {
            Action::Wait { reason, .. } if !self.in_flight() => {
                warnings::while_queued(snapshot, reason)
            }
            _ => None,
        };
        if warning != self.wait_warning {
            let store = &self.live.context().store;
            store.replace_warning(self.id(), self.wait_warning.as_deref(), warning.as_deref())?;
            self.wait_warning = warning;
        }
        Ok(())
    }

    fn requeue(&mut self, reason: Reason, tracker: &mut TranscriptTracker) -> Result<Next> {
        tracker.matcher.remove(self.id());
        (self.saved.paste, self.reason) = (None, None);
        self.commit(Some(NewEvent::new(
            EventKind::Withdrawal,
            MessageState::Queued,
            Some(reason),
        )))?;
        Ok(Next::Done)
    }

    fn after_delivery(&self, progress: &Progress) -> Next {
        let cleanup = progress
            .current_attempt
            .and_then(|attempt| Cleanup::after_delivery(&self.text, &attempt));
        cleanup.map_or(Next::Done, Next::CleanUp)
    }

    /// Whether the same text is in flight to another pane whose record could be mistaken for this
    /// pane's record.
    fn has_same_text_elsewhere(&self) -> Result<bool> {
        let Some(transcript) = self.live.transcript().filter(|_| !self.in_flight()) else {
            return Ok(false);
        };
        let store = &self.live.context().store;
        store.has_same_text_in_flight(self.id(), transcript.conversation().as_deref())
    }

    fn observe(
        &mut self,
        snapshot: &Snapshot,
        tracker: &TranscriptTracker,
        head: &NextMessage,
        same_text_elsewhere: bool,
    ) -> Observation {
        let probes = self.machine.progress().current_attempt.map_or(0, |attempt| attempt.probes);
        let shown = self.text.shown_in(&snapshot.parsed, probes);
        let focus =
            snapshot.parsed.menu.as_ref().filter(|_| snapshot.dialog.is_some()).map(|m| &m.focus);
        // Our own text at the prompt may contain a question that looks like a dialog.
        let dialog_is_our_text = matches!((shown, focus), (BoxContent::Ours(_), Some(Focus::Signature { matched, .. }))
            if self.in_flight() && self.text.contains(matched));
        // The screen parser cannot recognise a plain prompt with several rows of input, but we can
        // because we know the text.
        let rows_are_our_text =
            matches!(shown, BoxContent::Ours(_)) && snapshot.state == SessionState::Unknown;
        let attempt = self.machine.progress().current_attempt;
        // If every record is certain to be read, a missing record says more than the screen does.
        let may_miss_prompt = |transcript: &Transcript| {
            !(transcript.format_known() && transcript.conversation().is_some())
        };
        let echoed = (attempt.is_some_and(|attempt| attempt.touched)
            || tracker.matcher.best_candidate().is_some())
            && matches!(shown, BoxContent::Empty | BoxContent::Foreign | BoxContent::Hidden)
            && self.live.transcript().is_some_and(may_miss_prompt)
            && self.text.has_fragment_in(&snapshot.screen());
        let reading = &snapshot.parsed;
        if let Some((start, attempt)) = self.turn_start.as_mut().zip(attempt) {
            start.observe(&self.live, &self.text, snapshot, shown, &attempt);
        }
        let turn_start = self.turn_start.as_ref().filter(|_| !self.text.command);
        let recorded = tracker.evidence(self.id());
        let evidence = match &reading.unknown_command {
            Some(name) if self.text.is_command(name) && attempt.is_some_and(|f| f.submits > 0) => {
                Evidence::Rejected(Reason::UnknownCommand)
            }
            _ if recorded == Evidence::None
                && turn_start.is_some_and(|start| start.was_blocked_by_hook(snapshot)) =>
            {
                Evidence::Rejected(Reason::BlockedByHook)
            }
            _ => recorded,
        };
        let obstacle =
            if self.text.command { snapshot.obstacle_to_commands() } else { snapshot.obstacle };
        let bracketed = if self.text.needs_brackets() {
            self.takes_bracketed_pastes(snapshot)
        } else {
            Some(true)
        };
        let unpasteable = snapshot.obstacle.is_none() && bracketed == Some(false);
        let unreadable =
            reading.mode.as_ref().is_some_and(|mode| mode.messages == ModeEffect::Fail);
        let out_of_turn = head.id != *self.id();
        let write_unresolved =
            self.has_unconfirmed_write() && snapshot.reachability != Reachability::Gone;
        Observation {
            reachability: if write_unresolved {
                Reachability::Held(Reason::TmuxUnreachable)
            } else {
                snapshot.reachability
            },
            obstacle: obstacle.filter(|_| !dialog_is_our_text && !rows_are_our_text),
            shown,
            cursor: snapshot.pane.as_ref().map_or((0, 0), |pane| pane.cursor),
            probe_on_other_line: self.plan.plain_prompt && probes > 0 && {
                let row = snapshot.cursor_row();
                trailing_probes(&row, probes).is_some() && !self.text.has_fragment_in(&row)
            },
            has_text_after_ours: shown == BoxContent::Mixed
                && self.text.is_followed_in(&snapshot.parsed),
            echoed,
            would_run_other_command: self.text.would_run_other_command(reading),
            typing: snapshot.typing,
            key_at: snapshot.key_at(),
            dialog_focused: focus.is_some_and(|focus| *focus != Focus::Input),
            must_wait_in_queue: out_of_turn
                || same_text_elsewhere
                || (bracketed.is_none() && shown == BoxContent::Empty && !snapshot.typing)
                || self.live.is_queue_held()
                || (tracker.matcher.is_busy() && !self.plan.options.steer),
            refusal: unreadable
                .then_some(Reason::NotSettled)
                .or_else(|| self.text.refusal())
                .or(unpasteable.then_some(Reason::NoBracketedPaste)),
            preparing: reading.preparing && snapshot.obstacle == Some(Reason::Busy),
            screen_proof_after: turn_start.and_then(|start| {
                start.screen_proof_after(&self.live, snapshot, tracker.has_only_unknown_records())
            }),
            evidence,
            cancel: head.cancel && !out_of_turn,
            expired: Timestamp::now() >= self.message.expires_at,
        }
    }

    async fn finish(
        &mut self,
        verdict: Verdict,
        snapshot: &Snapshot,
        before: &Machine,
        tracker: &mut TranscriptTracker,
    ) -> Result<Next> {
        let store = &self.live.context().store;
        let attempt = before.progress().current_attempt;
        if attempt.is_some_and(|attempt| attempt.is_withdrawing())
            && !matches!(verdict, Verdict::Delivered(_))
        {
            let withdrawal =
                NewEvent::new(EventKind::Withdrawal, verdict.state(), verdict.reason());
            store.log_message(self.id(), &withdrawal)?;
        }
        let (proof, command) = (self.plan.proof, self.text.command);
        if let Some(warning) =
            warnings::at_verdict(&self.live, snapshot, verdict, proof, command).await
        {
            tracing::warn!(session = self.live.id.0, "{warning}");
            store.replace_warning(self.id(), None, Some(&warning))?;
        }
        if verdict == Verdict::Delivered(Proof::Screen) && !command {
            self.live.transcript().into_iter().for_each(Transcript::note_missed_prompt);
        }
        hooks::at("before_verdict").await;
        if verdict == Verdict::Delivered(Proof::Screen) {
            let forms = self.text.attachment_forms_without_record();
            store.mark_delivered_by_screen(self.id(), &forms)?;
        } else {
            store.set_verdict(self.id(), verdict)?;
        }
        hooks::at("after_verdict").await;
        match verdict {
            Verdict::Unknown(reason) => tracker.matcher.set(self.id(), MatchState::Unknown(reason)),
            _ => tracker.matcher.remove(self.id()),
        }
        match verdict {
            Verdict::Delivered(_) => Ok(self.after_delivery(before.progress())),
            _ => Ok(Next::Done),
        }
    }

    /// Stores the machine's progress. Returns false if the message has been cancelled in the
    /// meantime, or if the same text has just been pasted into another pane.
    fn commit(&mut self, new_event: Option<NewEvent>) -> Result<bool> {
        self.saved.progress = self.machine.progress().clone();
        let cleaned = self.message.changes.iter().filter(|change| change.is_cleaning());
        let changes: Vec<_> = cleaned.chain(&self.text.changes).copied().collect();
        let step = DeliveryStep {
            in_flight: self.in_flight(),
            attempts: self.saved.progress.attempts,
            conversation: self.saved.paste.as_ref().and_then(|paste| paste.conversation.as_deref()),
            dismissed: self.saved.progress.dismissed,
            reason: self.reason,
            progress: &self.saved,
            changes: &changes,
            new_event,
        };
        self.live.context().store.advance(self.id(), &step)
    }
}
