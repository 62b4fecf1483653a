//! `ackmux interrupt`: interrupts an agent's running turn.

use super::Ctx;
use super::exit::Exit;
use super::output::line;
use super::targets::Targets;
use crate::api::{Interrupt, Interrupted};
use crate::model::Result;

pub async fn run(ctx: &Ctx, targets: Targets) -> Result<Exit> {
    let interrupt = async |target| {
        ctx.client.call(&Interrupt(ctx.target(target, targets.agent.clone()).into())).await
    };
    let print = |result: &Interrupted| line(&result.headline());
    targets.select(ctx).await?.run(ctx, interrupt, print, |_| Exit::Done).await
}
