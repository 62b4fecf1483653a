//! `ackmux read`: prints an agent's last reply or its screen.

use super::exit::Exit;
use super::output::line;
use super::{Ctx, TargetArgs};
use crate::api::{Read, Text};
use crate::model::Result;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    target: TargetArgs,
    /// Print what the pane shows, instead of the last reply
    #[arg(long)]
    screen: bool,
}

pub async fn run(ctx: &Ctx, Args { target, screen }: Args) -> Result<Exit> {
    let target = target.on(ctx).into();
    let text: Text = ctx.client.call(&Read { target, screen }).await?;
    ctx.out.show(&text, || line(&text.text));
    Ok(Exit::Done)
}
