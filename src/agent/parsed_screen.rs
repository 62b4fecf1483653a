//! Parses a captured screen into facts about the agent: its input box, any dialog, and signs of its
//! state.

use super::input::{FoundBox, barred, glyph, line, repeated, ruled};
use super::profile::{Input, Line, Mode, ModeEffect, Pattern, captured, found};
use super::screen::{Row, lines};
use super::{Focus, InputBox, Menu, Profile, Screen, menu};
use crate::model::LimitCause;

/// How many non-blank rows above the input box are searched for dialogs and signs of the agent's
/// state.
const NEARBY_ROWS: usize = 5;
/// How many non-blank rows above the box are searched for a limit banner. This leaves room for the
/// rows that the agent adds under the banner.
const BANNER_ROWS: usize = 12;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct ParsedScreen {
    /// The input box, if the box is recognised and has the focus.
    pub input: Option<InputBox>,
    /// Other possible contents of the box, for screens that do not show on which row the text
    /// begins.
    pub longer_inputs: Vec<InputBox>,
    pub menu: Option<Menu>,
    /// Set if the agent is in a view that takes no messages. The box and the dialogs are then not
    /// parsed.
    pub mode: Option<ActiveMode>,
    /// A word in the footer that may be a subagent's name. If so, the box sends its text to that
    /// subagent.
    pub subagent_name: Option<String>,
    /// The words in the footer or the title that indicate a running turn.
    pub working_footer: Option<String>,
    /// A spinner above the box. A reply can contain the same text, so a status file outranks this
    /// sign.
    pub working_above: Option<String>,
    /// Set if an agent that shows no box during a turn is in a turn.
    pub turn_without_box: Option<TurnPhase>,
    /// The first row after the latest submitted prompt, for the input style `repeated`. It is 0 for
    /// other styles, and if that prompt is out of sight.
    pub turn_begins_at: usize,
    /// A limit that the footer or a dialog reports. This notice is shown only while the limit
    /// lasts.
    pub limited: Option<LimitNotice>,
    /// A limit that the last entry of the conversation reports. This notice stays on the screen
    /// after the limit has ended.
    pub banner: Option<LimitNotice>,
    /// The agent has accepted a prompt, and is running a hook or a compaction before the model gets
    /// the prompt.
    pub preparing: bool,
    /// The last entry of the conversation says that a hook has blocked a prompt.
    pub blocked_by_hook: bool,
    /// The last entry of the conversation says that the turn has failed.
    pub failed_turn: bool,
    /// The title says that no turn is running.
    pub title_says_idle: bool,
    /// The title says that a person is needed.
    pub title_needs_person: bool,
    /// The box is drawn, but the agent has not finished starting.
    pub starting: bool,
    /// The entry that Enter would pick from an open list of completions.
    pub completion: Option<String>,
    /// A command that the agent has just reported as unknown.
    pub unknown_command: Option<String>,
    /// The first Escape would not interrupt the agent. That key would only change the editor's
    /// mode, or make the agent wait for a second Escape.
    pub escape_is_modal: bool,
}

/// What an agent that has neither a box nor a dialog on its screen is doing.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum TurnPhase {
    /// The cursor is hidden, as it is under a spinner or a reply that is being drawn.
    AwaitsModel,
    /// The cursor is at the start of a row, so no prompt is waiting for input.
    Printing,
}

/// The [`Mode`] that a screen shows.
#[derive(Debug, Clone, PartialEq)]
pub struct ActiveMode {
    pub name: String,
    pub messages: ModeEffect,
}

#[derive(Debug, Clone, PartialEq)]
pub struct LimitNotice {
    pub cause: LimitCause,
    pub words: String,
}

impl LimitNotice {
    fn find(usage: &Option<Pattern>, logged_out: &Option<Pattern>, text: &str) -> Option<Self> {
        let notice =
            |pattern, cause| Some(Self { cause, words: found(pattern, text)?.trim().to_owned() });
        notice(logged_out, LimitCause::LoggedOut).or_else(|| notice(usage, LimitCause::Usage))
    }
}

