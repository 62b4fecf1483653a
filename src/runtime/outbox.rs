//! Work that keeps its order within a lane, while no lane waits for another.

use std::collections::HashSet;
use std::convert::Infallible;
use std::hash::Hash;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;

use crate::model::Result;
use crate::store::Store;

const AFTER_FAILURE: Duration = Duration::from_secs(2);

/// `waiting` names the lanes that have work, and is asked again `gather` after a commit. `work` does
/// the first piece in one.
pub async fn run<L: Clone + Eq + Hash, F: Future<Output = Result<()>>>(
    store: &Store,
    gather: Duration,
    waiting: impl Fn() -> Result<Vec<L>>,
    work: impl Fn(L) -> F,
) -> Infallible {
    let mut commits = store.commits();
    let (mut busy, mut running) = (HashSet::new(), FuturesUnordered::new());
    loop {
        for lane in
            waiting().unwrap_or_default().into_iter().filter(|lane| busy.insert(lane.clone()))
        {
            let piece = work(lane.clone());
            running.push(async move {
                if let Err(error) = piece.await {
                    tracing::error!("a bridge cannot go on: {error}");
                    tokio::time::sleep(AFTER_FAILURE).await;
                }
                lane
            });
        }
        let committed = async {
            let _ = commits.changed().await;
            if !gather.is_zero() {
                tokio::time::sleep(gather).await;
            }
        };
        tokio::select! {
            Some(lane) = running.next() => { busy.remove(&lane); }
            () = committed => {}
        }
    }
}
