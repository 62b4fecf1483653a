//! Following every session's turns, whoever types them: which conversation it is in, when it
//! needs a person, and when it has finished.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::tz::TimeZone;

use super::{Run, run_of};
use crate::config::Occasion;
use crate::model::{EventKind, Limit, LimitCause, NoticeKind, Reason, Result, SessionState, Turn};
use crate::session::Sessions;
use crate::store::Happening;
use crate::watch::{Sight, Watched};

const TICK: Duration = Duration::from_millis(400);
/// A dialog that is answered sooner, as by `--trust`, needed nobody.
const LASTING: Duration = Duration::from_secs(1);
/// How often a running turn's prompt is looked for.
const TRIES: u8 = 3;

#[derive(Default)]
struct Followed {
    /// The screen at the last tick, and the last one that was examined at rest.
    last: Arc<str>,
    examined: Option<Arc<str>>,
    /// The latest prompt as of then.
    prompt: Option<String>,
    /// A turn has been seen running since then, and examined that often.
    tries: Option<u8>,
    /// The dialog that is open, since when, and whether that has been told.
    blocked: Option<(Option<String>, Instant, bool)>,
    limit: Option<Limit>,
}

pub async fn run(sessions: Arc<Sessions>) {
    let mut followed: HashMap<Run, Followed> = HashMap::new();
    let mut stirs = sessions.context().stirs();
    loop {
        let mut earlier = std::mem::take(&mut followed);
        let mut open = false;
        for watched in sessions.watcher.all() {
            let mut turns = earlier.remove(&run_of(&watched)).unwrap_or_default();
            match turns.follow(&sessions, &watched).await {
                Ok(more) => open |= more,
                Err(error) => {
                    tracing::warn!(session = watched.id.0, "cannot follow its turns: {error}")
                }
            }
            followed.insert(run_of(&watched), turns);
        }
        if !open {
            let _ = stirs.changed().await;
        }
        tokio::time::sleep(TICK).await;
        stirs.mark_unchanged();
    }
}

impl Followed {
    /// Returns true if it needs another look, even if nothing changes.
    async fn follow(&mut self, sessions: &Sessions, watched: &Watched) -> Result<bool> {
        let sight = watched.sight();
        self.follow_limit(sessions, watched, &sight)?;
        let undecided = self.follow_dialog(sessions, watched, &sight)?;
        let still = std::mem::replace(&mut self.last, Arc::clone(&sight.capture)) == sight.capture;
        if sight.obstacle == Some(Reason::Busy) {
            let tries = self.tries.get_or_insert(0);
            if *tries < TRIES {
                let latest = sessions.observe_conversation(watched).await?;
                let found = latest.is_some_and(|latest| Some(latest.key) != self.prompt);
                *tries = if found { TRIES } else { *tries + 1 };
            }
            return Ok(*tries < TRIES);
        }
        let empty = sight.reading.input.as_ref().is_some_and(|input| input.empty);
        let new = self.tries.is_some() || (empty && self.examined.as_ref() != Some(&sight.capture));
        if sight.state != SessionState::Idle || !new {
            return Ok(undecided);
        } else if !(still || self.tries.is_some() || self.examined.is_none())
            || watched.is_queue_held()
        {
            return Ok(true);
        }

        let latest = sessions.observe_conversation(watched).await?;
        let recent = latest.as_ref().is_some_and(|latest| latest.at >= Some(watched.since));
        let detail = match latest.as_ref().and_then(|latest| latest.end) {
            Some(Turn::Error) => Some("its turn ended in an error"),
            Some(Turn::Interrupted) => Some("its turn was interrupted"),
            _ => None,
        };
        let prompt = latest.map(|latest| latest.key);
        let worked = self.tries.is_some() || (recent && prompt != self.prompt);
        if worked && wants(sessions, Occasion::Finished) {
            let row = sessions.row(watched.id)?;
            // That prompt may be newer than the look.
            if row.running || watched.look().await.state != SessionState::Idle {
                return Ok(true);
            } else if row.pending == 0 {
                sessions.store().raise_for_session(watched.id, NoticeKind::Finished, detail)?;
            }
        }
        (self.examined, self.prompt, self.tries) = (Some(Arc::clone(&sight.capture)), prompt, None);
        Ok(false)
    }

    /// Returns true while it is too early to tell.
    fn follow_dialog(
        &mut self,
        sessions: &Sessions,
        watched: &Watched,
        sight: &Sight,
    ) -> Result<bool> {
        let id = sight.dialog.as_ref().map(|dialog| dialog.id.clone());
        let known = self.blocked.take().filter(|(known, _, told)| {
            *known == id || (*told && (known.is_none() || id.is_none()))
        });
        if sight.state != SessionState::Blocked || !wants(sessions, Occasion::Blocked) {
            return Ok(false);
        }
        let (known, since, told) =
            self.blocked.insert(known.unwrap_or((None, Instant::now(), false)));
        *known = id;
        if !*told && since.elapsed() >= LASTING {
            let detail = sight.dialog.as_ref().map_or("needs a person".to_owned(), |dialog| {
                format!("is asking {:?}", dialog.question)
            });
            sessions.store().raise_for_session(watched.id, NoticeKind::Blocked, Some(&detail))?;
            *told = true;
        }
        Ok(!*told)
    }

    fn follow_limit(
        &mut self,
        sessions: &Sessions,
        watched: &Watched,
        sight: &Sight,
    ) -> Result<()> {
        if sight.limit == self.limit || sight.state == SessionState::Unknown {
            return Ok(());
        }
        let Some(Limit { cause, until }) = sight.limit else {
            self.limit = None;
            sessions.log(
                watched.id,
                &Happening::action(EventKind::Limit, "lifted", "lifted", "it is over"),
            );
            return Ok(());
        };
        let what = match cause {
            LimitCause::Usage => "is at a usage limit",
            LimitCause::LoggedOut => "is logged out",
        };
        let time = until.map(|until| {
            until.to_zoned_datetime(TimeZone::system()).strftime(" until %F %R %Z").to_string()
        });
        sessions.store().raise_for_session(watched.id, NoticeKind::Limited, Some(what))?;
        sessions.log(
            watched.id,
            &Happening::action(
                EventKind::Limit,
                "held",
                "held",
                format!("it {what}{}", time.unwrap_or_default()),
            ),
        );
        self.limit = sight.limit;
        Ok(())
    }
}

fn wants(sessions: &Sessions, occasion: Occasion) -> bool {
    sessions.context().settings().config.notify_on.contains(&occasion)
}
