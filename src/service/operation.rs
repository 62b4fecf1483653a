//! How an operation is called: as a typed value inside the daemon, or as JSON from the socket.

use std::sync::Arc;

use futures_util::future::BoxFuture;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{Permission, Service};
use crate::api::{CallMode, Caller, LongRequest, Op};
use crate::model::{ErrorKind, RequestId, Result};

/// One call of an operation.
#[derive(Clone)]
pub struct Call {
    pub caller: Caller,
    /// A long-running operation runs once for each id, however often its caller asks.
    pub id: RequestId,
}

impl Call {
    pub fn new(caller: Caller) -> Self {
        Self { caller, id: RequestId::generate() }
    }

    /// Names the caller for an event.
    pub(super) fn requester(&self) -> String {
        self.caller.to_string()
    }
}

/// The daemon's side of an operation.
pub trait Handle: Op + Clone {
    /// Returns the permissions that the caller must have for this request.
    fn needs(&self) -> Vec<Permission>;

    /// Does the work. Only [`Service`] calls this, after it has checked the permissions.
    fn run(
        self,
        service: &Arc<Service>,
        call: &Call,
    ) -> impl Future<Output = Result<Self::Reply>> + Send;
}

impl Service {
    /// Runs an operation to its end, if the caller may. A long-running operation goes on even if
    /// this future is dropped.
    pub async fn call<O: Handle>(self: &Arc<Self>, call: &Call, op: O) -> Result<O::Reply> {
        if O::MODE != CallMode::LongRunning {
            self.check_permissions(&call.caller, &op.needs()).await?;
            return Box::pin(op.run(self, call)).await;
        }
        loop {
            if let Some(reply) = self.poll(call, op.clone()).await? {
                return serde_json::from_value(reply).map_err(|_| {
                    ErrorKind::Usage.because("that request id belongs to another operation")
                });
            }
        }
    }

    /// Starts a long-running operation, unless an earlier call with this id has. Returns the reply,
    /// or `None` if the operation is still running after [`LONGEST_HOLD`](super::LONGEST_HOLD).
    pub(super) async fn poll<O: Handle>(
        self: &Arc<Self>,
        call: &Call,
        op: O,
    ) -> Result<Option<Value>> {
        self.check_permissions(&call.caller, &op.needs()).await?;
        let (service, own_call) = (Arc::clone(self), call.clone());
        let work = async move { op.run(&service, &own_call).await.map(to_json) };
        self.long_requests.start_or_join(&call.id, Box::pin(work)).await
    }
}

/// A running call, which ends with the reply as JSON.
type JsonReply = BoxFuture<'static, Result<Vec<u8>>>;

/// An operation with its types erased, so that all operations fit in one list.
pub struct Operation {
    pub path: &'static str,
    call_json: fn(Arc<Service>, Caller, &[u8]) -> Result<JsonReply>,
}

impl Operation {
    pub(super) const fn of<O: Handle>() -> Self {
        Self { path: O::PATH, call_json: call_json::<O> }
    }

    /// Runs the request in `body`, and returns the reply. Both are JSON, as `api::Client` sends and
    /// reads it.
    pub async fn call(
        &self,
        service: Arc<Service>,
        caller: Caller,
        body: &[u8],
    ) -> Result<Vec<u8>> {
        (self.call_json)(service, caller, body)?.await
    }
}

fn call_json<O: Handle>(service: Arc<Service>, caller: Caller, body: &[u8]) -> Result<JsonReply> {
    if O::MODE == CallMode::LongRunning {
        let LongRequest::<O> { token, request } = parse(body)?;
        let call = Call { caller, id: token };
        return Ok(Box::pin(async move { service.poll(&call, request).await.and_then(to_bytes) }));
    }
    let op: O = parse(body)?;
    Ok(Box::pin(async move { service.call(&Call::new(caller), op).await.and_then(to_bytes) }))
}

/// An empty body counts as `null`, which is the JSON of an operation that has no fields.
fn parse<T: DeserializeOwned>(body: &[u8]) -> Result<T> {
    serde_json::from_slice(if body.is_empty() { b"null" } else { body })
        .map_err(|error| ErrorKind::Usage.because(format!("cannot read the request: {error}")))
}

pub(super) fn to_json(reply: impl Serialize) -> Value {
    serde_json::json!(reply)
}

fn to_bytes(reply: impl Serialize) -> Result<Vec<u8>> {
    serde_json::to_vec(&reply)
        .map_err(|error| ErrorKind::Daemon.because(format!("cannot write the reply: {error}")))
}
