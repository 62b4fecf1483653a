use serde::Serialize;

use super::exit::Exit;
use super::follow::{self, Sending};
use super::output::{line, note};
use super::{Ctx, input, place};
use crate::api::tickets::{Replay, Replayed};
use crate::api::{ListQueue, Queue, Resend};
use crate::model::{Error, MessageId, MessageState, Receipt, Result};

#[derive(clap::Args)]
pub struct Args {
    /// The message's id. The new message gets one of its own
    #[arg(required_unless_present = "failed")]
    id: Option<MessageId>,
    /// Queue again all that certainly did not arrive, or all of it for one target: what tickets
    /// have given up on, and the failures that `ackmux queue` lists
    #[arg(long, value_name = "TARGET", conflicts_with_all = ["id", "to", "Sending"])]
    failed: Option<Option<String>>,
    /// Send it here instead, as when its agent has exited
    #[arg(long, value_name = "TARGET")]
    to: Option<String>,
    /// With --to, skip detection and use this profile
    #[arg(long, value_name = "PROFILE", requires = "to")]
    agent: Option<String>,
    #[command(flatten)]
    sending: Sending,
}

pub async fn run(ctx: &Ctx, args: Args) -> Result<Exit> {
    input::warn_if_unread("a resend has the text of the first message");
    let Some(of) = args.id else {
        return all_failed(ctx, args.failed.flatten()).await;
    };
    let request = Resend {
        of,
        id: MessageId::generate(),
        to: args.to.map(|target| ctx.target(target, args.agent)),
        caller: place::caller(),
    };
    let deadline = args.sending.deadline(ctx).await?;
    let interrupts = follow::interrupts();
    let receipt = deadline.await_write(ctx.client.call(&request)).await;
    let receipt = receipt.map_err(|error| follow::name_ids(error, [&request.id]))?;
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
        let request =
            Resend { of: receipt.id, id: MessageId::generate(), to: None, caller: place::caller() };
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
