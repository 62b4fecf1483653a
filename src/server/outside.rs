//! Routes for an outside program that bridges some other channel.

use std::time::Duration;

use axum::Json;
use axum::extract::rejection::{PathRejection, QueryRejection};
use axum::extract::{Path, Query};

use super::send::{DEFAULT_EXPIRY, take_in};
use super::{Body, Reply, Shared};
use crate::api::chat::{Acknowledge, OutsideMessage, ReadNews};
use crate::api::{Addressee, Send};
use crate::config::canonical_socket;
use crate::model::{ErrorKind, Manner, MessageId, Origin, Receipt, Result, Tiding};

type Name = Result<Path<String>, PathRejection>;

fn origin(name: Name) -> Result<String> {
    let plain = |name: &String| {
        (1..=64).contains(&name.len())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
    };
    let name = name.ok().map(|name| name.0.to_ascii_lowercase()).filter(plain);
    name.ok_or_else(|| {
        ErrorKind::Usage
            .because("an origin is 1 to 64 letters, digits, dots, dashes and underscores")
    })
}

pub async fn send(app: Shared, name: Name, Body(message): Body<OutsideMessage>) -> Reply<Receipt> {
    let name = origin(name)?;
    let request = Send {
        socket: message.socket.map_or_else(|| app.socket.clone(), canonical_socket),
        to: vec![Addressee { target: message.target, id: MessageId::mint() }],
        agent: None,
        text: message.text,
        manner: Manner { steer: message.steer, ..Manner::default() },
        // Two origins may use the same keys.
        key: message.key.as_ref().map(|key| format!("{name}/{key}")),
        expires: DEFAULT_EXPIRY,
        caller: None,
    };
    let receipt = take_in(&app, request, Some(Origin::Outside { name })).await?.remove(0);
    Ok(Json(Receipt { key: message.key, ..receipt }))
}

pub async fn news(
    app: Shared,
    name: Name,
    query: Result<Query<ReadNews>, QueryRejection>,
) -> Reply<Vec<Tiding>> {
    let (name, query) = (
        origin(name)?,
        query.map_err(|rejection| ErrorKind::Usage.because(rejection.body_text()))?,
    );
    app.hold(
        Duration::from_secs(query.wait.into()),
        || app.sessions.store().tidings(&name),
        |news| !news.is_empty(),
    )
    .await
    .map(Json)
}

pub async fn acknowledge(
    app: Shared,
    name: Name,
    Body(Acknowledge { through }): Body<Acknowledge>,
) -> Reply<()> {
    app.sessions.store().acknowledge(&origin(name)?, through).map(Json)
}
