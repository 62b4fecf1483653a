//! `ackmux daemon`: starts, stops, reloads and runs the daemon.

use std::time::Duration;

use serde_json::json;

use super::Ctx;
use super::exit::Exit;
use super::output::{Output, age, hint, line, note};
use crate::api::{Client, DaemonInfo, ListSessions, Reload};
use crate::config::{Config, Home};
use crate::daemon::{Daemon, Supervisor};
use crate::model::{ErrorKind, Result};

/// How long every command reports that the store was lost. After that, only `doctor` reports the
/// loss.
const REPORT_LOST_STORE: jiff::SignedDuration = jiff::SignedDuration::from_mins(10);

#[derive(clap::Subcommand)]
pub enum Verb {
    /// Start the daemon, unless it is already running
    Start,
    /// Stop the daemon. Queued messages stay stored, and are delivered after the next start
    Stop,
    /// Show whether the daemon is running; exit 1 if it is not
    Status,
    /// Reload the settings and profiles; if they have an error, the old ones stay in use
    Reload,
    /// Run the daemon and its supervisor in the foreground, logging to standard error
    Run {
        /// For a service manager: replace a running daemon, and log to the usual file
        #[arg(long)]
        service: bool,
        /// Leave the terminal's session, log to a file, and tell the parent whether the start
        /// worked
        #[arg(long, hide = true)]
        detach: bool,
        /// Exit with 0 after giving up, since launchd restarts a program after any other exit
        #[arg(long, hide = true, requires = "service")]
        launchd: bool,
    },
    /// Run the daemon itself, as the supervisor's child
    #[command(hide = true)]
    Serve {
        #[arg(long)]
        log_to_file: bool,
        #[arg(long)]
        after: Option<String>,
    },
}

pub async fn run(ctx: &Ctx, home: Home, verb: Verb) -> Result<Exit> {
    let client = &ctx.client;
    match verb {
        Verb::Start => {
            let daemon = client.ensure_daemon().await?;
            discover_agents(ctx, &home).await;
            show(ctx, Some(&daemon));
        }
        Verb::Status => {
            let daemon = client.daemon().await?;
            daemon.iter().for_each(report_problems);
            show(ctx, daemon.as_ref());
            return Ok(if daemon.is_some() { Exit::Done } else { Exit::Failed });
        }
        Verb::Stop => {
            let stopped = stop(client, &home).await?;
            if let Err(error) = crate::store::consolidate(&home.store_file()) {
                note(&format!("copy store.db only together with store.db-wal, since {error}"));
            }
            let outcome =
                if stopped { "the daemon has stopped" } else { "the daemon was not running" };
            ctx.out.show(&json!({"running": false, "stopped": stopped}), || line(outcome));
        }
        Verb::Reload => {
            // `ctx.client` would report a broken file on connecting, and the reload would report it
            // again.
            Client::new(home.clone(), &ctx.socket).call(&Reload).await?;
            discover_agents(ctx, &home).await;
            ctx.out.show(&json!({"reloaded": true}), || line("the settings were read again"));
        }
        Verb::Run { detach: true, .. } => return Ok(detached(ctx, &home).await),
        Verb::Run { service, launchd, .. } => match foreground(ctx, &home, service).await {
            Err(error) if launchd => _ = ctx.out.error(error),
            result => result?,
        },
        Verb::Serve { log_to_file, after } => {
            match Daemon::start(home, ctx.socket.clone(), log_to_file, after.as_deref()) {
                Err(error) => return Ok(Output { json: true }.error(error)),
                Ok(None) => {}
                Ok(Some(daemon)) => {
                    line("");
                    daemon.serve().await.inspect_err(|error| tracing::error!("{error}"))?;
                }
            }
        }
    }
    Ok(Exit::Done)
}

/// Stops the daemon, and returns false if none was running. The supervisor is stopped first,
/// because it would otherwise start a new daemon.
async fn stop(client: &Client, home: &Home) -> Result<bool> {
    if Supervisor::stop(home).await {
        return Ok(true);
    }
    match client.daemon().await? {
        Some(daemon) => client.stop(&daemon).await.map(|()| true),
        None => Ok(false),
    }
}

/// Makes the daemon find the agents on this tmux server, so that `notify_on` covers them.
async fn discover_agents(ctx: &Ctx, home: &Home) {
    if Config::load(home).is_ok_and(|config| !config.notify_on.is_empty()) {
        // An error is ignored here, because `list` and `doctor` report it.
        let _ = ctx.client.call(&ListSessions { socket: ctx.socket.clone(), all: false }).await;
    }
}

async fn foreground(ctx: &Ctx, home: &Home, service: bool) -> Result<()> {
    // Any command may start a new daemon between `stop` and `claim`, so a service tries again.
    for _ in 0..if service { 5 } else { 1 } {
        if service {
            stop(&ctx.client, home).await?;
        }
        if let Some(supervisor) = Supervisor::claim(home, &ctx.socket, service)?
            && supervisor.run(|| ()).await?
        {
            return Ok(());
        }
    }
    Err(ErrorKind::Refused
        .because("a daemon is already running for this ACKMUX_HOME")
        .hint("`ackmux daemon stop` stops that daemon"))
}

/// Runs the supervisor in the background process that `api::launch` starts.
async fn detached(ctx: &Ctx, home: &Home) -> Exit {
    // `setsid` fails only for a process group leader, and a client's child is never a leader.
    let _ = rustix::process::setsid();
    let supervise = async {
        match Supervisor::claim(home, &ctx.socket, true)? {
            Some(supervisor) => supervisor.run(|| line("")).await,
            None => Ok(false),
        }
    };
    match supervise.await {
        Err(error) => return Output { json: true }.error(error),
        // The lock's holder is starting or stopping. Pause, so that the client does not retry in a
        // tight loop.
        Ok(false) => tokio::time::sleep(Duration::from_millis(20)).await,
        Ok(true) => {}
    }
    Exit::Done
}

/// Prints the daemon's problems on standard error, since they may affect any command's result.
pub fn report_problems(daemon: &DaemonInfo) {
    let is_new = daemon.started_at.duration_until(jiff::Timestamp::now()) < REPORT_LOST_STORE;
    let lost = daemon.store_lost.as_ref().filter(|_| is_new);
    for problem in daemon.settings_error.iter().chain(&daemon.store_error).chain(lost) {
        note(&problem.message);
        problem.hints.iter().for_each(|text| hint(text));
    }
}

fn show(ctx: &Ctx, daemon: Option<&DaemonInfo>) {
    let mut value =
        daemon.map_or_else(|| json!({"pid": null, "supervisor_pid": null}), |info| json!(info));
    value["running"] = daemon.is_some().into();
    ctx.out.show(&value, || line(&daemon.map_or("the daemon is not running".to_owned(), describe)));
}

pub fn describe(info: &DaemonInfo) -> String {
    let DaemonInfo { version, pid, .. } = info;
    let http = info.http.map(|address| format!(", serving http://{address}")).unwrap_or_default();
    let page =
        info.web.as_ref().map(|url| format!(", with the web page at {url}")).unwrap_or_default();
    format!(
        "the daemon is running: version {version}, pid {pid}, up for {}{http}{page}",
        age(info.started_at)
    )
}
