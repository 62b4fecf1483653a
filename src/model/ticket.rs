//! Tickets that drive agents: what is said on them, and what we post back.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use url::Url;

use super::{MessageId, RequestId, Thread};

string_enum! {
    pub enum TicketStage {
        /// It needs an agent, and there is no room for one.
        Waiting,
        Starting,
        Active,
        Stopping,
        Stopped,
        /// Its agent could not be started.
        Failed,
        Closing,
        Closed,
    }
}

impl TicketStage {
    pub fn is_open(self) -> bool {
        !matches!(self, Self::Closing | Self::Closed)
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Ticket {
    /// Such as `github:octo/foo.js`.
    pub project: String,
    pub number: u64,
    pub url: Url,
    pub branch: String,
    pub stage: TicketStage,
    /// What was said before this is history.
    pub since: Timestamp,
    pub paused: bool,
    pub pulls: Vec<LinkedPull>,
    /// That of its latest spawn, and whether that spawn has ended well.
    pub token: RequestId,
    pub staffed: bool,
    pub greeted: bool,
    /// The starts in a row that have failed, and when the next may be made.
    pub failed_starts: u32,
    pub retry_at: Option<Timestamp>,
    /// Where the agent was last spoken to: the ticket, or its pull request.
    pub thread: Thread,
    /// A digest of the open dialog, once that has been posted.
    pub asked: Option<String>,
    /// The agent has had the last word.
    pub answered: bool,
    /// When, in the last hour, a comment has followed an answer.
    pub rounds: Vec<Timestamp>,
}

impl Ticket {
    /// Its session has this name too.
    pub fn name(&self) -> String {
        format!("{}#{}", self.project, self.number)
    }

    /// The conversation on the issue itself, as opposed to that on a pull request.
    pub fn issue_thread(&self) -> Thread {
        Thread::numbered(self.number)
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct LinkedPull {
    pub number: u64,
    pub url: Url,
    pub commit: String,
    pub open: bool,
}

string_enum! {
    pub enum TicketInputKind {
        /// The ticket's own text.
        Opening,
        Comment,
        Review,
        Check,
    }
}

string_enum! {
    pub enum TicketInputState {
        /// Made during a pause.
        Held,
        Due,
        /// Its message has no verdict yet.
        Sent,
        /// Its turn is running.
        Proven,
        Done,
        /// Given up on: the agent never saw it.
        Lost,
        /// Given up on: the agent may have seen it.
        Doubtful,
    }
}

/// One thing that a ticket has to say to its agent. Its text is kept apart.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TicketInput {
    /// Unique in its project.
    pub key: String,
    /// The ticket's number, and that of the ticket or pull request on which it stands.
    pub ticket: u64,
    pub thread: Thread,
    pub kind: TicketInputKind,
    pub link: Url,
    /// What its tracker needs in order to react to it, if it takes reactions.
    pub anchor: Option<String>,
    pub fate: TicketInputState,
    pub tries: u32,
    pub message: Option<MessageId>,
}

string_enum! {
    pub enum Reaction { Stored, Proven }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum PostAction {
    Say { thread: Thread, body: String },
    React { anchor: String, reaction: Reaction },
}

/// Trackers take few writes a minute, so these go out in this order.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Priority {
    Loss,
    Usual,
    Idle,
}

/// Something that has yet to be done on a tracker.
#[derive(Debug, Clone)]
pub struct Post {
    pub id: i64,
    pub ticket: u64,
    /// Hidden in what is said, so that it can be found again.
    pub marker: String,
    pub deed: PostAction,
    pub tries: u32,
    pub created_at: Timestamp,
    pub due: Timestamp,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Quota {
    pub remaining: u64,
    pub limit: u64,
    #[schema(value_type = String, format = DateTime)]
    pub resets_at: Timestamp,
}

/// How the last exchanges with a tracker went.
#[derive(Debug, Clone, Default, Serialize, Deserialize, utoipa::ToSchema)]
pub struct TrackerStatus {
    #[schema(value_type = Option<String>, format = DateTime)]
    pub last_good_poll: Option<Timestamp>,
    pub error: Option<super::Error>,
    /// Of a part that a good poll can do without.
    pub warning: Option<super::Error>,
    pub post_error: Option<super::Error>,
    pub quota: Option<Quota>,
}
