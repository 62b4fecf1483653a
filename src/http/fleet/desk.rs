//! What other hosts ask of this one. Each request goes to the handler that our own front ends reach.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use serde::Serialize;
use serde_json::{Value, json};

use crate::api::fleet::{Visit, Wish};
use crate::api::{
    Answer, Errand, Explanation, Peek, Read, SessionInfo, Spawn, Stop, Target, Wait, Whom,
};
use crate::config::Privilege;
use crate::fleet::{Desk, refusal};
use crate::http::{App, Body, Reply, lifecycle, sessions};
use crate::model::{ErrorKind, EventKind, HostName, Order, Result, Start};
use crate::store::Happening;

fn plain(reply: Reply<impl Serialize>) -> Result<Value> {
    reply.map(|Json(answer)| json!(answer))
}

fn privileges(wish: &Wish) -> &'static [Privilege] {
    match wish {
        Wish::Explain | Wish::Read { .. } | Wish::Peek { .. } | Wish::Wait { .. } => &[],
        Wish::Answer(_) => &[Privilege::Answer],
        Wish::Spawn(_) => &[Privilege::Spawn],
        Wish::Stop { dismiss_dialog: false, .. } => &[Privilege::Stop],
        Wish::Stop { dismiss_dialog: true, .. } => &[Privilege::Stop, Privilege::Answer],
    }
}

impl App {
    async fn admit_visit(&self, host: &HostName, wish: &Wish, target: &mut Target) -> Result<()> {
        let settings = self
            .fleet
            .settings()
            .ok_or_else(|| ErrorKind::Refused.because("it has left the fleet"))?;
        for &privilege in privileges(wish) {
            let allowed = refusal(&settings, host, Some(privilege));
            let outcome = if allowed.is_ok() { "allowed" } else { "refused" };
            let why = format!("{host} has asked for that on {}", target.target);
            self.sessions.store().log_host(
                host,
                &Happening::action(EventKind::FleetCall, privilege, outcome, why),
            )?;
            allowed?;
        }
        self.confine(target).await
    }
}

impl Desk for Arc<App> {
    async fn roster(&self, fresh: bool) -> Result<Value> {
        let socket = self.fleet.socket();
        if fresh {
            self.look_over(&socket).await?;
        }
        let mut sessions =
            self.listed(|row| row.session.pane.socket == socket || row.charter.is_some())?;
        sessions.retain(|session| session.attach.is_some() || session.origin.is_some());
        let public = |session| SessionInfo { notices: Vec::new(), ..session };
        Ok(json!(sessions.into_iter().map(public).collect::<Vec<_>>()))
    }

    async fn serve(self, host: HostName, request: Value) -> Result<Value> {
        let Visit { target, wish } = serde_json::from_value(request).map_err(|_| {
            ErrorKind::Usage.because("that request is not one that this ackmux understands")
        })?;
        let (mut target, app) =
            (Target { socket: self.fleet.socket(), target, agent: None }, State(self));
        app.admit_visit(&host, &wish, &mut target).await?;
        match wish {
            Wish::Explain => {
                let Json(explanation) = sessions::explain(app, Body(target)).await?;
                Ok(json!(Explanation { queue: Vec::new(), ..explanation }))
            }
            Wish::Read { screen } => {
                plain(sessions::read(app, Body(Read { target, screen })).await)
            }
            Wish::Peek { known } => {
                let session = app.find(&target).await?.id;
                plain(sessions::peek(app, Body(Peek { session, known })).await)
            }
            Wish::Wait { until, hold } => plain(
                sessions::wait(app, Body(Wait { whom: Whom::Target(target), until, hold })).await,
            ),
            Wish::Answer(choice) => {
                plain(sessions::answer(app, Body(Answer { target, choice })).await)
            }
            Wish::Spawn(order) => {
                let start = Start { env: None, ..order.start };
                let order = Order { name: target.target, socket: target.socket, start, ..*order };
                let (token, request) =
                    (order.token.clone(), Spawn { order, prompt: None, caller: None });
                plain(lifecycle::spawn(app, Body(Errand { token, request })).await)
            }
            Wish::Stop { token, dismiss_dialog } => plain(
                lifecycle::stop(
                    app,
                    Body(Errand { token, request: Stop { target, dismiss_dialog } }),
                )
                .await,
            ),
        }
    }
}
