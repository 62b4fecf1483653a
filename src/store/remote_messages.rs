//! The sending side of messages for other hosts. Such a message is stored like any other, and its
//! state comes from the other host's reports. The table `letters` has an extra row for each one.

use jiff::Timestamp;
use rusqlite::{Connection, params};

use super::columns::{Json, all, change, one, time};
use super::messages::receipt;
use super::progress::{end_turn, set_verdict};
use super::{NewEvent, Store, notices};
use crate::model::{
    ErrorKind, EventKind, HostName, MessageId, MessageState, NoticeKind, Reason, Receipt,
    RemoteReceipt, Result, SessionId, Turn, Verdict,
};

const OF_ID: &str = "message = (SELECT seq FROM messages WHERE id = ?1)";

/// A message, or a request about one, that is due to be published to its host.
pub struct DueRemoteMessage {
    pub id: MessageId,
    pub after: Option<MessageId>,
    pub expires_at: Timestamp,
    pub cancel: bool,
    pub taken: bool,
    due: i64,
}

/// A message for another host that is still waiting for its verdict, or for the end of its turn.
pub struct OpenRemoteMessage {
    pub id: MessageId,
    pub host: HostName,
    /// The host has reported on the message.
    pub taken: bool,
    /// The message may have left this host, so only the other host can decide its verdict.
    pub posted: bool,
    pub pending: bool,
    /// The sender has had a notice that the host does not answer.
    pub told: bool,
    pub created_at: Timestamp,
    pub expires_at: Timestamp,
}

pub(super) fn is_posted(db: &Connection, id: &MessageId) -> Result<bool> {
    Ok(one(db, &format!("SELECT posted FROM letters WHERE {OF_ID}"), [id], |row| row.get(0))?
        .unwrap_or(false))
}

pub(super) fn make_due(db: &Connection, id: &MessageId) -> Result<()> {
    change(db, &format!("UPDATE letters SET due = due + 1 WHERE {OF_ID} AND posted"), [id])
        .map(drop)
}

impl Store {
    /// Records this host's name and the current run of the NATS server, in the table `era`. A
    /// server that has restarted may have lost anything, so after a new run every open message is
    /// published again.
    pub fn note_server_run(&self, me: &HostName, server_run: &str) -> Result<()> {
        let owed = "SELECT host FROM era WHERE host != ?1 AND EXISTS (SELECT 1 FROM letters WHERE open AND posted)";
        let again = "UPDATE letters SET due = due + 1 WHERE open
                     OR posted AND message IN (SELECT seq FROM messages WHERE reason = 'remote')";
        self.write(|tx| {
            // Under a new host name, the receiver would not recognise these messages, and could
            // refuse one that it has already delivered.
            if let Some(former) = one(tx, owed, [me], |row| row.get::<_, String>(0))? {
                return Err(ErrorKind::Config
                    .because(format!(
                        "messages that this host has sent as {former} are still under way"
                    ))
                    .hint(
                        "put that name back under [fleet] until those messages have their verdicts",
                    ));
            } else if change(tx, "UPDATE era SET host = ?1 WHERE host != ?1", [me])? {
                change(tx, "UPDATE letters SET posted = 0, due = 0 WHERE NOT open", [])?;
            }
            if change(tx, "UPDATE era SET name = ?1 WHERE name != ?1", [server_run])? {
                change(tx, again, [])?;
            }
            Ok(())
        })
    }

    /// Makes a host's open messages due for publishing again. `taken` selects the messages that the
    /// host has reported on, or else the others.
    pub fn post_again(&self, host: &HostName, taken: bool) -> Result<()> {
        let sql = "UPDATE letters SET due = 1 WHERE open AND host = ?1 AND taken = ?2 AND due = 0";
        self.write(|tx| change(tx, sql, params![host, taken]).map(drop))
    }

