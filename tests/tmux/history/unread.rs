use serde_json::json;
use testbed::fault::{Fault, Menu, Step};
use testbed::rig::{Rig, until};

fn finish_a_turn(rig: &Rig, name: &str) {
    rig.json(0, &["send", name, "Which database?"]);
    until("the mark", || rig.session(name)["unread"] == true);
}

#[test]
fn a_finished_turn_is_marked_until_a_person_reads_it_or_looks_at_its_pane() {
    let rig = Rig::default();
    let (api, lead) = (rig.stand_in("api"), rig.stand_in("lead"));
    assert_eq!(rig.session("api")["unread"], false);
    finish_a_turn(&rig, "api");
    rig.run(&["list"]).says("idle (finished)").says("Which database?");
    rig.run(&["list", "--status-line"]).says("2 idle (1 finished)");

    // Another agent's reading is not a person's, and the mark outlasts the daemon.
    lead.runs(&["read", "api"]).exits(0);
    rig.kill_daemon();
    until("the mark", || rig.session("api")["unread"] == true);
    assert_eq!(rig.session("api")["state"], "idle");
    for command in ["read", "log"] {
        rig.run(&[command, "api"]).exits(0);
        assert_eq!(rig.session("api")["unread"], false);
        finish_a_turn(&rig, "api");
    }
    let _person = api.attach(false);
    until("the look to count", || rig.session("api")["unread"] == false);
}

#[test]
fn attach_next_goes_to_the_blocked_agents_and_then_to_the_finished() {
    let rig = Rig::default();
    let [_one, _two, asks] = ["one", "two", "asks"].map(|name| rig.stand_in(name));
    finish_a_turn(&rig, "two");
    finish_a_turn(&rig, "one");
    asks.fault(Fault::Dialog(Step::Now, Menu::approval()));
    asks.await_state("blocked");
    let next = || rig.json(0, &["attach", "--next"])["name"].take();
    assert_eq!(next(), "asks");
    rig.run(&["answer", "asks", "--no"]).exits(0).says("refused");
    assert_eq!(json!(asks.answers()), json!(["No"]));
    rig.run(&["read", "asks", "--screen"]).exits(0);
    assert_eq!(next(), "two");
    rig.run(&["read", "two"]).exits(0);
    assert_eq!(next(), "one");
    rig.run(&["read", "--all", "--screen"]).exits(0);
    rig.run(&["attach", "--next"]).exits(1).says("none has finished");
}
