//! One poll of a repository, on any tracker. The position in the feeds is stored last, so a poll that is
//! cut off is simply repeated.

mod feeds;
mod issues;
mod permission;
mod pulls;

use std::collections::{BTreeSet, HashMap};

use jiff::Timestamp;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use url::Url;

use self::feeds::Cursor;
pub use self::feeds::{Etags, Feed, Feeds};
pub use self::permission::is_same_user;
use super::client::found;
use super::tracker::Tracker;
use super::{Intake, TrackerEvent};
use crate::hooks;
use crate::model::{Result, Thread, TicketKind, TrackerKind};

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct PollPosition {
    /// The time of the first poll, by the tracker's clock. Earlier comments are never delivered.
    began: Timestamp,
    /// The label for which all open issues have been listed. A new label needs a new listing.
    label: Option<String>,
    cursors: HashMap<Feed, Cursor>,
    /// Threads whose comments must be read directly, because the feeds may have passed those
    /// comments before the thread belonged to a ticket.
    #[serde(rename = "behind")]
    threads_to_backfill: Vec<Thread>,
    /// When to ask for checks again after the tracker has refused them. Each refused request costs
    /// quota.
    checks_after: Option<Timestamp>,
}

struct Poll<'a, T> {
    tracker: &'a T,
    intake: Intake<'a>,
    /// `position.cursors` keeps the old values until the poll has finished. The new ones are in `feeds`.
    position: PollPosition,
    feeds: Feeds<'a>,
    events: Vec<TrackerEvent>,
    /// The threads that the feeds show as changed.
    changed: BTreeSet<Thread>,
    /// The tickets to close, each with the reason. They are closed only after their last comments
    /// have been stored, so that those comments are reported as not delivered.
    to_close: Vec<(Thread, String)>,
    /// An issue could not be handled yet, so the next poll must read the same issues again.
    read_again: bool,
    /// Whether each user has write permission. It is cached for one poll only, so that a revoked
    /// permission counts at once.
    writers: HashMap<String, bool>,
}

/// Passes what is new to `intake`, and returns the ETags for the next poll.
pub async fn run<T: Tracker>(tracker: &T, intake: Intake<'_>, old_etags: &Etags) -> Result<Etags> {
    let (webhook_keys, from_webhooks): (Vec<_>, Vec<_>) =
        intake.webhook_events()?.into_iter().unzip();
    let position = match intake.position()? {
        Some(position) => position,
        None => first_position(tracker, intake).await?,
    };
    let feeds = Feeds {
        api: tracker.api(),
        rules: T::FEED_RULES,
        began: position.began,
        cursors: position.cursors.clone(),
        old_etags,
        etags: Etags::new(),
    };
    let mut poll = Poll {
        tracker,
        intake,
        position,
        feeds,
        // Events from webhooks go first, because they hold the text as it was before any edit.
        events: from_webhooks.into_iter().flatten().collect(),
        changed: BTreeSet::new(),
        to_close: Vec::new(),
        read_again: false,
        writers: HashMap::new(),
    };
    poll.issues().await?;
    poll.close_deleted_tickets().await?;
    poll.pulls().await?;
    poll.comments().await?;
    poll.store_events().await?;

    let Poll { position, feeds: Feeds { mut cursors, mut etags, .. }, to_close, .. } = poll;
    to_close.iter().try_for_each(|(number, why)| intake.close(*number, why))?;
    if poll.read_again {
        cursors.remove(&Feed::Issues);
        cursors.extend(position.cursors.get(&Feed::Issues).map(|cursor| (Feed::Issues, *cursor)));
        etags.clear();
    }
    intake.finish_poll(&PollPosition { cursors, ..position }, &webhook_keys)?;
    Ok(etags)
}

