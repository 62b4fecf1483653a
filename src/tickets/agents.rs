//! Starting and stopping each ticket's agent, and moving the ticket through its stages.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;

use super::comments::{self, Cause, LossKind};
use super::inputs::TRIES;
use super::tx::TicketTx;
use super::{MAX_COMMENT_BYTES, ProjectRunner};
use crate::hooks;
use crate::model::{
    ConversationState, EventKind, EventOutcome, LifecycleState, Priority, RemoveOptions, RequestId,
    Result, SessionId, SessionState, SpawnRequest, StartOptions, Ticket, TicketInput,
    TicketInputKind, TicketInputState, TicketKind, TicketStage, digest,
};
use crate::runtime::{Commits, time_until};
use crate::session::{ResumeOptions, StopReason};

/// The requester that the event log shows when a ticket spawns, resumes or stops its session.
const REQUESTER: &str = "its ticket";
/// The pause after a commit before the tickets are read again, since one delivery commits many
/// times.
const AFTER_COMMIT: Duration = Duration::from_millis(100);
/// A dialog is posted only after this long, because someone at the pane may answer it at once.
const DIALOG_MIN_AGE: Duration = Duration::from_secs(2);

/// The result of one pass over all tickets: the work that must be done outside the transaction.
#[derive(Default)]
struct Pass {
    running: usize,
    wake: Vec<SessionId>,
    to_start_or_stop: Vec<Ticket>,
    recheck_after: Option<Duration>,
}

impl Pass {
    fn recheck_in(&mut self, time: Duration) {
        self.recheck_after = Some(self.recheck_after.map_or(time, |other| other.min(time)));
    }
}

impl ProjectRunner {
    pub(super) async fn manage_agents(self: &Arc<Self>) {
        let mut commits = Commits::new(&self.context.store, AFTER_COMMIT);
        loop {
            let pass = self.advance_tickets().unwrap_or_else(|error| {
                tracing::error!("cannot update the tickets of {}: {error}", self.project);
                Pass { recheck_after: Some(Duration::from_secs(5)), ..Pass::default() }
            });
            if !pass.wake.is_empty() {
                hooks::at("enqueued").await;
            }
            pass.wake.into_iter().for_each(|session| self.dispatcher.wake(session));
            for ticket in pass.to_start_or_stop {
                if self.busy.lock().insert(ticket.name()) {
                    tokio::spawn(Arc::clone(self).start_or_stop(ticket));
                }
            }
            commits.wait(pass.recheck_after).await;
        }
    }

