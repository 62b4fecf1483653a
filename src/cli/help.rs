//! Lists the commands in `ackmux --help` under headings. clap itself has only one list.

use std::fmt::Write;

use clap::Command;
use clap::builder::StyledStr;

use super::GROUPS;

/// Replaces the top-level help with a page that has one section for each of `GROUPS`.
///
/// clap renders every section from the commands' own definitions, so the texts, the aliases, the
/// colours and the wrapping are the same as in all other help.
pub fn with_grouped_help(command: Command) -> Command {
    // Building adds the `help` command.
    let mut built = command.clone();
    built.build();
    let render = |part: Command, template: &'static str| {
        part.help_template(template).render_help().ansi().to_string()
    };
    let showing_only = |names: &[&str]| {
        built.clone().mut_subcommands(|verb| {
            match names.iter().position(|name| *name == verb.get_name()) {
                Some(position) => verb.display_order(position),
                None => verb.hide(true),
            }
        })
    };

    let style = built.get_styles().get_header();
    let mut sections = vec![render(built.clone(), "{about}\n\n{usage-heading} {usage}")];
    for (heading, names) in GROUPS {
        let rows = render(showing_only(names), "{subcommands}");
        sections.push(format!("{style}{heading}:{style:#}\n{rows}"));
    }
    sections.push(render(showing_only(&[]), "{all-args}{after-help}"));

    let mut page = StyledStr::new();
    page.write_str(&sections.join("\n")).expect("writing to a string cannot fail");
    command.override_help(page)
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;
    use crate::cli::Cli;

    #[test]
    fn every_visible_command_is_in_exactly_one_group() {
        let mut command = Cli::command();
        command.build();
        let visible = command.get_subcommands().filter(|verb| !verb.is_hide_set());
        let mut visible: Vec<_> = visible.map(Command::get_name).collect();
        let mut grouped: Vec<_> = GROUPS.iter().flat_map(|(_, names)| *names).copied().collect();
        visible.sort_unstable();
        grouped.sort_unstable();
        assert_eq!(grouped, visible, "list each command once in GROUPS, in cli/mod.rs");
    }

    #[test]
    fn the_help_lists_each_group_s_commands_in_order_under_its_heading() {
        let help = with_grouped_help(Cli::command().term_width(100)).render_help().to_string();
        let mut sections = help.split("\n\n").skip(2);
        for (heading, names) in GROUPS {
            let mut lines = sections.next().unwrap().lines();
            assert_eq!(lines.next().unwrap(), format!("{heading}:"), "{help}");
            let first_words = lines.filter_map(|line| line[2..].split(' ').next());
            let listed: Vec<_> = first_words.filter(|word| !word.is_empty()).collect();
            assert_eq!(listed, *names, "{help}");
        }
        assert!(sections.next().unwrap().starts_with("Options:"), "{help}");
        assert!(help.contains("Global options:") && help.contains("Exit codes:"), "{help}");
    }
}
