//! Routes about the drift check.

use std::collections::HashMap;
use std::path::Path;
use std::sync::{Arc, Mutex};

use axum::Json;
use axum::extract;
use serde_json::Value;

use super::{App, Body, Reply, Shared};
use crate::api::Errand;
use crate::api::jobs::{Drift, DriftPaths};
use crate::drift::{Subject, spend};
use crate::model::{DriftReport, ErrorKind, Spend};

/// A lock for each project, held through its check.
#[derive(Default)]
pub struct Projects(Mutex<HashMap<String, Arc<tokio::sync::Mutex<()>>>>);

impl App {
    async fn drift(&self, root: &Path, DriftPaths { spec, files }: DriftPaths) -> DriftReport {
        let subject =
            Subject { root, spec_root: root, spec: &spec, files: &files.unwrap_or_default() };
        self.checker
            .check(self.sessions.store(), &self.sessions.context().settings().config, &subject)
            .await
    }
}

pub async fn check(app: Shared, Body(errand): Body<Errand<Drift>>) -> Reply<Option<Value>> {
    let Drift { root, paths } = errand.request;
    app.errand(errand.token, async move |app: Arc<App>| Ok(app.drift(&root, paths).await)).await
}

pub async fn check_project(
    app: Shared,
    id: extract::Path<String>,
    Body(paths): Body<DriftPaths>,
) -> Reply<DriftReport> {
    let (settings, id) = (app.sessions.context().settings(), id.0);
    let project = settings.config.project.iter().find(|project| project.id == id);
    let project = project
        .ok_or_else(|| ErrorKind::NotFound.because(format!("no [[project]] has the id {id:?}")))?;
    let lock =
        Arc::clone(app.projects.0.lock().expect("no panic holds this lock").entry(id).or_default());
    let _turn = lock.try_lock().map_err(|_| {
        ErrorKind::Refused
            .because("a check of this project is running")
            .hint("try again once it has ended")
    })?;
    Ok(Json(app.drift(&app.home.place(&project.root), paths).await))
}

pub async fn spend(app: Shared) -> Reply<Spend> {
    spend::today(app.sessions.store(), &app.sessions.context().settings().config).map(Json)
}
