//! Telling one dialog from the next.

use std::time::{Duration, Instant};

use crate::agent::transcript::{Activity, Status};
use crate::agent::{Focus, Menu};
use crate::model::{Dialog, random_word};

#[derive(Default)]
pub struct DialogTracker(Option<Known>);

struct Known {
    id: String,
    essence: String,
    stamp: Option<i64>,
    focused_since: Option<Instant>,
}

impl DialogTracker {
    /// Keeps a dialog's id for as long as it is the same dialog.
    pub fn follow(&mut self, menu: Option<Menu>, status: Option<&Status>) -> Option<Dialog> {
        let known = self.0.take();
        let menu = menu?;
        let essence = menu.essence();
        let waiting = status.filter(|status| matches!(status.activity, Activity::Waiting { .. }));
        let stamp = waiting.map(|status| status.stamp);
        // The status file lags the screen, so only a second stamp means a second dialog.
        let same = |known: &Known| {
            known.essence == essence && known.stamp.zip(stamp).is_none_or(|(old, new)| old == new)
        };
        let known = known.filter(same);
        let known = self.0.insert(known.unwrap_or_else(|| Known {
            id: random_word(6),
            essence,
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
