//! The loop that sends stored work: notices, ticket posts, chat, and messages for other hosts.
//!
//! Each outbox keeps its work in its own table, and decides which item is next and when to retry.
//! `run` only decides when to call the outbox, and sends at most one item at a time in each lane.

use std::collections::HashSet;
use std::convert::Infallible;
use std::hash::Hash;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use jiff::Timestamp;

use super::{Commits, time_until};
use crate::model::Result;
use crate::store::Store;

/// Work that waits in the store.
pub trait Outbox {
    /// Work in one lane is done one item at a time, and no lane waits for another.
    type Lane: Clone + Eq + Hash;
    /// What the log calls this outbox's items.
    const ITEMS: &'static str;
    /// The pause between a commit and the next call of `pending`.
    const DEBOUNCE: Duration;
    /// The pause after `pending` or `send_next` has returned an error.
    const AFTER_ERROR: Duration = Duration::from_secs(2);

    fn pending(&self) -> Result<Pending<Self::Lane>>;

    /// Sends the next item of a lane, if the lane still has one. If the item stays pending, this is
    /// called again at once, so after a failed send it must reschedule the item or wait.
    fn send_next(&self, lane: Self::Lane) -> impl Future<Output = Result<()>> + Send;
}

pub struct Pending<Lane> {
    /// The lanes that have an item to send now. A lane may be named more than once.
    pub ready: Vec<Lane>,
    /// When an item that is not ready yet will be ready.
    pub next_due: Option<Timestamp>,
}

impl<Lane> Pending<Lane> {
    /// For an outbox whose items are all due at once.
    pub fn ready(ready: Vec<Lane>) -> Self {
        Self { ready, next_due: None }
    }
}

impl Pending<()> {
    /// For an outbox with one lane. `due` is the time of its next item, if it has any.
    pub fn due_at(due: Option<Timestamp>) -> Self {
        match due {
            Some(due) if due <= Timestamp::now() => Self::ready(vec![()]),
            next_due => Self { ready: Vec::new(), next_due },
        }
    }
}

/// Sends an outbox's items. It looks for work after each commit, after each item, and when the next
/// item is due.
pub async fn run<O: Outbox>(store: &Store, outbox: O) -> Infallible {
    let mut commits = Commits::new(store, O::DEBOUNCE);
    let (mut busy, mut sending) = (HashSet::new(), FuturesUnordered::new());
    loop {
        let timeout = match outbox.pending() {
            Ok(Pending { ready, next_due }) => {
                let idle = ready.into_iter().filter(|lane| busy.insert(lane.clone()));
                sending.extend(idle.map(|lane| send_next(&outbox, lane)));
                next_due.map(time_until)
            }
            Err(error) => {
                // Retry the read on a timer. Items may be waiting, and there may be no later commit
                // to wake this loop.
                tracing::error!("cannot read the pending {}: {error}", O::ITEMS);
                Some(O::AFTER_ERROR)
            }
        };
        tokio::select! {
            Some(lane) = sending.next() => { busy.remove(&lane); }
            () = commits.wait(timeout) => {}
        }
    }
}

