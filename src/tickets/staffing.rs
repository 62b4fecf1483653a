//! Giving each ticket the agent that its stage calls for.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;

use super::case::Case;
use super::remarks::TRIES;
use super::words::{self, Cause, Doubt};
use super::{Desk, lock, time_until};
use crate::hooks;
use crate::model::{
    Continuity, Course, EventKind, Fate, Order, Remark, RemarkKind, Removal, Result, SessionId,
    SessionState, Stage, Start, Ticket, Token, Urgency, digest,
};
use crate::session::{Resumption, StopManner};

/// A delivery commits many times.
const AFTER_COMMIT: Duration = Duration::from_millis(100);
/// A dialog that someone in the pane answers at once is not worth a comment.
const DIALOG_STANDS: Duration = Duration::from_secs(2);

/// What one look at all tickets has left to do outside its transaction.
#[derive(Default)]
struct Round {
    running: usize,
    wake: Vec<SessionId>,
    chores: Vec<Ticket>,
    again: Option<Duration>,
}

impl Round {
    fn again_in(&mut self, time: Duration) {
        self.again = Some(self.again.map_or(time, |other| other.min(time)));
    }
}

impl Desk {
    pub(super) async fn tend(self: &Arc<Self>) {
        let mut commits = self.sessions.store().commits();
        loop {
            let round = self.look().unwrap_or_else(|error| {
                tracing::error!(
                    "cannot look after the tickets of {}: {error}",
                    self.policy.project
                );
                Round { again: Some(Duration::from_secs(5)), ..Round::default() }
            });
            if !round.wake.is_empty() {
                hooks::at("enqueued").await;
            }
            round.wake.into_iter().for_each(|session| self.sessions.wake(session));
            for ticket in round.chores {
                if lock(&self.busy).insert(ticket.name()) {
                    tokio::spawn(Arc::clone(self).chore(ticket));
                }
            }
            tokio::select! {
                _ = commits.changed() => tokio::time::sleep(AFTER_COMMIT).await,
                () = tokio::time::sleep(round.again.unwrap_or_default()), if round.again.is_some() => {}
            }
        }
    }

    fn look(&self) -> Result<Round> {
        self.docket(|docket| {
            let mut round = Round::default();
            let mut tickets = docket.tickets()?;
            // Those that hold a place are counted before any is given out.
            tickets.sort_by_key(|ticket| ticket.stage == Stage::Waiting);
            for ticket in tickets {
                Case::open(self, docket, ticket, |case| case.tend(&mut round))?;
            }
            Ok(round)
        })
    }

    async fn chore(self: Arc<Self>, ticket: Ticket) {
        let result = match ticket.stage {
            Stage::Starting => self.start(&ticket).await,
            _ => self.stop(&ticket).await,
        };
        if let Err(error) = result {
            tracing::error!("{} is still {}: {error}", ticket.name(), ticket.stage);
            tokio::time::sleep(Duration::from_secs(30)).await;
        }
        lock(&self.busy).remove(&ticket.name());
    }

    async fn start(&self, ticket: &Ticket) -> Result<()> {
        let session = self
            .amend(ticket.number, |case| Ok(case.charter()?.and_then(|charter| charter.session)))?;
        let start = Start { env: None, trust: self.policy.trust, timeout: None };
        let result = match session.filter(|_| ticket.staffed) {
            Some(id) => self
                .sessions
                .resume(id, Resumption { start, fresh: false })
                .await
                .map(|resumed| matches!(resumed.started, Some((_, Continuity::Fresh)))),
            None => {
                let order = Order {
                    token: ticket.token.clone(),
                    name: ticket.name(),
                    socket: self.policy.socket.clone(),
                    agent: self.policy.agent.clone(),
                    folder: self.policy.clone.clone(),
                    args: self.policy.args.iter().map(Into::into).collect(),
                    worktree: Some(ticket.branch.clone()),
                    upstream: true,
                    setup: None,
                    protect: false,
                    start,
                };
                self.sessions.spawn(order, |_| None).await.map(|_| true)
            }
        };
        hooks::at("staffed").await;
        self.amend(ticket.number, |case| match result {
            Ok(fresh) => case.started(fresh),
            Err(error) => {
                let said = error
                    .screen
                    .as_deref()
                    .and_then(|screen| screen.lines().find(|row| row.starts_with("error")));
                case.not_started(
                    &said.map_or(error.message.clone(), |said| format!("{error} ({said})")),
                )
            }
        })
    }

    async fn stop(&self, ticket: &Ticket) -> Result<()> {
        let closing = ticket.stage == Stage::Closing;
        let (charter, sent) =
            self.amend(ticket.number, |case| Ok((case.charter()?, case.remarks(&[Fate::Sent])?)))?;
        let cancel = || {
            let mut ids =
                sent.iter().filter(|_| closing).filter_map(|remark| remark.message.as_ref());
            ids.try_for_each(|id| self.sessions.store().cancel(id).map(drop))
        };
        let mut kept = None;
        cancel()?;
        if let Some(id) = charter.and_then(|charter| charter.session) {
            self.sessions.stop(id, StopManner::Asked { dismiss_dialog: false }).await?;
            // One that was in flight has gone back into the queue.
            cancel()?;
            if closing {
                kept = Some(self.sessions.remove(&ticket.name(), Removal::default()).await.err());
            }
        }
        self.amend(ticket.number, |case| match case.ticket.stage {
            Stage::Closing if closing => {
                case.closed(kept.map(|refusal| refusal.map(|error| error.message)))
            }
            Stage::Stopping => {
                case.ticket.stage = Stage::Stopped;
                Ok(())
            }
            _ => Ok(()),
        })
    }
}

