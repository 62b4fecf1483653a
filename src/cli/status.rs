use super::Ctx;
use super::exit::Exit;
use super::follow::{self, Waiting};
use crate::model::{Error, ErrorKind, MessageId, Result};

#[derive(clap::Args)]
pub struct Args {
    /// The message's id
    id: MessageId,
    /// Wait for its verdict
    #[arg(long)]
    wait: bool,
    #[command(flatten)]
    waiting: Waiting,
}

pub async fn run(ctx: &Ctx, Args { id, wait, waiting }: Args) -> Result<Exit> {
    let mut receipts = [follow::status(ctx, &id, waiting.goal()).await.map_err(unknown)?];
    if wait || waiting.reply || waiting.timeout.is_some() {
        waiting.settle(ctx, &mut receipts, follow::interrupts(), false).await;
    }
    Ok(follow::report(ctx, &receipts, waiting.goal(), false).await)
}

/// Exit code 1 would say that the message is safe to send again.
fn unknown(error: Error) -> Error {
    match error.kind {
        ErrorKind::NotFound | ErrorKind::Usage => error,
        _ => Error { kind: ErrorKind::Unconfirmed, ..error },
    }
}
