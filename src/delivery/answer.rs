//! Answers a dialog by the labels of its options.
//!
//! No key is ever repeated. A key that seems lost may only be unread, and a repeat would then act
//! twice.

use std::sync::Arc;
use std::time::Duration;

use super::keys::{KeyInput, SESSION, refused, unconfirmed, wait_for, write};
use crate::agent::{Approval, BoxContent, Extent, Focus, Menu, PreparedText};
use crate::model::text::{clean, quoted};
use crate::model::{
    Dialog, DialogAnswer, DialogOption, Error, ErrorKind, EventKind, EventOutcome, Reason, Result,
};
use crate::store::NewEvent;
use crate::watch::{LiveSession, Snapshot};

/// The most options to scroll through.
const MAX_OPTIONS: usize = 100;

pub struct Answered {
    pub dialog: Dialog,
    /// The labels of the options that were chosen.
    pub labels: Vec<String>,
    /// The dialog that has replaced the answered one, if any.
    pub next: Option<Dialog>,
}

pub async fn answer(live: &LiveSession, choice: &DialogAnswer) -> Result<Answered> {
    let age = live.profile().timing.dialog;
    let snapshot =
        wait_for(live, |snapshot| !is_opening(snapshot, age)).await.unwrap_or_else(|last| last);
    let (dialog, menu) = open_dialog(&snapshot, choice.dialog.as_deref())?;
    let choice =
        &match choice.approve.map(|yes| live.profile().approval(dialog, yes)).transpose()? {
            Some(Approval::Choose(label)) => {
                DialogAnswer { labels: vec![label.to_owned()], ..DialogAnswer::default() }
            }
            Some(Approval::Dismiss) => DialogAnswer { dismiss: true, ..DialogAnswer::default() },
            None => choice.clone(),
        };
    let mut driver = DialogDriver {
        live,
        id: dialog.id.clone(),
        request: (!menu.shows_option_note).then(|| menu.identity()),
        scrolled: Vec::new(),
        moved_to: None,
    };
    let mut result = driver.answer(menu, choice).await;
    if let (Err(error), Some(moved_to)) = (&mut result, &driver.moved_to) {
        error.message += &selection_warning(&*live.refresh().await, moved_to);
    }

    let kind = if choice.dismiss { EventKind::DialogDismiss } else { EventKind::DialogAnswer };
    let outcome = match &result {
        Ok(_) => EventOutcome::Closed,
        Err(error) if error.kind == ErrorKind::Unconfirmed => EventOutcome::Unconfirmed,
        Err(_) => EventOutcome::Refused,
    };
    live.context().log(live.id, &NewEvent::new(kind, outcome, None));
    Ok(Answered { dialog: dialog.clone(), labels: choice.labels.clone(), next: result? })
}

/// The warning to add when an answer fails after an arrow key. The option that is left selected may
/// allow more than the option that a person expects to be selected.
fn selection_warning(snapshot: &Snapshot, moved_to: &str) -> String {
    let mut options = snapshot.dialog.iter().flat_map(|dialog| &dialog.options);
    let selected =
        options.find(|option| option.selected).map(|option| format!("{:?}", option.label));
    let now = match selected {
        Some(selected) if selected == moved_to => format!("{selected} is selected now"),
        // The last arrow key may be unread.
        Some(selected) => {
            format!("{selected} shows as selected, though a late key could still select {moved_to}")
        }
        None => format!("{moved_to} may be selected now"),
    };
    format!(
        "; arrow keys were sent and {now}, so check the selection before pressing Enter in the pane"
    )
}

/// Whether a dialog is too new to take keys. Agents ignore keys for a moment after a dialog opens,
/// so that a key meant for the input box cannot answer the dialog.
fn is_opening(snapshot: &Snapshot, age: Duration) -> bool {
    let draft = snapshot.parsed.has_text_in_box();
    let is_new = (snapshot.dialog.is_some() || snapshot.obstacle == Some(Reason::Dialog))
        && snapshot.dialog_age < age;
    // Claude Code also keeps the focus in its box for a moment after the box was last used.
    let lacks_focus = snapshot.parsed.menu.as_ref().is_some_and(|menu| menu.focus == Focus::Input);
    (is_new || lacks_focus) && !draft
}

