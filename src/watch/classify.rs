//! Works out a session's state from its screen and the agent's status file. A screen that is not
//! recognised never counts as idle.

use crate::agent::transcript::{Activity, Status};
use crate::agent::{Focus, LimitNotice, Menu, ParsedScreen};
use crate::model::{Reason, SessionState};

pub struct Signals<'a> {
    pub reading: &'a ParsedScreen,
    pub status: Option<&'a Status>,
    /// If the screen mentions a limit, that limit is over.
    pub limit_over: bool,
    /// The screen has stayed the same for the profile's `timing.settle`.
    pub settled: bool,
    /// The agent started a moment ago, and has not yet shown that it is ready.
    pub starting: bool,
    /// The agent was idle, and a change of size or colours, or an edit of its draft, explains why
    /// its screen is changing.
    pub redrawing: bool,
}

pub struct Classification {
    pub state: SessionState,
    pub obstacle: Option<Reason>,
    pub menu: Option<Menu>,
    pub evidence: Vec<String>,
}

pub fn classify(signals: &Signals) -> Classification {
    use SessionState::{Blocked, Idle, Limited, Starting, Unknown, Working};

    let Signals { reading, .. } = signals;
    let activity = signals.status.map(|status| &status.activity);
    let mut evidence = vec![match activity {
        Some(Activity::Idle) => "the agent's status file says idle".to_owned(),
        Some(Activity::Busy) => "the agent's status file says busy".to_owned(),
        Some(Activity::Background) => {
            "the agent's turn has ended, but its subagents are still working".to_owned()
        }
        Some(Activity::Waiting { on }) => format!("the agent's status file says waiting ({on})"),
        Some(Activity::Other(word)) => {
            format!("the agent's status file says {word:?}, which ackmux does not know")
        }
        None => "there is no status file, so the screen decides".to_owned(),
    }];
    evidence.push(match &reading.input {
        Some(input) if input.empty => "the cursor is in an empty input box".to_owned(),
        Some(input) => format!("the cursor is in an input box with {} row(s) of text", input.rows),
        None if let Some(mode) = &reading.mode => format!("the agent is in {}", mode.name),
        None => "no input box is recognised at the cursor".to_owned(),
    });

    // While the input box has the focus, only the status file can tell a real dialog from a reply
    // that quotes a dialog. The file lags and may still say busy, but a real dialog would take the
    // focus from an empty box.
    let empty = reading.has_empty_box();
    let busy = matches!(activity, Some(Activity::Busy | Activity::Background));
    let status_rules_out_dialog = activity == Some(&Activity::Idle) || (busy && empty);
    let quoted = |menu: &Menu| menu.focus == Focus::Input && status_rules_out_dialog;
    let menu = reading.menu.clone().filter(|menu| !quoted(menu));
    let spinner = reading.working_above.as_ref().filter(|_| activity != Some(&Activity::Idle));
    // A running turn animates its spinner. So if the screen is still and the status file says idle,
    // the footer's words come from a custom status line.
    let resting =
        signals.settled && matches!(activity, Some(Activity::Idle | Activity::Background));
    let working = reading.working_footer.as_ref().filter(|_| !resting).or(spinner);
    let limited = reading.limited.as_ref().filter(|_| !signals.limit_over || menu.is_some());
    let (state, obstacle) = if let Some(LimitNotice { words, .. }) = limited {
        evidence.push(format!("the screen says {words:?}"));
        (Limited, Some(Reason::Limited))
    } else if let Some(menu) = &menu {
        evidence.push(format!("the screen shows a dialog with {} option(s)", menu.options.len()));
        (Blocked, Some(Reason::Dialog))
    } else if let Some(Activity::Waiting { .. }) = activity {
        (Blocked, Some(Reason::Dialog))
    } else if reading.title_needs_person {
        evidence.push("the pane's title says that the agent needs a person".to_owned());
        (Blocked, Some(Reason::Dialog))
    } else if working.is_some() || activity == Some(&Activity::Busy) {
        evidence.extend(working.map(|words| format!("the screen says {words:?}")));
        (Working, Some(Reason::Busy))
    } else if reading.turn_without_box.is_some() && !signals.starting {
        evidence.push("the agent shows no prompt, as it does during a turn".to_owned());
        (Working, Some(Reason::Busy))
    } else if signals.starting || reading.starting {
        (Starting, Some(Reason::NotSettled))
    } else if let Some(LimitNotice { words, .. }) =
        reading.banner.as_ref().filter(|_| !signals.limit_over)
    {
        evidence.push(format!("the screen says {:?}", words.lines().next().unwrap_or_default()));
        (Limited, Some(Reason::Limited))
    } else if activity == Some(&Activity::Background) {
        // The agent accepts a prompt but is not idle, because stopping it now would cut off its
        // subagents.
        (Working, reading.input.is_none().then_some(Reason::NotSettled))
    } else if activity != Some(&Activity::Idle) && !reading.title_says_idle && !signals.settled {
        evidence.push("the screen is still changing".to_owned());
        (if signals.redrawing { Idle } else { Working }, Some(Reason::NotSettled))
    } else if reading.input.is_none() {
        (
            if signals.redrawing && !signals.settled { Idle } else { Unknown },
            Some(Reason::NotSettled),
        )
    } else {
        (Idle, None)
    };
    Classification { state, obstacle, menu, evidence }
}
