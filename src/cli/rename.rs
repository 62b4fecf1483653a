//! `ackmux rename`: gives a session another name.

use super::Ctx;
use super::exit::Exit;
use super::output::line;
use crate::api::Rename;
use crate::model::Result;

#[derive(clap::Args)]
pub struct Args {
    /// A name from `ackmux list`, a pane id such as %3, or session[:window[.pane]]
    target: String,
    /// The new name
    name: String,
}

pub async fn run(ctx: &Ctx, Args { target, name }: Args) -> Result<Exit> {
    let request = Rename { target: ctx.target(target.clone(), None), name };
    let session = ctx.client.call(&request).await?;
    ctx.out.show(&session, || line(&format!("renamed {target} to {}", session.name)));
    Ok(Exit::Done)
}
