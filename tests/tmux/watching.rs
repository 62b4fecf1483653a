//! How the daemon learns that a pane has changed: from the kernel's events, or by polling tmux.

use std::fs;
use std::time::Instant;

use testbed::fault::{Fault, Menu, Step};
use testbed::rig::{Launch, Pane, Rig, Running, Signal, StandIn, signal, until};

/// Matches the arguments of a poll, which asks tmux for the panes that have had output.
const POLL: &str = "e|>=:#{window_activity}";

/// A rig in which every poll finds that no pane has had output.
fn with_empty_polls() -> Rig {
    let rig = Rig::default();
    rig.before_each_tmux_call(&format!("case \"$*\" in *'{POLL}'*) exit 0;; esac"));
    rig
}

/// Waits for the session's latest event to give `state`. Unlike `list`, this makes the daemon look
/// at no pane.
fn await_state_event(pane: &Pane, state: &str) {
    until(&format!("{} to be {state}", pane.name), || {
        let events = pane.rig.events(&["--kind", "session.state"]);
        let latest = events.iter().rfind(|event| event["session"] == *pane.name);
        latest.is_some_and(|event| event["outcome"] == state)
    });
}

/// Opens a dialog and closes it, and waits for the daemon to notice each change by itself.
fn notices_a_dialog(agent: &StandIn) {
    agent.fault(Fault::Dialog(Step::Now, Menu::approval()));
    await_state_event(agent, "blocked");
    agent.keys("\x1b");
    await_state_event(agent, "idle");
}

/// What `explain` gives as the reason for polling the pane.
fn reason_to_poll(pane: &Pane) -> Option<String> {
    let evidence = pane.rig.json(0, &["explain", &pane.id])["evidence"].take();
    let mut lines = evidence.as_array().unwrap().iter().filter_map(|line| line.as_str());
    lines.find_map(|line| line.strip_prefix("the pane is polled, because ")).map(str::to_owned)
}

#[test]
fn dialogs_and_a_closed_pane_are_noticed_without_the_poll() {
    let rig = with_empty_polls();
    let (agent, _keeps_the_server) = (rig.stand_in("api"), rig.shell("shell"));
    agent.await_state("idle");
    assert_eq!(reason_to_poll(&agent), None);
    // Each event ends its watch, so only a renewed watch reports the later dialogs.
    (0..3).for_each(|_| notices_a_dialog(&agent));
    rig.tmux(&["kill-pane", "-t", &agent.id]);
    await_state_event(&agent, "exited");
}

#[test]
fn an_agent_under_a_relay_is_noticed_without_the_poll() {
    let rig = with_empty_polls();
    let launch = Launch::from("api").wrapper(&["sh", "-c", "exec script -qc \"$0\" /dev/null"]);
    let agent = rig.stand_in(launch);
    agent.await_state("idle");
    notices_a_dialog(&agent);
}

#[test]
fn an_idle_pane_is_polled_rarely_and_a_silent_exit_is_still_found() {
    let rig = Rig::default();
    let log = rig.path("calls");
    rig.before_each_tmux_call(&format!("case \"$*\" in *'{POLL}'*) echo \"$4\" >> {log:?};; esac"));
    let idle =
        rig.stand_in(Launch::from("idle").wrapper(&["sh", "-c", "exec 2>&-; \"$0\"; sleep 600"]));
    let pid = idle.await_state("idle")["pid"].as_i64().unwrap() as i32;
    // A blocked agent on another server is polled at the normal rate.
    let mut other = Rig::default();
    other.home = rig.home.clone();
    let blocked = other.stand_in("blocked");
    blocked.fault(Fault::Dialog(Step::Now, Menu::approval()));
    blocked.await_state("blocked");
    let three_polls = format!("{}\n", other.socket.display()).repeat(3);
    until("three polls of only the other server", || {
        fs::read_to_string(&log).is_ok_and(|polls| polls.contains(&three_polls))
    });

    signal(pid, Signal::KILL);
    await_state_event(&idle, "exited");
}

#[test]
fn a_pane_whose_output_raises_no_event_is_polled() {
    let rig = Rig::default();
    let agent = rig.stand_in("api");
    agent.await_state("idle");
    // This saves the cursor, writes the time on the first row, and restores the cursor.
    let line = r"while sleep 0.2; do printf '\0337\033[H%s\0338' $(date +%N) > /dev/tty; done";
    agent.fault(Fault::Run { line: line.to_owned(), piped: false });
    until("the daemon to poll the pane", || {
        reason_to_poll(&agent).is_some_and(|why| why.contains("changed without an event"))
    });
}

#[test]
fn the_poll_notices_a_change_of_only_the_status_file() {
    let rig = Rig::default();
    let agent = rig.stand_in("api");
    agent.await_state("idle");
    agent.fault(Fault::FreezeScreen(true));
    let captures = rig.count_captures();
    until("the pane to be left alone", || {
        let before = captures();
        rig.json(0, &["list"]);
        captures() == before
    });
    agent.fault(Fault::Work(true));
    await_state_event(&agent, "working");
}

