//! Gives each dialog an id, so that an answer meant for one dialog cannot reach the next.

use std::time::{Duration, Instant};

use crate::agent::transcript::{Activity, Status};
use crate::agent::{Focus, Menu};
use crate::model::{Dialog, random_word};

#[derive(Default)]
pub struct DialogTracker(Option<KnownDialog>);

struct KnownDialog {
    id: String,
    identity: String,
    stamp: Option<i64>,
    focused_since: Option<Instant>,
}

impl DialogTracker {
    /// Returns the dialog that `menu` shows. A dialog keeps its id for as long as it is the same
    /// dialog.
    pub fn follow(&mut self, menu: Option<Menu>, status: Option<&Status>) -> Option<Dialog> {
        let known = self.0.take();
        let menu = menu?;
        let identity = menu.identity();
        let waiting = status.filter(|status| matches!(status.activity, Activity::Waiting { .. }));
        let stamp = waiting.map(|status| status.stamp);
        // The status file lags behind the screen, so a dialog's first stamp may arrive late. Only a
        // different stamp means a new dialog.
        let same = |known: &KnownDialog| {
            known.identity == identity && known.stamp.zip(stamp).is_none_or(|(old, new)| old == new)
        };
        let known = known.filter(same);
        let known = self.0.insert(known.unwrap_or_else(|| KnownDialog {
            id: random_word(6),
            identity,
            stamp,
            focused_since: None,
        }));
        known.stamp = known.stamp.or(stamp);
        known.focused_since =
            (menu.focus != Focus::Input).then(|| known.focused_since.unwrap_or_else(Instant::now));
        let Menu { question, detail, options, .. } = menu;
        Some(Dialog { id: known.id.clone(), question, detail, options })
    }

    pub fn age(&self) -> Duration {
        let since = self.0.as_ref().and_then(|known| known.focused_since);
        since.map_or(Duration::ZERO, |since| since.elapsed())
    }
}
