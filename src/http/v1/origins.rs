//! Routes for an outside program that bridges some other channel.

use axum::Json;

use super::extract::{Api, Body, NoQuery, Path, Query, Reply};
use super::seconds;
use crate::api::SendMessage;
use crate::api::origins::{AcknowledgeUpdates, ListUpdates, SendFromOrigin};
use crate::api::v1::{Acknowledge, OriginPath, OutsideMessage, SocketQuery, WaitQuery};
use crate::model::{OriginUpdate, Receipt, SendOptions};

/// Store a message. Updates about it are kept for this origin, under `news`
#[utoipa::path(post, path = "/v1/origins/{origin}/messages", tag = "outside", operation_id = "send_from_origin",
    params(OriginPath, SocketQuery),
    request_body = OutsideMessage, responses((status = 200, body = Receipt)))]
pub async fn send(
    api: Api,
    Path(OriginPath { origin }): Path<OriginPath>,
    Query(query): Query<SocketQuery>,
    Body(new): Body<OutsideMessage>,
) -> Reply<Receipt> {
    let target = api.target(new.target, new.socket.or(query.socket))?;
    let message = SendMessage {
        options: SendOptions { steer: new.steer, ..SendOptions::default() },
        key: new.key,
        ..SendMessage::new(api.id().message_id(), target, new.text)
    };
    Ok(Json(api.call(SendFromOrigin { origin, message }).await?.remove(0)))
}

/// Read the news that this origin has not acknowledged
#[utoipa::path(get, path = "/v1/origins/{origin}/news",
    tag = "outside",
    params(OriginPath, WaitQuery),
    responses((status = 200, body = Vec<OriginUpdate>)))]
pub async fn news(
    api: Api,
    Path(OriginPath { origin }): Path<OriginPath>,
    Query(query): Query<WaitQuery>,
) -> Reply<Vec<OriginUpdate>> {
    api.reply(ListUpdates { origin, hold: seconds(query.wait) }).await
}

/// Acknowledge news
#[utoipa::path(post, path = "/v1/origins/{origin}/ack",
    tag = "outside",
    params(OriginPath),
    request_body = Acknowledge, responses((status = 200, body = serde_json::Value)))]
pub async fn acknowledge(
    api: Api,
    Path(OriginPath { origin }): Path<OriginPath>,
    _: NoQuery,
    Body(Acknowledge { through }): Body<Acknowledge>,
) -> Reply<()> {
    api.reply(AcknowledgeUpdates { origin, through }).await
}
