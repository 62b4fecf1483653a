//! A profile: the patterns and timings of one agent. `docs/profiles.md` explains each key.

mod file;
mod load;
mod screen_keys;

use std::ops::Deref;
use std::sync::OnceLock;
use std::time::Duration;

use regex::Regex;
use serde::Deserialize;

pub use load::{Profiles, user_files};
pub use screen_keys::{
    Barred, Dialogs, Frame, Glyph, Input, Line, MenuStyle, Repeated, Ruled, Signs,
};

use super::transcript::Format;
use crate::model::Turn;

/// A regular expression that is checked when its profile is loaded, and compiled again on its first
/// use. Keeping the compiled form from the start would cost megabytes for agents that never run.
#[derive(Debug, Clone, Deserialize)]
#[serde(try_from = "String")]
pub struct Pattern {
    source: String,
    compiled: OnceLock<Regex>,
}

impl TryFrom<String> for Pattern {
    type Error = regex::Error;

    fn try_from(source: String) -> Result<Self, regex::Error> {
        Regex::new(&source)?;
        Ok(Self { source, compiled: OnceLock::new() })
    }
}

impl Deref for Pattern {
    type Target = Regex;

    fn deref(&self) -> &Regex {
        self.compiled.get_or_init(|| Regex::new(&self.source).expect("the pattern was checked"))
    }
}

/// Returns the first match of an optional pattern in `text`.
pub(super) fn found<'a>(pattern: &Option<Pattern>, text: &'a str) -> Option<&'a str> {
    Some(pattern.as_ref()?.find(text)?.as_str())
}

/// Like [`found`], but returns the pattern's first group if that group has matched.
pub(super) fn captured<'a>(pattern: &Option<Pattern>, text: &'a str) -> Option<&'a str> {
    let found = pattern.as_ref()?.captures(text)?;
    Some(found.get(1).unwrap_or(found.get_match()).as_str())
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Profile {
    #[serde(skip)]
    pub name: String,
    /// All of the profile's keys, with the user's file merged into the built-in profile.
    #[serde(skip)]
    pub table: toml::Table,
    /// Changes when the `transcript` table does.
    #[serde(skip)]
    pub transcript_hash: u64,
    /// The oldest and the newest tested release of each major version.
    #[serde(default)]
    pub tested: Vec<semver::Version>,
    #[serde(default)]
    pub transcript: Format,
    pub process: Option<Pattern>,
    /// Matches the file names of programs that run the agent as a script or a module. If this is
    /// unset, node, bun, deno, Python and glibc's loader count as interpreters.
    pub interpreter: Option<Pattern>,
    pub headless: Option<Pattern>,
    pub steer: bool,
    pub sidebar: Option<char>,
    /// The characters of a scroll bar at the right edge, which is no part of any row's text.
    #[serde(default)]
    pub scrollbar: String,
    /// The agent can garble its own screen, and draws all of it again when it gets SIGWINCH.
    #[serde(default)]
    pub redraws_on_sigwinch: bool,
    pub input: Input,
    #[serde(default)]
    pub signs: Signs,
    #[serde(default)]
    pub modes: Vec<Mode>,
    pub dialog: Dialogs,
    pub text: Text,
    #[serde(default)]
    pub attachments: Attachments,
    #[serde(default)]
    pub record: Record,
    pub keys: Keys,
    pub timing: Timing,
    #[serde(default)]
    pub launch: Launch,
}

impl Profile {
    /// Whether the screen shows an agent that has not begun a conversation.
    pub fn looks_fresh(&self, screen: &str) -> bool {
        found(&self.signs.fresh, screen).is_some()
    }

    /// Whether the program shows a prompt on the cursor's line, and has no input box.
    pub fn has_plain_prompt(&self) -> bool {
        matches!(self.input, Input::Line(_))
    }
}

