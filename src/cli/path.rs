//! `ackmux path`: prints the folder in which an agent works.

use super::Ctx;
use super::exit::Exit;
use super::output::line;
use crate::api::review::ShowPath;
use crate::model::Result;

#[derive(clap::Args)]
#[command(after_help = "To go there:  cd \"$(ackmux path NAME)\"")]
pub struct Args {
    /// A name from `ackmux list`, or a pane id such as %3
    name: String,
}

pub async fn run(ctx: &Ctx, Args { name }: Args) -> Result<Exit> {
    let path = ctx.client.call(&ShowPath(ctx.target(name, None))).await?;
    ctx.out.show(&path, || line(&path.folder.to_string_lossy()));
    Ok(Exit::Done)
}
