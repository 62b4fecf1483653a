//! A dialog as a message with buttons. A press counts only for the very dialog that it was shown with.

use serde::{Deserialize, Serialize};

use super::binding::Binding;
use super::inbox::{InboxItem, Stage};
use super::markup::{Span, block, plain};
use super::outbox::{OutboxItem, tell};
use super::{Address, Bridge, Button, ChatProvider, Sent};
use crate::api::Answer;
use crate::hooks;
use crate::model::{
    Dialog, DialogAnswer, ErrorKind, EventKind, Result, SessionId, SessionState, random_word,
};
use crate::store::{NewEvent, SourceTx};

const MEMO: &str = "dialog:";
/// Slack takes no more in a row.
const BUTTONS: usize = 25;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "standing", content = "words", rename_all = "snake_case")]
enum QuestionState {
    Open,
    /// By the letter with this key.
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
    /// The id of its message, once that has gone out.
    shown: Option<String>,
    #[serde(rename = "standing")]
    standing: QuestionState,
}

impl Question {
    fn all(source_tx: &SourceTx) -> Result<Vec<Self>> {
        Ok(source_tx.saved_states(MEMO)?.into_iter().map(|(_, question)| question).collect())
    }

    fn of(source_tx: &SourceTx, token: &str) -> Result<Option<Self>> {
        source_tx.saved_state(&format!("{MEMO}{token}"))
    }

    /// Changes what is stored, since the outbox may have added to that.
    fn amend(source_tx: &SourceTx, token: &str, edit: impl FnOnce(&mut Self)) -> Result<()> {
        Self::of(source_tx, token)?.map_or(Ok(()), |mut question| {
            edit(&mut question);
            source_tx.save_state(&format!("{MEMO}{token}"), &question)
        })
    }

    fn end(&self, source_tx: &SourceTx, words: &str) -> Result<()> {
        Self::amend(source_tx, &self.token, |question| {
            question.standing = QuestionState::Over(words.to_owned())
        })?;
        OutboxItem::Settle { chat: self.to.spot.chat.clone(), token: self.token.clone() }
            .store(source_tx)
    }

    /// One message holds it, with room for its outcome. What is cut is said to be.
    fn text<S: ChatProvider>(&self) -> Vec<Span> {
        let Dialog { question, detail, options, .. } = &self.dialog;
        let cut = |text: &str, most: usize| match text.floor_char_boundary(most) {
            end if end < text.len() => {
                format!("{}\n[cut here: {}screen shows more]", &text[..end], S::PREFIX)
            }
            _ => text.to_owned(),
        };
        let rows = options.iter().zip(1..).map(|(option, number)| {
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
                .then(|| block(&cut(detail.trim(), S::PART - 1_600))),
        );
        text.push(plain(&cut(&rows.collect::<String>(), 700)));
        text
    }
}

impl Bridge {
    /// Asks of each bound session's dialog where that session was last spoken to, and closes what has gone.
    pub(super) fn follow_dialogs(&self, source_tx: &SourceTx) -> Result<()> {
        let snapshot = |session| self.operations.watcher.get(session).map(|live| live.latest());
        let questions = Question::all(source_tx)?;
        for question in questions.iter().filter(|question| question.standing == QuestionState::Open)
        {
            let snapshot = snapshot(question.session);
            let unseen =
                snapshot.as_ref().is_some_and(|snapshot| snapshot.state == SessionState::Unknown);
            if !unseen
                && snapshot
                    .and_then(|snapshot| Some(snapshot.dialog.as_ref()?.id == question.dialog.id))
                    != Some(true)
            {
                question.end(source_tx, "These buttons no longer count.")?;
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
                let (token, chat) = (random_word(16), last.spot.chat.clone());
                let question = Question {
                    token: token.clone(),
                    to: last,
                    session,
                    name,
                    dialog,
                    shown: None,
                    standing: QuestionState::Open,
                };
                source_tx.save_state(&format!("{MEMO}{token}"), &question)?;
                OutboxItem::Ask { chat, token }.store(source_tx)?;
            }
        }
        Ok(())
    }

    pub(super) fn asked_at(&self, token: &str) -> Result<Option<Address>> {
        Ok(self.source_tx(|source_tx| Question::of(source_tx, token))?.map(|question| question.to))
    }

    pub(super) async fn show_dialog<S: ChatProvider>(&self, service: &S, token: &str) -> Sent {
        let question = self.source_tx(|source_tx| Question::of(source_tx, token))?;
        // It may have closed while the service was out of reach.
        let Some(question) = question.filter(|question| {
            question.standing == QuestionState::Open && question.shown.is_none()
        }) else {
            return Ok(());
        };
        let labels = question
            .dialog
            .options
            .iter()
            .zip(1..)
            .map(|(option, number)| format!("{number}. {}", option.label));
        let labels =
            labels.chain(question.dialog.options.is_empty().then(|| "Press Escape".to_owned()));
        let button = |(at, label): (usize, String)| Button {
            label: label.chars().take(60).collect(),
            data: format!("{token}:{at}"),
        };
        let buttons: Vec<_> = labels.take(BUTTONS).enumerate().map(button).collect();
        let shown = service.send(&question.to, &question.text::<S>(), &buttons).await?;
        Ok(self.source_tx(|source_tx| {
            Question::amend(source_tx, token, |question| question.shown = Some(shown))
        })?)
    }

