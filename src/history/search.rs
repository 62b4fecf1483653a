//! Searches many conversations, and keeps the newest hits.

use std::cmp::Reverse;
use std::sync::Arc;

use jiff::Timestamp;
use parking_lot::Mutex;

use super::scope::{ScopedArchive, owner_at};
use super::{History, Scope, blocking, in_parallel};
use crate::agent::transcript::{Found, Source, Words};
use crate::model::{Result, SearchHit, SearchResult, Skipped};

impl History {
    /// Returns the newest `most` entries that hold all of `words`.
    pub async fn search(
        self: &Arc<Self>,
        words: &[String],
        scope: Scope,
        most: usize,
    ) -> Result<SearchResult> {
        let (words, archives) = (Words::new(words)?, self.archives_in(&scope)?);
        let _lock = self.search_lock.lock().await;
        Ok(blocking(move || search(&archives, &words, &scope, most)).await)
    }
}

fn search(archives: &[ScopedArchive], words: &Words, scope: &Scope, most: usize) -> SearchResult {
    let mut result = SearchResult::default();
    let mut sources = Vec::new();
    for archive in archives {
        let dated = archive.sources(&mut result.skipped).into_iter().filter_map(|source| {
            let owners = archive.owners_of(&source);
            let is_wanted = scope.includes(None)
                || owners.iter().any(|owner| scope.includes(Some(owner.session)));
            let modified = Timestamp::try_from(source.version().filter(|_| is_wanted)?.modified);
            Some((modified.ok()?, archive, source))
        });
        sources.extend(dated);
    }
    sources.sort_by_key(|(modified, ..)| Reverse(*modified));
    let result = Mutex::new(result);
    in_parallel(&sources, |(modified, archive, source)| {
        // One hit more than `most` is kept, to know whether there are more. A file that was last
        // written before that hit cannot hold a newer one.
        if result.lock().hits.get(most).is_some_and(|oldest| oldest.at >= Some(*modified)) {
            return;
        }
        let found = archive.indexed.archive.search(source, words, most + 1).unwrap_or(Found {
            skipped: Skipped { damaged: 1, ..Skipped::default() },
            ..Found::default()
        });
        add_hits(&mut result.lock(), archive, source, found, scope, most + 1);
    });
    let mut result = result.into_inner();
    result.more = result.hits.len() > most;
    result.hits.truncate(most);
    result
}

fn add_hits(
    result: &mut SearchResult,
    archive: &ScopedArchive,
    source: &Source,
    found: Found,
    scope: &Scope,
    most: usize,
) {
    result.skipped += found.skipped;
    let mut owners = archive.owners_of(source).to_vec();
    owners.retain(|owner| scope.includes(Some(owner.session)));
    result.hits.extend(found.entries.into_iter().rev().map(|entry| {
        let owner = owner_at(&owners, entry.at.unwrap_or(Timestamp::MAX));
        SearchHit {
            session: owner.map(|owner| owner.session_name.clone()),
            session_id: owner.map(|owner| owner.session),
            agent: archive.agent.clone(),
            conversation: source.conversation.clone(),
            file: source.file.to_string_lossy().into_owned(),
            at: entry.at,
            kind: entry.kind,
            line: entry.text,
        }
    }));
    // A fork has copies of its parent's entries, with the same times. The hit with a session stays.
    result.hits.sort_by_key(|hit| {
        (Reverse(hit.at), hit.at.map(|_| (hit.line.clone(), hit.session.is_none())))
    });
    result.hits.dedup_by(|a, b| a.at.is_some() && (a.at, &a.line) == (b.at, &b.line));
    result.hits.truncate(most);
}
