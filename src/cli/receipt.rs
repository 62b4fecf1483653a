//! Prints a receipt, with hints that give its next step as `ackmux` commands.

use super::output::{answer_hint, folder, hint, line, note, stderr_line};
use crate::api::WaitFor;
use crate::model::text::quoted;
use crate::model::{
    Attachment, Dialog, MessageState, NextStep, Outcome, Reason, Receipt, TextChange,
};

/// Prints a receipt. If the caller wants the reply, only the reply goes to standard output.
pub fn print(receipt: &Receipt, goal: WaitFor, several: bool) {
    match goal {
        WaitFor::Verdict => line(&headline(receipt)),
        WaitFor::Reply => stderr_line(&headline(receipt)),
    }
    receipt.dialog.iter().for_each(print_detail);
    receipt.warnings.iter().for_each(|warning| note(warning));
    receipt.changes.iter().filter_map(|&change| describe(change)).for_each(note);
    let prefix = if several { format!("{}: ", receipt.shown_name()) } else { String::new() };
    for arrival in receipt.attachments.iter().filter_map(Attachment::arrival) {
        stderr_line(&format!("{prefix}{arrival}"));
    }
    if let Some(reply) = receipt.reply.as_ref().filter(|_| goal == WaitFor::Reply) {
        if several {
            line(&format!("==> {} <==", receipt.shown_name()));
        }
        line(reply);
    }
    hints(receipt, goal).iter().for_each(|text| hint(text));
}

/// Prints a dialog that has opened while a command is waiting. The command keeps waiting.
pub fn print_waiting_dialog(session: &str, dialog: &Dialog) {
    note(&format!("{session} is asking {:?}", dialog.question));
    print_detail(dialog);
    hint(&answer_hint(session, dialog));
}

/// Shows what a dialog is about, such as the command that is to be approved.
fn print_detail(dialog: &Dialog) {
    dialog.detail_rows().for_each(|row| stderr_line(&format!("  | {row}")));
}

pub fn headline(receipt: &Receipt) -> String {
    // The sender may have given a position in tmux that belonged to another agent a moment ago, so
    // the window and the folder show which agent got the message.
    let session = match &receipt.location {
        Some(at) => format!("{} (window {:?}, {})", at.target, at.window, folder(&at.folder)),
        None => receipt.session.clone(),
    };
    receipt.headline(&session)
}

fn hints(receipt: &Receipt, goal: WaitFor) -> Vec<String> {
    let stays_queued = receipt.state.is_pending();
    let then = if stays_queued { "; the message follows by itself" } else { "" };
    let answer =
        receipt.dialog.iter().map(|dialog| answer_hint(receipt.shown_name(), dialog) + then);
    answer.chain(next_step_hint(receipt, goal)).collect()
}

fn next_step_hint(receipt: &Receipt, goal: WaitFor) -> Option<String> {
    let (id, session) = (&receipt.id, quoted(receipt.shown_name()));
    let look = format!("`ackmux read {session} --screen`");
    match (receipt.next_step(), receipt.outcome()) {
        // A sender who cancelled a message, or did not ask for its reply, needs no advice.
        (_, Outcome::Cancelled) => None,
        (_, Outcome::Delivered(..)) if goal == WaitFor::Verdict => None,
        (Some(NextStep::Wait | NextStep::Unblock), _) => Some(wait_hint(receipt, goal)),
        (Some(NextStep::Resume), _) => Some(format!(
            "the message is delivered after `ackmux resume {session}`; `ackmux cancel {id}` takes it back"
        )),
        (Some(NextStep::Resend), _) => Some(resend_hint(receipt, &look)),
        (Some(NextStep::LookFirst), _) => Some(look_first_hint(receipt, &look)),
        (None, Outcome::Delivered(_, None)) => Some(format!(
            "there is no reply to read without a transcript: `ackmux wait {session}` waits for the turn to end, and {look} shows the pane"
        )),
        (None, _) if receipt.reply.is_some() => None,
        (None, _) => Some(format!("there is no reply to read; {look} shows the pane")),
    }
}

