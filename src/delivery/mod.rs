//! Getting messages into panes. Only a pane's own task ever writes to it.

mod answer;
mod book;
mod courier;
mod hands;
mod interrupt;
mod ledger;
pub mod machine;
mod quit;
pub mod state;
mod stray;
mod submit;
mod task;

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard};

use tokio::sync::{mpsc, oneshot};

pub use courier::Saved;
pub use submit::{Stranded, fingerprint, stranded};

use crate::model::{Choice, ProcessId, Reason, Result, SessionId};
use crate::watch::Watched;

type Reply<T> = oneshot::Sender<Result<T>>;

enum Request {
    /// The store has something new for this session.
    Wake,
    Answer(Choice, Reply<answer::Answered>),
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
    pub fn wake(&self, watched: &Arc<Watched>) {
        self.send(watched, Request::Wake);
    }

    pub async fn answer(&self, watched: &Arc<Watched>, choice: Choice) -> Result<answer::Answered> {
        self.ask(watched, |reply| Request::Answer(choice, reply)).await
    }

    /// Returns false if no turn was running.
    pub async fn interrupt(&self, watched: &Arc<Watched>) -> Result<bool> {
        self.ask(watched, Request::Interrupt).await
    }

    /// Submits the text in the box, or only that with a fingerprint. Returns whether it left the box.
    pub async fn submit(&self, watched: &Arc<Watched>, only: Option<String>) -> Result<bool> {
        self.ask(watched, |reply| Request::Submit(only, reply)).await
    }

    /// Submits the agent's exit command, if it is ready for one now.
    pub async fn quit(&self, watched: &Arc<Watched>, command: &str) -> Result<()> {
        self.ask(watched, |reply| Request::Quit(command.to_owned(), reply)).await
    }

    /// Waits until every message that was on its way to an agent that has exited has its verdict.
    pub async fn wound_up(&self, id: SessionId) {
        let requests = self.tasks().get(&id).map(|task| task.requests.clone());
        if let Some(requests) = requests {
            requests.closed().await;
        }
    }

    async fn ask<T>(
        &self,
        watched: &Arc<Watched>,
        request: impl FnOnce(Reply<T>) -> Request,
    ) -> Result<T> {
        if watched.has_exited() {
            return Err(hands::held(Reason::AgentExited));
        }
        let (reply, result) = oneshot::channel();
        self.send(watched, request(reply));
        result.await.unwrap_or_else(|_| Err(hands::held(Reason::AgentExited)))
    }

    fn tasks(&self) -> MutexGuard<'_, HashMap<SessionId, Task>> {
        self.tasks.lock().expect("no panic holds this lock")
    }

    fn send(&self, watched: &Arc<Watched>, request: Request) {
        let (mut tasks, run) = (self.tasks(), watched.session.process);
        let is_earlier = |id: &SessionId, task: &Task| {
            *id == watched.id && task.run != run && !watched.has_exited()
        };
        tasks.retain(|id, task| !task.requests.is_closed() && !is_earlier(id, task));
        let task = tasks.entry(watched.id).or_insert_with(|| {
            let (requests, received) = mpsc::unbounded_channel();
            tokio::spawn(task::run(Arc::clone(watched), received));
            Task { run, requests }
        });
        // A task that has ended since then has dealt with what was queued.
        if task.run == run {
            let _ = task.requests.send(request);
        }
    }
}
