//! Removes a named session, with its pane and its worktree.

use super::Lifecycle;
use super::stop::StopReason;
use crate::git::{Git, describe_work};
use crate::model::text::quoted;
use crate::model::{
    ErrorKind, EventKind, EventOutcome, MergeId, MergeState, NamedSession, RemoveOptions, Removed,
    Result, Worktree,
};
use crate::session::{ProjectState, WorktreeSetup};
use crate::store::NewEvent;

impl Lifecycle {
    /// Removes a named session. An adopted agent keeps running, and only loses its name.
    pub async fn remove(
        &self,
        name: &str,
        options: RemoveOptions,
        requester: &str,
    ) -> Result<Removed> {
        let name =
            &self.context.store.require_named_session(&self.directory.resolve_alias(name)?)?.name;
        let _name_lock = self.names.lock_name(name).await;
        self.remove_locked(name, options, requester).await
    }

    /// The caller must hold the name lock.
    pub(super) async fn remove_locked(
        &self,
        name: &str,
        options: RemoveOptions,
        requester: &str,
    ) -> Result<Removed> {
        let named_session = self.context.store.require_named_session(name)?;
        let merge = self.unfinished_merge(&named_session)?;
        if merge.is_some() && !options.force {
            return Err(ErrorKind::Refused
                .because(format!("{name} is being merged"))
                .hint(format!("`ackmux merge {} --cancel` cancels that merge", quoted(name))));
        }
        let live = named_session.session.and_then(|id| self.watcher.get(id));
        if let Some(live) = &live {
            live.refresh().await;
        }
        let live = live.filter(|live| !live.has_exited());
        let spawned = named_session.site.is_some();
        if spawned && live.is_some() && !options.force {
            return Err(ErrorKind::Refused
                .because(format!("{name} is running"))
                .hint(format!("run `ackmux stop {}` first", quoted(name))));
        }
        if !options.force {
            self.check_vacant(&named_session).await?;
        }
        let worktree = named_session.worktree().filter(|_| !options.keep_worktree);
        let keep = format!("`ackmux rm {} --keep-worktree` removes only the session", quoted(name));
        if let Some(worktree) = worktree {
            Git::check_unlocked(worktree).map_err(|error| error.hint(&keep))?;
            if !options.force {
                self.check_safe_to_remove(&named_session, worktree).await?;
            }
        }
        if let Some(merge) = &merge {
            self.context.store.cancel_merge(merge)?;
        }
        if spawned {
            if let Some(id) = named_session.session {
                self.stop_locked(id, StopReason::Asked { dismiss_dialog: false }, requester)
                    .await?;
            }
            self.force_stop(name).await?;
        }
        let (mut branch, mut discarded, mut warnings) = (None, None, Vec::new());
        if let Some(worktree) = worktree {
            let git = self.git(&named_session);
            match self.tear_down(&named_session, worktree).await {
                Ok(warning) => warnings.extend(warning),
                Err(error) if options.force => warnings.push(error.message),
                Err(error) => {
                    return Err(error
                        .hint("nothing was removed; --force removes the session anyway")
                        .hint(keep));
                }
            }
            if options.force {
                discarded = match git.work_lost_on_removal(worktree).await {
                    Ok(work) => describe_work(&work),
                    Err(error) => Some(format!(
                        "any work in the worktree, which git could not list ({error})"
                    )),
                };
            } else {
                // Check again, because a process that the agent left running may have written since
                // the first check.
                self.check_safe_to_remove(&named_session, worktree).await?;
                warnings.extend(git.save_edited_copies(worktree).await?);
            }
            branch = git.remove(worktree).await.map_err(|error| error.hint(keep))?;
            crate::hooks::at("worktree_removed").await;
        }

        let exited = spawned || live.is_none();
        let schedules = self.context.store.schedules(jiff::Timestamp::MAX)?.into_iter();
        let schedules =
            schedules.filter(|(schedule, _)| Some(schedule.session_id) == named_session.session);
        warnings.extend(schedules.map(|(schedule, _)| {
            format!("the schedule {} ({}) has ended", schedule.id, schedule.recurrence)
        }));
        let row = named_session
            .session
            .filter(|_| exited)
            .map(|id| self.context.store.require_session(id))
            .transpose()?;
        let why = [format!("requested by {requester}")]
            .into_iter()
            .chain(branch.as_ref().map(ToString::to_string))
            .chain(discarded.as_ref().map(|work| format!("destroyed {work}")));
        let why = why.collect::<Vec<_>>().join("; ");
        self.context.log_named(
            name,
            &NewEvent::action(EventKind::Remove, EventOutcome::Removed, EventOutcome::Removed, why),
        );
        let failed = match row {
            Some(row) => row.pending + self.context.store.scheduled_messages(row.id)?,
            None => 0,
        };
        self.context.store.remove_named_session(&named_session, exited)?;
        self.remove_launch_command(&named_session);
        live.iter().for_each(|live| live.forget_name_and_location());
        Ok(Removed {
            session: named_session.name.clone(),
            failed,
            worktree: named_session.worktree().map(|worktree| worktree.path.clone()),
            worktree_removed: worktree.is_some(),
            branch,
            discarded,
            warnings,
        })
    }

