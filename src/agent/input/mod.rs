//! Finding the input box. The search starts at the cursor, so a box that is found has the focus.

pub(super) mod barred;
pub(super) mod glyph;
pub(super) mod line;
pub(super) mod ruled;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct InputBox {
    /// What shows in it, less suggestions. Wrapping makes its white space meaningless.
    pub text: String,
    /// False also where it holds only white space.
    pub empty: bool,
    pub rows: usize,
    /// The start of its text is out of sight.
    pub cut: bool,
    /// How many rows are out of sight, where the agent says so.
    pub above: usize,
    /// It is in another mode, or its caret is not on its last row: no paste of ours leaves it so.
    pub handled: bool,
    /// On a screen without colour, its text may as well be a suggestion.
    pub doubtful: bool,
}

/// A box, and where it stands.
pub(super) struct Found {
    pub input: InputBox,
    /// The rows that frame it.
    pub top: usize,
    pub bottom: usize,
    /// It is tall enough to have scrolled, and would not say so.
    pub may_be_cut: bool,
}
