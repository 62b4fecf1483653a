//! Notices for senders on this machine: on their pane, to their agent, and to the `notify` command.

use std::sync::Arc;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use crate::model::text::printable;
use crate::model::{
    Diagnosis, EventKind, Message, Notice, NoticeKind, Origin, Reason, Result, Sender,
};
use crate::process::Run;
use crate::session::Sessions;
use crate::store::{DueNotice, NewEvent};

const LEASE: Duration = Duration::from_secs(24 * 3600);
const MAX_TRIES: u32 = 10;
const LONGEST_DELAY: Duration = Duration::from_secs(600);
/// A notice for an agent that has not been free for this long is stale news.
const NOTICE_EXPIRES: SignedDuration = SignedDuration::from_hours(24);
/// One message to an agent names at most this many.
const NAMED: usize = 20;

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Channel {
    Pane,
    Agent,
    Command,
}

type Due = DueNotice<Channel>;

/// What the `notify` command reads.
#[derive(Serialize)]
struct Facts<'a> {
    #[serde(flatten)]
    notice: &'a Notice,
    summary: String,
}

pub async fn run(sessions: Arc<Sessions>) {
    let mut commits = sessions.store().commits();
    if let Err(error) = sessions.store().hasten_notices() {
        tracing::error!("cannot take up earlier notices: {error}");
    }
    loop {
        let due = sessions.store().next_notice_due().ok().flatten();
        let delay =
            due.map(|due| Timestamp::now().duration_until(due).try_into().unwrap_or_default());
        tokio::select! {
            _ = commits.changed(), if delay.is_none_or(|delay: Duration| delay > Duration::from_secs(1)) => {
                // No notice is due sooner than this, and a delivery commits many times.
                tokio::time::sleep(Duration::from_millis(500)).await;
            }
            () = tokio::time::sleep(delay.unwrap_or_default()), if delay.is_some() => {
                if let Err(error) = drain(&sessions) {
                    tracing::error!("cannot pass notices on: {error}");
                    tokio::time::sleep(Duration::from_secs(5)).await;
                }
            }
        }
    }
}

/// Takes each sender's notices together, so that a queue that fails at once is one piece of news.
fn drain(sessions: &Arc<Sessions>) -> Result<()> {
    let mut batches: Vec<Vec<Due>> = Vec::new();
    for due in sessions.store().due_notices()? {
        let alike =
            |batch: &&mut Vec<Due>| batch[0].origin == due.origin && batch[0].done == due.done;
        match batches.iter_mut().find(alike) {
            Some(batch) => batch.push(due),
            None => batches.push(vec![due]),
        }
    }
    for batch in batches {
        // It is not due again until its task says so, or the daemon starts anew.
        for due in &batch {
            sessions.store().reschedule_notice(due, Some(LEASE))?;
        }
        // A slow command must not keep the next notice from its pane.
        let sessions = Arc::clone(sessions);
        tokio::spawn(async move {
            if let Err(error) = pass_on(&sessions, batch).await {
                tracing::error!("cannot record that a notice was passed on: {error}");
            }
        });
    }
    Ok(())
}

async fn pass_on(sessions: &Sessions, mut batch: Vec<Due>) -> Result<()> {
    let sender = match &batch[0].origin {
        Some(Origin::Local { sender }) => sender.clone(),
        _ => None,
    };
    for channel in [Channel::Pane, Channel::Agent] {
        if batch[0].done.contains(&channel) {
            continue;
        }
        let result = match (&sender, channel) {
            (Some(sender), Channel::Pane) => show(sessions, sender, &batch).await,
            (Some(sender), _) => tell(sessions, sender, &batch).await,
            (None, _) => Ok(()),
        };
        for due in &mut batch {
            note(sessions, due, channel, result.clone().map_err(|error| error.message))?;
        }
    }
    for due in &mut batch {
        if !due.done.contains(&Channel::Command) {
            let result = notify(sessions, &due.notice).await;
            note(sessions, due, Channel::Command, result.map_err(|error| error.to_string()))?;
        }
        due.tries += 1;
        let again = due.done.len() < 3 && due.tries < MAX_TRIES;
        let delay = Duration::from_secs(1 << due.tries).min(LONGEST_DELAY);
        sessions.store().reschedule_notice(due, again.then_some(delay))?;
    }
    Ok(())
}

fn note(
    sessions: &Sessions,
    due: &mut Due,
    channel: Channel,
    result: Result<(), String>,
) -> Result<()> {
    let Err(cause) = result else {
        due.done.push(channel);
        return Ok(());
    };
    tracing::warn!(notice = due.notice.id, "the {channel} channel failed: {cause}");
    let failure = NewEvent::new(EventKind::NoticeFailed, channel, None);
    match &due.notice.message {
        Some(message) => sessions.store().log_message(message, &failure),
        None => sessions.store().log_named(Some(&due.notice.session), &failure),
    }
}

async fn show(sessions: &Sessions, sender: &Sender, batch: &[Due]) -> Result<()> {
    let line = format!("ackmux: {}{}", batch[0].notice.summary(), more(batch.len() - 1, ", "));
    sessions.announce(&sender.pane, &line).await
}

async fn tell(sessions: &Sessions, sender: &Sender, batch: &[Due]) -> Result<()> {
    // An agent that waits for its job may have been reaped for that very idleness.
    let comes_back = |id| {
        let named_session = sessions.row(id).ok().and_then(|row| row.named_session);
        batch.iter().any(|due| due.notice.job.is_some())
            && named_session.is_some_and(|named_session| named_session.resumes_by_itself())
    };
    let Some(session) =
        sender.session.filter(|&id| sessions.watcher.get(id).is_some() || comes_back(id))
    else {
        return Ok(());
    };
    let lines: Vec<_> = batch.iter().take(NAMED).map(|due| due.notice.summary()).collect();
    let rest = more(batch.len() - lines.len(), "\n");
    let text = format!("[ackmux] Your {}{rest}", lines.join(".\nYour "));
    let (text, expires_at) = (printable(&text).into_owned(), Timestamp::now() + NOTICE_EXPIRES);
    let message = Message {
        // So that a crash before this is marked as done does not send it twice.
        key: Some(format!("ackmux-notice-{}-{}", batch[0].notice.id, batch.len())),
        ..Message::new(session, text, Origin::Notice, expires_at)
    };
    sessions.enqueue(&[message]).await.map(drop)
}

fn more(count: usize, separator: &str) -> String {
    match count {
        0 => String::new(),
        _ => format!("{separator}and {count} more (`ackmux queue`)"),
    }
}

async fn notify(sessions: &Sessions, notice: &Notice) -> std::io::Result<()> {
    let settings = sessions.context().settings();
    let config = &settings.config;
    // The limit itself has been told once, for all the messages that it holds.
    let limits =
        [Diagnosis::Limit, Diagnosis::LoggedOut].map(|diagnosis| Some(diagnosis.describe()));
    let told = (notice.kind == NoticeKind::Stuck && notice.reason == Some(Reason::Limited))
        || limits.contains(&notice.detail.as_deref());
    if config.notify.is_empty() || told {
        return Ok(());
    }
    let summary = notice.summary();
    let facts = serde_json::to_string(&Facts { notice, summary })? + "\n";
    let command: Vec<_> = config.notify.iter().map(Into::into).collect();
    let run = Run {
        command: &command,
        input: facts.as_bytes(),
        deadline: config.notify_timeout,
        ..Run::default()
    };
    run.finish().await?.failure().map_or(Ok(()), |failure| Err(std::io::Error::other(failure)))
}
