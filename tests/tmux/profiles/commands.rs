use serde_json::json;
use testbed::rig::{AIDER, COPILOT, PI, QWEN, Rig, tool};

use super::check;

#[test]
fn what_show_prints_is_the_same_profile_when_it_is_saved() {
    let rig = Rig::default();
    rig.configure("profiles/codex.toml", "timing.see = '9s'");
    assert_eq!(rig.json(0, &["profile", "show", "Codex"])["timing"]["see"], "9s");
    for row in rig.json(0, &["profile", "list"]).as_array().unwrap() {
        let name = row["name"].as_str().unwrap();
        rig.configure("profiles/copy.toml", &rig.run(&["profile", "show", name]).exits(0).stdout);
        assert_eq!(
            rig.json(0, &["profile", "show", "copy"]),
            rig.json(0, &["profile", "show", name])
        );
    }
}

#[test]
fn a_broken_profile_is_refused_with_its_place_and_the_others_go_on_working() {
    let rig = Rig::default();
    let agent = rig.stand_in("api");
    // Both files are there before the daemon starts, and a setting names the broken profile.
    rig.configure("profiles/mine.toml", "extends = 'generic'\n\n[input]\nprompt = '('");
    rig.configure(
        "profiles/claude.toml",
        "text.escapes = [{ when = '^hello', prefix = 'well, ' }]",
    );
    rig.settings("[agents.other]\nprofile = 'mine'");
    let place = "mine.toml: line 4, `input.prompt`";
    rig.run(&["send", "api", "hello"]).exits(0).says(place);
    assert_eq!(agent.prompts(), ["well, hello"]);
    for command in [
        &["profile", "list"][..],
        &["profile", "show", "mine"],
        &["profile", "check", "mine", "api"],
        &["send", "api", "hello", "--agent", "mine"],
        &["doctor"],
    ] {
        let run = rig.run(command).says(place);
        assert_ne!(run.code, Some(0), "{command:?}");
    }
    assert_eq!(agent.prompts().len(), 1);
}

#[test]
fn check_names_the_key_to_look_at_and_types_nothing() {
    let rig = Rig::default();
    let agent = rig.stand_in("api");
    rig.json(0, &["send", "api", "hello", "--reply"]);
    agent.await_state("idle");
    let mark = agent.format("#{@ackmux_mark}");
    assert!(check(&rig, 0, ["claude", "api"], "prompts").contains("\"hello\""));
    for (keys, part, named) in [
        ("process = 'nosuch'\ntranscript = 'none'", "process", "`process`"),
        ("input.glyph = '> '", "box", "`input.glyph`"),
        ("transcript = 'codex'\nprocess = 'stand-in-agent'", "records", "`transcript.root`"),
    ] {
        rig.configure("profiles/mine.toml", &format!("extends = 'claude'\n{keys}"));
        let found = check(&rig, 1, ["mine", "api"], part);
        assert!(found.starts_with("error") && found.contains(named), "{found}");
    }
    assert_eq!((agent.format("#{@ackmux_mark}"), agent.prompts().len()), (mark, 1));
}

#[test]
fn new_drafts_a_plain_prompt_and_overwrites_nothing() {
    let rig = Rig::default();
    let script = rig.path("notes");
    std::fs::write(&script, "while True: print('got', input(\"it's $ \"))").unwrap();
    let pane = rig.pane("api", &["python3", script.to_str().unwrap()]);
    pane.await_text("it's $");
    let _shell = rig.shell("shell");
    rig.run(&["profile", "new", "x", "--from", "shell"]).exits(1).says("shell");
    rig.run(&["profile", "new", "../x", "--from", "api"]).exits(2).says("letters");
    rig.run(&["profile", "new", "claude", "--from", "api"]).exits(1).says("built-in");
    rig.run(&["profile", "new", "notes", "--from", "api"]).exits(0);
    rig.run(&["profile", "new", "Notes", "--from", "api"]).exits(1).says("already exists");
    assert_eq!(rig.json(0, &["send", "api", "hello"])["proof"], "screen");
    pane.await_text("got hello");

    // A profile that detected a bare interpreter would make an agent of every pane that runs it.
    rig.pane("repl", &["python3", "-q"]).await_text(">>>");
    rig.run(&["profile", "new", "repl", "--from", "repl"]).exits(0);
    rig.run(&["send", "repl", "1"]).exits(1).says("--agent");
    rig.json(0, &["send", "repl", "1", "--agent", "repl"]);
}

/// A program with a plain prompt that keeps its conversation in SQLite.
const SQLITE_AGENT: &str = r#"
import os, sqlite3, time
db = sqlite3.connect(os.path.expanduser("~/talk.db"), isolation_level=None)
db.execute("CREATE TABLE said (id INTEGER PRIMARY KEY, dir, ms, who, words)")
def add(who, words):
    db.execute("INSERT INTO said VALUES (NULL, ?, ?, ?, ?)", (os.getcwd(), time.time_ns() // 10**6, who, words))
    time.sleep(0.002)
while True:
    add("user", words := input("> "))
    add("model", words.upper())
    print(words.upper())
"#;

#[test]
fn a_database_that_a_profile_describes_gives_proof_and_replies_and_is_never_written() {
    let rig = Rig::default();
    let script = rig.path("talker");
    std::fs::write(&script, SQLITE_AGENT).unwrap();
    let pane = rig.pane("api", &["python3", script.to_str().unwrap()]);
    pane.await_text(">");
    // The manual's own example is the profile.
    let example = super::toml_block("transcripts.md", "talk.db");
    let profile = format!("extends = 'generic'\nprocess = '/talker$'\n{example}");
    rig.configure("profiles/talker.toml", &profile);
    let receipt = rig.json(0, &["send", "api", "hello", "--reply"]);
    assert_eq!((&receipt["proof"], &receipt["reply"]), (&json!("transcript"), &json!("HELLO")));

    let database = || std::fs::read(pane.home.join("talk.db")).unwrap();
    let before = database();
    for query in ["DELETE FROM said RETURNING id", "SELECT nosuch FROM said"] {
        let (start, _) = profile.split_once("messages =").unwrap();
        rig.configure("profiles/talker.toml", &format!("{start}messages = '{query}'"));
        let found = check(&rig, 1, ["talker", "api"], "records");
        assert!(found.contains("`transcript.schemas`"), "{found}");
    }
    assert!(database() == before);
}

#[test]
fn the_tested_release_of_an_agent_with_only_one_is_the_installed_one() {
    let rig = Rig::default();
    for kind in [&COPILOT, &PI, &QWEN, &AIDER] {
        let tested = rig.json(0, &["profile", "show", kind.profile])["tested"][0].take();
        // The install script names each folder after its release.
        let folder = format!("/{}-{}/", kind.program, tested.as_str().unwrap());
        assert!(tool(kind.program).to_str().unwrap().contains(&folder), "{folder}");
    }
}
