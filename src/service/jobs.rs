//! Operations on jobs.

use std::sync::Arc;

use super::locate::Lookup;
use super::permissions::{JobAccess, check_job_access};
use super::{Call, Handle, LONGEST_HOLD, Operation, Permission, Service, ending_text};
use crate::api::jobs::{
    ApproveJob, CancelJob, JobParties, JobShown, JobUpdate, ListJobs, MarkJobSeen, Parties,
    ReportOnJob, RunJob, ShowBrief, ShowJob, WatchJob,
};
use crate::api::{Caller, MessageText};
use crate::model::{
    ErrorKind, EventFilter, Job, JobControl, JobId, JobState, Origin, Result, SendOptions,
    SessionId, digest, without_job_instructions,
};
use crate::store::Topic;

pub const OPERATIONS: &[Operation] = &[
    Operation::of::<RunJob>(),
    Operation::of::<ListJobs>(),
    Operation::of::<ShowJob>(),
    Operation::of::<ShowBrief>(),
    Operation::of::<WatchJob>(),
    Operation::of::<MarkJobSeen>(),
    Operation::of::<JobParties>(),
    Operation::of::<CancelJob>(),
    Operation::of::<ApproveJob>(),
    Operation::of::<ReportOnJob>(),
];

impl Service {
    /// Returns a job, if the caller may have that access to it.
    fn job_for(&self, caller: &Caller, access: JobAccess, id: &JobId) -> Result<(Job, JobControl)> {
        let (job, control) = self.store().job(id)?;
        check_job_access(caller, access, &job, &control).map(|()| (job, control))
    }

    /// Returns a new job for a request, in the state `waiting`.
    pub(super) fn new_job(
        &self,
        request: &RunJob,
        session: String,
        session_id: Option<SessionId>,
        origin: Origin,
    ) -> (Job, JobControl) {
        let defaults = &self.context.settings().config.jobs;
        let job = Job {
            after: request.after.clone(),
            retries: request.retries.unwrap_or(defaults.retries),
            check: request.check.clone(),
            max_cost_usd: request.max_cost_usd,
            spec: request.spec.clone(),
            ..Job::waiting(request.id.clone(), session, session_id)
        };
        let max_time = request.max_time.unwrap_or(defaults.max_time);
        let max_quiet = request.max_quiet.unwrap_or(defaults.max_quiet);
        let control = JobControl {
            spawn: request.spawn.clone(),
            ..JobControl::new(origin, max_time, max_quiet)
        };
        (job, control)
    }

    /// Adds to a queued job's `detail` what its message waits for.
    fn with_wait_reason(&self, mut job: Job) -> Result<Job> {
        if let (Some(message), JobState::Queued, None, None) =
            (&job.message, job.state, &job.asking, &job.detail)
        {
            job.detail =
                self.store().receipt(message)?.reason.map(|reason| reason.describe().to_owned());
        }
        Ok(job)
    }
}

impl Handle for RunJob {
    fn needs(&self) -> Vec<Permission> {
        let runs_check =
            (self.check.is_some() || self.spec.is_some()).then_some(Permission::RunCheck);
        let spawns = self.spawn.is_some().then_some(Permission::Spawn);
        [Permission::Jobs].into_iter().chain(runs_check).chain(spawns).collect()
    }

    async fn run(mut self, service: &Arc<Service>, call: &Call) -> Result<Job> {
        let caller = &call.caller;
        if let Ok((job, control)) = service.store().job(&self.id) {
            check_job_access(caller, JobAccess::Show, &job, &control)?;
            return match control.host.filter(|_| !job.state.is_over()) {
                // The daemon may have died between storing its copy and asking the other host.
                Some(host) => service.repeat_remote_job(host, job, self).await,
                None => Ok(job),
            };
        }
        if self.spawn.is_some() {
            // With `--spawn`, `--agent` names the agent to start, and not a profile for a running
            // program.
            self.target.agent = None;
        }
        // A name that is yet to be spawned must not be taken for the short name of a team's session.
        let remote =
            match self.spawn.is_some() || service.jobs.will_spawn(&self.target.target)?.is_some() {
                true => service.split_host(caller, &mut self.target).await?,
                false => service.resolve_host_and_role(caller, &mut self.target).await?,
            };
        let origin = service.origin(caller, self.caller_pane.take(), &[]).await;
        if let Some(remote) = remote {
            return remote.run_job(service, self, origin).await;
        }
        let spawner = service.jobs.will_spawn(&self.target.target)?;
        let (session, session_id) = find_worker(service, caller, &self, spawner.is_some()).await?;
        if let Some(after) = &self.after {
            service.job_for(caller, JobAccess::Show, after)?;
        }
        let (job, control) = service.new_job(&self, session, session_id, origin);
        let control = JobControl { spawner, ..control };
        check_new_job(&job, &control)?;
        let env = self.env.unwrap_or_else(|| service.context.settings().config.environment());
        service.jobs.submit(&job, &control, &self.brief, &env)?;
        crate::hooks::at("delegated").await;
        Ok(job)
    }
}

