//! `ackmux protect`: exempts a session from the health checks' actions.

use serde_json::json;

use super::Ctx;
use super::exit::Exit;
use super::output::line;
use crate::api::{Protect, current_folder};
use crate::model::Result;

#[derive(clap::Args)]
pub struct Args {
    /// The name of a session that was spawned or adopted
    name: String,
    /// Remove the protection
    #[arg(long)]
    off: bool,
}

pub async fn run(ctx: &Ctx, Args { name, off }: Args) -> Result<Exit> {
    ctx.client.call(&Protect { name: name.clone(), folder: current_folder(), on: !off }).await?;
    let outcome = if off { "is no longer protected" } else { "is protected" };
    ctx.out
        .show(&json!({"session": name, "protected": !off}), || line(&format!("{name} {outcome}")));
    Ok(Exit::Done)
}
