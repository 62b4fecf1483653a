//! Agents that ackmux starts itself.

use std::fs;
use std::io::Write;
use std::path::PathBuf;
use std::process::Command;

use serde_json::{Value, json};

use super::{
    Kind, Launch, Model, Pane, Rig, Run, Running, Signal, StandIn, built, signal, tool, until,
};
use crate::fault::Fault;

/// A real agent's home, folder and model server, from which sessions can be spawned.
pub struct Spawner<'a> {
    rig: &'a Rig,
    pub model: Model,
    pub kind: &'static Kind,
    launch: Launch,
    pub home: PathBuf,
    pub folder: PathBuf,
}

impl Rig {
    /// Adds lines to `config.toml`.
    pub fn settings(&self, lines: &str) {
        let mut options = fs::OpenOptions::new();
        let mut file =
            options.create(true).append(true).open(self.home.join("config.toml")).unwrap();
        writeln!(file, "{lines}").unwrap();
    }

    /// Has `spawn --agent PROFILE` start the real agent, in a network of its own.
    pub fn spawner(&self, kind: &'static Kind, trusted: bool) -> Spawner<'_> {
        self.spawner_with(kind, Launch::from(kind.profile), &json!({}), trusted)
    }

    /// The same, with the variables of `launch`, and with `settings` in the agent's own settings file.
    pub fn spawner_with(
        &self,
        kind: &'static Kind,
        mut launch: Launch,
        settings: &Value,
        trusted: bool,
    ) -> Spawner<'_> {
        let model = self.set_up(kind, &mut launch, settings, trusted);
        // `spawn` removes this variable, so a start by hand must not save time with it either.
        launch.env.retain(|(name, _)| name != "QWEN_CODE_NO_RELAUNCH");
        let command =
            [model.jail(), vec![tool(kind.program).to_str().unwrap().to_owned()]].concat();
        self.settings(&format!(
            "[agents.{}]\ncommand = {}\nargs = {}",
            kind.profile,
            json!(command),
            json!(kind.arguments)
        ));
        let (home, folder) = self.folders(&launch);
        Spawner { rig: self, model, kind, launch, home, folder }
    }

    /// `spawn --json` for the stand-in, which is `claude` on the path, with a home of its own.
    pub fn spawn_command(&self, name: &str, at_start: &[Fault], flags: &[&str]) -> Command {
        let _ = std::os::unix::fs::symlink(built("stand-in-agent"), self.path("bin/claude"));
        let home = self.home_of(name);
        fs::create_dir_all(home.join("app")).unwrap();
        fs::write(home.join("at-start.json"), json!(at_start).to_string()).unwrap();
        let mut command =
            self.command(&[&["--json", "spawn", name, "--agent", "claude"], flags].concat());
        command.env("HOME", &home).current_dir(home.join("app"));
        command
    }

    pub fn try_spawn(&self, name: &str, at_start: &[Fault], flags: &[&str]) -> Run {
        Running(self.spawn_command(name, at_start, flags).spawn().unwrap()).finish()
    }

    #[track_caller]
    pub fn spawn(&self, name: &str, flags: &[&str]) -> StandIn<'_> {
        self.try_spawn(name, &[], flags).exits(0);
        self.spawned(name)
    }

    /// The stand-in that has that name now.
    #[track_caller]
    pub fn spawned(&self, name: &str) -> StandIn<'_> {
        StandIn(self.named_pane(name, self.home_of(name)))
    }

    pub fn home_of(&self, name: &str) -> PathBuf {
        let hex: String = name.bytes().take(24).map(|byte| format!("{byte:02x}")).collect();
        self.path(&format!("s-{hex}"))
    }

    /// Its row in `list`.
    #[track_caller]
    pub fn session(&self, name: &str) -> Value {
        let all = self.json(0, &["list", "--all"]);
        let found = all.as_array().unwrap().iter().rfind(|session| session["name"] == name);
        found.unwrap_or_else(|| panic!("no {name:?} in {all:#}")).clone()
    }

    #[track_caller]
    pub fn pid_of(&self, name: &str) -> i32 {
        self.session(name)["pid"].as_i64().unwrap() as i32
    }

    /// Kills a session's agent with its launchers, and waits until ackmux knows.
    #[track_caller]
    pub fn crash(&self, name: &str) {
        let pid = self.pid_of(name);
        let group = rustix::process::getpgid(rustix::process::Pid::from_raw(pid)).unwrap();
        rustix::process::kill_process_group(group, Signal::KILL).unwrap();
        until("the agent to be gone", || {
            let session = self.session(name);
            session["pid"] != pid || session["attach"].is_null()
        });
    }

    /// Ends the daemon, the tmux server and its panes at once.
    pub fn reboot(&self) {
        let (server, panes) =
            (self.server_pid(), self.tmux(&["list-panes", "-a", "-F", "#{pane_pid}"]));
        self.kill_daemon();
        let pids: Vec<i32> = panes.lines().flat_map(str::parse).chain([server]).collect();
        pids.iter().for_each(|&pid| signal(pid, Signal::KILL));
        until("them to be gone", || !pids.iter().any(|&pid| super::is_alive(pid)));
        fs::remove_file(&self.socket).unwrap();
    }

    #[track_caller]
    pub(super) fn named_pane(&self, name: &str, home: PathBuf) -> Pane<'_> {
        let session = self.session(name);
        let text = |field: &str| session[field].as_str().unwrap().to_owned();
        Pane {
            rig: self,
            id: text("pane"),
            name: name.to_owned(),
            home,
            folder: text("folder").into(),
        }
    }
}

impl<'a> Spawner<'a> {
    /// `spawn --json`, from a caller that has the agent's variables.
    pub fn command(&self, name: &str, flags: &[&str]) -> Command {
        let mut command = self
            .rig
            .command(&[&["--json", "spawn", name, "--agent", self.kind.profile], flags].concat());
        command
            .envs(self.launch.env.clone())
            .env("HOME", &self.home)
            .env("LANG", "C.UTF-8")
            .current_dir(&self.folder);
        command
    }

    /// Puts the agent's variables in the settings, for sessions that have no caller.
    pub fn without_caller(self) -> Self {
        let own = [("HOME", self.home.to_str().unwrap()), ("LANG", "C.UTF-8")]
            .map(|(name, value)| (name.to_owned(), value.to_owned()));
        let lines: Vec<_> = self
            .launch
            .env
            .iter()
            .chain(&own)
            .map(|(name, value)| format!("{name} = {}", json!(value)))
            .collect();
        self.rig.settings(&format!("[agents.{}.env]\n{}", self.kind.profile, lines.join("\n")));
        self
    }

    pub fn spawn(&self, name: &str, flags: &[&str]) -> Run {
        Running(self.command(name, flags).spawn().unwrap()).finish()
    }

    /// Starts the same agent without ackmux, in a window of the same size.
    pub fn by_hand(&self, name: &str) -> Pane<'a> {
        let launch = Launch { name: name.to_owned(), ..self.launch.clone() }.size(200, 50);
        super::agent::start(self.rig, self.kind, &launch, &self.model)
    }

    pub fn pane(&self, name: &str) -> Pane<'a> {
        self.rig.named_pane(name, self.home.clone())
    }

    /// What the model had been told before its latest prompt.
    pub fn context(&self) -> Vec<String> {
        self.model.requests().pop().unwrap().earlier
    }
}
