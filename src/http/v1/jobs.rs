//! Routes for jobs and the drift check.

use super::extract::{Api, Body, NoBody, NoQuery, Path, Query, Reply};
use super::seconds;
use crate::api::MessageText;
use crate::api::jobs::{
    ApproveJob, CancelJob, CheckProject, DriftPaths, JobShown, ListJobs, RunJob, ShowBrief, ShowJob,
};
use crate::api::v1::{NewJob, SocketQuery, WaitQuery};
use crate::model::{DriftReport, ErrorKind, Job, JobId, MessageId, Spec};

/// Delegate a job to an existing session
#[utoipa::path(post, path = "/v1/jobs", tag = "jobs", operation_id = "run_job",
    params(SocketQuery),
    request_body = NewJob, responses((status = 200, body = Job)))]
pub async fn run(
    api: Api,
    Query(query): Query<SocketQuery>,
    Body(new): Body<NewJob>,
) -> Reply<Job> {
    let spec = match (new.spec, new.root) {
        (Some(path), Some(root)) if root.is_absolute() => {
            Some(Spec { path, root, follows_agent: false })
        }
        (None, None) => None,
        _ => {
            return Err(ErrorKind::Usage.because(
                "give both `spec` and `root` or neither, and `root` must be an absolute path",
            ));
        }
    };
    let request = RunJob {
        id: api.id().job_id(),
        target: api.target(new.target, query.socket)?,
        brief: new.brief,
        spawn: None,
        after: new.after,
        check: new.check,
        retries: new.retries,
        spec,
        max_time: new.max_time.map(seconds),
        max_quiet: new.max_quiet.map(seconds),
        max_cost_usd: new.max_cost_usd,
        env: None,
        caller_pane: None,
    };
    api.reply(request).await
}

/// List the open jobs, and the latest 100 that are over
#[utoipa::path(get, path = "/v1/jobs", tag = "jobs", operation_id = "list_jobs",
    responses((status = 200, body = Vec<Job>)))]
pub async fn list(api: Api, _: NoQuery) -> Reply<Vec<Job>> {
    api.reply(ListJobs(100)).await
}

/// Read a job. With `wait`, first wait until the job is over or halted
#[utoipa::path(get, path = "/v1/jobs/{id}", tag = "jobs", operation_id = "show_job",
    params(("id" = MessageId, Path), WaitQuery),
    responses((status = 200, body = JobShown)))]
pub async fn show(
    api: Api,
    Path(id): Path<JobId>,
    Query(query): Query<WaitQuery>,
) -> Reply<JobShown> {
    api.reply(ShowJob { id, hold: seconds(query.wait) }).await
}

/// Read a job's text, without the instructions that ackmux appends for the agent
#[utoipa::path(get, path = "/v1/jobs/{id}/brief", tag = "jobs", operation_id = "job_brief",
    params(("id" = MessageId, Path)),
    responses((status = 200, body = MessageText)))]
pub async fn brief(api: Api, Path(id): Path<JobId>, _: NoQuery) -> Reply<MessageText> {
    api.reply(ShowBrief(id)).await
}

/// End a job
#[utoipa::path(post, path = "/v1/jobs/{id}/cancel", tag = "jobs", operation_id = "cancel_job",
    params(("id" = MessageId, Path)),
    responses((status = 200, body = Job)))]
pub async fn cancel(api: Api, Path(id): Path<JobId>, _: NoQuery, _: NoBody) -> Reply<Job> {
    api.reply(CancelJob(id)).await
}

/// Let a halted job go on
#[utoipa::path(post, path = "/v1/jobs/{id}/approve", tag = "jobs", operation_id = "approve_job",
    params(("id" = MessageId, Path)),
    responses((status = 200, body = Job)))]
pub async fn approve(api: Api, Path(id): Path<JobId>, _: NoQuery, _: NoBody) -> Reply<Job> {
    api.reply(ApproveJob(id)).await
}

/// Check a spec under a project's root. Every verdict has status 200
#[utoipa::path(post, path = "/v1/projects/{id}/drift-check", tag = "jobs", operation_id = "drift_check",
    params(("id" = String, Path)),
    request_body = DriftPaths, responses((status = 200, body = DriftReport)))]
pub async fn drift_check(
    api: Api,
    Path(id): Path<String>,
    _: NoQuery,
    Body(paths): Body<DriftPaths>,
) -> Reply<DriftReport> {
    api.reply(CheckProject { id, paths }).await
}
