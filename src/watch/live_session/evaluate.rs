//! Turns a capture, together with what earlier captures showed, into a [`Snapshot`].

use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::{CaptureTime, LiveSession, WatchState};
use crate::agent::transcript::Transcript;
use crate::agent::{ParsedScreen, Profile, Screen};
use crate::model::text::uncoloured;
use crate::model::{Limit, Reachability, Reason, SessionState};
use crate::process::{self, Liveness, Process};
use crate::tmux::PaneState;
use crate::watch::Snapshot;
use crate::watch::classify::{Signals, classify};
use crate::watch::limit::NoticeContext;

/// How long a status file may be missing while the agent rewrites it.
const STATUS_REWRITE: Duration = Duration::from_secs(1);

/// A screen that has just lost both its box and its dialog counts as half drawn for this long.
const HALF_DRAWN: Duration = Duration::from_millis(250);

/// A dialog that the agent has not yet filled in counts as half drawn for this long.
const INCOMPLETE_DIALOG: Duration = Duration::from_secs(1);

/// How long after a resize an idle agent may keep redrawing its screen.
const AFTER_RESIZE: Duration = Duration::from_secs(3);

impl LiveSession {
    /// Classifies a capture, and publishes the result as the latest snapshot.
    pub(super) fn evaluate(
        &self,
        watch_state: &mut WatchState,
        profile: Arc<Profile>,
        began: CaptureTime,
        mut pane: PaneState,
        capture: Arc<str>,
    ) {
        let (before, liveness) = (self.latest(), watch_state.liveness);
        // `self.transcript()` may lock `watch_state`, which is locked already.
        let transcript = self.transcript_under(&profile);
        let status = self.transcript.get().and_then(Transcript::status);
        watch_state.status.clone_from(&status);
        let same =
            capture == before.capture && before.pane.as_ref().is_some_and(|p| p.looks_like(&pane));
        let reading = if same && Arc::ptr_eq(&profile, &watch_state.profile) {
            Arc::clone(&before.parsed)
        } else {
            let screen = Screen::parse(&capture, pane.width, pane.cursor);
            let reading = ParsedScreen::of(&profile, &screen.with(&pane.title, pane.cursor_shown));
            Arc::new(match reading.subagent_name.as_ref().zip(transcript) {
                Some((name, transcript)) if transcript.is_subagent(name) => {
                    ParsedScreen::of_subagent(name)
                }
                _ => reading,
            })
        };

        let has_box = !profile.has_plain_prompt();
        if has_box
            && liveness == Liveness::Foreground
            && let Some(limit) = time_to_finish_drawing(&before.parsed, &reading)
            && watch_state.half_drawn_since.get_or_insert_with(Instant::now).elapsed() < limit
        {
            watch_state.captured = 0;
            return;
        }
        // New text in an idle agent's box is typed or pasted input, and no sign that the agent is
        // working.
        let typed = has_box
            && before.state == SessionState::Idle
            && reading.input != before.parsed.input
            && reading.has_text_in_box();
        let faded = before.pane.as_ref().is_some_and(|earlier| earlier.looks_like(&pane))
            && has_only_faded(&profile, &before.capture, &capture);
        if !same && !typed && !faded {
            watch_state.same_since = Instant::now();
        }
        watch_state.control.follow(&before, &mut pane, &reading, profile.timing.see);
        // After our own Enter, a box that empties is the start of a turn.
        let edited = !watch_state.control.have_we_written_within(profile.timing.see)
            && is_draft_edited(&before, &pane, &reading);
        let redrawing = has_box && (is_redrawing(watch_state, &before, &pane, &capture) || edited);
        let rewriting = status.is_none()
            && watch_state.status_seen.is_some_and(|at| at.elapsed() < STATUS_REWRITE);
        if status.is_some() {
            watch_state.status_seen = Some(began.0);
        }
        watch_state.up = (watch_state.up && reading.input.is_some())
            || self.is_up(&profile, &reading, watch_state.up);
        // The agent's reply may only be quoting a limit banner.
        let quoted = reading.limited.is_none()
            && reading.banner.as_ref().zip(transcript).is_some_and(|(banner, transcript)| {
                transcript.has_replied(banner.words.lines().next().unwrap_or_default())
            });
        let limit =
            if quoted { None } else { self.limit(watch_state, &reading, before.pane.is_some()) };
        let mut classification = classify(&Signals {
            limit_over: quoted
                || limit.is_some_and(|limit| {
                    limit.until.is_some_and(|until| until <= Timestamp::now())
                }),
            reading: &reading,
            status: status.as_ref(),
            settled: !rewriting
                && began.0.saturating_duration_since(watch_state.same_since)
                    >= profile.timing.settle,
            starting: !watch_state.up,
            redrawing,
        });
        if limit.is_none() && classification.state == SessionState::Idle && reading.has_empty_box()
        {
            watch_state.limit.forget();
        }
        let presence = match liveness {
            _ if pane.in_mode => Reachability::Held(Reason::CopyMode),
            _ if pane.input_off => Reachability::Held(Reason::InputOff),
            Liveness::Foreground => Reachability::Reachable,
            Liveness::Background | Liveness::Dead => Reachability::Held(Reason::NotForeground),
        };
        if let Reachability::Held(reason) = presence {
            classification.evidence.push(reason.describe().to_owned());
        }
        // If the agent is not in the foreground, the screen belongs to another program.
        let foreground = liveness == Liveness::Foreground;
        // tmux counts whole seconds, so a key may have been pressed almost a second later than tmux
        // says.
        let pause = self.context.settings().config.typing_pause.as_millis() as i64 + 1_000;
        let snapshot = Snapshot {
            state: if foreground { classification.state } else { SessionState::Unknown },
            reachability: presence,
            obstacle: classification.obstacle,
            limit: limit.filter(|_| foreground && classification.state == SessionState::Limited),
            dialog: watch_state
                .dialog
                .follow(classification.menu.filter(|_| foreground), status.as_ref()),
            dialog_age: watch_state.dialog.age(),
            typing: pane
                .key_at
                .is_some_and(|at| Timestamp::now().as_millisecond() < at * 1_000 + pause),
            pane: Some(pane),
            capture,
            parsed: reading,
            evidence: classification.evidence,
        };
        if profile.redraws_on_sigwinch && watch_state.redraw.is_due(&snapshot) {
            process::signal(self.run.process, process::Signal::WINCH);
        }
        watch_state.profile = profile;
        self.publish(watch_state, snapshot);
    }

