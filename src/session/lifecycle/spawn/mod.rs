//! Creates a named session with its worktree, its pane and its first prompt. If a step fails, the
//! earlier steps are undone.

mod claim;
pub(super) mod undo;
mod worktree;

use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use self::claim::Claim;
use self::undo::WorktreeCleanup;
use super::start::exited_at_start;
use super::{Lifecycle, names, requested_by};
use crate::model::{
    EarlierConversation, Error, ErrorKind, EventKind, EventOutcome, LifecycleState, Message,
    MessageId, MessageState, NamedSession, Outcome, Readiness, Receipt, Result, SessionId,
    SpawnRequest, StartOptions,
};
use crate::runtime::Commits;
use crate::store::NewEvent;
use crate::watch::LiveSession;

/// How often the first prompt's receipt is read again without a commit. If the agent is blocked
/// with no dialog, the receipt changes to `needs_person` after some time, and no commit signals
/// that.
const RECHECK: Duration = Duration::from_millis(500);

pub struct Spawned {
    pub session: SessionId,
    pub readiness: Readiness,
    pub prompt: Option<Receipt>,
    pub previous_conversation: Option<EarlierConversation>,
    pub warnings: Vec<String>,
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
        let tags = crate::model::tags::normalized(&request.tags)?;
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
        let (mut named_session, claim) = match earlier()? {
            Some(named_session) => (named_session, None),
            None => {
                let claim = self.claim(&request, requester).await?;
                (claim.named_session.clone(), Some(claim))
            }
        };
        if let Some(spawned) = self.earlier_result(&named_session) {
            let finish =
                |named_session: &mut NamedSession| named_session.spawned = Some(spawned.readiness);
            return self.context.store.update_named_session(name, finish).map(|_| spawned);
        }
        let previous_conversation =
            claim.as_ref().and_then(|claim| claim.previous_conversation.clone());
        let mut cleanup =
            if claim.is_some() { WorktreeCleanup::All } else { WorktreeCleanup::IfClean };
        let mut warnings = Vec::new();
        let result = async {
            let (live, trusted) = match &claim {
                Some(claim) => (
                    self.create_and_start(&request, claim, &mut cleanup, &mut warnings).await?,
                    claim.project.trusted().is_some(),
                ),
                None => (
                    named_session
                        .session
                        .and_then(|id| self.watcher.get(id))
                        .ok_or_else(exited_at_start)?,
                    self.projects.find(&request.folder).await?.trusted().is_some(),
                ),
            };
            named_session.session = Some(live.id);
            self.context.store.set_tags(live.id, &tags)?;
            let start =
                StartOptions { trust: request.start.trust || trusted, ..request.start.clone() };
            self.send_first_prompt(&start, &live, prompt(live.id)).await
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
        Ok(Spawned { previous_conversation, warnings, ..spawned })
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
            warnings: Vec::new(),
        })
    }

    async fn create_and_start(
        &self,
        request: &SpawnRequest,
        Claim { named_session, launch, project, .. }: &Claim,
        cleanup: &mut WorktreeCleanup,
        warnings: &mut Vec<String>,
    ) -> Result<Arc<LiveSession>> {
        let site = named_session.site.as_ref().expect("a spawn has a site");
        warnings.extend(project.warning());
        *cleanup = match named_session.worktree().filter(|worktree| worktree.new_path) {
            Some(worktree) => {
                // If the set-up fails, the tear-down reads its environment from this file.
                self.write_launch_command(named_session, launch)?;
                self.create_worktree(request, worktree, project, &launch.env, warnings).await?
            }
            None => WorktreeCleanup::IfClean,
        };
        self.start(named_session, site, launch, None, self.deadline(&request.start)).await
    }

    /// Queues the first prompt, and waits for the agent's input box and for the prompt's verdict.
    pub(super) async fn send_first_prompt(
        &self,
        start: &StartOptions,
        live: &Arc<LiveSession>,
        prompt: Option<Message>,
    ) -> Result<Spawned> {
        let deadline = self.deadline(start);
        let prompt =
            self.dispatcher.enqueue(prompt.as_slice()).await?.pop().map(|receipt| receipt.id);
        let readiness = self.wait_until_ready(live, start.trust, deadline).await?;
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
            warnings: Vec::new(),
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
