//! Deciding whether an issue gets an agent: who asked for the agent, and which text they approved.

use jiff::Timestamp;

use super::{Feed, Poll};
use crate::hooks;
use crate::model::{Result, TicketStage};
use crate::tickets::StartRequest;
use crate::tickets::client::found;
use crate::tickets::tracker::{Issue, IssueEvent, IssueEventKind, Tracker, is_same_label};

impl<T: Tracker> Poll<'_, T> {
    pub(super) async fn issues(&mut self) -> Result<()> {
        let (tracker, intake) = (self.tracker, self.intake);
        let label = &tracker.api().settings().label;
        if self.position.label.as_ref() != Some(label) {
            let mut next = Some(tracker.labelled_issues());
            while let Some(url) = next {
                let page = tracker.api().page::<Vec<T::Issue>>(url, None).await?;
                for issue in page.body.unwrap_or_default() {
                    self.check_issue(issue.into(), Timestamp::MIN).await?;
                }
                next = page.next;
            }
            // An issue that has to be read again may be in no list of changes.
            if !self.read_again {
                self.position.label = Some(label.clone());
                intake.save_position(&self.position)?;
            }
        }
        let handled_until = self.feeds.cursor(Feed::Issues).since;
        let keep = |page: Vec<Issue>| {
            let tickets = intake.tickets_numbered(page.iter().map(|issue| issue.number))?;
            let ours = |(issue, ticket): (_, Option<_>)| {
                (ticket.is_some() || has_label(&issue, label)).then_some(issue)
            };
            Ok(page.into_iter().zip(tickets).filter_map(ours).collect())
        };
        let url = |since| tracker.changed_issues(since);
        let updated = |issue: &Issue| issue.updated_at;
        let mut changed =
            self.feeds.read::<T::Issue, _, _>(Feed::Issues, url, updated, keep).await?;
        // An issue that changed during the read appears twice. Its later state must be handled
        // last.
        changed.sort_by_key(|issue| (issue.updated_at, issue.number));
        for issue in changed {
            self.changed.insert(issue.number);
            self.check_issue(issue, handled_until).await?;
        }
        Ok(())
    }

    /// Earlier polls have handled each request for an agent from before `handled_until`.
    async fn check_issue(&mut self, issue: Issue, handled_until: Timestamp) -> Result<()> {
        if issue.is_pull {
            return Ok(());
        }
        let (number, ticket) = (issue.number, self.intake.ticket(issue.number)?);
        let has_our_label = has_label(&issue, &self.tracker.api().settings().label);
        let wanted = issue.is_open && has_our_label;
        // A change of `label` in the settings must not end the tickets that are open.
        let own_label = ticket.as_ref().and_then(|ticket| ticket.label.as_deref());
        let labelled = has_our_label || own_label.is_some_and(|label| has_label(&issue, label));
        let mut closing = None;
        match ticket.map(|ticket| ticket.stage) {
            None | Some(TicketStage::Closed) if wanted => {
                self.approve(issue, handled_until).await?
            }
            Some(TicketStage::Closing) if wanted => self.read_again = true,
            None | Some(TicketStage::Closing | TicketStage::Closed) => {}
            Some(_) if !issue.is_open => closing = Some("the issue has been closed"),
            Some(_) if !labelled => closing = Some("its label has been removed"),
            Some(_) => {}
        }
        self.set_closing(number, closing.map(str::to_owned));
        Ok(())
    }

    async fn approve(&mut self, issue: Issue, handled_until: Timestamp) -> Result<()> {
        let (intake, number) = (self.intake, issue.number);
        let Some(events) = found(self.tracker.history(number).await)? else {
            return Ok(());
        };
        let label = &self.tracker.api().settings().label;
        let is_ours = |event: &IssueEvent| matches!(&event.kind, IssueEventKind::Labelled(name) if is_same_label(name, label));
        let Some(at) = events.iter().rposition(is_ours) else {
            // The event for the label may appear later than the label, so the feed is read again.
            let age = Timestamp::now().duration_since(issue.updated_at);
            self.read_again |= age < T::FEED_RULES.overlap;
            return Ok(());
        };
        let (labelled, later) = (&events[at], &events[at + 1..]);
        // Whoever reopened the issue is checked too, because anyone can reopen their own issue.
        let reopened = later.iter().rfind(|event| matches!(event.kind, IssueEventKind::Reopened));
        let request = reopened.unwrap_or(labelled);
        let key = request.key.clone();
        if intake.is_known(&key)? {
            return Ok(());
        }
        for actor in [&labelled.actor, &request.actor] {
            if !self.is_allowed_user(actor).await? {
                return intake.refuse(
                    &key,
                    number,
                    &format!("{actor} is not an allowed user"),
                    false,
                );
            }
        }
        // An old event that no poll has seen was about another label, which has since been renamed to
        // the label in the settings. People who are not allowed can rename labels.
        if T::HISTORY_FOLLOWS_RENAMED_LABELS && request.at < handled_until {
            return intake.refuse(&key, number, "the label had another name when it was set", true);
        }
        if !self.is_allowed_user(&issue.author).await? && !self.is_current(&issue).await? {
            self.read_again = true;
            return Ok(());
        }
        let Some(body) = self.approved_body(&issue, labelled.at).await? else {
            let why = "the issue has changed since it was labelled, and its text may no longer be what was approved";
            return intake.refuse(&key, number, why, true);
        };
        let since = request.at.max(self.position.began);
        if issue.has_comments && issue.updated_at >= since {
            self.schedule_backfill(number)?;
        }
        let old_title = later.iter().find_map(|event| match &event.kind {
            IssueEventKind::Renamed { old_title } => Some(old_title.clone()),
            _ => None,
        });
        intake.claim(StartRequest {
            key,
            number,
            reaction_target: Some(format!("issues/{}", number.number())),
            aliases: self.aliases(number, &issue.url),
            url: issue.url,
            by: request.actor.clone(),
            since,
            title: old_title.unwrap_or(issue.title),
            body,
        })?;
        hooks::at("claimed").await;
        Ok(())
    }

    /// Whether an issue is still as it was listed. The list was read before the history, so it may have a
    /// text that someone corrected before they set the label.
    async fn is_current(&self, listed: &Issue) -> Result<bool> {
        let url = self.tracker.thread_url(listed.number);
        let now: Option<Issue> = self.tracker.api().find::<T::Issue>(url).await?.map(Into::into);
        Ok(now.is_some_and(|now| {
            (now.updated_at, &now.title, &now.body)
                == (listed.updated_at, &listed.title, &listed.body)
        }))
    }

    /// The issue's text, if only allowed users can have changed it since the label was set.
    /// Otherwise `None`.
    async fn approved_body(
        &mut self,
        issue: &Issue,
        labelled: Timestamp,
    ) -> Result<Option<String>> {
        let (trusted, untouched) =
            (self.is_allowed_user(&issue.author).await?, issue.updated_at <= labelled);
        if trusted && untouched {
            return Ok(Some(issue.body.clone()));
        }
        let Some(edits) = self.tracker.issue_edits(issue, labelled).await? else {
            return Ok((trusted || untouched).then(|| issue.body.clone()));
        };
        for editor in &edits.possible_editors {
            if !self.is_allowed_user(editor).await? {
                return Ok(None);
            }
        }
        Ok(Some(edits.body))
    }
}

fn has_label(issue: &Issue, label: &str) -> bool {
    issue.labels.iter().any(|name| is_same_label(name, label))
}
