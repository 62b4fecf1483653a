//! Wakes a task only after the commits that change what the task is waiting for. If every commit
//! woke every waiting sender and job, a delivery would cost more with each of them.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use rusqlite::Connection;
use tokio::sync::watch;

use super::Store;
use super::columns::one;
use crate::model::{JobId, MessageId, Result};

/// The part of the store that a task is waiting for.
#[derive(Debug, Clone, Copy)]
pub enum Topic<'a> {
    Everything,
    /// Any row in `jobs`.
    Jobs,
    /// One job's row.
    Job(&'a JobId),
    /// One message's row. Its receipt also depends on its session, whose changes are not included.
    Message(&'a MessageId),
}

/// A topic as SQLite reports it, with a row's number in place of its id.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
enum Key {
    Everything,
    Jobs,
    Job(i64),
    Message(i64),
}

#[derive(Default)]
pub(super) struct Subscriptions {
    senders: Mutex<HashMap<Key, watch::Sender<()>>>,
    /// The topics that have changed since the last commit.
    changed: Mutex<Vec<Key>>,
}

impl Subscriptions {
    /// Makes SQLite report each row that `connection` changes.
    pub fn attach(connection: &mut Connection) -> Result<Arc<Self>> {
        let subscriptions = Arc::<Self>::default();
        let shared = Arc::clone(&subscriptions);
        connection.update_hook(Some(move |_, _: &str, table: &str, row| match table {
            "jobs" => shared.changed.lock().extend([Key::Jobs, Key::Job(row)]),
            "messages" => shared.changed.lock().push(Key::Message(row)),
            _ => {}
        }))?;
        Ok(subscriptions)
    }

    /// Wakes the subscribers after a commit. A rolled-back change also wakes its subscribers, at
    /// the next commit, which costs each of them only a query.
    pub fn notify(&self) {
        let changed = std::mem::take(&mut *self.changed.lock());
        let senders = self.senders.lock();
        for sender in changed.iter().chain([&Key::Everything]).filter_map(|key| senders.get(key)) {
            sender.send_replace(());
        }
    }
}

pub struct Subscription {
    all: Arc<Subscriptions>,
    key: Key,
    receiver: watch::Receiver<()>,
}

impl Subscription {
    /// Waits for a commit that has changed the topic since the last call.
    pub async fn changed(&mut self) {
        // This fails only if the sender is gone, and the sender stays while it has a receiver.
        let _ = self.receiver.changed().await;
    }

    /// Makes the next `changed` ignore the commits so far.
    pub fn mark_seen(&mut self) {
        self.receiver.mark_unchanged();
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        let mut senders = self.all.senders.lock();
        // Release the receiver under the lock, so that the last subscriber knows that it is the
        // last.
        self.receiver = watch::channel(()).1;
        if senders.get(&self.key).is_some_and(watch::Sender::is_closed) {
            senders.remove(&self.key);
        }
    }
}

impl Store {
    /// Subscribes to a topic. If the topic's row cannot be found, subscribes to everything, and the
    /// caller's own query then reports the error.
    pub fn subscribe(&self, topic: Topic) -> Subscription {
        let row = |sql, id: &str| self.read(|db| one(db, sql, [id], |row| row.get(0))).ok()?;
        let key = match topic {
            Topic::Everything => None,
            Topic::Jobs => Some(Key::Jobs),
            Topic::Job(id) => row("SELECT seq FROM jobs WHERE id = ?1", id.as_str()).map(Key::Job),
            Topic::Message(id) => {
                row("SELECT seq FROM messages WHERE id = ?1", id.as_str()).map(Key::Message)
            }
        };
        let (key, all) = (key.unwrap_or(Key::Everything), Arc::clone(&self.subscriptions));
        let receiver = all.senders.lock().entry(key).or_default().subscribe();
        Subscription { all, key, receiver }
    }
}
