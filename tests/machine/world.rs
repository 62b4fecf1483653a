//! A terminal, an agent and a person, in virtual time.
//!
//! The world leaves out the windows that `docs/delivery.md` names. While our keys are unread or the
//! screen is stale, no dialog opens except the dialog that our own prompt causes. A program with a plain
//! prompt asks no question in the middle of a line that it is reading.
//!
//! The world also leaves out one known gap. Without a transcript, the machine does not notice a person's
//! Enter that sends our text while the box is hidden, and pastes the text again. So here no Enter meant
//! for a dialog reaches the box, and at a plain prompt nobody presses Enter before the machine has seen
//! its paste.

use std::collections::VecDeque;
use std::rc::Rc;
use std::time::Duration;

use ackmux::agent::probe;
use ackmux::delivery::state::{Evidence, Observation, Write};
use ackmux::model::{Proof, Reachability, Reason};

use crate::setup::{Match, Setup};

const THEIRS: char = 'X';
const RECORD_LAG: Duration = Duration::from_millis(150);
const LAG: Duration = Duration::from_millis(300);
const TYPING: Duration = Duration::from_secs(2);
/// When every fault is lifted, and the person tidies up. It is past the longest script.
const RELIEF: Duration = Duration::from_secs(140);

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Fault {
    Stall,
    Discard,
    Freeze,
    /// Ends the three above.
    Recover,
    /// Reads one key in that many milliseconds.
    Slow(u64),
    /// Takes seconds to record a prompt, as with a slow hook.
    SlowRecord,
    /// Draws the box after a Backspace sooner than Enter knows of it.
    Lag,
    Swallow(u8),
    Dialog,
    /// Opens a dialog as soon as our Enter has submitted the text, as for a tool that needs approval.
    DialogAfterPrompt,
    Turn,
    CopyMode,
    Type,
    Clear,
    /// Answers the dialog, if there is one.
    Enter,
    Die,
    Cancel,
    Expire,
    /// Another pane in the folder records the same text.
    Neighbour,
}

impl Fault {
    pub const ALL: &[Self] = &[
        Self::Stall,
        Self::Stall,
        Self::Discard,
        Self::Freeze,
        Self::Recover,
        Self::Recover,
        Self::Recover,
        Self::Slow(300),
        Self::Slow(2_700),
        Self::Slow(7_000),
        Self::SlowRecord,
        Self::Lag,
        Self::Swallow(1),
        Self::Swallow(9),
        Self::Dialog,
        Self::DialogAfterPrompt,
        Self::Turn,
        Self::CopyMode,
        Self::Type,
        Self::Clear,
        Self::Enter,
        Self::Die,
        Self::Cancel,
        Self::Expire,
        Self::Neighbour,
    ];

    /// Whether it can leave no way of knowing what became of a message.
    pub fn can_blur(self) -> bool {
        matches!(self, Self::Type | Self::Clear | Self::Enter | Self::Die | Self::Neighbour)
    }
}

#[derive(Debug, Clone, PartialEq)]
enum Key {
    Text(String),
    Enter,
    /// An Enter that does nothing unless a dialog is open.
    AnswerDialog,
    Backspace,
    EraseRow,
    ClearAll,
}

#[derive(Debug, Default)]
pub struct World {
    /// Always set. The `Option` only lets the struct derive `Default`.
    setup: Option<Rc<Setup>>,
    pub now: Duration,
    faults: VecDeque<(Duration, Fault)>,
    /// What the agent has not read yet, and whether it is ours.
    unread: VecDeque<(bool, Key)>,
    input: String,
    /// The box as drawn; `None` under a dialog.
    drawn: Option<String>,
    pub prompts: Vec<String>,
    /// For each prompt, when it is recorded and how it relates to our text.
    records: Vec<(Duration, Match)>,
    /// At a plain prompt, the row of the input, which moves down with every line that is entered.
    row: usize,
    /// The cursor as drawn. It stays at the origin in a box.
    cursor: (usize, usize),
    /// The machine has no memory of seeing our latest paste.
    pub paste_unseen: bool,
    pub harm: Option<&'static str>,
    key_at: Option<Duration>,
    swallow: u8,
    /// When a slow agent next reads.
    next_read: Option<Duration>,
    pause: u64,
    slow_record: bool,
    lagging: bool,
    /// What Enter would still submit, and until when.
    stale: Option<(String, Duration)>,
    stalled: bool,
    discarding: bool,
    frozen: bool,
    dialog: bool,
    dialog_after_prompt: bool,
    working: bool,
    copy_mode: bool,
    dead: bool,
    cancel: bool,
    expired: bool,
    /// The agent names no conversation, so each record of the text is only a lead.
    pub unnamed: bool,
    /// Two Enters that are read together send the text twice.
    pub doubles: bool,
    pub neighbour_s_record: bool,
}

