//! Starts a named session's agent again, in the conversation that it was in.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use super::launch_command::resume_args;
use super::stop::StopReason;
use super::verify::verify_conversation;
use super::{Lifecycle, requested_by};
use crate::agent;
use crate::model::text::quoted;
use crate::model::{
    ConversationState, ErrorKind, EventKind, EventOutcome, LaunchCommand, LaunchSite,
    LifecycleState, NamedSession, Readiness, RequestId, Result, SessionId, StartOptions,
};
use crate::process::{self, Process};
use crate::session::conversation::{self, Conversation};
use crate::session::processes::ProcessTree;
use crate::store::{NewEvent, SessionRow};
use crate::tmux::PaneListing;
use crate::watch::LiveSession;

const PANE_POLL: Duration = Duration::from_millis(50);

/// The result of a resume: whether the agent is ready, whether it kept its conversation, and the
/// grounds for the latter.
type ResumeResult = (Readiness, ConversationState, &'static str);

#[derive(Default)]
pub struct ResumeOptions {
    pub start: StartOptions,
    /// Start a new conversation instead of continuing the last one.
    pub fresh: bool,
}

pub struct Resumed {
    pub session: SessionId,
    /// `None` if the agent was already running.
    pub started: Option<(Readiness, ConversationState)>,
    /// The agent was running, and its messages no longer wait for a usage limit to end.
    pub limit_lifted: bool,
}

impl Lifecycle {
    /// Starts the session's agent again. If the agent is running, only lifts a usage limit that
    /// holds its messages.
    pub async fn resume(
        &self,
        id: SessionId,
        options: ResumeOptions,
        requester: &str,
    ) -> Result<Resumed> {
        let (name, _name_lock) = self.lock_session(id).await?;
        if let Some(live) = self.watcher.get(id) {
            let snapshot = live.refresh().await;
            if !live.has_exited() {
                let lifted = snapshot.limit.is_some() && snapshot.dialog.is_none();
                if lifted {
                    live.lift_limit();
                    live.refresh().await;
                    self.context.log(
                        id,
                        &NewEvent::action(
                            EventKind::Limit,
                            EventOutcome::Lifted,
                            EventOutcome::Lifted,
                            format!("requested by {requester}"),
                        ),
                    );
                }
                if self.context.store.is_named(id)? {
                    self.context.store.update_named_session(&name, |named_session| {
                        named_session.lifecycle = LifecycleState::Running
                    })?;
                }
                return Ok(Resumed { session: id, started: None, limit_lifted: lifted });
            }
        }
        self.context.store.require_named_session(&name)?;
        self.context
            .store
            .update_named_session(&name, |named_session| named_session.resumes = None)?;
        self.resume_locked(id, options, requester).await
    }

    /// Stops an agent and resumes it, with no other operation on its name in between.
    pub async fn restart(&self, live: &LiveSession, requester: &str) -> Result<Resumed> {
        let id = live.id;
        let _name_lock = self.lock_session(id).await?;
        if live.has_exited() {
            return Err(ErrorKind::Refused.because("the agent has exited in the meantime"));
        }
        self.stop_locked(id, StopReason::Restarting, requester).await?;
        self.resume_locked(id, ResumeOptions::default(), requester).await
    }

    /// The caller must hold the name lock.
    pub(super) async fn resume_locked(
        &self,
        id: SessionId,
        options: ResumeOptions,
        requester: &str,
    ) -> Result<Resumed> {
        let row = self.context.store.require_session(id)?;
        let name = row.name.clone();
        self.record_resume(id, &name, self.start_again(row, options).await, requester)
    }

    /// Finishes a resume whose agent an earlier daemon started. The caller must hold the session's
    /// queue.
    pub(super) async fn recover_resume(
        &self,
        named_session: &NamedSession,
        live: &Arc<LiveSession>,
    ) {
        let result = self.verify_started(live).await;
        // `record_resume` has put any failure in the event log.
        let _ = self.record_resume(
            live.id,
            &named_session.name,
            result,
            "a caller before the daemon restarted",
        );
    }

    async fn verify_started(&self, live: &Arc<LiveSession>) -> Result<ResumeResult> {
        let (named_session, site, launch) = self
            .launch_plan(&self.context.store.require_session(live.id)?, &StartOptions::default())?;
        let both = self.context.store.require_session(live.id)?.conversation.zip(live.transcript());
        let conversation = both
            .and_then(|(name, transcript)| Some(Conversation { id: transcript.id(&name)?, name }));
        let conversation = conversation.filter(|conversation| {
            launch.args.iter().any(|word| word.to_string_lossy().contains(&conversation.id))
        });
        let trust = self.is_trusted(&site).await;
        let checked =
            self.verify(live, conversation, trust, self.deadline(&StartOptions::default())).await;
        match checked {
            Err(error) => Err(self.abort_start(&named_session, &site, error).await),
            checked => checked,
        }
    }

    /// Waits for a resumed agent's input box, and then verifies and stores its conversation.
    async fn verify(
        &self,
        live: &Arc<LiveSession>,
        conversation: Option<Conversation>,
        trust: bool,
        deadline: Instant,
    ) -> Result<ResumeResult> {
        let readiness = self.wait_until_ready(live, trust, deadline).await?;
        let (conversation_state, why) = match &conversation {
            None => (ConversationState::Fresh, "the session had no conversation to continue"),
            Some(_) if readiness == Readiness::Blocked => (
                ConversationState::Unconfirmed,
                "a dialog is open, so the conversation could not be checked",
            ),
            Some(conversation) => {
                verify_conversation(
                    live,
                    conversation,
                    &self.context.store.require_session(live.id)?.name,
                )
                .await?
            }
        };
        let (before, now) = (
            self.context.store.require_session(live.id)?.conversation,
            conversation.map(|conversation| conversation.name),
        );
        self.context.store.move_conversation(live.id, before.as_deref(), now.as_deref())?;
        Ok((readiness, conversation_state, why))
    }

    fn record_resume(
        &self,
        id: SessionId,
        name: &str,
        result: Result<ResumeResult>,
        requester: &str,
    ) -> Result<Resumed> {
        let new_event = match &result {
            Ok((_, conversation_state, why)) => NewEvent::action(
                EventKind::Resume,
                ConversationState::Kept,
                conversation_state,
                requested_by(why, requester),
            ),
            Err(error) => NewEvent::action(
                EventKind::Resume,
                ConversationState::Kept,
                EventOutcome::Failed,
                requested_by(error, requester),
            ),
        };
        self.context.log(id, &new_event);
        let (readiness, conversation_state, _) = result?;
        self.context.store.update_named_session(name, |named_session| {
            (named_session.lifecycle, named_session.resume_unverified) =
                (LifecycleState::Running, false)
        })?;
        Ok(Resumed {
            session: id,
            started: Some((readiness, conversation_state)),
            limit_lifted: false,
        })
    }

    async fn start_again(
        &self,
        row: SessionRow,
        ResumeOptions { start, fresh }: ResumeOptions,
    ) -> Result<ResumeResult> {
        let (named_session, site, mut launch) = self.launch_plan(&row, &start)?;
        if !site.folder.is_dir() {
            return Err(ErrorKind::Start
                .because(format!("the session's folder {} is gone", site.folder.display()))
                .hint(format!(
                    "restore the folder, or remove the session with `ackmux rm {}`",
                    quoted(&row.name)
                )));
        }
        self.directory.panes_if_any(&site.socket).await?;
        let last = self.watcher.exited_session(row.id, row.run.clone())?;
        let pane = self.find_own_pane(&named_session, &site, &last).await?;
        let deadline = self.deadline(&start);
        // A wrapper script may already have restarted the agent.
        if let Some(pane) = pane
            .as_ref()
            .filter(|pane| !pane.dead && agent::detect_as(&last.profile(), &pane.address).is_some())
        {
            let live = self.attach_agent(&named_session, &site, pane, deadline).await?;
            let _hold = live.hold_queue();
            self.delivery.wake(&live);
            if named_session.resume_unverified {
                return self.verify_started(&live).await;
            }
            let readiness = self.wait_until_ready(&live, false, deadline).await?;
            return Ok((
                readiness,
                ConversationState::Unconfirmed,
                "an agent was already running in the session's pane",
            ));
        }

        let dead = pane.filter(|pane| pane.dead);
        let conversation = if fresh {
            None
        } else {
            conversation::last_conversation(&self.context.store, &row, &last, dead.as_ref()).await?
        };
        launch.args = resume_args(
            &last.profile(),
            &launch.first_args,
            conversation.as_ref().map(|conversation| &*conversation.id),
        );
        if !fresh {
            let name = conversation.as_ref().map(|conversation| &*conversation.name);
            self.context.store.move_conversation(row.id, row.conversation.as_deref(), name)?;
        }
        self.context.store.update_named_session(&row.name, |named_session| {
            named_session.resume_unverified = true
        })?;
        // Hold the queue until the agent is known to be in the right conversation, or has been
        // ended.
        let mut hold = None;
        let result = async {
            let live = self.start(&named_session, &site, &launch, dead.as_ref(), deadline).await?;
            hold = Some(live.hold_queue());
            self.delivery.wake(&live);
            let trust = start.trust || self.is_trusted(&site).await;
            let (readiness, conversation_state, why) =
                self.verify(&live, conversation, trust, deadline).await?;
            Ok((
                readiness,
                conversation_state,
                if fresh { "--fresh asked for a new conversation" } else { why },
            ))
        };
        match result.await {
            Err(error) => Err(self.abort_start(&named_session, &site, error).await),
            started => started,
        }
    }

    /// Returns what is needed to start the agent again. An adopted session has no launch command,
    /// so this builds and stores one, as a spawn would.
    fn launch_plan(
        &self,
        row: &SessionRow,
        start: &StartOptions,
    ) -> Result<(NamedSession, LaunchSite, LaunchCommand)> {
        let named_session = self.context.store.require_named_session(&row.name)?;
        if let Some(site) = named_session.site.clone() {
            let launch = self.read_launch_command(&named_session)?;
            return Ok((named_session, site, launch));
        }
        let session = &row.run;
        if !session.detected {
            return Err(ErrorKind::Refused
                .because(format!(
                    "{} was adopted with --agent {}, so ackmux does not know how to start its agent",
                    row.name, session.profile
                ))
                .hint(format!(
                    "start the agent by hand, then run `ackmux adopt TARGET --name {}`",
                    quoted(&row.name)
                )));
        }
        let site = LaunchSite {
            socket: session.pane.socket.clone(),
            profile: session.profile.clone(),
            folder: session.folder.clone(),
            trust: false,
            worktree: None,
            placement: None,
        };
        // Use a new token, and so a new tag. The old pane belongs to a person, and must never be
        // mistaken for a pane that ackmux opened.
        let named_session = NamedSession {
            site: Some(site.clone()),
            token: RequestId::generate(),
            ..named_session
        };
        let launch =
            self.build_launch_command(&named_session, &site.profile, &[], start.env.clone(), None)?;
        self.write_launch_command(&named_session, &launch)?;
        self.context.store.put_named_session(&named_session)?;
        Ok((named_session, site, launch))
    }

    /// Returns the session's pane, if it still exists. First ends any agent that has outlived its
    /// launcher, because two agents must not share a conversation.
    async fn find_own_pane(
        &self,
        named_session: &NamedSession,
        site: &LaunchSite,
        last: &LiveSession,
    ) -> Result<Option<PaneListing>> {
        let (tmux, settings) = (self.context.tmux(&site.socket), self.context.settings());
        let root = last.run.pane.pid;
        if !process::exists(root) {
            let process_tree = ProcessTree::take(&settings);
            let is_agent = |id| {
                Process::of(id)
                    .is_some_and(|process| agent::has_agent_name(&last.profile(), &process))
            };
            let rows = process_tree
                .family(&[], Some(&named_session.process_tag()), None)
                .into_iter()
                .filter(|row| row.leader == root);
            let orphans = rows.map(|row| row.id).filter(|&id| is_agent(id)).collect();
            self.processes
                .end_processes(
                    &named_session.name,
                    orphans,
                    "the agent was still running after its launcher had exited",
                )
                .await?;
        }
        // A wrapper script and tmux both take a moment to notice that the agent has exited.
        let deadline = Instant::now() + Duration::from_secs(1);
        loop {
            match tmux.panes_with_tag(&named_session.process_tag()).await?.pop() {
                Some(pane) if !pane.dead && Instant::now() < deadline => {
                    tokio::time::sleep(PANE_POLL).await
                }
                pane => return Ok(pane),
            }
        }
    }
}
