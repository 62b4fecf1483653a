//! The MCP tools for jobs. No tool approves a halted job, because only a person may do that.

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
    /// A `target` from `list`, which is HOST/NAME for an agent on another host.
    target: String,
    /// Everything that the other agent needs to know to do the work.
    brief: String,
    /// A shell command that must succeed in the other agent's folder afterwards. Your user must
    /// have allowed checks.
    check: Option<String>,
    /// The id of a job that must complete first.
    after: Option<String>,
    /// Interrupt the other agent and fail the job once it has cost more than this many US dollars.
    max_cost_usd: Option<f64>,
}

#[derive(Deserialize, JsonSchema)]
struct JobIdArgs {
    id: String,
}

#[derive(Deserialize, JsonSchema)]
struct Wait {
    id: String,
    /// How long to wait (default 50). The job continues afterwards.
    #[schemars(extend("format" = "int32"))]
    timeout_seconds: Option<u32>,
}

#[derive(Deserialize, JsonSchema)]
struct Report {
    /// The job's id, as given in your brief.
    id: String,
    text: String,
    /// Set to true if the job cannot be done. The job then ends in an error.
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
    /// Delegate a piece of work to another agent. This tool returns at once, and you get a message
    /// when the job has succeeded or failed. Never delegate the same work again while its job is
    /// open.
    #[tool(annotations(destructive_hint = false, open_world_hint = false))]
    async fn job_run(
        &self,
        context: Context,
        Parameters(run): Parameters<Run>,
    ) -> Result<Json<Work>, String> {
        let call = self.begin_call(context).await.map_err(error_text)?;
        let target = call.target(run.target);
        let brief = call.with_sender_line(&target, &clean(&run.brief).map_err(error_text)?.0, true);
        call.check_peer(SessionRef::Target(target.clone()), true, false)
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
            max_cost_usd: run.max_cost_usd,
            env: Some(Environment::current()),
            caller_pane: call.caller(),
        };
        let job = self.client.call(&request).await;
        job.map(|job| Json(job.into())).map_err(|error| {
            error_text(match error.kind {
                ErrorKind::Unconfirmed => error.hint(format!(
                    "the job may have been stored: ask `job_show` for {} before you delegate the work again",
                    request.id
                )),
                _ => error,
            })
        })
    }

    /// List the open jobs, and the most recent finished jobs.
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

    /// Show a job's current state.
    #[tool(annotations(read_only_hint = true))]
    async fn job_show(
        &self,
        Parameters(JobIdArgs { id }): Parameters<JobIdArgs>,
    ) -> Result<Json<Work>, String> {
        let shown = self.client.call(&ShowJob { id: parse(&id)?, hold: Duration::ZERO }).await;
        as_work(shown.map(|shown| shown.job))
    }

    /// Wait until a job has finished or needs a person. The call is refused if the job's agent is
    /// waiting for you.
    #[tool(annotations(read_only_hint = true))]
    async fn job_wait(
        &self,
        context: Context,
        Parameters(wait): Parameters<Wait>,
    ) -> Result<Json<Work>, String> {
        let (call, id) = (self.begin_call(context).await.map_err(error_text)?, parse(&wait.id)?);
        let ask = async |hold| self.client.call(&ShowJob { id: id.clone(), hold }).await;
        let done = |JobShown { job, earlier_rounds, .. }: &JobShown| {
            let mut rounds = earlier_rounds.iter().chain([job]);
            job.state.is_over()
                || job.asking.is_some()
                || rounds.any(|job| job.state == JobState::Halted)
        };
        let session = ask(Duration::ZERO).await.map_err(error_text)?.job.session_id;
        let JobShown { job, earlier_rounds, .. } = call
            .wait_on(session.as_slice(), wait.timeout_seconds, ask, done)
            .await
            .map_err(error_text)?;
        if earlier_rounds.iter().any(|job| job.state == JobState::Halted) {
            let advice = "An earlier job that this job waits for needs a person; tell your user. Do not delegate it again.";
            return Ok(Json(Work { advice, ..job.into() }));
        } else if job.state.is_over() && call.caller_will_read() {
            // If this call fails, the caller is told twice, which is better than not being told.
            let _ = self
                .client
                .call(&MarkJobSeen {
                    id,
                    state: job.state,
                    waited: true,
                    caller_pane: call.caller(),
                })
                .await;
        }
        Ok(Json(job.into()))
    }

    /// Cancel a job that you delegated: take back its brief, or interrupt the other agent's turn.
    #[tool]
    async fn job_cancel(
        &self,
        context: Context,
        Parameters(JobIdArgs { id }): Parameters<JobIdArgs>,
    ) -> Result<Json<Work>, String> {
        let call = self.begin_call(context).await.map_err(error_text)?;
        as_work(call.call(&CancelJob(parse(&id)?)).await)
    }

    /// Report progress on a job that was delegated to you, or report that the job cannot be done.
    /// To complete the job, just end your turn.
    #[tool(annotations(destructive_hint = false, open_world_hint = false))]
    async fn job_report(
        &self,
        context: Context,
        Parameters(Report { id, text, error }): Parameters<Report>,
    ) -> Result<Json<Work>, String> {
        let call = self.begin_call(context).await.map_err(error_text)?;
        as_work(call.call(&ReportOnJob { id: parse(&id)?, text, error }).await)
    }
}
