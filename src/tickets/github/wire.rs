//! The fields of GitHub's objects that ackmux reads, from the REST API and from webhooks.

use jiff::Timestamp;
use serde::Deserialize;
use url::Url;

use crate::model::Thread;
use crate::tickets::{TrackerEvent, TrackerEventKind};

/// Formats a time as GitHub does, in whole seconds.
pub fn format_time(time: Timestamp) -> String {
    format!("{time:.0}")
}

#[derive(Clone, Deserialize)]
pub struct User {
    pub login: String,
}

/// A user's login. A deleted account gets an empty login, which has no permission.
pub fn login(user: Option<&User>) -> &str {
    user.map_or("", |user| &user.login)
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    Open,
    Closed,
}

#[derive(Deserialize)]
#[serde(untagged)]
pub enum Label {
    Name(String),
    Object { name: Option<String> },
}

impl Label {
    pub fn is(&self, wanted: &str) -> bool {
        match self {
            Self::Name(name) | Self::Object { name: Some(name) } => {
                name.to_lowercase() == wanted.to_lowercase()
            }
            Self::Object { name: None } => false,
        }
    }
}

#[derive(Deserialize)]
pub struct Issue {
    pub number: u64,
    pub html_url: Url,
    pub state: State,
    pub title: String,
    pub body: Option<String>,
    pub user: Option<User>,
    pub labels: Vec<Label>,
    pub comments: u64,
    pub updated_at: Timestamp,
    pub pull_request: Option<serde::de::IgnoredAny>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum IssueEventKind {
    Labeled,
    Reopened,
    Renamed,
    #[serde(other)]
    Other,
}

#[derive(Deserialize)]
pub struct IssueEvent {
    pub id: u64,
    pub event: IssueEventKind,
    pub actor: Option<User>,
    pub created_at: Timestamp,
    pub label: Option<Label>,
    pub rename: Option<Rename>,
}

#[derive(Deserialize)]
pub struct Rename {
    pub from: String,
}

/// A comment on an issue or a pull request, or an inline comment on a line of a pull request.
#[derive(Deserialize)]
pub struct Comment {
    pub id: u64,
    pub node_id: Option<String>,
    pub html_url: Url,
    pub body: Option<String>,
    pub user: Option<User>,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
    #[serde(alias = "pull_request_url")]
    pub issue_url: Url,
    pub path: Option<String>,
    pub line: Option<u64>,
    pub original_line: Option<u64>,
}

impl Comment {
    pub fn into_event(self) -> Option<TrackerEvent> {
        let reaction_target = format!(
            "{}/comments/{}",
            if self.path.is_some() { "pulls" } else { "issues" },
            self.id
        );
        // This may be true without an edit, as for a comment that was drafted as part of a review.
        let edited = self.updated_at > self.created_at;
        Some(TrackerEvent {
            edit_lookup_id: self.node_id.filter(|_| edited),
            key: reaction_target.clone(),
            thread: Thread::numbered(self.issue_url.path_segments()?.next_back()?.parse().ok()?),
            at: self.created_at,
            link: self.html_url,
            reaction_target: Some(reaction_target),
            said: TrackerEventKind::Comment {
                author: login(self.user.as_ref()).to_owned(),
                body: self.body?,
                edited,
                place: self.path.map(|file| (file, self.line.or(self.original_line))),
            },
        })
    }
}

#[derive(Deserialize)]
pub struct Review {
    pub id: u64,
    pub node_id: Option<String>,
    pub html_url: Url,
    pub body: Option<String>,
    pub user: Option<User>,
    pub state: String,
    /// `None` while the review is still a draft.
    pub submitted_at: Option<Timestamp>,
}

impl Review {
    pub fn into_event(self, thread: Thread) -> Option<TrackerEvent> {
        Some(TrackerEvent {
            // Always look up the editor, because the REST API does not show whether a review was
            // edited.
            edit_lookup_id: self.node_id,
            key: format!("reviews/{}", self.id),
            thread,
            at: self.submitted_at?,
            link: self.html_url,
            reaction_target: None,
            said: TrackerEventKind::Review {
                author: login(self.user.as_ref()).to_owned(),
                body: self.body?,
                verdict: self.state.to_lowercase().replace('_', " "),
            },
        })
    }
}

#[derive(Deserialize)]
pub struct PullRequest {
    pub number: u64,
    pub html_url: Url,
    pub state: State,
    pub user: Option<User>,
    pub head: Head,
    pub updated_at: Timestamp,
}

#[derive(Deserialize)]
pub struct Head {
    #[serde(rename = "ref")]
    pub branch: String,
    pub sha: String,
    pub repo: Option<Repository>,
}

#[derive(Deserialize)]
pub struct Repository {
    pub full_name: String,
    pub html_url: Url,
    pub permissions: Option<Rights>,
}

#[derive(Deserialize)]
pub struct Rights {
    pub push: bool,
}

#[derive(Deserialize)]
pub struct Permission {
    pub permission: Level,
}

/// A user's permission. GitHub reports the role `maintain` as `write`, and `triage` as `read`.
#[derive(PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Level {
    Admin,
    Write,
    #[serde(other)]
    Less,
}

#[derive(Deserialize)]
pub struct CheckRuns {
    pub check_runs: Vec<CheckRun>,
}

#[derive(Deserialize)]
pub struct CheckRun {
    pub name: String,
    pub conclusion: Option<Outcome>,
    pub html_url: Option<String>,
    pub output: Output,
}

#[derive(Deserialize)]
pub struct Output {
    pub title: Option<String>,
    pub summary: Option<String>,
    pub text: Option<String>,
}

#[derive(Deserialize)]
pub struct Statuses {
    pub statuses: Vec<Status>,
}

#[derive(Deserialize)]
pub struct Status {
    pub context: String,
    pub state: Outcome,
    pub description: Option<String>,
    pub target_url: Option<String>,
}

#[derive(PartialEq, Deserialize)]
pub enum Outcome {
    #[serde(rename = "failure", alias = "timed_out", alias = "error", alias = "startup_failure")]
    Failed,
    #[serde(other)]
    Other,
}
