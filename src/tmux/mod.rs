//! The only code that runs tmux.
//!
//! Each call starts a short-lived tmux client. Control mode would be quicker, but a control client
//! can crash servers up to 3.6a when it connects, fires the user's hooks, and freezes panes when it
//! stalls.

mod guard;
mod host;
mod listing;
mod pane;
mod show;
mod slots;
mod target;

use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use rustix::io::Errno;
use tokio::io::AsyncWriteExt;
use tokio::process::{Child, Command};
use tokio::time::{Instant, timeout_at};

pub use guard::{Buffer, WriteMark, WriteResult};
pub use host::PanePlace;
pub use listing::PaneListing;
pub use pane::{InnerReader, PaneState};
pub use show::Clients;
pub use target::matching;

use crate::model::{Error, ErrorKind};

/// The timeout for a tmux call. A call that times out has not necessarily failed: the server may
/// still run the call later.
const TIMEOUT: Duration = Duration::from_secs(3);

#[derive(Debug, thiserror::Error)]
pub enum TmuxError {
    #[error("cannot run tmux: {0}")]
    Spawn(std::io::Error),
    #[error("the tmux server did not answer in time")]
    Timeout,
    /// A running server whose socket was deleted also gives this error.
    #[error("no tmux server is listening on {}", .0.display())]
    NoServer(PathBuf),
    #[error("tmux says: {0}")]
    Command(String),
}

impl TmuxError {
    /// Whether the server exited during the call, as a server does when its last session ends.
    pub fn is_exit(&self) -> bool {
        matches!(self, Self::Command(message) if message.starts_with("server exited") || message == "lost server")
    }

    /// Whether tmux refused a new session because its name is taken.
    pub fn is_duplicate_session(&self) -> bool {
        matches!(self, Self::Command(said) if said.starts_with("duplicate session"))
    }
}

impl From<TmuxError> for Error {
    fn from(failure: TmuxError) -> Self {
        let hint = match &failure {
            TmuxError::Spawn(error) if Errno::from_io_error(error) == Some(Errno::MFILE) => {
                "the daemon has too many open files: raise `ulimit -Hn`, then run `ackmux daemon stop`"
            }
            TmuxError::Spawn(_) => "install tmux 3.2a or later, or set `tmux` in config.toml",
            TmuxError::NoServer(_) => "start your agent in tmux, or name its server with -L or -S",
            TmuxError::Timeout | TmuxError::Command(_) => Error::DOCTOR_HINT,
        };
        ErrorKind::Tmux.because(failure.to_string()).hint(hint)
    }
}

/// A handle for running commands on one tmux server.
#[derive(Debug, Clone)]
pub struct Tmux {
    program: PathBuf,
    socket: PathBuf,
}

impl Tmux {
    pub fn new(program: &Path, socket: &Path) -> Self {
        Self { program: program.to_owned(), socket: socket.to_owned() }
    }

    /// Returns the version of the tmux program, such as `3.3a`.
    pub async fn version(&self) -> Result<String, TmuxError> {
        let line = self.run(&["-V"], &[]).await?;
        Ok(line.trim().trim_start_matches("tmux ").to_owned())
    }

    /// Runs one list of tmux commands. An argument that is only `;` separates two commands.
    async fn run(&self, arguments: &[&str], input: &[u8]) -> Result<String, TmuxError> {
        let mut client = self.client(&["-N"]);
        client.args(arguments);
        run_client(client, input, TIMEOUT, &self.socket).await
    }

    fn client(&self, flags: &[&str]) -> Command {
        let mut client = Command::new(&self.program);
        // Without -u, a C locale turns tabs and non-ASCII in the output into underscores.
        client.args(flags).args(["-u", "-S"]).arg(&self.socket);
        client.env_remove("TMUX").env_remove("TMUX_PANE");
        client
    }
}

/// Starts a tmux client. Logs the first of a series of failures, to explain why sessions turn
/// `unknown` while tmux cannot be run.
fn spawn(mut client: Command) -> Result<Child, TmuxError> {
    static FAILING: AtomicBool = AtomicBool::new(false);
    client.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let child = client.kill_on_drop(true).spawn().map_err(TmuxError::Spawn);
    if let (false, Err(failure)) = (FAILING.swap(child.is_err(), Ordering::Relaxed), &child) {
        tracing::error!("{failure}");
    }
    child
}

async fn run_client(
    client: Command,
    input: &[u8],
    timeout: Duration,
    socket: &Path,
) -> Result<String, TmuxError> {
    let deadline = Instant::now() + timeout;
    let _slot = timeout_at(deadline, slots::take(socket)).await.map_err(|_| TmuxError::Timeout)?;
    let mut child = spawn(client)?;
    let mut stdin = child.stdin.take().expect("stdin is piped");
    let feed = async move { stdin.write_all(input).await };
    let both = async { tokio::join!(feed, child.wait_with_output()) };
    let (fed, output) = timeout_at(deadline, both).await.map_err(|_| TmuxError::Timeout)?;
    let output = output.map_err(TmuxError::Spawn)?;
    if output.status.success() {
        fed.map_err(|error| TmuxError::Command(error.to_string()))?;
        return Ok(String::from_utf8_lossy(&output.stdout).into_owned());
    }
    let message = String::from_utf8_lossy(&output.stderr).trim().to_owned();
    if message.starts_with("no server running") || message.starts_with("error connecting") {
        return Err(TmuxError::NoServer(socket.to_owned()));
    }
    Err(TmuxError::Command(message))
}
