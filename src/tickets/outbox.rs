//! Posting. Each post is a row, so one that fails or hangs changes no verdict and is tried again.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};

use super::{ProjectRunner, Tracker, lock};
use crate::hooks;
use crate::model::{ErrorKind, EventKind, Post, PostAction, Result};
use crate::runtime::outbox::{self, Outbox, Pending};
use crate::runtime::{Retry, SendError, Sent};
use crate::store::NewEvent;

const MARKER: &str = "<!-- ackmux:";
const LONGEST_BACKOFF: Duration = Duration::from_mins(30);
/// Our clock and the tracker's may differ.
const MAX_CLOCK_SKEW: SignedDuration = SignedDuration::from_hours(24);
/// How long a ticket must have been gone before its posts are dropped.
const DROP_AFTER: SignedDuration = SignedDuration::from_hours(7 * 24);

/// The marker comes first, where no open block of code can make it visible.
pub fn is_ours(body: &str) -> bool {
    body.trim_start().starts_with(MARKER)
}

/// One project's posts. They share one lane, because a tracker takes few writes a minute. The most
/// urgent post that is due goes first, and a post that waits for a retry holds up no other.
struct Posts<'a, T> {
    runner: &'a ProjectRunner,
    tracker: &'a T,
}

impl<T> Posts<'_, T> {
    fn next(&self) -> Result<Option<Post>> {
        self.runner.source_tx(|source_tx| source_tx.next_post())
    }
}

impl<T: Tracker> Outbox for Posts<'_, T> {
    type Lane = ();
    const ITEMS: &'static str = "ticket posts";
    const DEBOUNCE: Duration = Duration::from_millis(50);
    const AFTER_ERROR: Duration = Duration::from_secs(5);

    fn pending(&self) -> Result<Pending<()>> {
        Ok(Pending::due_at(self.next()?.map(|post| post.due)))
    }

    async fn send_next(&self, (): ()) -> Result<()> {
        match self.next()?.filter(|post| post.due <= Timestamp::now()) {
            Some(post) => self.runner.attempt(self.tracker, &post).await,
            None => Ok(()),
        }
    }
}

impl ProjectRunner {
    pub(super) async fn post(&self, tracker: &impl Tracker) {
        outbox::run(self.sessions.store(), Posts { runner: self, tracker }).await;
    }

    async fn attempt(&self, tracker: &impl Tracker, post: &Post) -> Result<()> {
        let tries = post.tries + 1;
        // A request whose answer was lost gets this long to take effect before it is looked for.
        let later = || Timestamp::now() + self.backoff(tries + 1).min(LONGEST_BACKOFF);
        self.source_tx(|source_tx| source_tx.reschedule(post.id, tries, Some(later())))?;
        let result = send(tracker, post).await;
        self.connection.set_post_error(result.as_ref().err().map(|failure| failure.error.clone()));
        self.source_tx(|source_tx| {
            let Err(SendError { error, retry }) = result else {
                return source_tx.reschedule(post.id, tries, None);
            };
            let dropped = retry == Retry::Never
                && (matches!(post.deed, PostAction::React { .. })
                    || post.created_at + DROP_AFTER < Timestamp::now());
            if error.kind == ErrorKind::NotFound && matches!(post.deed, PostAction::Say { .. }) {
                lock(&self.missing).insert(post.ticket);
            }
            let outcome = if dropped { "dropped" } else { "failed" };
            source_tx.log(
                &self.name(post.ticket),
                &NewEvent::action(EventKind::TicketPost, "posted", outcome, error),
            )?;
            source_tx.reschedule(post.id, tries, (!dropped).then(later))
        })
    }
}

async fn send(tracker: &impl Tracker, post: &Post) -> Sent {
    match &post.deed {
        PostAction::React { anchor, reaction } => {
            hooks::at("before_react").await;
            tracker.react(anchor, *reaction).await
        }
        PostAction::Say { thread, body } => {
            let marker = format!("{MARKER}{} -->", post.marker);
            if post.tries == 0
                || !tracker.has_comment(*thread, &marker, post.created_at - MAX_CLOCK_SKEW).await?
            {
                hooks::at("before_say").await;
                tracker.comment(*thread, &format!("{marker}\n{body}")).await?;
                hooks::at("after_say").await;
            }
            Ok(())
        }
    }
}