impl World {
    pub fn new(setup: &Rc<Setup>, script: &[(u64, Fault)]) -> Self {
        let mut at = Duration::ZERO;
        let schedule = |&(gap, fault)| {
            at += Duration::from_millis(gap);
            (at, fault)
        };
        let faults = script.iter().map(schedule).collect();
        let mut world = Self {
            setup: Some(Rc::clone(setup)),
            faults,
            drawn: Some(String::new()),
            ..Self::default()
        };
        world.pass(Duration::ZERO);
        world
    }

    fn setup(&self) -> &Setup {
        self.setup.as_ref().expect("`new` has set it")
    }

    pub fn view(&self, probes: u8) -> Observation {
        let setup = self.setup();
        let (shown, followed) = setup.content(&self.drawn, probes);
        // The agent says that it is busy from the moment it takes a prompt.
        let busy = self.working || self.is_taking_a_prompt();
        let work = if setup.has_plain_prompt() { Reason::NotSettled } else { Reason::Busy };
        Observation {
            reachability: match (self.dead, self.copy_mode) {
                (true, _) => Reachability::Gone,
                (_, true) => Reachability::Held(Reason::CopyMode),
                _ => Reachability::Reachable,
            },
            obstacle: self.dialog.then_some(Reason::Dialog).or(busy.then_some(work)),
            shown,
            echoed: self.unnamed && self.prompts.iter().any(|p| p.contains(setup.text)),
            has_text_after_ours: followed,
            typing: self.key_at.is_some_and(|at| self.now < at + TYPING),
            key_at: self.key_at.map(|at| at.as_secs() as i64),
            dialog_focused: self.dialog,
            must_wait_in_queue: false,
            refusal: None,
            preparing: false,
            screen_proof_after: None,
            evidence: self.evidence(),
            cursor: self.cursor,
            probe_on_other_line: false,
            would_run_other_command: false,
            cancel: self.cancel,
            expired: self.expired,
        }
    }

    fn is_taking_a_prompt(&self) -> bool {
        self.records.last().is_some_and(|(at, _)| *at > self.now)
    }

    /// What the agent's records say of our text by now.
    fn evidence(&self) -> Evidence {
        let written = self.records.iter().filter(|(at, _)| *at <= self.now || self.dead);
        let has = |wanted| written.clone().any(|(_, found)| *found == wanted);
        let has_added_text = has(Match::Trace);
        if self.setup().proof == Proof::Screen {
            Evidence::None
        } else if has(Match::Whole) && !self.unnamed {
            Evidence::Recorded
        } else if has(Match::Whole) || self.neighbour_s_record {
            Evidence::Candidate {
                wait: Duration::ZERO,
                in_last_conversation: false,
                has_added_text,
            }
        } else if has_added_text {
            Evidence::PartialMatch
        } else {
            Evidence::None
        }
    }

    pub fn write(&mut self, write: Write) {
        if self.dead || self.copy_mode {
            self.harm = Some("wrote to a shell, or in copy mode");
        }
        self.paste_unseen |= write == Write::Paste;
        self.paste_unseen &= write != Write::Submit;
        let keys = match write {
            Write::Paste => vec![Key::Text(self.setup().paste())],
            Write::Probe(n) => vec![Key::Text(probe(n).into())],
            Write::Submit => vec![Key::Enter],
            Write::Backspace(count) => vec![Key::Backspace; count.into()],
            Write::Erase(rows) => vec![Key::EraseRow; rows],
            Write::Dismiss => panic!("nobody asked for an Escape"),
        };
        self.unread.extend(keys.into_iter().map(|key| (true, key)));
    }

    pub fn pass(&mut self, time: Duration) {
        self.now += time;
        while let Some((_, fault)) = self.faults.pop_front_if(|(at, _)| *at <= self.now) {
            self.apply(fault);
        }
        if self.now >= RELIEF {
            self.lift();
            if self.input.contains(THEIRS) || (self.key_at.is_some() && self.now.as_secs() == 400) {
                self.press(Key::ClearAll);
            }
        }
        self.run();
    }

    /// Lets the agent read whatever is left.
    pub fn finish(&mut self) {
        self.lift();
        self.run();
    }

    pub fn holds_our_text(&self) -> bool {
        !self.dead && self.input.chars().any(|c| c != THEIRS)
    }

    fn lift(&mut self) {
        self.apply(Fault::Recover);
        self.next_read = None;
        (self.dialog, self.working, self.copy_mode) = (false, false, false);
    }

