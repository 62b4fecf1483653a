//! Finds the project around a folder, and keeps the project's file from taking effect until the
//! user has trusted it.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::config::{Config, PROJECT_FILE, ProjectFile};
use crate::git::{Git, folder_name};
use crate::model::text::quoted;
use crate::model::{
    Environment, Error, ErrorKind, EventKind, EventOutcome, ProjectInfo, Result, Worktree,
};
use crate::runtime::Context;
use crate::store::NewEvent;

/// A project whose file is as the user has trusted it.
pub struct TrustedProject {
    pub top: PathBuf,
    /// Unique on this machine. The names of the team's sessions start with it.
    pub name: String,
    pub file: ProjectFile,
}

pub enum ProjectState {
    NoFile,
    /// The file has never been trusted. The error says so, or names the mistake in the file.
    Untrusted(Error),
    /// As `Untrusted`, but an earlier version of the file was trusted. The file may be missing.
    Changed(Error),
    Trusted(Box<TrustedProject>),
}

/// What is known about the project around a folder.
pub struct Project {
    /// The top of the repository's main checkout. Outside a repository, the nearest folder with a
    /// project's file.
    pub top: Option<PathBuf>,
    pub state: ProjectState,
}

impl Project {
    pub fn trusted(&self) -> Option<&TrustedProject> {
        match &self.state {
            ProjectState::Trusted(project) => Some(project),
            _ => None,
        }
    }

    /// The project's file, if it is in effect.
    pub fn file(&self) -> Option<&ProjectFile> {
        self.trusted().map(|project| &project.file)
    }

    /// The hash of the project's file, if that file is in effect.
    pub fn hash(&self) -> Option<String> {
        self.file().map(ProjectFile::hash)
    }

    /// Says why the project's file has no effect, if there is such a file.
    pub fn warning(&self) -> Option<String> {
        let (ProjectState::Untrusted(error) | ProjectState::Changed(error)) = &self.state else {
            return None;
        };
        Some(format!("the project's settings were not used: {error}; {}", error.hints.join("; ")))
    }

    /// Returns `given`, or else the default agent of the project or of the settings.
    pub fn choose_agent(&self, given: Option<&str>, config: &Config) -> Result<String> {
        let of_project = self.file().and_then(|file| Some(file.agent.as_ref()?.get_ref().as_str()));
        let agent = given.or(of_project).or(config.agent.as_deref());
        agent.map(str::to_owned).ok_or_else(|| {
            let mut error = ErrorKind::Usage
                .because("there is no default agent, so --agent is required")
                .hint(format!("to set a default, write `agent = \"claude\"` in the project's {PROJECT_FILE} or in config.toml"));
            error.hints.extend(self.warning());
            error
        })
    }
}

#[derive(Clone)]
pub struct Projects {
    context: Arc<Context>,
}

impl Projects {
    pub fn new(context: Arc<Context>) -> Self {
        Self { context }
    }

    /// Only the main checkout's file counts. The copy in a worktree is one that an agent can edit.
    pub async fn find_top(folder: &Path) -> Option<PathBuf> {
        let folder = folder.canonicalize().ok()?;
        match Git::new(Environment::current()).main_checkout(&folder).await {
            Some(main) => main.canonicalize().ok(),
            None => {
                folder.ancestors().find(|top| top.join(PROJECT_FILE).exists()).map(Path::to_owned)
            }
        }
    }

    pub async fn find(&self, folder: &Path) -> Result<Project> {
        let Some(top) = Self::find_top(folder).await else {
            return Ok(Project { top: None, state: ProjectState::NoFile });
        };
        self.at(top)
    }

    /// Returns the project in which the worktree's session was spawned. Asking git in the worktree
    /// could find the agent's own copy of the file, for example in a bare repository.
    pub async fn of_worktree(&self, worktree: &Worktree) -> Result<Project> {
        match &worktree.project {
            Some(top) => self.at(top.clone()),
            None => self.find(&worktree.repository).await,
        }
    }

