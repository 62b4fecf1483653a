//! `ackmux wait`: waits until an agent reaches a state.

use std::time::Duration;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use strum::VariantNames;

use super::deadline::Deadline;
use super::exit::Exit;
use super::follow::{REFRESH, duration};
use super::output::line;
use super::{Ctx, TargetArgs};
use crate::api::{SessionInfo, SessionRef, Wait, Waited};
use crate::model::text::quoted;
use crate::model::{Error, ErrorKind, Result, SessionState};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    target: TargetArgs,
    /// The states to wait for, separated by commas. `idle` also requires an empty queue
    #[arg(long, value_name = "STATE", value_delimiter = ',', default_value = "idle", ignore_case = true,
          value_parser = PossibleValuesParser::new(SessionState::VARIANTS).try_map(|s| s.to_lowercase().parse::<SessionState>()))]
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
    let mut target = SessionRef::Target(args.target.on(ctx));
    let wanted = args.until.iter().map(ToString::to_string).collect::<Vec<_>>().join(" or ");
    let spinner = ctx.out.spinner();
    loop {
        let left = deadline.left().unwrap_or(REFRESH);
        let request = Wait { target, until: args.until.clone(), hold: left.min(REFRESH) };
        let Waited { session, reached } = deadline.await_read(ctx.client.call(&request)).await?;
        target = SessionRef::Session(session.id);
        let state = describe_state(&session);
        if reached {
            drop(spinner);
            ctx.out.show(&session, || line(&state));
            return Ok(Exit::Done);
        } else if session.state == SessionState::Exited {
            return Err(ErrorKind::NoAgent
                .because(format!("{} exited before it was {wanted}", session.name)));
        } else if left.is_zero() {
            return Err(ErrorKind::Timeout
                .because(format!("timed out waiting until {wanted}: {state}"))
                .hint(format!("`ackmux explain {}` says why", quoted(&session.name))));
        }
        spinner.say(&format!("waiting until {wanted}: {state}"));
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
