//! Drafts a profile's `transcript` table from the files that an agent has open or has written.
//!
//! The table is drafted as comments. Agents also keep histories of what was typed, which hold texts
//! that the model never got, so a person must confirm that the file is the conversation itself.

use std::collections::{BTreeSet, VecDeque};
use std::fs;
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde_json::Value;

use super::draft::toml_string;
use super::excerpt;
use crate::agent::Screen;
use crate::process::{self, Process};

/// The most folder entries to look at in the search for files that the agent has written.
const MAX_ENTRIES: usize = 200_000;
/// The most bytes to read of one file.
const MAX_BYTES: u64 = 4 << 20;
/// The most kinds of line to list.
const MAX_SAMPLES: usize = 12;

/// A place in a kind of line that holds a text which is also on the screen.
struct Sample {
    when: String,
    path: String,
    text: String,
}

pub fn draft_transcript(job: &[Process], screen: &Screen) -> String {
    let home = job[0].path_variable("HOME").unwrap_or_default();
    let open: BTreeSet<_> = job.iter().flat_map(Process::open_files).collect();
    let started = SystemTime::now() - process::age(job[0].id);
    let has_extension =
        |file: &Path, all: &[&str]| all.iter().any(|one| file.extension() == Some(one.as_ref()));
    let mut files: BTreeSet<_> =
        written_in_hidden_folders(&home, started).chain(open.iter().cloned()).collect();
    let is_history = |file: &Path| {
        file.strip_prefix(&home)
            .unwrap_or(file)
            .to_string_lossy()
            .to_lowercase()
            .contains("history")
    };
    files.retain(|file| has_extension(file, &["jsonl"]) && !is_history(file));
    let text = screen.text();
    let best = files
        .iter()
        .map(|file| (file, samples(file, &text)))
        .max_by_key(|(_, samples)| samples.len());
    let database = open.iter().find(|file| has_extension(file, &["db", "sqlite", "sqlite3"]));
    let lines = match (best.filter(|(_, samples)| !samples.is_empty()), database) {
        (Some((file, samples)), _) => jsonl_table(file, &home, &samples, open.contains(file)),
        (None, Some(database)) => vec![
            "The agent has this database open. docs/transcripts.md explains the queries that it needs.".to_owned(),
            "[transcript]".to_owned(),
            "style = \"sqlite\"".to_owned(),
            format!("database = {}", toml_string(&from_home(database, &home))),
        ],
        (None, None) => vec![
            "No JSON Lines file holds text from the screen. Type a prompt in the pane, wait for the".to_owned(),
            "reply, and make a new draft. Without a [transcript] table, the screen is the proof.".to_owned(),
        ],
    };
    lines.iter().map(|line| format!("# {line}\n")).collect()
}

fn jsonl_table(file: &Path, home: &Path, samples: &[Sample], is_open: bool) -> Vec<String> {
    let root = match file.strip_prefix(home).ok().and_then(|path| path.iter().next()) {
        Some(first) => home.join(first),
        None => file.parent().unwrap_or(file).to_owned(),
    };
    // Names with digits are ids, dates or hashes. Those that hold the folder's path begin with a dash.
    let generalize = |name: &std::ffi::OsStr| match name.to_string_lossy() {
        name if !name.contains(|c: char| c.is_ascii_digit()) && !name.starts_with('-') => {
            name.into_owned()
        }
        name if name.ends_with(".jsonl") => "*.jsonl".to_owned(),
        _ => "*".to_owned(),
    };
    let pattern: Vec<_> = file.strip_prefix(&root).unwrap_or(file).iter().map(generalize).collect();
    let mut lines = vec![format!(
        "{} holds text from the screen, in these kinds of line:",
        toml_string(&from_home(file, home))
    )];
    lines.extend(samples.iter().map(|Sample { when, path, text }| {
        format!(
            "  {{ when = {}, text = {} }} finds {}",
            toml_string(when),
            toml_string(path),
            excerpt(text)
        )
    }));
    lines.extend([
        "Check that the file is the conversation, and not a history of what was typed. Then copy one kind".to_owned(),
        "to `prompt` and one to `reply`, and remove the `#`s below. docs/transcripts.md has the other keys.".to_owned(),
        "[transcript]".to_owned(),
        "style = \"jsonl\"".to_owned(),
        format!("root = {}", toml_string(&from_home(&root, home))),
        format!("files = {}", toml_string(&pattern.join("/"))),
    ]);
    lines.extend(is_open.then(|| "owner = { style = \"open_file\" }".to_owned()));
    let time = time_path(file).unwrap_or_else(|| "$.timestamp".to_owned());
    lines.push(format!("time = {}", toml_string(&time)));
    lines.extend(["prompt", "reply"].map(|key| format!("{key} = {{ when = '', text = '' }}")));
    lines
}

