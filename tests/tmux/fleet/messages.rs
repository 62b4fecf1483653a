use serde_json::json;
use testbed::fault::{Fault, Menu, Step};
use testbed::rig::{CLAUDE, Rig, json_lines, until};

use super::{pair, pair_with};

#[test]
fn a_real_agent_on_another_host_gets_a_message_once_and_its_reply_comes_back() {
    let (_hub, laptop, far) = pair();
    let agent = far.agent(&CLAUDE, "api");
    let send = ["send", "BOX/api", "run the tests\r\n", "--reply", "--key", "k"];
    let receipt = laptop.json(0, &send);
    let facts =
        ["session", "host", "pane", "proof", "reply", "changes"].map(|field| &receipt[field]);
    let changes = ["crlf_to_lf", "trailing_space_trimmed"];
    assert_eq!(
        json!(facts),
        json!(["box/api", "box", agent.id, "transcript", "heard: run the tests", changes])
    );
    assert_eq!(laptop.json(0, &send)["id"], receipt["id"]);
    assert_eq!(far.json(0, &["status", receipt["id"].as_str().unwrap()])["session"], "api");
    laptop.run(&["wait", "box/api"]).exits(0);
    laptop.run(&["read", "box/api"]).exits(0).says("heard: run the tests");
    assert_eq!(agent.prompts(), ["run the tests"]);
}

#[test]
fn a_message_of_the_full_size_arrives_whole() {
    let (_hub, laptop, far) = pair();
    let agent = far.stand_in("api");
    agent.fault(Fault::Collapse(true));
    // JSON makes this nearly twice as long.
    let text = "\"\"\"\"\"\"\"\"\"\"\"\"é\"\n".repeat((1 << 16) - 1) + "0123456789abcdef";
    assert_eq!(text.len(), 1 << 20);
    laptop.pipe(&["send", "box/api", "--reply"], text.as_bytes()).exits(0).says("heard: ");
    assert!(agent.prompts()[0].ends_with(&text));
}

#[test]
fn a_name_on_this_host_is_meant_and_one_on_no_host_fails() {
    let (_hub, laptop, far) = pair();
    let (api, namesake, own) =
        (far.stand_in("api"), laptop.stand_in("box/web"), laptop.stand_in("api"));
    laptop.run(&["send", "box/web,laptop/api,box/api", "hello"]).exits(0);
    assert!([&api, &namesake, &own].iter().all(|agent| agent.prompts() == ["hello"]));

    laptop.run(&["rename", "api", "box/other"]).exits(1).says("a session on the host box");
    laptop.run(&["send", "bix/api", "lost"]).exits(1).says("list --fleet");
    laptop
        .run(&["send", "box/api", "x", "--agent", "generic"])
        .exits(2)
        .says("--agent cannot be used");
    laptop
        .run(&["job", "run", "box/new", "x", "--spawn", "--agent", "claude"])
        .exits(1)
        .says("\"jobs\" is not in `allow`");
    let refused = laptop.json(1, &["send", "box/docs", "early"]);
    assert_eq!(
        (&refused["reason"], &refused["warnings"]),
        (&json!("refused"), &json!(["no session or pane is named \"docs\""]))
    );
    let docs = far.stand_in("docs");
    laptop.run(&["resend", refused["id"].as_str().unwrap()]).exits(0);
    assert_eq!(docs.prompts(), ["early"]);
}

#[test]
fn what_a_message_waits_for_and_its_loss_reach_a_sender_that_was_away() {
    let prepare = |rig: &Rig| {
        rig.settings("stuck_after = '1s'\nnotify = ['sh', '-c', 'cat >> $HOME/notices']")
    };
    let (_hub, laptop, far) = pair_with("", prepare);
    let agent = far.stand_in("api");
    agent.fault(Fault::Dialog(Step::Now, Menu::approval()));
    laptop.run(&["send", "box/api", "held", "--reply"]).exits(3).says("Do you want to proceed?");
    let told = |kind: &str, reason: &str| {
        let notices: Vec<serde_json::Value> = json_lines(&laptop.path("notices"));
        notices
            .iter()
            .filter(|notice| {
                [&notice["kind"], &notice["reason"], &notice["session"]]
                    == [kind, reason, "box/api"]
            })
            .count()
    };
    until("the notice of the wait", || told("stuck", "dialog") == 1);

    let unwanted = laptop.post("box/api", "unwanted", &[]);
    laptop.await_receipt(&unwanted, "queued", "dialog");
    laptop.run(&["cancel", &unwanted]).exits(0);
    assert_eq!(far.json(1, &["status", &unwanted])["state"], "cancelled");
    assert_eq!(laptop.json(0, &["queue", "box/api"]).as_array().unwrap().len(), 1);

    laptop.kill_daemon();
    far.tmux(&["kill-server"]);
    until("the report to leave", || far.json(0, &["queue"]) == json!([]));
    far.kill_daemon();
    laptop.join();
    until("the notice of the loss", || told("failed", "agent_exited") == 1);
    assert_eq!((agent.prompts().len(), agent.dialog_inputs().len()), (0, 0));
}

#[test]
fn a_name_on_this_host_that_also_reads_as_another_host_s_agent_is_an_error() {
    let (_hub, laptop, far) = pair();
    let agents = [far.stand_in("api"), laptop.stand_in("box/api")];
    let _own = [laptop.stand_in("web"), laptop.stand_in("laptop/web")];
    until("the other host's agent to be listed", || {
        let all = laptop.json(0, &["list", "--fleet"]);
        all.as_array().unwrap().iter().any(|session| session["host"]["name"] == "box")
    });
    for target in ["box/api", "laptop/web"] {
        assert_eq!(laptop.json(1, &["send", target, "whom"])["error"]["kind"], "ambiguous");
    }
    laptop.json(0, &["send", &format!("box/{}", agents[0].id), "far"]);
    laptop.json(0, &["send", &agents[1].id, "near"]);
    assert_eq!(agents.map(|agent| agent.prompts()), [["far"], ["near"]]);
}

#[test]
fn a_file_and_a_message_for_later_cross_to_another_host_whose_log_can_be_read() {
    let (_hub, laptop, far) = pair();
    let agent = far.stand_in("api");
    let content: Vec<u8> = (0..8 << 20).map(|at: u32| (at % 251) as u8).collect();
    std::fs::write(laptop.path("data.bin"), &content).unwrap();
    laptop.run(&["send", "box/api", "far", "--in", "1h"]).exits(0);
    let id = laptop.post("box/api", "look", &["--attach", "data.bin", "--in", "1s"]);
    let file =
        laptop.json(0, &["status", &id, "--reply", "--timeout", "60s"])["attachments"][0].take();
    let path = std::path::Path::new(file["path"].as_str().unwrap());
    assert!(file["arrived_as"] == "path" && path.starts_with(&far.home), "{file}");
    assert!(std::fs::read(path).unwrap() == content && agent.prompts().len() == 1);
    laptop.run(&["log", "box/api"]).exits(0).says("heard: look");
}
