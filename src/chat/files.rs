//! Saving the photos and files that come with a message.

use std::io::{Read, Write};
use std::path::PathBuf;
use std::time::Duration;

use jiff::Timestamp;

use super::inbox::InboxItem;
use super::incoming::IncomingKind;
use super::outbox::queue_plain_text;
use super::{
    Attachment, BACKOFF, Bridge, ChatProvider, Download, Retry, SendError, Sent, commands,
};
use crate::model::{ErrorKind, Result, digest};
use crate::runtime::wait_until;
use crate::store::Topic;

const LONGEST_NAME: usize = 80;

fn permanent_failure(why: String) -> SendError {
    SendError { error: ErrorKind::Refused.because(why), retry: Retry::Never }
}

/// How long a failing download is retried. Later messages from the same chat wait meanwhile.
const FETCH_TIMEOUT: Duration = Duration::from_hours(2);
/// After this many failed downloads, the chat is told that its messages are waiting.
const TRIES_BEFORE_TELLING: u32 = 3;

impl Bridge {
    /// Downloads the item's file with the index `at`. Retries until the service refuses for good,
    /// `FETCH_TIMEOUT` has passed, or the chat sends a command.
    pub(super) async fn fetch<S: ChatProvider>(
        &self,
        service: &S,
        item: &InboxItem,
        at: usize,
        file: &Attachment,
    ) -> Result<PathBuf> {
        let (mut failures, mut failing_since) = (0, None);
        loop {
            let SendError { error, retry } =
                match self.save(service, &format!("{}/{at}", item.incoming.key), file).await {
                    Ok(path) => return Ok(path),
                    Err(send_error) => send_error,
                };
            failures += 1;
            let waited = Timestamp::now().duration_since(item.received).unsigned_abs();
            if retry == Retry::Never || waited > FETCH_TIMEOUT {
                return Err(error);
            }
            let since = *failing_since.get_or_insert_with(Timestamp::now);
            if failures == TRIES_BEFORE_TELLING {
                let words = format!(
                    "This file cannot be fetched yet ({error}), and your later messages wait for it. To give up on the file, send any command, such as {}screen.",
                    S::PREFIX
                );
                self.source_tx(|source_tx| {
                    queue_plain_text::<S>(source_tx, &item.address(), &words)
                })?;
            }
            tokio::select! {
                () = tokio::time::sleep(retry.delay(BACKOFF, failures)) => {}
                command = self.wait_for_command::<S>(&item.incoming.chat_ref.chat, since) => return command.and(Err(error)),
            }
        }
    }

    /// Waits until `chat` has sent a command after the time `after`.
    async fn wait_for_command<S: ChatProvider>(&self, chat: &str, after: Timestamp) -> Result<()> {
        let is_command = |item: &InboxItem| {
            let command = matches!(&item.incoming.kind, IncomingKind::Text { text, .. } if commands::parse::<S>(text).is_some());
            command && item.incoming.chat_ref.chat == chat && item.received > after
        };
        let read =
            || Ok(self.source_tx(|source_tx| source_tx.open_inbox_items())?.iter().any(is_command));
        wait_until(self.operations.store(), Topic::Everything, None, read, |found| *found)
            .await
            .map(drop)
    }

    /// Downloads a file into the state folder, where only the user can read it. The file's name is
    /// sanitized, so that it cannot point outside that folder.
    async fn save(
        &self,
        service: &impl ChatProvider,
        key: &str,
        file: &Attachment,
    ) -> Sent<PathBuf> {
        let max = self.settings().max_file_bytes;
        let too_big = || permanent_failure(format!("the file is over the limit of {max} bytes"));
        if file.bytes.is_some_and(|bytes| bytes > max) {
            return Err(too_big());
        }
        let plain =
            |c: char| if c.is_ascii_alphanumeric() || c == '.' || c == '-' { c } else { '_' };
        let name: String = file.name.chars().map(plain).collect();
        let dir = self.operations.home.files_dir();
        let path = dir.join(format!(
            "{}-{}",
            digest(format!("{}/{key}", self.service), 6),
            &name[name.len().saturating_sub(LONGEST_NAME)..]
        ));
        let unsaved =
            |error: std::io::Error| permanent_failure(format!("the file cannot be saved: {error}"));
        std::fs::create_dir_all(&dir).map_err(unsaved)?;
        let (mut saved, mut bytes) = (tempfile::NamedTempFile::new_in(&dir).map_err(unsaved)?, 0);
        match service.download(file).await? {
            Download::Http(mut response) => {
                let url = response.url().clone();
                let lost = |error| crate::http_client::unreachable(&url, error);
                while bytes <= max
                    && let Some(chunk) = response.chunk().await.map_err(lost)?
                {
                    bytes += chunk.len() as u64;
                    saved.write_all(&chunk).map_err(unsaved)?;
                }
            }
            Download::File(source) => {
                let copy = || {
                    let mut start = std::fs::File::open(source)?.take(max.saturating_add(1));
                    std::io::copy(&mut start, &mut saved)
                };
                bytes = tokio::task::block_in_place(copy).map_err(unsaved)?;
            }
        }
        if bytes > max {
            return Err(too_big());
        }
        tokio::task::block_in_place(|| saved.as_file().sync_all()).map_err(unsaved)?;
        saved.persist(&path).map_err(|error| unsaved(error.error))?;
        Ok(path)
    }
}
