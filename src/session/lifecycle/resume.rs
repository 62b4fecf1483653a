//! Starts a named session's agent again, in the conversation that it was in.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use super::launch_command::resuming;
use super::stop::StopReason;
use super::verify::verify_conversation;
use super::{Lifecycle, requested_by};
use crate::agent;
use crate::model::text::quoted;
use crate::model::{
    ConversationState, ErrorKind, EventKind, LaunchCommand, LaunchSite, LifecycleState,
    NamedSession, Readiness, RequestId, Result, SessionId, StartOptions,
};
use crate::process::{self, Process};
use crate::session::conversation::{self, Conversation};
use crate::session::processes::ProcessTree;
use crate::store::{NewEvent, SessionRow};
use crate::tmux::PaneListing;
use crate::watch::LiveSession;

const LOOK: Duration = Duration::from_millis(50);

/// The result of a resume: whether the agent is ready, whether it kept its conversation, and the
/// grounds for the latter.
type Outcome = (Readiness, ConversationState, &'static str);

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
    pub lifted: bool,
}

impl Lifecycle {
    /// Starts the session's agent again. If the agent is running, only lifts a usage limit that holds
    /// its messages.
    pub async fn resume(
        &self,
        id: SessionId,
        options: ResumeOptions,
        requester: &str,
    ) -> Result<Resumed> {
        let name = self.context.store.require_session(id)?.name;
        let _turn = self.names.lock_name(&name).await;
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
                            "lifted",
                            "lifted",
                            format!("requested by {requester}"),
                        ),
                    );
                }
                if self.context.store.is_named(id)? {
                    self.context.store.update_named_session(&name, |named_session| {
                        named_session.course = LifecycleState::Running
                    })?;
                }
                return Ok(Resumed { session: id, started: None, lifted });
            }
        }
        self.context.store.require_named_session(&name)?;
        self.context
            .store
            .update_named_session(&name, |named_session| named_session.resumes = None)?;
        self.resume_in_turn(id, options, requester).await
    }

    /// Stops an agent and resumes it, with no other operation on its name in between.
    pub async fn restart(&self, live: &LiveSession, requester: &str) -> Result<Resumed> {
        let id = live.id;
        let _turn = self.names.lock_name(&self.context.store.require_session(id)?.name).await;
        if live.has_exited() {
            return Err(ErrorKind::Refused.because("it has been stopped since"));
        }
        self.stop_in_turn(id, StopReason::Restarting, requester).await?;
        self.resume_in_turn(id, ResumeOptions::default(), requester).await
    }

    /// The caller must hold the name lock.
    pub(super) async fn resume_in_turn(
        &self,
        id: SessionId,
        options: ResumeOptions,
        requester: &str,
    ) -> Result<Resumed> {
        let row = self.context.store.require_session(id)?;
        let name = row.name.clone();
        self.conclude(id, &name, self.bring_back(row, options).await, requester)
    }

    /// Finishes a resume whose agent an earlier daemon started. The caller must hold the session's
    /// queue.
    pub(super) async fn recover_resume(
        &self,
        named_session: &NamedSession,
        live: &Arc<LiveSession>,
    ) {
        let result = self.check_again(live).await;
        // `record_resume` has put any failure in the event log.
        let _ = self.conclude(
            live.id,
            &named_session.name,
            result,
            "a caller before the daemon restarted",
        );
    }

    async fn check_again(&self, live: &Arc<LiveSession>) -> Result<Outcome> {
        let (named_session, site, recipe) =
            self.plan(&self.context.store.require_session(live.id)?, &StartOptions::default())?;
        let both = self.context.store.require_session(live.id)?.conversation.zip(live.transcript());
        let thread = both
            .and_then(|(name, transcript)| Some(Conversation { id: transcript.id(&name)?, name }));
        let thread = thread.filter(|thread| {
            recipe.args.iter().any(|word| word.to_string_lossy().contains(&thread.id))
        });
        let checked =
            self.check(live, thread, site.trust, self.deadline(&StartOptions::default())).await;
        match checked {
            Err(error) => Err(self.abort(&named_session, &site, error).await),
            checked => checked,
        }
    }

    /// Waits for a resumed agent's input box, and then verifies and stores its conversation.
    async fn check(
        &self,
        live: &Arc<LiveSession>,
        thread: Option<Conversation>,
        trust: bool,
        deadline: Instant,
    ) -> Result<Outcome> {
        let readiness = self.ready(live, trust, deadline).await?;
        let (continuity, why) = match &thread {
            None => (ConversationState::Fresh, "it had no conversation to go back to"),
            Some(_) if readiness == Readiness::Blocked => {
                (ConversationState::Unconfirmed, "a dialog stands before it")
            }
            Some(thread) => {
                verify_conversation(
                    live,
                    thread,
                    &self.context.store.require_session(live.id)?.name,
                )
                .await?
            }
        };
        let (before, now) = (
            self.context.store.require_session(live.id)?.conversation,
            thread.map(|thread| thread.name),
        );
        self.context.store.move_conversation(live.id, before.as_deref(), now.as_deref())?;
        Ok((readiness, continuity, why))
    }

    fn conclude(
        &self,
        id: SessionId,
        name: &str,
        result: Result<Outcome>,
        requester: &str,
    ) -> Result<Resumed> {
        let new_event = match &result {
            Ok((_, continuity, why)) => NewEvent::action(
                EventKind::Resume,
                ConversationState::Kept,
                continuity,
                requested_by(why, requester),
            ),
            Err(error) => NewEvent::action(
                EventKind::Resume,
                ConversationState::Kept,
                "failed",
                requested_by(error, requester),
            ),
        };
        self.context.log(id, &new_event);
        let (readiness, continuity, _) = result?;
        self.context.store.update_named_session(name, |named_session| {
            (named_session.course, named_session.miscarried) = (LifecycleState::Running, false)
        })?;
        Ok(Resumed { session: id, started: Some((readiness, continuity)), lifted: false })
    }

    async fn bring_back(
        &self,
        row: SessionRow,
        ResumeOptions { start, fresh }: ResumeOptions,
    ) -> Result<Outcome> {
        let (named_session, site, mut recipe) = self.plan(&row, &start)?;
        if !site.folder.is_dir() {
            return Err(ErrorKind::Start
                .because(format!("its folder {} is gone", site.folder.display()))
                .hint(format!("put it back, or `ackmux rm {}`", quoted(&row.name))));
        }
        self.directory.panes_if_any(&site.socket).await?;
        let last = self.watcher.ended(row.id, row.session.clone())?;
        let pane = self.vacate(&named_session, &site, &last).await?;
        let deadline = self.deadline(&start);
        // A wrapper script may already have restarted the agent.
        if let Some(pane) = pane
            .as_ref()
            .filter(|pane| !pane.dead && agent::detect_as(&last.profile(), &pane.address).is_some())
        {
            let live = self.attach_agent(&named_session, &site, pane, deadline).await?;
            let _hold = live.hold_queue();
            self.delivery.wake(&live);
            if named_session.miscarried {
                return self.check_again(&live).await;
            }
            let readiness = self.ready(&live, false, deadline).await?;
            return Ok((
                readiness,
                ConversationState::Unconfirmed,
                "an agent was running in its pane already",
            ));
        }

        let dead = pane.filter(|pane| pane.dead);
        let thread = if fresh {
            None
        } else {
            conversation::last_conversation(&self.context.store, &row, &last, dead.as_ref()).await?
        };
        recipe.args = resuming(
            &last.profile(),
            &recipe.first_args,
            thread.as_ref().map(|thread| &*thread.id),
        );
        if !fresh {
            let name = thread.as_ref().map(|thread| &*thread.name);
            self.context.store.move_conversation(row.id, row.conversation.as_deref(), name)?;
        }
        self.context
            .store
            .update_named_session(&row.name, |named_session| named_session.miscarried = true)?;
        // Hold the queue until the agent is known to be in the right conversation, or has been
        // ended.
        let mut hold = None;
        let result = async {
            let live = self.start(&named_session, &site, &recipe, dead.as_ref(), deadline).await?;
            hold = Some(live.hold_queue());
            self.delivery.wake(&live);
            let (readiness, continuity, why) =
                self.check(&live, thread, site.trust || start.trust, deadline).await?;
            Ok((
                readiness,
                continuity,
                if fresh { "a new conversation was asked for" } else { why },
            ))
        };
        match result.await {
            Err(error) => Err(self.abort(&named_session, &site, error).await),
            started => started,
        }
    }

    /// Returns what is needed to start the agent again. An adopted session has no launch command,
    /// so this builds and stores one, as a spawn would.
    fn plan(
        &self,
        row: &SessionRow,
        start: &StartOptions,
    ) -> Result<(NamedSession, LaunchSite, LaunchCommand)> {
        let named_session = self.context.store.require_named_session(&row.name)?;
        if let Some(site) = named_session.site.clone() {
            let recipe = self.read_recipe(&named_session)?;
            return Ok((named_session, site, recipe));
        }
        let session = &row.session;
        if !session.detected {
            return Err(ErrorKind::Refused
                .because(format!(
                    "{} was only declared to be {}, so ackmux cannot start it",
                    row.name, session.profile
                ))
                .hint(format!(
                    "start it by hand, then `ackmux adopt TARGET --name {}`",
                    quoted(&row.name)
                )));
        }
        let site = LaunchSite {
            socket: session.pane.socket.clone(),
            profile: session.profile.clone(),
            folder: session.folder.clone(),
            trust: false,
            worktree: None,
        };
        // Use a new mark, because the old pane belongs to a person and must never pass for a pane
        // that ackmux opened.
        let named_session = NamedSession {
            site: Some(site.clone()),
            token: RequestId::generate(),
            ..named_session
        };
        let recipe =
            self.compose(&named_session, &site.profile, &[], start.env.clone(), &site.folder)?;
        self.write_recipe(&named_session, &recipe)?;
        self.context.store.put_named_session(&named_session)?;
        Ok((named_session, site, recipe))
    }

    /// Returns the session's pane, if it still exists. First ends any agent that has outlived its
    /// launcher, because two agents must not share a conversation.
    async fn vacate(
        &self,
        named_session: &NamedSession,
        site: &LaunchSite,
        last: &LiveSession,
    ) -> Result<Option<PaneListing>> {
        let (tmux, settings) = (self.context.tmux(&site.socket), self.context.settings());
        let root = last.session.pane.pid;
        if !process::exists(root) {
            let process_tree = ProcessTree::take(&settings);
            let is_agent = |id| {
                Process::of(id)
                    .is_some_and(|process| agent::has_its_name(&last.profile(), &process))
            };
            let rows = process_tree
                .family(&[], Some(&named_session.tag()), None)
                .into_iter()
                .filter(|row| row.leader == root);
            let stragglers = rows.map(|row| row.id).filter(|&id| is_agent(id)).collect();
            self.processes
                .end_processes(&named_session.name, stragglers, "it has outlived its launcher")
                .await?;
        }
        // A wrapper script and tmux both take a moment to notice that the agent has exited.
        let patience = Instant::now() + Duration::from_secs(1);
        loop {
            match tmux.marked(&named_session.tag()).await?.pop() {
                Some(pane) if !pane.dead && Instant::now() < patience => {
                    tokio::time::sleep(LOOK).await
                }
                pane => return Ok(pane),
            }
        }
    }
}
