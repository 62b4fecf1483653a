//! GitHub's protocol.

mod checks;
mod edits;
pub mod gh;
pub mod webhook;
pub mod wire;

use jiff::{SignedDuration, Timestamp};
use serde::de::IgnoredAny;
use serde_json::json;
use url::Url;

use self::checks::Refusals;
use self::wire::{Comment, Level, Permission, Review, login};
use super::client::{Api, format_time};
use super::poll::{Feed, Feeds};
use super::tracker::{
    Checks, FeedRules, Head, Issue, IssueEdits, IssueEvent, LastEdit, Pull, PullDraft, Tracker,
};
use super::{Intake, Quote, TrackerEvent, TrackerEventKind, emoji_name};
use crate::model::{LinkedPull, Reaction, Result, Thread};

/// Each feed of comments, with its path.
const COMMENT_FEEDS: [(Feed, &str); 2] =
    [(Feed::Comments, "issues/comments"), (Feed::Inline, "pulls/comments")];

pub struct Github {
    api: Api,
    refusals: Refusals,
}

impl Github {
    pub fn new(api: Api) -> Self {
        Self { api, refusals: Refusals::default() }
    }

    fn latest_first(&self, path: &str, filter: &[(&str, &str)]) -> Url {
        self.api.list(path, &[filter, &[("sort", "updated"), ("direction", "desc")]].concat())
    }

    async fn comments_at(&self, path: &str, since: Timestamp) -> Result<Vec<TrackerEvent>> {
        let url = self.api.list(path, &[("since", &format_time(since))]);
        Ok(self.api.all(url).await?.into_iter().filter_map(Comment::into_event).collect())
    }

    fn head_name(&self, head: &Head) -> String {
        let path = head.fork.as_ref().unwrap_or(&self.api.repo().path);
        format!("{}:{}", path.split('/').next().unwrap_or_default(), head.branch)
    }
}

impl Tracker for Github {
    type Issue = wire::Issue;
    type Pull = wire::PullRequest;
    /// GitHub's times are whole seconds, and its lists lag behind its writes.
    const FEED_RULES: FeedRules =
        FeedRules { overlap: SignedDuration::from_secs(60), max_items_before_moving: 30 };

    const HISTORY_FOLLOWS_RENAMED_LABELS: bool = false;

    fn api(&self) -> &Api {
        &self.api
    }

    fn labelled_issues(&self) -> Url {
        let label = &*self.api.settings().label;
        let query =
            [("state", "open"), ("labels", label), ("sort", "created"), ("direction", "asc")];
        self.api.list("issues", &query)
    }

    fn changed_issues(&self, since: Timestamp) -> Url {
        self.latest_first("issues", &[("state", "all"), ("since", &format_time(since))])
    }

    fn changed_pulls(&self, _: Timestamp) -> Url {
        self.latest_first("pulls", &[("state", "all")])
    }

    async fn history(&self, issue: Thread) -> Result<Vec<IssueEvent>> {
        let url = self.api.list(&format!("issues/{}/events", issue.number()), &[]);
        Ok(self.api.all(url).await?.into_iter().filter_map(wire::IssueEvent::into_event).collect())
    }

    async fn new_comments(
        &self,
        feeds: &mut Feeds<'_>,
        intake: Intake<'_>,
    ) -> Result<Option<Vec<TrackerEvent>>> {
        let mut events = Vec::new();
        for (feed, path) in COMMENT_FEEDS {
            let url = |since| self.latest_first(path, &[("since", &format_time(since))]);
            let keep = |page: Vec<Comment>| {
                intake.filter_new(page.into_iter().filter_map(Comment::into_event).collect())
            };
            let updated = |comment: &Comment| comment.updated_at;
            events.extend(feeds.read::<Comment, _, _>(feed, url, updated, keep).await?);
        }
        Ok(Some(events))
    }

