//! Matching transcript entries to messages, and following each message's turn. No I/O.

mod candidates;
mod tracked;

pub use tracked::{MatchState, Recorded, TrackedMessage};

use super::state::Evidence;
use crate::agent::PreparedText;
use crate::agent::transcript::{Entry, Ownership, Record};
use crate::model::{MessageId, Reason, Turn};

/// The open messages of one session, in the order in which they were pasted.
#[derive(Debug, Default)]
pub struct RecordMatcher {
    pub accounts: Vec<TrackedMessage>,
    /// The way for a turn to end that the agent does not record.
    pub silent_end: Option<Turn>,
    /// Each is a record of the text in flight, in a conversation that could be another pane's,
    /// and what has followed it there.
    pub leads: Vec<Vec<Entry>>,
    /// Such a conversation holds the text in flight together with other text.
    pub glued: bool,
    /// Linked answers and ends that were read while a prompt's record was still awaited. Some releases
    /// of Claude Code write a quick first answer before its prompt.
    pub early: Vec<Entry>,
}

impl RecordMatcher {
    pub fn get(&self, id: &MessageId) -> Option<&TrackedMessage> {
        self.accounts.iter().find(|account| account.id == *id)
    }

    pub fn set(&mut self, id: &MessageId, standing: MatchState) {
        if let Some(account) = self.accounts.iter_mut().find(|account| account.id == *id) {
            account.standing = standing;
        }
    }

    pub fn remove(&mut self, id: &MessageId) {
        self.drop_candidates(id);
        self.accounts.retain(|account| account.id != *id);
    }

    pub fn evidence(&self, id: &MessageId) -> Evidence {
        match self.get(id).map(|account| &account.standing) {
            None => Evidence::None,
            Some(MatchState::Sent(evidence)) => *evidence,
            Some(_) => Evidence::Recorded,
        }
    }

    /// Whether a record is awaited that could be in any conversation.
    pub fn is_searching(&self) -> bool {
        let awaits = |account: &TrackedMessage| {
            matches!(
                account.standing,
                MatchState::Sent(_) | MatchState::Accepted | MatchState::Replaying { .. }
            )
        };
        self.accounts.iter().any(awaits)
    }

    pub fn first_accepted(&self) -> Option<&MessageId> {
        let accepted =
            self.accounts.iter().find(|account| account.standing == MatchState::Accepted);
        accepted.map(|account| &account.id)
    }

    /// Whether a message that the agent has taken, or its turn, has yet to end.
    pub fn is_busy(&self) -> bool {
        self.accounts.iter().any(|account| match &account.standing {
            MatchState::Accepted | MatchState::Replaying { .. } => true,
            MatchState::Recorded(recorded) => recorded.turn == Turn::Running,
            _ => false,
        })
    }

