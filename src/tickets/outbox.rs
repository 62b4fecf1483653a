//! Posting. Each post is a row, so one that fails or hangs changes no verdict and is tried again.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};

use super::{ProjectRunner, Tracker, lock};
use crate::hooks;
use crate::model::{ErrorKind, EventKind, Post, PostAction, Result};
use crate::runtime::time_until;
use crate::store::NewEvent;

const MARKER: &str = "<!-- ackmux:";
const AFTER_COMMIT: Duration = Duration::from_millis(50);
const LONGEST_BACKOFF: Duration = Duration::from_mins(30);
/// Our clock and the tracker's may differ.
const SKEW: SignedDuration = SignedDuration::from_hours(24);
/// How long a ticket must have been gone before its posts are dropped.
const GONE: SignedDuration = SignedDuration::from_hours(7 * 24);

/// The marker comes first, where no open block of code can make it visible.
pub fn is_ours(body: &str) -> bool {
    body.trim_start().starts_with(MARKER)
}

impl ProjectRunner {
    pub(super) async fn post(&self, tracker: &impl Tracker) {
        let mut commits = self.sessions.store().commits();
        loop {
            let next = self.source_tx(|source_tx| source_tx.next_post()).ok().flatten();
            let wait = next.as_ref().map(|post| time_until(post.due));
            if let Some(post) = next.filter(|_| wait == Some(Duration::ZERO)) {
                if let Err(error) = self.attempt(tracker, &post).await {
                    tracing::error!("cannot record a post: {error}");
                    tokio::time::sleep(Duration::from_secs(5)).await;
                }
                continue;
            }
            tokio::select! {
                _ = commits.changed() => tokio::time::sleep(AFTER_COMMIT).await,
                () = tokio::time::sleep(wait.unwrap_or_default()), if wait.is_some() => {}
            }
        }
    }

    async fn attempt(&self, tracker: &impl Tracker, post: &Post) -> Result<()> {
        let tries = post.tries + 1;
        // A request whose answer was lost gets this long to take effect before it is looked for.
        let later = || Timestamp::now() + self.backoff(tries + 1).min(LONGEST_BACKOFF);
        self.source_tx(|source_tx| source_tx.reschedule(post.id, tries, Some(later())))?;
        let result = carry_out(tracker, post).await;
        lock(&self.contact).post_error = result.as_ref().err().cloned();
        self.source_tx(|source_tx| {
            let Err(error) = result else {
                return source_tx.reschedule(post.id, tries, None);
            };
            let dropped = error.kind == ErrorKind::NotFound
                && (matches!(post.deed, PostAction::React { .. })
                    || post.created_at + GONE < Timestamp::now());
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

async fn carry_out(tracker: &impl Tracker, post: &Post) -> Result<()> {
    match &post.deed {
        PostAction::React { anchor, reaction } => {
            hooks::at("before_react").await;
            tracker.react(anchor, *reaction).await
        }
        PostAction::Say { thread, body } => {
            let marker = format!("{MARKER}{} -->", post.marker);
            if post.tries == 0
                || !tracker.has_comment(*thread, &marker, post.created_at - SKEW).await?
            {
                hooks::at("before_say").await;
                tracker.comment(*thread, &format!("{marker}\n{body}")).await?;
                hooks::at("after_say").await;
            }
            Ok(())
        }
    }
}
