//! The projects and agents that the web page offers for a new session.

use std::collections::{BTreeSet, HashSet};
use std::path::PathBuf;
use std::sync::Arc;

use super::{Call, Handle, Operation, Permission, Service};
use crate::agent::version::find_on_path;
use crate::api::overview::{KnownProject, ListSpawnChoices, SpawnChoices};
use crate::config::expand_tilde;
use crate::model::Result;

pub const OPERATIONS: &[Operation] = &[Operation::of::<ListSpawnChoices>()];

/// Each folder costs a run of git.
const MAX_FOLDERS: usize = 50;

impl Service {
    /// Where the user has run `ackmux web`, trusted a project or run an agent, without repeats.
    fn known_folders(&self) -> Result<Vec<PathBuf>> {
        let of_sessions = self.store().sessions()?.into_iter().rev().map(|row| {
            let worktree = row.named_session.as_ref().and_then(|named| named.worktree());
            worktree.and_then(|worktree| worktree.project.clone()).unwrap_or(row.run.folder)
        });
        let settings = self.context.settings();
        let folders = (self.web_folders()?.into_iter())
            .chain(self.store().trusted_projects()?)
            .chain(settings.config.chat.folders.iter().map(|folder| expand_tilde(folder)))
            .chain(of_sessions);
        let mut seen = HashSet::new();
        let is_new = |folder: &PathBuf| seen.insert(folder.clone()) && folder.is_dir();
        Ok(folders.filter(is_new).take(MAX_FOLDERS).collect())
    }
}

impl Handle for ListSpawnChoices {
    fn needs(&self) -> Vec<Permission> {
        vec![Permission::Manage]
    }

    async fn run(self, service: &Arc<Service>, _: &Call) -> Result<SpawnChoices> {
        let (settings, mut projects) = (service.context.settings(), Vec::<KnownProject>::new());
        for folder in service.known_folders()? {
            // A project that cannot be read must not hide the others.
            let Ok(project) = service.projects.find(&folder).await else { continue };
            let agent = project.choose_agent(None, &settings.config).ok();
            let folder = project.top.unwrap_or(folder);
            if projects.iter().all(|known| known.folder != folder) {
                let is_repository = folder.join(".git").exists();
                projects.push(KnownProject { folder, is_repository, agent });
            }
        }
        let installed = settings.profiles.iter().filter(|profile| {
            profile.launch.command.as_ref().is_some_and(|command| find_on_path(command).is_some())
        });
        let names = installed.map(|profile| &profile.name).chain(settings.config.agents.keys());
        let agents = names.map(|name| name.to_lowercase()).collect::<BTreeSet<_>>();
        Ok(SpawnChoices { projects, agents: agents.into_iter().collect() })
    }
}
