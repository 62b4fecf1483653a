//! Splits aider's chat history into prompts, replies and aider's own notes.
//!
//! - A prompt follows a blank line. Each of its lines starts with `####` and ends in two spaces.
//! - A note starts with `>` and follows no blank line. Only its last line ends in two spaces.
//! - A reply is unmarked text between two blank lines, and may hold lines that look like a prompt
//!   or a note.

use std::io;
use std::path::Path;

use crate::agent::transcript::{Record, lines};
use crate::model::Turn;

/// The start of the line with which each run of aider begins. The time follows.
pub const STARTED: &str = "# aider chat started at ";

/// The starts of the notes that can follow a reply. Any other `>` there is part of the reply.
const NOTES_AFTER_REPLY: [&str; 2] = ["> Tokens: ", "> litellm."];

/// The starts of the notes for errors after which aider does not try again.
const FINAL_ERRORS: [&str; 4] = [
    "litellm.BadRequestError",
    "litellm.AuthenticationError",
    "litellm.NotFoundError",
    "litellm.ContextWindowExceededError",
];

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Kind {
    Prompt,
    Reply,
    Note,
}

#[derive(Debug)]
pub struct Block {
    /// For a block that follows a blank line, the offset of that line.
    pub offset: u64,
    pub kind: Kind,
    pub text: String,
}

impl Block {
    pub fn record(&self) -> Option<Record> {
        let text = self.text.clone();
        match self.kind {
            // aider records a command before it knows whether the command exists.
            Kind::Prompt if text.starts_with(['/', '!']) => None,
            Kind::Prompt => Some(Record::Prompt { text, joins: false, pictures: 0 }),
            Kind::Reply => Some(Record::Answer { id: None, text, last: true }),
            Kind::Note if text == "^C again to exit" => Some(Record::End(Turn::Interrupted)),
            Kind::Note => {
                let is_final = FINAL_ERRORS.iter().any(|start| text.starts_with(start));
                is_final.then_some(Record::End(Turn::Error))
            }
        }
    }

    /// Returns the shell command that aider begins to run with this block.
    pub fn shell_command(&self) -> Option<&str> {
        self.text.strip_prefix("Running ").filter(|_| self.kind == Kind::Note)
    }
}

/// Returns the text of a line of a prompt.
fn prompt_line(line: &str) -> Option<&str> {
    let text = line.strip_prefix("####")?.strip_suffix("  ")?;
    text.strip_prefix(' ').or(text.is_empty().then_some(text))
}

pub fn is_prompt_line(line: &str) -> bool {
    prompt_line(line).is_some()
}

/// Collects lines into blocks.
#[derive(Default)]
struct Splitter {
    blocks: Vec<Block>,
    /// How many blank lines have followed the last block.
    blanks: usize,
    /// The last block is a note that has further lines.
    in_note: bool,
}

impl Splitter {
    fn add_line(&mut self, offset: u64, line: &str) {
        let open = self.blocks.last().map(|block| block.kind);
        let blanks = std::mem::take(&mut self.blanks);
        // A blank line separates a prompt or a new run from the block before. The blank line that
        // ends a reply is not that separator.
        let follows_separator = blanks > usize::from(open == Some(Kind::Reply));
        let follows_start = self.blocks.last().is_some_and(|block| block.text.starts_with(STARTED));
        let begins_note = match open {
            Some(Kind::Reply) => {
                blanks > 0 && NOTES_AFTER_REPLY.iter().any(|start| line.starts_with(start))
            }
            _ => line.starts_with('>') && blanks <= usize::from(follows_start),
        };
        let (kind, text, continues) = match prompt_line(line) {
            _ if self.in_note => (Kind::Note, line, true),
            _ if line.is_empty() => {
                self.blanks = blanks + 1;
                return;
            }
            Some(text) if follows_separator => (Kind::Prompt, text, false),
            Some(text) if open == Some(Kind::Prompt) => (Kind::Prompt, text, true),
            _ if follows_separator && line.starts_with(STARTED) => (Kind::Note, line, false),
            _ if begins_note => (Kind::Note, line[1..].trim(), false),
            _ if open == Some(Kind::Reply) => (Kind::Reply, line, true),
            _ if blanks > 0 => (Kind::Reply, line, false),
            // A line of a note can end in two spaces by chance.
            _ => (Kind::Note, line, open == Some(Kind::Note)),
        };
        self.in_note = kind == Kind::Note && !line.ends_with("  ") && !line.starts_with(STARTED);
        match self.blocks.last_mut().filter(|_| continues) {
            Some(block) => block.text.extend([&"\n".repeat(blanks + 1), text]),
            None => {
                let offset = offset - u64::from(follows_separator);
                self.blocks.push(Block { offset, kind, text: text.to_owned() });
            }
        }
    }
}

