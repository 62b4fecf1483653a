//! Routes about the drift check.

use std::path::Path;
use std::sync::Arc;

use axum::Json;
use serde_json::Value;

use super::{App, Body, Reply, Shared};
use crate::api::LongRequest;
use crate::api::jobs::{Drift, DriftPaths};
use crate::drift::{Subject, spend};
use crate::model::{DriftReport, Spend};

impl App {
    pub(super) async fn drift(
        &self,
        root: &Path,
        DriftPaths { spec, files }: DriftPaths,
    ) -> DriftReport {
        let subject =
            Subject { root, spec_root: root, spec: &spec, files: &files.unwrap_or_default() };
        self.checker
            .check(self.sessions.store(), &self.sessions.context().settings().config, &subject)
            .await
    }
}

pub async fn check(app: Shared, Body(errand): Body<LongRequest<Drift>>) -> Reply<Option<Value>> {
    let Drift { root, paths } = errand.request;
    app.errand(errand.token, async move |app: Arc<App>| Ok(app.drift(&root, paths).await)).await
}

pub async fn spend(app: Shared) -> Reply<Spend> {
    spend::today(app.sessions.store(), &app.sessions.context().settings().config).map(Json)
}
