//! Tickets that drive agents: the ticket's state, its input for the agent, and the posts that go
//! back to the tracker.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use url::Url;

use super::{MessageId, RequestId, Thread};

string_enum! {
    #[derive(Default)]
    pub enum TrackerKind {
        #[default]
        Github,
        /// Forgejo has the same API.
        Gitea,
        Gitlab,
    }
}

impl TrackerKind {
    pub const ALL: [Self; 3] = [Self::Github, Self::Gitea, Self::Gitlab];

    /// The tracker's name as its makers write it.
    pub fn title(self) -> &'static str {
        match self {
            Self::Github => "GitHub",
            Self::Gitea => "Gitea",
            Self::Gitlab => "GitLab",
        }
    }

    /// The tracker's word for a pull request.
    pub fn pull_request(self) -> &'static str {
        if self == Self::Gitlab { "merge request" } else { "pull request" }
    }
}

string_enum! {
    pub enum TicketStage {
        /// The ticket needs an agent, but `max_sessions` agents are already running.
        Waiting,
        Starting,
        Active,
        Stopping,
        Stopped,
        /// The ticket's agent could not be started.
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

string_enum! {
    #[derive(Default)]
    pub enum TicketKind {
        /// A labelled issue, for which ackmux spawns a session and later removes it.
        #[default]
        Issue,
        /// The pull request that `ackmux pr` has opened for a session of the user's.
        PullRequest,
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Ticket {
    #[serde(default)]
    pub kind: TicketKind,
    /// The ticket's repository, such as `github:octo/foo.js`.
    pub project: String,
    /// The issue or pull request that the ticket stands for.
    pub number: Thread,
    pub url: Url,
    pub branch: String,
    /// The label that has started an issue's agent. Earlier releases did not store it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub label: Option<String>,
    pub stage: TicketStage,
    /// Comments from before this time count as history, and not as new input.
    pub since: Timestamp,
    pub paused: bool,
    pub pulls: Vec<LinkedPull>,
    /// The id of the request that has spawned the ticket's session, or is to spawn it.
    pub token: RequestId,
    /// Whether the spawn with the id `token` has succeeded.
    #[serde(rename = "staffed")]
    pub has_spawned: bool,
    /// Whether the comment that announces the agent has been posted.
    #[serde(rename = "greeted")]
    pub has_announced_agent: bool,
    /// How many starts of the agent have failed in a row.
    pub failed_starts: u32,
    /// The earliest time for the next start or the next try of a message.
    pub retry_at: Option<Timestamp>,
    /// The issue or pull request on which the agent was last addressed.
    pub thread: Thread,
    /// A digest of the agent's open dialog, once that dialog has been posted on the ticket.
    #[serde(rename = "asked")]
    pub posted_dialog: Option<String>,
    /// Whether the agent has answered since the last comment.
    pub answered: bool,
    /// The times in the last hour at which a comment followed an answer. `max_rounds` limits how
    /// many there may be.
    pub rounds: Vec<Timestamp>,
}

impl Ticket {
    /// A ticket for an issue, with no session yet.
    pub fn new(
        project: String,
        number: Thread,
        url: Url,
        branch: String,
        since: Timestamp,
    ) -> Self {
        Self {
            kind: TicketKind::Issue,
            project,
            number,
            url,
            branch,
            label: None,
            stage: TicketStage::Closed,
            since,
            paused: false,
            pulls: Vec::new(),
            token: RequestId::generate(),
            has_spawned: false,
            has_announced_agent: false,
            failed_starts: 0,
            retry_at: None,
            thread: number,
            posted_dialog: None,
            answered: false,
            rounds: Vec::new(),
        }
    }

    /// The ticket's name. For an issue, that is also the name of its session.
    pub fn name(&self) -> String {
        format!("{}{}", self.project, self.number)
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct LinkedPull {
    pub number: Thread,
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
        /// The input came while the ticket was paused.
        Held,
        Due,
        /// The input's message has no verdict yet.
        Sent,
        /// The message was delivered, and its turn is running.
        Proven,
        Done,
        /// ackmux has given up, and the agent never saw the input.
        Lost,
        /// ackmux has given up, and the agent may have seen the input.
        Doubtful,
    }
}

/// One thing on a ticket that must reach the agent, such as a comment or a failed check. It is
/// stored in the table `remarks`, with its text in a separate column.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TicketInput {
    /// Unique within the project.
    pub key: String,
    /// The ticket's number.
    pub ticket: Thread,
    /// The issue or pull request on which the input was written.
    pub thread: Thread,
    pub kind: TicketInputKind,
    pub link: Url,
    /// The tracker's reference for adding a reaction. `None` if the input cannot have reactions.
    #[serde(rename = "anchor")]
    pub reaction_target: Option<String>,
    /// How far the input's delivery has got.
    #[serde(rename = "fate")]
    pub state: TicketInputState,
    pub tries: u32,
    pub message: Option<MessageId>,
}

string_enum! {
    pub enum Reaction { Stored, Proven }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum PostAction {
    Say {
        thread: Thread,
        body: String,
    },
    React {
        #[serde(rename = "anchor")]
        reaction_target: String,
        reaction: Reaction,
    },
}

/// The priority of a post, most urgent first. The order matters because trackers accept only a few
/// writes a minute. It is stored as a number in the column `posts.urgency`.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Priority {
    /// A report that a comment has not reached the agent.
    High,
    Normal,
    Low,
}

/// A comment or a reaction that has yet to be posted to a tracker.
#[derive(Debug, Clone)]
pub struct Post {
    pub id: i64,
    pub ticket: Thread,
    /// A random word hidden in the comment, by which ackmux can tell whether an earlier try
    /// succeeded.
    pub marker: String,
    /// What to post.
    pub action: PostAction,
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

/// How the latest requests to a tracker went.
#[derive(Debug, Clone, Default, Serialize, Deserialize, utoipa::ToSchema)]
pub struct TrackerStatus {
    #[schema(value_type = Option<String>, format = DateTime)]
    pub last_good_poll: Option<Timestamp>,
    pub error: Option<super::Error>,
    /// An error from an optional part of a poll that otherwise succeeded.
    pub warning: Option<super::Error>,
    pub post_error: Option<super::Error>,
    pub quota: Option<Quota>,
}
