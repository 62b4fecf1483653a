//! `ackmux diff`: shows a session's own work.

use std::os::unix::process::ExitStatusExt;

use super::exit::Exit;
use super::{Ctx, follow};
use crate::api::review::{FindWorktree, ShowDiff};
use crate::git::Git;
use crate::model::{Environment, Result};

#[derive(clap::Args)]
pub struct Args {
    /// The name of a session that has a worktree
    name: String,
    /// Show only the files, and how many lines of each have changed
    #[arg(long)]
    stat: bool,
    /// Show only these files or folders, given from the top of the worktree
    #[arg(value_name = "PATH")]
    paths: Vec<String>,
}

pub async fn run(ctx: &Ctx, Args { name, stat, paths }: Args) -> Result<Exit> {
    let target = ctx.target(name, None);
    if ctx.out.json {
        ctx.out.show(&ctx.client.call(&ShowDiff { target, stat, paths }).await?, || ());
        return Ok(Exit::Done);
    }
    // Git runs here and not in the daemon, because its pager needs this terminal.
    let worktree = ctx.client.call(&FindWorktree(target)).await?;
    let diff = Git::new(Environment::current()).diff(&worktree).await?;
    // Ctrl-C is meant for the pager, and this process must stay to delete its copy of the index.
    let _interrupts = follow::interrupts();
    let status = diff.show(if stat { &["--stat"] } else { &[] }, &paths).await?;
    // Git gets SIGPIPE if the reader quits early, as `head` or a pager does.
    let reader_quit = status.signal() == Some(rustix::process::Signal::PIPE.as_raw());
    Ok(if status.success() || reader_quit { Exit::Done } else { Exit::Failed })
}
