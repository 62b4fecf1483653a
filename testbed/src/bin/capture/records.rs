//! Holds the same conversation with an agent, and copies what it has recorded.

use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};

use rusqlite::types::ValueRef;
use rusqlite::{Connection, OpenFlags};
use serde_json::Value;
use testbed::rig::{Agent, Kind, Rig};

use crate::screen::{await_dialog, await_rest};
use crate::scrub;

/// OpenCode's tables of conversations, in both majors.
const TABLES: &str = "('session', 'message', 'part', 'session_v2', 'session_message')";

/// Writes the records to `dir`, laid out as under the agent's own folder. A database becomes SQL text.
pub fn capture(kind: &'static Kind, dir: &Path) {
    let rig = Rig::default();
    let agent = rig.agent(kind, "api");
    converse(&agent);
    let write = |name: &Path, text: String| {
        let file = dir.join(scrub::paths(&rig, name.to_str().unwrap()));
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(file, scrub::paths(&rig, &text)).unwrap();
    };
    let (root, conversations) = match kind.profile {
        "claude" => (agent.home.join(".claude"), "projects"),
        "codex" => (agent.home.join(".codex"), "sessions"),
        "gemini" => (agent.home.join(".gemini"), "tmp"),
        _ => {
            let database = agent.home.join(".local/share/opencode/opencode.db");
            return write(Path::new("opencode.sql"), dump(&database).unwrap());
        }
    };
    for file in files(&root.join(conversations)) {
        let name = file.strip_prefix(&root).unwrap();
        if file.extension().is_some_and(|extension| extension == "jsonl") {
            write(
                name,
                fs::read_to_string(&file)
                    .unwrap()
                    .lines()
                    .map(|line| shorten(line) + "\n")
                    .collect(),
            );
        } else if file.ends_with(".project_root") {
            write(name, fs::read_to_string(&file).unwrap());
        }
    }
}

/// `tests/captured/records.rs` expects these turns.
fn converse(agent: &Agent) {
    let turn = |prompt: &str, sign: &str| {
        await_rest(agent);
        let before = agent.prompts().len();
        agent.say(prompt);
        agent.await_prompts(before + 1);
        agent.await_text(sign);
    };
    turn(r"<<say one\n\ntwo>>", "two");
    for (prompt, key) in [("<<run touch granted>>", "\r"), ("<<run touch refused>>", "\x1b")] {
        turn(prompt, "");
        await_dialog(agent, agent.kind.approval[0]);
        agent.keys(key);
    }
    // Claude Code records no interruption before a first word, and the old Codex ignores one after it.
    match agent.kind.profile {
        "claude" => turn("<<pause never>>", "first half"),
        _ => turn("<<hold never>>", "esc "),
    }
    agent.keys("\x1b");
    if agent.kind.profile == "opencode" {
        agent.await_text("again");
        agent.keys("\x1b");
    }
    await_rest(agent);
    // An agent may have put the interrupted prompt back in its box.
    agent.keys("\x15");
    turn("<<fail 400>>", "");
    turn("the last words", "heard: the last words");
    await_rest(agent);
}

fn files(dir: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(dir).unwrap().map(|entry| entry.unwrap().path());
    paths.flat_map(|path| if path.is_dir() { files(&path) } else { vec![path] }).collect()
}

/// A JSON text, scrubbed. If that changes nothing, it stays exactly as the agent wrote it.
fn shorten(json: &str) -> String {
    let Ok(original) = serde_json::from_str::<Value>(json) else {
        return json.to_owned();
    };
    let mut shortened = original.clone();
    scrub::record(&mut shortened);
    if shortened == original { json.to_owned() } else { shortened.to_string() }
}

fn dump(database: &Path) -> anyhow::Result<String> {
    let db = Connection::open_with_flags(database, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
    // The tables refer to others that are left out.
    let mut sql = "PRAGMA foreign_keys = OFF;\n".to_owned();
    let mut schema =
        db.prepare(&format!("SELECT name, sql FROM sqlite_schema WHERE name IN {TABLES}"))?;
    for table in schema.query_map([], |row| <(String, String)>::try_from(row))? {
        let (name, definition) = table?;
        writeln!(sql, "{definition};")?;
        let mut select = db.prepare(&format!("SELECT * FROM {name}"))?;
        let columns = select.column_count();
        let mut rows = select.query([])?;
        while let Some(row) = rows.next()? {
            let values: Vec<_> = (0..columns).map(|at| literal(row.get_ref_unwrap(at))).collect();
            writeln!(sql, "INSERT INTO {name} VALUES ({});", values.join(", "))?;
        }
    }
    Ok(sql)
}

fn literal(value: ValueRef) -> String {
    match value {
        ValueRef::Null => "NULL".to_owned(),
        ValueRef::Integer(number) => number.to_string(),
        ValueRef::Real(number) => number.to_string(),
        ValueRef::Text(text) | ValueRef::Blob(text) => {
            format!("'{}'", shorten(&String::from_utf8_lossy(text)).replace('\'', "''"))
        }
    }
}
