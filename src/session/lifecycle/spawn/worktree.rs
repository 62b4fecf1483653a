//! Plans and creates the worktree of a new session.

use std::path::{Path, PathBuf};

use jiff::Timestamp;

use super::undo::WorktreeCleanup;
use crate::config::expand_tilde;
use crate::git::{Git, WorktreeRequest};
use crate::model::{Environment, ErrorKind, NamedSession, Result, SpawnRequest, Worktree};
use crate::session::lifecycle::Lifecycle;
use crate::session::{Project, WorktreeSetup};

impl Lifecycle {
    /// Returns the worktree for a branch, and the agent's folder in it. Creates only the folder
    /// that holds all worktrees. `dead` is the exited session whose name is being reused.
    pub(super) async fn plan_worktree(
        &self,
        request: &SpawnRequest,
        branch: &str,
        folder: &Path,
        project: &Project,
        dead: Option<&NamedSession>,
    ) -> Result<(Worktree, PathBuf)> {
        let dir = self.context.settings().config.worktree.dir.clone();
        let root = dir.map_or_else(
            || self.home.worktrees_dir(),
            |dir| self.home.config_dir().join(expand_tilde(&dir)),
        );
        // Resolve symlinks, so that the path equals the folder that the kernel reports for the
        // agent.
        let root =
            std::fs::create_dir_all(&root).and_then(|()| root.canonicalize()).map_err(|error| {
                ErrorKind::Config.because(format!("cannot make {}: {error}", root.display()))
            })?;
        let sessions = self.context.store.named_sessions()?;
        let others: Vec<_> = sessions.iter().filter_map(NamedSession::worktree).cloned().collect();
        let of_project =
            project.file().and_then(|file| Some(file.worktree.base.as_ref()?.get_ref().as_str()));
        // The project's base may itself get a worktree, as in a bare repository.
        let base = request.base.as_deref().or(of_project.filter(|base| *base != branch));
        let wanted = WorktreeRequest {
            branch,
            base,
            upstream: request.upstream,
            root: &root,
            others: &others,
        };
        let git = Git::new(request.start.env.clone().unwrap_or_else(Environment::current));
        let (mut worktree, inside) = git.plan(folder, &wanted).await?;
        worktree.setup.clone_from(&request.setup);
        if let Some(earlier) = dead
            .and_then(NamedSession::worktree)
            .filter(|earlier| earlier.path == worktree.path && !worktree.new_path)
        {
            let (base, setup) = (request.base.as_ref().and(worktree.base.clone()), worktree.setup);
            worktree = Worktree {
                new_path: false,
                new_branch: false,
                base: base.or(earlier.base.clone()).or(worktree.base),
                setup: setup.or(earlier.setup.clone()),
                ..earlier.clone()
            };
        }
        worktree.project.clone_from(&project.top);
        Ok((worktree, inside))
    }

    /// Creates the worktree, gives it its ignored files and runs its set-up command. Returns when
    /// a spawn that fails later may remove the worktree.
    pub(super) async fn create_worktree(
        &self,
        request: &SpawnRequest,
        worktree: &Worktree,
        project: &Project,
        env: &Environment,
        warnings: &mut Vec<String>,
    ) -> Result<WorktreeCleanup> {
        let git = Git::new(env.clone());
        let start = git.add(&request.folder, worktree, request.upstream).await?;
        if start.is_none() && request.base.is_some() {
            warnings.push(format!(
                "the branch {} exists already, so it stays where it is; --base only says what its work is compared with and merged into",
                worktree.branch
            ));
        }
        self.context.store.update_named_session(&request.name, |named_session| {
            named_session
                .worktree_mut()
                .into_iter()
                .for_each(|worktree| worktree.start.clone_from(&start));
        })?;
        let setup = WorktreeSetup::new(project, &self.context.settings().config, worktree);
        warnings.extend(setup.add_ignored_files(&git, &worktree.path).await?);
        let has_run_setup = setup.run_setup(&worktree.path, env).await?;
        self.context.store.update_named_session(&request.name, |named_session| {
            if let Some(worktree) = named_session.worktree_mut() {
                worktree.prepared_at = Some(Timestamp::now());
            }
        })?;
        Ok(match has_run_setup {
            true => WorktreeCleanup::Unchanged(git.fingerprint(worktree).await?),
            false => WorktreeCleanup::IfClean,
        })
    }
}
