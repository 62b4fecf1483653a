//! Routes for an outside program that bridges some other channel.

use std::time::Duration;

use axum::{Extension, Json};

use super::{NoQuery, Part, Query};
use crate::api::chat::{Acknowledge, OutsideMessage};
use crate::api::public::{SocketQuery, WaitQuery};
use crate::api::{Recipient, Send};
use crate::http::send::{DEFAULT_EXPIRY, take_in};
use crate::http::{Body, Reply, Shared};
use crate::model::{ErrorKind, MessageId, Origin, OriginUpdate, Receipt, Result, SendOptions};

type Name = Part<String>;

fn origin(name: Name) -> Result<String> {
    let plain = |name: &String| {
        (1..=64).contains(&name.len())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
    };
    let name = Some(name.0.to_ascii_lowercase()).filter(plain);
    name.ok_or_else(|| {
        ErrorKind::Usage
            .because("an origin is 1 to 64 letters, digits, dots, dashes and underscores")
    })
}

/// Store a message whose news goes to this origin
#[utoipa::path(post, path = "/v1/origins/{origin}/messages", operation_id = "send_from_origin", params(("origin" = String, Path, pattern = "^[A-Za-z0-9_.-]{1,64}$"), SocketQuery), request_body = OutsideMessage, responses((status = 200, body = Receipt)))]
pub async fn send(
    app: Shared,
    Extension(id): Extension<MessageId>,
    name: Name,
    Query(place): Query<SocketQuery>,
    Body(message): Body<OutsideMessage>,
) -> Reply<Receipt> {
    let name = origin(name)?;
    let request = Send {
        socket: app.socket_or_own(message.socket.or(place.socket))?,
        to: vec![Recipient { target: message.target, id }],
        agent: None,
        text: message.text,
        manner: SendOptions { steer: message.steer, ..SendOptions::default() },
        // Two origins may use the same keys.
        key: message.key.as_ref().map(|key| format!("{name}/{key}")),
        expires: DEFAULT_EXPIRY,
        caller: None,
    };
    let receipt = take_in(&app, request, Some(Origin::Outside { name })).await?.remove(0);
    Ok(Json(Receipt { key: message.key, ..receipt }))
}

/// Read the news that this origin has not acknowledged
#[utoipa::path(get, path = "/v1/origins/{origin}/news", params(("origin" = String, Path, pattern = "^[A-Za-z0-9_.-]{1,64}$"), WaitQuery), responses((status = 200, body = Vec<OriginUpdate>)))]
pub async fn news(
    app: Shared,
    name: Name,
    Query(query): Query<WaitQuery>,
) -> Reply<Vec<OriginUpdate>> {
    let name = origin(name)?;
    app.hold(
        Duration::from_secs(query.wait.into()),
        || app.sessions.store().tidings(&name),
        |news| !news.is_empty(),
    )
    .await
    .map(Json)
}

/// Acknowledge news
#[utoipa::path(post, path = "/v1/origins/{origin}/ack", params(("origin" = String, Path, pattern = "^[A-Za-z0-9_.-]{1,64}$")), request_body = Acknowledge, responses((status = 200, body = serde_json::Value)))]
pub async fn acknowledge(
    app: Shared,
    name: Name,
    _: NoQuery,
    Body(Acknowledge { through }): Body<Acknowledge>,
) -> Reply<()> {
    app.sessions.store().acknowledge(&origin(name)?, through).map(Json)
}
