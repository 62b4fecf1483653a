//! Removes what is older than `retention`: rows of the store, and files that came from a chat.

use std::fs;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;

use crate::config::Home;
use crate::runtime::Context;

const EVERY: Duration = Duration::from_hours(1);
/// An editor that saves by itself may write `3days` on the way to `30days`, and pruning is final.
const AFTER_CHANGE: Duration = Duration::from_secs(5);

pub async fn run(context: Arc<Context>, home: Home) {
    let mut settings = context.settings_changes();
    let mut kept = Duration::ZERO;
    loop {
        let retention = settings.borrow_and_update().config.retention;
        // A file that has been moved aside for a moment brings in the default, which may be shorter.
        kept = if home.config_file().exists() { retention } else { kept.max(retention) };
        let (context, home) = (Arc::clone(&context), home.clone());
        let pruned = tokio::task::spawn_blocking(move || prune(&context, &home, kept));
        pruned.await.expect("a panic ends the daemon");
        let changed = settings.wait_for(|new| new.config.retention != retention);
        if tokio::time::timeout(EVERY, changed).await.is_ok() {
            while let Ok(Ok(())) = tokio::time::timeout(AFTER_CHANGE, settings.changed()).await {}
        }
    }
}

fn prune(context: &Context, home: &Home, retention: Duration) {
    let cutoff = Timestamp::now().checked_sub(retention).unwrap_or(Timestamp::UNIX_EPOCH);
    if let Err(error) = context.store.prune(cutoff) {
        tracing::warn!("cannot remove old messages: {error}");
    }
    let files = fs::read_dir(home.files_dir()).into_iter().flatten().flatten();
    let old = |file: &fs::DirEntry| {
        file.metadata()
            .and_then(|file| file.modified())
            .is_ok_and(|at| at.elapsed().is_ok_and(|age| age > retention))
    };
    files.filter(old).for_each(|file| drop(fs::remove_file(file.path())));
}
