//! What the stand-in does with keys and with faults.

use std::io;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use testbed::fault::{Fault, Menu, Step, Truth};

use crate::draw::Frame;
use crate::keys::Key;
use crate::records::Records;

#[derive(Default)]
struct Faults {
    swallow: u32,
    flood_until: Option<Instant>,
    discard: bool,
    frozen: bool,
    stalled: bool,
    restore_sent_text: bool,
    collapse: bool,
    linger: bool,
    dialog: Option<(Step, Menu)>,
    exit: Option<Step>,
}

pub struct Agent {
    records: Records,
    faults: Faults,
    history: Vec<String>,
    input: String,
    /// Each placeholder in `input`, with the text that it stands for.
    collapsed: Vec<(String, String)>,
    dialog: Option<(Menu, usize)>,
    /// What has been submitted during the running turn.
    turn: Option<Vec<String>>,
    ticks: u64,
    children: Vec<Child>,
    pub exited: bool,
}

impl Agent {
    pub fn new(records: Records) -> Self {
        Self {
            records,
            faults: Faults::default(),
            history: Vec::new(),
            input: String::new(),
            collapsed: Vec::new(),
            dialog: None,
            turn: None,
            ticks: 0,
            children: Vec::new(),
            exited: false,
        }
    }

    fn floods(&self) -> bool {
        self.faults.flood_until.is_some_and(|until| Instant::now() < until)
    }

    pub fn reads(&mut self) -> bool {
        if !self.floods() {
            self.faults.flood_until = None;
        }
        !self.faults.stalled && self.faults.flood_until.is_none()
    }

    pub fn ticks(&self) -> bool {
        self.faults.discard || self.faults.flood_until.is_some()
    }

    pub fn show(&mut self) -> io::Result<()> {
        self.records.set_status(match (&self.dialog, &self.turn) {
            (Some((Menu::List { .. }, _)), _) => "waiting",
            (_, Some(_)) => "busy",
            _ => "idle",
        })?;
        if self.faults.frozen || self.faults.stalled {
            return Ok(());
        }
        self.ticks += u64::from(self.ticks());
        if self.floods() {
            self.history.extend((0..50).map(|n| format!("  noise {} {n}", self.ticks)));
        }
        Frame {
            history: &self.history,
            input: &self.input,
            dialog: self.dialog.as_ref(),
            working: self.turn.is_some(),
            ticks: self.ticks,
        }
        .draw()
    }

    pub fn apply(&mut self, fault: Fault) -> io::Result<()> {
        match fault {
            Fault::SwallowEnters(count) => self.faults.swallow = count,
            Fault::Flood(seconds) => {
                self.faults.flood_until = Some(Instant::now() + Duration::from_secs(seconds))
            }
            Fault::Discard(on) => self.faults.discard = on,
            Fault::FreezeScreen(on) => self.faults.frozen = on,
            Fault::Stall(on) => self.faults.stalled = on,
            Fault::RestoreSentText => self.faults.restore_sent_text = true,
            Fault::Collapse(on) => self.faults.collapse = on,
            Fault::HoldRecords(on) => self.records.hold(on)?,
            Fault::NewFormat => self.records.new_format = true,
            Fault::Linger(on) => self.faults.linger = on,
            Fault::Work(true) => self.turn = Some(Vec::new()),
            Fault::Work(false) => self.finish_turn()?,
            Fault::Dialog(step, menu) => self.faults.dialog = Some((step, menu)),
            Fault::Exit(step) => self.faults.exit = Some(step),
            Fault::Show(rows) => self.history.extend(rows),
            Fault::Run { line, piped } => {
                let input = if piped { Stdio::piped() } else { Stdio::null() };
                let mut shell = Command::new("sh");
                shell.args(["-c", &line]).stdin(input).stdout(Stdio::null()).stderr(Stdio::null());
                self.children.push(shell.spawn()?);
            }
        }
        self.reach(Step::Now);
        Ok(())
    }

    /// Sets off what waits for this step, and tells whether there was anything.
    fn reach(&mut self, step: Step) -> bool {
        self.exited |= self.faults.exit == Some(step);
        let due = self.faults.dialog.take_if(|(at, _)| *at == step);
        let opened = due.map(|(_, menu)| self.dialog = Some((menu, 0))).is_some();
        opened || self.exited
    }

