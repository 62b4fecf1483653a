//! Returns a page of a session's conversation, with the receipts of ackmux's own messages.

use std::path::Path;
use std::time::Duration;

use tokio::time::Instant;

use super::{History, blocking};
use crate::agent::Profile;
use crate::agent::transcript::{EntryPosition, Page, Source};
use crate::model::{ErrorKind, LogKind, LogPage, LogRange, Result, SessionId, digest};

/// How often a waiting request looks whether the conversation has grown.
const POLL_INTERVAL: Duration = Duration::from_millis(100);
const VERDICT_TIMEOUT: Duration = Duration::from_secs(1);

/// A cursor names its conversation, so that it is never applied to another.
fn cursor(conversation: &str, position: EntryPosition) -> String {
    format!("{}.{}.{}", digest(conversation, 4), position.offset, position.index)
}

/// Returns `None` for an empty cursor, and for a cursor of another conversation.
fn position(conversation: &str, cursor: &str) -> Result<Option<EntryPosition>> {
    let parse = || {
        let [name, offset, index] = cursor.split('.').collect::<Vec<_>>().try_into().ok()?;
        let position = EntryPosition { offset: offset.parse().ok()?, index: index.parse().ok()? };
        Some((name == digest(conversation, 4)).then_some(position))
    };
    parse().or(cursor.is_empty().then_some(None)).ok_or_else(|| {
        ErrorKind::Usage.because("a cursor must be the `next` or `earlier` of an earlier page")
    })
}

impl History {
    /// If there are no entries after a cursor yet, waits up to `hold` for some. The page's `session`
    /// is left empty.
    pub async fn log(
        &self,
        profile: &Profile,
        session: SessionId,
        root: &Path,
        conversation: &str,
        range: LogRange,
        hold: Duration,
    ) -> Result<LogPage> {
        let deadline = Instant::now() + hold;
        let indexed = self.archive(profile, root);
        let source = indexed.as_ref().and_then(|indexed| indexed.archive.main_source(conversation));
        let (Some(indexed), Some(source)) = (indexed, source) else {
            tokio::time::sleep(hold.min(POLL_INTERVAL)).await;
            return Ok(LogPage::default());
        };
        let (count, position) = match &range {
            LogRange::Last { count, before: Some(before) } => {
                // Nothing comes before a cursor of a conversation that the agent has left.
                (Some(*count), Some(position(conversation, before)?.unwrap_or_default()))
            }
            LogRange::Last { count, before: None } => (Some(*count), None),
            LogRange::After(after) => (None, position(conversation, after)?),
        };
        let page = loop {
            let (version, indexed, read) = (source.version(), indexed.clone(), source.clone());
            let page = blocking(move || match count {
                Some(count) => indexed.archive.page_before(&read, position, count as usize),
                None => indexed.archive.page_from(&read, position.unwrap_or_default()),
            });
            let page = page.await.map_err(|error| unreadable(&source, &error))?;
            let waits = count.is_none() && page.entries.is_empty();
            while waits && Instant::now() < deadline && source.version() == version {
                tokio::time::sleep(POLL_INTERVAL).await;
            }
            if !waits || Instant::now() >= deadline {
                break page;
            }
        };
        let Page { mut entries, running_calls, earlier, next, more, skipped } = page;
        if entries.iter().any(|entry| entry.kind == LogKind::Prompt) {
            self.await_verdict(session).await?;
        }
        for entry in &mut entries {
            if matches!(entry.kind, LogKind::Prompt | LogKind::Command) {
                entry.text = profile.without_wrapper(&entry.text).trim_matches('\n').to_owned();
                entry.receipt = self.context.store.receipt_of_record(&entry.id)?;
            }
        }
        Ok(LogPage {
            session: String::new(),
            conversation: Some(conversation.to_owned()),
            entries,
            running_calls,
            earlier: earlier.map(|earlier| cursor(conversation, earlier)),
            next: cursor(conversation, next),
            more,
            skipped,
        })
    }

    /// A prompt is in the transcript a moment before its delivery has a verdict. Without this wait,
    /// a follower would get that prompt without its receipt.
    async fn await_verdict(&self, session: SessionId) -> Result<()> {
        let deadline = Instant::now() + VERDICT_TIMEOUT;
        while self.context.store.require_session(session)?.sending && Instant::now() < deadline {
            tokio::time::sleep(POLL_INTERVAL).await;
        }
        Ok(())
    }
}

fn unreadable(source: &Source, error: &std::io::Error) -> crate::model::Error {
    ErrorKind::Refused.because(format!("cannot read {}: {error}", source.file.display()))
}
