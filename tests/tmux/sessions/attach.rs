use testbed::fault::{Fault, Menu, Step};
use testbed::rig::{Rig, until};

/// Each client's session, and whether it is read-only.
fn await_clients(rig: &Rig, wanted: &str) {
    until(wanted, || {
        let clients = rig.tmux(&["list-clients", "-F", "#{session_name}:#{client_readonly}"]);
        let mut clients: Vec<_> = clients.lines().collect();
        clients.sort_unstable();
        clients.join(" ") == wanted
    });
}

#[test]
fn from_outside_tmux_it_attaches_and_the_window_follows_the_client() {
    let rig = Rig::default();
    let agent = rig.spawn("job:8", &[]);
    let session = rig.session("job:8");
    let name = session["tmux_session"].as_str().unwrap();
    rig.run(&["attach", "job:8"]).exits(1).says("needs a terminal");

    let shell = rig.shell("desk");
    shell
        .enter(&format!("unset TMUX TMUX_PANE; alias ackmux='ackmux -S {}'", rig.socket.display()));
    let lines = [
        ("ackmux attach job:8", 0),
        ("ackmux attach -r job:8", 1),
        (session["attach"].as_str().unwrap(), 0),
    ];
    for (line, read_only) in lines {
        shell.enter(line);
        await_clients(&rig, &format!("{name}:{read_only}"));
        assert_eq!(agent.format("#{window_height}"), "39");
        rig.tmux(&["detach-client", "-s", &agent.id]);
        until("the shell", || shell.format("#{pane_current_command}") == "bash");
    }
}

#[test]
fn from_inside_it_switches_and_next_goes_round_those_that_need_a_person() {
    let rig = Rig::default();
    let (first, _calm, second) =
        (rig.spawn("first", &[]), rig.spawn("calm", &[]), rig.spawn("second", &[]));
    let shell = rig.shell("desk");
    let _person = shell.attach(false);
    shell.runs(&["attach", "--next"]).exits(1).says("no agent needs a person");
    shell.enter("ackmux attach -r calm");
    await_clients(&rig, "calm:1 desk:0");
    rig.tmux(&["detach-client", "-s", "=calm:"]);

    for agent in [&first, &second] {
        agent.fault(Fault::Dialog(Step::Now, Menu::approval()));
        agent.await_state("blocked");
    }
    for (from, to) in [(&shell, "first:0"), (&first, "second:0"), (&second, "first:0")] {
        from.runs(&["attach", "--next"]).exits(0);
        await_clients(&rig, to);
    }
    first.runs(&["attach", "calm"]).exits(0);
    await_clients(&rig, "calm:0");
}
