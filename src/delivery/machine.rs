//! The delivery of one message, as a state machine with no I/O and no clock.
//!
//! The driver calls [`Machine::step`] with the time and an [`Observation`], and carries out the
//! [`Action`] that comes back. The design rests on two facts:
//! - A program reads its input in order. So when a probe character shows on the screen, the program
//!   has read everything that we wrote before the probe.
//! - Each write is committed to the store before it is made. So after a crash, the stored progress
//!   may include a write that was never made, but cannot leave out a write that was made.

use std::time::Duration;

use super::state::{
    Action, Attempt, Evidence, Observation, Plan, Progress, Stage, UserKeys, WithdrawReason, Write,
};
use crate::agent::{BoxContent, Extent, OurText};
use crate::model::{Proof, Reachability, Reason, Verdict};

/// The message fails once the program has dropped this many pastes.
const MAX_DROPS: u8 = 3;
/// How long a screen must stay the same before we trust that it is not half drawn.
const FRAME: Duration = Duration::from_millis(40);
const MAX_RECHECK: Duration = Duration::from_millis(250);
/// The longest wait of a queued message. The watcher wakes the task when the pane changes, so this
/// timer is only a fallback.
const QUEUED_RECHECK: Duration = Duration::from_secs(2);
const MAX_BACKOFF: Duration = Duration::from_secs(60);

#[derive(Debug, Clone)]
pub struct Machine {
    plan: Plan,
    progress: Progress,
    now: Duration,
    wrote_at: Duration,
    /// The latest observation's `shown`, `obstacle`, `echoed` and `completes`. They have not
    /// changed since `steady_since`.
    steady: Option<(BoxContent, Option<Reason>, bool, bool)>,
    steady_since: Duration,
    /// What the box showed at the last write, and how many writes in a row have left the box
    /// unchanged.
    box_at_write: (Option<BoxContent>, u32),
    expired_at: Option<Duration>,
}

impl Machine {
    pub fn new(plan: Plan, progress: Progress, now: Duration) -> Self {
        Self {
            plan,
            progress,
            now,
            wrote_at: now,
            steady: None,
            steady_since: now,
            box_at_write: (None, 0),
            expired_at: None,
        }
    }

    pub fn progress(&self) -> &Progress {
        &self.progress
    }

    /// Decides the next action. `now` may count from any starting point, but must never go back.
    pub fn step(&mut self, now: Duration, observed: &Observation) -> Action {
        self.now = now;
        let before = self.steady.map(|(shown, ..)| shown);
        let steady =
            (observed.shown, observed.obstacle, observed.echoed, observed.would_run_other_command);
        if self.steady.replace(steady) != self.steady {
            self.steady_since = now;
        }
        if observed.reachability == Reachability::Held(Reason::NotForeground) {
            // A suspended agent cannot react to a write, so this time must not count towards any
            // timeout.
            self.wrote_at = now;
        }
        let action = match self.progress.current_attempt {
            None => self.step_queued(observed),
            Some(mut attempt) => {
                self.note_user_input(&mut attempt, observed, before);
                let action = self.step_in_flight(&mut attempt, observed);
                self.progress.current_attempt =
                    matches!(action, Action::Wait { .. } | Action::Write(_)).then_some(attempt);
                action
            }
        };
        if let Action::Write(_) = action {
            self.wrote_at = now;
            let unchanged = self.box_at_write.0 == Some(observed.shown);
            self.box_at_write =
                (Some(observed.shown), if unchanged { self.box_at_write.1 + 1 } else { 0 });
        }
        action
    }

