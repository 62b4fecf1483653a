//! Finding the input box. The search starts at the cursor, so a box that is found has the focus.

pub(super) mod barred;
pub(super) mod glyph;
pub(super) mod line;
pub(super) mod repeated;
pub(super) mod ruled;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct InputBox {
    /// The visible text, without suggestions. Wrapping makes the white space in this text
    /// unreliable.
    pub text: String,
    /// The box holds nothing at all. A box that holds only white space is not empty.
    pub empty: bool,
    pub rows: usize,
    /// The start of the text has scrolled out of sight.
    pub start_hidden: bool,
    /// How many rows have scrolled out of sight above, if the agent shows that number.
    pub hidden_rows: usize,
    /// A person has been editing: the box is in another mode, or the caret is not on the last row.
    /// A paste by ackmux causes neither.
    pub edited_by_person: bool,
    /// The text may be a suggestion and not a draft. A screen without colour does not show the
    /// difference.
    pub may_be_suggestion: bool,
}

/// An input box and its position on the screen.
pub(super) struct FoundBox {
    pub input: InputBox,
    /// The rows of the box's top and bottom borders.
    pub top: usize,
    pub bottom: usize,
    /// The box is tall enough to have scrolled, and the agent would show no sign of that.
    pub may_be_cut: bool,
}
