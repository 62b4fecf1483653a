//! `Idempotency-Key`: a repeat of a request gets the first one's answer, and has no second effect.

use std::sync::Arc;

use axum::body::{Body, to_bytes};
use axum::extract::{Request, State};
use axum::http::{Method, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};

use super::devices::PAIRING_PATH;
use crate::api::Caller;
use crate::http::{App, MAX_BODY, body_too_large};
use crate::model::{ErrorKind, RequestId, Result, digest};

/// The routes that press keys in a pane. After a crash nothing shows whether the pane got the key
/// presses, so a repeat with the same `Idempotency-Key` is refused.
const UNREPEATABLE: [&str; 2] = ["/answer", "/interrupt"];

/// Marks a key as in use until it is dropped.
struct Running(Arc<App>, String);

impl Drop for Running {
    fn drop(&mut self) {
        self.0.v1.running.lock().remove(&self.1);
    }
}

/// Runs a request at most once for each `Idempotency-Key`. The id of the message, job or session
/// that the request creates is derived from the key, so that a repeat after a crash creates nothing
/// new.
pub async fn once(app: State<Arc<App>>, request: Request, next: Next) -> Result<Response> {
    // A read-only caller changes nothing, and must not be given the stored answer to another
    // caller's request. The answer to a pairing has a key, which must not be stored.
    let may_write = request.method() != Method::GET
        && request.uri().path() != PAIRING_PATH
        && request.extensions().get().is_some_and(|caller: &Caller| !caller.is_read_only());
    let key = request.headers().get("idempotency-key").filter(|_| may_write);
    let Some(key) = key.map(|key| key.as_bytes().to_vec()) else {
        return Ok(next.run(request).await);
    };
    if !(1..=256).contains(&key.len()) {
        return Err(ErrorKind::Usage.because("an Idempotency-Key is 1 to 256 bytes"));
    }
    let (key, (mut parts, body)) = (digest(key, 32), request.into_parts());
    let body = to_bytes(body, MAX_BODY).await.map_err(|_| body_too_large())?;
    if !app.v1.running.lock().insert(key.clone()) {
        let error =
            ErrorKind::Refused.because("a request with that Idempotency-Key is still running");
        return Ok(([("retry-after", "1")], error).into_response());
    }
    let running = Running(app.0, key);
    let this = digest(format!("{} {} {}", parts.method, parts.uri, digest(&body, 32)), 32);
    let asked = running.0.service.store().note_request(&running.1, &this)?;
    if asked.request != this {
        return Ok(super::refusal(
            StatusCode::UNPROCESSABLE_ENTITY,
            "that Idempotency-Key belongs to another request",
        ));
    } else if let Some(answer) = asked.answer {
        return Ok((
            [("content-type", "application/json"), ("idempotent-replayed", "true")],
            answer,
        )
            .into_response());
    } else if !asked.first && UNREPEATABLE.iter().any(|end| parts.uri.path().ends_with(end)) {
        return Err(ErrorKind::Unconfirmed
            .because("the first request with that Idempotency-Key may have had its effect"));
    }
    parts.extensions.insert(digest(format!("{} {}", running.1, asked.at), 8).parse::<RequestId>()?);
    // The request goes on when its client has gone, so that a repeat finds the answer.
    let work = async move {
        let (parts, body) = next.run(Request::from_parts(parts, body.into())).await.into_parts();
        let body = to_bytes(body, usize::MAX).await.unwrap_or_default();
        if parts.status != StatusCode::GATEWAY_TIMEOUT
            && let Err(error) = running
                .0
                .service
                .store()
                .note_answer(&running.1, parts.status.is_success().then_some(&*body))
        {
            tracing::warn!("an answer is not kept for its Idempotency-Key: {error}");
        }
        Response::from_parts(parts, Body::from(body))
    };
    Ok(tokio::spawn(work).await.expect("a panic ends the daemon"))
}
