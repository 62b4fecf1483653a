//! Turns a pane's capture into styled lines, keeping colours and dropping all other control codes.

use std::sync::LazyLock;

use ansi_to_tui::IntoText;
use ratatui::text::{Line, Span};
use regex::Regex;

use crate::model::text::printable;

/// Matches hyperlinks, and the codes that switch line drawing on and off.
static OTHER_SEQUENCES: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\x1b\][^\x07\x1b]*(\x07|\x1b\\)|[\x0e\x0f]").unwrap());

pub fn lines(capture: &str) -> Vec<Line<'static>> {
    let text =
        OTHER_SEQUENCES.replace_all(capture, "").into_owned().into_text().unwrap_or_default();
    let safe = |span: Span| Span::styled(printable(&span.content).replace('\t', " "), span.style);
    let mut lines: Vec<Line> =
        text.lines.into_iter().map(|line| line.spans.into_iter().map(safe).collect()).collect();
    // Collapse blank lines, since most of a tall pane is the gap above the input box.
    let blank = |line: &Line| line.spans.iter().all(|span| span.content.trim().is_empty());
    lines.dedup_by(|line, before| blank(line) && blank(before));
    lines.pop_if(|line| blank(line));
    lines
}

#[cfg(test)]
mod tests {
    use ratatui::style::Color;

    use super::*;

    #[test]
    fn colour_is_kept_and_no_other_sequence() {
        let lines = lines(
            "\x1b[31mred\x1b[0m \x1b]8;;http://x\x1b\\link\x1b]8;;\x1b\\ \x1b]52;c;aGk=\x07\x1b[2J\u{9b}1m\x07\n\n\n",
        );
        assert_eq!((lines.len(), lines[0].spans[0].style.fg), (1, Some(Color::Red)));
        let text = lines[0].to_string();
        assert!(text.starts_with("red link") && !text.contains(char::is_control), "{text:?}");
    }
}
