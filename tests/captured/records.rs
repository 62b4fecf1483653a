//! The records of one conversation, which is the same for the pinned and the old release of each agent.
//! `testbed/src/bin/capture/records.rs` holds that conversation.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use ackmux::agent::Profiles;
use ackmux::agent::transcript::{Entry, Position, Record, Transcript};
use ackmux::model::Turn;
use serde_json::json;
use tempfile::TempDir;
use testbed::rig::*;

use crate::captures;

const KINDS: [&Kind; 10] = [
    &CLAUDE,
    &CLAUDE_OLD,
    &CODEX,
    &CODEX_OLD,
    &GEMINI,
    &GEMINI_OLD,
    &OPENCODE,
    &OPENCODE_OLD,
    &OPENCODE2,
    &OPENCODE2_OLD,
];

/// Opens the records at `root` as those of an agent that has exited.
fn open_at(kind: &Kind, root: &Path) -> Transcript {
    // Shown if the test fails.
    println!("{}", kind.program);
    let run = json!({
        "pane": {"socket": "/tmp/none", "server_pid": 0, "server_start": 0, "id": "%0", "pid": 0},
        "process": {"pid": i32::MAX, "start": 0},
        "profile": kind.profile,
        "detected": true,
        "folder": "/tmp/ackmux-xxxxxx/h-api/app",
        "records": root,
    });
    let format = &Profiles::built_in().get(kind.profile).unwrap().transcript;
    Transcript::open(format, root.to_owned(), &serde_json::from_value(run).unwrap()).unwrap()
}

/// Opens the captured records. A database is first built from its SQL text, in `scratch`.
fn open(kind: &Kind, scratch: &TempDir) -> Transcript {
    let dir = captures(kind.program).join("records");
    let Ok(sql) = fs::read_to_string(dir.join("opencode.sql")) else {
        return open_at(kind, &dir);
    };
    let database = scratch.path().join(kind.program);
    let connection = rusqlite::Connection::open(&database).unwrap();
    connection.execute_batch(&format!("PRAGMA synchronous = OFF; {sql}")).unwrap();
    open_at(kind, &database)
}

fn read(transcript: &Transcript, position: &mut Position) -> Vec<Entry> {
    let mut entries = Vec::new();
    transcript.read(position, true, &mut |entry| entries.push(entry)).unwrap();
    entries
}

/// A prompt, the last answer to it that is marked as final, and the first end of its turn.
#[derive(Debug, PartialEq)]
struct Exchange<'a>(&'a str, Option<&'a str>, Option<Turn>);

fn exchanges(entries: &[Entry]) -> Vec<Exchange<'_>> {
    let mut all = Vec::new();
    for entry in entries {
        match (&entry.record, all.last_mut()) {
            (Record::Prompt { text, .. }, _) => all.push(Exchange(text.trim(), None, None)),
            (Record::Answer { text, last: true, .. }, Some(turn)) => turn.1 = Some(text),
            (Record::End(end), Some(turn)) => turn.2 = turn.2.or(Some(*end)),
            _ => {}
        }
    }
    all
}

#[test]
fn every_turn_has_its_prompt_its_answer_and_its_outcome() {
    let scratch = TempDir::new().unwrap();
    for kind in KINDS {
        let entries = read(&open(kind, &scratch), &mut Position::default());
        let [said, granted, refused, interrupted, failed, last] = &exchanges(&entries)[..] else {
            panic!("{entries:#?}");
        };
        // Gemini CLI records no end for a turn that completes.
        let completed = (kind.profile != "gemini").then_some(Turn::Completed);
        assert_eq!(*said, Exchange(r"<<say one\n\ntwo>>", Some("one\n\ntwo"), completed));
        assert_eq!((granted.0, granted.2), ("<<run touch granted>>", completed));
        assert!(granted.1.unwrap().starts_with("tool said: "), "{granted:?}");
        assert_eq!(*refused, Exchange("<<run touch refused>>", None, Some(Turn::Interrupted)));
        assert!(interrupted.0.ends_with(" never>>"), "{interrupted:?}");
        assert_eq!(interrupted.2, Some(Turn::Interrupted));
        // The old Codex records the end of a failed turn, but not the error.
        let error = if kind.program == CODEX_OLD.program { Turn::Unknown } else { Turn::Error };
        assert_eq!((failed.0, failed.2), ("<<fail 400>>", Some(error)));
        assert_eq!(*last, Exchange("the last words", Some("heard: the last words"), completed));
    }
}

