//! Removes stored rows, attached files and files received from chat once they are older than `retention`.

use std::fs;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;

use crate::config::Home;
use crate::runtime::Context;

const INTERVAL: Duration = Duration::from_hours(1);
/// How long the settings must stay unchanged before a new `retention` applies. An editor with
/// auto-save may write `3days` on the way to `30days`, and pruning cannot be undone.
const DEBOUNCE: Duration = Duration::from_secs(5);

pub async fn run(context: Arc<Context>, home: Home) {
    let mut settings = context.settings_changes();
    let mut keep_for = Duration::ZERO;
    loop {
        let retention = settings.borrow_and_update().config.retention;
        // While the settings file is moved aside, the default applies, and the default may be
        // shorter. So a missing file never shortens the retention.
        keep_for = if home.config_file().exists() { retention } else { keep_for.max(retention) };
        let (context, home) = (Arc::clone(&context), home.clone());
        let pruned = tokio::task::spawn_blocking(move || prune(&context, &home, keep_for));
        pruned.await.expect("a panic ends the daemon");
        let changed = settings.wait_for(|new| new.config.retention != retention);
        if tokio::time::timeout(INTERVAL, changed).await.is_ok() {
            while let Ok(Ok(())) = tokio::time::timeout(DEBOUNCE, settings.changed()).await {}
        }
    }
}

fn prune(context: &Context, home: &Home, retention: Duration) {
    let cutoff = Timestamp::now().checked_sub(retention).unwrap_or(Timestamp::UNIX_EPOCH);
    if let Err(error) = context.store.prune(cutoff) {
        tracing::warn!("cannot remove old messages: {error}");
    }
    for folder in context.store.unused_attachment_folders().unwrap_or_default() {
        // If either step fails, the next round tries again.
        if fs::remove_dir_all(&folder).is_ok() || !folder.exists() {
            let _ = context.store.forget_attachment_folder(&folder);
        }
    }
    let files = fs::read_dir(home.files_dir()).into_iter().flatten().flatten();
    let old = |file: &fs::DirEntry| {
        file.metadata()
            .and_then(|file| file.modified())
            .is_ok_and(|at| at.elapsed().is_ok_and(|age| age > retention))
    };
    files.filter(old).for_each(|file| drop(fs::remove_file(file.path())));
}