/// How the agent is started, resumed and ended.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Launch {
    pub command: Option<String>,
    /// The arguments that begin a new conversation. `{id}` stands for a random word.
    pub new_conversation: Vec<String>,
    pub resume: Vec<String>,
    pub picks_conversation: Option<Pattern>,
    pub exit: Option<String>,
    pub trust: Option<Trust>,
    pub marks: Option<Pattern>,
    pub shared: Option<Shared>,
    /// Matches the command line of any other server that must outlive the pane that started it.
    pub keep_running: Option<Pattern>,
}

/// A view or a renderer of the agent in which ackmux must not type a message.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Mode {
    /// A description for people, which completes the sentence "the agent is in ...".
    pub name: String,
    pub screen: Pattern,
    pub messages: ModeEffect,
}

/// What happens to a message while the agent is in a [`Mode`].
#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ModeEffect {
    /// The message waits, because a person can leave the mode with a key.
    Wait,
    /// The message fails, because the mode lasts as long as the process.
    Fail,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Trust {
    pub question: Pattern,
    pub label: Pattern,
}

/// A background server that runs the turns of every pane.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Shared {
    pub command: Pattern,
    pub conversation_variable: String,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Text {
    pub command: Pattern,
    /// Matches the texts that no escape can keep from acting as a command.
    pub refuse: Option<Pattern>,
    /// The longest text that the agent gives to its model as written.
    pub max_bytes: Option<usize>,
    #[serde(default)]
    pub escapes: Vec<Escape>,
    #[serde(default)]
    pub rewrites: Vec<(Pattern, String)>,
    /// Characters that the box shows in another form, each with that form.
    #[serde(default)]
    pub shown_as: Vec<(Pattern, String)>,
    #[serde(default)]
    pub suffix: String,
    pub command_suffix: Option<String>,
    pub bracketed: bool,
    pub split: Option<Pattern>,
    #[serde(default)]
    pub placeholders: Vec<Placeholder>,
    pub pieces: Option<Pieces>,
}

/// How the files of `send --attach` reach the agent.
#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Attachments {
    /// A folder that the agent reads without asking, as a path from the transcript's root.
    pub folder: Option<String>,
    /// `None` if the agent takes no picture from its input box.
    pub picture: Option<Picture>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Picture {
    /// The text that attaches a picture, in which `{path}` stands for its path.
    pub typed: String,
    /// That text must be a paste of its own.
    #[serde(default)]
    pub own_paste: bool,
    /// With `own_paste`, all of a message's pictures go in one paste, with this text between them.
    pub separator: Option<String>,
    /// Matches what the agent shows or records in place of that text, with no white space.
    pub placeholder: Option<Pattern>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Escape {
    pub when: Pattern,
    pub prefix: String,
    /// Only releases older than this version need the escape.
    pub before: Option<semver::Version>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Pieces {
    pub length: usize,
    pub newlines: usize,
    pub min_rows: usize,
    pub max_bytes: usize,
    pub lead_in: String,
}

/// The text that a box shows in place of a paste that the agent has collapsed.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Placeholder {
    pub pattern: Pattern,
    pub counts: Measure,
}

#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Measure {
    Newlines,
    Lines,
    TrimmedLines,
    Characters,
    Utf16,
}

