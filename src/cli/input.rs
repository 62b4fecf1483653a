//! Reads a command's text from an argument, a file or standard input.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, IsTerminal, Read};
use std::os::unix::ffi::OsStringExt;
use std::path::Path;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::FileType;

use super::output::note;
use crate::model::text::too_long;
use crate::model::{ErrorKind, MAX_MESSAGE_BYTES, Result};

/// Returns the text of a TEXT argument followed by that of `-f FILE`. A TEXT of `-` means standard
/// input. With neither TEXT nor FILE, the text is read from standard input.
pub fn text(argument: Option<OsString>, file: Option<&Path>) -> Result<String> {
    match (argument, file) {
        (Some(dash), file) if dash == "-" && !after_dashes() => {
            if file.is_some_and(is_stdin) {
                return Err(ErrorKind::Usage.because("standard input can be read only once"));
            }
            join(Some(read_file("-".as_ref())?), file)
        }
        (None, None) if io::stdin().is_terminal() => Ok(String::new()),
        (None, None) => read_file("-".as_ref()),
        (argument, file) => {
            let argument =
                argument.map(|text| decode(refuse_flag(text)?.into_vec(), "the message"));
            text_and_file(argument.transpose()?, file)
        }
    }
}

/// Like `text`, but takes the argument literally. Standard input is read only for `-f -`.
pub fn text_and_file(text: Option<String>, file: Option<&Path>) -> Result<String> {
    if !file.is_some_and(is_stdin) {
        warn_if_unread("`-f -` adds it to the text");
    }
    join(text, file)
}

/// Warns if input is piped to a command that does not read it. Reading that input unasked would
/// consume the input of a `while read` loop.
pub fn warn_if_unread(remedy: &str) {
    if may_have_input() {
        note(&format!("standard input was not read; {remedy}, and `</dev/null` silences this"));
    }
}

fn may_have_input() -> bool {
    let stdin = io::stdin();
    let has_bytes = || rustix::io::ioctl_fionread(&stdin).is_ok_and(|bytes| bytes > 0);
    let has_no_writer = || {
        let mut pipe = [PollFd::new(&stdin, PollFlags::IN)];
        poll(&mut pipe, Some(&Timespec::default())).is_ok()
            && pipe[0].revents().contains(PollFlags::HUP)
    };
    match rustix::fs::fstat(&stdin).map(|stat| FileType::from_raw_mode(stat.st_mode)) {
        // The program before the pipe may not have written anything yet.
        Ok(FileType::Fifo) => !has_no_writer() || has_bytes(),
        // Node.js gives each child process a socket, whether or not it has anything to write.
        Ok(FileType::RegularFile | FileType::Socket) => has_bytes(),
        _ => false,
    }
}

/// Joins the instruction and the file's content, with an empty line between them.
fn join(instruction: Option<String>, file: Option<&Path>) -> Result<String> {
    let (instruction, file) = match (instruction, file) {
        (instruction, None) => return Ok(instruction.unwrap_or_default()),
        (Some(instruction), Some(file)) if !instruction.trim().is_empty() => (instruction, file),
        (_, Some(file)) => return read_file(file),
    };
    let content = read_file(file)?;
    // Cleaning drops a byte-order mark only at the start of a message.
    let content = content.trim_start_matches('\u{feff}');
    if content.trim().is_empty() {
        note(&format!("{} is empty, so only the text is sent", name(file)));
        return Ok(instruction);
    }
    let text = format!("{}\n\n{content}", instruction.trim_end());
    if text.len() > MAX_MESSAGE_BYTES { Err(too_long()) } else { Ok(text) }
}

fn is_stdin(file: &Path) -> bool {
    ["-", "/dev/stdin", "/dev/fd/0"].iter().any(|name| file == Path::new(name))
}

fn name(file: &Path) -> String {
    if is_stdin(file) { "standard input".to_owned() } else { file.display().to_string() }
}

/// Reads at most one byte past the size limit, so that an endless input is refused at once.
fn read_file(file: &Path) -> Result<String> {
    let (mut bytes, most) = (Vec::new(), MAX_MESSAGE_BYTES as u64 + 1);
    let read = match is_stdin(file) {
        true => io::stdin().take(most).read_to_end(&mut bytes),
        false => File::open(file).and_then(|file| file.take(most).read_to_end(&mut bytes)),
    };
    read.map_err(|error| ErrorKind::Usage.because(format!("cannot read {}: {error}", name(file))))?;
    decode(bytes, &name(file))
}

fn decode(bytes: Vec<u8>, source: &str) -> Result<String> {
    if bytes.len() > MAX_MESSAGE_BYTES {
        return Err(too_long());
    }
    String::from_utf8(bytes).map_err(|error| {
        let valid = error.utf8_error().valid_up_to();
        ErrorKind::Usage
            .because(format!("{source} is not UTF-8, from byte {valid} on"))
            .hint("save the text as UTF-8, or convert it with a command such as `iconv -f UTF-16 -t UTF-8`")
    })
}

/// Refuses a mistyped flag, which must not become the message. Text such as `- item` needs no `--`.
fn refuse_flag(text: OsString) -> Result<OsString> {
    if text.to_str().is_some_and(looks_like_flag) && !after_dashes() {
        return Err(ErrorKind::Usage
            .because(format!("there is no flag {}", text.display()))
            .hint("see `ackmux send --help`; to send it as text, put `--` before it"));
    }
    Ok(text)
}

/// Whether an argument is one word that starts with hyphens and a letter, unlike `-5` or `- item`.
pub fn looks_like_flag(argument: &str) -> bool {
    argument.starts_with('-')
        && !argument.contains(char::is_whitespace)
        && argument.trim_start_matches('-').starts_with(|c: char| c.is_ascii_alphabetic())
}

fn after_dashes() -> bool {
    std::env::args_os().any(|argument| argument == "--")
}
