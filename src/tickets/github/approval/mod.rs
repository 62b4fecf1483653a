//! Deciding whether an issue gets an agent: who asked for the agent, and which text they approved.

mod edits;

use jiff::Timestamp;

use self::edits::LastEdit;
use super::feed::OVERLAP;
use super::http::found;
use super::poll::Poll;
use super::wire::{Issue, IssueEvent, IssueEventKind, State, login};
use crate::hooks;
use crate::model::{Result, Thread, TicketStage};
use crate::tickets::StartRequest;

impl Poll<'_> {
    pub(super) async fn check_issue(&mut self, issue: Issue) -> Result<()> {
        let (intake, number) = (self.intake, issue.number);
        let labelled = issue.labels.iter().any(|label| label.is(&self.api.settings.label));
        let stage = intake.ticket(number)?.map(|ticket| ticket.stage);
        // One poll can read an issue twice, and the later reading decides.
        self.to_close.retain(|(other, _)| *other != number);
        match (issue.state, stage) {
            _ if issue.pull_request.is_some() => {}
            (State::Open, None | Some(TicketStage::Closed)) if labelled => {
                self.approve(issue).await?
            }
            (State::Open, Some(TicketStage::Closing)) if labelled => self.read_again = true,
            (_, None | Some(TicketStage::Closing | TicketStage::Closed)) => {}
            (State::Closed, _) => self.to_close.push((number, "the issue has been closed")),
            (State::Open, _) if !labelled => {
                self.to_close.push((number, "its label has been removed"))
            }
            (State::Open, _) => {}
        }
        Ok(())
    }

    async fn approve(&mut self, issue: Issue) -> Result<()> {
        let (intake, number) = (self.intake, issue.number);
        let url = self.api.list(&format!("issues/{number}/events"), &[]);
        let Some(events): Option<Vec<IssueEvent>> = found(self.api.all(url).await)? else {
            return Ok(());
        };
        let is_ours = |event: &IssueEvent| {
            event.event == IssueEventKind::Labeled
                && event.label.as_ref().is_some_and(|label| label.is(&self.api.settings.label))
        };
        let Some(at) = events.iter().rposition(is_ours) else {
            // The event for the label may appear later than the label, so the feed is read again.
            self.read_again |= Timestamp::now().duration_since(issue.updated_at) < OVERLAP;
            return Ok(());
        };
        let (labelled, later) = (&events[at], &events[at + 1..]);
        // Whoever reopened the issue is checked too, because anyone can reopen their own issue.
        let request =
            later.iter().rfind(|event| event.event == IssueEventKind::Reopened).unwrap_or(labelled);
        let key = format!("events/{}", request.id);
        if intake.is_known(&key)? {
            return Ok(());
        }
        for actor in [labelled, request].map(|event| login(event.actor.as_ref())) {
            if !self.may_steer(actor).await? {
                return intake.refuse(&key, number, &format!("{actor} may not steer"), false);
            }
        }
        let Some(body) = self.approved_body(&issue, labelled.created_at).await? else {
            let why = "the issue's text may have been changed since it was labelled";
            return intake.refuse(&key, number, why, true);
        };
        let since = request.created_at.max(self.position.began);
        if issue.comments > 0 && issue.updated_at >= since {
            self.position.behind.push(Thread::numbered(number));
            self.save()?;
        }
        let renamed = later.iter().find_map(|event| event.rename.as_ref());
        intake.claim(StartRequest {
            key,
            number,
            reaction_target: Some(format!("issues/{number}")),
            aliases: self.aliases(number, &issue.html_url),
            url: issue.html_url,
            by: login(request.actor.as_ref()).to_owned(),
            since,
            title: renamed.map_or(issue.title, |rename| rename.from.clone()),
            body,
        })?;
        hooks::at("claimed").await;
        Ok(())
    }

    /// The issue's text, if it is unchanged since the label was set, or if its author and its last
    /// editor may both steer. Otherwise `None`.
    async fn approved_body(
        &mut self,
        issue: &Issue,
        labelled: Timestamp,
    ) -> Result<Option<String>> {
        let trusted = self.may_steer(login(issue.user.as_ref())).await?;
        let (untouched, listed) =
            (issue.updated_at <= labelled, issue.body.clone().unwrap_or_default());
        if trusted && untouched {
            return Ok(Some(listed));
        }
        let edited = match self.last_edit_of_issue(issue.number).await? {
            LastEdit::Known(edited) => edited,
            LastEdit::Deleted | LastEdit::Unavailable => {
                return Ok((trusted || untouched).then_some(listed));
            }
        };
        // GitHub names only the last editor. The author may have edited before, and so must be
        // trusted too.
        let sound = edited.last_edited_at.is_none_or(|time| time < labelled)
            || (trusted && self.may_steer(&edited.editor()).await?);
        Ok(sound.then_some(edited.body))
    }
}
