//! Splits aider's chat history into prompts, replies and aider's own notes.
//!
//! Each line of a prompt starts with `####`, and each note with `>`. Both end in two spaces. A
//! reply is unmarked text between blank lines.

use std::io;
use std::path::Path;

use crate::agent::transcript::{Record, lines};
use crate::model::Turn;

/// The start of the line with which each run of aider begins. The time follows.
pub const STARTED: &str = "# aider chat started at ";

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
            Kind::Prompt => Some(Record::Prompt { text, joins: false }),
            Kind::Reply => Some(Record::Answer { id: None, text, last: true }),
            Kind::Note if text == "^C again to exit" => Some(Record::End(Turn::Interrupted)),
            Kind::Note => {
                let is_final = FINAL_ERRORS.iter().any(|start| text.starts_with(start));
                is_final.then_some(Record::End(Turn::Error))
            }
        }
    }

    pub fn begins_shell_command(&self) -> bool {
        self.kind == Kind::Note && self.text.starts_with("Running ")
    }
}

/// Returns the text of a line that starts with `mark` and ends in two spaces.
fn marked<'a>(line: &'a str, mark: &str) -> Option<&'a str> {
    let text = line.strip_prefix(mark)?.strip_suffix("  ")?;
    text.strip_prefix(' ').or(text.is_empty().then_some(text))
}

pub fn is_prompt_line(line: &str) -> bool {
    marked(line, "####").is_some()
}

/// Reads the blocks after `offset`, and advances `offset` past them. Leaves the last block for a
/// later call if aider is in the middle of writing it.
pub fn read(file: &Path, offset: &mut u64) -> io::Result<Vec<Block>> {
    let mut blocks: Vec<Block> = Vec::new();
    let mut after_blank = true;
    lines::forwards(file, offset, |at, line| {
        let line = String::from_utf8_lossy(line);
        let line = line.trim_end_matches('\n');
        let open = blocks.last().map(|block| block.kind);
        // Within a reply, only a line after a blank line can begin another block.
        let may_begin = after_blank || open != Some(Kind::Reply);
        let (kind, text) = match (marked(line, "####"), marked(line, ">")) {
            (Some(text), _) if may_begin => (Kind::Prompt, text),
            (_, Some(text)) if may_begin => (Kind::Note, text),
            _ if may_begin && line.starts_with(STARTED) => (Kind::Note, line),
            _ => (Kind::Reply, line),
        };
        let continues =
            open == Some(kind) && (kind == Kind::Reply || (kind == Kind::Prompt && !after_blank));
        match blocks.last_mut() {
            Some(block) if continues => block.text.extend(["\n", text]),
            _ if line.is_empty() => {}
            _ => blocks.push(Block { offset: at, kind, text: text.to_owned() }),
        }
        after_blank = line.is_empty();
    })?;
    let ends_mid_line = *offset < file.metadata()?.len();
    let is_unfinished = |block: &mut Block| match block.kind {
        Kind::Prompt => ends_mid_line && !after_blank,
        Kind::Reply => !after_blank,
        Kind::Note => false,
    };
    if let Some(unfinished) = blocks.pop_if(is_unfinished) {
        *offset = unfinished.offset;
    }
    for block in blocks.iter_mut().filter(|block| block.kind == Kind::Reply) {
        block.text.truncate(block.text.trim_end().len());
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

    #[test]
    fn headings_and_quotes_in_a_reply_stay_in_the_reply() {
        let reply = "one\n\n#### Heading\n> quote  \n#### go  \n\n> two";
        let history = format!("\n#### a  \n####   \n####  b  \n\n{reply}\n\n> Tokens: 1 sent.  \n");
        let prompt = Record::Prompt { text: "a\n\n b".into(), joins: false };
        let answer = Record::Answer { id: None, text: reply.into(), last: true };
        assert_eq!(records(&history), (vec![prompt, answer], history.len()));
    }

    #[test]
    fn a_command_is_no_prompt_and_a_half_written_prompt_is_left_for_later() {
        let commands = "\n#### /nosuch  \n> Invalid command: /nosuch  \n\n#### !ls  \n\n";
        assert_eq!(records(&format!("{commands}#### one  \n#### tw")), (vec![], commands.len()));
    }
}
