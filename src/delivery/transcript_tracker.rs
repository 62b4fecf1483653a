//! Does the I/O for one session's [`RecordMatcher`]: feeds it the transcript, and stores what it
//! finds.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::{SignedDuration, Timestamp};

use super::driver::SavedDelivery;
use super::held_prompt::HeldPrompt;
use super::matcher::{MatchState, RecordMatcher, TrackedMessage};
use super::state::Evidence;
use crate::agent::PreparedText;
use crate::agent::transcript::{Entry, Ownership, Position, Record, Transcript};
use crate::hooks;
use crate::model::{MessageId, MessageState, Reason, Result, SessionState, Turn, Verdict};
use crate::watch::LiveSession;

/// How long to keep looking for a late record of an `unknown` message.
const LATE_RECORD_WINDOW: SignedDuration = SignedDuration::from_hours(24);
/// A turn may take this many times `timing.record` to show on the screen, because a long prompt is
/// slow to lay out.
const SLOW_START_FACTOR: u32 = 6;

pub struct TranscriptTracker {
    live: Arc<LiveSession>,
    pub matcher: RecordMatcher,
    held: HeldPrompt,
    position: Position,
    /// The state of each tracked message that was last written to the store. A partial reply is not
    /// stored.
    saved: HashMap<MessageId, SavedState>,
    /// Since when the agent has been idle or gone, with no new records.
    quiet_since: Option<Instant>,
    /// The agent has looked idle ever since the last paste.
    idle_since_paste: bool,
    /// How much of the transcript had been read at the last paste. Cleared when a new record is
    /// understood.
    read_at_paste: Option<u64>,
}

#[derive(PartialEq)]
enum SavedState {
    Accepted,
    Unknown,
    Delivered,
}

impl TranscriptTracker {
    /// Loads the messages that the store says are still tracked. The transcript is replayed from
    /// the paste of the oldest.
    pub fn open(live: &Arc<LiveSession>) -> Result<Self> {
        let store = &live.context().store;
        let mut messages = Vec::new();
        for followed in store.followed(live.id)? {
            let Some(SavedDelivery { paste: Some(paste), .. }) = store.progress(&followed.id)?
            else {
                continue;
            };
            let message = store.message(&followed.id)?;
            let text = paste.text(&live.profile(), &message);
            let state = match (followed.state, followed.record) {
                (_, Some(record)) => MatchState::Replaying { record },
                (MessageState::Accepted, _) => MatchState::Accepted,
                (MessageState::Unknown, _) => MatchState::Unknown(Reason::NoRecord),
                _ => MatchState::Sent(Evidence::None),
            };
            let tracked =
                TrackedMessage { id: followed.id, text: Arc::new(text), since: paste.at, state };
            messages.push((tracked, paste.position));
        }
        messages.sort_by_key(|(tracked, _)| tracked.since);
        Ok(Self {
            live: Arc::clone(live),
            position: messages.first().map(|(_, position)| position.clone()).unwrap_or_default(),
            matcher: RecordMatcher {
                messages: messages.into_iter().map(|(tracked, _)| tracked).collect(),
                silent_end: live.profile().record.silent_end,
                ..RecordMatcher::default()
            },
            held: HeldPrompt::default(),
            saved: HashMap::new(),
            quiet_since: None,
            idle_since_paste: false,
            read_at_paste: None,
        })
    }

    /// Starts tracking a text that is about to be pasted, and returns the current position in the
    /// transcript.
    pub fn begin(
        &mut self,
        id: &MessageId,
        text: &Arc<PreparedText>,
        since: Timestamp,
    ) -> Position {
        self.matcher.remove(id);
        self.idle_since_paste = true;
        self.matcher.early_answers.clear();
        self.held = HeldPrompt::default();
        if let Some(transcript) = self.live.transcript().filter(|_| self.is_empty()) {
            self.position = transcript.end_position();
        }
        (self.position.since, self.matcher.candidates, self.matcher.has_added_text) =
            (since, Vec::new(), false);
        self.read_at_paste = Some(self.position.amount_read());
        self.matcher.messages.push(TrackedMessage {
            id: id.clone(),
            text: Arc::clone(text),
            since,
            state: MatchState::Sent(Evidence::None),
        });
        self.position.clone()
    }