impl ParsedScreen {
    pub fn of(profile: &Profile, screen: &Screen) -> Self {
        let stripped =
            (!profile.scrollbar.is_empty()).then(|| screen.without_scrollbar(&profile.scrollbar));
        let screen = stripped.as_ref().unwrap_or(screen);
        let columns = profile.sidebar.map(|bar| screen.columns(bar)).unwrap_or_default();
        if columns.is_empty() {
            return Self::of_column(profile, screen);
        } else if let Some(focused) = columns.iter().find(|column| column.cursor_shown) {
            return Self::of_column(profile, focused);
        }
        // No column shows the cursor. The focus is then in a column that is in a mode, or else in
        // the column with a dialog, if only one column has a dialog.
        let parsed_columns: Vec<_> =
            columns.iter().map(|column| Self::of_column(profile, column)).collect();
        let dialogs: Vec<_> =
            parsed_columns.iter().filter(|parsed| parsed.menu.is_some()).collect();
        match (parsed_columns.iter().find(|parsed| parsed.mode.is_some()), &dialogs[..]) {
            (Some(focused), _) | (None, &[focused]) => focused.clone(),
            _ => Self { menu: None, limited: None, ..parsed_columns[0].clone() },
        }
    }

    fn of_column(profile: &Profile, screen: &Screen) -> Self {
        let (signs, title) = (&profile.signs, &screen.title);
        let calling = found(&signs.blocked_title, title).is_some();
        let with_box = |found| Self::with_box(profile, screen, found, calling);
        let mut parsed = match &profile.input {
            Input::Ruled(style) => with_box(ruled::find(style, screen)),
            Input::Glyph(style) => with_box(glyph::find(style, screen)),
            Input::Barred(style) => with_box(barred::find(style, screen)),
            Input::Repeated(style) => {
                let found = repeated::find(style, screen);
                let turn_begins_at = repeated::row_after_last_prompt(style, screen, found.as_ref());
                Self { turn_begins_at, ..with_box(found).with_turn_phase(profile, screen) }
            }
            Input::Line(style) => Self::with_plain_prompt(profile, style, screen),
        };
        parsed.title_needs_person = calling;
        parsed.title_says_idle = found(&signs.idle_title, title).is_some();
        let working = || found(&signs.working_title, title).map(str::to_owned);
        parsed.working_footer = parsed.working_footer.or_else(working);
        // Look for a limit only in the agent's built-in dialogs. A question from the model may
        // mention a limit too, but such a question has a free-text option.
        let is_built_in = |menu: &&Menu| !menu.options.iter().any(|option| option.free_text);
        if let Some(menu) = parsed.menu.as_ref().filter(is_built_in) {
            let labels = menu.options.iter().map(|option| &option.label);
            let mut texts = labels.chain([&menu.question]);
            parsed.limited =
                texts.find_map(|text| LimitNotice::find(&signs.limited, &signs.logged_out, text));
        }
        parsed
    }

    fn with_turn_phase(mut self, profile: &Profile, screen: &Screen) -> Self {
        if self.input.is_none() && self.menu.is_none() && self.mode.is_none() {
            let last_row = last_rows(&screen.rows[..=screen.cursor.1], 1);
            self.preparing = found(&profile.signs.preparing, &last_row).is_some();
            self.turn_without_box = match screen.cursor_shown {
                false => Some(TurnPhase::AwaitsModel),
                true => (screen.cursor.0 == 0).then_some(TurnPhase::Printing),
            };
        }
        self
    }

    /// Whether an input box has the focus and holds nothing.
    pub fn has_empty_box(&self) -> bool {
        self.input.as_ref().is_some_and(|input| input.empty)
    }

    /// Whether an input box has the focus and holds text.
    pub fn has_text_in_box(&self) -> bool {
        self.input.as_ref().is_some_and(|input| !input.empty)
    }

