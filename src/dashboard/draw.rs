//! Draws the dashboard.

use ratatui::Frame;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::{Color, Style, Stylize};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, BorderType, Cell, Clear, Paragraph, Row, Table, TableState, Wrap};

use super::board::{Board, Focus, Mode};
use super::keys::HELP;
use crate::api::{RecentMessage, SessionInfo};
use crate::model::text::{age, printable};
use crate::model::{Dialog, Job, JobState, Outcome, Reason, SessionState, Turn};

/// In a terminal at least this wide, the preview is drawn beside the lists and not between them.
const WIDE: u16 = 140;
const KEYS: &str = "s send  a answer  c cancel  r resend  Enter attach  / filter  ? help  q quit";

/// Makes text from an agent or a user safe to draw on one row. All such text must pass through
/// here.
fn safe(text: &str) -> String {
    printable(text).replace(['\n', '\t'], " ")
}

pub fn draw(frame: &mut Frame, board: &Board, colour: bool) {
    let [body, footer] = Layout::vertical([Fill(1), Length(1)]).areas(frame.area());
    let (rows, jobs) =
        (board.sessions().len().clamp(1, 1_000) as u16 + 3, board.jobs().len().min(1_000) as u16);
    if body.width >= WIDE {
        let [left, right] = Layout::horizontal([Length(68), Fill(1)]).areas(body);
        let jobs = if jobs > 0 || board.focus == Focus::Jobs {
            (jobs + 2).clamp(3, left.height.max(12) / 4)
        } else {
            0
        };
        let [top, middle, bottom] =
            Layout::vertical([Length(rows.min(left.height / 2)), Fill(1), Length(jobs)])
                .areas(left);
        sessions(frame, top, board);
        messages(frame, middle, board);
        self::jobs(frame, bottom, board);
        preview(frame, right, board);
    } else {
        let [top, middle, bottom] = Layout::vertical([
            Length(rows.min(body.height / 3 + 1)),
            Fill(1),
            Length(body.height / 4),
        ])
        .areas(body);
        sessions(frame, top, board);
        preview(frame, middle, board);
        if board.focus == Focus::Jobs {
            self::jobs(frame, bottom, board)
        } else {
            messages(frame, bottom, board)
        }
    }
    let line = match (&board.mode, &board.error) {
        (Mode::Filtering, _) => Line::from(format!("/{}▏", safe(&board.filter))),
        (Mode::Confirming { question, .. }, _) => Line::from(format!("{question} (y/n)")).bold(),
        _ if !board.status_line.is_empty() => Line::from(safe(&board.status_line)).bold(),
        (_, Some(why)) => Line::from(format!("this view may be out of date: {}", safe(why))).red(),
        _ => Line::from(KEYS).dim(),
    };
    frame.render_widget(line, footer);
    match &board.mode {
        Mode::Help => window(
            frame,
            "Keys",
            HELP.iter()
                .map(|(key, what)| Line::from(vec![format!("{key:<9}").bold(), (*what).into()]))
                .collect(),
            "any key closes this",
        ),
        Mode::Writing { to, text } => window(
            frame,
            &format!("Message to {}", to.name),
            input(text),
            "Enter sends, Esc discards",
        ),
        Mode::Answering { to, dialog, option, text } => {
            let lines = [question(dialog, *option), text.as_deref().map(input).unwrap_or_default()]
                .concat();
            window(
                frame,
                &format!("{} is asking", to.name),
                lines,
                "a number or ↑ ↓ chooses, Enter answers, Esc closes",
            );
        }
        _ => {}
    }
    if !colour {
        frame
            .buffer_mut()
            .content
            .iter_mut()
            .for_each(|cell| _ = cell.set_fg(Color::Reset).set_bg(Color::Reset));
    }
}

fn frame_of(title: &str, focused: bool) -> Block<'static> {
    let block = Block::bordered().title(Span::from(format!(" {} ", safe(title))).bold().not_dim());
    if focused {
        block.border_type(BorderType::Thick).border_style(Style::new().cyan())
    } else {
        block.border_style(Style::new().dim())
    }
}

