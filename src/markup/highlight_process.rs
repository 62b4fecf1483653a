//! Runs the highlighter in a child process, which the daemon ends when no code has come for a while.
//!
//! A compiled grammar takes up to 80 MB (TypeScript), and the parser never frees it. In the daemon
//! that memory would stay for good, and a parser that panics or hangs would stop the deliveries.
//!
//! The two processes exchange one line of JSON for each request and each reply.

use std::io::{self, Write};
use std::process::Stdio;
use std::time::Duration;

use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, ChildStdin, ChildStdout, Command};
use tokio::sync::Mutex;
use tokio::time::{Instant, sleep, timeout};

use super::highlight::{TIME_LIMIT, Token, tokens_of_lines};
use crate::process::own_program;

/// Long enough that a person who scrolls through a diff does not wait for a grammar at each part.
const IDLE_TIME: Duration = Duration::from_secs(20);
/// The daemon kills a child that takes this long to reply. The child checks `TIME_LIMIT` only
/// between lines, so a single line could hold it up for ever.
const DEADLINE: Duration = TIME_LIMIT.saturating_mul(5);

/// The lock also makes requests take turns, so that highlighting leaves a core to the deliveries.
static HIGHLIGHTER: Mutex<Option<Highlighter>> = Mutex::const_new(None);

/// Returns the tokens of each line. `language` is a language's name, a file's name or a file's
/// extension. The code of an unknown language is plain.
pub async fn highlight(language: &str, code: &str) -> io::Result<Vec<Vec<Token>>> {
    let mut kept = HIGHLIGHTER.lock().await;
    // The child is put back only after a whole reply. After an error, or if the caller stops
    // waiting, it is dropped and so killed, and no later request can read this request's reply.
    let running = kept.take().and_then(Highlighter::if_running);
    let mut highlighter = running.map_or_else(Highlighter::start, Ok)?;
    let lines = timeout(DEADLINE, highlighter.ask(language, code)).await??;
    *kept = Some(highlighter);
    tokio::spawn(async {
        sleep(IDLE_TIME).await;
        HIGHLIGHTER.lock().await.take_if(|kept| kept.last_reply.elapsed() >= IDLE_TIME);
    });
    Ok(lines)
}

/// What the child runs: answers requests until its input ends, as it does when the daemon dies.
pub fn serve_highlight_requests() -> io::Result<()> {
    for request in io::stdin().lines() {
        let (language, code): (String, String) = serde_json::from_str(&request?)?;
        let reply = serde_json::to_string(&tokens_of_lines(&language, &code))?;
        writeln!(io::stdout(), "{reply}")?;
    }
    Ok(())
}

struct Highlighter {
    child: Child,
    requests: ChildStdin,
    replies: BufReader<ChildStdout>,
    last_reply: Instant,
}

impl Highlighter {
    fn start() -> io::Result<Self> {
        let mut child = Command::new(own_program())
            .arg("highlighter")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            // A panic's message could quote the code, which may hold a secret.
            .stderr(Stdio::null())
            .kill_on_drop(true)
            .spawn()?;
        let requests = child.stdin.take().expect("stdin is piped");
        let replies = BufReader::new(child.stdout.take().expect("stdout is piped"));
        Ok(Self { child, requests, replies, last_reply: Instant::now() })
    }

    fn if_running(mut self) -> Option<Self> {
        matches!(self.child.try_wait(), Ok(None)).then_some(self)
    }

    async fn ask(&mut self, language: &str, code: &str) -> io::Result<Vec<Vec<Token>>> {
        let request = serde_json::to_string(&(language, code))? + "\n";
        self.requests.write_all(request.as_bytes()).await?;
        let mut reply = String::new();
        if self.replies.read_line(&mut reply).await? == 0 {
            return Err(io::Error::other("the highlighter's process has exited"));
        }
        self.last_reply = Instant::now();
        Ok(serde_json::from_str(&reply)?)
    }
}
