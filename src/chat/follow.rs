//! Following the receipts of a chat's messages, and reporting each result to the chat.

use std::collections::BTreeSet;
use std::time::Duration;

use futures_util::future::join_all;
use jiff::Timestamp;

use super::inbox::{InboxItem, Stage};
use super::outbox::{answer, queue_plain_text};
use super::{AFTER_COMMIT, Bridge, ChatProvider, ChatRef};
use crate::model::{
    ErrorKind, NextStep, NoticeKind, Outcome, Proof, Reaction, Reason, Receipt, Result,
    SessionState, Turn,
};
use crate::runtime::Commits;
use crate::store::SourceTx;

/// How often waiting messages are checked. A wait can pass `stuck_after` without any commit.
const TICK: Duration = Duration::from_secs(1);
/// Where a receipt must be a post, it is left out if the answer comes within this time.
const RECEIPT_DELAY: Duration = Duration::from_secs(3);
const TYPING: Duration = Duration::from_secs(4);
/// How long the delivery task watches the transcript for a message that has ended `unknown`. The
/// bridge follows such a message for twice this time.
const LATE: Duration = Duration::from_hours(24);

impl Bridge {
    pub(super) async fn follow<S: ChatProvider>(&self, service: &S) {
        let working = tokio::sync::watch::Sender::new(Vec::new());
        let follow = async {
            let mut commits = Commits::new(self.operations.store(), AFTER_COMMIT);
            loop {
                let dialogs = self.open_dialogs();
                let report_progress = self
                    .source_tx(|source_tx| self.report_progress::<S>(source_tx))
                    .inspect_err(|error| {
                        tracing::error!("cannot follow the messages from {}: {error}", self.service)
                    });
                let (waits, typing_chats) = report_progress.unwrap_or((true, Vec::new()));
                working.send_if_modified(|known| {
                    std::mem::replace(known, typing_chats.clone()) != typing_chats
                });
                tokio::select! {
                    () = commits.wait(waits.then_some(TICK)) => {}
                    () = self.dialogs_other_than(dialogs) => {}
                }
            }
        };
        let typing = async {
            let mut working = working.subscribe();
            loop {
                let typing_chats: Vec<ChatRef> = working.borrow_and_update().clone();
                // The typing indicator is only a courtesy, so a failure is not retried.
                join_all(typing_chats.iter().map(|chat_ref| service.typing(chat_ref))).await;
                tokio::select! {
                    _ = working.changed() => {}
                    () = tokio::time::sleep(TYPING), if !typing_chats.is_empty() => {}
                }
            }
        };
        tokio::join!(follow, typing);
    }

    fn open_dialogs(&self) -> BTreeSet<String> {
        let all = self.operations.watcher.all();
        all.iter().filter_map(|live| Some(live.latest().dialog.as_ref()?.id.clone())).collect()
    }

    /// Waits until the set of open dialogs differs from `known`. Waiting for commits is not enough,
    /// because the watcher commits a dialog before it publishes the snapshot that holds the dialog.
    async fn dialogs_other_than(&self, known: BTreeSet<String>) {
        let mut screen_changes = self.operations.context.screen_changes();
        while self.open_dialogs() == known {
            let _ = screen_changes.changed().await;
        }
    }

    /// Reports what is new about each message and dialog. Returns two things: whether any pending
    /// message may still need a "waiting" post, and the chats that should show the typing
    /// indicator.
    fn report_progress<S: ChatProvider>(
        &self,
        source_tx: &SourceTx,
    ) -> Result<(bool, Vec<ChatRef>)> {
        let (mut waits, mut working) = (false, Vec::new());
        for item in source_tx.open_inbox_items::<InboxItem>()? {
            let (Stage::Sent(id) | Stage::Proven(id) | Stage::Doubtful(id)) = &item.stage else {
                continue;
            };
            let receipt = match source_tx.receipt(id) {
                // The message was deleted after `retention`.
                Err(error) if error.kind == ErrorKind::NotFound => {
                    item.close(source_tx)?;
                    continue;
                }
                receipt => receipt?,
            };
            waits |= receipt.state.is_pending() && !item.told_of_wait;
            waits |= S::TEXT_ONLY && receipt.turn == Some(Turn::Running) && !item.told_of_delivery;
            let at_work = self
                .operations
                .watcher
                .get(receipt.session_id)
                .is_some_and(|live| live.latest().state == SessionState::Working);
            if at_work
                && receipt.turn == Some(Turn::Running)
                && !working.contains(&item.incoming.chat_ref)
            {
                working.push(item.incoming.chat_ref.clone());
            }
            self.advance::<S>(source_tx, item, &receipt)?;
        }
        self.follow_dialogs::<S>(source_tx)?;
        Ok((waits, working))
    }

