//! The warnings on a receipt: sentences that say more than its state and reason can.

use rusqlite::params;

use super::Store;
use super::columns::change;
use crate::model::{MessageId, Result};

impl Store {
    /// Removes the warning `old` from a message's receipt, and adds `new`. No warning is added
    /// twice.
    pub fn replace_warning(
        &self,
        id: &MessageId,
        old: Option<&str>,
        new: Option<&str>,
    ) -> Result<()> {
        let sql = "UPDATE messages SET warnings = (
                       SELECT json_group_array(value) FROM (
                           SELECT value FROM json_each(warnings) WHERE value IS NOT ?2 AND value IS NOT ?3
                           UNION ALL SELECT ?3 WHERE ?3 NOT NULL))
                   WHERE id = ?1";
        self.write(|tx| change(tx, sql, params![id, old, new]).map(drop))
    }
}
