//! Decides what about a session is worth a push, and words that push.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;

use crate::api::Caller;
use crate::api::history::ShowLog;
use crate::api::overview::SessionSummary;
use crate::config::{NtfySettings, PushKind};
use crate::model::text::with_invisible_shown;
use crate::model::{LogKind, LogRange, NoticeKind, Reason, SessionState, digest};
use crate::ntfy::Push;
use crate::service::{Call, Service};

/// Something about a session that a person should be told once.
pub struct Alert {
    pub kind: PushKind,
    /// The same for as long as the alert is about the same dialog, turn or message.
    pub key: String,
    pub at: Timestamp,
    pub session: Arc<SessionSummary>,
}

impl Alert {
    pub fn all_of(summary: SessionSummary) -> Vec<Self> {
        let summary = Arc::new(summary);
        let (session, mut alerts) = (&summary.session, Vec::new());
        let mut add = |kind: PushKind, at: Timestamp, subject: String| {
            let key = digest(format!("{kind} {} {at} {subject}", session.id.0), 8);
            alerts.push(Self { kind, key, at, session: Arc::clone(&summary) });
        };
        if summary.needs_person {
            // The dialog's text stands for the dialog, because its id changes at a restart.
            let dialog = session.dialog.as_ref().map(|dialog| dialog.detail.clone());
            add(PushKind::NeedsPerson, summary.changed_at, dialog.unwrap_or_default());
        } else if let Some(at) = session.finished_at
            && session.unread
            && session.queued == 0
        {
            add(PushKind::Finished, at, String::new());
        }
        // Only the latest loss counts, so that a queue that fails as a whole gives one push.
        if let Some(notice) = session.notices.iter().rfind(|notice| notice.is_loss()) {
            add(PushKind::Lost, notice.at, notice.id.to_string());
        }
        alerts
    }

    pub async fn to_push(&self, service: &Arc<Service>, settings: &NtfySettings) -> Push {
        let name = &self.session.shown_name;
        let (title, message) = match self.kind {
            PushKind::NeedsPerson => (format!("{name} needs you"), self.need(settings.details)),
            PushKind::Finished => {
                let answer = if settings.details { self.answer(service).await } else { None };
                (format!("{name} has finished"), answer.unwrap_or("Its turn has ended.".to_owned()))
            }
            PushKind::Lost => (format!("{name} has lost a message"), self.loss()),
        };
        let link = service.web.page_url().map(|mut page| {
            page.set_fragment(Some(&format!("/sessions/{}", self.session.session.id.0)));
            page
        });
        Push { title, message, link, is_urgent: self.kind != PushKind::Finished }
    }

    fn need(&self, details: bool) -> String {
        let session = &self.session.session;
        match (&session.dialog, session.state) {
            (Some(dialog), _) if details => {
                let rows: Vec<_> =
                    [&*dialog.question].into_iter().chain(dialog.detail_rows()).collect();
                with_invisible_shown(&rows.join("\n")).into_owned()
            }
            (Some(_), _) | (_, SessionState::Blocked) => "It is waiting for an answer.".to_owned(),
            (_, SessionState::Limited) => "It is at a usage limit, or logged out.".to_owned(),
            _ => format!("Its messages wait: {}.", session.reason.map_or("", Reason::describe)),
        }
    }

    async fn answer(&self, service: &Arc<Service>) -> Option<String> {
        let last_entry = ShowLog {
            target: self.session.session.id.into(),
            conversation: None,
            range: LogRange::Last { count: 1, before: None },
            hold: Duration::ZERO,
        };
        let mut page = service.call(&Call::new(Caller::ReadToken), last_entry).await.ok()?;
        page.entries.pop().filter(|entry| entry.kind == LogKind::Reply).map(|entry| entry.text)
    }

    fn loss(&self) -> String {
        let latest = self.session.session.notices.iter().rfind(|notice| notice.is_loss());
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
