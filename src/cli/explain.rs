//! `ackmux explain`: shows an agent's state, and the evidence for that state.

use super::exit::Exit;
use super::output::{age, answer_hint, hint, limit, line};
use super::{Ctx, TargetArgs, queue};
use crate::api::{Explain, Explanation};
use crate::model::text::quoted;
use crate::model::{Dialog, InputState, Proof, Reason, Result, SessionState};

pub async fn run(ctx: &Ctx, target: TargetArgs) -> Result<Exit> {
    let explanation: Explanation = ctx.client.call(&Explain(target.on(ctx).into())).await?;
    ctx.out.show(&explanation, || print(&explanation));
    Ok(Exit::Done)
}

fn print(explanation: &Explanation) {
    let session = &explanation.session;
    let name = session.shown_name();
    line(&format!("{name} is {} (for {}), because", session.state, age(session.since)));
    explanation.evidence.iter().for_each(|fact| line(&format!("  - {fact}")));
    session
        .limit
        .into_iter()
        .for_each(|active_limit| line(&format!("it is {}", limit(active_limit))));
    line(&match (explanation.proof, &explanation.transcript) {
        (Proof::Screen, _) => {
            "proof comes from the screen, since the agent keeps no transcript that ackmux can read"
                .to_owned()
        }
        (Proof::Transcript, None) => {
            "proof comes from the agent's transcript, which ackmux will find with the next message"
                .to_owned()
        }
        (Proof::Transcript, Some(path)) => format!("proof comes from {}", path.display()),
    });
    if let Some(dialog) = &session.dialog {
        print_dialog(dialog);
    }
    line(&match (session.reason, explanation.obstacle) {
        (Some(reason), _) => format!("the queue waits: {} ({reason})", reason.describe()),
        (None, Some(reason)) => format!("a message would wait: {} ({reason})", reason.describe()),
        (None, None) => "a message would be delivered at once".to_owned(),
    });
    if !explanation.queue.is_empty() {
        line("");
        queue::print(explanation.queue.iter().map(|receipt| (receipt, None)));
    }
    if let Some(dialog) = &session.dialog {
        hint(&answer_hint(&name, dialog));
    } else if session.limit.is_some() {
        hint(&format!(
            "fix that, then `ackmux resume {}` lets the queued messages continue",
            quoted(&name)
        ));
    } else if session.state == SessionState::Exited && session.named_by.is_some() {
        hint(&format!("`ackmux resume {}` starts it again", quoted(&name)));
    } else if let Some(mode) = &explanation.mode {
        hint(&format!("no message is typed for as long as the agent is in {mode}"));
    } else if session.input == InputState::NotVisible
        && explanation.obstacle == Some(Reason::NotSettled)
    {
        hint(&format!(
            "if the input box is on the screen, a new release of the agent may have changed its look: `ackmux profile check {0} {1}` names the keys to override in profiles/{0}.toml in the configuration folder (docs/agents.md)",
            session.agent, session.pane
        ));
    }
}

pub fn print_dialog(dialog: &Dialog) {
    line(&format!("dialog {}:", dialog.id));
    dialog.detail.lines().for_each(|text| line(&format!("  {text}")));
    for option in &dialog.options {
        let pointer = if option.selected { '>' } else { ' ' };
        let checkbox = option.checked.map_or("", |checked| if checked { "[x] " } else { "[ ] " });
        let suffix = match &option.description {
            _ if option.free_text => " (with --text)".to_owned(),
            Some(description) => format!(" ({description})"),
            None => String::new(),
        };
        line(&format!("  {pointer} {checkbox}{}{suffix}", option.label));
    }
}
