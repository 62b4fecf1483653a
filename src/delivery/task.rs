//! The delivery task of one pane. No other code writes to the pane.

use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use tokio::sync::mpsc;

use super::cleanup::Cleanup;
use super::driver::{MessageDriver, Next};
use super::keys::SESSION;
use super::transcript_tracker::TranscriptTracker;
use super::{Reply, Request, answer, interrupt, quit, submit};
use crate::model::{ErrorKind, MessageId, Reason, Result};
use crate::watch::{Awaited, LiveSession};

/// How long to wait after a store error before starting again from the stored state.
const STORE_RETRY: Duration = Duration::from_millis(500);
/// How often timeouts are checked while a message or its turn is being tracked.
const TICK: Duration = Duration::from_millis(500);
const CLEANUP_RECHECK: Duration = Duration::from_millis(100);
const IDLE_WAIT: Duration = Duration::from_secs(3600);

pub async fn run(live: Arc<LiveSession>, mut requests: mpsc::UnboundedReceiver<Request>) {
    let mut reported = false;
    // The store holds all the state that matters, so the task recovers from a failed commit as it
    // would from a crash.
    while let Err(error) = serve(&live, &mut requests).await {
        if !std::mem::replace(&mut reported, true) {
            tracing::error!(session = live.id.0, "delivery is held up: {error}");
        }
        tokio::time::sleep(STORE_RETRY).await;
    }
    // Fail the queue once more: a message that was stored while the task was ending would otherwise
    // wait for ever.
    requests.close();
    let store = &live.context().store;
    if let Err(error) = store.fail_queue_after_exit(live.id) {
        tracing::error!(session = live.id.0, "cannot mark the queued messages as failed: {error}");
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
        stuck: None,
        awaited: None,
        ignored_enter_screen: None,
    };
    let mut changes = live.changes();
    loop {
        let Some(recheck_after) = task.work().await? else {
            return Ok(());
        };
        // Our own snapshots signal changes too, and we have already acted on those. If this drops a
        // newer change, the short timer below limits the delay.
        if task.driver.as_ref().is_some_and(MessageDriver::in_flight) {
            changes.mark_unchanged();
        }
        let until = Instant::now() + recheck_after;
        while let Some(left) = until.checked_duration_since(Instant::now()) {
            let read_interval =
                task.tracker.read_interval().map_or(left, |read_interval| read_interval.min(left));
            tokio::select! {
                biased;
                Some(request) = requests.recv() => {
                    task.handle_request(request).await;
                    break;
                }
                _ = changes.changed() => break,
                () = tokio::time::sleep(read_interval) => if task.tracker.read()? { break },
            }
        }
    }
}

struct Task {
    live: Arc<LiveSession>,
    tracker: TranscriptTracker,
    driver: Option<MessageDriver>,
    cleanup: Option<Cleanup>,
    stuck: Option<StuckWait>,
    awaited: Option<Awaited>,
    /// The screen on which the Enter of the last `Request::Submit` had no effect.
    ignored_enter_screen: Option<Arc<str>>,
}

/// Why the message at the head of the queue is waiting for a person, and since when.
struct StuckWait {
    id: MessageId,
    reason: Reason,
    since: Instant,
    reported: bool,
}

impl Task {
    /// Does everything that can be done now, and returns how long to wait. `None` ends the task.
    async fn work(&mut self) -> Result<Option<Duration>> {
        let live = Arc::clone(&self.live);
        let store = &live.context().store;
        loop {
            let in_flight_id = self.driver.as_ref().filter(|driver| driver.in_flight());
            let in_flight_id = in_flight_id.map(|driver| driver.id().clone());
            self.tracker.read()?;
            self.tracker.check_timeouts().await?;
            self.tracker.save(in_flight_id.as_ref()).await?;
            if let Some(cleanup) = &mut self.cleanup {
                if !cleanup.step(&live).await {
                    return Ok(Some(CLEANUP_RECHECK));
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
                    None => self.stuck = None,
                }
                self.set_awaited(self.tracker.matcher.is_busy());
                return Ok(match self.tracker.is_empty() {
                    true => (!exited).then_some(IDLE_WAIT),
                    false => Some(TICK),
                });
            };
            if head.next_expiry.is_some_and(|time| time <= Timestamp::now()) {
                store.fail_queued(live.id, Timestamp::now(), Reason::Expired)?;
                continue;
            }
            // A message further back that has `--dismiss-dialog` may close the dialog, which blocks
            // that message too.
            let blocked = head.queued && live.latest().dialog.is_some();
            let dismisser = if blocked { store.message_that_may_dismiss(live.id)? } else { None };
            let id = dismisser.as_ref().unwrap_or(&head.id);
            let driver = match self.driver.take().filter(|driver| driver.id() == id) {
                Some(driver) => self.driver.insert(driver),
                None => self.driver.insert(MessageDriver::load(&live, id)?),
            };
            let (reason, mut recheck_after) = match driver.step(&mut self.tracker, &head).await? {
                Next::Wait { reason, recheck_after } => (reason, recheck_after),
                next => {
                    self.driver = None;
                    if let Next::CleanUp(cleanup) = next {
                        self.cleanup = Some(cleanup);
                    }
                    continue;
                }
            };
            let in_flight = driver.in_flight();
            // A usage limit lasts for hours, so its end need not be noticed within a tenth of a
            // second.
            self.set_awaited(!in_flight && reason != Some(Reason::Limited));
            if let Some(reason) = reason {
                store.set_waiting(live.id, Some(reason))?;
            }
            self.report_stuck(&head.id, reason, in_flight)?;
            if let Some(expiry) = head.next_expiry {
                recheck_after = recheck_after
                    .min(Timestamp::now().duration_until(expiry).try_into().unwrap_or_default());
            }
            return Ok(Some(if self.tracker.is_empty() {
                recheck_after
            } else {
                recheck_after.min(TICK)
            }));
        }
    }

