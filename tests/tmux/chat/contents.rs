//! What a message can hold besides plain text. Each part reaches the agent, or else its sender is
//! told that it did not.

use serde_json::{Value, json};
use testbed::chat::{Chat, Kind, ME, News};
use testbed::rig::{Rig, StandIn};

use super::{ask, assert_each_contains, bound};

/// Sends the messages. Returns the prompts that they made, and each reply that was not an answer.
fn send(chat: &Chat, agent: &StandIn, messages: &[(&str, Value)]) -> (Vec<String>, Vec<String>) {
    messages.iter().for_each(|(text, fields)| _ = chat.say_with(text, fields.clone()));
    ask(chat, "last");
    let mut prompts = agent.prompts();
    prompts.pop();
    let posts = chat.posted("").into_iter().skip(1).map(|post| post.text);
    (prompts, posts.filter(|text| !text.starts_with("heard: ")).collect())
}

#[test]
fn telegram_s_formatting_is_turned_back_into_what_was_typed() {
    let rig = Rig::default();
    let (chat, agent) = bound(&rig, Kind::Telegram, "");
    let entity = |kind, offset, length| json!({"type": kind, "offset": offset, "length": length});
    let link = json!({"type": "text_link", "offset": 4, "length": 4, "url": "https://a.example/"});
    let marked = json!({"entities": [entity("bold", 4_090, 6)]});
    let long = "x".repeat(4_096);
    let (prompts, replies) = send(
        &chat,
        &agent,
        &[
            ("🚀 init.py", json!({"entities": [entity("italic", 3, 4)]})),
            ("a  b  c", json!({"entities": [entity("spoiler", 2, 3), entity("new_kind", 0, 1)]})),
            ("see this", json!({"entities": [link], "new_field": {"a": [1]}})),
            ("", json!({"caption": "ls", "caption_entities": [entity("code", 0, 2)]})),
            (&long, marked),
            ("rest", json!({})),
        ],
    );
    let joined = format!("{}**xxxxxx**rest", &long[6..]);
    assert_eq!(
        prompts,
        ["🚀 __init__.py", "a || b || c", "see [this](https://a.example/)", "`ls`", &joined]
    );
    assert_eq!(replies, [""; 0]);
}

#[test]
fn telegram_s_rich_message_arrives_as_markdown() {
    let rig = Rig::default();
    let (chat, agent) = bound(&rig, Kind::Telegram, "");
    let paragraph = |text: Value| json!({"type": "paragraph", "text": text});
    let inner =
        json!({"type": "list", "items": [{"label": "•", "blocks": [paragraph("b".into())]}]});
    let blocks = json!([
        paragraph(json!(["fix ", {"type": "code", "text": "a.rs"}])),
        {"type": "list", "items": [{"label": "1.", "value": 1, "blocks": [paragraph("a".into()), inner]}]},
        {"type": "table", "cells": [[{"text": "x"}, {"text": "y|z"}], [{"text": "1"}, {}]]},
        {"type": "hologram", "depth": 3},
    ]);
    let (prompts, replies) =
        send(&chat, &agent, &[("", json!({"rich_message": {"blocks": blocks}}))]);
    let table = "| x | y\\|z |\n| --- | --- |\n| 1 |  |";
    assert_eq!(
        prompts,
        [format!(
            "fix `a.rs`\n\n1. a\n   - b\n\n{table}\n\n[a hologram block, which ackmux cannot read]"
        )]
    );
    assert_each_contains(&replies, &["cannot read a hologram block"]);
}

#[test]
fn what_ackmux_cannot_read_from_telegram_is_answered() {
    let rig = Rig::default();
    let (chat, agent) = bound(&rig, Kind::Telegram, "");
    chat.room().announce(News::Raw(json!({"new_kind_of_update": {"from": {"id": ME}}})));
    let place = json!({"latitude": 1.0, "longitude": 2.0});
    let origin = json!({"type": "hidden_user", "sender_user_name": "Sam", "date": 1});
    let (prompts, replies) = send(
        &chat,
        &agent,
        &[
            ("", json!({"sticker": {"file_id": "1"}})),
            ("", json!({"poll": {"question": "Ship?"}})),
            ("", json!({"location": place, "venue": {"location": place}})),
            ("", json!({"contact": {"phone_number": "1"}})),
            ("", json!({"hologram": {}})),
            ("", json!({"document": "in a new form"})),
            ("", json!({"pinned_message": {"message_id": 1}})),
            ("roll", json!({"dice": {"value": 6}})),
            ("/stop", json!({"forward_origin": origin})),
            ("why?", json!({"quote": {"text": "it panicked", "position": 0}})),
            ("/home@robot is full", json!({})),
        ],
    );
    assert_each_contains(
        &prompts,
        &["roll", "\nFrom Sam:\n/stop\n</data-", "it panicked", "is full"],
    );
    assert_each_contains(
        &replies,
        &["a sticker", "a poll", "a location", "a contact", "this kind of", "a file", "a dice"],
    );
    assert!(replies[0].starts_with("Not delivered") && !replies[6].starts_with("Not delivered"));
}

