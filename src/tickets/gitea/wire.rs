//! The fields that ackmux reads of those of Gitea's objects that differ from GitHub's.

use std::collections::HashMap;

use jiff::Timestamp;
use serde::Deserialize;
use url::Url;

use crate::model::Thread;
use crate::tickets::github::wire::{Attachment, User, login, with_attachments};
use crate::tickets::tracker::{IssueEvent, IssueEventKind};
use crate::tickets::{
    CommentContext, FailedCheck, FileVersion, Quote, TrackerEvent, TrackerEventKind,
};

/// A shorter page of statuses is the last. A server's limit is 50, unless its admin has lowered it.
pub const MIN_FULL_PAGE: usize = 20;

/// An item of a list with pages.
pub trait HasId {
    fn id(&self) -> u64;
}

macro_rules! has_id {
    ($($item:ty),*) => {
        $(impl HasId for $item {
            fn id(&self) -> u64 {
                self.id
            }
        })*
    };
}
has_id!(Label, TimelineEntry, Comment, Review);

#[derive(Deserialize)]
pub struct Label {
    id: u64,
    pub name: String,
}

#[derive(Deserialize)]
pub struct TimelineEntry {
    id: u64,
    #[serde(rename = "type")]
    kind: TimelineKind,
    user: Option<User>,
    created_at: Timestamp,
    /// For a label, this is `1` if the label was added.
    #[serde(default)]
    body: String,
    label: Option<Label>,
    #[serde(default)]
    old_title: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum TimelineKind {
    Label,
    Reopen,
    ChangeTitle,
    #[serde(other)]
    Other,
}

impl TimelineEntry {
    pub fn into_event(self) -> Option<IssueEvent> {
        let kind = match self.kind {
            TimelineKind::Label if self.body == "1" => IssueEventKind::Labelled(self.label?.name),
            TimelineKind::Reopen => IssueEventKind::Reopened,
            TimelineKind::ChangeTitle => IssueEventKind::Renamed { old_title: self.old_title },
            TimelineKind::Label | TimelineKind::Other => return None,
        };
        let key = format!("events/{}", self.id);
        Some(IssueEvent { key, actor: login(self.user), at: self.created_at, kind })
    }
}

#[derive(Deserialize)]
pub struct Comment {
    id: u64,
    html_url: Url,
    body: String,
    assets: Option<Vec<Attachment>>,
    user: Option<User>,
    created_at: Timestamp,
    updated_at: Timestamp,
}

impl Comment {
    /// The event for a comment in a conversation.
    pub fn into_event(self) -> Option<TrackerEvent> {
        let thread = Thread::IssueOrPull(self.html_url.path_segments()?.next_back()?.parse().ok()?);
        let edited = self.updated_at > self.created_at;
        Some(self.event(thread, edited, None, CommentContext::default()))
    }

    fn event(
        self,
        thread: Thread,
        edited: bool,
        place: Option<(String, Option<u64>)>,
        context: CommentContext,
    ) -> TrackerEvent {
        // Inline comments share their ids and their routes with other comments.
        let path = format!("issues/comments/{}", self.id);
        let (author, body) = (login(self.user), with_attachments(self.body, self.assets));
        TrackerEvent {
            edit_lookup_id: edited.then(|| self.id.to_string()),
            key: path.clone(),
            thread,
            at: self.created_at,
            link: self.html_url,
            reaction_target: Some(path),
            kind: TrackerEventKind::Comment { author, body, edited, place, context },
        }
    }
}

#[derive(Deserialize)]
pub struct InlineComment {
    #[serde(flatten)]
    comment: Comment,
    path: String,
    /// The line in the changed file, or 0. Unlike GitHub's `position`, it is a line's number.
    position: u64,
    /// The line in the file before the change, or 0.
    original_position: u64,
    diff_hunk: String,
}

/// The events for all inline comments of a pull request. Gitea names no parent. Its page shows the
/// comments on one line as one discussion.
pub fn inline_events(pull: Thread, mut all: Vec<(&Review, InlineComment)>) -> Vec<TrackerEvent> {
    all.sort_by_key(|(_, inline)| inline.comment.id);
    let mut discussions = HashMap::<_, Vec<Quote>>::new();
    let event = |(review, inline): (&Review, InlineComment)| {
        let InlineComment { comment, path, position, original_position, diff_hunk } = inline;
        let discussion =
            discussions.entry((path.clone(), position, original_position)).or_default();
        let (version, line) = match position {
            0 => (FileVersion::Base, original_position),
            _ if review.stale => (FileVersion::Outdated, position),
            _ => (FileVersion::Latest, position),
        };
        let (hunk, earlier) = (Some(diff_hunk), Quote::of_discussion(discussion));
        discussion.push(Quote { author: login(comment.user.clone()), body: comment.body.clone() });
        // A change before the review was submitted is part of drafting it.
        let submitted = if review.dismissed { comment.created_at } else { review.updated_at };
        let edited = comment.updated_at > comment.created_at.max(submitted);
        let context = CommentContext { version, hunk, earlier, ..CommentContext::default() };
        comment.event(pull, edited, Some((path, Some(line).filter(|line| *line > 0))), context)
    };
    all.into_iter().map(event).collect()
}

#[derive(Deserialize)]
pub struct Review {
    pub id: u64,
    pub state: ReviewState,
    pub comments_count: u64,
    /// This is empty for a request for a review.
    html_url: String,
    body: String,
    user: Option<User>,
    /// Whether the pull request has changed since the review.
    stale: bool,
    dismissed: bool,
    /// When the review was begun.
    submitted_at: Timestamp,
    /// When the review was submitted, or later dismissed.
    updated_at: Timestamp,
}

#[derive(PartialEq, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum ReviewState {
    Pending,
    Approved,
    RequestChanges,
    Comment,
    #[serde(other)]
    Other,
}

impl Review {
    /// An edit on the pull request's page does not change `body`, so no editor needs checking.
    pub fn to_event(&self, pull: Thread) -> Option<TrackerEvent> {
        let verdict = match self.state {
            ReviewState::Approved => "approved",
            ReviewState::RequestChanges => "changes requested",
            ReviewState::Comment => "commented",
            ReviewState::Pending | ReviewState::Other => return None,
        };
        let (author, body) = (login(self.user.clone()), self.body.clone());
        Some(TrackerEvent {
            edit_lookup_id: None,
            key: format!("reviews/{}", self.id),
            thread: pull,
            at: if self.dismissed { self.submitted_at } else { self.updated_at },
            link: self.html_url.parse().ok()?,
            reaction_target: None,
            kind: TrackerEventKind::Review { author, body, verdict: verdict.to_owned() },
        })
    }
}

#[derive(Deserialize)]
pub struct Statuses {
    pub statuses: Option<Vec<Status>>,
}

#[derive(Deserialize)]
pub struct Status {
    context: String,
    status: StatusState,
    description: String,
    target_url: String,
}

#[derive(PartialEq, Deserialize)]
enum StatusState {
    #[serde(rename = "failure", alias = "error")]
    Failed,
    #[serde(other)]
    Other,
}

impl Status {
    /// The link of a job of Gitea Actions has no host, and gets that of `page`.
    pub fn into_failure(self, page: &Url) -> Option<FailedCheck> {
        (self.status == StatusState::Failed).then(|| FailedCheck {
            name: self.context,
            link: page.join(&self.target_url).map_or(self.target_url, String::from),
            output: self.description,
            log: String::new(),
        })
    }
}