    fn advance<S: ChatProvider>(
        &self,
        source_tx: &SourceTx,
        mut item: InboxItem,
        receipt: &Receipt,
    ) -> Result<()> {
        let (to, name, prefix) = (item.address(), receipt.shown_name(), S::PREFIX);
        let (queue_plain_text, why) = (
            |words: String| queue_plain_text::<S>(source_tx, &to, &words),
            receipt.reason.map_or("it was cancelled", Reason::describe),
        );
        let waited = Timestamp::now().duration_since(receipt.created_at).unsigned_abs();
        let progress = |item: &InboxItem| {
            (item.stage.clone(), item.told_of_wait, item.told_of_delivery, item.stalls_reported)
        };
        let before = progress(&item);
        let stalls: Vec<_> = source_tx
            .notices(&receipt.id)?
            .into_iter()
            .filter(|notice| notice.kind == NoticeKind::Stalled)
            .collect();
        for notice in stalls.iter().skip(std::mem::replace(&mut item.stalls_reported, stalls.len()))
        {
            let why = notice.detail.as_deref().unwrap_or_default();
            queue_plain_text(format!(
                "{name} shows no progress: {why}. Do not send this again; {prefix}screen shows the agent, and {prefix}interrupt ends its turn."
            ))?;
        }
        let over = match (receipt.outcome(), &item.stage) {
            (Outcome::Delivered(proof, turn), stage) => {
                if matches!(stage, Stage::Doubtful(_)) {
                    queue_plain_text(format!(
                        "{name} has received this after all. Do not send it again."
                    ))?;
                }
                match (stage, proof) {
                    (Stage::Proven(_), _) => {}
                    (_, Proof::Transcript) => item.react::<S>(source_tx, Reaction::Proven)?,
                    _ => queue_plain_text(format!(
                        "This was typed and submitted, but {name} keeps no record that proves it. {prefix}screen shows the result."
                    ))?,
                }
                // Each way in which a turn ends has a post that shows the delivery too.
                let needs_receipt =
                    turn.is_none() || (turn == Some(Turn::Running) && waited >= RECEIPT_DELAY);
                if S::TEXT_ONLY && needs_receipt && !item.told_of_delivery {
                    item.told_of_delivery = true;
                    if proof == Proof::Transcript {
                        queue_plain_text(format!("✓ {name} has received this."))?;
                    }
                }
                item.stage = Stage::Proven(receipt.id.clone());
                match turn {
                    Some(Turn::Completed) => {
                        answer::<S>(source_tx, &to, receipt.reply.as_deref().unwrap_or_default())?
                    }
                    Some(Turn::Interrupted) => queue_plain_text(format!(
                        "{name} has received this, but was interrupted before it answered."
                    ))?,
                    Some(Turn::Error) => queue_plain_text(format!(
                        "{name} has received this, but its turn ended in an error. {prefix}screen shows it."
                    ))?,
                    Some(Turn::Unknown) => queue_plain_text(format!(
                        "{name} has received this, but its turn ended with no answer on record. {prefix}screen shows it."
                    ))?,
                    Some(Turn::Running) | None => {}
                }
                turn != Some(Turn::Running)
            }
            _ if receipt.is_safe_to_resend() => {
                queue_plain_text(format!(
                    "Not delivered to {name}: {why}. It is safe to send again."
                ))?;
                true
            }
            (Outcome::Unconfirmed(_), Stage::Doubtful(_)) => waited > LATE * 2,
            (Outcome::Unconfirmed(_), _) => {
                queue_plain_text(format!(
                    "This may not have reached {name}: {why}. It may have arrived all the same, so look with {prefix}screen first."
                ))?;
                item.stage = Stage::Doubtful(receipt.id.clone());
                false
            }
            _ => {
                let remedy = match receipt.reason {
                    _ if receipt.next_step() == Some(NextStep::Resume) => {
                        Some(format!("{prefix}resume starts it"))
                    }
                    Some(Reason::Limited) if receipt.next_step() == Some(NextStep::Unblock) => {
                        Some(format!("{prefix}screen says more"))
                    }
                    _ if waited < self.operations.context.settings().config.stuck_after => None,
                    Some(Reason::Busy) => Some(format!(
                        "{prefix}screen shows what it is doing, and {prefix}interrupt ends that turn"
                    )),
                    Some(Reason::Dialog) => Some("answer the dialog".to_owned()),
                    _ => Some(format!("{prefix}screen shows the pane")),
                };
                if let Some(remedy) =
                    remedy.filter(|_| !item.told_of_wait && receipt.reason.is_some())
                {
                    queue_plain_text(format!(
                        "This is waiting for {name}: {why}. ackmux will deliver the message when it can, so do not send it again; {remedy}."
                    ))?;
                    item.told_of_wait = true;
                }
                false
            }
        };
        if over {
            source_tx.dismiss_notices(&receipt.id).and_then(|()| item.close(source_tx))
        } else if before != progress(&item) {
            item.store(source_tx)
        } else {
            Ok(())
        }
    }
}
