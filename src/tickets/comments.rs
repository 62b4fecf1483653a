//! The Markdown of the comments that ackmux posts on a ticket.

use pulldown_cmark::{Event, Parser, Tag, TagEnd};
use url::Url;

use crate::model::text::{printable, quoted};
use crate::model::{Dialog, Notice, NoticeKind, Reason, SessionState, Ticket, TicketStage};

const MAX_LINKS: usize = 100;

pub const PAUSED: &str =
    "Paused. New comments are held until `/ackmux resume`; the agent continues its current work.";
pub const STOPPING: &str = "Stopping the agent. Its worktree and its conversation stay, and new comments are held until `/ackmux resume`.";
pub const EDITED: &str =
    "That command was not run, because its comment has been edited. Post it as a new comment.";
pub const HELP: &str = "Nothing was run or passed on. The commands are `/ackmux pause`, `/ackmux resume`, `/ackmux stop` and `/ackmux status`, alone on a comment's first line.";

/// What is known about an input that ackmux has given up on.
#[derive(Clone, Copy, PartialEq)]
pub enum LossKind {
    NeverSeen,
    MaybeSeen,
}

/// Why ackmux has given up on an input.
#[derive(Clone, Copy)]
pub enum Cause {
    Delivery(Reason),
    Cancelled,
    NoStart,
    Closed,
    TooLong,
}

impl Cause {
    pub fn describe(self) -> &'static str {
        match self {
            Self::Delivery(reason) => reason.describe(),
            Self::Cancelled => "it was cancelled on the agent's machine",
            Self::NoStart => "the agent could not be started",
            Self::Closed => "the ticket was closed first, or lost its label",
            Self::TooLong => "it is longer than a message can be",
        }
    }
}

/// The comment for inputs that ackmux has given up on. It holds only links, so that nothing a
/// commenter wrote is posted again under the token's login.
pub fn gave_up(links: &[Url], tries: u32, loss: LossKind, cause: Cause) -> String {
    let (headline, seen) = match loss {
        LossKind::NeverSeen => ("Not delivered.", "The agent never saw"),
        LossKind::MaybeSeen => ("Delivery not confirmed.", "The agent may not have seen"),
    };
    let what = match links {
        [] => format!("**{headline}** Nothing has reached the agent."),
        [link] => format!("**{headline}** {seen} {link}"),
        _ => {
            let rows: String =
                links.iter().take(MAX_LINKS).map(|link| format!("\n- {link}")).collect();
            let more = links.len().saturating_sub(MAX_LINKS);
            let more =
                if more > 0 { format!("\n- and the {more} after these") } else { String::new() };
            format!("**{headline}** {seen} these:{rows}{more}")
        }
    };
    let tries = match tries {
        0 => "before a first try".to_owned(),
        1 => "after 1 try".to_owned(),
        _ => format!("after {tries} tries"),
    };
    let again = match (cause, loss) {
        (Cause::Closed, _) => "Open and label the ticket, then post it again.",
        (Cause::NoStart, _) => {
            "Fix that, then comment `/ackmux resume`. Post again any comment that is linked above."
        }
        (_, LossKind::NeverSeen) => "To have it delivered, post it again.",
        (_, LossKind::MaybeSeen) => {
            "It may still have arrived, so check what the agent is doing before you post it again."
        }
    };
    format!(
        "{what}\n\nackmux gave up {tries}: {}. {again} On the agent's machine, check \
         `ackmux list`, and look in `ackmux events`.",
        cause.describe()
    )
}

/// Wraps text in a code block whose fence is longer than any run of backticks in the text.
fn fenced(language: &str, text: &str) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}{language}\n{}\n{fence}", printable(text))
}