    /// `claimed` is set where the store already holds this record as some message's proof.
    pub fn feed(&mut self, entry: &Entry, claimed: bool) {
        // An agent may write a record again when it adds to it.
        if self.accounts.iter().any(|account| account.is_proven_by(entry)) {
            return;
        }
        let known = self.accounts.iter().any(|account| account.expects(entry));
        if entry.whose != Ownership::Own && (self.note_candidate(entry, claimed) || !known) {
            return;
        }
        let running = self.accounts.iter_mut().filter_map(TrackedMessage::running);
        running.for_each(|recorded| recorded.follow_link(entry));
        let is_answer = matches!(entry.record, Record::Answer { .. } | Record::End(_));
        if is_answer && entry.parent.is_some() && self.is_searching() {
            self.early.push(entry.clone());
        }
        match &entry.record {
            Record::Prompt { text, joins } => {
                // A prompt joins the turn, unless that could have ended without a record.
                if let Some(silent) = self.silent_end.filter(|_| !joins) {
                    let cut = silent == Turn::Interrupted;
                    self.each_running(entry, |command, recorded| {
                        if cut || recorded.is_answered(command) {
                            recorded.close(command, cut);
                        }
                    });
                }
                self.claim(entry, text, false, claimed);
                // Only a conversation's first prompt has no parent, so no other turn can own later answers.
                let is_its_answer = |early: &Entry| {
                    entry.parent.is_none()
                        && early.conversation == entry.conversation
                        && entry.at.is_some_and(|at| early.at >= Some(at))
                };
                for early in std::mem::take(&mut self.early).into_iter().filter(is_its_answer) {
                    self.feed(&Entry { parent: None, ..early }, false);
                }
                if !joins && !entry.second_writer {
                    // Input is read in order, so what was pasted before this and is missing is lost.
                    self.close_unknown(|account| account.could_be(entry));
                }
            }
            Record::Command(text) => self.claim(entry, text, true, claimed),
            Record::Enqueued(text) => {
                let sent = |s: &MatchState| matches!(s, MatchState::Sent(_));
                if !self.turn_one(entry, sent, |t| t.is_recorded_as(text), MatchState::Accepted) {
                    self.trace(entry, text);
                }
            }
            Record::Recalled(text) => {
                let (accepted, lost) = (
                    |s: &MatchState| *s == MatchState::Accepted,
                    MatchState::Unknown(Reason::Recalled),
                );
                self.turn_one(entry, accepted, |t| t.is_recorded_as(text), lost);
            }
            Record::Rejected { text, reason } => {
                let is = |t: &PreparedText| match reason {
                    Reason::UnknownCommand => t.is_command(text),
                    _ => t.is_recorded_as(text),
                };
                let (sent, rejected) = (
                    |s: &MatchState| matches!(s, MatchState::Sent(_)),
                    Evidence::Rejected(*reason),
                );
                if !self.turn_one(entry, sent, is, MatchState::Sent(rejected)) {
                    // It may be back in the box, where nobody is left to withdraw it.
                    self.turn_one(
                        entry,
                        |s| *s == MatchState::Accepted,
                        is,
                        MatchState::Unknown(*reason),
                    );
                }
            }
            Record::Answer { id, text, last } => self.each_running(entry, |_, recorded| {
                let same =
                    id.is_some() && recorded.answer.as_ref().is_some_and(|(known, _)| known == id);
                recorded.reply = match recorded.reply.take().filter(|_| same) {
                    Some(start) if text.is_empty() => Some(start),
                    Some(start) => Some(format!("{start}\n\n{text}")),
                    None => Some(text.clone()).filter(|text| !text.is_empty()),
                };
                recorded.answer = Some((id.clone(), *last));
            }),
            Record::End(turn) => self.each_running(entry, |_, recorded| recorded.turn = *turn),
            Record::Link => {}
        }
    }

    /// Whether a turn has had its answer, and only the screen can tell that it is over.
    pub fn awaits_rest(&self) -> bool {
        let answered = |account: &TrackedMessage| match &account.standing {
            MatchState::Recorded(recorded) => {
                recorded.turn == Turn::Running && recorded.is_answered(false)
            }
            _ => false,
        };
        self.silent_end == Some(Turn::Completed) && self.accounts.iter().any(answered)
    }

    pub fn has_running_turn(&self) -> bool {
        self.accounts.iter().any(|account| {
            matches!(&account.standing, MatchState::Recorded(recorded) if recorded.turn == Turn::Running)
        })
    }

    /// Whether a prompt is recorded, and nothing yet of an answer to it. A command needs none.
    pub fn awaits_answer(&self) -> bool {
        self.accounts.iter().any(|account| match &account.standing {
            MatchState::Recorded(recorded) if !account.text.command => {
                recorded.turn == Turn::Running && recorded.answer.is_none()
            }
            _ => false,
        })
    }

    /// The agent is at rest or gone, and nothing more will be recorded of its turn.
    /// `cut` is set where that shows a turn without an answer to be cut off.
    pub fn close_turns(&mut self, cut: bool) {
        for account in &mut self.accounts {
            if let MatchState::Replaying { record } = &account.standing {
                account.standing = MatchState::Recorded(Recorded::new(record, "", false));
            }
            let command = account.text.command;
            if let Some(recorded) = account.running() {
                recorded.close(command, cut);
            }
        }
    }

    /// What is in the agent's own queue will not come out of it any more.
    pub fn give_up_accepted(&mut self, reason: Reason) {
        let accepted = self.accounts.iter_mut().filter(|a| a.standing == MatchState::Accepted);
        accepted.for_each(|account| account.standing = MatchState::Unknown(reason));
    }

    /// Stops waiting for a late record of each unknown message that `which` picks.
    pub fn close_unknown(&mut self, which: impl Fn(&TrackedMessage) -> bool) {
        for account in &mut self.accounts {
            if let MatchState::Unknown(reason) = account.standing
                && which(account)
            {
                account.standing = MatchState::Closed(reason);
            }
        }
    }

