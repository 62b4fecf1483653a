//! The prompts that a ticket's agent gets. ackmux's own words come first, and text that a stranger
//! may have written is marked as data.

use regex::Captures;
use serde::{Deserialize, Serialize};

use super::{StartRequest, TicketPolicy, TrackerEvent, TrackerEventKind};
use crate::config::PLACEHOLDER;
use crate::model::text::as_data;
use crate::model::{Ticket, TicketKind};

const DEFAULT_TASK: &str = "Do what the ticket asks, as far as it is a change to this repository. Commit \
    your work on that branch, push it, and open a pull request from it.";
/// A check's output is cut at this length, because it can be megabytes. The check's link has the
/// rest.
const MAX_CHECK_CHARS: usize = 4_000;
const MAX_CHECKS: usize = 20;

#[derive(Serialize, Deserialize)]
pub struct FailedCheck {
    pub name: String,
    pub link: String,
    pub output: String,
}

fn how_to_answer(post_answers: bool) -> &'static str {
    match post_answers {
        true => "Your final answer is posted there.",
        false => "To answer there, run `ackmux reply TEXT`.",
    }
}

pub fn opening(ticket: &Ticket, request: &StartRequest, policy: &TicketPolicy) -> String {
    let Ticket { url, branch, .. } = ticket;
    let text = as_data("ticket's text", &format!("{}\n\n{}", request.title, request.body));
    let template = policy.prompt.as_deref().unwrap_or(DEFAULT_TASK);
    let last = if template.contains("{ticket}") { "" } else { &text };
    let task = PLACEHOLDER.replace_all(template, |found: &Captures| match &found[1] {
        "item" => ticket.name(),
        "repo" => ticket.project.split_once(':').unwrap_or_default().1.to_owned(),
        "number" => ticket.number.to_string(),
        "url" => url.to_string(),
        "branch" => branch.clone(),
        _ => text.clone(),
    });
    format!(
        "[ackmux] {} has given you the ticket {} ({url}). You are in a git worktree of your own, on \
         the branch {branch}. Comments on the ticket and on that branch's pull request will follow \
         as messages. {} `ackmux reply TEXT` posts at any time.\n\n{task}\n\n{last}",
        request.by,
        ticket.name(),
        if policy.post_answers {
            "Each turn's final answer is posted on the ticket."
        } else {
            "Your answers are not posted."
        },
    )
}

/// The prompt for a comment, a review or failed checks. `body` is the author's text without any
/// command.
pub fn for_event(ticket: &Ticket, event: &TrackerEvent, body: &str, post_answers: bool) -> String {
    let (link, answer) = (&event.link, how_to_answer(post_answers));
    let thread = match event.thread {
        number if number == ticket.issue_thread() && ticket.kind == TicketKind::Issue => {
            format!("ticket #{number}")
        }
        number => format!("pull request #{number}"),
    };
    match &event.said {
        TrackerEventKind::Comment { author, place, .. } => {
            let place = match place {
                Some((file, Some(line))) => format!("{file:?}, line {line}, in "),
                Some((file, None)) => format!("{file:?} in "),
                None => String::new(),
            };
            format!(
                "[ackmux] {author} has commented on {place}{thread} ({link}). {answer}\n\n{body}"
            )
        }
        TrackerEventKind::Review { author, verdict, .. } => {
            format!(
                "[ackmux] {author} has reviewed {thread}: {verdict} ({link}). {answer}\n\n{body}"
            )
        }
        TrackerEventKind::Checks { commit, failed } => {
            let describe = |FailedCheck { name, link, output }: &FailedCheck| {
                let shown: String = output.chars().take(MAX_CHECK_CHARS).collect();
                let cut =
                    if shown.len() < output.len() { "\n[the rest is at its link]" } else { "" };
                format!("{name} ({link})\n{shown}{cut}")
            };
            let all: Vec<_> = failed.iter().take(MAX_CHECKS).map(describe).collect();
            format!(
                "[ackmux] {} check(s) have failed on commit {commit} of {thread} ({link}); others \
                 may still be running. Find the cause, and fix it. {answer}\n\n{}",
                failed.len(),
                as_data("output", &all.join("\n\n"))
            )
        }
    }
}
