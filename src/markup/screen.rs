//! Turns a pane's capture into styled lines, keeping colours and dropping all other control codes.

use std::sync::LazyLock;

use ansi_to_tui::IntoText;
use ratatui::style::{Color, Modifier};
use ratatui::text::{Line, Span};
use regex::Regex;
use serde::Serialize;
use utoipa::ToSchema;

use crate::model::string_enum;
use crate::model::text::printable;

/// Matches hyperlinks, and the codes that switch line drawing on and off.
static OTHER_SEQUENCES: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\x1b\][^\x07\x1b]*(\x07|\x1b\\)|[\x0e\x0f]").unwrap());

pub fn screen_lines(capture: &str) -> Vec<Line<'static>> {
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

string_enum! {
    pub enum TextEffect { Bold, Dim, Italic, Underlined, Reversed }
}

#[derive(Serialize, ToSchema)]
#[serde(untagged)]
pub enum TerminalColour {
    /// One of the terminal's 256 colours.
    Indexed(u8),
    /// Red, green and blue.
    Rgb([u8; 3]),
}

/// A part of a screen's line that has one style.
#[derive(Serialize, ToSchema)]
pub struct ScreenRun {
    text: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    foreground: Option<TerminalColour>,
    #[serde(skip_serializing_if = "Option::is_none")]
    background: Option<TerminalColour>,
    effects: Vec<TextEffect>,
}

/// The same lines as `screen_lines`, in a form that can be sent as JSON.
pub fn screen_runs(capture: &str) -> Vec<Vec<ScreenRun>> {
    const EFFECTS: [(Modifier, TextEffect); 5] = [
        (Modifier::BOLD, TextEffect::Bold),
        (Modifier::DIM, TextEffect::Dim),
        (Modifier::ITALIC, TextEffect::Italic),
        (Modifier::UNDERLINED, TextEffect::Underlined),
        (Modifier::REVERSED, TextEffect::Reversed),
    ];
    let run = |Span { content, style }: Span| ScreenRun {
        text: content.into_owned(),
        foreground: style.fg.and_then(colour),
        background: style.bg.and_then(colour),
        effects: EFFECTS
            .into_iter()
            .filter_map(|(modifier, effect)| {
                style.add_modifier.contains(modifier).then_some(effect)
            })
            .collect(),
    };
    let runs = |line: Line| line.spans.into_iter().map(run).collect();
    screen_lines(capture).into_iter().map(runs).collect()
}

fn colour(colour: Color) -> Option<TerminalColour> {
    #[rustfmt::skip]
    const FIRST_SIXTEEN: [Color; 16] = [
        Color::Black, Color::Red, Color::Green, Color::Yellow,
        Color::Blue, Color::Magenta, Color::Cyan, Color::Gray,
        Color::DarkGray, Color::LightRed, Color::LightGreen, Color::LightYellow,
        Color::LightBlue, Color::LightMagenta, Color::LightCyan, Color::White,
    ];
    match colour {
        Color::Rgb(red, green, blue) => Some(TerminalColour::Rgb([red, green, blue])),
        Color::Indexed(index) => Some(TerminalColour::Indexed(index)),
        named => (0..)
            .zip(FIRST_SIXTEEN)
            .find_map(|(index, known)| (known == named).then_some(TerminalColour::Indexed(index))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn colour_is_kept_and_no_other_sequence() {
        let lines = screen_lines(
            "\x1b[31mred\x1b[0m \x1b]8;;http://x\x1b\\link\x1b]8;;\x1b\\ \x1b]52;c;aGk=\x07\x1b[2J\u{9b}1m\x07\n\n\n",
        );
        assert_eq!((lines.len(), lines[0].spans[0].style.fg), (1, Some(Color::Red)));
        let text = lines[0].to_string();
        assert!(text.starts_with("red link") && !text.contains(char::is_control), "{text:?}");
    }
}
