//! The shell calls ackmux back for each completion, so the names are those of the moment.

use clap::{Arg, Command, CommandFactory};
use clap_complete::engine::{ArgValueCandidates, CompletionCandidate};
use clap_complete::env::{CompleteEnv, Shells};

use super::exit::Exit;
use super::{Cli, place};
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

/// Exits if a shell is asking.
pub fn answer() {
    CompleteEnv::with_factory(|| with_names(Cli::command())).var(VARIABLE).complete();
}

fn with_names(command: Command) -> Command {
    let new = matches!(command.get_name(), "spawn" | "adopt");
    let complete = |arg: Arg| match arg.get_id().as_str() {
        "name" if new => arg,
        "target" | "name" | "session" | "to" => {
            arg.add(ArgValueCandidates::new(|| names().unwrap_or_default()))
        }
        _ => arg,
    };
    command.mut_args(complete).mut_subcommands(with_names)
}

fn names() -> Option<Vec<CompletionCandidate>> {
    let words: Vec<_> = std::env::args().collect();
    let after = |flag| words.iter().skip_while(|word| *word != flag).nth(1).map(String::as_str);
    let socket = place::socket(after("-L"), after("-S").map(AsRef::as_ref));
    let client = Client::new(Home::open().ok()?, &socket);
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().ok()?;
    let sessions: Vec<SessionInfo> =
        runtime.block_on(client.call(&ListSessions { socket, all: false })).ok()?;
    // Some shells put a candidate on the line as it is, so an odd name gives way to its pane.
    let plain = |name: &str| name.chars().all(|c| c.is_alphanumeric() || "-_.:/#@".contains(c));
    let candidate = |session: SessionInfo| {
        let name = session.shown_name();
        let word = if plain(&name) { name } else { session.pane.to_string() };
        CompletionCandidate::new(word).help(Some(session.state.to_string().into()))
    };
    Some(sessions.into_iter().map(candidate).collect())
}
