//! Requests that need their host now. Nothing keeps one for later.

use std::time::Duration;

use async_nats::{Request, Subscriber};
use futures_util::StreamExt;
use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Fleet;
use super::link::{Kind, Link, sender};
use crate::config::{FleetAllow, FleetSettings};
use crate::model::text::age;
use crate::model::{Error, ErrorKind, HostName, Result};

pub const AT_ONCE: Duration = Duration::from_secs(3);
/// A call that has lain in the socket of a machine that slept must press no key when that wakes.
const FRESH: Duration = Duration::from_secs(10);
/// Longer than the daemon holds any answer back.
const ANSWER: Duration = Duration::from_secs(40);

/// What this host does for others, apart from taking messages.
pub trait CallHandler: Clone + Send + Sync + 'static {
    /// Its sessions; with `fresh`, after a look at tmux.
    fn roster(&self, fresh: bool) -> impl Future<Output = Result<Value>> + Send;
    fn serve(self, host: HostName, request: Value) -> impl Future<Output = Result<Value>> + Send;
}

#[derive(Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Call {
    Clock,
    Roster {
        fresh: bool,
    },
    /// `until` is by the clock of the host that is asked.
    Ask {
        until: Timestamp,
        request: Value,
    },
}

/// An error unless `host` may send here, and has the privilege if one is needed.
pub fn check_allowed(
    settings: &FleetSettings,
    host: &HostName,
    needs: Option<FleetAllow>,
) -> Result<()> {
    let me = &settings.host;
    if !settings.accept.contains(host) {
        return Err(
            ErrorKind::Refused.because(format!("{host} is not in `accept` under [fleet] on {me}"))
        );
    }
    match needs.filter(|privilege| !settings.allow.contains(privilege)) {
        Some(privilege) => Err(ErrorKind::Refused
            .because(format!("\"{privilege}\" is not in `allow` under [fleet] on {me}"))),
        None => Ok(()),
    }
}

impl Fleet {
    /// The error is `Unconfirmed` wherever the host may have acted.
    pub async fn ask<T: DeserializeOwned>(
        &self,
        host: &HostName,
        request: &impl Serialize,
    ) -> Result<T> {
        let link = self.link().await?;
        let now: Timestamp = self.call(&link, host, Call::Clock).await?;
        let until = now.checked_add(FRESH).unwrap_or(now);
        self.call(&link, host, Call::Ask { until, request: json!(request) }).await
    }

    pub(super) async fn call<T: DeserializeOwned>(
        &self,
        link: &Link,
        host: &HostName,
        call: Call,
    ) -> Result<T> {
        let (patience, kind) = match call {
            Call::Ask { .. } => (ANSWER, ErrorKind::Unconfirmed),
            _ => (AT_ONCE, ErrorKind::Service),
        };
        let request =
            Request::new().payload(json!(call).to_string().into()).timeout(Some(patience));
        let Ok(answer) = link.client.send_request(link.subject(host, Kind::Call), request).await
        else {
            self.lose(host);
            let known = self.hosts()?.into_iter().find(|known| known.name == *host);
            let heard =
                known.map(|known| format!("; it was last heard {} ago", age(known.heard_at)));
            return Err(kind
                .because(format!("the host {host} does not answer{}", heard.unwrap_or_default())));
        };
        let answer: Result<T> = serde_json::from_slice(&answer.payload).map_err(|_| {
            kind.because(format!("the answer of {host} is not one that this ackmux understands"))
                .hint("run the same release on both")
        })?;
        answer.map_err(|error| Error {
            message: format!("{host}: {error}"),
            hints: error.hints.iter().map(|hint| format!("on {host}: {hint}")).collect(),
            ..error
        })
    }

    pub(super) async fn answer_calls(
        &self,
        link: &Link,
        calls: Subscriber,
        desk: &impl CallHandler,
    ) {
        let answer = async |call: async_nats::Message| {
            let (Some((host, _)), Some(reply)) = (sender(&call.subject), call.reply) else {
                return;
            };
            self.note_activity(&host);
            let mut answer = json!(self.serve(link, host, &call.payload, desk).await).to_string();
            if answer.len() > link.room() {
                let error =
                    ErrorKind::Limit.because("the answer is over the server's `max_payload`");
                answer = json!(Err::<(), _>(error)).to_string();
            }
            // If this fails, the caller's time runs out.
            let _ = link.client.publish(reply, answer.into()).await;
        };
        calls.for_each_concurrent(None, answer).await;
    }

    async fn serve(
        &self,
        link: &Link,
        host: HostName,
        call: &[u8],
        desk: &impl CallHandler,
    ) -> Result<Value> {
        check_allowed(&link.settings, &host, None)?;
        match serde_json::from_slice(call) {
            Ok(Call::Clock) => Ok(json!(Timestamp::now())),
            Ok(Call::Roster { fresh }) => desk.roster(fresh).await,
            Ok(Call::Ask { until, request }) => {
                crate::hooks::at("before_call").await;
                if until < Timestamp::now() {
                    return Err(ErrorKind::Refused
                        .because("the request came too late, and nothing was done"));
                }
                // A connection that breaks must not cut it off between two keys.
                tokio::spawn(desk.clone().serve(host, request))
                    .await
                    .expect("a panic ends the daemon")
            }
            Err(_) => {
                Err(ErrorKind::Usage.because("that call is not one that this ackmux understands"))
            }
        }
    }
}
