//! The state of one tool call: which agent is calling, and which agent it waits for.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use rmcp::RoleServer;
use rmcp::service::RequestContext;

use super::Server;
use crate::api::peers::{CheckPeer, EndPeerWait, IdentifyPeer, Peer};
use crate::api::{Caller, CallerPane, Op, SessionRef, Target, current_folder};
use crate::model::{ErrorKind, RequestId, Result, SessionId, key};

/// The default wait in seconds. Codex gives up on a tool after a minute.
const DEFAULT_WAIT_SECONDS: u32 = 50;
/// A client may no longer read the result of a call that has taken longer than this.
const CLIENT_TIMEOUT: Duration = Duration::from_secs(55);
const MAX_WAIT_SECONDS: u32 = 3_600;
const POLL_INTERVAL: Duration = Duration::from_secs(1);
/// How long the daemon's last answer may take after a wait has timed out.
const LAST_ANSWER_TIMEOUT: Duration = Duration::from_millis(1_500);

pub type Context = RequestContext<RoleServer>;

pub struct ToolCall<'a> {
    server: &'a Server,
    context: Context,
    token: RequestId,
    began: Instant,
    /// The caller's id for its conversation, if the caller sends an id.
    conversation: Option<String>,
    /// The calling agent. `None` if the caller is not an agent in tmux, or cannot be told apart
    /// from other agents.
    pub me: Option<Peer>,
}

impl Server {
    /// Starts a tool call by asking the daemon which agent is calling.
    pub(super) async fn begin_call(&self, context: Context) -> Result<ToolCall<'_>> {
        let began = Instant::now();
        let meta = serde_json::json!(context.meta);
        let conversation =
            meta["threadId"].as_str().or(meta["x-codex-turn-metadata"]["thread_id"].as_str());
        let identify = IdentifyPeer {
            pid: std::process::id().cast_signed(),
            conversation: conversation.map(str::to_owned),
        };
        Ok(ToolCall {
            server: self,
            me: self.client.call(&identify).await?,
            context,
            token: RequestId::generate(),
            began,
            conversation: identify.conversation,
        })
    }
}

fn wait_duration(seconds: Option<u32>) -> Duration {
    Duration::from_secs(seconds.unwrap_or(DEFAULT_WAIT_SECONDS).min(MAX_WAIT_SECONDS).into())
}

/// Runs `wait` until `seconds` after `began` at most, even if tmux or the daemon does not answer.
pub async fn with_timeout<T>(
    began: Instant,
    seconds: Option<u32>,
    wait: impl Future<Output = Result<T>>,
) -> Result<T> {
    let left = wait_duration(seconds).saturating_sub(began.elapsed());
    tokio::time::timeout(left + LAST_ANSWER_TIMEOUT, wait).await.unwrap_or_else(|_| {
        Err(ErrorKind::Timeout.because("the time is up, and tmux or the daemon has not answered"))
    })
}

impl ToolCall<'_> {
    /// Runs an operation whose permission depends on which agent is calling.
    pub async fn call<O: Op>(&self, op: &O) -> Result<O::Reply> {
        self.server.client.call_as(&Caller::Agent(self.me.as_ref().map(|me| me.id)), op).await
    }

    /// Scopes a key to the caller, so that the same key from another agent means another message.
    /// The scope outlasts this process, since the caller may restart its MCP server before a
    /// repeat.
    pub fn scoped_key(&self, key: &str) -> String {
        let owner = match (&self.conversation, &self.me) {
            (Some(conversation), _) => format!("conversation {conversation}"),
            (None, Some(me)) => format!("session {}", me.id.0),
            (None, None) => format!("process {}", std::os::unix::process::parent_id()),
        };
        key::owned_by(&owner, key)
    }

    pub fn target(&self, target: String) -> Target {
        Target { folder: current_folder(), ..Target::new(self.socket(), target) }
    }

    /// The tmux server that the call is about.
    pub fn socket(&self) -> PathBuf {
        let own =
            self.me.as_ref().filter(|_| !self.server.socket_is_named).map(|me| &me.pane.socket);
        own.unwrap_or(&self.server.socket).clone()
    }

    pub fn caller(&self) -> Option<CallerPane> {
        self.me.as_ref().map(|me| me.pane.clone())
    }

    /// Whether the caller is sure to read the result. If not, the notice must not be marked as
    /// seen.
    pub fn caller_will_read(&self) -> bool {
        !self.context.ct.is_cancelled() && self.began.elapsed() < CLIENT_TIMEOUT
    }

    /// Prefixes the text with a line that names the sender and says how to answer.
    pub fn with_sender_line(&self, to: &Target, text: &str, awaited: bool) -> String {
        let is_remote = to.target.contains('/');
        let name = self.me.as_ref().map(|me| {
            me.address.as_ref().filter(|_| is_remote).or(me.target.as_ref()).unwrap_or(&me.name)
        });
        let (who, back) = match name {
            Some(name) => (
                format!("the agent {name:?}"),
                format!("use ackmux's send tool, or `ackmux send`, with the target {name:?}"),
            ),
            None => (
                "another agent".to_owned(),
                "say so at the end of your turn, where it can read that".to_owned(),
            ),
        };
        let how = match awaited {
            true => "It is waiting, and gets the last message of your turn as your answer; send it nothing.".to_owned(),
            false => format!("If it needs an answer, {back}."),
        };
        format!("[ackmux] This is from {who}, and not from your user. {how}\n\n{text}")
    }

    /// Checks that the caller may send to, or wait for, another agent. Returns that agent's session.
    pub async fn check_peer(&self, to: SessionRef, sends: bool, waits: bool) -> Result<SessionId> {
        let request = CheckPeer {
            token: self.token.clone(),
            from: self.me.as_ref().map(|me| me.id),
            to,
            sends,
            waits,
        };
        self.server.client.call(&request).await
    }

    /// Repeats `ask` until its answer is `done`, the time is up or the caller cancels. `ask` is
    /// given how long the daemon may hold the request. Meanwhile the caller is registered as
    /// waiting for each of `sessions`.
    pub async fn wait_on<T, F: Future<Output = Result<T>>>(
        &self,
        sessions: &[SessionId],
        seconds: Option<u32>,
        ask: impl Fn(Duration) -> F,
        done: impl Fn(&T) -> bool,
    ) -> Result<T> {
        let deadline = self.began + wait_duration(seconds);
        let wait = async {
            let mut answer = ask(Duration::ZERO).await?;
            while !done(&answer) && Instant::now() < deadline && !self.context.ct.is_cancelled() {
                for &session in sessions {
                    self.check_peer(SessionRef::Session(session), false, true).await?;
                }
                answer = ask(deadline.saturating_duration_since(Instant::now()).min(POLL_INTERVAL))
                    .await?;
            }
            Ok(answer)
        };
        let answer = with_timeout(self.began, seconds, wait).await;
        self.end_wait().await;
        answer
    }

    /// Tells the daemon that the caller no longer waits for other agents.
    pub async fn end_wait(&self) {
        // An error is ignored, because a registered wait also expires by itself.
        let request = EndPeerWait(self.token.clone());
        let reply = self.server.client.call(&request);
        let _ = tokio::time::timeout(POLL_INTERVAL, reply).await;
    }
}
