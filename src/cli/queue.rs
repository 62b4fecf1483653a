//! `ackmux queue`: lists pending messages and unseen failures.

use serde::Serialize;

use super::Ctx;
use super::exit::Exit;
use super::output::{age, hint, note, stderr_line, table};
use crate::api::{ListQueue, MarkSeen, Queue};
use crate::model::{Notice, Receipt, Result};

#[derive(clap::Args)]
pub struct Args {
    /// List only this agent's messages
    target: Option<String>,
    /// Mark the listed failures as seen
    #[arg(long)]
    seen: bool,
}

#[derive(Serialize)]
struct Row<'a> {
    #[serde(flatten)]
    receipt: &'a Receipt,
    notices: Vec<&'a Notice>,
}

pub async fn run(ctx: &Ctx, args: Args) -> Result<Exit> {
    let target = args.target.map(|target| ctx.target(target, None));
    let Queue { receipts, notices } = ctx.client.call(&ListQueue(target)).await?;
    let rows = receipts.iter().map(|receipt| Row {
        receipt,
        notices: notices
            .iter()
            .filter(|notice| notice.message.as_ref() == Some(&receipt.id))
            .collect(),
    });
    ctx.out.show(&rows.collect::<Vec<_>>(), || {
        notices.iter().filter(|notice| notice.message.is_none()).for_each(|notice| note(&notice.summary()));
        if receipts.is_empty() {
            return stderr_line("nothing is pending");
        }
        print(&receipts);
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

pub fn print(receipts: &[Receipt]) {
    let row = |receipt: &Receipt| {
        [
            receipt.id.to_string(),
            receipt.shown_name().to_owned(),
            receipt.state.to_string(),
            age(receipt.created_at),
            receipt.why().unwrap_or_default(),
        ]
    };
    table(["ID", "SESSION", "STATE", "AGE", "WHY"], receipts.iter().map(row));
}
