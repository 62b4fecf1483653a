//! Decides what about a session is worth a push, and words that push.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;

use crate::api::history::ShowLog;
use crate::api::overview::SessionSummary;
use crate::api::{Caller, SessionInfo};
use crate::config::{NtfySettings, PushKind};
use crate::model::text::with_invisible_shown;
use crate::model::{LogKind, LogRange, Notice, NoticeKind, Reason, SessionState};
use crate::ntfy::Push;
use crate::service::{Call, Service};

/// Something about a session that a person should be told once.
pub struct Alert {
    pub kind: PushKind,
    /// Names the session and the kind.
    pub key: String,
    /// When the dialog, the end of the turn or the notice came. A later time means a new alert.
    pub at: Timestamp,
    pub session: Arc<SessionSummary>,
}

/// The latest unseen notice that says that the session or its messages are held up until a person acts.
fn blocking_notice(session: &SessionInfo) -> Option<&Notice> {
    session.notices.iter().rfind(|notice| match notice.kind {
        // This notice stays unseen until its message has a verdict, also when the wait has ended.
        NoticeKind::Stuck => {
            notice.reason == session.reason && session.reason.is_some_and(Reason::needs_person)
        }
        kind => {
            matches!(kind, NoticeKind::InputStuck | NoticeKind::Stalled | NoticeKind::JobHalted)
        }
    })
}

/// Only the latest loss counts, so that a queue that fails as a whole gives one push.
fn latest_loss(session: &SessionInfo) -> Option<&Notice> {
    session.notices.iter().rfind(|notice| notice.is_loss())
}

impl Alert {
    pub fn all_of(summary: SessionSummary) -> Vec<Self> {
        let summary = Arc::new(summary);
        let session = &summary.session;
        let needs_person_at = match session.state {
            SessionState::Blocked | SessionState::Limited => {
                summary.needs_person.then_some(session.since)
            }
            _ => blocking_notice(session).map(|notice| notice.at),
        };
        let times = [
            (PushKind::NeedsPerson, needs_person_at),
            (
                PushKind::Finished,
                session.finished_at.filter(|_| session.unread && session.queued == 0),
            ),
            (PushKind::Lost, latest_loss(session).map(|notice| notice.at)),
        ];
        let alert = |(kind, at): (PushKind, Option<Timestamp>)| {
            let (at, session) = (at?, Arc::clone(&summary));
            Some(Self { kind, key: format!("{kind} {}", session.session.id.0), at, session })
        };
        times.into_iter().filter_map(alert).collect()
    }

    pub async fn to_push(&self, service: &Arc<Service>, settings: &NtfySettings) -> Push {
        let name = &self.session.shown_name;
        let (title, message) = match self.kind {
            PushKind::NeedsPerson => {
                (format!("{name} needs you"), self.needs_person_text(settings.details))
            }
            PushKind::Finished => {
                let answer = if settings.details { self.last_reply(service).await } else { None };
                (format!("{name} has finished"), answer.unwrap_or("Its turn has ended.".to_owned()))
            }
            PushKind::Lost => (format!("{name} has lost a message"), self.loss_text()),
        };
        let link = service.web.page_url().map(|mut page| {
            page.set_fragment(Some(&format!("/sessions/{}", self.session.session.id.0)));
            page
        });
        Push { title, message, link, is_urgent: self.kind != PushKind::Finished }
    }

    fn needs_person_text(&self, details: bool) -> String {
        let session = &self.session.session;
        match (&session.dialog, session.state) {
            (Some(dialog), _) if details => {
                let rows: Vec<_> =
                    [&*dialog.question].into_iter().chain(dialog.detail_rows()).collect();
                with_invisible_shown(&rows.join("\n")).into_owned()
            }
            (Some(_), _) | (_, SessionState::Blocked) => "It is waiting for an answer.".to_owned(),
            (_, SessionState::Limited) => "It is at a usage limit, or logged out.".to_owned(),
            _ => match blocking_notice(session).map(|notice| (notice.kind, notice.reason)) {
                Some((NoticeKind::Stuck, Some(reason))) => {
                    format!("A message waits: {}.", reason.describe())
                }
                Some((NoticeKind::JobHalted, _)) => "Its job is waiting for approval.".to_owned(),
                _ => "It shows no progress.".to_owned(),
            },
        }
    }

    async fn last_reply(&self, service: &Arc<Service>) -> Option<String> {
        let last_entry = ShowLog {
            target: self.session.session.id.into(),
            conversation: None,
            range: LogRange::Last { count: 1, before: None },
            hold: Duration::ZERO,
        };
        let mut page = service.call(&Call::new(Caller::ReadToken), last_entry).await.ok()?;
        page.entries.pop().filter(|entry| entry.kind == LogKind::Reply).map(|entry| entry.text)
    }

    fn loss_text(&self) -> String {
        let latest = latest_loss(&self.session.session);
        let verdict = match latest.map(|notice| notice.kind) {
            Some(NoticeKind::Failed) => "was not delivered",
            _ => "may not have arrived",
        };
        let why = latest.and_then(|notice| notice.reason).map_or("", Reason::describe);
        match self.session.lost_messages {
            1 => format!("The message {verdict}: {why}."),
            count => format!("{count} messages are affected. The latest {verdict}: {why}."),
        }
    }
}
