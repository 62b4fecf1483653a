//! `ackmux answer`: answers an agent's dialog.

use super::exit::Exit;
use super::explain::print_dialog;
use super::output::{answer_hint, hint, line};
use super::{Ctx, TargetArgs, input, usage};
use crate::api::{Answer, Answered, Explain};
use crate::model::{Dialog, DialogAnswer, Result};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    target: TargetArgs,
    /// The option's whole label, in any letter case, and in quotes if it has spaces. Give several
    /// labels for a question with checkboxes
    #[arg(value_name = "LABEL", required_unless_present_any = ["text", "dismiss"])]
    labels: Vec<String>,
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
    let Args { target, labels, text, dismiss, dialog } = args;
    if text.is_some() {
        input::warn_if_unread("only --text goes into the dialog");
    }
    let target = target.on(ctx);
    // The daemon refuses such labels too. This check only gives a clearer error, so it may fail.
    if labels.len() > 1
        && let Ok(explanation) = ctx.client.call(&Explain(target.clone().into())).await
        && explanation.session.dialog.is_some_and(|open| is_one_label(&open, &labels))
        && let Some(error) = usage::unquoted_label(&labels)
    {
        return Err(error);
    }
    let chosen: Vec<_> = labels.iter().map(|label| format!("{label:?}")).collect();
    let request =
        Answer { target: target.into(), answer: DialogAnswer { labels, text, dismiss, dialog } };
    let answered: Answered = ctx.client.call(&request).await?;
    ctx.out.show(&answered, || {
        let verb = if dismiss { "dismissed" } else { "answered" };
        let choice =
            if chosen.is_empty() { String::new() } else { format!(" with {}", chosen.join(", ")) };
        line(&format!("{verb} {:?} in {}{choice}", answered.dialog.question, answered.session));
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
