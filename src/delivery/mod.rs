//! Types messages into panes and proves that they arrived. docs/delivery.md explains the design.
//!
//! Each pane has one task, and only that task writes to the pane:
//! - `task` is the task's loop. It takes messages from the queue and serves requests.
//! - `machine` decides each step of one message, and `driver` stores the step and carries it out.
//! - `matcher` matches transcript records to messages, and `transcript_tracker` does its I/O.
//! - `answer`, `interrupt`, `quit` and `submit` serve the requests, with the helpers in `keys`.

mod answer;
mod cleanup;
mod driver;
mod held_prompt;
mod interrupt;
mod keys;
pub mod machine;
mod matcher;
mod paste_mode;
mod quit;
pub mod state;
mod submit;
mod task;
mod transcript_tracker;

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::{Mutex, MutexGuard};
use tokio::sync::{mpsc, oneshot};

pub use driver::SavedDelivery;
pub use submit::{StuckMessage, fingerprint, stuck_message};

use crate::model::text::quoted;
use crate::model::{DialogAnswer, ProcessId, Reason, Result, SessionId};
use crate::watch::LiveSession;

type Reply<T> = oneshot::Sender<Result<T>>;

enum Request {
    /// Tells the task that the store has something new for its session.
    Wake,
    Answer(DialogAnswer, Reply<answer::Answered>),
    Interrupt(Reply<bool>),
    Submit(Option<String>, Reply<bool>),
    Quit(String, Reply<()>),
}

/// The delivery tasks of all panes. A task starts when it is first needed, and ends when its agent
/// exits.
#[derive(Default)]
pub struct Delivery {
    tasks: Mutex<HashMap<SessionId, Task>>,
}

struct Task {
    /// The agent process that this task serves. A named session keeps its id when it is resumed, so
    /// the id alone does not identify the run.
    run: ProcessId,
    requests: mpsc::UnboundedSender<Request>,
}

impl Delivery {
    pub fn wake(&self, live: &Arc<LiveSession>) {
        self.send(live, Request::Wake);
    }

    pub async fn answer(
        &self,
        live: &Arc<LiveSession>,
        choice: DialogAnswer,
    ) -> Result<answer::Answered> {
        self.ask(live, |reply| Request::Answer(choice, reply)).await
    }

    /// Interrupts the running turn. Returns false if no turn was running.
    pub async fn interrupt(&self, live: &Arc<LiveSession>) -> Result<bool> {
        self.ask(live, Request::Interrupt).await
    }

    /// Submits the text in the input box, and returns whether the text left the box. If `only` is
    /// set, the text must have that [`fingerprint`].
    pub async fn submit(&self, live: &Arc<LiveSession>, only: Option<String>) -> Result<bool> {
        self.ask(live, |reply| Request::Submit(only, reply)).await
    }

    /// Types and submits the agent's exit command. Fails if the agent is not ready for a command
    /// now.
    pub async fn quit(&self, live: &Arc<LiveSession>, command: &str) -> Result<()> {
        self.ask(live, |reply| Request::Quit(command.to_owned(), reply)).await
    }

    /// Waits until the task of an exited agent has ended. By then, every message that was in flight
    /// has a verdict.
    pub async fn drained(&self, id: SessionId) {
        let requests = self.tasks().get(&id).map(|task| task.requests.clone());
        if let Some(requests) = requests {
            requests.closed().await;
        }
    }

    async fn ask<T>(
        &self,
        live: &Arc<LiveSession>,
        request: impl FnOnce(Reply<T>) -> Request,
    ) -> Result<T> {
        let (reply, result) = oneshot::channel();
        if live.has_exited() {
            drop(reply);
        } else {
            self.send(live, request(reply));
        }
        let result = result.await.unwrap_or_else(|_| Err(keys::refused(Reason::AgentExited)));
        result.map_err(|mut error| {
            let row = live.context().store.require_session(live.id);
            let target = row.map_or_else(|_| live.run.pane.id.to_string(), |row| row.name);
            for hint in &mut error.hints {
                *hint = hint.replace(keys::SESSION, &quoted(&target));
            }
            error
        })
    }

    fn tasks(&self) -> MutexGuard<'_, HashMap<SessionId, Task>> {
        self.tasks.lock()
    }

    fn send(&self, live: &Arc<LiveSession>, request: Request) {
        let (mut tasks, run) = (self.tasks(), live.run.process);
        let is_earlier =
            |id: &SessionId, task: &Task| *id == live.id && task.run != run && !live.has_exited();
        tasks.retain(|id, task| !task.requests.is_closed() && !is_earlier(id, task));
        let task = tasks.entry(live.id).or_insert_with(|| {
            let (requests, received) = mpsc::unbounded_channel();
            tokio::spawn(task::run(Arc::clone(live), received));
            Task { run, requests }
        });
        // The send fails only if the task has just ended, and an ending task fails its queue.
        if task.run == run {
            let _ = task.requests.send(request);
        }
    }
}
