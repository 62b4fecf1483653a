//! Text that is wrapped and scrolled: a conversation, or a diff.

use ratatui::style::{Color, Style, Stylize};
use ratatui::text::{Line, Span};

use crate::model::text::printable;
use crate::model::time::local;
use crate::model::{Diff, LogEntry, LogKind};

/// A text with a label before its first row. The other rows are indented as far.
pub struct Paragraph {
    label: Span<'static>,
    text: String,
    style: Style,
}

impl Paragraph {
    pub fn plain(text: &str, style: Style) -> Self {
        Self::labelled(Span::default(), text, style)
    }

    fn labelled(label: Span<'static>, text: &str, style: Style) -> Self {
        Self { label, text: printable(text).replace('\t', "    "), style }
    }

    pub fn of_entry(entry: &LogEntry) -> Vec<Self> {
        let (colour, style) = match entry.kind {
            LogKind::Prompt | LogKind::Command => (Color::Cyan, Style::new().bold()),
            LogKind::Reply => (Color::Green, Style::new()),
            LogKind::Tool => (Color::Gray, Style::new().dim()),
            LogKind::Interrupted | LogKind::Error => (Color::Red, Style::new()),
        };
        let time = entry.at.map(|at| local(at, "%R")).unwrap_or_default();
        let label = format!("{time:<5} {:<7} ", entry.kind.to_string()).fg(colour);
        let indent = Span::from(" ".repeat(label.width()));
        let remark = |remark: &String| {
            Self::labelled(indent.clone(), &format!("[{remark}]"), Style::new().dim())
        };
        let text = Self::labelled(label, &entry.shown_text(), style);
        [text].into_iter().chain(entry.remarks().iter().map(remark)).collect()
    }

    pub fn of_diff(diff: &Diff) -> Vec<Self> {
        let summary = format!(
            "{}: {} commit(s), {} file(s), +{} -{}",
            diff.branch,
            diff.commits.len(),
            diff.files.len(),
            diff.stat.added,
            diff.stat.deleted
        );
        let line = |line: &str| {
            let style = match line.bytes().next() {
                _ if ["diff ", "+++ ", "--- "].iter().any(|start| line.starts_with(start)) => {
                    Style::new().bold()
                }
                Some(b'+') => Style::new().green(),
                Some(b'-') => Style::new().red(),
                Some(b'@') => Style::new().cyan(),
                _ => Style::new(),
            };
            Self::plain(line, style)
        };
        let cut = diff.truncated.then_some("The diff is cut here; `ackmux diff` shows all of it.");
        let lines = diff.patch.iter().flat_map(|patch| patch.lines()).chain(cut);
        [Self::plain(&summary, Style::new().bold())].into_iter().chain(lines.map(line)).collect()
    }

    fn rows(&self, width: usize) -> Vec<Line<'static>> {
        let indent = Span::from(" ".repeat(self.label.width()));
        let rows = textwrap::wrap(&self.text, width.saturating_sub(indent.width()).max(1));
        let labels = [&self.label].into_iter().chain(std::iter::repeat(&indent));
        let row = |(label, text): (&Span<'static>, _)| {
            Line::from(vec![label.clone(), Span::styled(String::from(text), self.style)])
        };
        labels.zip(rows).map(row).collect()
    }
}

#[derive(Default)]
pub struct Pager {
    paragraphs: Vec<Paragraph>,
    /// The paragraphs, wrapped at `width`. There are none until the pager has been drawn.
    rows: Vec<Line<'static>>,
    width: usize,
    height: usize,
    /// The first row that is shown. With `None`, the last rows are shown as they come.
    top: Option<usize>,
}

impl Pager {
    pub fn from_top(paragraphs: Vec<Paragraph>) -> Self {
        Self { paragraphs, top: Some(0), ..Self::default() }
    }

    fn wrap(&self, paragraphs: &[Paragraph]) -> Vec<Line<'static>> {
        paragraphs
            .iter()
            .filter(|_| self.width > 0)
            .flat_map(|paragraph| paragraph.rows(self.width))
            .collect()
    }

    pub fn append(&mut self, paragraphs: Vec<Paragraph>) {
        self.rows.extend(self.wrap(&paragraphs));
        self.paragraphs.extend(paragraphs);
    }

    /// Adds text at the start, and keeps showing the same rows.
    pub fn prepend(&mut self, paragraphs: Vec<Paragraph>) {
        let rows = self.wrap(&paragraphs);
        self.top = self.top.map(|top| top + rows.len());
        self.rows.splice(..0, rows);
        self.paragraphs.splice(..0, paragraphs);
    }

    fn last_top(&self) -> usize {
        self.rows.len().saturating_sub(self.height)
    }

    fn first_shown(&self) -> usize {
        self.top.unwrap_or(usize::MAX).min(self.last_top())
    }

    pub fn scroll(&mut self, rows: isize) {
        let top = self.first_shown().saturating_add_signed(rows);
        self.top = Some(top).filter(|top| *top < self.last_top());
    }

    /// How many rows Page Up and Page Down move.
    pub fn page(&self) -> isize {
        (self.height.cast_signed() - 1).max(1)
    }

    pub fn is_at_top(&self) -> bool {
        self.width > 0 && self.first_shown() == 0
    }

    pub fn rows_below(&self) -> usize {
        self.last_top() - self.first_shown()
    }

    pub fn shown_rows(&mut self, width: u16, height: u16) -> &[Line<'static>] {
        self.height = height.into();
        if std::mem::replace(&mut self.width, width.into()) != self.width {
            self.rows = self.wrap(&self.paragraphs);
        }
        let rows = &self.rows[self.first_shown()..];
        &rows[..rows.len().min(self.height)]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_end_is_followed_until_the_reader_scrolls_back() {
        let text = |text: &str| vec![Paragraph::plain(text, Style::new())];
        let shown =
            |pager: &mut Pager| Vec::from_iter(pager.shown_rows(5, 2).iter().map(Line::to_string));
        let mut pager = Pager::default();
        pager.append(text("one two three"));
        assert_eq!(shown(&mut pager), ["two", "three"]);
        pager.scroll(-5);
        pager.append(text("four"));
        pager.prepend(text("zero"));
        assert_eq!(
            (shown(&mut pager), pager.rows_below()),
            (vec!["one".to_owned(), "two".to_owned()], 2)
        );
        pager.scroll(isize::MAX);
        pager.append(text("\x1b[2J"));
        assert_eq!(shown(&mut pager), ["four", "␛[2J"]);
    }
}
