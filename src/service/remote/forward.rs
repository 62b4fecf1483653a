//! Operations on a session of another host. Each operation calls that host, and rewrites the
//! session's name in the reply as `HOST/NAME`.

use std::time::Duration;

use jiff::Timestamp;
use serde::de::DeserializeOwned;
use tokio::time::Instant;

use super::RemoteTarget;
use crate::api::fleet::RemoteOp;
use crate::api::{
    Answered, Explanation, Interrupted, Resumed, ScreenUpdate, SessionInfo, Spawned, Text, Waited,
};
use crate::model::{
    DialogAnswer, Error, ErrorKind, EventKind, EventOutcome, Host, LogPage, LogRange, Message,
    Readiness, Receipt, RequestId, Result, SessionId, SessionState, SpawnRequest, StartOptions,
    Stopped,
};
use crate::service::{LONGEST_HOLD, Service};
use crate::store::NewEvent;

/// The pause between two tries at a host that does not answer.
const RETRY_OFFLINE: Duration = Duration::from_secs(1);
/// The pause between two tries while a receipt is on its way from the host.
const RETRY_SOON: Duration = Duration::from_millis(50);

impl RemoteTarget {
    /// Asks for a long-running operation until it is done. Once the operation has begun, a failure
    /// to ask does not mean that nothing happened, so the error is then `Unconfirmed`.
    async fn ask_until_done<T: DeserializeOwned>(
        &self,
        service: &Service,
        op: RemoteOp,
    ) -> Result<T> {
        let mut reply = self.ask(service, op.clone()).await?;
        loop {
            if let Some(reply) = reply {
                return Ok(reply);
            }
            reply = self.ask(service, op.clone()).await.map_err(|error| match error.kind {
                ErrorKind::Service | ErrorKind::Refused => {
                    Error { kind: ErrorKind::Unconfirmed, ..error }
                }
                _ => error,
            })?;
        }
    }

    fn with_host(&self, name: &str) -> String {
        format!("{}/{name}", self.host)
    }

    fn localize(&self, service: &Service, session: SessionInfo) -> Result<SessionInfo> {
        let host = Host { name: self.host.clone(), online: true, heard_at: Timestamp::now() };
        Ok(service.localize(&host, vec![session])?.remove(0))
    }

    /// Logs an event on this host for keys that were pressed on the other host. If the keys end a
    /// turn, the event shows that someone asked for that, so no notice reports the interrupted
    /// turn.
    fn log_keys(&self, service: &Service, kind: EventKind, outcome: EventOutcome) {
        if let Ok(session) = service.placeholder_session_id(self) {
            service.context.log(session, &NewEvent::new(kind, outcome, None));
        }
    }

    pub async fn explain(&self, service: &Service) -> Result<Explanation> {
        let explanation: Explanation = self.ask(service, RemoteOp::Explain).await?;
        let session = self.localize(service, explanation.session)?;
        let mut queue = service.store().outstanding()?;
        queue.retain(|receipt| receipt.session_id == session.id);
        Ok(Explanation { session, queue, ..explanation })
    }

    pub async fn read(&self, service: &Service, screen: bool) -> Result<Text> {
        let Text { session, text } = self.ask(service, RemoteOp::Read { screen }).await?;
        Ok(Text { session: self.with_host(&session), text })
    }

    pub async fn log(
        &self,
        service: &Service,
        conversation: Option<String>,
        range: LogRange,
        hold: Duration,
    ) -> Result<LogPage> {
        let page: LogPage = self.ask(service, RemoteOp::Log { conversation, range, hold }).await?;
        Ok(LogPage { session: self.with_host(&page.session), ..page })
    }

    pub async fn mark_read(&self, service: &Service) -> Result<()> {
        self.ask(service, RemoteOp::MarkRead).await
    }

    pub async fn watch_screen(&self, service: &Service, known: String) -> Result<ScreenUpdate> {
        self.ask(service, RemoteOp::WatchScreen { known }).await
    }

