//! Keeping a session's ledger in step with its transcript on one side and the store on the other.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::{SignedDuration, Timestamp};

use super::driver::SavedDelivery;
use super::matcher::{MatchState, RecordMatcher, TrackedMessage};
use super::state::Evidence;
use crate::agent::PreparedText;
use crate::agent::transcript::{Ownership, Position, Record, Transcript};
use crate::hooks;
use crate::model::{MessageId, MessageState, Reason, Result, SessionState, Turn, Verdict};
use crate::watch::LiveSession;

/// How long a record of an unknown message is still looked for.
const LATE: SignedDuration = SignedDuration::from_hours(24);
/// How many times `timing.record` a turn may take to show at all. A long prompt is slow to lay out.
const SLOW_START: u32 = 6;

pub struct TranscriptTracker {
    live: Arc<LiveSession>,
    pub matcher: RecordMatcher,
    position: Position,
    /// What the store has been told of each account, less the reply so far.
    posted: HashMap<MessageId, Posted>,
    /// Since when the agent has been idle or gone with nothing new recorded.
    quiet_since: Option<Instant>,
    /// It has looked idle ever since the last paste.
    unstirred: bool,
    /// How much of the transcript had been read at the last paste, until a record is understood.
    read_at_paste: Option<u64>,
}

#[derive(PartialEq)]
enum Posted {
    Accepted,
    Unknown,
    Delivered,
}

impl TranscriptTracker {
    /// Opens the accounts that the store has, to be replayed from where the oldest began.
    pub fn open(live: &Arc<LiveSession>) -> Result<Self> {
        let store = &live.context().store;
        let mut accounts = Vec::new();
        for followed in store.followed(live.id)? {
            let Some(SavedDelivery { paste: Some(paste), .. }) = store.progress(&followed.id)?
            else {
                continue;
            };
            let message = store.message(&followed.id)?;
            let text = paste.text(&live.profile(), &message);
            let standing = match (followed.state, followed.record) {
                (_, Some(record)) => MatchState::Replaying { record },
                (MessageState::Accepted, _) => MatchState::Accepted,
                (MessageState::Unknown, _) => MatchState::Unknown(Reason::NoRecord),
                _ => MatchState::Sent(Evidence::None),
            };
            let account =
                TrackedMessage { id: followed.id, text: Arc::new(text), since: paste.at, standing };
            accounts.push((account, paste.position));
        }
        accounts.sort_by_key(|(account, _)| account.since);
        Ok(Self {
            live: Arc::clone(live),
            position: accounts.first().map(|(_, position)| position.clone()).unwrap_or_default(),
            matcher: RecordMatcher {
                accounts: accounts.into_iter().map(|(account, _)| account).collect(),
                silent_end: live.profile().record.silent_end,
                ..RecordMatcher::default()
            },
            posted: HashMap::new(),
            quiet_since: None,
            unstirred: false,
            read_at_paste: None,
        })
    }

    /// Opens an account for a text that is about to be pasted, and tells where the transcript stands.
    pub fn begin(
        &mut self,
        id: &MessageId,
        text: &Arc<PreparedText>,
        since: Timestamp,
    ) -> Position {
        self.matcher.remove(id);
        self.unstirred = true;
        self.matcher.early.clear();
        if let Some(transcript) = self.live.transcript().filter(|_| self.is_empty()) {
            self.position = transcript.end_position();
        }
        (self.position.since, self.matcher.leads, self.matcher.glued) = (since, Vec::new(), false);
        self.read_at_paste = Some(self.position.amount_read());
        self.matcher.accounts.push(TrackedMessage {
            id: id.clone(),
            text: Arc::clone(text),
            since,
            standing: MatchState::Sent(Evidence::None),
        });
        self.position.clone()
    }

    pub fn evidence(&self, id: &MessageId) -> Evidence {
        match (self.matcher.evidence(id), self.matcher.candidate()) {
            (Evidence::None | Evidence::Trace, Some(lead)) => {
                let see = self.live.profile().timing.see;
                let new = lead.at.is_none_or(|at| at > Timestamp::now() - see);
                let wait = match lead.whose {
                    // It could as well be either, and neither has anything to do with this folder.
                    Ownership::Far if self.matcher.leads.len() > 1 => return Evidence::Trace,
                    Ownership::Far => see * 2,
                    Ownership::Near if !new => see,
                    Ownership::Near | Ownership::Bound | Ownership::Own => Duration::ZERO,
                };
                Evidence::Lead {
                    wait,
                    bound: lead.whose == Ownership::Bound,
                    glued: self.matcher.glued,
                }
            }
            (evidence, _) => evidence,
        }
    }

    /// Whether the transcript has grown since the last paste, with no record that is understood.
    pub fn has_only_unknown_records(&self) -> bool {
        self.read_at_paste.is_some_and(|amount| self.position.amount_read() > amount)
    }

    pub fn is_empty(&self) -> bool {
        self.matcher.accounts.is_empty()
    }

