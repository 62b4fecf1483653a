use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use testbed::fault::{Fault, Menu, Step};
use testbed::rig::{StandIn, until};

use super::{await_told, happened, told, watchful};
use crate::NOTHING;

fn banner(agent: &StandIn, words: &str) {
    agent.fault(Fault::Show(vec![format!("  ⎿  {words}")]));
}

/// Returns the minute that it names.
fn limit(agent: &StandIn, minutes: i64) -> Timestamp {
    let reset = Timestamp::now() + SignedDuration::from_mins(minutes);
    let time =
        reset.to_zoned_datetime(TimeZone::get("Asia/Kathmandu").unwrap()).strftime("%-I:%M%P");
    banner(agent, &format!("You've hit your 5-hour limit · resets {time} (Asia/Kathmandu)"));
    Timestamp::from_second(reset.as_second() / 60 * 60).unwrap()
}

#[test]
fn a_reset_is_waited_for_in_the_banner_s_zone_unless_it_has_passed() {
    let rig = watchful("", "");
    let agent = rig.stand_in("api");
    rig.json(0, &["list"]);
    limit(&agent, -3);
    rig.json(0, &["send", "api", "now"]);

    let reset = limit(&agent, 210);
    let id = rig.post("api", "tonight", &[]);
    rig.await_receipt(&id, "queued", "limited");
    assert_eq!(
        rig.session("api")["limit"]["until"],
        (reset + SignedDuration::from_mins(1)).to_string()
    );
    assert_eq!(rig.json(0, &["triage", "api"])["diagnosis"], "limit");
    assert_eq!(agent.prompts(), ["now"]);
}

#[test]
fn messages_go_on_by_themselves_once_the_limit_is_over() {
    let rig = watchful("", "limit_retry = '3s'");
    let agent = rig.stand_in("api");
    banner(&agent, "You've hit your monthly spend limit");
    let until = agent.await_state("limited")["limit"]["until"]
        .as_str()
        .unwrap()
        .parse::<Timestamp>()
        .unwrap();
    let receipt = rig.json(0, &["send", "api", "hello"]);
    assert!(receipt["settled_at"].as_str().unwrap().parse::<Timestamp>().unwrap() >= until);

    // A reply that speaks of a limit is none.
    for bullet in ['●', '⏺'] {
        let reply = format!("{bullet} It said: You've hit your limit");
        agent.fault(Fault::Show(vec!["  ⎿  You've hit your limit".into(), reply]));
        assert_eq!(rig.json(0, &["explain", "api"])["state"], "idle");
    }
}

#[test]
fn a_limit_menu_is_dismissed_after_the_reset_only_where_that_is_allowed() {
    let rig = watchful("", "limit_retry = '100ms'\nstall_after = '2s'");
    let agent = rig.stand_in("api");
    let menu = Menu::list(
        "What do you want to do?",
        &["Upgrade your plan", "Stop and wait for limit to reset"],
    );
    agent.fault(Fault::Dialog(Step::Now, menu));
    let id = rig.post("api", "hello", &[]);
    rig.await_event("session.triage", "limit");
    assert_eq!(agent.dialog_inputs(), NOTHING);
    rig.settings("dismiss_limit_menu = true");
    rig.json(0, &["daemon", "reload"]);
    rig.verdict(0, &id);
    assert_eq!(agent.answers(), ["Escape"]);
}

#[test]
fn when_all_are_logged_out_there_is_one_notice_and_no_restart() {
    let rig = watchful(
        "stuck_after = '500ms'",
        "stall_after = '1s'\nlimit_retry = '100ms'\non_stall = ['interrupt', 'restart']",
    );
    let agents = ["a", "b", "c"].map(|name| rig.spawn(name, &[]));
    agents.iter().for_each(|agent| banner(agent, "Not logged in · Please run /login"));
    let ids = agents.each_ref().map(|agent| rig.post(&agent.name, "hello", &[]));
    until("each to be examined", || happened(&rig, "session.triage").len() == 3);
    assert_eq!(happened(&rig, "session.triage"), ["a logged_out", "b logged_out", "c logged_out"]);
    until("each to be stuck", || rig.outcomes("notice.raised").len() == 4);
    // Notices go out in order.
    rig.json(0, &["spawn", "last", "--agent", "claude"]);
    rig.crash("last");
    await_told(&rig, "last", "exited");
    let kinds: Vec<_> = told(&rig).iter().map(|notice| notice["kind"].clone()).collect();
    assert_eq!(kinds, ["limited", "exited"]);
    assert_eq!(happened(&rig, "session.stop"), NOTHING);

    rig.json(0, &["resume", "--all"]);
    ids.iter().for_each(|id| drop(rig.verdict(0, id)));
}