    /// The next step for a message that is not in the pane: paste it once the agent is ready.
    fn step_queued(&mut self, observed: &Observation) -> Action {
        let options = self.plan.options;
        let hold = |reason| Action::Wait { reason: Some(reason), recheck_after: QUEUED_RECHECK };
        match observed.reachability {
            Reachability::Gone => return Action::Finish(Verdict::Failed(Reason::AgentExited)),
            _ if observed.cancel => return Action::Finish(Verdict::Cancelled),
            _ if observed.expired => return Action::Finish(Verdict::Failed(Reason::Expired)),
            Reachability::Held(reason) => return hold(reason),
            Reachability::Reachable if let Some(reason) = observed.refusal => {
                return Action::Finish(Verdict::Failed(reason));
            }
            Reachability::Reachable => {}
        }
        if options.dismiss_dialog && observed.dialog_focused && !self.progress.dismissed {
            if observed.typing {
                return hold(Reason::Typing);
            } else if self.steady_for() < self.plan.timing.dialog {
                return wait(None, FRAME);
            }
            self.progress.dismissed = true;
            return Action::Write(Write::Dismiss);
        }
        match (self.obstacle(observed), observed.shown) {
            // We have just sent Escape, and the dialog needs a moment to close.
            (Some(Reason::Dialog), _)
                if self.box_at_write.0.is_some()
                    && self.progress.dismissed
                    && self.since_write() < self.plan.timing.see =>
            {
                wait(None, FRAME)
            }
            (Some(reason), _) => hold(reason),
            (None, _) if observed.must_wait_in_queue => hold(Reason::Busy),
            (None, BoxContent::Hidden) => hold(Reason::NotSettled),
            (None, BoxContent::Ours(_) | BoxContent::Mixed | BoxContent::Foreign) => {
                hold(Reason::Draft)
            }
            (None, BoxContent::Empty) if observed.typing => hold(Reason::Typing),
            (None, BoxContent::Empty) => {
                self.progress.attempts += 1;
                self.progress.current_attempt = Some(Attempt {
                    stage: Stage::Pasted,
                    submits: 0,
                    enter_pending: false,
                    probes: 0,
                    touched: false,
                    key_at: observed.key_at,
                    user_keys: UserKeys::Read,
                    cursor: observed.cursor,
                    withdraw_reason: None,
                });
                Action::Write(Write::Paste)
            }
        }
    }

    /// Updates what the attempt knows about a person's keys and edits.
    ///
    /// `before` is what the box showed at the previous step, and is `None` after a crash.
    fn note_user_input(
        &self,
        attempt: &mut Attempt,
        observed: &Observation,
        before: Option<BoxContent>,
    ) {
        // If the text has gone without our Enter, a person may have submitted it. With no
        // transcript, there is no way to check.
        let gone = match observed.shown {
            BoxContent::Ours(_) => false,
            BoxContent::Hidden => {
                self.plan.plain_prompt || observed.reachability == Reachability::Gone
            }
            BoxContent::Empty | BoxContent::Mixed | BoxContent::Foreign => true,
        };
        let was_there = before.is_none_or(|shown| matches!(shown, BoxContent::Ours(_)));
        let ours_to_remove = attempt.enter_pending || attempt.stage == Stage::Erasing;
        attempt.touched |= self.plan.proof == Proof::Screen && gone && was_there && !ours_to_remove;

        if observed.key_at > attempt.key_at {
            attempt.key_at = observed.key_at;
            attempt.user_keys = UserKeys::Unread;
            // A key that was pressed while the box was hidden went to the dialog or view that hid
            // the box.
            attempt.touched |=
                before != Some(BoxContent::Hidden) && observed.shown != BoxContent::Hidden;
        }
        // The person's key came after our Enter and shows after our text. Like a probe, that proves
        // that the Enter was read and swallowed.
        let swallowed = observed.has_text_after_ours
            && attempt.user_keys == UserKeys::Unread
            && !self.plan.plain_prompt;
        if swallowed && attempt.stage == Stage::Submitted {
            (attempt.stage, attempt.enter_pending) = (Stage::Pasted, false);
        }
        match observed.shown {
            BoxContent::Mixed | BoxContent::Foreign
                if self.steady_for() >= self.plan.timing.grace =>
            {
                attempt.touched = true;
            }
            BoxContent::Ours(ours) if !observed.typing => {
                if ours.synced && attempt.user_keys == UserKeys::Probed {
                    attempt.user_keys = UserKeys::Read;
                    // The text is gone, and the person's keys could have removed it just as our
                    // Enter could.
                    attempt.touched |= attempt.enter_pending && ours.extent == Extent::Nothing;
                }
                attempt.touched &=
                    ours.extent != Extent::Whole || attempt.user_keys != UserKeys::Read;
            }
            _ => {}
        }
    }