fn wait_hint(receipt: &Receipt, goal: WaitFor) -> String {
    let (id, session) = (&receipt.id, quoted(receipt.shown_name()));
    let flags = match goal {
        // Without `--through-dialogs`, the command would return at once for the same dialog.
        WaitFor::Reply if receipt.needs_person => "--reply --through-dialogs",
        WaitFor::Reply => "--reply",
        WaitFor::Verdict => "--wait",
    };
    let status = format!("`ackmux status {id} {flags}`");
    match (receipt.state, receipt.reason) {
        (MessageState::Delivered, _) => {
            format!("the turn is still running: {status} waits for the reply")
        }
        (MessageState::Accepted, _) => {
            format!("{status} waits for the message; it is too late to cancel")
        }
        (MessageState::Queued, Some(Reason::Remote)) => format!(
            "ackmux will keep trying; check the host with `ackmux list --fleet`, or wait for the message with {status}"
        ),
        (MessageState::Queued, Some(Reason::Limited)) if receipt.dialog.is_none() => format!(
            "`ackmux explain {session}` says when the limit ends, and `ackmux resume {session}` stops waiting for that; `ackmux cancel {id}` takes the message back"
        ),
        _ => format!("{status} follows it, `ackmux cancel {id}` takes it back"),
    }
}

fn resend_hint(receipt: &Receipt, look: &str) -> String {
    let (id, session) = (&receipt.id, quoted(receipt.shown_name()));
    match receipt.reason {
        Some(Reason::ResumeFailed) => format!(
            "nothing arrived: `ackmux resume {session}` shows why the agent does not start; fix that, then run `ackmux resend {id}`"
        ),
        Some(Reason::AgentExited) => format!(
            "nothing arrived: start the agent again, then run `ackmux resend {id} --to TARGET`"
        ),
        Some(Reason::NoBracketedPaste) => {
            "send the message as one short line, or set `text.bracketed = true` in the profile if the program takes bracketed pastes".to_owned()
        }
        Some(Reason::LooksLikeCommand) => {
            "nothing was typed: begin the text with a word, or add --command if the program should run it".to_owned()
        }
        Some(Reason::TooLong) => {
            "nothing was typed: send the text in parts, or save it in a file and tell the agent to read that file".to_owned()
        }
        Some(Reason::Refused) if receipt.host.is_some() && !receipt.attachments.is_empty() => {
            "nothing arrived; a host that runs ackmux 0.1.0 takes no files, and refuses such a message as empty".to_owned()
        }
        Some(Reason::UnknownCommand) => "leave out --command to send the text as an ordinary prompt".to_owned(),
        Some(Reason::BlockedByHook) => format!("{look} shows what the hook said"),
        Some(Reason::SubmitNotAccepted) => format!(
            "nothing arrived: check the agent's key bindings and `keys.submit` in its profile, then `ackmux resend {id}` is safe"
        ),
        _ => format!("nothing arrived, so `ackmux resend {id}` is safe"),
    }
}

fn look_first_hint(receipt: &Receipt, look: &str) -> String {
    match receipt.reason {
        Some(Reason::NoRecord) => format!(
            "the message left the input box, and has probably arrived: look first, with {look}"
        ),
        Some(reason) if reason.may_leave_text_in_box() => format!(
            "the message may have arrived: look first, with {look}. If the text is still in the input box, `ackmux submit {}` submits it",
            quoted(receipt.shown_name())
        ),
        _ => format!("the message may have arrived: look first, with {look}"),
    }
}

/// Describes a change to the text, unless a person would take the change for granted. `--json`
/// lists every change.
fn describe(change: TextChange) -> Option<&'static str> {
    match change {
        TextChange::BomDropped | TextChange::CrlfToLf | TextChange::TrailingSpaceTrimmed => None,
        TextChange::ColourStripped => Some("colour codes were removed"),
        TextChange::ControlsMadeVisible => Some("control characters were made visible"),
        TextChange::Escaped => Some(
            "text that the agent would act on (a command, or each @ for Gemini CLI) was escaped; use --command to run a command",
        ),
        TextChange::LeadIn => Some(
            "ackmux pasted the text in one piece and put a few words before it, because the text is long or the pane has few rows",
        ),
        TextChange::AlteredByAgent => Some(
            "the agent altered the text slightly, as it does with tabs, accents and invisible characters",
        ),
    }
}
