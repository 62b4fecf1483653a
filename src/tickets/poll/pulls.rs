//! A ticket's pull request: finding it, its reviews, and its failed checks.

use jiff::{SignedDuration, Timestamp};

use super::{Feed, Poll};
use crate::model::{Error, ErrorKind, LinkedPull, Result, Thread};
use crate::tickets::client::found;
use crate::tickets::tracker::{Checks, Pull, Tracker};
use crate::tickets::{TrackerEvent, TrackerEventKind};

const CHECKS_RETRY_DELAY: SignedDuration = SignedDuration::from_mins(10);

impl<T: Tracker> Poll<'_, T> {
    pub(super) async fn pulls(&mut self) -> Result<()> {
        let (tracker, intake) = (self.tracker, self.intake);
        let keep = |page: Vec<Pull>| {
            let tickets = intake.tickets_of_pulls(&page)?;
            let numbers = tickets.into_iter().map(|ticket| ticket.map(|ticket| ticket.number));
            Ok(numbers.zip(page).filter_map(|(ticket, pull)| Some((ticket?, pull))).collect())
        };
        let (url, updated) = (|since| tracker.changed_pulls(since), |pull: &Pull| pull.updated_at);
        let changed = self.feeds.read::<T::Pull, _, _>(Feed::Pulls, url, updated, keep).await?;
        for (ticket, pull) in changed.into_iter().rev() {
            self.changed.insert(pull.number);
            self.link(ticket, pull).await?;
        }
        let pulls: Vec<_> = intake.tickets()?.into_iter().flat_map(|ticket| ticket.pulls).collect();
        for pull in &pulls {
            if pull.open || self.changed.contains(&pull.number) {
                let reviews = found(tracker.poll_reviews(&mut self.feeds, pull.number).await)?;
                self.events.extend(reviews.unwrap_or_default());
            }
        }
        if self.position.checks_after.is_none_or(|time| time <= Timestamp::now()) {
            self.checks(&pulls).await;
        }
        Ok(())
    }

    async fn link(&mut self, ticket: Thread, pull: Pull) -> Result<()> {
        let Pull { number, url, is_open: open, commit, .. } = pull;
        let is_known = self.intake.ticket_at(number)?.is_some();
        // Anyone can give a branch in their fork the ticket's branch name, so the author of a pull
        // request from a fork must be an allowed user.
        if !is_known && pull.is_from_fork && !self.is_allowed_user(&pull.author).await? {
            return Ok(());
        }
        if ticket == number {
            let kind = self.tracker.api().repo().tracker.pull_request();
            self.set_closing(number, (!open).then(|| format!("the {kind} has been closed")));
        }
        if !is_known {
            self.schedule_backfill(number)?;
        }
        let aliases = self.aliases(number, &url);
        self.intake.link(ticket, LinkedPull { number, url, commit, open }, &aliases)
    }

    /// A failure to read checks is only a warning, so that comments are still delivered.
    async fn checks(&mut self, pulls: &[LinkedPull]) {
        let (mut warning, mut is_refused) = (None, false);
        for pull in pulls.iter().filter(|pull| pull.open) {
            let checkpoint = self.feeds.etag_checkpoint();
            match self.checks_of(pull).await {
                Ok(partial) => warning = warning.or(partial),
                Err(error) => {
                    self.feeds.restore_etags(checkpoint);
                    is_refused |= error.kind == ErrorKind::Refused;
                    let message = format!("failed checks are not seen: {error}");
                    warning = Some(Error { message, ..error });
                }
            }
        }
        self.position.checks_after = is_refused.then(|| Timestamp::now() + CHECKS_RETRY_DELAY);
        self.intake.set_warning(warning);
    }

    /// Each commit gets one message about failed checks. A message about cancelled checks alone does not
    /// count as that one, because someone may run those checks again.
    async fn checks_of(&mut self, pull: &LinkedPull) -> Result<Option<Error>> {
        let failed_key = format!("checks/{}/{}", pull.number.number(), pull.commit);
        let cancelled_key = format!("{failed_key}/cancelled");
        if self.intake.is_known(&failed_key)? {
            return Ok(None);
        }
        let with_cancelled = !self.intake.is_known(&cancelled_key)?;
        let Checks { mut failed, cancelled, warning } =
            self.tracker.failed_checks(&mut self.feeds, pull, with_cancelled).await?;
        let key = if failed.is_empty() { cancelled_key } else { failed_key };
        failed.extend(cancelled);
        if !failed.is_empty() {
            self.events.push(TrackerEvent {
                key,
                thread: pull.number,
                at: Timestamp::MAX,
                link: pull.url.clone(),
                reaction_target: None,
                kind: TrackerEventKind::Checks { commit: pull.commit.clone(), failed },
                edit_lookup_id: None,
            });
        }
        Ok(warning)
    }
}
