//! Shows an agent's dialog as a chat message with buttons. A button answers only the dialog for
//! which it was posted, and never a later dialog. For a service with no buttons, see `numbers`.

mod answer;
pub mod numbers;

use serde::{Deserialize, Serialize};

use super::binding::Binding;
use super::inbox::InboxItem;
use super::markup::{Span, block, plain};
use super::outbox::OutboxItem;
use super::{Address, Bridge, Button, ChatProvider, Sent};
use crate::model::{Dialog, Result, SessionId, SessionState, random_word};
use crate::store::SourceTx;

const KEY_PREFIX: &str = "dialog:";
/// The most buttons for one dialog. Slack allows no more than this in one row.
const BUTTONS: usize = 25;
const ESCAPE_LABEL: &str = "Press Escape";

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "standing", content = "words", rename_all = "snake_case")]
enum QuestionState {
    Open,
    /// An answer is being sent to the agent. The string is the key of the inbox item that gave the
    /// answer.
    Pressed(String),
    Over(String),
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Question {
    token: String,
    to: Address,
    session: SessionId,
    name: String,
    dialog: Dialog,
    /// The id of the chat message that shows the dialog. `None` until that message has been posted.
    shown: Option<String>,
    /// The number of the first option, if the user answers by typing a number.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    first_number: Option<usize>,
    #[serde(rename = "standing")]
    state: QuestionState,
}

impl Question {
    fn all(source_tx: &SourceTx) -> Result<Vec<Self>> {
        Ok(source_tx.saved_states(KEY_PREFIX)?.into_iter().map(|(_, question)| question).collect())
    }

    fn of(source_tx: &SourceTx, token: &str) -> Result<Option<Self>> {
        source_tx.saved_state(&format!("{KEY_PREFIX}{token}"))
    }

    /// Applies `edit` to the stored question. The question is read again first, because the outbox
    /// may have set `shown` since the caller read it.
    fn update(source_tx: &SourceTx, token: &str, edit: impl FnOnce(&mut Self)) -> Result<()> {
        Self::of(source_tx, token)?.map_or(Ok(()), |mut question| {
            edit(&mut question);
            source_tx.save_state(&format!("{KEY_PREFIX}{token}"), &question)
        })
    }

    fn end(&self, source_tx: &SourceTx, words: &str) -> Result<()> {
        Self::update(source_tx, &self.token, |question| {
            question.state = QuestionState::Over(words.to_owned())
        })?;
        numbers::end_offer(source_tx, &self.to.chat_ref.chat, &self.token)?;
        OutboxItem::Settle { chat: self.to.chat_ref.chat.clone(), token: self.token.clone() }
            .store(source_tx)
    }

    /// Whether the dialog was posted before the user wrote `item`. Message ids show the order: a
    /// later id is longer, or else sorts later.
    fn was_shown_before(&self, item: &InboxItem) -> bool {
        let written = &item.incoming.message;
        self.shown.as_ref().is_some_and(|shown| (shown.len(), shown) < (written.len(), written))
    }

    fn buttons(&self) -> Vec<Button> {
        let options = &self.dialog.options;
        let labels =
            options.iter().zip(1..).map(|(option, number)| format!("{number}. {}", option.label));
        let labels = labels.chain(options.is_empty().then(|| ESCAPE_LABEL.to_owned()));
        let button = |(at, label): (usize, String)| Button {
            label: label.chars().take(60).collect(),
            data: format!("{}:{at}", self.token),
        };
        labels.take(BUTTONS).enumerate().map(button).collect()
    }

