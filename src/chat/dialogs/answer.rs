//! Answers a dialog with a button press, a number or the user's own words. Each answer is recorded
//! before its keys are sent, so that a crash cannot repeat it.

use std::time::Duration;

use super::{Question, QuestionState};
use crate::api::Answer;
use crate::chat::binding::Binding;
use crate::chat::inbox::{InboxItem, Stage};
use crate::chat::outbox::queue_plain_text;
use crate::chat::{Bridge, ChatProvider};
use crate::hooks;
use crate::model::{DialogAnswer, ErrorKind, EventKind, EventOutcome, Result};
use crate::runtime::wait_until;
use crate::store::{NewEvent, SourceTx, Topic};

/// How long a typed answer waits for the service to confirm the post of its dialog.
const POST_CONFIRMED_WITHIN: Duration = Duration::from_secs(15);

impl Bridge {
    /// Waits until each open dialog that `is_meant` has the id of its post. A user can read a post,
    /// and answer it, before the service has confirmed that post to ackmux.
    async fn await_shown(&self, is_meant: impl Fn(&Question) -> bool) -> Result<()> {
        let is_unconfirmed = |question: &Question| {
            is_meant(question) && question.state == QuestionState::Open && question.shown.is_none()
        };
        let read = || Ok(self.source_tx(Question::all)?.iter().any(is_unconfirmed));
        let deadline = Some(tokio::time::Instant::now() + POST_CONFIRMED_WITHIN);
        wait_until(self.operations.store(), Topic::Everything, deadline, read, |any| !any)
            .await
            .map(drop)
    }

    pub(in crate::chat) async fn press<S: ChatProvider>(
        &self,
        item: &InboxItem,
        data: &str,
    ) -> Result<()> {
        let (token, at) = data.split_once(':').unwrap_or_default();
        if S::TEXT_ONLY {
            self.await_shown(|question| question.token == token).await?;
        }
        let question = self.source_tx(|source_tx| Question::of(source_tx, token))?;
        let question = question.filter(|question| {
            question.to.chat_ref.chat == item.incoming.chat_ref.chat
                && question.state == QuestionState::Open
                && (!S::TEXT_ONLY || question.was_shown_before(item))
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
                    item,
                    question,
                    DialogAnswer { labels: vec![option.label.clone()], ..DialogAnswer::default() },
                    &option.label,
                )
                .await
            }
            (Some(question), None) if question.dialog.options.is_empty() => {
                self.choose(
                    item,
                    question,
                    DialogAnswer { dismiss: true, ..DialogAnswer::default() },
                    "Escape",
                )
                .await
            }
            _ if S::TEXT_ONLY => Err(ErrorKind::Refused.because(
                "no open dialog had offered that number when you wrote; to send a number to the agent, add a word to it",
            )),
            _ => Err(ErrorKind::Refused.because("that dialog is no longer open")),
        };
        self.source_tx(|source_tx| {
            let outcome = match &result {
                Ok(()) => EventOutcome::Done,
                Err(error) if error.kind == ErrorKind::Unconfirmed => {
                    queue_plain_text::<S>(
                        source_tx,
                        &item.address(),
                        &format!(
                            "It may not have been answered: {error}. {}screen shows the agent.",
                            S::PREFIX
                        ),
                    )?;
                    EventOutcome::Unconfirmed
                }
                Err(error) => {
                    queue_plain_text::<S>(
                        source_tx,
                        &item.address(),
                        &format!("Nothing was answered: {error}."),
                    )?;
                    EventOutcome::Refused
                }
            };
            let action = if S::TEXT_ONLY { "sent a number" } else { "pressed a button" };
            let why = format!("{} has {action}", item.incoming.user.id);
            source_tx.log(
                &self.service.to_string(),
                &NewEvent::action(EventKind::ChatCommand, EventOutcome::Press, outcome, why),
            )?;
            item.close(source_tx)
        })
    }

    pub(in crate::chat) async fn answer_in_words(
        &self,
        item: &InboxItem,
        binding: &Binding,
        text: &str,
    ) -> Result<String> {
        // The user's text can only answer a dialog that was posted before the user wrote.
        self.await_shown(|question| question.session == binding.session).await?;
        let intended = |question: &Question| {
            question.session == binding.session
                && question.state == QuestionState::Open
                && question.was_shown_before(item)
                && question.to.chat_ref.chat == item.incoming.chat_ref.chat
        };
        let question = self.source_tx(Question::all)?.into_iter().find(intended);
        let question = question.ok_or_else(|| {
            ErrorKind::Refused.because(format!(
                "{} has no dialog open that was shown here before you wrote",
                binding.name
            ))
        })?;
        self.record_key_press(item)?;
        self.choose(
            item,
            &question,
            DialogAnswer { text: Some(text.to_owned()), ..DialogAnswer::default() },
            "their own words",
        )
        .await?;
        Ok(format!("{} has your answer.", binding.name))
    }

    async fn choose(
        &self,
        item: &InboxItem,
        question: &Question,
        choice: DialogAnswer,
        label: &str,
    ) -> Result<()> {
        if self.operations.watcher.get(question.session).is_none() {
            return Err(crate::session::exited_error(&question.name));
        }
        self.source_tx(|source_tx| {
            InboxItem { stage: Stage::Acting, ..item.clone() }.store(source_tx)?;
            Question::update(source_tx, &question.token, |question| {
                question.state = QuestionState::Pressed(item.incoming.key.clone())
            })
        })?;
        hooks::at("before_press").await;
        let choice = DialogAnswer { dialog: Some(question.dialog.id.clone()), ..choice };
        let result =
            self.call(item, Answer { target: question.session.into(), answer: choice }).await;
        hooks::at("after_press").await;
        self.source_tx(|source_tx| match &result {
            Ok(_) => {
                question.end(source_tx, &format!("{} chose: {label}", item.incoming.user.name))
            }
            // The agent may still read the key press later. End the question, so that nobody can
            // press a button again and send a second key.
            Err(error) if error.kind == ErrorKind::Unconfirmed => question.end(
                source_tx,
                &format!("{} chose: {label} (not confirmed)", item.incoming.user.name),
            ),
            Err(_) => self.release_press(source_tx, item),
        })?;
        result.map(drop)
    }

    pub(in crate::chat) fn release_press(
        &self,
        source_tx: &SourceTx,
        item: &InboxItem,
    ) -> Result<()> {
        let pressed = QuestionState::Pressed(item.incoming.key.clone());
        let mut questions =
            Question::all(source_tx)?.into_iter().filter(|question| question.state == pressed);
        questions.try_for_each(|question| {
            Question::update(source_tx, &question.token, |question| {
                question.state = QuestionState::Open
            })
        })
    }
}
