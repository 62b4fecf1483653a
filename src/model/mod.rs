//! Plain types that every layer shares.

/// Defines an enum whose variants are spelt as snake_case words in JSON, in the store and on the
/// command line.
macro_rules! words {
    ($(#[$meta:meta])* pub enum $name:ident { $($body:tt)* }) => {
        $(#[$meta])*
        #[derive(
            Debug, Clone, Copy, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize,
            strum::Display, strum::EnumString, strum::VariantNames,
            utoipa::ToSchema, schemars::JsonSchema,
        )]
        #[serde(rename_all = "snake_case")]
        #[strum(serialize_all = "snake_case")]
        pub enum $name { $($body)* }
    };
}
pub(crate) use words;

mod charter;
mod chat;
mod check;
mod drift;
mod error;
mod event;
mod fleet;
mod health;
mod id;
mod job;
pub mod key;
mod lifecycle;
mod message;
mod notice;
mod reason;
mod session;
pub mod text;
mod ticket;

pub use charter::{Charter, Course, MARK_VARIABLE, Resumes, Site, Worktree, digest, slug};
pub use chat::{ChatContact, ChatService, ChatUser, Tiding, TidingKind};
pub use check::{Check, Grade};
pub use drift::{Citation, Distrust, DriftReport, DriftVerdict, FileHash, Spend};
pub use error::{Error, ErrorKind, Result};
pub use event::{Event, EventFilter, EventKind};
pub use fleet::{Host, HostName, Letter, Purport, Report, Scene};
pub use health::{Diagnosis, Limit, LimitCause, Remedy, Step, Triage};
pub use id::{MessageId, SessionId, Token, random_word};
pub use job::{Conduct, Gate, Job, JobId, JobReason, JobState, Mischance, Spec, Staffing};
pub use lifecycle::{
    BranchOutcome, BranchReason, Continuity, EarlierConversation, Ending, Environment, Order,
    Readiness, Recipe, Removal, Removed, Start, Stopped,
};
pub use message::{
    Change, Manner, Message, MessageState, Origin, Proof, Receipt, Sender, Turn, Verdict,
};
pub use notice::{Notice, NoticeKind};
pub use reason::Reason;
pub use session::{
    Choice, Dialog, DialogOption, InputState, Location, PaneAddress, PaneId, ProcessId, Session,
    SessionState,
};

pub use ticket::{
    Contact, Deed, Fate, Post, Pull, Quota, Reaction, Remark, RemarkKind, Stage, Ticket, Urgency,
};

/// The longest message, in bytes of UTF-8.
pub const MAX_MESSAGE_BYTES: usize = 1 << 20;
/// The most messages that one session holds before their verdicts.
pub const MAX_PENDING_MESSAGES: u32 = 1_000;
/// The most text that the store holds for messages before their verdicts.
pub const MAX_PENDING_BYTES: i64 = 1 << 30;
/// The longest name of a session, in bytes.
pub const MAX_NAME_BYTES: usize = 256;
