//! Handles a resend whose original message arrives after all.
//!
//! An `unknown` message can still be delivered: its text may be in the input box, or its record may
//! be late. A resend that is still queued is then not typed, and takes the original's result.

use rusqlite::{Connection, params};

use super::Store;
use super::columns::{all, change};
use super::messages::receipt;
use super::progress::{end_turn, set_verdict};
use crate::model::{MessageId, Reason, Result, Turn, Verdict, key};

/// The resends of `original` to the same session that meet `condition`. A resend to another host is
/// left out, because only that host decides its verdict.
fn resends(db: &Connection, original: &MessageId, condition: &str) -> Result<Vec<MessageId>> {
    let sql = format!(
        "SELECT again.id FROM messages again INDEXED BY messages_key JOIN messages first ON first.id = ?1
         WHERE again.key = ?2 AND again.session = first.session AND again.digest = first.digest
         AND NOT EXISTS (SELECT 1 FROM letters WHERE message = again.seq) AND ({condition})"
    );
    all(db, &sql, params![original, key::of_resend(original)], |row| row.get(0))
}

/// Copies a delivered message's proof, and then the end of its turn, to a resend that was not
/// typed.
pub fn share_result(db: &Connection, original: &MessageId) -> Result<()> {
    let untyped = "again.state = 'queued' OR (again.turn = 'running' AND again.record IS NULL)";
    let explain = "UPDATE messages SET turn = iif(?2, 'running', NULL),
                   warnings = json_insert(warnings, '$[#]', ?3) WHERE id = ?1";
    for resend in resends(db, original, untyped)? {
        let first = receipt(db, original)?;
        let Some(proof) = first.proof else { continue };
        if set_verdict(db, &resend, Verdict::Delivered(proof))? {
            let warning =
                format!("message {original} has arrived after all, so no second copy was typed");
            change(db, explain, params![resend, first.turn.is_some(), warning])?;
            super::attachments::set(db, &resend, &first.attachments)?;
        }
        if let Some(turn) = first.turn.filter(|turn| *turn != Turn::Running) {
            end_turn(db, &resend, turn, first.reply.as_deref())?;
        }
    }
    Ok(())
}

impl Store {
    /// Marks as `unknown` each queued resend of a message whose text has left the input box with no
    /// record. That message has probably arrived, so typing the resend would deliver the text
    /// twice.
    pub fn give_up_resends(&self, original: &MessageId) -> Result<()> {
        self.write(|tx| {
            for resend in resends(tx, original, "again.state = 'queued'")? {
                set_verdict(tx, &resend, Verdict::Unknown(Reason::NoRecord))?;
            }
            Ok(())
        })
    }
}
