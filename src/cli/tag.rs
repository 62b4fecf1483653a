//! `ackmux tag`: adds tags to sessions, or removes them.

use super::Ctx;
use super::exit::Exit;
use super::output::line;
use super::targets::SelectionFlags;
use crate::api::SessionInfo;
use crate::api::selection::{SessionFilter, SetTags};
use crate::model::Result;

#[derive(clap::Args)]
pub struct Args {
    /// A name from `ackmux list`, or a pane id such as %3. Separate several targets with commas
    target: String,
    /// Words of letters, digits and the characters -_.:/ [default: print the session's tags]
    #[arg(value_name = "TAG", value_delimiter = ',')]
    tags: Vec<String>,
    /// Remove the tags
    #[arg(long, requires = "tags")]
    remove: bool,
}

pub async fn run(ctx: &Ctx, Args { target, tags, remove }: Args) -> Result<Exit> {
    let (add, remove) = if remove { (Vec::new(), tags) } else { (tags, Vec::new()) };
    let call = async |target| {
        let target = ctx.target(target, None);
        ctx.client.call(&SetTags { target, add: add.clone(), remove: remove.clone() }).await
    };
    let print = |session: &SessionInfo| match session.tags.join(", ") {
        tags if tags.is_empty() => line(&format!("{} has no tags", session.name)),
        tags => line(&format!("{} is tagged {tags}", session.name)),
    };
    let selected =
        SelectionFlags::default().select(ctx, Some(&target), SessionFilter::Running).await?;
    selected.run(ctx, call, print, |_| Exit::Done).await
}
