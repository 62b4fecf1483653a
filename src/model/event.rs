//! The entries of the event log.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{JobId, MessageId, Reason, SessionId};

/// Defines `EventKind` with a dotted name for each variant. `$word` is a `tt`, because the OpenAPI
/// derive cannot read a `literal` fragment.
macro_rules! kinds {
    ($($variant:ident = $word:tt,)*) => {
        string_enum! {
            pub enum EventKind {
                $(#[serde(rename = $word)] #[strum(serialize = $word)] $variant,)*
            }
        }
    };
}

kinds! {
    Queued = "message.queued",
    Sending = "message.sending",
    Resubmit = "message.resubmit",
    Probe = "message.probe",
    Withdrawal = "message.withdrawal",
    Accepted = "message.accepted",
    Delivered = "message.delivered",
    Failed = "message.failed",
    Unknown = "message.unknown",
    Cancelled = "message.cancelled",
    TurnEnded = "turn.ended",
    TurnInterrupt = "turn.interrupt",
    SessionState = "session.state",
    Spawn = "session.spawn",
    Adopt = "session.adopt",
    Rename = "session.rename",
    Resume = "session.resume",
    Stop = "session.stop",
    Remove = "session.remove",
    Reap = "session.reap",
    Triage = "session.triage",
    Limit = "session.limit",
    InputStuck = "input.stuck",
    InputSubmit = "input.submit",
    InputExhausted = "input.exhausted",
    DaemonRestart = "daemon.restart",
    DialogAnswer = "dialog.answer",
    DialogDismiss = "dialog.dismiss",
    JobStarted = "job.started",
    JobProgress = "job.progress",
    JobPermissionRequired = "job.permission_required",
    JobHalted = "job.halted",
    JobApproved = "job.approved",
    JobCompleted = "job.completed",
    JobError = "job.error",
    JobCancelled = "job.cancelled",
    MergeQueued = "merge.queued",
    MergeReturned = "merge.returned",
    MergeCompleted = "merge.completed",
    MergeError = "merge.error",
    MergeCancelled = "merge.cancelled",
    ProjectTrust = "project.trust",
    PullRequest = "session.pull_request",
    ChatMessage = "chat.message",
    ChatCommand = "chat.command",
    ChatContact = "chat.contact",
    ChatPost = "chat.post",
    TicketClaim = "ticket.claim",
    TicketComment = "ticket.comment",
    TicketCommand = "ticket.command",
    TicketGiveUp = "ticket.give_up",
    TicketClose = "ticket.close",
    TicketPoll = "ticket.poll",
    TicketPost = "ticket.post",
    TicketWebhook = "ticket.webhook",
    FleetLink = "fleet.link",
    FleetHost = "fleet.host",
    FleetRefusal = "fleet.refusal",
    FleetCall = "fleet.call",
    WebDevice = "web.device",
    WebPush = "web.push",
    NoticeRaised = "notice.raised",
    NoticeFailed = "notice.failed",
}

string_enum! {
    /// The outcomes that only events have. An event may also use the word of a state, such as a
    /// `MessageState`.
    pub enum EventOutcome {
        Adopted,
        Advised,
        Allowed,
        Approved,
        Changed,
        CheckFailed,
        Claimed,
        Closed,
        Closing,
        Connected,
        Delivered,
        Dismissed,
        Done,
        Dropped,
        Ended,
        Failed,
        Foreign,
        GivenUp,
        Halted,
        Held,
        Ignored,
        Kept,
        Left,
        Lifted,
        Offline,
        Online,
        Opened,
        Ours,
        Paired,
        Partial,
        Passed,
        Paused,
        PermissionRequired,
        Polled,
        Posted,
        Press,
        Progress,
        Queued,
        Ready,
        Reaped,
        Recovered,
        Refused,
        Removed,
        Renamed,
        Replayed,
        Reported,
        Restarted,
        Revoked,
        Running,
        Spared,
        Started,
        Stored,
        Submitted,
        Trusted,
        Unconfirmed,
    }
}

/// An enum whose words may be stored as an event's outcome. Scripts and SQL compare outcomes, so
/// free text does not implement this trait.
pub trait OutcomeWord: std::fmt::Display {}

impl<T: OutcomeWord> OutcomeWord for &T {}

/// One entry in the event log. An event never holds a message's text.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Event {
    pub seq: i64,
    #[schema(value_type = String, format = DateTime)]
    pub at: Timestamp,
    pub kind: EventKind,
    pub session: Option<String>,
    /// Null if the event is about no session, or about a spawn whose agent has not appeared yet.
    pub session_id: Option<SessionId>,
    pub message: Option<MessageId>,
    #[schema(value_type = Option<MessageId>)]
    pub job: Option<JobId>,
    pub attempt: Option<u32>,
    pub outcome: String,
    pub reason: Option<Reason>,
    /// For an action: the outcome that was intended. `outcome` says what really happened.
    #[serde(rename = "meant")]
    pub intended: Option<String>,
    /// For an action: why ackmux took the action, or why it had this outcome.
    pub why: Option<String>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct EventFilter {
    /// Selects the oldest events after this `seq`. If `None`, the latest events are selected.
    pub after: Option<i64>,
    pub since: Option<Timestamp>,
    /// The sessions to include. An empty list includes all.
    pub sessions: Vec<SessionId>,
    pub message: Option<MessageId>,
    pub job: Option<JobId>,
    pub kinds: Vec<EventKind>,
    pub limit: Option<u32>,
}