    async fn recent_comments(&self, since: Timestamp) -> Result<Vec<TrackerEvent>> {
        let mut events = Vec::new();
        for (_, path) in COMMENT_FEEDS {
            events.extend(self.comments_at(path, since).await?);
        }
        Ok(events)
    }

    async fn comments(&self, thread: Thread, since: Timestamp) -> Result<Vec<TrackerEvent>> {
        self.comments_at(&format!("issues/{}/comments", thread.number()), since).await
    }

    async fn review_comments(&self, pull: Thread, since: Timestamp) -> Result<Vec<TrackerEvent>> {
        self.comments_at(&format!("pulls/{}/comments", pull.number()), since).await
    }

    async fn poll_reviews(&self, feeds: &mut Feeds<'_>, pull: Thread) -> Result<Vec<TrackerEvent>> {
        let url = self.api.list(&format!("pulls/{}/reviews", pull.number()), &[]);
        let reviews: Vec<Review> = feeds.if_changed(url, std::convert::identity).await?;
        Ok(reviews.into_iter().filter_map(|review| review.into_event(pull)).collect())
    }

    async fn add_context(&self, event: &mut TrackerEvent) -> Result<()> {
        if let TrackerEventKind::Comment { context, .. } = &mut event.kind
            && let Some(id) = context.parent_id
        {
            let parent = self.api.find(self.api.url(&format!("pulls/comments/{id}"), &[])).await?;
            context.earlier.extend(parent.map(|Comment { user, body, .. }| Quote {
                author: login(user),
                body: body.unwrap_or_default(),
            }));
        }
        Ok(())
    }

    async fn failed_checks(
        &self,
        feeds: &mut Feeds<'_>,
        pull: &LinkedPull,
        with_cancelled: bool,
    ) -> Result<Checks> {
        self.read_checks(feeds, pull, with_cancelled).await
    }

    async fn can_write(&self, login: &str) -> Result<bool> {
        // An app's login ends in `[bot]`, and an app is never a collaborator.
        if login.ends_with("[bot]") {
            return Ok(false);
        }
        let found = self.api.find(self.api.url("collaborators", &[login, "permission"])).await?;
        Ok(found.is_some_and(|Permission { permission }| permission != Level::Less))
    }

    async fn last_edit(&self, id: &str) -> Result<LastEdit> {
        edits::of_comment(&self.api, id).await
    }

    async fn issue_edits(&self, issue: &Issue, since: Timestamp) -> Result<Option<IssueEdits>> {
        edits::of_issue(&self.api, issue, since).await
    }

    async fn post_comment(&self, thread: Thread, body: &str) -> Result<()> {
        let url = self.api.url(&format!("issues/{}/comments", thread.number()), &[]);
        self.api.write(url, &json!({"body": body})).await
    }

    async fn react(&self, target: &str, reaction: Reaction) -> Result<()> {
        let url = self.api.url(target, &["reactions"]);
        self.api.write(url, &json!({"content": emoji_name(reaction)})).await
    }

    async fn pulls_from(&self, head: &Head<'_>) -> Result<Vec<Pull>> {
        let url = self.api.list("pulls", &[("head", &self.head_name(head)), ("state", "all")]);
        Ok(self.api.all::<Self::Pull>(url).await?.into_iter().map(Into::into).collect())
    }

    async fn create_pull(&self, head: &Head<'_>, new: &PullDraft<'_>) -> Result<Pull> {
        let PullDraft { base, title, body, draft } = new;
        let head = self.head_name(head);
        let request =
            json!({"title": title, "body": body, "head": head, "base": base, "draft": draft});
        Ok(self.api.create::<Self::Pull>(self.api.url("pulls", &[]), &request).await?.into())
    }

    async fn has_label(&self) -> Result<bool> {
        let url = self.api.url("labels", &[&self.api.settings().label]);
        Ok(self.api.find::<IgnoredAny>(url).await?.is_some())
    }
}
