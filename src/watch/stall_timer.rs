//! Measures how long a session has shown no progress. A moving spinner or clock is not progress.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use regex::Regex;

use super::{LiveSession, Snapshot};
use crate::agent::Profile;
use crate::model::{Reason, SessionState};
use crate::store::SessionRow;

/// Matches what changes without any progress: elapsed times, spinning or blinking symbols, and
/// white space.
static NOISE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\b\d+(\.\d+)?\s?(ms|[smh])\b|\W").unwrap());

#[derive(Default)]
pub struct StallTimer {
    /// How long the session has shown no progress. This and `overdue` count only time during which
    /// the session was being checked.
    pub quiet: Duration,
    /// How much of `quiet` has passed while work was expected of the session.
    pub overdue: Duration,
    capture: Arc<str>,
    screen_hash: u64,
    last_progress: Option<(u64, Option<u64>, SessionState)>,
}

/// Whether work is expected of the session: it has a pending message or a running turn of ours. A
/// named session also counts whenever it is busy, because no person is watching its pane.
pub fn is_work_expected(row: &SessionRow, snapshot: &Snapshot) -> bool {
    let working = snapshot.obstacle == Some(Reason::Busy);
    row.running || row.pending > 0 || (working && row.named_session.is_some())
}

impl StallTimer {
    pub fn update(&mut self, live: &LiveSession, row: &SessionRow, passed: Duration) {
        let snapshot = live.latest();
        if snapshot.capture != self.capture {
            self.screen_hash = progress_hash(&live.profile(), &snapshot.screen());
            self.capture = Arc::clone(&snapshot.capture);
        }
        let transcript = live.transcript().filter(|_| snapshot.state != SessionState::Idle);
        let extent = transcript
            .zip(row.conversation.as_ref())
            .map(|(transcript, name)| transcript.end_offset(name));
        let moved = self.last_progress.replace((self.screen_hash, extent, snapshot.state))
            != self.last_progress;
        self.quiet = if moved { Duration::ZERO } else { self.quiet + passed };
        self.overdue = if moved || !is_work_expected(row, &snapshot) {
            Duration::ZERO
        } else {
            self.overdue + passed
        };
    }
}

fn progress_hash(profile: &Profile, screen: &str) -> u64 {
    let mut hasher = DefaultHasher::new();
    let spinners = profile.signs.working_above.iter().flat_map(|spinner| spinner.find_iter(screen));
    let starts: Vec<_> =
        spinners.map(|found| screen[..found.start()].matches('\n').count()).collect();
    for (y, row) in screen.lines().enumerate() {
        let mut words = NOISE.replace_all(row, "").into_owned();
        // On a spinner's row, keep only the digits. The words change by themselves, but the token
        // count changes only with progress.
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
        let of =
            |tool, spinner| progress_hash(&profile, &format!("❯ go\n{tool}\n{spinner}\n───\n❯\n"));
        let first = of("● Bash(make)", "✢ Musing… (59s · ↓ 12 tokens)");
        assert_eq!(first, of("  Bash(make)", "✶ Pondering… (1m 0s · ↓ 12 tokens)"));
        assert_ne!(first, of("● Bash(make)", "✢ Musing… (59s · ↓ 13 tokens)"));
        assert_ne!(first, of("● Bash(make) 7 of 9", "✢ Musing… (59s · ↓ 12 tokens)"));
    }
}
