//! A receipt in words.

use super::follow::is_parked;
use super::output::{answer_hint, aside, folder, hint, line, note};
use crate::api::WaitFor;
use crate::model::text::quoted;
use crate::model::{Dialog, MessageState, Reason, Receipt, TextChange, Turn};

/// Prints a receipt. Where a reply is wanted, only that goes to standard output.
pub fn print(receipt: &Receipt, goal: WaitFor, several: bool) {
    match goal {
        WaitFor::Verdict => line(&headline(receipt)),
        WaitFor::Reply => aside(&headline(receipt)),
    }
    receipt.dialog.iter().for_each(print_detail);
    receipt.warnings.iter().for_each(|warning| note(warning));
    receipt.changes.iter().filter_map(|&change| describe(change)).for_each(note);
    if let Some(reply) = receipt.reply.as_ref().filter(|_| goal == WaitFor::Reply) {
        if several {
            line(&format!("==> {} <==", receipt.shown_name()));
        }
        line(reply);
    }
    hints(receipt, goal).iter().for_each(|text| hint(text));
}

/// Shows a dialog that a command goes on waiting through.
pub fn print_waiting_dialog(session: &str, dialog: &Dialog) {
    note(&format!("{session} is asking {:?}", dialog.question));
    print_detail(dialog);
    hint(&answer_hint(session, dialog));
}

/// Shows what a dialog is about, such as the command that is to be approved.
fn print_detail(dialog: &Dialog) {
    let rows = dialog.detail.lines().map(str::trim);
    rows.filter(|row| !row.is_empty() && *row != dialog.question)
        .for_each(|row| aside(&format!("  | {row}")));
}

pub fn headline(receipt: &Receipt) -> String {
    let id = &receipt.id;
    // The sender may have given a position, which another agent had a moment ago.
    let session = match &receipt.location {
        Some(at) => format!("{} (window {:?}, {})", at.target, at.window, folder(&at.folder)),
        None => receipt.session.clone(),
    };
    let why = why(receipt).map_or_else(String::new, |why| format!(": {why}"));
    match receipt.state {
        MessageState::Queued => format!("queued for {session}{why}"),
        MessageState::Sending => format!("sending to {session}{why}"),
        MessageState::Accepted => format!("accepted by {session}{why}"),
        MessageState::Failed => format!("not delivered to {session}{why}"),
        MessageState::Unknown => format!("may not have reached {session}{why}"),
        MessageState::Cancelled => format!("cancelled {id}: nothing reached {session}"),
        MessageState::Delivered => {
            let took =
                receipt.created_at.duration_until(receipt.settled_at.unwrap_or(receipt.created_at));
            let proof = receipt.proof.map(|proof| proof.to_string()).unwrap_or_default();
            format!("delivered to {session} in {:.1}s ({proof}){why}", took.as_secs_f64())
        }
    }
}

pub fn why(receipt: &Receipt) -> Option<String> {
    let words = match (receipt.state, receipt.turn, &receipt.dialog) {
        (_, _, Some(dialog)) => return Some(format!("it is asking {:?}", dialog.question)),
        _ if receipt.needs_person && receipt.turn.is_some() => "the agent is waiting for a person",
        (MessageState::Accepted, ..) => "it is in the agent's own queue",
        (_, Some(Turn::Interrupted), _) => "its turn was interrupted",
        (_, Some(Turn::Unknown), _) => "its transcript does not say how its turn ended",
        (_, Some(Turn::Error), _) => "its turn ended in an error",
        _ => receipt.reason?.describe(),
    };
    Some(words.to_owned())
}

