//! For how long a session has shown no progress. A spinner and a clock are none.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use regex::Regex;

use super::{LiveSession, Snapshot};
use crate::agent::Profile;
use crate::model::{Reason, SessionState};
use crate::store::SessionRow;

/// A time that has passed, a glyph that turns or blinks, and white space.
static RESTLESS: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\b\d+(\.\d+)?\s?(ms|[smh])\b|\W").unwrap());

#[derive(Default)]
pub struct StallTimer {
    /// Both count only time during which it was being checked.
    pub quiet: Duration,
    /// For how much of that it has owed something.
    pub overdue: Duration,
    capture: Arc<str>,
    screen: u64,
    signs: Option<(u64, Option<u64>, SessionState)>,
}

/// Whether somebody is waiting for it. Nobody is at the pane of a named session.
pub fn owes(row: &SessionRow, snapshot: &Snapshot) -> bool {
    let working = snapshot.obstacle == Some(Reason::Busy);
    row.running || row.pending > 0 || (working && row.named_session.is_some())
}

impl StallTimer {
    pub fn update(&mut self, live: &LiveSession, row: &SessionRow, passed: Duration) {
        let snapshot = live.latest();
        if snapshot.capture != self.capture {
            self.screen = gist(&live.profile(), &snapshot.screen());
            self.capture = Arc::clone(&snapshot.capture);
        }
        let transcript = live.transcript().filter(|_| snapshot.state != SessionState::Idle);
        let extent = transcript
            .zip(row.conversation.as_ref())
            .map(|(transcript, name)| transcript.extent(name));
        let moved = self.signs.replace((self.screen, extent, snapshot.state)) != self.signs;
        self.quiet = if moved { Duration::ZERO } else { self.quiet + passed };
        self.overdue =
            if moved || !owes(row, &snapshot) { Duration::ZERO } else { self.overdue + passed };
    }
}

fn gist(profile: &Profile, screen: &str) -> u64 {
    let mut hasher = DefaultHasher::new();
    let spinners = profile.signs.working_above.iter().flat_map(|spinner| spinner.find_iter(screen));
    let starts: Vec<_> =
        spinners.map(|found| screen[..found.start()].matches('\n').count()).collect();
    for (y, row) in screen.lines().enumerate() {
        let mut words = RESTLESS.replace_all(row, "").into_owned();
        // A spinner's words change by themselves, but its count of tokens does not.
        words.retain(|c| c.is_ascii_digit() || !starts.contains(&y));
        if !words.is_empty() {
            words.hash(&mut hasher);
        }
    }
    hasher.finish()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::agent::Profiles;

    #[test]
    fn a_spinner_and_its_clock_are_no_progress_but_tokens_and_output_are() {
        let profile = Profiles::built_in().get("claude").unwrap();
        let of = |tool, spinner| gist(&profile, &format!("❯ go\n{tool}\n{spinner}\n───\n❯\n"));
        let first = of("● Bash(make)", "✢ Musing… (59s · ↓ 12 tokens)");
        assert_eq!(first, of("  Bash(make)", "✶ Pondering… (1m 0s · ↓ 12 tokens)"));
        assert_ne!(first, of("● Bash(make)", "✢ Musing… (59s · ↓ 13 tokens)"));
        assert_ne!(first, of("● Bash(make) 7 of 9", "✢ Musing… (59s · ↓ 12 tokens)"));
    }
}
