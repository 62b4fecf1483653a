//! All printing goes through here, so that text from a pane cannot control the terminal.

use std::io::{self, Write};
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anstyle::{AnsiColor, Style};
use indicatif::{ProgressBar, ProgressFinish};
use jiff::tz::TimeZone;
use serde::Serialize;

use super::exit::Exit;
use crate::api::Failure;
pub use crate::model::text::age;
use crate::model::text::{printable, quoted};
use crate::model::{Check, Dialog, DialogOption, Error, Limit, LimitCause};

#[derive(Clone, Copy)]
pub struct Output {
    pub json: bool,
}

impl Output {
    /// Prints `value` as JSON, or else runs `plain`.
    pub fn show(self, value: &impl Serialize, plain: impl FnOnce()) {
        if !self.json {
            return plain();
        }
        // JSON may leave DEL and the C1 controls unescaped, and a terminal would act on them.
        let mut json = String::new();
        for c in serde_json::to_string(value).expect("our types are JSON").chars() {
            match c.is_control() {
                true => json += &format!("\\u{:04x}", u32::from(c)),
                false => json.push(c),
            }
        }
        line(&json);
    }

    pub fn error(self, error: Error) -> Exit {
        let exit = error.kind.into();
        let failure = Failure { error };
        self.show(&failure, || {
            labelled(AnsiColor::Red, "error", &failure.error.message);
            failure
                .error
                .screen
                .iter()
                .flat_map(|screen| screen.lines())
                .for_each(|row| stderr_line(&format!("  | {row}")));
            failure.error.hints.iter().for_each(|text| hint(text));
        });
        exit
    }

    /// Returns a spinner that draws on standard error, and only if standard error is a terminal.
    pub fn spinner(self) -> Spinner {
        let bar = if self.json { ProgressBar::hidden() } else { ProgressBar::new_spinner() };
        Spinner(bar.with_finish(ProgressFinish::AndClear))
    }
}

pub struct Spinner(ProgressBar);

impl Spinner {
    /// Takes the spinner off the screen while `print` runs.
    pub fn suspend(&self, print: impl FnOnce()) {
        self.0.suspend(print);
    }

    pub fn is_visible(&self) -> bool {
        !self.0.is_hidden()
    }

    pub fn say(&self, text: &str) {
        if self.is_visible() {
            self.0.set_message(printable(text).replace('\n', " "));
            self.0.enable_steady_tick(Duration::from_millis(100));
        }
    }
}

/// Prints a line of the result. A closed pipe is not an error, since the exit code still gives the
/// result.
pub fn line(text: &str) {
    match writeln!(io::stdout(), "{}", printable(text)) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            labelled(AnsiColor::Red, "error", &format!("cannot print the result: {error}"));
        }
        Err(_) => READER_GONE.store(true, Ordering::Relaxed),
        Ok(()) => {}
    }
}

static READER_GONE: AtomicBool = AtomicBool::new(false);

pub fn reader_gone() -> bool {
    READER_GONE.load(Ordering::Relaxed)
}

/// Prints a line on standard error, for a person to read but not for a script to capture.
pub fn stderr_line(text: &str) {
    let _ = writeln!(io::stderr(), "{}", printable(text));
}

pub fn hint(text: &str) {
    labelled(AnsiColor::Cyan, "hint", text);
}

pub fn note(text: &str) {
    labelled(AnsiColor::Yellow, "note", text);
}

fn labelled(colour: AnsiColor, label: &str, text: &str) {
    let style = Style::new().bold().fg_color(Some(colour.into()));
    let _ = writeln!(anstream::stderr(), "{style}{label}:{style:#} {}", printable(text));
}

pub fn table<const N: usize>(header: [&str; N], rows: impl IntoIterator<Item = [String; N]>) {
    print_table(header.into(), rows.into_iter().map(Vec::from));
}

pub fn table_without_empty_columns<const N: usize>(
    header: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) {
    let rows: Vec<_> = rows.into_iter().collect();
    let used: Vec<_> =
        (0..N).filter(|&column| rows.iter().any(|row| !row[column].is_empty())).collect();
    let rows = rows.iter().map(|row| used.iter().map(|&column| row[column].clone()).collect());
    print_table(used.iter().map(|&column| header[column]).collect(), rows);
}

fn print_table(header: Vec<&str>, rows: impl Iterator<Item = Vec<String>>) {
    let mut table = comfy_table::Table::new();
    table.load_style(comfy_table::presets::NOTHING).set_header(header);
    for row in rows {
        table.add_row(row.iter().map(|cell| printable(cell).replace(['\n', '\t'], " ")));
    }
    for column in table.column_iter_mut() {
        column.set_padding((0, 2));
    }
    line(&table.trim_fmt());
}

pub fn checks(checks: &[Check]) {
    for Check { name, status, detail, hints } in checks {
        line(&format!("{status:<8}{name:<10}{detail}"));
        hints.iter().for_each(|hint| line(&format!("{:18}hint: {hint}", "")));
    }
}

pub fn answer_hint(session: &str, dialog: &Dialog) -> String {
    let session = quoted(session);
    let label = |option: &DialogOption| match option.free_text {
        true => "--text TEXT".to_owned(),
        false => quoted(&option.label).to_string(),
    };
    let labels: Vec<_> = dialog.options.iter().map(label).collect();
    match labels.is_empty() {
        true => {
            format!("answer it in the pane; `ackmux answer {session} --dismiss` presses Escape")
        }
        false => format!("answer it with `ackmux answer {session} LABEL` ({})", labels.join(", ")),
    }
}

/// Formats a path with `~` for the user's home folder.
pub fn folder(path: &Path) -> String {
    match std::env::home_dir().and_then(|home| path.strip_prefix(home).ok()) {
        Some(rest) => Path::new("~").join(rest).components().as_path().display().to_string(),
        None => path.display().to_string(),
    }
}

pub fn limit(limit: Limit) -> String {
    let until = limit.until.map(|until| {
        until.to_zoned_datetime(TimeZone::system()).strftime(" until %F %R").to_string()
    });
    match limit.cause {
        LimitCause::Usage => format!("at a usage limit{}", until.unwrap_or_default()),
        LimitCause::LoggedOut => "logged out".to_owned(),
    }
}
