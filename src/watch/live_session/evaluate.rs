//! From a capture, and what earlier looks have left, to a sight.

use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::{CaptureTime, LiveSession, Memory};
use crate::agent::transcript::Transcript;
use crate::agent::{ParsedScreen, Profile, Screen};
use crate::model::{Limit, Reason, SessionState};
use crate::process::{self, Liveness, Process};
use crate::tmux::PaneState;
use crate::watch::classify::{Signals, classify};
use crate::watch::limit::Circumstances;
use crate::watch::{Reachability, Snapshot};

/// How long a status file that was there may be missing, while it is rewritten.
const REWRITE: Duration = Duration::from_secs(1);

/// How long a screen with neither box nor dialog may be just a frame that is half drawn.
const REDRAW: Duration = Duration::from_millis(250);

/// How long after a change of size an idle agent may go on redrawing its screen.
const AFTER_RESIZE: Duration = Duration::from_secs(3);

impl LiveSession {
    /// Judges a capture, and publishes the result.
    pub(super) fn evaluate(
        &self,
        memory: &mut Memory,
        profile: Arc<Profile>,
        began: CaptureTime,
        mut pane: PaneState,
        capture: Arc<str>,
    ) {
        let (before, liveness) = (self.latest(), memory.liveness);
        let status = self.transcript.as_ref().and_then(Transcript::status);
        let same =
            capture == before.capture && before.pane.as_ref().is_some_and(|p| p.looks_like(&pane));
        let reading = if same && Arc::ptr_eq(&profile, &memory.profile) {
            Arc::clone(&before.reading)
        } else {
            let screen = Screen::parse(&capture, pane.width, pane.cursor);
            let reading = ParsedScreen::of(&profile, &screen.with(&pane.title, pane.cursor_shown));
            Arc::new(match reading.subagent_name.as_ref().zip(self.transcript()) {
                Some((name, transcript)) if transcript.is_subagent(name) => {
                    ParsedScreen::of_subagent(name)
                }
                _ => reading,
            })
        };

        let boxed = !profile.has_plain_prompt();
        let blank = |reading: &ParsedScreen| reading.input.is_none() && reading.menu.is_none();
        let torn =
            boxed && liveness == Liveness::Foreground && blank(&reading) && !blank(&before.reading);
        if torn && memory.torn_since.get_or_insert_with(Instant::now).elapsed() < REDRAW {
            memory.captured = 0;
            return;
        }
        // Text that grows in a box is someone's input, and no sign of work.
        let typed = boxed
            && before.state == SessionState::Idle
            && reading.input != before.reading.input
            && reading.input.as_ref().is_some_and(|input| !input.empty);
        if !same && !typed {
            memory.same_since = Instant::now();
        }
        let redrawing = boxed && is_redrawing(memory, &before, &pane, &capture);
        memory.control.follow(&before, &mut pane, &reading, profile.timing.see);
        let rewriting =
            status.is_none() && memory.status_seen.is_some_and(|at| at.elapsed() < REWRITE);
        if status.is_some() {
            memory.status_seen = Some(began.0);
        }
        memory.up =
            (memory.up && reading.input.is_some()) || self.is_up(&profile, &reading, memory.up);
        // A reply may quote a banner.
        let quoted = reading.limited.is_none()
            && reading.banner.as_ref().zip(self.transcript()).is_some_and(
                |(banner, transcript)| {
                    transcript.has_replied(banner.words.lines().next().unwrap_or_default())
                },
            );
        let limit = if quoted { None } else { self.limit(memory, &reading, before.pane.is_some()) };
        let mut judgement = classify(&Signals {
            limit_over: quoted
                || limit.is_some_and(|limit| {
                    limit.until.is_some_and(|until| until <= Timestamp::now())
                }),
            reading: &reading,
            status: status.as_ref(),
            settled: !rewriting
                && began.0.saturating_duration_since(memory.same_since) >= profile.timing.settle,
            starting: !memory.up,
            redrawing,
        });
        if limit.is_none()
            && judgement.state == SessionState::Idle
            && reading.input.as_ref().is_some_and(|input| input.empty)
        {
            memory.limit.forget();
        }
        let presence = match liveness {
            _ if pane.in_mode => Reachability::Held(Reason::CopyMode),
            _ if pane.input_off => Reachability::Held(Reason::InputOff),
            Liveness::Foreground => Reachability::Here,
            Liveness::Background | Liveness::Dead => Reachability::Held(Reason::NotForeground),
        };
        if let Reachability::Held(reason) = presence {
            judgement.evidence.push(reason.describe().to_owned());
        }
        // The screen is then some other program's.
        let foreground = liveness == Liveness::Foreground;
        // tmux counts whole seconds, so a key may be almost a second younger than it says.
        let pause = self.context.settings().config.typing_pause.as_millis() as i64 + 1_000;
        let snapshot = Snapshot {
            state: if foreground { judgement.state } else { SessionState::Unknown },
            presence,
            obstacle: judgement.obstacle,
            limit: limit.filter(|_| foreground && judgement.state == SessionState::Limited),
            dialog: memory.dialog.follow(judgement.menu.filter(|_| foreground), status.as_ref()),
            dialog_age: memory.dialog.age(),
            typing: pane
                .key_at
                .is_some_and(|at| Timestamp::now().as_millisecond() < at * 1_000 + pause),
            pane: Some(pane),
            capture,
            reading,
            evidence: judgement.evidence,
        };
        memory.profile = profile;
        self.publish(memory, snapshot);
    }