    /// Whether the screen suggests that the agent is waiting for its model.
    pub fn awaits_model(&self) -> bool {
        let is_working = self.working_footer.is_some() || self.working_above.is_some();
        !self.preparing
            && self.menu.is_none()
            && (is_working || self.turn_without_box == Some(TurnPhase::AwaitsModel))
    }

    fn with_box(
        profile: &Profile,
        screen: &Screen,
        input: Option<FoundBox>,
        calling: bool,
    ) -> Self {
        let structure = |end, unfocused| {
            menu::by_structure(profile.dialog.menu.as_ref()?, screen, end, unfocused)
        };
        let dialog = || {
            let signature = || {
                // Only a program that prints lines leaves their wrapping to the terminal.
                let prints_lines = matches!(profile.input, Input::Repeated(_));
                let text = if prints_lines { screen.unwrapped_text() } else { screen.text() };
                let mut menu = menu::by_signature(&profile.dialog, &text)?;
                menu.detail +=
                    if menu.options.is_empty() { menu::size_warning(screen) } else { "" };
                Some(menu)
            };
            structure(screen.rows.len(), false).or_else(signature)
        };
        if let Some(mode) = find_mode(profile, screen, input.as_ref()) {
            let mode = ActiveMode { name: mode.name.clone(), messages: mode.messages };
            return Self { mode: Some(mode), ..Self::default() };
        }
        // A dialog's text field can look like the box, so also look for a dialog if the title says
        // that a person is needed.
        let menu = (calling || input.is_none()).then(dialog).flatten();
        let Some(FoundBox { input, top, bottom, may_be_cut }) = input.filter(|_| menu.is_none())
        else {
            return Self { menu, ..Self::default() };
        };
        // Short-lived notes appear right-aligned above the box. They count as part of the footer.
        let is_note = |row: &&Row| row.indent() > 6 && row.width() + 3 >= screen.width;
        let note = screen.rows[..top].last().filter(is_note);
        let footer = lines(screen.rows[bottom + 1..].iter().chain(note));
        let above = &screen.rows[..top - usize::from(note.is_some())];
        let unfocused = profile.dialog.menu.as_ref().map(|menu| &menu.unfocused);
        let menu = match unfocused.and_then(|hint| found(hint, &last_rows(above, 3)).map(drop)) {
            Some(()) => structure(above.len(), true),
            // With these styles a dialog takes the cursor, and the box would then not have been
            // found.
            None if matches!(profile.input, Input::Barred(_) | Input::Repeated(_)) => None,
            None => menu::by_signature(&profile.dialog, &last_rows(above, NEARBY_ROWS)),
        };
        let adjacent = lines(above.rsplit(Row::is_blank).next().unwrap_or_default());
        let completion = |text| captured(&profile.signs.completion, text).map(str::to_owned);
        let (signs, conversation) = (
            Self::from_signs(profile, &last_rows(above, NEARBY_ROWS), &footer),
            last_rows(above, above.len()),
        );
        let limited_in_turn = || {
            signs.working_footer.as_ref()?;
            LimitNotice::find(&profile.signs.limited_above, &None, &conversation)
        };
        Self {
            longer_inputs: Vec::from_iter(
                may_be_cut.then(|| InputBox { start_hidden: true, ..input.clone() }),
            ),
            input: Some(input),
            menu,
            completion: completion(&adjacent).or_else(|| completion(&footer)).or_else(|| {
                captured(&profile.signs.completion_above, &last_rows(above, BANNER_ROWS))
                    .map(str::to_owned)
            }),
            banner: LimitNotice::find(
                &profile.signs.limit_banner,
                &profile.signs.logout_banner,
                &last_rows(above, BANNER_ROWS),
            ),
            blocked_by_hook: found(&profile.signs.blocked_by_hook, &conversation).is_some(),
            failed_turn: found(&profile.signs.failed_turn, &conversation).is_some(),
            working_footer: signs.working_footer.clone().or_else(|| {
                captured(&profile.signs.working_border, &screen.rows[top].text).map(str::to_owned)
            }),
            limited: signs.limited.clone().or_else(limited_in_turn),
            ..signs
        }
    }

