//! `ackmux status`: shows a message's receipt.

use serde::Serialize;

use super::deadline::Deadline;
use super::exit::Exit;
use super::follow::{self, Waiting, as_unknown};
use super::output::line;
use super::{Ctx, receipt};
use crate::api::ShowText;
use crate::model::{MessageId, Receipt, Result};

#[derive(clap::Args)]
pub struct Args {
    /// The message's id
    id: MessageId,
    /// Wait until the message is no longer pending
    #[arg(long)]
    wait: bool,
    /// Also print the message's text
    #[arg(long)]
    text: bool,
    #[command(flatten)]
    waiting: Waiting,
}

/// A receipt, with its message's text if that was asked for.
#[derive(Serialize)]
pub struct WithText<'a> {
    #[serde(flatten)]
    pub receipt: &'a Receipt,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
}

impl<'a> WithText<'a> {
    pub async fn fetch(ctx: &Ctx, receipt: &'a Receipt, is_wanted: bool) -> Result<Self> {
        let text = match is_wanted {
            true => Some(ctx.client.call(&ShowText(receipt.id.clone())).await?.text),
            false => None,
        };
        Ok(Self { receipt, text })
    }
}

pub async fn run(ctx: &Ctx, Args { id, wait, text, waiting }: Args) -> Result<Exit> {
    let deadline = Deadline::start(ctx, waiting.timeout).await.map_err(as_unknown)?;
    let first = deadline.await_read(follow::status(ctx, &id, waiting.goal())).await;
    let mut receipts = [first.map_err(as_unknown)?];
    if wait || waiting.reply || waiting.timeout.is_some() {
        waiting.wait_for_verdicts(ctx, &mut receipts, deadline, follow::interrupts(), false).await;
    }
    let shown = WithText::fetch(ctx, &receipts[0], text).await.map_err(as_unknown)?;
    ctx.out.show(&shown, || {
        shown.text.iter().flat_map(|text| text.lines()).for_each(|row| line(&format!("> {row}")));
        receipt::print(shown.receipt, waiting.goal(), false);
    });
    follow::mark_shown(ctx, &receipts, waiting.goal()).await;
    Ok(Exit::of(shown.receipt, waiting.goal()))
}
