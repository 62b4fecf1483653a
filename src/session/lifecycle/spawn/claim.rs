//! Claims a name for a new session.

use crate::model::text::quoted;
use crate::model::{
    EarlierConversation, ErrorKind, EventKind, EventOutcome, LaunchCommand, LaunchSite,
    LifecycleState, NamedSession, Result, SpawnRequest,
};
use crate::session::lifecycle::launch_command::resume_args;
use crate::session::lifecycle::{Lifecycle, names, placement, requested_by};
use crate::session::{Project, conversation, free_port_block};
use crate::store::NewEvent;

pub(super) struct Claim {
    pub named_session: NamedSession,
    pub launch: LaunchCommand,
    pub project: Project,
    pub previous_conversation: Option<EarlierConversation>,
}

impl Lifecycle {
    /// Checks the request as far as possible without starting anything, and then stores the named
    /// session.
    pub(super) async fn claim(&self, request: &SpawnRequest, requester: &str) -> Result<Claim> {
        let (name, settings) = (&request.name, self.context.settings());
        let project = self.projects.find(&request.folder).await?;
        let agent = project.choose_agent(request.agent.as_deref(), &settings.config)?;
        let profile = settings.profile_of(&agent)?.name.clone();
        let folder = request.folder.canonicalize().ok().filter(|folder| folder.is_dir());
        let folder = folder.ok_or_else(|| {
            ErrorKind::Usage.because(format!("{} is not a folder", request.folder.display()))
        })?;
        let panes = self.directory.panes_if_any(&request.socket).await?;
        let dead = self.exited_name_holder(name)?;
        let mut same_name = self.directory.panes_named(&panes, name)?;
        if !same_name.is_empty() {
            // A shell that a tmux hook opened beside an earlier agent keeps that agent's tmux
            // session alive. Such a shell does not take the name.
            let ours = self.context.tmux(&request.socket).in_opened_sessions().await?;
            same_name.retain(|pane| {
                let is_ours = ours.iter().any(|own| own.address == pane.address);
                !is_ours || pane.session != *name || self.directory.agent_in(pane).is_some()
            });
        }
        if let Some(pane) = same_name.first() {
            return Err(names::taken(
                name,
                &format!("the tmux pane {} ({})", pane.address.id, pane.target()),
            ));
        }
        let mut site = LaunchSite {
            socket: request.socket.clone(),
            profile,
            folder,
            trust: request.start.trust,
            worktree: None,
            placement: request
                .beside
                .map(|(kind, pane)| placement::beside(&panes, kind, pane))
                .transpose()?,
        };
        if let Some(branch) = &request.worktree {
            let (worktree, inside) =
                self.plan_worktree(request, branch, &site.folder, &project, dead.as_ref()).await?;
            (site.folder, site.worktree) = (inside, Some(worktree));
        } else if request.base.is_some() {
            return Err(ErrorKind::Usage.because("a base needs a worktree"));
        }
        let mut named_session = NamedSession {
            name: name.clone(),
            session: None,
            token: request.token.clone(),
            lifecycle: LifecycleState::Spawning,
            protected: request.protect,
            site: Some(site),
            first_name: None,
            resumes: None,
            resume_unverified: false,
            spawned: None,
            team: request.team.clone(),
        };
        let build_launch = |named_session: &NamedSession| {
            let (env, main) = (request.start.env.clone(), project.top.as_deref());
            self.build_launch_command(named_session, &agent, &request.args, env, main)
        };
        // The exited session is replaced only if the new one has a program to start.
        build_launch(&named_session)?;
        let previous_conversation = match dead {
            Some(dead) => self.replace_exited(&dead, &named_session, requester).await?,
            None => None,
        };
        // Two spawns under different names may want the same worktree, and the name lock does not
        // keep them apart.
        let _registration = self.directory.lock_registration();
        let path = |named_session: &NamedSession| {
            named_session.worktree().map(|worktree| worktree.path.clone())
        };
        if let Some(path) = path(&named_session)
            && let Some(other) = self
                .context
                .store
                .named_sessions()?
                .iter()
                .find(|other| other.worktree().is_some_and(|theirs| theirs.path == path))
        {
            return Err(ErrorKind::Refused
                .because(format!("the worktree of that branch belongs to {}", other.name))
                .hint(format!(
                    "choose another branch, or share the worktree with --cwd {}",
                    quoted(&path.to_string_lossy())
                )));
        }
        if let Some(worktree) =
            named_session.worktree_mut().filter(|worktree| worktree.first_port.is_none())
        {
            worktree.first_port = Some(free_port_block(&self.context.store)?);
        }
        let launch = build_launch(&named_session)?;
        self.context.store.put_named_session(&named_session)?;
        Ok(Claim { named_session, launch, project, previous_conversation })
    }

