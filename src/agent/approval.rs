//! Finds the option of a dialog that `answer --yes` or `answer --no` means.

use std::sync::LazyLock;

use regex::Regex;

use super::Profile;
use super::profile::found;
use crate::model::text::quoted;
use crate::model::{Dialog, DialogOption, ErrorKind, Result};

/// The whole labels that approve one action and nothing more, unless a profile has `dialog.yes`.
static YES: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i)^(yes|yes, proceed|yes, just this once|(yes, )?(allow|approve) once)$")
        .unwrap()
});
/// The starts of the labels that approve, whether once or for good.
static ANY_YES: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?i)^(yes|allow|approve)\b").unwrap());
/// The starts of the labels that refuse, unless a profile has `dialog.no`.
static NO: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(?i)^(no|reject|deny)\b").unwrap());
/// Words by which a refusal would also apply to later requests.
static LASTING: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?i)\b(always|never|again|future|session|block)\b").unwrap());

/// What to do with a dialog.
#[derive(Debug, PartialEq)]
pub enum Approval<'a> {
    Choose(&'a str),
    /// The refusing option is a text field, which does nothing while it is empty.
    Dismiss,
}

impl Profile {
    /// Refuses a dialog whose answer the agent would remember, or that is no question of yes or no.
    pub fn approval<'a>(&self, dialog: &'a Dialog, yes: bool) -> Result<Approval<'a>> {
        let refuse = |why: &str| {
            let labels: Vec<_> =
                dialog.options.iter().map(|option| quoted(&option.label)).collect();
            let hint = match labels.is_empty() {
                true => "answer it in the pane, or press Escape with --dismiss".to_owned(),
                false => format!("give one of its labels instead: {}", labels.join(", ")),
            };
            Err(ErrorKind::Refused.because(format!("{:?} {why}", dialog.question)).hint(hint))
        };
        let is_trust = self
            .launch
            .trust
            .as_ref()
            .is_some_and(|trust| trust.question.is_match(&dialog.question));
        if is_trust || found(&self.dialog.remembered, &dialog.question).is_some() {
            return refuse("is not about one action: the agent would remember the answer");
        }
        let options = || dialog.options.iter().filter(|option| option.checked.is_none());
        if yes {
            let once = self.dialog.yes.as_deref().unwrap_or(&YES);
            let approves =
                |option: &&DialogOption| !option.free_text && once.is_match(&option.label);
            return match options().filter(approves).collect::<Vec<_>>()[..] {
                [option] => Ok(Approval::Choose(&option.label)),
                _ => refuse("has no option that only approves this once"),
            };
        }
        // In a question of the model's, an option such as "No database" is no refusal.
        let approves =
            |label: &str| ANY_YES.is_match(label) || found(&self.dialog.yes, label).is_some();
        if !options().any(|option| approves(&option.label)) {
            return refuse("is not a question of yes or no");
        }
        let no = self.dialog.no.as_deref().unwrap_or(&NO);
        match options()
            .find(|option| no.is_match(&option.label) && !LASTING.is_match(&option.label))
        {
            Some(option) if option.free_text => Ok(Approval::Dismiss),
            Some(option) => Ok(Approval::Choose(&option.label)),
            None => refuse("has no option that only refuses this once"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::agent::Profiles;

    #[test]
    fn yes_and_no_never_pick_an_answer_that_lasts() {
        let profiles = Profiles::built_in();
        for (agent, question, labels, yes, no) in [
            (
                "claude",
                "Proceed?",
                "Yes, and always allow|Yes|No, and don't ask again|No",
                Some("Yes"),
                Some("No"),
            ),
            ("claude", "Proceed?", "Yes, allow all edits during this session|Nothing", None, None),
            ("claude", "Do you want to use this API key?", "Yes|No (recommended)", None, None),
            ("copilot", "Do you trust the files in this folder?", "Yes|No", None, None),
            ("gemini", "Do you want to allow this read?", "Yes|No", None, None),
            (
                "opencode",
                "Permission required",
                "Allow always|Allow once|Reject",
                Some("Allow once"),
                Some("Reject"),
            ),
            ("codex", "Which database?", "Postgres|No database", None, None),
        ] {
            let option =
                |label: &str| DialogOption { label: label.into(), ..DialogOption::default() };
            let (id, detail) = Default::default();
            let dialog = Dialog {
                id,
                question: question.into(),
                detail,
                options: labels.split('|').map(option).collect(),
            };
            let profile = profiles.get(agent).unwrap();
            let picks = [true, false].map(|yes| profile.approval(&dialog, yes).ok());
            assert_eq!(picks, [yes, no].map(|label| label.map(Approval::Choose)), "{labels}");
        }
    }
}
