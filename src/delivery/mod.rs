//! Getting messages into panes. Only a pane's own task ever writes to it.

mod answer;
mod cleanup;
mod driver;
mod interrupt;
mod keys;
pub mod machine;
mod matcher;
mod quit;
pub mod state;
mod submit;
mod task;
mod transcript_tracker;

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard};

use tokio::sync::{mpsc, oneshot};

pub use driver::SavedDelivery;
pub use submit::{StuckMessage, fingerprint, stranded};

use crate::model::{DialogAnswer, ProcessId, Reason, Result, SessionId};
use crate::watch::LiveSession;

type Reply<T> = oneshot::Sender<Result<T>>;

enum Request {
    /// The store has something new for this session.
    Wake,
    Answer(DialogAnswer, Reply<answer::Answered>),
    Interrupt(Reply<bool>),
    Submit(Option<String>, Reply<bool>),
    Quit(String, Reply<()>),
}

/// The tasks of all panes. Each starts when it is first needed, and ends with its agent.
#[derive(Default)]
pub struct Delivery {
    tasks: Mutex<HashMap<SessionId, Task>>,
}

struct Task {
    /// A named session has one run of its agent after another.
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

    /// Returns false if no turn was running.
    pub async fn interrupt(&self, live: &Arc<LiveSession>) -> Result<bool> {
        self.ask(live, Request::Interrupt).await
    }

    /// Submits the text in the box, or only that with a fingerprint. Returns whether it left the box.
    pub async fn submit(&self, live: &Arc<LiveSession>, only: Option<String>) -> Result<bool> {
        self.ask(live, |reply| Request::Submit(only, reply)).await
    }

    /// Submits the agent's exit command, if it is ready for one now.
    pub async fn quit(&self, live: &Arc<LiveSession>, command: &str) -> Result<()> {
        self.ask(live, |reply| Request::Quit(command.to_owned(), reply)).await
    }

    /// Waits until every message that was on its way to an agent that has exited has its verdict.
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
        if live.has_exited() {
            return Err(keys::held(Reason::AgentExited));
        }
        let (reply, result) = oneshot::channel();
        self.send(live, request(reply));
        result.await.unwrap_or_else(|_| Err(keys::held(Reason::AgentExited)))
    }

    fn tasks(&self) -> MutexGuard<'_, HashMap<SessionId, Task>> {
        self.tasks.lock().expect("no panic holds this lock")
    }

    fn send(&self, live: &Arc<LiveSession>, request: Request) {
        let (mut tasks, run) = (self.tasks(), live.session.process);
        let is_earlier =
            |id: &SessionId, task: &Task| *id == live.id && task.run != run && !live.has_exited();
        tasks.retain(|id, task| !task.requests.is_closed() && !is_earlier(id, task));
        let task = tasks.entry(live.id).or_insert_with(|| {
            let (requests, received) = mpsc::unbounded_channel();
            tokio::spawn(task::run(Arc::clone(live), received));
            Task { run, requests }
        });
        // A task that has ended since then has dealt with what was queued.
        if task.run == run {
            let _ = task.requests.send(request);
        }
    }
}
