//! GitHub as a tracker.

mod approval;
pub mod check;
mod feed;
mod http;
mod poll;
mod pulls;
mod token;
mod webhook;
mod wire;

use std::collections::HashMap;
use std::sync::Arc;

use jiff::Timestamp;
use serde_json::json;
use tokio::sync::Mutex;
use tokio::task::JoinSet;

use self::feed::Etags;
use self::http::{Api, RateLimiter};
use self::poll::Poll;
pub use self::poll::PollPosition;
use super::{ProjectRunner, TicketPolicy, Tickets, Tracker};
use crate::config::{GithubSettings, canonical_socket};
use crate::model::{Quota, Reaction, Result};

pub const PREFIX: &str = "github:";

struct Github {
    api: Api,
    etags: Mutex<Etags>,
}

/// Runs a desk for each block of the settings, and starts over when those change.
pub async fn run(tickets: Arc<Tickets>) {
    let mut changes = tickets.sessions.context().settings_changes();
    // A rate limit is the account's, and so holds for all its repositories and across a reload.
    let mut gates: HashMap<_, Arc<RateLimiter>> = HashMap::new();
    loop {
        let settings = Arc::clone(&changes.borrow_and_update());
        let (blocks, hook) = (&settings.config.github, &settings.config.github_webhook);
        let desks =
            tickets.set_desks(PREFIX, blocks.iter().map(|block| policy(&tickets, block)).collect());
        let mut tasks = JoinSet::new();
        for (desk, block) in desks.into_iter().zip(blocks) {
            let account = (block.api(), block.token_env.clone(), block.token_file.clone());
            let api = Api::new(block.clone(), Arc::clone(gates.entry(account).or_default()));
            tasks.spawn(desk.run(Github { api, etags: Mutex::default() }));
        }
        tickets.set_webhook(None);
        if let Some(hook) = hook.clone() {
            tasks.spawn(webhook::serve(Arc::clone(&tickets), hook));
        }
        let changed = changes
            .wait_for(|new| (&new.config.github, &new.config.github_webhook) != (blocks, hook));
        if changed.await.is_err() {
            return;
        }
        // Each step is safe to be cut off at, as by a crash.
        tasks.shutdown().await;
    }
}

fn policy(tickets: &Tickets, block: &GithubSettings) -> TicketPolicy {
    let place = |path| tickets.sessions.home().place(path);
    TicketPolicy {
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

impl Tracker for Github {
    async fn poll(&self, desk: &ProjectRunner) -> Result<()> {
        let mut etags = self.etags.lock().await;
        *etags = Poll::new(&self.api, desk, &etags).run().await?;
        Ok(())
    }

    async fn comment(&self, thread: u64, body: &str) -> Result<()> {
        let body = self.api.without_token(body).await?;
        self.api
            .write(self.api.url(&format!("issues/{thread}/comments"), &[]), &json!({"body": body}))
            .await
    }

    async fn has_comment(&self, thread: u64, start: &str, since: Timestamp) -> Result<bool> {
        let url =
            self.api.list(&format!("issues/{thread}/comments"), &[("since", &wire::second(since))]);
        let comments: Vec<wire::Comment> = self.api.all(url).await?;
        Ok(comments
            .iter()
            .any(|comment| comment.body.as_deref().is_some_and(|body| body.starts_with(start))))
    }

    async fn react(&self, anchor: &str, reaction: Reaction) -> Result<()> {
        let content = match reaction {
            Reaction::Stored => "eyes",
            Reaction::Proven => "rocket",
        };
        self.api
            .write(self.api.url(&format!("{anchor}/reactions"), &[]), &json!({"content": content}))
            .await
    }

    fn quota(&self) -> Option<Quota> {
        self.api.quota()
    }
}
