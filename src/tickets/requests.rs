//! Requests about tickets from people and agents on this machine: reply, replay and resend.

use std::path::Path;

use super::tx::TicketTx;
use super::{MAX_COMMENT_BYTES, Tickets, comments};
use crate::model::{
    ErrorKind, EventKind, EventOutcome, Message, MessageId, NamedSession, Priority, RequestId,
    Result, TicketInput, TicketInputState, TicketStage,
};

impl Tickets {
    /// The name of the ticket whose worktree contains `folder`, or else of the ticket whose session
    /// has the tag `mark`.
    pub fn name_for_caller(&self, folder: &Path, mark: Option<&str>) -> Result<String> {
        let (settings, mut named_sessions) =
            (self.context.settings(), self.context.store.named_sessions()?);
        let ticket_name = |named_session: &NamedSession| {
            let open = self.context.store.open_ticket_of(&named_session.token).ok().flatten();
            open.map_or_else(|| named_session.name.clone(), |ticket| ticket.name())
        };
        named_sessions.retain(|named_session| self.runner_of(&ticket_name(named_session)).is_ok());
        let inside = named_sessions.iter().find(|named_session| {
            named_session.worktree().is_some_and(|worktree| folder.starts_with(&worktree.path))
        });
        // The tag counts only if the agent runs its own tools. Tools that run in a shared server
        // inherit the tag of whichever agent started that server.
        let own_tools = |named_session: &NamedSession, profile: &str| {
            let live = named_session.session.and_then(|id| self.watcher.get(id));
            settings.profiles.get(profile).is_ok_and(|profile| profile.launch.shared.is_none())
                || live.is_some_and(|agent| {
                    agent.transcript().is_some_and(|records| records.turns_run_in_pane())
                })
        };
        let marked = named_sessions.iter().find(|named_session| {
            mark == Some(&named_session.process_tag())
                && named_session
                    .site
                    .as_ref()
                    .is_some_and(|site| own_tools(named_session, &site.profile))
        });
        inside.or(marked).map(ticket_name).ok_or_else(|| {
            ErrorKind::NotFound
                .because("this folder is not in the worktree of a ticket")
                .hint("name a ticket with --to; `ackmux tickets` lists the tickets")
        })
    }

    /// Queues an agent's text as comments on the ticket. A repeat with the same token is ignored.
    pub fn reply(&self, name: &str, token: &RequestId, text: &str) -> Result<()> {
        let (runner, number) = self.runner_of(name)?;
        runner.update_ticket(number, |ticket_tx| {
            comments::answer(None, text, MAX_COMMENT_BYTES).into_iter().enumerate().try_for_each(
                |(at, part)| {
                    ticket_tx.post(
                        Some(&format!("reply:{token}:{at}")),
                        Priority::Normal,
                        ticket_tx.ticket.thread,
                        part,
                    )
                },
            )
        })
    }

    pub fn is_posted(&self, name: &str, token: &RequestId) -> Result<bool> {
        let (runner, _) = self.runner_of(name)?;
        Ok(runner.source_tx(|source_tx| source_tx.unposted(&format!("reply:{token}:")))? == 0)
    }

    /// Requeues the inputs that certainly never reached the agent, on the named ticket or on all
    /// open tickets.
    pub fn replay(&self, name: Option<&str>) -> Result<Vec<(String, TicketInput)>> {
        let mut replayed = Vec::new();
        for runner in self.runners() {
            runner.source_tx(|source_tx| {
                let mut tickets = source_tx.tickets()?;
                tickets.retain(|ticket| {
                    ticket.stage.is_open() && name.is_none_or(|name| name == ticket.name())
                });
                for ticket in tickets {
                    let name = ticket.name();
                    let lost = TicketTx::open(&runner, source_tx, ticket, TicketTx::replay)?;
                    replayed.extend(lost.into_iter().map(|input| (name.clone(), input)));
                }
                Ok(())
            })?;
        }
        Ok(replayed)
    }

    /// Queues `message` as a new try of the input whose last message was `of`.
    pub fn resend(&self, name: &str, of: &MessageId, message: &Message) -> Result<MessageId> {
        let (runner, number) = self.runner_of(name)?;
        let id = runner.update_ticket(number, |ticket_tx| {
            let mut given_up = ticket_tx.inputs(&[TicketInputState::Lost, TicketInputState::Doubtful])?.into_iter();
            let input = given_up.find(|input| input.message.as_ref() == Some(of)).ok_or_else(|| {
                ErrorKind::Refused
                    .because(format!("message {of} is not the last try of a comment that {name} has given up on"))
                    .hint("`ackmux tickets` shows the ticket's state")
            })?;
            ticket_tx.send_as(TicketInput { tries: 0, ..input }, message)
        })?;
        self.dispatcher.wake(message.session);
        Ok(id)
    }
}

impl TicketTx<'_> {
    fn replay(&mut self) -> Result<Vec<TicketInput>> {
        let lost = self.inputs(&[TicketInputState::Lost])?;
        for input in &lost {
            self.log(
                EventKind::TicketComment,
                EventOutcome::Stored,
                EventOutcome::Replayed,
                &input.link,
            )?;
            self.requeue(input.clone())?;
        }
        if self.ticket.stage == TicketStage::Failed {
            self.request_agent();
        }
        Ok(lost)
    }
}