    fn limit(
        &self,
        watch_state: &mut WatchState,
        reading: &ParsedScreen,
        saw_it_appear: bool,
    ) -> Option<Limit> {
        let notice = reading.limited.as_ref().or(reading.banner.as_ref())?;
        let text = reading.menu.as_ref().map_or(&notice.words, |menu| &menu.detail);
        let context = || {
            let named = Process::of(self.run.process).and_then(|agent| agent.variable("TZ"));
            let zone = named.as_deref().and_then(|name| name.to_str()).and_then(|name| {
                TimeZone::get(name.trim_start_matches(':')).or_else(|_| TimeZone::posix(name)).ok()
            });
            // A footer disappears when the limit ends, so only a banner or a dialog needs a retry
            // time.
            let lasts = reading.limited.is_none() || reading.menu.is_some();
            let retry = lasts.then(|| self.context.settings().config.health.limit_retry);
            NoticeContext { saw_it_appear, zone: zone.unwrap_or_else(TimeZone::system), retry }
        };
        Some(watch_state.limit.follow(notice, text, Timestamp::now(), context))
    }

    /// Whether the agent has finished starting. `was` is the previous answer.
    ///
    /// While the agent shows no box, its transcript can change the answer back to false. That
    /// happens when Gemini CLI restarts after its trust dialog.
    fn is_up(&self, profile: &Profile, reading: &ParsedScreen, was: bool) -> bool {
        let age = process::age(self.run.process);
        let by_records = |transcript: &Transcript| {
            transcript.is_up(age).unwrap_or(was || reading.input.is_some())
        };
        age >= profile.timing.start_up || self.transcript.get().is_none_or(by_records)
    }
}

/// How long to wait for the rest of a screen that has just become half drawn. Returns `None` if the
/// screen is whole, or if `before` was half drawn in the same way, because that wait has run out.
fn time_to_finish_drawing(before: &ParsedScreen, now: &ParsedScreen) -> Option<Duration> {
    let blank = |screen: &ParsedScreen| screen.input.is_none() && screen.menu.is_none();
    let incomplete = |screen: &ParsedScreen| screen.menu.as_ref().is_some_and(|m| m.incomplete);
    if blank(now) && !blank(before) {
        Some(HALF_DRAWN)
    } else if incomplete(now) && !incomplete(before) {
        Some(INCOMPLETE_DIALOG)
    } else {
        None
    }
}

/// Whether the screen has changed only in the colours of rows that match `signs.fading_row`. Other
/// changes of colour count as changes, because they may be an agent's only sign of work.
fn has_only_faded(profile: &Profile, before: &str, now: &str) -> bool {
    let Some(fading_row) = &profile.signs.fading_row else {
        return false;
    };
    let is_still = |(old, new): (&str, &str)| {
        old == new || (uncoloured(old) == uncoloured(new) && fading_row.is_match(&uncoloured(new)))
    };
    before.lines().zip(now.lines()).all(is_still)
}

/// Whether an idle agent's draft has just been changed or cleared, or the cursor has moved in it.
fn is_draft_edited(before: &Snapshot, pane: &PaneState, now: &ParsedScreen) -> bool {
    let had_draft = before.parsed.has_text_in_box();
    let has_moved = before.pane.as_ref().is_some_and(|earlier| earlier.cursor != pane.cursor);
    before.state == SessionState::Idle
        && had_draft
        && now.input.is_some()
        && (has_moved || now.input != before.parsed.input)
}

/// Whether an idle agent's screen is changing only because of a redraw: in a new size, or in other
/// colours, as when the terminal gains the focus.
fn is_redrawing(
    watch_state: &mut WatchState,
    before: &Snapshot,
    pane: &PaneState,
    capture: &str,
) -> bool {
    if before.state != SessionState::Idle {
        watch_state.resized = None;
        return false;
    }
    if before.pane.as_ref().is_some_and(|earlier| earlier.size() != pane.size()) {
        watch_state.resized = Some(Instant::now());
    }
    watch_state.resized.is_some_and(|at| at.elapsed() < AFTER_RESIZE)
        || *before.capture == *capture
        || before.screen() == Screen::parse(capture, 0, (0, 0)).text()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::agent::Profiles;

    #[test]
    fn only_the_colours_of_opencodes_tabs_may_change_on_a_still_screen() {
        let profile = Profiles::built_in().get("opencode").unwrap();
        let screen = |tab_colour, title, reply_colour| {
            format!("\x1b[48;5;{tab_colour}m • {title}    +  \n\x1b[38;5;{reply_colour}m  Done\n")
        };
        let before = screen(236, "A title", 15);
        assert!(has_only_faded(&profile, &before, &screen(235, "A title", 15)));
        assert!(!has_only_faded(&profile, &before, &screen(235, "Another", 15)));
        assert!(!has_only_faded(&profile, &before, &screen(235, "A title", 8)));
    }
}
