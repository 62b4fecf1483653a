//! Sending notices on this machine, through three channels: the sender's pane, the sender's agent,
//! and the `notify` command.

use std::sync::Arc;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use crate::model::text::printable;
use crate::model::{
    Diagnosis, EventKind, Message, Notice, NoticeKind, Origin, OutcomeWord, Reason, Result, Sender,
};
use crate::process::Run;
use crate::retry::Backoff;
use crate::runtime::Context;
use crate::runtime::outbox::{self, Outbox, Pending};
use crate::session::{Dispatcher, pane};
use crate::store::{DueNotice, NewEvent};
use crate::watch::Watcher;

/// How long a notice is held back while its task runs: in effect, until the task ends.
const LEASE: Duration = Duration::from_secs(24 * 3600);
const MAX_TRIES: u32 = 10;
const BACKOFF: Backoff = Backoff { first: Duration::from_secs(2), max: Duration::from_secs(600) };
/// A notice for an agent expires if the agent has not been free to take it for this long.
const NOTICE_EXPIRES: SignedDuration = SignedDuration::from_hours(24);
/// The most notices that one message to an agent lists.
const MAX_LISTED: usize = 20;

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Channel {
    Pane,
    Agent,
    Command,
}

impl OutcomeWord for Channel {}

type Due = DueNotice<Channel>;

/// The JSON that the `notify` command reads on its standard input.
#[derive(Serialize)]
struct CommandInput<'a> {
    #[serde(flatten)]
    notice: &'a Notice,
    summary: String,
}

/// Sends each notice that is due.
pub struct Notifier {
    context: Arc<Context>,
    watcher: Arc<Watcher>,
    dispatcher: Dispatcher,
}

impl Notifier {
    pub fn new(context: Arc<Context>, watcher: Arc<Watcher>, dispatcher: Dispatcher) -> Arc<Self> {
        Arc::new(Self { context, watcher, dispatcher })
    }

    pub async fn run(self: Arc<Self>) {
        if let Err(error) = self.context.store.make_notices_due() {
            tracing::error!("cannot reschedule the notices from before this start: {error}");
        }
        outbox::run(&self.context.store, Notices(&self)).await;
    }
}

/// One lane is enough, because `send_next` only starts a task for each batch of notices.
struct Notices<'a>(&'a Arc<Notifier>);

impl Outbox for Notices<'_> {
    type Lane = ();
    const ITEMS: &'static str = "notices";
    /// Shorter than the second that a message's notice waits before it is due.
    const DEBOUNCE: Duration = Duration::from_millis(500);
    const AFTER_ERROR: Duration = Duration::from_secs(5);

    fn pending(&self) -> Result<Pending<()>> {
        self.0.context.store.next_notice_due().map(Pending::due_at)
    }

    async fn send_next(&self, (): ()) -> Result<()> {
        start_batches(self.0)
    }
}

/// Starts a task for each sender's due notices. They go as one batch, so that a sender whose whole
/// queue fails is told once.
fn start_batches(notifier: &Arc<Notifier>) -> Result<()> {
    let mut batches: Vec<Vec<Due>> = Vec::new();
    for due in notifier.context.store.due_notices()? {
        let alike =
            |batch: &&mut Vec<Due>| batch[0].origin == due.origin && batch[0].done == due.done;
        match batches.iter_mut().find(alike) {
            Some(batch) => batch.push(due),
            None => batches.push(vec![due]),
        }
    }
    for batch in batches {
        // Lease each notice, so that it is not due again until its task reschedules it or the
        // daemon restarts.
        for due in &batch {
            notifier.context.store.reschedule_notice(due, Some(LEASE))?;
        }
        // Each batch has its own task, so that a slow `notify` command does not delay the next
        // notice.
        let notifier = Arc::clone(notifier);
        tokio::spawn(async move {
            if let Err(error) = send_batch(&notifier, batch).await {
                tracing::error!("cannot record that a notice was sent: {error}");
            }
        });
    }
    Ok(())
}