    /// Returns the session's open merge, unless the base has the work by now.
    fn unfinished_merge(&self, named_session: &NamedSession) -> Result<Option<MergeId>> {
        let open =
            named_session.session.map(|id| self.context.store.open_merge_of(id)).transpose()?;
        Ok(open
            .flatten()
            .filter(|merge| merge.state != MergeState::CleaningUp)
            .map(|merge| merge.id))
    }

    /// Runs the project's tear-down command. Returns a warning if the project's file has changed,
    /// since a command that the user relies on has then been left out.
    pub(super) async fn tear_down(
        &self,
        named_session: &NamedSession,
        worktree: &Worktree,
    ) -> Result<Option<String>> {
        let project = self.projects.of_worktree(worktree).await?;
        let setup = WorktreeSetup::new(&project, &self.context.settings().config, worktree);
        setup.run_teardown(&worktree.path, self.git(named_session).env()).await?;
        Ok(project.warning().filter(|_| matches!(project.state, ProjectState::Changed(_))))
    }

    pub(super) async fn check_safe_to_remove(
        &self,
        named_session: &NamedSession,
        worktree: &Worktree,
    ) -> Result<()> {
        let choices = format!(
            "commit the work that you want to keep, and merge or push it; or run `ackmux rm {}` with --keep-worktree to remove only the session, or with --force to destroy the worktree too",
            quoted(&named_session.name)
        );
        let problem = match self.other_session_in(named_session, worktree).await? {
            Some(other) => format!("is used by {other} too"),
            None => {
                match self
                    .git(named_session)
                    .work_in(worktree)
                    .await
                    .map(|work| describe_work(&work))
                {
                    Ok(Some(work)) => format!("has {work}"),
                    Ok(None) => return Ok(()),
                    Err(mut error) => {
                        error.message = format!(
                            "the worktree {} cannot be checked for work, so nothing was removed; {error}",
                            worktree.path.display()
                        );
                        return Err(error.hint(choices));
                    }
                }
            }
        };
        let path = worktree.path.display();
        Err(ErrorKind::Refused
            .because(format!("the worktree {path} {problem}, so nothing was removed"))
            .hint(choices))
    }

    /// Returns the name of another session whose folder is inside the worktree.
    pub(super) async fn other_session_in(
        &self,
        named_session: &NamedSession,
        worktree: &Worktree,
    ) -> Result<Option<String>> {
        self.directory.discover_everywhere().await;
        let user = self.context.store.sessions()?.into_iter().find(|row| {
            let is_other = match &row.named_session {
                Some(other) => other.name != named_session.name,
                None => self.watcher.get(row.id).is_some(),
            };
            is_other && row.run.folder.starts_with(&worktree.path)
        });
        Ok(user.map(|row| row.name))
    }
}
