//! `ackmux submit`: presses Enter on the text in an agent's input box.

use super::exit::Exit;
use super::output::line;
use super::{Ctx, TargetArgs};
use crate::api::{Submit, Submitted};
use crate::model::Result;

pub async fn run(ctx: &Ctx, target: TargetArgs) -> Result<Exit> {
    let result: Submitted = ctx.client.call(&Submit(target.on(ctx))).await?;
    ctx.out.show(&result, || match result.submitted {
        true => line(&format!("submitted the text in the box of {}", result.session)),
        false => {
            line(&format!("Enter went to {}, but its input box still holds text", result.session))
        }
    });
    Ok(if result.submitted { Exit::Done } else { Exit::Unknown })
}
