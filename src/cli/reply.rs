//! `ackmux reply`: posts a comment on a ticket.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use super::deadline::Deadline;
use super::exit::Exit;
use super::follow::duration;
use super::output::{hint, line};
use super::{Ctx, input};
use crate::api::tickets::{PostReply, Replied};
use crate::model::{RequestId, Result, TAG_VARIABLE};

#[derive(clap::Args)]
pub struct Args {
    /// The comment in Markdown, as one quoted argument [default: -f, or standard input]
    #[arg(allow_hyphen_values = true)]
    pub text: Option<OsString>,
    /// Read the comment from this file; `-` is standard input. If TEXT is given too, the file is
    /// appended to TEXT
    #[arg(short, long, value_name = "FILE")]
    file: Option<PathBuf>,
    /// The ticket to post on [default: the ticket of the worktree or agent in which this command
    /// runs]
    #[arg(long, value_name = "ITEM")]
    to: Option<String>,
    /// How long to wait for the comment to be posted
    #[arg(long, value_name = "DURATION", value_parser = duration, default_value = "30s")]
    timeout: Duration,
}

pub async fn run(ctx: &Ctx, args: Args) -> Result<Exit> {
    let text = input::text(args.text, args.file.as_deref())?;
    let deadline = Deadline::start(ctx, Some(args.timeout)).await?;
    let mut request = PostReply {
        token: RequestId::generate(),
        text,
        to: args.to,
        folder: std::env::current_dir().unwrap_or_default(),
        mark: std::env::var(TAG_VARIABLE).ok(),
        hold: deadline.left().unwrap_or_default(),
    };
    let replied = loop {
        let replied: Replied = deadline.await_write(ctx.client.call(&request)).await?;
        request.hold = deadline.left().unwrap_or_default();
        if replied.posted || request.hold.is_zero() {
            break replied;
        }
    };
    ctx.out.show(&replied, || match replied.posted {
        true => line(&format!("posted on {}", replied.item)),
        false => {
            line(&format!("stored for {}, but not posted yet", replied.item));
            hint(
                "ackmux keeps trying, so do not post the comment again; `ackmux tickets` says why",
            );
        }
    });
    Ok(if replied.posted { Exit::Done } else { Exit::Pending })
}