fn check_new_job(job: &Job, control: &JobControl) -> Result<()> {
    if control.max_time.is_zero() || control.max_quiet.is_zero() {
        return Err(ErrorKind::Usage
            .because("a job's time limit and quiet limit must both be longer than 0"));
    } else if job.max_cost_usd.is_some_and(|limit| !(limit > 0.0 && limit.is_finite())) {
        return Err(ErrorKind::Usage.because("a job's cost limit must be more than 0"));
    } else if job.check.as_ref().is_some_and(|check| check.trim().is_empty()) {
        return Err(ErrorKind::Usage.because("the check is empty, and could never fail"));
    }
    // A job that follows another may have a spec that the earlier job is yet to write.
    match job
        .spec
        .as_ref()
        .filter(|spec| job.after.is_none() && !spec.root.join(&spec.path).exists())
    {
        Some(spec) => Err(ErrorKind::NotFound.because(format!(
            "there is no spec {} under {}",
            spec.path,
            spec.root.display()
        ))),
        None => Ok(()),
    }
}

/// Returns the name of the session that will do the job, and its id if the session exists already.
/// `has_spawner` is true if an earlier job is yet to spawn a session of that name.
async fn find_worker(
    service: &Service,
    caller: &Caller,
    request: &RunJob,
    has_spawner: bool,
) -> Result<(String, Option<SessionId>)> {
    let name = request.target.target.clone();
    let (profile, worker) = match (&request.spawn, has_spawner) {
        (None, true) => return Ok((name, None)),
        (Some(_), true) => {
            return Err(ErrorKind::Refused
                .because(format!("another job is already going to spawn {name}"))
                .hint("leave out --spawn to use that session"));
        }
        (Some(spawn), false) => {
            service.lifecycle.check_name_free(&name)?;
            let project = service.projects.find(&spawn.folder).await?;
            let settings = service.context.settings();
            (
                settings
                    .profile_of(&project.choose_agent(spawn.agent.as_deref(), &settings.config)?)?,
                (name, None),
            )
        }
        (None, false) => {
            let live = service.find_here(&request.target, Lookup::Inspect).await?;
            (live.profile(), (service.store().require_session(live.id)?.name, Some(live.id)))
        }
    };
    if profile.transcript.is_none() {
        return Err(ErrorKind::Refused.because(format!(
            "the {} profile has no transcript, so ackmux could not tell when a job is done",
            profile.name
        )));
    } else if request.max_cost_usd.is_some() && !profile.transcript.has_usage() {
        return Err(ErrorKind::Refused.because(format!(
            "the records of {} hold no usage, so ackmux could not keep a cost limit",
            profile.name
        )));
    }
    if matches!(caller, Caller::Host(_)) {
        // `Jobs::submit` appends an `[ackmux]` paragraph to the brief, so the brief is checked with
        // such an ending. Only a plain prompt, which runs each line separately, could then read the
        // brief as a command.
        let typed = format!("{}\n\n[ackmux]", request.brief);
        service
            .check_permissions(
                caller,
                &ending_text::needs(&profile, &typed, SendOptions::default()),
            )
            .await?;
    }
    Ok(worker)
}

impl Handle for ListJobs {
    fn needs(&self) -> Vec<Permission> {
        vec![Permission::Read]
    }

    async fn run(self, service: &Arc<Service>, call: &Call) -> Result<Vec<Job>> {
        let mut jobs = service.store().jobs(self.0)?;
        jobs.retain(|(job, control)| {
            check_job_access(&call.caller, JobAccess::Show, job, control).is_ok()
        });
        jobs.into_iter().map(|(job, control)| service.with_host_status(job, &control)).collect()
    }
}

impl Handle for ShowJob {
    fn needs(&self) -> Vec<Permission> {
        vec![Permission::Read]
    }

