//! What a tracker tells its desk. Each call is one transaction, and harmless to repeat.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use url::Url;

use super::case::Case;
use super::command::{self, Command};
use super::prompt::{self, FailedCheck};
use super::{Desk, outbox, words};
use crate::model::{
    Deed, EventKind, Fate, Pull, Reaction, Remark, RemarkKind, Result, Stage, Ticket, Token,
    Urgency, digest,
};
use crate::store::Happening;

/// Someone who may has asked for an agent on a ticket.
pub struct Approval {
    /// Names this very request.
    pub key: String,
    pub number: u64,
    pub url: Url,
    pub anchor: Option<String>,
    /// Other spellings of its name.
    pub aliases: Vec<String>,
    pub by: String,
    pub since: Timestamp,
    pub title: String,
    pub body: String,
}

#[derive(Serialize, Deserialize)]
pub struct Heard {
    pub key: String,
    pub thread: u64,
    pub at: Timestamp,
    pub link: Url,
    pub anchor: Option<String>,
    pub said: Said,
    /// Set where the words may have been edited: the tracker's id, by which to ask who did that.
    #[serde(default)]
    pub edit_lookup_id: Option<String>,
}

/// Whether words may steer an agent.
pub enum CommentPermission {
    Allowed,
    AuthorMayNotSteer,
    /// Their author may steer, and the user of this name, who has edited them, may not.
    EditorMayNotSteer(String),
    EditorUnknown,
    Deleted,
}

#[derive(Serialize, Deserialize)]
pub enum Said {
    Comment { author: String, body: String, edited: bool, place: Option<(String, Option<u64>)> },
    Review { author: String, body: String, verdict: String },
    Checks { commit: String, failed: Vec<FailedCheck> },
}

impl Said {
    /// Who wrote it and what, unless a machine did.
    pub fn words(&self) -> Option<(&str, &str)> {
        match self {
            Self::Comment { author, body, .. } | Self::Review { author, body, .. } => {
                Some((author, body))
            }
            Self::Checks { .. } => None,
        }
    }
}

impl Desk {
    pub fn claim(&self, approval: Approval) -> Result<()> {
        let Approval { number, since, .. } = approval;
        let project = &self.policy.project;
        self.docket(|docket| {
            if docket.knows(&approval.key)? {
                return Ok(());
            }
            let ticket = docket.ticket(number)?.unwrap_or_else(|| Ticket {
                project: project.clone(),
                number,
                url: approval.url.clone(),
                // Two projects may share a clone.
                branch: format!("ackmux/issue-{number}-{}", digest(project, 2)),
                stage: Stage::Closed,
                since,
                paused: false,
                pulls: Vec::new(),
                token: Token::mint(),
                staffed: false,
                greeted: false,
                failed_starts: 0,
                retry_at: None,
                thread: number,
                asked: None,
                answered: false,
                rounds: Vec::new(),
            });
            Case::open(self, docket, ticket, |case| case.claim(approval))
        })
    }

    /// A request for an agent that is not granted. With `tell`, the ticket is told why.
    pub fn refuse(&self, key: &str, number: u64, why: &str, tell: bool) -> Result<()> {
        self.docket(|docket| {
            docket.pass_over(key)?;
            let refusal = Happening::action(EventKind::TicketClaim, "claimed", "refused", why);
            docket.log(&self.name(number), &refusal)?;
            let deed = Deed::Say { thread: number, body: words::refused(why) };
            if tell { docket.post(number, None, Urgency::Loss, &deed) } else { Ok(()) }
        })
    }

    pub fn close(&self, number: u64, why: &str) -> Result<()> {
        if !self
            .docket(|docket| docket.ticket(number))?
            .is_some_and(|ticket| ticket.stage.is_open())
        {
            return Ok(());
        }
        self.amend(number, |case| {
            case.ticket.stage = Stage::Closing;
            case.log(EventKind::TicketClose, "closed", "closing", why)
        })
    }

    pub fn link(&self, number: u64, pull: Pull, aliases: &[String]) -> Result<()> {
        self.amend(number, |case| {
            let name = case.ticket.name();
            case.docket.alias(&[self.name(pull.number)], &name)?;
            case.ticket.pulls.retain(|known| known.number != pull.number);
            case.ticket.pulls.push(pull);
            case.ticket.pulls.sort_by_key(|pull| pull.number);
            case.docket.alias(aliases, &name)
        })
    }

    /// Those of them that are new, not ours, and on an open ticket.
    pub fn news(&self, heard: Vec<Heard>) -> Result<Vec<Heard>> {
        self.docket(|docket| {
            let mut news = Vec::new();
            for heard in heard {
                let empty = |(_, body): (_, &str)| body.trim().is_empty() || outbox::is_ours(body);
                let open = |ticket: Ticket| ticket.stage.is_open() && heard.at >= ticket.since;
                if !heard.said.words().is_some_and(empty)
                    && docket.ticket_at(heard.thread)?.is_some_and(open)
                    && !docket.knows(&heard.key)?
                {
                    news.push(heard);
                }
            }
            Ok(news)
        })
    }

