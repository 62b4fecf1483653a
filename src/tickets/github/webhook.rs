//! The events that GitHub sends to a webhook.

use serde::Deserialize;

use super::wire::{Comment, Review};
use crate::model::Thread;
use crate::tickets::TrackerEvent;

/// The events that can change a ticket, as the header `X-GitHub-Event` names them.
pub const EVENTS: &[&str] = &[
    "issues",
    "issue_comment",
    "pull_request",
    "pull_request_review",
    "pull_request_review_comment",
    "check_run",
    "check_suite",
    "workflow_run",
    "status",
];

#[derive(Deserialize)]
struct Payload {
    action: Option<Action>,
    comment: Option<Comment>,
    review: Option<Review>,
    pull_request: Option<Numbered>,
}

#[derive(PartialEq, Deserialize)]
enum Action {
    #[serde(rename = "created", alias = "submitted")]
    Created,
    #[serde(other)]
    Other,
}

#[derive(Deserialize)]
struct Numbered {
    number: u64,
}

/// The new comment or review in a webhook's body, if it has one. GitHub's lists may show it only later.
pub fn event(body: &[u8]) -> Option<TrackerEvent> {
    let payload: Payload = serde_json::from_slice(body).ok()?;
    payload.action.filter(|action| *action == Action::Created)?;
    // A "created" event holds the text as its author first wrote it, so no editor needs checking.
    let event = match payload.comment {
        Some(comment) => Comment { updated_at: comment.created_at, ..comment }.into_event(),
        None => payload.review?.into_event(Thread::IssueOrPull(payload.pull_request?.number)),
    };
    Some(TrackerEvent { edit_lookup_id: None, ..event? })
}