    /// The next step for a message whose text may be in the pane.
    fn step_in_flight(&mut self, attempt: &mut Attempt, observed: &Observation) -> Action {
        if let Some(action) = Self::recorded_or_exited(attempt, observed) {
            return action;
        }
        if let Some(action) = self.follow_candidate(attempt, observed) {
            return action;
        }
        if observed.cancel {
            attempt.withdraw_reason = Some(WithdrawReason::Cancel);
        } else if let Evidence::Rejected(reason) = observed.evidence {
            attempt.withdraw_reason = Some(WithdrawReason::Fail(reason));
        } else if observed.expired && !attempt.enter_pending {
            attempt.withdraw_reason = Some(WithdrawReason::Fail(Reason::Expired));
        }
        let action = match (observed.reachability, observed.shown) {
            (Reachability::Held(reason), _) => wait(Some(reason), MAX_RECHECK),
            // At a plain prompt an entered line stays on the screen, so only a move of the cursor
            // shows that Enter has worked.
            _ if self.plan.plain_prompt
                && attempt.stage == Stage::Submitted
                && observed.cursor != attempt.cursor =>
            {
                self.after_submit(attempt, observed)
            }
            // The program was slow to act on our Enter, and has since asked a question on a new
            // line.
            (_, BoxContent::Foreign | BoxContent::Hidden)
                if self.plan.plain_prompt
                    && attempt.stage == Stage::Probing
                    && attempt.enter_pending
                    && (observed.probe_on_other_line
                        || observed.obstacle == Some(Reason::Dialog)) =>
            {
                self.after_submit(attempt, observed)
            }
            // Part of the box's text is out of sight, so a person's edit could be hidden there.
            (_, BoxContent::Ours(ours))
                if attempt.touched && matches!(ours.extent, Extent::Part | Extent::Tail) =>
            {
                wait(Some(Reason::Draft), MAX_RECHECK)
            }
            (_, BoxContent::Ours(_)) if observed.typing => wait(Some(Reason::Typing), MAX_RECHECK),
            (_, BoxContent::Ours(ours)) => self.on_our_text(attempt, observed, ours),
            (_, BoxContent::Empty) => self.on_empty_box(attempt, observed),
            (_, BoxContent::Foreign) if attempt.stage == Stage::Submitted => {
                self.after_submit(attempt, observed)
            }
            (_, BoxContent::Mixed | BoxContent::Foreign) => {
                self.poll(attempt.touched.then_some(Reason::Draft))
            }
            (_, BoxContent::Hidden)
                if attempt.stage == Stage::Submitted && self.plan.options.command =>
            {
                self.after_submit(attempt, observed)
            }
            (_, BoxContent::Hidden)
                if attempt.stage == Stage::Submitted && self.screen_proves(observed) =>
            {
                Action::Finish(Verdict::Delivered(Proof::Screen))
            }
            (_, BoxContent::Hidden) => {
                self.poll(Some(observed.obstacle.unwrap_or(Reason::NotSettled)))
            }
        };
        self.expired_at = observed.expired.then(|| self.expired_at.unwrap_or(self.now));
        let stuck = self.expired_at.is_some_and(|at| self.now - at >= self.plan.timing.give_up);
        match action {
            Action::Wait { reason, .. } if stuck => {
                Action::Finish(Verdict::Unknown(reason.unwrap_or(Reason::Expired)))
            }
            action => action,
        }
    }

    /// Ends the delivery if the text is recorded or the agent has exited. Neither case depends on
    /// the box.
    fn recorded_or_exited(attempt: &Attempt, observed: &Observation) -> Option<Action> {
        if observed.evidence == Evidence::Recorded {
            return Some(Action::Recorded);
        }
        let may_be_sent =
            attempt.enter_pending || attempt.touched || observed.evidence.may_have_arrived();
        (observed.reachability == Reachability::Gone).then_some(Action::Finish(match may_be_sent {
            true => Verdict::Unknown(Reason::AgentExited),
            false => Verdict::Failed(Reason::AgentExited),
        }))
    }

