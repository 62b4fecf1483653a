//! The task that is the one writer of a pane.

use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use tokio::sync::mpsc;

use super::book::Book;
use super::courier::{Courier, Next};
use super::stray::Stray;
use super::{Reply, Request, answer, interrupt, quit, submit};
use crate::model::{ErrorKind, MessageId, Reason, Result};
use crate::watch::{Interest, Watched};

/// How long to wait before starting over from the store, when the store has failed.
const RETRY: Duration = Duration::from_millis(500);
/// Time is looked at this often while a message or a turn is open.
const TICK: Duration = Duration::from_millis(500);
const GLANCE: Duration = Duration::from_millis(100);
const FOREVER: Duration = Duration::from_secs(3600);

pub async fn run(watched: Arc<Watched>, mut requests: mpsc::UnboundedReceiver<Request>) {
    let mut reported = false;
    // All that matters is in the store, so a failed commit is handled as a crash is.
    while let Err(error) = serve(&watched, &mut requests).await {
        if !std::mem::replace(&mut reported, true) {
            tracing::error!(session = watched.id.0, "delivery is held up: {error}");
        }
        tokio::time::sleep(RETRY).await;
    }
    // A message stored while the task was ending would otherwise wait for ever.
    requests.close();
    let store = &watched.context().store;
    if let Err(error) = store.abandon(watched.id) {
        tracing::error!(session = watched.id.0, "cannot fail what is queued: {error}");
    }
}

async fn serve(
    watched: &Arc<Watched>,
    requests: &mut mpsc::UnboundedReceiver<Request>,
) -> Result<()> {
    let in_flight = watched.context().store.head(watched.id, false)?.filter(|head| !head.queued);
    let mut task = Task {
        watched: Arc::clone(watched),
        book: Book::open(watched)?,
        courier: in_flight.map(|head| Courier::load(watched, &head.id)).transpose()?,
        stray: None,
        held: None,
        interest: None,
        unanswered: None,
    };
    let mut changes = watched.changes();
    loop {
        let Some(nap) = task.work().await? else {
            return Ok(());
        };
        // Our own looks have been acted on, and the nap bounds any that slipped in since.
        if task.courier.as_ref().is_some_and(Courier::in_flight) {
            changes.mark_unchanged();
        }
        let until = Instant::now() + nap;
        while let Some(left) = until.checked_duration_since(Instant::now()) {
            let pace = task.book.pace().map_or(left, |pace| pace.min(left));
            tokio::select! {
                biased;
                Some(request) = requests.recv() => {
                    task.grant(request).await;
                    break;
                }
                _ = changes.changed() => break,
                () = tokio::time::sleep(pace) => if task.book.read()? { break },
            }
        }
    }
}

