//! The task that is the one writer of a pane.

use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use tokio::sync::mpsc;

use super::cleanup::Cleanup;
use super::driver::{MessageDriver, Next};
use super::transcript_tracker::TranscriptTracker;
use super::{Reply, Request, answer, interrupt, quit, submit};
use crate::model::{ErrorKind, MessageId, Reason, Result};
use crate::watch::{FastPoll, LiveSession};

/// How long to wait before starting over from the store, when the store has failed.
const RETRY: Duration = Duration::from_millis(500);
/// Time is looked at this often while a message or a turn is open.
const TICK: Duration = Duration::from_millis(500);
const GLANCE: Duration = Duration::from_millis(100);
const FOREVER: Duration = Duration::from_secs(3600);

pub async fn run(live: Arc<LiveSession>, mut requests: mpsc::UnboundedReceiver<Request>) {
    let mut reported = false;
    // All that matters is in the store, so a failed commit is handled as a crash is.
    while let Err(error) = serve(&live, &mut requests).await {
        if !std::mem::replace(&mut reported, true) {
            tracing::error!(session = live.id.0, "delivery is held up: {error}");
        }
        tokio::time::sleep(RETRY).await;
    }
    // A message stored while the task was ending would otherwise wait for ever.
    requests.close();
    let store = &live.context().store;
    if let Err(error) = store.fail_queue_after_exit(live.id) {
        tracing::error!(session = live.id.0, "cannot fail what is queued: {error}");
    }
}

async fn serve(
    live: &Arc<LiveSession>,
    requests: &mut mpsc::UnboundedReceiver<Request>,
) -> Result<()> {
    let in_flight = live.context().store.next_message(live.id, false)?.filter(|head| !head.queued);
    let mut task = Task {
        live: Arc::clone(live),
        tracker: TranscriptTracker::open(live)?,
        driver: in_flight.map(|head| MessageDriver::load(live, &head.id)).transpose()?,
        cleanup: None,
        held: None,
        interest: None,
        unanswered: None,
    };
    let mut changes = live.changes();
    loop {
        let Some(nap) = task.work().await? else {
            return Ok(());
        };
        // Our own looks have been acted on, and the nap bounds any that slipped in since.
        if task.driver.as_ref().is_some_and(MessageDriver::in_flight) {
            changes.mark_unchanged();
        }
        let until = Instant::now() + nap;
        while let Some(left) = until.checked_duration_since(Instant::now()) {
            let pace = task.tracker.pace().map_or(left, |pace| pace.min(left));
            tokio::select! {
                biased;
                Some(request) = requests.recv() => {
                    task.grant(request).await;
                    break;
                }
                _ = changes.changed() => break,
                () = tokio::time::sleep(pace) => if task.tracker.read()? { break },
            }
        }
    }
}

struct Task {
    live: Arc<LiveSession>,
    tracker: TranscriptTracker,
    driver: Option<MessageDriver>,
    cleanup: Option<Cleanup>,
    held: Option<Held>,
    interest: Option<FastPoll>,
    /// The screen on which an Enter that was asked for had no effect.
    unanswered: Option<Arc<str>>,
}

/// What the head of the queue waits for.
struct Held {
    id: MessageId,
    reason: Reason,
    since: Instant,
    reported: bool,
}

