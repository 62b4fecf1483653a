//! A screen goes in, and what it says about the agent comes out.

use super::input::{Found, barred, glyph, line, ruled};
use super::profile::{Input, Line, Mode, ModeEffect, Pattern, captured, found};
use super::screen::{Row, lines};
use super::{Focus, InputBox, Menu, Profile, Screen, menu};
use crate::model::LimitCause;

/// How many rows of text before the input count as its surroundings.
const NEARBY: usize = 5;
/// And how many a banner takes, with what the agent adds under it.
const BANNER: usize = 12;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct ParsedScreen {
    /// The input box, where it is recognised and has the focus.
    pub input: Option<InputBox>,
    /// Other readings of it, for where the screen does not show at which row the text begins.
    pub longer_inputs: Vec<InputBox>,
    pub menu: Option<Menu>,
    /// The agent is in a view that takes no messages. Its box and its menus are then not read.
    pub mode: Option<ActiveMode>,
    /// A word in the footer that may name a subagent, to which the box would then send its text.
    pub subagent_name: Option<String>,
    /// The footer's or the title's words for a running turn.
    pub working_footer: Option<String>,
    /// A spinner above the box. A reply can hold the same, so a status file outranks it.
    pub working_above: Option<String>,
    /// What the footer or a dialog says of a limit, for as long as it holds.
    pub limited: Option<LimitNotice>,
    /// The same as the last thing in the conversation, where it stays once it is over.
    pub banner: Option<LimitNotice>,
    /// The agent has taken a prompt, and runs a hook or a compaction before the model gets it.
    pub preparing: bool,
    /// The last thing in the conversation says that a hook has blocked a prompt.
    pub blocked_by_hook: bool,
    /// The title says that no turn is running.
    pub at_rest: bool,
    /// The title says that a person is needed.
    pub calling: bool,
    /// The box is drawn, but the agent is not up yet.
    pub starting: bool,
    /// The entry in a list of completions that would take the Enter.
    pub completion: Option<String>,
    /// The command of which the agent has just said that it has none.
    pub unknown_command: Option<String>,
    /// Escape would only change the editor's mode, or arm the next Escape.
    pub escape_is_modal: bool,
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
        let sign =
            |pattern, cause| Some(Self { cause, words: found(pattern, text)?.trim().to_owned() });
        sign(logged_out, LimitCause::LoggedOut).or_else(|| sign(usage, LimitCause::Usage))
    }
}

impl ParsedScreen {
    pub fn of(profile: &Profile, screen: &Screen) -> Self {
        let columns = profile.sidebar.map(|bar| screen.columns(bar)).unwrap_or_default();
        if columns.is_empty() {
            return Self::of_column(profile, screen);
        } else if let Some(focused) = columns.iter().find(|column| column.cursor_shown) {
            return Self::of_column(profile, focused);
        }
        // With the cursor hidden, the keys go to a mode, or else to a dialog if there is only one.
        let readings: Vec<_> =
            columns.iter().map(|column| Self::of_column(profile, column)).collect();
        let dialogs: Vec<_> = readings.iter().filter(|reading| reading.menu.is_some()).collect();
        match (readings.iter().find(|reading| reading.mode.is_some()), &dialogs[..]) {
            (Some(focused), _) | (None, &[focused]) => focused.clone(),
            _ => Self { menu: None, limited: None, ..readings[0].clone() },
        }
    }

    fn of_column(profile: &Profile, screen: &Screen) -> Self {
        let (signs, title) = (&profile.signs, &screen.title);
        let calling = found(&signs.blocked_title, title).is_some();
        let boxed = |found| Self::boxed(profile, screen, found, calling);
        let mut reading = match &profile.input {
            Input::Ruled(style) => boxed(ruled::find(style, screen)),
            Input::Glyph(style) => boxed(glyph::find(style, screen)),
            Input::Barred(style) => boxed(barred::find(style, screen)),
            Input::Line(style) => Self::line(profile, style, screen),
        };
        reading.calling = calling;
        reading.at_rest = found(&signs.idle_title, title).is_some();
        let working = || found(&signs.working_title, title).map(str::to_owned);
        reading.working_footer = reading.working_footer.or_else(working);
        // The model's own questions have a free-text option, and may be about a limit.
        let is_built_in = |menu: &&Menu| !menu.options.iter().any(|option| option.free_text);
        if let Some(menu) = reading.menu.as_ref().filter(is_built_in) {
            let labels = menu.options.iter().map(|option| &option.label);
            let mut texts = labels.chain([&menu.question]);
            reading.limited =
                texts.find_map(|text| LimitNotice::find(&signs.limited, &signs.logged_out, text));
        }
        reading
    }