    pub fn hosts_with_due_messages(&self) -> Result<Vec<HostName>> {
        self.read(|db| {
            all(db, "SELECT DISTINCT host FROM letters WHERE due > 0", [], |row| row.get(0))
        })
    }

    /// The next messages to publish to a host, in order. Marks them as posted, because from now on
    /// they may have left this host.
    pub fn take_due_remote_messages(
        &self,
        host: &HostName,
        most: u32,
    ) -> Result<Vec<DueRemoteMessage>> {
        let sql = "SELECT m.id, m.expires_at, m.cancel, l.taken, l.due,
                   (SELECT id FROM messages WHERE seq = (SELECT max(message) FROM letters
                    WHERE open AND host = ?1 AND taken = 0 AND message < l.message)) AS after
                   FROM letters l JOIN messages m ON m.seq = l.message
                   WHERE l.host = ?1 AND l.due > 0 ORDER BY l.message LIMIT ?2";
        let post = format!("UPDATE letters SET posted = 1 WHERE {OF_ID} AND NOT posted");
        self.write(|tx| {
            let messages = all(tx, sql, params![host, most], |row| {
                Ok(DueRemoteMessage {
                    id: row.get("id")?,
                    after: row.get("after")?,
                    expires_at: time(row, "expires_at")?,
                    cancel: row.get("cancel")?,
                    taken: row.get("taken")?,
                    due: row.get("due")?,
                })
            })?;
            messages.iter().try_for_each(|message| change(tx, &post, [&message.id]).map(drop))?;
            Ok(messages)
        })
    }

    /// Records that the NATS server has these messages. A message that became due again after
    /// `take_due_remote_messages` stays due.
    pub fn note_posted(&self, messages: &[DueRemoteMessage]) -> Result<()> {
        let sql = format!("UPDATE letters SET due = max(due - ?2, 0) WHERE {OF_ID}");
        self.write(|tx| {
            messages.iter().try_for_each(|message| {
                change(tx, &sql, params![message.id, message.due]).map(drop)
            })
        })
    }

    /// The open messages for all other hosts, oldest first.
    pub fn open_remote_messages(&self) -> Result<Vec<OpenRemoteMessage>> {
        let sql = "SELECT m.id, host, taken, posted, settled_at IS NULL AS pending, expires_at,
                   coalesce(due_at, created_at) AS created_at,
                   EXISTS (SELECT 1 FROM notices n WHERE n.message = seq AND n.reason = 'remote') AS told
                   FROM letters INDEXED BY letters_open JOIN messages m ON seq = message WHERE open ORDER BY seq";
        self.read(|db| {
            all(db, sql, [], |row| {
                Ok(OpenRemoteMessage {
                    id: row.get("id")?,
                    host: row.get("host")?,
                    taken: row.get("taken")?,
                    posted: row.get("posted")?,
                    pending: row.get("pending")?,
                    told: row.get("told")?,
                    created_at: time(row, "created_at")?,
                    expires_at: time(row, "expires_at")?,
                })
            })
        })
    }

    /// For each remote session with open messages: how many of those its host has not taken yet.
    pub fn open_queues(&self) -> Result<Vec<(SessionId, u32)>> {
        let sql = "SELECT session, sum(NOT taken) FROM letters INDEXED BY letters_open
                   JOIN messages ON seq = message WHERE open GROUP BY session";
        self.read(|db| all(db, sql, [], |row| Ok((row.get(0)?, row.get(1)?))))
    }

    /// Fails an expired message, unless the message may already have left this host.
    pub fn expire_remote_message(&self, id: &MessageId) -> Result<()> {
        self.write(|tx| match is_posted(tx, id)? {
            true => Ok(()),
            false => set_verdict(tx, id, Verdict::Failed(Reason::Expired)).map(drop),
        })
    }

