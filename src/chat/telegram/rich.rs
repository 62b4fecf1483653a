//! Turns a rich message into Markdown. A message with a list or a table has no `text`, and only
//! `rich_message.blocks`. `serde_json` limits how deeply the blocks can nest.

use serde_json::Value;

use super::entities::marks;
use super::message::add_files;
use crate::chat::content::{Content, items, markdown_table};

/// Returns the Markdown. The blocks' files, and what cannot be read, are added to `content`.
pub fn markdown(blocks: &Value, content: &mut Content) -> String {
    join_blocks(blocks, "\n\n", content)
}

fn join_blocks(blocks: &Value, separator: &str, content: &mut Content) -> String {
    join(items(blocks).map(|one| block(one, content)), separator)
}

fn join(texts: impl IntoIterator<Item = String>, separator: &str) -> String {
    texts.into_iter().filter(|text| !text.is_empty()).collect::<Vec<_>>().join(separator)
}

fn block(block: &Value, content: &mut Content) -> String {
    let quote = |text: String| format!("> {}", text.replace('\n', "\n> "));
    let body = match block["type"].as_str().unwrap_or("nameless") {
        "paragraph" | "footer" | "anchor" => inline(&block["text"], content),
        "pre" | "mathematical_expression" => inline(block, content),
        "heading" => {
            let level = block["size"].as_u64().unwrap_or(1).clamp(1, 6) as usize;
            format!("{} {}", "#".repeat(level), inline(&block["text"], content))
        }
        "divider" => "---".to_owned(),
        "list" => join(items(&block["items"]).map(|item| list_item(item, content)), "\n"),
        "blockquote" => quote(markdown(&block["blocks"], content)),
        "pullquote" => quote(inline(&block["text"], content)),
        "table" => {
            let mut row = |row| items(row).map(|cell| inline(&cell["text"], content)).collect();
            markdown_table(&items(&block["cells"]).map(&mut row).collect::<Vec<_>>())
        }
        "details" | "collage" | "slideshow" => {
            join([inline(&block["summary"], content), markdown(&block["blocks"], content)], "\n\n")
        }
        _ if add_files(block, content) => String::new(),
        kind => {
            let marker = format!("[{}, which ackmux cannot read]", content.omit_block(kind));
            join(
                [marker, inline(&block["text"], content), markdown(&block["blocks"], content)],
                "\n",
            )
        }
    };
    let credit = |owner: &Value| owner.get("credit").cloned().unwrap_or_default();
    let below = [&block["caption"], &credit(&block["caption"]), &credit(block)];
    join([body].into_iter().chain(below.map(|text| inline(text, content))), "\n")
}

fn list_item(item: &Value, content: &mut Content) -> String {
    let marker = match (item["label"].as_str(), item["value"].as_i64()) {
        (Some(label), Some(_)) => format!("{label} "),
        (None, Some(number)) => format!("{number}. "),
        (_, None) => "- ".to_owned(),
    };
    let checkbox = match (item["has_checkbox"] == true, item["is_checked"] == true) {
        (_, true) => "[x] ",
        (true, false) => "[ ] ",
        (false, false) => "",
    };
    let indent = format!("\n{}", " ".repeat(marker.chars().count()));
    format!(
        "{marker}{checkbox}{}",
        join_blocks(&item["blocks"], "\n", content).replace('\n', &indent)
    )
}

/// A rich text is a string, a list of rich texts, or a style around a rich text.
fn inline(text: &Value, content: &mut Content) -> String {
    match text {
        Value::String(text) => text.clone(),
        Value::Array(parts) => parts.iter().map(|part| inline(part, content)).collect(),
        Value::Object(fields) => {
            if let Some(formula) = text["expression"].as_str() {
                return format!("${formula}$");
            }
            let Some(inner) = fields.get("text").or(fields.get("alternative_text")) else {
                if let Some(kind) = text["type"].as_str().filter(|kind| *kind != "anchor") {
                    content.omit_block(kind);
                }
                return String::new();
            };
            let inner = inline(inner, content);
            let (before, after) = marks(text).filter(|_| text["url"] != *inner).unwrap_or_default();
            format!("{before}{inner}{after}")
        }
        _ => String::new(),
    }
}