/// Returns the dialog on the screen, provided that keys would reach it and that it has the `id`, if
/// one is given.
fn open_dialog<'a>(snapshot: &'a Snapshot, id: Option<&str>) -> Result<(&'a Dialog, &'a Menu)> {
    let refuse = |why: String| ErrorKind::Refused.because(why);
    let (Some(dialog), Some(menu)) = (&snapshot.dialog, &snapshot.parsed.menu) else {
        return Err(refuse(format!("no dialog is recognised: the agent is {}", snapshot.state))
            .hint(format!("`ackmux read {SESSION} --screen` shows the pane")));
    };
    if id.is_some_and(|id| id != dialog.id) {
        return Err(refuse(format!(
            "another dialog is open now, {}: {:?}",
            dialog.id, dialog.question
        ))
        .hint(format!("`ackmux explain {SESSION}` shows the dialog")));
    }
    let draft = snapshot.parsed.has_text_in_box();
    match menu.focus {
        Focus::Input => Err(refused(Reason::Draft)),
        // The key that answers this dialog would be typed into the draft.
        Focus::Signature { ref keys, .. } if draft && !keys.is_empty() => {
            Err(refused(Reason::Draft))
        }
        _ => Ok((dialog, menu)),
    }
}

struct DialogDriver<'a> {
    live: &'a LiveSession,
    /// The id of the dialog that is being answered.
    id: String,
    /// What the dialog asks, from `Menu::identity`. `None` for as long as a note on an option has
    /// hidden the dialog's text.
    request: Option<String>,
    /// All of the dialog's options, if they had to be collected by scrolling.
    scrolled: Vec<DialogOption>,
    /// Set once an arrow key has been sent: a description of the option that the key should have
    /// selected.
    moved_to: Option<String>,
}

