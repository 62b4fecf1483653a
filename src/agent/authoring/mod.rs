//! Help for whoever writes a profile: a first draft from a running agent, and a check of a profile
//! against a pane. Nothing here writes to a pane.

mod check;
mod check_transcript;
mod draft;
mod draft_transcript;

pub use check::check;
pub use draft::draft;

/// Returns the start of a text on one line and in quotes.
fn excerpt(text: &str) -> String {
    const MAX_CHARS: usize = 60;
    let start: String = text.trim().chars().take(MAX_CHARS).collect();
    format!("{start:?}{}", if start.len() < text.trim().len() { "…" } else { "" })
}
