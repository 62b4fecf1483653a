//! Whether an outside service, such as a chat service or a tracker, is answering.

use jiff::Timestamp;
use parking_lot::{Mutex, MutexGuard};

use crate::model::Error;

/// The loops of one service record their results here, and status requests read them.
#[derive(Default)]
pub struct ConnectionStatus(Mutex<ConnectionSnapshot>);

#[derive(Clone, Default)]
pub struct ConnectionSnapshot {
    /// When listening or polling last succeeded.
    pub last_success: Option<Timestamp>,
    /// Why listening or polling fails now.
    pub error: Option<Error>,
    /// Why posting fails now.
    pub post_error: Option<Error>,
}

impl ConnectionStatus {
    pub fn snapshot(&self) -> ConnectionSnapshot {
        self.lock().clone()
    }

    /// Records a success. Returns true if the success ends an outage.
    pub fn mark_connected(&self) -> bool {
        let mut status = self.lock();
        status.last_success = Some(Timestamp::now());
        status.error.take().is_some()
    }

    /// Records a failure. Returns true if the failure begins an outage.
    pub fn mark_failed(&self, error: Error) -> bool {
        self.lock().error.replace(error).is_none()
    }

    pub fn set_post_error(&self, error: Option<Error>) {
        self.lock().post_error = error;
    }

    fn lock(&self) -> MutexGuard<'_, ConnectionSnapshot> {
        self.0.lock()
    }
}