    /// Tells the watcher whether this task is waiting for the pane to change.
    fn set_awaited(&mut self, wanted: bool) {
        self.awaited =
            wanted.then(|| self.awaited.take().unwrap_or_else(|| self.live.mark_awaited()));
    }

    /// Notifies the sender when a message has waited a long time for something that only a person
    /// can clear.
    fn report_stuck(
        &mut self,
        id: &MessageId,
        reason: Option<Reason>,
        in_flight: bool,
    ) -> Result<()> {
        let Some(reason) = reason.filter(|reason| reason.needs_person()) else {
            self.stuck = None;
            return Ok(());
        };
        let context = self.live.context();
        let stuck = self.stuck.take().filter(|stuck| stuck.id == *id && stuck.reason == reason);
        let fresh = || StuckWait { id: id.clone(), reason, since: Instant::now(), reported: false };
        let stuck = self.stuck.insert(stuck.unwrap_or_else(fresh));
        // Report at once if our text is mixed with a person's, so that they learn where the text
        // came from.
        let mixed = in_flight && reason == Reason::Draft;
        // The draft may only be the agent's suggestion, which nobody will clear, so report it
        // sooner.
        let maybe_suggestion = reason == Reason::Draft && self.live.latest().may_show_suggestion();
        let soon = maybe_suggestion.then(|| self.live.profile().timing.record);
        let report_after = context.settings().config.stuck_after.min(soon.unwrap_or(Duration::MAX));
        if !stuck.reported && (mixed || stuck.since.elapsed() >= report_after) {
            context.store.raise_stuck(id, reason)?;
            stuck.reported = true;
        }
        Ok(())
    }

    async fn handle_request(&mut self, request: Request) {
        // The pane's mark is the only record of whether the unconfirmed write was made, and another
        // write would change the mark.
        let ready = match self.driver.as_ref().is_some_and(MessageDriver::has_unconfirmed_write) {
            true => Err(ErrorKind::Tmux
                .because(Reason::TmuxUnreachable.describe())
                .hint("try again when tmux answers")),
            false => Ok(()),
        };
        // A message in flight owns the input box, and does its own retries.
        let box_free = match self.driver.as_ref().is_some_and(MessageDriver::in_flight) {
            true => Err(ErrorKind::Refused
                .because("a message is being delivered to the input box")
                .hint(format!("`ackmux explain {SESSION}` shows the state of the delivery"))),
            false => Ok(()),
        };
        let live = &self.live;
        match request {
            Request::Wake => {}
            Request::Answer(choice, reply) => {
                run_request(reply, ready, answer::answer(live, &choice)).await
            }
            Request::Interrupt(reply) => {
                run_request(reply, ready, interrupt::interrupt(live, &self.tracker.matcher)).await
            }
            Request::Submit(only, reply) => {
                let submit = submit::submit(live, only.as_deref(), &mut self.ignored_enter_screen);
                run_request(reply, ready.and(box_free), submit).await;
            }
            Request::Quit(command, reply) => {
                run_request(
                    reply,
                    ready.and(box_free),
                    quit::quit(live, &command, &mut self.cleanup),
                )
                .await
            }
        }
    }
}

/// Runs `action` and replies with its result. If the caller has gone away, no keys are pressed.
async fn run_request<T>(
    reply: Reply<T>,
    ready: Result<()>,
    action: impl Future<Output = Result<T>>,
) {
    if !reply.is_closed() {
        let _ = reply.send(match ready {
            Ok(()) => action.await,
            Err(error) => Err(error),
        });
    }
}
