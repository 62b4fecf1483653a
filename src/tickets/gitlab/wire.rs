//! The fields of GitLab's objects that ackmux reads.

use jiff::Timestamp;
use serde::Deserialize;
use url::Url;

use super::path_of;
use crate::model::Thread;
use crate::tickets::tracker::{self, IssueEvent, IssueEventKind, Pull};
use crate::tickets::{CommentContext, FileVersion, Quote, TrackerEvent, TrackerEventKind};

/// A project or a user.
#[derive(Deserialize)]
pub struct IdOnly {
    pub id: u64,
}

#[derive(Deserialize)]
pub struct Member {
    pub access_level: u64,
}

#[derive(Deserialize)]
pub struct User {
    username: String,
}

pub fn login(user: Option<User>) -> String {
    user.map(|user| user.username).unwrap_or_default()
}

#[derive(PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum State {
    Closed,
    Merged,
    /// `opened`, `reopened` in an event, or `locked` during a merge.
    #[serde(other)]
    Open,
}

#[derive(Deserialize)]
pub struct Issue {
    iid: u64,
    web_url: Url,
    state: State,
    title: String,
    description: Option<String>,
    author: Option<User>,
    labels: Vec<String>,
    user_notes_count: u64,
    updated_at: Timestamp,
}

impl From<Issue> for tracker::Issue {
    fn from(issue: Issue) -> Self {
        Self {
            number: Thread::IssueOrPull(issue.iid),
            url: issue.web_url,
            is_open: issue.state == State::Open,
            is_pull: false,
            title: issue.title,
            body: issue.description.unwrap_or_default(),
            author: login(issue.author),
            labels: issue.labels,
            has_comments: issue.user_notes_count > 0,
            updated_at: issue.updated_at,
        }
    }
}

#[derive(Deserialize)]
pub struct MergeRequest {
    iid: u64,
    web_url: Url,
    state: State,
    author: Option<User>,
    source_branch: String,
    /// `None` until GitLab has prepared a new merge request.
    sha: Option<String>,
    /// `None` if the fork has been deleted.
    pub source_project_id: Option<u64>,
    target_project_id: u64,
    updated_at: Timestamp,
}

impl From<MergeRequest> for Pull {
    fn from(request: MergeRequest) -> Self {
        Self {
            number: Thread::MergeRequest(request.iid),
            url: request.web_url,
            is_open: request.state == State::Open,
            author: login(request.author),
            branch: request.source_branch,
            commit: request.sha.unwrap_or_default(),
            is_from_fork: request.source_project_id != Some(request.target_project_id),
            updated_at: request.updated_at,
        }
    }
}

#[derive(Deserialize)]
pub struct LabelEvent {
    id: u64,
    user: Option<User>,
    created_at: Timestamp,
    action: LabelAction,
    /// `None` if the label has been deleted.
    label: Option<Label>,
}

#[derive(PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum LabelAction {
    Add,
    #[serde(other)]
    Other,
}

#[derive(Deserialize)]
struct Label {
    name: String,
}

impl LabelEvent {
    pub fn into_event(self) -> Option<IssueEvent> {
        let kind =
            IssueEventKind::Labelled(self.label.filter(|_| self.action == LabelAction::Add)?.name);
        let key = format!("label_events/{}", self.id);
        Some(IssueEvent { key, actor: login(self.user), at: self.created_at, kind })
    }
}

#[derive(Deserialize)]
pub struct StateEvent {
    id: u64,
    user: Option<User>,
    created_at: Timestamp,
    state: State,
}

impl StateEvent {
    pub fn into_event(self) -> Option<IssueEvent> {
        (self.state == State::Open).then(|| IssueEvent {
            key: format!("state_events/{}", self.id),
            actor: login(self.user),
            at: self.created_at,
            kind: IssueEventKind::Reopened,
        })
    }
}

/// A note with the replies to it.
#[derive(Deserialize)]
pub struct Discussion {
    notes: Vec<Note>,
}

#[derive(Deserialize)]
pub struct Note {
    id: u64,
    body: String,
    pub author: Option<User>,
    pub created_at: Timestamp,
    updated_at: Timestamp,
    /// GitLab writes such a note in a user's name, as in "changed the description".
    pub system: bool,
    /// Only the project's members can read such a note.
    internal: Option<bool>,
    /// The name of `internal` in older releases.
    confidential: Option<bool>,
    position: Option<Position>,
}

#[derive(Deserialize)]
struct Position {
    new_path: Option<String>,
    old_path: Option<String>,
    #[serde(flatten)]
    last: Line,
    line_range: Option<LineRange>,
    head_sha: Option<String>,
}

#[derive(Deserialize)]
struct LineRange {
    start: Option<Line>,
}

/// An added line has only a new number, and a removed line has only an old one.
#[derive(Deserialize)]
struct Line {
    new_line: Option<u64>,
    old_line: Option<u64>,
}

impl Position {
    fn into_place(self, context: &mut CommentContext) -> Option<(String, Option<u64>)> {
        let first = self.line_range.and_then(|range| range.start);
        if self.last.new_line.is_none() && self.last.old_line.is_some() {
            context.version = FileVersion::Base;
            context.first_line = first.and_then(|line| line.old_line);
            return Some((self.old_path?, self.last.old_line));
        }
        context.version = self.head_sha.map_or(FileVersion::Latest, FileVersion::Commit);
        context.first_line = first.and_then(|line| line.new_line);
        Some((self.new_path?, self.last.new_line))
    }
}

impl Discussion {
    /// System notes are no person's words. Internal notes are left out too, because the agent's answer
    /// would be posted for everyone to read.
    pub fn into_events(self, thread: Thread, page: &Url) -> Vec<TrackerEvent> {
        let mut earlier = Vec::new();
        let is_public =
            |note: &Note| !note.system && note.internal.or(note.confidential) != Some(true);
        let event = |note: Note| {
            let Note { id, body, author, created_at, updated_at, position, .. } = note;
            let (author, edited) = (login(author), updated_at > created_at);
            let mut context =
                CommentContext { earlier: Quote::of_discussion(&earlier), ..Default::default() };
            let place = position.and_then(|position| position.into_place(&mut context));
            earlier.push(Quote { author: author.clone(), body: body.clone() });
            let mut link = page.clone();
            link.set_fragment(Some(&format!("note_{id}")));
            TrackerEvent {
                edit_lookup_id: edited.then(|| id.to_string()),
                key: format!("notes/{id}"),
                thread,
                at: created_at,
                link,
                reaction_target: Some(format!("{}/notes/{id}", path_of(thread))),
                kind: TrackerEventKind::Comment { author, body, edited, place, context },
            }
        };
        self.notes.into_iter().filter(is_public).map(event).collect()
    }
}
