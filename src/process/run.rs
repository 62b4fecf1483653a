use std::io;
use std::process::Stdio;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process_group};
use tokio::io::AsyncWriteExt;
use tokio::process::Command;

/// Runs a program of the user's with no terminal, `input` on its standard input, and a deadline.
pub async fn run(command: &[String], input: &[u8], deadline: Duration) -> io::Result<()> {
    let (program, arguments) =
        command.split_first().ok_or_else(|| io::Error::other("the command is empty"))?;
    let mut child = Command::new(program)
        .args(arguments)
        .env("GIT_TERMINAL_PROMPT", "0")
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .process_group(0)
        .kill_on_drop(true)
        .spawn()?;
    let group = child.id().and_then(|pid| Pid::from_raw(pid.cast_signed()));
    let mut stdin = child.stdin.take().expect("stdin is piped");
    let finish = async {
        // A program is free not to read its input.
        let _ = stdin.write_all(input).await;
        drop(stdin);
        child.wait().await
    };
    let Ok(status) = tokio::time::timeout(deadline, finish).await else {
        if let Some(group) = group {
            kill_process_group(group, Signal::KILL)?;
        }
        return Err(io::Error::other("it ran past its deadline"));
    };
    match status? {
        status if status.success() => Ok(()),
        status => Err(io::Error::other(status.to_string())),
    }
}
