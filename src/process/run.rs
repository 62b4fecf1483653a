//! Runs a program to its end, with a deadline, and collects its output.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process_group};
use tokio::io::AsyncWriteExt;
use tokio::process::Command;

use crate::model::Environment;

/// How many bytes are kept from the end of stdout and of stderr.
const MAX_OUTPUT_BYTES: u64 = 1 << 20;

/// A program to run with a deadline and without a terminal.
#[derive(Default)]
pub struct Run<'a> {
    pub command: &'a [OsString],
    pub input: &'a [u8],
    pub folder: Option<&'a Path>,
    /// The program's environment. `None` means the daemon's own environment.
    pub env: Option<&'a Environment>,
    pub deadline: Duration,
    /// Lets the program go on if the caller stops waiting, as when the daemon exits. This is for a
    /// program that would leave damage if it were killed half way.
    pub outlives_caller: bool,
}

pub struct Finished<Output = String> {
    /// `None` if the program ran past its deadline.
    status: Option<ExitStatus>,
    pub stdout: Output,
    pub stderr: String,
}

impl<Output> Finished<Output> {
    pub fn timed_out(&self) -> bool {
        self.status.is_none()
    }

    /// Describes how the program failed. Returns `None` if the program succeeded.
    pub fn failure(&self) -> Option<String> {
        match self.status {
            Some(status) if status.success() => None,
            Some(status) => Some(status.to_string()),
            None => Some("the program ran past its deadline".to_owned()),
        }
    }
}

/// Kills a process group when dropped: if the program runs past its deadline, or the caller stops
/// waiting.
struct KillGroupOnDrop(Option<Pid>);

impl Drop for KillGroupOnDrop {
    fn drop(&mut self) {
        if let Some(group) = self.0 {
            // The call fails if the group has just ended, which is fine.
            let _ = kill_process_group(group, Signal::KILL);
        }
    }
}

impl Run<'_> {
    pub async fn finish(self) -> io::Result<Finished> {
        let Finished { status, stdout, stderr } = self.finish_keeping(MAX_OUTPUT_BYTES).await?;
        Ok(Finished { status, stdout: String::from_utf8_lossy(&stdout).into_owned(), stderr })
    }

    /// Like `finish`, but keeps all of stdout, as bytes. Use this if the output is parsed, because
    /// truncated output would give a wrong answer.
    pub async fn finish_with_all_output(self) -> io::Result<Finished<Vec<u8>>> {
        self.finish_keeping(u64::MAX).await
    }

    async fn finish_keeping(self, max_bytes: u64) -> io::Result<Finished<Vec<u8>>> {
        let (program, arguments) =
            self.command.split_first().ok_or_else(|| io::Error::other("the command is empty"))?;
        let mut command = Command::new(program);
        command.env_clear().envs(self.env.cloned().unwrap_or_else(Environment::current).0);
        // Write the output to files, because a background process that the program leaves behind
        // would keep a pipe open.
        let (stdout, stderr) = (tempfile::tempfile()?, tempfile::tempfile()?);
        let mut child = command
            .args(arguments)
            .current_dir(self.folder.unwrap_or(Path::new(".")))
            .env("GIT_TERMINAL_PROMPT", "0")
            .stdin(Stdio::piped())
            .stdout(stdout.try_clone()?)
            .stderr(stderr.try_clone()?)
            .process_group(0)
            .kill_on_drop(!self.outlives_caller)
            .spawn()?;
        let leader = child.id().and_then(|pid| Pid::from_raw(pid.cast_signed()));
        let mut group = KillGroupOnDrop(leader.filter(|_| !self.outlives_caller));
        let mut stdin = child.stdin.take().expect("stdin is piped");
        let finish = async {
            // The write fails if the program does not read its input, which is allowed.
            let _ = stdin.write_all(self.input).await;
            drop(stdin);
            child.wait().await
        };
        let status = tokio::time::timeout(self.deadline, finish).await.ok().transpose()?;
        group.0 = leader.filter(|_| status.is_none());
        drop(group);
        Ok(Finished {
            status,
            stdout: read_tail(stdout, max_bytes)?,
            stderr: String::from_utf8_lossy(&read_tail(stderr, MAX_OUTPUT_BYTES)?).into_owned(),
        })
    }
}

fn read_tail(mut file: File, max_bytes: u64) -> io::Result<Vec<u8>> {
    let length = file.metadata()?.len();
    file.seek(SeekFrom::Start(length.saturating_sub(max_bytes)))?;
    let mut bytes = Vec::new();
    file.take(max_bytes).read_to_end(&mut bytes)?;
    Ok(bytes)
}
