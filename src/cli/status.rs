//! `ackmux status`: shows a message's receipt.

use super::Ctx;
use super::deadline::Deadline;
use super::exit::Exit;
use super::follow::{self, Waiting, as_unknown};
use crate::model::{MessageId, Result};

#[derive(clap::Args)]
pub struct Args {
    /// The message's id
    id: MessageId,
    /// Wait until the message is no longer pending
    #[arg(long)]
    wait: bool,
    #[command(flatten)]
    waiting: Waiting,
}

pub async fn run(ctx: &Ctx, Args { id, wait, waiting }: Args) -> Result<Exit> {
    let deadline = Deadline::start(ctx, waiting.timeout).await.map_err(as_unknown)?;
    let first = deadline.await_read(follow::status(ctx, &id, waiting.goal())).await;
    let mut receipts = [first.map_err(as_unknown)?];
    if wait || waiting.reply || waiting.timeout.is_some() {
        waiting.wait_for_verdicts(ctx, &mut receipts, deadline, follow::interrupts(), false).await;
    }
    Ok(follow::report(ctx, &receipts, waiting.goal(), false).await)
}