/// Stores the position for the first poll. Comments that already exist in the current second are marked
/// as skipped, because times alone cannot tell them from new comments.
async fn first_position(tracker: &impl Tracker, intake: Intake<'_>) -> Result<PollPosition> {
    let api = tracker.api();
    let began = api.page::<IgnoredAny>(api.url("", &[]), None).await?.date;
    let history: Vec<_> =
        tracker.recent_comments(began).await?.into_iter().map(|event| event.key).collect();
    let position = PollPosition { began, ..PollPosition::default() };
    intake.save_first_position(&position, &history).map(|()| position)
}

impl<T: Tracker> Poll<'_, T> {
    /// Records that a thread's comments must be read directly, even if this poll is cut off.
    fn schedule_backfill(&mut self, thread: Thread) -> Result<()> {
        self.position.threads_to_backfill.push(thread);
        self.intake.save_position(&self.position)
    }

    /// Sets whether a ticket is to be closed, and why. One poll can read an issue or a pull request
    /// twice, and the later reading decides.
    fn set_closing(&mut self, number: Thread, why: Option<String>) {
        self.to_close.retain(|(other, _)| *other != number);
        self.to_close.extend(why.map(|why| (number, why)));
    }

    /// Closes the tickets that were deleted or transferred, which no feed shows. The repository has just
    /// answered, so "not found" is about the ticket and not about access.
    async fn close_deleted_tickets(&mut self) -> Result<()> {
        for number in self.intake.take_missing() {
            if !self.tracker.exists(number).await? {
                self.set_closing(number, Some("it has been deleted or transferred".to_owned()));
            }
        }
        Ok(())
    }

    async fn comments(&mut self) -> Result<()> {
        let mut threads =
            BTreeSet::from_iter(std::mem::take(&mut self.position.threads_to_backfill));
        match self.tracker.new_comments(&mut self.feeds, self.intake).await? {
            Some(events) => self.events.extend(events),
            None => threads.append(&mut self.changed),
        }
        for thread in threads {
            let Some(ticket) =
                self.intake.ticket_at(thread)?.filter(|ticket| ticket.stage.is_open())
            else {
                continue;
            };
            let mut events = found(self.tracker.comments(thread, ticket.since).await)?;
            if let Some(events) = &mut events
                && (thread != ticket.number || ticket.kind == TicketKind::PullRequest)
            {
                events.extend(self.tracker.review_comments(thread, ticket.since).await?);
            }
            self.events.extend(self.intake.filter_new(events.unwrap_or_default())?);
        }
        Ok(())
    }

    async fn store_events(&mut self) -> Result<()> {
        let mut events = self.intake.filter_new(std::mem::take(&mut self.events))?;
        // Events within one second are ordered by their ids, which grow in each feed.
        events.sort_by(|a, b| (a.at, a.key.len(), &a.key).cmp(&(b.at, b.key.len(), &b.key)));
        // Of two copies of an event, keep the webhook's copy, which comes first.
        events.dedup_by(|later, first| later.key == first.key);
        let mut checked = Vec::new();
        for mut event in events {
            let permission = self.permission(&mut event).await?;
            if permission.is_allowed() {
                self.tracker.add_context(&mut event).await?;
            }
            checked.push((event, permission));
        }
        if !checked.is_empty() {
            hooks::at("fetched").await;
            self.intake.store_events(checked)?;
            hooks::at("taken_in").await;
        }
        Ok(())
    }

    /// The other names by which an issue or a pull request can be given as a target.
    fn aliases(&self, number: Thread, url: &Url) -> Vec<String> {
        let repo = self.tracker.api().repo();
        let mut aliases = vec![
            url.to_string(),
            format!("{}:{}/{}{number}", repo.tracker, repo.server(), repo.path),
            format!("{repo}{number}"),
        ];
        // GitLab shows an issue under two addresses. Elsewhere, a pull request is also an issue.
        let folders: &[_] = match (repo.tracker, number) {
            (_, Thread::MergeRequest(_)) => &[],
            (TrackerKind::Gitlab, _) => &["-/issues", "-/work_items"],
            _ => &["issues"],
        };
        aliases.extend(
            folders.iter().map(|folder| format!("{}/{folder}/{}", repo.page(), number.number())),
        );
        aliases
    }
}
