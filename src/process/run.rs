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

/// How much of the end of each output is kept.
const KEPT: u64 = 1 << 20;

/// A program to be run with no terminal and a deadline.
#[derive(Default)]
pub struct Run<'a> {
    pub command: &'a [OsString],
    pub input: &'a [u8],
    pub folder: Option<&'a Path>,
    /// Without it, the daemon's own.
    pub env: Option<&'a Environment>,
    pub deadline: Duration,
}

pub struct Finished {
    /// `None` if it ran past its deadline.
    status: Option<ExitStatus>,
    pub stdout: String,
    pub stderr: String,
}

impl Finished {
    pub fn timed_out(&self) -> bool {
        self.status.is_none()
    }

    /// How it failed, if it did.
    pub fn failure(&self) -> Option<String> {
        match self.status {
            Some(status) if status.success() => None,
            Some(status) => Some(status.to_string()),
            None => Some("it ran past its deadline".to_owned()),
        }
    }
}

/// Is killed if its program is late, or no longer waited for.
struct Group(Option<Pid>);

impl Drop for Group {
    fn drop(&mut self) {
        if let Some(group) = self.0 {
            // It may just have ended.
            let _ = kill_process_group(group, Signal::KILL);
        }
    }
}

impl Run<'_> {
    pub async fn finish(self) -> io::Result<Finished> {
        self.finish_keeping(KEPT).await
    }

    /// For output that is parsed, of which a part would give a wrong answer.
    pub async fn finish_with_all_output(self) -> io::Result<Finished> {
        self.finish_keeping(u64::MAX).await
    }

    async fn finish_keeping(self, kept: u64) -> io::Result<Finished> {
        let (program, arguments) =
            self.command.split_first().ok_or_else(|| io::Error::other("the command is empty"))?;
        let mut command = Command::new(program);
        command.env_clear().envs(self.env.cloned().unwrap_or_else(Environment::current).0);
        // Files, since whatever it leaves in the background would keep a pipe open.
        let (stdout, stderr) = (tempfile::tempfile()?, tempfile::tempfile()?);
        let mut child = command
            .args(arguments)
            .current_dir(self.folder.unwrap_or(Path::new(".")))
            .env("GIT_TERMINAL_PROMPT", "0")
            .stdin(Stdio::piped())
            .stdout(stdout.try_clone()?)
            .stderr(stderr.try_clone()?)
            .process_group(0)
            .kill_on_drop(true)
            .spawn()?;
        let mut group = Group(child.id().and_then(|pid| Pid::from_raw(pid.cast_signed())));
        let mut stdin = child.stdin.take().expect("stdin is piped");
        let finish = async {
            // A program is free not to read its input.
            let _ = stdin.write_all(self.input).await;
            drop(stdin);
            child.wait().await
        };
        let status = tokio::time::timeout(self.deadline, finish).await.ok().transpose()?;
        group.0.take_if(|_| status.is_some());
        drop(group);
        Ok(Finished { status, stdout: end_of(stdout, kept)?, stderr: end_of(stderr, KEPT)? })
    }
}

fn end_of(mut file: File, kept: u64) -> io::Result<String> {
    let length = file.metadata()?.len();
    file.seek(SeekFrom::Start(length.saturating_sub(kept)))?;
    let mut bytes = Vec::new();
    file.take(kept).read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}
