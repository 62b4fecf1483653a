//! `ackmux schedule`: sends a message again and again.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use super::exit::Exit;
use super::output::{hint, line, stderr_line, table};
use super::{Ctx, input, tmux_env};
use crate::api::schedules::{AddSchedule, ListSchedules, RemoveSchedule};
use crate::model::text::one_line;
use crate::model::time::{local, own_zone_name};
use crate::model::{ErrorKind, Recurrence, Result, Schedule, ScheduleId};

#[derive(clap::Subcommand)]
pub enum Verb {
    /// Send a message at an interval or by a cron line, and print the schedule's id
    Add(AddArgs),
    /// List the schedules, with the next one to run first
    #[command(visible_alias = "ls")]
    List {
        /// List only this session's schedules
        target: Option<String>,
    },
    /// End a schedule
    Rm {
        /// The schedule's id
        id: ScheduleId,
    },
}

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("when").required(true))]
pub struct AddArgs {
    /// A name from `ackmux list`, a pane id such as %3, or HOST/TARGET on another host
    target: String,
    /// The message, as one quoted argument [default: -f, or standard input]
    #[arg(allow_hyphen_values = true)]
    pub text: Option<OsString>,
    /// Read the message from this file, now; `-` is standard input
    #[arg(short, long, value_name = "FILE")]
    file: Option<PathBuf>,
    /// The time between two messages, such as 30m. The first is sent after that time
    #[arg(long, value_name = "DURATION", value_parser = super::follow::duration, group = "when")]
    every: Option<Duration>,
    /// A cron line in quotes, such as '30 9 * * mon-fri' or @daily
    #[arg(long, value_name = "LINE", group = "when")]
    cron: Option<String>,
    /// The time zone of the cron line, such as Europe/Berlin [default: yours]
    #[arg(long, value_name = "ZONE", conflicts_with = "every")]
    tz: Option<String>,
    /// Run the text as one of the agent's own commands, such as /compact
    #[arg(long)]
    command: bool,
}

pub async fn run(ctx: &Ctx, verb: Verb) -> Result<Exit> {
    match verb {
        Verb::Add(args) => add(ctx, args).await?,
        Verb::List { target } => {
            let request = ListSchedules(target.map(|target| ctx.target(target, None)));
            let schedules = ctx.client.call(&request).await?;
            ctx.out.show(&schedules, || list(&schedules));
        }
        Verb::Rm { id } => {
            let schedule = ctx.client.call(&RemoveSchedule(id)).await?;
            ctx.out.show(&schedule, || {
                line(&format!("removed the schedule {} of {}", schedule.id, schedule.session));
                if let Some(id) = &schedule.last_message {
                    hint(&format!(
                        "if its last message is still queued, `ackmux cancel {id}` takes that back"
                    ));
                }
            });
        }
    }
    Ok(Exit::Done)
}

async fn add(ctx: &Ctx, args: AddArgs) -> Result<()> {
    let recurrence = match (args.cron, args.every.unwrap_or_default()) {
        (Some(cron), _) => Recurrence::Cron { cron, zone: args.tz.or_else(own_zone_name) },
        (None, every) if every.subsec_nanos() == 0 => {
            Recurrence::Every { every_seconds: every.as_secs() }
        }
        (None, _) => return Err(ErrorKind::Usage.because("--every takes whole seconds")),
    };
    let request = AddSchedule {
        id: ScheduleId::generate(),
        target: ctx.target(args.target, None),
        text: input::text(args.text, args.file.as_deref())?,
        command: args.command,
        recurrence,
        caller_pane: tmux_env::caller(),
    };
    let schedule = ctx.client.call(&request).await?;
    ctx.out.show(&schedule, || {
        line(schedule.id.as_str());
        let first = local(schedule.next_at, "%a %F %T %Z");
        stderr_line(&format!("{} gets the first message on {first}", schedule.session));
    });
    Ok(())
}

fn list(schedules: &[Schedule]) {
    if schedules.is_empty() {
        return stderr_line("there are no schedules");
    }
    let row = |schedule: &Schedule| {
        [
            schedule.id.to_string(),
            schedule.session.clone(),
            schedule.recurrence.to_string(),
            local(schedule.next_at, "%F %T"),
            schedule.sent.to_string(),
            schedule.skipped.to_string(),
            one_line(&schedule.text, 40),
        ]
    };
    table(["ID", "SESSION", "WHEN", "NEXT", "SENT", "SKIPPED", "TEXT"], schedules.iter().map(row));
}
