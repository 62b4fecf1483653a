//! What is particular to GitHub. `whole` has the real Claude Code, and the rest the stand-in.

mod edits;
mod polling;
mod pulls;
mod repositories;
mod setup;
mod webhooks;
mod whole;

use testbed::forge::{Forge, Kind};

const REPO: &str = "Octo/Foo.js";
const ONE: &str = "github:octo/foo.js#1";

fn fake() -> Forge {
    Forge::start(Kind::Github)
}