    async fn run(self, service: &Arc<Service>, call: &Call) -> Result<JobShown> {
        let (Self { id, hold }, store) = (self, service.store());
        let (_, control) = service.job_for(&call.caller, JobAccess::Show, &id)?;
        // This job comes first, and then each job that it follows.
        let read_rounds = || {
            let mut rounds = vec![store.job(&id)?.0];
            while let Some(Ok((earlier, _))) =
                rounds[rounds.len() - 1].after.as_ref().map(|after| store.job(after))
            {
                rounds.push(earlier);
            }
            Ok(rounds)
        };
        let is_at_rest = |rounds: &Vec<Job>| {
            rounds[0].state.is_over() || rounds.iter().any(|job| job.state == JobState::Halted)
        };
        let mut earlier_rounds =
            service.wait_until_for_topic(Topic::Jobs, hold, read_rounds, is_at_rest).await?;
        let job = service.with_wait_reason(earlier_rounds.remove(0))?;
        earlier_rounds.reverse();
        let (events, _) = store.events(&EventFilter { job: Some(id), ..EventFilter::default() })?;
        Ok(JobShown { job: service.with_host_status(job, &control)?, events, earlier_rounds })
    }
}

impl Handle for ShowBrief {
    fn needs(&self) -> Vec<Permission> {
        vec![Permission::Read]
    }

    async fn run(self, service: &Arc<Service>, call: &Call) -> Result<MessageText> {
        let (job, control) = service.store().job(&self.0)?;
        check_job_access(&call.caller, JobAccess::Show, &job, &control)?;
        let brief = service.store().brief(&self.0)?;
        Ok(MessageText { text: without_job_instructions(&brief).to_owned() })
    }
}

impl Handle for WatchJob {
    fn needs(&self) -> Vec<Permission> {
        vec![Permission::Read]
    }

    async fn run(self, service: &Arc<Service>, call: &Call) -> Result<JobUpdate> {
        let read = || {
            let (job, _) = service.job_for(&call.caller, JobAccess::Show, &self.id)?;
            let job = service.with_wait_reason(job)?;
            Ok(JobUpdate { digest: digest(serde_json::json!(job).to_string(), 8), job })
        };
        service.wait_until(LONGEST_HOLD, read, |update| update.digest != self.known).await
    }
}

impl Handle for MarkJobSeen {
    fn needs(&self) -> Vec<Permission> {
        vec![Permission::Jobs]
    }

    async fn run(self, service: &Arc<Service>, call: &Call) -> Result<()> {
        service.job_for(&call.caller, JobAccess::Show, &self.id)?;
        let viewer = service.origin(&call.caller, self.caller_pane, &[]).await;
        service.store().update_job(&self.id, |tx| match tx.job.state == self.state {
            // A notice is cancelled only if the delegator itself waited for the job. For any other
            // viewer the notice is hidden from lists, but is still sent to the delegator.
            true if self.waited && tx.control.origin == viewer => tx.dismiss_notices(),
            true => tx.unlist_notices(),
            false => Ok(()),
        })
    }
}

impl Handle for JobParties {
    fn needs(&self) -> Vec<Permission> {
        vec![Permission::Read]
    }

    async fn run(self, service: &Arc<Service>, call: &Call) -> Result<Parties> {
        let (job, control) = service.job_for(&call.caller, JobAccess::Show, &self.0)?;
        Ok(Parties { delegator: control.delegator(), worker: job.session_id })
    }
}

impl Handle for CancelJob {
    fn needs(&self) -> Vec<Permission> {
        vec![Permission::Jobs]
    }

    async fn run(self, service: &Arc<Service>, call: &Call) -> Result<Job> {
        let Self(id) = self;
        if let Some(host) = service.job_for(&call.caller, JobAccess::Control, &id)?.1.host {
            return service.cancel_remote_job(&host, id).await;
        }
        service.jobs.cancel(&id).await?;
        service
            .wait_until_for_topic(
                Topic::Job(&id),
                LONGEST_HOLD,
                || Ok(service.store().job(&id)?.0),
                |job| job.state.is_over(),
            )
            .await
    }
}

impl Handle for ApproveJob {
    fn needs(&self) -> Vec<Permission> {
        vec![Permission::ApproveJob]
    }

    async fn run(self, service: &Arc<Service>, call: &Call) -> Result<Job> {
        match service.job_for(&call.caller, JobAccess::Control, &self.0)?.1.host {
            Some(host) => service.approve_remote_job(&host, self.0).await,
            None => service.jobs.approve(&self.0),
        }
    }
}

impl Handle for ReportOnJob {
    fn needs(&self) -> Vec<Permission> {
        vec![Permission::Jobs]
    }

    async fn run(self, service: &Arc<Service>, call: &Call) -> Result<Job> {
        let Self { id, text, error } = self;
        match service.job_for(&call.caller, JobAccess::Report, &id)?.1.host {
            Some(host) => Err(ErrorKind::Refused.because(format!(
                "job {id} runs on the host {host}, and only its agent there reports on it"
            ))),
            None => service.jobs.report(&id, &text, error),
        }
    }
}
