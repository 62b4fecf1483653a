//! Matches transcript entries to messages, and follows each message's turn. This module does no
//! I/O.

mod candidates;
mod tracked;

pub use tracked::{MatchState, Recorded, TrackedMessage};

use super::state::Evidence;
use crate::agent::PreparedText;
use crate::agent::transcript::{Entry, Ownership, Record, lowest_on_screen};
use crate::model::{MessageId, Reason, Turn};

/// The tracked messages of one session, in the order in which they were pasted.
#[derive(Debug, Default)]
pub struct RecordMatcher {
    pub messages: Vec<TrackedMessage>,
    /// The kind of turn end that this agent does not record.
    pub silent_end: Option<Turn>,
    /// Records of the text in flight, in conversations that could belong to another pane. Each list
    /// holds such a record and the entries that have followed it in its conversation.
    pub candidates: Vec<Vec<Entry>>,
    /// A record in such a conversation holds the text in flight together with other text.
    pub has_added_text: bool,
    /// Answers and ends, with a parent, that were read while a prompt's record was still awaited.
    /// Some versions of Claude Code write a quick first answer before its prompt.
    pub early_answers: Vec<Entry>,
}

impl RecordMatcher {
    pub fn get(&self, id: &MessageId) -> Option<&TrackedMessage> {
        self.messages.iter().find(|tracked| tracked.id == *id)
    }

    pub fn set(&mut self, id: &MessageId, state: MatchState) {
        if let Some(tracked) = self.messages.iter_mut().find(|tracked| tracked.id == *id) {
            tracked.state = state;
        }
    }

    pub fn remove(&mut self, id: &MessageId) {
        self.drop_candidates(id);
        self.messages.retain(|tracked| tracked.id != *id);
    }

    pub fn evidence(&self, id: &MessageId) -> Evidence {
        match self.get(id).map(|tracked| &tracked.state) {
            None => Evidence::None,
            Some(MatchState::Sent(evidence)) => *evidence,
            Some(_) => Evidence::Recorded,
        }
    }

    /// Whether a message still waits for its record, which could be in any conversation.
    pub fn is_searching(&self) -> bool {
        let awaits = |tracked: &TrackedMessage| {
            matches!(
                tracked.state,
                MatchState::Sent(_) | MatchState::Accepted | MatchState::Replaying { .. }
            )
        };
        self.messages.iter().any(awaits)
    }

    pub fn first_accepted(&self) -> Option<&MessageId> {
        let accepted = self.messages.iter().find(|tracked| tracked.state == MatchState::Accepted);
        accepted.map(|tracked| &tracked.id)
    }

    /// Whether one of our messages waits in the agent's own queue or has a turn that is still
    /// running.
    pub fn is_busy(&self) -> bool {
        self.messages.iter().any(|tracked| match &tracked.state {
            MatchState::Accepted | MatchState::Replaying { .. } => true,
            MatchState::Recorded(recorded) => recorded.turn == Turn::Running,
            _ => false,
        })
    }

