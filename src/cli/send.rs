use std::ffi::OsString;
use std::fs::File;
use std::io::{self, IsTerminal, Read};
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rustix::fs::FileType;

use super::exit::Exit;
use super::follow::{self, Sending, duration};
use super::output::note;
use super::{Ctx, place};
use crate::api::{Addressee, Send, route};
use crate::model::text::too_long;
use crate::model::{ErrorKind, MAX_MESSAGE_BYTES, Manner, MessageId, Receipt, Result};

#[derive(clap::Args)]
pub struct Args {
    /// A name from `ackmux list`, a pane id such as %3, or session[:window[.pane]]; several as a,b,c
    target: String,
    /// The message; without it, -f or standard input. Put `--` before one that looks like a flag
    #[arg(allow_hyphen_values = true)]
    text: Option<OsString>,
    /// Read the message from a file, or from standard input for `-`
    #[arg(short, long, value_name = "FILE", conflicts_with = "text")]
    file: Option<PathBuf>,
    #[command(flatten)]
    sending: Sending,
    /// How long the message may stay queued before it fails
    #[arg(long, value_name = "DURATION", value_parser = duration, default_value = "24h")]
    expires: Duration,
    /// Hand it to the running turn instead of waiting for that to end
    #[arg(long)]
    steer: bool,
    /// A repeat to this target returns the first receipt, unless that one failed or was cancelled
    #[arg(long)]
    key: Option<String>,
    /// The text is one of the agent's own commands, such as /compact
    #[arg(long)]
    command: bool,
    /// Press Escape, once, if a dialog is in the way
    #[arg(long)]
    dismiss_dialog: bool,
    /// Skip detection: for an agent behind ssh or docker, or `generic` for any other prompt
    #[arg(long, value_name = "PROFILE")]
    agent: Option<String>,
}

pub async fn run(ctx: &Ctx, args: Args) -> Result<Exit> {
    let addressee = |target: &str| Addressee { target: target.to_owned(), id: MessageId::mint() };
    let request = Send {
        socket: ctx.socket.clone(),
        to: args.target.split(',').map(addressee).collect(),
        agent: args.agent,
        text: text(args.text, args.file.as_deref())?,
        manner: Manner {
            steer: args.steer,
            command: args.command,
            dismiss_dialog: args.dismiss_dialog,
        },
        key: args.key,
        expires: args.expires,
        caller: place::caller(),
    };
    let interrupts = follow::interrupts();
    let receipts = ctx.client.call::<Vec<Receipt>>(route::SEND, &request).await;
    let receipts =
        receipts.map_err(|error| follow::name_ids(error, request.to.iter().map(|to| &to.id)))?;
    // A name may hold commas.
    let several = request.to.len() > 1 && receipts[0].session != args.target;
    Ok(args.sending.finish(ctx, receipts, several, interrupts).await)
}

pub fn text(argument: Option<OsString>, file: Option<&Path>) -> Result<String> {
    let bytes = match (argument, file) {
        (Some(text), _) if text == "-" && !after_dashes() => read(io::stdin()),
        (Some(text), _) => {
            // Reading it would eat the input of a `while read` loop, so a script is not told.
            let piped = rustix::fs::fstat(io::stdin())
                .is_ok_and(|stat| FileType::from_raw_mode(stat.st_mode).is_fifo());
            if piped && io::stderr().is_terminal() {
                note(
                    "standard input is not read when TEXT is given; `{ echo TEXT; COMMAND; } | ackmux send TARGET` sends both",
                );
            }
            Ok(not_a_flag(text)?.into_vec())
        }
        (None, Some(path)) if path != "-" => File::open(path).and_then(read),
        (None, None) if io::stdin().is_terminal() => Ok(Vec::new()),
        (None, _) => read(io::stdin()),
    };
    let source = file.map_or("standard input".into(), Path::to_string_lossy);
    let bytes = bytes
        .map_err(|error| ErrorKind::Usage.because(format!("cannot read {source}: {error}")))?;
    if bytes.len() > MAX_MESSAGE_BYTES {
        return Err(too_long());
    }
    String::from_utf8(bytes).map_err(|error| {
        ErrorKind::Usage
            .because(format!(
                "the message is not UTF-8, from byte {} on",
                error.utf8_error().valid_up_to()
            ))
            .hint("save it as UTF-8, or convert it, as with `iconv -f UTF-16 -t UTF-8`")
    })
}

/// Text such as `- item` needs no `--`, but a mistyped flag must not become the message.
fn not_a_flag(text: OsString) -> Result<OsString> {
    let word = text.to_str().filter(|text| !text.contains(char::is_whitespace));
    let name =
        word.and_then(|word| word.strip_prefix('-')).map(|name| name.trim_start_matches('-'));
    let flag = name.is_some_and(|name| name.starts_with(|c: char| c.is_ascii_alphabetic()));
    if flag && !after_dashes() {
        return Err(ErrorKind::Usage
            .because(format!("there is no flag {}", text.display()))
            .hint("see `ackmux send --help`; to send it as text, put `--` before it"));
    }
    Ok(text)
}

fn after_dashes() -> bool {
    std::env::args_os().any(|argument| argument == "--")
}

/// Reads one byte past the limit at most, so that an endless input is refused at once.
fn read(source: impl Read) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    source.take(MAX_MESSAGE_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}
