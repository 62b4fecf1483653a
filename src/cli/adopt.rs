//! `ackmux adopt`: gives a name to an agent that is already running.

use super::exit::Exit;
use super::output::line;
use super::{Ctx, TargetArgs};
use crate::api::{Adopt, SessionInfo};
use crate::model::Result;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    target: TargetArgs,
    /// The name to give the session
    #[arg(long, allow_hyphen_values = true)]
    name: String,
    /// Never let the health checks stop, interrupt or restart this session
    #[arg(long)]
    protect: bool,
}

pub async fn run(ctx: &Ctx, Args { target, name, protect }: Args) -> Result<Exit> {
    let session: SessionInfo =
        ctx.client.call(&Adopt { target: target.on(ctx), name, protect }).await?;
    ctx.out.show(&session, || {
        line(&format!("adopted the {} in {} as {}", session.agent, session.pane, session.name))
    });
    Ok(Exit::Done)
}
