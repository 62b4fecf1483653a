//! Receiving a tracker's webhooks. An event is stored and then triggers a poll, which handles the
//! event together with all earlier events. So events have one order, and authors are checked in one
//! place.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use axum::Router;
use axum::body::{Body, to_bytes};
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use hmac::{Hmac, KeyInit, Mac};
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use sha2::Sha256;
use subtle::ConstantTimeEq;
use tokio::net::TcpListener;
use tokio::sync::Semaphore;
use url::Url;

use super::{ProjectRunner, Tickets, github};
use crate::config::{Repo, Webhook, secret};
use crate::hooks;
use crate::listener::{Clients, HttpServer};
use crate::model::text::one_line;
use crate::model::{Error, ErrorKind, EventKind, EventOutcome, Result, TrackerKind, digest};
use crate::store::NewEvent;

/// The events that ackmux reads are far smaller. If a body is refused, a poll still finds its
/// event.
const MAX_BODY: usize = 2 << 20;
const MAX_CONCURRENT_BODIES: usize = 16;
const RETRY_DELAY: Duration = Duration::from_secs(5);

struct Hook {
    tickets: Arc<Tickets>,
    tracker: TrackerKind,
    secret: SecretString,
    bodies: Semaphore,
    /// Only the first wrong signature is logged, or anyone could fill the log.
    has_logged_refusal: AtomicBool,
}

/// The part of a webhook's body that names the repository.
#[derive(Deserialize)]
struct Payload {
    repository: Option<Repository>,
    /// GitLab's name for it.
    project: Option<Repository>,
}

#[derive(Deserialize)]
struct Repository {
    #[serde(alias = "web_url")]
    html_url: Option<Url>,
    #[serde(alias = "path_with_namespace")]
    full_name: Option<String>,
}

impl Hook {
    /// Whether a request shows that its sender knows the secret. GitLab sends the secret itself. The
    /// others send a signature of the body.
    fn is_genuine(&self, proof: &str, body: &[u8]) -> bool {
        let secret = self.secret.expose_secret().as_bytes();
        if self.tracker == TrackerKind::Gitlab {
            return proof.as_bytes().ct_eq(secret).into();
        }
        let mac = Hmac::<Sha256>::new_from_slice(secret).expect("HMAC takes any key");
        let signature = proof.strip_prefix("sha256=").and_then(|digits| hex::decode(digits).ok());
        signature.is_some_and(|signature| mac.chain_update(body).verify_slice(&signature).is_ok())
    }

    /// The runners of the repositories that an event may be about. A server of Gitea or GitLab may call
    /// itself by another name than the settings do, so only the path is compared there. That is safe,
    /// because their events only start a poll.
    fn runners(&self, payload: Payload) -> Vec<Arc<ProjectRunner>> {
        let Some(Repository { html_url, full_name }) = payload.project.or(payload.repository)
        else {
            return Vec::new();
        };
        let on_github =
            html_url.and_then(|url| Repo::new(TrackerKind::Github, url.as_str(), None).ok());
        let is_meant = |repo: &Repo| match self.tracker {
            TrackerKind::Github => on_github.as_ref() == Some(repo),
            tracker => {
                repo.tracker == tracker
                    && full_name.as_ref().is_some_and(|path| path.eq_ignore_ascii_case(&repo.path))
            }
        };
        self.tickets.runners().into_iter().filter(|runner| is_meant(&runner.tracked.repo)).collect()
    }
}

pub async fn serve(tickets: Arc<Tickets>, settings: Webhook) {
    loop {
        let Err(error) = listen(&tickets, &settings).await;
        tickets.webhooks.lock().insert(settings.tracker, Err(error));
        tokio::time::sleep(RETRY_DELAY).await;
    }
}

async fn listen(tickets: &Arc<Tickets>, settings: &Webhook) -> Result<std::convert::Infallible> {
    let secret = secret(settings.secret_env.as_deref(), settings.secret_file.as_deref())?;
    let secret = secret.ok_or_else(|| {
        ErrorKind::Config.because("webhooks are off, because the variable that `secret_env` names is not set for the daemon")
    })?;
    let cannot = |error: std::io::Error| -> Error {
        ErrorKind::Config
            .because(format!("cannot listen for webhooks on {}: {error}", settings.listen))
    };
    let listener = TcpListener::bind(settings.listen).await.map_err(cannot)?;
    tickets.webhooks.lock().insert(settings.tracker, Ok(listener.local_addr().map_err(cannot)?));
    let hook = Hook {
        tickets: Arc::clone(tickets),
        tracker: settings.tracker,
        secret,
        has_logged_refusal: AtomicBool::new(false),
        bodies: Semaphore::new(MAX_CONCURRENT_BODIES),
    };
    let router = Router::new().fallback(axum::routing::post(receive)).with_state(Arc::new(hook));
    Ok(HttpServer::new(router, Clients::Anyone).serve(listener).await)
}

async fn receive(
    hook: State<Arc<Hook>>,
    headers: HeaderMap,
    body: Body,
) -> (StatusCode, &'static str) {
    let header = |name| headers.get(name).and_then(|value| value.to_str().ok());
    let (proof, kind) = match hook.tracker {
        TrackerKind::Github => (header("x-hub-signature-256"), header("x-github-event")),
        TrackerKind::Gitea => (header("x-hub-signature-256"), header("x-gitea-event")),
        TrackerKind::Gitlab => (header("x-gitlab-token"), header("x-gitlab-event")),
    };
    let unsigned = (StatusCode::UNAUTHORIZED, "the signature or the secret is missing or wrong");
    let Some(proof) = proof else {
        return unsigned;
    };
    let _room = hook.bodies.acquire().await;
    let Ok(body) = to_bytes(body, MAX_BODY).await else {
        return (StatusCode::PAYLOAD_TOO_LARGE, "the body is over 2 MiB");
    };
    if !hook.is_genuine(proof, &body) {
        if !hook.has_logged_refusal.swap(true, Ordering::Relaxed) {
            let why = "a request had the wrong secret; check the secret in the webhook's settings";
            let refusal = NewEvent::action(
                EventKind::TicketWebhook,
                EventOutcome::Stored,
                EventOutcome::Refused,
                why,
            );
            hook.tickets.context.log_named(&hook.tracker.to_string(), &refusal);
        }
        return unsigned;
    }

    let is_github = hook.tracker == TrackerKind::Github;
    let Some(kind) = kind.filter(|kind| !is_github || github::webhook::EVENTS.contains(kind))
    else {
        return (StatusCode::OK, "ignored: ackmux does not read this event");
    };
    let Ok(payload) = serde_json::from_slice::<Payload>(&body) else {
        return (
            StatusCode::BAD_REQUEST,
            "the body is not understood; the content type must be application/json",
        );
    };
    let runners = hook.runners(payload);
    if runners.is_empty() {
        return (StatusCode::OK, "ignored: this repository is not in the settings");
    }
    let stored = runners.iter().try_for_each(|runner| {
        let event = is_github.then(|| github::webhook::event(&body)).flatten();
        runner.intake().store_webhook(&digest(&body, 16), one_line(kind, 60), event)
    });
    hooks::at("hooked").await;
    runners.iter().for_each(|runner| runner.intake().request_poll());
    match stored {
        Ok(()) => (StatusCode::ACCEPTED, "stored"),
        Err(_) => (StatusCode::INTERNAL_SERVER_ERROR, "the event could not be stored"),
    }
}