    fn with_plain_prompt(profile: &Profile, style: &Line, screen: &Screen) -> Self {
        let y = screen.cursor.1;
        let longer = (0..y).rev().filter_map(|first| line::from_row(style, screen, first));
        let nearby = last_rows(&screen.rows, NEARBY_ROWS);
        let up_to_cursor = last_rows(&screen.rows[..=y], NEARBY_ROWS);
        let signature = |text| menu::by_signature(&profile.dialog, text);
        let input = line::at_cursor(style, screen);
        let menu = signature(&up_to_cursor).or_else(|| signature(&nearby));
        // Text at the prompt may bring up a list of completions, which looks like a picker's list.
        let around = format!("{}\n{}", lines(screen.rows[..y].last()), lines(&screen.rows[y..]));
        if menu.is_none()
            && input.as_ref().is_some_and(|input| input.empty)
            && found(&style.picker, around.trim_end()).is_some()
        {
            let name = "a search field or a list to pick from".to_owned();
            return Self {
                mode: Some(ActiveMode { name, messages: ModeEffect::Wait }),
                ..Self::default()
            };
        }
        Self {
            input,
            longer_inputs: longer.chain(line::scrolled(style, screen)).collect(),
            menu,
            ..Self::from_signs(profile, &up_to_cursor, &lines(&screen.rows[y + 1..]))
        }
    }

    fn from_signs(profile: &Profile, above: &str, footer: &str) -> Self {
        let signs = &profile.signs;
        Self {
            working_above: found(&signs.working_above, above).map(str::to_owned),
            limited: LimitNotice::find(&signs.limited, &signs.logged_out, footer),
            working_footer: found(&signs.working_footer, footer).map(str::to_owned),
            subagent_name: captured(&signs.subagent_name, footer).map(str::to_owned),
            preparing: found(&signs.preparing, above).is_some(),
            starting: found(&signs.starting, footer).is_some(),
            unknown_command: captured(&signs.unknown_command, above).map(str::to_owned),
            escape_is_modal: found(&signs.escape_is_modal, footer).is_some()
                || signs.escape_is_armed.as_ref().is_some_and(|armed| !armed.is_match(footer)),
            ..Self::default()
        }
    }

    /// The result to use for a screen whose box sends its text to a subagent.
    pub fn of_subagent(name: &str) -> Self {
        let name = format!("the thread of its subagent {name}, and not in the main thread");
        Self { mode: Some(ActiveMode { name, messages: ModeEffect::Wait }), ..Self::default() }
    }

    /// Returns a dialog's focused text field as if the field were an input box.
    pub fn field(&self) -> Option<InputBox> {
        let Focus::Field(text) = &self.menu.as_ref()?.focus else {
            return None;
        };
        Some(InputBox {
            text: text.clone(),
            empty: text.is_empty(),
            rows: 1,
            ..InputBox::default()
        })
    }
}

/// Finds the profile's mode that matches the screen. If there is a box, only the box's hint and the
/// footer are searched, because the user and the model wrote the rest of the screen.
fn find_mode<'a>(
    profile: &'a Profile,
    screen: &Screen,
    input: Option<&FoundBox>,
) -> Option<&'a Mode> {
    let text = input.map_or_else(
        || screen.text(),
        |found| {
            let hint = (found.input.empty || found.input.may_be_suggestion)
                .then(|| &screen.rows[screen.cursor.1]);
            lines(hint.into_iter().chain(&screen.rows[found.bottom + 1..]))
        },
    );
    profile.modes.iter().find(|mode| mode.screen.is_match(text.trim_end()))
}

/// The last `count` rows that are not blank.
fn last_rows(rows: &[Row], count: usize) -> String {
    let filled: Vec<_> = rows.iter().filter(|row| !row.is_blank()).collect();
    lines(filled[filled.len().saturating_sub(count)..].to_vec())
}
