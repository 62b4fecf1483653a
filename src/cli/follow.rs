//! Waiting for messages and reporting on them, for `send`, `resend` and `status`.

use std::time::Duration;

use tokio::signal::unix::{Signal, SignalKind, signal};

use super::exit::Exit;
use super::output::note;
use super::{Ctx, place, receipt};
use crate::api::{Goal, Seen, Status, route};
use crate::model::{Error, ErrorKind, MessageId, MessageState, Reason, Receipt, Result, Turn};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);
/// Enough for `--steer`, or for a command that the agent has left running in the background.
const OWN_PANE_TIMEOUT: Duration = Duration::from_secs(3);
/// How often the spinner's words are brought up to date.
pub const REFRESH: Duration = Duration::from_millis(400);

#[derive(Clone, Copy, clap::Args)]
pub struct Waiting {
    /// How long this command waits; the message stays queued after that [default: 30s, or no limit with --reply]
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    pub timeout: Option<Duration>,
    /// Also wait for this message's turn to end, and print the answer
    #[arg(long)]
    pub reply: bool,
}

#[derive(clap::Args)]
pub struct Sending {
    #[command(flatten)]
    waiting: Waiting,
    /// On a timeout, take the message back if nothing was submitted
    #[arg(long)]
    cancel_on_timeout: bool,
    /// Print the id and exit once the message is stored
    #[arg(long, conflicts_with_all = ["timeout", "reply", "cancel_on_timeout"])]
    no_wait: bool,
}

/// `90s`, `2m`, `1h 30m`, or a bare number of seconds.
pub fn duration(text: &str) -> Result<Duration, String> {
    let seconds = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    seconds.map_or_else(|| humantime::parse_duration(text).map_err(|error| error.to_string()), Ok)
}

/// From here on Ctrl-C ends the wait, and not the program.
pub fn interrupts() -> Signal {
    signal(SignalKind::interrupt()).expect("a process can catch SIGINT")
}

enum Ending {
    Settled,
    Timeout,
    Interrupted,
}

impl Waiting {
    pub fn goal(&self) -> Goal {
        if self.reply { Goal::Reply } else { Goal::Verdict }
    }

    /// Keeps `receipts` up to date until there is nothing more to wait for.
    async fn wait(
        &self,
        ctx: &Ctx,
        receipts: &mut [Receipt],
        interrupts: &mut Signal,
    ) -> Result<Ending> {
        let (goal, spinner) = (self.goal(), ctx.out.spinner());
        // One at a time: each waiting request costs the daemon a query after every commit.
        let follow = async {
            for receipt in receipts {
                loop {
                    let id = receipt.id.clone();
                    *receipt =
                        ctx.client.call(route::STATUS, &Status { id, goal, hold: REFRESH }).await?;
                    // With no limit on the wait, a dialog that needs a person must end it.
                    if goal.is_met_by(receipt)
                        || (self.reply && receipt.needs_person)
                        || is_parked(receipt)
                    {
                        break;
                    }
                    let turn = if receipt.turn.is_some() { "; waiting for the reply" } else { "" };
                    spinner.say(&(receipt::headline(receipt) + turn));
                }
            }
            Ok(Ending::Settled)
        };
        let timeout = self.timeout.or((!self.reply).then_some(DEFAULT_TIMEOUT));
        tokio::select! {
            result = follow => result,
            () = tokio::time::sleep(timeout.unwrap_or(Duration::MAX)) => Ok(Ending::Timeout),
            _ = interrupts.recv() => Ok(Ending::Interrupted),
        }
    }

    /// Waits for stored messages. If the daemon is lost, they are pending all the same.
    pub async fn settle(
        &self,
        ctx: &Ctx,
        receipts: &mut [Receipt],
        mut interrupts: Signal,
        cancel: bool,
    ) {
        let result = async {
            let ending = self.wait(ctx, receipts, &mut interrupts).await?;
            for receipt in receipts.iter_mut().filter(|_| !matches!(ending, Ending::Settled)) {
                if cancel && matches!(ending, Ending::Timeout) {
                    ctx.client.call::<Receipt>(route::CANCEL, &receipt.id).await?;
                }
                *receipt = status(ctx, &receipt.id, self.goal()).await?;
            }
            Ok::<_, Error>(())
        };
        if let Err(error) = result.await {
            note(&format!("this is the last that was heard, since {error}"));
        }
    }
}

impl Sending {
    /// Waits as asked for messages that were just stored, and reports on them.
    pub async fn finish(
        &self,
        ctx: &Ctx,
        mut receipts: Vec<Receipt>,
        several: bool,
        interrupts: Signal,
    ) -> Exit {
        if self.no_wait {
            let ids =
                || receipts.iter().for_each(|receipt| super::output::line(receipt.id.as_str()));
            match several {
                true => ctx.out.show(&receipts, ids),
                false => ctx.out.show(&receipts[0], ids),
            }
            return Exit::Done;
        }
        let mut waiting = self.waiting;
        if place::caller().is_some_and(|me| {
            me.socket == ctx.socket
                && receipts.iter().any(|r| r.host.is_none() && r.pane == Some(me.pane))
        }) {
            note("this is the sender's own pane, whose turn may be waiting for this very command");
            waiting.timeout.get_or_insert(OWN_PANE_TIMEOUT);
        }
        waiting.settle(ctx, &mut receipts, interrupts, self.cancel_on_timeout).await;
        report(ctx, &receipts, self.waiting.goal(), several).await
    }
}

/// Its session has no agent, and gets none unless a person resumes it.
pub fn is_parked(receipt: &Receipt) -> bool {
    receipt.state == MessageState::Queued
        && matches!(receipt.reason, Some(Reason::Stopped | Reason::AgentExited))
        && receipt.needs_person
}

/// Adds the ids to an error after which nobody knows whether the messages were stored.
pub fn name_ids<'a>(error: Error, ids: impl IntoIterator<Item = &'a MessageId>) -> Error {
    let ids = ids.into_iter().filter(|_| error.kind == ErrorKind::Unconfirmed);
    let hints: Vec<_> =
        ids.map(|id| format!("`ackmux status {id}` tells whether it was stored")).collect();
    hints.into_iter().fold(error, Error::hint)
}

pub async fn status(ctx: &Ctx, id: &MessageId, goal: Goal) -> Result<Receipt> {
    let (id, hold) = (id.clone(), Duration::ZERO);
    ctx.client.call(route::STATUS, &Status { id, goal, hold }).await
}

/// Prints receipts. Bad news that has been printed needs no notice.
pub async fn report(ctx: &Ctx, receipts: &[Receipt], goal: Goal, several: bool) -> Exit {
    let plain = || receipts.iter().for_each(|receipt| receipt::print(receipt, goal, several));
    match several {
        true => ctx.out.show(&receipts, plain),
        false => ctx.out.show(&receipts[0], plain),
    }
    let bad = |receipt: &&Receipt| {
        matches!(receipt.state, MessageState::Failed | MessageState::Unknown)
            || matches!(receipt.turn, Some(Turn::Interrupted | Turn::Error))
    };
    let messages = receipts.iter().filter(bad).map(|receipt| receipt.id.clone()).collect();
    let seen = Seen { messages, notices: Vec::new() };
    if !seen.messages.is_empty() {
        // If this fails, the sender is told twice, which is the lesser harm.
        let _ = ctx.client.call::<()>(route::SEEN, &seen).await;
    }
    Exit::of_all(receipts, goal)
}
