//! The fields of GitHub's objects that ackmux reads, from the REST API and from webhooks.

use jiff::Timestamp;
use serde::Deserialize;
use url::Url;

use crate::model::Thread;
use crate::tickets::tracker::{self, Pull};
use crate::tickets::{CommentContext, FileVersion, TrackerEvent, TrackerEventKind};

#[derive(Clone, Deserialize)]
pub struct User {
    pub login: String,
}

/// A user's login. A deleted account gets an empty login, which has no permission.
pub fn login(user: Option<User>) -> String {
    user.map(|user| user.login).unwrap_or_default()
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
    fn into_name(self) -> Option<String> {
        match self {
            Self::Name(name) => Some(name),
            Self::Object { name } => name,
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
    pub assets: Option<Vec<Attachment>>,
}

/// A file that is attached on Gitea. The text need not mention it. GitHub has only links in the text.
#[derive(Deserialize)]
pub struct Attachment {
    name: String,
    browser_download_url: String,
}

/// Adds a line with the name and the link of each attached file.
pub fn with_attachments(mut body: String, files: Option<Vec<Attachment>>) -> String {
    for Attachment { name, browser_download_url } in files.into_iter().flatten() {
        body += &format!("\n\n[attached file {name:?}: {browser_download_url}]");
    }
    body
}

impl From<Issue> for tracker::Issue {
    fn from(issue: Issue) -> Self {
        Self {
            number: Thread::IssueOrPull(issue.number),
            url: issue.html_url,
            is_open: issue.state == State::Open,
            is_pull: issue.pull_request.is_some(),
            title: issue.title,
            body: with_attachments(issue.body.unwrap_or_default(), issue.assets),
            author: login(issue.user),
            labels: issue.labels.into_iter().filter_map(Label::into_name).collect(),
            has_comments: issue.comments > 0,
            updated_at: issue.updated_at,
        }
    }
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

impl IssueEvent {
    pub fn into_event(self) -> Option<tracker::IssueEvent> {
        let kind = match self.event {
            IssueEventKind::Labeled => tracker::IssueEventKind::Labelled(self.label?.into_name()?),
            IssueEventKind::Reopened => tracker::IssueEventKind::Reopened,
            IssueEventKind::Renamed => {
                tracker::IssueEventKind::Renamed { old_title: self.rename?.from }
            }
            IssueEventKind::Other => return None,
        };
        let key = format!("events/{}", self.id);
        Some(tracker::IssueEvent { key, actor: login(self.actor), at: self.created_at, kind })
    }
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
    /// `None` if the comment is about a whole file, or if its lines have changed since.
    pub line: Option<u64>,
    pub start_line: Option<u64>,
    /// The line in the commit on which the comment was made.
    pub original_line: Option<u64>,
    pub original_start_line: Option<u64>,
    pub side: Option<Side>,
    pub start_side: Option<Side>,
    pub diff_hunk: Option<String>,
    pub in_reply_to_id: Option<u64>,
}

/// The left side of a diff has the text before the change.
#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum Side {
    Left,
    #[serde(other)]
    Right,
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
        let (line, first_line, version) = match (self.line, self.original_line) {
            (None, Some(line)) => (Some(line), self.original_start_line, FileVersion::Outdated),
            (line, _) => (line, self.start_line, FileVersion::Latest),
        };
        let context = CommentContext {
            // A range that begins on the other side has no first line in this version.
            first_line: first_line
                .filter(|_| self.start_side.is_none_or(|side| Some(side) == self.side)),
            version: if self.side == Some(Side::Left) { FileVersion::Base } else { version },
            hunk: self.diff_hunk,
            parent_id: self.in_reply_to_id,
            earlier: Vec::new(),
        };
        Some(TrackerEvent {
            edit_lookup_id: self.node_id.filter(|_| edited),
            key: reaction_target.clone(),
            thread: Thread::IssueOrPull(self.issue_url.path_segments()?.next_back()?.parse().ok()?),
            at: self.created_at,
            link: self.html_url,
            reaction_target: Some(reaction_target),
            kind: TrackerEventKind::Comment {
                author: login(self.user),
                body: self.body?,
                edited,
                place: self.path.map(|file| (file, line)),
                context,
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
            kind: TrackerEventKind::Review {
                author: login(self.user),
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
    pub head: Branch,
    pub base: Branch,
    pub updated_at: Timestamp,
}

#[derive(Deserialize)]
pub struct Branch {
    #[serde(rename = "ref")]
    pub branch: String,
    pub sha: String,
    pub repo: Option<Repository>,
}

#[derive(Deserialize)]
pub struct Repository {
    pub full_name: String,
}

impl PullRequest {
    /// A pull request with no repository at its head is from a fork that has been deleted.
    pub fn is_from_fork(&self) -> bool {
        let (head, base) = (self.head.repo.as_ref(), self.base.repo.as_ref());
        head.zip(base).is_none_or(|(head, base)| head.full_name != base.full_name)
    }
}

impl From<PullRequest> for Pull {
    fn from(pull: PullRequest) -> Self {
        Self {
            is_from_fork: pull.is_from_fork(),
            number: Thread::IssueOrPull(pull.number),
            url: pull.html_url,
            is_open: pull.state == State::Open,
            author: login(pull.user),
            branch: pull.head.branch,
            commit: pull.head.sha,
            updated_at: pull.updated_at,
        }
    }
}

#[derive(Deserialize)]
pub struct Permission {
    pub permission: Level,
}

/// A user's permission. GitHub reports the role `maintain` as `write`, and `triage` as `read`.
#[derive(PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Level {
    /// Gitea calls the admin who owns a repository `owner`.
    #[serde(alias = "owner")]
    Admin,
    Write,
    #[serde(other)]
    Less,
}
