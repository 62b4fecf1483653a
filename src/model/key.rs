//! The keys that make a repeated send harmless, in the form in which the store holds them.

use super::{MessageId, digest};

/// The longest key that a sender may give, in bytes.
pub const MAX_BYTES: usize = 256;

/// Stands before and after the owner's part. No sender has a reason to begin a key with it.
const SEPARATOR: char = '\u{1f}';
const RESEND: &str = "resend-";

/// A key that only `owner` can repeat. The same word from another sender is another key.
pub fn owned_by(owner: &str, key: &str) -> String {
    format!("{SEPARATOR}{}{SEPARATOR}{key}", digest(owner, 8))
}

/// The key as its sender gave it.
pub fn without_owner(stored: &str) -> &str {
    let parts = stored.strip_prefix(SEPARATOR).and_then(|rest| rest.split_once(SEPARATOR));
    parts.filter(|(owner, _)| owner.len() == 16).map_or(stored, |(_, key)| key)
}

/// The key of a resend, which links the new message to the original.
pub fn of_resend(original: &MessageId) -> String {
    format!("{RESEND}{original}")
}

/// The original message, if `key` is the key of a resend.
pub fn original(key: &str) -> Option<MessageId> {
    key.strip_prefix(RESEND)?.parse().ok()
}