    /// Decides whether a candidate record is ours. A candidate could belong to another pane, so it
    /// counts only after this pane's box has sent the text.
    fn follow_candidate(&self, attempt: &Attempt, observed: &Observation) -> Option<Action> {
        let Evidence::Candidate { wait, in_last_conversation, has_added_text } = observed.evidence
        else {
            return None;
        };
        let (gone, clearly_sent) = match observed.shown {
            BoxContent::Ours(ours) => (ours.extent == Extent::Nothing, true),
            BoxContent::Mixed => (false, false),
            // aider shows no box during a turn, so the text may have been sent then too. The checks
            // below ask for further evidence.
            BoxContent::Hidden => (
                matches!(observed.obstacle, Some(Reason::Dialog | Reason::Limited | Reason::Busy)),
                false,
            ),
            BoxContent::Empty | BoxContent::Foreign => (true, true),
        };
        // An empty box alone is not enough if a person could have erased the text. A dialog may
        // only be hiding the text.
        let untouched = !attempt.touched && attempt.user_keys == UserKeys::Read;
        let clearly_sent = clearly_sent && untouched && attempt.stage != Stage::Erasing;
        let sent = gone
            && (attempt.enter_pending || attempt.touched)
            && (clearly_sent
                || in_last_conversation
                || (observed.echoed && (untouched || !has_added_text)));
        // The person may have submitted our text with words of their own. Allow time for that
        // record to appear.
        let wait = if untouched || in_last_conversation {
            wait
        } else {
            wait.max(self.plan.timing.record)
        };
        sent.then(|| if self.steady_for() >= wait { Action::Recorded } else { self.poll(None) })
    }

    /// The next step when the box holds our text, or part of it, and nothing else.
    fn on_our_text(
        &mut self,
        attempt: &mut Attempt,
        observed: &Observation,
        ours: OurText,
    ) -> Action {
        let complete = matches!(ours.extent, Extent::Whole | Extent::Tail);
        match attempt.stage {
            _ if attempt.user_keys != UserKeys::Read => self.probe(attempt, observed),
            Stage::Erasing => self.erase(attempt, ours),
            // OpenCode reads further input for a moment before it acts on an Enter, so the text may
            // still leave.
            Stage::Probing
                if ours.synced
                    && complete
                    && attempt.enter_pending
                    && self.steady_for() < self.plan.timing.grace =>
            {
                self.poll(Some(Reason::SubmitNotAccepted))
            }
            Stage::Probing if ours.synced => {
                if complete {
                    // The probe shows that every Enter has been read, yet the whole text is still
                    // there. So every Enter was swallowed.
                    attempt.enter_pending = false;
                } else if !attempt.enter_pending {
                    attempt.withdraw_reason.get_or_insert(WithdrawReason::Dropped);
                }
                if !complete || self.must_withdraw(attempt, observed, ours) {
                    return self.erase(attempt, ours);
                }
                attempt.stage = Stage::RemovingProbes;
                Action::Write(Write::Backspace(ours.probes))
            }
            Stage::Pasted | Stage::RemovingProbes if complete && ours.probes == 0 => {
                self.submit(attempt, observed, ours)
            }
            // The paste landed in a dialog's text field. Nothing has been written since, so the
            // field can simply be emptied.
            Stage::Pasted if ours.in_dialog && self.steady_for() >= self.plan.timing.grace => {
                attempt.withdraw_reason.get_or_insert(WithdrawReason::NotReady(Reason::Dialog));
                self.erase(attempt, ours)
            }
            // Codex leaves an unknown command in the box, under a list that would take any further
            // key.
            Stage::Submitted if observed.evidence == Evidence::Rejected(Reason::UnknownCommand) => {
                self.erase(attempt, ours)
            }
            Stage::Submitted if complete && !ours.in_dialog => {
                self.probe_after_enter(attempt, observed)
            }
            _ => self.probe(attempt, observed),
        }
    }

