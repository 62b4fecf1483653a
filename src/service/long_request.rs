//! Long-running operations. Each keeps running if its client disconnects, and its reply is kept
//! until the client asks again.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use serde_json::Value;
use tokio::sync::watch;

use super::LONGEST_HOLD;
use crate::model::{RequestId, Result};

/// How long a reply is kept, for a client that was suspended.
const KEEP_REPLY: Duration = Duration::from_mins(10);

/// `None` while the operation runs.
type Reply = Option<Result<Value>>;

#[derive(Default)]
pub struct LongRequests(Arc<Mutex<HashMap<RequestId, watch::Receiver<Reply>>>>);

impl LongRequests {
    /// Starts `work` unless `id` is known. Returns the reply for that id, or `None` after
    /// [`LONGEST_HOLD`].
    pub async fn start_or_join(
        &self,
        id: &RequestId,
        work: BoxFuture<'static, Result<Value>>,
    ) -> Result<Option<Value>> {
        let start = || {
            let (done, reply) = watch::channel(None);
            let (requests, id) = (Arc::clone(&self.0), id.clone());
            tokio::spawn(async move {
                done.send_replace(Some(work.await));
                tokio::time::sleep(KEEP_REPLY).await;
                requests.lock().remove(&id);
            });
            reply
        };
        let mut reply = self.0.lock().entry(id.clone()).or_insert_with(start).clone();
        let _ = tokio::time::timeout(LONGEST_HOLD, reply.wait_for(Option::is_some)).await;
        reply.borrow().clone().transpose()
    }
}
