//! Parses Markdown into a tree that has only harmless elements.

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag};
use serde::Serialize;
use url::Url;
use utoipa::ToSchema;

use crate::model::string_enum;

/// Elements below this depth are dropped and their text is kept, because each level of a tree takes
/// stack space in the daemon and in the browser.
const MAX_DEPTH: usize = 24;

string_enum! {
    pub enum ElementKind {
        Paragraph, Heading, Quote, CodeBlock, List, OrderedList, Item, Table, TableHead, Row, Cell,
        Emphasis, Strong, Strikethrough, Code, Link, Rule, LineBreak,
    }
}

#[derive(Debug, PartialEq, Serialize, ToSchema)]
#[serde(untagged)]
#[schema(as = MarkdownNode)]
pub enum Node {
    Text(String),
    Element(Element),
}

#[derive(Debug, PartialEq, Serialize, ToSchema)]
#[schema(as = MarkdownElement)]
pub struct Element {
    kind: ElementKind,
    /// A link's address, a code block's language, a heading's level or a list's first number.
    #[serde(skip_serializing_if = "Option::is_none")]
    value: Option<String>,
    #[schema(no_recursion)]
    children: Vec<Node>,
}

impl Element {
    fn new(kind: ElementKind, value: Option<String>) -> Self {
        Self { kind, value, children: Vec::new() }
    }

    /// Returns `None` for a tag of which only the content is kept.
    fn for_tag(tag: Tag) -> Option<Self> {
        let (kind, value) = match tag {
            Tag::Paragraph => (ElementKind::Paragraph, None),
            Tag::Heading { level, .. } => (ElementKind::Heading, Some((level as u8).to_string())),
            Tag::BlockQuote(_) => (ElementKind::Quote, None),
            Tag::CodeBlock(CodeBlockKind::Fenced(info)) => {
                (ElementKind::CodeBlock, info.split([' ', ',']).next().map(str::to_owned))
            }
            Tag::CodeBlock(CodeBlockKind::Indented) | Tag::HtmlBlock => {
                (ElementKind::CodeBlock, None)
            }
            Tag::List(None) => (ElementKind::List, None),
            Tag::List(Some(first)) => (ElementKind::OrderedList, Some(first.to_string())),
            Tag::Item => (ElementKind::Item, None),
            Tag::Table(_) => (ElementKind::Table, None),
            Tag::TableHead => (ElementKind::TableHead, None),
            Tag::TableRow => (ElementKind::Row, None),
            Tag::TableCell => (ElementKind::Cell, None),
            Tag::Emphasis => (ElementKind::Emphasis, None),
            Tag::Strong => (ElementKind::Strong, None),
            Tag::Strikethrough => (ElementKind::Strikethrough, None),
            // A picture becomes a link. Loading it would let a model send data to any server.
            Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. } => {
                let url = Url::parse(&dest_url).ok();
                let url = url.filter(|url| matches!(url.scheme(), "http" | "https" | "mailto"))?;
                (ElementKind::Link, Some(url.into()))
            }
            _ => return None,
        };
        Some(Self::new(kind, value))
    }
}

/// HTML in `text` stays text.
pub fn markdown(text: &str) -> Vec<Node> {
    let options =
        Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_TASKLISTS;
    let (mut top, mut open) = (Vec::new(), Vec::<Element>::new());
    // For each open tag, whether it has an element in `open`.
    let mut has_element = Vec::new();
    for event in Parser::new_ext(text, options) {
        let node = match event {
            Event::Start(tag) => {
                let element = Element::for_tag(tag).filter(|_| open.len() < MAX_DEPTH);
                has_element.push(element.is_some());
                open.extend(element);
                continue;
            }
            Event::End(_) => {
                let closes_element = has_element.pop() == Some(true);
                let Some(element) = open.pop_if(|_| closes_element) else { continue };
                Node::Element(element)
            }
            Event::Text(text) | Event::Html(text) | Event::InlineHtml(text) => {
                Node::Text(text.into_string())
            }
            Event::Code(code) => Node::Element(Element {
                children: vec![Node::Text(code.into_string())],
                ..Element::new(ElementKind::Code, None)
            }),
            // Agents show each of their lines as a line in the terminal, so the page does too.
            Event::SoftBreak | Event::HardBreak => {
                Node::Element(Element::new(ElementKind::LineBreak, None))
            }
            Event::Rule => Node::Element(Element::new(ElementKind::Rule, None)),
            Event::TaskListMarker(is_done) => Node::Text(if is_done { "☑ " } else { "☐ " }.into()),
            _ => continue,
        };
        let siblings = open.last_mut().map_or(&mut top, |parent| &mut parent.children);
        match (siblings.last_mut(), node) {
            (Some(Node::Text(before)), Node::Text(text)) => before.push_str(&text),
            (_, node) => siblings.push(node),
        }
    }
    top
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn first_block(text: &str) -> Value {
        json!(markdown(text))[0].take()
    }

    #[test]
    fn html_stays_text() {
        let inline = "a <img src=x onerror=alert(1)> b";
        assert_eq!(first_block(inline), json!({"kind": "paragraph", "children": [inline]}));
        let block = "<script>alert(1)</script>";
        assert_eq!(first_block(block), json!({"kind": "code_block", "children": [block]}));
    }

    #[test]
    fn a_link_leads_only_to_the_web_or_to_mail_and_a_picture_is_a_link() {
        let text = "[a](javascript:alert(1))[b](JaVa&#9;Script:x)[c](data:text/html,x)[d](/v1/x)![e](https://x.example/e.png)";
        let link = json!({"kind": "link", "value": "https://x.example/e.png", "children": ["e"]});
        assert_eq!(first_block(text)["children"], json!(["abcd", link]));
    }

    #[test]
    fn a_code_block_keeps_its_language_with_any_line_ending() {
        let expected = json!({"kind": "code_block", "value": "rust", "children": ["a\nb\n"]});
        assert_eq!(first_block("```rust,ignore\na\nb\n```"), expected);
        assert_eq!(first_block("```rust\r\na\r\nb\r\n```\r\n"), expected);
    }

    #[test]
    fn deep_nesting_is_flattened_and_keeps_its_text() {
        let tree =
            serde_json::to_string(&markdown(&format!("{}end", ">".repeat(100_000)))).unwrap();
        assert_eq!(tree.matches("quote").count(), MAX_DEPTH);
        assert!(tree.contains("\"end\""));
    }
}