impl DialogDriver<'_> {
    async fn answer(&mut self, menu: &Menu, choice: &DialogAnswer) -> Result<Option<Dialog>> {
        if choice.dismiss {
            return self.close(self.live.profile().keys.escape.clone(), |_| true).await;
        }
        let plain =
            choice.text.is_none() && menu.options.iter().all(|option| option.checked.is_none());
        let in_sight =
            plain && choice.labels.iter().all(|label| find(&menu.options, label).is_ok());
        let mut menu = menu.clone();
        match &choice.labels[..] {
            _ if !menu.partly_hidden || menu.focus != Focus::Options => {}
            [label] if plain && menu.first_number.is_some() => {
                menu = self.scroll_to(menu, label).await?
            }
            _ if in_sight => {}
            _ => self.scrolled = self.collect_options(&menu).await?,
        }
        let options = &menu.with_all_options(&self.scrolled).options;
        let mut picks =
            choice.labels.iter().map(|label| find(options, label)).collect::<Result<Vec<_>>>()?;
        let multi_select = options.iter().any(|option| option.checked.is_some());
        let field = options.iter().position(|option| option.free_text);
        let text = choice.text.as_deref().map(clean).transpose()?;
        if let Some((text, _)) = &text {
            let field = field
                .ok_or_else(|| refuse("this dialog has no empty free-text option", options))?;
            picks.retain(|&pick| pick != field);
            if !multi_select && !picks.is_empty() {
                return Err(refuse("give a label or --text, not both", options));
            }
            self.fill_field(field, text).await?;
            picks.push(field);
            if multi_select && self.live.profile().keys.open_field.is_some() {
                // A text field that had to be opened takes the arrow keys until the field is closed
                // again.
                let open = |menu: &Menu| matches!(menu.focus, Focus::Field(_));
                self.write_if(|| KeyInput::Keys("\r".to_owned()), open).await?;
                self.wait_for_menu(|_, menu| !open(menu)).await?;
            }
        } else if field.is_some_and(|field| picks.contains(&field)) {
            return Err(refuse("that option needs --text", options));
        }

        let button =
            options.iter().position(|option| option.checked.is_none() && !option.free_text);
        let last = match picks[..] {
            [only] if multi_select && Some(only) == button => only,
            [_, ..] if multi_select => match (button, &self.live.profile().keys.next_question) {
                (Some(button), _) => self.set_checkboxes(options, &picks).await.map(|()| button)?,
                (None, Some(key)) => {
                    self.set_checkboxes(options, &picks).await?;
                    return self.close(key.clone(), |_| true).await;
                }
                (None, None) => {
                    return Err(refuse(
                        "the dialog shows no button that confirms these options",
                        options,
                    ));
                }
            },
            [only] => only,
            _ => return Err(refuse("this dialog takes exactly one option", options)),
        };
        if let Focus::Signature { keys, .. } = &menu.focus {
            return self.close(keys[last].clone(), |_| true).await;
        }
        self.select(last).await?;
        let label = (Some(last) != field).then(|| &options[last].label);
        let chosen = |menu: &Menu| {
            menu.selected() == Some(last)
                && label.is_none_or(|label| *label == menu.options[last].label)
        };
        self.close("\r".to_owned(), chosen).await
    }

    /// Moves down the list until the selection wraps around to where it began, and returns all the
    /// options.
    async fn collect_options(&mut self, menu: &Menu) -> Result<Vec<DialogOption>> {
        let (mut all, mut at) = (menu.options.clone(), selected_label(menu));
        let down = self.live.profile().keys.down.clone();
        for _ in 0..MAX_OPTIONS {
            self.press_arrow(&down, None, |menu| selected_label(menu) == at).await?;
            let moved =
                |_: &Snapshot, menu: &Menu| selected_label(menu).is_some_and(|now| Some(now) != at);
            let now = self.wait_for_menu(moved).await?;
            at = selected_label(&now);
            for option in now.options {
                if all.iter().all(|known| known.label != option.label) {
                    all.push(option);
                }
            }
            if at == selected_label(menu) {
                break;
            }
        }
        Ok(all)
    }

    /// Selects an option in a numbered list that does not fit on the screen, and returns the list
    /// as it then shows.
    ///
    /// Such a list may not wrap around at its end, and shows an option's whole label only while the
    /// option is selected.
    async fn scroll_to(&mut self, mut menu: Menu, label: &str) -> Result<Menu> {
        let profile = self.live.profile();
        let mut passed: Vec<DialogOption> = Vec::new();
        for _ in 0..MAX_OPTIONS {
            let (selected, at) =
                (menu.selected().ok_or_else(unexpected_change)?, selected_label(&menu));
            // To find an option that is out of sight, go to the top first and then search
            // downwards.
            let at_top = !passed.is_empty() || (menu.first_number, selected) == (Some(1), 0);
            let up = match find(&menu.options, label) {
                Ok(index) if index == selected => return Ok(menu),
                Ok(index) => index < selected,
                Err(_) if passed.contains(&menu.options[selected]) => break,
                Err(_) => !at_top,
            };
            passed.extend(at_top.then(|| menu.options[selected].clone()));
            let key = if up { &profile.keys.up } else { &profile.keys.down };
            self.press_arrow(key, None, |menu| selected_label(menu) == at).await?;
            match self
                .wait_for_menu(|_, menu| selected_label(menu).is_some_and(|now| Some(now) != at))
                .await
            {
                Ok(moved) => menu = moved,
                Err(_) if at_top && find(&menu.options, label).is_err() => break,
                Err(error) => return Err(error),
            }
        }
        Err(find(&passed, label).err().unwrap_or_else(unexpected_change))
    }

    fn menu(&self, snapshot: &Snapshot) -> Result<Menu> {
        Ok(open_dialog(snapshot, Some(&self.id))?.1.with_all_options(&self.scrolled))
    }

    /// Writes `input` if our dialog is still open and passes `ready`. Returns the snapshot from
    /// before the write.
    async fn write_if(
        &self,
        input: impl Fn() -> KeyInput,
        ready: impl Fn(&Menu) -> bool,
    ) -> Result<Arc<Snapshot>> {
        let decide = |snapshot: &Snapshot| match ready(&self.menu(snapshot)?) {
            true => Ok(Some(input())),
            false => Err(unexpected_change()),
        };
        Ok(write(self.live, decide).await?.0)
    }

    async fn press_arrow(
        &mut self,
        key: &str,
        to: Option<&DialogOption>,
        ready: impl Fn(&Menu) -> bool,
    ) -> Result<Arc<Snapshot>> {
        // Gemini CLI can miss a key that arrives just after a text field has been selected.
        let dialog = self.live.latest().dialog.clone();
        let mut options = dialog.iter().flat_map(|dialog| &dialog.options);
        if options.any(|option| option.selected && option.free_text) {
            tokio::time::sleep(self.live.profile().timing.dialog).await;
        }
        let written = self.write_if(|| KeyInput::Keys(key.to_owned()), ready).await;
        if written.as_ref().err().is_none_or(|error| error.kind == ErrorKind::Unconfirmed) {
            self.moved_to = Some(
                to.map_or("another option".to_owned(), |option| format!("{:?}", option.label)),
            );
        }
        written
    }

    /// Waits until our dialog passes `test`.
    async fn wait_for_menu(&self, test: impl Fn(&Snapshot, &Menu) -> bool) -> Result<Menu> {
        let ours =
            |snapshot: &Snapshot| self.menu(snapshot).is_ok_and(|menu| test(snapshot, &menu));
        self.menu(&*wait_for(self.live, ours).await.map_err(|_| unexpected_change())?)
    }

    /// Moves the selection to the option `target`. If this answer has sent an arrow key, also waits
    /// for `timing.confirm_gap`, because an agent may discard an Enter that follows too soon.
    async fn select(&mut self, target: usize) -> Result<()> {
        let profile = self.live.profile();
        let menu = self.menu(&self.live.latest())?;
        let keys = &profile.keys;
        let (back, forth) = match (&menu.focus, &keys.left, &keys.right) {
            (Focus::Buttons, Some(left), Some(right)) => (left, right),
            _ => (&keys.up, &keys.down),
        };
        let wraps = menu.focus == Focus::Buttons && keys.buttons_wrap;
        let mut at = menu.selected().ok_or_else(unexpected_change)?;
        while at != target {
            let (key, next) = match at < target {
                // Wrap around to the last button, which refuses. That way, the selection passes
                // over no button that allows more.
                true if wraps && at == 0 && target > 1 && target + 1 == menu.options.len() => {
                    (back, target)
                }
                true => (forth, at + 1),
                false => (back, at - 1),
            };
            let before = self
                .press_arrow(key, menu.options.get(next), |menu| menu.selected() == Some(at))
                .await?;
            self.wait_for_selection(next, &before).await?;
            at = next;
        }
        if self.moved_to.is_some() {
            tokio::time::sleep(profile.timing.confirm_gap).await;
        }
        Ok(())
    }

    /// Waits until our arrow key has selected the option `next`.
    ///
    /// Selecting an option can replace the dialog's text with a note on that option, or bring the
    /// text back. The watcher then gives the dialog a new id, which this function adopts.
    async fn wait_for_selection(&mut self, next: usize, before: &Snapshot) -> Result<()> {
        let labels =
            |menu: &Menu| Vec::from_iter(menu.options.iter().map(|option| option.label.clone()));
        let (key_at, before) = (before.key_at(), self.menu(before)?);
        let has_new_text = |snapshot: &Snapshot| {
            let (dialog, menu) = snapshot.dialog.as_ref().zip(snapshot.parsed.menu.as_ref())?;
            let same_request =
                self.request.as_ref().is_none_or(|request| *request == menu.identity());
            (menu.shows_option_note != before.shows_option_note
                && (menu.shows_option_note || same_request)
                && (&menu.question, labels(menu)) == (&before.question, labels(&before))
                && menu.selected() == Some(next)
                && snapshot.key_at() <= key_at)
                .then(|| (dialog.id.clone(), menu.clone()))
        };
        let selected = |snapshot: &Snapshot| {
            self.menu(snapshot).is_ok_and(|menu| menu.selected() == Some(next))
                || has_new_text(snapshot).is_some()
        };
        let snapshot = wait_for(self.live, selected).await.map_err(|_| unexpected_change())?;
        if let Some((id, menu)) = has_new_text(&snapshot) {
            self.id = id;
            self.request =
                self.request.take().or((!menu.shows_option_note).then(|| menu.identity()));
        }
        Ok(())
    }

    async fn fill_field(&mut self, field: usize, text: &str) -> Result<()> {
        let profile = self.live.profile();
        let text = PreparedText::new(&profile, text, true, usize::MAX);
        self.select(field).await?;
        let closed = |menu: &Menu| menu.selected() == Some(field) && menu.focus == Focus::Options;
        let open = self.live.latest().parsed.field().is_some();
        if let Some(key) = profile.keys.open_field.as_ref().filter(|_| !open) {
            self.write_if(|| KeyInput::Keys(key.clone()), closed).await?;
        }
        self.wait_for_menu(|_, menu| matches!(menu.focus, Focus::Field(_))).await?;
        let empty = |menu: &Menu| {
            menu.selected() == Some(field) && menu.focus == Focus::Field(String::new())
        };
        // Remove the space that a prompt needs at its end, because a text field would keep that
        // space.
        let mut pieces = text.pieces.clone();
        pieces.last_mut().into_iter().for_each(|last| last.truncate(last.trim_end().len()));
        self.write_if(|| KeyInput::Paste(pieces.clone()), empty).await?;
        let whole = |shown| matches!(shown, BoxContent::Ours(ours) if ours.extent == Extent::Whole);
        let seen =
            self.wait_for_menu(|snapshot, _| whole(text.shown_in(&snapshot.parsed, 0))).await;
        tokio::time::sleep(profile.timing.submit_gap).await;
        seen.map(drop).map_err(|_| {
            unconfirmed(
                "the text did not appear in full in the dialog's field, and may still be there",
            )
        })
    }

    /// Checks the boxes in `picks`, and unchecks all the others.
    async fn set_checkboxes(&mut self, options: &[DialogOption], picks: &[usize]) -> Result<()> {
        for (index, option) in options.iter().enumerate().filter(|(_, o)| !o.free_text) {
            let wanted = Some(picks.contains(&index));
            if option.checked.is_some() && option.checked != wanted {
                let state = |menu: &Menu| menu.options.get(index).and_then(|option| option.checked);
                self.select(index).await?;
                let ready = |menu: &Menu| menu.selected() == Some(index) && state(menu) != wanted;
                self.write_if(|| KeyInput::Keys("\r".to_owned()), ready).await?;
                self.wait_for_menu(|_, menu| state(menu) == wanted).await?;
            }
        }
        Ok(())
    }

    /// Sends the key that ends the dialog, and waits until the dialog has closed. Returns the next
    /// dialog, if any.
    async fn close(&self, key: String, ready: impl Fn(&Menu) -> bool) -> Result<Option<Dialog>> {
        self.write_if(|| KeyInput::Keys(key.clone()), ready).await?;
        let closed = |snapshot: &Snapshot| match &snapshot.dialog {
            Some(dialog) => dialog.id != self.id,
            None => !matches!(snapshot.obstacle, Some(Reason::Dialog | Reason::TmuxUnreachable)),
        };
        let snapshot = wait_for(self.live, closed).await;
        let snapshot =
            snapshot.map_err(|_| unconfirmed("the key was sent, but the dialog has not closed"))?;
        if snapshot.dialog.is_none() {
            return Ok(None);
        }
        // tmux may serve two overlapping captures in either order, so the closed dialog can show
        // once more under a new id. A capture that begins now cannot show it.
        Ok(self.live.refresh().await.dialog.clone())
    }
}