/// Tries each channel that has not carried the batch yet, and schedules a retry if any channel
/// fails.
async fn send_batch(notifier: &Notifier, mut batch: Vec<Due>) -> Result<()> {
    let sender = match &batch[0].origin {
        Some(Origin::Local { sender }) => sender.clone(),
        _ => None,
    };
    for channel in [Channel::Pane, Channel::Agent] {
        if batch[0].done.contains(&channel) {
            continue;
        }
        let result = match (&sender, channel) {
            (Some(sender), Channel::Pane) => show_on_pane(notifier, sender, &batch).await,
            (Some(sender), _) => send_to_agent(notifier, sender, &batch).await,
            (None, _) => Ok(()),
        };
        for due in &mut batch {
            record_result(notifier, due, channel, result.clone().map_err(|error| error.message))?;
        }
    }
    for due in &mut batch {
        if !due.done.contains(&Channel::Command) {
            let result = run_command(notifier, &due.notice).await;
            record_result(
                notifier,
                due,
                Channel::Command,
                result.map_err(|error| error.to_string()),
            )?;
        }
        due.tries += 1;
        let again = due.done.len() < 3 && due.tries < MAX_TRIES;
        let delay = BACKOFF.delay(due.tries);
        notifier.context.store.reschedule_notice(due, again.then_some(delay))?;
    }
    Ok(())
}

fn record_result(
    notifier: &Notifier,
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
        Some(message) => notifier.context.store.log_message(message, &failure),
        None => notifier.context.store.log_named(Some(&due.notice.session), &failure),
    }
}

async fn show_on_pane(notifier: &Notifier, sender: &Sender, batch: &[Due]) -> Result<()> {
    let line = format!("ackmux: {}{}", batch[0].notice.summary(), more(batch.len() - 1, ", "));
    pane::show_line(&notifier.context, &sender.pane, &line).await
}

async fn send_to_agent(notifier: &Notifier, sender: &Sender, batch: &[Due]) -> Result<()> {
    // An agent that was idle while it waited for its job or merge may have been stopped by the
    // reaper. The notice resumes such an agent.
    let will_resume = |id| {
        let named_session =
            notifier.context.store.require_session(id).ok().and_then(|row| row.named_session);
        batch.iter().any(|due| due.notice.is_about_job_or_merge())
            && named_session.is_some_and(|named_session| named_session.resumes_by_itself())
    };
    let Some(session) =
        sender.session.filter(|&id| notifier.watcher.get(id).is_some() || will_resume(id))
    else {
        return Ok(());
    };
    let lines: Vec<_> = batch.iter().take(MAX_LISTED).map(|due| due.notice.summary()).collect();
    let rest = more(batch.len() - lines.len(), "\n");
    let text = format!("[ackmux] Your {}{rest}", lines.join(".\nYour "));
    let (text, expires_at) = (printable(&text).into_owned(), Timestamp::now() + NOTICE_EXPIRES);
    let message = Message {
        // The key keeps the notice from being sent twice if the daemon crashes before it records
        // the batch as sent.
        key: Some(format!("ackmux-notice-{}-{}", batch[0].notice.id, batch.len())),
        ..Message::new(session, text, Origin::Notice, expires_at)
    };
    notifier.dispatcher.enqueue(&[message]).await.map(drop)
}

fn more(count: usize, separator: &str) -> String {
    match count {
        0 => String::new(),
        _ => format!("{separator}and {count} more (`ackmux queue`)"),
    }
}

async fn run_command(notifier: &Notifier, notice: &Notice) -> std::io::Result<()> {
    let settings = notifier.context.settings();
    let config = &settings.config;
    // A usage limit or a logout has its own notice, so the command is not run again for each
    // message that waits because of it.
    let already_reported = (notice.kind == NoticeKind::Stuck
        && notice.reason == Some(Reason::Limited))
        || matches!(notice.diagnosis(), Some(Diagnosis::Limit | Diagnosis::LoggedOut));
    if config.notify.is_empty() || already_reported {
        return Ok(());
    }
    let summary = notice.summary();
    let input = serde_json::to_string(&CommandInput { notice, summary })? + "\n";
    let command: Vec<_> = config.notify.iter().map(Into::into).collect();
    let run = Run {
        command: &command,
        input: input.as_bytes(),
        deadline: config.notify_timeout,
        ..Run::default()
    };
    run.finish().await?.failure().map_or(Ok(()), |failure| Err(std::io::Error::other(failure)))
}