#[test]
fn the_setting_switches_between_events_and_polling_at_once() {
    let rig = Rig::default();
    let agent = rig.stand_in("api");
    agent.await_state("idle");
    let watches = || {
        let files = fs::read_dir(format!("/proc/{}/fdinfo", rig.daemon_pid().unwrap())).unwrap();
        let info = files.flatten().filter_map(|file| fs::read_to_string(file.path()).ok());
        info.map(|info| info.matches("inotify wd:").count()).sum::<usize>()
    };
    until("a watch", || watches() == 1);

    rig.configure("config.toml", "watch = 'poll'");
    assert_eq!(reason_to_poll(&agent).unwrap(), "the setting `watch` is \"poll\"");
    assert_eq!(watches(), 0);
    notices_a_dialog(&agent);

    // A change from before the new watch must not count as a change without an event.
    agent.fault(Fault::Show(vec!["news".to_owned()]));
    agent.await_text("news");
    rig.configure("config.toml", "watch = 'events'");
    assert_eq!(reason_to_poll(&agent), None);
    until("a watch", || watches() == 1);
}

/// Starts tmux and the daemon in a user namespace, which has its own limits for inotify.
fn with_inotify_limit(name: &str, value: u32) -> Rig {
    let rig = Rig::default();
    let line = format!(
        "echo {value} > /proc/sys/user/max_inotify_{name} && \
         tmux -f /dev/null -S tmux new-session -d sh && exec ackmux -S tmux daemon start"
    );
    let started = rig.program("unshare").args(["-r", "sh", "-c", &line]).spawn().unwrap();
    Running(started).finish().exits(0);
    rig
}

#[test]
fn panes_are_polled_when_a_limit_of_inotify_is_reached() {
    for (name, value, polled) in [("watches", 1, 2), ("instances", 0, 3)] {
        let rig = with_inotify_limit(name, value);
        let agents = ["a", "b", "c"].map(|name| rig.stand_in(name));
        rig.json(0, &["send", "a,b,c", "hello"]);
        for agent in &agents {
            assert_eq!(agent.prompts(), ["hello"]);
            notices_a_dialog(agent);
        }
        let limit = format!("the limit `fs.inotify.max_user_{name}` is reached");
        let is_polled = |agent: &&StandIn| reason_to_poll(agent).is_some_and(|why| why == limit);
        until("the panes without a watch", || agents.iter().filter(is_polled).count() == polled);
        let log = fs::read_to_string(rig.home.join("state/daemon.log")).unwrap();
        assert_eq!(log.matches(&limit).count(), 1, "{log}");
    }
}

#[test]
fn a_flood_of_output_causes_few_captures_and_hides_no_other_dialog() {
    let rig = with_empty_polls();
    let (flooding, other) = (rig.stand_in("flooding"), rig.stand_in("other"));
    flooding.await_state("idle");
    other.await_state("idle");
    let hook = format!("if -F '#{{==:#{{pane_id}},{}}}' 'set-option -ga @captures x'", flooding.id);
    let began = Instant::now();
    rig.tmux(&["set-hook", "-g", "after-capture-pane", &hook]);
    flooding.fault(Fault::Flood(120));
    let captures = || rig.tmux(&["show-options", "-gqv", "@captures"]).len();
    until("ten captures", || captures() >= 10);
    notices_a_dialog(&other);
    // A slow machine can only lower the rate.
    let (captures, seconds) = (captures() as f64, began.elapsed().as_secs_f64());
    assert!(captures <= 2.0 + 5.0 * seconds, "{captures} captures in {seconds} s");
}

#[test]
fn only_panes_that_have_changed_are_captured() {
    let rig = Rig::default();
    let (still, busy) = (rig.stand_in("still"), rig.stand_in("busy"));
    let captures = rig.count_captures();
    until("both to be left alone", || {
        let before = captures();
        rig.json(0, &["list"]);
        captures() == before
    });
    let hook = "set-option -p @captured yes";
    rig.tmux(&["set-hook", "-g", "after-capture-pane", hook]);
    let captured_after = |is_working: bool| {
        for pane in [&still, &busy] {
            rig.tmux(&["set-option", "-p", "-t", &pane.id, "@captured", ""]);
        }
        busy.fault(Fault::Work(is_working));
        await_state_event(&busy, if is_working { "working" } else { "idle" });
        [&still, &busy].map(|pane| pane.format("#{@captured}"))
    };
    let mut captured = captured_after(true);
    // The daemon captures a new pane once more when its screen has settled. If that capture of
    // `still` has just happened, a second change must leave `still` alone.
    if captured[0] == "yes" {
        captured = captured_after(false);
    }
    assert_eq!(captured, ["", "yes"]);
}
