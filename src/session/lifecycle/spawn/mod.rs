//! Creates a named session with its worktree, its pane and its first prompt. If a step fails, the
//! earlier steps are undone.

mod claim;
pub(super) mod undo;

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use self::claim::Claim;
use self::undo::WorktreeCleanup;
use super::start::exited_at_start;
use super::{Lifecycle, names, requested_by};
use crate::config::CommandLine;
use crate::git::Git;
use crate::model::text::uncoloured;
use crate::model::{
    EarlierConversation, Environment, Error, ErrorKind, EventKind, EventOutcome, LaunchCommand,
    LifecycleState, Message, MessageId, MessageState, NamedSession, Outcome, Readiness, Receipt,
    Result, SessionId, SpawnRequest,
};
use crate::process::Run;
use crate::runtime::Commits;
use crate::store::NewEvent;
use crate::watch::LiveSession;

/// How often the first prompt's receipt is read again without a commit. If the agent is blocked
/// with no dialog, the receipt changes to `needs_person` after some time, and no commit signals
/// that.
const RECHECK: Duration = Duration::from_millis(500);
const SETUP_ROWS: usize = 40;

pub struct Spawned {
    pub session: SessionId,
    pub readiness: Readiness,
    pub prompt: Option<Receipt>,
    pub previous_conversation: Option<EarlierConversation>,
}

impl Lifecycle {
    /// `prompt` builds the first message once the session exists. The message's id should be the
    /// request's token, so that a repeated request finds the message.
    pub async fn spawn(
        &self,
        request: SpawnRequest,
        prompt: impl FnOnce(SessionId) -> Option<Message>,
        requester: &str,
    ) -> Result<Spawned> {
        let name = &request.name;
        names::check(name)?;
        let earlier = || {
            Ok::<_, Error>(
                self.context
                    .store
                    .named_session(name)?
                    .filter(|named_session| named_session.token == request.token),
            )
        };
        if earlier()?.is_none() {
            // Fail at once if the name is taken, instead of waiting for the holder's name lock.
            self.refresh_name_holder(name).await?;
            self.exited_name_holder(name)?;
        }
        let _name_lock = self.names.lock_name(name).await;
        // After a crash the client repeats its request, which then continues with the agent that it
        // started.
        let (mut named_session, launch, previous_conversation) = match earlier()? {
            Some(named_session) => (named_session, None, None),
            None => {
                let Claim { named_session, launch, previous_conversation } =
                    self.claim(&request, requester).await?;
                (named_session, Some(launch), previous_conversation)
            }
        };
        if let Some(spawned) = self.earlier_result(&named_session) {
            return Ok(spawned);
        }
        let mut cleanup =
            if launch.is_some() { WorktreeCleanup::All } else { WorktreeCleanup::IfClean };
        let result = async {
            let live = match &launch {
                Some(launch) => {
                    self.create_and_start(&request, &named_session, launch, &mut cleanup).await?
                }
                None => named_session
                    .session
                    .and_then(|id| self.watcher.get(id))
                    .ok_or_else(exited_at_start)?,
            };
            named_session.session = Some(live.id);
            self.send_first_prompt(&request, &live, prompt(live.id)).await
        };
        let spawned = match result.await {
            Ok(spawned) => spawned,
            Err(error) => {
                self.context.log_named(
                    name,
                    &NewEvent::action(
                        EventKind::Spawn,
                        Readiness::Ready,
                        EventOutcome::Failed,
                        requested_by(&error, requester),
                    ),
                );
                let mut error = self.undo(&named_session, &cleanup, error).await;
                error.hints.extend(previous_conversation.map(|earlier| earlier.to_string()));
                return Err(error);
            }
        };
        self.context.store.update_named_session(name, |named_session| {
            (named_session.lifecycle, named_session.spawned) =
                (LifecycleState::Running, Some(spawned.readiness))
        })?;
        let why = match spawned.readiness {
            Readiness::Ready => "the agent shows its input box",
            Readiness::Blocked => "a dialog needs a person",
        };
        self.context.log_named(
            name,
            &NewEvent::action(
                EventKind::Spawn,
                Readiness::Ready,
                spawned.readiness,
                requested_by(why, requester),
            ),
        );
        Ok(Spawned { previous_conversation, ..spawned })
    }