fn hints(receipt: &Receipt, goal: WaitFor) -> Vec<String> {
    let (id, session) = (&receipt.id, quoted(receipt.shown_name()));
    let look = format!("`ackmux read {session} --screen`");
    let wait = match goal {
        // Without that flag, the command would return at once for the same dialog.
        WaitFor::Reply if receipt.needs_person => "--reply --through-dialogs",
        WaitFor::Reply => "--reply",
        WaitFor::Verdict => "--wait",
    };
    let dialog = receipt.dialog.as_ref().map(|dialog| answer_hint(receipt.shown_name(), dialog));
    let next = match (receipt.state, receipt.reason) {
        _ if is_parked(receipt) => format!("it goes after `ackmux resume {session}`; `ackmux cancel {id}` takes it back"),
        (MessageState::Failed, Some(Reason::ResumeFailed)) => format!("nothing arrived: `ackmux resume {session}` shows why, then `ackmux resend {id}`"),
        (MessageState::Queued, Some(Reason::Remote)) => {
            format!("it follows by itself; `ackmux list --fleet` shows how its host stands, and `ackmux status {id} {wait}` follows it")
        }
        (MessageState::Queued, Some(Reason::Limited)) if dialog.is_none() => {
            format!("`ackmux explain {session}` says until when, and `ackmux resume {session}` ends the wait; `ackmux cancel {id}` takes it back")
        }
        (MessageState::Queued | MessageState::Sending, _) => {
            format!("`ackmux status {id} {wait}` follows it, `ackmux cancel {id}` takes it back")
        }
        (MessageState::Accepted, _) => format!("`ackmux status {id} {wait}` follows it; it is too late to cancel"),
        (MessageState::Failed, Some(Reason::AgentExited)) => {
            format!("nothing arrived: start the agent again, then `ackmux resend {id} --to TARGET`")
        }
        (MessageState::Failed, Some(Reason::NoBracketedPaste)) => {
            "send it as one short line, or set `text.bracketed = true` in the profile if the program takes bracketed pastes".to_owned()
        }
        (MessageState::Failed, Some(Reason::UnknownCommand)) => "without --command it goes as prose".to_owned(),
        (MessageState::Failed, Some(Reason::BlockedByHook)) => format!("{look} shows what the hook said"),
        (MessageState::Failed, Some(Reason::SubmitNotAccepted)) => {
            format!("nothing arrived: check the agent's key bindings and `keys.submit` in its profile, then `ackmux resend {id}` is safe")
        }
        (MessageState::Failed, _) => format!("nothing arrived, so `ackmux resend {id}` is safe"),
        (MessageState::Unknown, Some(Reason::NoRecord)) => {
            format!("it left the input box, and has probably arrived: look first, with {look}")
        }
        (MessageState::Unknown, Some(reason)) if reason.may_leave_text_in_box() => {
            format!("it may have arrived: look first, with {look}. If it is still in the input box, `ackmux submit {session}` submits it")
        }
        (MessageState::Unknown, _) => format!("it may have arrived: look first, with {look}"),
        (MessageState::Delivered, _) if goal == WaitFor::Reply => match receipt.turn {
            Some(Turn::Running) => format!("its turn is still running: `ackmux status {id} {wait}` waits for it"),
            Some(_) if receipt.reply.is_some() => return Vec::new(),
            None => format!("there is no reply to read without a transcript: `ackmux wait {session}` waits for the turn to end, and {look} shows the pane"),
            _ => format!("there is no reply to read; {look} shows the pane"),
        },
        (MessageState::Delivered | MessageState::Cancelled, _) => return dialog.into_iter().collect(),
    };
    let follows = if receipt.state.is_pending() { "; the message follows by itself" } else { "" };
    dialog.map(|hint| hint + follows).into_iter().chain([next]).collect()
}

/// Only the changes that a person would not take for granted. `--json` lists them all.
fn describe(change: TextChange) -> Option<&'static str> {
    match change {
        TextChange::BomDropped | TextChange::CrlfToLf | TextChange::TrailingSpaceTrimmed => None,
        TextChange::ColourStripped => Some("colour codes were removed"),
        TextChange::ControlsMadeVisible => Some("control characters were made visible"),
        TextChange::Escaped => Some(
            "what the agent would act on (a command, or for Gemini CLI each @) was escaped; --command runs a command",
        ),
        TextChange::LeadIn => Some(
            "it went as one paste behind a few words of ours, as the text is long or the pane is low",
        ),
        TextChange::AlteredByAgent => Some(
            "the agent altered it slightly, as it does with tabs, accents and invisible characters",
        ),
    }
}
