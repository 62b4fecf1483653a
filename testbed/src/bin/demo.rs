//! Shows three deliveries to the stand-in agent, each through a fault, on a private tmux server.

use testbed::fault::{Fault, Menu, Step};
use testbed::rig::Rig;

fn main() {
    let rig = Rig::default();
    let agent = rig.stand_in("api");
    let show = |code, arguments: &[&str]| {
        let quote =
            |word: &&str| if word.contains(' ') { format!("{word:?}") } else { word.to_string() };
        println!("$ ackmux {}", arguments.iter().map(quote).collect::<Vec<_>>().join(" "));
        let run = rig.run(arguments).exits(code);
        println!("{}{}", run.stdout, run.stderr);
        run.stdout
    };
    let latest = || {
        rig.events(&["--kind", "message.queued"]).pop().unwrap()["message"]
            .as_str()
            .unwrap()
            .to_owned()
    };

    println!("# A stand-in agent runs in a tmux session called api. Nothing was set up for it.\n");
    show(0, &["list"]);

    println!("# 1. The agent swallows the first Enter.\n");
    agent.fault(Fault::SwallowEnters(1));
    show(0, &["send", "api", "run the tests"]);
    show(0, &["events", "--message", &latest()]);

    println!("# 2. The agent asks for approval. A blind Enter would say yes.\n");
    agent.fault(Fault::Dialog(Step::Now, Menu::approval()));
    show(3, &["send", "api", "also update the docs", "--timeout", "1s"]);
    show(0, &["answer", "api", "No"]);
    show(0, &["status", &latest(), "--wait"]);

    println!("# 3. The daemon is killed with SIGKILL while the text is on its way.\n");
    agent.fault(Fault::Stall(true));
    let id = show(0, &["send", "api", "then commit", "--no-wait"]);
    rig.await_receipt(id.trim(), "sending", "paste_not_seen");
    println!("$ kill -9 {}\n", rig.daemon_pid().unwrap());
    rig.kill_daemon();
    agent.fault(Fault::Stall(false));
    show(0, &["status", id.trim(), "--wait", "--json"]);

    println!("# What the agent itself logged:\n");
    agent.prompts().iter().for_each(|prompt| println!("prompt: {prompt}"));
    agent.answers().iter().for_each(|answer| println!("dialog: {answer}"));
    assert_eq!(agent.prompts(), ["run the tests", "also update the docs", "then commit"]);
    assert_eq!(agent.answers(), ["No"]);
}
