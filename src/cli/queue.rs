//! `ackmux queue`: lists pending messages and unseen failures.

use serde::Serialize;

use super::Ctx;
use super::exit::Exit;
use super::output::{age, hint, note, stderr_line, table_without_empty_columns};
use super::status::WithText;
use crate::api::{ListQueue, MarkSeen, Queue};
use crate::model::text::one_line;
use crate::model::{Notice, Receipt, Result};

#[derive(clap::Args)]
pub struct Args {
    /// List only this agent's messages
    target: Option<String>,
    /// Mark the listed failures as seen
    #[arg(long)]
    seen: bool,
    /// Also show the start of each message's text, or with --json all of it
    #[arg(long)]
    text: bool,
}

#[derive(Serialize)]
struct Row<'a> {
    #[serde(flatten)]
    message: &'a WithText<'a>,
    notices: Vec<&'a Notice>,
}

pub async fn run(ctx: &Ctx, args: Args) -> Result<Exit> {
    let target = args.target.map(|target| ctx.target(target, None));
    let Queue { receipts, notices } = ctx.client.call(&ListQueue(target)).await?;
    let mut messages = Vec::new();
    for receipt in &receipts {
        messages.push(WithText::fetch(ctx, receipt, args.text).await?);
    }
    let rows = messages.iter().map(|message| Row {
        message,
        notices: notices
            .iter()
            .filter(|notice| notice.message.as_ref() == Some(&message.receipt.id))
            .collect(),
    });
    ctx.out.show(&rows.collect::<Vec<_>>(), || {
        notices.iter().filter(|notice| notice.message.is_none()).for_each(|notice| note(&notice.summary()));
        if receipts.is_empty() {
            return stderr_line("nothing is pending");
        }
        print(messages.iter().map(|message| (message.receipt, message.text.as_deref())));
        if !args.seen && receipts.iter().any(|receipt| !receipt.state.is_pending()) {
            hint("a failure stays here until `ackmux status ID` shows it, or `ackmux queue --seen` clears it");
        }
    });
    if args.seen {
        let messages = notices.iter().filter_map(|notice| notice.message.clone()).collect();
        let seen = MarkSeen { messages, notices: notices.iter().map(|notice| notice.id).collect() };
        ctx.client.call(&seen).await?;
    }
    Ok(Exit::Done)
}

/// Prints a row for each receipt, with the message's text if there is one.
pub fn print<'a>(messages: impl Iterator<Item = (&'a Receipt, Option<&'a str>)>) {
    let row = |(receipt, text): (&Receipt, Option<&str>)| {
        [
            receipt.id.to_string(),
            receipt.shown_name().to_owned(),
            receipt.state.to_string(),
            age(receipt.created_at),
            receipt.why().unwrap_or_default(),
            one_line(text.unwrap_or_default(), 60),
        ]
    };
    table_without_empty_columns(
        ["ID", "SESSION", "STATE", "AGE", "WHY", "TEXT"],
        messages.map(row),
    );
}
