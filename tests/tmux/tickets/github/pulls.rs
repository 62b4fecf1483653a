//! GitHub's inline comments, reviews and checks.

use serde_json::json;
use testbed::forge::HttpFault;
use testbed::github::TokenKind;
use testbed::rig::{Rig, until};

use super::fake;
use crate::tickets::{await_problem, heard, open_pull, settle, start_ticket};

#[test]
fn an_inline_comment_names_its_range_and_its_version_and_a_draft_review_waits() {
    let (rig, forge) = (Rig::default(), fake());
    let agent = start_ticket(&rig, &forge, "");
    let pull = open_pull(&rig, &forge).number();
    let places = [
        (json!({"path": "src/a\nb.rs"}), r#""src/a\nb.rs", line 20, in"#),
        (
            json!({"start_line": 10, "start_side": "LEFT", "side": "LEFT"}),
            "lines 10 to 20 of the old text",
        ),
        (json!({"start_line": 10, "start_side": "LEFT"}), "line 20, in"),
        (json!({"line": null, "original_start_line": 18}), "lines 18 to 20 of an earlier commit"),
        (json!({"line": null, "original_line": null}), r#""a.rs" in pull request"#),
    ];
    {
        let mut site = forge.github().site();
        site.review(pull, "octocat", "PENDING", "a draft");
        for (fields, _) in &places {
            let id = site.inline(pull, "octocat", "a.rs", 20, "this");
            let place = site.comments.get_mut(&id).unwrap().place.as_mut().unwrap();
            place.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
        }
    }
    settle(&rig, &forge);
    assert_eq!(heard(&agent), ["this"; 5]);
    for (prompt, (_, words)) in agent.prompts()[1..].iter().zip(places) {
        assert!(prompt.contains(words), "{prompt}");
    }
}

#[test]
fn a_failed_job_comes_with_its_annotations_and_the_end_of_its_log() {
    let (rig, forge) = (Rig::default(), fake());
    let agent = start_ticket(&rig, &forge, "");
    let pull = open_pull(&rig, &forge);
    forge.end_check(pull, "tests", false, "assertion failed: 1 == 2");
    until("the failure", || heard(&agent).len() == 1);
    let prompt = &agent.prompts()[1];
    for words in [
        ".github:12: Process completed with exit code 1.",
        "dependency\nassertion failed: 1 == 2\n##[error]",
        "`gh run view --repo octo/foo.js --job ",
    ] {
        assert!(prompt.contains(words), "{words}: {prompt}");
    }
    assert!(prompt.len() < 6_000 && !prompt.contains("Post job cleanup"), "{prompt}");

    forge.proxy.fail("GET", "/logs", HttpFault::Status(410));
    let commit = forge.push(pull);
    forge.proxy.at_once(|| {
        forge.end_check(pull, "tests", false, "");
        forge.github().site().check(&commit, "coverage", "failure", "Only 3%");
        forge.github().site().status(&commit, "deploy", "error");
    });
    settle(&rig, &forge);
    let prompt = &agent.prompts()[2];
    assert!(
        ["could not read the log", "Only 3%", "deploy"].iter().all(|words| prompt.contains(words)),
        "{prompt}"
    );
}

#[test]
fn a_cancelled_job_is_reported_unless_a_newer_run_or_commit_has_replaced_it() {
    let (rig, forge) = (Rig::default(), fake());
    let agent = start_ticket(&rig, &forge, "");
    let (pull, site) = (open_pull(&rig, &forge), || forge.github().site());
    let commit = forge.push(pull);
    forge.proxy.at_once(|| {
        site().job(&commit, "tests", "cancelled", "");
        site().queue_workflow(&commit, "tests");
    });
    settle(&rig, &forge);
    let commit = forge.proxy.at_once(|| {
        site().job(&commit, "lint", "cancelled", "");
        forge.push(pull)
    });
    settle(&rig, &forge);
    assert_eq!(heard(&agent), [""; 0]);

    site().job(&commit, "tests", "cancelled", "test hangs ...");
    until("the cancelled job", || heard(&agent).len() == 1);
    let prompt = &agent.prompts()[1];
    assert!(
        ["cancelled, or it has timed out", "maximum execution time", "test hangs"]
            .iter()
            .all(|words| prompt.contains(words)),
        "{prompt}"
    );
    site().job(&commit, "tests", "failure", "run again, and red");
    until("the failure", || heard(&agent).len() == 2);
}

#[test]
fn a_fine_grained_token_sees_failed_jobs_and_statuses_and_is_told_what_it_misses() {
    let (rig, forge) = (Rig::default(), fake());
    forge.github().site().token_kind = TokenKind::FineGrained;
    let agent = start_ticket(&rig, &forge, "");
    let pull = open_pull(&rig, &forge);
    forge.end_check(pull, "tests", false, "It is red");
    until("the failed job", || heard(&agent).len() == 1);
    let commit = forge.push(pull);
    forge.github().site().status(&commit, "deploy", "failure");
    until("the failed status", || heard(&agent).len() == 2);
    assert!(agent.prompts()[1].contains("It is red") && agent.prompts()[2].contains("deploy"));

    forge.push(pull);
    assert!(
        await_problem(&rig, &forge, "warning", "fine-grained")
            .contains("other than GitHub Actions")
    );
    assert_eq!(forge.proxy.log().iter().filter(|request| request.status == 403).count(), 1);
}
