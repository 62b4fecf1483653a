//! Operations on the work in a session's worktree, apart from merges.

use std::sync::Arc;

use super::locate::Lookup;
use super::{Call, Handle, Operation, Permission, Service};
use crate::api::review::{FindWorktree, OpenPullRequest, Prune, SessionPath, ShowDiff, ShowPath};
use crate::api::{Caller, Target};
use crate::git::Git;
use crate::model::text::quoted;
use crate::model::{
    Diff, DiffStat, ErrorKind, NamedSession, Prunable, PullRequest, Result, SessionId, Worktree,
};
use crate::store::SessionRow;

pub const OPERATIONS: &[Operation] = &[
    Operation::of::<ShowPath>(),
    Operation::of::<FindWorktree>(),
    Operation::of::<ShowDiff>(),
    Operation::of::<OpenPullRequest>(),
    Operation::of::<Prune>(),
];

/// The longest patch in a reply.
const MAX_PATCH_BYTES: usize = 4 << 20;

/// A session that has a worktree.
pub(super) struct WorktreeSession {
    pub id: SessionId,
    pub named_session: NamedSession,
    pub worktree: Worktree,
}

impl Service {
    async fn session_row(&self, caller: &Caller, target: Target) -> Result<SessionRow> {
        let live = self.locate_here(caller, target, Lookup::Stop).await?;
        self.store().require_session(live.id)
    }

    pub(super) async fn worktree_session(
        &self,
        caller: &Caller,
        target: Target,
    ) -> Result<WorktreeSession> {
        let SessionRow { id, name, named_session, run, .. } =
            self.session_row(caller, target).await?;
        match named_session.as_ref().and_then(NamedSession::worktree).cloned().zip(named_session) {
            Some((worktree, named_session)) => Ok(WorktreeSession { id, named_session, worktree }),
            None => Err(ErrorKind::Refused
                .because(format!("{name} has no worktree of its own, so its work cannot be told from anyone else's"))
                .hint(format!("`git -C {} status` shows what has changed in its folder", quoted(&run.folder.to_string_lossy())))
                .hint("`ackmux spawn NAME --worktree BRANCH` starts an agent in a worktree of its own")),
        }
    }
}

impl Handle for ShowPath {
    fn needs(&self) -> Vec<Permission> {
        vec![Permission::Read]
    }

    async fn run(self, service: &Arc<Service>, call: &Call) -> Result<SessionPath> {
        let SessionRow { name, named_session, run, .. } =
            service.session_row(&call.caller, self.0).await?;
        let worktree =
            named_session.as_ref().and_then(|named| Some(named.worktree()?.path.clone()));
        Ok(SessionPath { session: name, folder: run.folder, worktree })
    }
}

impl Handle for FindWorktree {
    fn needs(&self) -> Vec<Permission> {
        vec![Permission::Manage]
    }

    async fn run(self, service: &Arc<Service>, call: &Call) -> Result<Worktree> {
        let WorktreeSession { id, worktree, .. } =
            service.worktree_session(&call.caller, self.0).await?;
        service.diff_stats.request(id);
        Ok(worktree)
    }
}

impl Handle for ShowDiff {
    fn needs(&self) -> Vec<Permission> {
        vec![Permission::Diff]
    }

    async fn run(self, service: &Arc<Service>, call: &Call) -> Result<Diff> {
        let WorktreeSession { id, named_session, worktree } =
            service.worktree_session(&call.caller, self.target).await?;
        let diff = service.lifecycle.git(&named_session).diff(&worktree).await?;
        let patch = async {
            match self.stat {
                true => Ok(None),
                false => diff.patch(&self.paths, MAX_PATCH_BYTES).await.map(Some),
            }
        };
        let (files, commits, patch) =
            tokio::try_join!(diff.files(&self.paths), diff.commits(), patch)?;
        let (stat, (patch, truncated)) = (DiffStat::of(&files), patch.unzip());
        if self.paths.is_empty() {
            service.diff_stats.record(id, stat);
        }
        Ok(Diff {
            session: named_session.name,
            base: worktree.base_name().map(str::to_owned),
            branch: worktree.branch,
            from: diff.from,
            commits,
            stat,
            files,
            patch,
            truncated: truncated.unwrap_or(false),
        })
    }
}

impl Handle for OpenPullRequest {
    fn needs(&self) -> Vec<Permission> {
        vec![Permission::PullRequest]
    }

    async fn run(self, service: &Arc<Service>, call: &Call) -> Result<PullRequest> {
        let WorktreeSession { named_session, worktree, .. } =
            service.worktree_session(&call.caller, self.target).await?;
        let git =
            Git::new(self.env.unwrap_or_else(|| service.context.settings().config.environment()));
        service.tickets.open_pull_request(&git, &named_session, &worktree, &self.options).await
    }
}

impl Handle for Prune {
    fn needs(&self) -> Vec<Permission> {
        vec![if self.remove { Permission::Prune } else { Permission::Read }]
    }

    async fn run(self, service: &Arc<Service>, call: &Call) -> Result<Vec<Prunable>> {
        let mut names = Vec::new();
        for target in self.targets {
            names.push(service.worktree_session(&call.caller, target).await?.named_session.name);
        }
        service.lifecycle.prune(&names, self.remove, &call.requester()).await
    }
}
