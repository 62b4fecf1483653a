//! Receiving GitHub's webhooks. An event is stored and then triggers a poll, which handles the
//! event together with all earlier events. So events have one order, and authors are checked in one
//! place.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::body::{Body, to_bytes};
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use hmac::{Hmac, KeyInit, Mac};
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use sha2::Sha256;
use tokio::net::TcpListener;
use tokio::sync::Semaphore;

use super::PREFIX;
use super::wire::{Comment, Repository, Review};
use crate::config::{Repo, WebhookSettings, secret};
use crate::hooks;
use crate::listener::{Clients, HttpServer};
use crate::model::{Error, ErrorKind, Result, Thread, digest};
use crate::tickets::{Tickets, TrackerEvent};

/// The events that ackmux reads are far smaller. If a body is refused, a poll still finds its
/// event.
const MAX_BODY: usize = 2 << 20;
const MAX_CONCURRENT_BODIES: usize = 16;
const RETRY_DELAY: Duration = Duration::from_secs(5);

struct Hook {
    tickets: Arc<Tickets>,
    secret: SecretString,
    bodies: Semaphore,
}

#[derive(Clone, Copy, strum::Display, strum::EnumString)]
#[strum(serialize_all = "snake_case")]
enum Kind {
    Issues,
    IssueComment,
    PullRequest,
    PullRequestReview,
    PullRequestReviewComment,
    CheckRun,
    CheckSuite,
    Status,
}

#[derive(Deserialize)]
struct Payload {
    action: Option<Action>,
    repository: Repository,
    comment: Option<Comment>,
    review: Option<Review>,
    pull_request: Option<Numbered>,
}

#[derive(PartialEq, Deserialize)]
enum Action {
    #[serde(rename = "created", alias = "submitted")]
    Created,
    #[serde(other)]
    Other,
}

#[derive(Deserialize)]
struct Numbered {
    number: u64,
}

impl Payload {
    fn into_event(self) -> Option<TrackerEvent> {
        self.action.filter(|action| *action == Action::Created)?;
        // A "created" event holds the text as its author first wrote it, so no editor needs
        // checking.
        let event = match self.comment {
            Some(comment) => Comment { updated_at: comment.created_at, ..comment }.into_event(),
            None => self.review?.into_event(Thread::numbered(self.pull_request?.number)),
        };
        Some(TrackerEvent { edit_lookup_id: None, ..event? })
    }
}

pub async fn serve(tickets: Arc<Tickets>, settings: WebhookSettings) {
    loop {
        let Err(error) = listen(&tickets, &settings).await;
        tickets.set_webhook(PREFIX, Some(Err(error)));
        tokio::time::sleep(RETRY_DELAY).await;
    }
}

async fn listen(
    tickets: &Arc<Tickets>,
    settings: &WebhookSettings,
) -> Result<std::convert::Infallible> {
    let secret = secret(settings.secret_env.as_deref(), settings.secret_file.as_deref())?;
    let secret = secret.ok_or_else(|| {
        ErrorKind::Config.because("webhooks are off, because the variable that `secret_env` names is not set for the daemon")
    })?;
    let cannot = |error: std::io::Error| -> Error {
        ErrorKind::Config
            .because(format!("cannot listen for webhooks on {}: {error}", settings.listen))
    };
    let listener = TcpListener::bind(settings.listen).await.map_err(cannot)?;
    tickets.set_webhook(PREFIX, Some(Ok(listener.local_addr().map_err(cannot)?)));
    let hook = Hook {
        tickets: Arc::clone(tickets),
        secret,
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
    let signature = header("x-hub-signature-256")
        .and_then(|value| hex::decode(value.strip_prefix("sha256=")?).ok());
    let unsigned = (StatusCode::UNAUTHORIZED, "the signature is missing or wrong");
    let Some(signature) = signature else {
        return unsigned;
    };
    let _room = hook.bodies.acquire().await;
    let Ok(body) = to_bytes(body, MAX_BODY).await else {
        return (StatusCode::PAYLOAD_TOO_LARGE, "the body is over 2 MiB");
    };
    let mac = Hmac::<Sha256>::new_from_slice(hook.secret.expose_secret().as_bytes());
    if mac.expect("HMAC takes any key").chain_update(&body).verify_slice(&signature).is_err() {
        return unsigned;
    }

    let Some(kind) = header("x-github-event").and_then(|kind| kind.parse::<Kind>().ok()) else {
        return (StatusCode::OK, "ignored: ackmux does not read this event");
    };
    let Ok(payload) = serde_json::from_slice::<Payload>(&body) else {
        return (
            StatusCode::BAD_REQUEST,
            "the body is not understood; the content type must be application/json",
        );
    };
    let project =
        Repo::try_from(payload.repository.html_url.to_string()).map(|repo| repo.project());
    let Some(runner) = hook
        .tickets
        .runners()
        .into_iter()
        .find(|runner| project.as_ref() == Ok(&runner.policy.project))
    else {
        return (StatusCode::OK, "ignored: this repository is not in the settings");
    };
    let stored = runner.intake().store_webhook(&digest(&body, 16), kind, payload.into_event());
    hooks::at("hooked").await;
    runner.intake().request_poll();
    match stored {
        Ok(()) => (StatusCode::ACCEPTED, "stored"),
        Err(_) => (StatusCode::INTERNAL_SERVER_ERROR, "the event could not be stored"),
    }
}
