//! Accepts a request to merge: chooses its check and its branch, and stores it.

use std::sync::Arc;

use jiff::Timestamp;

use super::Merges;
use crate::git::Git;
use crate::git::merge::BaseBranch;
use crate::model::text::quoted;
use crate::model::{
    Environment, ErrorKind, EventKind, EventOutcome, Merge, MergeControl, MergeId, MergeOptions,
    MergeState, NamedSession, Origin, Result, SessionId, Worktree,
};
use crate::process;
use crate::session::{Project, ProjectState};
use crate::store::NewEvent;

/// The session whose work is to be merged, and who asks for that.
pub struct MergeRequest<'a> {
    pub id: MergeId,
    pub session: SessionId,
    pub named_session: &'a NamedSession,
    pub worktree: &'a Worktree,
    pub options: MergeOptions,
    pub origin: Origin,
    /// The environment for git and for the check.
    pub env: Environment,
    pub requester: &'a str,
}

impl Merges {
    /// Stores a merge and starts it. If the session has an open merge, returns that one instead.
    pub async fn submit(self: &Arc<Self>, request: MergeRequest<'_>) -> Result<Merge> {
        let MergeRequest { id, session, named_session, worktree, options, origin, env, requester } =
            request;
        if let Some(open) = self.store().open_merge_of(session)? {
            return reuse_if_options_match(open, &options);
        }
        Git::check_exists(worktree)?;
        let git = Git::new(env.clone());
        let project = self.projects.of_worktree(worktree).await?;
        let check = choose_check(&project, &options)?;
        let into = match &options.into {
            Some(into) => into.trim_start_matches("refs/heads/").to_owned(),
            None => git.base_branch(worktree).await?,
        };
        if into == worktree.branch {
            return Err(
                ErrorKind::Usage.because(format!("the branch {into} cannot be merged into itself"))
            );
        }
        BaseBranch { git: &git, worktree, name: &into }.create_from_remote().await?;
        let of_project = project.file().map(|file| file.worktree.merge_strategy);
        let merge = Merge {
            id: id.clone(),
            session: named_session.name.clone(),
            session_id: session,
            branch: worktree.branch.clone(),
            into,
            strategy: options.strategy.or(of_project).unwrap_or_default(),
            check,
            retries: options.retries.unwrap_or(self.context.settings().config.jobs.retries),
            keep: options.keep,
            state: MergeState::Waiting,
            reason: None,
            detail: None,
            output: None,
            jobs: Vec::new(),
            asking: None,
            unknown: false,
            commit: None,
            previous: None,
            backup: None,
            removed: None,
            warnings: Vec::from_iter(project.warning()),
            created_at: Timestamp::now(),
            ended_at: None,
        };
        let control = MergeControl {
            origin,
            worktree: worktree.clone(),
            message: options.message.clone(),
            project_hash: project.hash(),
            rebase_from: None,
            first_try: None,
            retries_used: 0,
            brief: None,
            last_conflict: None,
            tip: None,
            first_port: None,
            ending: None,
        };
        let file = self.home.merge_file(&id);
        tokio::task::block_in_place(|| process::write_private_json(&file, &env)).map_err(
            |error| ErrorKind::Store.because(format!("cannot write {}: {error}", file.display())),
        )?;
        let why = format!("merge {id} into {}; requested by {requester}", merge.into);
        let event = NewEvent::action(
            EventKind::MergeQueued,
            EventOutcome::Queued,
            EventOutcome::Queued,
            why,
        );
        let open = self.store().add_merge(&merge, &control, &event);
        if !open.as_ref().is_ok_and(|open| open.id == id) {
            let _ = std::fs::remove_file(&file);
        }
        self.start_runners()?;
        reuse_if_options_match(open?, &options)
    }
}

fn choose_check(project: &Project, options: &MergeOptions) -> Result<Option<String>> {
    match (&options.check, &project.state) {
        (Some(_), _) if options.no_check => {
            Err(ErrorKind::Usage.because("`check` and `no_check` cannot be used together"))
        }
        (Some(check), _) if check.trim().is_empty() => {
            Err(ErrorKind::Usage.because("the check is empty, and could never fail"))
        }
        (Some(check), _) => Ok(Some(check.clone())),
        (None, _) if options.no_check => Ok(None),
        // The user counts on the check of the file that they have trusted.
        (None, ProjectState::Changed(error)) => {
            let mut error = error.clone().hint("or merge with --check COMMAND or --no-check");
            error.message =
                format!("{error}, so the project's check cannot run, and nothing was merged");
            Err(error)
        }
        (None, _) => {
            Ok(project.file().and_then(|file| Some(file.worktree.check.clone()?.into_inner())))
        }
    }
}

/// Returns the open merge, unless `options` ask for something that it will not do.
fn reuse_if_options_match(open: Merge, options: &MergeOptions) -> Result<Merge> {
    if open.agrees_with(options) {
        return Ok(open);
    }
    Err(ErrorKind::Refused
        .because(format!("{} is being merged already, with other options", open.session))
        .hint(format!(
            "`ackmux merge {0}` waits for that merge, and `ackmux merge {0} --cancel` cancels it",
            quoted(&open.session)
        )))
}
