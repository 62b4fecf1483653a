//! What the stand-in agent can be told to do, and what it reports.

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Fault {
    SwallowEnters(u32),
    /// Draws as fast as it can for that many seconds, and only then reads again.
    Flood(u64),
    /// Reads input and throws it away, while its screen keeps ticking.
    Discard(bool),
    /// Goes on working, but draws nothing.
    FreezeScreen(bool),
    /// Neither reads nor draws.
    Stall(bool),
    /// As Claude Code 2.1.197 does: a paste that is read together with an Enter brings the sent text
    /// back into the box.
    RestoreSentText,
    /// Shows each paste as a placeholder.
    Collapse(bool),
    /// Takes prompts, but writes their records only when this is turned off.
    HoldRecords(bool),
    /// Writes its records as some later release might.
    NewFormat,
    /// Starts a turn of its own, or ends the running turn.
    Work(bool),
    /// Each prompt's turn runs until it is ended by `Work(false)`.
    Linger(bool),
    /// A dialog that hides the box and takes every key, which is the worst that one can do.
    Dialog(Step, Menu),
    Exit(Step),
    /// Adds rows to the conversation.
    Show(Vec<String>),
    /// Starts a line for `sh`, as a tool would, or with `piped` as an MCP server.
    Run {
        line: String,
        piped: bool,
    },
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Step {
    Now,
    /// On reading a paste, before it is taken.
    BeforePaste,
    AfterPaste,
    /// On reading an Enter, which is then lost.
    AtEnter,
    /// On reading a Backspace, which is then lost.
    AtBackspace,
    /// Once a prompt has been taken from the box.
    AfterPrompt,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Menu {
    List {
        question: String,
        options: Vec<String>,
    },
    /// The rating survey, which stands above a live box and is answered by a digit.
    Survey,
}

impl Menu {
    pub fn list(question: &str, options: &[&str]) -> Self {
        Self::List {
            question: question.to_owned(),
            options: options.iter().map(ToString::to_string).collect(),
        }
    }

    pub fn approval() -> Self {
        Self::list("Do you want to proceed?", &["Yes", "No"])
    }
}

/// One line of the stand-in's own log, which is the ground truth of what reached it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Truth {
    Pasted(String),
    Enter,
    Prompt(String),
    /// Any input at all while a dialog had the focus.
    DialogInput(String),
    Answered(String),
    ExitCommand,
}
