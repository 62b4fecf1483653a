//! The OpenAPI document, made from the handlers and their types.

use axum::Json;
use serde_json::{Value, json};
use utoipa::OpenApi;

use crate::api::Failure;

#[derive(OpenApi)]
#[openapi(info(title = "ackmux"), components(schemas(Failure)))]
struct Header;

/// Returns the document, after adding what holds for every route: the token, the errors and the
/// idempotency key.
pub async fn document() -> Json<Value> {
    let mut document =
        json!(Header::openapi().merge_from(super::documented_routes().into_openapi()));
    document["components"]["securitySchemes"] =
        json!({"token": {"type": "http", "scheme": "bearer"}});
    document["security"] = json!([{"token": []}]);
    let failure = json!({"description": "An error", "content": {"application/json": {"schema": {"$ref": "#/components/schemas/Failure"}}}});
    let key = json!({
        "name": "Idempotency-Key", "in": "header", "schema": {"type": "string", "minLength": 1, "maxLength": 256},
        "description": "A repeat within a day gets the first answer, and has no second effect",
    });
    let paths = document["paths"].as_object_mut().into_iter().flat_map(|paths| paths.values_mut());
    for (method, operation) in paths.filter_map(Value::as_object_mut).flatten() {
        (operation["responses"]["default"], operation["responses"]["200"]["description"]) =
            (failure.clone(), "Done".into());
        let own = operation["parameters"].as_array().into_iter().flatten().cloned();
        operation["parameters"] = own.chain((method != "get").then(|| key.clone())).collect();
    }
    Json(document)
}
