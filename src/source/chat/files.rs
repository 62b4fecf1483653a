//! Saving the photos and files that come with a message.

use std::io::Write;
use std::path::PathBuf;

use super::{Attachment, Bridge, Retry, Sent, Service, Setback};
use crate::model::{ErrorKind, digest};

const LONGEST_NAME: usize = 80;

fn hopeless(why: String) -> Setback {
    Setback { error: ErrorKind::Refused.because(why), retry: Retry::Never }
}

impl Bridge {
    /// Only the user can read it, and nothing in its name can lead out of its folder.
    pub(super) async fn save(
        &self,
        service: &impl Service,
        key: &str,
        file: &Attachment,
    ) -> Sent<PathBuf> {
        let most = self.settings().max_file_bytes;
        let too_big = || hopeless(format!("its file is over the limit of {most} bytes"));
        if file.bytes.is_some_and(|bytes| bytes > most) {
            return Err(too_big());
        }
        let plain =
            |c: char| if c.is_ascii_alphanumeric() || c == '.' || c == '-' { c } else { '_' };
        let name: String = file.name.chars().map(plain).collect();
        let dir = self.sessions.home().files_dir();
        let path = dir.join(format!(
            "{}-{}",
            digest(format!("{}/{key}", self.service), 6),
            &name[name.len().saturating_sub(LONGEST_NAME)..]
        ));
        let unsaved =
            |error: std::io::Error| hopeless(format!("its file cannot be saved: {error}"));
        std::fs::create_dir_all(&dir).map_err(unsaved)?;
        let (mut saved, mut bytes) = (tempfile::NamedTempFile::new_in(&dir).map_err(unsaved)?, 0);
        let mut response = service.download(file).await?;
        let url = response.url().clone();
        while let Some(chunk) =
            response.chunk().await.map_err(|error| crate::web::unreachable(&url, error))?
        {
            bytes += chunk.len() as u64;
            if bytes > most {
                return Err(too_big());
            }
            saved.write_all(&chunk).map_err(unsaved)?;
        }
        tokio::task::block_in_place(|| saved.as_file().sync_all()).map_err(unsaved)?;
        saved.persist(&path).map_err(|error| unsaved(error.error))?;
        Ok(path)
    }
}
