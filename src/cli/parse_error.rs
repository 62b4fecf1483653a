//! Reports a command line that does not parse, with a hint when its text only lacks quotes.

use std::ffi::{OsStr, OsString};

use clap::error::{ContextKind, ContextValue, ErrorKind as ClapErrorKind};
use clap::{CommandFactory, Parser};

use super::exit::Exit;
use super::input::looks_like_flag;
use super::output::Output;
use super::{Cli, Verb, job, schedule, with_grouped_help};
use crate::model::text::quoted;
use crate::model::{Error, ErrorKind};

/// Prints the error, or the help or version that clap returns as an error.
pub fn report(error: clap::Error) -> Exit {
    let error = match error.kind() {
        // Grouping the help takes several renderings, so only a run that prints help pays for it.
        ClapErrorKind::DisplayHelp | ClapErrorKind::DisplayHelpOnMissingArgumentOrSubcommand => {
            with_grouped_help(Cli::command()).try_get_matches().err().unwrap_or(error)
        }
        _ => error,
    };
    let mut flags = std::env::args_os().take_while(|argument| argument != "--");
    let out = Output { json: flags.any(|argument| argument == "--json") };
    if let Some(fixed) = arguments().and_then(|arguments| with_text_joined(&error, &arguments)) {
        return out.error(needs_quotes("text", &fixed));
    } else if !error.use_stderr() || !out.json {
        error.exit();
    }
    let text = error.to_string();
    let cause: Vec<_> = text.lines().take_while(|line| !line.is_empty()).map(str::trim).collect();
    let error = ErrorKind::Usage.because(cause.join(" ").trim_start_matches("error: "));
    out.error(error.hint("see `ackmux --help`"))
}

/// The error for a label that was given as the separate arguments `words`. Returns `None` if flags
/// stand between the words.
pub fn unquoted_label(words: &[String]) -> Option<Error> {
    let mut arguments = arguments()?;
    let start = arguments.windows(words.len()).rposition(|window| window == words)?;
    arguments.splice(start..start + words.len(), [words.join(" ")]);
    Some(needs_quotes("label", &arguments))
}

fn needs_quotes(what: &str, fixed: &[String]) -> Error {
    let fixed: Vec<_> = fixed.iter().map(|argument| quoted(argument)).collect();
    ErrorKind::Usage
        .because(format!("the {what} must be one argument, so nothing was sent"))
        .hint(format!("put the {what} in quotes: ackmux {}", fixed.join(" ")))
}

/// The arguments after the program's name. Returns `None` if one is not UTF-8, because a hint could
/// not show that argument faithfully.
fn arguments() -> Option<Vec<String>> {
    std::env::args_os().skip(1).map(|argument| argument.into_string().ok()).collect()
}

fn parse(arguments: &[String]) -> Result<Cli, clap::Error> {
    Cli::try_parse_from(["ackmux"].into_iter().chain(arguments.iter().map(String::as_str)))
}

/// The argument that clap had no place for, if that is what the error is about.
fn unexpected_argument(error: &clap::Error) -> Option<&str> {
    match (error.kind(), error.get(ContextKind::InvalidArg)) {
        (ClapErrorKind::UnknownArgument, Some(ContextValue::String(argument))) => Some(argument),
        _ => None,
    }
}

/// If `error` comes from a TEXT that was given as several words, returns the arguments with those
/// words joined. The result is parsed again, so a hint never shows a command that clap would
/// refuse.
fn with_text_joined(error: &clap::Error, arguments: &[String]) -> Option<Vec<String>> {
    unexpected_argument(error)?;
    // clap does not give the argument's position, and the same word may also occur earlier.
    let fails_at = |&index: &usize| {
        parse(&arguments[..=index]).is_err_and(|error| unexpected_argument(&error).is_some())
    };
    let second_word = (0..arguments.len()).find(fails_at)?;
    let first_word = second_word.checked_sub(1)?;

    let after_dashes = arguments[..first_word].iter().any(|argument| argument == "--");
    let is_flag = |argument: &str| !after_dashes && (argument == "--" || looks_like_flag(argument));
    let more_words = arguments[second_word..].iter().take_while(|word| !is_flag(word)).count();
    // TEXT may begin with a hyphen, so clap takes a mistyped flag for its first word.
    let start = arguments[first_word].strip_prefix("--prompt=").unwrap_or(&arguments[first_word]);
    if more_words == 0 || is_flag(start) {
        return None;
    }

    let end = second_word + more_words;
    let text = format!("{start} {}", arguments[second_word..end].join(" "));
    let mut fixed = arguments.to_vec();
    fixed.splice(first_word..end, [arguments[first_word..end].join(" ")]);
    // The words may instead have followed something else, such as a flag's value.
    (text_of(parse(&fixed).ok()?.verb)? == OsStr::new(&text)).then_some(fixed)
}

/// The TEXT of a command that takes one.
fn text_of(verb: Verb) -> Option<OsString> {
    match verb {
        Verb::Send(args) => args.text,
        Verb::Schedule(schedule::Verb::Add(args)) => args.text,
        Verb::Reply(args) => args.text,
        Verb::Spawn(args) => args.prompt.map(Into::into),
        Verb::Job(job::Verb::Run(args)) => args.text,
        Verb::Job(job::Verb::Report { text, .. }) => Some(text.into()),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The command that the hint shows for a line that does not parse.
    fn suggestion(line: &str) -> Option<String> {
        let arguments: Vec<_> = line.split(' ').map(str::to_owned).collect();
        let error = parse(&arguments).err().unwrap_or_else(|| panic!("`{line}` parses"));
        let hint = needs_quotes("text", &with_text_joined(&error, &arguments)?).hints.remove(0);
        Some(hint.strip_prefix("put the text in quotes: ackmux ").unwrap().to_owned())
    }

    #[test]
    fn the_words_of_a_text_are_joined_and_the_flags_stay() {
        for (line, fixed) in [
            ("send api run the tests", "send api 'run the tests'"),
            ("-L x send api api api --reply", "-L x send api 'api api' --reply"),
            ("send --timeout 5s api add 3 - 2", "send --timeout 5s api 'add 3 - 2'"),
            ("send api don't $(stop)", r"send api 'don'\''t $(stop)'"),
            ("send api -- run ls -la", "send api -- 'run ls -la'"),
            ("reply all done", "reply 'all done'"),
            ("job run api fix it --wait", "job run api 'fix it' --wait"),
            ("job report k3f9x2 half done --error", "job report k3f9x2 'half done' --error"),
            ("new a --prompt fix it --agent b -- -c", "new a --prompt 'fix it' --agent b -- -c"),
            ("spawn a --agent b --prompt=fix it", "spawn a --agent b '--prompt=fix it'"),
        ] {
            assert_eq!(suggestion(line).as_deref(), Some(fixed));
        }
    }

    #[test]
    fn other_mistakes_get_no_hint_to_quote() {
        for line in [
            "send api hello --no-wiat",
            "send api --no-wiat hello",
            "send api run the tests --no-wiat",
            "send api hello --key one two",
            "send api hello --timeout 1h 30m",
            "send api hello --reply there",
            "spawn my api --agent claude",
            "stop api web",
            "sned api run the tests",
        ] {
            assert_eq!(suggestion(line), None, "{line}");
        }
    }
}
