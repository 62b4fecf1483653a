//! Opens a pull request for a session, and makes that pull request a ticket of the session.
//!
//! Such a ticket differs from an issue's: its session exists already and belongs to the user, so
//! the ticket never spawns or removes it.

use std::sync::Arc;

use jiff::Timestamp;
use url::Url;

use super::github::{self, open_pull};
use super::{ProjectRunner, Tickets};
use crate::git::{Git, Pushed};
use crate::hooks;
use crate::model::{
    EventKind, EventOutcome, LinkedPull, NamedSession, PullRequest, PullRequestOptions, Result,
    Ticket, TicketKind, TicketStage, Worktree,
};
use crate::store::NewEvent;

/// A pull request that is to be opened, unless its branch has one.
pub struct NewPull<'a> {
    pub pushed: &'a Pushed,
    pub base: &'a str,
    pub title: &'a str,
    pub body: &'a str,
    pub draft: bool,
}

/// A pull request that a tracker has opened or found.
pub struct OpenedPull {
    pub pull: LinkedPull,
    pub created: bool,
    /// By the tracker's clock. Comments from before this time are not delivered.
    pub since: Timestamp,
}

impl Tickets {
    /// Pushes the worktree's branch, and opens a pull request unless the branch has one.
    pub async fn open_pull_request(
        &self,
        git: &Git,
        named_session: &NamedSession,
        worktree: &Worktree,
        options: &PullRequestOptions,
    ) -> Result<PullRequest> {
        let name = &named_session.name;
        let _lock = self.pull_requests.lock_name(name).await;
        let uncommitted = git.uncommitted(worktree).await?;
        let base = match &options.into {
            Some(into) => into.clone(),
            None => git.base_branch(worktree).await?,
        };
        let text = git.pull_request_text(worktree).await?;
        let unpushed = git.unpushed_base_commits(worktree, &base).await?;
        let pushed = git.push(worktree, &base).await?;
        hooks::at("pushed").await;
        let new = NewPull {
            pushed: &pushed,
            base: &base,
            title: options.title.as_deref().unwrap_or(&text.title),
            body: options.body.as_deref().unwrap_or(&text.body),
            draft: options.draft,
        };
        let mut warnings =
            Vec::from_iter((!uncommitted.is_empty()).then(|| {
                "the worktree has uncommitted work, which the pull request lacks".to_owned()
            }));
        if unpushed > 0 {
            warnings.push(format!(
                "the pull request also has {unpushed} earlier commit(s) that the remote's {base} lacks, and that are not the session's work"
            ));
        }
        let (url, created, ticket): (Url, _, _) = match self
            .tracker_of(git, worktree, &pushed)
            .await
        {
            Some((runner, settings)) => {
                let opened = open_pull::with_api(settings, &new).await?;
                hooks::at("pull_opened").await;
                let ticket = match opened.pull.open {
                    true => Some(runner.follow_pull(named_session, &pushed.branch, &opened)?),
                    false => {
                        warnings.push(
                            "the pull request is closed, and the branch has no newer commit"
                                .to_owned(),
                        );
                        None
                    }
                };
                (opened.pull.url, opened.created, ticket)
            }
            None => {
                let (url, created) = open_pull::with_gh(&worktree.path, git.env(), &new).await?;
                warnings.push("reviews and failed checks will not reach the agent, because the repository has no tracker; `ackmux github add OWNER/REPO` adds one, and a second `ackmux pr` then connects the pull request".to_owned());
                (url, created, None)
            }
        };
        if created {
            let opened = NewEvent::action(
                EventKind::PullRequest,
                EventOutcome::Opened,
                EventOutcome::Opened,
                &url,
            );
            self.context.log_named(name, &opened);
        }
        Ok(PullRequest { session: name.clone(), url, created, ticket, warnings })
    }

    /// Returns the tracker whose repository the branch was pushed to, or else the tracker whose
    /// clone has the worktree, as when the branch was pushed to a fork.
    async fn tracker_of(
        &self,
        git: &Git,
        worktree: &Worktree,
        pushed: &Pushed,
    ) -> Option<(Arc<ProjectRunner>, crate::config::GithubSettings)> {
        let blocks = self.context.settings().config.github.clone();
        let mut block =
            blocks.iter().find(|block| github::is_address_of(&pushed.address, &block.repo));
        for other in &blocks {
            if block.is_none()
                && git
                    .is_in_repository(&self.home.resolve_path(&other.dir), &worktree.repository)
                    .await
            {
                block = Some(other);
            }
        }
        let block = block?.clone();
        let runner = self
            .runners()
            .into_iter()
            .find(|runner| runner.policy.project == block.repo.project())?;
        Some((runner, block))
    }
}

impl ProjectRunner {
    /// Makes an open pull request a ticket of the session, and returns that ticket's name.
    fn follow_pull(
        &self,
        named_session: &NamedSession,
        branch: &str,
        opened: &OpenedPull,
    ) -> Result<String> {
        let OpenedPull { pull, since, .. } = opened;
        let name = self.source_tx(|source_tx| {
            // The poll finds the pull request of an issue's own branch by itself.
            if let Some(issue) = source_tx
                .ticket_for_branch(branch)?
                .filter(|issue| issue.token == named_session.token)
            {
                return Ok(issue.name());
            }
            let known = source_tx
                .ticket(pull.number)?
                .filter(|known| known.stage.is_open() && known.token == named_session.token);
            let ticket = known.unwrap_or_else(|| Ticket {
                kind: TicketKind::PullRequest,
                stage: TicketStage::Active,
                token: named_session.token.clone(),
                has_spawned: true,
                has_announced_agent: true,
                ..Ticket::new(
                    self.policy.project.clone(),
                    pull.number,
                    pull.url.clone(),
                    branch.to_owned(),
                    *since,
                )
            });
            let name = ticket.name();
            source_tx.put_ticket(&Ticket { pulls: vec![pull.clone()], ..ticket })?;
            source_tx.alias(&[name.clone(), pull.url.to_string()], &name).map(|()| name)
        })?;
        self.poll_requested.notify_one();
        Ok(name)
    }
}
