//! Sets up a private tmux server, an `ACKMUX_HOME`, a repository and agents for the browser tests.
//!
//! `web-rig [PROFILE] [--fleet]` makes `spawn --agent PROFILE` start that real agent, offline. The
//! default is `claude`. `spawn --agent stand-in` starts the stand-in. `--fleet` adds a second host,
//! `box`. The program prints one line of JSON that says where everything is, and removes everything
//! when its standard input ends.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::io;

use serde_json::{Value, json};
use testbed::hub::Hub;
use testbed::rig::{AIDER, CLAUDE, CODEX, COPILOT, GEMINI, OPENCODE, PI, QWEN, Rig, built};

/// Gives a host its repository and the stand-in, and returns where its things are.
fn set_up(rig: &Rig) -> Value {
    let repository = rig.repository("shop");
    std::os::unix::fs::symlink(built("stand-in-agent"), rig.path("bin/claude")).unwrap();
    let own_home = r#"own=$HOME/s-$ACKMUX_NAME; mkdir -p $own; HOME=$own exec claude "$@""#;
    rig.settings(&format!(
        "[agents.stand-in]\nprofile = 'claude'\ncommand = ['sh', '-c', '{own_home}', 'sh']"
    ));
    let command = rig.program("ackmux");
    let text = |text: &OsStr| text.to_string_lossy().into_owned();
    let env: BTreeMap<_, _> =
        command.get_envs().map(|(name, value)| (text(name), value.map(text))).collect();
    json!({"env": env, "folder": rig.path(""), "socket": rig.socket, "repository": repository.top})
}

fn main() -> io::Result<()> {
    let (flags, words): (Vec<_>, Vec<_>) =
        std::env::args().skip(1).partition(|word| word == "--fleet");
    let profile = words.first().map_or("claude", String::as_str);
    let mut kinds = [&CLAUDE, &CODEX, &GEMINI, &OPENCODE, &COPILOT, &PI, &QWEN, &AIDER].into_iter();
    let kind =
        kinds.find(|kind| kind.profile == profile).expect("usage: web-rig [PROFILE] [--fleet]");

    let rig = Rig::default();
    let spawner = rig.spawner(kind, true).without_caller();
    let mut places = set_up(&rig);
    (places["agent"], places["model"]) = (json!(kind.profile), json!(spawner.model.folder()));
    let _fleet = (!flags.is_empty()).then(|| {
        let (hub, other) = (Hub::default(), Rig::default());
        places["otherHost"] = set_up(&other);
        hub.enrol(&rig, "laptop", &[]);
        hub.enrol(&other, "box", &["laptop"]);
        other.settings("allow = ['answer', 'interrupt', 'stop', 'resume']");
        [&rig, &other].into_iter().for_each(Rig::join);
        (hub, other)
    });
    println!("{places}");
    io::copy(&mut io::stdin(), &mut io::sink()).map(drop)
}
