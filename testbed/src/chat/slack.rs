//! The Web API and Socket Mode.

use std::collections::HashMap;
use std::time::Duration;

use axum::body::Bytes;
use axum::extract::ws::{Message, WebSocket, WebSocketUpgrade};
use axum::extract::{Path, State};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Form, Json, Router};
use serde_json::{Value, json};

use super::Shared;
use super::room::{News, Post, Room, TOKEN};

/// Small, so that tests turn pages.
const PAGE: usize = 3;

type Fields = HashMap<String, String>;

pub fn router() -> Router<Shared> {
    Router::new()
        .route("/{method}", post(call))
        .route("/link/socket", get(socket))
        .route("/files/{id}", get(file).post(upload))
}

fn ts(post: &Post) -> String {
    format!("{}.{:06}", post.at.as_second(), post.at.subsec_microsecond())
}

fn message(room: &Room, post: &Post) -> Value {
    let text = post.text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    let mut message = json!({"type": "message", "ts": ts(post), "text": text, "user": post.from.map_or("UBOT".into(), |user| format!("U{user}"))});
    if post.from.is_none() {
        message["bot_id"] = "B1".into();
    }
    if let Some(root) = post.thread {
        message["thread_ts"] = ts(&room.posts[root]).into();
    }
    if let Some(last) = room.posts.iter().rfind(|reply| reply.thread == Some(post.id)) {
        (message["thread_ts"], message["latest_reply"]) = (ts(post).into(), ts(last).into());
    }
    if let Some((name, _)) = &post.file {
        (message["subtype"], message["files"]) = (
            "file_share".into(),
            json!([{"name": name, "url_private_download": format!("{}/files/{}", room.url, post.id)}]),
        );
    }
    let reaction = |name| json!({"name": name, "users": ["UBOT"], "count": 1});
    if !post.reactions.is_empty() {
        message["reactions"] = post.reactions.iter().map(reaction).collect();
    }
    post.fields.iter().for_each(|fields| json_patch::merge(&mut message, fields));
    message
}

fn find(room: &Room, wanted: Option<&String>) -> Result<usize, &'static str> {
    room.posts.iter().position(|post| Some(&ts(post)) == wanted).ok_or("message_not_found")
}

fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

fn compose(fields: &Fields) -> Result<Post, &'static str> {
    let (markup, fallback) = fields.get("blocks").zip(fields.get("text")).ok_or("no_text")?;
    let (blocks, mut post) = (
        serde_json::from_str::<Value>(markup).or(Err("invalid_blocks_format"))?,
        Post { markup: markup.clone(), ..Post::default() },
    );
    if fallback.contains(['<', '>']) || fallback.chars().count() > 4_000 {
        return Err("the text is not escaped, or is too long");
    }
    for block in list(&blocks) {
        for element in list(&block["elements"]) {
            match (block["type"].as_str(), element["type"].as_str()) {
                (Some("actions"), Some("button")) => {
                    let label = element["text"]["text"]
                        .as_str()
                        .filter(|label| (1..=75).contains(&label.chars().count()));
                    post.buttons.push((
                        label.ok_or("invalid_blocks")?.into(),
                        element["value"].as_str().ok_or("invalid_blocks")?.into(),
                    ));
                }
                (Some("rich_text"), Some("rich_text_section" | "rich_text_preformatted")) => {
                    for run in list(&element["elements"]) {
                        let known = run["type"] == "text"
                            || (run["type"] == "link" && run["url"].is_string());
                        post.text += run["text"]
                            .as_str()
                            .filter(|text| known && !text.is_empty())
                            .ok_or("invalid_blocks")?;
                    }
                }
                _ => return Err("invalid_blocks"),
            }
        }
    }
    let fits = (1..=3_000).contains(&post.text.chars().count()) && post.buttons.len() <= 25;
    fits.then_some(post).ok_or("msg_blocks_too_long")
}

fn channel_id(room: &Room) -> &'static str {
    if room.group { "C1" } else { "D1" }
}

fn answer(room: &mut Room, method: &str, fields: &Fields) -> Result<Value, &'static str> {
    let thread = fields.get("thread_ts").map(|root| find(room, Some(root))).transpose()?;
    Ok(match method {
        "auth.test" => json!({"user": "ourbot", "user_id": "UBOT", "team": "Ours"}),
        "apps.connections.open" => {
            json!({"url": format!("{}/link/socket?ticket=hunter2", room.url.replace("http", "ws"))})
        }
        "users.conversations" => json!({"channels": [{"id": channel_id(room)}]}),
        "files.getUploadURLExternal" => {
            room.upload = Some((
                fields
                    .get("filename")
                    .filter(|_| fields.contains_key("length"))
                    .ok_or("invalid_arguments")?
                    .clone(),
                Vec::new(),
            ));
            json!({"upload_url": format!("{}/files/0", room.url), "file_id": "F1"})
        }
        _ if fields
            .get("channel")
            .or(fields.get("channel_id"))
            .is_none_or(|channel| channel != channel_id(room)) =>
        {
            return Err("channel_not_found");
        }
        "files.completeUploadExternal" => {
            let file = Some(room.upload.take().ok_or("file_not_found")?);
            json!({"id": room.add(Post { file, thread, ..Post::default() })})
        }
        "chat.postMessage" => {
            // The bot hears its own messages too.
            let id = room.say(Post { thread, reply_to: thread, ..compose(fields)? });
            json!({"ts": ts(&room.posts[id])})
        }
        "chat.update" => {
            let (new, id) = (compose(fields)?, find(room, fields.get("ts"))?);
            let post = &mut room.posts[id];
            (post.text, post.markup, post.buttons) = (new.text, new.markup, new.buttons);
            json!({})
        }
        "reactions.add" => {
            let id = find(room, fields.get("timestamp"))?;
            if room.posts[id].reactions.contains(&fields["name"]) {
                return Ok(json!({"ok": false, "error": "already_reacted"}));
            }
            room.posts[id].reactions.push(fields["name"].clone());
            json!({})
        }
        "conversations.history" | "conversations.replies" => {
            let root = fields.get("ts").map(|root| find(room, Some(root))).transpose()?;
            let posts: Vec<_> = room.posts[1..]
                .iter()
                .rev()
                .filter(|post| post.thread == root && ts(post) > fields["oldest"])
                .collect();
            let from = fields.get("cursor").map_or(0, |cursor| cursor.parse().unwrap());
            let next =
                if posts.len() > from + PAGE { (from + PAGE).to_string() } else { String::new() };
            let page: Value =
                posts.iter().skip(from).take(PAGE).map(|post| message(room, post)).collect();
            json!({"messages": page, "response_metadata": {"next_cursor": next}})
        }
        _ => return Err("unknown_method"),
    })
}

