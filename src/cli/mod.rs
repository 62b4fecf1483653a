//! The command line: parses the arguments and runs the verb. Each verb has a file of its own.

mod adopt;
mod answer;
mod attach;
mod cancel;
mod chat;
mod completions;
mod config;
mod daemon;
mod deadline;
mod diff;
mod doctor;
mod drift;
mod events;
mod exit;
mod explain;
mod fleet;
mod follow;
mod help;
mod input;
mod interrupt;
mod job;
mod list;
mod log;
mod man;
mod merge;
mod output;
mod parse_error;
mod path;
mod pr;
mod profile;
mod protect;
mod prune;
mod queue;
mod read;
mod receipt;
mod rename;
mod reply;
mod resend;
mod resume;
mod rm;
mod schedule;
mod search;
mod secrets;
mod send;
mod service;
mod settings;
mod spawn;
mod status;
mod stop;
mod submit;
mod tag;
mod targets;
mod team;
mod tickets;
mod tmux_env;
mod tracker;
mod triage;
mod trust;
mod usage;
mod versions;
mod wait;
mod web;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Parser, Subcommand};

use self::exit::Exit;
pub use self::help::with_grouped_help;
use self::output::Output;
use crate::api::{Client, MarkRead, Op, ReadTurn, Target, current_folder};
use crate::config::Home;
use crate::model::{ErrorKind, Result, TrackerKind};

/// The headings of `ackmux --help`, each with its commands in the order shown. Daily commands come
/// first. A new verb needs its name here, and a test checks that.
const GROUPS: &[(&str, &[&str])] = &[
    (
        "Messages",
        &[
            "send",
            "read",
            "wait",
            "answer",
            "interrupt",
            "status",
            "queue",
            "cancel",
            "resend",
            "submit",
            "schedule",
        ],
    ),
    (
        "Sessions",
        &[
            "list", "top", "web", "spawn", "attach", "stop", "resume", "rename", "rm", "adopt",
            "tag", "protect",
        ],
    ),
    ("Conversations and cost", &["log", "search", "usage"]),
    ("Projects", &["trust", "up", "down"]),
    ("Review and merge", &["path", "diff", "merge", "pr", "prune"]),
    ("Work", &["job", "drift", "tickets", "reply"]),
    ("Troubleshooting", &["explain", "triage", "events", "doctor"]),
    ("Connections", &["github", "gitea", "gitlab", "telegram", "slack", "imessage", "mcp"]),
    ("Set-up", &["config", "profile", "daemon", "service", "completions", "man", "help"]),
];

const AFTER_HELP: &str = "\
A TARGET is a name from `ackmux list`, a pane id such as %3, an exact tmux session[:window[.pane]],
a ticket (its name in `ackmux tickets`, or its URL), or HOST/TARGET on another host of the fleet.
`interrupt`, `resume` and `job run` take a HOST/TARGET too, if that host allows them.
`send`, `read`, `wait`, `interrupt`, `stop`, `resume` and `rm` also take a,b,c, --all or --tag TAG.

Exit codes:
  0  delivered, or the command did its job
  1  failed or refused, and nothing arrived: safe to send again
  2  wrong usage, such as an unknown flag
  3  still pending, and ackmux will finish it: do not send again
  4  unknown: the message may have arrived, so look before you send again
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
    /// Print the result or error as one JSON value (one value per line for streams)
    #[arg(long, global = true, help_heading = "Global options")]
    json: bool,
    #[command(subcommand)]
    verb: Verb,
}

