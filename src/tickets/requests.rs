//! What people and agents on this machine ask of tickets.

use std::path::Path;

use super::case::Case;
use super::{Tickets, words};
use crate::model::{
    Charter, ErrorKind, EventKind, Fate, Message, MessageId, Remark, Result, Stage, Token, Urgency,
};

impl Tickets {
    /// The ticket in whose worktree `folder` is, or else whose agent has that mark.
    pub fn at(&self, folder: &Path, mark: Option<&str>) -> Result<String> {
        let (settings, mut charters) =
            (self.sessions.context().settings(), self.sessions.store().charters()?);
        charters.retain(|charter| self.desk_of(&charter.name).is_ok());
        let inside = charters.iter().find(|charter| {
            charter.worktree().is_some_and(|worktree| folder.starts_with(&worktree.path))
        });
        // Tools that run in a shared server have the mark of whichever agent started it.
        let own_tools = |charter: &Charter, profile: &str| {
            let watched = charter.session.and_then(|id| self.sessions.watcher.get(id));
            settings.profiles.get(profile).is_ok_and(|profile| profile.launch.shared.is_none())
                || watched.is_some_and(|agent| {
                    agent.transcript().is_some_and(|records| records.turns_run_in_pane())
                })
        };
        let marked = charters.iter().find(|charter| {
            mark == Some(&charter.mark())
                && charter.site.as_ref().is_some_and(|site| own_tools(charter, &site.profile))
        });
        inside.or(marked).map(|charter| charter.name.clone()).ok_or_else(|| {
            ErrorKind::NotFound
                .because("this folder is not in the worktree of a ticket")
                .hint("name one with --to; `ackmux github status` lists them")
        })
    }

    /// Stores the agent's words for posting, once for each token.
    pub fn reply(&self, name: &str, token: &Token, text: &str) -> Result<()> {
        let (desk, number) = self.desk_of(name)?;
        desk.amend(number, |case| {
            words::answer(None, text).into_iter().enumerate().try_for_each(|(at, part)| {
                case.post(
                    Some(&format!("reply:{token}:{at}")),
                    Urgency::Usual,
                    case.ticket.thread,
                    part,
                )
            })
        })
    }

    pub fn is_posted(&self, name: &str, token: &Token) -> Result<bool> {
        let (desk, _) = self.desk_of(name)?;
        Ok(desk.docket(|docket| docket.unposted(&format!("reply:{token}:")))? == 0)
    }

    /// Makes due again what the agent certainly never saw, on one ticket or on all that are open.
    pub fn replay(&self, name: Option<&str>) -> Result<Vec<(String, Remark)>> {
        let mut replayed = Vec::new();
        for desk in self.desks() {
            desk.docket(|docket| {
                let mut tickets = docket.tickets()?;
                tickets.retain(|ticket| {
                    ticket.stage.is_open() && name.is_none_or(|name| name == ticket.name())
                });
                for ticket in tickets {
                    let name = ticket.name();
                    let lost = Case::open(&desk, docket, ticket, Case::replay)?;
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
        let id = desk.amend(number, |case| {
            let mut given_up = case.remarks(&[Fate::Lost, Fate::Doubtful])?.into_iter();
            let remark = given_up.find(|remark| remark.message.as_ref() == Some(of)).ok_or_else(|| {
                ErrorKind::Refused
                    .because(format!("message {of} is not the last try of a comment that {name} has given up on"))
                    .hint("`ackmux github status` shows how the ticket stands")
            })?;
            case.send_as(Remark { tries: 0, ..remark }, message)
        })?;
        self.sessions.wake(message.session);
        Ok(id)
    }
}

impl Case<'_> {
    fn replay(&mut self) -> Result<Vec<Remark>> {
        let lost = self.remarks(&[Fate::Lost])?;
        for remark in &lost {
            self.log(EventKind::TicketComment, "stored", "replayed", &remark.link)?;
            self.renew(remark.clone())?;
        }
        if self.ticket.stage == Stage::Failed {
            self.wake();
        }
        Ok(lost)
    }
}