fn has_token(headers: &HeaderMap, prefix: &str) -> bool {
    headers.get("authorization").is_some_and(|value| *value == format!("Bearer {prefix}{TOKEN}"))
}

async fn call(
    State(shared): State<Shared>,
    Path(method): Path<String>,
    headers: HeaderMap,
    Form(fields): Form<Fields>,
) -> Response {
    let room = &mut *shared.lock();
    let mut reply = json!({"ok": true});
    if let Some(status) = room.outage {
        return StatusCode::from_u16(status).unwrap().into_response();
    } else if room.revoked {
        reply = json!({"ok": false, "error": "token_revoked"});
    } else if !has_token(
        &headers,
        if method == "apps.connections.open" { "xapp-" } else { "xoxb-" },
    ) {
        reply = json!({"ok": false, "error": "invalid_auth"});
    } else if method == "chat.postMessage" && !room.admits() {
        return (StatusCode::TOO_MANY_REQUESTS, [("retry-after", "1")]).into_response();
    } else {
        let answer = answer(room, &method, &fields);
        json_patch::merge(
            &mut reply,
            &answer.unwrap_or_else(|why| json!({"ok": false, "error": room.refuse(why)})),
        );
    }
    Json(reply).into_response()
}

async fn file(
    State(shared): State<Shared>,
    Path(id): Path<usize>,
    headers: HeaderMap,
) -> Result<Vec<u8>, StatusCode> {
    shared.lock().posts[id]
        .file
        .clone()
        .filter(|_| has_token(&headers, "xoxb-"))
        .map(|(_, bytes)| bytes)
        .ok_or(StatusCode::FOUND)
}

async fn upload(State(shared): State<Shared>, body: Bytes) {
    shared.lock().upload.as_mut().unwrap().1 = body.into();
}

async fn socket(State(shared): State<Shared>, upgrade: WebSocketUpgrade) -> Response {
    upgrade.on_upgrade(async move |socket| _ = converse(&shared, socket).await)
}

fn envelope(room: &Room, serial: u64, news: &News) -> Value {
    let (kind, payload) = match news {
        News::Post(id) => {
            let mut event = message(room, &room.posts[*id]);
            event["channel"] = channel_id(room).into();
            ("events_api", json!({"event": event}))
        }
        News::Edit { post, before } => {
            let (mut now, post) = (message(room, &room.posts[*post]), &room.posts[*post]);
            let changed_at = ts(&Post { at: jiff::Timestamp::now(), ..Post::default() });
            now["edited"] = json!({"user": now["user"], "ts": changed_at});
            let event = json!({
                "type": "message", "subtype": "message_changed", "hidden": true, "channel": channel_id(room), "ts": changed_at,
                "message": now, "previous_message": message(room, &Post { text: before.clone(), ..post.clone() }),
            });
            ("events_api", json!({"event": event}))
        }
        News::Raw(event) => ("events_api", json!({"event": event})),
        News::Press { from, post, data } => (
            "interactive",
            json!({
                "type": "block_actions", "user": {"id": format!("U{from}"), "username": "Pat <b>"}, "channel": {"id": channel_id(room)},
                "message": message(room, &room.posts[*post]), "actions": [{"value": data, "action_ts": format!("1.{serial}")}],
            }),
        ),
    };
    json!({"envelope_id": serial.to_string(), "type": kind, "payload": payload})
}

/// No message is sent again on a later connection: only the history has it.
async fn converse(shared: &Shared, mut socket: WebSocket) -> Option<()> {
    shared.lock().news.clear();
    let hello = json!({"type": "hello", "num_connections": 1 + shared.lock().other_connections});
    let (mut sent, mut due) = (0, vec![hello]);
    loop {
        for envelope in due.drain(..) {
            socket.send(Message::text(envelope.to_string())).await.ok()?;
        }
        let frame = tokio::time::timeout(Duration::from_millis(2), socket.recv()).await.ok();
        let room = &mut *shared.lock();
        if let Some(Message::Text(text)) =
            frame.map_or(Some(None), |frame| frame?.ok().map(Some))?
        {
            let acknowledged = serde_json::from_str::<Value>(&text).unwrap()["envelope_id"]
                .as_str()?
                .parse::<u64>()
                .ok()?;
            room.news.retain(|(serial, _)| *serial != acknowledged);
        }
        (room.outage.is_none() && !room.revoked).then_some(())?;
        due.extend(
            std::mem::take(&mut room.refresh)
                .then(|| json!({"type": "disconnect", "reason": "refresh_requested"})),
        );
        due.extend(
            room.news
                .iter()
                .filter(|(serial, _)| *serial > sent)
                .map(|(serial, news)| envelope(room, *serial, news)),
        );
        sent = room.serial;
    }
}
