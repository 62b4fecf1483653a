//! Starts an agent in a pane, and waits until it is ready. Both spawn and resume use this.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::{Lifecycle, placement};
use crate::agent::profile::ModeEffect;
use crate::agent::{self, ParsedScreen, Profile, Screen};
use crate::model::{
    AgentRun, Dialog, DialogAnswer, Error, ErrorKind, LaunchCommand, LaunchSite, NamedSession,
    Reachability, Readiness, Result, SessionState, StartOptions, random_word, slug,
};
use crate::process;
use crate::tmux::{PaneListing, PanePlace};
use crate::watch::LiveSession;

const PROCESS_POLL: Duration = Duration::from_millis(5);
/// The pause between screen captures. Each capture takes CPU from an agent that is busy starting.
const SCREEN_POLL: Duration = Duration::from_millis(40);
/// The pause between screen captures if the profile can detect the agent by its process, so that
/// the screen is only a fallback.
const SLOW_SCREEN_POLL: Duration = Duration::from_millis(250);
/// How long an agent must stay blocked, even with no dialog, before the start returns `blocked`.
const MIN_BLOCKED: Duration = Duration::from_secs(1);
/// How long to keep trying to answer the trust dialog.
const TRUST_TIMEOUT: Duration = Duration::from_secs(10);
/// How long tmux may take to read the last output of a program that has exited.
const LAST_OUTPUT_TIMEOUT: Duration = Duration::from_secs(1);
/// The pause before a pane is opened again after the tmux server has just exited.
const AFTER_SERVER_EXIT: Duration = Duration::from_millis(40);

impl Lifecycle {
    pub(super) fn deadline(&self, start: &StartOptions) -> Instant {
        const LONGEST: Duration = Duration::from_hours(24);
        let usual = self.context.settings().config.health.start_timeout;
        Instant::now() + start.timeout.unwrap_or(usual).min(LONGEST)
    }

    /// Whether ackmux may answer the dialog that asks to trust the agent's folder: the spawn has
    /// allowed that, or the folder is in a trusted project.
    pub(super) async fn is_trusted(&self, site: &LaunchSite) -> bool {
        let project = async || match &site.worktree {
            Some(worktree) => self.projects.of_worktree(worktree).await,
            None => self.projects.find(&site.folder).await,
        };
        site.trust || project().await.is_ok_and(|project| project.trusted().is_some())
    }

    /// Starts the agent and watches it. Reuses the session's `dead` pane if given, and otherwise
    /// opens a new pane.
    pub(super) async fn start(
        &self,
        named_session: &NamedSession,
        site: &LaunchSite,
        launch: &LaunchCommand,
        dead: Option<&PaneListing>,
        deadline: Instant,
    ) -> Result<Arc<LiveSession>> {
        let _expected = self.directory.expect_agent(named_session.process_tag());
        let (tmux, command) =
            (self.context.tmux(&site.socket), self.write_launch_command(named_session, launch)?);
        let mut name = slug(&named_session.name);
        let mut place = match &site.placement {
            Some(placement) => {
                placement::find(placement, &self.directory.panes_if_any(&site.socket).await?)
            }
            None => PanePlace::OwnSession,
        };
        let mut tries = 0;
        let pane = loop {
            let opened = match dead.filter(|_| tries == 0) {
                Some(pane) => tmux.reopen(pane.address.id, &command).await,
                None => {
                    tmux.open(
                        place,
                        &name,
                        &site.folder,
                        &command,
                        &named_session.process_tag(),
                        &launch.env,
                    )
                    .await
                }
            };
            tries += 1;
            match opened {
                Err(failure) if tries < 4 && failure.is_duplicate_session() => {
                    name = format!("{}-{}", slug(&named_session.name), random_word(4));
                }
                Err(failure) if tries < 4 && failure.is_exit() => sleep(AFTER_SERVER_EXIT).await,
                // The window has no room for another pane. A resume must not fail because of that.
                Err(_)
                    if let (PanePlace::Split(beside), Some(_)) = (place, named_session.spawned) =>
                {
                    place = PanePlace::Window { beside, index: None };
                }
                other => break other?,
            }
        };
        crate::hooks::at("opened").await;
        let live = self.attach_agent(named_session, site, &pane, deadline).await?;
        crate::hooks::at("taken_up").await;
        Ok(live)
    }

    /// Waits for the agent to appear in a pane, and makes it the named session's new run.
    pub(super) async fn attach_agent(
        &self,
        named_session: &NamedSession,
        site: &LaunchSite,
        pane: &PaneListing,
        deadline: Instant,
    ) -> Result<Arc<LiveSession>> {
        let profile = self.context.settings().profiles.get(&site.profile)?;
        let session = self.wait_for_agent(&profile, pane, deadline).await?;
        if let Some(id) = named_session.session {
            self.delivery.drained(id).await;
        }
        let _registration = self.directory.lock_registration();
        // A pane has only one writer, so end any other session in this pane.
        self.watcher
            .in_pane(&pane.address)
            .iter()
            .for_each(|other| other.mark_exited("the pane now belongs to a named session"));
        let id = self.context.store.begin_run(&named_session.name, &session)?;
        self.watcher.watch(id, session)
    }

