//! Chooses where an agent's pane opens, and remembers that place for a resume.

use super::Lifecycle;
use crate::model::{ErrorKind, LaunchSite, NamedSession, PaneId, Placement, PlacementKind, Result};
use crate::tmux::{PaneListing, PanePlace};

/// Returns the place for a new agent beside the caller's pane.
pub fn beside(panes: &[PaneListing], kind: PlacementKind, caller: PaneId) -> Result<Placement> {
    let pane = panes.iter().find(|pane| pane.address.id == caller).ok_or_else(|| {
        ErrorKind::NotFound.because(format!("tmux has no pane {caller} to open the agent beside"))
    })?;
    Ok(Placement {
        kind,
        neighbour: pane.address.clone(),
        tmux_session: pane.session.clone(),
        window_index: (kind == PlacementKind::Split).then_some(pane.window_index),
    })
}

/// Finds a stored place among today's panes. If its window is gone, the agent gets a new window.
/// If its tmux session is gone too, the agent gets a tmux session of its own.
pub fn find(placement: &Placement, panes: &[PaneListing]) -> PanePlace {
    let same = panes.iter().find(|pane| pane.address == placement.neighbour);
    let session = same.map_or(&placement.tmux_session, |pane| &pane.session);
    let mut in_session = panes.iter().filter(|pane| pane.session == *session);
    let in_window =
        in_session.clone().find(|pane| Some(pane.window_index) == placement.window_index);
    match (placement.kind, same.or(in_window), in_session.next()) {
        (PlacementKind::Split, Some(pane), _) => PanePlace::Split(pane.address.id),
        (.., Some(pane)) => PanePlace::Window {
            beside: pane.address.id,
            index: placement.window_index.filter(|_| in_window.is_none()),
        },
        _ => PanePlace::OwnSession,
    }
}

/// Describes where `own` is now. Returns `None` if it is alone in its tmux session.
fn of_pane(own: &PaneListing, panes: &[PaneListing]) -> Option<Placement> {
    let mut others =
        panes.iter().filter(|pane| pane.session == own.session && pane.address != own.address);
    let in_window = others.clone().filter(|pane| pane.window_index == own.window_index);
    // A split opens after the pane that is split, so prefer the pane just before this one.
    let nearest =
        in_window.min_by_key(|pane| (pane.index > own.index, pane.index.abs_diff(own.index)));
    Some(Placement {
        kind: if nearest.is_some() { PlacementKind::Split } else { PlacementKind::Window },
        neighbour: nearest.or_else(|| others.next())?.address.clone(),
        tmux_session: own.session.clone(),
        window_index: Some(own.window_index),
    })
}

impl Lifecycle {
    /// Stores where the session's pane is, since a person may have moved it. A pane in a tmux
    /// session that ackmux has opened for it needs no stored place.
    pub(super) async fn remember_place(
        &self,
        named_session: &NamedSession,
        site: &LaunchSite,
    ) -> Result<()> {
        let tmux = self.context.tmux(&site.socket);
        let Some(own) = tmux.panes_with_tag(&named_session.process_tag()).await?.pop() else {
            return Ok(());
        };
        if site.placement.is_none()
            && tmux.in_opened_sessions().await?.iter().any(|pane| pane.address == own.address)
        {
            return Ok(());
        }
        let placement = of_pane(&own, &tmux.panes().await?);
        let store = |named_session: &mut NamedSession| {
            named_session.site.iter_mut().for_each(|site| site.placement.clone_from(&placement));
        };
        self.context.store.update_named_session(&named_session.name, store).map(drop)
    }
}
