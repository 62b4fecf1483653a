//! Messages.

use axum::{Extension, Json};

use super::{NoBody, NoQuery, Part, Query, seconds};
use crate::api::public::{Follow, NewMessage, SocketQuery};
use crate::api::{Recipient, Resend, Send, Status, WaitFor};
use crate::http::send::{DEFAULT_EXPIRY, take_in};
use crate::http::{Body, Reply, Shared, messages as own};
use crate::model::{MessageId, Receipt, SendOptions};

/// Store a message. It is delivered once the agent is ready
#[utoipa::path(post, path = "/v1/messages", operation_id = "send",
    params(SocketQuery),
    request_body = NewMessage, responses((status = 200, body = Receipt)))]
pub async fn send(
    app: Shared,
    Extension(id): Extension<MessageId>,
    Query(place): Query<SocketQuery>,
    Body(new): Body<NewMessage>,
) -> Reply<Receipt> {
    let request = Send {
        socket: app.socket_or_own(place.socket)?,
        to: vec![Recipient { target: new.target, id }],
        agent: new.agent,
        text: new.text,
        manner: SendOptions { steer: new.steer, command: new.command, dismiss_dialog: false },
        key: new.key,
        expires: new.expires.map_or(DEFAULT_EXPIRY, seconds),
        caller: None,
    };
    Ok(Json(take_in(&app, request, None).await?.remove(0)))
}

/// List the pending messages, and the failures that nobody has seen
#[utoipa::path(get, path = "/v1/messages", operation_id = "queue",
    responses((status = 200, body = Vec<Receipt>)))]
pub async fn pending(app: Shared, _: NoQuery) -> Reply<Vec<Receipt>> {
    Ok(Json(own::queue(app, Body(None)).await?.0.receipts))
}

/// Read a receipt
#[utoipa::path(get, path = "/v1/messages/{id}", operation_id = "status",
    params(("id" = MessageId, Path), Follow),
    responses((status = 200, body = Receipt)))]
pub async fn status(
    app: Shared,
    Part(id): Part<MessageId>,
    Query(follow): Query<Follow>,
) -> Reply<Receipt> {
    let goal = if follow.reply { WaitFor::Reply } else { WaitFor::Verdict };
    own::status(app, Body(Status { id, goal, hold: seconds(follow.wait) })).await
}

/// Take a message back. The receipt tells whether that was in time
#[utoipa::path(post, path = "/v1/messages/{id}/cancel", operation_id = "cancel",
    params(("id" = MessageId, Path)),
    responses((status = 200, body = Receipt)))]
pub async fn cancel(
    app: Shared,
    Part(id): Part<MessageId>,
    _: NoQuery,
    _: NoBody,
) -> Reply<Receipt> {
    own::cancel(app, Body(id)).await
}

/// Send a failed, cancelled or unknown message again, as a new one
#[utoipa::path(post, path = "/v1/messages/{id}/resend", operation_id = "resend",
    params(("id" = MessageId, Path)),
    responses((status = 200, body = Receipt)))]
pub async fn resend(
    app: Shared,
    Extension(id): Extension<MessageId>,
    Part(of): Part<MessageId>,
    _: NoQuery,
    _: NoBody,
) -> Reply<Receipt> {
    crate::http::send::resend(app, Body(Resend { of, id, to: None, caller: None })).await
}
