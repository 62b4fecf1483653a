//! The command line: one file for each verb.

mod answer;
mod cancel;
mod daemon;
mod doctor;
mod events;
mod exit;
mod explain;
mod follow;
mod interrupt;
mod list;
mod output;
mod place;
mod queue;
mod read;
mod receipt;
mod resend;
mod send;
mod status;
mod wait;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Parser, Subcommand};

use self::exit::Exit;
use self::output::Output;
use crate::api::{Client, Target};
use crate::config::Home;
use crate::model::{ErrorKind, Result};

const AFTER_HELP: &str = "\
A TARGET is a name from `ackmux list`, a pane id such as %3, or an exact tmux session[:window[.pane]].

Exit codes:
  0  delivered, or the command did its job
  1  failed or refused, and nothing arrived: safe to send again
  2  usage
  3  still pending, and ackmux will finish it: do not send again
  4  unknown
  5  delivered, but no reply
  6  several targets with different results";

/// Tell a coding agent in tmux something, and know that it arrived.
#[derive(Parser)]
#[command(name = "ackmux", version, after_help = AFTER_HELP, max_term_width = 100)]
pub struct Cli {
    /// The tmux server's socket name, as in tmux
    #[arg(short = 'L', global = true, value_name = "NAME", help_heading = "Global options")]
    socket_name: Option<String>,
    /// The tmux server's socket path, as in tmux
    #[arg(short = 'S', global = true, value_name = "PATH", help_heading = "Global options")]
    socket_path: Option<PathBuf>,
    /// Print one JSON value (one a line for streams), errors included
    #[arg(long, global = true, help_heading = "Global options")]
    json: bool,
    #[command(subcommand)]
    verb: Verb,
}

#[derive(Subcommand)]
enum Verb {
    /// Deliver a message, and wait for proof
    Send(send::Args),
    /// Show a message's receipt
    Status(status::Args),
    /// Take back a message that has not been submitted
    Cancel(cancel::Args),
    /// Send a failed, cancelled or unknown message again
    Resend(resend::Args),
    /// List pending messages, and failures that nobody has seen
    Queue(queue::Args),
    /// List the agents in tmux
    List(list::Args),
    /// Print an agent's last reply, or its screen
    Read(read::Args),
    /// Wait until an agent is in one of the given states
    Wait(wait::Args),
    /// Show an agent's state, the evidence for it, and why its queue waits
    Explain(TargetArgs),
    /// Answer an agent's dialog by the label of an option
    Answer(answer::Args),
    /// End an agent's running turn
    Interrupt(TargetArgs),
    /// Print the event log
    Events(events::Args),
    /// Control the daemon, which otherwise starts when it is needed
    #[command(subcommand)]
    Daemon(daemon::Verb),
    /// Check tmux, the settings, the store and the daemon
    Doctor,
}

#[derive(clap::Args)]
struct TargetArgs {
    /// A name from `ackmux list`, a pane id such as %3, or session[:window[.pane]]
    target: String,
    /// Skip detection and use this profile
    #[arg(long, value_name = "PROFILE")]
    agent: Option<String>,
}

/// What every verb works with.
struct Ctx {
    client: Client,
    /// The tmux server's socket.
    socket: PathBuf,
    out: Output,
}

impl Ctx {
    fn target(&self, target: String, agent: Option<String>) -> Target {
        let socket = self.socket.clone();
        Target { socket, target, agent }
    }
}

impl TargetArgs {
    fn on(self, ctx: &Ctx) -> Target {
        ctx.target(self.target, self.agent)
    }
}

pub fn main() -> ExitCode {
    let cli = match Cli::try_parse() {
        Ok(cli) => cli,
        Err(error) => return usage(&error).into(),
    };
    let out = Output { json: cli.json };
    let mut runtime = match cli.verb {
        Verb::Daemon(daemon::Verb::Run { .. }) => {
            let mut builder = tokio::runtime::Builder::new_multi_thread();
            // Those beyond the first few would only wait for the store, each with memory of its own.
            builder.worker_threads(2).max_blocking_threads(6);
            builder
        }
        _ => tokio::runtime::Builder::new_current_thread(),
    };
    let runtime = runtime.enable_all().build().expect("a runtime can be built");
    let exit = runtime.block_on(run(cli, out)).unwrap_or_else(|error| out.error(error));
    runtime.shutdown_background();
    exit.into()
}

fn usage(error: &clap::Error) -> Exit {
    let mut flags = std::env::args_os().take_while(|argument| argument != "--");
    if !error.use_stderr() || !flags.any(|argument| argument == "--json") {
        error.exit();
    }
    let text = error.to_string();
    let cause: Vec<_> = text.lines().take_while(|line| !line.is_empty()).map(str::trim).collect();
    let error = ErrorKind::Usage.because(cause.join(" ").trim_start_matches("error: "));
    Output { json: true }.error(error.hint("see `ackmux --help`"))
}

async fn run(cli: Cli, out: Output) -> Result<Exit> {
    let socket = place::socket(cli.socket_name.as_deref(), cli.socket_path.as_deref());
    if let Verb::Doctor = cli.verb {
        return Ok(doctor::run(&socket, out).await);
    }
    let home = Home::open()?;
    let client = Client::new(home.clone());
    let ctx = Ctx { client, socket, out };
    match cli.verb {
        Verb::Send(args) => send::run(&ctx, args).await,
        Verb::Status(args) => status::run(&ctx, args).await,
        Verb::Cancel(args) => cancel::run(&ctx, args).await,
        Verb::Resend(args) => resend::run(&ctx, args).await,
        Verb::Queue(args) => queue::run(&ctx, args).await,
        Verb::List(args) => list::run(&ctx, args).await,
        Verb::Read(args) => read::run(&ctx, args).await,
        Verb::Wait(args) => wait::run(&ctx, args).await,
        Verb::Explain(args) => explain::run(&ctx, args).await,
        Verb::Answer(args) => answer::run(&ctx, args).await,
        Verb::Interrupt(args) => interrupt::run(&ctx, args).await,
        Verb::Events(args) => events::run(&ctx, args).await,
        Verb::Daemon(verb) => daemon::run(&ctx, home, verb).await,
        Verb::Doctor => unreachable!("it runs even where the home cannot be opened"),
    }
}
