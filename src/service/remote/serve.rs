//! Answering other hosts. Each of their requests becomes an ordinary operation, whose caller is
//! that host.

use std::sync::Arc;

use serde_json::Value;

use super::forward::without_environment;
use crate::api::fleet::{RemoteCall, RemoteOp};
use crate::api::history::ShowLog;
use crate::api::jobs::{ApproveJob, CancelJob, RunJob, WatchJob};
use crate::api::{
    Answer, CallMode, Caller, Explain, Explanation, FindSession, Interrupt, MarkRead, Read,
    ReadTurn, Resume, SessionInfo, Spawn, Stop, Target, Wait, WatchScreen,
};
use crate::fleet::CallHandler;
use crate::model::{
    Error, ErrorKind, EventKind, EventOutcome, HostName, JobSpawn, RequestId, Result, SendOptions,
    SpawnRequest,
};
use crate::service::operation::to_json;
use crate::service::{Call, Handle, Service, ending_text};
use crate::store::NewEvent;
use crate::watch::LiveSession;

impl CallHandler for Arc<Service> {
    async fn roster(&self, fresh: bool) -> Result<Value> {
        let socket = self.fleet.socket();
        if fresh {
            self.directory.refresh_server(&socket).await?;
        }
        let mut sessions = self
            .list_sessions(|row| row.run.pane.socket == socket || row.named_session.is_some())
            .await?;
        sessions.retain(|session| session.attach.is_some() || session.named_by.is_some());
        let without_notices = |session| SessionInfo { notices: Vec::new(), ..session };
        Ok(to_json(sessions.into_iter().map(without_notices).collect::<Vec<_>>()))
    }

    async fn check_message(
        &self,
        host: &HostName,
        to: &LiveSession,
        text: &str,
        options: SendOptions,
    ) -> Result<()> {
        let needs = ending_text::needs(&to.profile(), text, options);
        self.check_permissions(&Caller::Host(host.clone()), &needs).await.map_err(as_refusal)
    }

    async fn serve(self, host: HostName, request: Value) -> Result<Value> {
        let RemoteCall { target, op } = serde_json::from_value(request).map_err(|_| {
            ErrorKind::Usage.because("that request is not one that this ackmux understands")
        })?;
        let target = Target::new(self.fleet.socket(), target);
        HostRequest { service: self, host, target }.serve(op).await.map_err(as_refusal)
    }
}

/// Release 0.1.0 cannot parse the kind `forbidden`, so between hosts it is `refused`.
fn as_refusal(error: Error) -> Error {
    match error.kind {
        ErrorKind::Forbidden => Error { kind: ErrorKind::Refused, ..error },
        _ => error,
    }
}

struct HostRequest {
    service: Arc<Service>,
    host: HostName,
    target: Target,
}

impl HostRequest {
    /// Runs the local operation that corresponds to `op`. The calling host's tmux socket,
    /// environment and pane mean nothing on this host, so they are replaced or left out.
    async fn serve(&self, op: RemoteOp) -> Result<Value> {
        let target = self.target.clone();
        match op {
            RemoteOp::Explain => {
                let explanation =
                    self.service.call(&self.call(None), Explain(target.into())).await?;
                Ok(to_json(Explanation { queue: Vec::new(), ..explanation }))
            }
            RemoteOp::Read { screen } => {
                self.run(None, Read { target: target.into(), screen }).await
            }
            RemoteOp::WatchScreen { known } => {
                let session = self.service.call(&self.call(None), FindSession(target)).await?;
                self.run(None, WatchScreen { session, known }).await
            }
            RemoteOp::Wait { until, hold } => {
                self.run(None, Wait { target: target.into(), until, hold }).await
            }
            RemoteOp::Answer(choice) => {
                self.run(None, Answer { target: target.into(), answer: choice }).await
            }
            RemoteOp::Log { conversation, range, hold } => {
                self.run(None, ShowLog { target: target.into(), conversation, range, hold }).await
            }
            RemoteOp::MarkRead => {
                self.run(None, MarkRead { turn: ReadTurn::LastOf(target.into()), caller: None })
                    .await
            }
            RemoteOp::Interrupt => self.run(None, Interrupt(target.into())).await,
            RemoteOp::Spawn(request) => {
                let (name, socket, start) =
                    (target.target, target.socket, without_environment(request.start));
                let session = SpawnRequest { name, socket, start, beside: None, ..*request };
                self.run(
                    Some(session.token.clone()),
                    Spawn { session, prompt: None, caller_pane: None },
                )
                .await
            }
            RemoteOp::Resume { token, fresh, start } => {
                let start = without_environment(start);
                self.run(Some(token), Resume { target: target.into(), fresh, start }).await
            }
            RemoteOp::Stop { token, dismiss_dialog } => {
                self.run(Some(token), Stop { target: target.into(), dismiss_dialog }).await
            }
            RemoteOp::RunJob(job) => {
                let spawn =
                    job.spawn.map(|spawn| JobSpawn { socket: target.socket.clone(), ..spawn });
                self.run(None, RunJob { target, spawn, env: None, caller_pane: None, ..*job }).await
            }
            RemoteOp::WatchJob { id, known } => self.run(None, WatchJob { id, known }).await,
            RemoteOp::CancelJob(id) => self.run(None, CancelJob(id)).await,
            RemoteOp::ApproveJob(id) => self.run(None, ApproveJob(id)).await,
        }
    }

    fn call(&self, id: Option<RequestId>) -> Call {
        Call { caller: Caller::Host(self.host.clone()), id: id.unwrap_or_else(RequestId::generate) }
    }

    /// Runs an operation for the calling host. For each permission that depends on `[fleet] allow`,
    /// first logs an event that says whether the permission was granted.
    async fn run<O: Handle>(&self, id: Option<RequestId>, op: O) -> Result<Value> {
        let (service, call) = (&self.service, self.call(id));
        for need in op.needs() {
            if let Some(word) = need.fleet_word() {
                let allowed = service.check_permissions(&call.caller, &[need]).await;
                let outcome =
                    if allowed.is_ok() { EventOutcome::Allowed } else { EventOutcome::Refused };
                let why = format!("requested by {} for {}", self.host, self.target.target);
                service.store().log_host(
                    &self.host,
                    &NewEvent::action(EventKind::FleetCall, word, outcome, why),
                )?;
                allowed?;
            }
        }
        match O::MODE {
            CallMode::LongRunning => service.poll(&call, op).await.map(to_json),
            CallMode::Repeatable | CallMode::Once => service.call(&call, op).await.map(to_json),
        }
    }
}
