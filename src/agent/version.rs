//! Which release of an agent a program or a running process is. The agent itself is asked, with
//! `--version`, and no other program is ever run.

use std::collections::HashMap;
use std::ffi::OsString;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock, Mutex};
use std::time::Duration;

use semver::Version;
use tokio::sync::OnceCell;

use super::Profile;
use super::command_line::{CommandLine, Kind};
use super::detect::{announces_itself, is_named};
use crate::model::ProcessId;
use crate::process::{Process, Run};

/// Gemini CLI loads all of its code before it answers, which takes seconds.
const DEADLINE: Duration = Duration::from_secs(20);

/// Why an agent's version is not known.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum UnknownVersion {
    #[error("the process has ended")]
    Ended,
    #[error("the agent's own program is out of reach, as behind ssh or in a container")]
    OutOfReach,
    #[error("the agent's files have changed since the process started")]
    Upgraded,
    #[error("`--version` failed: {0}")]
    Failed(String),
    #[error("`--version` printed no version number")]
    NotPrinted,
}

/// Where a shell with this process's `PATH` would find a command.
pub fn find_on_path(command: impl AsRef<Path>) -> Option<PathBuf> {
    let is_program = |file: &PathBuf| {
        file.metadata().is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
    };
    let path = std::env::var_os("PATH").unwrap_or_default();
    let found = std::env::split_paths(&path).map(|folder| folder.join(&command)).find(is_program);
    std::path::absolute(found?).ok()
}

/// The version of the agent whose program is at an absolute path.
///
/// The answer is kept until that file changes. A version manager's shim stays the same file from one
/// release to the next, so for a running agent use [`of_process`].
pub async fn of_program(program: &Path) -> Result<Version, UnknownVersion> {
    ask(None, program).await
}

/// The version that a running agent has, even if a newer one has been installed since it started.
pub async fn of_process(profile: &Profile, id: ProcessId) -> Result<Version, UnknownVersion> {
    let (interpreter, file) = running_files(profile, id)?;
    ask(interpreter.as_deref(), &file).await
}

/// The interpreter, if there is one, and the file that holds the code of a running agent.
fn running_files(
    profile: &Profile,
    id: ProcessId,
) -> Result<(Option<PathBuf>, PathBuf), UnknownVersion> {
    let is_agent = |process: &Process| {
        process.shares_our_file_system()
            && !process.is_shell()
            && (is_named(profile, &CommandLine::of(process).file_names())
                || announces_itself(profile, process))
    };
    let executable =
        |process: &Process| process.running_executable().ok_or(UnknownVersion::Upgraded);
    let process = Process::of(id).ok_or(UnknownVersion::Ended)?;
    if !is_agent(&process) {
        return Err(UnknownVersion::OutOfReach);
    }
    let script = match CommandLine::of(&process).kind {
        Kind::Compiled => return Ok((None, executable(&process)?)),
        Kind::Script(script) => script,
        Kind::OtherInterpreter => return Err(UnknownVersion::OutOfReach),
    };
    // A script may only launch the compiled agent, as npm's `codex` does. That child outlasts an upgrade.
    let is_compiled = |process: &Process| matches!(CommandLine::of(process).kind, Kind::Compiled);
    match Process::foreground(id.pid).iter().find(|child| is_compiled(child) && is_agent(child)) {
        Some(child) => Ok((None, executable(child)?)),
        None if !is_named(profile, &CommandLine::of(&process).file_names()) => {
            Err(UnknownVersion::OutOfReach)
        }
        None if process.started_after_last_change(&script) => {
            Ok((Some(executable(&process)?), script))
        }
        None => Err(UnknownVersion::Upgraded),
    }
}

/// One state of one file. Its name is part of it, since one shim may serve several commands.
#[derive(PartialEq, Eq, Hash)]
struct FileState {
    name: Option<OsString>,
    device: u64,
    inode: u64,
    size: u64,
    changed: (i64, i64),
}

/// Runs a file once for all who ask at the same time. A failure is not kept.
async fn ask(interpreter: Option<&Path>, file: &Path) -> Result<Version, UnknownVersion> {
    static ANSWERS: LazyLock<Mutex<HashMap<FileState, Arc<OnceCell<Version>>>>> =
        LazyLock::new(Mutex::default);

    let failed = |error: std::io::Error| UnknownVersion::Failed(error.to_string());
    let metadata = file.metadata().map_err(failed)?;
    let state = FileState {
        name: file.file_name().map(Into::into),
        device: metadata.dev(),
        inode: metadata.ino(),
        size: metadata.size(),
        changed: (metadata.ctime(), metadata.ctime_nsec()),
    };
    let answer =
        Arc::clone(ANSWERS.lock().expect("no panic holds this lock").entry(state).or_default());
    let run = || async {
        let words = interpreter.into_iter().chain([file, Path::new("--version")]);
        let command: Vec<OsString> = words.map(Into::into).collect();
        // Outside any project, so that the agent loads no project's settings or plugins.
        let folder = Some(Path::new("/"));
        let run = Run { command: &command, folder, deadline: DEADLINE, ..Run::default() };
        let finished = run.finish().await.map_err(failed)?;
        match finished.failure() {
            Some(failure) => Err(UnknownVersion::Failed(failure)),
            None => parse(&finished.stdout).ok_or(UnknownVersion::NotPrinted),
        }
    };
    answer.get_or_try_init(run).await.cloned()
}

/// The first version on the last line that has one. A wrapper's remarks come before the agent's.
fn parse(output: &str) -> Option<Version> {
    let mut words = output.lines().rev().flat_map(str::split_whitespace);
    words.find_map(|word| word.trim_start_matches('v').parse().ok())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_agent_s_wording_is_read() {
        for (output, version) in [
            ("2.1.358 (Claude Code)\n", "2.1.358"),
            ("codex-cli 0.178.0-alpha.2\r\n", "0.178.0-alpha.2"),
            ("Now using node v22.1.0\n0.72.0\n", "0.72.0"),
            ("opencode v2.2.5\n", "2.2.5"),
        ] {
            assert_eq!(parse(output), version.parse().ok());
        }
        assert_eq!(parse("unknown option --version, see 1.2\n"), None);
    }

    #[tokio::test]
    async fn a_program_is_asked_once_until_it_changes() {
        let folder = tempfile::tempdir().unwrap();
        let (program, calls) = (folder.path().join("agent"), folder.path().join("calls"));
        let install = |body: &str| {
            let script = format!("#!/bin/sh\necho \"$@\" >>'{}'\n{body}\n", calls.display());
            std::fs::write(&program, script).unwrap();
            std::fs::set_permissions(&program, PermissionsExt::from_mode(0o755)).unwrap();
        };
        install("echo 1.2.3");
        let (first, second) = tokio::join!(of_program(&program), of_program(&program));
        assert_eq!([first, second], [Ok(Version::new(1, 2, 3)), Ok(Version::new(1, 2, 3))]);
        assert_eq!(std::fs::read_to_string(&calls).unwrap(), "--version\n");

        install("echo 1.20.0");
        assert_eq!(of_program(&program).await, Ok(Version::new(1, 20, 0)));
        install("echo 1.2.3; exit 1");
        assert!(matches!(of_program(&program).await, Err(UnknownVersion::Failed(_))));
    }
}
