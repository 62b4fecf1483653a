//! The dashboard, in a pane of 80x24.

use testbed::fault::{Fault, Menu, Step};
use testbed::rig::{Launch, Pane, Rig, until};

fn top<'a>(rig: &'a Rig, before: &str) -> Pane<'a> {
    let shell = rig.pane(Launch::from("top").size(80, 24).by_hand(), &[]);
    shell.enter(&format!("{before} ackmux top; echo ended $?; stty -a | grep -o ' .\\?icanon'"));
    shell.await_text("Sessions: ");
    shell
}

fn row(pane: &Pane, words: &str) -> Option<usize> {
    pane.screen().lines().position(|line| line.contains(words))
}

fn coloured(pane: &Pane) -> String {
    pane.rig.tmux(&["capture-pane", "-p", "-e", "-t", &pane.id])
}

#[test]
fn it_puts_who_needs_a_person_first_and_its_keys_act_on_the_chosen_session() {
    let rig = Rig::default();
    let (api, web) = (rig.stand_in("api"), rig.stand_in("website"));
    let top = top(&rig, "");
    top.await_text("stand-in agent");
    web.fault(Fault::Dialog(Step::Now, Menu::approval()));
    top.await_text("blocked!");
    assert!(row(&top, "  website ") < row(&top, "> api "), "{}", top.screen());

    top.keys("s");
    top.await_text("Message to api");
    top.paste("one\nq");
    top.keys("\r");
    top.await_text("completed");
    assert_eq!(api.prompts(), ["one\nq"]);

    // The filter also searches folders. This word is too long to occur among the six random
    // characters of the scratch folder's name.
    top.keys("/website\r");
    top.await_text("1 that match");
    top.keys("sheld\r");
    top.await_text("queued    dialog");
    top.keys("c");
    top.await_text("│> cancelled");
    // An Enter chooses nothing by itself.
    top.keys("a\r");
    top.await_text("website is asking");
    top.keys("2\r");
    top.await_text("answered website");
    assert_eq!((web.answers(), web.prompts()), (vec!["No".to_owned()], vec![]));
    top.keys("r");
    top.await_text("heard: held");

    web.fault(Fault::Work(true));
    let job = rig.run(&["job", "run", "website", "tidy up"]).exits(0).stdout.trim().to_owned();
    top.keys("\t\t");
    top.await_text(&job);
    top.keys("cy");
    until("the job to end", || {
        rig.run(&["--json", "job", "show", &job]).json()["state"] == "cancelled"
    });
    top.keys("?");
    top.await_text("any key closes this");
    top.keys(" q");
    top.await_text("ended 0\n icanon");
}

#[test]
fn a_selected_session_that_stops_matching_the_filter_stays_selected() {
    let rig = Rig::default();
    let (api, web) = (rig.stand_in("api"), rig.stand_in("web"));
    rig.json(0, &["send", "api,web", "first"]);
    until("both to finish", || {
        ["api", "web"].iter().all(|name| rig.session(name)["unread"] == true)
    });
    let top = top(&rig, "");
    top.await_text("> api ");
    top.keys("/finished\r");
    until("api to count as read", || {
        top.screen().lines().any(|line| line.contains("> api ") && line.contains(" idle "))
    });
    top.keys("sfor api\r");
    until("the message", || api.prompts() == ["first", "for api"]);
    assert_eq!(web.prompts(), ["first"]);
}

#[test]
fn it_finds_new_agents_outlives_the_daemon_and_restores_the_terminal_after_a_panic() {
    let rig = Rig::default();
    let top = top(&rig, "");
    top.await_text("No agent is running");
    let _api = rig.stand_in("api");
    top.await_text("> api");
    rig.kill_daemon();
    rig.json(0, &["send", "api", "after the crash"]);
    top.await_text("heard: after the crash");
    std::fs::write(rig.path("hooks/drawn.panic"), "").unwrap();
    top.await_text("ended 101\n icanon");
    assert_eq!(top.format("#{alternate_on} #{cursor_flag}"), "0 1");
    rig.run(&["top"]).exits(2).says("needs a terminal");
}

#[test]
fn a_pane_s_colours_show_unless_refused_and_its_other_sequences_never() {
    let rig = Rig::default();
    let api = rig.stand_in(Launch::from("api").folder("a\x1b]2;owned\x07"));
    rig.json(0, &["send", "api", "b\u{9b}2J\x1b]2;owned\x07", "--reply"]);
    api.fault(Fault::Show(vec!["\x1b[31mred words\x1b[0m".into()]));
    let top = top(&rig, "");
    top.await_text("red words");
    assert!(coloured(&top).contains("[38;5;1m"));
    top.keys("q");
    top.await_text("ended 0");
    top.enter("clear; NO_COLOR=1 ackmux top");
    top.await_text("red words");
    assert!(
        !coloured(&top).contains("[38;") && !top.format("#{pane_title}").contains("owned"),
        "{}",
        coloured(&top)
    );

    let id = rig.json(0, &["job", "run", "api", "c\x1b]2;owned\x07", "--wait"])["id"].take();
    let commands = [
        "list",
        "explain api",
        "read api",
        "read api --screen",
        "queue",
        "events",
        "job list",
        "doctor",
        "send \x1b]2;owned\x07 x",
        &format!("job show {}", id.as_str().unwrap()),
    ];
    for command in commands {
        let mut script = rig.program("script");
        let line = format!("NO_COLOR=1 ackmux -S tmux '{}'", command.replace(' ', "' '"));
        let printed =
            String::from_utf8(script.args(["-qc", &line, "/dev/null"]).output().unwrap().stdout)
                .unwrap();
        assert!(
            !printed.is_empty()
                && !printed.contains("\x1b]")
                && !printed.contains(['\x07', '\u{9b}']),
            "{command}: {printed:?}"
        );
    }
}

