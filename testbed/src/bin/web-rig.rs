//! Sets up a private tmux server, an `ACKMUX_HOME`, a repository and agents for the browser tests.
//!
//! `web-rig [PROFILE]` makes `spawn --agent PROFILE` start that real agent, offline. The default is
//! `claude`. `spawn --agent stand-in` starts the stand-in. The program prints one line of JSON that
//! says where everything is, and removes everything when its standard input ends.

use std::collections::BTreeMap;
use std::io;

use serde_json::json;
use testbed::rig::{AIDER, CLAUDE, CODEX, COPILOT, GEMINI, OPENCODE, PI, QWEN, Rig, built};

fn main() -> io::Result<()> {
    let profile = std::env::args().nth(1).unwrap_or("claude".to_owned());
    let mut kinds = [&CLAUDE, &CODEX, &GEMINI, &OPENCODE, &COPILOT, &PI, &QWEN, &AIDER].into_iter();
    let kind = kinds.find(|kind| kind.profile == profile).expect("usage: web-rig [PROFILE]");

    let rig = Rig::default();
    let repository = rig.repository("shop");
    let spawner = rig.spawner(kind, true).without_caller();
    std::os::unix::fs::symlink(built("stand-in-agent"), rig.path("bin/claude"))?;
    let own_home = r#"own=$HOME/s-$ACKMUX_NAME; mkdir -p $own; HOME=$own exec claude "$@""#;
    rig.settings(&format!(
        "[agents.stand-in]\nprofile = 'claude'\ncommand = ['sh', '-c', '{own_home}', 'sh']"
    ));

    let command = rig.program("ackmux");
    let text = |text: &std::ffi::OsStr| text.to_string_lossy().into_owned();
    let env: BTreeMap<_, _> =
        command.get_envs().map(|(name, value)| (text(name), value.map(text))).collect();
    let places = json!({
        "agent": kind.profile,
        "env": env,
        "folder": rig.path(""),
        "socket": rig.socket,
        "repository": repository.top,
        "model": spawner.model.folder(),
    });
    println!("{places}");
    io::copy(&mut io::stdin(), &mut io::sink()).map(drop)
}
