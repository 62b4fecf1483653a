//! Turns Markdown, source code and a terminal's colour codes into data that a front end can draw.
//!
//! None of this code produces HTML. The web page builds its elements from these types, so no text
//! of a model, a file or a screen is ever parsed by the browser as markup.

mod highlight;
mod highlight_process;
mod markdown;
mod screen;

pub use highlight::Token;
pub use highlight_process::{highlight, serve_highlight_requests};
pub use markdown::{Node, markdown};
pub use screen::{ScreenRun, screen_lines, screen_runs};
