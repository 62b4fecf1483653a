//! Starting each repository's loops and each webhook listener, as the settings describe them.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use tokio::sync::Mutex;
use tokio::task::JoinSet;
use url::Url;

use super::client::{Api, RateLimiter};
use super::tracker::with_tracker;
use super::{Tickets, webhook};
use crate::config::{Config, TrackedRepo, Webhook};
use crate::runtime::run_while_configured;

/// The API's URL, with the variable and the file that the token comes from.
type Account = (Url, Option<String>, Option<PathBuf>);

/// The state that outlasts a change of the settings.
#[derive(Default)]
struct Running {
    tasks: JoinSet<()>,
    /// A rate limit applies to an account, so all its repositories share one limiter.
    limiters: HashMap<Account, Arc<RateLimiter>>,
}

impl Tickets {
    /// Runs each repository in the settings and the webhook listeners, and restarts them when those
    /// settings change.
    pub async fn run(self: Arc<Self>) {
        let running = Mutex::<Running>::default();
        let pick =
            |config: &Config| (config.tracked_repos().collect(), config.webhooks().collect());
        let run = |(repos, webhooks)| self.restart(&running, repos, webhooks);
        run_while_configured(&self.context, pick, run).await;
    }

    async fn restart(
        self: &Arc<Self>,
        running: &Mutex<Running>,
        repos: Vec<TrackedRepo>,
        webhooks: Vec<Webhook>,
    ) {
        let Running { tasks, limiters } = &mut *running.lock().await;
        // The old tasks must have ended first, so that the ports are free and no repository runs twice.
        tasks.shutdown().await;
        for runner in self.set_runners(repos) {
            let tracked = runner.tracked.clone();
            let account = (
                tracked.api(),
                tracked.settings.token_env.clone(),
                tracked.settings.token_file.clone(),
            );
            let api = Api::new(tracked, Arc::clone(limiters.entry(account).or_default()));
            with_tracker!(api, |tracker| tasks.spawn(runner.run(tracker)));
        }
        self.webhooks.lock().clear();
        for settings in webhooks {
            tasks.spawn(webhook::serve(Arc::clone(self), settings));
        }
    }
}
