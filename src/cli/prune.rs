//! `ackmux prune`: lists and removes the sessions whose work is merged or empty.

use super::exit::Exit;
use super::output::{Output, folder, hint, note, stderr_line, table};
use super::{Ctx, rm};
use crate::api::review::Prune;
use crate::model::{Error, Prunable, Result};

#[derive(clap::Args)]
pub struct Args {
    /// Consider only these sessions [default: all that have a worktree, in any repository]
    name: Vec<String>,
    /// Stop and remove the sessions, with their worktrees and branches. Without this, they are only
    /// listed
    #[arg(short, long)]
    yes: bool,
}

pub async fn run(ctx: &Ctx, Args { name: names, yes }: Args) -> Result<Exit> {
    let targets = names.iter().map(|name| ctx.target(name.clone(), None)).collect();
    let found =
        ctx.call_with_spinner(&Prune { targets, remove: yes }, "looking at the worktrees").await?;
    let left_out = names.len().saturating_sub(found.len());
    ctx.out.show(&found, || {
        if found.is_empty() {
            stderr_line("no idle or exited session has a worktree whose work is merged or empty");
        } else if yes {
            found.iter().for_each(print_removal);
        } else {
            let row = |one: &Prunable| {
                [one.session.clone(), one.reason.to_string(), one.state.to_string(), one.branch.clone(), folder(&one.worktree)]
            };
            table(["NAME", "WORK", "STATE", "BRANCH", "FOLDER"], found.iter().map(row));
            hint("add --yes to remove these sessions, with their worktrees and branches");
        }
        if left_out > 0 {
            note(&format!("{left_out} of the sessions that you named are busy or protected, or have work that is not merged"));
        }
    });
    let has_failed = yes && (left_out > 0 || found.iter().any(|one| one.error.is_some()));
    Ok(if has_failed { Exit::Failed } else { Exit::Done })
}

fn print_removal(one: &Prunable) {
    one.removed.iter().for_each(rm::print);
    if let Some(error) = one.error.clone() {
        Output { json: false }
            .error(Error { message: format!("{}: {error}", one.session), ..error });
    }
}