    fn advance_tickets(&self) -> Result<Pass> {
        self.source_tx(|source_tx| {
            let mut pass = Pass::default();
            let mut tickets = source_tx.tickets()?;
            // Waiting tickets go last, so that all running agents are counted before another is
            // started.
            tickets.sort_by_key(|ticket| ticket.stage == TicketStage::Waiting);
            for ticket in tickets {
                TicketTx::open(self, source_tx, ticket, |ticket_tx| ticket_tx.step(&mut pass))?;
            }
            Ok(pass)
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
        self.busy.lock().remove(&ticket.name());
    }

    async fn start(&self, ticket: &Ticket) -> Result<()> {
        let session = self.update_ticket(ticket.number, |ticket_tx| {
            Ok(ticket_tx.named_session()?.and_then(|named_session| named_session.session))
        })?;
        let start = StartOptions { env: None, trust: self.settings().trust, timeout: None };
        let result = match session.filter(|_| ticket.has_spawned) {
            Some(id) => self
                .lifecycle
                .resume(id, ResumeOptions { start, fresh: false }, REQUESTER)
                .await
                .map(|resumed| matches!(resumed.started, Some((_, ConversationState::Fresh)))),
            // The next pass closes the ticket.
            None if ticket.kind == TicketKind::PullRequest => return Ok(()),
            None => {
                let request = SpawnRequest {
                    args: self.settings().args.iter().map(Into::into).collect(),
                    worktree: Some(ticket.branch.clone()),
                    upstream: true,
                    start,
                    ..SpawnRequest::new(
                        ticket.token.clone(),
                        ticket.name(),
                        self.socket.clone(),
                        Some(self.settings().agent.clone()),
                        self.dir.clone(),
                    )
                };
                self.lifecycle.spawn(request, |_| None, REQUESTER).await.map(|_| true)
            }
        };
        hooks::at("staffed").await;
        self.update_ticket(ticket.number, |ticket_tx| match result {
            Ok(fresh) => ticket_tx.started(fresh),
            Err(error) => {
                let error_line = error
                    .screen
                    .as_deref()
                    .and_then(|screen| screen.lines().find(|row| row.starts_with("error")));
                ticket_tx.not_started(
                    &error_line.map_or(error.message.clone(), |error_line| {
                        format!("{error} ({error_line})")
                    }),
                )
            }
        })
    }

    async fn stop(&self, ticket: &Ticket) -> Result<()> {
        let closing = ticket.stage == TicketStage::Closing;
        let (named_session, sent) = self.update_ticket(ticket.number, |ticket_tx| {
            Ok((ticket_tx.named_session()?, ticket_tx.inputs(&[TicketInputState::Sent])?))
        })?;
        let cancel = || {
            let mut ids =
                sent.iter().filter(|_| closing).filter_map(|input| input.message.as_ref());
            ids.try_for_each(|id| self.context.store.cancel(id).map(drop))
        };
        let mut kept = None;
        cancel()?;
        // The session of a pull request is the user's own, and outlasts that pull request.
        let named_session = named_session.filter(|_| !closing || ticket.kind == TicketKind::Issue);
        if let Some(id) = named_session.and_then(|named_session| named_session.session) {
            self.lifecycle.stop(id, StopReason::Asked { dismiss_dialog: false }, REQUESTER).await?;
            // Stopping puts a message that was being delivered back into the queue, so cancel
            // again.
            cancel()?;
            if closing {
                kept = Some(
                    self.lifecycle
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
        self.update_ticket(ticket.number, |ticket_tx| match ticket_tx.ticket.stage {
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
    fn step(&mut self, pass: &mut Pass) -> Result<()> {
        if self.ticket.kind == TicketKind::Issue {
            return self.advance_stage(pass);
        }
        if self.named_session()?.is_none() {
            self.ticket.stage = TicketStage::Closing;
        }
        // `max_sessions` limits only the agents that ackmux spawns for issues.
        let running = std::mem::take(&mut pass.running);
        self.advance_stage(pass)?;
        pass.running = running;
        Ok(())
    }

    fn advance_stage(&mut self, pass: &mut Pass) -> Result<()> {
        let ahead = self.follow()?;
        if self.runner.busy.lock().contains(&self.ticket.name()) {
            pass.running += 1;
            pass.recheck_in(AFTER_COMMIT * 5);
            return Ok(());
        }
        let wait = self.ticket.retry_at.map(time_until).filter(|wait| !wait.is_zero());
        wait.into_iter().for_each(|wait| pass.recheck_in(wait));
        match self.ticket.stage {
            TicketStage::Waiting if pass.running >= self.runner.settings().max_sessions => {
                let body = comments::waiting(self.runner.settings().max_sessions);
                self.post(Some(&self.waiting_key()), Priority::Low, self.ticket.number, body)?;
            }
            TicketStage::Waiting | TicketStage::Starting => {
                self.ticket.stage = TicketStage::Starting;
                pass.running += 1;
                if wait.is_none() {
                    if self.named_session()?.is_none() {
                        (self.ticket.token, self.ticket.has_spawned) =
                            (RequestId::generate(), false);
                    }
                    pass.to_start_or_stop.push(self.ticket.clone());
                }
            }
            TicketStage::Stopping | TicketStage::Closing => {
                pass.running += usize::from(self.agent()?.is_some());
                pass.to_start_or_stop.push(self.ticket.clone());
            }
            TicketStage::Active => self.step_active(pass, ahead, wait.is_some())?,
            // Someone has resumed the agent on this machine.
            TicketStage::Stopped if self.agent()?.is_some() => {
                self.ticket.stage = TicketStage::Active;
                if !self.ticket.paused {
                    self.resume()?;
                }
                pass.running += 1;
            }
            TicketStage::Stopped | TicketStage::Failed | TicketStage::Closed => {}
        }
        Ok(())
    }

    /// Posts a lasting dialog, and sends the next due input. `ahead` means that an earlier message
    /// is still pending, and `waits` that a retry is not due yet.
    fn step_active(&mut self, pass: &mut Pass, ahead: bool, waits: bool) -> Result<()> {
        let (named_session, agent) = (self.named_session()?, self.agent()?);
        // A session that a person has stopped is not restarted. The message is queued for it, and
        // the receipt says that the session is stopped.
        let stopped = named_session
            .as_ref()
            .is_some_and(|named_session| named_session.lifecycle == LifecycleState::Stopped);
        pass.running += usize::from(agent.is_some() || (ahead && !stopped));
        // What the user asks of their own session is no business of its pull request.
        let works_for_ticket =
            self.ticket.kind == TicketKind::Issue || self.count(&[TicketInputState::Proven])? > 0;
        if let Some(snapshot) =
            agent.as_ref().filter(|_| works_for_ticket).map(|agent| agent.latest())
        {
            match &snapshot.dialog {
                Some(dialog) => {
                    let asked = Some(digest(format!("{}\n{}", dialog.question, dialog.detail), 8));
                    if self.ticket.posted_dialog != asked
                        && snapshot.lasting_dialog(DIALOG_MIN_AGE).is_none()
                    {
                        pass.recheck_in(DIALOG_MIN_AGE / 4);
                    } else if self.ticket.posted_dialog != asked {
                        self.ticket.posted_dialog = asked;
                        self.say(
                            self.ticket.thread,
                            comments::dialog(&self.ticket.name(), dialog, MAX_COMMENT_BYTES),
                        )?;
                    }
                }
                None if matches!(snapshot.state, SessionState::Idle | SessionState::Working) => {
                    self.ticket.posted_dialog = None
                }
                None => {}
            }
        }
        let Some(input) = self.next_due()?.filter(|_| !ahead && !waits) else {
            return Ok(());
        };
        match named_session
            .and_then(|named_session| named_session.session)
            .filter(|_| agent.is_some() || stopped)
        {
            Some(session) => {
                self.send(input, session)?;
                pass.wake.push(session);
            }
            None => self.request_agent(),
        }
        Ok(())
    }

    fn started(&mut self, fresh: bool) -> Result<()> {
        let number = self.ticket.number;
        self.ticket.has_spawned = true;
        // A new conversation knows nothing of the ticket, so the opening prompt is sent again.
        if fresh && let Some(opening) = self.source_tx.opening(number)? {
            self.requeue(opening)?;
        }
        if !std::mem::replace(&mut self.ticket.has_announced_agent, true) {
            let pane = self.agent()?.and_then(|agent| agent.latest().pane.clone());
            let tmux = pane.map(|pane| pane.address.attach_command(&pane.session));
            self.say(
                self.ticket.number,
                comments::started(&self.ticket, &self.runner.settings().agent, tmux),
            )?;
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
        self.log(EventKind::TicketClaim, EventOutcome::Started, EventOutcome::Failed, why)?;
        if self.ticket.failed_starts < TRIES {
            self.ticket.retry_at =
                Some(Timestamp::now() + self.runner.backoff(self.ticket.failed_starts));
            return Ok(());
        }
        self.ticket.stage = TicketStage::Failed;
        self.give_up(
            self.inputs(&[TicketInputState::Due])?,
            TRIES,
            LossKind::NeverSeen,
            Cause::NoStart,
        )
    }

    /// Finishes closing the ticket. `kept` is `None` if the ticket had no session, `Some(None)` if
    /// the session was removed, and otherwise holds the reason that it was kept.
    fn closed(&mut self, kept: Option<Option<String>>) -> Result<()> {
        self.follow()?;
        if self.count(&[TicketInputState::Sent])? > 0 {
            // A message has no verdict yet. A later pass closes the ticket.
            return Ok(());
        }
        let mut unsent = self.inputs(&[TicketInputState::Held, TicketInputState::Due])?;
        unsent.retain(|input| {
            !matches!(input.kind, TicketInputKind::Opening | TicketInputKind::Check)
        });
        if let Some(tries) = unsent.iter().map(|input| input.tries).max() {
            self.give_up(unsent, tries, LossKind::NeverSeen, Cause::Closed)?;
        }
        for input in
            self.inputs(&[TicketInputState::Held, TicketInputState::Due, TicketInputState::Lost])?
        {
            self.source_tx.update_input(&TicketInput { state: TicketInputState::Done, ..input })?;
        }
        self.ticket.stage = TicketStage::Closed;
        if let Some(refusal) = &kept {
            self.say(self.ticket.number, comments::closed(refusal.is_some()))?;
        }
        self.log(
            EventKind::TicketClose,
            EventOutcome::Closed,
            EventOutcome::Closed,
            kept.flatten().as_deref().unwrap_or("no session or worktree is left"),
        )
    }
}
