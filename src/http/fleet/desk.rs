//! What other hosts ask of this one. Each request goes to the handler that our own front ends reach.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use serde::Serialize;
use serde_json::{Value, json};

use crate::api::fleet::{RemoteCall, RemoteOp};
use crate::api::{
    Answer, Explanation, LongRequest, Read, SessionInfo, SessionRef, Spawn, Stop, Target, Wait,
    WatchScreen,
};
use crate::config::FleetAllow;
use crate::fleet::{CallHandler, check_allowed};
use crate::http::{App, Body, Reply, lifecycle, sessions};
use crate::model::{ErrorKind, EventKind, HostName, Result, SpawnRequest, StartOptions};
use crate::store::NewEvent;

fn plain(reply: Reply<impl Serialize>) -> Result<Value> {
    reply.map(|Json(answer)| json!(answer))
}

fn privileges(wish: &RemoteOp) -> &'static [FleetAllow] {
    match wish {
        RemoteOp::Explain
        | RemoteOp::Read { .. }
        | RemoteOp::Peek { .. }
        | RemoteOp::Wait { .. } => &[],
        RemoteOp::Answer(_) => &[FleetAllow::Answer],
        RemoteOp::Spawn(_) => &[FleetAllow::Spawn],
        RemoteOp::Stop { dismiss_dialog: false, .. } => &[FleetAllow::Stop],
        RemoteOp::Stop { dismiss_dialog: true, .. } => &[FleetAllow::Stop, FleetAllow::Answer],
    }
}

impl App {
    async fn admit_visit(
        &self,
        host: &HostName,
        wish: &RemoteOp,
        target: &mut Target,
    ) -> Result<()> {
        let settings = self
            .fleet
            .settings()
            .ok_or_else(|| ErrorKind::Refused.because("it has left the fleet"))?;
        for &privilege in privileges(wish) {
            let allowed = check_allowed(&settings, host, Some(privilege));
            let outcome = if allowed.is_ok() { "allowed" } else { "refused" };
            let why = format!("{host} has asked for that on {}", target.target);
            self.sessions
                .store()
                .log_host(host, &NewEvent::action(EventKind::FleetCall, privilege, outcome, why))?;
            allowed?;
        }
        self.require_local(target).await
    }
}

impl CallHandler for Arc<App> {
    async fn roster(&self, fresh: bool) -> Result<Value> {
        let socket = self.fleet.socket();
        if fresh {
            self.look_over(&socket).await?;
        }
        let mut sessions =
            self.listed(|row| row.session.pane.socket == socket || row.named_session.is_some())?;
        sessions.retain(|session| session.attach.is_some() || session.origin.is_some());
        let public = |session| SessionInfo { notices: Vec::new(), ..session };
        Ok(json!(sessions.into_iter().map(public).collect::<Vec<_>>()))
    }

    async fn serve(self, host: HostName, request: Value) -> Result<Value> {
        let RemoteCall { target, wish } = serde_json::from_value(request).map_err(|_| {
            ErrorKind::Usage.because("that request is not one that this ackmux understands")
        })?;
        let (mut target, app) =
            (Target { socket: self.fleet.socket(), target, agent: None }, State(self));
        app.admit_visit(&host, &wish, &mut target).await?;
        match wish {
            RemoteOp::Explain => {
                let Json(explanation) = sessions::explain(app, Body(target)).await?;
                Ok(json!(Explanation { queue: Vec::new(), ..explanation }))
            }
            RemoteOp::Read { screen } => {
                plain(sessions::read(app, Body(Read { target, screen })).await)
            }
            RemoteOp::Peek { known } => {
                let session = app.find(&target).await?.id;
                plain(sessions::peek(app, Body(WatchScreen { session, known })).await)
            }
            RemoteOp::Wait { until, hold } => plain(
                sessions::wait(app, Body(Wait { whom: SessionRef::Target(target), until, hold }))
                    .await,
            ),
            RemoteOp::Answer(choice) => {
                plain(sessions::answer(app, Body(Answer { target, choice })).await)
            }
            RemoteOp::Spawn(order) => {
                let start = StartOptions { env: None, ..order.start };
                let order =
                    SpawnRequest { name: target.target, socket: target.socket, start, ..*order };
                let (token, request) =
                    (order.token.clone(), Spawn { order, prompt: None, caller: None });
                plain(lifecycle::spawn(app, Body(LongRequest { token, request })).await)
            }
            RemoteOp::Stop { token, dismiss_dialog } => plain(
                lifecycle::stop(
                    app,
                    Body(LongRequest { token, request: Stop { target, dismiss_dialog } }),
                )
                .await,
            ),
        }
    }
}
