//! The files that are attached to messages.

use std::path::{Path, PathBuf};

use rusqlite::{Connection, params};

use super::Store;
use super::columns::{Json, all, change, json};
use super::messages::receipt;
use crate::model::{AttachedFile, Attachment, AttachmentForm, MessageId, Result};

pub(super) fn add(db: &Connection, seq: i64, files: &[AttachedFile]) -> Result<()> {
    for (file, position) in files.iter().zip(0..) {
        let sql = "INSERT INTO attached_files VALUES (?1, ?2, ?3)";
        change(db, sql, params![seq, position, &file.content[..]])?;
    }
    Ok(())
}

pub(super) fn files(db: &Connection, id: &MessageId) -> Result<Vec<AttachedFile>> {
    let sql = "SELECT attachments -> position AS attachment, content FROM messages
               JOIN attached_files ON message = seq WHERE id = ?1 ORDER BY position";
    all(db, sql, [id], |row| {
        let Attachment { name, .. } = json(row, "attachment")?;
        Ok(AttachedFile { name, content: row.get::<_, Vec<u8>>("content")?.into() })
    })
}

pub(super) fn set(db: &Connection, id: &MessageId, attachments: &[Attachment]) -> Result<()> {
    let sql = "UPDATE messages SET attachments = ?2 WHERE id = ?1 AND attachments != ?2";
    change(db, sql, params![id, Json(attachments)]).map(drop)
}

/// Records how each of a delivered message's files has arrived.
pub(super) fn set_forms(db: &Connection, id: &MessageId, forms: &[AttachmentForm]) -> Result<()> {
    if forms.is_empty() {
        return Ok(());
    }
    let mut attachments = receipt(db, id)?.attachments;
    attachments.iter_mut().zip(forms).for_each(|(file, form)| file.arrived_as = Some(*form));
    set(db, id, &attachments)
}

impl Store {
    pub fn attached_files(&self, id: &MessageId) -> Result<Vec<AttachedFile>> {
        self.read(|db| files(db, id))
    }

    /// The folder into which attached files are written, unless a profile names another.
    pub fn attachments_dir(&self) -> &Path {
        &self.attachments_dir
    }

    /// Records that a message's files are about to be written into `folder`, which holds nothing
    /// else.
    pub fn set_attachment_folder(&self, id: &MessageId, folder: &Path) -> Result<()> {
        self.write(|tx| {
            let sql = "INSERT OR IGNORE INTO attachment_folders VALUES (?1, ?2)";
            change(tx, sql, params![id, folder.to_string_lossy()])?;
            let mut attachments = receipt(tx, id)?.attachments;
            for file in &mut attachments {
                file.path = Some(folder.join(&file.name).to_string_lossy().into_owned());
            }
            set(tx, id, &attachments)
        })
    }

    /// The folders of attached files whose messages have been deleted.
    pub fn unused_attachment_folders(&self) -> Result<Vec<PathBuf>> {
        let sql = "SELECT folder FROM attachment_folders f
                   WHERE NOT EXISTS (SELECT 1 FROM messages WHERE id = f.message)";
        self.read(|db| all(db, sql, [], |row| row.get::<_, String>(0).map(PathBuf::from)))
    }

    pub fn forget_attachment_folder(&self, folder: &Path) -> Result<()> {
        let sql = "DELETE FROM attachment_folders WHERE folder = ?1";
        self.write(|tx| change(tx, sql, [folder.to_string_lossy()]).map(drop))
    }
}
