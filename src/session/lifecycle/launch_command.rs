//! Builds and stores the command line and the environment of an agent that ackmux starts.

use std::ffi::OsString;
use std::path::Path;

use super::Lifecycle;
use crate::agent::Profile;
use crate::config::EnvValue;
use crate::model::{
    Environment, Error, ErrorKind, LaunchCommand, NamedSession, Result, TAG_VARIABLE, random_word,
};
use crate::process;
use crate::session::set_session_variables;

impl Lifecycle {
    /// `agent` names a profile or an `[agents.NAME]` table. `caller` is the requester's
    /// environment, if sent.
    pub(super) fn build_launch_command(
        &self,
        named_session: &NamedSession,
        agent: &str,
        args: &[OsString],
        caller: Option<Environment>,
        main_checkout: Option<&Path>,
    ) -> Result<LaunchCommand> {
        let folder = &named_session.site.as_ref().expect("ackmux starts this agent").folder;
        let settings = self.context.settings();
        let own = settings.config.agent(agent).cloned().unwrap_or_default();
        let usual =
            settings.profile_of(agent)?.launch.command.as_ref().map(|program| vec![program.into()]);
        let command = own.command.map(|words| words.as_program()).or(usual);
        let mut args: Vec<_> =
            own.args.iter().map(OsString::from).chain(args.iter().cloned()).collect();
        let command = match command.filter(|command| !command.is_empty()) {
            Some(command) => command,
            None if !args.is_empty() => vec![args.remove(0)],
            None => {
                return Err(ErrorKind::Usage
                    .because(format!("the {agent} profile names no program"))
                    .hint(format!("give the program after `--`, or set `command` under [agents.{agent}] in config.toml")));
            }
        };

        let mut env = caller.unwrap_or_else(|| settings.config.environment());
        env.remove(|name| settings.config.private_variables().any(|secret| secret == name));
        // An agent that finds these variables assumes that it runs as a tool of another agent.
        for marks in settings.profiles.iter().filter_map(|profile| profile.launch.marks.as_ref()) {
            env.remove(|name| marks.is_match(name));
        }
        env.set("GIT_TERMINAL_PROMPT", "0");
        env.set("PWD", folder);
        set_session_variables(
            &mut env,
            &named_session.name,
            main_checkout,
            named_session.worktree(),
        );
        self.home.home_override().into_iter().for_each(|home| env.set("ACKMUX_HOME", home));
        own.env.iter().for_each(|(name, EnvValue::Text(value))| env.set(name, value));
        env.set(TAG_VARIABLE, named_session.process_tag());
        let (first_args, profile) = (args.clone(), settings.profile_of(agent)?);
        // If the caller has picked a conversation, the session does not begin a new one.
        if without_picks(&profile, &args) == args {
            args.splice(0..0, with_id(&profile.launch.new_conversation, &random_word(8)));
        }
        Ok(LaunchCommand { command, first_args, args, env, folder: folder.clone() })
    }

    pub(super) fn read_launch_command(
        &self,
        named_session: &NamedSession,
    ) -> Result<LaunchCommand> {
        process::read_private_json(&self.home.launch_command_file(&named_session.token))
            .map_err(|error| cannot("read", &error))
    }

    /// Stores the launch command, and returns the `ackmux launch FILE` command line that runs it.
    pub(super) fn write_launch_command(
        &self,
        named_session: &NamedSession,
        launch: &LaunchCommand,
    ) -> Result<[String; 3]> {
        let file = self.home.launch_command_file(&named_session.token);
        tokio::task::block_in_place(|| process::write_private_json(&file, launch))
            .map_err(|error| cannot("write", &error))?;
        Ok([process::own_program(), Path::new("launch"), &file]
            .map(|word| word.to_string_lossy().into_owned()))
    }

    pub(super) fn remove_launch_command(&self, named_session: &NamedSession) {
        // An adopted session has no such file.
        let _ = std::fs::remove_file(self.home.launch_command_file(&named_session.token));
    }
}

fn cannot(what: &str, error: &std::io::Error) -> Error {
    ErrorKind::Store
        .because(format!("cannot {what} the agent's arguments and environment: {error}"))
        .hint(Error::DOCTOR_HINT)
}

/// Returns the arguments that resume conversation `id`: the arguments of the first start, without
/// any that choose a conversation, followed by the profile's `resume` arguments. Without `id`, the
/// arguments begin a new conversation.
pub fn resume_args(profile: &Profile, first: &[OsString], id: Option<&str>) -> Vec<OsString> {
    let mut args = without_picks(profile, first);
    // Drop `--` and what follows it, which is the first prompt.
    args.truncate(args.iter().position(|word| word == "--").unwrap_or(args.len()));
    args.extend(match id {
        Some(id) => with_id(&profile.launch.resume, id),
        None => with_id(&profile.launch.new_conversation, &random_word(8)),
    });
    args
}

fn with_id(words: &[String], id: &str) -> Vec<OsString> {
    words.iter().map(|word| word.replace("{id}", id).into()).collect()
}

/// Returns the arguments without those that choose a conversation.
fn without_picks(profile: &Profile, first: &[OsString]) -> Vec<OsString> {
    let mut args = first.to_vec();
    if let Some(pattern) = &profile.launch.picks_conversation {
        // The pattern expects one argument on each line, so replace newlines inside an argument.
        let lines: Vec<_> =
            first.iter().map(|word| word.to_string_lossy().replace('\n', " ")).collect();
        let text = lines.join("\n");
        let line = |offset: usize| text[..offset].matches('\n').count();
        let picks: Vec<_> = pattern.find_iter(&text).collect();
        picks
            .iter()
            .rev()
            .for_each(|found| drop(args.drain(line(found.start())..=line(found.end()))));
    }
    args
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::agent::Profiles;

    #[test]
    fn an_earlier_choice_of_conversation_gives_way() {
        for (agent, first, then) in [
            ("claude", "--session-id 1 --model x -c --resume=2", "--model x --resume ID"),
            ("claude", "-r --verbose -- do it", "--verbose --resume ID"),
            ("codex", "--no-daemon resume --last -m x", "--no-daemon -m x resume ID"),
            ("gemini", "-i hello --yolo", "--yolo --resume ID"),
            ("opencode", "-s ses_1 --port 1", "--port 1 --session ID"),
        ] {
            let first: Vec<_> = first.split(' ').map(OsString::from).collect();
            let args = resume_args(&Profiles::built_in().get(agent).unwrap(), &first, Some("ID"));
            assert_eq!(args.join(" ".as_ref()), then);
        }
    }
}
