//! `ackmux completions`. The shell calls ackmux for each completion, so session names are current.

use clap::{Arg, Command, CommandFactory};
use clap_complete::engine::{ArgValueCandidates, CompletionCandidate};
use clap_complete::env::{CompleteEnv, Shells};

use super::exit::Exit;
use super::{Cli, tmux_env};
use crate::api::{Client, ListSessions, SessionInfo};
use crate::config::Home;
use crate::model::{ErrorKind, Result};

const VARIABLE: &str = "ACKMUX_COMPLETE";

#[derive(clap::Args)]
#[command(
    after_help = "For bash, put this in ~/.bashrc, and likewise for zsh:  source <(ackmux completions bash)\n\
    For fish, in config.fish:  ackmux completions fish | source"
)]
pub struct Args {
    #[arg(value_parser = ["bash", "zsh", "fish", "elvish"], ignore_case = true)]
    shell: String,
}

pub fn run(Args { shell }: Args) -> Result<Exit> {
    let shells = Shells::builtins();
    let completer = shells.completer(&shell.to_lowercase()).expect("clap has checked the shell");
    let written = completer.write_registration(
        VARIABLE,
        "ackmux",
        "ackmux",
        "ackmux",
        &mut std::io::stdout(),
    );
    written
        .map(|()| Exit::Done)
        .map_err(|error| ErrorKind::Refused.because(format!("cannot print: {error}")))
}

/// If a shell has called ackmux for completions, prints them and exits.
pub fn complete_if_asked() {
    CompleteEnv::with_factory(|| with_session_names(Cli::command())).var(VARIABLE).complete();
}

fn with_session_names(command: Command) -> Command {
    let takes_new_name = matches!(command.get_name(), "spawn" | "adopt");
    let complete = |arg: Arg| match arg.get_id().as_str() {
        "name" if takes_new_name => arg,
        "target" | "name" | "session" | "to" => {
            arg.add(ArgValueCandidates::new(|| session_names().unwrap_or_default()))
        }
        _ => arg,
    };
    command.mut_args(complete).mut_subcommands(with_session_names)
}

fn session_names() -> Option<Vec<CompletionCandidate>> {
    let arguments: Vec<_> = std::env::args().collect();
    let after = |flag| arguments.iter().skip_while(|word| *word != flag).nth(1).map(String::as_str);
    let socket = tmux_env::socket(after("-L"), after("-S").map(AsRef::as_ref));
    let client = Client::new(Home::open().ok()?, &socket);
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().ok()?;
    let sessions: Vec<SessionInfo> =
        runtime.block_on(client.call(&ListSessions { socket, all: false })).ok()?;
    // Some shells insert a candidate without quoting it, so a name with special characters is
    // replaced by its pane id.
    let plain = |name: &str| name.chars().all(|c| c.is_alphanumeric() || "-_.:/#@".contains(c));
    let candidate = |session: SessionInfo| {
        let name = session.shown_name();
        let word = if plain(&name) { name } else { session.pane.to_string() };
        CompletionCandidate::new(word).help(Some(session.state.to_string().into()))
    };
    Some(sessions.into_iter().map(candidate).collect())
}
