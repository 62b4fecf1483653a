//! The MCP tools that send to several agents, or wait for several.

use std::time::{Duration, Instant};

use futures_util::future::try_join_all;
use rmcp::handler::server::wrapper::Parameters;
use rmcp::{Json, tool, tool_router};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::messages::{IDLE_OR_IN_NEED, SendArgs};
use super::results::{Agent, Delivery};
use super::tool_call::{Context, ToolCall, with_timeout};
use super::{Server, error_text};
use crate::api::selection::{CallerProcess, SelectSessions, Selection, SessionFilter};
use crate::api::{self, SessionRef, Waited};
use crate::model::{self, Environment, ErrorKind, MessageId, SessionState};

/// How long each poll may block, and so how late `wait_several` can notice a change of state.
const LONGEST_HOLD: Duration = Duration::from_millis(300);

#[derive(Deserialize, JsonSchema)]
struct Agents {
    /// Targets from `list`. Give one of `targets`, `tag` and `all`.
    targets: Option<Vec<String>>,
    /// The running agents with this tag, except you.
    tag: Option<String>,
    /// Every running agent, except you.
    #[serde(default)]
    all: bool,
}

#[derive(Deserialize, JsonSchema)]
struct Message {
    #[serde(flatten)]
    agents: Agents,
    text: String,
    /// Any string that you choose. Repeating a call with the same key and text sends no second
    /// message to an agent that has the first.
    key: Option<String>,
}

#[derive(Serialize, JsonSchema)]
struct Sent {
    /// The messages that were stored.
    messages: Vec<Delivery>,
    /// Why other agents got no message.
    errors: Vec<String>,
}

#[derive(Deserialize, JsonSchema)]
struct Wait {
    #[serde(flatten)]
    agents: Agents,
    /// Return as soon as one of the agents is idle or in need of a person.
    #[serde(default)]
    any: bool,
    /// How long to wait (default 50).
    #[schemars(extend("format" = "int32"))]
    timeout_seconds: Option<u32>,
}

#[derive(Serialize, JsonSchema)]
struct WaitResult {
    /// The agents that are idle with nothing queued, or in need of a person.
    reached: Vec<Agent>,
    others: Vec<Agent>,
}

impl Server {
    async fn select(&self, call: &ToolCall<'_>, agents: Agents) -> model::Result<Vec<String>> {
        let selection = match (agents.targets, agents.tag, agents.all) {
            (Some(targets), None, false) if !targets.is_empty() => return Ok(targets),
            (None, Some(tag), false) => Selection::Tagged(vec![tag], SessionFilter::Running),
            (None, None, true) => Selection::All(SessionFilter::Running),
            _ => return Err(ErrorKind::Usage.because("give one of `targets`, `tag` and `all`")),
        };
        let caller = CallerProcess {
            pid: std::process::id().cast_signed(),
            pane: call.caller(),
            env: Environment::default(),
        };
        let targets = self
            .client
            .call(&SelectSessions { socket: call.socket(), selection, caller: Some(caller) })
            .await?;
        if targets.is_empty() {
            Err(ErrorKind::NotFound.because("no other agent is selected"))
        } else {
            Ok(targets)
        }
    }
}

#[tool_router(router = several_tools, vis = "pub(super)")]
impl Server {
    /// Send one message to several other agents. This returns as soon as the messages are stored,
    /// and `status` follows each. Do not send again to an agent that is under `messages`.
    #[tool(annotations(destructive_hint = false, open_world_hint = false))]
    async fn send_several(
        &self,
        context: Context,
        Parameters(send): Parameters<Message>,
    ) -> Result<Json<Sent>, String> {
        let call = self.begin_call(context).await.map_err(error_text)?;
        let targets = self.select(&call, send.agents).await.map_err(error_text)?;
        // With a key, two targets that mean the same agent give that agent one message.
        let key = Some(send.key.unwrap_or_else(|| MessageId::generate().to_string()));
        let mut sent = Sent { messages: Vec::new(), errors: Vec::new() };
        for target in targets {
            let message = SendArgs {
                target: target.clone(),
                text: send.text.clone(),
                key: key.clone(),
                ..SendArgs::default()
            };
            match self.store_message(&call, message).await {
                Ok(receipt)
                    if sent.messages.iter().any(|first| first.id == receipt.id.as_str()) => {}
                Ok(receipt) => sent.messages.push(receipt.into()),
                Err(error) => sent.errors.push(format!("{target}: {error}")),
            }
        }
        Ok(Json(sent))
    }

    /// Wait until several other agents are idle or in need of a person, or with `any` until one is.
    /// Without `any`, the call is refused if one of those agents is waiting for you.
    #[tool(annotations(read_only_hint = true))]
    async fn wait_several(
        &self,
        context: Context,
        Parameters(wait): Parameters<Wait>,
    ) -> Result<Json<WaitResult>, String> {
        let find = async {
            let (call, mut sessions) = (self.begin_call(context).await?, Vec::new());
            for target in self.select(&call, wait.agents).await? {
                sessions.push(
                    call.check_peer(SessionRef::Target(call.target(target)), false, false).await?,
                );
            }
            Ok((call, sessions))
        };
        let (call, sessions) =
            with_timeout(Instant::now(), wait.timeout_seconds, find).await.map_err(error_text)?;
        let ask = |hold: Duration| {
            let request = move |&session: &_| api::Wait {
                target: SessionRef::Session(session),
                until: IDLE_OR_IN_NEED.into(),
                hold: hold.min(LONGEST_HOLD),
            };
            let requests: Vec<_> = sessions.iter().map(request).collect();
            async move {
                try_join_all(Vec::from_iter(
                    requests.iter().map(|request| self.client.call(request)),
                ))
                .await
            }
        };
        let done = |all: &Vec<Waited>| {
            (wait.any && all.iter().any(|waited| waited.reached))
                || all
                    .iter()
                    .all(|waited| waited.reached || waited.session.state == SessionState::Exited)
        };
        // With `any`, another agent can end the wait, so the caller depends on no single agent.
        let needed = if wait.any && sessions.len() > 1 { &[] } else { sessions.as_slice() };
        let all =
            call.wait_on(needed, wait.timeout_seconds, ask, done).await.map_err(error_text)?;
        let (reached, others): (Vec<_>, Vec<_>) =
            all.into_iter().partition(|waited| waited.reached);
        let agents =
            |all: Vec<Waited>| all.into_iter().map(|waited| waited.session.into()).collect();
        Ok(Json(WaitResult { reached: agents(reached), others: agents(others) }))
    }
}
