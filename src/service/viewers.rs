//! Whether a person is looking at the web page. Pushes wait while one is.

use std::time::Duration;

use tokio::sync::watch;

/// A page pauses for less than this between two requests.
const REQUEST_GAP: Duration = Duration::from_secs(2);

/// Counts the open requests that say that a person is looking at the page.
#[derive(Default)]
pub struct Viewers {
    count: watch::Sender<usize>,
}

/// Counts as a viewer until it is dropped.
pub(super) struct Viewer<'a>(&'a Viewers);

impl Drop for Viewer<'_> {
    fn drop(&mut self) {
        self.0.count.send_modify(|count| *count -= 1);
    }
}

impl Viewers {
    pub(super) fn add(&self) -> Viewer<'_> {
        self.count.send_modify(|count| *count += 1);
        Viewer(self)
    }

    /// Returns once no page has had a viewer for `REQUEST_GAP`.
    pub async fn until_nobody_looks(&self) {
        let mut count = self.count.subscribe();
        loop {
            drop(count.wait_for(|count| *count == 0).await);
            if tokio::time::timeout(REQUEST_GAP, count.changed()).await.is_err() {
                return;
            }
        }
    }
}
