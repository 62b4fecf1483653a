//! Message keys, in their stored form. A second send with the same key returns the first message's
//! receipt and delivers nothing.

use super::{MessageId, digest};

/// The longest key that a sender may give, in bytes.
pub const MAX_BYTES: usize = 256;

/// Comes before and after the owner's digest in a stored key. No sender has a reason to begin a key
/// with this control character.
const SEPARATOR: char = '\u{1f}';
const RESEND: &str = "resend-";

/// The stored form of a key that belongs to `owner`. The same `key` from another sender gives a
/// different stored key.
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
