//! Posting comments and reactions. Each post is a row in the store, so a post that fails or hangs
//! is tried again, and changes no message's verdict.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};

use super::{ProjectRunner, Tracker};
use crate::hooks;
use crate::model::{ErrorKind, EventKind, EventOutcome, Post, PostAction, Result};
use crate::runtime::outbox::{self, Outbox, Pending};
use crate::runtime::{Retry, SendError, Sent};
use crate::store::NewEvent;

const MARKER: &str = "<!-- ackmux:";
const LONGEST_BACKOFF: Duration = Duration::from_mins(30);
/// The search for a marker starts this long before the post was created, because the tracker's
/// clock may differ from ours.
const MAX_CLOCK_SKEW: SignedDuration = SignedDuration::from_hours(24);
/// A comment that the tracker refuses for good is still retried until it is this old, in case its
/// ticket comes back. A reaction is dropped at once.
const DROP_AFTER: SignedDuration = SignedDuration::from_hours(7 * 24);

/// Whether ackmux has posted this comment. The hidden marker is at the start of the comment, where
/// no unclosed code block can make it visible.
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
        outbox::run(&self.context.store, Posts { runner: self, tracker }).await;
    }

    async fn attempt(&self, tracker: &impl Tracker, post: &Post) -> Result<()> {
        let tries = post.tries + 1;
        // The try is counted before the request, so that after a crash the marker is looked for
        // first. The delay gives a request whose response was lost time to take effect.
        let later = || Timestamp::now() + self.backoff(tries + 1).min(LONGEST_BACKOFF);
        self.source_tx(|source_tx| source_tx.reschedule(post.id, tries, Some(later())))?;
        let result = send(tracker, post).await;
        self.connection.set_post_error(result.as_ref().err().map(|failure| failure.error.clone()));
        self.source_tx(|source_tx| {
            let Err(SendError { error, retry }) = result else {
                return source_tx.reschedule(post.id, tries, None);
            };
            let dropped = retry == Retry::Never
                && (matches!(post.action, PostAction::React { .. })
                    || post.created_at + DROP_AFTER < Timestamp::now());
            if error.kind == ErrorKind::NotFound && matches!(post.action, PostAction::Say { .. }) {
                self.missing.lock().insert(post.ticket);
            }
            let outcome = if dropped { EventOutcome::Dropped } else { EventOutcome::Failed };
            source_tx.log(
                &self.name(post.ticket),
                &NewEvent::action(EventKind::TicketPost, EventOutcome::Posted, outcome, error),
            )?;
            source_tx.reschedule(post.id, tries, (!dropped).then(later))
        })
    }
}

async fn send(tracker: &impl Tracker, post: &Post) -> Sent {
    match &post.action {
        PostAction::React { reaction_target, reaction } => {
            hooks::at("before_react").await;
            tracker.react(reaction_target, *reaction).await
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
