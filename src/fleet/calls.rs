//! Calls between hosts. Unlike a message, a call needs the other host to be online, and is never
//! kept for later.

use std::time::Duration;

use async_nats::{Request, Subscriber};
use futures_util::StreamExt;
use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Fleet;
use super::link::{Link, SubjectKind, sender};
use crate::config::FleetSettings;
use crate::model::text::age;
use crate::model::{Error, ErrorKind, HostName, Result, SendOptions};
use crate::watch::LiveSession;

/// How long to wait for the answer to a call that needs no work.
pub const QUICK_CALL_TIMEOUT: Duration = Duration::from_secs(3);
/// A host refuses a call that is older than this. A call can wait in the socket buffer of a
/// sleeping machine, and must not press keys long afterwards, when the machine wakes.
const MAX_CALL_AGE: Duration = Duration::from_secs(10);
/// How long to wait for an answer. It is longer than any daemon waits before it answers.
const ANSWER: Duration = Duration::from_secs(40);

/// How the fleet reaches the service layer, which is above it.
pub trait CallHandler: Clone + Send + Sync + 'static {
    /// Returns this host's sessions. With `fresh`, it asks tmux first.
    fn roster(&self, fresh: bool) -> impl Future<Output = Result<Value>> + Send;

    /// Returns an error unless `host` may send this text to that session.
    fn check_message(
        &self,
        host: &HostName,
        to: &LiveSession,
        text: &str,
        options: SendOptions,
    ) -> impl Future<Output = Result<()>> + Send;

    /// Runs a request of another host, if that host may make it.
    fn serve(self, host: HostName, request: Value) -> impl Future<Output = Result<Value>> + Send;
}

#[derive(Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Call {
    Clock,
    /// Release 0.1.0 does not know this call.
    Version,
    Roster {
        fresh: bool,
    },
    /// Runs an operation. The receiving host refuses the call if its own clock is past `until`.
    Ask {
        until: Timestamp,
        request: Value,
    },
}

/// Returns an error unless `host` is in `accept`. The service layer decides what an accepted host
/// may do.
pub fn check_accepted(settings: &FleetSettings, host: &HostName) -> Result<()> {
    match settings.accept.contains(host) {
        true => Ok(()),
        false => Err(ErrorKind::Refused
            .because(format!("{host} is not in `accept` under [fleet] on {}", settings.host))),
    }
}

impl Fleet {
    /// Has another host run an operation. The error is `Unconfirmed` if that host may have acted.
    pub async fn ask<T: DeserializeOwned>(
        &self,
        host: &HostName,
        request: &impl Serialize,
    ) -> Result<T> {
        let link = self.link().await?;
        let now: Timestamp = self.call(&link, host, Call::Clock).await?;
        let until = now.checked_add(MAX_CALL_AGE).unwrap_or(now);
        self.call(&link, host, Call::Ask { until, request: json!(request) }).await
    }

    /// Returns whether a host is known to run release 0.1.0.
    pub async fn runs_first_release(&self, host: &HostName) -> bool {
        let version =
            async { self.call::<String>(&*self.link().await?, host, Call::Version).await };
        version.await.is_err_and(|error| error.kind == ErrorKind::Usage)
    }

    pub(super) async fn call<T: DeserializeOwned>(
        &self,
        link: &Link,
        host: &HostName,
        call: Call,
    ) -> Result<T> {
        let (timeout, kind) = match call {
            Call::Ask { .. } => (ANSWER, ErrorKind::Unconfirmed),
            _ => (QUICK_CALL_TIMEOUT, ErrorKind::Service),
        };
        let request = Request::new().payload(json!(call).to_string().into()).timeout(Some(timeout));
        let Ok(answer) =
            link.client.send_request(link.subject(host, SubjectKind::Call), request).await
        else {
            self.mark_offline(host);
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
        handler: &impl CallHandler,
    ) {
        let answer = async |call: async_nats::Message| {
            let (Some((host, _)), Some(reply)) = (sender(&call.subject), call.reply) else {
                return;
            };
            self.note_activity(&host);
            let mut answer =
                json!(self.serve(link, host, &call.payload, handler).await).to_string();
            if answer.len() > link.max_payload() {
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
        handler: &impl CallHandler,
    ) -> Result<Value> {
        check_accepted(&link.settings, &host)?;
        match serde_json::from_slice(call) {
            Ok(Call::Clock) => Ok(json!(Timestamp::now())),
            Ok(Call::Version) => Ok(json!(env!("CARGO_PKG_VERSION"))),
            Ok(Call::Roster { fresh }) => handler.roster(fresh).await,
            Ok(Call::Ask { until, request }) => {
                crate::hooks::at("before_call").await;
                if until < Timestamp::now() {
                    return Err(ErrorKind::Refused
                        .because("the request came too late, and nothing was done"));
                }
                // The request gets its own task, so that a broken connection cannot stop it between
                // two keys.
                tokio::spawn(handler.clone().serve(host, request))
                    .await
                    .expect("a panic ends the daemon")
            }
            Err(_) => {
                Err(ErrorKind::Usage.because("that call is not one that this ackmux understands"))
            }
        }
    }
}
