use super::exit::Exit;
use super::output::line;
use super::{Ctx, TargetArgs};
use crate::api::{Interrupted, route};
use crate::model::Result;

pub async fn run(ctx: &Ctx, target: TargetArgs) -> Result<Exit> {
    let result: Interrupted = ctx.client.call_once(route::INTERRUPT, &target.on(ctx)).await?;
    ctx.out.show(&result, || match result.interrupted {
        true => line(&format!("interrupted {}", result.session)),
        false => line(&format!("{} is idle: there is no turn to interrupt", result.session)),
    });
    Ok(Exit::Done)
}
