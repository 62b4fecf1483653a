//! Rendering spans as Telegram's HTML.

use std::sync::LazyLock;

use regex::Regex;

use crate::chat::markup::{Span, Style};

/// A mention is rendered as code, because Telegram would otherwise notify the user of that name.
static MENTION: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\B@[A-Za-z0-9_]+").unwrap());

fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}

pub fn render(spans: &[Span]) -> String {
    let render_span = |Span { text, style }: &Span| {
        let (text, Style { bold, italic, strike, code, link, block }) = (escape(text), style);
        let mut html = match (block.as_deref(), link) {
            (Some(""), _) => return format!("<pre>{text}</pre>"),
            (Some(language), _) => {
                return format!("<pre><code class=\"language-{language}\">{text}</code></pre>");
            }
            (_, Some(url)) => format!("<a href=\"{}\">{text}</a>", escape(url)),
            // Telegram cannot combine code with another style.
            _ if *code => return format!("<code>{text}</code>"),
            _ if MENTION.is_match(&text) => {
                return MENTION.replace_all(&text, "<code>$0</code>").into_owned();
            }
            _ => text,
        };
        for (_, tag) in [(bold, "b"), (italic, "i"), (strike, "s")].iter().filter(|(on, _)| **on) {
            html = format!("<{tag}>{html}</{tag}>");
        }
        html
    };
    spans.iter().map(render_span).collect()
}
