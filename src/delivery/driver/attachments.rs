//! Writes a message's attached files where its agent can read them.

use std::fs::{self, DirBuilder};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use super::MessageDriver;
use crate::agent::PlacedFile;
use crate::model::{AttachedFile, Attachment, Result};

/// A prefix of `attachments.folder` that means the folder of this project's transcripts.
const TRANSCRIPTS: &str = "{transcripts}/";

impl MessageDriver {
    /// Returns the folder that the profile names for attached files, if it can be found.
    fn profile_folder(&self) -> Option<PathBuf> {
        let path = self.live.profile().attachments.folder.clone()?;
        let (start, rest) = match path.strip_prefix(TRANSCRIPTS) {
            Some(rest) => {
                (self.live.transcript()?.latest_file_in_folder()?.parent()?.to_owned(), rest)
            }
            None => (self.live.run.records.clone()?, &*path),
        };
        // The path is typed, and an agent may refuse one that has `..` in it.
        let step = |path: PathBuf, name: &str| match name {
            ".." => Some(path.parent()?.to_owned()),
            name => Some(path.join(name)),
        };
        rest.split('/').try_fold(start, step)
    }

    /// Writes the files, unless that has been done. Returns false if they cannot be written.
    pub(super) fn place_files(&mut self) -> Result<bool> {
        if self.attachments.is_empty()
            || self.files.first().is_some_and(|file| Path::new(&file.path).exists())
        {
            return Ok(true);
        }
        let live = self.live.clone();
        let store = &live.context().store;
        let files = store.attached_files(self.id())?;
        for parent in self.profile_folder().into_iter().chain([store.attachments_dir().to_owned()])
        {
            let folder = parent.join(format!("ackmux-{}", self.id()));
            store.set_attachment_folder(self.id(), &folder)?;
            if let Err(error) = tokio::task::block_in_place(|| write_files(&folder, &files)) {
                tracing::warn!("cannot write attached files into {}: {error}", folder.display());
                continue;
            }
            let place = |attachment: &Attachment| PlacedFile {
                path: folder.join(&attachment.name).to_string_lossy().into_owned(),
                // Without a transcript, nothing could show that a picture has arrived as one.
                is_picture: attachment.is_picture && live.transcript().is_some(),
            };
            self.files = self.attachments.iter().map(place).collect();
            self.prepare_again();
            return Ok(true);
        }
        Ok(false)
    }
}

fn write_files(folder: &Path, files: &[AttachedFile]) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    files.iter().try_for_each(|file| fs::write(folder.join(&file.name), &file.content))
}
