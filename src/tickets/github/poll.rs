//! One poll of a repository. The position in the feeds is stored last, so a poll that is cut off is
//! simply repeated.

use std::collections::HashMap;

use jiff::Timestamp;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use url::Url;

use super::feed::{Cursor, Etags, Feed};
use super::http::Api;
use super::wire;
use super::wire::{Comment, Issue, Level, Permission, format_time};
use crate::hooks;
use crate::model::{Result, Thread, TicketKind};
use crate::tickets::{Intake, TrackerEvent};

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct PollPosition {
    /// The time of the first poll, by GitHub's clock. Earlier comments are never delivered.
    pub began: Timestamp,
    /// The label for which all open issues have been listed. A new label needs a new listing.
    pub label: Option<String>,
    pub cursors: HashMap<Feed, Cursor>,
    /// Threads whose comments must be read directly, because the feeds may have passed those
    /// comments before the thread belonged to a ticket.
    pub behind: Vec<Thread>,
    /// When to ask for checks again after GitHub has refused them. Each refused request costs
    /// quota.
    pub checks_after: Option<Timestamp>,
}

pub struct Poll<'a> {
    pub(super) api: &'a Api,
    pub(super) intake: Intake<'a>,
    pub(super) old_etags: &'a Etags,
    pub(super) etags: Etags,
    pub(super) position: PollPosition,
    pub(super) events: Vec<TrackerEvent>,
    /// The tickets to close, each with the reason. They are closed only after their last comments
    /// have been stored, so that those comments are reported as not delivered.
    pub(super) to_close: Vec<(u64, &'static str)>,
    /// An issue could not be handled yet, so the next poll must read the same issues again.
    pub(super) read_again: bool,
    /// Whether each user may steer. It is cached for one poll only, so that a revoked permission
    /// counts at once.
    allowed: HashMap<String, bool>,
}

impl<'a> Poll<'a> {
    pub fn new(api: &'a Api, intake: Intake<'a>, old_etags: &'a Etags) -> Self {
        let (etags, position, events, allowed) = Default::default();
        Self {
            api,
            intake,
            old_etags,
            etags,
            position,
            events,
            to_close: Vec::new(),
            read_again: false,
            allowed,
        }
    }

    /// Returns the ETags for the next poll.
    pub async fn run(mut self) -> Result<Etags> {
        let intake = self.intake;
        let from_webhooks = intake.webhook_events()?;
        match intake.position()? {
            Some(position) => self.position = position,
            None => self.begin().await?,
        }
        // Events from webhooks go first, because they hold the text as it was before any edit.
        let (webhook_keys, from_webhooks): (Vec<_>, Vec<_>) = from_webhooks.into_iter().unzip();
        self.events.extend(from_webhooks.into_iter().flatten());

        let issues = self.position.cursors.get(&Feed::Issues).copied();
        self.issues().await?;
        if self.read_again {
            self.position.cursors.remove(&Feed::Issues);
            self.position.cursors.extend(issues.map(|cursor| (Feed::Issues, cursor)));
        }
        self.close_deleted_issues().await?;
        self.pulls().await?;
        for feed in [Feed::Comments, Feed::Inline] {
            let mut events = Vec::new();
            let take = |page: Vec<Comment>| {
                events.extend(
                    intake
                        .filter_new(page.into_iter().filter_map(Comment::into_event).collect())?,
                );
                Ok(())
            };
            self.read(feed, |comment: &Comment| comment.updated_at, take).await?;
            self.events.append(&mut events);
        }
        self.catch_up().await?;

        let mut events = intake.filter_new(std::mem::take(&mut self.events))?;
        // Events within one second are ordered by their ids, which grow in each feed.
        events.sort_by(|a, b| (a.at, a.key.len(), &a.key).cmp(&(b.at, b.key.len(), &b.key)));
        let mut checked = Vec::new();
        // Of two copies of an event, keep the webhook's copy, which comes first.
        events.dedup_by(|later, first| later.key == first.key);
        for mut event in events {
            let permission = self.permission(&mut event).await?;
            checked.push((event, permission));
        }
        if !checked.is_empty() {
            hooks::at("fetched").await;
            intake.store_events(checked)?;
            hooks::at("taken_in").await;
        }
        self.to_close.iter().try_for_each(|(number, why)| intake.close(*number, why))?;
        intake.finish_poll(&self.position, &webhook_keys)?;
        Ok(if self.read_again { Etags::new() } else { self.etags })
    }

    /// Stores the position but for the feeds' cursors, which only a finished poll may move.
    pub(super) fn save(&self) -> Result<()> {
        let cursors = self.intake.position()?.map(|stored: PollPosition| stored.cursors);
        self.intake.save_position(&PollPosition {
            cursors: cursors.unwrap_or_default(),
            ..self.position.clone()
        })
    }