    /// Returns whether the text must be erased instead of submitted, and notes why in `attempt`.
    fn must_withdraw(&self, attempt: &mut Attempt, observed: &Observation, ours: OurText) -> bool {
        let withdraw_reason = match observed.obstacle {
            _ if ours.in_dialog => Some(WithdrawReason::NotReady(Reason::Dialog)),
            _ if observed.would_run_other_command => {
                Some(WithdrawReason::Fail(Reason::UnknownCommand))
            }
            _ if usize::from(attempt.submits) > self.plan.timing.resubmit.len() => {
                Some(WithdrawReason::Fail(Reason::SubmitNotAccepted))
            }
            // Our text holds the focus, so a dialog cannot be answered until the text is erased or
            // sent. A steering message is sent.
            Some(Reason::Dialog | Reason::Busy) if self.plan.options.steer => None,
            Some(Reason::NotSettled) | None => None,
            Some(reason) => Some(WithdrawReason::NotReady(reason)),
        };
        attempt.withdraw_reason = attempt.withdraw_reason.or(withdraw_reason);
        attempt.withdraw_reason.is_some()
    }

    /// The next step when all of the text has arrived and no Enter is pending: press Enter, once
    /// the screen has been steady for long enough.
    fn submit(&mut self, attempt: &mut Attempt, observed: &Observation, ours: OurText) -> Action {
        // A repetitive text can look complete at its end before all of it has arrived.
        let frame_wait = if ours.extent == Extent::Tail { FRAME } else { Duration::ZERO };
        // A list of completions opens a moment after a command is typed, and Gemini CLI filters the
        // list later still.
        let completion_wait = match self.plan.options.command {
            true if observed.would_run_other_command => self.plan.timing.see,
            true => self.plan.timing.settle,
            false => Duration::ZERO,
        };
        // Gemini CLI redraws its box before its Enter handler sees the change, so an early Enter
        // would send the erased probe too.
        let removal_wait = match attempt.stage {
            Stage::RemovingProbes => self.plan.timing.grace,
            _ => Duration::ZERO,
        };
        let gap =
            frame_wait.max(completion_wait).max(removal_wait).max(self.plan.timing.submit_gap);
        if self.steady_for() < gap {
            return wait(None, MAX_RECHECK.min(gap - self.steady_for()));
        } else if self.must_withdraw(attempt, observed, ours) {
            return self.erase(attempt, ours);
        } else if observed.obstacle == Some(Reason::NotSettled) && self.plan.plain_prompt {
            // With an input box, our own paste explains a changing screen. At a plain prompt, a
            // changing screen is the only sign that the program is busy.
            return self.poll(self.if_late(Reason::NotSettled));
        }
        Self::press_enter(attempt, observed)
    }

    /// The next step when the text is still in the box after an Enter. The Enter may have been
    /// swallowed, or may only be unread.
    ///
    /// A second Enter behind an unread one could answer a dialog that our own prompt causes. So a
    /// probe goes first, and Enter is repeated only if the probe shows after our text.
    fn probe_after_enter(&mut self, attempt: &mut Attempt, observed: &Observation) -> Action {
        if self.plan.plain_prompt && observed.cursor.0 == 0 {
            // If the line exactly fills its last row, the cursor is already on a new row, and Enter
            // may not move it.
            return self.poll(self.if_late(Reason::NotSettled));
        }
        let timing = &self.plan.timing;
        let gap = timing.resubmit.get(usize::from(attempt.submits).saturating_sub(1));
        let gap = gap.map_or(timing.see, |gap| timing.see.max(**gap));
        if self.since_write() >= gap {
            return self.probe(attempt, observed);
        }
        let reason = match attempt.submits {
            0 | 1 => self.if_late(Reason::SubmitNotAccepted),
            _ => Some(Reason::SubmitNotAccepted),
        };
        wait(reason, (gap - self.since_write()).min(self.proof_recheck()))
    }

    fn press_enter(attempt: &mut Attempt, observed: &Observation) -> Action {
        attempt.cursor = observed.cursor;
        attempt.stage = Stage::Submitted;
        attempt.submits = attempt.submits.saturating_add(1);
        attempt.enter_pending = true;
        Action::Write(Write::Submit)
    }