fn from_home(path: &Path, home: &Path) -> String {
    let inside = path.strip_prefix(home).map(|rest| Path::new("$HOME").join(rest));
    inside.as_deref().unwrap_or(path).display().to_string()
}

/// Lists the files under the hidden folders of `home` that were written to after `since`.
fn written_in_hidden_folders(home: &Path, since: SystemTime) -> impl Iterator<Item = PathBuf> {
    const SKIPPED: [&str; 7] =
        [".cache", ".cargo", ".git", ".npm", ".rustup", "node_modules", "site-packages"];
    let entries = |folder: &Path| fs::read_dir(folder).into_iter().flatten().flatten();
    let is_hidden = |entry: &fs::DirEntry| entry.file_name().as_encoded_bytes().starts_with(b".");
    let mut waiting: VecDeque<_> =
        entries(home).filter(is_hidden).map(|entry| entry.path()).collect();
    let walk = std::iter::from_fn(move || {
        let path = waiting.pop_front()?;
        let metadata = path.symlink_metadata().ok();
        if metadata.as_ref().is_some_and(fs::Metadata::is_dir)
            && !SKIPPED.iter().any(|name| path.ends_with(name))
        {
            waiting.extend(entries(&path).map(|entry| entry.path()));
        }
        let is_new = metadata.is_some_and(|found| found.modified().is_ok_and(|at| at >= since));
        Some(is_new.then_some(path))
    });
    walk.take(MAX_ENTRIES).flatten()
}

fn json_lines(file: &Path) -> impl Iterator<Item = Value> {
    let opened = fs::File::open(file).ok().filter(|_| file.is_file());
    let lines = opened.into_iter().flat_map(|file| BufReader::new(file.take(MAX_BYTES)).lines());
    lines.map_while(Result::ok).filter_map(|line| serde_json::from_str(&line).ok())
}

fn time_path(file: &Path) -> Option<String> {
    let names = ["timestamp", "time", "ts", "createdAt", "created_at"];
    let last = json_lines(file).last()?;
    names.into_iter().find(|name| last.get(name).is_some()).map(|name| format!("$.{name}"))
}

/// Finds the texts of several words in a file that are also on the screen.
fn samples(file: &Path, screen: &str) -> Vec<Sample> {
    let mut samples: Vec<Sample> = Vec::new();
    for line in json_lines(file) {
        let mut strings = Vec::new();
        list_strings(&line, "$", &mut strings);
        let is_kind = |path: &str| {
            !path.contains('[') && (path.ends_with(".type") || path.ends_with(".role"))
        };
        let kinds = strings.iter().filter(|(path, _)| is_kind(path));
        let tests: Vec<_> =
            kinds.map(|(path, word)| format!("{path} == {}", Value::from(*word))).collect();
        let when = tests.join(" && ");
        for (path, text) in strings {
            let is_shown = text.trim().contains(' ') && screen.contains(text.trim());
            if is_shown && !samples.iter().any(|known| (&known.when, &known.path) == (&when, &path))
            {
                samples.push(Sample { when: when.clone(), path, text: text.to_owned() });
            }
        }
        if samples.len() >= MAX_SAMPLES {
            break;
        }
    }
    samples
}

/// Lists each string in `value` with its JSONPath.
fn list_strings<'a>(value: &'a Value, path: &str, strings: &mut Vec<(String, &'a str)>) {
    match value {
        Value::String(text) => strings.push((path.to_owned(), text)),
        Value::Array(items) => {
            items.iter().for_each(|item| list_strings(item, &format!("{path}[*]"), strings));
        }
        Value::Object(members) => {
            for (name, member) in members {
                let is_word = name.chars().all(|c| c.is_ascii_alphabetic() || c == '_');
                let step = if is_word {
                    format!(".{name}")
                } else {
                    format!("[{}]", Value::from(&**name))
                };
                list_strings(member, &format!("{path}{step}"), strings);
            }
        }
        _ => {}
    }
}