fn selected_label(menu: &Menu) -> Option<String> {
    Some(menu.options[menu.selected()?].label.clone())
}

/// Finds the only option with this label. A prefix never matches: `Yes` must not pick `Yes, and
/// always allow`.
fn find(options: &[DialogOption], label: &str) -> Result<usize> {
    let plain = |text: &str| text.split_whitespace().collect::<String>().to_lowercase();
    // The text after ` · ` is listed as the option's description, but the caller may have included
    // it in the label.
    let long =
        |option: &DialogOption| Some(format!("{}·{}", option.label, option.description.as_ref()?));
    let fits = |option: &DialogOption| {
        [Some(option.label.clone()), long(option)]
            .iter()
            .flatten()
            .any(|name| plain(name) == plain(label))
    };
    let mut found = (0..options.len()).filter(|&index| fits(&options[index]));
    match (found.next(), found.next()) {
        (Some(index), None) => Ok(index),
        (None, _) => Err(refuse(&format!("no option is labelled {label:?}"), options)),
        _ => Err(refuse(&format!("several options are labelled {label:?}"), options)),
    }
}

fn refuse(why: &str, options: &[DialogOption]) -> Error {
    let labels: Vec<_> = options.iter().map(|option| quoted(&option.label)).collect();
    ErrorKind::Refused.because(why).hint(match labels.is_empty() {
        true => {
            "the dialog shows no options: answer it in the pane, or press Escape with --dismiss"
                .to_owned()
        }
        false => format!("the options are: {}", labels.join(", ")),
    })
}

fn unexpected_change() -> Error {
    ErrorKind::Refused
        .because("the dialog did not respond as expected, so nothing was confirmed")
        .hint(format!("`ackmux explain {SESSION}` shows the dialog as it is now"))
}
