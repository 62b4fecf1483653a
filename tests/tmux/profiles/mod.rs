//! `ackmux profile`, and agents that are added or mended from the configuration folder alone.

mod commands;
mod real;

use testbed::rig::Rig;

/// Runs `profile check`, and returns one of its checks as text.
#[track_caller]
fn check(rig: &Rig, code: i32, [profile, pane]: [&str; 2], name: &str) -> String {
    let report = rig.json(code, &["profile", "check", profile, pane]);
    let found = report["checks"].as_array().unwrap().iter().find(|check| check["name"] == name);
    let found = found.unwrap_or_else(|| panic!("no {name:?} in {report:#}"));
    format!(
        "{}: {} {}",
        found["status"].as_str().unwrap(),
        found["detail"].as_str().unwrap(),
        found["hints"]
    )
}

/// Returns the block of TOML that holds `words`, from a page of the manual.
fn toml_block(page: &str, words: &str) -> String {
    let page =
        std::fs::read_to_string(format!("{}/docs/{page}", env!("CARGO_MANIFEST_DIR"))).unwrap();
    let mut blocks =
        page.split("```toml\n").skip(1).map(|rest| rest.split("\n```").next().unwrap());
    format!("{}\n", blocks.find(|block| block.contains(words)).expect("the page has that block"))
}
