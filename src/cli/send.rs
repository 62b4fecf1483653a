use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use super::exit::Exit;
use super::follow::{self, Sending, duration};
use super::{Ctx, input, place};
use crate::api::{Recipient, SendMessage};
use crate::model::{MessageId, Result, SendOptions};

#[derive(clap::Args)]
pub struct Args {
    /// A name from `ackmux list`, a pane id such as %3, or session[:window[.pane]]; several as a,b,c
    target: String,
    /// The message; without it, -f or standard input. Put `--` before one that looks like a flag
    #[arg(allow_hyphen_values = true)]
    pub text: Option<OsString>,
    /// Read the message from a file, or from standard input for `-`. If TEXT is given too, the file is appended to it
    #[arg(short, long, value_name = "FILE")]
    file: Option<PathBuf>,
    #[command(flatten)]
    sending: Sending,
    /// How long the message may stay queued before it fails
    #[arg(long, value_name = "DURATION", value_parser = duration, default_value = "24h")]
    expires: Duration,
    /// Hand it to the running turn instead of waiting for that to end
    #[arg(long)]
    steer: bool,
    /// A repeat to this target returns the first receipt, unless that one failed or was cancelled
    #[arg(long)]
    key: Option<String>,
    /// The text is one of the agent's own commands, such as /compact
    #[arg(long)]
    command: bool,
    /// Press Escape, once, if a dialog is in the way
    #[arg(long)]
    dismiss_dialog: bool,
    /// Skip detection: for an agent behind ssh or docker, or `generic` for any other prompt
    #[arg(long, value_name = "PROFILE")]
    agent: Option<String>,
}

pub async fn run(ctx: &Ctx, args: Args) -> Result<Exit> {
    let addressee =
        |target: &str| Recipient { target: target.to_owned(), id: MessageId::generate() };
    let text = input::text(args.text, args.file.as_deref())?;
    let deadline = args.sending.deadline(ctx).await?;
    let request = SendMessage {
        socket: ctx.socket.clone(),
        to: args.target.split(',').map(addressee).collect(),
        agent: args.agent,
        text,
        options: SendOptions {
            steer: args.steer,
            command: args.command,
            dismiss_dialog: args.dismiss_dialog,
        },
        key: args.key,
        expires: args.expires,
        caller: place::caller(),
        tmux_timeout: deadline.tmux_timeout(),
    };
    let interrupts = follow::interrupts();
    let receipts = deadline.await_write(ctx.client.call(&request)).await;
    let receipts =
        receipts.map_err(|error| follow::name_ids(error, request.to.iter().map(|to| &to.id)))?;
    // A name may hold commas.
    let several = request.to.len() > 1 && receipts[0].session != args.target;
    Ok(args.sending.finish(ctx, receipts, several, deadline, interrupts).await)
}
