//! Stands in for macOS's `osascript`. It parses its options as the real one does, and passes the
//! script and its arguments to the fake Messages app.

use std::io::{Read, Write};
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;

use anyhow::{Context, bail};
use testbed::chat::imessage::{SOCKET, Script};

fn run() -> anyhow::Result<()> {
    let (mut words, mut lines) = (std::env::args().skip(1).peekable(), Vec::new());
    while let Some(option) = words.next_if(|word| word.starts_with('-')) {
        match &*option {
            "--" => break,
            "-e" => {
                lines.push(words.next().context("osascript: option requires an argument -- e")?)
            }
            _ => bail!("osascript: illegal option -- {}", &option[1..]),
        }
    }
    let script = Script { source: lines.join("\n"), arguments: words.collect() };
    let home = PathBuf::from(std::env::var_os("HOME").context("HOME is not set")?);
    let mut app = UnixStream::connect(home.join(SOCKET)).context(
        "0:1: execution error: Messages got an error: Application isn’t running. (-600)",
    )?;
    app.write_all(&serde_json::to_vec(&script)?)?;
    app.shutdown(Shutdown::Write)?;
    let mut error = String::new();
    app.read_to_string(&mut error)?;
    if error.is_empty() { Ok(()) } else { bail!(error) }
}

fn main() {
    if let Err(error) = run() {
        eprintln!("{error}");
        std::process::exit(1);
    }
}
