//! Commands for several sessions at once: `a,b,c`, `--all` and `--tag`.

use serde_json::json;
use testbed::fault::{Fault, Step};
use testbed::rig::Rig;

use crate::history::each;

#[test]
fn a_message_goes_to_all_or_to_a_tag_and_never_to_the_agent_that_sends_it() {
    let rig = Rig::default();
    let [lead, api, web] = ["lead", "api", "web"].map(|name| rig.stand_in(name));
    let shell = rig.shell("shell");
    rig.run(&["tag", "lead,api", "Back-End"]).exits(0).says("api is tagged back-end");
    rig.run(&["tag", "api", "two words"]).exits(2).says("is not a valid tag");
    assert_eq!(
        each(&rig.json(0, &["send", "--all", "to all", "--reply"]), "state"),
        json!(vec!["delivered"; 3])
    );
    rig.json(0, &["send", "--tag", "BACK-end", "to the tag", "--reply"]);
    lead.runs(&["send", "--all", "from the lead", "--reply"]).exits(0);
    assert_eq!(lead.prompts(), ["to all", "to the tag"]);
    assert_eq!(api.prompts(), ["to all", "to the tag", "from the lead"]);
    assert_eq!(web.prompts(), ["to all", "from the lead"]);
    assert!(!shell.screen().contains("to all"));

    rig.run(&["send", "--tag", "backend", "mistyped"]).exits(1).says("no session has the tag");
    rig.run(&["send", "api", "--all"]).exits(2).says("api is a target");
    std::fs::write(rig.path("task.md"), "for one agent").unwrap();
    for target in ["api,web", &api.id] {
        rig.run(&["send", target, "--all", "-f", "task.md"]).exits(2).says("is a target");
    }
    rig.run(&["send", "--all", "api", "hello"]).exits(2).says("give only the message");
    rig.run(&["log", "api,web"]).exits(1).says("takes only one target");
    rig.run(&["read", "api,web"]).exits(0).says("==> web <==\nheard: from the lead");
    let read = rig.json(6, &["read", "api,nobody"]);
    assert_eq!(
        json!([read[0]["session"], read[1]["name"], read[1]["error"]["kind"]]),
        json!(["api", "nobody", "not_found"])
    );
    assert_eq!(rig.json(0, &["tag", "api", "back-end", "--remove"])["tags"], json!([]));
}

#[test]
fn wait_is_for_all_or_for_any_and_interrupt_reaches_each() {
    let rig = Rig::default();
    let [one, two, leaves] = ["one", "two", "leaves"].map(|name| rig.stand_in(name));
    for agent in [&one, &two, &leaves] {
        agent.fault(Fault::Work(true));
        agent.await_state("working");
    }
    rig.run(&["wait", "--all", "--any", "--timeout", "0"]).exits(3);
    let any = rig.start(&["--json", "wait", "--all", "--any"]);
    leaves.fault(Fault::Exit(Step::Now));
    two.fault(Fault::Work(false));
    assert_eq!(any.finish().exits(0).json()["name"], "two");
    rig.run(&["wait", "one,two", "--timeout", "0"])
        .exits(6)
        .says("two is idle")
        .says("one is working");
    let all = rig.start(&["--json", "wait", "one,two"]);
    assert_eq!(each(&rig.json(0, &["interrupt", "one,two"]), "interrupted"), json!([true, false]));
    assert_eq!(each(&all.finish().exits(0).json(), "state"), json!(["idle", "idle"]));
}

#[test]
fn a_tag_outlasts_a_stop_and_one_refusal_stops_no_other_session() {
    let rig = Rig::default();
    for (name, tag) in [("one", "team"), ("two", "team,x"), ("other", "x")] {
        rig.spawn(name, &["--tag", tag]);
    }
    assert_eq!(each(&rig.json(0, &["stop", "--tag", "team"]), "session"), json!(["one", "two"]));
    assert_eq!(rig.json(0, &["stop", "--tag", "team"]), json!([]));
    assert_eq!(
        each(&rig.json(0, &["resume", "--tag", "team"]), "tags"),
        json!([["team"], ["team", "x"]])
    );
    rig.json(0, &["stop", "one,two"]);
    rig.run(&["rm", "--all"])
        .exits(6)
        .says("removed one")
        .says("removed two")
        .says("other is running");
    assert_eq!(each(&rig.json(0, &["list"]), "name"), json!(["other"]));
}
