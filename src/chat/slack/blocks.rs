//! Rendering spans as Slack's rich text. Unlike mrkdwn, rich text is never parsed, so no character
//! in it can add a style or mention a person.

use serde_json::{Value, json};

use crate::chat::Button;
use crate::chat::markup::Span;

/// The plain text that a notification shows. It is kept short, because `chat.update` accepts only
/// 4,000 characters and escaping adds some.
pub fn fallback(spans: &[Span]) -> String {
    let start: String = spans.iter().flat_map(|span| span.text.chars()).take(700).collect();
    start.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

fn element(Span { text, style }: &Span) -> Value {
    let mut element = json!({"type": "text", "text": text});
    if let Some(url) = &style.link {
        (element["type"], element["url"]) = ("link".into(), url.as_str().into());
    }
    let styles = [
        (style.bold, "bold"),
        (style.italic, "italic"),
        (style.strike, "strike"),
        (style.code, "code"),
    ];
    styles.iter().filter(|(on, _)| *on).for_each(|(_, name)| element["style"][name] = true.into());
    element
}

pub fn render(spans: &[Span], buttons: &[Button]) -> Value {
    let section = |run: &[Span]| {
        let kind = if run[0].style.block.is_some() {
            "rich_text_preformatted"
        } else {
            "rich_text_section"
        };
        json!({"type": kind, "elements": run.iter().map(element).collect::<Value>()})
    };
    let spans: Vec<_> = spans.iter().filter(|span| !span.text.is_empty()).cloned().collect();
    let sections: Value =
        spans.chunk_by(|a, b| a.style.block == b.style.block).map(section).collect();
    let button = |button: &Button| json!({"type": "button", "text": {"type": "plain_text", "text": button.label, "emoji": false}, "action_id": button.data, "value": button.data});
    let actions = (!buttons.is_empty()).then(
        || json!({"type": "actions", "elements": buttons.iter().map(button).collect::<Value>()}),
    );
    [json!({"type": "rich_text", "elements": sections})].into_iter().chain(actions).collect()
}
