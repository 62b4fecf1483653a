//! Which permissions a message from another host needs. A text such as `/exit` stops an agent as
//! surely as `ackmux stop` does, so it needs the same permission.

use std::sync::Arc;

use super::Permission;
use crate::agent::{PreparedText, Profile};
use crate::model::SendOptions;

/// Commands that end an agent, log it out, or leave or undo its conversation. The list is the same
/// for every agent, since the agents share most names and a user's own profile must be covered too.
const ENDING_COMMANDS: [&str; 31] = [
    "exit",
    "quit",
    "q",
    "stop",
    "restart",
    "update",
    "background",
    "bg",
    "desktop",
    "app",
    "teleport",
    "tp",
    "logout",
    "signout",
    "auth",
    "clear",
    "reset",
    "new",
    "archive",
    "delete",
    "resume",
    "continue",
    "sessions",
    "chat",
    "fork",
    "branch",
    "rewind",
    "restore",
    "checkpoint",
    "undo",
    "rollback",
];

/// Lines that end an agent or a plain prompt without being marked as a command. A `()`, `!` or `;`
/// at the end of a line is ignored.
const QUIT_WORDS: [&str; 10] =
    ["exit", "quit", "logout", ":q", ":wq", ":quit", ":exit", "\\q", ".exit", ".quit"];

/// Returns the permissions that this text needs besides `Send`.
pub fn needs(profile: &Arc<Profile>, text: &str, options: SendOptions) -> Vec<Permission> {
    let stop = may_end_agent(profile, text, options).then_some(Permission::Stop);
    stop.into_iter().chain(options.dismiss_dialog.then_some(Permission::Answer)).collect()
}

/// Whether the text may end the agent or its conversation. The text is checked as it will be typed,
/// so a quit word that the profile escapes does not count.
fn may_end_agent(profile: &Arc<Profile>, text: &str, options: SendOptions) -> bool {
    let typed = PreparedText::new(profile, text, options.command, usize::MAX).pieces.concat();
    let is_quit = |line: &str| {
        let line = visible(line).to_lowercase();
        let line = line.trim().trim_end_matches(['(', ')', '!', ';']);
        QUIT_WORDS.contains(&line)
            || profile
                .launch
                .exit
                .as_ref()
                .is_some_and(|exit| options.command && exit.eq_ignore_ascii_case(line))
    };
    // A command pattern that matches the empty text means a plain prompt. Such a prompt may run
    // each line as a command, so every line is checked.
    if profile.text.command.is_match("") {
        let is_exit = |line: &str| profile.launch.exit.as_deref() == Some(line.trim());
        return typed.lines().any(|line| is_quit(line) || is_exit(line) || is_ending_command(line));
    }
    is_quit(&typed) || (options.command && is_ending_command(&typed))
}

/// Whether the line is one of the `ENDING_COMMANDS`. An agent may drop an invisible character or
/// treat it as a space, so the line is checked both ways.
fn is_ending_command(line: &str) -> bool {
    let names_one = |line: &str| {
        let is_separator = |c: char| !c.is_ascii_alphanumeric() && !"-_:".contains(c);
        let name = line.split(is_separator).find(|word| !word.is_empty());
        name.is_some_and(|name| ENDING_COMMANDS.contains(&&*name.to_lowercase()))
    };
    let shown = visible(line);
    shown.trim_start().starts_with('/') && (names_one(line) || names_one(&shown))
}

fn visible(text: &str) -> String {
    let has_width =
        |c: &char| c.is_whitespace() || unicode_width::UnicodeWidthChar::width(*c) > Some(0);
    text.chars().filter(has_width).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::agent::Profiles;

    #[test]
    fn only_what_can_end_an_agent_or_its_conversation_needs_stop() {
        let profiles = Profiles::built_in();
        for (agent, text, command, needs_stop) in [
            ("claude", "/exit", true, true),
            ("claude", "/QUIT now", true, true),
            ("claude", "/cl\u{200b}ear", true, true),
            ("gemini", "/clear\u{feff}all", true, true),
            ("codex", "/new", true, true),
            ("opencode", "/q", true, true),
            ("claude", "/compact and exit", true, false),
            ("claude", "/clear-cache", true, false),
            ("claude", "/exit", false, false),
            ("claude", "exit", false, false),
            ("codex", "/quit", false, false),
            ("codex", "quit", false, true),
            ("gemini", " Exit", false, true),
            ("gemini", "exit the loop early", false, false),
            ("generic", "exit()", false, true),
            ("generic", "1 + 1\n/exit", false, true),
            ("generic", "new feature", false, false),
        ] {
            let options = SendOptions { command, ..SendOptions::default() };
            let needs = needs(&profiles.get(agent).unwrap(), text, options);
            assert_eq!(needs == [Permission::Stop], needs_stop, "{agent}: {text:?}");
        }
    }
}
