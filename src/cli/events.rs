//! `ackmux events`: prints or follows the event log.

use std::time::Duration;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use strum::VariantNames;

use super::Ctx;
use super::exit::Exit;
use super::follow::duration;
use super::output::{line, reader_gone};
use crate::api::{EventPage, ListEvents};
use crate::model::{Event, EventFilter, EventKind, JobId, MessageId, Result};

const HOLD: Duration = Duration::from_secs(20);
const DEFAULT_LIMIT: u32 = 100;

#[derive(clap::Args)]
pub struct Args {
    /// Keep printing events as they happen
    #[arg(short, long)]
    follow: bool,
    /// Show only this agent's events
    #[arg(long, value_name = "TARGET")]
    session: Option<String>,
    /// Show only this message's events
    #[arg(long, value_name = "ID")]
    message: Option<MessageId>,
    /// Show only this job's events
    #[arg(long, value_name = "ID")]
    job: Option<JobId>,
    /// Show only these kinds, such as message.failed; `message` selects every message.* kind
    #[arg(long, value_delimiter = ',', value_parser = kinds)]
    kind: Vec<Kinds>,
    /// Show only events from the last DURATION
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    since: Option<Duration>,
    /// Show only events after this `seq`, to continue where an earlier run stopped
    #[arg(long, value_name = "SEQ", conflicts_with = "limit")]
    after: Option<i64>,
    /// Show only the latest N events [default: 100, or all with --since or --after]
    #[arg(short = 'n', long, value_name = "N")]
    limit: Option<u32>,
}

#[derive(Clone)]
struct Kinds(Vec<EventKind>);

fn kinds(word: &str) -> Result<Kinds, String> {
    let word = word.to_lowercase();
    let named = EventKind::VARIANTS
        .iter()
        .filter(|name| **name == word || name.split('.').next() == Some(&word));
    let kinds: Vec<_> = named.filter_map(|name| name.parse().ok()).collect();
    match kinds.is_empty() {
        true => Err(format!("the kinds are {}", EventKind::VARIANTS.join(", "))),
        false => Ok(Kinds(kinds)),
    }
}

pub async fn run(ctx: &Ctx, args: Args) -> Result<Exit> {
    let from_start = args.since.is_some() && args.limit.is_none();
    let after = args.after.or(from_start.then_some(0));
    let mut request = ListEvents {
        target: args.session.map(|target| ctx.target(target, None)),
        filter: EventFilter {
            after,
            since: args.since.and_then(|since| Timestamp::now().checked_sub(since).ok()),
            sessions: Vec::new(),
            message: args.message,
            job: args.job,
            kinds: args.kind.into_iter().flat_map(|Kinds(kinds)| kinds).collect(),
            limit: after.is_none().then(|| args.limit.unwrap_or(DEFAULT_LIMIT)),
        },
        discover: false,
        hold: Duration::ZERO,
    };
    loop {
        let page: EventPage = ctx.client.call(&request).await?;
        for event in &page.events {
            ctx.out.show(event, || line(&describe(event)));
        }
        if reader_gone() || (!args.follow && (after.is_none() || page.events.is_empty())) {
            return Ok(Exit::Done);
        }
        request = ListEvents {
            target: None,
            filter: page.next,
            discover: false,
            hold: if args.follow { HOLD } else { Duration::ZERO },
        };
    }
}

pub fn describe(event: &Event) -> String {
    let time = event.at.to_zoned_datetime(TimeZone::system()).strftime("%F %T%.3f");
    let mut text = format!(
        "{time}  {:<18}  {}  {}",
        event.kind,
        event.session.as_deref().unwrap_or("-"),
        event.outcome
    );
    text.extend(event.reason.map(|reason| format!(" ({reason})")));
    let id =
        event.job.as_ref().map(JobId::as_str).or(event.message.as_ref().map(MessageId::as_str));
    text.extend(id.map(|id| format!("  {id}")));
    text.extend(event.attempt.filter(|&n| n > 0).map(|n| format!(" attempt {n}")));
    text.extend(
        event
            .intended
            .iter()
            .filter(|intended| **intended != event.outcome)
            .map(|intended| format!(" (meant: {intended})")),
    );
    text.extend(event.why.iter().map(|why| format!(": {}", why.replace('\n', " "))));
    text
}
