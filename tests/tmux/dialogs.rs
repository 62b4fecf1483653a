//! Dialogs that take every key, opening at the worst moments.

use testbed::fault::{Fault, Menu, Step};
use testbed::rig::{Rig, until};

use crate::{NOTHING, history, with_short_timers};

#[test]
fn a_dialog_at_any_step_gets_no_key_and_delivery_goes_on_however_it_is_answered() {
    let rig = Rig::default();
    let answers = [("Yes", "Yes"), ("no", "No"), ("--dismiss", "Escape")];
    for (s, step) in [Step::Now, Step::AfterPaste, Step::AtEnter].into_iter().enumerate() {
        for (a, (answer, truth)) in answers.into_iter().enumerate() {
            let name = format!("s{s}a{a}");
            let agent = rig.stand_in(name.as_str());
            agent.fault(Fault::Dialog(step, Menu::approval()));
            let id = rig.post(&name, "hello", &[]);
            rig.await_receipt(&id, if step == Step::Now { "queued" } else { "sending" }, "dialog");
            assert_eq!(agent.dialog_inputs(), NOTHING);
            rig.run(&["answer", &name, answer]).exits(0);
            rig.verdict(0, &id);
            assert_eq!((agent.prompts(), agent.pastes_of("hello")), (vec!["hello".into()], 1));
            assert_eq!(agent.answers(), [truth]);
        }
    }
}

#[test]
fn a_dialog_outlasts_every_timer_untouched() {
    let rig = with_short_timers();
    let (agent, clock) = (rig.stand_in("api"), rig.stand_in("clock"));
    agent.fault(Fault::Dialog(Step::AtEnter, Menu::approval()));
    let id = rig.post("api", "hello", &[]);
    rig.await_receipt(&id, "sending", "dialog");
    // By the time this has failed, every repeat and probe would have been due.
    clock.fault(Fault::SwallowEnters(100));
    rig.json(1, &["send", "clock", "tick"]);
    assert_eq!(agent.dialog_inputs(), NOTHING);
    rig.await_receipt(&id, "sending", "dialog");
}

#[test]
fn the_guard_stops_a_write_when_a_dialog_opens_after_the_look() {
    let rig = Rig::default();
    for point in ["before_paste", "before_submit"] {
        let agent = rig.stand_in(point);
        let pause = rig.pause_at(point);
        let id = rig.post(point, "hello", &[]);
        let pause = pause.reached();
        agent.fault(Fault::Dialog(Step::Now, Menu::approval()));
        agent.await_text("proceed?");
        drop(pause);
        until("it to wait", || rig.run(&["--json", "status", &id]).json()["reason"] == "dialog");
        assert_eq!(agent.dialog_inputs(), NOTHING);
        agent.keys("\x1b");
        rig.verdict(0, &id);
        assert_eq!(agent.prompts(), ["hello"]);
    }
}

