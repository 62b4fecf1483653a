//! `ackmux send`: stores a message, and waits for its receipt.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use super::exit::Exit;
use super::follow::{self, Sending, duration};
use super::{Ctx, input, tmux_env};
use crate::api::{Recipient, SendMessage};
use crate::model::{MessageId, Result, SendOptions};

#[derive(clap::Args)]
pub struct Args {
    /// A name from `ackmux list`, a pane id such as %3, session[:window[.pane]], or HOST/TARGET on
    /// another host. Separate several targets with commas
    target: String,
    /// The message, as one quoted argument. Put `--` before a message that looks like a flag
    /// [default: -f, or standard input]
    #[arg(allow_hyphen_values = true)]
    pub text: Option<OsString>,
    /// Read the message from this file; `-` is standard input. If TEXT is given too, the file is
    /// appended to TEXT
    #[arg(short, long, value_name = "FILE")]
    file: Option<PathBuf>,
    #[command(flatten)]
    sending: Sending,
    /// How long the message may stay queued before it fails
    #[arg(long, value_name = "DURATION", value_parser = duration, default_value = "24h")]
    expires: Duration,
    /// Give the message to the agent's running turn, instead of waiting for the turn to end
    #[arg(long)]
    steer: bool,
    /// Make the send safe to repeat: the same KEY and target return the first receipt, unless the
    /// first message failed or was cancelled
    #[arg(long)]
    key: Option<String>,
    /// Run the text as one of the agent's own commands, such as /compact
    #[arg(long)]
    command: bool,
    /// Dismiss one dialog if it blocks the message, as `answer --dismiss` does
    #[arg(long)]
    dismiss_dialog: bool,
    /// Use this profile instead of detecting the agent: for an agent behind ssh or docker, or
    /// `generic` for any other prompt
    #[arg(long, value_name = "PROFILE")]
    agent: Option<String>,
}

pub async fn run(ctx: &Ctx, args: Args) -> Result<Exit> {
    let recipient =
        |target: &str| Recipient { target: target.to_owned(), id: MessageId::generate() };
    let text = input::text(args.text, args.file.as_deref())?;
    let deadline = args.sending.deadline(ctx).await?;
    let request = SendMessage {
        folder: crate::api::current_folder(),
        socket: ctx.socket.clone(),
        to: args.target.split(',').map(recipient).collect(),
        agent: args.agent,
        text,
        options: SendOptions {
            steer: args.steer,
            command: args.command,
            dismiss_dialog: args.dismiss_dialog,
        },
        key: args.key,
        expires: args.expires,
        caller_pane: tmux_env::caller(),
        tmux_timeout: deadline.tmux_timeout(),
    };
    let interrupts = follow::interrupts();
    let receipts = deadline.await_write(ctx.client.call(&request)).await;
    let receipts = receipts
        .map_err(|error| follow::hint_at_status(error, request.to.iter().map(|to| &to.id)))?;
    // A session's name may contain commas, and is then a single target.
    let several = request.to.len() > 1 && receipts[0].session != args.target;
    Ok(args.sending.finish(ctx, receipts, several, deadline, interrupts).await)
}