fn table<'a>(
    rows: Vec<Row<'a>>,
    widths: impl IntoIterator<Item = Constraint>,
    focused: bool,
) -> Table<'a> {
    let chosen = if focused { Style::new().reversed() } else { Style::new() };
    Table::new(rows, widths).row_highlight_style(chosen).highlight_symbol("> ")
}

fn sessions(frame: &mut Frame, area: Rect, board: &Board) {
    let (all, focused) = (board.sessions(), board.focus == Focus::Sessions);
    let row = |session: &&SessionInfo| {
        let colour = match session.state {
            _ if session.is_out_of_reach() => Color::Gray,
            _ if session.needs_person() => Color::Red,
            SessionState::Working | SessionState::Starting => Color::Yellow,
            SessionState::Idle => Color::Green,
            _ => Color::Gray,
        };
        let note = session
            .dialog
            .as_ref()
            .map(|dialog| dialog.question.clone())
            .or(session.reason.map(|reason| reason.describe().to_owned()));
        let note = session.staleness().or(note).unwrap_or_else(|| {
            session.folder.file_name().unwrap_or_default().to_string_lossy().into_owned()
        });
        let state = format!("{}{}", session.state, if session.needs_person() { "!" } else { "" });
        Row::new([
            safe(&session.shown_name()).into(),
            safe(&session.agent).into(),
            Cell::from(state).fg(colour),
            age(session.since).into(),
            session.queued.to_string().into(),
            safe(&note).into(),
        ])
    };
    let name = all
        .iter()
        .map(|session| session.shown_name().chars().count())
        .max()
        .unwrap_or(0)
        .clamp(4, 28) as u16;
    let waiting = all.iter().filter(|session| session.needs_person()).count();
    let title = match (&*board.filter, waiting) {
        ("", 0) => format!("Sessions: {}", all.len()),
        ("", _) => format!("Sessions: {}, {waiting} waiting for a person", all.len()),
        (filter, _) => format!("Sessions: {} that match {filter:?}", all.len()),
    };
    let table = table(
        all.iter().map(row).collect(),
        [Length(name), Length(8), Length(8), Length(4), Length(5), Fill(1)],
        focused,
    );
    let table = table
        .header(Row::new(["NAME", "AGENT", "STATE", "FOR", "QUEUE", ""]).dim())
        .block(frame_of(&title, focused));
    frame.render_stateful_widget(
        table,
        area,
        &mut TableState::new()
            .with_selected(all.iter().position(|session| Some(session.id) == board.selected)),
    );
}

fn messages(frame: &mut Frame, area: Rect, board: &Board) {
    let (all, focused) = (board.messages(), board.focus == Focus::Messages);
    let row = |RecentMessage { receipt, start }: &&RecentMessage| {
        let outcome = receipt.outcome();
        let colour = match outcome {
            Outcome::NotDelivered(_)
            | Outcome::Unconfirmed(_)
            | Outcome::Delivered(_, Some(Turn::Error)) => Color::Red,
            Outcome::Delivered(..) => Color::Green,
            Outcome::Cancelled => Color::Gray,
            Outcome::Pending(_) => Color::Yellow,
        };
        let detail = match outcome {
            Outcome::Delivered(_, Some(turn)) => turn.to_string(),
            Outcome::Delivered(proof, None) => proof.to_string(),
            _ => receipt.reason.as_ref().map(Reason::to_string).unwrap_or_default(),
        };
        Row::new([
            Cell::from(receipt.state.to_string()).fg(colour),
            detail.into(),
            age(receipt.created_at).into(),
            safe(start).into(),
        ])
    };
    let open = board.jobs().iter().filter(|job| !job.state.is_over()).count();
    let title = if open > 0 && frame.area().width < WIDE {
        format!("Messages (Tab: {open} open job(s))")
    } else {
        "Messages".to_owned()
    };
    let table =
        table(all.iter().map(row).collect(), [Length(9), Length(19), Length(4), Fill(1)], focused)
            .block(frame_of(&title, focused));
    frame.render_stateful_widget(
        table,
        area,
        &mut TableState::new().with_selected(
            all.iter().position(|recent| Some(&recent.receipt.id) == board.message.as_ref()),
        ),
    );
}