    fn boxed(profile: &Profile, screen: &Screen, input: Option<Found>, calling: bool) -> Self {
        let structure = |end, unfocused| {
            menu::by_structure(profile.dialog.menu.as_ref()?, screen, end, unfocused)
        };
        let dialog = || {
            let signature = || {
                let mut menu = menu::by_signature(&profile.dialog, &screen.text())?;
                menu.detail +=
                    if menu.options.is_empty() { menu::size_warning(screen) } else { "" };
                Some(menu)
            };
            structure(screen.rows.len(), false).or_else(signature)
        };
        if let Some(mode) = mode(profile, screen, input.as_ref()) {
            let mode = ActiveMode { name: mode.name.clone(), messages: mode.messages };
            return Self { mode: Some(mode), ..Self::default() };
        }
        // A dialog's text field can pass for the box.
        let menu = (calling || input.is_none()).then(dialog).flatten();
        let Some(Found { input, top, bottom, may_be_cut }) = input.filter(|_| menu.is_none())
        else {
            return Self { menu, ..Self::default() };
        };
        // Short-lived remarks stand right-aligned above the box, and belong to the footer.
        let is_remark = |row: &&Row| row.indent() > 6 && row.width() + 3 >= screen.width;
        let remark = screen.rows[..top].last().filter(is_remark);
        let footer = lines(screen.rows[bottom + 1..].iter().chain(remark));
        let above = &screen.rows[..top - usize::from(remark.is_some())];
        let unfocused = profile.dialog.menu.as_ref().map(|menu| &menu.unfocused);
        let menu = match unfocused.and_then(|hint| found(hint, &tail(above, 3)).map(drop)) {
            Some(()) => structure(above.len(), true),
            // A window over such a box would have taken the cursor.
            None if matches!(profile.input, Input::Barred(_)) => None,
            None => menu::by_signature(&profile.dialog, &tail(above, NEARBY)),
        };
        let adjacent = lines(above.rsplit(Row::is_blank).next().unwrap_or_default());
        let completion = |text| captured(&profile.signs.completion, text).map(str::to_owned);
        let (signs, conversation) =
            (Self::signs(profile, &tail(above, NEARBY), &footer), tail(above, above.len()));
        let limited_in_turn = || {
            signs.working_footer.as_ref()?;
            LimitNotice::find(&profile.signs.limited_above, &None, &conversation)
        };
        Self {
            longer_inputs: Vec::from_iter(
                may_be_cut.then(|| InputBox { cut: true, ..input.clone() }),
            ),
            input: Some(input),
            menu,
            completion: completion(&adjacent).or_else(|| completion(&footer)),
            banner: LimitNotice::find(
                &profile.signs.limit_banner,
                &profile.signs.logout_banner,
                &tail(above, BANNER),
            ),
            blocked_by_hook: found(&profile.signs.blocked_by_hook, &conversation).is_some(),
            limited: signs.limited.clone().or_else(limited_in_turn),
            ..signs
        }
    }

    fn line(profile: &Profile, style: &Line, screen: &Screen) -> Self {
        let y = screen.cursor.1;
        let longer = (0..y).rev().filter_map(|first| line::from_row(style, screen, first));
        let nearby = tail(&screen.rows, NEARBY);
        let up_to_cursor = tail(&screen.rows[..=y], NEARBY);
        let signature = |text| menu::by_signature(&profile.dialog, text);
        Self {
            input: line::at_cursor(style, screen),
            longer_inputs: longer.chain(line::scrolled(style, screen)).collect(),
            menu: signature(&up_to_cursor).or_else(|| signature(&nearby)),
            ..Self::signs(profile, &up_to_cursor, &lines(&screen.rows[y + 1..]))
        }
    }

    fn signs(profile: &Profile, above: &str, footer: &str) -> Self {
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

    /// The reading of a screen whose box leads to a subagent.
    pub fn of_subagent(name: &str) -> Self {
        let name = format!("the thread of its subagent {name}, and not in the main thread");
        Self { mode: Some(ActiveMode { name, messages: ModeEffect::Wait }), ..Self::default() }
    }

    /// A dialog's text field, read like an input box.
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

/// Where there is a box, only its hint and its footer are searched, since the rest is the user's and
/// the model's words.
fn mode<'a>(profile: &'a Profile, screen: &Screen, input: Option<&Found>) -> Option<&'a Mode> {
    let text = input.map_or_else(
        || screen.text(),
        |found| {
            let hint =
                (found.input.empty || found.input.doubtful).then(|| &screen.rows[screen.cursor.1]);
            lines(hint.into_iter().chain(&screen.rows[found.bottom + 1..]))
        },
    );
    profile.modes.iter().find(|mode| mode.screen.is_match(text.trim_end()))
}

/// The last `count` rows that are not blank.
fn tail(rows: &[Row], count: usize) -> String {
    let filled: Vec<_> = rows.iter().filter(|row| !row.is_blank()).collect();
    lines(filled[filled.len().saturating_sub(count)..].to_vec())
}
