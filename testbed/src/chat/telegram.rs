//! The Bot API.

use std::sync::LazyLock;
use std::time::{Duration, Instant};

use axum::extract::{Multipart, Path, State};
use axum::http::StatusCode;
use axum::routing::{get, post};
use axum::{Json, Router};
use regex::Regex;
use serde_json::{Value, json};

use super::Shared;
use super::room::{ME, News, Post, Room, TOKEN};

const REACTIONS: [&str; 5] = ["👀", "👍", "👎", "👌", "🤔"];
const ANOTHER_POLL: &str = "Conflict: terminated by other getUpdates request; make sure that only one bot instance is running";

type Reply = (StatusCode, Json<Value>);

pub fn router() -> Router<Shared> {
    Router::new()
        .route("/{bot}/{method}", post(call))
        .route("/{bot}/sendDocument", post(document))
        .route("/file/{bot}/documents/{id}", get(file))
}

fn failure(status: u16, description: &str) -> Reply {
    let parameters = if status == 429 { json!({"retry_after": 1}) } else { json!({}) };
    (
        status.try_into().unwrap(),
        Json(
            json!({"ok": false, "error_code": status, "description": description, "parameters": parameters}),
        ),
    )
}

fn success(result: Value) -> Reply {
    (StatusCode::OK, Json(json!({"ok": true, "result": result})))
}

fn gate(room: &Room, bot: &str, method: &str) -> Option<Reply> {
    match room.outage {
        _ if room.revoked || bot != format!("bot{TOKEN}") => Some(failure(401, "Unauthorized")),
        Some(409) if method != "getUpdates" => None,
        status => status.map(|status| failure(status, &format!("Trouble with {bot}"))),
    }
}

fn chat(room: &Room) -> Value {
    match room.group {
        true => json!({"id": -1_001_234_567_890_i64, "type": "supergroup"}),
        false => json!({"id": ME, "type": "private"}),
    }
}

fn message(room: &Room, post: &Post) -> Value {
    let mut message = json!({
        "message_id": post.id, "date": post.at.as_second(), "chat": chat(room),
        "from": {"id": post.from.unwrap_or(1), "first_name": "Pat <b>", "is_bot": post.from.is_none()},
    });
    if let Some(topic) = post.thread {
        (message["message_thread_id"], message["is_topic_message"]) = (topic.into(), true.into());
    }
    let file = json!({"file_id": post.id.to_string(), "file_name": post.file.as_ref().map(|(name, _)| name)});
    match &post.file {
        Some((name, _)) if name.ends_with(".jpg") => {
            message["photo"] = json!([{"file_id": "thumbnail"}, {"file_id": file["file_id"]}])
        }
        Some(_) => message["document"] = file,
        None => {}
    }
    if !post.text.is_empty() {
        message[if post.file.is_some() { "caption" } else { "text" }] = post.text.clone().into();
    }
    if post.album {
        message["media_group_id"] = "1".into();
    }
    post.fields.iter().for_each(|fields| json_patch::merge(&mut message, fields));
    message
}

/// The text that shows.
fn parse(html: &str) -> Result<String, &'static str> {
    static TOKENS: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"<(/?)(b|i|s|pre|code|a)(?: href="[^"<>]+"| class="language-\w+")?>|&(lt|gt|amp|quot);|[^<>&]+|(?s:.)"#).unwrap()
    });
    let (mut text, mut open, mut entities) = (String::new(), Vec::new(), 0);
    for token in TOKENS.captures_iter(html) {
        match (token.get(2).map(|tag| tag.as_str()), token.get(3).map(|name| name.as_str())) {
            (Some(tag), _)
                if token[1].is_empty()
                    && (open.contains(&"code")
                        || (tag == "code" && open.iter().any(|open| *open != "pre"))) =>
            {
                return Err("code is nested");
            }
            (Some(tag), _) if token[1].is_empty() => open.push(tag),
            (Some(tag), _) if open.pop() == Some(tag) => entities += 1,
            (_, Some(name)) => text.push(match name {
                "lt" => '<',
                "gt" => '>',
                "amp" => '&',
                _ => '"',
            }),
            (None, None) if !token[0].starts_with(['<', '>', '&']) => text += &token[0],
            _ => return Err("can't parse entities"),
        }
    }
    match text.encode_utf16().count() {
        _ if !open.is_empty() || entities > 100 => Err("can't parse entities"),
        _ if text.trim().is_empty() => Err("message text is empty"),
        4_097.. => Err("message is too long"),
        _ => Ok(text),
    }
}

fn number(value: &Value) -> Option<usize> {
    value.as_u64().map(|number| number as usize)
}

fn compose(fields: &Value) -> Result<Post, &'static str> {
    let markup = fields["text"]
        .as_str()
        .filter(|_| fields["parse_mode"] == "HTML")
        .ok_or("there is no HTML")?;
    let keys = fields["reply_markup"]["inline_keyboard"]
        .as_array()
        .into_iter()
        .flatten()
        .flat_map(|row| row.as_array().unwrap());
    let buttons: Vec<(String, String)> = keys
        .map(|key| {
            (key["text"].as_str().unwrap().into(), key["callback_data"].as_str().unwrap().into())
        })
        .collect();
    if buttons.iter().any(|(_, data)| !(1..=64).contains(&data.len())) {
        return Err("BUTTON_DATA_INVALID");
    }
    let (thread, reply_to) =
        (number(&fields["message_thread_id"]), number(&fields["reply_parameters"]["message_id"]));
    Ok(Post {
        text: parse(markup)?,
        markup: markup.into(),
        buttons,
        thread,
        reply_to,
        ..Post::default()
    })
}

