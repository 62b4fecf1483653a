//! The tools for jobs. Approving a halted one is for a person, and so is none of them.

use std::time::Duration;

use rmcp::handler::server::wrapper::Parameters;
use rmcp::{Json, tool, tool_router};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::results::Work;
use super::tool_call::Context;
use super::{Server, error_text};
use crate::api::SessionRef;
use crate::api::jobs::{CancelJob, JobShown, ListJobs, MarkJobSeen, ReportOnJob, RunJob, ShowJob};
use crate::model::text::clean;
use crate::model::{Environment, ErrorKind, Job, JobId, JobState};

#[derive(Deserialize, JsonSchema)]
struct Run {
    /// A name from `list`.
    target: String,
    /// All that the other agent needs to know.
    brief: String,
    /// A line for sh that must pass in its folder afterwards, if your user allows checks.
    check: Option<String>,
    /// The id of a job that must complete first.
    after: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
struct Named {
    id: String,
}

#[derive(Deserialize, JsonSchema)]
struct Wait {
    id: String,
    /// How long to wait; 50 without it. The job goes on after that.
    #[schemars(extend("format" = "int32"))]
    timeout_seconds: Option<u32>,
}

#[derive(Deserialize, JsonSchema)]
struct Report {
    /// The id that your brief names.
    id: String,
    text: String,
    /// The job cannot be done, and ends in an error.
    #[serde(default)]
    error: bool,
}

#[derive(Serialize, JsonSchema)]
struct Jobs {
    jobs: Vec<Work>,
}

fn parse(id: &str) -> Result<JobId, String> {
    id.parse().map_err(error_text)
}

fn as_work(reply: crate::model::Result<Job>) -> Result<Json<Work>, String> {
    reply.map(|job| Json(job.into())).map_err(error_text)
}

#[tool_router(router = job_tools, vis = "pub(super)")]
impl Server {
    /// Delegate a piece of work to another agent. This returns at once, and you get a message when it
    /// has ended, well or badly. Never delegate the same work again while its job is open.
    #[tool(annotations(destructive_hint = false, open_world_hint = false))]
    async fn job_run(
        &self,
        context: Context,
        Parameters(run): Parameters<Run>,
    ) -> Result<Json<Work>, String> {
        let visit = self.visit(context).await.map_err(error_text)?;
        let target = visit.target(run.target);
        let brief = visit.sign(&target, &clean(&run.brief).map_err(error_text)?.0, true);
        visit
            .approach(SessionRef::Target(target.clone()), true, false)
            .await
            .map_err(error_text)?;
        let request = RunJob {
            id: JobId::generate(),
            target,
            brief,
            spawn: None,
            after: run.after.as_deref().map(parse).transpose()?,
            check: run.check,
            retries: None,
            spec: None,
            max_time: None,
            max_quiet: None,
            env: Some(Environment::current()),
            caller: visit.caller(),
        };
        let job = self.client.call(&request).await;
        job.map(|job| Json(job.into())).map_err(|error| {
            error_text(match error.kind {
                ErrorKind::Unconfirmed => error.hint(format!(
                    "it may have been stored: ask `job_show` for {} before you delegate it again",
                    request.id
                )),
                _ => error,
            })
        })
    }

    /// List the open jobs, and the latest that are over.
    #[tool(annotations(read_only_hint = true))]
    async fn job_list(&self) -> Result<Json<Jobs>, String> {
        let jobs: Vec<Job> = self.client.call(&ListJobs(10)).await.map_err(error_text)?;
        Ok(Json(Jobs {
            jobs: jobs
                .into_iter()
                .map(|job| Job { reply: None, check_output: None, ..job }.into())
                .collect(),
        }))
    }

    /// See how a job stands.
    #[tool(annotations(read_only_hint = true))]
    async fn job_show(
        &self,
        Parameters(Named { id }): Parameters<Named>,
    ) -> Result<Json<Work>, String> {
        let shown = self.client.call(&ShowJob { id: parse(&id)?, hold: Duration::ZERO }).await;
        as_work(shown.map(|shown| shown.job))
    }

    /// Wait until a job is over or needs a person. It is refused if its agent waits for you.
    #[tool(annotations(read_only_hint = true))]
    async fn job_wait(
        &self,
        context: Context,
        Parameters(wait): Parameters<Wait>,
    ) -> Result<Json<Work>, String> {
        let (visit, id) = (self.visit(context).await.map_err(error_text)?, parse(&wait.id)?);
        let ask = async |hold| self.client.call(&ShowJob { id: id.clone(), hold }).await;
        let done = |JobShown { job, earlier_rounds, .. }: &JobShown| {
            let mut rounds = earlier_rounds.iter().chain([job]);
            job.state.is_over()
                || job.asking.is_some()
                || rounds.any(|job| job.state == JobState::Halted)
        };
        let session = ask(Duration::ZERO).await.map_err(error_text)?.job.session_id;
        let JobShown { job, earlier_rounds, .. } =
            visit.wait_on(session, wait.timeout_seconds, ask, done).await.map_err(error_text)?;
        if earlier_rounds.iter().any(|job| job.state == JobState::Halted) {
            let advice =
                "A job before it needs a person; tell your user. Do not delegate it again.";
            return Ok(Json(Work { advice, ..job.into() }));
        } else if job.state.is_over() && visit.caller_will_read() {
            // If this fails, it is told twice, which is the lesser harm.
            let _ = self
                .client
                .call(&MarkJobSeen { id, state: job.state, waited: true, caller: visit.caller() })
                .await;
        }
        Ok(Json(job.into()))
    }

    /// End a job that you have delegated: take back its brief, or interrupt its turn.
    #[tool]
    async fn job_cancel(
        &self,
        context: Context,
        Parameters(Named { id }): Parameters<Named>,
    ) -> Result<Json<Work>, String> {
        let visit = self.visit(context).await.map_err(error_text)?;
        as_work(visit.call(&CancelJob(parse(&id)?)).await)
    }

    /// Report progress on a job that was delegated to you, or that it cannot be done. To complete it,
    /// just end your turn.
    #[tool(annotations(destructive_hint = false, open_world_hint = false))]
    async fn job_report(
        &self,
        context: Context,
        Parameters(Report { id, text, error }): Parameters<Report>,
    ) -> Result<Json<Work>, String> {
        let visit = self.visit(context).await.map_err(error_text)?;
        as_work(visit.call(&ReportOnJob { id: parse(&id)?, text, error }).await)
    }
}