#[test]
fn every_prompt_has_a_time_and_a_key_of_its_own_and_is_read_once() {
    let scratch = TempDir::new().unwrap();
    for kind in KINDS {
        let (transcript, mut position) = (open(kind, &scratch), Position::default());
        let mut prompts = read(&transcript, &mut position);
        prompts.retain(|entry| matches!(entry.record, Record::Prompt { .. }));
        let keys: BTreeSet<_> = prompts.iter().map(|entry| &entry.key).collect();
        assert_eq!((prompts.len(), keys.len()), (6, 6));
        assert!(prompts[0].at.is_some() && prompts.is_sorted_by(|a, b| a.at < b.at));
        assert_eq!(read(&transcript, &mut position), []);
    }
}

#[test]
fn the_latest_turn_and_its_reply_are_found_from_the_end() {
    let scratch = TempDir::new().unwrap();
    for kind in KINDS {
        let transcript = open(kind, &scratch);
        let conversation = read(&transcript, &mut Position::default()).pop().unwrap().conversation;
        let latest = transcript.latest(&conversation).unwrap().unwrap();
        assert_eq!((latest.prompt.trim(), latest.in_tool), ("the last words", false));
        let reply = transcript.last_reply("", Some(&conversation)).unwrap();
        assert_eq!(reply.as_deref(), Some("heard: the last words"));
        assert!(transcript.id(&conversation).is_some());
    }
}

fn files(dir: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(dir).unwrap().map(|entry| entry.unwrap().path());
    paths.flat_map(|path| if path.is_dir() { files(&path) } else { vec![path] }).collect()
}

#[test]
fn a_file_that_is_read_while_it_grows_gives_the_same_entries() {
    for kind in KINDS.into_iter().filter(|kind| kind.profile != "opencode") {
        let (dir, copy) = (captures(kind.program).join("records"), TempDir::new().unwrap());
        let mut growing = None;
        for file in files(&dir) {
            let target = copy.path().join(file.strip_prefix(&dir).unwrap());
            fs::create_dir_all(target.parent().unwrap()).unwrap();
            fs::copy(&file, &target).unwrap();
            if file.extension().is_some_and(|extension| extension == "jsonl") {
                growing = Some((target, fs::read(file).unwrap()));
            }
        }
        let (file, bytes) = growing.unwrap();
        let whole = read(&open_at(kind, copy.path()), &mut Position::default());

        let transcript = open_at(kind, copy.path());
        transcript.bind(&whole[0].conversation);
        let (mut position, mut pieces) = (Position::default(), Vec::new());
        // Nearly every cut falls in the middle of a line.
        for length in (0..bytes.len()).step_by(293).chain([bytes.len()]) {
            fs::write(&file, &bytes[..length]).unwrap();
            pieces.extend(read(&transcript, &mut position));
        }
        let essence = |entries: Vec<Entry>| -> Vec<_> {
            entries.into_iter().map(|entry| (entry.key, entry.record)).collect()
        };
        assert_eq!(essence(pieces), essence(whole));
    }
}

#[test]
fn no_capture_holds_a_path_of_the_machine_that_took_it() {
    let path = regex::Regex::new(r"/(home|root|Users|work)/|/\.tools/").unwrap();
    for file in files(&captures("")) {
        let text = fs::read_to_string(&file).unwrap();
        assert_eq!(path.find(&text), None, "in {}", file.display());
    }
}
