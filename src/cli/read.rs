//! `ackmux read`: prints an agent's last reply or its screen.

use super::Ctx;
use super::exit::Exit;
use super::output::line;
use super::targets::{Selected, Targets};
use crate::api::{Read, ReadTurn, SessionRef, Text};
use crate::model::Result;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    targets: Targets,
    /// Print what the pane shows, instead of the last reply
    #[arg(long)]
    screen: bool,
}

pub async fn run(ctx: &Ctx, Args { targets, screen }: Args) -> Result<Exit> {
    let selected = targets.select(ctx).await?.not_empty()?;
    let is_several = matches!(selected, Selected::Several(_));
    let read = async |target| {
        let target = SessionRef::from(ctx.target(target, targets.agent.clone()));
        let text = ctx.client.call(&Read { target: target.clone(), screen }).await?;
        ctx.mark_read(ReadTurn::LastOf(target)).await;
        Ok(text)
    };
    let print = |text: &Text| {
        if is_several {
            line(&format!("==> {} <==", text.session));
        }
        line(&text.text);
    };
    selected.run(ctx, read, print, |_| Exit::Done).await
}
