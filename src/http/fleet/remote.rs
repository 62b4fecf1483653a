//! Routes for a target on another host. Each asks that host, and puts its answer in our names.

use std::time::Duration;

use jiff::Timestamp;
use serde::de::DeserializeOwned;
use tokio::time::Instant;

use super::RemoteTarget;
use crate::api::fleet::{RemoteCall, RemoteOp};
use crate::api::{Answered, Explanation, ScreenUpdate, SessionInfo, Spawned, Text, Waited};
use crate::http::{App, LONGEST_HOLD};
use crate::model::{
    DialogAnswer, Error, ErrorKind, EventKind, Host, Message, Readiness, Receipt, RequestId,
    Result, SessionId, SessionState, SpawnRequest, StartOptions, Stopped,
};
use crate::store::NewEvent;

/// Between two tries at a host that does not answer, and at one whose report is on its way.
const AGAIN: Duration = Duration::from_secs(1);
const SOON: Duration = Duration::from_millis(50);

impl RemoteTarget {
    async fn ask<T: DeserializeOwned>(&self, app: &App, wish: RemoteOp) -> Result<T> {
        app.fleet.ask(&self.host, &RemoteCall { target: self.name.clone(), wish }).await
    }

    /// Asks until it is done. Once it has begun, no silence says that it has not.
    async fn errand<T: DeserializeOwned>(
        &self,
        app: &App,
        wish: impl Fn() -> RemoteOp,
    ) -> Result<T> {
        let mut answer = self.ask(app, wish()).await?;
        loop {
            if let Some(answer) = answer {
                return Ok(answer);
            }
            answer = self.ask(app, wish()).await.map_err(|error| match error.kind {
                ErrorKind::Service | ErrorKind::Refused => {
                    Error { kind: ErrorKind::Unconfirmed, ..error }
                }
                _ => error,
            })?;
        }
    }

    fn named(&self, name: &str) -> String {
        format!("{}/{name}", self.host)
    }

    fn translate(&self, app: &App, session: SessionInfo) -> Result<SessionInfo> {
        let host = Host { name: self.host.clone(), online: true, heard_at: Timestamp::now() };
        Ok(app.translate(&host, vec![session])?.remove(0))
    }

    pub async fn explain(&self, app: &App) -> Result<Explanation> {
        let explanation: Explanation = self.ask(app, RemoteOp::Explain).await?;
        let session = self.translate(app, explanation.session)?;
        let mut queue = app.sessions.store().outstanding()?;
        queue.retain(|receipt| receipt.session_id == session.id);
        Ok(Explanation { session, queue, ..explanation })
    }

    pub async fn read(&self, app: &App, screen: bool) -> Result<Text> {
        let Text { session, text } = self.ask(app, RemoteOp::Read { screen }).await?;
        Ok(Text { session: self.named(&session), text })
    }

    pub async fn peek(&self, app: &App, known: String) -> Result<ScreenUpdate> {
        self.ask(app, RemoteOp::Peek { known }).await
    }

    /// A host that is offline is waited for too, and what was last known of it reaches nothing.
    pub async fn wait(
        &self,
        app: &App,
        until: Vec<SessionState>,
        hold: Duration,
    ) -> Result<Waited> {
        let (deadline, queue) = (Instant::now() + hold.min(LONGEST_HOLD), app.queue_for(self)?);
        loop {
            // Looked at first, since a message that has yet to arrive leaves its agent idle.
            let queues = app.sessions.store().open_queues()?;
            let wish = RemoteOp::Wait {
                until: until.clone(),
                hold: deadline.saturating_duration_since(Instant::now()),
            };
            let (waited, pause) = match self.ask::<Waited>(app, wish).await {
                Ok(Waited { session, reached }) => {
                    let session = self.translate(app, session)?;
                    let open = queues.iter().any(|(open, _)| [queue, session.id].contains(open));
                    (
                        Waited {
                            reached: reached && !(open && session.state == SessionState::Idle),
                            session,
                        },
                        SOON,
                    )
                }
                Err(error) if matches!(error.kind, ErrorKind::Service | ErrorKind::Unconfirmed) => {
                    let session = self.last_known(app, queue)?.ok_or(error)?;
                    (
                        Waited {
                            session: SessionInfo {
                                state: SessionState::Unknown,
                                dialog: None,
                                ..session
                            },
                            reached: false,
                        },
                        AGAIN,
                    )
                }
                Err(error) => return Err(error),
            };
            if waited.reached || waited.session.state == SessionState::Exited {
                return Ok(waited);
            }
            tokio::time::sleep_until(deadline.min(Instant::now() + pause)).await;
            if Instant::now() >= deadline {
                return Ok(waited);
            }
        }
    }

    fn last_known(&self, app: &App, queue: SessionId) -> Result<Option<SessionInfo>> {
        let host = app.fleet.hosts()?.into_iter().find(|host| host.name == self.host);
        let sessions = host.map(|host| app.last_known(&host)).transpose()?;
        Ok(sessions.into_iter().flatten().find(|session| session.id == queue))
    }

    pub async fn answer(&self, app: &App, choice: DialogAnswer) -> Result<Answered> {
        let dismiss = choice.dismiss;
        let answered: Answered = self.ask(app, RemoteOp::Answer(choice)).await?;
        // If the answer ends a turn, this event shows that the end was asked for here.
        if let Ok(session) = app.queue_for(self) {
            let kind = if dismiss { EventKind::DialogDismiss } else { EventKind::DialogAnswer };
            app.sessions.log(session, &NewEvent::new(kind, "closed", None));
        }
        Ok(Answered { session: self.named(&answered.session), ..answered })
    }

    /// The prompt follows as any other message does, and so has its receipt here.
    pub async fn spawn(
        &self,
        app: &App,
        order: SpawnRequest,
        prompt: impl FnOnce(SessionId) -> Option<Message>,
    ) -> Result<Spawned> {
        // The caller's variables may be secrets, and describe another machine.
        let order = SpawnRequest { start: StartOptions { env: None, ..order.start }, ..order };
        let Spawned { session, readiness, previous_conversation, .. } =
            self.errand(app, || RemoteOp::Spawn(Box::new(order.clone()))).await?;
        let session = self.translate(app, session)?;
        let mut prompt = app.sessions.enqueue(prompt(session.id).as_slice()).await?.pop();
        if let Some(Receipt { id, .. }) = prompt.clone().filter(|_| readiness == Readiness::Ready) {
            let rests = |receipt: &Receipt| !receipt.state.is_pending() || receipt.needs_person;
            prompt =
                Some(app.hold(LONGEST_HOLD, || app.sessions.store().receipt(&id), rests).await?);
        }
        Ok(Spawned { session, readiness, prompt, previous_conversation })
    }

    pub async fn stop(&self, app: &App, token: RequestId, dismiss_dialog: bool) -> Result<Stopped> {
        let stopped: Stopped =
            self.errand(app, || RemoteOp::Stop { token: token.clone(), dismiss_dialog }).await?;
        Ok(Stopped { session: self.named(&stopped.session), ..stopped })
    }
}
