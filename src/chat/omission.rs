//! What an allowed user has sent and the agent will not get. The user is always told about it.

/// A message, or a part of one, that is not passed on.
#[derive(Debug, Clone, PartialEq)]
pub enum Omission {
    /// Content that ackmux cannot read, named with its article, such as "a sticker".
    Unreadable(String),
    Edit,
    Deletion,
    /// The message has come too late after an outage.
    TooOld,
    /// The message is refused. The text is a sentence that says why, and what to do instead.
    Refused(&'static str),
    FileOnCommand,
}

impl Omission {
    pub fn unreadable(what: &str) -> Self {
        Self::Unreadable(what.to_owned())
    }

    /// The reply to the user. `rest_is_sent` says whether the message has anything else in it.
    pub(super) fn reply(&self, rest_is_sent: bool, prefix: char) -> String {
        match self {
            Self::Unreadable(what) if rest_is_sent => {
                format!("ackmux cannot read {what}, so that part of this message is left out.")
            }
            Self::Unreadable(what) => {
                format!("Not delivered: ackmux cannot read {what}. Send text, a photo or a file.")
            }
            Self::Edit => "Edits are not passed on. Send the correction as a new message.".into(),
            Self::Deletion => format!(
                "Deleting a message does not take it back from the agent. {prefix}interrupt ends the agent's turn."
            ),
            Self::TooOld => "Not delivered: this was over a day old when ackmux got it. The same goes for any earlier message here that had no reply. Send again what you still want.".into(),
            Self::Refused(why) => format!("Not delivered: {why}"),
            Self::FileOnCommand => {
                "A command takes no file, so the file is left out. Send it in a message of its own.".into()
            }
        }
    }
}