    pub(super) async fn show_outcome<S: ChatProvider>(&self, service: &S, token: &str) -> Sent {
        let question = self.source_tx(|source_tx| Question::of(source_tx, token))?;
        let mut result = Ok(());
        if let Some(
            question @ Question { shown: Some(shown), standing: QuestionState::Over(words), .. },
        ) = &question
        {
            let text = [
                question.text::<S>(),
                vec![plain(&format!("\n\n{}", &words[..words.floor_char_boundary(300)]))],
            ]
            .concat();
            result = service.edit(&question.to.spot.chat, shown, &text).await;
        }
        if result.as_ref().err().is_none_or(|send_error| send_error.retry == super::Retry::Never) {
            self.source_tx(|source_tx| source_tx.delete_state(&format!("{MEMO}{token}")))?;
        }
        result
    }

    pub(super) async fn press<S: ChatProvider>(
        &self,
        letter: &InboxItem,
        data: &str,
    ) -> Result<()> {
        let (token, at) = data.split_once(':').unwrap_or_default();
        let question = self.source_tx(|source_tx| Question::of(source_tx, token))?;
        let question = question.filter(|question| {
            question.to.spot.chat == letter.heard.spot.chat
                && question.standing == QuestionState::Open
        });
        let option = question
            .as_ref()
            .and_then(|question| question.dialog.options.get(at.parse::<usize>().ok()?));
        let result = match (&question, option) {
            (_, Some(option)) if option.free_text => Err(ErrorKind::Usage.because(format!(
                "that option takes your own words; send {}answer TEXT",
                S::PREFIX
            ))),
            (Some(question), Some(option)) => {
                self.choose(
                    letter,
                    question,
                    DialogAnswer { labels: vec![option.label.clone()], ..DialogAnswer::default() },
                    &option.label,
                )
                .await
            }
            (Some(question), None) if question.dialog.options.is_empty() => {
                self.choose(
                    letter,
                    question,
                    DialogAnswer { dismiss: true, ..DialogAnswer::default() },
                    "Escape",
                )
                .await
            }
            _ => Err(ErrorKind::Refused.because("that dialog is no longer open")),
        };
        self.source_tx(|source_tx| {
            let outcome = match &result {
                Ok(()) => "done",
                Err(error) if error.kind == ErrorKind::Unconfirmed => {
                    tell::<S>(
                        source_tx,
                        &letter.address(),
                        &format!(
                            "It may not have been answered: {error}. {}screen shows the agent.",
                            S::PREFIX
                        ),
                    )?;
                    "unconfirmed"
                }
                Err(error) => {
                    tell::<S>(
                        source_tx,
                        &letter.address(),
                        &format!("Nothing was answered: {error}."),
                    )?;
                    "refused"
                }
            };
            let why = format!("{} has pressed a button", letter.heard.user.id);
            source_tx.log(
                &self.service.to_string(),
                &NewEvent::action(EventKind::ChatCommand, "press", outcome, why),
            )?;
            letter.close(source_tx)
        })
    }

    pub(super) async fn answer_in_words(
        &self,
        letter: &InboxItem,
        binding: &Binding,
        text: &str,
    ) -> Result<String> {
        // One that was not on show when the words were written is not what they answer.
        let written = &letter.heard.message;
        let meant = |question: &Question| {
            question.session == binding.session
                && question.standing == QuestionState::Open
                && question
                    .shown
                    .as_ref()
                    .is_some_and(|shown| (shown.len(), shown) < (written.len(), written))
                && question.to.spot.chat == letter.heard.spot.chat
        };
        let question = self.source_tx(Question::all)?.into_iter().find(meant);
        let question = question.ok_or_else(|| {
            ErrorKind::Refused.because(format!(
                "{} has no dialog open that was shown here before you wrote",
                binding.name
            ))
        })?;
        self.act(letter)?;
        self.choose(
            letter,
            &question,
            DialogAnswer { text: Some(text.to_owned()), ..DialogAnswer::default() },
            "their own words",
        )
        .await?;
        Ok(format!("{} has your answer.", binding.name))
    }

    async fn choose(
        &self,
        letter: &InboxItem,
        question: &Question,
        choice: DialogAnswer,
        label: &str,
    ) -> Result<()> {
        if self.operations.watcher.get(question.session).is_none() {
            return Err(crate::session::exited(&question.name));
        }
        self.source_tx(|source_tx| {
            InboxItem { stage: Stage::Acting, ..letter.clone() }.store(source_tx)?;
            Question::amend(source_tx, &question.token, |question| {
                question.standing = QuestionState::Pressed(letter.heard.key.clone())
            })
        })?;
        hooks::at("before_press").await;
        let choice = DialogAnswer { dialog: Some(question.dialog.id.clone()), ..choice };
        let result = self.call(letter, Answer { target: question.session.into(), choice }).await;
        hooks::at("after_press").await;
        self.source_tx(|source_tx| match &result {
            Ok(_) => question.end(source_tx, &format!("{} chose: {label}", letter.heard.user.name)),
            // A key that seems lost may only be unread, so no second one goes out.
            Err(error) if error.kind == ErrorKind::Unconfirmed => question.end(
                source_tx,
                &format!("{} chose: {label} (not confirmed)", letter.heard.user.name),
            ),
            Err(_) => self.release_press(source_tx, letter),
        })?;
        result.map(drop)
    }

    pub(super) fn release_press(&self, source_tx: &SourceTx, letter: &InboxItem) -> Result<()> {
        let pressed = QuestionState::Pressed(letter.heard.key.clone());
        let mut questions =
            Question::all(source_tx)?.into_iter().filter(|question| question.standing == pressed);
        questions.try_for_each(|question| {
            Question::amend(source_tx, &question.token, |question| {
                question.standing = QuestionState::Open
            })
        })
    }
}