    /// The next step when one of our writes has had no visible effect: send a probe, once the
    /// effect is overdue.
    fn probe(&mut self, attempt: &mut Attempt, observed: &Observation) -> Action {
        let reason =
            if attempt.enter_pending { Reason::SubmitNotAccepted } else { Reason::PasteNotSeen };
        let timeout = match attempt.stage {
            _ if attempt.user_keys == UserKeys::Unread && observed.shown != BoxContent::Empty => {
                Duration::ZERO
            }
            Stage::Probing => self.backoff(),
            _ => self.plan.timing.see,
        };
        let focused = match observed.shown {
            BoxContent::Ours(ours) => !ours.in_dialog,
            _ => !matches!(observed.obstacle, Some(Reason::Dialog | Reason::Limited)),
        };
        if !focused {
            return self.poll(observed.obstacle);
        }
        let overdue = self.since_write() >= timeout && self.steady_for() >= self.plan.timing.grace;
        if !overdue || observed.typing || attempt.probes == u8::MAX {
            let known_late = attempt.probes > 0 || attempt.submits > 1;
            return self.poll(if known_late { Some(reason) } else { self.if_late(reason) });
        }
        if attempt.stage == Stage::RemovingProbes {
            // Backspace has not removed the probes, so the whole text must be erased and pasted
            // again.
            attempt.withdraw_reason.get_or_insert(WithdrawReason::Dropped);
        }
        attempt.stage = Stage::Probing;
        attempt.probes += 1;
        if attempt.user_keys == UserKeys::Unread {
            attempt.user_keys = UserKeys::Probed;
        }
        Action::Write(Write::Probe(attempt.probes))
    }

    fn erase(&mut self, attempt: &mut Attempt, ours: OurText) -> Action {
        if attempt.stage == Stage::Erasing {
            let box_changed = self.box_at_write.0 != Some(BoxContent::Ours(ours));
            let timeout = if box_changed { Duration::ZERO } else { self.backoff() };
            if self.since_write() < timeout || self.steady_for() < FRAME {
                return self.poll(self.if_late(Reason::NotSettled));
            }
        }
        attempt.stage = Stage::Erasing;
        Action::Write(Write::Erase(ours.rows))
    }

    fn on_empty_box(&mut self, attempt: &mut Attempt, observed: &Observation) -> Action {
        match attempt.stage {
            Stage::Submitted => self.after_submit(attempt, observed),
            Stage::Erasing if attempt.enter_pending => {
                attempt.stage = Stage::Submitted;
                self.after_submit(attempt, observed)
            }
            Stage::Erasing => self.after_withdrawal(attempt, observed),
            Stage::Pasted | Stage::Probing | Stage::RemovingProbes => self.probe(attempt, observed),
        }
    }

    /// The next step when the text has left the box after our Enter: wait for the proof, or give a
    /// verdict.
    fn after_submit(&mut self, attempt: &Attempt, observed: &Observation) -> Action {
        let timing = &self.plan.timing;
        let busy = observed.obstacle == Some(Reason::Busy);
        let verdict = match self.plan.proof {
            // The rejected text may still come back into the box, where an unread Enter could
            // submit it. So wait until the agent is idle and steady.
            _ if let Evidence::Rejected(reason) = observed.evidence => {
                let sure = observed.obstacle.is_none() && self.steady_for() >= timing.grace;
                sure.then_some(Verdict::Failed(reason))
            }
            Proof::Screen if self.steady_for() < FRAME => None,
            Proof::Screen
                if self.plan.has_hooks
                    && (observed.preparing || self.steady_for() < timing.grace) =>
            {
                None
            }
            Proof::Screen if attempt.touched => Some(Verdict::Unknown(Reason::Draft)),
            Proof::Screen => Some(Verdict::Delivered(Proof::Screen)),
            // Some commands leave no record, and others are recorded only when they finish.
            Proof::Transcript
                if self.plan.options.command
                    && !busy
                    && attempt.user_keys == UserKeys::Read
                    && self.steady_for() >= timing.see =>
            {
                Some(Verdict::Delivered(Proof::Screen))
            }
            Proof::Transcript if self.screen_proves(observed) => {
                Some(Verdict::Delivered(Proof::Screen))
            }
            Proof::Transcript => {
                let timeout =
                    if observed.obstacle.is_none() { timing.record } else { timing.give_up };
                (self.steady_for() >= timeout).then_some(Verdict::Unknown(Reason::NoRecord))
            }
        };
        verdict.map_or_else(
            || wait(self.if_late(Reason::NoRecord), self.proof_recheck()),
            Action::Finish,
        )
    }

