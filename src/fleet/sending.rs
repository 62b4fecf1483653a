//! Publishing messages and receipts to other hosts' streams. Both wait in the store until the
//! server has them.

use std::collections::HashMap;
use std::convert::Infallible;
use std::time::Duration;

use serde::Serialize;
use tokio::time::Instant;

use super::link::{Link, SubjectKind};
use super::{Fleet, stream};
use crate::hooks;
use crate::model::{
    HostName, MAX_MESSAGE_BYTES, MessageId, RemoteAction, RemoteMessage, RemoteReceipt, Result,
    TextWithFiles,
};
use crate::runtime::Commits;
use crate::runtime::outbox::{self, Outbox, Pending};
use crate::store::DueRemoteMessage;

const BATCH: u32 = 200;
const MAX_REPLY_BYTES: usize = MAX_MESSAGE_BYTES;
/// The limits of the pause after a failed publish. After the server has lost its data, publishing
/// to a host fails until that host connects again and recreates its stream.
const MIN_RETRY_DELAY: Duration = Duration::from_millis(250);
const MAX_RETRY_DELAY: Duration = Duration::from_secs(15);
/// `SWEEP` is the shortest time between two checks for receipts that have changed without a verdict
/// or a notice. If the store has no commit, the next check comes after a further `IDLE_SWEEP`.
const SWEEP: Duration = Duration::from_millis(500);
const IDLE_SWEEP: Duration = Duration::from_secs(3);

/// Messages for other hosts, with one lane for each host.
struct Messages<'a> {
    fleet: &'a Fleet,
    link: &'a Link,
}

impl Outbox for Messages<'_> {
    type Lane = HostName;
    const ITEMS: &'static str = "messages for other hosts";
    const DEBOUNCE: Duration = Duration::ZERO;

    fn pending(&self) -> Result<Pending<HostName>> {
        self.fleet.store().hosts_with_due_messages().map(Pending::ready)
    }

    async fn send_next(&self, host: HostName) -> Result<()> {
        let (fleet, store) = (self.fleet, self.fleet.store());
        let batch = store.take_due_remote_messages(&host, BATCH)?;
        for (done, due) in batch.iter().enumerate() {
            hooks::at("before_letter").await;
            if !fleet.post(self.link, &host, SubjectKind::Letter, &fleet.remote_message(due)?).await
            {
                return store.note_posted(&batch[..done]);
            }
            hooks::at("after_letter").await;
        }
        store.note_posted(&batch)
    }
}

/// Receipts for the messages that other hosts have sent here, with one lane for each host.
struct Receipts<'a> {
    fleet: &'a Fleet,
    link: &'a Link,
}

impl Outbox for Receipts<'_> {
    type Lane = HostName;
    const ITEMS: &'static str = "receipts for other hosts";
    const DEBOUNCE: Duration = Duration::ZERO;

    fn pending(&self) -> Result<Pending<HostName>> {
        self.fleet.store().hosts_with_reports().map(Pending::ready)
    }

    async fn send_next(&self, host: HostName) -> Result<()> {
        let store = self.fleet.store();
        let mut due = store.due_reports(&host, BATCH, MAX_REPLY_BYTES)?;
        let receipts: Vec<_> = due.iter_mut().map(|(receipt, _)| truncate_reply(receipt)).collect();
        hooks::at("before_report").await;
        if !self.fleet.post(self.link, &host, SubjectKind::Report, &receipts).await {
            return Ok(());
        }
        hooks::at("after_report").await;
        store.note_reported(&host, &due)
    }
}

impl Fleet {
    /// Publishes an item to a host's stream. On failure, waits up to 15 s for the host to show
    /// activity, and then returns false. The item may have been stored all the same.
    async fn post(
        &self,
        link: &Link,
        to: &HostName,
        kind: SubjectKind,
        item: &impl Serialize,
    ) -> bool {
        let began = Instant::now();
        if stream::post(link, to, kind, item).await.is_ok() {
            return true;
        }
        tokio::time::sleep(MIN_RETRY_DELAY).await;
        let _ = tokio::time::timeout(MAX_RETRY_DELAY, self.activity_after(to, began)).await;
        false
    }

    pub(super) async fn send_messages(&self, link: &Link) -> Infallible {
        outbox::run(self.store(), Messages { fleet: self, link }).await
    }

    fn remote_message(&self, due: &DueRemoteMessage) -> Result<RemoteMessage> {
        let action = match due {
            DueRemoteMessage { taken: true, cancel, .. } => {
                RemoteAction::Inquire { cancel: *cancel }
            }
            DueRemoteMessage { cancel: true, .. } => RemoteAction::Recall,
            DueRemoteMessage { id, .. } => {
                let message = self.store().message(id)?;
                let (_, target) = self
                    .store()
                    .remote_address(message.session)?
                    .expect("a remote message has a remote address");
                let resend_of = message.key.as_deref().and_then(crate::model::key::original);
                let (text, with_files) = match self.store().attached_files(id)? {
                    files if files.is_empty() => (message.text, None),
                    files => (String::new(), Some(TextWithFiles { text: message.text, files })),
                };
                RemoteAction::Deliver {
                    target,
                    text,
                    options: message.options,
                    resend_of,
                    with_files,
                }
            }
        };
        Ok(RemoteMessage {
            id: due.id.clone(),
            after: due.after.clone(),
            expires_at: due.expires_at,
            action,
        })
    }

    pub(super) async fn send_receipts(&self, link: &Link) -> Infallible {
        outbox::run(self.store(), Receipts { fleet: self, link }).await
    }

    /// Reports the receipts of other hosts' open messages again whenever they change. The reason
    /// that a message waits comes from its session, so it can change without any write to the
    /// message.
    pub(super) async fn watch_arrivals(&self) -> Infallible {
        let (mut commits, mut last_reported) =
            (Commits::new(self.store(), Duration::ZERO), HashMap::new());
        loop {
            tokio::time::sleep(SWEEP).await;
            if let Err(error) = self.report_changes(&mut last_reported) {
                tracing::error!("cannot report to other hosts: {error}");
            }
            // Wake on a timer too. If an agent is blocked with no dialog, its message needs a
            // person after some time, and no commit happens at that moment.
            commits.wait((!last_reported.is_empty()).then_some(IDLE_SWEEP)).await;
        }
    }

    fn report_changes(&self, last_reported: &mut HashMap<MessageId, RemoteReceipt>) -> Result<()> {
        let open = self.store().open_arrivals()?;
        let changed = open.iter().filter(|report| last_reported.get(&report.id) != Some(report));
        self.store().report_again(&changed.map(|report| report.id.clone()).collect::<Vec<_>>())?;
        *last_reported = open.into_iter().map(|report| (report.id.clone(), report)).collect();
        Ok(())
    }
}

fn truncate_reply(report: &mut RemoteReceipt) -> &RemoteReceipt {
    if let Some(reply) = report.reply.as_mut().filter(|reply| reply.len() > MAX_REPLY_BYTES) {
        reply.truncate(reply.floor_char_boundary(MAX_REPLY_BYTES));
        report
            .warnings
            .push("this is only the first 1 MiB of the reply; its host has all of it".to_owned());
    }
    report
}
