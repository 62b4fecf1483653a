//! Asking Messages to do something, through AppleScript. The scripts are constants. A text or a
//! handle is only ever an argument, so nothing in it can run.

use std::ffi::OsString;
use std::time::Duration;

use crate::model::text::one_line;
use crate::model::{ErrorKind, Result};
use crate::process::Run;

/// The script names the iMessage account, so that Messages cannot fall back to SMS. It does not
/// name a chat, because on macOS 26 AppleScript does not find every chat that the database has.
const SEND: &str = r#"on run argv
set theHandle to item 1 of argv
set theText to item 2 of argv
tell application "Messages"
set theAccount to 1st account whose service type = iMessage
send theText to participant theHandle of theAccount
end tell
end run"#;
const FIND_ACCOUNT: &str =
    r#"tell application "Messages" to get id of 1st account whose service type = iMessage"#;
/// Messages may have to start first, and macOS may be asking the user for the permission.
const DEADLINE: Duration = Duration::from_mins(1);

const NOT_PERMITTED: i32 = -1743;
const TIMED_OUT: i32 = -1712;

/// Success means only that Messages has taken the request. After an error of the kind
/// `Unconfirmed`, Messages may have taken it too.
pub async fn send(handle: &str, text: &str) -> Result<()> {
    run(SEND, &[handle, text]).await
}

/// Checks that the daemon may control Messages, and that Messages has an iMessage account.
pub async fn check() -> Result<()> {
    run(FIND_ACCOUNT, &[]).await
}

async fn run(script: &str, arguments: &[&str]) -> Result<()> {
    // Without `--`, an argument that begins with a dash would be an option, such as another script.
    let words = ["osascript", "-e", script, "--"].into_iter().chain(arguments.iter().copied());
    let command: Vec<_> = words.map(OsString::from).collect();
    let finished = Run { command: &command, deadline: DEADLINE, ..Run::default() }.finish().await;
    let finished = finished.map_err(|error| {
        ErrorKind::Config
            .because(format!("cannot run osascript: {error}"))
            .hint("iMessage needs macOS, with /usr/bin on the daemon's PATH")
    })?;
    let Some(failure) = finished.failure() else { return Ok(()) };
    // An error ends with its number, as in "… to Messages. (-1743)".
    let number =
        finished.stderr.trim_end().strip_suffix(')').and_then(|rest| rest.rsplit_once('('));
    Err(match number.and_then(|(_, number)| number.parse().ok()) {
        Some(NOT_PERMITTED) => ErrorKind::Forbidden
            .because("the daemon has no Automation permission for Messages")
            .hint("in System Settings > Privacy & Security > Automation, turn on Messages for ackmux, or for the terminal that starts it"),
        Some(TIMED_OUT) | None => ErrorKind::Unconfirmed
            .because(format!("Messages did not answer osascript ({failure})"))
            .hint("macOS may be asking on the Mac's screen for the Automation permission"),
        Some(_) => ErrorKind::Service
            .because(format!("Messages has refused: {}", one_line(&finished.stderr, 200)))
            .hint("open Messages, and check that it is signed in to iMessage"),
    })
}
