//! What the stand-in model server logs of a request.

use serde::{Deserialize, Serialize};

/// How the texts begin that an agent adds in the user's name.
const ADDED: [&str; 5] = [
    "<system-reminder>",
    "<environment_context>",
    "<turn_aborted>",
    "<session_context>",
    "# AGENTS.md",
];

/// And those in which Claude Code tells of its own commands.
const COMMANDS: [&str; 2] = ["<local-command-", "<command-name>"];

/// And the messages that aider makes up to show the model its format and its files.
const AIDER_EXAMPLES: [&str; 5] = [
    "Change get_factorial()",
    "Refactor hello()",
    "I switched to a new code base",
    "I am not sharing any files",
    "Here are summaries of some files",
];

/// One piece of a conversation, whatever the protocol.
#[derive(PartialEq)]
pub enum Part {
    Model,
    User(String),
    Note(String),
    Result(String),
    /// A picture that the user has attached, with the length of its encoded data.
    Picture(usize),
}

/// The tokens that the server has reported for one answer.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Tokens {
    /// Without the tokens from the cache.
    pub input: u64,
    pub cache_read: u64,
    pub cache_write: u64,
    /// With the tokens of `reasoning`.
    pub output: u64,
    pub reasoning: u64,
}

/// One line of `served.jsonl`.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Served {
    /// As in [`Request`].
    pub turn: bool,
    pub tokens: Tokens,
    /// The start of the request's last text, by which a test can tell what the request was for.
    pub asked: String,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Request {
    /// Microseconds since the Unix epoch.
    pub at: i64,
    /// The others ask for a title or a route; they repeat the prompt and do not count.
    pub turn: bool,
    /// What the user said since the model last spoke, less what the agent has added.
    pub prompts: Vec<String>,
    pub tool_result: Option<String>,
    /// Every text since the model last spoke, reminders and tool results included.
    pub all: Vec<String>,
    /// The start of each thing that the user said before that.
    pub earlier: Vec<String>,
    pub tools: Vec<String>,
    /// The length of each picture's encoded data, for the pictures since the model last spoke.
    pub pictures: Vec<usize>,
    pub key: Option<String>,
    pub model: Option<String>,
}

impl Request {
    pub fn new(turn: bool, mut parts: Vec<Part>) -> Self {
        let at = jiff::Timestamp::now().as_microsecond();
        let mut request = Self { at, turn, ..Self::default() };
        let spoke = parts.iter().rposition(|part| *part == Part::Model);
        for part in parts.split_off(spoke.map_or(0, |at| at + 1)) {
            match &part {
                Part::User(text) if !ADDED.iter().any(|start| text.starts_with(start)) => {
                    request.prompts.push(text.clone());
                }
                Part::Result(text) => request.tool_result = Some(text.clone()),
                Part::Picture(length) => request.pictures.push(*length),
                _ => {}
            }
            if let Part::User(text) | Part::Note(text) | Part::Result(text) = part {
                request.all.push(text);
            }
        }
        for part in parts {
            if let Part::User(text) = part
                && !ADDED
                    .iter()
                    .chain(&COMMANDS)
                    .chain(&AIDER_EXAMPLES)
                    .any(|start| text.starts_with(start))
            {
                request.earlier.push(text.trim_end().chars().take(40).collect());
            }
        }
        request
    }
}
