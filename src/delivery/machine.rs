//! The delivery of one message, as a state machine with no I/O and no clock.
//!
//! Two facts carry it. A program reads its input in order, so when a probe character shows, all
//! that we wrote before it has been read. And a write is committed before it is made, so after a
//! crash the stored progress never says that less was written than was.

use std::time::Duration;

use super::state::{
    Action, Attempt, Evidence, Observation, Plan, Progress, Stage, UserKeys, WithdrawReason, Write,
};
use crate::agent::{BoxContent, Extent, OurText};
use crate::model::{Proof, Reason, Verdict};
use crate::watch::Reachability;

/// After this many pastes that the program threw away, the message fails.
const MAX_DROPS: u8 = 3;
/// How long a screen must stand for us to trust that it is not half drawn.
const FRAME: Duration = Duration::from_millis(40);
const LONGEST_NAP: Duration = Duration::from_millis(250);
/// At the gate the watcher wakes us, so this is only a safety net.
const GATE_NAP: Duration = Duration::from_secs(2);
const LONGEST_BACKOFF: Duration = Duration::from_secs(60);

#[derive(Debug, Clone)]
pub struct Machine {
    plan: Plan,
    progress: Progress,
    now: Duration,
    wrote_at: Duration,
    /// The view's `shown`, `obstacle`, `echoed` and `completes`, and since when they have stood.
    steady: Option<(BoxContent, Option<Reason>, bool, bool)>,
    steady_since: Duration,
    /// What the box showed at the last write, and how many writes in a row have not changed it.
    unmoved: (Option<BoxContent>, u32),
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
            unmoved: (None, 0),
            expired_at: None,
        }
    }

    pub fn progress(&self) -> &Progress {
        &self.progress
    }

    pub fn step(&mut self, now: Duration, view: &Observation) -> Action {
        self.now = now;
        let before = self.steady.map(|(shown, ..)| shown);
        let steady = (view.shown, view.obstacle, view.echoed, view.completes);
        if self.steady.replace(steady) != self.steady {
            self.steady_since = now;
        }
        if view.presence == Reachability::Held(Reason::NotForeground) {
            // Nothing is overdue for the time in which the agent could not run.
            self.wrote_at = now;
        }
        let action = match self.progress.flight {
            None => self.gate(view),
            Some(mut flight) => {
                self.note_people(&mut flight, view, before);
                let action = self.step_in_flight(&mut flight, view);
                self.progress.flight =
                    matches!(action, Action::Wait { .. } | Action::Write(_)).then_some(flight);
                action
            }
        };
        if let Action::Write(_) = action {
            self.wrote_at = now;
            let again = self.unmoved.0 == Some(view.shown);
            self.unmoved = (Some(view.shown), if again { self.unmoved.1 + 1 } else { 0 });
        }
        action
    }

    fn gate(&mut self, view: &Observation) -> Action {
        let manner = self.plan.manner;
        let hold = |reason| Action::Wait { reason: Some(reason), nap: GATE_NAP };
        match view.presence {
            Reachability::Gone => return Action::Settle(Verdict::Failed(Reason::AgentExited)),
            _ if view.cancel => return Action::Settle(Verdict::Cancelled),
            _ if view.expired => return Action::Settle(Verdict::Failed(Reason::Expired)),
            Reachability::Held(reason) => return hold(reason),
            Reachability::Here if let Some(reason) = view.refusal => {
                return Action::Settle(Verdict::Failed(reason));
            }
            Reachability::Here => {}
        }
        if manner.dismiss_dialog && view.dialog_focused && !self.progress.dismissed {
            if view.typing {
                return hold(Reason::Typing);
            } else if self.steady_for() < self.plan.timing.dialog {
                return wait(None, FRAME);
            }
            self.progress.dismissed = true;
            return Action::Write(Write::Dismiss);
        }
        match (self.obstacle(view), view.shown) {
            // The dialog that was just dismissed is on its way out.
            (Some(Reason::Dialog), _)
                if self.unmoved.0.is_some()
                    && self.progress.dismissed
                    && self.since_write() < self.plan.timing.see =>
            {
                wait(None, FRAME)
            }
            (Some(reason), _) => hold(reason),
            (None, _) if view.behind => hold(Reason::Busy),
            (None, BoxContent::Hidden) => hold(Reason::NotSettled),
            (None, BoxContent::Ours(_) | BoxContent::Mixed | BoxContent::Foreign) => {
                hold(Reason::Draft)
            }
            (None, BoxContent::Empty) if view.typing => hold(Reason::Typing),
            (None, BoxContent::Empty) => {
                self.progress.attempts += 1;
                self.progress.flight = Some(Attempt {
                    stage: Stage::Landing,
                    submits: 0,
                    live_submit: false,
                    probes: 0,
                    touched: false,
                    key_at: view.key_at,
                    their_keys: UserKeys::Read,
                    cursor: view.cursor,
                    retreat: None,
                });
                Action::Write(Write::Paste)
            }
        }
    }

    /// `before` is what the box showed at the last look; after a crash nobody knows.
    fn note_people(&self, flight: &mut Attempt, view: &Observation, before: Option<BoxContent>) {
        // Without a record to ask, text that has gone without our Enter may have gone with theirs.
        let gone = match view.shown {
            BoxContent::Ours(_) => false,
            BoxContent::Hidden => self.plan.plain_prompt || view.presence == Reachability::Gone,
            BoxContent::Empty | BoxContent::Mixed | BoxContent::Foreign => true,
        };
        let was_there = before.is_none_or(|shown| matches!(shown, BoxContent::Ours(_)));
        let ours_to_remove = flight.live_submit || flight.stage == Stage::Erasing;
        flight.touched |= self.plan.proof == Proof::Screen && gone && was_there && !ours_to_remove;

        if view.key_at > flight.key_at {
            flight.key_at = view.key_at;
            flight.their_keys = UserKeys::Unread;
            // A key while the box was hidden went to whatever hid it.
            flight.touched |=
                before != Some(BoxContent::Hidden) && view.shown != BoxContent::Hidden;
        }
        // Their key came after our Enter and stands after our text, so it does a probe's work.
        let swallowed =
            view.followed && flight.their_keys == UserKeys::Unread && !self.plan.plain_prompt;
        if swallowed && flight.stage == Stage::Submitted {
            (flight.stage, flight.live_submit) = (Stage::Landing, false);
        }
        match view.shown {
            BoxContent::Mixed | BoxContent::Foreign
                if self.steady_for() >= self.plan.timing.grace =>
            {
                flight.touched = true;
            }
            BoxContent::Ours(ours) if !view.typing => {
                if ours.synced && flight.their_keys == UserKeys::Probed {
                    flight.their_keys = UserKeys::Read;
                    // Their keys may have taken it as well as our Enter.
                    flight.touched |= flight.live_submit && ours.extent == Extent::Nothing;
                }
                flight.touched &=
                    ours.extent != Extent::Whole || flight.their_keys != UserKeys::Read;
            }
            _ => {}
        }
    }

    fn step_in_flight(&mut self, flight: &mut Attempt, view: &Observation) -> Action {
        if let Some(action) = Self::conclusion(flight, view) {
            return action;
        }
        if let Some(action) = self.follow_candidate(flight, view) {
            return action;
        }
        if view.cancel {
            flight.retreat = Some(WithdrawReason::Cancel);
        } else if let Evidence::Rejected(reason) = view.evidence {
            flight.retreat = Some(WithdrawReason::Fail(reason));
        } else if view.expired && !flight.live_submit {
            flight.retreat = Some(WithdrawReason::Fail(Reason::Expired));
        }
        let action = match (view.presence, view.shown) {
            (Reachability::Held(reason), _) => wait(Some(reason), LONGEST_NAP),
            // At a plain prompt an entered line stays on the screen, and only the cursor tells.
            _ if self.plan.plain_prompt
                && flight.stage == Stage::Submitted
                && view.cursor != flight.cursor =>
            {
                self.after_submit(flight, view)
            }
            // The program was slow to act on our Enter, and has since asked something on a new line.
            (_, BoxContent::Foreign | BoxContent::Hidden)
                if self.plan.plain_prompt
                    && flight.stage == Stage::Probing
                    && flight.live_submit
                    && (view.probe_on_other_line || view.obstacle == Some(Reason::Dialog)) =>
            {
                self.after_submit(flight, view)
            }
            // Out of sight, a person's text cannot be told from ours.
            (_, BoxContent::Ours(ours))
                if flight.touched && matches!(ours.extent, Extent::Part | Extent::Tail) =>
            {
                wait(Some(Reason::Draft), LONGEST_NAP)
            }
            (_, BoxContent::Ours(_)) if view.typing => wait(Some(Reason::Typing), LONGEST_NAP),
            (_, BoxContent::Ours(ours)) => self.on_our_text(flight, view, ours),
            (_, BoxContent::Empty) => self.empty(flight, view),
            (_, BoxContent::Foreign) if flight.stage == Stage::Submitted => {
                self.after_submit(flight, view)
            }
            (_, BoxContent::Mixed | BoxContent::Foreign) => {
                self.poll(flight.touched.then_some(Reason::Draft))
            }
            (_, BoxContent::Hidden)
                if flight.stage == Stage::Submitted && self.plan.manner.command =>
            {
                self.after_submit(flight, view)
            }
            (_, BoxContent::Hidden)
                if flight.stage == Stage::Submitted && self.screen_proves(view) =>
            {
                Action::Settle(Verdict::Delivered(Proof::Screen))
            }
            (_, BoxContent::Hidden) => self.poll(Some(view.obstacle.unwrap_or(Reason::NotSettled))),
        };
        self.expired_at = view.expired.then(|| self.expired_at.unwrap_or(self.now));
        let stuck = self.expired_at.is_some_and(|at| self.now - at >= self.plan.timing.give_up);
        match action {
            Action::Wait { reason, .. } if stuck => {
                Action::Settle(Verdict::Unknown(reason.unwrap_or(Reason::Expired)))
            }
            action => action,
        }
    }

    /// The endings that do not depend on the box.
    fn conclusion(flight: &Attempt, view: &Observation) -> Option<Action> {
        if view.evidence == Evidence::Recorded {
            return Some(Action::Recorded);
        }
        let maybe = flight.live_submit || flight.touched || view.evidence.is_doubt();
        (view.presence == Reachability::Gone).then_some(Action::Settle(match maybe {
            true => Verdict::Unknown(Reason::AgentExited),
            false => Verdict::Failed(Reason::AgentExited),
        }))
    }

    /// A record in a conversation that could be a neighbour's counts once this box has sent the text.
    fn follow_candidate(&self, flight: &Attempt, view: &Observation) -> Option<Action> {
        let Evidence::Lead { wait, bound, glued } = view.evidence else {
            return None;
        };
        let (gone, plainly) = match view.shown {
            BoxContent::Ours(ours) => (ours.extent == Extent::Nothing, true),
            BoxContent::Mixed => (false, false),
            BoxContent::Hidden => {
                (matches!(view.obstacle, Some(Reason::Dialog | Reason::Limited)), false)
            }
            BoxContent::Empty | BoxContent::Foreign => (true, true),
        };
        // A person may as well have erased it, and a dialog may only hide it.
        let untouched = !flight.touched && flight.their_keys == UserKeys::Read;
        let plainly = plainly && untouched && flight.stage != Stage::Erasing;
        let sent = gone
            && (flight.live_submit || flight.touched)
            && (plainly || bound || (view.echoed && (untouched || !glued)));
        // They may have sent it with words of their own, and that record has to have its time.
        let wait = if untouched || bound { wait } else { wait.max(self.plan.timing.record) };
        sent.then(|| if self.steady_for() >= wait { Action::Recorded } else { self.poll(None) })
    }

    /// The box holds text of ours and nothing else.
    fn on_our_text(&mut self, flight: &mut Attempt, view: &Observation, ours: OurText) -> Action {
        let complete = matches!(ours.extent, Extent::Whole | Extent::Tail);
        match flight.stage {
            _ if flight.their_keys != UserKeys::Read => self.probe(flight, view),
            Stage::Erasing => self.erase(flight, ours),
            // OpenCode reads on for a moment before it acts on an Enter.
            Stage::Probing
                if ours.synced
                    && complete
                    && flight.live_submit
                    && self.steady_for() < self.plan.timing.grace =>
            {
                self.poll(Some(Reason::SubmitNotAccepted))
            }
            Stage::Probing if ours.synced => {
                if complete {
                    // All of it is still there, after every Enter has been read.
                    flight.live_submit = false;
                } else if !flight.live_submit {
                    flight.retreat.get_or_insert(WithdrawReason::Dropped);
                }
                if !complete || self.must_withdraw(flight, view, ours) {
                    return self.erase(flight, ours);
                }
                flight.stage = Stage::Trimming;
                Action::Write(Write::Backspace(ours.probes))
            }
            Stage::Landing | Stage::Trimming if complete && ours.probes == 0 => {
                self.submit(flight, view, ours)
            }
            // Nothing after the paste has been written, so its field can simply be emptied.
            Stage::Landing if ours.in_dialog && self.steady_for() >= self.plan.timing.grace => {
                flight.retreat.get_or_insert(WithdrawReason::Yield(Reason::Dialog));
                self.erase(flight, ours)
            }
            // Codex leaves it in the box, under a list that would take any further key.
            Stage::Submitted if view.evidence == Evidence::Rejected(Reason::UnknownCommand) => {
                self.erase(flight, ours)
            }
            Stage::Submitted if complete && !ours.in_dialog => self.probe_after_enter(flight, view),
            _ => self.probe(flight, view),
        }
    }

    fn must_withdraw(&self, flight: &mut Attempt, view: &Observation, ours: OurText) -> bool {
        let retreat = match view.obstacle {
            _ if ours.in_dialog => Some(WithdrawReason::Yield(Reason::Dialog)),
            _ if view.completes => Some(WithdrawReason::Fail(Reason::UnknownCommand)),
            _ if usize::from(flight.submits) > self.plan.timing.resubmit.len() => {
                Some(WithdrawReason::Fail(Reason::SubmitNotAccepted))
            }
            // The text holds the focus, so the dialog cannot be answered until it goes or is sent.
            Some(Reason::Dialog | Reason::Busy) if self.plan.manner.steer => None,
            Some(Reason::NotSettled) | None => None,
            Some(reason) => Some(WithdrawReason::Yield(reason)),
        };
        flight.retreat = flight.retreat.or(retreat);
        flight.retreat.is_some()
    }

    /// All of the text has arrived, and no Enter is on its way.
    fn submit(&mut self, flight: &mut Attempt, view: &Observation, ours: OurText) -> Action {
        // A text that repeats itself shows its end before all of it has arrived.
        let frame = if ours.extent == Extent::Tail { FRAME } else { Duration::ZERO };
        // A list of completions comes a moment after the command, and Gemini CLI filters it later still.
        let list = match self.plan.manner.command {
            true if view.completes => self.plan.timing.see,
            true => self.plan.timing.settle,
            false => Duration::ZERO,
        };
        // Gemini CLI draws its box before Enter knows of the change, and would send the probe too.
        let trimmed = match flight.stage {
            Stage::Trimming => self.plan.timing.grace,
            _ => Duration::ZERO,
        };
        let gap = frame.max(list).max(trimmed).max(self.plan.timing.submit_gap);
        if self.steady_for() < gap {
            return wait(None, LONGEST_NAP.min(gap - self.steady_for()));
        } else if self.must_withdraw(flight, view, ours) {
            return self.erase(flight, ours);
        } else if view.obstacle == Some(Reason::NotSettled) && self.plan.plain_prompt {
            // With a box, the change is our own paste. A plain prompt has no other sign of work.
            return self.poll(self.late(Reason::NotSettled));
        }
        Self::enter(flight, view)
    }

    /// The text is still there after an Enter, which may be swallowed or merely unread.
    ///
    /// A second Enter behind an unread one could answer a dialog that the prompt itself causes. So
    /// a probe goes first, and Enter is repeated only if the probe shows after our text.
    fn probe_after_enter(&mut self, flight: &mut Attempt, view: &Observation) -> Action {
        if self.plan.plain_prompt && view.cursor.0 == 0 {
            // After a line that fills its last row, Enter need not move the cursor.
            return self.poll(self.late(Reason::NotSettled));
        }
        let timing = &self.plan.timing;
        let gap = timing.resubmit.get(usize::from(flight.submits).saturating_sub(1));
        let gap = gap.map_or(timing.see, |gap| timing.see.max(**gap));
        if self.since_write() >= gap {
            return self.probe(flight, view);
        }
        let reason = match flight.submits {
            0 | 1 => self.late(Reason::SubmitNotAccepted),
            _ => Some(Reason::SubmitNotAccepted),
        };
        wait(reason, (gap - self.since_write()).min(self.proof_nap()))
    }

    fn enter(flight: &mut Attempt, view: &Observation) -> Action {
        flight.cursor = view.cursor;
        flight.stage = Stage::Submitted;
        flight.submits = flight.submits.saturating_add(1);
        flight.live_submit = true;
        Action::Write(Write::Submit)
    }

    /// Something that we wrote has not shown. Once it is overdue, ask.
    fn probe(&mut self, flight: &mut Attempt, view: &Observation) -> Action {
        let reason =
            if flight.live_submit { Reason::SubmitNotAccepted } else { Reason::PasteNotSeen };
        let patience = match flight.stage {
            _ if flight.their_keys == UserKeys::Unread && view.shown != BoxContent::Empty => {
                Duration::ZERO
            }
            Stage::Probing => self.backoff(),
            _ => self.plan.timing.see,
        };
        let focused = match view.shown {
            BoxContent::Ours(ours) => !ours.in_dialog,
            _ => !matches!(view.obstacle, Some(Reason::Dialog | Reason::Limited)),
        };
        if !focused {
            return self.poll(view.obstacle);
        }
        let overdue = self.since_write() >= patience && self.steady_for() >= self.plan.timing.grace;
        if !overdue || view.typing || flight.probes == u8::MAX {
            let known_late = flight.probes > 0 || flight.submits > 1;
            return self.poll(if known_late { Some(reason) } else { self.late(reason) });
        }
        if flight.stage == Stage::Trimming {
            // Backspace does not work here, so the text has to go and come again.
            flight.retreat.get_or_insert(WithdrawReason::Dropped);
        }
        flight.stage = Stage::Probing;
        flight.probes += 1;
        if flight.their_keys == UserKeys::Unread {
            flight.their_keys = UserKeys::Probed;
        }
        Action::Write(Write::Probe(flight.probes))
    }

    fn erase(&mut self, flight: &mut Attempt, ours: OurText) -> Action {
        if flight.stage == Stage::Erasing {
            let moved = self.unmoved.0 != Some(BoxContent::Ours(ours));
            let patience = if moved { Duration::ZERO } else { self.backoff() };
            if self.since_write() < patience || self.steady_for() < FRAME {
                return self.poll(self.late(Reason::NotSettled));
            }
        }
        flight.stage = Stage::Erasing;
        Action::Write(Write::Erase(ours.rows))
    }

    fn empty(&mut self, flight: &mut Attempt, view: &Observation) -> Action {
        match flight.stage {
            Stage::Submitted => self.after_submit(flight, view),
            Stage::Erasing if flight.live_submit => {
                flight.stage = Stage::Submitted;
                self.after_submit(flight, view)
            }
            Stage::Erasing => self.withdrawn(flight, view),
            Stage::Landing | Stage::Probing | Stage::Trimming => self.probe(flight, view),
        }
    }

    /// The text has left the box after our Enter.
    fn after_submit(&mut self, flight: &Attempt, view: &Observation) -> Action {
        let timing = &self.plan.timing;
        let busy = view.obstacle == Some(Reason::Busy);
        let verdict = match self.plan.proof {
            // It may yet come back into the box, and be taken by an Enter that is still unread.
            _ if let Evidence::Rejected(reason) = view.evidence => {
                let sure = view.obstacle.is_none() && self.steady_for() >= timing.grace;
                sure.then_some(Verdict::Failed(reason))
            }
            Proof::Screen if self.steady_for() < FRAME => None,
            Proof::Screen
                if self.plan.has_hooks && (view.preparing || self.steady_for() < timing.grace) =>
            {
                None
            }
            Proof::Screen if flight.touched => Some(Verdict::Unknown(Reason::Draft)),
            Proof::Screen => Some(Verdict::Delivered(Proof::Screen)),
            // Some commands leave no record, and others only once they have finished.
            Proof::Transcript
                if self.plan.manner.command
                    && !busy
                    && flight.their_keys == UserKeys::Read
                    && self.steady_for() >= timing.see =>
            {
                Some(Verdict::Delivered(Proof::Screen))
            }
            Proof::Transcript if self.screen_proves(view) => {
                Some(Verdict::Delivered(Proof::Screen))
            }
            Proof::Transcript => {
                let patience = if view.obstacle.is_none() { timing.record } else { timing.give_up };
                (self.steady_for() >= patience).then_some(Verdict::Unknown(Reason::NoRecord))
            }
        };
        verdict.map_or_else(|| wait(self.late(Reason::NoRecord), self.proof_nap()), Action::Settle)
    }

    /// Whether a turn has begun, and a record that is understood has had its time to come.
    fn screen_proves(&self, view: &Observation) -> bool {
        view.evidence == Evidence::None
            && !view.preparing
            && view.screen_proof_after.is_some_and(|time| self.since_write() >= time)
            && self.steady_for() >= self.plan.timing.grace
    }

    /// The box is empty, and no Enter of ours can have sent the text. Someone else's might have.
    fn withdrawn(&mut self, flight: &Attempt, view: &Observation) -> Action {
        let retreat = flight.retreat.unwrap_or(WithdrawReason::Dropped);
        // A probe went out because something was amiss, and may have found the text gone.
        let doubt = flight.touched || retreat == WithdrawReason::Dropped || flight.probes > 0;
        let unprovable = flight.touched && self.plan.proof == Proof::Screen;
        if view.evidence.is_doubt() || view.echoed || unprovable {
            return Action::Settle(Verdict::Unknown(Reason::Draft));
        } else if doubt && view.obstacle.is_some() {
            return self.poll(view.obstacle);
        } else if self.steady_for() < self.plan.timing.grace {
            return self.poll(None);
        }
        match retreat {
            WithdrawReason::Cancel => Action::Settle(Verdict::Cancelled),
            WithdrawReason::Fail(reason) => Action::Settle(Verdict::Failed(reason)),
            WithdrawReason::Yield(reason) => Action::Requeue(reason),
            WithdrawReason::Dropped => {
                self.progress.drops += 1;
                match self.progress.drops {
                    MAX_DROPS.. => Action::Settle(Verdict::Failed(Reason::PasteNotSeen)),
                    _ => Action::Requeue(Reason::PasteNotSeen),
                }
            }
        }
    }

    /// What keeps this message from starting. A running turn does not keep one that steers.
    fn obstacle(&self, view: &Observation) -> Option<Reason> {
        view.obstacle.filter(|&reason| !(self.plan.manner.steer && reason == Reason::Busy))
    }

    fn since_write(&self) -> Duration {
        self.now - self.wrote_at
    }

    fn steady_for(&self) -> Duration {
        self.now - self.steady_since
    }

    fn backoff(&self) -> Duration {
        (self.plan.timing.see * (1 << self.unmoved.1.min(8))).min(LONGEST_BACKOFF)
    }

    /// A reason is worth giving only once the usual time has passed.
    fn late(&self, reason: Reason) -> Option<Reason> {
        (self.since_write() >= self.plan.timing.grace).then_some(reason)
    }

    /// Looks often right after a write, and less often as nothing comes of it.
    fn poll(&self, reason: Option<Reason>) -> Action {
        wait(reason, (self.since_write() / 4).min(LONGEST_NAP))
    }

    /// A record wakes us by itself, and looking meanwhile would only take CPU from the agent.
    fn proof_nap(&self) -> Duration {
        match self.plan.proof {
            Proof::Transcript => LONGEST_NAP,
            Proof::Screen => FRAME / 2,
        }
    }
}

fn wait(reason: Option<Reason>, nap: Duration) -> Action {
    Action::Wait { reason, nap }
}
