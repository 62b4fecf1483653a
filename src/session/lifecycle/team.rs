//! Starts and stops the team that a project's file describes.

use std::path::{Path, PathBuf};

use futures_util::{StreamExt, stream};
use toml::Spanned;

use super::start::exited_at_start;
use super::{Lifecycle, ResumeOptions, Spawned, StopReason};
use crate::config::TeamSession;
use crate::git::Git;
use crate::model::text::quoted;
use crate::model::{
    Environment, ErrorKind, LifecycleState, Message, MessageId, NamedSession, RequestId, Result,
    SessionId, SpawnRequest, StartOptions, StopMethod, TeamAction, TeamMember, TeamResult,
};
use crate::session::directory::mark_exited_if_dead;
use crate::session::projects::no_file;
use crate::session::{Projects, TrustedProject};

/// How many agents start or stop at once. More would slow each other's start.
const MAX_CONCURRENT: usize = 4;

/// What `up` needs to know about its caller.
pub struct TeamCaller<'a> {
    pub socket: &'a Path,
    pub start: &'a StartOptions,
    /// Builds a first prompt from its id, its session and its text.
    pub first_prompt: &'a (dyn Fn(MessageId, SessionId, &str) -> Option<Message> + Sync),
    pub requester: &'a str,
}

/// One session of the team, checked and ready to be spawned.
struct Member {
    role: String,
    request: SpawnRequest,
    prompt: Option<String>,
}

impl Lifecycle {
    /// Spawns the team's sessions that do not exist, and resumes those whose agent has exited.
    /// Starts nothing if the project's file has a mistake.
    pub async fn up(&self, folder: &Path, caller: &TeamCaller<'_>) -> Result<Vec<TeamResult>> {
        let project = self.projects.require_trusted(folder).await?;
        let _team_lock = self.teams.lock_name(&project.top.to_string_lossy()).await;
        if project.file.sessions.is_empty() {
            return Err(ErrorKind::Config
                .because(format!("{} describes no session", project.file.path.display()))
                .hint("add a table such as [sessions.lead] (docs/projects.md)"));
        }
        let mut starts = Vec::new();
        for (role, session) in &project.file.sessions {
            let member = self.check_member(&project, role, session, caller).await?;
            starts.push(self.start_member(member, caller));
        }
        Ok(stream::iter(starts).buffered(MAX_CONCURRENT).collect().await)
    }

    async fn check_member(
        &self,
        project: &TrustedProject,
        role: &Spanned<String>,
        session: &TeamSession,
        caller: &TeamCaller<'_>,
    ) -> Result<Member> {
        let (file, settings) = (&project.file, self.context.settings());
        let default = settings.config.agent.clone().map(|agent| Spanned::new(role.span(), agent));
        let agent = session.agent.clone().or(file.agent.clone()).or(default).ok_or_else(|| {
            file.mistake(role.span(), "this session has no `agent`, and there is no default agent")
        })?;
        settings.profile_of(agent.get_ref()).map_err(|error| file.mistake(agent.span(), error))?;
        let mut folder = project.top.clone();
        if let Some(cwd) = &session.cwd {
            folder.push(crate::config::expand_tilde(cwd.get_ref()));
            if !folder.is_dir() {
                return Err(
                    file.mistake(cwd.span(), format!("{} is not a folder", folder.display()))
                );
            }
        }
        let (role, branch) = (role.get_ref().clone(), session.branch(role.get_ref()));
        if let Some(branch) = &branch {
            let git = Git::new(Environment::current());
            let checked = git.check_branch_name(&folder, branch.get_ref()).await;
            checked.map_err(|error| file.mistake(branch.span(), error))?;
            if let Some(base) =
                file.worktree.base.as_ref().filter(|_| folder.starts_with(&project.top))
            {
                let found = git.resolve_base(&project.top, base.get_ref()).await;
                found.map_err(|error| file.mistake(base.span(), error))?;
            }
        }
        let (name, socket) = (format!("{}-{role}", project.name), caller.socket.to_owned());
        let tags = session.tags.as_ref().map(|tags| {
            crate::model::tags::normalized(tags.get_ref())
                .map_err(|error| file.mistake(tags.span(), error))
        });
        let request = SpawnRequest {
            tags: tags.transpose()?.unwrap_or_default(),
            args: session.args.iter().map(Into::into).collect(),
            worktree: branch.map(Spanned::into_inner),
            team: Some(TeamMember { project: project.top.clone(), role: role.clone() }),
            start: caller.start.clone(),
            ..SpawnRequest::new(
                RequestId::generate(),
                name,
                socket,
                Some(agent.into_inner()),
                folder,
            )
        };
        Ok(Member { role, request, prompt: session.prompt.clone().map(Spanned::into_inner) })
    }

    async fn start_member(&self, member: Member, caller: &TeamCaller<'_>) -> TeamResult {
        let started = self.try_start_member(&member, caller).await;
        started
            .unwrap_or_else(|error| TeamResult::failed(&member.role, &member.request.name, error))
    }