struct Task {
    watched: Arc<Watched>,
    book: Book,
    courier: Option<Courier>,
    stray: Option<Stray>,
    held: Option<Held>,
    interest: Option<Interest>,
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
        let watched = Arc::clone(&self.watched);
        let store = &watched.context().store;
        loop {
            let flying = self.courier.as_ref().filter(|courier| courier.in_flight());
            let flying = flying.map(|courier| courier.id().clone());
            self.book.read()?;
            self.book.age().await?;
            self.book.post(flying.as_ref()).await?;
            if let Some(stray) = &mut self.stray {
                if !stray.tidy(&watched).await {
                    return Ok(Some(GLANCE));
                }
                self.stray = None;
            }

            let exited = watched.has_exited();
            let head = store.head(watched.id, watched.profile().steer)?;
            let Some(head) = head.filter(|head| !(head.queued && exited)) else {
                self.courier = None;
                match exited {
                    true => store.abandon(watched.id)?,
                    false => store.set_waiting(watched.id, None)?,
                }
                match self.book.ledger.first_accepted().cloned() {
                    Some(id) => self.report_stuck(&id, watched.sight().obstacle, false)?,
                    None => self.held = None,
                }
                self.attend(self.book.ledger.is_busy());
                return Ok(match self.book.is_empty() {
                    true => (!exited).then_some(FOREVER),
                    false => Some(TICK),
                });
            };
            if head.next_expiry.is_some_and(|time| time <= Timestamp::now()) {
                store.fail_queued(watched.id, Timestamp::now(), Reason::Expired)?;
                continue;
            }
            // The dialog that holds up the queue is in the way of a message further back, too.
            let blocked = head.queued && watched.sight().dialog.is_some();
            let dismisser = if blocked { store.dismisser(watched.id)? } else { None };
            let id = dismisser.as_ref().unwrap_or(&head.id);
            let courier = match self.courier.take().filter(|courier| courier.id() == id) {
                Some(courier) => self.courier.insert(courier),
                None => self.courier.insert(Courier::load(&watched, id)?),
            };
            let (reason, mut nap) = match courier.step(&mut self.book, &head).await? {
                Next::Wait { reason, nap } => (reason, nap),
                next => {
                    self.courier = None;
                    if let Next::Tidy(stray) = next {
                        self.stray = Some(stray);
                    }
                    continue;
                }
            };
            let in_flight = courier.in_flight();
            // A limit lasts for hours, and its end need not be seen in a tenth of a second.
            self.attend(!in_flight && reason != Some(Reason::Limited));
            if let Some(reason) = reason {
                store.set_waiting(watched.id, Some(reason))?;
            }
            self.report_stuck(&head.id, reason, in_flight)?;
            if let Some(expiry) = head.next_expiry {
                nap =
                    nap.min(Timestamp::now().duration_until(expiry).try_into().unwrap_or_default());
            }
            return Ok(Some(if self.book.is_empty() { nap } else { nap.min(TICK) }));
        }
    }

    /// Asks the watcher for quick looks, or lets it off.
    fn attend(&mut self, wanted: bool) {
        self.interest =
            wanted.then(|| self.interest.take().unwrap_or_else(|| self.watched.interest()));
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
        let context = self.watched.context();
        let held = self.held.take().filter(|held| held.id == *id && held.reason == reason);
        let fresh = || Held { id: id.clone(), reason, since: Instant::now(), reported: false };
        let held = self.held.insert(held.unwrap_or_else(fresh));
        // A person who finds our text mixed with theirs should not wait to learn whose it is.
        let mixed = in_flight && reason == Reason::Draft;
        // Nobody is going to clear a suggestion, so the sender should soon hear of one.
        let doubtful = reason == Reason::Draft && self.watched.sight().may_show_suggestion();
        let soon = doubtful.then(|| self.watched.profile().timing.record);
        let patience = context.settings().config.stuck_after.min(soon.unwrap_or(Duration::MAX));
        if !held.reported && (mixed || held.since.elapsed() >= patience) {
            context.store.raise_stuck(id, reason)?;
            held.reported = true;
        }
        Ok(())
    }

    async fn grant(&mut self, request: Request) {
        // Another write would move the mark that has yet to tell how the last one ended.
        let ready = match self.courier.as_ref().is_some_and(Courier::in_doubt) {
            true => Err(ErrorKind::Tmux
                .because(Reason::TmuxUnreachable.describe())
                .hint("try again once it does")),
            false => Ok(()),
        };
        // The box is then that message's, and so are its retries.
        let free = match self.courier.as_ref().is_some_and(Courier::in_flight) {
            true => Err(ErrorKind::Refused
                .because("a message is on its way into the input box")
                .hint("`ackmux explain TARGET` shows how it stands")),
            false => Ok(()),
        };
        let watched = &self.watched;
        match request {
            Request::Wake => {}
            Request::Answer(choice, reply) => {
                carry_out(reply, ready, answer::answer(watched, &choice)).await
            }
            Request::Interrupt(reply) => {
                carry_out(reply, ready, interrupt::interrupt(watched, &self.book.ledger)).await
            }
            Request::Submit(only, reply) => {
                let submit = submit::submit(watched, only.as_deref(), &mut self.unanswered);
                carry_out(reply, ready.and(free), submit).await;
            }
            Request::Quit(command, reply) => {
                carry_out(reply, ready.and(free), quit::quit(watched, &command, &mut self.stray))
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
