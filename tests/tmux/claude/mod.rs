//! The real Claude Code. The model server's request log is the ground truth.

mod dialogs;
mod places;
mod setups;
mod text;
mod turns;

use testbed::rig::Launch;

const TOUCH: &str = r#"<<tool Bash {"command":"touch ran"}>>"#;

const QUESTION: &str = r#"<<tool AskUserQuestion {"questions":[{"question":"Which colour?","header":"Colour","multiSelect":false,"options":[{"label":"Red","description":"Warm"},{"label":"Blue","description":"Cool"}]}]}>>"#;

/// One launch for each of its two renderers.
fn renderers() -> [Launch; 2] {
    [Launch::from("full"), Launch::from("inline").env("CLAUDE_CODE_NO_FLICKER", "0")]
}
