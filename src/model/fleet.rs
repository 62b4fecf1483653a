//! What hosts send each other to deliver a message and to report on it.
//!
//! Two hosts may run different releases. A field with a value that this release does not know is
//! read as its default, so that the verdict in the same report is not lost.

use std::fmt;
use std::str::FromStr;

use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize};

use super::{
    AttachedFile, Attachment, Dialog, Error, ErrorKind, MessageId, MessageState, Notice,
    NoticeKind, PaneId, Proof, Reason, Receipt, SendOptions, TextChange, Turn, Verdict,
};

/// The name of a host in the fleet. It has only letters, digits, `-` and `_`, so that it is one
/// token of a NATS subject.
#[derive(
    Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize, utoipa::ToSchema,
)]
#[serde(try_from = "String")]
pub struct HostName(String);

impl HostName {
    /// Splits a target of the form `HOST/NAME`.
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

/// The status of another host.
#[derive(Debug, Clone, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Host {
    pub name: HostName,
    pub online: bool,
    /// When the host was last heard from. What is known about the host is no newer than this.
    #[schema(value_type = String, format = DateTime)]
    pub heard_at: Timestamp,
}

/// A message, or a request about a message, on its way from the sending host to the session's host.
/// The receiver may get any number of copies. NATS subjects and the store call this type a
/// `letter`.
#[derive(Serialize, Deserialize)]
pub struct RemoteMessage {
    pub id: MessageId,
    /// The previous message to the same host, unless that message is known to have arrived. The
    /// receiver accepts this message only after the previous message, which keeps the order.
    pub after: Option<MessageId>,
    pub expires_at: Timestamp,
    /// What the receiver is asked to do.
    #[serde(rename = "purport")]
    pub action: RemoteAction,
}

#[derive(Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum RemoteAction {
    Deliver {
        target: String,
        text: String,
        #[serde(rename = "manner")]
        options: SendOptions,
        /// The `unknown` message that this message repeats. The receiver may yet deliver that
        /// original.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        resend_of: Option<MessageId>,
        /// For a message with files, this holds the text, and `text` is empty. Release 0.1.0 then
        /// refuses the message, instead of delivering it without its files.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        with_files: Option<TextWithFiles>,
    },
    /// Cancels the message. If the message has not arrived yet, the receiver will not deliver it
    /// later.
    Recall,
    /// Asks for a new receipt for a message that the receiver has already taken.
    Inquire { cancel: bool },
}

#[derive(Serialize, Deserialize)]
pub struct TextWithFiles {
    pub text: String,
    pub files: Vec<AttachedFile>,
}

/// The receipt that a session's host sends back to the sending host. NATS subjects call it a
/// `report`.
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
    /// The status of the session's pane on its host.
    #[serde(rename = "scene", deserialize_with = "lenient")]
    pub pane_status: PaneStatus,
    #[serde(deserialize_with = "lenient")]
    pub changes: Vec<TextChange>,
    pub warnings: Vec<String>,
    pub attempts: u32,
    #[serde(deserialize_with = "lenient")]
    pub notices: Vec<(NoticeKind, Option<Reason>, Option<String>)>,
    #[serde(default, deserialize_with = "lenient", skip_serializing_if = "Vec::is_empty")]
    pub attachments: Vec<Attachment>,
}

/// The fields of a receipt that describe the session's pane.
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
            attachments,
            ..
        } = receipt;
        let notices =
            notices.into_iter().map(|notice| (notice.kind, notice.reason, notice.detail)).collect();
        let pane_status = PaneStatus { pane, dialog, needs_person };
        Self {
            id,
            state,
            proof,
            reason,
            turn,
            reply,
            pane_status,
            changes,
            warnings,
            attempts,
            notices,
            attachments,
        }
    }

    /// A receipt with only a verdict, for a message that the receiving host does not have in its
    /// store.
    pub fn with_verdict(id: MessageId, verdict: Verdict, why: Option<String>) -> Self {
        Self {
            id,
            state: verdict.state(),
            proof: None,
            reason: verdict.reason(),
            turn: None,
            reply: None,
            pane_status: PaneStatus::default(),
            changes: Vec::new(),
            warnings: why.into_iter().collect(),
            attempts: 0,
            notices: Vec::new(),
            attachments: Vec::new(),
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
    fn unknown_values_from_a_later_release_do_not_lose_the_verdict() {
        let mut report = serde_json::json!(RemoteReceipt::with_verdict(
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
