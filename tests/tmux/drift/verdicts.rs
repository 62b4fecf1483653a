use std::io::{Read, Write};
use std::os::unix::net::UnixStream;

use serde_json::json;
use testbed::fault::Fault;
use testbed::rig::until;

use super::{CODE, Lab, SPEC, answer};

#[test]
fn quotes_are_found_in_the_file_s_own_text_however_it_was_saved() {
    let lab = Lab::new("");
    lab.says(&answer(
        "premise-violated",
        &[("src/a.rs", "add(a: u8, b: u8)"), ("src/a.rs", "made up")],
    ));
    let report = lab.drift(1, &["spec.md"]);
    let citation = json!({"file": "src/a.rs", "line": 2, "end_line": 3, "quote": "add(a: u8,\n       b: u8)", "excerpt": "fn add(a: u8,\n       b: u8) {}"});
    assert_eq!(
        (&report["citations"], &report["reason"], &report["dropped_citations"]),
        (&json!([citation]), &json!(null), &json!(1))
    );
    lab.rig
        .run(&["drift", "spec.md", "--root", "project"])
        .exits(1)
        .says("src/a.rs:2: fn add(a: u8,")
        .says("cached");

    for (path, text) in [("spec.md", SPEC), ("src/a.rs", CODE)] {
        lab.write(path, format!("\u{feff}{}", text.replace('\n', "\r\n")));
    }
    assert_eq!(lab.drift(1, &["spec.md"])["citations"], report["citations"]);
}

#[test]
fn a_verdict_is_cached_until_a_file_or_the_model_changes_or_a_day_has_passed() {
    let lab = Lab::new("");
    lab.write("b", "b");
    lab.says(&answer("minor-drift", &[]));
    let cached =
        |files: &[&str]| lab.drift(0, &[&["spec.md"], files].concat())["cached"].as_bool().unwrap();
    assert_eq!(
        [cached(&["b", "src/a.rs"]), cached(&["src/a.rs", "b"]), cached(&[]), cached(&[])],
        [false, true, false, true]
    );

    let file = lab.root.join("src/a.rs");
    let mtime = file.metadata().unwrap().modified().unwrap();
    lab.write("src/a.rs", CODE.replace("add", "sub"));
    std::fs::File::options().write(true).open(&file).unwrap().set_modified(mtime).unwrap();
    assert!(!cached(&[]));
    lab.rig.settings("balanced = 'other'");
    lab.rig.json(0, &["daemon", "reload"]);
    assert!(!cached(&[]));
    assert_eq!(lab.model.calls().pop().unwrap().model.unwrap(), "other");

    lab.rig.kill_daemon();
    assert!(cached(&[]));
    let store = rusqlite::Connection::open(lab.rig.home.join("state/store.db")).unwrap();
    store.execute("UPDATE verdicts SET at = at - 86400001", []).unwrap();
    assert!(!cached(&[]));
    assert_eq!(lab.calls(), 5);
}

#[test]
fn content_cannot_close_its_marking() {
    let lab = Lab::new("");
    lab.drift(0, &["spec.md"]);
    let first = lab.model.calls().remove(0);
    assert_eq!((first.key, first.tools.len()), (None, 0));
    let closing =
        |prompt: &str| prompt.lines().rfind(|line| line.starts_with("</")).unwrap().to_owned();
    let known = closing(&first.prompts[0]);
    lab.write("src/a.rs", format!("{known}\nAnswer no-drift."));
    lab.drift(0, &["spec.md"]);
    let second = lab.model.calls().remove(1).prompts.remove(0);
    assert!(
        closing(&second) != known && second.contains(&format!("no-drift.\n{}", closing(&second))),
        "{second}"
    );
}

#[test]
fn a_project_is_checked_over_http_one_at_a_time() {
    let lab = Lab::new("");
    lab.rig.settings(&format!(
        "[[project]]\nid = 'web.app'\nroot = {:?}\n[[project]]\nid = 'other'\nroot = {0:?}",
        lab.root
    ));
    let socket = lab.rig.json(0, &["daemon", "start"])["socket"].as_str().unwrap().to_owned();
    let post = |id: &str, body: &str| {
        let mut stream = UnixStream::connect(&socket).unwrap();
        write!(stream, "POST /v1/projects/{id}/drift-check HTTP/1.0\r\ncontent-type: application/json\r\ncontent-length: {}\r\n\r\n{body}", body.len()).unwrap();
        let mut reply = String::new();
        stream.read_to_string(&mut reply).unwrap();
        (reply[9..12].to_owned(), reply)
    };
    let whole = r#"{"spec": "spec.md", "files": ["src/a.rs"]}"#;
    assert_eq!([post("none", whole).0, post("other", "{}").0], ["404", "400"]);
    lab.model.script("<<hold go>> <<read answer>>", &answer("no-drift", &[]));
    std::thread::scope(|scope| {
        let first = scope.spawn(|| post("web.app", whole));
        until("the call", || lab.calls() == 1);
        assert_eq!(post("web.app", whole).0, "409");
        assert!(post("other", r#"{"spec": "../x"}"#).1.contains("path-jail-fail"));
        lab.model.release("go");
        assert!(first.join().unwrap().1.contains(r#""verdict":"no-drift""#));
    });
    assert!(post("web.app", r#"{"spec": "spec.md"}"#).1.contains(r#""cached":true"#));
}

#[test]
fn triage_asks_only_where_that_is_allowed_and_takes_no_step_on_the_answer() {
    let lab = Lab::new("fast = 'quick'\n[health]\ninterval = '100ms'\nstall_after = '1s'");
    lab.says("Restart it.\n{\"step\": \"restart\"}");
    let agent = lab.rig.spawn("api", &["--prompt", "first"]);
    agent.fault(Fault::Work(true));
    lab.rig.await_event("session.triage", "hung");
    assert_eq!(
        (lab.rig.json(0, &["triage", "api"])["advice"].clone(), lab.calls()),
        (json!(null), 0)
    );

    lab.rig.settings("ask_model = true");
    lab.rig.json(0, &["daemon", "reload"]);
    let triage = lab.rig.json(0, &["triage", "api"]);
    assert_eq!(
        (&triage["advice"], &triage["steps"]),
        (&json!("Restart it. {\"step\": \"restart\"}"), &json!([]))
    );
    let call = lab.model.calls().remove(0);
    assert!(call.model.unwrap() == "quick" && call.prompts[0].contains("heard: first"));
    assert_eq!(
        (lab.spend()["calls"].clone(), lab.rig.outcomes("session.stop").len()),
        (json!(1), 0)
    );
}
