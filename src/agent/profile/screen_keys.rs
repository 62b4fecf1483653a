//! The tables of a profile that describe the agent's screen: its input box, the signs of its state,
//! and its dialogs.

use serde::Deserialize;

use super::Pattern;

#[derive(Debug, Deserialize)]
#[serde(tag = "style", rename_all = "snake_case")]
pub enum Input {
    Ruled(Box<Ruled>),
    Glyph(Box<Glyph>),
    Barred(Barred),
    Repeated(Repeated),
    Line(Line),
}

/// A box between two horizontal rules.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Ruled {
    pub rule: Pattern,
    /// The character of a border beside each row of the box, which is no part of the text.
    pub side: Option<char>,
    pub glyph: String,
    /// Further glyphs of a box that takes prompts.
    #[serde(default)]
    pub glyph_variants: Vec<String>,
    #[serde(default)]
    pub other_glyphs: Vec<String>,
    pub more_above: Option<Pattern>,
    pub more_below: Option<Pattern>,
    pub scrolls_at: Option<usize>,
    pub scrolls_at_half_less: Option<usize>,
    /// While its terminal lacks the focus, the agent hides the cursor and moves it off the caret.
    #[serde(default)]
    pub hides_cursor_unfocused: bool,
    pub elsewhere: Option<Pattern>,
    pub hint: Option<Pattern>,
    pub hint_after: Option<Pattern>,
    pub plain_hints: Option<Pattern>,
    /// For an agent whose hints are not dim: matches words in the footer that have the hints' colour.
    pub hint_colour_of: Option<Pattern>,
    /// Matches the rows from the one above the box to the lower rule, if they belong to a dialog.
    pub in_dialog: Option<Pattern>,
}

/// A glyph with indented text beside it.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Glyph {
    pub margin: usize,
    pub glyph: Pattern,
    pub other_glyph: Option<Pattern>,
    pub hint: Option<Pattern>,
    pub shows_cursor: bool,
    pub unfocused_under: Option<Pattern>,
    pub more_above: Option<Pattern>,
    pub more_below: Option<Pattern>,
    pub scrolls_at: Option<usize>,
}

/// A box with a bar down its left side.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Barred {
    pub bar: char,
    pub base: Pattern,
    pub caption: Pattern,
    pub other_caption: Option<Pattern>,
    pub hint: Option<Pattern>,
    pub scrolls_at: usize,
}

/// Rows that each start with the same prompt.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Repeated {
    pub prompt: Pattern,
}

/// A prompt on the cursor's line.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Line {
    pub prompt: Pattern,
    pub continuation: Option<Pattern>,
    /// Matches the rows from the one above the cursor down, if the prompt is a search field or a
    /// list's filter.
    pub picker: Option<Pattern>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Signs {
    pub working_footer: Option<Pattern>,
    pub working_above: Option<Pattern>,
    pub working_border: Option<Pattern>,
    pub working_title: Option<Pattern>,
    pub idle_title: Option<Pattern>,
    pub blocked_title: Option<Pattern>,
    pub starting: Option<Pattern>,
    pub limited: Option<Pattern>,
    pub limited_above: Option<Pattern>,
    pub logged_out: Option<Pattern>,
    pub limit_banner: Option<Pattern>,
    pub logout_banner: Option<Pattern>,
    pub preparing: Option<Pattern>,
    pub blocked_by_hook: Option<Pattern>,
    pub failed_turn: Option<Pattern>,
    pub subagent_name: Option<Pattern>,
    pub fresh: Option<Pattern>,
    pub completion: Option<Pattern>,
    pub completion_above: Option<Pattern>,
    pub unknown_command: Option<Pattern>,
    pub escape_is_modal: Option<Pattern>,
    pub escape_is_armed: Option<Pattern>,
    pub fading_row: Option<Pattern>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Dialogs {
    pub signatures: Vec<Pattern>,
    pub keyed_option: Option<Pattern>,
    /// The keys that pick a keyed option, in which `{key}` stands for the option's own key.
    pub pick_keys: Option<String>,
    pub menu: Option<MenuStyle>,
    /// Matches the label that approves a request this once, and nothing more.
    pub yes: Option<Pattern>,
    /// Matches the label that refuses a request.
    pub no: Option<Pattern>,
    /// Matches a question whose answer the agent remembers, whatever the label says.
    pub remembered: Option<Pattern>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct MenuStyle {
    pub frame: Frame,
    /// Tried in order for a dialog that does not have `frame`.
    #[serde(default)]
    pub other_frames: Vec<Frame>,
    pub divider: Pattern,
    pub pointer: String,
    pub hint: Pattern,
    pub more: Option<Pattern>,
    pub unfocused: Option<Pattern>,
    pub free_text: Option<Pattern>,
    /// For an agent that shows no cursor in a text field: group 1 is the field's text.
    pub field: Option<Pattern>,
    pub button: Option<Pattern>,
    pub shortcut: Option<Pattern>,
    pub sole_option: Option<Pattern>,
    pub option_note: Option<Pattern>,
    pub incomplete: Option<Pattern>,
}

/// How a dialog is separated from the conversation.
#[derive(Debug, Deserialize)]
#[serde(tag = "style", rename_all = "snake_case", deny_unknown_fields)]
pub enum Frame {
    /// A rule above the dialog.
    Ruled { edge: Pattern },
    /// Two blank rows above the dialog. `history` matches the first row of a block that belongs to
    /// the conversation.
    Spaced { history: Pattern },
    /// A rule above the dialog, and a rule under it that only the footer follows.
    Enclosed { edge: Pattern },
    /// A border around the dialog.
    Boxed {},
    /// A bar down the dialog's left side. A highlight marks the selected option.
    Barred { bar: char, after_buttons: Pattern },
}
