//! GitHub as a tracker.

mod approval;
pub mod check;
mod feed;
mod http;
pub(super) mod open_pull;
mod poll;
mod pulls;
mod token;
mod webhook;
mod wire;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use jiff::Timestamp;
use serde_json::json;
use tokio::sync::Mutex;
use tokio::task::JoinSet;
use url::Url;

use self::feed::Etags;
use self::http::{Api, RateLimiter};
use self::poll::Poll;
pub use self::poll::PollPosition;
use super::{Intake, TicketPolicy, Tickets, Tracker, TrackerInfo};
use crate::config::{Config, GithubSettings, Repo, WebhookSettings, canonical_socket};
use crate::model::{Error, ErrorKind, Quota, Reaction, Result, Thread};
use crate::runtime::{Retry, SendError, Sent, run_while_configured};

pub const PREFIX: &str = "github:";

pub(super) const INFO: TrackerInfo = TrackerInfo {
    prefix: PREFIX,
    status_command: "ackmux github status",
    // GitHub allows 65,536 characters.
    max_comment_bytes: 60_000,
};

struct Github {
    api: Api,
    etags: Mutex<Etags>,
}

/// The API's URL, with the variable and the file that the token comes from.
type Account = (Url, Option<String>, Option<PathBuf>);

/// The state that outlasts a change of the settings.
#[derive(Default)]
struct Running {
    tasks: JoinSet<()>,
    /// A rate limit applies to an account, so all its repositories share one limiter.
    limiters: HashMap<Account, Arc<RateLimiter>>,
}

/// Runs each repository in the settings and the webhook listener, and restarts them when those
/// settings change.
pub async fn run(tickets: Arc<Tickets>) {
    let running = Mutex::<Running>::default();
    let pick = |config: &Config| (config.github.clone(), config.github_webhook.clone());
    let run = |(blocks, webhook)| restart(&tickets, &running, blocks, webhook);
    run_while_configured(&tickets.context, pick, run).await;
}

async fn restart(
    tickets: &Arc<Tickets>,
    running: &Mutex<Running>,
    blocks: Vec<GithubSettings>,
    webhook: Option<WebhookSettings>,
) {
    let Running { tasks, limiters } = &mut *running.lock().await;
    // The old tasks must have ended first, so that the port is free and no repository runs twice.
    tasks.shutdown().await;
    let runners =
        tickets.set_runners(PREFIX, blocks.iter().map(|block| policy(tickets, block)).collect());
    for (runner, block) in runners.into_iter().zip(blocks) {
        let account = (block.api(), block.token_env.clone(), block.token_file.clone());
        let api = Api::new(block, Arc::clone(limiters.entry(account).or_default()));
        tasks.spawn(runner.run(Github { api, etags: Mutex::default() }));
    }
    tickets.set_webhook(PREFIX, None);
    if let Some(webhook) = webhook {
        tasks.spawn(webhook::serve(Arc::clone(tickets), webhook));
    }
}

fn policy(tickets: &Tickets, block: &GithubSettings) -> TicketPolicy {
    let place = |path| tickets.home.resolve_path(path);
    TicketPolicy {
        tracker: &INFO,
        project: block.repo.project(),
        clone: place(&block.dir),
        socket: block
            .socket
            .as_deref()
            .map_or_else(|| tickets.socket.clone(), |path| canonical_socket(place(path))),
        agent: block.agent.clone(),
        args: block.args.clone(),
        trust: block.trust,
        max_sessions: block.max_sessions,
        max_rounds: block.max_rounds,
        post_answers: block.post_answers,
        prompt: block.prompt.clone(),
        poll: block.poll,
    }
}

/// Whether a git remote's address ends in this repository's owner and name.
pub(super) fn is_address_of(address: &str, repo: &Repo) -> bool {
    let address = address.to_lowercase().replace(':', "/");
    address.trim_end_matches('/').trim_end_matches(".git").ends_with(&format!("/{}", repo.path()))
}

/// Only a missing issue or comment is final. The rate limiter itself waits out a rate limit.
fn send_error(error: Error) -> SendError {
    let retry = if error.kind == ErrorKind::NotFound { Retry::Never } else { Retry::Soon };
    SendError { error, retry }
}

impl Tracker for Github {
    async fn poll(&self, intake: Intake<'_>) -> Result<()> {
        let mut etags = self.etags.lock().await;
        *etags = Poll::new(&self.api, intake, &etags).run().await?;
        Ok(())
    }

    async fn comment(&self, thread: Thread, body: &str) -> Sent {
        let body = self.api.without_token(body).await?;
        self.api
            .write(self.api.url(&format!("issues/{thread}/comments"), &[]), &json!({"body": body}))
            .await
            .map_err(send_error)
    }

    async fn has_comment(&self, thread: Thread, start: &str, since: Timestamp) -> Sent<bool> {
        let url = self
            .api
            .list(&format!("issues/{thread}/comments"), &[("since", &wire::format_time(since))]);
        let comments: Vec<wire::Comment> = self.api.all(url).await.map_err(send_error)?;
        Ok(comments
            .iter()
            .any(|comment| comment.body.as_deref().is_some_and(|body| body.starts_with(start))))
    }

    async fn react(&self, reaction_target: &str, reaction: Reaction) -> Sent {
        let content = match reaction {
            Reaction::Stored => "eyes",
            Reaction::Proven => "rocket",
        };
        self.api
            .write(
                self.api.url(&format!("{reaction_target}/reactions"), &[]),
                &json!({"content": content}),
            )
            .await
            .map_err(send_error)
    }

    fn quota(&self) -> Option<Quota> {
        self.api.quota()
    }
}
