//! Records a release into `tests/released/VERSION/`. `docs/testing.md` says how to run it.

pub mod describe;
pub mod fleet_tap;
mod scenario;
pub mod socket_tap;

use std::collections::{BTreeSet, HashSet};
use std::fs;
use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use testbed::forge::Forge;
use testbed::github::TOKEN;
use testbed::rig::Rig;

use self::scenario::Scenario;
use super::json::ROUTES;
use super::{entries, files_under, recordings_dir, write_file};

pub const REPO: &str = "octo/app";

/// What the tests need to know of the recorded store: where it was made, and the ids of its work.
#[derive(Serialize, Deserialize)]
pub struct Origin {
    /// The name of the rig's folder, which the stored paths hold.
    pub scratch_folder: String,
    pub delivered: String,
    /// A message that has expired, and whose notice nobody has seen.
    pub failed: String,
    /// A message that is in its agent's input box.
    pub pasted: String,
    /// A message that its agent has recorded, and whose record ackmux has not read.
    pub submitted: String,
    /// A message for another host, which that host has not taken.
    pub remote: String,
    /// A job whose brief is queued.
    pub job: String,
}

/// Tracks the repository with a token file of its own, since the fake Telegram writes the usual file.
pub fn track(rig: &Rig, github: &Forge) {
    fs::write(rig.path("github-token"), TOKEN).unwrap();
    rig.track(github, "token_file = '~/github-token'");
}

#[test]
#[ignore = "writes tests/released/; it is run once for each release"]
fn record_a_release() {
    let scenario = Scenario::start();
    let rig = &scenario.lab.rig;
    let version = rig.json(0, &["daemon", "status"])["version"].take();
    let dir = recordings_dir().join(version.as_str().unwrap());
    assert!(!dir.exists(), "{} is recorded already", dir.display());
    let (openapi, tools) = (describe::openapi(rig), describe::mcp_tools(rig));
    let origin = scenario.run();

    let exchanges = scenario.socket_tap.exchanges();
    for (route, _) in ROUTES {
        assert!(exchanges.iter().any(|seen| seen.route == *route), "nothing has called {route}");
    }
    for (file, value) in [
        ("own.json", one_of_each_shape(json!(exchanges))),
        ("fleet.json", one_of_each_shape(json!(scenario.fleet_tap.messages()))),
    ] {
        let lines: Vec<_> = value.iter().map(Value::to_string).collect();
        write_file(&dir.join(file), format!("[\n{}\n]\n", lines.join(",\n")));
    }
    for (file, value) in [
        ("origin.json", json!(origin)),
        ("openapi.json", openapi),
        ("mcp-tools.json", json!(tools)),
        ("flags.json", json!(describe::flags(rig))),
        ("settings.json", json!(describe::settings(rig))),
    ] {
        write_file(&dir.join(file), format!("{value:#}\n"));
    }
    copy_state(rig, &dir);
    for profile in entries(&Path::new(env!("CARGO_MANIFEST_DIR")).join("profiles")) {
        write_file(
            &dir.join("profiles").join(profile.file_name().unwrap()),
            fs::read(profile).unwrap(),
        );
    }
}

/// Copies the store, the settings, the recipes, and the transcripts that the work in flight needs.
fn copy_state(rig: &Rig, dir: &Path) {
    let store = rig.home.join("state/store.db");
    let db = rusqlite::Connection::open(&store).unwrap();
    db.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)").unwrap();
    fs::copy(store, dir.join("store.db")).unwrap();
    fs::copy(rig.home.join("config.toml"), dir.join("config.toml")).unwrap();
    let transcripts =
        ["busy", "pasted", "submitted"].map(|name| rig.home_of(name).join(".claude/projects"));
    let recipes = rig.home.join("state/recipes");
    for file in transcripts.iter().chain([&recipes]).flat_map(|folder| files_under(folder)) {
        let name = file.strip_prefix(rig.home.parent().unwrap()).unwrap();
        write_file(&dir.join("files").join(name), fs::read(&file).unwrap());
    }
}

/// Keeps each message that shows a field or a word which no earlier message of its kind has shown.
fn one_of_each_shape(messages: Value) -> Vec<Value> {
    let mut shown = HashSet::new();
    let mut messages: Vec<Value> = serde_json::from_value(messages).unwrap();
    messages.retain(|message| {
        let mut fields = BTreeSet::new();
        add_fields(message, format!("{}{}", message["route"], message["kind"]), &mut fields);
        fields.into_iter().filter(|field| shown.insert(field.clone())).count() > 0
    });
    messages
}

fn add_fields(value: &Value, path: String, fields: &mut BTreeSet<String>) {
    const WORDS: [&str; 5] = ["/kind", "/state", "/reason", "/wish", "/goal"];
    match value {
        Value::Object(all) => {
            all.iter().for_each(|(key, value)| add_fields(value, format!("{path}/{key}"), fields))
        }
        Value::Array(all) => all.iter().for_each(|value| add_fields(value, path.clone(), fields)),
        _ if WORDS.iter().any(|word| path.ends_with(word)) => {
            fields.insert(format!("{path}={value}"));
        }
        _ => _ = fields.insert(format!("{path} is null: {}", value.is_null())),
    }
}