impl Case<'_> {
    fn tend(&mut self, round: &mut Round) -> Result<()> {
        let ahead = self.follow()?;
        if lock(&self.desk.busy).contains(&self.ticket.name()) {
            round.running += 1;
            round.again_in(AFTER_COMMIT * 5);
            return Ok(());
        }
        let wait = self.ticket.retry_at.map(time_until).filter(|wait| !wait.is_zero());
        wait.into_iter().for_each(|wait| round.again_in(wait));
        match self.ticket.stage {
            Stage::Waiting if round.running >= self.desk.policy.max_sessions => {
                let body = words::waiting(self.desk.policy.max_sessions);
                self.post(Some(&self.waiting_key()), Urgency::Idle, self.ticket.number, body)?;
            }
            Stage::Waiting | Stage::Starting => {
                self.ticket.stage = Stage::Starting;
                round.running += 1;
                if wait.is_none() {
                    if self.charter()?.is_none() {
                        (self.ticket.token, self.ticket.staffed) = (Token::mint(), false);
                    }
                    round.chores.push(self.ticket.clone());
                }
            }
            Stage::Stopping | Stage::Closing => {
                round.running += usize::from(self.agent()?.is_some());
                round.chores.push(self.ticket.clone());
            }
            Stage::Active => self.serve(round, ahead, wait.is_some())?,
            // Someone has resumed it on this machine.
            Stage::Stopped if self.agent()?.is_some() => {
                self.ticket.stage = Stage::Active;
                if !self.ticket.paused {
                    self.resume()?;
                }
                round.running += 1;
            }
            Stage::Stopped | Stage::Failed | Stage::Closed => {}
        }
        Ok(())
    }

    fn serve(&mut self, round: &mut Round, ahead: bool, waits: bool) -> Result<()> {
        let (charter, agent) = (self.charter()?, self.agent()?);
        // What a person has stopped stays stopped, and its message says so.
        let stopped = charter.as_ref().is_some_and(|charter| charter.course == Course::Stopped);
        round.running += usize::from(agent.is_some() || (ahead && !stopped));
        if let Some(sight) = agent.as_ref().map(|agent| agent.sight()) {
            match &sight.dialog {
                Some(dialog) => {
                    let asked = Some(digest(format!("{}\n{}", dialog.question, dialog.detail), 8));
                    if self.ticket.asked != asked && sight.dialog_age < DIALOG_STANDS {
                        round.again_in(DIALOG_STANDS / 4);
                    } else if self.ticket.asked != asked {
                        self.ticket.asked = asked;
                        self.say(self.ticket.thread, words::dialog(&self.ticket.name(), dialog))?;
                    }
                }
                None if matches!(sight.state, SessionState::Idle | SessionState::Working) => {
                    self.ticket.asked = None
                }
                None => {}
            }
        }
        let Some(remark) = self.next_due()?.filter(|_| !ahead && !waits) else {
            return Ok(());
        };
        match charter.and_then(|charter| charter.session).filter(|_| agent.is_some() || stopped) {
            Some(session) => {
                self.send(remark, session)?;
                round.wake.push(session);
            }
            None => self.wake(),
        }
        Ok(())
    }

    fn started(&mut self, fresh: bool) -> Result<()> {
        let number = self.ticket.number;
        self.ticket.staffed = true;
        // A new conversation knows nothing of the ticket.
        if fresh && let Some(opening) = self.docket.opening(number)? {
            self.renew(opening)?;
        }
        if !std::mem::replace(&mut self.ticket.greeted, true) {
            let pane = self.agent()?.and_then(|agent| agent.sight().pane.clone());
            let tmux = pane.map(|pane| pane.address.attach_command(&pane.session));
            self.say(number, words::started(&self.ticket, &self.desk.policy.agent, tmux))?;
        }
        if self.ticket.stage == Stage::Starting {
            (self.ticket.stage, self.ticket.failed_starts, self.ticket.retry_at) =
                (Stage::Active, 0, None);
        }
        Ok(())
    }

    fn not_started(&mut self, why: &str) -> Result<()> {
        if self.ticket.stage != Stage::Starting {
            return Ok(());
        }
        self.ticket.failed_starts += 1;
        self.log(EventKind::TicketClaim, "started", "failed", why)?;
        if self.ticket.failed_starts < TRIES {
            self.ticket.retry_at =
                Some(Timestamp::now() + self.desk.backoff(self.ticket.failed_starts));
            return Ok(());
        }
        self.ticket.stage = Stage::Failed;
        self.give_up(self.remarks(&[Fate::Due])?, TRIES, Doubt::NeverSeen, Cause::NoStart)
    }

    /// `kept` is there if it had a session, and holds the reason if that has not been removed.
    fn closed(&mut self, kept: Option<Option<String>>) -> Result<()> {
        self.follow()?;
        if self.count(&[Fate::Sent])? > 0 {
            // Its verdict is on its way.
            return Ok(());
        }
        let mut unsent = self.remarks(&[Fate::Held, Fate::Due])?;
        unsent.retain(|remark| !matches!(remark.kind, RemarkKind::Opening | RemarkKind::Check));
        if let Some(tries) = unsent.iter().map(|remark| remark.tries).max() {
            self.give_up(unsent, tries, Doubt::NeverSeen, Cause::Closed)?;
        }
        for remark in self.remarks(&[Fate::Held, Fate::Due, Fate::Lost])? {
            self.docket.put_remark(&Remark { fate: Fate::Done, ..remark })?;
        }
        self.ticket.stage = Stage::Closed;
        if let Some(refusal) = &kept {
            self.say(self.ticket.number, words::closed(refusal.is_some()))?;
        }
        self.log(
            EventKind::TicketClose,
            "closed",
            "closed",
            kept.flatten().as_deref().unwrap_or("nothing of it is left"),
        )
    }
}