    async fn wait_for_agent(
        &self,
        profile: &Arc<Profile>,
        pane: &PaneListing,
        deadline: Instant,
    ) -> Result<AgentRun> {
        let tmux = self.context.tmux(&pane.address.socket);
        let interval = if profile.process.is_some() { SLOW_SCREEN_POLL } else { SCREEN_POLL };
        let mut captured_at = Instant::now();
        // In the middle of an exec a process shows no environment, so its transcript cannot be
        // located yet.
        let is_complete =
            |session: &AgentRun| session.records.is_some() || profile.transcript.is_none();
        while process::exists(pane.address.pid) && Instant::now() < deadline {
            if let Some(session) = agent::detect_as(profile, &pane.address).filter(is_complete) {
                return Ok(session);
            }
            if captured_at.elapsed() >= interval {
                captured_at = Instant::now();
                // An agent behind ssh or docker can be recognised only by its screen.
                let shows = tmux.capture(&[pane.address.id]).await.iter().flatten().any(
                    |(pane, capture)| {
                        let screen = Screen::parse(capture, pane.width, pane.cursor);
                        let reading =
                            ParsedScreen::of(profile, &screen.with(&pane.title, pane.cursor_shown));
                        reading.input.is_some() || reading.menu.is_some()
                    },
                );
                let found = || {
                    agent::detect_as(profile, &pane.address)
                        .or_else(|| agent::assume_foreground_is_agent(profile, &pane.address))
                };
                if let Some(session) = shows.then(found).flatten() {
                    return Ok(session);
                }
            }
            sleep(PROCESS_POLL).await;
        }
        Err(if Instant::now() < deadline { exited_at_start() } else { start_timed_out() })
    }

    /// Waits for the agent's input box. Presses keys only if `trust` is set, and only in the trust
    /// dialog.
    pub(super) async fn wait_until_ready(
        &self,
        live: &Arc<LiveSession>,
        mut trust: bool,
        deadline: Instant,
    ) -> Result<Readiness> {
        let profile = live.profile();
        let mut held_since = None;
        loop {
            let snapshot = live.refresh().await;
            let has_input_box = snapshot.parsed.input.is_some()
                && snapshot.dialog.is_none()
                && snapshot.reachability == Reachability::Reachable;
            match snapshot.state {
                SessionState::Exited => return Err(exited_at_start()),
                _ if let Some(mode) = &snapshot.parsed.mode
                    && mode.messages == ModeEffect::Fail =>
                {
                    return Err(ErrorKind::Start
                        .because(format!("the agent is in {}, which ackmux cannot read", mode.name))
                        .hint("start the agent without that mode"));
                }
                SessionState::Idle if has_input_box => return Ok(Readiness::Ready),
                // A plain prompt does not count yet: any line of output can look like one until the
                // screen is still.
                SessionState::Working if has_input_box && !profile.has_plain_prompt() => {
                    return Ok(Readiness::Ready);
                }
                SessionState::Limited if has_input_box && snapshot.parsed.limited.is_none() => {
                    return Ok(Readiness::Ready);
                }
                SessionState::Blocked | SessionState::Limited => {
                    let held = held_since.get_or_insert_with(Instant::now).elapsed();
                    let answer =
                        snapshot.dialog.as_ref().and_then(|dialog| trust_answer(&profile, dialog));
                    if let Some(answer) = answer.filter(|_| trust) {
                        let answered = self.delivery.answer(live, answer).await;
                        // Try again only after a refusal, which means that no Enter was sent, as
                        // when the dialog was redrawn.
                        trust = answered.is_err_and(|error| error.kind == ErrorKind::Refused)
                            && held < TRUST_TIMEOUT;
                        held_since = held_since.filter(|_| trust);
                    } else if snapshot.dialog_age >= profile.timing.dialog || held >= MIN_BLOCKED {
                        return Ok(Readiness::Blocked);
                    }
                }
                _ if Instant::now() >= deadline => return Err(start_timed_out()),
                _ => held_since = None,
            }
            sleep(SCREEN_POLL).await;
        }
    }

    /// Ends what a failed start has left running, and adds the pane's last screen to the error.
    pub(super) async fn abort_start(
        &self,
        named_session: &NamedSession,
        site: &LaunchSite,
        error: Error,
    ) -> Error {
        let tmux = self.context.tmux(&site.socket);
        let mut screen = String::new();
        if let Some(mut pane) =
            tmux.panes_with_tag(&named_session.process_tag()).await.unwrap_or_default().pop()
        {
            // tmux may not yet have read what the program wrote just before it exited.
            let deadline = Instant::now() + LAST_OUTPUT_TIMEOUT;
            while !pane.dead && !process::exists(pane.address.pid) && Instant::now() < deadline {
                sleep(PROCESS_POLL).await;
                pane = tmux
                    .panes_with_tag(&named_session.process_tag())
                    .await
                    .unwrap_or_default()
                    .pop()
                    .unwrap_or(pane);
            }
            screen = tmux.last_screen(pane.address.id).await.unwrap_or_default();
        }
        let error = if error.screen.is_some() { error } else { error.with_screen(screen) };
        match self.force_stop(&named_session.name).await {
            Ok(()) => error,
            Err(failure) => {
                error.hint(format!("the failed start could not be fully undone: {failure}"))
            }
        }
    }
}

fn trust_answer(profile: &Profile, dialog: &Dialog) -> Option<DialogAnswer> {
    let trust =
        profile.launch.trust.as_ref().filter(|trust| trust.question.is_match(&dialog.question))?;
    let option = dialog.options.iter().find(|option| trust.label.is_match(&option.label))?;
    Some(DialogAnswer {
        labels: vec![option.label.clone()],
        dialog: Some(dialog.id.clone()),
        ..DialogAnswer::default()
    })
}

pub(super) fn exited_at_start() -> Error {
    ErrorKind::Start.because("the agent exited as it started")
}

fn start_timed_out() -> Error {
    ErrorKind::Start
        .because("the agent showed no input box in time")
        .hint("use --timeout to wait longer; if the input box is on the screen, the agent's profile may need an update (docs/agents.md)")
}
