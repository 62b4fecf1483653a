//! Matches a target against panes exactly. tmux itself would match `job-1` to `job-15`, so ackmux
//! gives tmux only ids.

use super::PaneListing;

/// Returns the panes that match `%3`, `session`, `session:window` or `session:window.pane`.
pub fn matching<'a>(panes: &'a [PaneListing], target: &str) -> Vec<&'a PaneListing> {
    let mut found: Vec<_> = match target.parse() {
        Ok(id) => panes.iter().filter(|p| p.address.id == id).collect(),
        Err(_) => panes.iter().filter(|p| is_named(p, target)).collect(),
    };
    found.sort_by_key(|pane| pane.address.id);
    found.dedup_by_key(|pane| pane.address.id);
    found
}

/// Whether `target` names the pane. The target is not split into parts, because a name may itself
/// contain `:` or `.`.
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