    /// Waits until the remote session is in one of the states in `until`. If the host is offline,
    /// keeps trying until `wait_until` has passed. The last known state of an offline session never
    /// counts as reached.
    pub async fn wait(
        &self,
        service: &Service,
        until: Vec<SessionState>,
        hold: Duration,
    ) -> Result<Waited> {
        let (deadline, queue) =
            (Instant::now() + hold.min(LONGEST_HOLD), service.placeholder_session_id(self)?);
        loop {
            // The queues are read first, since an agent is still idle while its message is on the
            // way to it.
            let queues = service.store().open_queues()?;
            let hold = deadline.saturating_duration_since(Instant::now());
            let (waited, pause) = match self
                .ask(service, RemoteOp::Wait { until: until.clone(), hold })
                .await
            {
                Ok(Waited { session, reached }) => {
                    let session = self.localize(service, session)?;
                    let has_open_messages =
                        queues.iter().any(|(open, _)| [queue, session.id].contains(open));
                    let reached =
                        reached && !(has_open_messages && session.state == SessionState::Idle);
                    (Waited { session, reached }, RETRY_SOON)
                }
                Err(error) if matches!(error.kind, ErrorKind::Service | ErrorKind::Unconfirmed) => {
                    let last = self.last_known(service, queue)?.ok_or(error)?;
                    let session =
                        SessionInfo { state: SessionState::Unknown, dialog: None, ..last };
                    (Waited { session, reached: false }, RETRY_OFFLINE)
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

    fn last_known(&self, service: &Service, queue: SessionId) -> Result<Option<SessionInfo>> {
        let host = service.fleet.hosts()?.into_iter().find(|host| host.name == self.host);
        let sessions = host.map(|host| service.last_known_sessions(&host)).transpose()?;
        Ok(sessions.into_iter().flatten().find(|session| session.id == queue))
    }

    pub async fn answer(&self, service: &Service, choice: DialogAnswer) -> Result<Answered> {
        let kind = if choice.dismiss { EventKind::DialogDismiss } else { EventKind::DialogAnswer };
        let answered: Answered = self.ask(service, RemoteOp::Answer(choice)).await?;
        self.log_keys(service, kind, EventOutcome::Closed);
        Ok(Answered { session: self.with_host(&answered.session), ..answered })
    }

    pub async fn interrupt(&self, service: &Service) -> Result<Interrupted> {
        let Interrupted { session, interrupted } = self.ask(service, RemoteOp::Interrupt).await?;
        if interrupted {
            self.log_keys(service, EventKind::TurnInterrupt, EventOutcome::Ended);
        }
        Ok(Interrupted { session: self.with_host(&session), interrupted })
    }

    /// The first prompt travels as any other message does, so its receipt is on this host.
    pub async fn spawn(
        &self,
        service: &Service,
        request: SpawnRequest,
        prompt: impl FnOnce(SessionId) -> Option<Message>,
    ) -> Result<Spawned> {
        if request.beside.is_some() {
            return Err(ErrorKind::Usage
                .because("an agent on another host cannot open in this tmux session"));
        }
        let has_base = request.base.is_some();
        let request = SpawnRequest { start: without_environment(request.start), ..request };
        let Spawned { session, readiness, previous_conversation, mut warnings, .. } =
            self.ask_until_done(service, RemoteOp::Spawn(Box::new(request))).await?;
        if has_base && session.base.is_none() {
            warnings.push(format!(
                "the ackmux on {} is too old for --base, and has ignored it",
                self.host
            ));
        }
        let session = self.localize(service, session)?;
        let mut prompt = service.dispatcher.enqueue(prompt(session.id).as_slice()).await?.pop();
        if let Some(Receipt { id, .. }) = prompt.clone().filter(|_| readiness == Readiness::Ready) {
            let is_at_rest =
                |receipt: &Receipt| !receipt.state.is_pending() || receipt.needs_person;
            prompt = Some(
                service
                    .wait_until(LONGEST_HOLD, || service.store().receipt(&id), is_at_rest)
                    .await?,
            );
        }
        Ok(Spawned { session, readiness, prompt, previous_conversation, warnings })
    }

    pub async fn resume(
        &self,
        service: &Service,
        id: &RequestId,
        fresh: bool,
        start: StartOptions,
    ) -> Result<Resumed> {
        let op = RemoteOp::Resume { token: id.clone(), fresh, start: without_environment(start) };
        let resumed: Resumed = self.ask_until_done(service, op).await?;
        Ok(Resumed { session: self.localize(service, resumed.session)?, ..resumed })
    }

    pub async fn stop(
        &self,
        service: &Service,
        id: &RequestId,
        dismiss_dialog: bool,
    ) -> Result<Stopped> {
        let op = RemoteOp::Stop { token: id.clone(), dismiss_dialog };
        let stopped: Stopped = self.ask_until_done(service, op).await?;
        Ok(Stopped { session: self.with_host(&stopped.session), ..stopped })
    }
}

/// A caller's environment never crosses hosts. It may hold secrets, and it describes another
/// machine.
pub fn without_environment(start: StartOptions) -> StartOptions {
    StartOptions { env: None, ..start }
}
