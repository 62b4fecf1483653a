//! The interface that each tracker implements, and the terms in which it describes a repository.

use jiff::{SignedDuration, Timestamp};
use serde::de::{DeserializeOwned, IgnoredAny};
use url::Url;

use super::client::Api;
use super::poll::Feeds;
use super::{FailedCheck, Intake, TrackerEvent};
use crate::model::{Error, LinkedPull, Reaction, Result, Thread};

/// A tracker's protocol. It decides nothing: `poll/` decides what reaches an agent, and `outbox.rs`
/// decides what is posted.
///
/// A user is named by their login. A deleted account has an empty login, which has no permission.
pub trait Tracker: Send + Sync {
    /// An item in the tracker's lists of issues.
    type Issue: DeserializeOwned + Into<Issue> + Send;
    /// An item in the tracker's list of pull requests.
    type Pull: DeserializeOwned + Into<Pull> + Send;
    const FEED_RULES: FeedRules;
    /// Whether `history` shows a label under its present name, and not the name that it had then.
    const HISTORY_FOLLOWS_RENAMED_LABELS: bool = true;

    fn api(&self) -> &Api;

    /// The list of the open issues that have the label. It may hold other issues too.
    fn labelled_issues(&self) -> Url;
    /// The list of the issues that have changed since a time, closed ones too.
    fn changed_issues(&self, since: Timestamp) -> Url;
    /// The list of pull requests, the latest change first. It may go back further than `since`.
    fn changed_pulls(&self, since: Timestamp) -> Url;

    /// Who has labelled, reopened or renamed an issue, oldest first.
    fn history(&self, issue: Thread) -> impl Future<Output = Result<Vec<IssueEvent>>> + Send;
    /// The URL of one issue, or of one pull request.
    fn thread_url(&self, thread: Thread) -> Url {
        self.api().url(&format!("issues/{}", thread.number()), &[])
    }
    /// Whether an issue or a pull request is still in this repository.
    fn exists(&self, thread: Thread) -> impl Future<Output = Result<bool>> + Send {
        async move { Ok(self.api().find::<IgnoredAny>(self.thread_url(thread)).await?.is_some()) }
    }

    /// The new comments in the whole repository, or `None` if the tracker has no lists of all kinds of
    /// comments. The poll then reads each changed thread.
    fn new_comments(
        &self,
        _feeds: &mut Feeds<'_>,
        _intake: Intake<'_>,
    ) -> impl Future<Output = Result<Option<Vec<TrackerEvent>>>> + Send {
        async { Ok(None) }
    }
    /// The comments in the whole repository since a time, if the tracker can list those.
    fn recent_comments(
        &self,
        _since: Timestamp,
    ) -> impl Future<Output = Result<Vec<TrackerEvent>>> + Send {
        async { Ok(Vec::new()) }
    }
    /// The comments in one thread's conversation. Those from before `since` may be left out.
    fn comments(
        &self,
        thread: Thread,
        since: Timestamp,
    ) -> impl Future<Output = Result<Vec<TrackerEvent>>> + Send;
    /// A pull request's reviews and inline comments that `comments` and `poll_reviews` do not return.
    fn review_comments(
        &self,
        _pull: Thread,
        _since: Timestamp,
    ) -> impl Future<Output = Result<Vec<TrackerEvent>>> + Send {
        async { Ok(Vec::new()) }
    }
    /// The reviews that must be asked for in each poll, because no list shows when one is new.
    fn poll_reviews(
        &self,
        _feeds: &mut Feeds<'_>,
        _pull: Thread,
    ) -> impl Future<Output = Result<Vec<TrackerEvent>>> + Send {
        async { Ok(Vec::new()) }
    }
    /// Fetches the comment that a comment answers. This costs a request, so it is called only for comments
    /// that go to the agent.
    fn add_context(&self, _event: &mut TrackerEvent) -> impl Future<Output = Result<()>> + Send {
        async { Ok(()) }
    }
    /// The checks of `pull.commit` that have failed. Cancelled checks are wanted only with
    /// `with_cancelled`.
    fn failed_checks(
        &self,
        feeds: &mut Feeds<'_>,
        pull: &LinkedPull,
        with_cancelled: bool,
    ) -> impl Future<Output = Result<Checks>> + Send;

    /// Whether a user is a person with write permission.
    fn can_write(&self, login: &str) -> impl Future<Output = Result<bool>> + Send;
    /// Who has last edited the comment or review that has this `edit_lookup_id`.
    fn last_edit(&self, id: &str) -> impl Future<Output = Result<LastEdit>> + Send;
    /// Who may have changed an issue's text at or after a time. `None` if the tracker does not say.
    fn issue_edits(
        &self,
        issue: &Issue,
        since: Timestamp,
    ) -> impl Future<Output = Result<Option<IssueEdits>>> + Send;