    fn at(&self, top: PathBuf) -> Result<Project> {
        let row = self.context.store.project(&top)?.filter(|row| row.hash.is_some());
        let advice =
            format!("read it and allow it with `ackmux trust {}`", quoted(&top.to_string_lossy()));
        let distrust = |file: ProjectFile, why| {
            ErrorKind::Refused.because(format!("{} {why}", file.path.display())).hint(advice)
        };
        let state = match (ProjectFile::read(&top).transpose(), row) {
            (None, None) => ProjectState::NoFile,
            (None, Some(_)) => ProjectState::Changed(
                ErrorKind::NotFound
                    .because(format!(
                        "{} was trusted, and is now missing",
                        top.join(PROJECT_FILE).display()
                    ))
                    .hint(format!(
                        "bring that file back, or forget it with `ackmux trust --revoke {}`",
                        quoted(&top.to_string_lossy())
                    )),
            ),
            (Some(Err(error)), None) => ProjectState::Untrusted(error),
            (Some(Err(error)), Some(_)) => ProjectState::Changed(error),
            (Some(Ok(file)), None) => ProjectState::Untrusted(distrust(file, "is not trusted")),
            (Some(Ok(file)), Some(row)) if row.hash == Some(file.hash()) => {
                ProjectState::Trusted(Box::new(TrustedProject {
                    top: top.clone(),
                    name: row.name,
                    file,
                }))
            }
            (Some(Ok(file)), Some(_)) => {
                ProjectState::Changed(distrust(file, "has changed since it was trusted"))
            }
        };
        Ok(Project { top: Some(top), state })
    }

    /// Fails unless the folder is in a project whose file is in effect.
    pub async fn require_trusted(&self, folder: &Path) -> Result<TrustedProject> {
        let Project { top, state } = self.find(folder).await?;
        match state {
            ProjectState::Trusted(project) => Ok(*project),
            ProjectState::Untrusted(error) | ProjectState::Changed(error) => Err(error),
            ProjectState::NoFile => Err(no_file(top.as_deref().unwrap_or(folder))),
        }
    }

    pub async fn show(&self, folder: &Path) -> Result<ProjectInfo> {
        let top = Self::find_top(folder).await.ok_or_else(|| no_file(folder))?;
        let file = ProjectFile::read(&top)?.ok_or_else(|| no_file(&top))?;
        let hash = file.hash();
        let trusted =
            self.context.store.project(&top)?.is_some_and(|row| row.hash.as_ref() == Some(&hash));
        Ok(ProjectInfo { file: file.path, text: file.text, hash, trusted })
    }

    /// Lets the project's file take effect, if it still has the `hash` that the user was shown.
    pub async fn trust(&self, folder: &Path, hash: &str, requester: &str) -> Result<ProjectInfo> {
        let info = self.show(folder).await?;
        if info.hash != hash {
            return Err(ErrorKind::Refused
                .because(format!(
                    "{} has changed since it was shown, so it was not trusted",
                    info.file.display()
                ))
                .hint("read it again with `ackmux trust`"));
        }
        let top = info.file.parent().expect("the file is in a folder");
        self.context.store.trust_project(top, &Self::name_for(top).await, hash)?;
        self.log(EventOutcome::Trusted, top, requester);
        Ok(ProjectInfo { trusted: true, ..info })
    }

    /// In a bare layout such as `app/main`, the project is named after the repository, `app`.
    async fn name_for(top: &Path) -> String {
        let name = Git::new(Environment::current()).repository_name(top).await;
        folder_name(
            &name.unwrap_or_else(|| top.file_name().unwrap_or_default().display().to_string()),
        )
        .replace('.', "-")
    }

    /// Returns false if the project was not trusted.
    pub async fn revoke(&self, folder: &Path, requester: &str) -> Result<bool> {
        let top = Self::find_top(folder).await.ok_or_else(|| no_file(folder))?;
        let revoked = self.context.store.revoke_trust(&top)?;
        if revoked {
            self.log(EventOutcome::Revoked, &top, requester);
        }
        Ok(revoked)
    }

    fn log(&self, outcome: EventOutcome, top: &Path, requester: &str) {
        let why = format!("{}; requested by {requester}", top.join(PROJECT_FILE).display());
        self.context
            .log_host(None, &NewEvent::action(EventKind::ProjectTrust, outcome, outcome, why));
    }

    /// Returns the full name of the team's session that has this role, for a caller in `folder`. A
    /// caller inside a project reaches only that project's team.
    pub async fn member_with_role(
        &self,
        role: &str,
        folder: Option<&Path>,
    ) -> Result<Option<String>> {
        let mut members = self.context.store.team_members_with_role(role)?;
        if let Some(folder) = folder
            && let Some(top) =
                Self::find_top(folder).await.filter(|top| top.join(PROJECT_FILE).exists())
        {
            members.retain(|member| member.team.as_ref().is_some_and(|team| team.project == top));
        }
        let mut names: Vec<_> = members.into_iter().map(|member| member.name).collect();
        if names.len() > 1 {
            return Err(ErrorKind::Ambiguous
                .because(format!("several projects have a session {role:?}: {}", names.join(", ")))
                .hint("use one of those names, or run the command inside the project"));
        }
        Ok(names.pop())
    }
}

pub(super) fn no_file(folder: &Path) -> Error {
    ErrorKind::NotFound
        .because(format!("there is no {PROJECT_FILE} in {}", folder.display()))
        .hint("write that file at the top of the repository's main checkout (docs/projects.md)")
}
