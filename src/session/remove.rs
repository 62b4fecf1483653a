//! Forgetting a named session.

use super::Sessions;
use super::stop::Manner;
use crate::model::text::quoted;
use crate::model::{Charter, ErrorKind, EventKind, Removal, Removed, Result, Worktree};
use crate::store::Happening;

impl Sessions {
    /// An adopted agent goes on running, with no name.
    pub async fn remove(&self, name: &str, removal: Removal) -> Result<Removed> {
        let name = &self.charter(&self.true_name(name)?)?.name;
        let _turn = self.names.turn(name).await;
        let charter = self.charter(name)?;
        let watched = charter.session.and_then(|id| self.watcher.get(id));
        if let Some(watched) = &watched {
            watched.look().await;
        }
        let watched = watched.filter(|watched| !watched.has_exited());
        let spawned = charter.site.is_some();
        if spawned && watched.is_some() && !removal.force {
            return Err(ErrorKind::Refused
                .because(format!("{name} is running"))
                .hint(format!("`ackmux stop {}` first", quoted(name))));
        }
        if !removal.force {
            self.check_vacant(&charter).await?;
        }
        let worktree = charter.worktree().filter(|_| !removal.keep_worktree);
        if let Some(worktree) = worktree.filter(|_| !removal.force) {
            self.check_disposable(&charter, worktree).await?;
        }
        if spawned {
            if let Some(id) = charter.session {
                self.stop_in_turn(id, Manner::Asked { dismiss_dialog: false }).await?;
            }
            self.clear_away(name).await?;
        }
        if let Some(worktree) = worktree {
            // What it had left running may have written since.
            if !removal.force {
                self.check_disposable(&charter, worktree).await?;
            }
            let keep = format!("`ackmux rm {} --keep-worktree` leaves it", quoted(name));
            self.git(&charter).remove(worktree).await.map_err(|error| error.hint(keep))?;
        }

        let exited = spawned || watched.is_none();
        let row = charter.session.filter(|_| exited).map(|id| self.row(id)).transpose()?;
        self.log_named(
            name,
            &Happening::action(
                EventKind::Remove,
                "removed",
                "removed",
                "a person has asked for that",
            ),
        );
        self.store().forget(&charter, exited)?;
        self.remove_recipe(&charter);
        watched.iter().for_each(|watched| watched.forget_name());
        Ok(Removed {
            session: charter.name.clone(),
            failed: row.map_or(0, |row| row.pending),
            worktree: charter.worktree().map(|worktree| worktree.path.clone()),
            worktree_removed: worktree.is_some(),
        })
    }

    pub(super) async fn check_disposable(
        &self,
        charter: &Charter,
        worktree: &Worktree,
    ) -> Result<()> {
        let path = &worktree.path;
        self.discover_everywhere().await;
        let others =
            self.store().sessions()?.into_iter().filter(|row| Some(row.id) != charter.session);
        let mut users =
            others.filter(|row| row.charter.is_some() || self.watcher.get(row.id).is_some());
        let objection = match users.find(|row| row.session.folder.starts_with(path)) {
            Some(other) => Some(format!("is used by {} too", other.name)),
            None => self.git(charter).work_in(worktree).await?.map(|work| format!("has {work}")),
        };
        objection.map_or(Ok(()), |objection| {
            Err(ErrorKind::Refused
                .because(format!(
                    "its worktree {} {objection}, so nothing was removed",
                    path.display()
                ))
                .hint("--keep-worktree removes only the session; --force removes the worktree too"))
        })
    }
}
