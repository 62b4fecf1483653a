//! `ackmux trust`: shows a project's file, and lets it take effect.

use std::io::{self, IsTerminal};
use std::path::PathBuf;

use super::exit::Exit;
use super::output::{folder, line, stderr_line};
use super::{Ctx, absolute_folder};
use crate::api::projects::{RevokeTrust, ShowProject, TrustProject};
use crate::model::text::with_invisible_shown;
use crate::model::{ErrorKind, Result};

#[derive(clap::Args)]
pub struct Args {
    /// Any folder inside the project [default: the current folder]
    #[arg(value_name = "DIR")]
    folder: Option<PathBuf>,
    /// Do not ask. Without a terminal, the command never asks
    #[arg(short, long)]
    yes: bool,
    /// Withdraw the trust, so that the file has no effect
    #[arg(long, conflicts_with = "yes")]
    revoke: bool,
}

pub async fn run(ctx: &Ctx, args: Args) -> Result<Exit> {
    let project = absolute_folder(args.folder.as_deref())?;
    if args.revoke {
        let reply = ctx.client.call(&RevokeTrust { folder: project }).await?;
        ctx.out.show(&reply, || {
            line(if reply.revoked {
                "the project is no longer trusted"
            } else {
                "the project was not trusted"
            })
        });
        return Ok(Exit::Done);
    }
    let shown = ctx.client.call(&ShowProject { folder: project.clone() }).await?;
    let file = folder(&shown.file);
    if !ctx.out.json {
        line(&format!("{file}:"));
        shown.text.lines().for_each(|row| line(&format!("  | {}", with_invisible_shown(row))));
    }
    let asks = !args.yes && !shown.trusted && !ctx.out.json && io::stdin().is_terminal();
    if asks && !confirmed() {
        return Err(ErrorKind::Refused.because(format!("{file} was not trusted")));
    }
    let trusted = ctx.client.call(&TrustProject { folder: project, hash: shown.hash }).await?;
    ctx.out.show(&trusted, || {
        line(&format!("trusted {file}; if the file changes, run `ackmux trust` again"))
    });
    Ok(Exit::Done)
}

fn confirmed() -> bool {
    stderr_line(
        "ackmux would run this file's commands, start its agents, and answer their folder-trust dialogs in this project.\nTrust it? [y/N]",
    );
    let answer = io::stdin().lines().next().and_then(Result::ok).unwrap_or_default();
    matches!(answer.trim().to_lowercase().as_str(), "y" | "yes")
}
