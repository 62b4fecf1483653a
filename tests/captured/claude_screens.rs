//! The screens of Claude Code.

use std::sync::{Arc, LazyLock};

use ackmux::agent::{
    BoxContent, Extent, Focus, ParsedScreen, PreparedText, Profile, Profiles, Screen,
};

use crate::{labels, read_screen};

static CLAUDE: LazyLock<Arc<Profile>> =
    LazyLock::new(|| Profiles::built_in().get("claude").unwrap());

fn read(name: &str) -> ParsedScreen {
    read_screen(&CLAUDE, "claude", name)
}

/// A scene in both renderers, in 40 columns, and without colour.
fn scene(scene: &str) -> impl Iterator<Item = ParsedScreen> {
    ["full", "inline", "narrow", "plain"]
        .into_iter()
        .map(move |shape| read(&format!("{shape}-{scene}")))
}

fn extent(reading: &ParsedScreen, text: &str, command: bool, rows: usize) -> Option<Extent> {
    match PreparedText::new(&CLAUDE, text, command, rows).shown_in(reading, 0) {
        BoxContent::Ours(ours) => Some(ours.extent),
        _ => None,
    }
}

#[test]
fn a_suggestion_and_a_quoted_menu_leave_an_empty_box_and_no_dialog() {
    for reading in scene("suggestion").chain(scene("quoted-menu")) {
        assert!(reading.input.unwrap().empty);
        assert_eq!(
            (reading.menu, reading.working_footer, reading.working_above),
            (None, None, None)
        );
    }
}

#[test]
fn text_in_the_box_is_known_however_it_is_drawn() {
    for reading in scene("draft") {
        assert_eq!(extent(&reading, "one\ntwo", false, 40), Some(Extent::Whole));
        assert_eq!(extent(&reading, "two", false, 40), None);
    }
    let long = (0..60).map(|n| format!("line {n}\n")).collect::<String>() + "the end";
    for reading in scene("scrolled") {
        assert_eq!(extent(&reading, &long, false, 40), Some(Extent::Tail));
    }
    for reading in scene("command") {
        assert_eq!(
            (extent(&reading, "/clear", true, 40), reading.completion),
            (Some(Extent::Whole), None)
        );
    }
    assert!(scene("completion").all(|reading| reading.completion.unwrap() == "/usage"));
    for reading in scene("collapsed") {
        assert_eq!(
            PreparedText::new(&CLAUDE, "a\nb", false, 9).shown_in(&reading, 0),
            BoxContent::Mixed
        );
    }
}

#[test]
fn shell_mode_is_a_draft_and_the_transcript_view_has_no_box() {
    assert!(scene("shell-mode").all(|reading| !reading.input.unwrap().empty));
    assert!(
        scene("transcript-view").all(|reading| reading.input.is_none() && reading.menu.is_none())
    );
}

#[test]
fn a_running_turn_shows_without_the_status_file() {
    assert!(
        scene("working").all(|reading| reading.working_above.is_some() && reading.input.is_some())
    );
}

#[test]
fn an_approval_is_the_same_dialog_with_and_without_the_focus() {
    for (focused, unfocused) in scene("approval").zip(scene("unfocused")) {
        assert_eq!((focused.input, unfocused.input.unwrap().text.trim()), (None, "typed ahead"));
        let (focused, unfocused) = (focused.menu.unwrap(), unfocused.menu.unwrap());
        assert_eq!((&focused.focus, &unfocused.focus), (&Focus::Options, &Focus::Input));
        assert_eq!((focused.selected(), unfocused.selected()), (Some(0), None));
        assert_eq!(
            (focused.identity(), labels(&focused)),
            (unfocused.identity(), labels(&unfocused))
        );
        assert_eq!(focused.question, "Do you want to proceed?");
        let [yes, always, auto, no] = labels(&focused)[..] else { panic!("{focused:?}") };
        assert_eq!([yes, auto, no], ["Yes", "Yes, and switch to auto mode", "No"]);
        assert!(
            always.starts_with("Yes, and always allow") && always.ends_with("from this project"),
            "{always}"
        );
    }
}

#[test]
fn questions_have_descriptions_a_free_text_option_and_checkboxes() {
    for menu in scene("question").map(|reading| reading.menu.unwrap()) {
        assert_eq!(
            (menu.question.as_str(), labels(&menu)),
            ("Which colour?", vec!["Red", "Blue", "Type something else"])
        );
        assert_eq!(menu.options[1].description.as_deref(), Some("Cool"));
        assert!(menu.options[2].free_text && menu.options[0].checked.is_none());
    }
    for menu in scene("choices").map(|reading| reading.menu.unwrap()) {
        assert_eq!(labels(&menu), ["Red", "Blue", "Type something else", "Submit"]);
        let checked: Vec<_> = menu.options.iter().map(|option| option.checked).collect();
        assert_eq!(checked, [Some(false), Some(false), Some(false), None]);
    }
}

#[test]
fn panels_and_pickers_are_dialogs() {
    assert!(scene("panel").all(|reading| reading.menu.unwrap().options.is_empty()));
    for menu in scene("models").map(|reading| reading.menu.unwrap()) {
        assert_eq!(
            (menu.question.as_str(), &labels(&menu)[1..4]),
            ("Select model", &["Opus", "Fable", "Sonnet"][..])
        );
    }
    let trust = read("start-trust").menu.unwrap();
    assert_eq!(
        (trust.question.as_str(), labels(&trust)),
        ("Trust this folder?", vec!["No, exit", "Yes, I trust this folder"])
    );
}

#[test]
fn a_box_that_scrolls_without_a_mark_shows_the_end_of_a_text_only_at_its_full_height() {
    let text = (0..60).map(|n| format!("line {n}\n")).collect::<String>() + "the end";
    // As Claude Code 2.1.280 draws it, in a pane of 24 rows.
    let with_rows = |count: usize| {
        let shown: Vec<_> = text.lines().skip(61 - count).collect();
        let (blank, rule) = ("\n".repeat(21 - count), "─".repeat(80));
        let capture = format!("{blank}{rule}\n❯\u{a0}{}\n{rule}\n  footer\n", shown.join("\n  "));
        extent(&ParsedScreen::of(&CLAUDE, &Screen::parse(&capture, 80, (10, 21))), &text, false, 24)
    };
    assert_eq!([with_rows(7), with_rows(6)], [Some(Extent::Tail), None]);
}
