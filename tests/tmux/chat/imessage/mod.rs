//! What only iMessage has, against a database with Messages' schema and a stand-in `osascript`.

mod reading;
mod sending;
mod setup;

use testbed::chat::chat_db::Row;
use testbed::chat::imessage::handle;
use testbed::chat::{Chat, Kind, ME};
use testbed::rig::{Rig, StandIn};

fn bound(rig: &Rig) -> (Chat, StandIn<'_>) {
    super::bound(rig, Kind::Imessage, "")
}

/// Makes ackmux wait only a second for a row, for the tests in which a row never comes.
fn shorten_timeout(rig: &Rig) {
    let settings = std::fs::read_to_string(rig.home.join("config.toml")).unwrap();
    rig.configure("config.toml", &settings.replace("[imessage]", "[imessage]\ntimeout = '1s'"));
    rig.json(0, &["daemon", "stop"]);
    rig.json(0, &["daemon", "start"]);
}

/// A message from the allowed user.
fn from_me(text: &str) -> Row {
    Row { handle: handle(ME), text: Some(text.to_owned()), ..Row::default() }
}

/// The texts of ackmux's posts since the chat was bound, apart from answers and receipts.
fn remarks(chat: &Chat) -> Vec<String> {
    let texts = chat.posted("").into_iter().skip(1).map(|post| post.text);
    texts.filter(|text| !text.starts_with("heard: ") && !text.starts_with('✓')).collect()
}
