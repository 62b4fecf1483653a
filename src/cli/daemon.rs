use std::time::Duration;

use serde_json::json;

use super::Ctx;
use super::exit::Exit;
use super::output::{Output, age, line};
use crate::api::{DaemonInfo, route};
use crate::config::Home;
use crate::daemon::Daemon;
use crate::model::{ErrorKind, Result};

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
    /// Run it in the foreground, logging to standard error
    Run {
        /// Leave the terminal's session, log to a file, and tell the parent how the start went
        #[arg(long, hide = true)]
        detach: bool,
    },
}

pub async fn run(ctx: &Ctx, home: Home, verb: Verb) -> Result<Exit> {
    let client = &ctx.client;
    match verb {
        Verb::Start => show(ctx, Some(&client.ensure_daemon().await?)),
        Verb::Status => {
            let daemon = client.daemon().await?;
            show(ctx, daemon.as_ref());
            return Ok(if daemon.is_some() { Exit::Done } else { Exit::Failed });
        }
        Verb::Stop => {
            let daemon = client.daemon().await?;
            if let Some(daemon) = &daemon {
                client.stop(daemon).await?;
            }
            let words = if daemon.is_some() {
                "the daemon has stopped"
            } else {
                "the daemon was not running"
            };
            ctx.out.show(&json!({"running": false, "stopped": daemon.is_some()}), || line(words));
        }
        Verb::Reload => {
            client.call::<()>(route::RELOAD, &()).await?;
            ctx.out.show(&json!({"reloaded": true}), || line("the settings were read again"));
        }
        Verb::Run { detach: true } => return detached(home).await,
        Verb::Run { detach: false } => {
            let running = || {
                ErrorKind::Refused
                    .because("a daemon is already running for this ACKMUX_HOME")
                    .hint("`ackmux daemon stop` ends it")
            };
            Daemon::start(home, false)?.ok_or_else(running)?.serve().await?;
        }
    }
    Ok(Exit::Done)
}

/// The other half of `api::launch`.
async fn detached(home: Home) -> Result<Exit> {
    // It fails only for the leader of a process group, which a client's child never is.
    let _ = rustix::process::setsid();
    match Daemon::start(home, true) {
        Err(error) => return Ok(Output { json: true }.error(error)),
        // The daemon that has the lock is starting or stopping, so the client should not spin.
        Ok(None) => tokio::time::sleep(Duration::from_millis(20)).await,
        Ok(Some(daemon)) => {
            line("");
            daemon.serve().await.inspect_err(|error| tracing::error!("{error}"))?;
        }
    }
    Ok(Exit::Done)
}

fn show(ctx: &Ctx, daemon: Option<&DaemonInfo>) {
    let mut value =
        daemon.map_or_else(|| json!({"pid": null, "supervisor_pid": null}), |info| json!(info));
    value["running"] = daemon.is_some().into();
    ctx.out.show(&value, || line(&daemon.map_or("the daemon is not running".to_owned(), describe)));
}

pub fn describe(info: &DaemonInfo) -> String {
    let DaemonInfo { version, pid, .. } = info;
    format!("the daemon is running: version {version}, pid {pid}, up for {}", age(info.started_at))
}
