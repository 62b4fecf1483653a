//! A ticket's pull request: finding it, its reviews, and its failed checks.

use jiff::{SignedDuration, Timestamp};

use super::feed::Feed;
use super::poll::Poll;
use super::wire::{CheckRuns, Outcome, PullRequest, Review, State, Statuses, login};
use crate::model::{Error, ErrorKind, LinkedPull, Result, Thread};
use crate::tickets::{FailedCheck, TrackerEvent, TrackerEventKind};

const CHECKS_RETRY_DELAY: SignedDuration = SignedDuration::from_mins(10);

impl Poll<'_> {
    pub(super) async fn pulls(&mut self) -> Result<()> {
        let (mut changed, intake) = (Vec::new(), self.intake);
        let take = |page: Vec<PullRequest>| {
            let tickets = intake.tickets_on(page.iter().map(|pull| pull.head.branch.as_str()))?;
            let own = intake.tickets_numbered(page.iter().map(|pull| pull.number))?;
            for ((pull, of_issue), own) in page.into_iter().zip(tickets).zip(own) {
                changed.extend(own.or(of_issue).map(|ticket| (ticket.number, pull)));
            }
            Ok(())
        };
        self.read(Feed::Pulls, |pull: &PullRequest| pull.updated_at, take).await?;
        let mut moved = Vec::new();
        for (ticket, pull) in changed.into_iter().rev() {
            moved.push(pull.number);
            self.link(ticket, pull).await?;
        }
        let (due, mut failure) =
            (self.position.checks_after.is_none_or(|time| time <= Timestamp::now()), None);
        let tickets = intake.tickets()?;
        for pull in tickets.into_iter().flat_map(|ticket| ticket.pulls) {
            if pull.open || moved.contains(&pull.number) {
                let url = self.api.list(&format!("pulls/{}/reviews", pull.number), &[]);
                let reviews = super::http::found(self.changed::<Vec<Review>>(url, Vec::len).await)?
                    .unwrap_or_default();
                self.events.extend(
                    reviews
                        .into_iter()
                        .flatten()
                        .filter_map(|review| review.into_event(Thread::numbered(pull.number))),
                );
            }
            if pull.open && due {
                let etags = self.etags.clone();
                if let Err(error) = self.checks(&pull).await {
                    // Restore the ETags, because the pages that were read before the failure have
                    // not been processed.
                    (self.etags, failure) = (etags, Some(error));
                }
            }
        }
        if due {
            let refused = failure.as_ref().is_some_and(|error| error.kind == ErrorKind::Refused);
            self.position.checks_after = refused.then(|| Timestamp::now() + CHECKS_RETRY_DELAY);
            // A failure to read checks is only a warning, so that comments are still delivered.
            intake.set_warning(failure.map(|error| Error {
                message: format!("failed checks are not seen: {error}"),
                ..error
            }));
        }
        Ok(())
    }

    async fn link(&mut self, ticket: u64, pull: PullRequest) -> Result<()> {
        // Anyone can give a branch in their fork the ticket's branch name, so the author of a pull
        // request from a fork must be allowed to steer.
        let repo = self.api.settings.repo.path();
        let here = pull.head.repo.is_some_and(|head| head.full_name.eq_ignore_ascii_case(&repo));
        if !here && ticket != pull.number && !self.may_steer(login(pull.user.as_ref())).await? {
            return Ok(());
        }
        let (number, open) = (pull.number, pull.state == State::Open);
        let thread = Thread::numbered(number);
        // One poll can read a pull request twice, and the later reading decides.
        self.to_close.retain(|(other, _)| *other != number);
        if ticket == number && !open {
            self.to_close.push((number, "the pull request has been closed"));
        }
        if self.intake.ticket_at(thread)?.is_none() {
            self.position.behind.push(thread);
            self.save()?;
        }
        let aliases = self.aliases(number, &pull.html_url);
        self.intake.link(
            ticket,
            LinkedPull { number, url: pull.html_url, commit: pull.head.sha, open },
            &aliases,
        )
    }

    async fn checks(&mut self, pull: &LinkedPull) -> Result<()> {
        let key = format!("checks/{}/{}", pull.number, pull.commit);
        if self.intake.is_known(&key)? {
            return Ok(());
        }
        let url = |what| self.api.list(&format!("commits/{}/{what}", pull.commit), &[]);
        let (runs, statuses) = (url("check-runs"), url("status"));
        let runs = self.changed(runs, |page: &CheckRuns| page.check_runs.len()).await?;
        let statuses = self.changed(statuses, |page: &Statuses| page.statuses.len()).await?;
        let runs = runs.into_iter().flat_map(|page| page.check_runs);
        let runs = runs.filter(|run| run.conclusion == Some(Outcome::Failed)).map(|run| {
            let parts: Vec<_> = [run.output.title, run.output.summary, run.output.text]
                .into_iter()
                .flatten()
                .collect();
            FailedCheck {
                name: run.name,
                link: run.html_url.unwrap_or_default(),
                output: parts.join("\n"),
            }
        });
        let statuses = statuses.into_iter().flat_map(|page| page.statuses);
        let statuses =
            statuses.filter(|status| status.state == Outcome::Failed).map(|status| FailedCheck {
                name: status.context,
                link: status.target_url.unwrap_or_default(),
                output: status.description.unwrap_or_default(),
            });
        let failed: Vec<_> = runs.chain(statuses).collect();
        if !failed.is_empty() {
            let said = TrackerEventKind::Checks { commit: pull.commit.clone(), failed };
            let (thread, link) = (Thread::numbered(pull.number), pull.url.clone());
            let at = Timestamp::MAX;
            self.events.push(TrackerEvent {
                key,
                thread,
                at,
                link,
                reaction_target: None,
                said,
                edit_lookup_id: None,
            });
        }
        Ok(())
    }
}
