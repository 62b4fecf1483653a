//! Posting comments and reactions. Each post is a row in the store, so a post that fails or hangs
//! is tried again, and changes no message's verdict.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};

use super::client::WriteBudget;
use super::{ProjectRunner, Tracker};
use crate::hooks;
use crate::model::{ErrorKind, EventKind, EventOutcome, Post, PostAction, Result};
use crate::runtime::outbox::{self, Outbox, Pending};
use crate::store::NewEvent;

const MARKER: &str = "<!-- ackmux:";
/// The longest pause before a retry. It is short, because later comments wait for that retry.
const LONGEST_BACKOFF: Duration = Duration::from_mins(2);
/// The longest pause after the tracker has refused a post.
const LONGEST_BACKOFF_IF_REFUSED: Duration = Duration::from_mins(30);
/// The search for a marker starts this long before the post was created, because the tracker's
/// clock may differ from ours.
const MAX_CLOCK_SKEW: SignedDuration = SignedDuration::from_hours(24);
/// A comment that the tracker refuses for good is still retried until it is this old, in case its
/// ticket comes back or is unlocked. A reaction is dropped at once.
const DROP_AFTER: SignedDuration = SignedDuration::from_hours(7 * 24);

/// Whether ackmux has posted this comment. The hidden marker is at the start of the comment, where
/// no unclosed code block can make it visible.
pub fn is_ours(body: &str) -> bool {
    body.trim_start().starts_with(MARKER)
}

/// One project's posts. They share one lane, because a tracker takes few writes a minute. The most
/// urgent post that is due goes first. A post that waits for a retry holds up only later comments on its
/// thread.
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
        let mut due = self.next()?.map(|post| post.due);
        if let (Some(due), WriteBudget::SpentUntil(time)) =
            (&mut due, self.tracker.api().write_budget())
        {
            *due = time.max(*due);
            let why = "posts wait, because GitHub lets an account create only 500 things an hour";
            self.runner.connection.set_post_error(Some(ErrorKind::Service.because(why)));
        }
        Ok(Pending::due_at(due))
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
        let (tries, is_reaction) =
            (post.tries + 1, matches!(post.action, PostAction::React { .. }));
        if is_reaction && tracker.api().write_budget() != WriteBudget::Ample {
            let why = "a reaction is left out, so that the hour's remaining writes go to comments";
            return self.finish_try(post, Some((EventOutcome::Dropped, why.to_owned())), None);
        }
        // The try is counted before the request, so that after a crash the marker is looked for
        // first. The delay gives a request whose response was lost time to take effect.
        let later = |most| Timestamp::now() + self.backoff(tries + 1).min(most);
        self.source_tx(|source_tx| {
            source_tx.reschedule(post.id, tries, Some(later(LONGEST_BACKOFF)))
        })?;
        let result = send(tracker, post).await;
        self.connection.set_post_error(result.clone().err());
        let Err(error) = result else {
            return self.finish_try(post, None, None);
        };
        if error.kind == ErrorKind::NotFound && !is_reaction {
            self.missing.lock().insert(post.ticket);
        }
        // The ticket is gone or locked, or the token may not write. Each try would say the same.
        let is_final = matches!(error.kind, ErrorKind::NotFound | ErrorKind::Refused);
        if is_final && (is_reaction || post.created_at + DROP_AFTER < Timestamp::now()) {
            self.connection.set_post_error(is_reaction.then(|| error.clone()));
            return self.finish_try(post, Some((EventOutcome::Dropped, error.message)), None);
        }
        let event = (!is_final || tries == 1).then_some((EventOutcome::Failed, error.message));
        let most = if is_final { LONGEST_BACKOFF_IF_REFUSED } else { LONGEST_BACKOFF };
        self.finish_try(post, event, Some(later(most)))
    }

    /// Logs the result of a try, and stores when the next one is due, if there is to be one.
    fn finish_try(
        &self,
        post: &Post,
        event: Option<(EventOutcome, String)>,
        next: Option<Timestamp>,
    ) -> Result<()> {
        self.source_tx(|source_tx| {
            if let Some((outcome, why)) = event {
                let event =
                    NewEvent::action(EventKind::TicketPost, EventOutcome::Posted, outcome, why);
                source_tx.log(&self.name(post.ticket), &event)?;
            }
            source_tx.reschedule(post.id, post.tries + 1, next)
        })
    }
}

async fn send(tracker: &impl Tracker, post: &Post) -> Result<()> {
    match &post.action {
        PostAction::React { reaction_target, reaction } => {
            hooks::at("before_react").await;
            tracker.react(reaction_target, *reaction).await
        }
        PostAction::Say { thread, body } => {
            let marker = format!("{MARKER}{} -->", post.marker);
            if post.tries > 0 {
                let posted = tracker.comments(*thread, post.created_at - MAX_CLOCK_SKEW).await?;
                let mut bodies = posted.iter().filter_map(|event| event.kind.author_and_body());
                if bodies.any(|(_, body)| body.starts_with(&marker)) {
                    return Ok(());
                }
            }
            let body = tracker.api().without_token(&format!("{marker}\n{body}")).await?;
            hooks::at("before_say").await;
            tracker.post_comment(*thread, &body).await?;
            hooks::at("after_say").await;
            Ok(())
        }
    }
}
