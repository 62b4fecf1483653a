//! Writes the first draft of a profile from a running agent's process and screen.

use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;
use toml::Value;

use super::draft_transcript::draft_transcript;
use crate::agent::command_line::{CommandLine, Kind};
use crate::agent::screen::Row;
use crate::agent::{Profiles, Screen};
use crate::model::{ErrorKind, PaneAddress, Result};
use crate::process::Process;

/// The characters with which agents draw the rules of a box, and the corners at a rule's ends.
const RULE_CHARS: [char; 3] = ['─', '━', '═'];
const CORNERS: &str = "╭╮╰╯┌┐└┘";
const SIDES: [char; 2] = ['│', '┃'];

/// Text before the cursor that is wider than this is not taken for a prompt.
const MAX_PROMPT_COLUMNS: usize = 60;

/// Programs whose name does not identify an agent. A profile that detected one of these would let
/// ackmux type into any pane that runs it.
static GENERAL_PROGRAM: LazyLock<Regex> = LazyLock::new(|| {
    let names = "ssh|mosh-client|et|docker|podman|kubectl|sudo|su|doas|screen|tmux|npm|npx|bunx|uvx?|pipx\
        |node|nodejs|bun|deno|[Pp]ython|ruby|perl|java";
    Regex::new(&format!("^({names})[0-9.]*$")).expect("the pattern is valid")
});

/// Returns the text of a profile for the agent in `pane`, which should be at its empty input box.
pub fn draft(name: &str, pane: &PaneAddress, screen: &Screen) -> Result<String> {
    let mut job = Process::innermost_job(pane.pid);
    job.retain(|process| !process.is_shell());
    let Some(program) = job.first().and_then(program_name) else {
        return Err(ErrorKind::NoAgent
            .because("the pane runs no program other than a shell")
            .hint("start the agent there, type one prompt, and wait for its reply"));
    };
    // An agent parks its cursor at the edge, or after a long line, while it shows no input box.
    let (x, y) = screen.cursor;
    if x + 1 >= screen.width || screen.rows[y].slice(0..x).width() > MAX_PROMPT_COLUMNS {
        return Err(ErrorKind::Refused
            .because("the cursor is not in an empty input box")
            .hint("close any dialog in the pane, erase any text in its box, and try again"));
    }
    let process = match GENERAL_PROGRAM.is_match(&program) {
        true => format!(
            "# `process` is not set, because {program} runs other programs too. Use `--agent {name}`."
        ),
        false => format!("process = {}", toml_string(&format!("(^|/){}$", literal(&program)))),
    };
    let (command, input) = (toml_string(&program), draft_input(screen));
    let transcript = draft_transcript(&job, screen);
    Ok(format!(
        r#"# A draft. `ackmux profile check {name} PANE` shows what each part finds, and
# docs/profiles.md explains each key.

extends = "generic"
{process}

[launch]
# The program that `spawn` runs. This is the process's name, which may differ from the command.
command = {command}
# resume = ["--resume", "{{id}}"]
# exit = "/exit"

{input}
[signs]
# Without a sign of a running turn, only a changing screen shows that the agent is working.
# working_above = 'esc to (interrupt|cancel)'
# working_footer = 'esc to (interrupt|cancel)'

[text]
# A text that begins like a command is refused. Once you know a prefix that makes the agent take
# such a text as prose, set both of these keys.
# escapes = [{{ when = '^\s*[!/]', prefix = '\' }}]
# refuse = '^[!/]'

{transcript}"#
    ))
}

/// Writes a text as a TOML string, on one line.
pub(super) fn toml_string(text: &str) -> String {
    match text.contains(|c: char| c == '\'' || c.is_control()) {
        true => Value::from(text.replace(['\n', '\r'], " ")).to_string(),
        false => format!("'{text}'"),
    }
}

/// Returns a pattern that matches `text`. A dash needs no escape outside brackets.
fn literal(text: &str) -> String {
    regex::escape(text).replace(r"\-", "-")
}

/// Returns the name by which a process is best recognised.
fn program_name(process: &Process) -> Option<String> {
    let line = CommandLine::of(Profiles::built_in().get("generic").ok()?.as_ref(), process);
    let file_name = |path: &Path| Some(path.file_name()?.to_string_lossy().into_owned());
    match &line.kind {
        Kind::Module(module) => Some(module.clone()),
        // A script's name such as `cli.js` says too little without its folders.
        Kind::Script(script) if script.extension().is_some() => {
            let mut last: Vec<_> = script.iter().rev().take(3).collect();
            last.reverse();
            Some(last.join("/".as_ref()).to_string_lossy().trim_start_matches('/').to_owned())
        }
        Kind::Script(script) => file_name(script),
        Kind::Compiled | Kind::OtherInterpreter => {
            file_name(Path::new(process.arguments().first()?.split(' ').next()?))
        }
    }
}

fn rule_char(row: &Row) -> Option<char> {
    let is_mostly = |rule: &char| row.text.matches(*rule).count() * 2 > row.width().max(20);
    RULE_CHARS.into_iter().find(is_mostly)
}

fn draft_input(screen: &Screen) -> String {
    /// The most rows between the cursor and a rule of its box.
    const MAX_DISTANCE: usize = 3;
    let (x, y) = screen.cursor;
    let above = screen.rows[..y].iter().rev().take(MAX_DISTANCE).find_map(rule_char);
    let below = screen.rows[y + 1..].iter().take(MAX_DISTANCE).find_map(rule_char);
    let row = &screen.rows[y];
    let side = SIDES.into_iter().find(|side| row.text.trim_start().starts_with(*side));
    let before = format!("{:x$}", row.slice(0..x).text);
    let row = side.map_or_else(|| row.clone(), |side| row.without_sides(side));
    let Some(rule) = above.filter(|_| above == below) else {
        let prompt = match before.trim() {
            "" => "# No prompt is before the cursor. Fill this in: docs/profiles.md has the other styles.\n# prompt = '^> '".to_owned(),
            _ => format!("# This was before the cursor. Remove any part of it that someone had typed.\nprompt = {}", toml_string(&format!("^{}(?: |$)", literal(before.trim_end())))),
        };
        return format!("[input]\nstyle = \"line\"\n{prompt}\n");
    };
    let rule = toml_string(&format!("^ *[{CORNERS}]?{rule}{{2}}.*{rule}[{CORNERS}]?$"));
    let mut input =
        format!("[input]\nstyle = \"ruled\"\nrule = {rule}\nglyph = {}\n", toml_string(&before));
    if let Some(side) = side {
        input += &format!("side = \"{side}\"\n");
    }
    let after = row.typed(before.chars().count(), Some(x));
    if !after.trim().is_empty() {
        let hint = toml_string(&format!("^ *{} *$", literal(after.trim())));
        input += &format!(
            "# The box showed this text. Remove the key if someone had typed the text.\nhint = {hint}\n"
        );
    }
    input + "\n[keys]\nerase_first = \"\\u0005\"\nerase_row = \"\\u0015\\u007f\"\n"
}
