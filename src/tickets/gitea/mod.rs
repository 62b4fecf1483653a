//! The protocol of Gitea and Forgejo. Their API follows GitHub's, so issues, pull requests and
//! permissions are read with GitHub's types. It has no ETags, no GraphQL, and no list of a repository's
//! inline comments.

mod wire;

use std::collections::HashSet;

use jiff::{SignedDuration, Timestamp};
use serde::de::DeserializeOwned;
use serde_json::json;
use url::Url;

use self::wire::{Comment, HasId, Label, Review, ReviewState, Statuses, TimelineEntry};
use super::client::{Api, format_time};
use super::github::wire::{self as github, Level, Permission};
use super::poll::Feeds;
use super::tracker::{
    Checks, FeedRules, Head, Issue, IssueEdits, IssueEvent, LastEdit, Pull, PullDraft, Tracker,
    is_same_label,
};
use super::{TrackerEvent, emoji_name};
use crate::model::{Error, ErrorKind, LinkedPull, Reaction, Result, Thread};

pub struct Gitea {
    api: Api,
}

impl Gitea {
    pub fn new(api: Api) -> Self {
        Self { api }
    }

    /// Reads a list whose pages have no links, up to the first page with nothing new. Gitea removes
    /// hidden items from a page, so a short page need not be the last. The first request names no page,
    /// because some releases then return the whole list.
    async fn all_pages<T: DeserializeOwned + HasId>(&self, url: Url) -> Result<Vec<T>> {
        let (mut all, mut ids, mut next) = (Vec::new(), HashSet::new(), url.clone());
        for page in 2.. {
            let (before, items) = (all.len(), self.api.get::<Option<Vec<T>>>(next).await?);
            all.extend(items.into_iter().flatten().filter(|item| ids.insert(item.id())));
            if all.len() == before {
                break;
            }
            next = url.clone();
            next.query_pairs_mut().append_pair("page", &page.to_string());
        }
        Ok(all)
    }

    /// Gitea answers a request about a deleted issue's comments with 500. This turns such a failure into
    /// `NotFound`.
    async fn unless_deleted<T>(&self, thread: Thread, result: Result<T>) -> Result<T> {
        match result {
            Err(error)
                // During a rate limit's pause, a further request would only hold back the error.
                if error.kind == ErrorKind::Service
                    && !self.api.is_paused()
                    && matches!(self.exists(thread).await, Ok(false)) =>
            {
                Err(ErrorKind::NotFound
                    .because(format!("{}{thread} has been deleted", self.api.repo())))
            }
            result => result,
        }
    }

    fn comments_url(&self, thread: Thread) -> Url {
        self.api.url(&format!("issues/{}/comments", thread.number()), &[])
    }

    fn is_from(&self, pull: &github::PullRequest, head: &Head) -> bool {
        let fork = pull.head.repo.as_ref().filter(|_| pull.is_from_fork());
        pull.head.branch == head.branch
            && fork.map(|fork| fork.full_name.to_lowercase()) == head.fork
    }
}

impl Tracker for Gitea {
    type Issue = github::Issue;
    type Pull = github::PullRequest;
    /// A change gets its time before it is committed, and Gitea's times are whole seconds.
    const FEED_RULES: FeedRules =
        FeedRules { overlap: SignedDuration::from_secs(30), max_items_before_moving: 0 };

    fn api(&self) -> &Api {
        &self.api
    }

    /// Gitea compares the label's name by case, and ignores a filter that names no label. The list then
    /// has all open issues.
    fn labelled_issues(&self) -> Url {
        let label = &*self.api.settings().label;
        self.api.list("issues", &[("type", "issues"), ("state", "open"), ("labels", label)])
    }

    fn changed_issues(&self, since: Timestamp) -> Url {
        self.api
            .list("issues", &[("type", "issues"), ("state", "all"), ("since", &format_time(since))])
    }

    /// The pages are small, because Gitea runs git for each pull request that it lists.
    fn changed_pulls(&self, _: Timestamp) -> Url {
        let mut url = self.api.url("pulls", &[]);
        url.set_query(Some("state=all&sort=recentupdate&limit=10"));
        url
    }

    async fn history(&self, issue: Thread) -> Result<Vec<IssueEvent>> {
        let url = self.api.list(&format!("issues/{}/timeline", issue.number()), &[]);
        let entries = self.unless_deleted(issue, self.all_pages(url).await).await?;
        Ok(entries.into_iter().filter_map(TimelineEntry::into_event).collect())
    }

    async fn recent_comments(&self, since: Timestamp) -> Result<Vec<TrackerEvent>> {
        let url = self.api.list("issues/comments", &[("since", &format_time(since))]);
        let comments: Vec<Comment> = self.all_pages(url).await?;
        Ok(comments.into_iter().filter_map(Comment::into_event).collect())
    }

    async fn comments(&self, thread: Thread, since: Timestamp) -> Result<Vec<TrackerEvent>> {
        let mut url = self.comments_url(thread);
        url.query_pairs_mut().append_pair("since", &format_time(since));
        let comments = self.unless_deleted(thread, self.api.all(url).await).await?;
        Ok(comments.into_iter().filter_map(Comment::into_event).collect())
    }