#[derive(Subcommand)]
enum Verb {
    /// Send a message to an agent, and wait for proof that it arrived
    Send(send::Args),
    /// Show a message's receipt: whether it arrived, and if not, why
    Status(status::Args),
    /// Cancel a message that has not been submitted yet
    Cancel(cancel::Args),
    /// Send a failed, cancelled or unknown message again
    Resend(resend::Args),
    /// List pending messages, and failures that you have not seen yet
    Queue(queue::Args),
    /// Send a message again and again, at an interval or by a cron line
    #[command(subcommand)]
    Schedule(schedule::Verb),
    /// List the agents in tmux
    #[command(visible_alias = "ls")]
    List(list::Args),
    /// Watch and control all agents in a live dashboard
    Top,
    /// Serve a web page for the phone and the desk, and print a link that pairs one device
    Web(web::Args),
    /// Print an agent's last reply, or its screen
    Read(read::Args),
    /// Print an agent's conversation: prompts, replies and tool calls
    Log(log::Args),
    /// Find words in the agents' conversations
    Search(search::Args),
    /// Show tokens and their cost, by session, job, day or model
    Usage(usage::Args),
    /// Wait until an agent is idle, or in another state that you name
    Wait(wait::Args),
    /// Show an agent's state, the evidence for that state, and why messages wait
    Explain(TargetArgs),
    /// Answer an agent's dialog by choosing an option
    Answer(answer::Args),
    /// Interrupt an agent's running turn
    Interrupt(targets::Targets),
    /// Press Enter on the text that is already in an agent's input box
    Submit(TargetArgs),
    /// Start an agent in a new tmux session, window or split
    #[command(visible_alias = "new")]
    Spawn(spawn::Args),
    /// Give a name to an agent that is already running
    Adopt(adopt::Args),
    /// Go to an agent's pane, from inside or outside tmux
    Attach(attach::Args),
    /// Stop an agent and its processes; keep its conversation, queue and worktree
    #[command(visible_alias = "kill")]
    Stop(stop::Args),
    /// Restart a named session's agent, and continue its conversation
    Resume(resume::Args),
    /// Give a session another name
    Rename(rename::Args),
    /// Remove a named session, and its worktree if no work would be lost
    Rm(rm::Args),
    /// Add tags to a session, so that --tag selects it
    Tag(tag::Args),
    /// Never let the health checks stop, interrupt or restart a session
    Protect(protect::Args),
    /// Show a project's .ackmux.toml, and let it take effect
    Trust(trust::Args),
    /// Start the agents that the project's .ackmux.toml describes; safe to run again
    #[command(after_help = team::EXIT_CODES)]
    Up(team::UpArgs),
    /// Stop the project's agents; keep their conversations, queues and worktrees
    Down(team::DownArgs),
    /// Print the folder in which an agent works
    Path(path::Args),
    /// Show a session's own work: its commits, uncommitted changes and new files
    Diff(diff::Args),
    /// Check a session's work and merge it; a conflict or a failed check goes back to the agent
    Merge(merge::Args),
    /// Push a session's branch, open a pull request, and print its address
    Pr(pr::Args),
    /// List the sessions whose work is merged or empty, and remove them with --yes
    Prune(prune::Args),
    /// Find out why an agent shows no progress
    Triage(triage::Args),
    /// Delegate work to an agent, and be told how the work ends
    #[command(subcommand)]
    Job(job::Verb),
    /// Ask a model whether a spec still matches the files that it depends on
    Drift(drift::Args),
    /// Let agents work on labelled GitHub issues
    #[command(subcommand)]
    Github(tracker::Verb<tracker::GithubFlags>),
    /// Let agents work on labelled issues of Gitea or Forgejo
    #[command(subcommand)]
    Gitea(tracker::Verb<tracker::GiteaFlags>),
    /// Let agents work on labelled GitLab issues
    #[command(subcommand)]
    Gitlab(tracker::Verb<tracker::GitlabFlags>),
    /// Show the tickets of GitHub, Gitea and GitLab, and each repository's last successful poll
    Tickets,
    /// Post a comment on the ticket that an agent works on
    Reply(reply::Args),
    /// Talk to agents from Telegram
    #[command(subcommand)]
    Telegram(chat::Telegram),
    /// Talk to agents from Slack
    #[command(subcommand)]
    Slack(chat::Slack),
    /// Talk to agents from iMessage, on macOS
    #[command(subcommand)]
    Imessage(chat::Imessage),
    /// Serve MCP on standard input and output, so that an agent can reach other agents
    Mcp,
    /// Print the event log
    Events(events::Args),
    /// Control the daemon, which normally starts by itself when needed
    #[command(subcommand)]
    Daemon(daemon::Verb),
    /// Check tmux, git, the agents, the settings, the store and the daemon
    Doctor,
    /// Show each setting, and where it comes from
    Config,
    /// List, show, draft and check the profiles, which describe agents to ackmux
    #[command(subcommand)]
    Profile(profile::Verb),
    /// Print a shell script that completes commands and session names
    Completions(completions::Args),
    /// Print the man page; read it with `ackmux man | man -l -`
    Man(man::Args),
    /// Run the daemon under systemd or launchd
    #[command(subcommand)]
    Service(service::Verb),
    /// Start the agent in a spawned session's pane
    #[command(hide = true)]
    Launch { recipe: PathBuf },
    /// Highlight source code for the web page, as the daemon's child
    #[command(hide = true)]
    Highlighter,
}

