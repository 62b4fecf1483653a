//! Waiting for the store to change.

use std::time::Duration;

use jiff::Timestamp;
use tokio::time::Instant;

use crate::model::Result;
use crate::store::{Store, Subscription, Topic};

/// Wakes a loop after the store's commits. Create it before the loop's first read, so that no
/// commit falls between a read and the next wait.
pub struct Commits {
    subscription: Subscription,
    debounce: Duration,
}

impl Commits {
    /// `debounce` is the pause between a commit and the wake-up. One delivery commits many times,
    /// and the pause lets one read cover many of those commits.
    pub fn new(store: &Store, debounce: Duration) -> Self {
        Self::for_topic(store, Topic::Everything, debounce)
    }

    /// Like `new`, but ignores the commits that do not change `topic`.
    pub fn for_topic(store: &Store, topic: Topic, debounce: Duration) -> Self {
        Self { subscription: store.subscribe(topic), debounce }
    }

    /// Returns `debounce` after the next commit, or after `timeout` if that is sooner. A commit
    /// that was made since the last wake-up counts as the next commit.
    pub async fn wait(&mut self, timeout: Option<Duration>) {
        let committed = async {
            self.subscription.changed().await;
            if !self.debounce.is_zero() {
                tokio::time::sleep(self.debounce).await;
            }
        };
        match timeout {
            Some(timeout) => drop(tokio::time::timeout(timeout, committed).await),
            None => committed.await,
        }
    }

    /// Makes the next wait ignore the commits so far.
    pub fn mark_seen(&mut self) {
        self.subscription.mark_seen();
    }
}

/// Calls `read` now and after each commit that changes `topic`, until its value is `done` or the
/// deadline has passed. Returns the last value read, so after a timeout that value is not `done`.
pub async fn wait_until<T>(
    store: &Store,
    topic: Topic<'_>,
    deadline: Option<Instant>,
    mut read: impl FnMut() -> Result<T>,
    done: impl Fn(&T) -> bool,
) -> Result<T> {
    let mut commits = Commits::for_topic(store, topic, Duration::ZERO);
    loop {
        let value = read()?;
        let left = deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
        if done(&value) || left == Some(Duration::ZERO) {
            return Ok(value);
        }
        commits.wait(left).await;
    }
}

/// How long it is until `time`, or zero if `time` has passed.
pub fn time_until(time: Timestamp) -> Duration {
    Timestamp::now().duration_until(time).try_into().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(flavor = "multi_thread")]
    async fn a_wait_ends_at_the_commit_that_satisfies_it_or_at_its_deadline() {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::open(&folder.path().join("store.db")).unwrap();
        let read = || store.source_tx("test", |tx| tx.saved_state::<u32>("count"));
        let write = async {
            for count in 1..=3 {
                tokio::task::yield_now().await;
                store.source_tx("test", |tx| tx.save_state("count", &count)).unwrap();
            }
        };
        let (count, ()) = tokio::join!(
            wait_until(&store, Topic::Everything, None, read, |n| *n == Some(3)),
            write
        );
        assert_eq!(count.unwrap(), Some(3));

        let deadline = Instant::now() + Duration::from_millis(20);
        let count =
            wait_until(&store, Topic::Everything, Some(deadline), read, |n| *n == Some(4)).await;
        assert_eq!(count.unwrap(), Some(3));
        assert!(Instant::now() >= deadline);
    }
}
