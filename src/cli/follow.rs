//! Waits for messages and reports their receipts, for `send`, `resend` and `status`.

use std::time::Duration;

use futures_util::future::try_join_all;
use tokio::signal::unix::{Signal, SignalKind, signal};

use super::deadline::Deadline;
use super::exit::Exit;
use super::output::note;
use super::{Ctx, receipt, tmux_env};
use crate::api::{CancelMessage, MarkSeen, ReadTurn, Status, WaitFor};
use crate::model::{Error, ErrorKind, MessageId, MessageState, NextStep, Receipt, Result, Turn};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);
/// The timeout for a message to the sender's own pane. It is long enough for `--steer`, or for a
/// command that the agent runs in the background.
const OWN_PANE_TIMEOUT: Duration = Duration::from_secs(3);
/// How long the daemon waits for a cancelled text to leave the input box.
const CANCEL_TIMEOUT: Duration = Duration::from_secs(5);
/// How often the spinner's text is updated.
pub const REFRESH: Duration = Duration::from_millis(400);
/// How long the daemon may hold a request for a receipt while no spinner shows the receipt.
const LONG_HOLD: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, clap::Args)]
pub struct Waiting {
    /// How long this command waits; the message stays queued afterwards [default: 30s, or no limit
    /// with --reply]
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    pub timeout: Option<Duration>,
    /// Also wait until the agent has finished with this message, and print its reply
    #[arg(long)]
    pub reply: bool,
    /// With --reply, keep waiting while a dialog or a usage limit needs a person
    #[arg(long, requires = "reply")]
    through_dialogs: bool,
}

#[derive(clap::Args)]
pub struct Sending {
    #[command(flatten)]
    waiting: Waiting,
    /// After a timeout, cancel the message if it has not been submitted yet
    #[arg(long)]
    cancel_on_timeout: bool,
    /// Print the message's id and exit as soon as the message is stored
    #[arg(long, conflicts_with_all = ["timeout", "reply", "cancel_on_timeout"])]
    no_wait: bool,
}

/// Parses `90s`, `2m`, `1h 30m`, or a bare number of seconds.
pub fn duration(text: &str) -> Result<Duration, String> {
    let seconds = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    seconds.map_or_else(|| humantime::parse_duration(text).map_err(|error| error.to_string()), Ok)
}

/// Catches SIGINT. After this call, Ctrl-C ends the wait instead of killing the program.
pub fn interrupts() -> Signal {
    signal(SignalKind::interrupt()).expect("a process can catch SIGINT")
}

enum WaitEnd {
    Settled,
    Timeout,
    Interrupted,
}

impl Waiting {
    pub fn goal(&self) -> WaitFor {
        if self.reply { WaitFor::Reply } else { WaitFor::Verdict }
    }

    /// Keeps `receipts` up to date until there is nothing more to wait for.
    async fn wait(
        &self,
        ctx: &Ctx,
        receipts: &mut [Receipt],
        deadline: Deadline,
        interrupts: &mut Signal,
    ) -> Result<WaitEnd> {
        let (goal, spinner) = (self.goal(), ctx.out.spinner());
        // Only the spinner shows what a message is waiting for. Without a spinner, let the daemon
        // hold each request longer, so that waiting scripts make few requests.
        let hold = if spinner.is_visible() { REFRESH } else { LONG_HOLD };
        let follow = async {
            for receipt in receipts {
                let mut announced = None;
                loop {
                    let id = receipt.id.clone();
                    let status = Status { id, wait_for: goal, hold, reply_if_stuck: true };
                    *receipt = ctx.client.call(&status).await?;
                    // `--reply` has no default timeout, so a dialog that needs a person must end
                    // the wait.
                    if goal.is_met_by(receipt)
                        || (self.reply && receipt.needs_person && !self.through_dialogs)
                        || receipt.next_step() == Some(NextStep::Resume)
                    {
                        break;
                    }
                    if let Some(dialog) = receipt.dialog.as_ref().filter(|_| self.through_dialogs)
                        && announced.replace(dialog.id.clone()) != announced
                        && !ctx.out.json
                    {
                        spinner.suspend(|| {
                            receipt::print_waiting_dialog(receipt.shown_name(), dialog)
                        });
                    }
                    let turn = if receipt.turn.is_some() { "; waiting for the reply" } else { "" };
                    spinner.say(&(receipt::headline(receipt) + turn));
                }
            }
            Ok(WaitEnd::Settled)
        };
        let timeout = deadline.left().or(self.timeout).or((!self.reply).then_some(DEFAULT_TIMEOUT));
        tokio::select! {
            result = follow => result,
            () = tokio::time::sleep(timeout.unwrap_or(Duration::MAX)) => Ok(WaitEnd::Timeout),
            _ = interrupts.recv() => Ok(WaitEnd::Interrupted),
        }
    }

