//! Starting a named session's agent again, in its own conversation.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use super::Sessions;
use super::conversation::{Thread, survival};
use super::family::Census;
use super::recipe::resuming;
use super::stop::Manner;
use crate::agent;
use crate::model::text::quoted;
use crate::model::{
    Charter, Continuity, Course, ErrorKind, EventKind, Readiness, Recipe, Result, SessionId, Site,
    Start, Token,
};
use crate::process::{self, Process};
use crate::store::{Happening, SessionRow};
use crate::tmux::Place;
use crate::watch::Watched;

const LOOK: Duration = Duration::from_millis(50);

/// How a start has gone, and the grounds for saying so.
type Outcome = (Readiness, Continuity, &'static str);

#[derive(Default)]
pub struct Resumption {
    pub start: Start,
    /// Begin a new conversation.
    pub fresh: bool,
}

pub struct Resumed {
    pub session: SessionId,
    /// `None` if it was running already.
    pub started: Option<(Readiness, Continuity)>,
    /// It was running, and its messages no longer wait for a limit.
    pub lifted: bool,
}

impl Sessions {
    pub async fn resume(&self, id: SessionId, resumption: Resumption) -> Result<Resumed> {
        let name = self.row(id)?.name;
        let _turn = self.names.turn(&name).await;
        if let Some(watched) = self.watcher.get(id) {
            let sight = watched.look().await;
            if !watched.has_exited() {
                let lifted = sight.limit.is_some() && sight.dialog.is_none();
                if lifted {
                    watched.lift_limit();
                    watched.look().await;
                    self.log(
                        id,
                        &Happening::action(
                            EventKind::Limit,
                            "lifted",
                            "lifted",
                            "a person has asked for that",
                        ),
                    );
                }
                if self.store().is_named(id)? {
                    self.store()
                        .amend_charter(&name, |charter| charter.course = Course::Running)?;
                }
                return Ok(Resumed { session: id, started: None, lifted });
            }
        }
        self.charter(&name)?;
        self.store().amend_charter(&name, |charter| charter.resumes = None)?;
        self.resume_in_turn(id, resumption).await
    }

    /// Stops an agent and resumes it.
    pub async fn restart(&self, watched: &Watched) -> Result<Resumed> {
        let id = watched.id;
        let _turn = self.names.turn(&self.row(id)?.name).await;
        if watched.has_exited() {
            return Err(ErrorKind::Refused.because("it has been stopped since"));
        }
        self.stop_in_turn(id, Manner::Restarting).await?;
        self.resume_in_turn(id, Resumption::default()).await
    }

    pub(super) async fn resume_in_turn(
        &self,
        id: SessionId,
        resumption: Resumption,
    ) -> Result<Resumed> {
        let row = self.row(id)?;
        let name = row.name.clone();
        self.conclude(id, &name, self.bring_back(row, resumption).await)
    }

    /// Finishes a resume whose agent an earlier daemon has started. Its queue must be held.
    pub(super) async fn recover_resume(&self, charter: &Charter, watched: &Arc<Watched>) {
        let result = self.check_again(watched).await;
        // An event tells of a failure.
        let _ = self.conclude(watched.id, &charter.name, result);
    }

    async fn check_again(&self, watched: &Arc<Watched>) -> Result<Outcome> {
        let (charter, site, recipe) = self.plan(&self.row(watched.id)?, &Start::default())?;
        let both = self.row(watched.id)?.conversation.zip(watched.transcript());
        let thread =
            both.and_then(|(name, transcript)| Some(Thread { id: transcript.id(&name)?, name }));
        let thread = thread.filter(|thread| {
            recipe.args.iter().any(|word| word.to_string_lossy().contains(&thread.id))
        });
        let checked =
            self.check(watched, thread, site.trust, self.deadline(&Start::default())).await;
        match checked {
            Err(error) => Err(self.abort(&charter, &site, error).await),
            checked => checked,
        }
    }

    /// Waits for a resumed agent's box, and for its conversation.
    async fn check(
        &self,
        watched: &Arc<Watched>,
        thread: Option<Thread>,
        trust: bool,
        deadline: Instant,
    ) -> Result<Outcome> {
        let readiness = self.ready(watched, trust, deadline).await?;
        let (continuity, why) = match &thread {
            None => (Continuity::Fresh, "it had no conversation to go back to"),
            Some(_) if readiness == Readiness::Blocked => {
                (Continuity::Unconfirmed, "a dialog stands before it")
            }
            Some(thread) => survival(watched, thread, &self.row(watched.id)?.name).await?,
        };
        let (before, now) = (self.row(watched.id)?.conversation, thread.map(|thread| thread.name));
        self.store().move_conversation(watched.id, before.as_deref(), now.as_deref())?;
        Ok((readiness, continuity, why))
    }

    fn conclude(&self, id: SessionId, name: &str, result: Result<Outcome>) -> Result<Resumed> {
        let happening = match &result {
            Ok((_, continuity, why)) => {
                Happening::action(EventKind::Resume, Continuity::Kept, continuity, why)
            }
            Err(error) => Happening::action(EventKind::Resume, Continuity::Kept, "failed", error),
        };
        self.log(id, &happening);
        let (readiness, continuity, _) = result?;
        self.store().amend_charter(name, |charter| {
            (charter.course, charter.miscarried) = (Course::Running, false)
        })?;
        Ok(Resumed { session: id, started: Some((readiness, continuity)), lifted: false })
    }

    async fn bring_back(
        &self,
        row: SessionRow,
        Resumption { start, fresh }: Resumption,
    ) -> Result<Outcome> {
        let (charter, site, mut recipe) = self.plan(&row, &start)?;
        if !site.folder.is_dir() {
            return Err(ErrorKind::Start
                .because(format!("its folder {} is gone", site.folder.display()))
                .hint(format!("put it back, or `ackmux rm {}`", quoted(&row.name))));
        }
        self.panes_if_any(&site.socket).await?;
        let last = self.watcher.ended(row.id, row.session.clone())?;
        let pane = self.vacate(&charter, &site, &last).await?;
        let deadline = self.deadline(&start);
        // A wrapper may have started the agent again by itself.
        if let Some(pane) = pane
            .as_ref()
            .filter(|pane| !pane.dead && agent::detect_as(&last.profile(), &pane.address).is_some())
        {
            let watched = self.take_up(&charter, &site, pane, deadline).await?;
            let _hold = watched.hold_queue();
            self.delivery.wake(&watched);
            if charter.miscarried {
                return self.check_again(&watched).await;
            }
            let readiness = self.ready(&watched, false, deadline).await?;
            return Ok((
                readiness,
                Continuity::Unconfirmed,
                "an agent was running in its pane already",
            ));
        }

        let dead = pane.filter(|pane| pane.dead);
        let thread =
            if fresh { None } else { self.last_thread(&row, &last, dead.as_ref()).await? };
        recipe.args = resuming(
            &last.profile(),
            &recipe.first_args,
            thread.as_ref().map(|thread| &*thread.id),
        );
        if !fresh {
            let name = thread.as_ref().map(|thread| &*thread.name);
            self.store().move_conversation(row.id, row.conversation.as_deref(), name)?;
        }
        self.store().amend_charter(&row.name, |charter| charter.miscarried = true)?;
        // Its queue waits until it is known to be in the right conversation, or has been ended.
        let mut hold = None;
        let result = async {
            let watched = self.start(&charter, &site, &recipe, dead.as_ref(), deadline).await?;
            hold = Some(watched.hold_queue());
            self.delivery.wake(&watched);
            let (readiness, continuity, why) =
                self.check(&watched, thread, site.trust || start.trust, deadline).await?;
            Ok((
                readiness,
                continuity,
                if fresh { "a new conversation was asked for" } else { why },
            ))
        };
        match result.await {
            Err(error) => Err(self.abort(&charter, &site, error).await),
            started => started,
        }
    }

    /// An adopted session has no recipe, and gets one as a spawn would.
    fn plan(&self, row: &SessionRow, start: &Start) -> Result<(Charter, Site, Recipe)> {
        let charter = self.charter(&row.name)?;
        if let Some(site) = charter.site.clone() {
            let recipe = self.read_recipe(&charter)?;
            return Ok((charter, site, recipe));
        }
        let session = &row.session;
        if !session.detected {
            return Err(ErrorKind::Refused
                .because(format!(
                    "{} was only declared to be {}, so ackmux cannot start it",
                    row.name, session.profile
                ))
                .hint(format!(
                    "start it by hand, then `ackmux adopt TARGET --name {}`",
                    quoted(&row.name)
                )));
        }
        let site = Site {
            socket: session.pane.socket.clone(),
            profile: session.profile.clone(),
            folder: session.folder.clone(),
            trust: false,
            worktree: None,
        };
        // A new mark, since its old pane is a person's and must never pass for one of ours.
        let charter = Charter { site: Some(site.clone()), token: Token::mint(), ..charter };
        let recipe = self.compose(&charter, &site.profile, &[], start.env.clone(), &site.folder)?;
        self.write_recipe(&charter, &recipe)?;
        self.store().put_charter(&charter)?;
        Ok((charter, site, recipe))
    }

    /// The session's pane, if it is still there. An agent that has outlived its launcher is ended,
    /// since two must not share a conversation.
    async fn vacate(
        &self,
        charter: &Charter,
        site: &Site,
        last: &Watched,
    ) -> Result<Option<Place>> {
        let (tmux, settings) = (self.context().tmux(&site.socket), self.context().settings());
        let root = last.session.pane.pid;
        if !process::exists(root) {
            let census = Census::take(&settings);
            let is_agent = |id| {
                Process::of(id)
                    .is_some_and(|process| agent::has_its_name(&last.profile(), &process))
            };
            let rows = census
                .family(&[], Some(&charter.mark()), None)
                .into_iter()
                .filter(|row| row.leader == root);
            let stragglers = rows.map(|row| row.id).filter(|&id| is_agent(id)).collect();
            self.end_processes(&charter.name, stragglers, "it has outlived its launcher").await?;
        }
        // A wrapper, and tmux, take a moment to see that the agent has gone.
        let patience = Instant::now() + Duration::from_secs(1);
        loop {
            match tmux.marked(&charter.mark()).await?.pop() {
                Some(pane) if !pane.dead && Instant::now() < patience => {
                    tokio::time::sleep(LOOK).await
                }
                pane => return Ok(pane),
            }
        }
    }
}