#[test]
fn a_paste_that_a_dialog_ate_is_sent_again_and_no_enter_follows_it() {
    let rig = with_short_timers();
    let agent = rig.stand_in("api");
    agent.fault(Fault::Dialog(Step::BeforePaste, Menu::approval()));
    let id = rig.post("api", "hello", &[]);
    rig.await_receipt(&id, "sending", "dialog");
    assert_eq!(agent.answers(), NOTHING);
    rig.run(&["answer", "api", "No"]).exits(0).says(r#"in api with "No""#);
    rig.verdict(0, &id);
    assert_eq!(
        history(&rig, &id),
        ["queued", "sending", "probe", "withdrawal", "sending", "delivered"]
    );
    assert_eq!(agent.prompts(), ["hello"]);
}

#[test]
fn menus_are_answered_by_label_in_any_order_and_only_on_request() {
    let rig = Rig::default();
    let wait = "Stop and wait for limit to reset";
    let cases = [
        ("What do you want to do?", [wait, "Upgrade your plan"], "limited"),
        ("What do you want to do?", ["Upgrade your plan", wait], "limited"),
        ("Update available", ["Update now", "Skip"], "blocked"),
        ("Resume from a summary?", ["Resume in full", "Resume from summary"], "blocked"),
    ];
    let agent = rig.stand_in("api");
    for (done, (question, options, state)) in cases.into_iter().enumerate() {
        agent.fault(Fault::Dialog(Step::Now, Menu::list(question, &options)));
        let id = rig.post("api", "hello", &[]);
        rig.await_receipt(&id, "queued", if state == "limited" { "limited" } else { "dialog" });
        assert_eq!(agent.await_state(state)["dialog"]["question"], question);
        assert_eq!(agent.answers().len(), done);
        rig.run(&["answer", "api", options[1]]).exits(0);
        assert_eq!(agent.answers()[done], options[1]);
        rig.verdict(0, &id);
    }
}

#[test]
fn a_survey_blocks_and_is_answered_by_its_key() {
    let rig = Rig::default();
    let agent = rig.stand_in("api");
    agent.fault(Fault::Dialog(Step::Now, Menu::Survey));
    let id = rig.post("api", "1", &[]);
    rig.await_receipt(&id, "queued", "dialog");
    rig.run(&["answer", "api", "dismiss"]).exits(0);
    rig.verdict(0, &id);
    assert_eq!((agent.answers(), agent.prompts()), (vec!["0".into()], vec!["1".into()]));
}

#[test]
fn an_answer_needs_a_whole_label_and_the_very_dialog() {
    let rig = Rig::default();
    let agent = rig.stand_in("api");
    rig.run(&["answer", "api", "Yes"]).exits(1).says("no dialog");
    rig.run(&["answer", "api", "--dismiss"]).exits(1).says("no dialog");
    let open =
        || agent.fault(Fault::Dialog(Step::Now, Menu::list("Run it?", &["Yes, always", "No"])));
    open();
    let first = agent.await_state("blocked")["dialog"]["id"].as_str().unwrap().to_owned();
    rig.run(&["answer", "api", "Yes"]).exits(1).says("'Yes, always', No");
    rig.run(&["answer", "api", "--text", "x"]).exits(1).says("no empty free-text option");
    rig.run(&["interrupt", "api"]).exits(1).says("a dialog is open");
    assert_eq!(agent.dialog_inputs(), NOTHING);

    rig.run(&["answer", "api", "No", "--dialog", &first]).exits(0);
    open();
    rig.run(&["answer", "api", "No", "--dialog", &first]).exits(1).says("another dialog");
    assert_eq!(agent.answers(), ["No"]);
}

#[test]
fn an_answer_is_not_confirmed_until_its_option_is_seen_selected() {
    let rig = Rig::default();
    let agent = rig.stand_in("api");
    agent.fault(Fault::Dialog(Step::Now, Menu::approval()));
    agent.fault(Fault::Discard(true));
    rig.run(&["answer", "api", "No"]).exits(1).says("nothing was confirmed");
    rig.run(&["answer", "api", "Yes"]).exits(4).says("has not closed");
}

#[test]
fn dismiss_dialog_is_one_escape_even_across_a_crash() {
    let rig = Rig::default();
    let agent = rig.stand_in("api");
    agent.fault(Fault::Dialog(Step::Now, Menu::approval()));
    rig.json(0, &["send", "api", "first", "--dismiss-dialog"]);
    assert_eq!(agent.answers(), ["Escape"]);

    agent.fault(Fault::Dialog(Step::Now, Menu::approval()));
    let pause = rig.pause_at("after_dismiss");
    let id = rig.post("api", "second", &["--dismiss-dialog"]);
    let pause = pause.reached();
    until("the second Escape", || agent.answers().len() == 2);
    // Open the third dialog before the crash. Otherwise the restarted daemon could find no dialog,
    // and deliver the message.
    agent.fault(Fault::Dialog(Step::Now, Menu::approval()));
    rig.kill_daemon();
    drop(pause);
    rig.await_receipt(&id, "queued", "dialog");
    assert_eq!(agent.dialog_inputs(), ["Escape", "Escape"]);
}

#[test]
fn a_dialog_that_stays_incomplete_is_reported_and_answered_all_the_same() {
    let rig = Rig::default();
    rig.configure("profiles/claude.toml", "dialog.menu.incomplete = 'proceed'");
    let agent = rig.stand_in("api");
    agent.fault(Fault::Dialog(Step::Now, Menu::approval()));
    let id = rig.post("api", "hello", &[]);
    until("the dialog in the receipt", || {
        rig.run(&["--json", "status", &id]).json()["dialog"]["question"]
            == "Do you want to proceed?"
    });
    rig.run(&["answer", "api", "No"]).exits(0);
    rig.verdict(0, &id);
    assert_eq!(agent.answers(), ["No"]);
}

#[test]
fn dismiss_dialog_clears_the_way_from_the_back_of_the_queue_and_keeps_its_place() {
    let rig = Rig::default();
    let agent = rig.stand_in("api");
    agent.fault(Fault::Dialog(Step::Now, Menu::approval()));
    rig.await_receipt(&rig.post("api", "first", &[]), "queued", "dialog");
    rig.json(0, &["send", "api", "second", "--dismiss-dialog", "--reply"]);
    assert_eq!(agent.prompts(), ["first", "second"]);
    assert_eq!(agent.dialog_inputs(), ["Escape"]);
}
