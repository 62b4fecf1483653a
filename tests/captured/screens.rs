//! The screens of Codex, Gemini CLI and OpenCode, each in 120 and in 50 columns.

use std::sync::LazyLock;

use ackmux::agent::{BoxContent, Extent, ParsedScreen, PreparedText, Profiles};
use testbed::rig::{CODEX, GEMINI, Kind, OPENCODE, OPENCODE2};

use crate::{capture_file, labels, parse_capture, read_screen};

static PROFILES: LazyLock<Profiles> = LazyLock::new(Profiles::built_in);

fn read(kind: &Kind, name: &str) -> ParsedScreen {
    read_screen(&PROFILES.get(kind.profile).unwrap(), kind.program, name)
}

/// A scene on each agent, in both widths.
fn scene(scene: &str) -> impl Iterator<Item = (&'static Kind, ParsedScreen)> {
    [&CODEX, &GEMINI, &OPENCODE, &OPENCODE2].into_iter().flat_map(move |kind| {
        let shapes = ["full", "narrow"].into_iter();
        shapes.map(move |shape| (kind, read(kind, &format!("{shape}-{scene}"))))
    })
}

fn prepared(kind: &Kind, text: &str, command: bool) -> PreparedText {
    PreparedText::new(&PROFILES.get(kind.profile).unwrap(), text, command, 40)
}

fn holds_whole(kind: &Kind, screen: &ParsedScreen, text: &str) -> bool {
    let content = prepared(kind, text, false).shown_in(screen, 0);
    matches!(content, BoxContent::Ours(ours) if ours.extent == Extent::Whole)
}

fn shows_work(screen: &ParsedScreen) -> bool {
    screen.working_footer.is_some() || screen.working_above.is_some()
}

#[test]
fn a_hint_a_reply_and_a_quoted_approval_leave_an_empty_box_and_no_dialog() {
    for (_, screen) in scene("fresh").chain(scene("replied")).chain(scene("quoted-menu")) {
        assert!(screen.input.as_ref().is_some_and(|input| input.empty), "{screen:#?}");
        assert!(
            screen.menu.is_none() && !screen.title_needs_person && !shows_work(&screen),
            "{screen:#?}"
        );
        assert_eq!((screen.mode, screen.limited, screen.banner), (None, None, None));
    }
}

#[test]
fn text_in_the_box_is_told_from_any_other_text() {
    for (kind, screen) in scene("draft") {
        assert!(holds_whole(kind, &screen, "one\ntwo"), "{screen:#?}");
        assert_eq!(prepared(kind, "two", false).shown_in(&screen, 0), BoxContent::Mixed);
        assert_eq!(prepared(kind, "three", false).shown_in(&screen, 0), BoxContent::Foreign);
    }
}

#[test]
fn a_placeholder_stands_only_for_a_text_of_its_size() {
    // Like every paste of ours, the captured one ends in the profile's suffix.
    let text = |lines| "one line of a long text, with some words\n".repeat(lines) + "the end";
    for (kind, screen) in scene("collapsed") {
        assert!(holds_whole(kind, &screen, &text(40)), "{screen:#?}");
        assert!(!holds_whole(kind, &screen, &text(39)), "{screen:#?}");
    }
}

#[test]
fn shell_mode_is_no_empty_box() {
    for (kind, screen) in scene("shell-mode") {
        assert_ne!(prepared(kind, "ls", false).shown_in(&screen, 0), BoxContent::Empty);
    }
}

#[test]
fn a_list_of_completions_is_seen_to_finish_half_a_command() {
    // Codex completes nothing, because the space after each paste of ours closes its list.
    for (kind, screen) in scene("completion").filter(|(kind, _)| kind.profile != "codex") {
        let unfinished = &kind.clear[..kind.clear.len() - 1];
        assert!(prepared(kind, unfinished, true).would_run_other_command(&screen), "{screen:#?}");
        assert!(!prepared(kind, kind.clear, true).would_run_other_command(&screen), "{screen:#?}");
    }
}

#[test]
fn a_running_turn_shows_beside_an_empty_box() {
    for (_, screen) in scene("working") {
        assert!(
            shows_work(&screen) && !screen.title_says_idle && screen.menu.is_none(),
            "{screen:#?}"
        );
        assert!(screen.input.unwrap().empty);
    }
}

#[test]
fn an_approval_has_its_question_its_command_and_its_options() {
    for (kind, screen) in scene("approval") {
        let [question, grant, refuse] = kind.approval;
        let menu = screen.menu.unwrap();
        assert_eq!((screen.input, menu.question.as_str()), (None, question));
        assert!(menu.detail.contains("touch ran") && !menu.incomplete, "{menu:#?}");
        let [first, _, last] = labels(&menu)[..] else { panic!("{menu:#?}") };
        assert_eq!((first, last, menu.selected()), (grant, refuse, Some(0)));
    }
}

#[test]
fn an_opencode_approval_without_its_command_is_incomplete() {
    let profile = PROFILES.get(OPENCODE.profile).unwrap();
    for name in ["full-approval", "narrow-approval"] {
        let file = capture_file(OPENCODE.program, name).replace("$ touch ran", "           ");
        let menu = parse_capture(&profile, &file).menu.unwrap();
        assert!(menu.incomplete, "{menu:#?}");
    }
}

#[test]
fn a_question_of_qwen_is_incomplete_while_it_shows_only_its_header() {
    let menu = |rest: &str| {
        let rows = format!(
            "  ? AskUserQuestion Ask user 1 question ←\n\n   Colour\n{rest}\n  \
             ⠏ Waiting for user confirmation...\n"
        );
        let file = format!("120 0 {} 0 ✳ Qwen - app\n{rows}\n\n", rows.lines().count());
        parse_capture(&PROFILES.get("qwen").unwrap(), &file).menu.unwrap()
    };
    let first_frame = menu("");
    assert!(first_frame.question == "Colour" && first_frame.incomplete, "{first_frame:#?}");
    let whole = menu("\n   Which colour?\n\n   ❯ 1. Red\n     2. Blue\n");
    assert!(whole.question == "Which colour?" && !whole.incomplete, "{whole:#?}");
}

#[test]
fn a_question_has_descriptions_and_a_free_text_option() {
    for (_, screen) in scene("question") {
        let menu = screen.menu.unwrap();
        assert_eq!(
            (menu.question.as_str(), &labels(&menu)[..2]),
            ("Which colour?", &["Red", "Blue"][..])
        );
        assert_eq!(menu.options[1].description.as_deref(), Some("Cool"));
        let free_text: Vec<_> = menu.options.iter().map(|option| option.free_text).collect();
        assert_eq!(free_text, [false, false, true]);
    }
}

#[test]
fn the_trust_question_is_a_dialog() {
    for kind in [&CODEX, &GEMINI] {
        let [question, grant] = kind.trust.unwrap();
        let menu = read(kind, "start-trust").menu.unwrap();
        assert!(menu.question == question && labels(&menu).contains(&grant), "{menu:#?}");
    }
}