    pub fn evidence(&self, id: &MessageId) -> Evidence {
        match (self.matcher.evidence(id), self.matcher.best_candidate()) {
            (Evidence::None | Evidence::PartialMatch, Some(candidate)) => {
                let see = self.live.profile().timing.see;
                let new = candidate.at.is_none_or(|at| at > Timestamp::now() - see);
                let wait = match candidate.ownership {
                    // There are several candidates, and none is from this folder, so there is no
                    // way to choose.
                    Ownership::Far if self.matcher.candidates.len() > 1 => {
                        return Evidence::PartialMatch;
                    }
                    Ownership::Far => see * 2,
                    Ownership::Near if !new => see,
                    Ownership::Near | Ownership::Bound | Ownership::Own => Duration::ZERO,
                };
                Evidence::Candidate {
                    wait,
                    in_last_conversation: candidate.ownership == Ownership::Bound,
                    has_added_text: self.matcher.has_added_text,
                }
            }
            (evidence, _) => evidence,
        }
    }

    /// Whether the transcript has grown since the last paste, with no record that ackmux
    /// understands.
    pub fn has_only_unknown_records(&self) -> bool {
        self.read_at_paste.is_some_and(|amount| self.position.amount_read() > amount)
    }

    pub fn is_empty(&self) -> bool {
        self.matcher.messages.is_empty()
    }

    /// Feeds new transcript entries to the matcher, and returns whether there were any.
    pub fn read(&mut self) -> Result<bool> {
        let live = Arc::clone(&self.live);
        let Some(transcript) = live.transcript().filter(|_| !self.is_empty()) else {
            return Ok(false);
        };
        let holds_prompts = live.profile().record.before_questions;
        let (mut any, mut fed) = (false, Ok(()));
        let mut position = std::mem::take(&mut self.position);
        let read = tokio::task::block_in_place(|| {
            transcript.read(&mut position, self.matcher.is_searching(), &mut |entry| {
                any |= entry.record != Record::Link;
                let is_awaited = holds_prompts && self.matcher.awaits(&entry);
                let entries = self.held.admit(entry, is_awaited);
                if let Err(error) = self.feed(&entries) {
                    fed = Err(error);
                }
            })
        });
        self.position = position;
        if let Err(error) = read {
            tracing::warn!(session = self.live.id.0, "cannot read the transcript: {error}");
        }
        // Drop any candidate that another session has claimed in the meantime.
        let store = &live.context().store;
        self.matcher
            .candidates
            .retain(|candidate| matches!(store.message_proven_by(&candidate[0].key), Ok(None)));
        for tracked in &self.matcher.messages {
            if let MatchState::Recorded(recorded) = &tracked.state {
                transcript.bind(&recorded.conversation);
            }
        }
        if any {
            (self.quiet_since, self.read_at_paste) = (None, None);
        }
        fed.map(|()| any)
    }

    fn feed(&mut self, entries: &[Entry]) -> Result<()> {
        let store = &self.live.context().store;
        for entry in entries {
            let mut claimed = false;
            if matches!(entry.record, Record::Prompt { .. } | Record::Command(_)) {
                // If the same text has been sent again since, a late record more likely belongs to
                // that later message. Assume so if the store cannot be read.
                self.matcher.close_unknown(|tracked| {
                    store.has_later_same_text(&tracked.id).unwrap_or(true)
                });
                claimed = store.message_proven_by(&entry.key)?.is_some();
            }
            self.matcher.feed(entry, claimed);
        }
        Ok(())
    }

