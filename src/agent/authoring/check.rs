//! Reports what each part of a profile finds in a pane now, and which key to look at if a part finds
//! nothing.

use std::sync::Arc;

use super::check_transcript::check_transcript;
use super::excerpt;
use crate::agent::command_line::CommandLine;
use crate::agent::profile::Input;
use crate::agent::{ParsedScreen, Profile, Screen, detect_as, has_agent_name};
use crate::model::{AgentRun, Check, Grade, PaneAddress};
use crate::process::Process;

pub(super) fn found(name: &str, detail: impl Into<String>) -> Check {
    Check { name: name.to_owned(), status: Grade::Ok, detail: detail.into(), hints: Vec::new() }
}

pub(super) fn missing(
    name: &str,
    status: Grade,
    detail: impl Into<String>,
    hint: impl Into<String>,
) -> Check {
    Check { name: name.to_owned(), status, detail: detail.into(), hints: vec![hint.into()] }
}

pub fn check(profile: &Arc<Profile>, pane: &PaneAddress, screen: &Screen) -> Vec<Check> {
    let (run, parsed) = (detect_as(profile, pane), ParsedScreen::of(profile, screen));
    let mut checks = vec![
        check_process(profile, pane, run.as_ref()),
        check_box(profile, screen, &parsed),
        check_dialog(&parsed),
        check_signs(&parsed),
    ];
    checks.extend(check_transcript(profile, run.as_ref()));
    checks.push(check_launch(profile));
    checks
}

fn check_process(profile: &Profile, pane: &PaneAddress, run: Option<&AgentRun>) -> Check {
    if let Some(run) = run {
        return found(
            "process",
            format!("process {} is detected, in {}", run.process.pid, run.folder.display()),
        );
    }
    let mut job = Process::innermost_job(pane.pid);
    job.retain(|process| !process.is_shell());
    let mut names: Vec<_> =
        job.iter().flat_map(|process| CommandLine::of(profile, process).names()).collect();
    names.sort();
    names.dedup();
    let (status, detail, hint) = if job.is_empty() {
        (Grade::Error, "the pane is at a shell".to_owned(), "start the agent there first")
    } else if profile.process.is_none() {
        let detail = "the profile is never detected, so each command needs --agent".to_owned();
        (Grade::Warning, detail, "set `process` to have it detected")
    } else if job.iter().any(|process| has_agent_name(profile, process)) {
        let detail = "the agent's arguments say that it has no input box".to_owned();
        (Grade::Error, detail, "look at `headless`")
    } else {
        let detail = format!("none of these names matches: {}", names.join(", "));
        (
            Grade::Error,
            detail,
            "look at `process`, and at `interpreter` if the agent's script is not listed",
        )
    };
    missing("process", status, detail, hint)
}

fn check_box(profile: &Profile, screen: &Screen, parsed: &ParsedScreen) -> Check {
    let (hint_keys, box_keys) = match profile.input {
        Input::Ruled(_) => (
            "`input.hint`, or `text.placeholders` if it stands for a long paste",
            "`input.rule`, `input.glyph` and `input.side`",
        ),
        Input::Glyph(_) => {
            ("`input.hint`", "`input.glyph`, `input.margin` and `input.shows_cursor`")
        }
        Input::Barred(_) => ("`input.hint`", "`input.bar` and `input.caption`"),
        Input::Repeated(_) | Input::Line(_) => ("`input.prompt`", "`input.prompt`"),
    };
    match (&parsed.input, &parsed.mode) {
        (Some(input), _) if input.empty => found("box", "the cursor is in an empty input box"),
        (Some(input), _) => missing(
            "box",
            Grade::Warning,
            format!("the box holds {}, so a message would wait", excerpt(&input.text)),
            format!("if nobody has typed that, look at {hint_keys}"),
        ),
        (None, Some(mode)) => missing(
            "box",
            Grade::Warning,
            format!("the agent is in {}, where it gets no messages", mode.name),
            "if that is wrong, look at `modes` and `input.picker`",
        ),
        (None, None) if parsed.menu.is_some() => found("box", "a dialog has the focus"),
        (None, None) if parsed.turn_without_box.is_some() => {
            found("box", "there is none during a turn")
        }
        (None, None) => {
            let (x, y) = screen.cursor;
            let cursor = if screen.cursor_shown { "cursor" } else { "hidden cursor" };
            let row = excerpt(&screen.rows[y].text);
            let mut check = missing(
                "box",
                Grade::Error,
                format!(
                    "neither a box nor a dialog is recognised; the {cursor} is in column {x} of the row {row}"
                ),
                format!("if the pane shows its input box, look at `input.style`, {box_keys}"),
            );
            check.hints.push(
                "if it shows a dialog, look at `dialog.menu` and `dialog.signatures`".to_owned(),
            );
            check
        }
    }
}

fn check_dialog(parsed: &ParsedScreen) -> Check {
    let Some(menu) = &parsed.menu else {
        return found("dialog", "none is recognised");
    };
    let labels: Vec<_> = menu.options.iter().map(|option| excerpt(&option.label)).collect();
    let question = excerpt(&menu.question);
    match labels.is_empty() {
        true => missing(
            "dialog",
            Grade::Warning,
            format!("{question}, with no options, so it can only be dismissed"),
            "look at `dialog.menu.pointer`, or at `dialog.keyed_option`",
        ),
        false => found("dialog", format!("{question}, with the options {}", labels.join(", "))),
    }
}

fn check_signs(parsed: &ParsedScreen) -> Check {
    let working = parsed.working_footer.as_ref().or(parsed.working_above.as_ref());
    let limit = parsed.limited.as_ref().or(parsed.banner.as_ref());
    let signs = [
        working.map(|words| format!("a turn is running ({})", excerpt(words))),
        parsed.turn_without_box.map(|_| "a turn is running".to_owned()),
        limit.map(|limit| format!("a limit or a log-out ({})", excerpt(&limit.words))),
        parsed.title_needs_person.then(|| "the title says that a person is needed".to_owned()),
        parsed.title_says_idle.then(|| "the title says idle".to_owned()),
        parsed.starting.then(|| "the agent is starting".to_owned()),
    ];
    let signs: Vec<_> = signs.into_iter().flatten().collect();
    match signs.is_empty() {
        true => missing(
            "signs",
            Grade::Ok,
            "no sign of a running turn or a limit",
            "if a turn is running now, look at `signs.working_above` and `signs.working_footer`",
        ),
        false => found("signs", signs.join("; ")),
    }
}

fn check_launch(profile: &Profile) -> Check {
    let launch = &profile.launch;
    let unset = [
        (launch.command.is_none(), "`launch.command` for `spawn`"),
        (launch.resume.is_empty(), "`launch.resume` for `resume` to keep the conversation"),
        (launch.exit.is_none(), "`launch.exit` for `stop` to end the agent with its own command"),
    ];
    let unset: Vec<_> =
        unset.into_iter().filter(|(is_unset, _)| *is_unset).map(|(_, key)| key).collect();
    match &launch.command {
        Some(command) if unset.is_empty() => {
            found("launch", format!("`resume` would run: {command} {}", launch.resume.join(" ")))
        }
        _ => missing(
            "launch",
            Grade::Warning,
            "some keys are not set",
            format!("set {}", unset.join(", ")),
        ),
    }
}