    /// Applies a host's reports. A report is ignored unless its message was posted to that host.
    pub fn apply_reports(&self, host: &HostName, reports: &[RemoteReceipt]) -> Result<()> {
        let sql = format!(
            "UPDATE letters SET taken = 1, scene = ?3 WHERE {OF_ID} AND host = ?2 AND posted"
        );
        self.write(|tx| {
            for report in reports {
                if change(tx, &sql, params![report.id, host, Json(&report.pane_status)])? {
                    apply_report(tx, receipt(tx, &report.id)?, report)?;
                }
            }
            Ok(())
        })
    }
}

/// Applies one report. Reports can come more than once and out of order, so no report undoes a
/// verdict.
fn apply_report(db: &Connection, known: Receipt, report: &RemoteReceipt) -> Result<()> {
    let id = &report.id;
    let Some(verdict) = report.verdict() else {
        return if known.state.is_pending() {
            apply_pending_report(db, &known, report)
        } else {
            Ok(())
        };
    };
    if known.state == MessageState::Unknown && known.reason == Some(Reason::Remote) {
        // That verdict only meant that this host gave up waiting for an answer, so the report
        // replaces it.
        change(db, "UPDATE messages SET settled_at = NULL WHERE id = ?1", [id])?;
    }
    if known.state.is_pending() || known.state == MessageState::Unknown {
        copy_details(db, &known, report)?;
        if report.attachments.len() == known.attachments.len() {
            super::attachments::set(db, id, &report.attachments)?;
        }
    }
    if set_verdict(db, id, verdict)?
        && report.state == MessageState::Delivered
        && report.turn.is_some()
    {
        change(db, "UPDATE messages SET turn = 'running' WHERE id = ?1", [id])?;
    }
    let now = receipt(db, id)?;
    match report.turn {
        _ if now.state == MessageState::Unknown => {
            raise_notices(db, report, &[NoticeKind::InputStuck])
        }
        Some(Turn::Running) if now.turn == report.turn => {
            raise_notices(db, report, &[NoticeKind::Stalled])
        }
        Some(Turn::Running) => Ok(()),
        turn => end_turn(db, id, turn.unwrap_or(Turn::Unknown), report.reply.as_deref()),
    }
}

fn apply_pending_report(db: &Connection, known: &Receipt, report: &RemoteReceipt) -> Result<()> {
    let sql = "UPDATE messages SET state = ?2, reason = ?3 WHERE id = ?1";
    change(db, sql, params![report.id, report.state, report.reason])?;
    copy_details(db, known, report)?;
    if report.state != known.state {
        let kind = match report.state {
            MessageState::Sending => EventKind::Sending,
            MessageState::Accepted => EventKind::Accepted,
            _ => EventKind::Queued,
        };
        NewEvent::new(kind, report.state, report.reason).of_message(db, &report.id)?;
    }
    let answered = format!(
        "UPDATE notices SET seen = 1, due = NULL WHERE {OF_ID} AND reason = 'remote' AND NOT seen"
    );
    change(db, &answered, [&report.id])?;
    raise_notices(db, report, &[NoticeKind::Stuck, NoticeKind::InputStuck, NoticeKind::Stalled])
}

/// Copies the attempts, text changes and warnings of a report to the local message.
fn copy_details(db: &Connection, known: &Receipt, report: &RemoteReceipt) -> Result<()> {
    let own = known.changes.iter().filter(|change| change.is_cleaning());
    let changes: Vec<_> =
        own.chain(report.changes.iter().filter(|change| !change.is_cleaning())).collect();
    let sql = "UPDATE messages SET attempts = ?2, changes = ?3, warnings = ?4 WHERE id = ?1";
    change(db, sql, params![report.id, report.attempts, Json(changes), Json(&report.warnings)])
        .map(drop)
}

