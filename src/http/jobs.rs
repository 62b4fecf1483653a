//! Routes about jobs.

use axum::Json;
use jiff::Timestamp;

use super::send::origin;
use super::{App, Body, LONGEST_HOLD, Reply, Shared};
use crate::agent::transcript::Format;
use crate::api::jobs::{JobSeen, JobShown, Parties, Report, RunJob, ShowJob};
use crate::model::{
    ErrorKind, EventFilter, Job, JobControl, JobId, JobState, Origin, Result, SessionId,
};

pub async fn run(app: Shared, Body(mut request): Body<RunJob>) -> Reply<Job> {
    if let Ok((earlier, _)) = app.sessions.store().job(&request.id) {
        return Ok(Json(earlier));
    }
    app.require_local(&mut request.target).await?;
    let spawner = app.jobs.will_spawn(&request.target.target)?;
    let (session, session_id) = worker(&app, &request, spawner.is_some()).await?;
    let origin = origin(&app, request.caller, &[]).await;
    let usual = &app.sessions.context().settings().config.jobs;
    let job = Job {
        id: request.id,
        session,
        session_id,
        state: JobState::Waiting,
        reason: None,
        detail: None,
        unknown: false,
        after: request.after,
        retries: request.retries.unwrap_or(usual.retries),
        check: request.check,
        failed_checks: 0,
        check_output: None,
        screen: None,
        spec: request.spec,
        verdicts: Vec::new(),
        message: None,
        reply: None,
        report: None,
        asking: None,
        created_at: Timestamp::now(),
        started_at: None,
        ended_at: None,
    };
    let conduct = JobControl {
        origin,
        spawn: request.spawn,
        spawner,
        max_time: request.max_time.unwrap_or(usual.max_time),
        max_quiet: request.max_quiet.unwrap_or(usual.max_quiet),
        began_at: None,
        ending: None,
        reports: 0,
        dialog: None,
    };
    if conduct.max_time.is_zero() || conduct.max_quiet.is_zero() {
        return Err(ErrorKind::Usage.because("a job's limits are longer than 0"));
    } else if job.check.as_ref().is_some_and(|check| check.trim().is_empty()) {
        return Err(ErrorKind::Usage.because("the check is empty, and could never fail"));
    }
    if let Some(spec) =
        job.spec.as_ref().filter(|spec| job.after.is_none() && !spec.root.join(&spec.path).exists())
    {
        return Err(ErrorKind::NotFound.because(format!(
            "there is no spec {} under {}",
            spec.path,
            spec.root.display()
        )));
    }
    app.jobs.submit(
        &job,
        &conduct,
        &request.brief,
        &request.env.unwrap_or_else(|| app.sessions.context().settings().config.environment()),
    )?;
    crate::hooks::at("delegated").await;
    Ok(Json(job))
}

/// The name of the session that is to do it, and its id if it is there already.
async fn worker(app: &App, request: &RunJob, awaited: bool) -> Result<(String, Option<SessionId>)> {
    let name = request.target.target.clone();
    let (profile, found) = match (&request.spawn, awaited) {
        (None, true) => return Ok((name, None)),
        (Some(_), true) => {
            return Err(ErrorKind::Refused
                .because(format!("another job is to spawn {name}"))
                .hint("leave out --spawn to use that session"));
        }
        (Some(staffing), false) => {
            app.sessions.check_free(&name)?;
            (app.sessions.context().settings().profile_of(&staffing.agent)?, (name, None))
        }
        (None, false) => {
            let live = app.find(&request.target).await?;
            (live.profile(), (app.sessions.row(live.id)?.name, Some(live.id)))
        }
    };
    match profile.transcript {
        Format::None => Err(ErrorKind::Refused.because(format!(
            "the {} profile has no transcript, so nothing would tell when a job is done",
            profile.name
        ))),
        _ => Ok(found),
    }
}

/// The body is how many that are over are listed too.
pub async fn list(app: Shared, Body(ended): Body<u32>) -> Reply<Vec<Job>> {
    Ok(Json(app.sessions.store().jobs(ended)?.into_iter().map(|(job, _)| job).collect()))
}

pub async fn show(app: Shared, Body(ShowJob { id, hold }): Body<ShowJob>) -> Reply<JobShown> {
    let store = app.sessions.store();
    let ask = || {
        let mut rounds = vec![store.job(&id)?.0];
        while let Some(Ok((earlier, _))) =
            rounds[rounds.len() - 1].after.as_ref().map(|after| store.job(after))
        {
            rounds.push(earlier);
        }
        Ok(rounds)
    };
    let rests = |rounds: &Vec<Job>| {
        rounds[0].state.is_over() || rounds.iter().any(|job| job.state == JobState::Halted)
    };
    let mut earlier_rounds = app.hold(hold, ask, rests).await?;
    let mut job = earlier_rounds.remove(0);
    if let Some(message) =
        job.message.as_ref().filter(|_| job.state == JobState::Queued && job.asking.is_none())
    {
        job.detail = job
            .detail
            .or(store.receipt(message)?.reason.map(|reason| reason.describe().to_owned()));
    }
    earlier_rounds.reverse();
    let (events, _) = store.events(&EventFilter { job: Some(id), ..EventFilter::default() })?;
    Ok(Json(JobShown { job, events, earlier_rounds }))
}

pub async fn seen(
    app: Shared,
    Body(JobSeen { id, state, waited, caller }): Body<JobSeen>,
) -> Reply<()> {
    let viewer = origin(&app, caller, &[]).await;
    let seen = app.sessions.store().update_job(&id, |file| match file.job.state == state {
        // Anyone else's look must not keep the news from whoever has delegated it.
        true if waited && file.conduct.origin == viewer => file.dismiss_notices(),
        true => file.unlist_notices(),
        false => Ok(()),
    });
    seen.map(Json)
}

pub async fn parties(app: Shared, Body(id): Body<JobId>) -> Reply<Parties> {
    let (job, conduct) = app.sessions.store().job(&id)?;
    let delegator = match conduct.origin {
        Origin::Local { sender } => sender.and_then(|sender| sender.session),
        _ => None,
    };
    Ok(Json(Parties { delegator, worker: job.session_id }))
}

pub async fn cancel(app: Shared, Body(id): Body<JobId>) -> Reply<Job> {
    app.jobs.cancel(&id).await?;
    app.hold(LONGEST_HOLD, || Ok(app.sessions.store().job(&id)?.0), |job| job.state.is_over())
        .await
        .map(Json)
}

pub async fn approve(app: Shared, Body(id): Body<JobId>) -> Reply<Job> {
    app.jobs.approve(&id).map(Json)
}

pub async fn report(app: Shared, Body(Report { id, text, error }): Body<Report>) -> Reply<Job> {
    app.jobs.report(&id, &text, error).map(Json)
}