fn jobs(frame: &mut Frame, area: Rect, board: &Board) {
    let (all, focused) = (board.jobs(), board.focus == Focus::Jobs);
    let row = |job: &&Job| {
        let colour = match job.state {
            JobState::Error | JobState::Halted => Color::Red,
            JobState::Completed => Color::Green,
            JobState::Cancelled => Color::Gray,
            _ => Color::Yellow,
        };
        let note = [&job.detail, &job.asking, &job.report]
            .into_iter()
            .find_map(Option::as_deref)
            .unwrap_or_default();
        Row::new([
            job.id.to_string().into(),
            safe(&job.session).into(),
            Cell::from(job.state.to_string()).fg(colour),
            age(job.created_at).into(),
            safe(note).into(),
        ])
    };
    let table = table(
        all.iter().map(row).collect(),
        [Length(10), Length(12), Length(9), Length(4), Fill(1)],
        focused,
    )
    .block(frame_of("Jobs", focused));
    frame.render_stateful_widget(
        table,
        area,
        &mut TableState::new()
            .with_selected(all.iter().position(|job| Some(&job.id) == board.job.as_ref())),
    );
}

fn preview(frame: &mut Frame, area: Rect, board: &Board) {
    let Some(session) = board.session() else {
        let words = "No agent is running in tmux. Start one, or run `ackmux spawn`.";
        return frame.render_widget(
            Paragraph::new(if board.filter.is_empty() { words } else { "" })
                .block(frame_of("Screen", false)),
            area,
        );
    };
    let (lines, stale) =
        (board.screen(), session.staleness().map(|words| format!(": {words}")).unwrap_or_default());
    let shown = lines[lines.len().saturating_sub(area.height.saturating_sub(2).into())..].to_vec();
    frame.render_widget(
        Paragraph::new(shown).block(frame_of(
            &format!("{} in {}{stale}", session.shown_name(), session.pane),
            false,
        )),
        area,
    );
}

/// The last 600 bytes of the text being typed, followed by a cursor.
fn input(text: &str) -> Vec<Line<'static>> {
    let start = text.ceil_char_boundary(text.len().saturating_sub(600));
    format!("{}{}▏", if start > 0 { "…" } else { "" }, &text[start..])
        .split('\n')
        .map(|line| safe(line).into())
        .collect()
}

fn question(dialog: &Dialog, chosen: Option<usize>) -> Vec<Line<'static>> {
    let mut lines: Vec<Line> = dialog
        .detail
        .lines()
        .filter(|line| !line.trim().is_empty())
        .map(|line| safe(line.trim()).into())
        .collect();
    lines.extend(
        (!dialog.detail.contains(&dialog.question)).then(|| safe(&dialog.question).bold().into()),
    );
    lines.push(Line::default());
    lines.extend(dialog.options.iter().enumerate().map(|(at, option)| match chosen == Some(at) {
        true => Line::from(format!("> {}. {}", at + 1, safe(&option.label))).reversed(),
        false => Line::from(format!("  {}. {}", at + 1, safe(&option.label))),
    }));
    lines
}

/// Draws a pop-up window. If the terminal has too few rows for all of `lines`, the window shows the
/// last lines, and its title says how many are hidden.
fn window(frame: &mut Frame, title: &str, mut lines: Vec<Line<'static>>, keys: &str) {
    let (all, width) = (frame.area(), frame.area().width.min(90).saturating_sub(4).max(3));
    // Wrapping at words wastes some of each row.
    let rows = |lines: &[Line]| {
        lines
            .iter()
            .map(|line| {
                if line.width() <= usize::from(width - 2) {
                    1
                } else {
                    line.width().div_ceil(usize::from(width - 2)) + 1
                }
            })
            .sum::<usize>()
    };
    let mut title = title.to_owned();
    let room = usize::from(all.height.saturating_sub(2));
    if let Some(cut @ 1..) = (0..lines.len()).find(|cut| rows(&lines[*cut..]) <= room) {
        lines.drain(..cut);
        title += &format!(" ({cut} line(s) above do not fit)");
    }
    let area = all.centered(Length(width), Length(rows(&lines).min(room) as u16 + 2));
    frame.render_widget(Clear, area);
    frame.render_widget(
        Paragraph::new(lines)
            .wrap(Wrap { trim: false })
            .block(frame_of(&title, true).title_bottom(format!(" {keys} "))),
        area,
    );
}
