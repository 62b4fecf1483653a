//! Reading what a Slack message holds: its text, files, pasted tables and forwarded messages.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::Value;

use super::string_of;
use crate::chat::Attachment;
use crate::chat::content::{Content, items, markdown_table};

static ANGLED: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"<([^<>|]*)(?:\|([^<>]*))?>").unwrap());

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

/// `text` is the message's own text, without a leading mention of the bot.
pub fn read(message: &Value, text: &str) -> Content {
    let mut content = Content { text: as_typed(text), ..Content::default() };
    add_blocks(&message["blocks"], &mut content);
    for attachment in items(&message["attachments"]) {
        let is_preview = ["from_url", "original_url", "app_unfurl_url", "is_msg_unfurl"]
            .iter()
            .any(|field| attachment.get(field).is_some());
        if attachment["is_share"] == true
            || (attachment["is_msg_unfurl"] == true && text.is_empty())
        {
            add_forward(attachment, &mut content);
        } else if is_preview {
            // The text has the link, and the preview's words are not the user's.
        } else if attachment["blocks"].is_array() {
            add_blocks(&attachment["blocks"], &mut content);
        } else {
            content.omit("an attachment of this kind");
        }
    }
    items(&message["files"]).for_each(|file| add_file(file, &mut content));
    content
}

fn add_forward(forward: &Value, content: &mut Content) {
    let Content { text, files, omissions } = read(forward, &string_of(&forward["text"]));
    let is_empty = text.is_empty() && files.is_empty() && omissions.is_empty();
    content.files.extend(files);
    content.omissions.extend(omissions);
    if is_empty {
        content.omit("this forwarded message");
    } else if !text.is_empty() {
        let author = forward["author_name"].as_str().or(forward["author_subname"].as_str());
        content.add_forward(author, &text);
    }
}

fn add_blocks(blocks: &Value, content: &mut Content) {
    for block in items(blocks) {
        match block["type"].as_str().unwrap_or("nameless") {
            // The message's `text` has the same words.
            "rich_text" => {}
            "table" => {
                let row = |row| items(row).map(cell_text).collect();
                let rows: Vec<_> = items(&block["rows"]).map(row).collect();
                content.add_paragraph(&markdown_table(&rows));
            }
            kind => drop(content.omit_block(kind)),
        }
    }
}

/// The words of a table's cell, which is raw text, a number, or a tree of rich text.
fn cell_text(element: &Value) -> String {
    let field = |name: &str| element[name].as_str();
    match (field("text"), field("url")) {
        (Some(text), Some(url)) if text != url => format!("{text} ({url})"),
        (Some(text), _) | (_, Some(text)) => text.to_owned(),
        _ if let Some(emoji) = field("name") => format!(":{emoji}:"),
        _ if let Some(user) = field("user_id").or(field("usergroup_id")) => format!("@{user}"),
        _ if let Some(channel) = field("channel_id") => format!("#{channel}"),
        _ if element["value"].is_number() => element["value"].to_string(),
        _ => {
            // The children of these two are whole lines.
            let has_lines = matches!(field("type"), Some("rich_text" | "rich_text_list"));
            let parts: Vec<_> = items(&element["elements"]).map(cell_text).collect();
            parts.join(if has_lines { "\n" } else { "" })
        }
    }
}

fn add_file(file: &Value, content: &mut Content) {
    let name = file["name"].as_str().or(file["title"].as_str()).unwrap_or("file");
    let is_external = file["is_external"] == true || file["mode"] == "external";
    let link = ["external_url", "url_private", "permalink"].iter().find_map(|at| file[at].as_str());
    match (file["url_private_download"].as_str().filter(|_| !is_external), link) {
        (Some(url), _) => content.files.push(Attachment {
            handle: url.to_owned(),
            name: name.to_owned(),
            bytes: file["size"].as_u64(),
        }),
        // A file in Google Drive or Dropbox, for example.
        (None, Some(link)) => content.add_paragraph(&format!("Linked file: {name} ({link})")),
        (None, None) => content.omit("a file for which Slack gives no address"),
    }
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