#[derive(clap::Args)]
struct TargetArgs {
    /// A name from `ackmux list`, a pane id such as %3, session[:window[.pane]], or HOST/TARGET on
    /// another host (except for adopt, submit and triage)
    target: String,
    /// Use this profile instead of detecting the agent
    #[arg(long, value_name = "PROFILE")]
    agent: Option<String>,
}

/// What every verb needs: the daemon's client, the tmux server and the output format.
struct Ctx {
    client: Client,
    /// The tmux server's socket.
    socket: PathBuf,
    out: Output,
}

impl Ctx {
    fn target(&self, target: String, agent: Option<String>) -> Target {
        let socket = self.socket.clone();
        Target { socket, target, agent, folder: current_folder() }
    }

    /// Records that the person who runs this command has seen a turn's end.
    async fn mark_read(&self, turn: ReadTurn) {
        // If this call fails, the session only stays marked as finished.
        let _ =
            self.client.call(&MarkRead { turn, caller: Some(tmux_env::caller_process()) }).await;
    }

    /// Runs a long operation while a spinner shows `activity`. Ctrl-C ends only the wait, and the
    /// daemon finishes the work.
    async fn call_with_spinner<O: Op>(&self, op: &O, activity: &str) -> Result<O::Reply> {
        let (spinner, mut interrupts) = (self.out.spinner(), follow::interrupts());
        spinner.say(activity);
        tokio::select! {
            answer = self.client.call(op) => answer,
            _ = interrupts.recv() => Err(ErrorKind::Timeout.because(format!("the daemon is still {activity}")).hint("`ackmux events` shows the outcome")),
        }
    }
}

impl TargetArgs {
    fn on(self, ctx: &Ctx) -> Target {
        ctx.target(self.target, self.agent)
    }
}

/// Parses one of an enum's words, and lists them in the help.
fn one_of<T>() -> impl TypedValueParser<Value = T>
where
    T: strum::VariantNames
        + std::str::FromStr<Err = strum::ParseError>
        + Clone
        + Send
        + Sync
        + 'static,
{
    PossibleValuesParser::new(T::VARIANTS).try_map(|word| word.to_lowercase().parse())
}

/// Returns a folder from the command line as an absolute path, or without one the current folder.
fn absolute_folder(path: Option<&Path>) -> Result<PathBuf> {
    std::path::absolute(path.unwrap_or(".".as_ref()))
        .map_err(|error| ErrorKind::Usage.because(format!("cannot resolve the folder: {error}")))
}

