//! The parts of a request, as handlers take them. Each reports a bad request in the form of our
//! other errors.

use std::path::PathBuf;
use std::sync::Arc;

use axum::Json;
use axum::body::Bytes;
use axum::extract::{self, FromRequest, FromRequestParts, Request};
use axum::http::request::Parts;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use crate::api::v1::SocketQuery;
use crate::api::{Caller, Target};
use crate::config::canonical_socket;
use crate::http::{App, body_error};
use crate::model::{Error, ErrorKind, RequestId, Result, digest};
use crate::service::{Call, Handle, Service};

pub type Reply<T> = Result<Json<T>>;

/// The service layer, as this request's caller may use it.
#[derive(Clone)]
pub struct Api {
    service: Arc<Service>,
    call: Call,
}

impl FromRequestParts<Arc<App>> for Api {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Result<Self> {
        let caller = parts.extensions.get::<Caller>().cloned();
        let caller =
            caller.ok_or_else(|| ErrorKind::Forbidden.because("this route needs a token"))?;
        // A request with an `Idempotency-Key` has been given its id already.
        let id = parts.extensions.get::<RequestId>().cloned().unwrap_or_else(RequestId::generate);
        Ok(Self { service: Arc::clone(&app.service), call: Call { caller, id } })
    }
}

impl Api {
    pub async fn call<O: Handle>(&self, op: O) -> Result<O::Reply> {
        self.service.call(&self.call, op).await
    }

    pub async fn check_permissions<O: Handle>(&self, op: &O) -> Result<()> {
        self.service.check_permissions(&self.call.caller, &op.needs()).await
    }

    pub async fn reply<O: Handle>(&self, op: O) -> Reply<O::Reply> {
        self.call(op).await.map(Json)
    }

    /// Returns the id for whatever this request makes. A repeat with the same `Idempotency-Key`
    /// gets the same id.
    pub fn id(&self) -> RequestId {
        self.call.id.clone()
    }

    /// Returns the service layer for one target of a request that has several. Each target needs an
    /// id of its own, or its operation would count as a repeat of the first target's.
    pub fn for_target(&self, target: &str) -> Self {
        let id =
            digest(format!("{} {target}", self.call.id), 8).parse().expect("a digest is an id");
        Self {
            service: Arc::clone(&self.service),
            call: Call { id, caller: self.call.caller.clone() },
        }
    }

    /// Checks a request's `socket`, and defaults to the daemon's own tmux server.
    pub fn socket(&self, socket: Option<PathBuf>) -> Result<PathBuf> {
        match socket {
            None => Ok(self.service.socket.clone()),
            Some(path)
                if path.is_absolute() && !path.as_os_str().as_encoded_bytes().contains(&0) =>
            {
                Ok(canonical_socket(path))
            }
            Some(_) => Err(ErrorKind::Usage.because("`socket` must be an absolute path")),
        }
    }

    pub fn target(&self, target: String, socket: Option<PathBuf>) -> Result<Target> {
        Ok(Target::new(self.socket(socket)?, target))
    }
}

/// A parameter in the path.
pub struct Path<T>(pub T);

impl<T: DeserializeOwned + Send, S: Send + Sync> FromRequestParts<S> for Path<T> {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self> {
        let path = extract::Path::from_request_parts(parts, state).await;
        path.map(|path| Self(path.0))
            .map_err(|rejection| ErrorKind::Usage.because(rejection.body_text()))
    }
}

pub struct Query<T>(pub T);

/// Refuses any parameter, for a route that has none. It lets `socket` pass, because a client may
/// add that parameter to all of its requests, and these routes are the same for every tmux server.
pub type NoQuery = Query<SocketQuery>;

impl<T: DeserializeOwned, S: Send + Sync> FromRequestParts<S> for Query<T> {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self> {
        let query = extract::Query::try_from_uri(&parts.uri);
        query
            .map(|query| Self(query.0))
            .map_err(|rejection| ErrorKind::Usage.because(rejection.body_text()))
    }
}

/// A JSON body.
pub struct Body<T>(pub T);

impl<T: DeserializeOwned, S: Send + Sync> FromRequest<S> for Body<T> {
    type Rejection = Error;

    async fn from_request(request: Request, state: &S) -> Result<Self> {
        let body = Json::from_request(request, state).await;
        body.map(|Json(body)| Self(body))
            .map_err(|rejection| body_error(rejection.status(), rejection.body_text()))
    }
}

/// Refuses a body that has a field, because the route would act without what that field asks for.
pub struct NoBody;

impl<S: Send + Sync> FromRequest<S> for NoBody {
    type Rejection = Error;

    async fn from_request(request: Request, state: &S) -> Result<Self> {
        let body = Bytes::from_request(request, state).await;
        let body = body.map_err(|rejection| ErrorKind::Usage.because(rejection.body_text()))?;
        if body.trim_ascii().is_empty() {
            return Ok(Self);
        }
        let fields = serde_json::from_slice::<Option<Map<String, Value>>>(&body)
            .map_err(|_| ErrorKind::Usage.because("this route takes no body"))?;
        match fields.iter().flat_map(Map::keys).next() {
            None => Ok(Self),
            Some(field) => Err(ErrorKind::Usage
                .because(format!("unknown field `{field}`: this route takes no body"))
                .hint("/v1/openapi.json lists what each route takes")),
        }
    }
}