impl Measure {
    pub fn of(self, text: &str) -> usize {
        match self {
            Self::Newlines => text.matches('\n').count(),
            Self::Lines => text.split('\n').count(),
            Self::TrimmedLines => Self::Lines.of(text.trim()),
            Self::Characters => text.chars().count(),
            Self::Utf16 => text.encode_utf16().count(),
        }
    }
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Record {
    /// The one outcome of a turn for which the agent writes no record.
    pub silent_end: Option<Turn>,
    /// The agent records a prompt before it asks the user about that prompt, so a record alone does
    /// not show that the model has the prompt.
    pub before_questions: bool,
    pub wrapper: Option<Pattern>,
    pub rewrites: Vec<(Pattern, String)>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Keys {
    /// The key that submits a prompt, if that key is not Enter.
    pub submit: Option<String>,
    /// The agent sends the text twice if it reads two submit keys together. `ackmux submit` then
    /// refuses while an earlier submit key may be unread.
    #[serde(default)]
    pub submit_doubles: bool,
    /// A key that follows each paste of a message, for an agent that holds a paste back until it gets
    /// a key.
    pub after_paste: Option<String>,
    /// A probe is typed as a key, and not pasted.
    #[serde(default)]
    pub types_probes: bool,
    pub erase_first: String,
    pub erase_row: String,
    pub erase_batch: usize,
    pub backspace: String,
    pub up: String,
    pub down: String,
    pub escape: String,
    /// The key that interrupts a turn, if that key is not `escape`.
    pub interrupt: Option<String>,
    pub left: Option<String>,
    pub right: Option<String>,
    /// Going left from a dialog's first button selects its last.
    #[serde(default)]
    pub buttons_wrap: bool,
    pub open_field: Option<String>,
    pub next_question: Option<String>,
}

impl Keys {
    /// Returns the key that submits a command or, if `command` is false, a prompt.
    pub fn enter(&self, command: bool) -> String {
        self.submit.clone().filter(|_| !command).unwrap_or_else(|| "\r".to_owned())
    }

    /// Returns keys that erase at most `rows` rows, so that no keys are left over once the text is
    /// gone.
    pub fn erase(&self, rows: usize) -> String {
        self.erase_first.clone() + &self.erase_row.repeat(rows.min(self.erase_batch))
    }
}

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Timing {
    /// How long an agent may take to show that it has started. After that, its screen alone
    /// decides.
    #[serde(default, with = "humantime_serde")]
    pub start_up: Duration,
    /// How long a screen must stay the same to count as idle, if no status file or title says so.
    #[serde(with = "humantime_serde")]
    pub settle: Duration,
    /// How long a dialog must have had the focus before ackmux sends it a key.
    #[serde(with = "humantime_serde")]
    pub dialog: Duration,
    /// The delay between seeing an arrow key select an option and confirming that option.
    #[serde(default, with = "humantime_serde")]
    pub confirm_gap: Duration,
    /// The delay between the two Escapes of an interruption, if that delay is not `dialog`.
    #[serde(default, with = "humantime_serde")]
    pub escape_gap: Option<Duration>,
    /// How long after an interruption a second one would end the agent.
    #[serde(default, with = "humantime_serde")]
    pub interrupt_gap: Duration,
    /// The delay between seeing the text in the box and submitting the text.
    #[serde(with = "humantime_serde")]
    pub submit_gap: Duration,
    /// How long to wait after each Enter, and at least `see`, before a probe checks whether that
    /// Enter was swallowed. The length of the list is the most times that Enter is repeated.
    pub resubmit: Vec<humantime_serde::Serde<Duration>>,
    /// How long input may take to appear on the screen before ackmux sends a probe.
    #[serde(with = "humantime_serde")]
    pub see: Duration,
    /// How long ackmux waits for a record after the box has emptied, before the text counts as
    /// withdrawn. Also how long a box must stay unchanged before and after a probe is erased.
    #[serde(with = "humantime_serde")]
    pub grace: Duration,
    /// How long an idle agent may take to record text that has left its box, or to record the rest
    /// of a turn.
    #[serde(with = "humantime_serde")]
    pub record: Duration,
    /// How long an idle agent's turn may lack an end before it counts as interrupted. The default
    /// is `see`. It applies only if `record.silent_end` is `interrupted`.
    #[serde(default, with = "humantime_serde")]
    pub interrupted_after: Option<Duration>,
    /// How long a busy agent may take to record text that has left its box. Also how long an
    /// expired message may stay stuck in the pane.
    #[serde(with = "humantime_serde")]
    pub give_up: Duration,
}