#[test]
fn from_a_popup_enter_switches_to_the_chosen_agent() {
    let rig = Rig::default();
    let (api, desk) =
        (rig.stand_in("api"), rig.pane(Launch::from("desk").size(100, 30).by_hand(), &[]));
    let person = desk.attach(false);
    person.types("tmux display-popup -E -w 90% -h 90% ackmux top\r");
    until("the popup", || person.sees().contains("> api"));
    person.types("\r");
    until("the switch", || rig.tmux(&["list-clients", "-F", "#{session_name}"]) == "api");
    assert_eq!(api.truth(), []);
}

#[test]
fn the_editor_makes_lines_and_the_marked_sessions_all_get_the_message() {
    let rig = Rig::default();
    let [api, db, web] = ["api", "db", "web"].map(|name| rig.stand_in(name));
    let top = top(&rig, "");
    top.await_text("  web");
    // Space marks the first row, and a click on the left edge marks the third.
    top.keys(" \x1b[<0;2;5M\x1b[<0;2;5m");
    top.await_text(">*web");
    top.keys("sone\x1b\rto\x1b[Dw\r");
    top.await_text("2 finished");
    assert_eq!([api.prompts(), db.prompts(), web.prompts()].concat(), ["one\ntwo", "one\ntwo"]);
    assert_eq!(db.truth(), []);
    top.keys("f");
    until("the look to count", || rig.session("api")["unread"] == false);

    let texts = (0..300).map(|number| crate::history::plain_reply(&format!("answer {number}.")));
    crate::history::append(&api, &texts.collect::<String>());
    top.keys("l");
    top.await_text("answer 299.");
    top.keys("\x1b[<64;20;15M");
    top.await_text("3 more row(s)");
    until("the first prompt", || {
        top.keys("\x1b[H");
        top.screen().contains("prompt  one")
    });
    top.keys("\x1b[F");
    rig.json(0, &["send", "api", "the newest"]);
    top.await_text("heard: the newest");
}

#[test]
fn a_session_is_started_reviewed_merged_stopped_and_removed_and_nothing_goes_unasked() {
    let rig = Rig::default();
    rig.use_stand_ins_by_name();
    let repo = rig.repository("shop");
    let agent = repo.spawn_with_work("api", "echo new line > added");
    let top = top(&rig, "");
    top.await_text("> api");
    top.keys("d");
    top.await_text("+new line");
    agent.fault(Fault::Work(true));
    agent.await_state("working");
    for key in ["i", "x", "D", "m"] {
        top.keys(key);
        top.await_text("Are you sure?");
        top.keys("\r");
        until("the question to close", || !top.screen().contains("Are you sure?"));
    }
    assert_eq!(rig.session("api")["state"], "working");
    top.keys("iy");
    top.await_text("interrupted api");
    top.keys("my");
    top.await_text("merged api into main");
    assert!(repo.top.join("added").exists());

    // A form that has failed opens again as it was.
    top.keys("nweb\tclaud\r");
    top.await_text("Not done");
    top.keys("xy\rne\r");
    top.await_text("spawned web");
    top.await_text("> web");
    top.keys("Dy");
    top.await_text("web is running");
    for (keys, outcome) in [
        ("\rxy", "stopped web"),
        ("R", "web is running, and is idle"),
        ("xy", "stopped web"),
        ("Dy", "removed web"),
    ] {
        top.keys(keys);
        top.await_text(outcome);
    }
}

#[test]
fn outside_tmux_it_comes_back_after_an_attach() {
    let rig = Rig::default();
    let api = rig.stand_in("api");
    let top =
        top(&rig, &format!("env -u TMUX sh -c '\"$1\" -S {} \"$2\"' -", rig.socket.display()));
    top.await_text("> api");
    top.keys("\r");
    until("the attach", || rig.tmux(&["list-clients", "-F", "#{session_name}"]) == "api");
    top.keys("sq");
    until("every key to reach the agent", || api.cursor_row().contains("sq"));
    rig.tmux(&["detach-client", "-s", "api"]);
    top.await_text("Sessions: 1");
    top.keys("q");
    top.await_text("ended 0\n icanon");
}
