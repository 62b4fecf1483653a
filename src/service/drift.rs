//! Operations of the drift check.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use parking_lot::Mutex;

use super::{Call, Handle, Operation, Permission, Service};
use crate::api::jobs::{CheckDrift, CheckProject, DriftPaths, ShowSpend};
use crate::drift::{Subject, spend};
use crate::model::{DriftReport, ErrorKind, Result, Spend};

pub const OPERATIONS: &[Operation] =
    &[Operation::of::<CheckDrift>(), Operation::of::<CheckProject>(), Operation::of::<ShowSpend>()];

/// A lock for each `[[project]]`, which is held during that project's check.
#[derive(Default)]
pub struct ProjectChecks(Mutex<HashMap<String, Arc<tokio::sync::Mutex<()>>>>);

impl Handle for CheckDrift {
    fn needs(&self) -> Vec<Permission> {
        vec![Permission::Manage]
    }

    async fn run(self, service: &Arc<Service>, _: &Call) -> Result<DriftReport> {
        Ok(check(service, &self.root, self.paths).await)
    }
}

impl Handle for CheckProject {
    fn needs(&self) -> Vec<Permission> {
        vec![Permission::Manage]
    }

    async fn run(self, service: &Arc<Service>, _: &Call) -> Result<DriftReport> {
        let (Self { id, paths }, settings) = (self, service.context.settings());
        let project = settings.config.project.iter().find(|project| project.id == id);
        let project = project.ok_or_else(|| {
            ErrorKind::NotFound.because(format!("no [[project]] has the id {id:?}"))
        })?;
        let lock = Arc::clone(service.project_checks.0.lock().entry(id).or_default());
        let _checking = lock.try_lock().map_err(|_| {
            ErrorKind::Refused
                .because("a check of this project is running")
                .hint("try again once it has ended")
        })?;
        Ok(check(service, &service.home.resolve_path(&project.root), paths).await)
    }
}

impl Handle for ShowSpend {
    fn needs(&self) -> Vec<Permission> {
        vec![Permission::Read]
    }

    async fn run(self, service: &Arc<Service>, _: &Call) -> Result<Spend> {
        spend::today(service.store(), &service.context.settings().config)
    }
}

async fn check(
    service: &Service,
    root: &Path,
    DriftPaths { spec, files }: DriftPaths,
) -> DriftReport {
    let subject = Subject { root, spec_root: root, spec: &spec, files: &files.unwrap_or_default() };
    service.checker.check(service.store(), &service.context.settings().config, &subject).await
}
