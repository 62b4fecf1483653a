//! What hosts say to each other about messages. Their releases may differ, so a word that is not
//! known here is left out, and never loses a verdict.

use std::fmt;
use std::str::FromStr;

use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize};

use super::{
    Dialog, Error, ErrorKind, MessageId, MessageState, Notice, NoticeKind, PaneId, Proof, Reason,
    Receipt, SendOptions, TextChange, Turn, Verdict,
};

/// Its alphabet makes it one token of a NATS subject.
#[derive(
    Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize, utoipa::ToSchema,
)]
#[serde(try_from = "String")]
pub struct HostName(String);

impl HostName {
    /// The two parts of `HOST/NAME`.
    pub fn split(target: &str) -> Option<(Self, &str)> {
        let (host, name) = target.split_once('/').filter(|(_, name)| !name.is_empty())?;
        Some((host.parse().ok()?, name))
    }
}

impl TryFrom<String> for HostName {
    type Error = Error;

    fn try_from(name: String) -> Result<Self, Error> {
        let plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-_".contains(&byte);
        if (1..=64).contains(&name.len()) && name.bytes().all(plain) {
            return Ok(Self(name.to_ascii_lowercase()));
        }
        Err(ErrorKind::Usage
            .because("a host's name is 1 to 64 letters, digits, dashes and underscores"))
    }
}

impl FromStr for HostName {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        name.to_owned().try_into()
    }
}

impl fmt::Display for HostName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// How another host stands.
#[derive(Debug, Clone, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Host {
    pub name: HostName,
    pub online: bool,
    /// What is known of it is as old as this.
    #[schema(value_type = String, format = DateTime)]
    pub heard_at: Timestamp,
}

/// From a message's sender to its host. It may come any number of times.
#[derive(Serialize, Deserialize)]
pub struct RemoteMessage {
    pub id: MessageId,
    /// The letter before it, unless that is known to have arrived. It is not taken before that one.
    pub after: Option<MessageId>,
    pub expires_at: Timestamp,
    pub purport: RemoteAction,
}

#[derive(Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum RemoteAction {
    Deliver {
        target: String,
        text: String,
        manner: SendOptions,
        /// The `unknown` message that this one repeats, which may yet be delivered on that host.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        resend_of: Option<MessageId>,
    },
    /// Cancels it, or bars it if it has not come yet.
    Recall,
    /// Asks how one stands that the host has taken.
    Inquire { cancel: bool },
}

/// From a message's host to its sender: all that is known of its fate.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct RemoteReceipt {
    pub id: MessageId,
    pub state: MessageState,
    #[serde(deserialize_with = "lenient")]
    pub proof: Option<Proof>,
    #[serde(deserialize_with = "lenient")]
    pub reason: Option<Reason>,
    #[serde(deserialize_with = "lenient")]
    pub turn: Option<Turn>,
    pub reply: Option<String>,
    #[serde(deserialize_with = "lenient")]
    pub scene: PaneStatus,
    #[serde(deserialize_with = "lenient")]
    pub changes: Vec<TextChange>,
    pub warnings: Vec<String>,
    pub attempts: u32,
    #[serde(deserialize_with = "lenient")]
    pub notices: Vec<(NoticeKind, Option<Reason>, Option<String>)>,
}

/// The part of a receipt that comes from its session.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct PaneStatus {
    pub pane: Option<PaneId>,
    pub dialog: Option<Dialog>,
    pub needs_person: bool,
}

fn lenient<'de, D: Deserializer<'de>, T: DeserializeOwned + Default>(
    from: D,
) -> Result<T, D::Error> {
    serde_json::Value::deserialize(from)
        .map(|value| serde_json::from_value(value).unwrap_or_default())
}

impl RemoteReceipt {
    pub fn of(receipt: Receipt, notices: Vec<Notice>) -> Self {
        let Receipt {
            id,
            pane,
            state,
            proof,
            reason,
            turn,
            reply,
            dialog,
            needs_person,
            changes,
            warnings,
            attempts,
            ..
        } = receipt;
        let notices =
            notices.into_iter().map(|notice| (notice.kind, notice.reason, notice.detail)).collect();
        let scene = PaneStatus { pane, dialog, needs_person };
        Self { id, state, proof, reason, turn, reply, scene, changes, warnings, attempts, notices }
    }

    /// For a letter that is no message on its host.
    pub fn ending(id: MessageId, verdict: Verdict, why: Option<String>) -> Self {
        Self {
            id,
            state: verdict.state(),
            proof: None,
            reason: verdict.reason(),
            turn: None,
            reply: None,
            scene: PaneStatus::default(),
            changes: Vec::new(),
            warnings: why.into_iter().collect(),
            attempts: 0,
            notices: Vec::new(),
        }
    }

    pub fn verdict(&self) -> Option<Verdict> {
        match self.state {
            MessageState::Queued | MessageState::Sending | MessageState::Accepted => None,
            MessageState::Delivered => {
                Some(Verdict::Delivered(self.proof.unwrap_or(Proof::Screen)))
            }
            MessageState::Failed => Some(Verdict::Failed(self.reason.unwrap_or(Reason::Refused))),
            MessageState::Unknown => {
                Some(Verdict::Unknown(self.reason.unwrap_or(Reason::NoRecord)))
            }
            MessageState::Cancelled => Some(Verdict::Cancelled),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_later_release_s_words_lose_no_verdict() {
        let mut report = serde_json::json!(RemoteReceipt::ending(
            MessageId::generate(),
            Verdict::Failed(Reason::Expired),
            None
        ));
        (report["reason"], report["changes"], report["mood"]) =
            ("eclipse".into(), ["translated"].into(), 1.into());
        let report: RemoteReceipt = serde_json::from_value(report).unwrap();
        assert_eq!(report.verdict(), Some(Verdict::Failed(Reason::Refused)));
    }
}
