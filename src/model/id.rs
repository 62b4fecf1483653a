//! The ids of messages, requests and sessions.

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

/// The id of a message. The client generates the id, so that it can safely repeat a request if the
/// daemon dies before answering.
///
/// An id has only letters and digits, so it is safe in a URL and in a tmux command.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(try_from = "String")]
#[schema(pattern = "^[0-9A-Za-z]{1,64}$")]
pub struct MessageId(String);

impl MessageId {
    pub fn generate() -> Self {
        Self(random_word(10))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl TryFrom<String> for MessageId {
    type Error = Error;

    fn try_from(id: String) -> Result<Self, Error> {
        if (1..=64).contains(&id.len()) && id.bytes().all(|b| b.is_ascii_alphanumeric()) {
            return Ok(Self(id.to_ascii_lowercase()));
        }
        Err(ErrorKind::Usage.because("a message id is 1 to 64 letters and digits"))
    }
}

impl FromStr for MessageId {
    type Err = Error;

    fn from_str(id: &str) -> Result<Self, Error> {
        id.to_owned().try_into()
    }
}

impl fmt::Display for MessageId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// The id of one long request, such as a spawn. A spawn's id also identifies the session that the
/// spawn creates, and is the id of its first prompt. Like a message id, it is safe in a file name.
pub type RequestId = MessageId;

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
