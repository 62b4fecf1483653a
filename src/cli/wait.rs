//! `ackmux wait`: waits until an agent reaches a state.

use std::time::Duration;

use futures_util::stream::{FuturesOrdered, FuturesUnordered};
use futures_util::{Stream, StreamExt};

use super::deadline::Deadline;
use super::exit::Exit;
use super::follow::{REFRESH, duration};
use super::output::{Spinner, line, note};
use super::targets::{Selected, Targets, report_each};
use super::{Ctx, one_of};
use crate::api::{SessionInfo, SessionRef, Wait, Waited};
use crate::model::text::quoted;
use crate::model::{Error, ErrorKind, Result, SessionState};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    targets: Targets,
    /// With several targets, wait only for the first that reaches the state, and print that one
    #[arg(long)]
    any: bool,
    /// The states to wait for, separated by commas. `idle` also requires an empty queue
    #[arg(long, value_name = "STATE", value_delimiter = ',', default_value = "idle", ignore_case = true,
          value_parser = one_of::<SessionState>())]
    until: Vec<SessionState>,
    /// Give up after this long, with exit code 3 [default: no limit]
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    timeout: Option<Duration>,
}

pub async fn run(ctx: &Ctx, args: Args) -> Result<Exit> {
    let began = Deadline::after(args.timeout);
    let deadline =
        Deadline::start(ctx, args.timeout).await.map_err(|error| match began.left() {
            Some(Duration::ZERO) if error.kind == ErrorKind::Daemon => {
                Error { kind: ErrorKind::Timeout, ..error }
            }
            _ => error,
        })?;
    let selected = deadline.await_read(args.targets.select(ctx)).await?.not_empty()?;
    let wait = async |target: String, spinner: Option<&Spinner>| {
        let target = ctx.target(target, args.targets.agent.clone()).into();
        wait_for(ctx, target, &args.until, deadline, spinner).await
    };
    let print = |session: &SessionInfo| line(&describe_state(session));
    let session = match selected {
        Selected::One(target) => wait(target, Some(&ctx.out.spinner())).await?,
        Selected::Several(targets) => {
            let waits =
                targets.into_iter().map(async |target| (target.clone(), wait(target, None).await));
            if !args.any {
                return Ok(report_each(ctx, FuturesOrdered::from_iter(waits), print, |_| {
                    Exit::Done
                })
                .await);
            }
            first_reached(FuturesUnordered::from_iter(waits).map(|(_, result)| result)).await?
        }
    };
    ctx.out.show(&session, || print(&session));
    Ok(Exit::Done)
}

/// Returns the first session that reaches the state. An agent that exits leaves the others to wait for.
async fn first_reached(
    mut waits: impl Stream<Item = Result<SessionInfo>> + Unpin,
) -> Result<SessionInfo> {
    loop {
        match waits.next().await {
            Some(Err(error)) if error.kind == ErrorKind::NoAgent => note(&error.message),
            Some(Err(error)) if error.kind == ErrorKind::Timeout => {
                return Err(Error {
                    message: format!("no agent has reached the state; {error}"),
                    ..error
                });
            }
            Some(result) => return result,
            None => return Err(ErrorKind::NoAgent.because("all of the agents have exited")),
        }
    }
}

async fn wait_for(
    ctx: &Ctx,
    mut target: SessionRef,
    until: &[SessionState],
    deadline: Deadline,
    spinner: Option<&Spinner>,
) -> Result<SessionInfo> {
    let wanted = until.iter().map(ToString::to_string).collect::<Vec<_>>().join(" or ");
    loop {
        let left = deadline.left().unwrap_or(REFRESH);
        let request = Wait { target, until: until.to_vec(), hold: left.min(REFRESH) };
        let Waited { session, reached } = deadline.await_read(ctx.client.call(&request)).await?;
        target = SessionRef::Session(session.id);
        let state = describe_state(&session);
        if reached {
            return Ok(session);
        } else if session.state == SessionState::Exited {
            return Err(ErrorKind::NoAgent
                .because(format!("{} exited before it was {wanted}", session.name)));
        } else if left.is_zero() {
            return Err(ErrorKind::Timeout
                .because(format!("timed out waiting until {wanted}: {state}"))
                .hint(format!("`ackmux explain {}` says why", quoted(&session.name))));
        }
        spinner.iter().for_each(|spinner| spinner.say(&format!("waiting until {wanted}: {state}")));
    }
}

fn describe_state(session: &SessionInfo) -> String {
    let mut text =
        format!("{} is {}", session.name, session.staleness().unwrap_or(session.state.to_string()));
    if let Some(dialog) = &session.dialog {
        text += &format!(", asking {:?}", dialog.question);
    }
    if session.queued > 0 {
        text += &format!(", with {} queued", session.queued);
    }
    text
}
