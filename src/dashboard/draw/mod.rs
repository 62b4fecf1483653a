//! Draws the dashboard.

mod lists;
mod windows;

use ratatui::Frame;
use ratatui::layout::Constraint::{Fill, Length, Percentage};
use ratatui::layout::{Layout, Rect};
use ratatui::style::{Color, Style, Stylize};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, BorderType, Paragraph};

use super::board::{Board, Drawn, Focus, Mode};
use super::detail::View;
use crate::model::text::printable;

/// In a terminal at least this wide, the selected session is drawn beside the lists, not between them.
const WIDE: u16 = 140;
const KEYS: &str = "Enter attach  s send  a answer  l log  d diff  n new  x stop  ? help  q quit";
const MORE_KEYS: &str = "  f next  Space mark  i interrupt  R resume  m merge  / filter";

/// Makes text from an agent or a user safe to draw on one row. All such text must pass through
/// here.
fn safe(text: &str) -> String {
    printable(text).replace(['\n', '\t'], " ")
}

pub fn draw(frame: &mut Frame, board: &mut Board, colour: bool) {
    let [body, bottom] = Layout::vertical([Fill(1), Length(1)]).areas(frame.area());
    let [sessions, messages, jobs, detail] =
        if body.width >= WIDE { wide_layout(body, board) } else { narrow_layout(body, board) };
    let lists = vec![
        lists::sessions(frame, sessions, board),
        lists::messages(frame, messages, board),
        lists::jobs(frame, jobs, board),
    ];
    board.drawn = Drawn { lists, tabs: self::detail(frame, detail, board) };
    bottom_line(frame, bottom, board);
    windows::draw(frame, &board.mode);
    if !colour {
        frame
            .buffer_mut()
            .content
            .iter_mut()
            .for_each(|cell| _ = cell.set_fg(Color::Reset).set_bg(Color::Reset));
    }
}

/// How many rows the list of sessions needs, with its frame and header.
fn session_rows(board: &Board) -> u16 {
    board.sessions().len().clamp(1, 1_000) as u16 + 3
}

/// Returns the areas of the sessions, the messages, the jobs and the selected session.
fn wide_layout(body: Rect, board: &Board) -> [Rect; 4] {
    let [left, detail] = Layout::horizontal([Percentage(50), Fill(1)]).areas(body);
    let jobs = match board.jobs().len().min(1_000) as u16 {
        0 if board.focus != Focus::Jobs => 0,
        jobs => (jobs + 2).clamp(3, left.height.max(12) / 4),
    };
    let rows = [Length(session_rows(board).min(left.height * 2 / 3)), Fill(1), Length(jobs)];
    let [sessions, messages, jobs] = Layout::vertical(rows).areas(left);
    [sessions, messages, jobs, detail]
}

/// As [`wide_layout`]. The messages and the jobs share one area, which is left out when the room is
/// needed for a conversation, a diff or many sessions.
fn narrow_layout(body: Rect, board: &Board) -> [Rect; 4] {
    let most = if board.view == View::Screen { body.height * 3 / 5 } else { body.height / 3 + 1 };
    let rows = session_rows(board).min(most);
    let is_short_of_room = board.view != View::Screen || body.height - rows < 14;
    let list = if is_short_of_room && board.focus == Focus::Sessions { 0 } else { body.height / 4 };
    let [sessions, detail, list] =
        Layout::vertical([Length(rows), Fill(1), Length(list)]).areas(body);
    match board.focus {
        Focus::Jobs => [sessions, Rect::ZERO, list, detail],
        _ => [sessions, list, Rect::ZERO, detail],
    }
}

fn bottom_line(frame: &mut Frame, area: Rect, board: &Board) {
    let line = match (&board.mode, &board.error) {
        (Mode::Filtering(editor), _) => {
            let [slash, text] = Layout::horizontal([Length(1), Fill(1)]).areas(area);
            frame.render_widget("/", slash);
            return frame.render_widget(&*editor.area, text);
        }
        _ if !board.status_line.is_empty() => Line::from(safe(&board.status_line)).bold(),
        (_, Some(why)) => Line::from(format!("this view may be out of date: {}", safe(why))).red(),
        _ if area.width >= WIDE => Line::from(format!("{KEYS}{MORE_KEYS}")).dim(),
        _ => Line::from(KEYS).dim(),
    };
    frame.render_widget(line, area);
}

fn frame_of(title: &str, focused: bool) -> Block<'static> {
    let block = Block::bordered().title(Span::from(format!(" {} ", safe(title))).bold().not_dim());
    if focused {
        block.border_type(BorderType::Thick).border_style(Style::new().cyan())
    } else {
        block.border_style(Style::new().dim())
    }
}

/// Draws the selected session, and returns where the names of its views are.
fn detail(frame: &mut Frame, area: Rect, board: &mut Board) -> Vec<(View, Rect)> {
    let Some(session) = board.session() else {
        let words = "No agent is running in tmux. Press n to start one.";
        let words = Paragraph::new(if board.filter.is_empty() { words } else { "" });
        frame.render_widget(words.block(frame_of("Screen", false)), area);
        return Vec::new();
    };
    let stale = session.staleness().map(|words| format!(": {words}")).unwrap_or_default();
    let mut block =
        frame_of(&format!("{} in {}{stale}", session.shown_name(), session.pane), false);
    let inner = block.inner(area);
    let rows = match (board.view, &board.detail.screen) {
        (View::Screen, lines) => lines[lines.len().saturating_sub(inner.height.into())..].to_vec(),
        _ => board.detail.pager.shown_rows(inner.width, inner.height).to_vec(),
    };
    if let below @ 1.. = board.detail.pager.rows_below() {
        block =
            block.title_bottom(Line::from(format!(" {below} more row(s): PgDn ")).right_aligned());
    }
    frame.render_widget(Paragraph::new(rows).block(block), area);

    let tabs =
        [View::Screen, View::Conversation, View::Diff].map(|view| (view, format!(" {view} ")));
    let widths = tabs.iter().map(|(_, name)| Length(name.len() as u16));
    let top = Rect { y: area.y, height: area.height.min(1), ..inner };
    let places = Layout::horizontal([Fill(1)].into_iter().chain(widths)).split(top);
    let draw_tab = |((view, name), place): ((View, String), &Rect)| {
        let style = if view == board.view { Style::reset().reversed() } else { Style::reset() };
        frame.render_widget(Span::styled(name, style), *place);
        (view, *place)
    };
    tabs.into_iter().zip(&places[1..]).map(draw_tab).collect()
}
