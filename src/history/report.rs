//! Sums up usage by session, job, day or model.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::Range;
use std::sync::Arc;

use jiff::tz::TimeZone;
use jiff::{Timestamp, civil};

use super::requests::Counted;
use super::scope::{ScopedArchive, owner_at};
use super::{History, Scope, blocking};
use crate::config::{Config, prices_date};
use crate::model::{
    Job, JobControl, Result, SessionId, Skipped, Usage, UsageGroup, UsageReport, UsageRow,
};
use crate::store::SessionConversation;

pub struct UsageQuery {
    pub scope: Scope,
    pub by: UsageGroup,
    /// Only requests from this time on count.
    pub since: Timestamp,
    /// The zone in which days begin.
    pub zone: TimeZone,
}

/// What a row is about. Rows are listed in this order.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum RowKey {
    Session(i64),
    /// The conversations of one agent that belong to no session.
    NoSession(String),
    /// An index into the list of jobs.
    Job(usize),
    Day(civil::Date),
    Model(String),
    /// The id is `None` for the conversations that belong to no session.
    DayAndSession(civil::Date, Option<i64>),
}

/// Finds the day of a time. Requests mostly come in order, so the last day is tried first.
struct Days {
    zone: TimeZone,
    last: (Range<Timestamp>, civil::Date),
}

impl Days {
    fn of(&mut self, at: Timestamp) -> civil::Date {
        if !self.last.0.contains(&at) {
            let day = at.to_zoned_datetime(self.zone.clone()).date();
            let start =
                |day: civil::Date| Some(day.to_zoned_datetime(self.zone.clone()).ok()?.timestamp());
            let end = day.tomorrow().ok().and_then(start);
            self.last = (start(day).unwrap_or(at)..end.unwrap_or(at), day);
        }
        self.last.1
    }
}

/// The time in which a job's agent has worked on the job, or `None` before the job has started.
fn working_time(job: &Job, control: &JobControl) -> Option<Range<Timestamp>> {
    Some(control.pasted_at.or(job.started_at)?..job.ended_at.unwrap_or(Timestamp::MAX))
}

impl ScopedArchive {
    /// Reads what is new, and calls `each` for every request with the session that it belongs to.
    fn count(
        &self,
        config: &Config,
        skipped: &mut Skipped,
        mut each: impl FnMut(Counted, Option<&SessionConversation>),
    ) {
        let (mut sources, mut index) = (self.sources(skipped), self.indexed.requests.lock());
        index.update(&self.indexed.archive, &mut sources);
        for known in sources.iter().map(|source| index.get(source)) {
            *skipped += known.reading.skipped;
            skipped.damaged += u32::from(known.is_unreadable);
        }
        let owners: Vec<_> = sources.iter().map(|source| self.owners_of(source)).collect();
        index.count(&sources, config, |request| {
            let owner = owner_at(owners[request.source], request.at);
            each(request, owner);
        });
    }
}

impl History {
    pub async fn usage(self: &Arc<Self>, query: UsageQuery) -> Result<UsageReport> {
        let (store, settings) = (&self.context.store, self.context.settings());
        let jobs = if query.by == UsageGroup::Job { store.jobs(u32::MAX)? } else { Vec::new() };
        let mut sessions = store.sessions()?;
        sessions.retain(|row| query.scope.includes(Some(row.id)));
        let has_usage =
            |name: &String| settings.profiles.get(name).is_ok_and(|p| p.transcript.has_usage());
        let agents: BTreeSet<_> = sessions.into_iter().map(|row| row.run.profile).collect();
        let agents_without_usage = agents.into_iter().filter(|name| !has_usage(name)).collect();
        let archives = self.archives_in(&query.scope)?;
        let _lock = self.usage_lock.lock().await;
        let (rows, skipped) =
            blocking(move || sum_up(&archives, &query, &jobs, &settings.config)).await;
        Ok(UsageReport { rows, prices_date: prices_date(), agents_without_usage, skipped })
    }

    /// Returns what a job's session has used since the job's brief was pasted.
    pub async fn usage_of_job(self: &Arc<Self>, job: &Job, control: &JobControl) -> Result<Usage> {
        let (Some(session), Some(time)) = (job.session_id, working_time(job, control)) else {
            return Ok(Usage::default());
        };
        let scope = Scope::Sessions(vec![session]);
        let query =
            UsageQuery { scope, by: UsageGroup::Session, since: time.start, zone: TimeZone::UTC };
        Ok(self.usage(query).await?.rows.pop().unwrap_or_default().usage)
    }
}

fn sum_up(
    archives: &[ScopedArchive],
    query: &UsageQuery,
    jobs: &[(Job, JobControl)],
    config: &Config,
) -> (Vec<UsageRow>, Skipped) {
    let mut job_times: HashMap<SessionId, Vec<_>> = HashMap::new();
    for (index, (job, control)) in jobs.iter().enumerate() {
        if let Some((session, time)) = job.session_id.zip(working_time(job, control)) {
            job_times.entry(session).or_default().push((time, index));
        }
    }
    let never = Timestamp::MIN..Timestamp::MIN;
    let mut days = Days { zone: query.zone.clone(), last: (never, civil::Date::ZERO) };
    let (mut rows, mut skipped) = (BTreeMap::<RowKey, UsageRow>::new(), Skipped::default());
    for archive in archives {
        archive.count(config, &mut skipped, |request, owner| {
            if request.at < query.since || !query.scope.includes(owner.map(|owner| owner.session)) {
                return;
            }
            let key = match (query.by, owner) {
                (UsageGroup::Session, Some(owner)) => RowKey::Session(owner.session.0),
                (UsageGroup::Session, None) => RowKey::NoSession(archive.agent.clone()),
                (UsageGroup::Day, _) => RowKey::Day(days.of(request.at)),
                (UsageGroup::DayAndSession, owner) => {
                    RowKey::DayAndSession(days.of(request.at), owner.map(|owner| owner.session.0))
                }
                (UsageGroup::Model, _) => RowKey::Model(request.model.to_owned()),
                (UsageGroup::Job, owner) => {
                    let times = owner.and_then(|owner| job_times.get(&owner.session));
                    match times.into_iter().flatten().find(|(time, _)| time.contains(&request.at)) {
                        Some((_, index)) => RowKey::Job(*index),
                        None => return,
                    }
                }
            };
            let row = rows.entry(key).or_insert_with_key(|key| {
                let of_owner = UsageRow {
                    session: owner.map(|owner| owner.session_name.clone()),
                    session_id: owner.map(|owner| owner.session),
                    agent: Some(owner.map_or(&archive.agent, |owner| &owner.profile).clone()),
                    ..UsageRow::default()
                };
                match key {
                    RowKey::Session(_) | RowKey::NoSession(_) => of_owner,
                    RowKey::Job(index) => {
                        UsageRow { job: Some(jobs[*index].0.id.clone()), ..of_owner }
                    }
                    RowKey::DayAndSession(day, Some(_)) => UsageRow { day: Some(*day), ..of_owner },
                    RowKey::Day(day) | RowKey::DayAndSession(day, None) => {
                        UsageRow { day: Some(*day), ..UsageRow::default() }
                    }
                    RowKey::Model(model) => {
                        UsageRow { model: Some(model.clone()), ..UsageRow::default() }
                    }
                }
            });
            let usage =
                if request.is_extra { row.extra.get_or_insert_default() } else { &mut row.usage };
            request.add_to(usage);
            row.requests += u64::from(!request.is_extra);
        });
    }
    (rows.into_values().collect(), skipped)
}