    /// Frees the name of a session that has exited, unless queued messages or a worktree would be
    /// lost. Returns the conversation that the exited session was in.
    async fn replace_exited(
        &self,
        dead: &NamedSession,
        new: &NamedSession,
        requester: &str,
    ) -> Result<Option<EarlierConversation>> {
        let path = |named_session: &NamedSession| {
            named_session.worktree().map(|worktree| worktree.path.clone())
        };
        let pending = dead
            .session
            .map(|id| self.context.store.require_session(id))
            .transpose()?
            .map_or(0, |row| row.pending);
        let holds = if pending > 0 {
            "queued messages"
        } else if dead
            .session
            .map_or(Ok(false), |id| self.context.store.has_anything_scheduled(id))?
        {
            "scheduled messages"
        } else if path(dead).is_some() && path(dead) != path(new) {
            "a worktree"
        } else {
            self.check_vacant(dead).await?;
            // An unreadable transcript must not keep the name taken.
            let previous_conversation = self.conversation_of(dead).await.unwrap_or_default();
            self.force_stop(&dead.name).await?;
            let conversation = previous_conversation.as_ref().map(|earlier| format!("; {earlier}"));
            let why =
                format!("a new session has taken the name{}", conversation.unwrap_or_default());
            self.context.log_named(
                &dead.name,
                &NewEvent::action(
                    EventKind::Remove,
                    EventOutcome::Removed,
                    EventOutcome::Removed,
                    requested_by(why, requester),
                ),
            );
            self.remove_launch_command(dead);
            self.context.store.remove_named_session(dead, true)?;
            return Ok(previous_conversation);
        };
        let error =
            names::taken(&dead.name, &format!("a session that has exited, but has {holds}"));
        Err(error.hint(format!(
            "`ackmux resume {0}` starts that session again, and `ackmux rm {0}` removes it",
            quoted(&dead.name)
        )))
    }

    /// Returns the conversation that `resume` would have continued for an exited session, with a
    /// command that opens it.
    async fn conversation_of(&self, dead: &NamedSession) -> Result<Option<EarlierConversation>> {
        let Some(row) =
            dead.session.map(|id| self.context.store.require_session(id)).transpose()?
        else {
            return Ok(None);
        };
        let last = self.watcher.exited_session(row.id, row.run.clone())?;
        let panes = last.tmux().panes_with_tag(&dead.process_tag()).await.unwrap_or_default();
        let pane = panes.iter().find(|pane| pane.dead);
        let Some(conversation) =
            conversation::last_conversation(&self.context.store, &row, &last, pane).await?
        else {
            return Ok(None);
        };
        let (name, folder) = (format!("{}-earlier", dead.name), row.run.folder.to_string_lossy());
        let agent = row.run.profile.clone();
        let arguments = resume_args(&last.profile(), &[], Some(&conversation.id));
        let arguments: Vec<_> =
            arguments.iter().map(|word| quoted(&word.to_string_lossy()).to_string()).collect();
        let command = format!(
            "ackmux spawn {} --agent {} --cwd {} -- {}",
            quoted(&name),
            quoted(&agent),
            quoted(&folder),
            arguments.join(" ")
        );
        Ok(Some(EarlierConversation { agent, id: conversation.id, command }))
    }
}
