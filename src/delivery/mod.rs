//! Getting messages into panes. Only a pane's own task ever writes to it.

mod answer;
mod book;
mod courier;
mod hands;
mod interrupt;
mod ledger;
pub mod machine;
pub mod state;
mod stray;
mod task;

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use tokio::sync::{mpsc, oneshot};

use crate::model::{Choice, Reason, Result, SessionId};
use crate::watch::Watched;

type Reply<T> = oneshot::Sender<Result<T>>;

enum Request {
    /// The store has something new for this session.
    Wake,
    Answer(Choice, Reply<answer::Answered>),
    Interrupt(Reply<bool>),
}

/// The tasks of all panes. Each starts when it is first needed, and ends with its agent.
#[derive(Default)]
pub struct Delivery {
    tasks: Mutex<HashMap<SessionId, mpsc::UnboundedSender<Request>>>,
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

    async fn ask<T>(
        &self,
        watched: &Arc<Watched>,
        request: impl FnOnce(Reply<T>) -> Request,
    ) -> Result<T> {
        let (reply, result) = oneshot::channel();
        self.send(watched, request(reply));
        result.await.unwrap_or_else(|_| Err(hands::held(Reason::AgentExited)))
    }

    fn send(&self, watched: &Arc<Watched>, request: Request) {
        let mut tasks = self.tasks.lock().expect("no panic holds this lock");
        tasks.retain(|_, task| !task.is_closed());
        let task = tasks.entry(watched.id).or_insert_with(|| {
            let (task, requests) = mpsc::unbounded_channel();
            tokio::spawn(task::run(Arc::clone(watched), requests));
            task
        });
        // A task that has ended since then has failed what was queued.
        let _ = task.send(request);
    }
}
