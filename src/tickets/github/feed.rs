//! Reading GitHub's lists with conditional requests, which cost no quota when nothing has changed.

use std::collections::HashMap;

use jiff::{SignedDuration, Timestamp};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use url::Url;

use super::http::Page;
use super::poll::Poll;
use super::wire::format_time;
use crate::model::Result;

/// How far a cursor stays behind the present. GitHub's times are whole seconds, and its lists lag
/// behind its writes.
pub const OVERLAP: SignedDuration = SignedDuration::from_secs(60);
/// A feed's cursor is not moved while the feed has at most this many items. The URL then stays the
/// same, and so its ETag stays usable.
const SMALL_FEED: usize = 30;

/// For each page that has been processed: its ETag, and the URL of the next page.
pub type Etags = HashMap<Url, (String, Option<Url>)>;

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

impl Poll<'_> {
    async fn conditional<T: DeserializeOwned>(&mut self, url: Url) -> Result<Page<T>> {
        let old_etags = self.old_etags.get(&url);
        let mut page = self.api.page(url.clone(), old_etags.map(|(etag, _)| etag.as_str())).await?;
        if let Some((etag, next)) = old_etags.filter(|_| page.body.is_none()) {
            (page.etag, page.next) = (Some(etag.clone()), next.clone());
        }
        self.etags.extend(page.etag.clone().map(|etag| (url, (etag, page.next.clone()))));
        Ok(page)
    }

    /// Reads a list, and returns only the pages that have changed.
    pub(super) async fn changed<T: DeserializeOwned>(
        &mut self,
        url: Url,
        length: fn(&T) -> usize,
    ) -> Result<Vec<T>> {
        let (mut pages, mut next) = (Vec::new(), Some(url));
        while let Some(url) = next {
            let page = self.conditional(url.clone()).await?;
            // Forget the ETag of a full last page, because that ETag stays the same when the list
            // grows onto a new page.
            if page.next.is_none() && page.body.as_ref().is_some_and(|body| length(body) >= 100) {
                self.etags.remove(&url);
            }
            pages.extend(page.body);
            next = page.next;
        }
        Ok(pages)
    }

    /// Passes each page of a feed's updated items to `take`. The newest item comes first, so any
    /// change shows on the first page, and an update during the read repeats an item instead of
    /// hiding one.
    pub(super) async fn read<T: DeserializeOwned>(
        &mut self,
        feed: Feed,
        updated: fn(&T) -> Timestamp,
        mut take: impl FnMut(Vec<T>) -> Result<()>,
    ) -> Result<()> {
        let initial = Cursor { since: self.position.began - OVERLAP, reread: false };
        let cursor = self.position.cursors.get(&feed).copied().unwrap_or(initial);
        let since = format_time(cursor.since);
        let (path, filter): (_, &[_]) = match feed {
            Feed::Issues => ("issues", &[("state", "all"), ("since", &*since)]),
            Feed::Pulls => ("pulls", &[("state", "all")]),
            Feed::Comments => ("issues/comments", &[("since", &*since)]),
            Feed::Inline => ("pulls/comments", &[("since", &*since)]),
        };
        let first =
            self.api.list(path, &[filter, &[("sort", "updated"), ("direction", "desc")]].concat());
        let page: Page<Vec<T>> = self.conditional(first.clone()).await?;
        let (mut count, mut pages, date) = (0, 0, page.date);
        let mut next = Some(page);
        while let Some(Page { body: Some(mut items), next: link, .. }) = next {
            let listed = items.len();
            items.retain(|item| updated(item) >= cursor.since);
            (count, pages) = (count + items.len(), pages + 1);
            let link = link.filter(|_| items.len() == listed);
            take(items)?;
            next = match link {
                Some(url) => Some(self.api.page(url, None).await?),
                None => None,
            };
        }
        let reread = pages > 1 && !cursor.reread;
        if reread {
            self.etags.remove(&first);
        }
        let since = if count > SMALL_FEED && !reread {
            cursor.since.max(date - OVERLAP)
        } else {
            cursor.since
        };
        self.position.cursors.insert(feed, Cursor { since, reread });
        Ok(())
    }
}
