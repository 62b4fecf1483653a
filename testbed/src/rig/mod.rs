//! A private world for one test: a tmux server, an `ACKMUX_HOME`, and an empty environment.

mod agent;
mod claude;
mod kinds;
mod model;
mod pane;
mod repository;
mod shortcuts;
mod spawned;
mod stand_in;
mod tickets;

use std::ffi::OsString;
use std::fs;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use std::time::{Duration, Instant};

use rustix::process::{Pid, kill_process, test_kill_process};
use serde::de::DeserializeOwned;
use serde_json::Value;

pub use agent::Agent;
pub use claude::Claude;
pub use kinds::{
    AIDER, CLAUDE, CLAUDE_OLD, CODEX, CODEX_ALONE, CODEX_OLD, COPILOT, GEMINI, GEMINI_OLD, KIMI,
    Kind, OPENCODE, OPENCODE_OLD, OPENCODE2, OPENCODE2_OLD, PI, QWEN,
};
pub use model::Model;
pub use pane::{Launch, Pane, Person};
pub use repository::Repository;
pub use rustix::process::Signal;
pub use spawned::Spawner;
pub use stand_in::StandIn;

const PATIENCE: Duration = Duration::from_secs(60);
const SYSTEM_PATH: &str = "/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin";

/// Waits until `check` gives something, and fails the test if it never does.
#[track_caller]
pub fn until_some<T>(what: &str, mut check: impl FnMut() -> Option<T>) -> T {
    let began = Instant::now();
    loop {
        if let Some(found) = check() {
            return found;
        }
        assert!(began.elapsed() < PATIENCE, "gave up waiting for {what}");
        // Most checks start a process, and so take from what they wait for.
        std::thread::sleep(
            (began.elapsed() / 3).clamp(Duration::from_millis(2), Duration::from_millis(250)),
        );
    }
}

#[track_caller]
pub fn until(what: &str, mut check: impl FnMut() -> bool) {
    until_some(what, || check().then_some(()));
}

pub fn signal(pid: i32, signal: Signal) {
    // A process that has ended by itself needs no signal.
    let _ = kill_process(Pid::from_raw(pid).expect("a pid is positive"), signal);
}

/// Stops a process until this guard is dropped, so that a failed test can still clean up.
pub struct Stopped(i32);

impl Stopped {
    pub fn new(pid: i32) -> Self {
        signal(pid, Signal::STOP);
        Self(pid)
    }
}

impl Drop for Stopped {
    fn drop(&mut self) {
        signal(self.0, Signal::CONT);
    }
}

pub fn is_alive(pid: i32) -> bool {
    // A zombie takes signals too. Only Linux has /proc, which tells one.
    let stat = fs::read_to_string(format!("/proc/{pid}/stat"));
    let is_zombie =
        stat.is_ok_and(|stat| stat.rsplit(") ").next().unwrap().starts_with(['Z', 'X']));
    !is_zombie && Pid::from_raw(pid).is_some_and(|pid| test_kill_process(pid).is_ok())
}

/// A program of this workspace, from the same build as the running one.
pub fn built(name: &str) -> PathBuf {
    let running = std::env::current_exe().unwrap();
    let mut places = running.ancestors().skip(1).take(2).map(|dir| dir.join(name));
    places
        .find(|path| path.is_file())
        .unwrap_or_else(|| panic!("{name} is not built: use `make test`"))
}

/// Something that `scripts/install-tools.sh` installs.
pub fn tool(name: &str) -> PathBuf {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../.tools").join(name);
    path.canonicalize().unwrap_or_else(|_| panic!("{name} is not installed: use `make test`"))
}

/// The whole lines of a JSON Lines file that may not exist yet.
pub fn json_lines<T: DeserializeOwned>(path: &Path) -> Vec<T> {
    let bytes = fs::read(path).unwrap_or_default();
    let lines = bytes.split_inclusive(|&byte| byte == b'\n').filter(|line| line.ends_with(b"\n"));
    lines.map(|line| serde_json::from_slice(line).unwrap()).collect()
}

pub struct Rig {
    dir: tempfile::TempDir,
    pub home: PathBuf,
    pub socket: PathBuf,
}

impl Default for Rig {
    /// With the tmux that `$TESTBED_TMUX` names, or else the one on the path.
    fn default() -> Self {
        let on_path = || {
            let path = std::env::var_os("PATH").unwrap_or_default();
            let found = std::env::split_paths(&path)
                .map(|dir| dir.join("tmux"))
                .find(|tmux| tmux.is_file());
            found.expect("tmux is not installed: use `make test`")
        };
        Self::with_tmux(&std::env::var_os("TESTBED_TMUX").map_or_else(on_path, PathBuf::from))
    }
}

