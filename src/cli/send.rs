//! `ackmux send`: stores a message, and waits for its receipt.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use jiff::{Timestamp, ZonedDateTime};

use super::exit::Exit;
use super::follow::{self, Sending, duration};
use super::output::stderr_line;
use super::targets::SelectionFlags;
use super::{Ctx, input, receipt, tmux_env};
use crate::api::selection::SessionFilter;
use crate::api::{FindSession, Recipient, SendMessage};
use crate::model::time::parse_time;
use crate::model::{ErrorKind, MessageId, Result, SendOptions};

const WAITING_FLAGS: [&str; 3] = ["timeout", "reply", "cancel_on_timeout"];

#[derive(clap::Args)]
pub struct Args {
    /// A name from `ackmux list`, a pane id such as %3, session[:window[.pane]], or HOST/TARGET on
    /// another host. Separate several targets with commas. Leave it out with --all or --tag
    #[arg(required_unless_present_any = ["all", "tags"])]
    target: Option<OsString>,
    /// The message, as one quoted argument. Put `--` before a message that looks like a flag
    /// [default: -f, or standard input]
    #[arg(allow_hyphen_values = true)]
    pub text: Option<OsString>,
    /// Read the message from this file; `-` is standard input. If TEXT is given too, the file is
    /// appended to TEXT
    #[arg(short, long, value_name = "FILE")]
    file: Option<PathBuf>,
    /// Attach a file; repeat the flag for several, of 8 MiB together. A picture arrives as a picture
    /// if the agent can take one, and anything else as the path of a copy
    #[arg(long, value_name = "FILE", conflicts_with = "command")]
    attach: Vec<PathBuf>,
    #[command(flatten)]
    selection: SelectionFlags,
    /// Send the message after this long, such as 2h. The command prints its id and exits at once
    #[arg(long = "in", value_name = "DURATION", value_parser = time_from_now, conflicts_with_all = WAITING_FLAGS)]
    delay: Option<Timestamp>,
    /// The same, but at this time, such as 17:30 or '2027-03-01 09:00'
    #[arg(long, value_name = "TIME", value_parser = future_time, conflicts_with = "delay", conflicts_with_all = WAITING_FLAGS)]
    at: Option<Timestamp>,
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
    #[arg(long, value_name = "PROFILE", conflicts_with_all = ["all", "tags"])]
    agent: Option<String>,
}

fn time_from_now(text: &str) -> Result<Timestamp, String> {
    Timestamp::now().checked_add(duration(text)?).map_err(|_| "that is too far ahead".to_owned())
}

fn future_time(text: &str) -> Result<Timestamp, String> {
    let now = ZonedDateTime::now();
    let time = parse_time(text, &now)?;
    if time > now.timestamp() { Ok(time) } else { Err("that time has passed".to_owned()) }
}

/// Returns the list of targets, and the text. With `--all` or `--tag`, the first argument is the text.
fn positionals(args: &mut Args) -> Result<(Option<String>, Option<OsString>)> {
    match (args.target.take(), args.text.take()) {
        (text, None) if args.selection.is_given() => Ok((None, text)),
        _ if args.selection.is_given() => Err(ErrorKind::Usage
            .because("with --all or --tag, give only the message, as one quoted argument")),
        (target, text) => Ok((target.map(|target| target.to_string_lossy().into_owned()), text)),
    }
}

/// In `send api --all`, the sender has probably meant `api` as a target, and not as the message.
async fn refuse_targets_as_text(ctx: &Ctx, argument: &str) -> Result<()> {
    for word in argument.split(',') {
        let found = ctx.client.call(&FindSession(ctx.target(word.to_owned(), None))).await;
        if found.is_err_and(|error| error.kind != ErrorKind::Ambiguous) {
            return Ok(());
        }
    }
    Err(ErrorKind::Usage
        .because(format!(
            "{argument} is a target, and --all and --tag take only the message, so nothing was sent"
        ))
        .hint("to send to that target, leave out --all or --tag")
        .hint("to send the word itself, run `echo WORD | ackmux send --all`"))
}

pub async fn run(ctx: &Ctx, mut args: Args) -> Result<Exit> {
    let (list, text) = positionals(&mut args)?;
    let files = crate::api::read_files(&args.attach)?;
    let argument = text.as_ref().and_then(|text| text.to_str()).map(str::to_owned);
    let text = input::text(text, args.file.as_deref())?;
    let deadline = args.sending.deadline(ctx).await?;
    if let Some(argument) = argument.filter(|_| list.is_none()) {
        deadline.await_read(refuse_targets_as_text(ctx, &argument)).await?;
    }
    // The daemon finds out by itself whether the commas of a list are part of one session's name.
    let targets = match &list {
        Some(list) => list.split(',').map(str::to_owned).collect(),
        None => args
            .selection
            .select(ctx, None, SessionFilter::Running)
            .await?
            .not_empty()?
            .into_targets(),
    };
    let request = SendMessage {
        folder: crate::api::current_folder(),
        socket: ctx.socket.clone(),
        to: targets
            .into_iter()
            .map(|target| Recipient::new(target, MessageId::generate()))
            .collect(),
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
        due_at: args.delay.or(args.at),
        files,
    };
    let interrupts = follow::interrupts();
    let receipts = deadline.await_write(ctx.client.call(&request)).await;
    let receipts = receipts
        .map_err(|error| follow::hint_at_status(error, request.to.iter().map(|to| &to.id)))?;
    // A list with commas that has turned out to be one session's name is one target.
    let several = list.is_none_or(|list| request.to.len() > 1 && receipts[0].session != list);
    if request.due_at.is_some() {
        follow::print_ids(ctx, &receipts, several);
        receipts
            .iter()
            .filter(|_| !ctx.out.json)
            .for_each(|stored| stderr_line(&receipt::headline(stored)));
        return Ok(Exit::Done);
    }
    Ok(args.sending.finish(ctx, receipts, several, deadline, interrupts).await)
}