    fn apply(&mut self, fault: Fault) {
        match fault {
            Fault::Stall => self.stalled = true,
            Fault::Discard => self.discarding = true,
            Fault::Freeze => self.frozen = true,
            Fault::Recover => (self.stalled, self.discarding, self.frozen) = (false, false, false),
            Fault::Slow(pause) => (self.next_read, self.pause) = (Some(self.now), pause),
            Fault::SlowRecord => self.slow_record = true,
            Fault::Lag => self.lagging = true,
            Fault::Swallow(count) => self.swallow = count,
            Fault::Dialog if self.setup().has_plain_prompt() && !self.input.is_empty() => {}
            Fault::Dialog => self.dialog |= self.unread.is_empty() && !self.frozen && !self.stalled,
            Fault::DialogAfterPrompt => self.dialog_after_prompt = true,
            Fault::Turn => self.working ^= true,
            Fault::CopyMode => self.copy_mode ^= true,
            Fault::Type => self.press(Key::Text(THEIRS.into())),
            Fault::Clear => self.press(Key::ClearAll),
            // The known gap that the top of this file describes.
            Fault::Enter if self.setup().has_plain_prompt() && self.paste_unseen => {}
            Fault::Enter if self.setup().proof == Proof::Screen && self.drawn.is_none() => {
                self.press(Key::AnswerDialog);
            }
            Fault::Enter => self.press(Key::Enter),
            Fault::Die => self.dead = true,
            Fault::Cancel => self.cancel = true,
            Fault::Expire => self.expired = true,
            Fault::Neighbour => self.neighbour_s_record = self.unnamed,
        }
        if self.dialog && !self.frozen && !self.stalled {
            self.drawn = None;
        }
    }

    fn press(&mut self, key: Key) {
        self.key_at = Some(self.now);
        self.unread.push_back((false, key));
    }

    fn run(&mut self) {
        if self.stalled || self.dead {
            return;
        }
        while let Some((ours, key)) = self.unread.pop_front_if(|_| self.next_read <= Some(self.now))
        {
            self.next_read = self.next_read.map(|_| self.now + Duration::from_millis(self.pause));
            let theirs = self.input.matches(THEIRS).count();
            match key {
                _ if self.discarding => {}
                // A probe may reach the dialog that our unread Enter causes. It selects nothing.
                Key::Text(text) if self.dialog && self.dialog_after_prompt && is_probe(&text) => {}
                _ if self.dialog && ours => self.harm = Some("a key reached a dialog"),
                key if self.dialog => self.dialog = !matches!(key, Key::Enter | Key::AnswerDialog),
                Key::AnswerDialog => {}
                Key::Text(text) => self.input += &text,
                Key::Enter if self.swallow > 0 => self.swallow -= 1,
                Key::Enter if self.input.is_empty() => self.row += 1,
                Key::Enter => {
                    if self.doubles && ours && self.unread.front() == Some(&(true, Key::Enter)) {
                        self.harm = Some("two Enters were read together");
                    }
                    if let Some((text, _)) =
                        self.stale.take().filter(|(_, until)| self.now < *until)
                    {
                        self.input = text;
                    }
                    let prompt = std::mem::take(&mut self.input).trim_end().to_owned();
                    let lag = RECORD_LAG * if self.slow_record { 30 } else { 1 };
                    self.records.push((self.now + lag, self.setup().compare(&prompt)));
                    self.prompts.push(prompt);
                    self.row += 1;
                    self.dialog = ours && self.dialog_after_prompt;
                }
                Key::Backspace => {
                    self.stale = self.lagging.then(|| (self.input.clone(), self.now + LAG));
                    self.input.pop();
                }
                Key::EraseRow if self.input.ends_with('\n') => drop(self.input.pop()),
                Key::EraseRow => self.input.truncate(self.input.rfind('\n').map_or(0, |at| at + 1)),
                Key::ClearAll => self.input.clear(),
            }
            if ours && self.input.matches(THEIRS).count() < theirs {
                self.harm = Some("a person's text was submitted or erased");
            }
        }
        if !self.frozen {
            self.draw();
        }
    }

    fn draw(&mut self) {
        let plain = self.setup().has_plain_prompt();
        // A plain prompt comes back only when the program has dealt with the last line.
        let hidden = self.dialog || (plain && self.input.is_empty() && self.is_taking_a_prompt());
        self.drawn = (!hidden).then(|| self.input.clone());
        if plain {
            let column = |text: &String| "> ".len() + text.chars().count();
            self.cursor = (self.drawn.as_ref().map_or(0, column), self.row);
        }
    }
}

fn is_probe(text: &str) -> bool {
    text.starts_with(|c| (probe(1)..=probe(u8::MAX)).contains(&c))
}
