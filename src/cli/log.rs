//! `ackmux log`: prints an agent's conversation.

use std::time::Duration;

use super::exit::Exit;
use super::output::{line, note, reader_gone, stderr_line};
use super::{Ctx, TargetArgs};
use crate::api::history::ShowLog;
use crate::api::{ReadTurn, SessionRef};
use crate::model::time::local;
use crate::model::{LogEntry, LogPage, LogRange, Result, Skipped};

/// How many entries `--follow` begins with.
const ENTRIES_BEFORE_FOLLOWING: u32 = 20;
const HOLD: Duration = Duration::from_secs(10);

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    target: TargetArgs,
    /// Print only the last N entries [default: all, or 20 with --follow]
    #[arg(short = 'n', long = "last", value_name = "N")]
    last: Option<u32>,
    /// Keep printing entries as they come. With --json, each is on a line of its own
    #[arg(short, long)]
    follow: bool,
    /// An earlier conversation of the session, by a part of the name that `search` shows
    #[arg(long, value_name = "NAME")]
    conversation: Option<String>,
}

struct Log<'a> {
    ctx: &'a Ctx,
    target: SessionRef,
    conversation: Option<String>,
    /// With `--json` and without `--follow`, the entries are collected for one array.
    array: Option<Vec<LogEntry>>,
    /// The day of the last entry that was printed.
    day: Option<String>,
    skipped: Skipped,
}

pub async fn run(ctx: &Ctx, Args { target, last, follow, conversation }: Args) -> Result<Exit> {
    let array = (ctx.out.json && !follow).then(Vec::new);
    let target = target.on(ctx).into();
    let mut log = Log { ctx, target, conversation, array, day: None, skipped: Skipped::default() };
    let mut page = match last.or(follow.then_some(ENTRIES_BEFORE_FOLLOWING)) {
        Some(count) => log.last_entries(count).await?,
        None => log.page(LogRange::After(String::new()), Duration::ZERO).await?,
    };
    if page.entries.is_empty() && !page.more && last != Some(0) && !ctx.out.json {
        stderr_line(&format!("the conversation of {} is empty", page.session));
    }
    while !reader_gone() {
        log.print(page.entries);
        if !page.more {
            log.caught_up(follow).await;
        }
        if !page.more && !follow {
            break;
        }
        let hold = if page.more { Duration::ZERO } else { HOLD };
        let next = log.page(LogRange::After(page.next), hold).await?;
        if page.conversation.is_some() && next.conversation != page.conversation {
            note(&format!("{} has moved to another conversation", next.session));
        }
        page = next;
    }
    log.array.iter().for_each(|entries| ctx.out.show(entries, || ()));
    Ok(Exit::Done)
}

impl Log<'_> {
    async fn page(&mut self, range: LogRange, hold: Duration) -> Result<LogPage> {
        let (target, conversation) = (self.target.clone(), self.conversation.clone());
        let page = self.ctx.client.call(&ShowLog { target, conversation, range, hold }).await?;
        self.skipped += page.skipped;
        Ok(page)
    }

    /// Returns the last `count` entries as one page. The daemon's pages may be smaller.
    async fn last_entries(&mut self, count: u32) -> Result<LogPage> {
        let mut page = self.page(LogRange::Last { count, before: None }, Duration::ZERO).await?;
        let mut newest_first: Vec<_> = page.entries.drain(..).rev().collect();
        while let Some(before) = page.earlier.take()
            && let count @ 1.. = count.saturating_sub(newest_first.len() as u32)
        {
            let earlier =
                self.page(LogRange::Last { count, before: Some(before) }, Duration::ZERO).await?;
            newest_first.extend(earlier.entries.into_iter().rev());
            page.earlier = earlier.earlier;
        }
        newest_first.reverse();
        Ok(LogPage { entries: newest_first, ..page })
    }

    /// Runs once everything that the agent has recorded so far is printed.
    async fn caught_up(&mut self, follow: bool) {
        let mut skipped = std::mem::take(&mut self.skipped);
        if follow {
            // The line is printed once the agent has finished it.
            skipped.unfinished = 0;
        }
        skipped.summary().iter().for_each(|summary| note(summary));
        if self.conversation.is_none() {
            self.ctx.mark_read(ReadTurn::LastOf(self.target.clone())).await;
        }
    }

    fn print(&mut self, entries: Vec<LogEntry>) {
        if let Some(array) = &mut self.array {
            return array.extend(entries);
        }
        for entry in entries {
            self.ctx.out.show(&entry, || {
                let day = entry.at.map(|at| local(at, "%a %F"));
                if let Some(day) = day.filter(|day| self.day.as_ref() != Some(day)) {
                    line(&format!("-- {day} --"));
                    self.day = Some(day);
                }
                print_entry(&entry);
            });
        }
    }
}

/// Every line of a text is indented, so that no text can pass for another entry.
fn print_entry(entry: &LogEntry) {
    let time = entry.at.map(|at| local(at, "%T")).unwrap_or_default();
    let (text, remarks) = (entry.shown_text(), entry.remarks());
    let mut lines = text.lines();
    line(
        format!("{time:<8}  {:<7}  {}", entry.kind.to_string(), lines.next().unwrap_or_default())
            .trim_end(),
    );
    lines.for_each(|text| line(format!("{:19}{text}", "").trim_end()));
    remarks.iter().for_each(|remark| line(&format!("{:10}[{remark}]", "")));
}