    /// Formats the dialog to fit in one chat message, and leaves room for the outcome that is
    /// appended later. Any text that is shortened ends with a "cut here" note.
    fn text<S: ChatProvider>(&self) -> Vec<Span> {
        let Dialog { question, detail, options, .. } = &self.dialog;
        let cut = |text: &str, most: usize| match text.floor_char_boundary(most) {
            end if end < text.len() => {
                format!("{}\n[cut here: {}screen shows more]", &text[..end], S::PREFIX)
            }
            _ => text.to_owned(),
        };
        // Without buttons, this list is all that shows the options, so it gets more room.
        let room_for_options = if S::TEXT_ONLY { S::MAX_POST_UNITS / 2 } else { 700 };
        let rows = options.iter().zip(self.first_number.unwrap_or(1)..).map(|(option, number)| {
            format!(
                "\n{number}. {}{}",
                option.label,
                option.description.as_ref().map(|words| format!(": {words}")).unwrap_or_default()
            )
        });
        let mut text =
            vec![plain(&cut(&format!("{} is asking: {question}", self.name), 400)), plain("\n")];
        text.extend(
            (detail.trim() != question && !detail.trim().is_empty())
                .then(|| block(&cut(detail.trim(), S::MAX_POST_UNITS - room_for_options - 900))),
        );
        text.push(plain(&cut(&rows.collect::<String>(), room_for_options)));
        if let Some(first) = self.first_number {
            text.extend(options.is_empty().then(|| plain(&format!("\n{first}. {ESCAPE_LABEL}"))));
            text.push(plain("\n\nReply with the number alone."));
        }
        text
    }
}

impl Bridge {
    /// Posts each new dialog of a bound session to the chat from which a user last wrote to that
    /// session. Also ends each posted question whose dialog has closed.
    pub(in crate::chat) fn follow_dialogs<S: ChatProvider>(
        &self,
        source_tx: &SourceTx,
    ) -> Result<()> {
        let snapshot = |session| self.operations.watcher.get(session).map(|live| live.latest());
        let questions = Question::all(source_tx)?;
        for question in questions.iter().filter(|question| question.state == QuestionState::Open) {
            let snapshot = snapshot(question.session);
            let unseen =
                snapshot.as_ref().is_some_and(|snapshot| snapshot.state == SessionState::Unknown);
            if !unseen
                && snapshot
                    .and_then(|snapshot| Some(snapshot.dialog.as_ref()?.id == question.dialog.id))
                    != Some(true)
            {
                let words = match S::TEXT_ONLY {
                    true => format!(
                        "The dialog of {} has closed, so its numbers no longer work.",
                        question.name
                    ),
                    false => "This dialog has closed, so its buttons no longer work.".to_owned(),
                };
                question.end(source_tx, &words)?;
            }
        }
        let mut bindings = Binding::all(source_tx)?;
        bindings.sort_by_key(|binding| (binding.session, std::cmp::Reverse(binding.at)));
        bindings.dedup_by_key(|binding| binding.session);
        for Binding { session, name, last, .. } in bindings {
            let known = |dialog: &Dialog| {
                questions
                    .iter()
                    .any(|question| question.session == session && question.dialog.id == dialog.id)
            };
            if let Some(dialog) = snapshot(session)
                .and_then(|snapshot| snapshot.dialog.clone())
                .filter(|dialog| !known(dialog))
            {
                let (token, chat) = (random_word(16), last.chat_ref.chat.clone());
                let offer =
                    || numbers::offer(source_tx, &chat, &token, dialog.options.len().max(1));
                let question = Question {
                    first_number: S::TEXT_ONLY.then(offer).transpose()?,
                    token: token.clone(),
                    to: last,
                    session,
                    name,
                    dialog,
                    shown: None,
                    state: QuestionState::Open,
                };
                source_tx.save_state(&format!("{KEY_PREFIX}{token}"), &question)?;
                OutboxItem::Ask { chat, token }.store(source_tx)?;
            }
        }
        Ok(())
    }

    pub(in crate::chat) fn question_address(&self, token: &str) -> Result<Option<Address>> {
        Ok(self.source_tx(|source_tx| Question::of(source_tx, token))?.map(|question| question.to))
    }

    pub(in crate::chat) async fn show_dialog<S: ChatProvider>(
        &self,
        service: &S,
        token: &str,
    ) -> Sent {
        let question = self.source_tx(|source_tx| Question::of(source_tx, token))?;
        // Post nothing if the dialog has closed while the chat service was unreachable, or has been
        // posted already.
        let Some(question) = question
            .filter(|question| question.state == QuestionState::Open && question.shown.is_none())
        else {
            return Ok(());
        };
        let buttons = if S::TEXT_ONLY { Vec::new() } else { question.buttons() };
        let shown = service.send(self, &question.to, &question.text::<S>(), &buttons).await?;
        Ok(self.source_tx(|source_tx| {
            Question::update(source_tx, token, |question| question.shown = Some(shown))
        })?)
    }

    pub(in crate::chat) async fn show_outcome<S: ChatProvider>(
        &self,
        service: &S,
        token: &str,
    ) -> Sent {
        let question = self.source_tx(|source_tx| Question::of(source_tx, token))?;
        let mut result = Ok(());
        if let Some(
            question @ Question { shown: Some(shown), state: QuestionState::Over(words), .. },
        ) = &question
        {
            let words = &words[..words.floor_char_boundary(300)];
            result = if S::TEXT_ONLY {
                let to = Address { reply_to: None, ..question.to.clone() };
                service.send(self, &to, &[plain(words)], &[]).await.map(drop)
            } else {
                let text = [question.text::<S>(), vec![plain(&format!("\n\n{words}"))]].concat();
                service.edit(&question.to.chat_ref.chat, shown, &text).await
            };
        }
        if result.as_ref().err().is_none_or(|send_error| send_error.retry == super::Retry::Never) {
            self.source_tx(|source_tx| source_tx.delete_state(&format!("{KEY_PREFIX}{token}")))?;
        }
        result
    }
}
