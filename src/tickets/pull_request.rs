//! Opens a pull request for a session, and makes that pull request a ticket of the session.
//!
//! Such a ticket differs from an issue's: its session exists already and belongs to the user, so
//! the ticket never spawns or removes it.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use serde::de::IgnoredAny;
use url::Url;

use super::client::Api;
use super::github::gh;
use super::tracker::{Head, Pull, PullDraft, Tracker, with_tracker};
use super::{ProjectRunner, Tickets};
use crate::config::Repo;
use crate::git::{Git, Pushed};
use crate::hooks;
use crate::model::{
    Error, EventKind, EventOutcome, LinkedPull, NamedSession, PullRequest, PullRequestOptions,
    Result, Ticket, TicketKind, TicketStage, Worktree,
};
use crate::store::NewEvent;

/// Every tracker takes a title of this length, with the prefix of a draft.
const MAX_TITLE_CHARS: usize = 248;
/// GitHub refuses a longer description.
const MAX_BODY_CHARS: usize = 65_536;

/// A pull request that a tracker has opened or found.
struct OpenedPull {
    pull: LinkedPull,
    created: bool,
    /// By the tracker's clock. Comments from before this time are not delivered.
    since: Timestamp,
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
        let mut text = git.pull_request_text(worktree).await?;
        let unpushed = git.unpushed_base_commits(worktree, &base).await?;
        let pushed = git.push(worktree, &base).await?;
        hooks::at("pushed").await;
        let runner = self.runner_for_push(git, worktree, &pushed).await;
        // Merging the pull request then closes the session's issue, which ends its agent.
        if let Some(ticket) = self.context.store.open_ticket_of(&named_session.token)?
            && ticket.kind == TicketKind::Issue
            && runner.as_ref().is_some_and(|runner| runner.project == ticket.project)
        {
            text.body = format!("Closes {}\n\n{}", ticket.number, text.body).trim_end().to_owned();
        }
        let new = PullDraft {
            base: &base,
            title: shortened(options.title.as_deref().unwrap_or(&text.title), MAX_TITLE_CHARS),
            body: shortened(options.body.as_deref().unwrap_or(&text.body), MAX_BODY_CHARS),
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
        let (url, created, ticket): (Url, _, _) = match runner {
            Some(runner) => {
                let api = Api::new(runner.tracked.clone(), Arc::default());
                let opened = with_tracker!(api, |tracker| Box::pin(find_or_create(
                    &tracker, &pushed, &new
                ))
                .await)?;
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
                let (url, created) =
                    gh::open_pull(&worktree.path, git.env(), &pushed, &new).await?;
                warnings.push("reviews and failed checks will not reach the agent, because the repository has no tracker; `ackmux github add`, `ackmux gitea add` or `ackmux gitlab add` adds one, and a second `ackmux pr` then connects the pull request".to_owned());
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

    /// Returns the runner of the repository to which the branch was pushed, or else of the repository
    /// whose clone has the worktree, as when the branch was pushed to a fork.
    async fn runner_for_push(
        &self,
        git: &Git,
        worktree: &Worktree,
        pushed: &Pushed,
    ) -> Option<Arc<ProjectRunner>> {
        let mut runners = self.runners();
        runners.retain(|runner| !runner.tracked.repo.is_elsewhere(&pushed.address));
        // Two repositories' paths may both match, so the one with the remote's host and whole path wins.
        let is_exact =
            |repo: &Repo| repo.path_of_remote(&pushed.address).as_ref() == Some(&repo.path);
        let named = runners
            .iter()
            .filter(|runner| runner.tracked.repo.matches_remote_path(&pushed.address));
        if let Some(runner) = named.min_by_key(|runner| !is_exact(&runner.tracked.repo)) {
            return Some(Arc::clone(runner));
        }
        for runner in runners {
            if git.is_in_repository(&runner.dir, &worktree.repository).await {
                return Some(runner);
            }
        }
        None
    }
}

fn shortened(text: &str, max_chars: usize) -> &str {
    text.char_indices().nth(max_chars).map_or(text, |(end, _)| &text[..end])
}

/// Opens a pull request for a pushed branch, unless the branch has one.
async fn find_or_create(
    tracker: &impl Tracker,
    pushed: &Pushed,
    new: &PullDraft<'_>,
) -> Result<OpenedPull> {
    let (api, repo) = (tracker.api(), tracker.api().repo());
    let fork = repo.path_of_remote(&pushed.address).filter(|path| *path != repo.path);
    let head = Head { fork, branch: &pushed.branch };
    let find = async || -> Result<Option<Pull>> {
        let mut pulls = tracker.pulls_from(&head).await?;
        // A closed pull request of other commits may be from an earlier branch of the same name.
        pulls.retain(|pull| pull.is_open || pull.commit == pushed.commit);
        Ok(pulls.into_iter().min_by_key(|pull| !pull.is_open))
    };
    let now = api.page::<IgnoredAny>(api.url("", &[]), None).await?.date;
    let found = find().await?;
    let created = found.is_none();
    let Pull { number, url, is_open: open, .. } = match found {
        Some(pull) => pull,
        None => {
            let (title, body) =
                (api.without_token(new.title).await?, api.without_token(new.body).await?);
            match tracker.create_pull(&head, &PullDraft { title: &title, body: &body, ..*new }).await {
                Ok(pull) => pull,
                // The tracker may have opened the pull request although its answer was an error.
                Err(error) => find().await.ok().flatten().ok_or_else(|| {
                    Error { hints: Vec::new(), ..error }.hint(format!(
                        "the branch is pushed; check that {} has the base branch {}, and that the token may write pull requests; then run `ackmux pr` again",
                        repo.tracker.title(),
                        new.base
                    ))
                })?,
            }
        }
    };
    // Just after a push, a tracker may still report the branch's previous commit.
    let pull = LinkedPull { number, url, commit: pushed.commit.clone(), open };
    // The tracker's time has whole seconds.
    Ok(OpenedPull { pull, created, since: now - SignedDuration::from_secs(1) })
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
                    self.project.clone(),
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
