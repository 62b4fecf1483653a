//! Reading a tracker's lists. A request is conditional where the tracker gives ETags, and on GitHub then
//! costs no quota when nothing has changed.

use std::collections::HashMap;

use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use url::Url;

use crate::model::Result;
use crate::tickets::client::{Api, Page};
use crate::tickets::tracker::FeedRules;

/// For each page that has been processed: its ETag, and the URL of the next page.
pub type Etags = HashMap<Url, (String, Option<Url>)>;

/// A list of what has changed in a repository.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Feed {
    Issues,
    Pulls,
    Comments,
    Inline,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Cursor {
    pub since: Timestamp,
    /// The feed must be read once more. It had several pages, and a deletion between two requests
    /// may have hidden an item.
    pub reread: bool,
}

/// How far one poll has read. All of it is dropped if the poll fails.
pub struct Feeds<'a> {
    pub(super) api: &'a Api,
    pub(super) rules: FeedRules,
    /// The time of the first poll, where a feed with no cursor begins.
    pub(super) began: Timestamp,
    pub(super) cursors: HashMap<Feed, Cursor>,
    pub(super) old_etags: &'a Etags,
    pub(super) etags: Etags,
}

impl Feeds<'_> {
    pub(super) fn cursor(&self, feed: Feed) -> Cursor {
        let initial = Cursor { since: self.began - self.rules.overlap, reread: false };
        self.cursors.get(&feed).copied().unwrap_or(initial)
    }

    async fn conditional<T: DeserializeOwned>(&mut self, url: Url) -> Result<Page<T>> {
        let old_etags = self.old_etags.get(&url);
        let mut page = self.api.page(url.clone(), old_etags.map(|(etag, _)| etag.as_str())).await?;
        if let Some((etag, next)) = old_etags.filter(|_| page.body.is_none()) {
            (page.etag, page.next) = (Some(etag.clone()), next.clone());
        }
        self.etags.extend(page.etag.clone().map(|etag| (url, (etag, page.next.clone()))));
        Ok(page)
    }

    /// Returns all items of a list, or none if no page has changed since the last poll. `items` takes
    /// the items out of a page.
    pub async fn if_changed<P: DeserializeOwned, T>(
        &mut self,
        url: Url,
        items: fn(P) -> Vec<T>,
    ) -> Result<Vec<T>> {
        let (mut pages, mut next) = (Vec::new(), Some(url));
        while let Some(url) = next {
            let page = self.conditional(url.clone()).await?;
            let listed = page.body.map(items);
            // Forget the ETag of a full last page, because that ETag stays the same when the list
            // grows onto a new page.
            if page.next.is_none() && listed.as_ref().is_some_and(|listed| listed.len() >= 100) {
                self.etags.remove(&url);
            }
            pages.push((url, listed));
            next = page.next;
        }
        let mut all = Vec::new();
        if pages.iter().any(|(_, listed)| listed.is_some()) {
            for (url, listed) in pages {
                all.extend(match listed {
                    Some(listed) => listed,
                    None => items(self.api.get(url).await?),
                });
            }
        }
        Ok(all)
    }

    /// Makes the next poll read all lists again that this poll has read since `checkpoint`. This is for pages
    /// that were read but could not be processed.
    pub fn restore_etags(&mut self, checkpoint: EtagCheckpoint) {
        self.etags = checkpoint.0;
    }

    pub fn etag_checkpoint(&self) -> EtagCheckpoint {
        EtagCheckpoint(self.etags.clone())
    }

    /// Reads the items of a feed that have changed since its cursor, and returns what `keep` keeps of
    /// each page. The newest item comes first, so any change shows on the first page, and an update
    /// during the read hides no other item. The updated item itself shows in the next poll.
    pub async fn read<Wire: DeserializeOwned + Into<T>, T, Kept>(
        &mut self,
        feed: Feed,
        url: impl FnOnce(Timestamp) -> Url,
        updated: fn(&T) -> Timestamp,
        keep: impl Fn(Vec<T>) -> Result<Vec<Kept>>,
    ) -> Result<Vec<Kept>> {
        let FeedRules { overlap, max_items_before_moving } = self.rules;
        let cursor = self.cursor(feed);
        let first = url(cursor.since);
        let page: Page<Vec<Wire>> = self.conditional(first.clone()).await?;
        let (mut kept, mut count, mut pages, date) = (Vec::new(), 0, 0, page.date);
        let mut next = Some(page);
        while let Some(Page { body: Some(listed), next: link, .. }) = next {
            let length = listed.len();
            let items = listed.into_iter().map(Into::into);
            let items: Vec<T> = items.filter(|item| updated(item) >= cursor.since).collect();
            (count, pages) = (count + items.len(), pages + 1);
            let link = link.filter(|_| items.len() == length);
            kept.extend(keep(items)?);
            next = match link {
                Some(url) => Some(self.api.page(url, None).await?),
                None => None,
            };
        }
        let reread = pages > 1 && !cursor.reread;
        if reread {
            self.etags.remove(&first);
        }
        let moves = count > max_items_before_moving && !reread;
        let since = if moves { cursor.since.max(date - overlap) } else { cursor.since };
        self.cursors.insert(feed, Cursor { since, reread });
        Ok(kept)
    }
}

/// The lists that a poll had read at some moment.
pub struct EtagCheckpoint(Etags);
