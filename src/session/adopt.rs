//! Giving a name to an agent that somebody else has started.

use std::sync::Arc;

use super::{Sessions, names};
use crate::model::text::quoted;
use crate::model::{Charter, Course, ErrorKind, EventKind, Result, Token};
use crate::store::Happening;
use crate::watch::Watched;

impl Sessions {
    /// Under the name of an adopted session that has exited, it takes over that one's queue.
    pub async fn adopt(&self, watched: &Arc<Watched>, name: &str, protect: bool) -> Result<()> {
        names::check(name)?;
        let (pane, row) = (&watched.session.pane, self.row(watched.id)?);
        let _turn = self.names.turn(name).await;
        match &row.charter {
            _ if watched.has_exited() => return Err(super::resolve::exited(&row.name)),
            Some(charter) if charter.name == name => return Ok(()),
            Some(Charter { site: Some(_), .. }) => {
                return Err(ErrorKind::Refused
                    .because(format!("{} was spawned under that name, and keeps it", row.name)));
            }
            _ => {}
        }
        let panes = self.panes(&pane.socket).await?;
        self.look_at_holder(name).await?;
        if let Some(dead) = self.dead_holder(name)? {
            if dead.site.is_some() {
                let error = names::taken(name, "a spawned session that has exited");
                return Err(error.hint(format!("`ackmux rm {}` removes it", quoted(name))));
            }
            if let Some(id) = dead.session {
                self.delivery.wound_up(id).await;
            }
        }
        let is_rival =
            |other: &&&_| self.occupant(other).is_some_and(|session| session.pane != *pane);
        if let Some(other) = self.namesakes(&panes, name)?.iter().find(is_rival) {
            return Err(names::taken(name, &format!("the agent in {}", other.address.id)));
        }
        let charter = Charter {
            name: name.to_owned(),
            session: Some(watched.id),
            token: Token::mint(),
            course: Course::Running,
            protected: protect,
            site: None,
            resumes: None,
            miscarried: false,
            spawned: None,
        };
        watched.tmux().mark(pane, &charter.mark()).await?;
        self.store().put_charter(&charter)?;
        watched.forget_name_and_location();
        self.log(
            watched.id,
            &Happening::action(
                EventKind::Adopt,
                "adopted",
                "adopted",
                format!("it was {}", row.name),
            ),
        );
        self.delivery.wake(watched);
        watched.look().await;
        Ok(())
    }
}
