//! Jobs that this host has delegated to other hosts.
//!
//! Such a job runs on the other host, and goes on while this host is off. This host keeps a copy of
//! the job, so that `job list`, `job wait`, `--after` and the notices work as they do for a local
//! job.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use tokio::task::JoinHandle;

use super::RemoteTarget;
use crate::api::fleet::{RemoteCall, RemoteOp};
use crate::api::jobs::{JobUpdate, RunJob};
use crate::model::text::{age, clean};
use crate::model::{Error, ErrorKind, HostName, Job, JobControl, JobId, Origin, Result};
use crate::runtime::Commits;
use crate::service::Service;
use crate::store::Topic;

/// The pause after a host has not answered, or the store has failed.
const RETRY: Duration = Duration::from_secs(2);
/// The pause after a host has not found a job that may still be on its way there.
const RETRY_NOT_FOUND: Duration = Duration::from_millis(300);
/// The pause after a commit before the jobs are read again. One delivery commits many times, and
/// the pause lets one read cover those commits.
const AFTER_COMMIT: Duration = Duration::from_millis(30);
/// After this long, a request to run a job can no longer arrive. A host refuses a request that is
/// over 10 s old, and this host stops waiting for the answer after 40 s.
const REQUEST_LIFETIME: SignedDuration = SignedDuration::from_secs(60);

impl RemoteTarget {
    /// Delegates a job to this target. The copy is stored first, so that a crash cannot leave a job
    /// running on the other host that this host does not know.
    pub async fn run_job(&self, service: &Service, request: RunJob, origin: Origin) -> Result<Job> {
        let (store, id) = (service.store(), request.id.clone());
        if let Some(after) = &request.after
            && store.job(after)?.1.host.as_ref() != Some(&self.host)
        {
            return Err(ErrorKind::Refused
                .because(format!(
                    "a job on {0} can only follow another job on {0}, and job {after} is not one",
                    self.host
                ))
                .hint(format!("run `ackmux job wait {after}` first, and leave out --after")));
        }
        let (job, control) = service.new_job(
            &request,
            self.to_string(),
            Some(service.placeholder_session_id(self)?),
            origin,
        );
        let control = JobControl { host: Some(self.host.clone()), spawn: None, ..control };
        store.add_job(&job, &control, &clean(&request.brief)?.0)?;
        match self.send_job(service, request).await {
            Err(error) if error.kind != ErrorKind::Unconfirmed => {
                store.remove_job(&id).and(Err(error))
            }
            result => result.and_then(|()| Ok(store.job(&id).map_err(unconfirmed)?.0)),
        }
    }

    /// Asks the host to run a job. The job in the reply is not stored, because `follow_remote_job`
    /// may already have stored a later state.
    async fn send_job(&self, service: &Service, request: RunJob) -> Result<()> {
        service.store().update_job(&request.id, |tx| {
            tx.control.began_at = Some(Timestamp::now());
            Ok(())
        })?;
        crate::hooks::at("before_remote_job").await;
        let request = RunJob { env: None, caller_pane: None, ..request };
        self.ask::<Job>(service, RemoteOp::RunJob(Box::new(request))).await.map(drop)
    }
}

fn unconfirmed(error: Error) -> Error {
    Error { kind: ErrorKind::Unconfirmed, ..error }
}

impl Service {
    /// Sends a job again whose copy is stored already. The other host runs each id once.
    pub(in crate::service) async fn repeat_remote_job(
        &self,
        host: HostName,
        copy: Job,
        request: RunJob,
    ) -> Result<Job> {
        let name =
            HostName::split(&copy.session).map_or(&*copy.session, |(_, name)| name).to_owned();
        // Any error is `Unconfirmed`, because the first try may have reached the host even if this
        // try fails.
        RemoteTarget { host, name }
            .send_job(self, request)
            .await
            .map(|()| copy)
            .map_err(unconfirmed)
    }

    pub(in crate::service) async fn cancel_remote_job(
        &self,
        host: &HostName,
        id: JobId,
    ) -> Result<Job> {
        self.change_remote_job(host, &id, RemoteOp::CancelJob(id.clone())).await
    }

    pub(in crate::service) async fn approve_remote_job(
        &self,
        host: &HostName,
        id: JobId,
    ) -> Result<Job> {
        self.change_remote_job(host, &id, RemoteOp::ApproveJob(id.clone())).await
    }

