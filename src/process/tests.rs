//! Runs the same test cases on the current system's code and on the macOS code in `portable.rs`.

use std::io::{BufRead, BufReader};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant, SystemTime};

use super::{Liveness, Process, Signal, StatError, Table, portable, system};

/// A shell that waits for input, in its own folder and its own process group.
struct Shell {
    child: Child,
    folder: tempfile::TempDir,
}

impl Shell {
    const WAIT: &str = "echo ready; read line";

    fn start(program: &Path, script: &str) -> Self {
        let folder = tempfile::Builder::new().prefix("naïve folder").tempdir().unwrap();
        let mut child = Command::new(program)
            .args(["-c", script, "two words"])
            .env_clear()
            .envs([("SETTING", "a=b c"), ("SETTING_TOO", "other")])
            .current_dir(&folder)
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        BufReader::new(child.stdout.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
        Self { child, folder }
    }

    fn waiting() -> Self {
        Self::start(&bash(), Self::WAIT)
    }

    fn pid(&self) -> i32 {
        self.child.id().cast_signed()
    }

    fn process(&self) -> Process {
        Process::of(super::identify(self.pid()).unwrap()).unwrap()
    }

    /// Kills the shell, and returns the pid that the shell had.
    fn end(self) -> i32 {
        self.pid()
    }
}

impl Drop for Shell {
    fn drop(&mut self) {
        self.child.kill().unwrap();
        self.child.wait().unwrap();
    }
}

fn bash() -> PathBuf {
    Path::new("/bin/bash").canonicalize().unwrap()
}

/// Starts a new terminal session. Returns its leader, and the pid of the leader's child in another
/// process group. Both processes end when the leader's input closes. The test runner's own session
/// is not used, since in a container that session's id may be 0.
fn start_session_with_a_child() -> (Child, i32) {
    let script = "import os, subprocess
os.setsid()
child = subprocess.Popen('cat', preexec_fn=os.setpgrp)
print(child.pid, flush=True)
child.wait()";
    let mut leader = Command::new("python3")
        .args(["-c", script])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut line = String::new();
    BufReader::new(leader.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
    (leader, line.trim().parse().unwrap())
}

#[track_caller]
fn until(what: &str, mut check: impl FnMut() -> bool) {
    let began = Instant::now();
    while !check() {
        assert!(began.elapsed() < Duration::from_secs(60), "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// Defines the shared tests. The calling module provides `Handle`, `cpu_times`, `session_leader`,
/// `why_unreadable` and `age_of`.
macro_rules! cases {
    () => {
        #[test]
        fn a_handle_gives_the_command_folder_and_variables() {
            let shell = Shell::waiting();
            let handle = Handle::open(shell.pid()).unwrap();
            assert_eq!(handle.arguments()[1..], ["-c", Shell::WAIT, "two words"]);
            assert_eq!(handle.executable(), Some(bash()));
            assert_eq!(handle.folder(), shell.folder.path().canonicalize().ok());
            assert_eq!(handle.variable("SETTING"), Some("a=b c".into()));
            assert_eq!(handle.variable("SET"), None);
        }

        #[test]
        fn a_process_that_has_ended_is_gone() {
            let pid = Shell::waiting().end();
            assert!(Handle::open(pid).is_none());
            assert_eq!(
                [why_unreadable(pid), why_unreadable(-1)],
                [StatError::Gone, StatError::Gone]
            );
            assert!(cpu_times().iter().all(|(listed, _)| *listed != pid));
        }

        #[test]
        fn processor_time_grows_only_for_a_busy_process() {
            let idle = Shell::waiting();
            let busy = Shell::start(&bash(), "echo ready; while :; do :; done");
            let time = |shell: &Shell| {
                cpu_times().into_iter().find(|(pid, _)| *pid == shell.pid()).unwrap().1
            };
            let some = Duration::from_millis(200);
            until("the loop to use the processor", || time(&busy) >= some);
            assert!(time(&busy) < age_of(&busy) + some && time(&idle) < some);
        }

        #[test]
        fn a_child_in_a_new_group_keeps_its_parent_s_session_leader() {
            let (mut leader, child) = start_session_with_a_child();
            let leader_pid = leader.id().cast_signed();
            assert_eq!([leader_pid, child].map(session_leader), [leader_pid; 2]);
            leader.wait().unwrap();
        }
    };
}

mod of_this_system {
    use super::system::Handle;
    use super::*;

    fn cpu_times() -> Vec<(i32, Duration)> {
        system::all().into_iter().map(|(pid, _, cpu_time)| (pid, cpu_time)).collect()
    }

    fn session_leader(pid: i32) -> i32 {
        system::stat(pid).unwrap().leader
    }

    fn why_unreadable(pid: i32) -> StatError {
        system::stat(pid).err().unwrap()
    }

    fn age_of(shell: &Shell) -> Duration {
        system::age(shell.process().id.start)
    }

    cases!();
}

mod of_macos {
    use super::portable::{Handle, cpu_times, session_leader, why_unreadable};
    use super::*;

    /// Uses the time of the shell's folder, which is created just before the shell starts.
    fn age_of(shell: &Shell) -> Duration {
        let start = shell.folder.path().metadata().unwrap().modified().unwrap();
        let start = start.duration_since(SystemTime::UNIX_EPOCH).unwrap();
        portable::age(start.as_micros().try_into().unwrap())
    }

    cases!();

    #[test]
    fn a_name_ends_at_a_zero_or_with_its_field() {
        assert_eq!([portable::name(b"zsh\0h\0"), portable::name(b"claude")], ["zsh", "claude"]);
    }
}

#[test]
fn a_process_is_followed_from_its_start_to_its_end() {
    let shell = Shell::waiting();
    let (process, own) = (shell.process(), std::process::id().cast_signed());
    assert!(process.is_shell() && system::children(own).contains(&shell.pid()));
    let table = Table::read();
    let row = table.get(process.id).unwrap();
    assert_eq!((row.name.as_str(), row.parent, row.is_piped()), ("bash", own, true));
    assert_eq!(super::liveness(process.id), Liveness::Background);

    super::signal(process.id, Signal::KILL);
    until("the zombie to count as dead", || super::liveness(process.id) == Liveness::Dead);
    assert!(!super::exists(shell.pid()));
}

#[test]
fn a_replaced_or_relinked_file_counts_as_changed_since_the_process_started() {
    let folder = tempfile::tempdir().unwrap();
    let path = |name: &str| folder.path().join(name);
    for release in ["1", "2"] {
        std::fs::create_dir(path(release)).unwrap();
        std::fs::write(path(release).join("script"), release).unwrap();
    }
    std::os::unix::fs::symlink("1", path("current")).unwrap();
    std::os::unix::fs::symlink("current/script", path("command")).unwrap();
    let shell = Shell::waiting();
    let unchanged = |name| shell.process().started_after_last_change(&path(name));
    assert!(unchanged("command") && !unchanged("missing"));

    until("the new link to count", || {
        std::fs::remove_file(path("current")).unwrap();
        std::os::unix::fs::symlink("2", path("current")).unwrap();
        !unchanged("command")
    });
    assert!(unchanged("2/script"));
    std::fs::write(path("2/script"), "3").unwrap();
    assert!(!unchanged("2/script"));
}