    fn post_comment(&self, thread: Thread, body: &str) -> impl Future<Output = Result<()>> + Send;
    /// Adds a reaction. This must be safe to repeat.
    fn react(&self, target: &str, reaction: Reaction) -> impl Future<Output = Result<()>> + Send;

    /// The pull requests from a branch, with at least all open ones.
    fn pulls_from(&self, head: &Head<'_>) -> impl Future<Output = Result<Vec<Pull>>> + Send;
    fn create_pull(
        &self,
        head: &Head<'_>,
        new: &PullDraft<'_>,
    ) -> impl Future<Output = Result<Pull>> + Send;

    /// Whether the server has a user with this login.
    fn has_user(&self, login: &str) -> impl Future<Output = Result<bool>> + Send {
        let url = self.api().server_url(&["users", login]);
        async move { Ok(self.api().find::<IgnoredAny>(url).await?.is_some()) }
    }
    /// Whether the repository has the label in the settings.
    fn has_label(&self) -> impl Future<Output = Result<bool>> + Send;
}

/// How a tracker's lists of changes must be read.
#[derive(Clone, Copy)]
pub struct FeedRules {
    /// How long before the last poll a list is read from, because a change may show late, or with an
    /// earlier time.
    pub overlap: SignedDuration,
    /// A list's starting time is not moved while the list has at most this many items. Its URL then
    /// stays the same, and so its ETag stays usable.
    pub max_items_before_moving: usize,
}

pub struct Issue {
    pub number: Thread,
    pub url: Url,
    pub is_open: bool,
    /// GitHub lists pull requests among the issues.
    pub is_pull: bool,
    pub title: String,
    pub body: String,
    pub author: String,
    pub labels: Vec<String>,
    pub has_comments: bool,
    pub updated_at: Timestamp,
}

pub struct IssueEvent {
    /// Unique within the repository.
    pub key: String,
    pub actor: String,
    pub at: Timestamp,
    pub kind: IssueEventKind,
}

pub enum IssueEventKind {
    Labelled(String),
    Reopened,
    Renamed { old_title: String },
}

/// ackmux ignores the case of a label's name.
pub fn is_same_label(one: &str, other: &str) -> bool {
    one.to_lowercase() == other.to_lowercase()
}

pub struct IssueEdits {
    /// The issue's text at the time when the tracker named the editors.
    pub body: String,
    pub possible_editors: Vec<String>,
}

pub enum LastEdit {
    /// `body` is the text at the time of this answer. `editor` is `None` if nobody has edited it.
    Known {
        body: String,
        editor: Option<String>,
    },
    /// The tracker names no editor, and lets only the author and people with write permission edit.
    AuthorOrWriter,
    /// The API that names editors is missing, or the token may not use it.
    Unavailable,
    Deleted,
}

pub struct Pull {
    pub number: Thread,
    pub url: Url,
    pub is_open: bool,
    pub author: String,
    pub branch: String,
    pub commit: String,
    pub is_from_fork: bool,
    pub updated_at: Timestamp,
}

/// The branch whose commits a pull request offers.
pub struct Head<'a> {
    /// The path of the fork that has the branch, or `None` if the repository itself has it.
    pub fork: Option<String>,
    pub branch: &'a str,
}

/// What a new pull request is to say.
pub struct PullDraft<'a> {
    pub base: &'a str,
    pub title: &'a str,
    pub body: &'a str,
    pub draft: bool,
}

#[derive(Default)]
pub struct Checks {
    pub failed: Vec<FailedCheck>,
    pub cancelled: Vec<FailedCheck>,
    /// Why some kinds of checks could not be read.
    pub warning: Option<Error>,
}

/// Runs `$body` with `$tracker` bound to the `Tracker` for an `Api`. The trait has generic methods, so
/// it cannot be a `dyn` object.
macro_rules! with_tracker {
    ($api:expr, |$tracker:ident| $body:expr) => {{
        let api: $crate::tickets::client::Api = $api;
        match api.repo().tracker {
            $crate::model::TrackerKind::Github => {
                let $tracker = $crate::tickets::github::Github::new(api);
                $body
            }
            $crate::model::TrackerKind::Gitea => {
                let $tracker = $crate::tickets::gitea::Gitea::new(api);
                $body
            }
            $crate::model::TrackerKind::Gitlab => {
                let $tracker = $crate::tickets::gitlab::Gitlab::new(api);
                $body
            }
        }
    }};
}
pub(super) use with_tracker;
