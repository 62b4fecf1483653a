use std::time::Duration;

use serde_json::json;

use super::Ctx;
use super::exit::Exit;
use super::output::{Output, age, hint, line, note};
use crate::api::{Client, DaemonInfo, ListSessions, Reload};
use crate::config::{Config, Home};
use crate::daemon::{Daemon, Supervisor};
use crate::model::{ErrorKind, Result};

/// For how long after the loss of a store every command mentions it. `doctor` goes on doing so.
const REPORT_LOST_STORE: jiff::SignedDuration = jiff::SignedDuration::from_mins(10);

#[derive(clap::Subcommand)]
pub enum Verb {
    /// Start it, unless it is running
    Start,
    /// Stop it. What is queued stays stored, and goes on when it next starts
    Stop,
    /// Show whether it is running; exits 1 if it is not
    Status,
    /// Read the settings and profiles again; on an error the old ones stay
    Reload,
    /// Run it in the foreground, under its supervisor, logging to standard error
    Run {
        /// Stop a daemon that is running already, and log to the usual file; for a service manager
        #[arg(long)]
        service: bool,
        /// Leave the terminal's session, log to a file, and tell the parent how the start went
        #[arg(long, hide = true)]
        detach: bool,
        /// Exit with 0 after giving up, since launchd starts it again after any other end
        #[arg(long, hide = true, requires = "service")]
        launchd: bool,
    },
    /// The supervisor's child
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
            introduce(ctx, &home).await;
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
            let words =
                if stopped { "the daemon has stopped" } else { "the daemon was not running" };
            ctx.out.show(&json!({"running": false, "stopped": stopped}), || line(words));
        }
        Verb::Reload => {
            // The usual client would report a broken file first, and the reload then once more.
            Client::new(home.clone(), &ctx.socket).call(&Reload).await?;
            introduce(ctx, &home).await;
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

/// Returns false if it was not running. The supervisor goes first, or it would start another.
async fn stop(client: &Client, home: &Home) -> Result<bool> {
    if Supervisor::stop(home).await {
        return Ok(true);
    }
    match client.daemon().await? {
        Some(daemon) => client.stop(&daemon).await.map(|()| true),
        None => Ok(false),
    }
}

/// Has the daemon find the agents on this tmux server, for the sake of `notify_on`.
async fn introduce(ctx: &Ctx, home: &Home) {
    if Config::load(home).is_ok_and(|config| !config.notify_on.is_empty()) {
        // Whatever keeps it from that, `list` and `doctor` tell.
        let _ = ctx.client.call(&ListSessions { socket: ctx.socket.clone(), all: false }).await;
    }
}

async fn foreground(ctx: &Ctx, home: &Home, service: bool) -> Result<()> {
    // Any command may start another in the moment between the two.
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
        .hint("`ackmux daemon stop` ends it"))
}

/// The other half of `api::launch`.
async fn detached(ctx: &Ctx, home: &Home) -> Exit {
    // It fails only for the leader of a process group, which a client's child never is.
    let _ = rustix::process::setsid();
    let supervise = async {
        match Supervisor::claim(home, &ctx.socket, true)? {
            Some(supervisor) => supervisor.run(|| line("")).await,
            None => Ok(false),
        }
    };
    match supervise.await {
        Err(error) => return Output { json: true }.error(error),
        // Whoever has the lock is starting or stopping, so the client should not spin.
        Ok(false) => tokio::time::sleep(Duration::from_millis(20)).await,
        Ok(true) => {}
    }
    Exit::Done
}

/// Says on standard error what is wrong with the daemon, since it may change any command's result.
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
    format!(
        "the daemon is running: version {version}, pid {pid}, up for {}{http}",
        age(info.started_at)
    )
}
