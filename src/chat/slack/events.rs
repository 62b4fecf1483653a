//! Parsing messages and button presses, from Slack's events or from a channel's history.

use std::sync::LazyLock;

use jiff::Timestamp;
use regex::{Captures, Regex};
use serde_json::Value;

use super::string_of;
use crate::chat::{Attachment, ChatRef, Incoming, IncomingKind};
use crate::model::ChatUser;

static ANGLED: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"<([^<>|]*)(?:\|([^<>]*))?>").unwrap());

/// Parses a message's `ts`, which is both its id and its time.
pub fn time(ts: &Value) -> Option<Timestamp> {
    Timestamp::from_microsecond(ts.as_str()?.replace('.', "").parse().ok()?).ok()
}

pub fn ts(time: Timestamp) -> String {
    format!("{}.{:06}", time.as_second(), time.subsec_microsecond())
}

/// Restores the text that the user typed, by undoing Slack's links and escapes.
fn as_typed(text: &str) -> String {
    let text = ANGLED.replace_all(text, |found: &Captures| {
        match (&found[1], found.get(2).map(|label| label.as_str())) {
            (target, Some(label)) if target.starts_with('#') => format!("#{label}"),
            (target, Some(label))
                if target
                    .split_once(':')
                    .is_none_or(|(_, rest)| rest.trim_start_matches('/') == label)
                    || target == label =>
            {
                label.to_owned()
            }
            (target, Some(label)) => format!("{label} ({target})"),
            (target, None) => {
                target.strip_prefix('!').map_or(target.to_owned(), |group| format!("@{group}"))
            }
        }
    });
    text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")
}

fn chat_ref(channel: &str, message: &Value) -> ChatRef {
    // A thread's first message belongs to the channel, and not to the thread.
    let thread = message["thread_ts"].as_str().filter(|thread| message["ts"] != *thread);
    ChatRef { chat: channel.to_owned(), thread: thread.map(str::to_owned) }
}

/// Returns `None` for a bot's message, and for edits, joins and similar events.
pub fn message(channel: &str, message: &Value, own_id: &str) -> Option<Incoming> {
    let said =
        matches!(message["subtype"].as_str(), None | Some("file_share" | "thread_broadcast"));
    let user = message["user"]
        .as_str()
        .filter(|user| said && message["bot_id"].is_null() && *user != own_id)?;
    let (text, mention) = (string_of(&message["text"]), format!("<@{own_id}>"));
    let attachment = |file: &Value| Attachment {
        handle: string_of(&file["url_private_download"]),
        name: string_of(&file["name"]),
        bytes: file["size"].as_u64(),
    };
    Some(Incoming {
        key: format!("{channel}/{}", string_of(&message["ts"])),
        chat_ref: chat_ref(channel, message),
        message: string_of(&message["ts"]),
        user: ChatUser { id: user.to_owned(), name: user.to_owned() },
        at: time(&message["ts"])?,
        kind: IncomingKind::Text {
            direct: channel.starts_with('D') || text.contains(&mention),
            text: as_typed(text.strip_prefix(&mention).map_or(&text, str::trim_start)),
            files: message["files"].as_array().into_iter().flatten().map(attachment).collect(),
            album: None,
        },
    })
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
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_comes_back_as_it_was_typed() {
        let sent = "a &lt;b&gt; &amp;amp; <http://main.rs|main.rs> <https://x.example/?a&amp;b> <https://y.example/docs|docs> <#C1|dev> <!here>";
        assert_eq!(
            as_typed(sent),
            "a <b> &amp; main.rs https://x.example/?a&b docs (https://y.example/docs) #dev @here"
        );
    }
}