    /// Closes the tickets whose issues were deleted or transferred, which no feed shows. The
    /// repository has just answered, so "not found" is about the issue and not about access.
    async fn close_deleted_issues(&mut self) -> Result<()> {
        for number in self.intake.take_missing() {
            let events =
                self.api.find::<IgnoredAny>(self.api.list(&format!("issues/{number}/events"), &[]));
            if events.await?.is_none() {
                self.to_close.push((number, "the issue has been deleted or transferred"));
            }
        }
        Ok(())
    }

    /// Sets the position for the first poll. Comments that already exist in the current second are
    /// marked as skipped, because times alone cannot tell them from new comments.
    async fn begin(&mut self) -> Result<()> {
        let began = self.api.page::<wire::Repository>(self.api.url("", &[]), None).await?.date;
        let mut history = Vec::new();
        for path in ["issues/comments", "pulls/comments"] {
            let comments: Vec<Comment> =
                self.api.all(self.api.list(path, &[("since", &format_time(began))])).await?;
            history.extend(
                comments.into_iter().filter_map(Comment::into_event).map(|event| event.key),
            );
        }
        self.position.began = began;
        self.intake.save_first_position(&self.position, &history)
    }

    async fn issues(&mut self) -> Result<()> {
        let label = &self.api.settings.label;
        if self.position.label.as_ref() != Some(label) {
            let query =
                [("state", "open"), ("labels", label), ("sort", "created"), ("direction", "asc")];
            let mut next: Option<Url> = Some(self.api.list("issues", &query));
            while let Some(url) = next {
                let page = self.api.page::<Vec<Issue>>(url, None).await?;
                for issue in page.body.unwrap_or_default() {
                    self.check_issue(issue).await?;
                }
                next = page.next;
            }
            self.position.label = Some(label.clone());
            self.save()?;
        }
        let (mut changed, intake) = (Vec::new(), self.intake);
        let take = |page: Vec<Issue>| {
            let tickets = intake.tickets_numbered(page.iter().map(|issue| issue.number))?;
            for (issue, ticket) in page.into_iter().zip(tickets) {
                if ticket.is_some() || issue.labels.iter().any(|has| has.is(label)) {
                    changed.push(issue);
                }
            }
            Ok(())
        };
        self.read(Feed::Issues, |issue: &Issue| issue.updated_at, take).await?;
        // An issue that changed during the read appears twice. Its later state must be handled
        // last.
        changed.sort_by_key(|issue| (issue.updated_at, issue.number));
        for issue in changed {
            self.check_issue(issue).await?;
        }
        Ok(())
    }

    async fn catch_up(&mut self) -> Result<()> {
        for thread in std::mem::take(&mut self.position.behind) {
            let Some(ticket) = self.intake.ticket_at(thread)? else {
                continue;
            };
            let kinds: &[_] = if thread == ticket.issue_thread() && ticket.kind == TicketKind::Issue
            {
                &["issues"]
            } else {
                &["issues", "pulls"]
            };
            for kind in kinds {
                let url = self.api.list(
                    &format!("{kind}/{thread}/comments"),
                    &[("since", &format_time(ticket.since))],
                );
                let comments: Vec<Comment> =
                    super::http::found(self.api.all(url).await)?.unwrap_or_default();
                self.events.extend(comments.into_iter().filter_map(Comment::into_event));
            }
        }
        Ok(())
    }

    /// Whether a user may steer agents: the user is in `users`, or without that setting has write
    /// permission.
    pub(super) async fn may_steer(&mut self, login: &str) -> Result<bool> {
        if let Some(users) = &self.api.settings.users {
            return Ok(users
                .iter()
                .any(|user| user.trim_start_matches('@').eq_ignore_ascii_case(login)));
        }
        // An app's login ends in `[bot]`, and an app is never a collaborator.
        if login.is_empty() || login.ends_with("[bot]") {
            return Ok(false);
        }
        if let Some(allowed) = self.allowed.get(login) {
            return Ok(*allowed);
        }
        let found = self.api.find(self.api.url("collaborators", &[login, "permission"])).await?;
        let allowed = found.is_some_and(|Permission { permission }| permission != Level::Less);
        self.allowed.insert(login.to_owned(), allowed);
        Ok(allowed)
    }

    /// The other names by which an issue or a pull request can be given as a target.
    pub(super) fn aliases(&self, number: u64, url: &Url) -> Vec<String> {
        let (host, path) = (&self.api.settings.repo.host, self.api.settings.repo.path());
        vec![
            url.to_string(),
            format!("https://{host}/{path}/issues/{number}"),
            format!("github:{host}/{path}#{number}"),
            format!("{}#{number}", self.api.settings.repo),
        ]
    }
}
