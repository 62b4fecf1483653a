//! The failure of a request to an outside service, and whether to try the request again.

use std::time::Duration;

use crate::model::Error;
use crate::retry::Backoff;

pub type Sent<T = ()> = Result<T, SendError>;

pub struct SendError {
    pub error: Error,
    pub retry: Retry,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Retry {
    /// Try again after the usual back-off.
    Soon,
    /// The service has asked for a pause of this length.
    After(Duration),
    /// The service will refuse the same request again.
    Never,
}

impl Retry {
    /// The delay before the next try. A pause that the service has asked for is kept between the
    /// back-off's first delay and an hour.
    pub fn delay(self, backoff: Backoff, failures: u32) -> Duration {
        match self {
            Self::After(pause) => pause.clamp(backoff.first, Duration::from_hours(1)),
            Self::Soon | Self::Never => backoff.delay(failures),
        }
    }
}

impl From<Error> for SendError {
    fn from(error: Error) -> Self {
        Self { error, retry: Retry::Soon }
    }
}
