//! Draws the lists of sessions, messages and jobs.

use ratatui::Frame;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Constraint, Rect};
use ratatui::style::{Color, Style, Stylize};
use ratatui::text::Line;
use ratatui::widgets::{Block, Cell, Row, Table, TableState};

use super::{WIDE, frame_of, safe};
use crate::api::{RecentMessage, SessionInfo, account_limits};
use crate::dashboard::board::{Board, DrawnList, Focus};
use crate::model::text::age;
use crate::model::{Job, JobState, Outcome, Reason, SessionState, Turn, Usage};

/// Draws a list in `block`, and returns where its rows are.
fn draw_list(
    frame: &mut Frame,
    area: Rect,
    kind: Focus,
    block: Block,
    table: Table,
    selected: Option<usize>,
) -> DrawnList {
    let (mut rows, mut state) = (block.inner(area), TableState::new().with_selected(selected));
    frame.render_stateful_widget(table.block(block), area, &mut state);
    // Only the sessions have a header.
    let header = u16::from(kind == Focus::Sessions).min(rows.height);
    (rows.y, rows.height) = (rows.y + header, rows.height - header);
    DrawnList { kind, area: rows, first_row: state.offset() }
}

fn table<'a>(
    rows: Vec<Row<'a>>,
    widths: impl IntoIterator<Item = Constraint>,
    focused: bool,
) -> Table<'a> {
    let chosen = if focused { Style::new().reversed() } else { Style::new() };
    Table::new(rows, widths).row_highlight_style(chosen).highlight_symbol("> ")
}

pub fn sessions(frame: &mut Frame, area: Rect, board: &Board) -> DrawnList {
    let (all, focused) = (board.sessions(), board.focus == Focus::Sessions);
    let header = ["  NAME", "AGENT", "STATE", "FOR", "QUEUE", "COST", "CTX", ""];
    let rows: Vec<_> = all.iter().map(|session| session_cells(session, board)).collect();
    // A column that is empty in every row leaves its room to the last column.
    let width = |column: usize| match rows.iter().map(|cells| cells[column].width()).max() {
        _ if column + 1 == header.len() => Some(Fill(1)),
        None | Some(0) => None,
        Some(widest) => Some(Length(widest.clamp(header[column].len(), 30) as u16)),
    };
    let (columns, widths): (Vec<_>, Vec<_>) =
        (0..header.len()).filter_map(|column| Some((column, width(column)?))).unzip();
    let row =
        |cells: &[Line<'static>; 8]| Row::new(columns.iter().map(|&column| cells[column].clone()));
    let table = table(rows.iter().map(row).collect(), widths, focused)
        .highlight_symbol("")
        .column_spacing(if area.width < 90 { 1 } else { 2 })
        .header(Row::new(columns.iter().map(|&column| header[column])).dim());
    let limits = account_limits(all.iter().copied()).into_iter();
    let block = limits.fold(frame_of(&sessions_title(&all, board), focused), |block, limits| {
        block.title_bottom(Line::from(format!(" {} ", safe(&limits))).reset().right_aligned())
    });
    let selected = all.iter().position(|session| Some(session.id) == board.selected);
    draw_list(frame, area, Focus::Sessions, block, table, selected)
}

fn sessions_title(all: &[&SessionInfo], board: &Board) -> String {
    let count = |is_counted: &dyn Fn(&SessionInfo) -> bool, words: &str| {
        let count = all.iter().filter(|session| is_counted(session)).count();
        (count > 0).then(|| format!("{count} {words}"))
    };
    let usage: Usage = all.iter().filter_map(|session| Some(&session.usage.as_ref()?.usage)).sum();
    let parts = [
        Some(match &*board.filter {
            "" => all.len().to_string(),
            filter => format!("{} that match {filter:?}", all.len()),
        }),
        count(&SessionInfo::needs_person, "waiting for a person"),
        count(&|session| session.unread, "finished"),
        count(&|session| board.marked.contains(&session.id), "marked"),
        (usage.tokens.total() > 0).then(|| usage.short_cost()),
    ];
    format!("Sessions: {}", Vec::from_iter(parts.into_iter().flatten()).join(", "))
}

fn session_cells(session: &SessionInfo, board: &Board) -> [Line<'static>; 8] {
    let word = session.state.to_string();
    let state = match session.state {
        _ if session.is_out_of_reach() => word.gray(),
        _ if session.needs_person() => format!("{word}!").red(),
        _ if session.unread => "finished".cyan().bold(),
        SessionState::Working | SessionState::Starting => word.yellow(),
        SessionState::Idle => word.green(),
        _ => word.gray(),
    };
    let merging =
        board.open_merge(session).filter(|_| !session.needs_person()).map(|merge| merge.headline());
    let note = session.staleness().or(merging).or(session.note()).unwrap_or_else(|| {
        session.folder.file_name().unwrap_or_default().to_string_lossy().into_owned()
    });
    let cursor = if board.selected == Some(session.id) { '>' } else { ' ' };
    let mark = if board.marked.contains(&session.id) { '*' } else { ' ' };
    let usage = session.usage.as_ref();
    [
        format!("{cursor}{mark}{}", safe(&session.shown_name())).into(),
        safe(&session.agent).into(),
        state.into(),
        age(session.last_change()).into(),
        if session.queued > 0 { session.queued.to_string().into() } else { Line::default() },
        usage.map(|usage| usage.usage.short_cost()).unwrap_or_default().into(),
        usage.map(|usage| usage.short_context()).unwrap_or_default().into(),
        safe(&note).into(),
    ]
}

pub fn messages(frame: &mut Frame, area: Rect, board: &Board) -> DrawnList {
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
        table(all.iter().map(row).collect(), [Length(9), Length(19), Length(4), Fill(1)], focused);
    let selected = all.iter().position(|recent| Some(&recent.receipt.id) == board.message.as_ref());
    draw_list(frame, area, Focus::Messages, frame_of(&title, focused), table, selected)
}

pub fn jobs(frame: &mut Frame, area: Rect, board: &Board) -> DrawnList {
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
    );
    let selected = all.iter().position(|job| Some(&job.id) == board.job.as_ref());
    draw_list(frame, area, Focus::Jobs, frame_of("Jobs", focused), table, selected)
}