    /// Applies one transcript entry. `claimed` is set if the store already holds this record as the
    /// proof of some message.
    pub fn feed(&mut self, entry: &Entry, claimed: bool) {
        // An agent may write a record again when it adds to the record.
        if self.messages.iter().any(|tracked| tracked.is_proven_by(entry)) {
            return;
        }
        let known = self.messages.iter().any(|tracked| tracked.expects(entry));
        if entry.ownership != Ownership::Own && (self.note_candidate(entry, claimed) || !known) {
            return;
        }
        let running = self.messages.iter_mut().filter_map(TrackedMessage::running);
        for recorded in running {
            recorded.follow_link(entry);
            recorded.note_if_unlinked(entry);
        }
        let is_answer = matches!(entry.record, Record::Answer { .. } | Record::End(_));
        if is_answer && entry.parent.is_some() && self.is_searching() {
            self.early_answers.push(entry.clone());
        }
        match &entry.record {
            Record::Prompt { text, joins, .. } => {
                // A new prompt joins the running turn, unless that turn could have ended without a
                // record.
                if let Some(silent) = self.silent_end.filter(|_| !joins) {
                    let interrupted = silent == Turn::Interrupted;
                    self.each_running(entry, |command, recorded| {
                        if interrupted || recorded.is_answered(command) {
                            recorded.close(command, interrupted);
                        }
                    });
                }
                self.claim(entry, text, false, claimed);
                // Only the first prompt of a conversation has no parent. So any later answer there
                // belongs to this prompt, even if the answer was written first.
                let is_its_answer = |early: &Entry| {
                    entry.parent.is_none()
                        && early.conversation == entry.conversation
                        && entry.at.is_some_and(|at| early.at >= Some(at))
                };
                for early in
                    std::mem::take(&mut self.early_answers).into_iter().filter(is_its_answer)
                {
                    self.feed(&Entry { parent: None, ..early }, false);
                }
                if !joins && !entry.second_writer {
                    // The agent reads its input in order. So a text that was pasted before this
                    // prompt and still has no record is lost.
                    self.close_unknown(|tracked| tracked.could_be(entry));
                }
            }
            Record::Command(text) => self.claim(entry, text, true, claimed),
            Record::Enqueued(text) => {
                let sent = |s: &MatchState| matches!(s, MatchState::Sent(_));
                if !self.set_first_match(
                    entry,
                    sent,
                    |t| t.is_recorded_as(text),
                    MatchState::Accepted,
                ) {
                    self.note_partial_match(entry, text);
                }
            }
            Record::Recalled(text) => {
                let (accepted, lost) = (
                    |s: &MatchState| *s == MatchState::Accepted,
                    MatchState::Unknown(Reason::Recalled),
                );
                self.set_first_match(entry, accepted, |t| t.is_recorded_as(text), lost);
            }
            Record::Rejected { text, reason } => {
                let has_text = |t: &PreparedText| match reason {
                    Reason::UnknownCommand => t.is_command(text),
                    _ => t.is_recorded_as(text),
                };
                let (sent, rejected) = (
                    |s: &MatchState| matches!(s, MatchState::Sent(_)),
                    Evidence::Rejected(*reason),
                );
                if !self.set_first_match(entry, sent, has_text, MatchState::Sent(rejected)) {
                    // The text may be back in the box, and no driver is left to erase it, so the
                    // verdict is `unknown`.
                    self.set_first_match(
                        entry,
                        |s| *s == MatchState::Accepted,
                        has_text,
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

    /// Whether a turn has its answer, and only an idle screen can show that the turn is over.
    pub fn awaits_idle_screen(&self) -> bool {
        let answered = |tracked: &TrackedMessage| match &tracked.state {
            MatchState::Recorded(recorded) => {
                let is_answered =
                    self.silent_end == Some(Turn::Completed) && recorded.is_answered(false);
                recorded.turn == Turn::Running
                    && (is_answered || recorded.unlinked_answers.is_some())
            }
            _ => false,
        };
        self.messages.iter().any(answered)
    }

    /// Gives each running turn the unlinked answer that this pane's `screen` shows from
    /// `first_row` on, if there is one.
    pub fn take_answers_on_screen(&mut self, screen: &str, first_row: usize) {
        for recorded in self.messages.iter_mut().filter_map(TrackedMessage::running) {
            let answers = recorded.unlinked_answers.take().unwrap_or_default();
            if let Some(reply) =
                lowest_on_screen(answers.iter().map(String::as_str), screen, first_row)
            {
                (recorded.reply, recorded.answer) = (Some(reply), Some((None, true)));
            }
        }
    }

    /// Ends every running turn that has no answer as an error, which only the screen has shown.
    pub fn fail_unanswered_turns(&mut self) {
        let running = self.messages.iter_mut().filter_map(TrackedMessage::running);
        running
            .filter(|recorded| !recorded.is_answered(false))
            .for_each(|recorded| recorded.turn = Turn::Error);
    }

    /// Whether the entry is a prompt with the text of a message that still needs its proof.
    pub fn awaits(&self, entry: &Entry) -> bool {
        let Record::Prompt { text, .. } = &entry.record else {
            return false;
        };
        self.messages.iter().any(|tracked| {
            matches!(tracked.state, MatchState::Sent(_) | MatchState::Unknown(_))
                && tracked.text.is_recorded_as(text)
        })
    }

    pub fn has_running_turn(&self) -> bool {
        self.messages.iter().any(|tracked| {
            matches!(&tracked.state, MatchState::Recorded(recorded) if recorded.turn == Turn::Running)
        })
    }

    /// Whether a prompt is recorded but no part of its answer is. A command needs no answer.
    pub fn awaits_answer(&self) -> bool {
        self.messages.iter().any(|tracked| match &tracked.state {
            MatchState::Recorded(recorded) if !tracked.text.command => {
                recorded.turn == Turn::Running && recorded.answer.is_none()
            }
            _ => false,
        })
    }

    /// Ends every running turn, because the agent is idle or gone and will record nothing more.
    ///
    /// If `interrupted` is set, a turn without an answer counts as interrupted. Otherwise its end
    /// is unknown.
    pub fn close_turns(&mut self, interrupted: bool) {
        for tracked in &mut self.messages {
            if let MatchState::Replaying { record } = &tracked.state {
                tracked.state = MatchState::Recorded(Recorded::new(record, "", false));
            }
            let command = tracked.text.command;
            if let Some(recorded) = tracked.running() {
                recorded.close(command, interrupted);
            }
        }
    }

    /// Marks the messages in the agent's own queue as `unknown`, because the agent will no longer
    /// run them.
    pub fn give_up_accepted(&mut self, reason: Reason) {
        let accepted = self.messages.iter_mut().filter(|a| a.state == MatchState::Accepted);
        accepted.for_each(|tracked| tracked.state = MatchState::Unknown(reason));
    }

    /// Stops waiting for a late record of each `unknown` message that passes `which`.
    pub fn close_unknown(&mut self, which: impl Fn(&TrackedMessage) -> bool) {
        for tracked in &mut self.messages {
            if let MatchState::Unknown(reason) = tracked.state
                && which(tracked)
            {
                tracked.state = MatchState::Closed(reason);
            }
        }
    }

    /// Makes a record the proof of the likeliest message that has its text.
    fn claim(&mut self, entry: &Entry, text: &str, command: bool, claimed: bool) {
        let owner = |tracked: &TrackedMessage| match &tracked.state {
            MatchState::Replaying { record } => *record == entry.key,
            MatchState::Recorded(recorded) => recorded.record == entry.key,
            _ => false,
        };
        if let Some(tracked) = self.messages.iter_mut().find(|tracked| owner(tracked)) {
            if let MatchState::Replaying { .. } = tracked.state {
                tracked.state =
                    MatchState::Recorded(Recorded::new(&entry.key, &entry.conversation, false));
            }
            return;
        } else if claimed {
            return;
        }
        // If several messages have this text, the agent's own queue runs first and in order. A
        // message in flight is far likelier than an `unknown` message.
        let rank = |(index, tracked): (usize, &TrackedMessage)| {
            let rank = match tracked.state {
                MatchState::Accepted => (0, index),
                MatchState::Sent(_) => (1, index),
                MatchState::Unknown(_) => (2, usize::MAX - index),
                _ => return None,
            };
            // A command that the agent does not know may reach the model as a prompt.
            let fits = (tracked.text.command || !command) && tracked.could_be(entry);
            (fits && tracked.text.is_recorded_as(text)).then_some((rank, index))
        };
        let Some((_, index)) = self.messages.iter().enumerate().filter_map(rank).min() else {
            return self.note_partial_match(entry, text);
        };
        let tracked = &mut self.messages[index];
        let altered = !tracked.text.is_recorded_exactly(text);
        let mut recorded = Recorded::new(&entry.key, &entry.conversation, altered);
        if let Record::Prompt { pictures, .. } = entry.record {
            recorded.attachment_forms = tracked.text.attachment_forms(text, pictures);
        }
        tracked.state = MatchState::Recorded(recorded);
    }

    fn note_partial_match(&mut self, entry: &Entry, text: &str) {
        for tracked in self.messages.iter_mut().filter(|tracked| tracked.could_be(entry)) {
            if matches!(tracked.state, MatchState::Sent(_)) && tracked.text.has_fragment_in(text) {
                tracked.state = MatchState::Sent(Evidence::PartialMatch);
            }
        }
    }

    /// Sets `state` on the first message whose state and text pass the tests. Returns whether there
    /// was such a message.
    fn set_first_match(
        &mut self,
        entry: &Entry,
        has_state: impl Fn(&MatchState) -> bool,
        has_text: impl Fn(&PreparedText) -> bool,
        state: MatchState,
    ) -> bool {
        let fits =
            |a: &&mut TrackedMessage| has_state(&a.state) && a.could_be(entry) && has_text(&a.text);
        let tracked = self.messages.iter_mut().find(fits);
        tracked.map(|tracked| tracked.state = state).is_some()
    }

    fn each_running(&mut self, entry: &Entry, mut change: impl FnMut(bool, &mut Recorded)) {
        // A file that the agent has rewritten is read again from its start, so skip older entries.
        for tracked in self.messages.iter_mut().filter(|tracked| tracked.could_be(entry)) {
            let command = tracked.text.command;
            if let Some(recorded) = tracked.running().filter(|recorded| recorded.includes(entry)) {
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

    /// A matcher with one message for each state. Each has the text "go", and the nth was pasted in
    /// second n.
    fn matcher(states: &[MatchState]) -> RecordMatcher {
        let profile = Profiles::built_in().get("claude").unwrap();
        let tracked = |(state, n): (&MatchState, i64)| TrackedMessage {
            id: MessageId::generate(),
            text: Arc::new(PreparedText::new(&profile, "go", false, 40)),
            since: second(n),
            state: state.clone(),
        };
        let messages = states.iter().zip(1..).map(tracked).collect();
        RecordMatcher { messages, silent_end: Some(Turn::Interrupted), ..RecordMatcher::default() }
    }

    fn entry(at: i64, record: Record) -> Entry {
        let (conversation, key, at) = ("c".into(), format!("k{at}"), Some(second(at)));
        Entry {
            conversation,
            ownership: Ownership::Own,
            key,
            parent: None,
            second_writer: false,
            at,
            record,
        }
    }

    fn prompt(at: i64, text: &str, joins: bool) -> Entry {
        entry(at, Record::Prompt { text: text.into(), joins, pictures: 0 })
    }

    fn answer(at: i64, id: &str, text: &str) -> Entry {
        entry(at, Record::Answer { id: Some(id.into()), text: text.into(), last: true })
    }

    fn turn(matcher: &RecordMatcher, index: usize) -> Option<(Turn, Option<&str>)> {
        match &matcher.messages[index].state {
            MatchState::Recorded(recorded) => Some((recorded.turn, recorded.reply.as_deref())),
            _ => None,
        }
    }

    #[test]
    fn an_older_or_claimed_record_proves_nothing() {
        let mut matcher = matcher(&[SENT]);
        matcher.feed(&prompt(0, "go", false), false);
        matcher.feed(&prompt(5, "go", false), true);
        assert_eq!(matcher.messages[0].state, SENT);
    }

    #[test]
    fn one_record_proves_one_of_two_equal_texts() {
        let mut matcher = matcher(&[MatchState::Unknown(Reason::NoRecord), SENT]);
        matcher.feed(&prompt(5, "go", false), false);
        matcher.feed(&prompt(5, "go", true), false);
        assert_eq!(matcher.messages[0].state, MatchState::Closed(Reason::NoRecord));
        assert_eq!(turn(&matcher, 1), Some((Turn::Running, None)));
    }

    #[test]
    fn a_later_prompt_ends_the_wait_for_a_late_record() {
        let mut matcher = matcher(&[MatchState::Unknown(Reason::NoRecord)]);
        matcher.feed(&prompt(5, "something else", false), false);
        matcher.feed(&prompt(6, "go", false), false);
        assert_eq!(matcher.messages[0].state, MatchState::Closed(Reason::NoRecord));
    }

    #[test]
    fn accepted_messages_are_matched_in_order() {
        let mut matcher = matcher(&[MatchState::Accepted, SENT]);
        matcher.feed(&prompt(5, "go", true), false);
        assert!(turn(&matcher, 0).is_some() && turn(&matcher, 1).is_none());
    }

    #[test]
    fn a_candidate_is_no_proof_until_taken_and_the_last_proven_conversation_is_preferred() {
        let mut matcher = matcher(&[SENT]);
        let id = matcher.messages[0].id.clone();
        for (at, whose, name) in [(5, Ownership::Bound, "ours"), (7, Ownership::Near, "theirs")] {
            for entry in [prompt(at, "go", false), answer(at + 1, name, name)] {
                matcher
                    .feed(&Entry { ownership: whose, conversation: name.into(), ..entry }, false);
            }
        }
        assert_eq!(matcher.evidence(&id), Evidence::None);
        matcher.take_candidate(&id);
        assert_eq!(turn(&matcher, 0), Some((Turn::Running, Some("ours"))));
    }

    #[test]
    fn a_prompt_with_added_text_is_only_a_partial_match() {
        let mut matcher = matcher(&[SENT]);
        matcher.feed(&prompt(5, "draft go", false), false);
        assert_eq!(matcher.evidence(&matcher.messages[0].id), Evidence::PartialMatch);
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