    /// Asks a host to change a job, and waits a moment for the follower to bring the copy up to
    /// date.
    async fn change_remote_job(&self, host: &HostName, id: &JobId, op: RemoteOp) -> Result<Job> {
        let before = self.store().job(id)?.0;
        let target = format!("job {id}");
        let after: Job = self.ask_host(host, RemoteCall { target, op }).await?;
        if after.state.is_over() {
            return self.copy_remote_job(host, after);
        }
        self.wait_until_for_topic(
            Topic::Job(id),
            RETRY,
            || Ok(self.store().job(id)?.0),
            |job| *job != before,
        )
        .await
    }

    /// Adds to an open job's `detail` that its host is offline, since the copy may then be out of
    /// date.
    pub(in crate::service) fn with_host_status(
        &self,
        mut job: Job,
        control: &JobControl,
    ) -> Result<Job> {
        let Some(name) = control.host.as_ref().filter(|_| !job.state.is_over()) else {
            return Ok(job);
        };
        if let Some(host) =
            self.fleet.hosts()?.iter().find(|host| host.name == *name && !host.online)
        {
            let earlier = job.detail.map(|detail| format!("{detail}; ")).unwrap_or_default();
            job.detail = Some(format!(
                "{earlier}the host {name} is offline, so this is as of {} ago",
                age(host.heard_at)
            ));
        }
        Ok(job)
    }

    /// Keeps one task running for each open job on another host.
    pub async fn follow_remote_jobs(self: Arc<Self>) {
        let mut commits = Commits::for_topic(self.store(), Topic::Jobs, AFTER_COMMIT);
        let mut followers = HashMap::<JobId, JoinHandle<()>>::new();
        loop {
            followers.retain(|_, follower| !follower.is_finished());
            let open = match self.store().open_remote_jobs() {
                Ok(open) => open,
                Err(error) => {
                    tracing::error!("cannot read the jobs on other hosts: {error}");
                    tokio::time::sleep(RETRY).await;
                    continue;
                }
            };
            for (id, host) in open {
                let follow = || tokio::spawn(Arc::clone(&self).follow_remote_job(host, id.clone()));
                followers.entry(id.clone()).or_insert_with(follow);
            }
            commits.wait(None).await;
        }
    }

    /// Copies each change of a job from its host, until the job is over or its copy has been
    /// removed.
    async fn follow_remote_job(self: Arc<Self>, host: HostName, id: JobId) {
        let mut known = String::new();
        loop {
            let sent_at = match self.store().job(&id) {
                Ok((job, _)) if job.state.is_over() => return,
                Err(error) if error.kind == ErrorKind::NotFound => return,
                found => {
                    found.ok().map(|(job, control)| control.began_at.unwrap_or(job.created_at))
                }
            };
            let may_yet_arrive = known.is_empty()
                && sent_at.is_none_or(|at| at.duration_until(Timestamp::now()) < REQUEST_LIFETIME);
            let op = RemoteOp::WatchJob { id: id.clone(), known: known.clone() };
            let copied = match self
                .ask_host(&host, RemoteCall { target: format!("job {id}"), op })
                .await
            {
                Ok(JobUpdate { digest, job }) if job.id == id => {
                    self.copy_remote_job(&host, job).map(|_| known = digest)
                }
                Ok(_) => Err(ErrorKind::Service.because("the host has answered with another job")),
                Err(error) if error.kind == ErrorKind::NotFound && may_yet_arrive => {
                    tokio::time::sleep(RETRY_NOT_FOUND).await;
                    continue;
                }
                Err(error) if error.kind == ErrorKind::NotFound => {
                    self.jobs.end_forgotten_copy(&id, &host)
                }
                Err(error) => Err(error),
            };
            if let Err(error) = copied {
                tracing::debug!(job = %id, "cannot follow the job on {host}: {error}");
                tokio::time::sleep(RETRY).await;
            }
        }
    }

    /// Updates the local copy from the job that a host has reported. The job's session gets the
    /// name `HOST/NAME` and the id of its local queue.
    fn copy_remote_job(&self, host: &HostName, job: Job) -> Result<Job> {
        let worker = RemoteTarget { host: host.clone(), name: job.session.clone() };
        let session_id = Some(self.placeholder_session_id(&worker)?);
        // The job's message has its receipt on the other host only.
        self.jobs.update_copy(Job { session: worker.to_string(), session_id, message: None, ..job })
    }
}
