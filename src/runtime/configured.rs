//! Running a task for as long as its settings stay the same.

use std::convert::Infallible;

use super::Context;
use crate::config::Config;

/// Calls `run` with the part of the settings that `pick` selects, and again whenever that part
/// changes.
///
/// A change of the settings drops the running future at whichever `await` it has reached. The task
/// must therefore survive being cut off at any point, as it must survive a crash. If the future
/// ends by itself, as for a feature that is switched off, nothing runs until the next change.
/// `pick` is called at each reload, also when no file has changed.
pub async fn run_while_configured<T: Clone + PartialEq, F: Future<Output = ()>>(
    context: &Context,
    pick: impl Fn(&Config) -> T,
    mut run: impl FnMut(T) -> F,
) -> Infallible {
    let mut reloads = context.settings_changes();
    let mut current = pick(&context.settings().config);
    loop {
        let task = run(current.clone());
        let running = async {
            task.await;
            std::future::pending::<Infallible>().await
        };
        let changed = async {
            loop {
                // This cannot fail, because `context` holds the sender.
                let _ = reloads.changed().await;
                let new = pick(&context.settings().config);
                if new != current {
                    return new;
                }
            }
        };
        current = tokio::select! {
            never = running => match never {},
            new = changed => new,
        };
    }
}