    fn claim(&mut self, entry: &Entry, text: &str, command: bool, claimed: bool) {
        let owner = |account: &TrackedMessage| match &account.standing {
            MatchState::Replaying { record } => *record == entry.key,
            MatchState::Recorded(recorded) => recorded.record == entry.key,
            _ => false,
        };
        if let Some(account) = self.accounts.iter_mut().find(|account| owner(account)) {
            if let MatchState::Replaying { .. } = account.standing {
                account.standing =
                    MatchState::Recorded(Recorded::new(&entry.key, &entry.conversation, false));
            }
            return;
        } else if claimed {
            return;
        }
        // Among equal texts the agent's queue is in order, and a message in flight is far likelier
        // than one that was given up on.
        let rank = |(index, account): (usize, &TrackedMessage)| {
            let rank = match account.standing {
                MatchState::Accepted => (0, index),
                MatchState::Sent(_) => (1, index),
                MatchState::Unknown(_) => (2, usize::MAX - index),
                _ => return None,
            };
            // A command that the agent does not have may reach the model as a prompt.
            let fits = (account.text.command || !command) && account.could_be(entry);
            (fits && account.text.is_recorded_as(text)).then_some((rank, index))
        };
        let Some((_, index)) = self.accounts.iter().enumerate().filter_map(rank).min() else {
            return self.trace(entry, text);
        };
        let account = &mut self.accounts[index];
        let altered = !account.text.is_recorded_exactly(text);
        account.standing =
            MatchState::Recorded(Recorded::new(&entry.key, &entry.conversation, altered));
    }

    fn trace(&mut self, entry: &Entry, text: &str) {
        for account in self.accounts.iter_mut().filter(|account| account.could_be(entry)) {
            if matches!(account.standing, MatchState::Sent(_)) && account.text.has_trace_in(text) {
                account.standing = MatchState::Sent(Evidence::Trace);
            }
        }
    }

    /// Gives the first account that fits a new standing.
    fn turn_one(
        &mut self,
        entry: &Entry,
        stands: impl Fn(&MatchState) -> bool,
        is: impl Fn(&PreparedText) -> bool,
        standing: MatchState,
    ) -> bool {
        let fits =
            |a: &&mut TrackedMessage| stands(&a.standing) && a.could_be(entry) && is(&a.text);
        let account = self.accounts.iter_mut().find(fits);
        account.map(|account| account.standing = standing).is_some()
    }

