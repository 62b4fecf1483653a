//! A captured screen as rows of characters with the attributes that matter here.

use std::ops::Range;

use anstyle_parse::{DefaultCharAccumulator, Params, Parser, Perform};
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Style {
    pub dim: bool,
    /// The parameters that chose the foreground colour; all zero for the default.
    pub colour: [u16; 5],
    pub background: [u16; 5],
}

#[derive(Debug, Clone, Default)]
pub(super) struct Row {
    pub text: String,
    /// One for each character of `text`.
    styles: Vec<Style>,
}

impl FromIterator<(char, Style)> for Row {
    fn from_iter<I: IntoIterator<Item = (char, Style)>>(cells: I) -> Self {
        let (text, styles) = cells.into_iter().unzip();
        Self { text, styles }
    }
}

impl Row {
    pub fn plain(text: &str) -> Self {
        text.chars().map(|c| (c, Style::default())).collect()
    }

    /// The part of it in those columns.
    pub fn slice(&self, columns: Range<usize>) -> Self {
        self.cells().take(self.index_at(columns.end)).skip(self.index_at(columns.start)).collect()
    }

    pub fn cells(&self) -> impl Iterator<Item = (char, Style)> + Clone {
        self.text.chars().zip(self.styles.iter().copied())
    }

    pub fn is_blank(&self) -> bool {
        self.text.trim().is_empty()
    }

    pub fn indent(&self) -> usize {
        self.text.chars().take_while(|&c| c == ' ').count()
    }

    pub fn width(&self) -> usize {
        self.text.trim_end().width()
    }

    /// The characters from the `skip`th on, less suggestions.
    ///
    /// A suggestion is dim, but for its first character where the caret stands on that.
    pub fn typed(&self, skip: usize, caret: Option<usize>) -> String {
        let at_caret = caret.map(|column| self.index_at(column));
        let dim = |index: usize| self.styles.get(index).is_some_and(|style| style.dim);
        let suggested = |index| dim(index) || (Some(index) == at_caret && dim(index + 1));
        let characters = self.text.chars().enumerate().skip(skip);
        let typed = characters.filter(|&(index, _)| !suggested(index));
        typed.map(|(_, c)| c).collect()
    }

    fn index_at(&self, column: usize) -> usize {
        let mut start = 0;
        let before = |c: &char| {
            start += c.width().unwrap_or(0);
            start <= column
        };
        self.text.chars().take_while(before).count()
    }
}

#[derive(Debug)]
pub struct Screen {
    pub(super) rows: Vec<Row>,
    pub(super) width: usize,
    /// Column and row.
    pub(super) cursor: (usize, usize),
    pub(super) cursor_shown: bool,
    pub(super) title: String,
}

impl Screen {
    /// Parses the output of `capture-pane -e`.
    pub fn parse(capture: &str, width: usize, cursor: (usize, usize)) -> Self {
        let mut painter = Painter::default();
        let mut parser = Parser::<DefaultCharAccumulator>::new();
        for byte in capture.bytes() {
            parser.advance(&mut painter, byte);
        }
        let mut rows = painter.rows;
        rows.push(painter.row);
        rows.resize_with(rows.len().max(cursor.1 + 1), Row::default);
        Self { rows, width, cursor, cursor_shown: true, title: String::new() }
    }

    /// Adds what a capture does not hold.
    pub fn with(self, title: &str, cursor_shown: bool) -> Self {
        Self { title: title.to_owned(), cursor_shown, ..self }
    }

    /// What stands to the right of a line of `bar` that runs down the screen, and the space after it.
    pub(super) fn beside(&self, bar: char) -> Option<Self> {
        let (left, _) = self.rows[self.cursor.1].text.split_once(bar)?;
        let column = left.width();
        let barred = |row: &&Row| row.slice(column..column + 1).text.starts_with(bar);
        // Emoji put some rows out of line.
        let runs_down = self.rows.iter().filter(barred).count() * 10 >= self.rows.len() * 8;
        let start = column + 2;
        (runs_down && column > 2).then(|| Self {
            rows: self.rows.iter().map(|row| row.slice(start..usize::MAX)).collect(),
            width: self.width.saturating_sub(start),
            cursor: (self.cursor.0.saturating_sub(start), self.cursor.1),
            cursor_shown: self.cursor_shown,
            title: self.title.clone(),
        })
    }

    pub fn text(&self) -> String {
        lines(&self.rows).trim_end().to_owned()
    }
}

pub(super) fn lines<'a>(rows: impl IntoIterator<Item = &'a Row>) -> String {
    let lines: Vec<_> = rows.into_iter().map(|row| row.text.trim_end()).collect();
    lines.join("\n")
}

/// Attributes carry over from one row to the next, as they do in tmux's output.
#[derive(Default)]
struct Painter {
    rows: Vec<Row>,
    row: Row,
    style: Style,
}

impl Perform for Painter {
    fn print(&mut self, c: char) {
        self.row.text.push(c);
        self.row.styles.push(self.style);
    }

    fn execute(&mut self, byte: u8) {
        match byte {
            b'\n' => self.rows.push(std::mem::take(&mut self.row)),
            b'\t' => self.print(' '),
            _ => {}
        }
    }

    fn csi_dispatch(&mut self, params: &Params, _: &[u8], _: bool, action: u8) {
        if action != b'm' {
            return;
        }
        let mut groups = params.iter();
        while let Some(group) = groups.next() {
            let mut code = [0; 5];
            code.iter_mut().zip(group).for_each(|(to, from)| *to = *from);
            // A colour's own parameters follow it: the 2 of `38;5;2` does not mean dim.
            if let [38 | 48 | 58] = group {
                code[1] = groups.next().map_or(0, |mode| mode[0]);
                let count = if code[1] == 2 { 3 } else { 1 };
                for (to, from) in code[2..2 + count].iter_mut().zip(&mut groups) {
                    *to = from[0];
                }
            }
            match code[0] {
                0 => self.style = Style::default(),
                2 => self.style.dim = true,
                22 => self.style.dim = false,
                30..=38 | 90..=97 => self.style.colour = code,
                39 => self.style.colour = Style::default().colour,
                40..=48 | 100..=107 => self.style.background = code,
                49 => self.style.background = Style::default().background,
                _ => {}
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn typed(capture: &str, caret: usize) -> String {
        Screen::parse(capture, 80, (caret, 0)).rows[0].typed(0, Some(caret))
    }

    #[test]
    fn a_two_inside_a_colour_is_not_dim() {
        assert_eq!(typed("\x1b[38;5;2ma\x1b[48;2;2;2;2mb\x1b[58:5:2mc", 9), "abc");
        assert_eq!(typed("a\x1b[38;5;2;2mb\x1b[22mc", 9), "ac");
    }

    #[test]
    fn a_suggestion_includes_the_character_under_the_caret() {
        assert_eq!(typed("日 \x1b[7mT\x1b[0;2mry this", 3), "日 ");
        assert_eq!(typed("日 \x1b[7mT\x1b[0mry this", 3), "日 Try this");
    }

    #[test]
    fn attributes_carry_over_to_the_next_row() {
        let screen = Screen::parse("\x1b[2mone\ntwo\x1b[0m!", 80, (0, 0));
        assert_eq!(screen.rows[1].typed(0, None), "!");
    }
}
