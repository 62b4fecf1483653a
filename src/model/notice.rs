//! Notices, and the sentence that says each one.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::text::quoted;
use super::{Diagnosis, JobId, MessageId, NextStep, Outcome, Reason, SessionId};

string_enum! {
    pub enum NoticeKind {
        Failed,
        Unknown,
        Stuck,
        TurnInterrupted,
        TurnError,
        Stalled,
        InputStuck,
        Limited,
        Exited,
        Blocked,
        Finished,
        JobCompleted,
        JobError,
        JobCancelled,
        JobHalted,
        JobPermissionRequired,
        MergeCompleted,
        MergeError,
    }
}

/// A notice tells a sender about a message, a job or a merge, or tells the user about a session. A notice
/// never holds a message's text.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Notice {
    pub id: i64,
    #[schema(value_type = String, format = DateTime)]
    pub at: Timestamp,
    pub kind: NoticeKind,
    pub message: Option<MessageId>,
    #[schema(value_type = Option<MessageId>)]
    pub job: Option<JobId>,
    pub session: String,
    /// The session's `location.target`, if the session has a location.
    #[serde(default)]
    pub target: Option<String>,
    /// Null for a job whose session was never spawned.
    pub session_id: Option<SessionId>,
    pub reason: Option<Reason>,
    /// Text that `reason` cannot express, such as a diagnosis or a dialog's question.
    pub detail: Option<String>,
}

impl Notice {
    /// The diagnosis that `detail` holds, if any. The store keeps a diagnosis as the sentence from
    /// `Diagnosis::describe`, and this is the only place that reads the sentence back.
    pub fn diagnosis(&self) -> Option<Diagnosis> {
        let detail = self.detail.as_deref()?;
        let names = <Diagnosis as strum::VariantNames>::VARIANTS.iter();
        names.filter_map(|name| name.parse().ok()).find(|one: &Diagnosis| one.describe() == detail)
    }

    /// Whether the notice says that a message has not arrived, or may not have.
    pub fn is_loss(&self) -> bool {
        matches!(self.kind, NoticeKind::Failed | NoticeKind::Unknown)
    }

    pub fn is_about_job_or_merge(&self) -> bool {
        self.job.is_some()
            || matches!(self.kind, NoticeKind::MergeCompleted | NoticeKind::MergeError)
    }

    /// The outcome of the message, if this notice says that the message is late or lost.
    fn outcome(&self) -> Option<Outcome> {
        match self.kind {
            NoticeKind::Failed => self.reason.map(Outcome::NotDelivered),
            NoticeKind::Unknown => Some(Outcome::Unconfirmed(self.reason)),
            NoticeKind::Stuck => Some(Outcome::Pending(self.reason)),
            _ => None,
        }
    }

    /// Says in one line what happened and what to do.
    pub fn summary(&self) -> String {
        let session = self.target.as_ref().unwrap_or(&self.session);
        let name = quoted(session);
        let why = self.detail.as_deref().unwrap_or(self.reason.map_or("", Reason::describe));
        let message = self.message.as_ref().map(MessageId::as_str);
        let id = message.or(self.job.as_ref().map(JobId::as_str)).unwrap_or_default();
        let to = if self.reason == Some(Reason::AgentExited) { " --to TARGET" } else { "" };
        let advice = || match self.outcome().and_then(Outcome::next_step) {
            Some(NextStep::Resend) => {
                format!("It is safe to send again (`ackmux resend {id}{to}`)")
            }
            Some(NextStep::LookFirst) => {
                format!("Look first, with `ackmux read {name} --screen` (`ackmux status {id}`)")
            }
            _ => format!("Do not send it again (`ackmux status {id}`)"),
        };
        match self.kind {
            NoticeKind::Failed => {
                format!("message {id} to {session} was not delivered: {why}. {}", advice())
            }
            NoticeKind::Unknown => {
                format!(
                    "message {id} to {session} may or may not have arrived: {why}. {}",
                    advice()
                )
            }
            NoticeKind::Stuck if self.reason == Some(Reason::Remote) => {
                format!("message {id} to {session} is waiting: {why}. {}", advice())
            }
            NoticeKind::Stuck => {
                format!("message {id} to {session} is waiting for a person: {why}. {}", advice())
            }
            NoticeKind::TurnInterrupted => format!(
                "message {id} reached {session}, but its turn was interrupted \
                 (`ackmux status {id}`)"
            ),
            NoticeKind::TurnError => format!(
                "message {id} reached {session}, but its turn ended in an error \
                 (`ackmux status {id} --reply`)"
            ),
            NoticeKind::Stalled if self.message.is_some() => format!(
                "message {id} is waiting for {session}, which shows no progress: {why}. Do not send it \
                 again (`ackmux triage {name}`)"
            ),
            NoticeKind::Stalled => {
                format!("{session} shows no progress: {why} (`ackmux triage {name}`)")
            }
            NoticeKind::InputStuck if self.message.is_some() => format!(
                "message {id} is still in the input box of {session}, which does not accept it \
                 (`ackmux attach {name}`)"
            ),
            NoticeKind::InputStuck => {
                format!(
                    "{session} does not accept the text in its input box (`ackmux attach {name}`)"
                )
            }
            NoticeKind::Limited => {
                format!("{session} {why}; messages are held (`ackmux list` shows any others)")
            }
            NoticeKind::JobCompleted => {
                format!("job {id} on {session} has completed (`ackmux job show {id}`)")
            }
            NoticeKind::JobError => {
                format!("job {id} on {session} has failed: {why} (`ackmux job show {id}`)")
            }
            NoticeKind::JobCancelled => {
                format!("job {id} on {session} has been cancelled (`ackmux job show {id}`)")
            }
            NoticeKind::JobHalted => format!(
                "job {id} on {session} is halted until a person approves it: {why} (`ackmux job show {id}`)"
            ),
            NoticeKind::JobPermissionRequired => {
                format!(
                    "job {id} is waiting for a person: {session} {why} (`ackmux attach {name}`)"
                )
            }
            NoticeKind::MergeCompleted => format!("merge is done: {why}"),
            NoticeKind::MergeError => {
                format!("merge has failed: {why} (`ackmux merge {name}` tries again)")
            }
            NoticeKind::Exited => format!("{session} has exited (`ackmux resume {name}`)"),
            NoticeKind::Blocked => format!("{session} {why} (`ackmux attach {name}`)"),
            NoticeKind::Finished if self.detail.is_some() => {
                format!("{session} has stopped working: {why} (`ackmux attach {name}`)")
            }
            NoticeKind::Finished => format!("{session} has finished (`ackmux read {name}`)"),
        }
    }
}
