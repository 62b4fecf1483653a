//! Matching a target exactly. tmux itself takes `job-1` for `job-15`, so it is only given ids.

use super::PaneListing;

/// The panes that `%3`, `session`, `session:window` or `session:window.pane` could mean.
pub fn matching<'a>(panes: &'a [PaneListing], target: &str) -> Vec<&'a PaneListing> {
    let mut found: Vec<_> = match target.parse() {
        Ok(id) => panes.iter().filter(|p| p.address.id == id).collect(),
        Err(_) => panes.iter().filter(|p| is_named(p, target)).collect(),
    };
    found.sort_by_key(|pane| pane.address.id);
    found.dedup_by_key(|pane| pane.address.id);
    found
}

/// Compares from the pane's side, since a name may itself hold `:` or `.`.
fn is_named(pane: &PaneListing, target: &str) -> bool {
    let Some(rest) = target.strip_prefix(&pane.session) else {
        return false;
    };
    let Some(rest) = rest.strip_prefix(':').filter(|rest| !rest.is_empty()) else {
        return rest.is_empty() || rest == ":";
    };
    [pane.window_index.to_string(), pane.window_name.clone()]
        .iter()
        .any(|window| rest == window || rest == format!("{window}.{}", pane.index))
}
