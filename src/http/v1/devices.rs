//! Routes by which a browser pairs with the web page, and unpairs.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::extract::{NoBody, NoQuery, Reply};
use crate::api::Caller;
use crate::http::App;
use crate::model::{Device, ErrorKind, Result};

pub const PAIRING_PATH: &str = "/v1/device/pair";
/// Anyone can send this body, so it is far smaller than the usual limit.
const MAX_PAIRING_BYTES: usize = 1 << 10;

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Pairing {
    /// The code that `ackmux web` has printed.
    code: String,
    /// A name by which the user will recognise the device.
    name: String,
}

#[derive(Serialize, ToSchema)]
pub struct Paired {
    device: Device,
    /// The device's bearer token. The daemon keeps only its hash.
    key: String,
}

fn device_of(caller: Option<Extension<Caller>>) -> Result<Device> {
    match caller {
        Some(Extension(Caller::Device(device))) => Ok(device),
        _ => Err(ErrorKind::Forbidden.because("the caller is not a paired device")),
    }
}

/// Exchange a pairing code for a device's key. This route needs no token
#[utoipa::path(post, path = PAIRING_PATH, tag = "web", operation_id = "pair", security(()),
    request_body = Pairing, responses((status = 200, body = Paired)))]
pub async fn pair(
    app: State<Arc<App>>,
    caller: Option<Extension<Caller>>,
    _: NoQuery,
    request: Request,
) -> Result<Response> {
    let body = axum::body::to_bytes(request.into_body(), MAX_PAIRING_BYTES).await.ok();
    // The parser's error is left out, because it could quote the code.
    let pairing: Pairing =
        body.and_then(|body| serde_json::from_slice(&body).ok()).ok_or_else(|| {
            ErrorKind::Usage
                .because("the body must be JSON of at most 1 KiB, with `code` and `name`")
        })?;
    let earlier = device_of(caller).ok();
    match app.service.pair_device(&pairing.code, &pairing.name, earlier.as_ref()) {
        Ok((device, key)) => Ok(Json(Paired { device, key }).into_response()),
        Err(error) if error.kind == ErrorKind::Limit => {
            Ok((StatusCode::TOO_MANY_REQUESTS, error).into_response())
        }
        Err(error) => Err(error),
    }
}

/// Read the calling device
#[utoipa::path(get, path = "/v1/device", tag = "web", operation_id = "device",
    responses((status = 200, body = Device)))]
pub async fn show(caller: Option<Extension<Caller>>, _: NoQuery) -> Reply<Device> {
    device_of(caller).map(Json)
}

/// Unpair the calling device
#[utoipa::path(delete, path = "/v1/device", tag = "web", operation_id = "unpair",
    responses((status = 200, body = Device)))]
pub async fn unpair(
    app: State<Arc<App>>,
    caller: Option<Extension<Caller>>,
    _: NoQuery,
    _: NoBody,
) -> Reply<Device> {
    let device = device_of(caller)?;
    app.service.revoke_devices(std::slice::from_ref(&device))?;
    Ok(Json(device))
}
