//! What the dashboard shows of the selected session: its screen, its conversation or its diff.

use ratatui::style::Style;
use ratatui::text::Line;

use super::actions::Action;
use super::pager::{Pager, Paragraph};
use crate::markup::screen_lines;
use crate::model::{Diff, LogPage, SessionId, Skipped};

/// What is shown of the selected session.
#[derive(Clone, Copy, Default, PartialEq, strum::Display)]
pub enum View {
    #[default]
    Screen,
    Conversation,
    Diff,
}

pub type Shown = Option<(SessionId, View)>;

pub enum Content {
    Screen(String),
    /// The last entries of a conversation, in place of whatever is shown.
    Conversation(LogPage),
    MoreEntries(LogPage),
    Diff(Box<Diff>),
    /// Why there is nothing to show.
    Unavailable(String),
}

/// The content of the selected session's view.
#[derive(Default)]
pub struct Detail {
    pub of: Shown,
    pub screen: Vec<Line<'static>>,
    pub pager: Pager,
    earlier: Earlier,
}

/// The part of a conversation before the entries that are loaded, by its cursor.
#[derive(Default, PartialEq)]
enum Earlier {
    #[default]
    None,
    NotLoaded(String),
    Loading(String),
}

impl Detail {
    pub fn new(of: Shown) -> Self {
        Self { of, ..Self::default() }
    }

    pub fn apply(&mut self, content: Content) {
        match content {
            Content::Screen(capture) => self.screen = screen_lines(&capture),
            Content::Conversation(page) => {
                self.pager = Pager::default();
                self.pager.append(paragraphs(&page));
                self.earlier = page.earlier.map_or(Earlier::None, Earlier::NotLoaded);
            }
            Content::MoreEntries(page) => self.pager.append(paragraphs(&page)),
            Content::Diff(diff) => self.pager = Pager::from_top(Paragraph::of_diff(&diff)),
            Content::Unavailable(why) => {
                self.pager = Pager::from_top(vec![Paragraph::plain(&why, Style::new().dim())]);
                self.earlier = Earlier::None;
            }
        }
    }

    /// Asks for more of the conversation, once its first loaded row is on the screen.
    pub fn load_earlier(&mut self) -> Option<Action> {
        let (Some((session, _)), Earlier::NotLoaded(cursor), true) =
            (self.of, &self.earlier, self.pager.is_at_top())
        else {
            return None;
        };
        let action = Action::LoadEarlier(session, cursor.clone());
        self.earlier = Earlier::Loading(cursor.clone());
        Some(action)
    }

    pub fn add_earlier(&mut self, cursor: String, page: LogPage) {
        if self.earlier == Earlier::Loading(cursor) {
            self.pager.prepend(paragraphs(&page));
            self.earlier = page.earlier.map_or(Earlier::None, Earlier::NotLoaded);
        }
    }
}

fn paragraphs(page: &LogPage) -> Vec<Paragraph> {
    // An unfinished line is shown once the agent has finished it.
    let skipped = Skipped { unfinished: 0, ..page.skipped }.summary();
    let skipped = skipped.map(|summary| Paragraph::plain(&summary, Style::new().yellow()));
    skipped.into_iter().chain(page.entries.iter().flat_map(Paragraph::of_entry)).collect()
}
