//! What people and agents on this machine ask of tickets.

use std::path::Path;

use super::tx::TicketTx;
use super::{Tickets, comments, status_commands};
use crate::model::{
    ErrorKind, EventKind, Message, MessageId, NamedSession, Priority, RequestId, Result,
    TicketInput, TicketInputState, TicketStage,
};

impl Tickets {
    /// The ticket in whose worktree `folder` is, or else whose agent has that mark.
    pub fn at(&self, folder: &Path, mark: Option<&str>) -> Result<String> {
        let (settings, mut named_sessions) =
            (self.sessions.context().settings(), self.sessions.store().named_sessions()?);
        named_sessions.retain(|named_session| self.desk_of(&named_session.name).is_ok());
        let inside = named_sessions.iter().find(|named_session| {
            named_session.worktree().is_some_and(|worktree| folder.starts_with(&worktree.path))
        });
        // Tools that run in a shared server have the mark of whichever agent started it.
        let own_tools = |named_session: &NamedSession, profile: &str| {
            let live = named_session.session.and_then(|id| self.sessions.watcher.get(id));
            settings.profiles.get(profile).is_ok_and(|profile| profile.launch.shared.is_none())
                || live.is_some_and(|agent| {
                    agent.transcript().is_some_and(|records| records.turns_run_in_pane())
                })
        };
        let marked = named_sessions.iter().find(|named_session| {
            mark == Some(&named_session.tag())
                && named_session
                    .site
                    .as_ref()
                    .is_some_and(|site| own_tools(named_session, &site.profile))
        });
        inside.or(marked).map(|named_session| named_session.name.clone()).ok_or_else(|| {
            ErrorKind::NotFound
                .because("this folder is not in the worktree of a ticket")
                .hint(format!("name a ticket with --to; {} lists the tickets", status_commands()))
        })
    }

    /// Stores the agent's words for posting, once for each token.
    pub fn reply(&self, name: &str, token: &RequestId, text: &str) -> Result<()> {
        let (desk, number) = self.desk_of(name)?;
        desk.amend(number, |ticket_tx| {
            comments::answer(None, text, desk.policy.tracker.max_comment_bytes)
                .into_iter()
                .enumerate()
                .try_for_each(|(at, part)| {
                    ticket_tx.post(
                        Some(&format!("reply:{token}:{at}")),
                        Priority::Usual,
                        ticket_tx.ticket.thread,
                        part,
                    )
                })
        })
    }

    pub fn is_posted(&self, name: &str, token: &RequestId) -> Result<bool> {
        let (desk, _) = self.desk_of(name)?;
        Ok(desk.source_tx(|source_tx| source_tx.unposted(&format!("reply:{token}:")))? == 0)
    }

    /// Makes due again what the agent certainly never saw, on one ticket or on all that are open.
    pub fn replay(&self, name: Option<&str>) -> Result<Vec<(String, TicketInput)>> {
        let mut replayed = Vec::new();
        for desk in self.desks() {
            desk.source_tx(|source_tx| {
                let mut tickets = source_tx.tickets()?;
                tickets.retain(|ticket| {
                    ticket.stage.is_open() && name.is_none_or(|name| name == ticket.name())
                });
                for ticket in tickets {
                    let name = ticket.name();
                    let lost = TicketTx::open(&desk, source_tx, ticket, TicketTx::replay)?;
                    replayed.extend(lost.into_iter().map(|remark| (name.clone(), remark)));
                }
                Ok(())
            })?;
        }
        Ok(replayed)
    }

    /// Stores `message` as one more try of the remark whose message `of` was.
    pub fn resend(&self, name: &str, of: &MessageId, message: &Message) -> Result<MessageId> {
        let (desk, number) = self.desk_of(name)?;
        let id = desk.amend(number, |ticket_tx| {
            let mut given_up = ticket_tx.remarks(&[TicketInputState::Lost, TicketInputState::Doubtful])?.into_iter();
            let remark = given_up.find(|remark| remark.message.as_ref() == Some(of)).ok_or_else(|| {
                ErrorKind::Refused
                    .because(format!("message {of} is not the last try of a comment that {name} has given up on"))
                    .hint(format!("`{}` shows the ticket's state", desk.policy.tracker.status_command))
            })?;
            ticket_tx.send_as(TicketInput { tries: 0, ..remark }, message)
        })?;
        self.sessions.wake(message.session);
        Ok(id)
    }
}

impl TicketTx<'_> {
    fn replay(&mut self) -> Result<Vec<TicketInput>> {
        let lost = self.remarks(&[TicketInputState::Lost])?;
        for remark in &lost {
            self.log(EventKind::TicketComment, "stored", "replayed", &remark.link)?;
            self.renew(remark.clone())?;
        }
        if self.ticket.stage == TicketStage::Failed {
            self.wake();
        }
        Ok(lost)
    }
}
