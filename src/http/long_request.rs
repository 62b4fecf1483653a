//! Requests that outlast their connection.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::Json;
use serde::Serialize;
use serde_json::Value;
use tokio::sync::watch;

use super::{App, LONGEST_HOLD, Reply};
use crate::model::{RequestId, Result};

/// How long an answer waits for a client that has been stopped.
const KEPT: Duration = Duration::from_mins(10);

type Answer = Option<Result<Value>>;

#[derive(Default)]
pub struct Errands(Mutex<HashMap<RequestId, watch::Receiver<Answer>>>);

/// Asks for an errand until it is done, as a client would.
pub async fn finish<F: Future<Output = Reply<Option<Value>>>>(ask: impl Fn() -> F) -> Reply<Value> {
    loop {
        if let Json(Some(answer)) = ask().await? {
            return Ok(Json(answer));
        }
    }
}

impl App {
    /// Starts the work unless its token is known, and answers once it is done or a while has passed.
    pub(super) async fn errand<T: Serialize, F: Future<Output = Result<T>> + Send + 'static>(
        self: &Arc<Self>,
        token: RequestId,
        work: impl FnOnce(Arc<Self>) -> F,
    ) -> Reply<Option<Value>> {
        let start = || {
            let (done, answer) = watch::channel(None);
            let (app, token, work) = (Arc::clone(self), token.clone(), work(Arc::clone(self)));
            tokio::spawn(async move {
                let answer = work.await.map(|answer| serde_json::json!(answer));
                done.send_replace(Some(answer));
                tokio::time::sleep(KEPT).await;
                app.errands.0.lock().expect("no panic holds this lock").remove(&token);
            });
            answer
        };
        let mut answer = self
            .errands
            .0
            .lock()
            .expect("no panic holds this lock")
            .entry(token.clone())
            .or_insert_with(start)
            .clone();
        let _ = tokio::time::timeout(LONGEST_HOLD, answer.wait_for(Option::is_some)).await;
        answer.borrow().clone().transpose().map(Json)
    }
}
