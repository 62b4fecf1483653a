//! A hint does what it says, and invites no second copy. What a person asks for raises no notice.

use serde_json::json;
use testbed::fault::{Fault, Menu, Step};
use testbed::rig::{Rig, until, until_some};

use crate::{TOUCH, with_short_timers};

#[test]
fn the_hint_at_a_dialog_names_a_command_that_waits_for_the_reply() {
    let rig = Rig::default();
    let agent = rig.stand_in("api");
    agent.fault(Fault::Linger(true));
    let id = rig.json(0, &["send", "api", "hello"])["id"].take();
    agent.fault(Fault::Dialog(Step::Now, Menu::approval()));
    let early = rig.run(&["status", id.as_str().unwrap(), "--reply"]).exits(5);
    let hinted = early.stderr.split('`').find(|command| command.starts_with("ackmux status"));
    let hinted: Vec<_> = hinted.unwrap().split(' ').skip(1).collect();

    let mut waiting = rig.start(&hinted);
    let stderr = std::io::BufReader::new(waiting.0.stderr.take().unwrap());
    let mut notes = std::io::BufRead::lines(stderr);
    assert!(notes.any(|note| note.unwrap().contains("Do you want to proceed?")));
    rig.json(0, &["answer", "api", "Yes"]);
    agent.fault(Fault::Work(false));
    assert_eq!(waiting.finish().exits(0).stdout, "the earlier turn's answer\n");
}

#[test]
fn what_is_to_be_approved_is_shown_and_one_s_own_refusal_or_interrupt_raises_no_notice() {
    let rig = Rig::default();
    let _claude = rig.claude("api");
    rig.run(&["send", "api", TOUCH, "--reply"]).exits(5).says("| touch ran");
    rig.json(0, &["answer", "api", "No"]);
    rig.json(0, &["wait", "api"]);
    rig.json(0, &["send", "api", "<<hold long>>"]);
    rig.json(0, &["interrupt", "api"]);
    rig.json(0, &["wait", "api"]);
    assert_eq!(rig.outcomes("turn.ended"), ["interrupted", "interrupted"]);
    assert_eq!(rig.json(0, &["list"])[0]["notices"], json!([]));
    assert_eq!(rig.outcomes("notice.raised"), crate::NOTHING);
}

#[test]
fn another_agent_is_still_told_of_an_interrupt_and_so_is_a_sender_who_has_not_asked_for_it() {
    let rig = with_short_timers();
    let (lead, api) = (rig.stand_in("lead"), rig.stand_in("api"));
    api.fault(Fault::Linger(true));
    let job = rig.run(&["job", "run", "api", "a person's job"]).exits(0).stdout;
    rig.await_event("job.started", "started");
    rig.json(0, &["interrupt", "api"]);
    rig.await_event("job.error", "turn_interrupted");
    lead.runs(&["send", "api", "an agent's message"]).exits(0);
    rig.json(0, &["interrupt", "api"]);
    until("the agent to be told", || lead.prompts().concat().contains("its turn was interrupted"));
    assert_eq!(rig.session("api")["notices"], json!([]), "job {job}");

    let id = rig.json(0, &["send", "api", "cut off in the pane"])["id"].take();
    api.keys("\x1b");
    let notice = until_some("a notice", || rig.session("api")["notices"].get(0).cloned());
    assert_eq!((&notice["kind"], &notice["message"]), (&json!("turn_interrupted"), &id));
}

#[test]
fn no_hint_offers_a_resend_of_a_message_that_may_have_arrived() {
    let rig = with_short_timers();
    rig.settings("notify = ['sh', '-c', 'cat >> \"$ACKMUX_HOME/told\"']");
    let agent = rig.stand_in("api");
    // Once a record has been understood, the screen does not stand in for a missing one.
    rig.json(0, &["send", "api", "first"]);
    agent.fault(Fault::HoldRecords(true));
    let id = rig.post("api", "hello", &[]);
    let told = until_some("the notice", || {
        testbed::rig::json_lines::<serde_json::Value>(&rig.home.join("told")).pop()
    });
    let status = rig.run(&["status", &id]).exits(4);
    let job = rig.run(&["job", "run", "api", "work", "--wait"]).exits(4);
    for words in [told["summary"].as_str().unwrap(), &status.stderr, &job.stderr] {
        assert!(words.contains("`ackmux read api --screen`"), "{words}");
        assert!(!words.contains("resend") && !words.contains("you send"), "{words}");
    }
}
