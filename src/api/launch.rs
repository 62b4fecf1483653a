//! Starting the daemon on demand.

use std::io;
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::Command;

use super::Failure;
use crate::config::Home;
use crate::model::{ErrorKind, Result, TAG_VARIABLE};

const START_UP: Duration = Duration::from_secs(20);

/// Starts a daemon. Returns once the new daemon listens, or has found that another daemon is
/// already running.
///
/// The new daemon writes one line to its standard output: an error as JSON, or an empty line on
/// success.
pub async fn start(home: &Home, tmux: &Path) -> Result<()> {
    let line = spawn(home, tmux).await.map_err(|error| {
        ErrorKind::Daemon
            .because(format!("cannot start the daemon: {error}"))
            .hint("`ackmux daemon run` shows why")
    })?;
    if let Ok(Failure { error }) = serde_json::from_str(&line) {
        return Err(error);
    }
    Ok(())
}

async fn spawn(home: &Home, tmux: &Path) -> io::Result<String> {
    // A lock or a pipe of the caller's would otherwise stay open for as long as the daemon lives.
    close_fds::set_fds_cloexec_threadsafe(3, &[]);
    let mut command = Command::new(crate::process::own_program());
    let mut daemon = command
        .args(["daemon", "run", "--detach", "-S"])
        .arg(tmux)
        .envs(home.home_override().map(|home| ("ACKMUX_HOME", home)))
        .current_dir("/")
        .env_remove("TMUX")
        .env_remove("TMUX_PANE")
        // This command may be running as an agent's tool. The daemon must not inherit that agent's
        // tag, or stopping the agent would kill the daemon.
        .env_remove(TAG_VARIABLE)
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()?;
    let mut lines = BufReader::new(daemon.stdout.take().expect("stdout is piped")).lines();
    let line = tokio::time::timeout(START_UP, lines.next_line()).await??;
    // If there is no line, the daemon was killed. That is not reported as an error, so that the
    // caller starts another daemon.
    Ok(line.unwrap_or_default())
}
