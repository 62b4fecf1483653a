//! Draws the windows that open over the dashboard.

use ratatui::Frame;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::style::{Style, Stylize};
use ratatui::text::Line;
use ratatui::widgets::{Clear, Paragraph};

use super::{frame_of, safe};
use crate::dashboard::board::Mode;
use crate::dashboard::commands::HELP;
use crate::dashboard::editor::SessionForm;
use crate::model::Dialog;

const WIDEST: u16 = 96;
const EDITOR_ROWS: u16 = 8;

type Styled = (String, Style);

pub fn draw(frame: &mut Frame, mode: &Mode) {
    let plain = |text: &str| (text.to_owned(), Style::new());
    match mode {
        Mode::Browsing | Mode::Filtering(_) => {}
        Mode::Help => {
            let lines = HELP.map(|(key, what)| plain(&format!("{key:<11}{what}")));
            window(frame, "Keys", &lines, 0, "any key closes this");
        }
        Mode::Report(lines) => {
            let lines: Vec<_> = lines.iter().map(|line| plain(line)).collect();
            window(frame, "Not done", &lines, 0, "Esc or Enter closes this");
        }
        Mode::Confirming { question, effect, .. } => {
            let lines = [(question.clone(), Style::new().bold()), plain(effect)];
            window(frame, "Are you sure?", &lines, 0, "y goes ahead, any other key does not");
        }
        Mode::Writing { to, editor } => {
            let names: Vec<_> = to.iter().map(|session| session.shown_name()).collect();
            let (title, lines) = match &names[..] {
                [name] => (format!("Message to {name}"), Vec::new()),
                _ => (
                    format!("Message to {} sessions", names.len()),
                    vec![(names.join(", "), Style::new().dim())],
                ),
            };
            let keys = "Enter sends, Alt-Enter makes a new line, Esc discards";
            let area = window(frame, &title, &lines, EDITOR_ROWS, keys);
            frame.render_widget(&*editor.area, area);
        }
        Mode::Spawning(form) => session_form(frame, form),
        Mode::Answering { to, dialog, option, text } => {
            let (title, rows) =
                (format!("{} is asking", to.name), if text.is_some() { 3 } else { 0 });
            let keys = "a number or ↑ ↓ chooses, Enter answers, Esc closes";
            let area = window(frame, &title, &question(dialog, *option), rows, keys);
            text.iter().for_each(|editor| frame.render_widget(&*editor.area, area));
        }
    }
}

fn session_form(frame: &mut Frame, form: &SessionForm) {
    let keys = "Tab moves, Enter starts it, Alt-Enter makes a new line, Esc discards";
    let area = window(frame, "New session", &[], EDITOR_ROWS + 2, keys);
    let rows: [Rect; 5] =
        Layout::vertical([Length(1), Length(1), Length(1), Length(1), Fill(1)]).areas(area);
    for (at, row) in rows.into_iter().enumerate() {
        let [label, field] = Layout::horizontal([Length(8), Fill(1)]).areas(row);
        let mut editor = form.fields[at].area.clone();
        if at == form.focus {
            frame.render_widget(SessionForm::LABELS[at].cyan().bold(), label);
        } else {
            frame.render_widget(SessionForm::LABELS[at], label);
            editor.set_cursor_style(Style::new());
        }
        frame.render_widget(&*editor, field);
    }
}

fn question(dialog: &Dialog, chosen: Option<usize>) -> Vec<Styled> {
    let detail = dialog.detail.lines().map(str::trim).filter(|line| !line.is_empty());
    let mut lines: Vec<_> = detail.map(|line| (line.to_owned(), Style::new())).collect();
    lines.extend(
        (!dialog.detail.contains(&dialog.question))
            .then(|| (dialog.question.clone(), Style::new().bold())),
    );
    lines.push(Styled::default());
    lines.extend(dialog.options.iter().enumerate().map(|(at, option)| match chosen == Some(at) {
        true => (format!("> {}. {}", at + 1, option.label), Style::new().reversed()),
        false => (format!("  {}. {}", at + 1, option.label), Style::new()),
    }));
    lines
}

/// Draws a window with `lines`, and returns the area of `free_rows` more rows below them. If the
/// terminal is too small, the window shows the last lines, and its title says how many are hidden.
fn window(frame: &mut Frame, title: &str, lines: &[Styled], free_rows: u16, keys: &str) -> Rect {
    let (all, width) = (frame.area(), frame.area().width.clamp(3, WIDEST));
    let wrap = |(text, style): &Styled| {
        let row = |row| Line::styled(String::from(row), *style);
        Vec::from_iter(textwrap::wrap(&safe(text), usize::from(width - 2)).into_iter().map(row))
    };
    let mut rows: Vec<_> = lines.iter().flat_map(wrap).collect();
    let mut title = title.to_owned();
    if let cut @ 1.. = rows.len().saturating_sub(all.height.saturating_sub(2 + free_rows).into()) {
        rows.drain(..cut);
        title += &format!(" ({cut} line(s) above do not fit)");
    }
    let area = all.centered(Length(width), Length(rows.len() as u16 + free_rows + 2));
    let block = frame_of(&title, true).title_bottom(format!(" {keys} "));
    let [text, free] = Layout::vertical([Fill(1), Length(free_rows)]).areas(block.inner(area));
    frame.render_widget(Clear, area);
    frame.render_widget(block, area);
    frame.render_widget(Paragraph::new(rows), text);
    free
}
