//! Giving each ticket the agent that its stage calls for.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;

use super::comments::{self, Cause, LossKind};
use super::inputs::TRIES;
use super::tx::TicketTx;
use super::{ProjectRunner, lock, time_until};
use crate::hooks;
use crate::model::{
    ConversationState, EventKind, LifecycleState, Priority, RemoveOptions, RequestId, Result,
    SessionId, SessionState, SpawnRequest, StartOptions, Ticket, TicketInput, TicketInputKind,
    TicketInputState, TicketStage, digest,
};
use crate::session::{ResumeOptions, StopReason};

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

impl ProjectRunner {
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
                    tokio::spawn(Arc::clone(self).start_or_stop(ticket));
                }
            }
            tokio::select! {
                _ = commits.changed() => tokio::time::sleep(AFTER_COMMIT).await,
                () = tokio::time::sleep(round.again.unwrap_or_default()), if round.again.is_some() => {}
            }
        }
    }

    fn look(&self) -> Result<Round> {
        self.source_tx(|source_tx| {
            let mut round = Round::default();
            let mut tickets = source_tx.tickets()?;
            // Those that hold a place are counted before any is given out.
            tickets.sort_by_key(|ticket| ticket.stage == TicketStage::Waiting);
            for ticket in tickets {
                TicketTx::open(self, source_tx, ticket, |ticket_tx| ticket_tx.tend(&mut round))?;
            }
            Ok(round)
        })
    }

    async fn start_or_stop(self: Arc<Self>, ticket: Ticket) {
        let result = match ticket.stage {
            TicketStage::Starting => self.start(&ticket).await,
            _ => self.stop(&ticket).await,
        };
        if let Err(error) = result {
            tracing::error!("{} is still {}: {error}", ticket.name(), ticket.stage);
            tokio::time::sleep(Duration::from_secs(30)).await;
        }
        lock(&self.busy).remove(&ticket.name());
    }

    async fn start(&self, ticket: &Ticket) -> Result<()> {
        let session = self.amend(ticket.number, |ticket_tx| {
            Ok(ticket_tx.named_session()?.and_then(|named_session| named_session.session))
        })?;
        let start = StartOptions { env: None, trust: self.policy.trust, timeout: None };
        let result = match session.filter(|_| ticket.staffed) {
            Some(id) => self
                .sessions
                .resume(id, ResumeOptions { start, fresh: false })
                .await
                .map(|resumed| matches!(resumed.started, Some((_, ConversationState::Fresh)))),
            None => {
                let order = SpawnRequest {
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
        self.amend(ticket.number, |ticket_tx| match result {
            Ok(fresh) => ticket_tx.started(fresh),
            Err(error) => {
                let said = error
                    .screen
                    .as_deref()
                    .and_then(|screen| screen.lines().find(|row| row.starts_with("error")));
                ticket_tx.not_started(
                    &said.map_or(error.message.clone(), |said| format!("{error} ({said})")),
                )
            }
        })
    }

    async fn stop(&self, ticket: &Ticket) -> Result<()> {
        let closing = ticket.stage == TicketStage::Closing;
        let (named_session, sent) = self.amend(ticket.number, |ticket_tx| {
            Ok((ticket_tx.named_session()?, ticket_tx.remarks(&[TicketInputState::Sent])?))
        })?;
        let cancel = || {
            let mut ids =
                sent.iter().filter(|_| closing).filter_map(|remark| remark.message.as_ref());
            ids.try_for_each(|id| self.sessions.store().cancel(id).map(drop))
        };
        let mut kept = None;
        cancel()?;
        if let Some(id) = named_session.and_then(|named_session| named_session.session) {
            self.sessions.stop(id, StopReason::Asked { dismiss_dialog: false }).await?;
            // One that was in flight has gone back into the queue.
            cancel()?;
            if closing {
                kept = Some(
                    self.sessions
                        .lifecycle
                        .remove(
                            &ticket.name(),
                            RemoveOptions::default(),
                            "the closing of its ticket",
                        )
                        .await
                        .err(),
                );
            }
        }
        self.amend(ticket.number, |ticket_tx| match ticket_tx.ticket.stage {
            TicketStage::Closing if closing => {
                ticket_tx.closed(kept.map(|refusal| refusal.map(|error| error.message)))
            }
            TicketStage::Stopping => {
                ticket_tx.ticket.stage = TicketStage::Stopped;
                Ok(())
            }
            _ => Ok(()),
        })
    }
}

impl TicketTx<'_> {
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
            TicketStage::Waiting if round.running >= self.desk.policy.max_sessions => {
                let body = comments::waiting(self.desk.policy.max_sessions);
                self.post(Some(&self.waiting_key()), Priority::Idle, self.ticket.number, body)?;
            }
            TicketStage::Waiting | TicketStage::Starting => {
                self.ticket.stage = TicketStage::Starting;
                round.running += 1;
                if wait.is_none() {
                    if self.named_session()?.is_none() {
                        (self.ticket.token, self.ticket.staffed) = (RequestId::generate(), false);
                    }
                    round.chores.push(self.ticket.clone());
                }
            }
            TicketStage::Stopping | TicketStage::Closing => {
                round.running += usize::from(self.agent()?.is_some());
                round.chores.push(self.ticket.clone());
            }
            TicketStage::Active => self.serve(round, ahead, wait.is_some())?,
            // Someone has resumed it on this machine.
            TicketStage::Stopped if self.agent()?.is_some() => {
                self.ticket.stage = TicketStage::Active;
                if !self.ticket.paused {
                    self.resume()?;
                }
                round.running += 1;
            }
            TicketStage::Stopped | TicketStage::Failed | TicketStage::Closed => {}
        }
        Ok(())
    }

    fn serve(&mut self, round: &mut Round, ahead: bool, waits: bool) -> Result<()> {
        let (named_session, agent) = (self.named_session()?, self.agent()?);
        // What a person has stopped stays stopped, and its message says so.
        let stopped = named_session
            .as_ref()
            .is_some_and(|named_session| named_session.course == LifecycleState::Stopped);
        round.running += usize::from(agent.is_some() || (ahead && !stopped));
        if let Some(snapshot) = agent.as_ref().map(|agent| agent.latest()) {
            match &snapshot.dialog {
                Some(dialog) => {
                    let asked = Some(digest(format!("{}\n{}", dialog.question, dialog.detail), 8));
                    if self.ticket.asked != asked
                        && snapshot.lasting_dialog(DIALOG_STANDS).is_none()
                    {
                        round.again_in(DIALOG_STANDS / 4);
                    } else if self.ticket.asked != asked {
                        self.ticket.asked = asked;
                        self.say(
                            self.ticket.thread,
                            comments::dialog(&self.ticket.name(), dialog),
                        )?;
                    }
                }
                None if matches!(snapshot.state, SessionState::Idle | SessionState::Working) => {
                    self.ticket.asked = None
                }
                None => {}
            }
        }
        let Some(remark) = self.next_due()?.filter(|_| !ahead && !waits) else {
            return Ok(());
        };
        match named_session
            .and_then(|named_session| named_session.session)
            .filter(|_| agent.is_some() || stopped)
        {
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
        if fresh && let Some(opening) = self.source_tx.opening(number)? {
            self.renew(opening)?;
        }
        if !std::mem::replace(&mut self.ticket.greeted, true) {
            let pane = self.agent()?.and_then(|agent| agent.latest().pane.clone());
            let tmux = pane.map(|pane| pane.address.attach_command(&pane.session));
            self.say(number, comments::started(&self.ticket, &self.desk.policy.agent, tmux))?;
        }
        if self.ticket.stage == TicketStage::Starting {
            (self.ticket.stage, self.ticket.failed_starts, self.ticket.retry_at) =
                (TicketStage::Active, 0, None);
        }
        Ok(())
    }

    fn not_started(&mut self, why: &str) -> Result<()> {
        if self.ticket.stage != TicketStage::Starting {
            return Ok(());
        }
        self.ticket.failed_starts += 1;
        self.log(EventKind::TicketClaim, "started", "failed", why)?;
        if self.ticket.failed_starts < TRIES {
            self.ticket.retry_at =
                Some(Timestamp::now() + self.desk.backoff(self.ticket.failed_starts));
            return Ok(());
        }
        self.ticket.stage = TicketStage::Failed;
        self.give_up(
            self.remarks(&[TicketInputState::Due])?,
            TRIES,
            LossKind::NeverSeen,
            Cause::NoStart,
        )
    }

    /// `kept` is there if it had a session, and holds the reason if that has not been removed.
    fn closed(&mut self, kept: Option<Option<String>>) -> Result<()> {
        self.follow()?;
        if self.count(&[TicketInputState::Sent])? > 0 {
            // Its verdict is on its way.
            return Ok(());
        }
        let mut unsent = self.remarks(&[TicketInputState::Held, TicketInputState::Due])?;
        unsent.retain(|remark| {
            !matches!(remark.kind, TicketInputKind::Opening | TicketInputKind::Check)
        });
        if let Some(tries) = unsent.iter().map(|remark| remark.tries).max() {
            self.give_up(unsent, tries, LossKind::NeverSeen, Cause::Closed)?;
        }
        for remark in
            self.remarks(&[TicketInputState::Held, TicketInputState::Due, TicketInputState::Lost])?
        {
            self.source_tx.put_remark(&TicketInput { fate: TicketInputState::Done, ..remark })?;
        }
        self.ticket.stage = TicketStage::Closed;
        if let Some(refusal) = &kept {
            self.say(self.ticket.number, comments::closed(refusal.is_some()))?;
        }
        self.log(
            EventKind::TicketClose,
            "closed",
            "closed",
            kept.flatten().as_deref().unwrap_or("nothing of it is left"),
        )
    }
}
