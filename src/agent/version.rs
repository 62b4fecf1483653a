//! Finds the version of an installed or running agent, by running the agent with `--version`. No
//! other program is ever run.

use std::collections::HashMap;
use std::ffi::OsString;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use parking_lot::Mutex;
use semver::Version;
use tokio::sync::OnceCell;

use super::Profile;
use super::command_line::{CommandLine, Kind};
use super::detect::{has_status_file, matches_any_name};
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

/// Looks for a command in this process's `PATH`, as a shell would.
pub fn find_on_path(command: impl AsRef<Path>) -> Option<PathBuf> {
    let is_program = |file: &PathBuf| {
        file.metadata().is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
    };
    let path = std::env::var_os("PATH").unwrap_or_default();
    let found = std::env::split_paths(&path).map(|folder| folder.join(&command)).find(is_program);
    std::path::absolute(found?).ok()
}

/// Returns the version of the agent whose program is at an absolute path.
///
/// The result is cached until that file changes. A version manager's shim stays the same file from
/// one release to the next, so use [`of_process`] for a running agent.
pub async fn of_program(program: &Path) -> Result<Version, UnknownVersion> {
    run_version_flag(None, program).await
}

/// Returns the version of a running agent, even if a newer version has been installed since the
/// agent started.
pub async fn of_process(profile: &Profile, id: ProcessId) -> Result<Version, UnknownVersion> {
    let (interpreter, file) = running_files(profile, id)?;
    run_version_flag(interpreter.as_deref(), &file).await
}

/// Returns a running agent's interpreter, if any, and the file that holds the agent's code.
fn running_files(
    profile: &Profile,
    id: ProcessId,
) -> Result<(Option<PathBuf>, PathBuf), UnknownVersion> {
    let is_agent = |process: &Process| {
        process.shares_our_file_system()
            && !process.is_shell()
            && (matches_any_name(profile, &CommandLine::of(profile, process).file_names())
                || has_status_file(profile, process))
    };
    let executable =
        |process: &Process| process.running_executable().ok_or(UnknownVersion::Upgraded);
    let process = Process::of(id).ok_or(UnknownVersion::Ended)?;
    if !is_agent(&process) {
        return Err(UnknownVersion::OutOfReach);
    }
    let script = match CommandLine::of(profile, &process).kind {
        Kind::Compiled => return Ok((None, executable(&process)?)),
        Kind::Script(script) => script,
        Kind::Module(_) | Kind::OtherInterpreter => return Err(UnknownVersion::OutOfReach),
    };
    // A script may be only a launcher for a compiled agent, as npm's `codex` is. Prefer that child
    // process, because its program can still be reached after an upgrade.
    let is_compiled =
        |process: &Process| matches!(CommandLine::of(profile, process).kind, Kind::Compiled);
    match Process::foreground(id.pid).iter().find(|child| is_compiled(child) && is_agent(child)) {
        Some(child) => Ok((None, executable(child)?)),
        None if !matches_any_name(profile, &CommandLine::of(profile, &process).file_names()) => {
            Err(UnknownVersion::OutOfReach)
        }
        None if process.started_after_last_change(&script) => {
            Ok((Some(executable(&process)?), script))
        }
        None => Err(UnknownVersion::Upgraded),
    }
}

/// The cache key for one state of one file. The key includes the file's name, because one shim may
/// serve several commands.
#[derive(PartialEq, Eq, Hash)]
struct FileState {
    name: Option<OsString>,
    device: u64,
    inode: u64,
    size: u64,
    changed: (i64, i64),
}

/// Runs a file with `--version`, and caches the version. Concurrent callers share one run. A
/// failure is not cached.
async fn run_version_flag(
    interpreter: Option<&Path>,
    file: &Path,
) -> Result<Version, UnknownVersion> {
    static CACHE: LazyLock<Mutex<HashMap<FileState, Arc<OnceCell<Version>>>>> =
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
    let answer = Arc::clone(CACHE.lock().entry(state).or_default());
    let run = || async {
        let words = interpreter.into_iter().chain([file, Path::new("--version")]);
        let command: Vec<OsString> = words.map(Into::into).collect();
        // Run outside any project, so that the agent loads no project's settings or plugins.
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

/// Returns the first version on the last line that has a version, because a wrapper prints its own
/// messages before the agent does.
fn parse(output: &str) -> Option<Version> {
    let mut words = output.lines().rev().flat_map(str::split_whitespace);
    words.find_map(|word| word.trim_start_matches('v').parse().ok())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_agent_s_version_output_is_parsed() {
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
