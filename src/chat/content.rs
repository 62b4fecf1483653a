//! Collects the parts of an incoming message into one text for the agent.

use super::{Attachment, IncomingKind, Omission};
use crate::model::text::{as_data, one_line};

#[derive(Default)]
pub struct Content {
    pub text: String,
    pub files: Vec<Attachment>,
    pub omissions: Vec<Omission>,
}

impl Content {
    pub fn add_paragraph(&mut self, paragraph: &str) {
        if !self.text.is_empty() && !paragraph.is_empty() {
            self.text += "\n\n";
        }
        self.text += paragraph;
    }

    /// Adds a forwarded text. Its author need not be an allowed user, so it is marked as data, and
    /// can never be a command.
    pub fn add_forward(&mut self, author: Option<&str>, text: &str) {
        let author = author.map(|name| format!("From {}:\n", one_line(name, 80)));
        self.add_paragraph(&as_data("forwarded message", &(author.unwrap_or_default() + text)));
    }

    /// Notes a part that ackmux cannot read. Several parts of one kind are reported once.
    pub fn omit(&mut self, what: &str) {
        let omission = Omission::unreadable(what);
        if !self.omissions.contains(&omission) {
            self.omissions.push(omission);
        }
    }

    /// Notes a block of an unknown type, and returns the words by which it is reported.
    pub fn omit_block(&mut self, kind: &str) -> String {
        let what = format!("a {} block", one_line(kind, 40));
        self.omit(&what);
        what
    }

    /// For a service that never sends one message in several parts.
    pub fn into_text(self, direct: bool) -> (IncomingKind, Vec<Omission>) {
        let Self { text, files, omissions } = self;
        (IncomingKind::Text { text, files, album: None, direct, units: None }, omissions)
    }
}

/// Writes a table as Markdown, with its first row as the header.
pub fn markdown_table(rows: &[Vec<String>]) -> String {
    let width = rows.iter().map(Vec::len).max().unwrap_or(0);
    let line = |cells: &[String]| {
        let cell =
            |at: usize| cells.get(at).map(|text| text.replace('|', "\\|").replace('\n', "<br>"));
        let cells: Vec<_> = (0..width).map(|at| cell(at).unwrap_or_default()).collect();
        format!("| {} |", cells.join(" | "))
    };
    let mut lines: Vec<_> = rows.iter().map(|row| line(row)).collect();
    if !lines.is_empty() {
        lines.insert(1, line(&vec!["---".to_owned(); width]));
    }
    lines.join("\n")
}

/// The items of a JSON array. Any other value has none.
pub fn items(value: &serde_json::Value) -> impl Iterator<Item = &serde_json::Value> {
    value.as_array().into_iter().flatten()
}
