//! Keeps the result of a slow check for a short time.

use std::time::{Duration, Instant};

use parking_lot::Mutex;

pub struct Cached<T> {
    lifetime: Duration,
    value: Mutex<Option<(Instant, T)>>,
}

impl<T: Clone> Cached<T> {
    pub fn new(lifetime: Duration) -> Self {
        Self { lifetime, value: Mutex::default() }
    }

    /// Returns the last result if it is recent, and otherwise calls `compute`.
    pub fn get(&self, compute: impl FnOnce() -> T) -> T {
        let mut value = self.value.lock();
        value.take_if(|(at, _)| at.elapsed() >= self.lifetime);
        value.get_or_insert_with(|| (Instant::now(), compute())).1.clone()
    }
}