    async fn try_start_member(
        &self,
        member: &Member,
        caller: &TeamCaller<'_>,
    ) -> Result<TeamResult> {
        let (store, role) = (&self.context.store, &member.role);
        let existing = || -> Result<Option<NamedSession>> {
            let mut members = store.team_members_with_role(role)?.into_iter();
            Ok(members.find(|other| other.team == member.request.team))
        };
        if let Some(NamedSession { name, .. }) = existing()? {
            // A new daemon may still be finishing or undoing a spawn that a crash has cut off.
            drop(self.names.lock_name(&name).await);
        }
        let Some(named_session @ NamedSession { session: Some(id), .. }) = &existing()? else {
            return self.spawn_member(member, caller).await;
        };
        let mut result = TeamResult::new(role, &named_session.name, TeamAction::Unchanged);
        let started = async {
            if !self.is_running(&named_session.name).await? {
                let options = ResumeOptions { start: caller.start.clone(), fresh: false };
                let resumed = self.resume(*id, options, caller.requester).await?;
                (result.readiness, result.conversation) = resumed.started.unzip();
                result.action = TeamAction::Resumed;
            }
            match named_session.spawned {
                Some(_) => Ok(()),
                None => self.finish_spawn(member, named_session, caller, &mut result).await,
            }
        };
        Ok(match started.await {
            Ok(()) => result,
            Err(error) => TeamResult::failed(role, &named_session.name, error),
        })
    }

    async fn spawn_member(&self, member: &Member, caller: &TeamCaller<'_>) -> Result<TeamResult> {
        let Member { role, request, prompt } = member;
        if self.context.store.named_session(&request.name)?.is_some() {
            return Err(ErrorKind::Refused
                .because(format!(
                    "the name {:?} is taken by a session that is not in this team",
                    request.name
                ))
                .hint(format!("`ackmux rename {} NEW` frees the name", quoted(&request.name))));
        }
        let prompt = |session| {
            (caller.first_prompt)(request.token.message_id(), session, prompt.as_deref()?)
        };
        let Spawned { readiness, prompt, warnings, .. } =
            self.spawn(request.clone(), prompt, caller.requester).await?;
        let started = TeamResult::new(role, &request.name, TeamAction::Started);
        Ok(TeamResult { readiness: Some(readiness), prompt, warnings, ..started })
    }

    /// Sends the first prompt of a spawn that a crash has cut off. The prompt has the id that the
    /// spawn would have given it, so a prompt that was stored before the crash is not sent twice.
    async fn finish_spawn(
        &self,
        member: &Member,
        named_session: &NamedSession,
        caller: &TeamCaller<'_>,
        result: &mut TeamResult,
    ) -> Result<()> {
        let live = named_session
            .session
            .and_then(|id| self.watcher.get(id))
            .ok_or_else(exited_at_start)?;
        let prompt = member.prompt.as_deref().and_then(|text| {
            (caller.first_prompt)(named_session.token.message_id(), live.id, text)
        });
        let trust = caller.start.trust
            || self.is_trusted(named_session.site.as_ref().expect("a spawn has a site")).await;
        let start = StartOptions { trust, ..caller.start.clone() };
        let Spawned { readiness, prompt, .. } =
            self.send_first_prompt(&start, &live, prompt).await?;
        (result.action, result.readiness, result.prompt) =
            (TeamAction::Started, Some(readiness), prompt);
        let finish = |named_session: &mut NamedSession| named_session.spawned = Some(readiness);
        self.context.store.update_named_session(&named_session.name, finish).map(drop)
    }

    async fn is_running(&self, name: &str) -> Result<bool> {
        self.refresh_name_holder(name).await?;
        let session = self.context.store.require_named_session(name)?.session;
        Ok(session
            .and_then(|id| self.watcher.get(id))
            .is_some_and(|live| !mark_exited_if_dead(&live)))
    }

    /// Stops each session that `up` has started for the project. This needs no trust and no valid
    /// file, since it runs nothing from that file.
    pub async fn down(&self, folder: &Path, requester: &str) -> Result<Vec<TeamResult>> {
        let top: PathBuf = Projects::find_top(folder).await.ok_or_else(|| no_file(folder))?;
        let _team_lock = self.teams.lock_name(&top.to_string_lossy()).await;
        let mut stops = Vec::new();
        for NamedSession { name, session, team, lifecycle, .. } in
            self.context.store.named_sessions()?
        {
            if let (Some(team), Some(id)) = (team.filter(|team| team.project == top), session) {
                stops.push(async move {
                    let reason = StopReason::Asked { dismiss_dialog: false };
                    match self.stop(id, reason, requester).await {
                        Ok(stopped)
                            if stopped.how == StopMethod::AlreadyExited
                                && lifecycle == LifecycleState::Stopped =>
                        {
                            TeamResult::new(&team.role, &name, TeamAction::Unchanged)
                        }
                        Ok(_) => TeamResult::new(&team.role, &name, TeamAction::Stopped),
                        Err(error) => TeamResult::failed(&team.role, &name, error),
                    }
                });
            }
        }
        Ok(stream::iter(stops).buffered(MAX_CONCURRENT).collect().await)
    }
}
