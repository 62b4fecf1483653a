//! Routes for messages.

use axum::Json;
use jiff::Timestamp;

use super::extract::{Api, Body, NoBody, NoQuery, Path, Query, Reply};
use super::seconds;
use crate::api::v1::{NewMessage, ReceiptQuery, SocketQuery, TargetPath};
use crate::api::{
    CancelMessage, DEFAULT_EXPIRY, FindSession, ListQueue, ListRecent, MarkSeen, MessageText,
    RecentMessage, Resend, SendMessage, ShowText, Status, WaitFor,
};
use crate::model::{ErrorKind, MessageId, Receipt, Result, SendOptions};

/// Store a message. It is delivered once the agent is ready
#[utoipa::path(post, path = "/v1/messages", tag = "messages", operation_id = "send",
    params(SocketQuery),
    request_body = NewMessage, responses((status = 200, body = Receipt)))]
pub async fn send(
    api: Api,
    Query(query): Query<SocketQuery>,
    Body(new): Body<NewMessage>,
) -> Reply<Receipt> {
    let id = new.id.unwrap_or_else(|| api.id().message_id());
    let mut request = SendMessage {
        agent: new.agent,
        options: SendOptions { steer: new.steer, command: new.command, dismiss_dialog: false },
        key: new.key,
        expires: new.expires.map_or(DEFAULT_EXPIRY, seconds),
        due_at: due_at(new.delay, new.at)?,
        files: new.files,
        ..SendMessage::new(id, api.target(new.target, query.socket)?, new.text)
    };
    request.to[0].session = new.session_id;
    Ok(Json(api.call(request).await?.remove(0)))
}

pub fn due_at(delay: Option<u32>, at: Option<Timestamp>) -> Result<Option<Timestamp>> {
    if delay.is_some() && at.is_some() {
        return Err(ErrorKind::Usage.because("give `delay` or `at`, but not both"));
    }
    Ok(at.or(delay.map(|delay| Timestamp::now() + seconds(delay))))
}

/// List the pending messages, and the failures that nobody has seen
#[utoipa::path(get, path = "/v1/messages", tag = "messages", operation_id = "queue",
    responses((status = 200, body = Vec<Receipt>)))]
pub async fn pending(api: Api, _: NoQuery) -> Reply<Vec<Receipt>> {
    Ok(Json(api.call(ListQueue(None)).await?.receipts))
}

/// List a session's latest 50 messages, newest first, each with the start of its text
#[utoipa::path(get, path = "/v1/sessions/{target}/messages", tag = "messages", operation_id = "recent_messages",
    params(TargetPath, SocketQuery),
    responses((status = 200, body = Vec<RecentMessage>)))]
pub async fn recent(
    api: Api,
    Path(TargetPath { target }): Path<TargetPath>,
    Query(query): Query<SocketQuery>,
) -> Reply<Vec<RecentMessage>> {
    let session = api.call(FindSession(api.target(target, query.socket)?)).await?;
    api.reply(ListRecent(session)).await
}

/// Mark notices as seen, so that they are no longer listed
#[utoipa::path(post, path = "/v1/notices/seen", tag = "messages", operation_id = "mark_seen",
    request_body = MarkSeen, responses((status = 200, body = serde_json::Value)))]
pub async fn mark_seen(api: Api, _: NoQuery, Body(seen): Body<MarkSeen>) -> Reply<()> {
    api.reply(seen).await
}

/// Read a receipt
#[utoipa::path(get, path = "/v1/messages/{id}", tag = "messages", operation_id = "status",
    params(("id" = MessageId, Path), ReceiptQuery),
    responses((status = 200, body = Receipt)))]
pub async fn status(
    api: Api,
    Path(id): Path<MessageId>,
    Query(follow): Query<ReceiptQuery>,
) -> Reply<Receipt> {
    let goal = if follow.reply { WaitFor::Reply } else { WaitFor::Verdict };
    api.reply(Status { id, wait_for: goal, hold: seconds(follow.wait), reply_if_stuck: false })
        .await
}

/// Read a message's text
#[utoipa::path(get, path = "/v1/messages/{id}/text", tag = "messages", operation_id = "message_text",
    params(("id" = MessageId, Path)),
    responses((status = 200, body = MessageText)))]
pub async fn text(api: Api, Path(id): Path<MessageId>, _: NoQuery) -> Reply<MessageText> {
    api.reply(ShowText(id)).await
}

/// Take a message back. The receipt tells whether that was in time
#[utoipa::path(post, path = "/v1/messages/{id}/cancel", tag = "messages", operation_id = "cancel",
    params(("id" = MessageId, Path)),
    responses((status = 200, body = Receipt)))]
pub async fn cancel(api: Api, Path(id): Path<MessageId>, _: NoQuery, _: NoBody) -> Reply<Receipt> {
    api.reply(CancelMessage(id)).await
}

/// Send a failed, cancelled or unknown message again, as a new one
#[utoipa::path(post, path = "/v1/messages/{id}/resend", tag = "messages", operation_id = "resend",
    params(("id" = MessageId, Path)),
    responses((status = 200, body = Receipt)))]
pub async fn resend(api: Api, Path(of): Path<MessageId>, _: NoQuery, _: NoBody) -> Reply<Receipt> {
    api.reply(Resend { of, id: api.id().message_id(), to: None, caller_pane: None }).await
}