    /// Returns the result of a spawn that has finished, or whose prompt may have arrived. Such a
    /// spawn is never undone.
    fn earlier_result(&self, named_session: &NamedSession) -> Option<Spawned> {
        let prompt = self.context.store.receipt(&named_session.token.message_id()).ok();
        let arrived = prompt.as_ref().filter(|receipt| {
            matches!(receipt.outcome(), Outcome::Delivered(..) | Outcome::Unconfirmed(_))
        });
        let readiness = named_session.spawned.or(arrived.map(|_| Readiness::Ready))?;
        Some(Spawned {
            session: named_session.session?,
            readiness,
            prompt,
            previous_conversation: None,
        })
    }

    async fn create_and_start(
        &self,
        request: &SpawnRequest,
        named_session: &NamedSession,
        launch: &LaunchCommand,
        cleanup: &mut WorktreeCleanup,
    ) -> Result<Arc<LiveSession>> {
        let site = named_session.site.as_ref().expect("a spawn has a site");
        let mut left = WorktreeCleanup::IfClean;
        if let Some(worktree) = named_session.worktree().filter(|worktree| worktree.new_path) {
            let git = Git::new(launch.env.clone());
            git.add(&request.folder, worktree, request.upstream).await?;
            let usual = self.context.settings().config.worktree.setup.clone();
            if let Some(setup) = request.setup.clone().map(CommandLine::One).or(usual) {
                self.run_setup(&setup, &worktree.path, &launch.env).await?;
                left = WorktreeCleanup::Unchanged(git.fingerprint(worktree).await?);
            }
        }
        *cleanup = left;
        self.start(named_session, site, launch, None, self.deadline(&request.start)).await
    }

    async fn run_setup(&self, setup: &CommandLine, folder: &Path, env: &Environment) -> Result<()> {
        let deadline = self.context.settings().config.worktree.setup_timeout;
        let failed =
            |why: String| ErrorKind::Start.because(format!("the worktree's setup failed: {why}"));
        let run = Run {
            command: &setup.as_script(),
            folder: Some(folder),
            env: Some(env),
            deadline,
            ..Run::default()
        };
        let finished = run.finish().await.map_err(|error| failed(error.to_string()))?;
        let Some(failure) = finished.failure() else {
            return Ok(());
        };
        let rows: Vec<_> = finished.stdout.lines().chain(finished.stderr.lines()).collect();
        let last = rows[rows.len().saturating_sub(SETUP_ROWS)..].join("\n");
        Err(failed(failure).with_screen(uncoloured(&last).into_owned()))
    }

    /// Queues the first prompt, and waits for the agent's input box and for the prompt's verdict.
    async fn send_first_prompt(
        &self,
        request: &SpawnRequest,
        live: &Arc<LiveSession>,
        prompt: Option<Message>,
    ) -> Result<Spawned> {
        let deadline = self.deadline(&request.start);
        let prompt =
            self.dispatcher.enqueue(prompt.as_slice()).await?.pop().map(|receipt| receipt.id);
        let readiness = self.wait_until_ready(live, request.start.trust, deadline).await?;
        let prompt = match prompt {
            Some(id) if readiness == Readiness::Ready => {
                Some(self.first_verdict(live, &id, deadline).await?)
            }
            id => id.map(|id| self.context.store.receipt(&id)).transpose()?,
        };
        let blocked = prompt
            .as_ref()
            .is_some_and(|receipt| receipt.needs_person && receipt.state.is_pending());
        Ok(Spawned {
            session: live.id,
            readiness: if blocked { Readiness::Blocked } else { readiness },
            prompt,
            previous_conversation: None,
        })
    }

    async fn first_verdict(
        &self,
        live: &LiveSession,
        id: &MessageId,
        deadline: Instant,
    ) -> Result<Receipt> {
        let mut commits = Commits::new(&self.context.store, Duration::ZERO);
        loop {
            let receipt = self.context.store.receipt(id)?;
            match receipt.outcome() {
                Outcome::NotDelivered(reason) => {
                    let why = reason.describe();
                    return Err(
                        ErrorKind::Start.because(format!("the prompt was not delivered: {why}"))
                    );
                }
                _ if receipt.state == MessageState::Queued && live.has_exited() => {
                    return Err(exited_at_start());
                }
                Outcome::Unconfirmed(_) if live.has_exited() => {
                    return Err(ErrorKind::Unconfirmed.because(
                        "the agent exited as it took the prompt, which may have reached the model",
                    ));
                }
                outcome
                    if !matches!(outcome, Outcome::Pending(_))
                        || receipt.needs_person
                        || Instant::now() >= deadline =>
                {
                    return Ok(receipt);
                }
                _ => {
                    commits
                        .wait(Some(RECHECK.min(deadline.saturating_duration_since(Instant::now()))))
                        .await
                }
            }
        }
    }
}