    /// Whether the screen counts as proof: a turn has begun, and enough time has passed for a
    /// readable record to appear.
    fn screen_proves(&self, observed: &Observation) -> bool {
        observed.evidence == Evidence::None
            && !observed.preparing
            && observed.screen_proof_after.is_some_and(|time| self.since_write() >= time)
            && self.steady_for() >= self.plan.timing.grace
    }

    /// The next step when we have emptied the box. No Enter of ours can have sent the text, but a
    /// person's Enter might have.
    fn after_withdrawal(&mut self, attempt: &Attempt, observed: &Observation) -> Action {
        let withdraw_reason = attempt.withdraw_reason.unwrap_or(WithdrawReason::Dropped);
        // A probe is sent only when something has gone wrong, and the text may already have left
        // the box by then.
        let may_be_sent =
            attempt.touched || withdraw_reason == WithdrawReason::Dropped || attempt.probes > 0;
        let unprovable = attempt.touched && self.plan.proof == Proof::Screen;
        if observed.evidence.may_have_arrived() || observed.echoed || unprovable {
            return Action::Finish(Verdict::Unknown(Reason::Draft));
        } else if may_be_sent && observed.obstacle.is_some() {
            return self.poll(observed.obstacle);
        } else if self.steady_for() < self.plan.timing.grace {
            return self.poll(None);
        }
        match withdraw_reason {
            WithdrawReason::Cancel => Action::Finish(Verdict::Cancelled),
            WithdrawReason::Fail(reason) => Action::Finish(Verdict::Failed(reason)),
            WithdrawReason::NotReady(reason) => Action::Requeue(reason),
            WithdrawReason::Dropped => {
                self.progress.drops += 1;
                match self.progress.drops {
                    MAX_DROPS.. => Action::Finish(Verdict::Failed(Reason::PasteNotSeen)),
                    _ => Action::Requeue(Reason::PasteNotSeen),
                }
            }
        }
    }

    /// What keeps this message from starting. A running turn is no obstacle to a steering message.
    fn obstacle(&self, observed: &Observation) -> Option<Reason> {
        observed.obstacle.filter(|&reason| !(self.plan.options.steer && reason == Reason::Busy))
    }

    fn since_write(&self) -> Duration {
        self.now - self.wrote_at
    }

    fn steady_for(&self) -> Duration {
        self.now - self.steady_since
    }

    /// The wait before a write is repeated. It doubles with each write that changes nothing.
    fn backoff(&self) -> Duration {
        (self.plan.timing.see * (1 << self.box_at_write.1.min(8))).min(MAX_BACKOFF)
    }

    /// Returns `reason` only once the last write has taken longer than usual, so that a normal
    /// delivery reports no problem.
    fn if_late(&self, reason: Reason) -> Option<Reason> {
        (self.since_write() >= self.plan.timing.grace).then_some(reason)
    }

    /// Waits briefly right after a write, and for longer as time passes with no effect.
    fn poll(&self, reason: Option<Reason>) -> Action {
        wait(reason, (self.since_write() / 4).min(MAX_RECHECK))
    }

    /// How long to wait between checks for the proof. A new record wakes the task anyway, so with a
    /// transcript, frequent captures would only take CPU time from the agent.
    fn proof_recheck(&self) -> Duration {
        match self.plan.proof {
            Proof::Transcript => MAX_RECHECK,
            Proof::Screen => FRAME / 2,
        }
    }
}

fn wait(reason: Option<Reason>, recheck_after: Duration) -> Action {
    Action::Wait { reason, recheck_after }
}