    /// Ends turns and gives up on messages when the agent has been quiet for long enough.
    pub async fn check_timeouts(&mut self) -> Result<()> {
        if self.held.is_holding() {
            let snapshot = self.live.refresh().await;
            self.read()?;
            let entries = self.held.check_screen(&snapshot);
            self.feed(&entries)?;
        }
        let mut snapshot = self.live.latest();
        if snapshot.state == SessionState::Idle && self.matcher.awaits_idle_screen() {
            // The latest snapshot may be from before the turn began.
            snapshot = self.live.refresh().await;
            if !self.read()? && snapshot.state == SessionState::Idle {
                self.matcher
                    .take_answers_on_screen(&snapshot.screen(), snapshot.parsed.turn_begins_at);
                self.matcher.close_turns(false);
            }
        }
        let exited = snapshot.state == SessionState::Exited;
        if !exited && snapshot.state != SessionState::Idle {
            (self.quiet_since, self.idle_since_paste) = (None, false);
            return Ok(());
        }
        let quiet = self.quiet_since.get_or_insert_with(Instant::now).elapsed();
        let profile = self.live.profile();
        // If the agent records its interruptions, a quiet turn was not interrupted. The agent may
        // only be too busy to draw, so wait longer.
        let quiet_means_interrupted = exited || self.matcher.silent_end == Some(Turn::Interrupted);
        let timeout = match quiet_means_interrupted {
            true if exited => profile.timing.see,
            true => profile.timing.interrupted_after.unwrap_or(profile.timing.see),
            false if snapshot.parsed.failed_turn && !self.idle_since_paste => profile.timing.see,
            false if self.idle_since_paste && self.matcher.awaits_answer() => {
                profile.timing.record.saturating_mul(SLOW_START_FACTOR)
            }
            false => profile.timing.record,
        };
        if quiet >= timeout {
            // If the daemon was suspended in the meantime, the latest snapshot may be from before
            // the turn began.
            if !exited
                && self.matcher.has_running_turn()
                && (self.live.refresh().await.state != SessionState::Idle || self.read()?)
            {
                self.quiet_since = None;
                return Ok(());
            }
            if !exited && self.live.latest().parsed.failed_turn {
                self.matcher.fail_unanswered_turns();
            }
            // If the agent's panes share a server process, that server continues the turn without
            // the pane.
            let in_pane = self.live.transcript().is_some_and(Transcript::turns_run_in_pane);
            self.matcher.close_turns(
                quiet_means_interrupted && (profile.launch.shared.is_none() || in_pane),
            );
        }
        if exited && quiet >= profile.timing.see {
            self.matcher.give_up_accepted(Reason::AgentExited);
            self.matcher.close_unknown(|_| true);
        } else if quiet >= profile.timing.record {
            self.matcher.give_up_accepted(Reason::NoRecord);
        }
        let cutoff = Timestamp::now() - LATE_RECORD_WINDOW;
        let no_transcript = self.live.transcript().is_none();
        self.matcher.close_unknown(|tracked| no_transcript || tracked.since < cutoff);
        Ok(())
    }

    /// Writes what the matcher has found to the store. `except` is the message in flight, whose
    /// state machine is still at work.
    pub async fn save(&mut self, except: Option<&MessageId>) -> Result<()> {
        let store = &self.live.context().store;
        let mut closed = Vec::new();
        for TrackedMessage { id, state, since, .. } in &self.matcher.messages {
            let mut is_new =
                |saved| self.saved.insert(id.clone(), saved).as_ref() != self.saved.get(id);
            match state {
                _ if Some(id) == except => {}
                MatchState::Sent(_) | MatchState::Replaying { .. } => {}
                MatchState::Accepted if is_new(SavedState::Accepted) => store.accept(id)?,
                MatchState::Unknown(reason) if is_new(SavedState::Unknown) => {
                    store.set_verdict(id, Verdict::Unknown(*reason))?;
                }
                MatchState::Accepted | MatchState::Unknown(_) => {}
                MatchState::Closed(reason) => {
                    store.set_verdict(id, Verdict::Unknown(*reason))?;
                    store.unfollow(id)?;
                    closed.push(id.clone());
                }
                MatchState::Recorded(recorded) => {
                    if is_new(SavedState::Delivered) {
                        hooks::at("before_verdict").await;
                        store.mark_delivered(
                            id,
                            &recorded.record,
                            &recorded.conversation,
                            *since,
                            recorded.altered,
                            &recorded.attachment_forms,
                        )?;
                        hooks::at("after_verdict").await;
                    }
                    if recorded.turn == Turn::Error {
                        self.live.turn_failed(*since);
                    }
                    if recorded.turn != Turn::Running {
                        store.end_turn(id, recorded.turn, recorded.reply.as_deref())?;
                        closed.push(id.clone());
                    }
                }
            }
        }
        for id in closed {
            self.matcher.remove(&id);
            self.saved.remove(&id);
        }
        Ok(())
    }

    /// How often to read the transcript, or `None` if no message is tracked.
    pub fn read_interval(&self) -> Option<Duration> {
        let read_interval = |tracked: &TrackedMessage| match tracked.state {
            // A sender is waiting for this record, which usually takes a tenth of a second.
            MatchState::Sent(_) if Timestamp::now() < tracked.since + Duration::from_secs(5) => 4,
            // The message is stuck, and each read may search every conversation, so slow down.
            MatchState::Sent(_) if Timestamp::now() > tracked.since + Duration::from_secs(30) => {
                500
            }
            MatchState::Unknown(_) if !self.live.has_exited() => 1_000,
            _ => 40,
        };
        self.matcher.messages.iter().map(read_interval).min().map(Duration::from_millis)
    }
}
