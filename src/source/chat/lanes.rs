//! Work that keeps its order within a lane, while no lane waits for another.

use std::collections::HashSet;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;

use super::{AFTER_COMMIT, Bridge};
use crate::model::Result;

const AFTER_FAILURE: Duration = Duration::from_secs(2);

impl Bridge {
    /// `waiting` names the lanes that have work, and `work` does the first piece in one.
    pub(super) async fn run_lanes<F: Future<Output = Result<()>>>(
        &self,
        waiting: impl Fn() -> Result<Vec<String>>,
        work: impl Fn(String) -> F,
    ) {
        let mut commits = self.sessions.store().commits();
        let (mut busy, mut running) = (HashSet::new(), FuturesUnordered::new());
        loop {
            for lane in
                waiting().unwrap_or_default().into_iter().filter(|lane| busy.insert(lane.clone()))
            {
                let piece = work(lane.clone());
                running.push(async move {
                    if let Err(error) = piece.await {
                        tracing::error!("the {} bridge cannot go on: {error}", self.service);
                        tokio::time::sleep(AFTER_FAILURE).await;
                    }
                    lane
                });
            }
            let committed = async {
                let _ = commits.changed().await;
                tokio::time::sleep(AFTER_COMMIT).await;
            };
            tokio::select! {
                Some(lane) = running.next() => { busy.remove(&lane); }
                () = committed => {}
            }
        }
    }
}
