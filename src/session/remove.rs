//! Forgetting a named session.

use super::Sessions;
use super::stop::Manner;
use crate::git::{Git, describe_work};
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
        let keep = format!("`ackmux rm {} --keep-worktree` leaves the worktree", quoted(name));
        if let Some(worktree) = worktree {
            Git::check_unlocked(worktree).map_err(|error| error.hint(&keep))?;
            if !removal.force {
                self.check_disposable(&charter, worktree).await?;
            }
        }
        if spawned {
            if let Some(id) = charter.session {
                self.stop_in_turn(id, Manner::Asked { dismiss_dialog: false }).await?;
            }
            self.clear_away(name).await?;
        }
        let (mut branch, mut discarded) = (None, None);
        if let Some(worktree) = worktree {
            let git = self.git(&charter);
            if removal.force {
                discarded = match git.work_lost_on_removal(worktree).await {
                    Ok(work) => describe_work(&work),
                    Err(error) => {
                        Some(format!("whatever work it held, which git could not list ({error})"))
                    }
                };
            } else {
                // What it had left running may have written since.
                self.check_disposable(&charter, worktree).await?;
            }
            branch = git.remove(worktree).await.map_err(|error| error.hint(keep))?;
        }

        let exited = spawned || watched.is_none();
        let row = charter.session.filter(|_| exited).map(|id| self.row(id)).transpose()?;
        let why = ["a person has asked for that".to_owned()]
            .into_iter()
            .chain(branch.as_ref().map(ToString::to_string))
            .chain(discarded.as_ref().map(|work| format!("destroyed {work}")));
        let why = why.collect::<Vec<_>>().join("; ");
        self.log_named(name, &Happening::action(EventKind::Remove, "removed", "removed", why));
        self.store().forget(&charter, exited)?;
        self.remove_recipe(&charter);
        watched.iter().for_each(|watched| watched.forget_name_and_location());
        Ok(Removed {
            session: charter.name.clone(),
            failed: row.map_or(0, |row| row.pending),
            worktree: charter.worktree().map(|worktree| worktree.path.clone()),
            worktree_removed: worktree.is_some(),
            branch,
            discarded,
        })
    }

    async fn check_disposable(&self, charter: &Charter, worktree: &Worktree) -> Result<()> {
        let ways_out = "commit and merge or push what should stay; --keep-worktree removes only the session; --force removes the worktree too";
        let objection = match self.other_user(charter, worktree).await? {
            Some(other) => format!("is used by {other} too"),
            None => {
                match self.git(charter).work_in(worktree).await.map(|work| describe_work(&work)) {
                    Ok(Some(work)) => format!("has {work}"),
                    Ok(None) => return Ok(()),
                    Err(mut error) => {
                        error.message = format!(
                            "its worktree {} cannot be checked for work, so nothing was removed; {error}",
                            worktree.path.display()
                        );
                        return Err(error.hint(ways_out));
                    }
                }
            }
        };
        let path = worktree.path.display();
        Err(ErrorKind::Refused
            .because(format!("its worktree {path} {objection}, so nothing was removed"))
            .hint(ways_out))
    }

    /// The name of another session whose folder is in the worktree.
    pub(super) async fn other_user(
        &self,
        charter: &Charter,
        worktree: &Worktree,
    ) -> Result<Option<String>> {
        self.discover_everywhere().await;
        let user = self.store().sessions()?.into_iter().find(|row| {
            let is_other = match &row.charter {
                Some(other) => other.name != charter.name,
                None => self.watcher.get(row.id).is_some(),
            };
            is_other && row.session.folder.starts_with(&worktree.path)
        });
        Ok(user.map(|row| row.name))
    }
}
