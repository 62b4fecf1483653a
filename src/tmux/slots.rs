//! Limits how many tmux clients run at once, because each client takes four of the daemon's open
//! files.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// A server runs one command at a time, so more clients would only wait.
const CLIENTS_PER_SERVER: usize = 16;

/// Each server has its own slots, so that a stopped server does not delay calls to other servers.
static SERVERS: Mutex<BTreeMap<PathBuf, Weak<Semaphore>>> = Mutex::new(BTreeMap::new());

/// Waits until another client may be started for the server at `socket`.
pub async fn take(socket: &Path) -> OwnedSemaphorePermit {
    of_server(socket).acquire_owned().await.expect("the semaphore is never closed")
}

fn of_server(socket: &Path) -> Arc<Semaphore> {
    let mut servers = SERVERS.lock();
    if let Some(slots) = servers.get(socket).and_then(Weak::upgrade) {
        return slots;
    }
    servers.retain(|_, slots| slots.strong_count() > 0);
    let slots = Arc::new(Semaphore::new(CLIENTS_PER_SERVER));
    servers.insert(socket.to_owned(), Arc::downgrade(&slots));
    slots
}
