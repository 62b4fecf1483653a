//! Each reason for `manual-review-required`.

use std::os::unix::fs::symlink;

use serde_json::json;
use testbed::rig::{Running, until};

use super::{Lab, answer};

#[test]
fn with_no_model_or_no_daemon_there_is_no_verdict() {
    let lab = Lab::bare();
    lab.doubts("no-provider", &["spec.md"]);
    lab.rig.json(0, &["daemon", "stop"]);
    lab.rig.settings("[llm]\nprovider = 'openai'\nmodel = 'm'");
    assert!(lab.doubts("unavailable", &["spec.md"]).contains("needs a `url`"));
}

#[test]
fn no_path_leaves_the_root() {
    let lab = Lab::new("");
    let secret = lab.rig.path("secret");
    std::fs::write(&secret, "hunter2").unwrap();
    for (link, target) in [
        ("out", "../secret"),
        ("up", ".."),
        ("dangling", "../nothing"),
        ("absolute", secret.to_str().unwrap()),
        ("in", "src/a.rs"),
    ] {
        symlink(target, lab.root.join(link)).unwrap();
    }
    for path in [
        "../secret",
        "gone/../../secret",
        secret.to_str().unwrap(),
        "out",
        "up/secret",
        "dangling",
        "absolute",
    ] {
        lab.doubts("path-jail-fail", &["spec.md", "src/a.rs", path]);
        lab.doubts("path-jail-fail", &[path, "src/a.rs"]);
    }
    lab.write("listed.md", "---\nfiles: ../secret\n---\nText");
    lab.doubts("path-jail-fail", &["listed.md"]);
    assert_eq!(lab.calls(), 0);
    lab.drift(0, &[lab.root.join("spec.md").to_str().unwrap(), "in", "src/../src/a.rs"]);
}

#[test]
fn a_spec_or_its_files_may_be_missing_or_unreadable() {
    let lab = Lab::new("");
    for (content, words) in [
        (&b" \n"[..], "is empty"),
        (b"---\nfiles: src/a.rs\n---\n", "is empty"),
        (b"\xff\xfeT\0", "UTF-8"),
        (b"---\nfiles: [\n---\nText", "front matter"),
    ] {
        lab.write("odd.md", content);
        assert!(lab.doubts("empty-spec", &["odd.md"]).contains(words), "{words}");
    }
    lab.doubts("empty-spec", &["none.md"]);
    lab.write("odd.md", "Text");
    lab.doubts("no-files", &["odd.md"]);
    Running(lab.rig.program("mkfifo").arg(lab.root.join("pipe")).spawn().unwrap())
        .finish()
        .exits(0);
    lab.write("image", b"\x89PNG");
    ["src", "pipe", "image"]
        .iter()
        .for_each(|path| drop(lab.doubts("unreadable-file", &["spec.md", path])));
    lab.doubts("deleted-files", &["spec.md", "gone", "src/a.rs/gone"]);
    assert_eq!(lab.calls(), 0);

    assert_eq!(
        lab.drift(0, &["spec.md", "gone", "src/a.rs"])["files"][1],
        json!({"file": "gone", "sha256": null})
    );
    assert!(
        lab.model.calls()[0].prompts[0]
            .contains(r#"role="file that no longer exists" path="gone""#)
    );
}

#[test]
fn nothing_is_cut_to_fit() {
    let lab = Lab::new("");
    for name in ["1", "2", "3", "4", "5", "6"] {
        lab.write(name, "x");
    }
    assert!(
        lab.doubts("over-budget", &["spec.md", "1", "2", "3", "4", "5", "6"]).contains("max_files")
    );
    lab.write("1", "x".repeat((80 << 10) + 1));
    assert!(lab.doubts("over-budget", &["spec.md", "1"]).contains("max_file_bytes"));
    lab.write("2", "x\n".repeat(2_001));
    assert!(lab.doubts("over-budget", &["spec.md", "2"]).contains("max_file_lines"));
    ["1", "3", "4"].iter().for_each(|name| lab.write(name, "x".repeat(80 << 10)));
    assert!(lab.doubts("over-budget", &["spec.md", "1", "3", "4"]).contains("max_tokens"));
    assert_eq!(lab.calls(), 0);

    lab.write("2", "x\n".repeat(2_000));
    lab.drift(0, &["spec.md", "1", "2", "3", "5", "6", "./6"]);
    assert!(lab.model.calls()[0].prompts[0].contains(&"x".repeat(80 << 10)));
}

#[test]
fn only_a_timeout_is_tried_again_and_only_once() {
    let lab = Lab::new("timeout = '1s'");
    lab.model.script("<<hold never>>", "");
    lab.doubts("timeout", &["spec.md"]);
    assert_eq!(lab.calls(), 2);

    for (count, status) in [(3, 500), (4, 429), (5, 401)] {
        lab.model.script(&format!("<<fail {status}>>"), "");
        assert!(lab.doubts("provider-error", &["spec.md"]).contains(&status.to_string()));
        assert_eq!(lab.calls(), count);
    }
    let cut_off = json!({"choices": [{"message": {"content": answer("no-drift", &[])}, "finish_reason": "length"}]});
    for body in [cut_off.to_string(), "<html>".to_owned(), "{}".to_owned()] {
        lab.model.script("<<raw answer>>", &body);
        lab.doubts("provider-error", &["spec.md"]);
    }

    lab.model.script("<<hold never>>", "");
    let check = lab.rig.start(&["drift", "spec.md", "--root", "project"]);
    until("the first call", || lab.calls() == 9);
    lab.says(&answer("no-drift", &[]));
    check.finish().exits(0);
}

#[test]
fn an_answer_in_another_form_or_with_false_quotes_is_no_verdict_and_is_not_cached() {
    let lab = Lab::new("");
    let good = answer("no-drift", &[]);
    let odd = ["All is well.", r#"{"verdict": "no-drift"}"#, r#"["no-drift", "", []]"#];
    for text in odd.map(str::to_owned).into_iter().chain([
        answer("fine", &[]),
        answer("manual-review-required", &[]),
        format!("Sure: {good}"),
        good.repeat(2),
    ]) {
        lab.says(&text);
        lab.doubts("schema-fail", &["spec.md"]);
    }
    lab.says(&answer(
        "no-drift",
        &[
            ("src/a.rs", "fn subtract"),
            ("src/a.rs", " "),
            ("spec.md", "fn add"),
            ("../secret", "x"),
        ],
    ));
    lab.doubts("failed-citation-verification", &["spec.md"]);
    lab.says(&format!("```json\n{good}\n```\n"));
    assert_eq!(lab.drift(0, &["spec.md"])["cached"], false);
}
