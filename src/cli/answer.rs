//! `ackmux answer`: answers an agent's dialog.

use super::exit::Exit;
use super::explain::print_dialog;
use super::output::{answer_hint, hint, line};
use super::{Ctx, TargetArgs, input, parse_error};
use crate::api::{Answer, Answered, Explain};
use crate::model::{Dialog, DialogAnswer, Result};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    target: TargetArgs,
    /// The option's whole label, in any letter case, and in quotes if it has spaces. Give several
    /// labels for a question with checkboxes
    #[arg(value_name = "LABEL", required_unless_present_any = ["text", "dismiss", "yes", "no"])]
    labels: Vec<String>,
    /// Approve the command or edit that the agent asks about, this once and never for good
    #[arg(short, long, conflicts_with_all = ["labels", "text", "dismiss", "no"])]
    yes: bool,
    /// Refuse the command or edit that the agent asks about
    #[arg(short, long, conflicts_with_all = ["labels", "text", "dismiss"])]
    no: bool,
    /// Type this text into the dialog's free-text option
    #[arg(long, allow_hyphen_values = true)]
    text: Option<String>,
    /// Dismiss the dialog instead of choosing an option: press Escape once, or answer No in aider
    #[arg(long, conflicts_with_all = ["labels", "text"])]
    dismiss: bool,
    /// Answer only if the open dialog has this id, as shown by `explain` or `list --json`
    #[arg(long, value_name = "ID")]
    dialog: Option<String>,
}

pub async fn run(ctx: &Ctx, args: Args) -> Result<Exit> {
    let Args { target, labels, yes, no, text, dismiss, dialog } = args;
    if text.is_some() {
        input::warn_if_unread("only --text goes into the dialog");
    }
    let target = target.on(ctx);
    // The daemon refuses such labels too. This check only gives a clearer error, so it may fail.
    if labels.len() > 1
        && let Ok(explanation) = ctx.client.call(&Explain(target.clone().into())).await
        && explanation.session.dialog.is_some_and(|open| is_one_label(&open, &labels))
        && let Some(error) = parse_error::unquoted_label(&labels)
    {
        return Err(error);
    }
    let approve = (yes || no).then_some(yes);
    let request = Answer {
        target: target.into(),
        answer: DialogAnswer { labels, text, dismiss, approve, dialog },
    };
    let answered: Answered = ctx.client.call(&request).await?;
    ctx.out.show(&answered, || {
        let verb = match approve {
            Some(true) => "approved",
            Some(false) => "refused",
            None if dismiss => "dismissed",
            None => "answered",
        };
        let chosen: Vec<_> = answered.labels.iter().map(|label| format!("{label:?}")).collect();
        let choice =
            if chosen.is_empty() { String::new() } else { format!(" with {}", chosen.join(", ")) };
        line(&format!("{verb} {:?} in {}{choice}", answered.dialog.question, answered.session));
        if approve.is_some() {
            answered.dialog.detail_rows().for_each(|row| line(&format!("  | {row}")));
        }
        if let Some(next) = &answered.next {
            line("another dialog follows:");
            print_dialog(next);
            hint(&answer_hint(&answered.session, next));
        }
    });
    Ok(Exit::Done)
}

/// Whether `words` together are the label of one option, and cannot also mean several checkboxes.
fn is_one_label(dialog: &Dialog, words: &[String]) -> bool {
    let normalize = |text: &str| text.split_whitespace().collect::<String>().to_lowercase();
    let is_label = |text: &str| {
        dialog.options.iter().any(|option| normalize(&option.label) == normalize(text))
    };
    let has_checkboxes = dialog.options.iter().any(|option| option.checked.is_some());
    is_label(&words.join(" ")) && !(has_checkboxes && words.iter().all(|word| is_label(word)))
}
