//! Parsing messages and button presses, from Slack's events or from a channel's history.

use jiff::Timestamp;
use serde_json::Value;

use super::{content, string_of};
use crate::chat::{ChatRef, Incoming, IncomingKind, Omission};
use crate::model::ChatUser;
use crate::model::text::one_line;

/// How the subtypes begin of the messages that Slack writes itself, in the name of a user who has
/// joined a channel, pinned a message or the like.
const SERVICE_SUBTYPES: [&str; 12] = [
    "channel_",
    "group_",
    "bot_",
    "pinned_item",
    "unpinned_item",
    "reminder_add",
    "huddle_thread",
    "sh_room_",
    "assistant_app_thread",
    "tabbed_canvas_",
    "message_replied",
    "tombstone",
];

/// Parses a message's `ts`, which is both its id and its time.
pub fn time(ts: &Value) -> Option<Timestamp> {
    Timestamp::from_microsecond(ts.as_str()?.replace('.', "").parse().ok()?).ok()
}

pub fn ts(time: Timestamp) -> String {
    format!("{}.{:06}", time.as_second(), time.subsec_microsecond())
}

fn chat_ref(channel: &str, message: &Value) -> ChatRef {
    // A thread's first message belongs to the channel, and not to the thread.
    let thread = message["thread_ts"].as_str().filter(|thread| message["ts"] != *thread);
    ChatRef { chat: channel.to_owned(), thread: thread.map(str::to_owned) }
}

/// Returns `None` for the bot's own message, and for one that Slack has written.
pub fn message(channel: &str, message: &Value, own_id: &str) -> Option<Incoming> {
    let refusal = match message["subtype"].as_str() {
        Some("message_changed" | "message_deleted") => return change(channel, message, own_id),
        Some(subtype) if SERVICE_SUBTYPES.iter().any(|start| subtype.starts_with(start)) => {
            return None;
        }
        _ if !message["bot_id"].is_null() => Some(Omission::Refused(
            "an app has posted this in your name, and ackmux takes only what you send yourself.",
        )),
        None | Some("file_share" | "thread_broadcast" | "me_message") => None,
        Some(subtype) => {
            Some(Omission::Unreadable(format!("a message of the kind {}", one_line(subtype, 40))))
        }
    };
    let user = message["user"].as_str().filter(|user| *user != own_id)?;
    let (text, mention) = (string_of(&message["text"]), format!("<@{own_id}>"));
    let direct = channel.starts_with('D') || text.contains(&mention);
    let content =
        content::read(message, text.strip_prefix(&mention).map_or(&text, str::trim_start));
    let (kind, omissions) = content.into_text(direct);
    let incoming = Incoming {
        key: format!("{channel}/{}", string_of(&message["ts"])),
        chat_ref: chat_ref(channel, message),
        message: string_of(&message["ts"]),
        user: ChatUser { id: user.to_owned(), name: user.to_owned() },
        at: time(&message["ts"])?,
        kind,
        omissions,
    };
    Some(match refusal {
        Some(refusal) => incoming.replaced_by(refusal),
        None => incoming,
    })
}

/// An edit or a deletion. Slack also reports a change when it adds a link's preview, and then the
/// text is the same.
fn change(channel: &str, event: &Value, own_id: &str) -> Option<Incoming> {
    let (before, after) = (&event["previous_message"], &event["message"]);
    let key = format!("change/{channel}/{}", event["ts"].as_str()?);
    // The first message of a thread is not removed, but becomes a tombstone.
    let incoming = if after.is_null() || after["subtype"] == "tombstone" {
        let deleted = message(channel, before, own_id)?.replaced_by(Omission::Deletion);
        // There is no message left to reply to.
        Incoming { message: String::new(), ..deleted }
    } else if after["edited"].is_object() && after["text"] != before["text"] {
        message(channel, after, own_id)?.replaced_by(Omission::Edit)
    } else {
        return None;
    };
    Some(Incoming { key, ..incoming })
}

pub fn press(payload: &Value) -> Option<Incoming> {
    let (action, user, channel) =
        (&payload["actions"][0], &payload["user"], payload["channel"]["id"].as_str()?);
    Some(Incoming {
        key: format!("press/{channel}/{}", action["action_ts"].as_str()?),
        chat_ref: chat_ref(channel, &payload["message"]),
        message: string_of(&payload["message"]["ts"]),
        user: ChatUser {
            id: user["id"].as_str()?.to_owned(),
            name: user["username"].as_str().or(user["id"].as_str())?.to_owned(),
        },
        at: Timestamp::now(),
        kind: IncomingKind::Press { data: action["value"].as_str()?.to_owned() },
        omissions: Vec::new(),
    })
}
