//! Jobs, and the drift check.

use std::sync::Arc;

use axum::{Extension, Json};

use super::{NoBody, NoQuery, Part, Query, lock, seconds};
use crate::api::jobs::{DriftPaths, JobShown, RunJob, ShowJob};
use crate::api::public::{NewJob, SocketQuery, WaitQuery};
use crate::http::{Body, Reply, Shared, jobs as own};
use crate::model::{DriftReport, ErrorKind, Job, MessageId, Spec};

/// Delegate a job to a session that is there
#[utoipa::path(post, path = "/v1/jobs", operation_id = "run_job",
    params(SocketQuery),
    request_body = NewJob, responses((status = 200, body = Job)))]
pub async fn run(
    app: Shared,
    Extension(id): Extension<MessageId>,
    Query(place): Query<SocketQuery>,
    Body(new): Body<NewJob>,
) -> Reply<Job> {
    let spec = match (new.spec, new.root) {
        (Some(path), Some(root)) if root.is_absolute() => {
            Some(Spec { path, root, follows_agent: false })
        }
        (None, None) => None,
        _ => {
            return Err(ErrorKind::Usage
                .because("`spec` and `root` go together, and `root` is an absolute path"));
        }
    };
    let request = RunJob {
        id,
        target: app.target(new.target, place.socket)?,
        brief: new.brief,
        spawn: None,
        after: new.after,
        check: new.check,
        retries: new.retries,
        spec,
        max_time: new.max_time.map(seconds),
        max_quiet: new.max_quiet.map(seconds),
        env: None,
        caller: None,
    };
    own::run(app, Body(request)).await
}

/// List the open jobs, and the latest 100 that are over
#[utoipa::path(get, path = "/v1/jobs", operation_id = "list_jobs",
    responses((status = 200, body = Vec<Job>)))]
pub async fn list(app: Shared, _: NoQuery) -> Reply<Vec<Job>> {
    own::list(app, Body(100)).await
}

/// Read a job. With `wait`, once it is over or halted
#[utoipa::path(get, path = "/v1/jobs/{id}", operation_id = "show_job",
    params(("id" = MessageId, Path), WaitQuery),
    responses((status = 200, body = JobShown)))]
pub async fn show(
    app: Shared,
    Part(id): Part<MessageId>,
    Query(hold): Query<WaitQuery>,
) -> Reply<JobShown> {
    own::show(app, Body(ShowJob { id, hold: seconds(hold.wait) })).await
}

/// End a job
#[utoipa::path(post, path = "/v1/jobs/{id}/cancel", operation_id = "cancel_job",
    params(("id" = MessageId, Path)),
    responses((status = 200, body = Job)))]
pub async fn cancel(app: Shared, Part(id): Part<MessageId>, _: NoQuery, _: NoBody) -> Reply<Job> {
    own::cancel(app, Body(id)).await
}

/// Let a halted job go on
#[utoipa::path(post, path = "/v1/jobs/{id}/approve", operation_id = "approve_job",
    params(("id" = MessageId, Path)),
    responses((status = 200, body = Job)))]
pub async fn approve(app: Shared, Part(id): Part<MessageId>, _: NoQuery, _: NoBody) -> Reply<Job> {
    own::approve(app, Body(id)).await
}

/// Check a spec under a project's root. Every verdict has status 200
#[utoipa::path(post, path = "/v1/projects/{id}/drift-check", operation_id = "drift_check",
    params(("id" = String, Path)),
    request_body = DriftPaths, responses((status = 200, body = DriftReport)))]
pub async fn drift_check(
    app: Shared,
    Part(id): Part<String>,
    _: NoQuery,
    Body(paths): Body<DriftPaths>,
) -> Reply<DriftReport> {
    let settings = app.sessions.context().settings();
    let project = settings.config.project.iter().find(|project| project.id == id);
    let project = project
        .ok_or_else(|| ErrorKind::NotFound.because(format!("no [[project]] has the id {id:?}")))?;
    let turns = Arc::clone(lock(&app.public.projects).entry(id).or_default());
    let _turn = turns.try_lock().map_err(|_| {
        ErrorKind::Refused
            .because("a check of this project is running")
            .hint("try again once it has ended")
    })?;
    Ok(Json(app.drift(&app.home.place(&project.root), paths).await))
}