impl Rig {
    pub fn with_tmux(tmux: &Path) -> Self {
        assert!(tmux.is_file(), "there is no tmux at {}", tmux.display());
        let dir = tempfile::Builder::new().prefix("ackmux-").tempdir_in("/tmp").unwrap();
        let path = |name| dir.path().join(name);
        for name in ["bin", "home", "hooks"] {
            fs::create_dir(path(name)).unwrap();
        }
        std::os::unix::fs::symlink(tmux, path("bin/tmux")).unwrap();
        let ackmux =
            std::env::var_os("TESTBED_ACKMUX").map_or_else(|| built("ackmux"), PathBuf::from);
        std::os::unix::fs::symlink(ackmux, path("bin/ackmux")).unwrap();
        let (home, socket) = (path("home"), path("tmux"));
        let rig = Self { dir, home, socket };
        if let Ok(method) = std::env::var("TESTBED_WATCH") {
            rig.settings(&format!("watch = {method:?}"));
        }
        rig
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    /// Writes a file under `ACKMUX_HOME`.
    pub fn configure(&self, file: &str, content: &str) {
        let path = self.home.join(file);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    fn search_path(&self) -> String {
        format!("{}:{SYSTEM_PATH}", self.path("bin").display())
    }

    /// The whole environment of what runs here. It has no locale, on purpose.
    fn environment(&self) -> [(&str, OsString); 4] {
        [
            ("PATH", self.search_path().into()),
            ("HOME", self.dir.path().into()),
            ("ACKMUX_HOME", self.home.clone().into()),
            ("ACKMUX_TEST_HOOKS", self.path("hooks").into()),
        ]
    }

    pub fn program(&self, name: &str) -> Command {
        let mut command = Command::new(name);
        command.env_clear().envs(self.environment()).current_dir(self.dir.path());
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    fn tmux_at(&self, socket: &Path, arguments: &[&str]) -> Output {
        let mut tmux = self.program("tmux");
        tmux.env("LANG", "C.UTF-8").args(["-u", "-f", "/dev/null", "-S"]).arg(socket);
        tmux.args(arguments).output().unwrap()
    }

    #[track_caller]
    pub fn tmux(&self, arguments: &[&str]) -> String {
        let output = self.tmux_at(&self.socket, arguments);
        assert!(
            output.status.success(),
            "tmux {arguments:?}: {}",
            String::from_utf8_lossy(&output.stderr)
        );
        String::from_utf8_lossy(&output.stdout).trim_end().to_owned()
    }

    pub fn server_pid(&self) -> i32 {
        self.tmux(&["display-message", "-p", "#{pid}"]).parse().unwrap()
    }

    /// Makes the daemon run tmux through a shell script that first runs `line`. Returns the script.
    pub fn before_each_tmux_call(&self, line: &str) -> PathBuf {
        let script = self.path("wrapped-tmux");
        fs::write(&script, format!("#!/bin/sh\n{line}\nexec tmux \"$@\"\n")).unwrap();
        fs::set_permissions(&script, fs::Permissions::from_mode(0o755)).unwrap();
        self.settings(&format!("tmux = {script:?}"));
        script
    }

    /// Starts counting the server's `capture-pane` commands, and returns a way to ask for the count.
    pub fn count_captures(&self) -> impl Fn() -> usize {
        self.tmux(&["set-option", "-g", "@captures", ""]);
        self.tmux(&["set-hook", "-g", "after-capture-pane", "set-option -ga @captures x"]);
        || self.tmux(&["show-options", "-gv", "@captures"]).len()
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut ackmux = self.program("ackmux");
        ackmux.arg("-S").arg(&self.socket).args(arguments);
        ackmux
    }

    pub fn start(&self, arguments: &[&str]) -> Running {
        Running(self.command(arguments).spawn().unwrap())
    }

    pub fn run(&self, arguments: &[&str]) -> Run {
        self.start(arguments).finish()
    }

    pub fn pipe(&self, arguments: &[&str], input: &[u8]) -> Run {
        let mut child = self.command(arguments).stdin(Stdio::piped()).spawn().unwrap();
        // It stops reading at its limit.
        let _ = child.stdin.take().unwrap().write_all(input);
        Running(child).finish()
    }

    /// Runs with `--json`, and checks the exit code.
    #[track_caller]
    pub fn json(&self, code: i32, arguments: &[&str]) -> Value {
        self.run(&[&["--json"], arguments].concat()).exits(code).json()
    }

    /// Stores a message, and returns its id.
    #[track_caller]
    pub fn post(&self, target: &str, text: &str, flags: &[&str]) -> String {
        let run = self.run(&[&["send", target, "--no-wait"], flags, &["--", text]].concat());
        run.exits(0).stdout.trim().to_owned()
    }

    /// Waits until a message has that state and reason.
    #[track_caller]
    pub fn await_receipt(&self, id: &str, state: &str, reason: &str) -> Value {
        until_some(&format!("message {id} to be {state} ({reason})"), || {
            let receipt = self.run(&["--json", "status", id]).json();
            (receipt["state"] == state && receipt["reason"].as_str().unwrap_or("") == reason)
                .then_some(receipt)
        })
    }

    /// Waits for a message's verdict, and checks the exit code.
    #[track_caller]
    pub fn verdict(&self, code: i32, id: &str) -> Value {
        self.json(code, &["status", id, "--wait", "--timeout", "60s"])
    }

    pub fn events(&self, filters: &[&str]) -> Vec<Value> {
        let run = self.run(&[&["--json", "events", "--after", "0"], filters].concat()).exits(0);
        run.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// Waits for an event of that kind and outcome.
    #[track_caller]
    pub fn await_event(&self, kind: &str, outcome: &str) -> Value {
        until_some(&format!("{kind} ({outcome})"), || {
            self.events(&["--kind", kind]).into_iter().find(|event| event["outcome"] == outcome)
        })
    }

    /// The outcomes of the events of a kind.
    pub fn outcomes(&self, kind: &str) -> Vec<String> {
        self.events(&["--kind", kind])
            .iter()
            .map(|event| event["outcome"].as_str().unwrap().to_owned())
            .collect()
    }

    pub fn daemon_pid(&self) -> Option<i32> {
        let status = self.run(&["--json", "daemon", "status"]).json();
        status["pid"].as_i64().map(|pid| pid as i32)
    }

    pub fn supervisor_pid(&self) -> Option<i32> {
        let status = self.run(&["--json", "daemon", "status"]).json();
        status["supervisor_pid"].as_i64().map(|pid| pid as i32)
    }

    /// After this, a daemon that dies stays dead until the next command.
    pub fn kill_supervisor(&self) {
        if let Some(pid) = self.supervisor_pid() {
            signal(pid, Signal::KILL);
            until("the supervisor to die", || !is_alive(pid));
        }
    }

    /// With its supervisor.
    pub fn kill_daemon(&self) {
        self.kill_supervisor();
        let pid = self.daemon_pid().expect("a daemon is running");
        signal(pid, Signal::KILL);
        until("the daemon to die", || self.daemon_pid() != Some(pid));
    }

    /// Makes the daemon kill itself at a named point. The file goes when it has.
    pub fn kill_at(&self, point: &str) -> PathBuf {
        let file = self.path(&format!("hooks/{point}.kill"));
        fs::write(&file, "").unwrap();
        file
    }

    /// Makes the daemon stop at a named point, until the pause is dropped.
    pub fn pause_at(&self, point: &str) -> Pause {
        fs::write(self.path(&format!("hooks/{point}.pause")), "").unwrap();
        Pause(self.path(&format!("hooks/{point}.paused")))
    }
}

impl Drop for Rig {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let panes = self.tmux_at(&self.socket, &["list-panes", "-a", "-F", "#{pane_id}"]);
            for pane in String::from_utf8_lossy(&panes.stdout).lines() {
                let screen = self.tmux_at(&self.socket, &["capture-pane", "-p", "-t", pane]);
                eprintln!("--- {pane}\n{}", String::from_utf8_lossy(&screen.stdout).trim());
            }
            eprintln!("--- events\n{}", self.run(&["events", "-n", "40"]).stdout);
            let log = fs::read_to_string(self.home.join("state/daemon.log"));
            eprintln!("--- log\n{}", log.unwrap_or_default());
        }
        self.run(&["daemon", "stop"]);
        for socket in [self.path("outer"), self.socket.clone()] {
            let pids = self.tmux_at(&socket, &["list-panes", "-a", "-F", "#{pane_pid}"]);
            self.tmux_at(&socket, &["kill-server"]);
            // An agent that is still writing would keep its folder from being removed.
            for pid in String::from_utf8_lossy(&pids.stdout).lines().flat_map(str::parse) {
                signal(pid, Signal::KILL);
            }
        }
    }
}

pub struct Pause(PathBuf);

impl Pause {
    #[track_caller]
    pub fn reached(self) -> Self {
        until("the daemon to pause", || self.0.exists());
        self
    }
}

impl Drop for Pause {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.0);
    }
}

pub struct Running(pub Child);

impl Running {
    pub fn finish(self) -> Run {
        let output = self.0.wait_with_output().unwrap();
        Run {
            code: output.status.code(),
            stdout: String::from_utf8(output.stdout).unwrap(),
            stderr: String::from_utf8(output.stderr).unwrap(),
        }
    }
}

#[derive(Debug)]
pub struct Run {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Run {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "{self:#?}");
        self
    }

    /// Checks that its standard output or error holds `words`.
    #[track_caller]
    pub fn says(self, words: &str) -> Self {
        assert!(
            self.stdout.contains(words) || self.stderr.contains(words),
            "no {words:?} in {self:#?}"
        );
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self:#?}"))
    }
}
