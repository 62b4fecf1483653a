//! `ackmux resend`: sends one message again, or everything that has failed.

use serde::Serialize;

use super::exit::Exit;
use super::follow::{self, Sending};
use super::output::{line, note};
use super::{Ctx, input, tmux_env};
use crate::api::tickets::{Replay, Replayed};
use crate::api::{ListQueue, Queue, Resend};
use crate::model::{Error, MessageId, MessageState, Receipt, Result};

#[derive(clap::Args)]
pub struct Args {
    /// The id of the message to send again. The new message gets a new id
    #[arg(required_unless_present = "failed")]
    id: Option<MessageId>,
    /// Resend everything that certainly did not arrive, or only what was meant for TARGET: ticket
    /// comments that ackmux gave up on, and the failures in `ackmux queue`
    #[arg(long, value_name = "TARGET", conflicts_with_all = ["id", "to", "Sending"])]
    failed: Option<Option<String>>,
    /// Send to this target instead, for example because the first agent has exited
    #[arg(long, value_name = "TARGET")]
    to: Option<String>,
    /// With --to, use this profile instead of detecting the agent
    #[arg(long, value_name = "PROFILE", requires = "to")]
    agent: Option<String>,
    #[command(flatten)]
    sending: Sending,
}

pub async fn run(ctx: &Ctx, args: Args) -> Result<Exit> {
    input::warn_if_unread("`resend` uses the first message's text");
    let Some(of) = args.id else {
        return all_failed(ctx, args.failed.flatten()).await;
    };
    let request = Resend {
        of,
        id: MessageId::generate(),
        to: args.to.map(|target| ctx.target(target, args.agent)),
        caller_pane: tmux_env::caller(),
    };
    let deadline = args.sending.deadline(ctx).await?;
    let interrupts = follow::interrupts();
    let receipt = deadline.await_write(ctx.client.call(&request)).await;
    let receipt = receipt.map_err(|error| follow::hint_at_status(error, [&request.id]))?;
    Ok(args.sending.finish(ctx, vec![receipt], false, deadline, interrupts).await)
}

#[derive(Serialize)]
struct Resent {
    comments: Vec<Replayed>,
    messages: Vec<Receipt>,
    errors: Vec<Error>,
}

async fn all_failed(ctx: &Ctx, target: Option<String>) -> Result<Exit> {
    let comments: Vec<Replayed> = ctx.client.call(&Replay(target.clone())).await?;
    let failed =
        match ctx.client.call(&ListQueue(target.map(|target| ctx.target(target, None)))).await {
            Ok(Queue { receipts, .. }) => receipts,
            // A ticket whose agent never started has no queue.
            Err(_) if !comments.is_empty() => Vec::new(),
            Err(error) => return Err(error),
        };
    let mut replay = Resent { comments, messages: Vec::new(), errors: Vec::new() };
    for receipt in failed.into_iter().filter(|receipt| receipt.state == MessageState::Failed) {
        let request = Resend {
            of: receipt.id,
            id: MessageId::generate(),
            to: None,
            caller_pane: tmux_env::caller(),
        };
        match ctx.client.call(&request).await {
            Ok(receipt) => replay.messages.push(receipt),
            Err(error) => replay.errors.push(error),
        }
    }
    let count = replay.comments.len() + replay.messages.len();
    ctx.out.show(&replay, || {
        replay
            .comments
            .iter()
            .for_each(|comment| line(&format!("queued for {}: {}", comment.item, comment.url)));
        replay.messages.iter().for_each(|receipt| {
            line(&format!("queued for {}: message {}", receipt.shown_name(), receipt.id))
        });
        replay.errors.iter().for_each(|error| note(&error.message));
        if count + replay.errors.len() == 0 {
            line("nothing has failed");
        }
    });
    Ok(match (count, replay.errors.len()) {
        (_, 0) => Exit::Done,
        (0, _) => Exit::Failed,
        _ => Exit::Mixed,
    })
}