    /// Feeds the ledger what is new in the transcript, and tells whether there was anything.
    pub fn read(&mut self) -> Result<bool> {
        let Some(transcript) = self.live.transcript().filter(|_| !self.is_empty()) else {
            return Ok(false);
        };
        let store = &self.live.context().store;
        let (mut any, mut failure) = (false, None);
        let read = tokio::task::block_in_place(|| {
            transcript.read(&mut self.position, self.matcher.is_searching(), &mut |entry| {
                let claimant = match entry.record {
                    Record::Prompt { .. } | Record::Command(_) => {
                        // A late record is likelier a twin's. If the store cannot say, assume so.
                        self.matcher.close_unknown(|account| {
                            store.has_later_same_text(&account.id).unwrap_or(true)
                        });
                        store.claimant(&entry.key)
                    }
                    _ => Ok(None),
                };
                any |= entry.record != Record::Link;
                match claimant {
                    Ok(claimant) => self.matcher.feed(&entry, claimant.is_some()),
                    Err(error) => failure = Some(error),
                }
            })
        });
        if let Err(error) = read {
            tracing::warn!(session = self.live.id.0, "cannot read the transcript: {error}");
        }
        // Its own session may have claimed it since.
        self.matcher.leads.retain(|lead| matches!(store.claimant(&lead[0].key), Ok(None)));
        for account in &self.matcher.accounts {
            if let MatchState::Recorded(recorded) = &account.standing {
                transcript.bind(&recorded.conversation);
            }
        }
        if any {
            (self.quiet_since, self.read_at_paste) = (None, None);
        }
        failure.map_or(Ok(any), Err)
    }

    /// Draws the conclusions that only the passing of time allows.
    pub async fn age(&mut self) -> Result<()> {
        let mut snapshot = self.live.latest();
        if snapshot.state == SessionState::Idle && self.matcher.awaits_rest() {
            // That look may be from before the turn began.
            snapshot = self.live.refresh().await;
            if !self.read()? && snapshot.state == SessionState::Idle {
                self.matcher.close_turns(false);
            }
        }
        let exited = snapshot.state == SessionState::Exited;
        if !exited && snapshot.state != SessionState::Idle {
            (self.quiet_since, self.unstirred) = (None, false);
            return Ok(());
        }
        let quiet = self.quiet_since.get_or_insert_with(Instant::now).elapsed();
        let profile = self.live.profile();
        // An agent that records its interruptions may just be too busy to draw.
        let silent = exited || self.matcher.silent_end == Some(Turn::Interrupted);
        let patience = match silent {
            true => profile.timing.see,
            false if self.unstirred && self.matcher.awaits_answer() => {
                profile.timing.record.saturating_mul(SLOW_START)
            }
            false => profile.timing.record,
        };
        if quiet >= patience {
            // If the daemon was stopped in the meantime, its last look may be from before the turn began.
            if !exited
                && self.matcher.has_running_turn()
                && (self.live.refresh().await.state != SessionState::Idle || self.read()?)
            {
                self.quiet_since = None;
                return Ok(());
            }
            // A server that its panes share goes on with the turn.
            let in_pane = self.live.transcript().is_some_and(Transcript::turns_run_in_pane);
            self.matcher.close_turns(silent && (profile.launch.shared.is_none() || in_pane));
        }
        if exited && quiet >= profile.timing.see {
            self.matcher.give_up_accepted(Reason::AgentExited);
            self.matcher.close_unknown(|_| true);
        } else if quiet >= profile.timing.record {
            self.matcher.give_up_accepted(Reason::NoRecord);
        }
        let cutoff = Timestamp::now() - LATE;
        let hopeless = self.live.transcript().is_none();
        self.matcher.close_unknown(|account| hopeless || account.since < cutoff);
        Ok(())
    }

    /// Tells the store what the ledger knows, but for the message whose machine is still at work.
    pub async fn post(&mut self, except: Option<&MessageId>) -> Result<()> {
        let store = &self.live.context().store;
        let mut closed = Vec::new();
        for TrackedMessage { id, standing, since, .. } in &self.matcher.accounts {
            let mut is_news =
                |posted| self.posted.insert(id.clone(), posted).as_ref() != self.posted.get(id);
            match standing {
                _ if Some(id) == except => {}
                MatchState::Sent(_) | MatchState::Replaying { .. } => {}
                MatchState::Accepted if is_news(Posted::Accepted) => store.accept(id)?,
                MatchState::Unknown(reason) if is_news(Posted::Unknown) => {
                    store.set_verdict(id, Verdict::Unknown(*reason))?;
                }
                MatchState::Accepted | MatchState::Unknown(_) => {}
                MatchState::Closed(reason) => {
                    store.set_verdict(id, Verdict::Unknown(*reason))?;
                    store.unfollow(id)?;
                    closed.push(id.clone());
                }
                MatchState::Recorded(recorded) => {
                    if is_news(Posted::Delivered) {
                        hooks::at("before_verdict").await;
                        store.mark_delivered(
                            id,
                            &recorded.record,
                            &recorded.conversation,
                            recorded.altered,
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
            self.posted.remove(&id);
        }
        Ok(())
    }

    /// How often the transcript is worth reading.
    pub fn pace(&self) -> Option<Duration> {
        let pace = |account: &TrackedMessage| match account.standing {
            // A sender is waiting for this very record, which usually takes a tenth of a second.
            MatchState::Sent(_) if Timestamp::now() < account.since + Duration::from_secs(5) => 4,
            // It is stuck, and each read may search every conversation.
            MatchState::Sent(_) if Timestamp::now() > account.since + Duration::from_secs(30) => {
                500
            }
            MatchState::Unknown(_) if !self.live.has_exited() => 1_000,
            _ => 40,
        };
        self.matcher.accounts.iter().map(pace).min().map(Duration::from_millis)
    }
}