/// Raises the report's notices of the given kinds. The notices that go with a verdict are raised
/// when the verdict is set, and not here.
fn raise_notices(db: &Connection, report: &RemoteReceipt, kinds: &[NoticeKind]) -> Result<()> {
    let mut notices = report.notices.iter().filter(|(kind, ..)| kinds.contains(kind));
    notices.try_for_each(|(kind, reason, detail)| {
        notices::raise(db, &report.id, *kind, *reason, detail.as_deref())
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Message, Origin, Proof};

    fn posted() -> (tempfile::TempDir, Store, HostName, MessageId) {
        let dir = tempfile::tempdir().unwrap();
        let (store, host) =
            (Store::open(&dir.path().join("store.db")).unwrap(), "box".parse().unwrap());
        let session = store.sessions_on(&host, &["api"]).unwrap()[0];
        let message =
            Message::new(session, "hello".into(), Origin::Local { sender: None }, Timestamp::now());
        let id = store.enqueue(&[message]).unwrap().remove(0).id;
        store.note_server_run(&"laptop".parse().unwrap(), "one").unwrap();
        store.take_due_remote_messages(&host, 1).unwrap();
        (dir, store, host, id)
    }

    fn ending(id: &MessageId, verdict: Verdict) -> RemoteReceipt {
        RemoteReceipt::with_verdict(id.clone(), verdict, None)
    }

    #[test]
    fn only_its_own_host_ends_a_message_that_may_have_left() {
        let (_dir, store, host, id) = posted();
        store.expire_remote_message(&id).unwrap();
        store.apply_reports(&"other".parse().unwrap(), &[ending(&id, Verdict::Cancelled)]).unwrap();
        assert_eq!(store.cancel(&id).unwrap().state, MessageState::Queued);
        assert_eq!(
            store.note_server_run(&"renamed".parse().unwrap(), "two").unwrap_err().kind,
            ErrorKind::Config
        );
        store.apply_reports(&host, &[ending(&id, Verdict::Cancelled)]).unwrap();
        assert_eq!(store.receipt(&id).unwrap().state, MessageState::Cancelled);
    }

    #[test]
    fn text_that_stays_in_the_box_after_an_unknown_verdict_is_told() {
        let (_dir, store, host, id) = posted();
        let unknown = RemoteReceipt {
            turn: Some(Turn::Completed),
            reply: Some("odd".into()),
            ..ending(&id, Verdict::Unknown(Reason::Remote))
        };
        let stuck = RemoteReceipt {
            notices: vec![(NoticeKind::InputStuck, None, None)],
            ..unknown.clone()
        };
        store.apply_reports(&host, &[unknown, stuck]).unwrap();
        assert_eq!(store.unseen_notices().unwrap().pop().unwrap().kind, NoticeKind::InputStuck);
    }

    #[test]
    fn a_late_verdict_replaces_giving_up_and_no_late_report_undoes_it() {
        let (_dir, store, host, id) = posted();
        store.set_verdict(&id, Verdict::Unknown(Reason::Remote)).unwrap();
        store.apply_reports(&host, &[ending(&id, Verdict::Failed(Reason::Expired))]).unwrap();
        assert_eq!(store.receipt(&id).unwrap().state, MessageState::Failed);

        let (_dir, store, host, id) = posted();
        let running = RemoteReceipt {
            turn: Some(Turn::Running),
            ..ending(&id, Verdict::Delivered(Proof::Transcript))
        };
        let ended = RemoteReceipt {
            turn: Some(Turn::Completed),
            reply: Some("done".into()),
            ..running.clone()
        };
        let queued = RemoteReceipt { state: MessageState::Queued, turn: None, ..running.clone() };
        store
            .apply_reports(
                &host,
                &[ended, running, queued, ending(&id, Verdict::Unknown(Reason::Forgotten))],
            )
            .unwrap();
        let Receipt { state, turn, reply, .. } = store.receipt(&id).unwrap();
        assert_eq!(
            (state, turn, reply.as_deref()),
            (MessageState::Delivered, Some(Turn::Completed), Some("done"))
        );
        assert!(store.open_remote_messages().unwrap().is_empty());
    }
}