pub fn main() -> ExitCode {
    completions::complete_if_asked();
    let cli = match Cli::try_parse() {
        Ok(cli) => cli,
        Err(error) => return parse_error::report(error).into(),
    };
    let out = Output { json: cli.json };
    let mut runtime = match cli.verb {
        Verb::Launch { recipe } => {
            let Err(error) = crate::process::launch(&recipe);
            return out.error(ErrorKind::Start.because(error.to_string())).into();
        }
        Verb::Highlighter => {
            let served = crate::markup::serve_highlight_requests();
            return if served.is_ok() { Exit::Done } else { Exit::Failed }.into();
        }
        Verb::Daemon(daemon::Verb::Serve { .. }) => {
            let mut builder = tokio::runtime::Builder::new_multi_thread();
            // More threads would only wait for the store, and each thread costs memory.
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

async fn run(cli: Cli, out: Output) -> Result<Exit> {
    let socket = tmux_env::socket(cli.socket_name.as_deref(), cli.socket_path.as_deref());
    match cli.verb {
        Verb::Doctor => return Ok(doctor::run(&socket, out).await),
        Verb::Completions(args) => return completions::run(args),
        Verb::Man(args) => return man::run(args),
        _ => {}
    }
    let home = Home::open()?;
    let client = Client::new(home.clone(), &socket).on_first_handshake(daemon::report_problems);
    let ctx = Ctx { client, socket, out };
    match cli.verb {
        Verb::Send(args) => send::run(&ctx, args).await,
        Verb::Status(args) => status::run(&ctx, args).await,
        Verb::Cancel(args) => cancel::run(&ctx, args).await,
        Verb::Resend(args) => resend::run(&ctx, args).await,
        Verb::Queue(args) => queue::run(&ctx, args).await,
        Verb::List(args) => list::run(&ctx, args).await,
        Verb::Read(args) => read::run(&ctx, args).await,
        Verb::Log(args) => log::run(&ctx, args).await,
        Verb::Search(args) => search::run(&ctx, args).await,
        Verb::Usage(args) => usage::run(&ctx, args).await,
        Verb::Schedule(verb) => schedule::run(&ctx, verb).await,
        Verb::Tag(args) => tag::run(&ctx, args).await,
        Verb::Wait(args) => wait::run(&ctx, args).await,
        Verb::Explain(args) => explain::run(&ctx, args).await,
        Verb::Answer(args) => answer::run(&ctx, args).await,
        Verb::Interrupt(args) => interrupt::run(&ctx, args).await,
        Verb::Submit(args) => submit::run(&ctx, args).await,
        Verb::Spawn(args) => spawn::run(&ctx, args).await,
        Verb::Adopt(args) => adopt::run(&ctx, args).await,
        Verb::Stop(args) => stop::run(&ctx, args).await,
        Verb::Resume(args) => resume::run(&ctx, args).await,
        Verb::Rename(args) => rename::run(&ctx, args).await,
        Verb::Rm(args) => rm::run(&ctx, args).await,
        Verb::Protect(args) => protect::run(&ctx, args).await,
        Verb::Trust(args) => trust::run(&ctx, args).await,
        Verb::Up(args) => team::up(&ctx, args).await,
        Verb::Down(args) => team::down(&ctx, args).await,
        Verb::Path(args) => path::run(&ctx, args).await,
        Verb::Diff(args) => diff::run(&ctx, args).await,
        Verb::Merge(args) => merge::run(&ctx, args).await,
        Verb::Pr(args) => pr::run(&ctx, args).await,
        Verb::Prune(args) => prune::run(&ctx, args).await,
        Verb::Triage(args) => triage::run(&ctx, args).await,
        Verb::Attach(args) => attach::run(&ctx, &home, args).await,
        Verb::Service(verb) => service::run(&ctx, &home, verb),
        Verb::Github(verb) => tracker::run(&ctx, &home, TrackerKind::Github, verb).await,
        Verb::Gitea(verb) => tracker::run(&ctx, &home, TrackerKind::Gitea, verb).await,
        Verb::Gitlab(verb) => tracker::run(&ctx, &home, TrackerKind::Gitlab, verb).await,
        Verb::Tickets => tickets::run(&ctx).await,
        Verb::Job(verb) => job::run(&ctx, verb).await,
        Verb::Drift(args) => drift::run(&ctx, args).await,
        Verb::Telegram(verb) => chat::telegram(&ctx, &home, verb).await,
        Verb::Slack(verb) => chat::slack(&ctx, &home, verb).await,
        Verb::Imessage(verb) => chat::imessage(&ctx, &home, verb).await,
        Verb::Reply(args) => reply::run(&ctx, args).await,
        Verb::Events(args) => events::run(&ctx, args).await,
        Verb::Daemon(verb) => daemon::run(&ctx, home, verb).await,
        Verb::Config => config::run(&ctx, &home),
        Verb::Profile(verb) => profile::run(&ctx, &home, verb).await,
        Verb::Web(args) => web::run(&ctx, args).await,
        Verb::Top => attach::run_dashboard(&ctx, &home).await,
        Verb::Mcp => {
            let socket_is_named = cli.socket_name.is_some() || cli.socket_path.is_some();
            crate::mcp::serve(ctx.client.for_agent(), ctx.socket, socket_is_named, home)
                .await
                .map(|()| Exit::Done)
        }
        Verb::Doctor
        | Verb::Completions(_)
        | Verb::Man(_)
        | Verb::Launch { .. }
        | Verb::Highlighter => {
            unreachable!("they run even where the home cannot be opened")
        }
    }
}