    fn limit(&self, memory: &mut Memory, reading: &ParsedScreen, witnessed: bool) -> Option<Limit> {
        let sign = reading.limited.as_ref().or(reading.banner.as_ref())?;
        let text = reading.menu.as_ref().map_or(&sign.words, |menu| &menu.detail);
        let circumstances = || {
            let named = Process::of(self.session.process).and_then(|agent| agent.variable("TZ"));
            let zone = named.as_deref().and_then(|name| name.to_str()).and_then(|name| {
                TimeZone::get(name.trim_start_matches(':')).or_else(|_| TimeZone::posix(name)).ok()
            });
            // A footer goes by itself.
            let lasts = reading.limited.is_none() || reading.menu.is_some();
            let retry = lasts.then(|| self.context.settings().config.health.limit_retry);
            Circumstances { witnessed, zone: zone.unwrap_or_else(TimeZone::system), retry }
        };
        Some(memory.limit.follow(sign, text, Timestamp::now(), circumstances))
    }

    /// While it shows no box its records can take that back, as Gemini CLI's do when it restarts
    /// after its trust dialog.
    fn is_up(&self, profile: &Profile, reading: &ParsedScreen, was: bool) -> bool {
        let age = process::age(self.session.process);
        let by_records = |transcript: &Transcript| {
            transcript.is_up(age).unwrap_or(was || reading.input.is_some())
        };
        age >= profile.timing.start_up || self.transcript.as_ref().is_none_or(by_records)
    }
}

/// Whether an idle agent's screen is changing only because it is drawn again: in a new size, or in
/// other colours, as when the terminal gains the focus.
fn is_redrawing(memory: &mut Memory, before: &Snapshot, pane: &PaneState, capture: &str) -> bool {
    if before.state != SessionState::Idle {
        memory.resized = None;
        return false;
    }
    let size = |pane: &PaneState| (pane.width, pane.height);
    if before.pane.as_ref().is_some_and(|earlier| size(earlier) != size(pane)) {
        memory.resized = Some(Instant::now());
    }
    memory.resized.is_some_and(|at| at.elapsed() < AFTER_RESIZE)
        || *before.capture == *capture
        || before.screen() == Screen::parse(capture, 0, (0, 0)).text()
}