    /// Waits for stored messages, and updates `receipts`. If the daemon stops answering, the
    /// messages still count as pending, unless the store has been lost too.
    pub async fn wait_for_verdicts(
        &self,
        ctx: &Ctx,
        receipts: &mut [Receipt],
        deadline: Deadline,
        mut interrupts: Signal,
        cancel: bool,
    ) {
        let result = async {
            let end = self.wait(ctx, receipts, deadline, &mut interrupts).await?;
            if cancel && matches!(end, WaitEnd::Timeout) {
                let cancels = receipts
                    .iter()
                    .map(async |receipt| ctx.client.call(&CancelMessage(receipt.id.clone())).await);
                Deadline::after(Some(CANCEL_TIMEOUT)).await_write(try_join_all(cancels)).await?;
            }
            for receipt in receipts.iter_mut().filter(|_| !matches!(end, WaitEnd::Settled)) {
                let last = status(ctx, &receipt.id, self.goal());
                *receipt = Deadline::after(Some(Duration::ZERO)).await_read(last).await?;
            }
            Ok::<_, Error>(())
        };
        if let Err(error) = result.await {
            receipts.iter_mut().for_each(|receipt| receipt.note_store_loss(&error));
            note(&format!("the wait has ended early, since {error}"));
        }
    }
}

impl Sending {
    pub async fn deadline(&self, ctx: &Ctx) -> Result<Deadline> {
        Deadline::start(ctx, self.waiting.timeout).await
    }

    /// Waits for newly stored messages as the flags ask, then prints their receipts.
    pub async fn finish(
        &self,
        ctx: &Ctx,
        mut receipts: Vec<Receipt>,
        several: bool,
        deadline: Deadline,
        interrupts: Signal,
    ) -> Exit {
        if self.no_wait {
            print_ids(ctx, &receipts, several);
            return Exit::Done;
        }
        let mut waiting = self.waiting;
        if tmux_env::caller().is_some_and(|me| {
            me.socket == ctx.socket
                && receipts.iter().any(|r| r.host.is_none() && r.pane == Some(me.pane))
        }) {
            note(
                "the target is the sender's own pane, and its turn may be waiting for this command to finish",
            );
            waiting.timeout.get_or_insert(OWN_PANE_TIMEOUT);
        }
        waiting
            .wait_for_verdicts(ctx, &mut receipts, deadline, interrupts, self.cancel_on_timeout)
            .await;
        report(ctx, &receipts, self.waiting.goal(), several).await
    }
}

pub fn print_ids(ctx: &Ctx, receipts: &[Receipt], several: bool) {
    let ids = || receipts.iter().for_each(|receipt| super::output::line(receipt.id.as_str()));
    match several {
        true => ctx.out.show(&receipts, ids),
        false => ctx.out.show(&receipts[0], ids),
    }
}

/// Adds a hint with each id to an error that leaves it unknown whether the messages were stored.
pub fn hint_at_status<'a>(error: Error, ids: impl IntoIterator<Item = &'a MessageId>) -> Error {
    let ids = ids.into_iter().filter(|_| error.kind == ErrorKind::Unconfirmed);
    let hints: Vec<_> = ids
        .map(|id| format!("`ackmux status {id}` tells whether the message was stored"))
        .collect();
    hints.into_iter().fold(error, Error::hint)
}

/// Turns a failure to read the state of stored work into exit code 4. Exit code 1 would claim that
/// the work is safe to repeat.
pub fn as_unknown(error: Error) -> Error {
    match error.kind {
        ErrorKind::NotFound | ErrorKind::Usage => error,
        _ => Error { kind: ErrorKind::Unconfirmed, ..error },
    }
}

pub async fn status(ctx: &Ctx, id: &MessageId, goal: WaitFor) -> Result<Receipt> {
    let (id, hold) = (id.clone(), Duration::ZERO);
    ctx.client.call(&Status { id, wait_for: goal, hold, reply_if_stuck: false }).await
}

pub async fn report(ctx: &Ctx, receipts: &[Receipt], goal: WaitFor, several: bool) -> Exit {
    let plain = || receipts.iter().for_each(|receipt| receipt::print(receipt, goal, several));
    match several {
        true => ctx.out.show(&receipts, plain),
        false => ctx.out.show(&receipts[0], plain),
    }
    mark_shown(ctx, receipts, goal).await;
    Exit::of_all(receipts, goal)
}

/// Marks the failures of printed receipts as seen, so that the sender gets no notice as well, and
/// marks printed replies as read.
pub async fn mark_shown(ctx: &Ctx, receipts: &[Receipt], goal: WaitFor) {
    let bad = |receipt: &&Receipt| {
        matches!(receipt.state, MessageState::Failed | MessageState::Unknown)
            || matches!(receipt.turn, Some(Turn::Interrupted | Turn::Error))
    };
    let messages = receipts.iter().filter(bad).map(|receipt| receipt.id.clone()).collect();
    let seen = MarkSeen { messages, notices: Vec::new() };
    if !seen.messages.is_empty() {
        // If this call fails, the sender is told twice, which is better than not being told.
        let _ = ctx.client.call(&seen).await;
    }
    for receipt in
        receipts.iter().filter(|receipt| goal == WaitFor::Reply && receipt.reply.is_some())
    {
        ctx.mark_read(ReadTurn::ReplyTo(receipt.id.clone())).await;
    }
}