impl Task {
    /// Does all that can be done now, and tells how long to wait. `None` ends the task.
    async fn work(&mut self) -> Result<Option<Duration>> {
        let live = Arc::clone(&self.live);
        let store = &live.context().store;
        loop {
            let flying = self.driver.as_ref().filter(|driver| driver.in_flight());
            let flying = flying.map(|driver| driver.id().clone());
            self.tracker.read()?;
            self.tracker.age().await?;
            self.tracker.post(flying.as_ref()).await?;
            if let Some(cleanup) = &mut self.cleanup {
                if !cleanup.tidy(&live).await {
                    return Ok(Some(GLANCE));
                }
                self.cleanup = None;
            }

            let exited = live.has_exited();
            let head = store.next_message(live.id, live.profile().steer)?;
            let Some(head) = head.filter(|head| !(head.queued && exited)) else {
                self.driver = None;
                match exited {
                    true => store.fail_queue_after_exit(live.id)?,
                    false => store.set_waiting(live.id, None)?,
                }
                match self.tracker.matcher.first_accepted().cloned() {
                    Some(id) => self.report_stuck(&id, live.latest().obstacle, false)?,
                    None => self.held = None,
                }
                self.attend(self.tracker.matcher.is_busy());
                return Ok(match self.tracker.is_empty() {
                    true => (!exited).then_some(FOREVER),
                    false => Some(TICK),
                });
            };
            if head.next_expiry.is_some_and(|time| time <= Timestamp::now()) {
                store.fail_queued(live.id, Timestamp::now(), Reason::Expired)?;
                continue;
            }
            // The dialog that holds up the queue is in the way of a message further back, too.
            let blocked = head.queued && live.latest().dialog.is_some();
            let dismisser = if blocked { store.dismisser(live.id)? } else { None };
            let id = dismisser.as_ref().unwrap_or(&head.id);
            let driver = match self.driver.take().filter(|driver| driver.id() == id) {
                Some(driver) => self.driver.insert(driver),
                None => self.driver.insert(MessageDriver::load(&live, id)?),
            };
            let (reason, mut nap) = match driver.step(&mut self.tracker, &head).await? {
                Next::Wait { reason, nap } => (reason, nap),
                next => {
                    self.driver = None;
                    if let Next::Tidy(cleanup) = next {
                        self.cleanup = Some(cleanup);
                    }
                    continue;
                }
            };
            let in_flight = driver.in_flight();
            // A limit lasts for hours, and its end need not be seen in a tenth of a second.
            self.attend(!in_flight && reason != Some(Reason::Limited));
            if let Some(reason) = reason {
                store.set_waiting(live.id, Some(reason))?;
            }
            self.report_stuck(&head.id, reason, in_flight)?;
            if let Some(expiry) = head.next_expiry {
                nap =
                    nap.min(Timestamp::now().duration_until(expiry).try_into().unwrap_or_default());
            }
            return Ok(Some(if self.tracker.is_empty() { nap } else { nap.min(TICK) }));
        }
    }

    /// Asks the watcher for quick looks, or lets it off.
    fn attend(&mut self, wanted: bool) {
        self.interest =
            wanted.then(|| self.interest.take().unwrap_or_else(|| self.live.fast_poll()));
    }

    /// Tells the sender of a message that has long waited for what only a person can clear.
    fn report_stuck(
        &mut self,
        id: &MessageId,
        reason: Option<Reason>,
        in_flight: bool,
    ) -> Result<()> {
        let Some(reason) = reason.filter(|reason| reason.needs_person()) else {
            self.held = None;
            return Ok(());
        };
        let context = self.live.context();
        let held = self.held.take().filter(|held| held.id == *id && held.reason == reason);
        let fresh = || Held { id: id.clone(), reason, since: Instant::now(), reported: false };
        let held = self.held.insert(held.unwrap_or_else(fresh));
        // A person who finds our text mixed with theirs should not wait to learn whose it is.
        let mixed = in_flight && reason == Reason::Draft;
        // Nobody is going to clear a suggestion, so the sender should soon hear of one.
        let doubtful = reason == Reason::Draft && self.live.latest().may_show_suggestion();
        let soon = doubtful.then(|| self.live.profile().timing.record);
        let patience = context.settings().config.stuck_after.min(soon.unwrap_or(Duration::MAX));
        if !held.reported && (mixed || held.since.elapsed() >= patience) {
            context.store.raise_stuck(id, reason)?;
            held.reported = true;
        }
        Ok(())
    }

    async fn grant(&mut self, request: Request) {
        // Another write would move the mark that has yet to tell how the last one ended.
        let ready = match self.driver.as_ref().is_some_and(MessageDriver::in_doubt) {
            true => Err(ErrorKind::Tmux
                .because(Reason::TmuxUnreachable.describe())
                .hint("try again once it does")),
            false => Ok(()),
        };
        // The box is then that message's, and so are its retries.
        let free = match self.driver.as_ref().is_some_and(MessageDriver::in_flight) {
            true => Err(ErrorKind::Refused
                .because("a message is on its way into the input box")
                .hint("`ackmux explain TARGET` shows how it stands")),
            false => Ok(()),
        };
        let live = &self.live;
        match request {
            Request::Wake => {}
            Request::Answer(choice, reply) => {
                carry_out(reply, ready, answer::answer(live, &choice)).await
            }
            Request::Interrupt(reply) => {
                carry_out(reply, ready, interrupt::interrupt(live, &self.tracker.matcher)).await
            }
            Request::Submit(only, reply) => {
                let submit = submit::submit(live, only.as_deref(), &mut self.unanswered);
                carry_out(reply, ready.and(free), submit).await;
            }
            Request::Quit(command, reply) => {
                carry_out(reply, ready.and(free), quit::quit(live, &command, &mut self.cleanup))
                    .await
            }
        }
    }
}

/// A caller that has gone away no longer wants its keys pressed.
async fn carry_out<T>(reply: Reply<T>, ready: Result<()>, action: impl Future<Output = Result<T>>) {
    if !reply.is_closed() {
        let _ = reply.send(match ready {
            Ok(()) => action.await,
            Err(error) => Err(error),
        });
    }
}
