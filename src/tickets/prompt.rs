//! The prompts that a ticket's agent gets. ackmux's own words come first, and text that a stranger
//! may have written is marked as data.

use regex::Captures;

use super::{
    CommentContext, FailedCheck, FileVersion, StartRequest, TrackerEvent, TrackerEventKind,
};
use crate::config::{PLACEHOLDER, TrackedRepo};
use crate::model::text::{as_data, quoted};
use crate::model::{Thread, Ticket, TicketKind};

/// A check's output and its log are each cut at this length, because they can be megabytes. The check's
/// link has the rest.
const MAX_CHECK_BYTES: usize = 4_000;
const MAX_CHECKS: usize = 20;
/// The hunk and each earlier comment that go with a comment are cut at this length.
const MAX_QUOTE_BYTES: usize = 2_000;

/// An agent may be able to post as an allowed user. Its post would then come back to it as a comment.
const NO_OTHER_POSTS: &str = "Post no comment in any other way.";

fn how_to_answer(post_answers: bool) -> String {
    let how = match post_answers {
        true => "Your final answer is posted there.",
        false => "To answer there, run `ackmux reply TEXT`.",
    };
    format!("{how} {NO_OTHER_POSTS}")
}

pub fn opening(ticket: &Ticket, request: &StartRequest, tracked: &TrackedRepo) -> String {
    let (Ticket { url, branch, .. }, name) = (ticket, ticket.name());
    let (settings, pull) = (&tracked.settings, tracked.repo.tracker.pull_request());
    let text = as_data("ticket's text", &format!("{}\n\n{}", request.title, request.body));
    let usual_task = format!(
        "Do what the ticket asks, as far as it is a change to this repository. Commit your work on that \
         branch. Then run `ackmux pr {}`, which pushes the branch and opens a {pull} from it.",
        quoted(&name)
    );
    let template = settings.prompt.as_deref().unwrap_or(&usual_task);
    let last = if template.contains("{ticket}") { "" } else { &text };
    let task = PLACEHOLDER.replace_all(template, |found: &Captures| match &found[1] {
        "item" => name.clone(),
        "repo" => tracked.repo.to_string(),
        "number" => ticket.number.number().to_string(),
        "url" => url.to_string(),
        "branch" => branch.clone(),
        _ => text.clone(),
    });
    format!(
        "[ackmux] {} has given you the ticket {name} ({url}). You are in a git worktree of your own, on \
         the branch {branch}. Comments on the ticket and on that branch's {pull} will follow as \
         messages. {} `ackmux reply TEXT` posts at any time. {NO_OTHER_POSTS}\n\n{task}\n\n{last}",
        request.by,
        if settings.post_answers {
            "Each turn's final answer is posted on the ticket."
        } else {
            "Your answers are not posted."
        },
    )
}

/// The prompt for a comment, a review or failed checks. `body` is the author's text without any
/// command.
pub fn for_event(
    ticket: &Ticket,
    event: &TrackerEvent,
    body: &str,
    tracked: &TrackedRepo,
) -> String {
    let (link, answer) = (&event.link, how_to_answer(tracked.settings.post_answers));
    let thread = match event.thread {
        number if number == ticket.number && ticket.kind == TicketKind::Issue => {
            format!("ticket {number}")
        }
        number => format!("{} {number}", tracked.repo.tracker.pull_request()),
    };
    match &event.kind {
        TrackerEventKind::Comment { author, place, context, .. } => {
            let place = match place {
                Some((file, line)) => {
                    describe_place(file, *line, context, latest_commit(ticket, event.thread))
                }
                None => String::new(),
            };
            let quotes = quotes(context, author);
            format!(
                "[ackmux] {author} has commented on {place}{thread} ({link}). {answer}\n\n{quotes}{body}"
            )
        }
        TrackerEventKind::Review { author, verdict, .. } => {
            format!(
                "[ackmux] {author} has reviewed {thread}: {verdict} ({link}). {answer}\n\n{body}"
            )
        }
        TrackerEventKind::Checks { commit, failed } => {
            let all: Vec<_> = failed.iter().take(MAX_CHECKS).map(describe_check).collect();
            format!(
                "[ackmux] {} check(s) have failed on commit {commit} of {thread} ({link}); others \
                 may still be running. Find the cause, and fix it. {answer}\n\n{}",
                failed.len(),
                as_data("output", &all.join("\n\n"))
            )
        }
    }
}

fn latest_commit(ticket: &Ticket, pull: Thread) -> Option<&str> {
    ticket.pulls.iter().find(|linked| linked.number == pull).map(|linked| &*linked.commit)
}

fn describe_place(
    file: &str,
    line: Option<u64>,
    context: &CommentContext,
    latest: Option<&str>,
) -> String {
    let lines = match (context.first_line, line) {
        (_, None) => return format!("{file:?} in "),
        (Some(first), Some(last)) if first < last => format!("lines {first} to {last}"),
        (_, Some(line)) => format!("line {line}"),
    };
    let version = match &context.version {
        FileVersion::Latest => "",
        FileVersion::Commit(commit) if Some(&**commit) == latest => "",
        FileVersion::Base => " of the old text, before the change",
        FileVersion::Outdated | FileVersion::Commit(_) => {
            " of an earlier commit, which may be outdated"
        }
    };
    format!("{file:?}, {lines}{version}, in ")
}

/// The code and the earlier comments that a comment is about, and then the words that introduce it.
fn quotes(context: &CommentContext, author: &str) -> String {
    let hunk = context.hunk.as_deref().filter(|hunk| !hunk.is_empty());
    let hunk =
        hunk.map(|hunk| format!("The diff, up to that line:\n{}", end_of(hunk, MAX_QUOTE_BYTES)));
    let earlier = context.earlier.iter().map(|quote| {
        format!(
            "Earlier in this discussion, {} wrote:\n{}",
            quote.author,
            start_of(&quote.body, MAX_QUOTE_BYTES)
        )
    });
    let parts: Vec<_> = hunk.into_iter().chain(earlier).collect();
    if parts.is_empty() {
        return String::new();
    }
    format!("{}\n\n{author} writes:\n\n", as_data("comment's context", &parts.join("\n\n")))
}

fn describe_check(FailedCheck { name, link, output, log }: &FailedCheck) -> String {
    let mut text = format!("{name} ({link})\n{}", start_of(output.trim_end(), MAX_CHECK_BYTES));
    if !log.trim().is_empty() {
        text += &format!("\nThe end of its log:\n{}", end_of(log.trim_end(), MAX_CHECK_BYTES));
    }
    text
}

fn start_of(text: &str, max_bytes: usize) -> String {
    let shown = &text[..text.floor_char_boundary(max_bytes)];
    format!("{shown}{}", if shown.len() < text.len() { "\n[the rest is at its link]" } else { "" })
}

fn end_of(text: &str, max_bytes: usize) -> String {
    let shown = &text[text.ceil_char_boundary(text.len().saturating_sub(max_bytes))..];
    format!("{}{shown}", if shown.len() < text.len() { "[…]" } else { "" })
}
