//! Operations on merges.

use std::sync::Arc;

use super::review::WorktreeSession;
use super::{Call, Handle, LONGEST_HOLD, Operation, Permission, Service};
use crate::api::merges::{
    CancelMerge, ListMerges, MarkMergeSeen, MergeStarted, ShowMerge, StartMerge,
};
use crate::merge::MergeRequest;
use crate::model::{ErrorKind, Merge, MergeState, Origin, Result};

pub const OPERATIONS: &[Operation] = &[
    Operation::of::<StartMerge>(),
    Operation::of::<ShowMerge>(),
    Operation::of::<ListMerges>(),
    Operation::of::<CancelMerge>(),
    Operation::of::<MarkMergeSeen>(),
];

impl Handle for StartMerge {
    fn needs(&self) -> Vec<Permission> {
        // A check of the caller's own is any command, and leaving out the project's check lets any
        // work through.
        let chooses_check = self.options.check.is_some() || self.options.no_check;
        [Permission::Merge]
            .into_iter()
            .chain(chooses_check.then_some(Permission::RunCheck))
            .collect()
    }

    async fn run(self, service: &Arc<Service>, call: &Call) -> Result<MergeStarted> {
        let origin = service.origin(&call.caller, self.caller_pane.clone(), &[]).await;
        let merge = match service.store().merge(&self.id) {
            Ok((merge, _)) => merge,
            Err(_) => start(service, call, self, origin.clone()).await?,
        };
        let is_own_session = matches!(origin, Origin::Local { sender: Some(sender) } if sender.session == Some(merge.session_id));
        Ok(MergeStarted { merge, is_own_session })
    }
}

async fn start(
    service: &Arc<Service>,
    call: &Call,
    request: StartMerge,
    origin: Origin,
) -> Result<Merge> {
    let StartMerge { id, target, options, env, .. } = request;
    let name = target.target.clone();
    let WorktreeSession { id: session, named_session, worktree } =
        match service.worktree_session(&call.caller, target).await {
            Ok(session) => session,
            // The caller may have been cut off, and asks again after its merge has removed the session.
            Err(error) => {
                let is_gone = service.store().named_session(&name)?.is_none();
                let has_merged = |merge: &Merge| {
                    matches!(merge.state, MergeState::CleaningUp | MergeState::Merged)
                };
                let mut merge = service
                    .store()
                    .last_merge_of(&name)?
                    .filter(|merge| {
                        is_gone && !merge.keep && has_merged(merge) && merge.agrees_with(&options)
                    })
                    .ok_or(error)?;
                merge.warn(format!(
                    "this is the result of an earlier request, {} ago",
                    crate::model::text::age(merge.created_at)
                ));
                return Ok(merge);
            }
        };
    let env = env.unwrap_or_else(|| service.context.settings().config.environment());
    let (named_session, worktree, requester) = (&named_session, &worktree, &call.requester());
    let request =
        MergeRequest { id, session, named_session, worktree, options, origin, env, requester };
    let merge = service.merges.submit(request).await?;
    crate::hooks::at("merge_stored").await;
    Ok(merge)
}

impl Handle for ShowMerge {
    fn needs(&self) -> Vec<Permission> {
        vec![Permission::Read]
    }

    async fn run(self, service: &Arc<Service>, _: &Call) -> Result<Merge> {
        let read = || Ok(service.store().merge(&self.id)?.0);
        service.wait_until(self.hold, read, |merge| merge.state.is_over()).await
    }
}

impl Handle for ListMerges {
    fn needs(&self) -> Vec<Permission> {
        vec![Permission::Read]
    }

    async fn run(self, service: &Arc<Service>, _: &Call) -> Result<Vec<Merge>> {
        Ok(service.store().merges(self.0)?.into_iter().map(|(merge, _)| merge).collect())
    }
}

impl Handle for CancelMerge {
    fn needs(&self) -> Vec<Permission> {
        vec![Permission::Merge]
    }

    async fn run(self, service: &Arc<Service>, call: &Call) -> Result<Merge> {
        let WorktreeSession { id, named_session, .. } =
            service.worktree_session(&call.caller, self.0).await?;
        let open = service.store().open_merge_of(id)?.ok_or_else(|| {
            ErrorKind::NotFound
                .because(format!("{} is not being merged", named_session.name))
                .hint("`ackmux merge --list` shows the merges")
        })?;
        service.store().cancel_merge(&open.id)?;
        let read = || Ok(service.store().merge(&open.id)?.0);
        service.wait_until(LONGEST_HOLD, read, |merge| merge.state.is_over()).await
    }
}

impl Handle for MarkMergeSeen {
    fn needs(&self) -> Vec<Permission> {
        vec![Permission::Merge]
    }

    async fn run(self, service: &Arc<Service>, call: &Call) -> Result<()> {
        let viewer = service.origin(&call.caller, self.caller_pane, &[]).await;
        service.store().mark_merge_seen(&self.id, &viewer)
    }
}
