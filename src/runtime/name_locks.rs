//! One lock for each name, so that work on the same name runs one at a time, in the order of asking.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use tokio::sync::OwnedMutexGuard;

pub type NameLock = OwnedMutexGuard<()>;

#[derive(Default)]
pub struct NameLocks {
    locks: Mutex<HashMap<String, Weak<tokio::sync::Mutex<()>>>>,
}

impl NameLocks {
    fn lock(&self, name: &str) -> Arc<tokio::sync::Mutex<()>> {
        let mut locks = self.locks.lock();
        locks.retain(|_, lock| lock.strong_count() > 0);
        let lock = locks.get(name).and_then(Weak::upgrade).unwrap_or_default();
        locks.insert(name.to_owned(), Arc::downgrade(&lock));
        lock
    }

    pub async fn lock_name(&self, name: &str) -> NameLock {
        self.lock(name).lock_owned().await
    }

    /// Locks two different names. The fixed order keeps two callers from waiting for each other.
    pub async fn lock_both(&self, one: &str, other: &str) -> [NameLock; 2] {
        [self.lock_name(one.min(other)).await, self.lock_name(one.max(other)).await]
    }

    pub fn try_lock_name(&self, name: &str) -> Option<NameLock> {
        self.lock(name).try_lock_owned().ok()
    }
}
