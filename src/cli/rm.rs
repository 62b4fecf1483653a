//! `ackmux rm`: removes a named session and its worktree.

use super::Ctx;
use super::exit::Exit;
use super::output::{folder, line, note};
use super::targets::SelectionFlags;
use crate::api::selection::SessionFilter;
use crate::api::{Remove, current_folder};
use crate::model::{RemoveOptions, Removed, Result};

#[derive(clap::Args)]
pub struct Args {
    /// The name of a session that was spawned or adopted. Separate several names with commas
    #[arg(required_unless_present_any = ["all", "tags"], conflicts_with_all = ["all", "tags"])]
    name: Option<String>,
    /// Every spawned or adopted session on this tmux server, running or not, except an agent that
    /// runs this command
    #[arg(long)]
    all: bool,
    /// The same, but only the sessions with this tag. Repeat the flag for those with any of several
    #[arg(long = "tag", value_name = "TAG", value_delimiter = ',', conflicts_with = "all")]
    tags: Vec<String>,
    /// Stop the agent if it is running, and remove the worktree even if that destroys work
    #[arg(long)]
    force: bool,
    /// Keep the session's worktree
    #[arg(long)]
    keep_worktree: bool,
}

pub async fn run(ctx: &Ctx, args: Args) -> Result<Exit> {
    let Args { name, all, tags, force, keep_worktree } = args;
    let selection = SelectionFlags { all, tags };
    let request = |name| Remove {
        name,
        folder: current_folder(),
        options: RemoveOptions { force, keep_worktree },
    };
    let selected = selection.select(ctx, name.as_deref(), SessionFilter::Named).await?;
    selected.run_long(ctx, "removing", request, print, |_| Exit::Done).await
}

pub fn print(removed: &Removed) {
    line(&match &removed.worktree {
        None => format!("removed {}", removed.session),
        Some(path) if removed.worktree_removed => {
            format!("removed {} and its worktree {}", removed.session, folder(path))
        }
        Some(path) => {
            format!(
                "removed {}; its worktree stays at {}, with its branch",
                removed.session,
                folder(path)
            )
        }
    });
    removed.branch.iter().for_each(|branch| line(&branch.to_string()));
    removed.discarded.iter().for_each(|work| note(&format!("--force has destroyed {work}")));
    if removed.failed > 0 {
        note(&format!("{} queued message(s) have failed (`ackmux queue`)", removed.failed));
    }
    removed.warnings.iter().for_each(|warning| note(warning));
}
