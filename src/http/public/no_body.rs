//! The body of a route that takes no fields.

use axum::body::Bytes;
use axum::extract::{FromRequest, Request};
use serde_json::{Map, Value};

use crate::model::{Error, ErrorKind, Result};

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