    /// Stores news, in order, each with whether it may steer.
    pub fn take_in(&self, news: Vec<(Heard, CommentPermission)>) -> Result<()> {
        self.docket(|docket| {
            for (heard, authority) in news {
                if let Some(ticket) = docket.ticket_at(heard.thread)?
                    && !docket.knows(&heard.key)?
                {
                    Case::open(self, docket, ticket, |case| case.take_in(heard, &authority))?;
                }
            }
            Ok(())
        })
    }
}

impl Case<'_> {
    fn claim(&mut self, approval: Approval) -> Result<()> {
        let name = self.ticket.name();
        // What an earlier approval has left unsent is superseded.
        if let Some(earlier) = self
            .docket
            .opening(self.ticket.number)?
            .filter(|earlier| earlier.message.is_none() || earlier.fate == Fate::Lost)
        {
            self.docket.put_remark(&Remark { fate: Fate::Done, ..earlier })?;
        }
        self.wake();
        (self.ticket.since, self.ticket.paused) = (approval.since, false);
        self.docket.alias(
            &[&approval.aliases[..], &[name.clone(), approval.url.to_string()]].concat(),
            &name,
        )?;
        let text = prompt::opening(&self.ticket, &approval, &self.desk.policy);
        let remark = Remark {
            key: approval.key,
            ticket: approval.number,
            thread: approval.number,
            kind: RemarkKind::Opening,
            link: approval.url,
            anchor: approval.anchor,
            fate: Fate::Due,
            tries: 0,
            message: None,
        };
        self.docket.add_remark(&remark, &text)?;
        self.log(
            EventKind::TicketClaim,
            "claimed",
            "claimed",
            format!("{} has asked for that", approval.by),
        )
    }

    fn take_in(&mut self, heard: Heard, authority: &CommentPermission) -> Result<()> {
        let (author, mut body) = heard.said.words().unwrap_or_default();
        let objection = match authority {
            CommentPermission::Allowed => None,
            CommentPermission::AuthorMayNotSteer => Some(format!("{author} may not steer")),
            CommentPermission::EditorMayNotSteer(editor) => {
                Some(format!("it was edited by {editor}, who may not steer"))
            }
            CommentPermission::EditorUnknown => {
                Some("it was edited, and the editor is not known".to_owned())
            }
            CommentPermission::Deleted => Some("it has been deleted".to_owned()),
        };
        if let Some(objection) = objection {
            self.docket.pass_over(&heard.key)?;
            // Its author may steer, and would take it for delivered.
            if matches!(
                authority,
                CommentPermission::EditorMayNotSteer(_) | CommentPermission::EditorUnknown
            ) {
                let body = words::not_passed_on(&heard.link, &objection);
                self.post(None, Urgency::Loss, heard.thread, body)?;
            }
            let why = format!("{}: {objection}", heard.link);
            return self.log(EventKind::TicketComment, "stored", "ignored", why);
        }
        self.react(heard.anchor.as_deref(), Reaction::Stored)?;
        if let Some((command, rest)) = command::parse(body) {
            let edited = matches!(heard.said, Said::Comment { edited: true, .. });
            self.obey(command, edited, author, heard.thread)?;
            if edited || command == Command::Unknown || rest.trim().is_empty() {
                return self.docket.pass_over(&heard.key);
            }
            body = rest;
        }

        self.count_round(heard.thread)?;
        let held =
            self.ticket.paused || matches!(self.ticket.stage, Stage::Stopping | Stage::Stopped);
        let kind = match heard.said {
            Said::Comment { .. } => RemarkKind::Comment,
            Said::Review { .. } => RemarkKind::Review,
            Said::Checks { .. } => RemarkKind::Check,
        };
        if self.ticket.stage == Stage::Failed && !held && kind != RemarkKind::Check {
            self.wake();
        }
        let text = prompt::remark(&self.ticket, &heard, body, self.desk.policy.post_answers);
        self.log(
            EventKind::TicketComment,
            "stored",
            if held { "held" } else { "stored" },
            &heard.link,
        )?;
        let remark = Remark {
            key: heard.key,
            ticket: self.ticket.number,
            thread: heard.thread,
            kind,
            link: heard.link,
            anchor: heard.anchor,
            fate: if held { Fate::Held } else { Fate::Due },
            tries: 0,
            message: None,
        };
        self.docket.add_remark(&remark, &text)
    }

    /// Two programs that answer each other would go on for ever.
    fn count_round(&mut self, thread: u64) -> Result<()> {
        let (now, most) = (Timestamp::now(), self.desk.policy.max_rounds);
        self.ticket
            .rounds
            .retain(|round| now.duration_since(*round) < SignedDuration::from_hours(1));
        if std::mem::take(&mut self.ticket.answered) {
            self.ticket.rounds.push(now);
        }
        if self.ticket.rounds.len() > most && !self.ticket.paused {
            self.ticket.paused = true;
            self.log(
                EventKind::TicketCommand,
                "running",
                "paused",
                format!("over {most} rounds in an hour"),
            )?;
            self.say(thread, words::capped(most))?;
        }
        Ok(())
    }
}