/// Reads the blocks after `offset`, and advances `offset` past them. Leaves the last block for a
/// later call if aider is in the middle of writing it.
pub fn read(file: &Path, offset: &mut u64) -> io::Result<Vec<Block>> {
    let mut splitter = Splitter::default();
    lines::forwards(file, offset, |at, line| {
        splitter.add_line(at, String::from_utf8_lossy(line).trim_end_matches('\n'));
    })?;
    let Splitter { mut blocks, blanks, in_note } = splitter;
    let ends_mid_line = *offset < file.metadata()?.len();
    let is_unfinished = |block: &mut Block| match block.kind {
        Kind::Prompt => ends_mid_line && blanks == 0,
        Kind::Reply => ends_mid_line || blanks == 0,
        Kind::Note => in_note,
    };
    if let Some(unfinished) = blocks.pop_if(is_unfinished) {
        *offset = unfinished.offset;
    } else if ends_mid_line && blanks > 0 {
        // The last blank line may be the start of the block that is being written.
        *offset -= 1;
    }
    Ok(blocks)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn records(history: &str) -> (Vec<Record>, usize) {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, history).unwrap();
        let mut offset = 0;
        let blocks = read(file.path(), &mut offset).unwrap();
        (blocks.iter().filter_map(Block::record).collect(), offset as usize)
    }

    fn prompt(text: &str) -> Record {
        Record::Prompt { text: text.into(), joins: false, pictures: 0 }
    }

    fn answer(text: &str) -> Record {
        Record::Answer { id: None, text: text.into(), last: true }
    }

    #[test]
    fn headings_quotes_and_hard_line_breaks_in_a_reply_stay_in_the_reply() {
        let reply = "> first  \n\n#### Heading  \n\n> quote  \n> more\n\n\ndef f(): ...";
        let history = format!("\n#### a  \n####   \n####  b  \n\n{reply}\n\n> Tokens: 1 sent.  \n");
        assert_eq!(records(&history), (vec![prompt("a\n\n b"), answer(reply)], history.len()));
    }

    #[test]
    fn a_note_of_several_lines_is_no_reply() {
        let history = "\n# aider chat started at 2027-01-02 08:34:07\n\n> Aider v0.86.2  \n\n#### go  \n\n\
            done\n\n> Tokens: 9k sent, 1k cache hit.\nCost: $0.01 message.  \n\
            > ls    \n\u{20}     \nmake x  \n> Run shell commands? (Y)es/(N)o [Yes]: n  \n\
            > one\n\ntwo  \n\n#### next  \n";
        let expected = vec![prompt("go"), answer("done"), prompt("next")];
        assert_eq!(records(history), (expected, history.len()));
    }

    #[test]
    fn a_command_is_no_prompt_and_a_half_written_prompt_is_left_for_later() {
        let commands = "\n#### /nosuch  \n> Invalid command: /nosuch  \n\n#### !ls  \n";
        for unfinished in ["\n#### one  \n#### tw", "\n#### o"] {
            assert_eq!(records(&format!("{commands}{unfinished}")), (vec![], commands.len()));
        }
    }
}
