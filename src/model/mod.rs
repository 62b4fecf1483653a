//! Plain types that every layer shares.

/// Defines an enum whose variants are written as snake_case strings in JSON, in the store and on
/// the command line. Renaming a variant therefore changes a stored and public format. So does
/// adding the first doc comment to a variant: the MCP schema then lists that variant separately.
macro_rules! string_enum {
    ($(#[$meta:meta])* pub enum $name:ident { $($body:tt)* }) => {
        #[derive(
            Debug, Clone, Copy, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize,
            strum::Display, strum::EnumString, strum::VariantNames,
            utoipa::ToSchema, schemars::JsonSchema,
        )]
        #[serde(rename_all = "snake_case")]
        #[strum(serialize_all = "snake_case")]
        $(#[$meta])*
        pub enum $name { $($body)* }

        impl $crate::model::OutcomeWord for $name {}
    };
}
pub(crate) use string_enum;

mod attachment;
mod chat;
mod check;
mod conversation;
mod drift;
mod error;
mod event;
mod fleet;
mod health;
mod id;
mod job;
pub mod key;
mod lifecycle;
mod merge;
mod message;
mod named_session;
mod notice;
mod project;
mod reason;
mod receipt;
mod review;
mod schedule;
mod session;
pub mod tags;
pub mod text;
mod thread;
mod ticket;
pub mod time;
mod usage;
mod wait_status;
mod web;
mod worktree;

pub use attachment::{AttachedFile, Attachment, AttachmentForm, MAX_ATTACHED_BYTES};
pub use chat::{ChatKind, ChatStatus, ChatUser, OriginUpdate, OriginUpdateKind};
pub use check::{Check, Grade};
pub use conversation::{LogEntry, LogKind, LogPage, LogRange, SearchHit, SearchResult, Skipped};
pub use drift::{Citation, DriftReport, DriftVerdict, FileHash, NoVerdictReason, Spend};
pub use error::{Error, ErrorKind, Result};
pub use event::{Event, EventFilter, EventKind, EventOutcome, OutcomeWord};
pub use fleet::{
    Host, HostName, PaneStatus, RemoteAction, RemoteMessage, RemoteReceipt, TextWithFiles,
};
pub use health::{Diagnosis, Limit, LimitCause, Remedy, RemedyResult, Triage};
pub use id::{
    JobId, MergeId, MessageId, RequestId, ScheduleId, SessionId, random_word, secret_word,
};
pub use job::{
    Job, JobControl, JobFailure, JobReason, JobSpawn, JobState, Spec, SpecCheck,
    without_job_instructions,
};
pub use lifecycle::{
    BranchOutcome, BranchReason, ConversationState, EarlierConversation, Environment,
    LaunchCommand, Readiness, RemoveOptions, Removed, SpawnRequest, StartOptions, StopMethod,
    Stopped,
};
pub use merge::{
    Conflict, Merge, MergeControl, MergeFailure, MergeOptions, MergeState, MergeStrategy, TriedWork,
};
pub use message::{
    Message, MessageState, Origin, Proof, SendOptions, Sender, TextChange, Turn, Verdict,
};
pub use named_session::{
    LaunchSite, LifecycleState, NamedSession, Placement, PlacementKind, ResumeAttempts,
    TAG_VARIABLE, digest, numbered_names, slug,
};
pub use notice::{Notice, NoticeKind};
pub use project::{ProjectInfo, TeamAction, TeamMember, TeamResult};
pub use reason::Reason;
pub use receipt::{NextStep, Outcome, Receipt};
pub use review::{
    ChangedFile, CommitSummary, Diff, DiffStat, FileStatus, Prunable, PruneReason, PullRequest,
    PullRequestOptions,
};
pub use schedule::{Recurrence, Schedule};
pub use session::{
    AgentRun, Dialog, DialogAnswer, DialogOption, InputState, Location, PaneAddress, PaneId,
    ProcessId, Reachability, SessionState,
};
pub use thread::Thread;
pub use ticket::{
    LinkedPull, Post, PostAction, Priority, Quota, Reaction, Ticket, TicketInput, TicketInputKind,
    TicketInputState, TicketKind, TicketStage, TrackerKind, TrackerStatus,
};
pub use usage::{
    IN_FAST_MODE, LimitWindow, SessionUsage, Tokens, Usage, UsageGroup, UsageReport, UsageRow,
    dollars,
};
pub use wait_status::{WaitFacts, WaitStatus};
pub use web::{Device, DeviceAccess, WebAddress, check_page_url};
pub use worktree::{MergedWork, Worktree};

/// The longest message, in bytes of UTF-8.
pub const MAX_MESSAGE_BYTES: usize = 1 << 20;
/// The most pending messages that one session can have.
pub const MAX_PENDING_MESSAGES: u32 = 1_000;
/// The most bytes of text that all pending messages together can have.
pub const MAX_PENDING_BYTES: i64 = 1 << 30;
/// How long a message may stay queued, unless its sender says otherwise.
pub const DEFAULT_EXPIRY: std::time::Duration = std::time::Duration::from_hours(24);
/// The longest name of a session, in bytes.
pub const MAX_NAME_BYTES: usize = 256;