    pub fn take(&mut self, keys: Vec<Key>) -> io::Result<()> {
        // As in most agents, an Enter that is read together with text counts as part of a paste.
        let mut after_text = false;
        let input_before = self.input.clone();
        for key in keys.into_iter().filter(|_| !self.faults.discard).collect::<Vec<_>>() {
            let is_text = matches!(key, Key::Paste(_) | Key::Text(_));
            match (key, &self.dialog) {
                _ if self.exited => break,
                (key, Some((Menu::List { .. }, _))) => self.in_dialog(&key)?,
                (Key::Text(digit @ '0'..='3'), Some((Menu::Survey, _)))
                    if self.input.is_empty() =>
                {
                    self.close_dialog(digit.to_string())?;
                }
                (Key::Enter, _) if after_text => self.input.push('\n'),
                (key @ Key::Paste(_), _)
                    if self.faults.restore_sent_text && self.input.is_empty() =>
                {
                    self.input.clone_from(&input_before);
                    self.in_box(key)?;
                }
                (key, _) => self.in_box(key)?,
            }
            after_text |= is_text;
        }
        Ok(())
    }

    fn in_dialog(&mut self, key: &Key) -> io::Result<()> {
        self.records.truth(&Truth::DialogInput(format!("{key:?}")))?;
        let Some((Menu::List { options, .. }, selected)) = &mut self.dialog else {
            return Ok(());
        };
        match key {
            Key::Up => *selected = selected.saturating_sub(1),
            Key::Down => *selected = (*selected + 1).min(options.len() - 1),
            Key::Enter => {
                let label = options[*selected].clone();
                self.close_dialog(label)?;
            }
            Key::Escape => self.close_dialog("Escape".to_owned())?,
            _ => {}
        }
        Ok(())
    }

    fn close_dialog(&mut self, answer: String) -> io::Result<()> {
        self.dialog = None;
        self.records.truth(&Truth::Answered(answer))
    }

    fn in_box(&mut self, key: Key) -> io::Result<()> {
        match key {
            Key::Paste(_) if self.reach(Step::BeforePaste) => {}
            Key::Paste(text) => {
                self.records.truth(&Truth::Pasted(text.clone()))?;
                self.paste(text);
                self.reach(Step::AfterPaste);
            }
            Key::Text(c) => self.input.push(c),
            Key::Backspace if self.reach(Step::AtBackspace) => {}
            Key::Backspace => drop(self.input.pop()),
            Key::EraseLine if self.input.ends_with('\n') => drop(self.input.pop()),
            Key::EraseLine => self.input.truncate(self.input.rfind('\n').map_or(0, |at| at + 1)),
            Key::Enter => {
                self.records.truth(&Truth::Enter)?;
                if self.faults.swallow > 0 && self.faults.dialog.is_none() {
                    self.faults.swallow -= 1;
                } else if !self.reach(Step::AtEnter) {
                    self.submit()?;
                }
            }
            Key::Escape => self.turn = None,
            Key::Up | Key::Down | Key::Other(_) => {}
        }
        Ok(())
    }

    fn paste(&mut self, text: String) {
        if !self.faults.collapse || text.chars().count() < 4 {
            return self.input.push_str(&text);
        }
        let size = match text.matches('\n').count() {
            0 => String::new(),
            lines => format!(" +{lines} lines"),
        };
        let placeholder = format!("[Pasted text #{}{size}]", self.collapsed.len() + 1);
        self.input.push_str(&placeholder);
        self.collapsed.push((placeholder, text));
    }

    fn submit(&mut self) -> io::Result<()> {
        let mut text = std::mem::take(&mut self.input);
        for (placeholder, body) in self.collapsed.drain(..) {
            text = text.replacen(&placeholder, &body, 1);
        }
        match (text.trim_end(), &mut self.turn) {
            ("", _) => Ok(()),
            ("/exit", None) => {
                self.exited = true;
                self.records.truth(&Truth::ExitCommand)
            }
            (text, Some(queue)) => {
                queue.push(text.to_owned());
                self.records.enqueue(text)
            }
            (text, None) => self.run(text),
        }
    }

    fn run(&mut self, prompt: &str) -> io::Result<()> {
        let start: String = prompt.chars().take_while(|c| !c.is_control()).take(30).collect();
        self.history.extend([format!("❯ {start}"), format!("● heard: {start}")]);
        self.records.prompt(prompt)?;
        self.reach(Step::AfterPrompt);
        if self.faults.linger {
            self.turn = Some(Vec::new());
            return Ok(());
        }
        self.records.answer(&format!("heard: {start}"))
    }

    fn finish_turn(&mut self) -> io::Result<()> {
        self.records.answer("the earlier turn's answer")?;
        self.turn.take().iter().flatten().try_for_each(|prompt| self.run(prompt))
    }
}
