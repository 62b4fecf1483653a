//! The ids of messages, requests, jobs, merges, schedules and sessions.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::{Error, ErrorKind};

/// Lower-case letters and digits, without the letters that are easy to misread.
const ALPHABET: &[u8] = b"0123456789abcdefghjkmnpqrstvwxyz";

pub fn random_word(length: usize) -> String {
    let letter = |_| char::from(ALPHABET[fastrand::usize(..ALPHABET.len())]);
    (0..length).map(letter).collect()
}

/// Like `random_word`, but from the system's secure source, so that nobody can predict the word.
pub fn secret_word(length: usize) -> String {
    let mut bytes = vec![0; length];
    getrandom::fill(&mut bytes).expect("the system has random numbers");
    bytes.iter().map(|byte| char::from(ALPHABET[usize::from(*byte) % ALPHABET.len()])).collect()
}

/// Defines an id that the client generates, so that the client can safely repeat a request if the
/// daemon dies before answering. Such an id has only letters and digits, so it is safe in a URL,
/// in a file name and in a tmux command.
macro_rules! client_id {
    ($(#[$meta:meta])* $name:ident, $noun:literal) => {
        #[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
        #[serde(try_from = "String")]
        $(#[$meta])*
        pub struct $name(String);

        impl $name {
            pub fn generate() -> Self {
                Self(random_word(10))
            }

            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl TryFrom<String> for $name {
            type Error = Error;

            fn try_from(id: String) -> Result<Self, Error> {
                parse_id(id, $noun).map(Self)
            }
        }

        impl FromStr for $name {
            type Err = Error;

            fn from_str(id: &str) -> Result<Self, Error> {
                id.to_owned().try_into()
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(&self.0)
            }
        }
    };
}

fn parse_id(id: String, noun: &str) -> Result<String, Error> {
    if (1..=64).contains(&id.len()) && id.bytes().all(|b| b.is_ascii_alphanumeric()) {
        return Ok(id.to_ascii_lowercase());
    }
    Err(ErrorKind::Usage.because(format!("a {noun} id is 1 to 64 letters and digits")))
}

client_id! {
    /// The id of a schedule.
    ScheduleId, "schedule"
}

client_id! {
    /// The id of a message.
    #[derive(utoipa::ToSchema)]
    #[schema(pattern = "^[0-9A-Za-z]{1,64}$")]
    MessageId, "message"
}

client_id! {
    /// The id of a job. The OpenAPI document describes it with the schema `MessageId`.
    JobId, "job"
}

client_id! {
    /// The id of a merge. The OpenAPI document describes it with the schema `MessageId`.
    MergeId, "merge"
}

client_id! {
    /// The id of one request, such as a spawn. A spawn's id also identifies the session that the
    /// spawn creates.
    RequestId, "request"
}

// A message or a job that a request creates gets the request's id as its own id. A repeat of the
// request then finds what the first try has stored. Stored data depends on these ids being equal.
impl RequestId {
    /// The id of the message that this request stores, such as a spawn's first prompt.
    pub fn message_id(&self) -> MessageId {
        MessageId(self.0.clone())
    }

    /// The id of the job that this request stores.
    pub fn schedule_id(&self) -> ScheduleId {
        ScheduleId(self.0.clone())
    }

    pub fn job_id(&self) -> JobId {
        JobId(self.0.clone())
    }

    /// The id of the merge that this request stores.
    pub fn merge_id(&self) -> MergeId {
        MergeId(self.0.clone())
    }
}

impl JobId {
    /// The id of the request with which this job spawns its session.
    pub fn spawn_id(&self) -> RequestId {
        RequestId(self.0.clone())
    }
}

#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    Hash,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    utoipa::ToSchema,
)]
pub struct SessionId(pub i64);
