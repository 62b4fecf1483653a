//! `ackmux interrupt`: interrupts an agent's running turn.

use super::exit::Exit;
use super::output::line;
use super::{Ctx, TargetArgs};
use crate::api::{Interrupt, Interrupted};
use crate::model::Result;

pub async fn run(ctx: &Ctx, target: TargetArgs) -> Result<Exit> {
    let result: Interrupted = ctx.client.call(&Interrupt(target.on(ctx).into())).await?;
    ctx.out.show(&result, || match result.interrupted {
        true => line(&format!("interrupted {}", result.session)),
        false => line(&format!("{} is idle: there is no turn to interrupt", result.session)),
    });
    Ok(Exit::Done)
}