pub fn started(ticket: &Ticket, agent: &str, tmux: Option<String>) -> String {
    let name = ticket.name();
    let mut lines = vec![format!("ackmux attach {}", quoted(&name))];
    lines.extend(tmux);
    let read_only: Vec<_> = lines.iter().map(|line| format!("{line} -r")).collect();
    format!(
        "An agent ({agent}) has started on the branch `{}`. A comment gets 👀 when it is stored, and \
         🚀 when the agent has it. `/ackmux pause`, `resume`, `stop` and `status` control it.\n\n\
         To join it, on its machine:\n\n{}\n\nTo watch it, read-only:\n\n{}",
        ticket.branch,
        fenced("sh", &lines.join("\n")),
        fenced("sh", &read_only.join("\n")),
    )
}

pub fn waiting(max: usize) -> String {
    format!(
        "This ticket is waiting its turn: this repository runs {max} agent(s) at a time. Comments are kept for it."
    )
}

pub fn refused(why: &str) -> String {
    format!(
        "No agent was started: {why}. Check the ticket's text, then remove the label and add it again. Comments from before that will not reach the agent."
    )
}

pub fn capped(max: usize) -> String {
    format!(
        "Paused after more than {max} rounds of comment and answer in an hour, in case two programs are answering each other. Comments are held until `/ackmux resume`."
    )
}

pub fn resumed(held: usize) -> String {
    format!("Resumed. {held} held comment(s) now go to the agent.")
}

pub fn closed(kept: bool) -> String {
    let worktree = if kept {
        "is kept, since it may hold work"
    } else {
        "held nothing that is not pushed, and has been removed"
    };
    format!(
        "The agent has been stopped, because the ticket was closed or has lost its label. Its worktree {worktree}."
    )
}

pub fn not_passed_on(link: &Url, why: &str) -> String {
    format!("{link} was not passed on to the agent: {why}. Post it again as a new comment.")
}

pub fn arrived(link: &Url, late: bool) -> String {
    match late {
        true => format!("🚀 The agent has received {link} after all. Do not post it again."),
        false => format!("🚀 The agent has received {link}"),
    }
}

pub fn submitted_without_proof(link: &Url) -> String {
    format!(
        "{link} was typed and submitted, but the agent keeps no record that proves its arrival."
    )
}

pub fn status(ticket: &Ticket, agent: Option<SessionState>, pending: u32, lost: u32) -> String {
    let state = match (ticket.stage, agent) {
        (_, Some(state)) => &format!("The agent is `{state}`"),
        (TicketStage::Waiting, _) => "This ticket is waiting its turn",
        (TicketStage::Starting, _) => "The agent is starting",
        (TicketStage::Failed, _) => "The agent could not be started",
        (TicketStage::Active, _) => "The agent is not running",
        _ => "The agent is stopped",
    };
    let paused = if ticket.paused { ", and comments are paused" } else { "" };
    format!("{state}{paused}. Messages on their way: {pending}. Given up on: {lost}.")
}

pub fn dialog(name: &str, dialog: &Dialog, max_bytes: usize) -> String {
    let options: String =
        dialog.options.iter().map(|option| format!("\n- {}", option.label)).collect();
    let asked = if dialog.detail.contains(&dialog.question) { "" } else { &dialog.question };
    let text = format!("{}\n{asked}{options}", dialog.detail);
    let name = quoted(name);
    format!(
        "The agent is waiting for a person:\n\n{}\n\nA comment cannot answer this. On its machine, \
         run `ackmux answer {name} LABEL` or `ackmux attach {name}`.",
        fenced("text", text[..text.floor_char_boundary(max_bytes / 4)].trim())
    )
}

