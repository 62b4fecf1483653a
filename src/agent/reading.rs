//! A screen goes in, and what it says about the agent comes out.

use super::profile::{Input, Line, Ruled, found};
use super::screen::{Row, lines};
use super::{Focus, InputBox, Menu, Profile, Screen, input, menu};

/// How many rows of text before the input count as its surroundings.
const NEARBY: usize = 5;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Reading {
    /// The input box, where it is recognised and has the focus.
    pub input: Option<InputBox>,
    /// Without rules around it, a text of several rows could begin at any of these.
    pub longer_inputs: Vec<InputBox>,
    pub menu: Option<Menu>,
    /// The footer's words for a running turn.
    pub working_footer: Option<String>,
    /// A spinner above the box. A reply can hold the same, so a status file outranks it.
    pub working_above: Option<String>,
    pub limited: Option<String>,
    /// A list of completions would take the Enter.
    pub completes: bool,
    /// Escape would only change the editor's mode.
    pub escape_is_modal: bool,
}

impl Reading {
    pub fn of(profile: &Profile, screen: &Screen) -> Self {
        let mut reading = match &profile.input {
            Input::Ruled(style) => Self::ruled(profile, style, screen),
            Input::Line(style) => Self::line(profile, style, screen),
        };
        if let Some(menu) = &reading.menu {
            let labels = menu.options.iter().map(|option| &option.label);
            let mut texts = labels.chain([&menu.question]);
            let limited = texts.find_map(|text| found(&profile.signs.limited, text));
            reading.limited = limited.map(str::to_owned);
        }
        reading
    }

    fn ruled(profile: &Profile, style: &Ruled, screen: &Screen) -> Self {
        let structure = |end, unfocused| {
            menu::by_structure(profile.dialog.menu.as_ref()?, screen, end, unfocused)
        };
        let Some((input, top, bottom)) = input::ruled(style, screen) else {
            return Self { menu: structure(screen.rows.len(), false), ..Self::default() };
        };
        // Short-lived remarks stand right-aligned above the box, and belong to the footer.
        let is_remark = |row: &&Row| row.indent() > 6 && row.width() + 3 >= screen.width;
        let remark = screen.rows[..top].last().filter(is_remark);
        let footer = lines(screen.rows[bottom + 1..].iter().chain(remark));
        let above = &screen.rows[..top - usize::from(remark.is_some())];
        let unfocused = profile.dialog.menu.as_ref().map(|menu| &menu.unfocused);
        let menu = match unfocused.and_then(|hint| found(hint, &tail(above, 3)).map(drop)) {
            Some(()) => structure(above.len(), true),
            None => menu::by_signature(&profile.dialog, &tail(above, NEARBY)),
        };
        let adjacent = lines(above.rsplit(Row::is_blank).next().unwrap_or_default());
        let completes = [&adjacent, &footer]
            .iter()
            .any(|text| found(&profile.signs.completion, text).is_some());
        Self {
            input: Some(input),
            menu,
            completes,
            ..Self::signs(profile, &tail(above, NEARBY), &footer)
        }
    }

    fn line(profile: &Profile, style: &Line, screen: &Screen) -> Self {
        let y = screen.cursor.1;
        let longer = (0..y).rev().filter_map(|first| input::line(style, screen, first));
        let nearby = tail(&screen.rows, NEARBY);
        let up_to_cursor = tail(&screen.rows[..=y], NEARBY);
        let signature = |text| menu::by_signature(&profile.dialog, text);
        Self {
            input: input::at_cursor(style, screen),
            longer_inputs: longer.chain(input::scrolled_line(style, screen)).collect(),
            menu: signature(&up_to_cursor).or_else(|| signature(&nearby)),
            ..Self::signs(profile, &up_to_cursor, &lines(&screen.rows[y + 1..]))
        }
    }

    fn signs(profile: &Profile, above: &str, footer: &str) -> Self {
        let signs = &profile.signs;
        Self {
            working_footer: found(&signs.working_footer, footer).map(str::to_owned),
            working_above: found(&signs.working_above, above).map(str::to_owned),
            limited: found(&signs.limited, footer).map(str::to_owned),
            escape_is_modal: found(&signs.escape_is_modal, footer).is_some(),
            ..Self::default()
        }
    }

    /// A dialog's text field, read like an input box.
    pub fn field(&self) -> Option<InputBox> {
        let menu = self.menu.as_ref()?;
        let Focus::Field(text) = &menu.focus else {
            return None;
        };
        let empty = menu.options[menu.selected()?].free_text;
        Some(InputBox { text: text.clone(), empty, rows: 1, ..InputBox::default() })
    }
}

/// The last `count` rows that are not blank.
fn tail(rows: &[Row], count: usize) -> String {
    let filled: Vec<_> = rows.iter().filter(|row| !row.is_blank()).collect();
    lines(filled[filled.len().saturating_sub(count)..].to_vec())
}
