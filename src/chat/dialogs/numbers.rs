//! Numbers in place of buttons, for a service that has none. The numbers run on from one dialog to
//! the next, so a late or repeated answer to one dialog cannot answer the next.

use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::chat::{Incoming, IncomingKind};
use crate::model::Result;
use crate::store::SourceTx;

/// After this number, the numbers start again at 1.
const HIGHEST: usize = 99;
/// For this long after a dialog has ended, its numbers are refused. Later they are ordinary text.
const REFUSED_FOR: Duration = Duration::from_hours(1);

/// The numbers that one dialog has offered.
#[derive(Serialize, Deserialize)]
struct NumberRange {
    token: String,
    first: usize,
    count: usize,
    ended: Option<Timestamp>,
}

/// A chat's ranges, oldest first.
#[derive(Default, Serialize, Deserialize)]
struct NumberRanges(Vec<NumberRange>);

fn key(chat: &str) -> String {
    format!("numbers:{chat}")
}

impl NumberRanges {
    fn of(source_tx: &SourceTx, chat: &str) -> Result<Self> {
        Ok(source_tx.saved_state(&key(chat))?.unwrap_or_default())
    }
}

impl NumberRange {
    fn is_recent(&self) -> bool {
        self.ended.is_none_or(|ended| ended + REFUSED_FOR > Timestamp::now())
    }
}

/// Reserves `count` numbers for the dialog with this token, and returns the first.
pub fn offer(source_tx: &SourceTx, chat: &str, token: &str, count: usize) -> Result<usize> {
    let NumberRanges(mut ranges) = NumberRanges::of(source_tx, chat)?;
    let next = ranges.last().map(|last| last.first + last.count);
    let first = next.filter(|next| next + count <= HIGHEST + 1).unwrap_or(1);
    ranges.retain(|range| {
        range.is_recent() && (range.first + range.count <= first || first + count <= range.first)
    });
    ranges.push(NumberRange { token: token.to_owned(), first, count, ended: None });
    source_tx.save_state(&key(chat), &NumberRanges(ranges))?;
    Ok(first)
}

pub fn end_offer(source_tx: &SourceTx, chat: &str, token: &str) -> Result<()> {
    let mut ranges = NumberRanges::of(source_tx, chat)?;
    let Some(range) = ranges.0.iter_mut().find(|range| range.token == token) else {
        return Ok(());
    };
    range.ended = Some(Timestamp::now());
    source_tx.save_state(&key(chat), &ranges)
}

/// Returns the press that a message stands for, if the message is only a number and is meant for a
/// dialog. While a dialog is open, a number that was never offered is a press that answers nothing.
pub fn as_press(source_tx: &SourceTx, incoming: &Incoming) -> Result<Option<IncomingKind>> {
    let IncomingKind::Text { text, files, .. } = &incoming.kind else { return Ok(None) };
    let is_number = files.is_empty() && text.trim().bytes().all(|byte| byte.is_ascii_digit());
    let Some(number) = text.trim().parse::<usize>().ok().filter(|_| is_number) else {
        return Ok(None);
    };
    let NumberRanges(ranges) = NumberRanges::of(source_tx, &incoming.chat_ref.chat)?;
    let offered = ranges.iter().filter(|range| range.is_recent()).find_map(|range| {
        let at = number.checked_sub(range.first).filter(|at| *at < range.count)?;
        Some(format!("{}:{at}", range.token))
    });
    let is_any_open = ranges.iter().any(|range| range.ended.is_none());
    Ok(offered.or(is_any_open.then(String::new)).map(|data| IncomingKind::Press { data }))
}