fn answer(room: &mut Room, method: &str, fields: &Value) -> Result<Value, &'static str> {
    let id = number(&fields["message_id"]).unwrap_or(0);
    Ok(match method {
        "getMe" => json!({"id": 1, "username": "OurBot"}),
        "getWebhookInfo" => json!({"url": ""}),
        "getFile" => {
            json!({"file_path": format!("documents/{}", fields["file_id"].as_str().ok_or("there is no file_id")?)})
        }
        "answerCallbackQuery" => true.into(),
        _ if fields["chat_id"] != chat(room)["id"] => return Err("chat not found"),
        "sendMessage" => json!({"message_id": room.add(compose(fields)?)}),
        "editMessageText" => {
            let (new, post) = (compose(fields)?, &mut room.posts[id]);
            (post.text, post.markup, post.buttons) = (new.text, new.markup, new.buttons);
            true.into()
        }
        "setMessageReaction" => {
            let emoji = fields["reaction"][0]["emoji"]
                .as_str()
                .filter(|emoji| REACTIONS.contains(emoji))
                .ok_or("REACTION_INVALID")?;
            room.posts[id].reactions.push(emoji.into());
            room.posts[id].reactions.dedup();
            true.into()
        }
        "sendChatAction" => {
            room.typing += 1;
            true.into()
        }
        _ => return Err("there is no such method"),
    })
}

async fn call(
    State(shared): State<Shared>,
    Path((bot, method)): Path<(String, String)>,
    Json(fields): Json<Value>,
) -> Reply {
    let deadline = Instant::now() + Duration::from_secs(fields["timeout"].as_u64().unwrap_or(0));
    let poll = {
        let mut room = shared.lock();
        room.polls += u64::from(method == "getUpdates");
        room.polls
    };
    loop {
        {
            let room = &mut *shared.lock();
            if let Some(failure) = gate(room, &bot, &method) {
                return failure;
            } else if method == "sendMessage" && !room.admits() {
                return failure(429, "Too Many Requests");
            } else if method != "getUpdates" {
                return answer(room, &method, &fields)
                    .map_or_else(|why| failure(400, &room.refuse(why)), success);
            } else if room.polls != poll {
                return failure(409, ANOTHER_POLL);
            }
            let wants_edits = fields["allowed_updates"]
                .as_array()
                .is_none_or(|kinds| kinds.contains(&"edited_message".into()));
            room.news.retain(|(serial, news)| {
                Some(*serial) >= fields["offset"].as_u64()
                    && (wants_edits || !matches!(news, News::Edit { .. }))
            });
            let update = |(serial, news): &(u64, News)| match news {
                News::Post(id) => {
                    json!({"update_id": serial, "message": message(room, &room.posts[*id])})
                }
                News::Edit { post, .. } => {
                    let mut message = message(room, &room.posts[*post]);
                    message["edit_date"] = jiff::Timestamp::now().as_second().into();
                    json!({"update_id": serial, "edited_message": message})
                }
                News::Raw(update) => {
                    let mut update = update.clone();
                    update["update_id"] = json!(serial);
                    update
                }
                News::Press { from, post, data } => json!({"update_id": serial, "callback_query": {
                    "id": serial.to_string(), "from": {"id": from, "first_name": "Pat <b>"}, "message": message(room, &room.posts[*post]), "data": data,
                }}),
            };
            if !room.news.is_empty() || Instant::now() >= deadline {
                return success(room.news.iter().take(100).map(update).collect());
            }
        }
        tokio::time::sleep(Duration::from_millis(2)).await;
    }
}

async fn document(
    State(shared): State<Shared>,
    Path(bot): Path<String>,
    mut form: Multipart,
) -> Reply {
    let mut post = Post::default();
    while let Some(field) = form.next_field().await.unwrap() {
        match (field.name().unwrap().to_owned(), field.file_name().map(str::to_owned)) {
            (_, Some(name)) => post.file = Some((name, field.bytes().await.unwrap().into())),
            (name, _) if name == "message_thread_id" => {
                post.thread = field.text().await.unwrap().parse().ok()
            }
            _ => {}
        }
    }
    let room = &mut *shared.lock();
    gate(room, &bot, "").unwrap_or_else(|| success(json!({"message_id": room.add(post)})))
}

async fn file(
    State(shared): State<Shared>,
    Path((bot, id)): Path<(String, usize)>,
) -> Result<Vec<u8>, Reply> {
    let room = shared.lock();
    let failure = gate(&room, &bot, "").or(room.files_down.then(|| failure(502, "Bad Gateway")));
    failure.map_or_else(|| Ok(room.posts[id].file.clone().unwrap().1), Err)
}