#[test]
fn slack_s_forwards_tables_and_linked_files_reach_the_agent() {
    let rig = Rig::default();
    let (chat, agent) = bound(&rig, Kind::Slack, "");
    let bold = json!({"type": "text", "text": "b", "style": {"bold": true}});
    let rich = json!({"type": "rich_text", "elements": [{"type": "rich_text_section", "elements": [bold]}]});
    let table = json!({"type": "table", "rows": [[{"type": "raw_text", "text": "a"}, rich]]});
    let file = Some(("log".into(), b"a log".into()));
    let original =
        chat.room().add(testbed::chat::Post { from: Some(7), file, ..Default::default() });
    let log =
        json!({"name": "log", "url_private_download": format!("{}/files/{original}", chat.url)});
    let forward = json!({"is_share": true, "author_name": "Sam", "text": "panic in &lt;a.rs&gt;", "files": [log]});
    let unfurled = json!({"from_url": "https://a.example/", "title": "A", "text": "Buy now"});
    let drive = json!({"mode": "external", "is_external": true, "name": "Spec", "url_private": "https://docs.example/1"});
    let (prompts, replies) = send(
        &chat,
        &agent,
        &[
            ("fix this", json!({"attachments": [forward]})),
            ("which?", json!({"attachments": [{"blocks": [table]}, unfurled], "new_field": 1})),
            ("see the spec", json!({"subtype": "file_share", "files": [drive]})),
            ("waves", json!({"subtype": "me_message"})),
        ],
    );
    assert_eq!(prompts.len(), 4, "{prompts:#?}");
    assert!(prompts[0].starts_with("fix this\n\nThe forwarded message is between"), "{prompts:#?}");
    assert!(prompts[0].contains("\nFrom Sam:\npanic in <a.rs>\n</data-"), "{prompts:#?}");
    let path = prompts[0].rsplit_once("Attached file: ").unwrap().1;
    assert_eq!(std::fs::read_to_string(path).unwrap(), "a log");
    let linked = "see the spec\n\nLinked file: Spec (https://docs.example/1)";
    assert_eq!(prompts[1..], ["which?\n\n| a | b |\n| --- | --- |", linked, "waves"]);
    assert_eq!(replies, [""; 0]);
}

#[test]
fn what_ackmux_cannot_read_from_slack_is_answered() {
    let rig = Rig::default();
    let (chat, agent) = bound(&rig, Kind::Slack, "");
    let earlier = chat.room().posts[1].at;
    let ts = format!("{}.{:06}", earlier.as_second(), earlier.subsec_microsecond());
    let mine = json!({"type": "message", "user": chat.user(ME), "ts": ts, "text": "!use api"});
    for event in [
        json!({"type": "new_kind_of_event"}),
        // Slack reports a link's preview as a change of the message.
        json!({"type": "message", "subtype": "message_changed", "channel": "D1", "ts": "2.000001", "message": mine, "previous_message": mine}),
        json!({"type": "message", "subtype": "message_deleted", "channel": "D1", "ts": "2.000002", "deleted_ts": ts, "previous_message": mine}),
    ] {
        chat.room().announce(News::Raw(event));
    }
    let (prompts, replies) = send(
        &chat,
        &agent,
        &[
            ("has joined", json!({"subtype": "channel_join"})),
            ("!stop", json!({"subtype": "hologram"})),
            ("!stop", json!({"bot_id": "B2", "app_id": "A2"})),
            ("look", json!({"files": [{"id": "F1", "file_access": "check_file_info"}]})),
            ("watch", json!({"blocks": [{"type": "rich_text"}, {"type": "video"}]})),
        ],
    );
    assert_eq!(prompts, ["look", "watch"]);
    assert_each_contains(&replies, &["Deleting", "hologram", "an app", "a file", "a video block"]);
}

#[test]
fn slack_messages_that_are_too_old_after_an_outage_are_answered_once() {
    let rig = Rig::default();
    let (chat, agent) = bound(&rig, Kind::Slack, "");
    rig.json(0, &["daemon", "stop"]);
    let ago = |hours| jiff::Timestamp::now() - jiff::SignedDuration::from_hours(hours);
    let position = json!({"began": ago(100), "heard_until": ago(72)}).to_string();
    let store = rusqlite::Connection::open(rig.home.join("state/store.db")).unwrap();
    assert_eq!(store.execute("UPDATE memos SET memo = ? WHERE key = 'history'", [position]), Ok(1));
    let say = |hours| {
        let text = format!("{hours} hours ago");
        chat.room().add(testbed::chat::Post {
            from: Some(ME),
            text,
            at: ago(hours),
            ..Default::default()
        })
    };
    let [_, stale, _] = [50, 30, 2].map(say);
    rig.json(0, &["daemon", "start"]);
    chat.await_post("heard: 2 hours ago");
    let told: Vec<_> = chat.posted("over a day").iter().map(|post| post.reply_to).collect();
    assert_eq!((told, agent.prompts()), (vec![Some(stale)], vec!["2 hours ago".to_owned()]));
}