    /// A reply to an inline comment joins that comment's review, so old reviews are read too.
    async fn review_comments(&self, pull: Thread, _: Timestamp) -> Result<Vec<TrackerEvent>> {
        let path = format!("pulls/{}/reviews", pull.number());
        let reviews: Vec<Review> = self.all_pages(self.api.list(&path, &[])).await?;
        let (mut events, mut inline) = (Vec::new(), Vec::new());
        // Gitea shows a review that is still a draft to its author and to admins.
        for review in reviews.iter().filter(|review| review.state != ReviewState::Pending) {
            if review.comments_count > 0 {
                let url = self.api.url(&format!("{path}/{}/comments", review.id), &[]);
                let comments: Option<Vec<_>> = self.api.find(url).await?.flatten();
                inline.extend(comments.into_iter().flatten().map(|comment| (review, comment)));
            }
            events.extend(review.to_event(pull));
        }
        events.extend(wire::inline_events(pull, inline));
        Ok(events)
    }

    /// Gitea reports a cancelled job as a failed status, so `cancelled` stays empty.
    async fn failed_checks(&self, _: &mut Feeds<'_>, pull: &LinkedPull, _: bool) -> Result<Checks> {
        let (path, mut statuses) = (format!("commits/{}/status", pull.commit), Vec::new());
        for page in 1.. {
            let url = self.api.list(&path, &[("page", &page.to_string())]);
            let listed = self.api.get::<Statuses>(url).await?.statuses.unwrap_or_default();
            let is_last = listed.len() < wire::MIN_FULL_PAGE;
            statuses.extend(listed);
            if is_last {
                break;
            }
        }
        let mut failed: Vec<_> =
            statuses.into_iter().filter_map(|status| status.into_failure(&pull.url)).collect();
        // A push cancels the jobs of the commit before it.
        if !failed.is_empty() {
            let url = self.api.url(&format!("pulls/{}", pull.number.number()), &[]);
            let head = self.api.get::<Self::Pull>(url).await?.head.sha;
            failed.retain(|_| head == pull.commit);
        }
        Ok(Checks { failed, ..Checks::default() })
    }

    async fn can_write(&self, login: &str) -> Result<bool> {
        match self.api.find(self.api.url("collaborators", &[login, "permission"])).await {
            Err(error) if error.kind == ErrorKind::Refused => Err(Error {
                hints: vec![
                    "Gitea tells only a repository's admins who can write; list the allowed people in `users`".to_owned(),
                ],
                ..error
            }),
            found => Ok(found?.is_some_and(|Permission { permission }| permission != Level::Less)),
        }
    }

    async fn last_edit(&self, _: &str) -> Result<LastEdit> {
        Ok(LastEdit::AuthorOrWriter)
    }

    async fn issue_edits(&self, _: &Issue, _: Timestamp) -> Result<Option<IssueEdits>> {
        Ok(None)
    }

    async fn post_comment(&self, thread: Thread, body: &str) -> Result<()> {
        let result = self.api.write(self.comments_url(thread), &json!({"body": body})).await;
        self.unless_deleted(thread, result).await
    }

    async fn react(&self, target: &str, reaction: Reaction) -> Result<()> {
        let url = self.api.url(target, &["reactions"]);
        self.api.write(url, &json!({"content": emoji_name(reaction)})).await
    }

    /// Gitea cannot filter by branch. Of the closed pull requests, only the latest are read.
    async fn pulls_from(&self, head: &Head<'_>) -> Result<Vec<Pull>> {
        let list = |state| self.api.list("pulls", &[("state", state), ("sort", "recentupdate")]);
        let mut pulls: Vec<Self::Pull> = self.api.all(list("open")).await?;
        pulls.extend(self.api.get::<Vec<_>>(list("closed")).await?);
        Ok(pulls.into_iter().filter(|pull| self.is_from(pull, head)).map(Into::into).collect())
    }

    async fn create_pull(&self, head: &Head<'_>, new: &PullDraft<'_>) -> Result<Pull> {
        let owner = head.fork.as_ref().and_then(|fork| fork.split('/').next());
        let request = json!({
            "title": format!("{}{}", if new.draft { "WIP: " } else { "" }, new.title),
            "body": new.body,
            "head": owner.map_or(head.branch.to_owned(), |owner| format!("{owner}:{}", head.branch)),
            "base": new.base,
        });
        Ok(self.api.create::<Self::Pull>(self.api.url("pulls", &[]), &request).await?.into())
    }

    async fn has_label(&self) -> Result<bool> {
        let mut labels: Vec<Label> = self.all_pages(self.api.list("labels", &[])).await?;
        // An organisation's labels hold in all its repositories. The request fails if the owner is a
        // user, or if the token may not read organisations.
        let of_owner = self.api.server_url(&["orgs", self.api.repo().owner(), "labels"]);
        labels.extend(self.all_pages(of_owner).await.unwrap_or_default());
        Ok(labels.iter().any(|label| is_same_label(&label.name, &self.api.settings().label)))
    }
}