/// Sends one item of a lane, and pauses if that fails. Returns the lane, so that `run` can mark the
/// lane as idle.
async fn send_next<O: Outbox>(outbox: &O, lane: O::Lane) -> O::Lane {
    if let Err(error) = outbox.send_next(lane.clone()).await {
        tracing::error!("cannot process the pending {}: {error}", O::ITEMS);
        tokio::time::sleep(O::AFTER_ERROR).await;
    }
    lane
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::AtomicU32;
    use std::sync::atomic::Ordering::SeqCst;

    use tokio::sync::{Semaphore, watch};
    use tokio::time::Instant;

    use super::*;
    use crate::model::ErrorKind;

    const AFTER_ERROR: Duration = Duration::from_millis(30);

    /// An outbox on a real store, which fails or blocks on request.
    struct Fake {
        store: Store,
        _folder: tempfile::TempDir,
        /// No item is ready before this time.
        due: Timestamp,
        failing_reads: AtomicU32,
        failing_sends: AtomicU32,
        /// Each item of the lane "slow" needs one permit.
        slow: Semaphore,
        /// Each item whose sending has begun.
        begun: watch::Sender<Vec<u32>>,
    }

    impl Fake {
        fn with(items: &[(&str, u32)]) -> Self {
            let folder = tempfile::tempdir().unwrap();
            let fake = Self {
                store: Store::open(&folder.path().join("store.db")).unwrap(),
                _folder: folder,
                due: Timestamp::MIN,
                failing_reads: AtomicU32::new(0),
                failing_sends: AtomicU32::new(0),
                slow: Semaphore::new(0),
                begun: watch::Sender::default(),
            };
            items.iter().for_each(|(lane, item)| fake.add(lane, *item));
            fake
        }

        fn add(&self, lane: &str, item: u32) {
            self.store.source_tx("test", |tx| tx.add_to_outbox(lane, &item)).unwrap();
        }

        /// Waits until the sending of `count` items has begun, and returns all that have.
        async fn begun(&self, count: usize) -> Vec<u32> {
            let mut begun = self.begun.subscribe();
            begun.wait_for(|begun| begun.len() >= count).await.unwrap().clone()
        }

        /// Runs the outbox until `test` ends.
        async fn run_during<T>(&self, test: impl Future<Output = T>) -> T {
            tokio::select! {
                biased;
                never = run(&self.store, self) => match never {},
                result = tokio::time::timeout(Duration::from_secs(30), test) => result.unwrap(),
            }
        }
    }

    fn fail_if_asked(failures_left: &AtomicU32) -> Result<()> {
        if failures_left.load(SeqCst) == 0 {
            return Ok(());
        }
        failures_left.fetch_sub(1, SeqCst);
        Err(ErrorKind::Store.because("the test has asked for a failure"))
    }

    impl Outbox for &Fake {
        type Lane = String;
        const ITEMS: &'static str = "test items";
        const DEBOUNCE: Duration = Duration::ZERO;
        const AFTER_ERROR: Duration = AFTER_ERROR;

        fn pending(&self) -> Result<Pending<String>> {
            fail_if_asked(&self.failing_reads)?;
            if Timestamp::now() < self.due {
                return Ok(Pending { ready: Vec::new(), next_due: Some(self.due) });
            }
            self.store.source_tx("test", |tx| tx.lanes()).map(Pending::ready)
        }

        async fn send_next(&self, lane: String) -> Result<()> {
            let (id, item) = self.store.source_tx("test", |tx| tx.first_in_lane(&lane))?.unwrap();
            self.begun.send_modify(|begun| begun.push(item));
            fail_if_asked(&self.failing_sends)?;
            if lane == "slow" {
                self.slow.acquire().await.unwrap().forget();
            }
            self.store.source_tx("test", |tx| tx.remove_from_outbox(id))
        }
    }

    #[tokio::test(flavor = "multi_thread")]
    async fn a_commit_wakes_an_idle_runner() {
        let fake = Fake::with(&[]);
        let test = async {
            fake.add("a", 1);
            assert_eq!(fake.begun(1).await, [1]);
        };
        fake.run_during(test).await;
    }

    #[tokio::test(flavor = "multi_thread")]
    async fn a_lane_sends_one_item_at_a_time_and_holds_up_no_other_lane() {
        let fake = Fake::with(&[("slow", 1), ("slow", 2)]);
        let test = async {
            fake.begun(1).await;
            (3..=5).for_each(|item| fake.add("quick", item));
            assert_eq!(fake.begun(4).await, [1, 3, 4, 5]);
            fake.slow.add_permits(1);
            assert_eq!(fake.begun(5).await, [1, 3, 4, 5, 2]);
        };
        fake.run_during(test).await;
    }

    #[tokio::test(flavor = "multi_thread")]
    async fn a_failed_read_is_retried_with_no_further_commit() {
        let fake = Fake { failing_reads: AtomicU32::new(2), ..Fake::with(&[("a", 1)]) };
        let start = Instant::now();
        assert_eq!(fake.run_during(fake.begun(1)).await, [1]);
        assert!(start.elapsed() >= 2 * AFTER_ERROR);
    }

    #[tokio::test(flavor = "multi_thread")]
    async fn a_failed_item_is_retried_after_a_pause_and_is_not_overtaken() {
        let fake = Fake { failing_sends: AtomicU32::new(2), ..Fake::with(&[("a", 1), ("a", 2)]) };
        let start = Instant::now();
        assert_eq!(fake.run_during(fake.begun(4)).await, [1, 1, 1, 2]);
        assert!(start.elapsed() >= 2 * AFTER_ERROR);
    }

    #[tokio::test(flavor = "multi_thread")]
    async fn an_item_is_sent_when_it_is_due_with_no_further_commit() {
        let mut fake = Fake::with(&[("a", 1)]);
        fake.due = Timestamp::now() + Duration::from_millis(50);
        assert_eq!(fake.run_during(fake.begun(1)).await, [1]);
        assert!(Timestamp::now() >= fake.due);
    }
}
