use testbed::fault::{Fault, Menu, Step};
use testbed::rig::until;

use super::{await_told, told, watchful};

#[test]
fn a_pane_that_nobody_has_asked_about_is_reported_blocked_and_finished() {
    let rig = watchful("notify_on = ['blocked', 'finished']", "");
    rig.json(0, &["daemon", "start"]);
    let agent = rig.stand_in("api");
    agent.fault(Fault::Dialog(Step::Now, Menu::approval()));
    let notice = await_told(&rig, "api", "blocked");
    assert!(notice["summary"].as_str().unwrap().contains("Do you want to proceed?"));
    agent.fault(Fault::Work(true));
    agent.keys("\r");
    rig.await_event("session.state", "working");
    agent.await_state("working");
    until("the turn to be seen", || rig.json(0, &["triage", "api"])["quiet_seconds"] != 0);
    agent.fault(Fault::Work(false));
    await_told(&rig, "api", "finished");

    // This turn is over before anything could see it run.
    agent.say("a quick one");
    until("the second turn", || told(&rig).len() > 2);
    let kinds: Vec<_> = told(&rig).iter().map(|notice| notice["kind"].clone()).collect();
    assert_eq!(kinds, ["blocked", "finished", "finished"]);
    assert_eq!(rig.session("api")["notices"], serde_json::json!([]));
}

#[test]
fn only_what_is_asked_for_is_told() {
    let rig = watchful("notify_on = ['blocked']", "");
    let agent = rig.stand_in("api");
    rig.json(0, &["send", "api", "hello", "--reply"]);
    agent.fault(Fault::Dialog(Step::Now, Menu::approval()));
    await_told(&rig, "api", "blocked");
    assert_eq!(told(&rig).len(), 1);
}

#[test]
fn doctor_says_when_nobody_would_be_told() {
    let rig = testbed::rig::Rig::default();
    rig.settings("notify_on = ['blocked']\nagents.claude.command = 'claude --model opus'");
    rig.run(&["doctor"])
        .exits(0)
        .says("does nothing without `notify`")
        .says("no program \"claude --model opus\"");
}
