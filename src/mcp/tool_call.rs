//! One call of a tool: who makes it, and for whom it waits.

use std::time::{Duration, Instant};

use rmcp::RoleServer;
use rmcp::service::RequestContext;

use super::Server;
use crate::api::peers::{CheckPeer, EndPeerWait, IdentifyPeer, Peer};
use crate::api::{Caller, CallerPane, Op, SessionRef, Target};
use crate::model::{ErrorKind, RequestId, Result, SessionId, key};

/// Codex gives up on a tool after a minute.
const USUAL_WAIT: u32 = 50;
const HEEDED: Duration = Duration::from_secs(55);
const LONGEST_WAIT: u32 = 3_600;
const STEP: Duration = Duration::from_secs(1);
/// How long past the end of a wait its last answer may take.
const LAST_ANSWER: Duration = Duration::from_millis(1_500);

pub type Context = RequestContext<RoleServer>;

pub struct ToolCall<'a> {
    server: &'a Server,
    context: Context,
    token: RequestId,
    began: Instant,
    /// The caller's id for its conversation, where it sends one along.
    conversation: Option<String>,
    /// `None` if the caller is no agent in tmux, or cannot be told from its neighbours.
    pub me: Option<Peer>,
}

impl Server {
    pub(super) async fn visit(&self, context: Context) -> Result<ToolCall<'_>> {
        let began = Instant::now();
        let meta = serde_json::json!(context.meta);
        let conversation =
            meta["threadId"].as_str().or(meta["x-codex-turn-metadata"]["thread_id"].as_str());
        let clues = IdentifyPeer {
            pid: std::process::id().cast_signed(),
            conversation: conversation.map(str::to_owned),
        };
        Ok(ToolCall {
            server: self,
            me: self.client.call(&clues).await?,
            context,
            token: RequestId::generate(),
            began,
            conversation: clues.conversation,
        })
    }
}

fn length_of_wait(seconds: Option<u32>) -> Duration {
    Duration::from_secs(seconds.unwrap_or(USUAL_WAIT).min(LONGEST_WAIT).into())
}

/// Ends a wait of `seconds` that began at `began`, even if tmux or the daemon does not answer.
pub async fn in_time<T>(
    began: Instant,
    seconds: Option<u32>,
    wait: impl Future<Output = Result<T>>,
) -> Result<T> {
    let left = length_of_wait(seconds).saturating_sub(began.elapsed());
    tokio::time::timeout(left + LAST_ANSWER, wait).await.unwrap_or_else(|_| {
        Err(ErrorKind::Timeout.because("the time is up, and tmux or the daemon has not answered"))
    })
}

impl ToolCall<'_> {
    /// Runs an operation whose permission depends on which agent is calling.
    pub async fn call<O: Op>(&self, op: &O) -> Result<O::Reply> {
        self.server.client.call_as(&Caller::Agent(self.me.as_ref().map(|me| me.id)), op).await
    }

    /// Makes a key the caller's own, so that the same word from another agent is another message.
    /// The owner outlasts this process, since a repeat may come after the caller has started it anew.
    pub fn own_key(&self, key: &str) -> String {
        let owner = match (&self.conversation, &self.me) {
            (Some(conversation), _) => format!("conversation {conversation}"),
            (None, Some(me)) => format!("session {}", me.id.0),
            (None, None) => format!("process {}", std::os::unix::process::parent_id()),
        };
        key::owned_by(&owner, key)
    }

    pub fn target(&self, target: String) -> Target {
        let own =
            self.me.as_ref().filter(|_| !self.server.socket_is_named).map(|me| &me.pane.socket);
        Target { socket: own.unwrap_or(&self.server.socket).clone(), target, agent: None }
    }

    pub fn caller(&self) -> Option<CallerPane> {
        self.me.as_ref().map(|me| me.pane.clone())
    }

    /// Whether the caller is sure to read the result. If not, its notice must stand.
    pub fn caller_will_read(&self) -> bool {
        !self.context.ct.is_cancelled() && self.began.elapsed() < HEEDED
    }

    /// Says whose words these are, and how to answer them.
    pub fn sign(&self, to: &Target, text: &str, awaited: bool) -> String {
        let far = to.target.contains('/');
        let name = self.me.as_ref().map(|me| {
            me.address.as_ref().filter(|_| far).or(me.target.as_ref()).unwrap_or(&me.name)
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

    pub async fn approach(&self, to: SessionRef, sends: bool, waits: bool) -> Result<SessionId> {
        let approach = CheckPeer {
            token: self.token.clone(),
            from: self.me.as_ref().map(|me| me.id),
            to,
            sends,
            waits,
        };
        self.server.client.call(&approach).await
    }

    /// Asks again, each time with a hold, until the answer is `done`, the time is up or the caller has gone.
    pub async fn wait_on<T, F: Future<Output = Result<T>>>(
        &self,
        session: Option<SessionId>,
        seconds: Option<u32>,
        ask: impl Fn(Duration) -> F,
        done: impl Fn(&T) -> bool,
    ) -> Result<T> {
        let deadline = self.began + length_of_wait(seconds);
        let wait = async {
            let mut answer = ask(Duration::ZERO).await?;
            while !done(&answer) && Instant::now() < deadline && !self.context.ct.is_cancelled() {
                if let Some(session) = session {
                    self.approach(SessionRef::Session(session), false, true).await?;
                }
                answer = ask(deadline.saturating_duration_since(Instant::now()).min(STEP)).await?;
            }
            Ok(answer)
        };
        let answer = in_time(self.began, seconds, wait).await;
        self.release().await;
        answer
    }

    pub async fn release(&self) {
        // It lapses by itself too.
        let request = EndPeerWait(self.token.clone());
        let release = self.server.client.call(&request);
        let _ = tokio::time::timeout(STEP, release).await;
    }
}
