//! From a screen and the agent's own status to a state. What is not recognised is never idle.

use crate::agent::transcript::{Activity, Status};
use crate::agent::{Focus, LimitNotice, Menu, ParsedScreen};
use crate::model::{Reason, SessionState};

pub struct Signals<'a> {
    pub reading: &'a ParsedScreen,
    pub status: Option<&'a Status>,
    /// The limit that the screen tells of, if any, is over.
    pub limit_over: bool,
    /// The screen has stayed the same for the profile's time.
    pub settled: bool,
    /// The agent started a moment ago, and has not shown that it is up.
    pub starting: bool,
    /// The agent was idle, and a change of size or of colours explains why its screen changes.
    pub redrawing: bool,
}

pub struct Classification {
    pub state: SessionState,
    pub obstacle: Option<Reason>,
    pub menu: Option<Menu>,
    pub evidence: Vec<String>,
}

pub fn classify(clues: &Signals) -> Classification {
    use SessionState::{Blocked, Idle, Limited, Starting, Unknown, Working};

    let Signals { reading, .. } = clues;
    let activity = clues.status.map(|status| &status.activity);
    let mut evidence = vec![match activity {
        Some(Activity::Idle) => "the agent's status file says idle".to_owned(),
        Some(Activity::Busy) => "the agent's status file says busy".to_owned(),
        Some(Activity::Background) => {
            "its turn has ended, and subagents are still at work".to_owned()
        }
        Some(Activity::Waiting { on }) => format!("the agent's status file says waiting ({on})"),
        Some(Activity::Other(word)) => {
            format!("the agent's status file says {word:?}, a word we do not know")
        }
        None => "there is no status file, so the screen decides".to_owned(),
    }];
    evidence.push(match &reading.input {
        Some(input) if input.empty => "the cursor is in an empty input box".to_owned(),
        Some(input) => format!("the cursor is in an input box with {} row(s) of text", input.rows),
        None if let Some(mode) = &reading.mode => format!("it is in {}", mode.name),
        None => "no input box is recognised at the cursor".to_owned(),
    });

    // Above a live box, only the status file tells a dialog from a reply that quotes one.
    // It lags, but only text in the box would keep the focus from a real one.
    let empty = reading.input.as_ref().is_some_and(|input| input.empty);
    let busy = matches!(activity, Some(Activity::Busy | Activity::Background));
    let denied = activity == Some(&Activity::Idle) || (busy && empty);
    let quoted = |menu: &Menu| menu.focus == Focus::Input && denied;
    let menu = reading.menu.clone().filter(|menu| !quoted(menu));
    let spinner = reading.working_above.as_ref().filter(|_| activity != Some(&Activity::Idle));
    // A running turn moves its spinner. On a still screen these are the words of a status line.
    let resting = clues.settled && matches!(activity, Some(Activity::Idle | Activity::Background));
    let working = reading.working_footer.as_ref().filter(|_| !resting).or(spinner);
    let limited = reading.limited.as_ref().filter(|_| !clues.limit_over || menu.is_some());
    let (state, obstacle) = if let Some(LimitNotice { words, .. }) = limited {
        evidence.push(format!("the screen says {words:?}"));
        (Limited, Some(Reason::Limited))
    } else if let Some(menu) = &menu {
        evidence.push(format!("the screen shows a dialog with {} option(s)", menu.options.len()));
        (Blocked, Some(Reason::Dialog))
    } else if let Some(Activity::Waiting { .. }) = activity {
        (Blocked, Some(Reason::Dialog))
    } else if reading.calling {
        evidence.push("its title says that it needs a person".to_owned());
        (Blocked, Some(Reason::Dialog))
    } else if working.is_some() || activity == Some(&Activity::Busy) {
        evidence.extend(working.map(|words| format!("the screen says {words:?}")));
        (Working, Some(Reason::Busy))
    } else if clues.starting || reading.starting {
        (Starting, Some(Reason::NotSettled))
    } else if let Some(LimitNotice { words, .. }) =
        reading.banner.as_ref().filter(|_| !clues.limit_over)
    {
        evidence.push(format!("the screen says {:?}", words.lines().next().unwrap_or_default()));
        (Limited, Some(Reason::Limited))
    } else if activity == Some(&Activity::Background) {
        // It takes a prompt, but is not idle: ending it now would cut off the subagents' work.
        (Working, reading.input.is_none().then_some(Reason::NotSettled))
    } else if activity != Some(&Activity::Idle) && !reading.at_rest && !clues.settled {
        evidence.push("the screen is still changing".to_owned());
        (if clues.redrawing { Idle } else { Working }, Some(Reason::NotSettled))
    } else if reading.input.is_none() {
        (if clues.redrawing && !clues.settled { Idle } else { Unknown }, Some(Reason::NotSettled))
    } else {
        (Idle, None)
    };
    Classification { state, obstacle, menu, evidence }
}