/// The comment for a notice, or `None` if the ticket learns of that kind of notice in another way.
pub fn trouble(link: &Url, notice: &Notice) -> Option<String> {
    let why = notice.detail.as_deref().unwrap_or(notice.reason.map_or("", Reason::describe));
    let news = match (notice.kind, notice.reason) {
        (NoticeKind::Stuck, Some(Reason::Stopped)) => {
            format!("{link} is waiting, because {why}. `/ackmux resume` starts it again.")
        }
        (NoticeKind::Stuck, _) => {
            format!("{link} is waiting for a person, because {why}. Do not post it again.")
        }
        (NoticeKind::Stalled, _) => {
            format!("The agent shows no progress on {link} ({why}). Do not post it again.")
        }
        (NoticeKind::TurnInterrupted, _) => {
            format!("The agent received {link} but was interrupted before it answered.")
        }
        (NoticeKind::TurnError, _) => {
            format!("The agent received {link} but its turn ended in an error.")
        }
        _ => return None,
    };
    Some(format!("{news} On its machine, `ackmux explain {}` says more.", quoted(&notice.session)))
}

/// The agent's answer as comments, each with a heading and about `max_bytes` of the text at most.
pub fn answer(to: Option<&Url>, text: &str, max_bytes: usize) -> Vec<String> {
    let text = printable(text);
    let (mut rest, mut parts) = (&*text, Vec::new());
    while !rest.is_empty() {
        // Leave room for the character that `without_mentions` may add after each `@`.
        let ats = rest[..rest.floor_char_boundary(max_bytes)].matches('@').count();
        let max = rest.floor_char_boundary(max_bytes - ats / 2);
        let line_end = rest[..max].rfind('\n').filter(|&at| max < rest.len() && at > max / 2);
        let part;
        (part, rest) = rest.split_at(line_end.map_or(max, |at| at + 1));
        parts.push(part);
    }
    let heading =
        to.map_or("From the agent".to_owned(), |link| format!("The agent's answer to {link}"));
    let number = |at: usize| {
        if parts.len() > 1 { format!(" ({} of {})", at + 1, parts.len()) } else { String::new() }
    };
    parts
        .iter()
        .enumerate()
        .map(|(at, part)| format!("{heading}{}\n\n{}", number(at), without_mentions(part)))
        .collect()
}

/// Puts an invisible character into each `@name` outside code, so that the text notifies no person
/// or team.
fn without_mentions(text: &str) -> String {
    let mut code = Vec::new();
    let mut in_block = false;
    for (event, range) in Parser::new(text).into_offset_iter() {
        match event {
            Event::Start(Tag::CodeBlock(_)) => in_block = true,
            Event::End(TagEnd::CodeBlock) => in_block = false,
            Event::Code(_) => code.push(range),
            Event::Text(_) if in_block => code.push(range),
            _ => {}
        }
    }
    let mut code = code.into_iter().peekable();
    let (mut quiet, mut before) = (String::new(), ' ');
    for (at, c) in text.char_indices() {
        while code.next_if(|range| range.end <= at).is_some() {}
        quiet.push(c);
        let in_code = code.peek().is_some_and(|range| range.contains(&at));
        let starts_name =
            c == '@' && text[at + 1..].starts_with(|c: char| c.is_ascii_alphanumeric());
        if starts_name && !in_code && !before.is_ascii_alphanumeric() && before != '/' {
            quiet.push('\u{2060}');
        }
        before = c;
    }
    quiet
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_answer_calls_nobody_and_keeps_its_code() {
        let text = "@octo/team a@b.example `@x`\n\n```\n@y\n```\n(@z)";
        assert_eq!(
            without_mentions(text),
            "@\u{2060}octo/team a@b.example `@x`\n\n```\n@y\n```\n(@\u{2060}z)"
        );
    }

    #[test]
    fn a_long_answer_is_split_and_loses_nothing() {
        let text = format!("{}\n{}", "é".repeat(20_000), "🚀".repeat(40_000));
        let parts = answer(None, &text, 60_000);
        assert!(parts.iter().all(|part| part.len() < 65_000));
        let bodies = parts.iter().map(|part| part.split_once("\n\n").unwrap().1);
        assert_eq!(bodies.collect::<String>(), text);
    }

    #[test]
    fn text_cannot_leave_its_fence() {
        assert_eq!(fenced("", "a\n```\n@b"), "````\na\n```\n@b\n````");
    }
}