    fn each_running(&mut self, entry: &Entry, mut change: impl FnMut(bool, &mut Recorded)) {
        for account in &mut self.accounts {
            let command = account.text.command;
            if let Some(recorded) = account.running().filter(|recorded| recorded.includes(entry)) {
                change(command, recorded);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use jiff::Timestamp;

    use super::*;
    use crate::agent::Profiles;

    const SENT: MatchState = MatchState::Sent(Evidence::None);

    fn second(second: i64) -> Timestamp {
        Timestamp::from_second(second).unwrap()
    }

    /// Accounts for the text "go", the nth of them pasted in second n.
    fn matcher(standings: &[MatchState]) -> RecordMatcher {
        let profile = Profiles::built_in().get("claude").unwrap();
        let account = |(standing, n): (&MatchState, i64)| TrackedMessage {
            id: MessageId::generate(),
            text: Arc::new(PreparedText::new(&profile, "go", false, 40)),
            since: second(n),
            standing: standing.clone(),
        };
        let accounts = standings.iter().zip(1..).map(account).collect();
        RecordMatcher { accounts, silent_end: Some(Turn::Interrupted), ..RecordMatcher::default() }
    }

    fn entry(at: i64, record: Record) -> Entry {
        let (conversation, key, at) = ("c".into(), format!("k{at}"), Some(second(at)));
        Entry {
            conversation,
            whose: Ownership::Own,
            key,
            parent: None,
            second_writer: false,
            at,
            record,
        }
    }

    fn prompt(at: i64, text: &str, joins: bool) -> Entry {
        entry(at, Record::Prompt { text: text.into(), joins })
    }

    fn answer(at: i64, id: &str, text: &str) -> Entry {
        entry(at, Record::Answer { id: Some(id.into()), text: text.into(), last: true })
    }

    fn turn(matcher: &RecordMatcher, index: usize) -> Option<(Turn, Option<&str>)> {
        match &matcher.accounts[index].standing {
            MatchState::Recorded(recorded) => Some((recorded.turn, recorded.reply.as_deref())),
            _ => None,
        }
    }

    #[test]
    fn an_older_or_claimed_record_proves_nothing() {
        let mut matcher = matcher(&[SENT]);
        matcher.feed(&prompt(0, "go", false), false);
        matcher.feed(&prompt(5, "go", false), true);
        assert_eq!(matcher.accounts[0].standing, SENT);
    }

    #[test]
    fn one_record_proves_one_of_two_equal_texts() {
        let mut matcher = matcher(&[MatchState::Unknown(Reason::NoRecord), SENT]);
        matcher.feed(&prompt(5, "go", false), false);
        matcher.feed(&prompt(5, "go", true), false);
        assert_eq!(matcher.accounts[0].standing, MatchState::Closed(Reason::NoRecord));
        assert_eq!(turn(&matcher, 1), Some((Turn::Running, None)));
    }

    #[test]
    fn a_person_s_later_prompt_ends_the_wait_for_a_late_record() {
        let mut matcher = matcher(&[MatchState::Unknown(Reason::NoRecord)]);
        matcher.feed(&prompt(5, "something else", false), false);
        matcher.feed(&prompt(6, "go", false), false);
        assert_eq!(matcher.accounts[0].standing, MatchState::Closed(Reason::NoRecord));
    }

    #[test]
    fn the_agent_s_queue_comes_out_in_order() {
        let mut matcher = matcher(&[MatchState::Accepted, SENT]);
        matcher.feed(&prompt(5, "go", true), false);
        assert!(turn(&matcher, 0).is_some() && turn(&matcher, 1).is_none());
    }

    #[test]
    fn a_lead_proves_nothing_until_it_is_taken_and_the_bound_one_is_preferred() {
        let mut matcher = matcher(&[SENT]);
        let id = matcher.accounts[0].id.clone();
        for (at, whose, name) in [(5, Ownership::Bound, "ours"), (7, Ownership::Near, "theirs")] {
            for entry in [prompt(at, "go", false), answer(at + 1, name, name)] {
                matcher.feed(&Entry { whose, conversation: name.into(), ..entry }, false);
            }
        }
        assert_eq!(matcher.evidence(&id), Evidence::None);
        matcher.take_candidate(&id);
        assert_eq!(turn(&matcher, 0), Some((Turn::Running, Some("ours"))));
    }

    #[test]
    fn a_glued_prompt_is_a_trace_and_no_proof() {
        let mut matcher = matcher(&[SENT]);
        matcher.feed(&prompt(5, "draft go", false), false);
        assert_eq!(matcher.evidence(&matcher.accounts[0].id), Evidence::Trace);
    }

    #[test]
    fn the_reply_is_the_last_answer_of_its_own_turn() {
        let mut matcher = matcher(&[MatchState::Replaying { record: "k5".into() }]);
        for entry in [
            answer(3, "a", "earlier"),
            entry(4, Record::End(Turn::Completed)),
            prompt(5, "go", false),
            answer(6, "b", "let me look"),
            answer(7, "c", "one"),
            answer(8, "c", "two"),
            entry(9, Record::End(Turn::Completed)),
            answer(10, "d", "later"),
        ] {
            matcher.feed(&entry, entry.key == "k5");
        }
        assert_eq!(turn(&matcher, 0), Some((Turn::Completed, Some("one\n\ntwo"))));
    }

    #[test]
    fn an_answer_that_is_written_before_the_first_prompt_is_its_reply() {
        let linked = |entry| Entry { parent: Some("earlier".into()), ..entry };
        for (prompt, expected) in [
            (prompt(5, "go", false), (Turn::Completed, Some("quick"))),
            (linked(prompt(5, "go", false)), (Turn::Running, None)),
        ] {
            let mut matcher = matcher(&[SENT]);
            matcher.feed(&linked(answer(6, "a", "quick")), false);
            matcher.feed(&linked(entry(7, Record::End(Turn::Completed))), false);
            matcher.feed(&prompt, false);
            assert_eq!(turn(&matcher, 0), Some(expected));
        }
    }

    #[test]
    fn a_turn_without_an_answer_was_interrupted() {
        let mut matcher = matcher(&[SENT]);
        matcher.feed(&prompt(5, "go", false), false);
        matcher.feed(&prompt(6, "something else", false), false);
        assert_eq!(turn(&matcher, 0), Some((Turn::Interrupted, None)));
    }
}
