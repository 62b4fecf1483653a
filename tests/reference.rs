//! Keeps `docs/commands.md` equal to what `--help` prints.

use std::path::Path;

use ackmux::cli::{Cli, with_grouped_help};
use clap::{Command, CommandFactory};

fn describe(command: &mut Command, page: &mut String) {
    let name = command.get_bin_name().unwrap_or("ackmux").to_owned();
    let help = command.render_help().to_string();
    // They are the same for every command, so only the first shows them.
    let own = help.split("\nGlobal options:").next().filter(|_| name != "ackmux");
    let lines: Vec<_> = own.unwrap_or(&help).trim_end().lines().map(str::trim_end).collect();
    *page += &format!("\n## {name}\n\n```text\n{}\n```\n", lines.join("\n"));
    let verbs = command
        .get_subcommands_mut()
        .filter(|verb| verb.get_name() != "help" && !verb.is_hide_set());
    verbs.for_each(|verb| describe(verb, page));
}

#[test]
fn the_command_reference_is_current() {
    let mut command = with_grouped_help(Cli::command().term_width(100));
    command.build();
    let mut page =
        "# Commands\n\nThis page is what `--help` prints. [Using ackmux](usage.md) explains it.\n"
            .to_owned();
    describe(&mut command, &mut page);
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("docs/commands.md");
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(&path, &page).unwrap();
    }
    assert!(std::fs::read_to_string(path).unwrap() == page, "run this test with UPDATE_DOCS=1");
}
