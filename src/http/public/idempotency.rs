//! `Idempotency-Key`: a repeat of a request gets the first one's answer, and has no second effect.

use std::sync::Arc;

use axum::body::{Body, to_bytes};
use axum::extract::Request;
use axum::http::{Method, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};

use super::lock;
use crate::http::{App, MAX_BODY, Shared};
use crate::model::{ErrorKind, RequestId, Result, digest};

/// These press keys, and nothing tells after a crash whether they have.
const UNREPEATABLE: [&str; 2] = ["/answer", "/interrupt"];

struct Running(Arc<App>, String);

impl Drop for Running {
    fn drop(&mut self) {
        lock(&self.0.public.running).remove(&self.1);
    }
}

/// Gives each request the id for what it makes. A repeat after a crash gets the same one.
pub async fn once(app: Shared, mut request: Request, next: Next) -> Result<Response> {
    let key = request.headers().get("idempotency-key").filter(|_| request.method() != Method::GET);
    let Some(key) = key.map(|key| key.as_bytes().to_vec()) else {
        request.extensions_mut().insert(RequestId::generate());
        return Ok(next.run(request).await);
    };
    if !(1..=256).contains(&key.len()) {
        return Err(ErrorKind::Usage.because("an Idempotency-Key is 1 to 256 bytes"));
    }
    let (key, (mut parts, body)) = (digest(key, 32), request.into_parts());
    let body = to_bytes(body, MAX_BODY)
        .await
        .map_err(|_| ErrorKind::Limit.because("the body is over 7 MiB"))?;
    if !lock(&app.public.running).insert(key.clone()) {
        return Err(
            ErrorKind::Refused.because("a request with that Idempotency-Key is still running")
        );
    }
    let running = Running(app.0, key);
    let this = digest(format!("{} {} {}", parts.method, parts.uri, digest(&body, 32)), 32);
    let asked = running.0.sessions.store().note_request(&running.1, &this)?;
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
    // It goes on when its client has gone, so that the repeat finds its answer.
    let work = async move {
        let (parts, body) = next.run(Request::from_parts(parts, body.into())).await.into_parts();
        let body = to_bytes(body, usize::MAX).await.unwrap_or_default();
        if parts.status != StatusCode::GATEWAY_TIMEOUT
            && let Err(error) = running
                .0
                .sessions
                .store()
                .note_answer(&running.1, parts.status.is_success().then_some(&*body))
        {
            tracing::warn!("an answer is not kept for its Idempotency-Key: {error}");
        }
        Response::from_parts(parts, Body::from(body))
    };
    Ok(tokio::spawn(work).await.expect("a panic ends the daemon"))
}
