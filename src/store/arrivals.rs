//! The receiving side of messages from other hosts.
//!
//! The table `arrivals` has a row for each such message. The first copy of a message decides
//! whether the message is stored or refused. A repeat only causes another report to the sender.

use jiff::SignedDuration;
use rusqlite::{Connection, params};

use super::columns::{Json, all, change, json, one};
use super::intake::admit;
use super::messages::receipt;
use super::{NewEvent, Store, notices, progress};
use crate::model::{
    Error, ErrorKind, EventKind, EventOutcome, HostName, MAX_PENDING_BYTES, Message, MessageId,
    Reason, RemoteMessage, RemoteReceipt, Result, SessionId, Verdict,
};

/// How long after a message's expiry its row in `arrivals` is kept, so that a repeat is recognised.
pub const ARRIVAL_RETENTION: SignedDuration = SignedDuration::from_hours(30 * 24);

/// What to do with a remote message that arrives for the first time.
pub enum Arrival {
    Message(Box<Message>),
    Refusal(Error),
    Ending(Verdict),
}

fn report(
    db: &Connection,
    id: MessageId,
    is_message: bool,
    ending: Option<RemoteReceipt>,
) -> Result<RemoteReceipt> {
    Ok(match ending {
        Some(ending) => ending,
        None if is_message => RemoteReceipt::of(receipt(db, &id)?, notices::of_message(db, &id)?),
        None => RemoteReceipt::with_verdict(id, Verdict::Unknown(Reason::Forgotten), None),
    })
}

impl Store {
    pub fn has_arrived(&self, host: &HostName, id: &MessageId) -> Result<bool> {
        let sql = "SELECT 1 FROM arrivals WHERE host = ?1 AND id = ?2";
        self.read(|db| Ok(one(db, sql, params![host, id], |_| Ok(()))?.is_some()))
    }

    /// Handles a repeat of a remote message, which makes another report due. With `cancel`, also
    /// cancels the stored message, if there is one, and returns its session.
    pub fn arrive_again(
        &self,
        host: &HostName,
        id: &MessageId,
        cancel: bool,
    ) -> Result<Option<SessionId>> {
        let sql = "UPDATE arrivals SET due = due + 1 WHERE host = ?1 AND id = ?2 RETURNING message NOT NULL";
        let cancelled = self.write(|tx| {
            let cancel = one(tx, sql, params![host, id], |row| row.get(0))? == Some(true) && cancel;
            cancel.then(|| progress::cancel(tx, id)).transpose()
        })?;
        cancelled.map(|()| Ok(self.receipt(id)?.session_id)).transpose()
    }

    pub fn arrive(&self, host: &HostName, remote: &RemoteMessage, arrival: Arrival) -> Result<()> {
        let id = &remote.id;
        let sql = "INSERT INTO arrivals (host, id, expires_at, message, ending, due) VALUES
                   (?1, ?2, ?3, (SELECT seq FROM messages WHERE id = ?2 AND ?4 IS NULL), ?4, ?4 NOT NULL)";
        self.write(|tx| {
            let refuse = |error: Error| {
                let why = format!("message {id}: {error}");
                NewEvent::action(
                    EventKind::FleetRefusal,
                    EventOutcome::Queued,
                    EventOutcome::Refused,
                    why,
                )
                .of_host(tx, host)?;
                Ok(Some(RemoteReceipt::with_verdict(
                    id.clone(),
                    Verdict::Failed(Reason::Refused),
                    Some(error.message),
                )))
            };
            let ending: Result<_> = match arrival {
                // Without this check, a host could read or cancel a message that it did not send.
                Arrival::Message(_)
                    if one(tx, "SELECT 1 FROM messages WHERE id = ?1", [id], |_| Ok(()))?
                        .is_some() =>
                {
                    refuse(ErrorKind::Refused.because("another message has that id"))
                }
                Arrival::Message(message) => match admit(tx, &message, MAX_PENDING_BYTES) {
                    Err(error) if error.kind == ErrorKind::Limit => refuse(error),
                    stored => stored.map(|_| None),
                },
                Arrival::Refusal(error) => refuse(error),
                Arrival::Ending(verdict) => {
                    Ok(Some(RemoteReceipt::with_verdict(id.clone(), verdict, None)))
                }
            };
            change(
                tx,
                sql,
                params![host, id, remote.expires_at.as_millisecond(), ending?.map(Json)],
            )
            .map(drop)
        })
    }

    pub fn hosts_with_reports(&self) -> Result<Vec<HostName>> {
        self.read(|db| {
            all(db, "SELECT DISTINCT host FROM arrivals WHERE due > 0", [], |row| row.get(0))
        })
    }

    /// Up to `most` reports that are due for a host, each with a count to pass to `note_reported`.
    /// The list ends early once its replies exceed `bytes`.
    pub fn due_reports(
        &self,
        host: &HostName,
        most: u32,
        bytes: usize,
    ) -> Result<Vec<(RemoteReceipt, i64)>> {
        let sql = "SELECT id, message NOT NULL, ending, due FROM arrivals INDEXED BY arrivals_due
                   WHERE host = ?1 AND due > 0 LIMIT ?2";
        self.read(|db| {
            let rows = all(db, sql, params![host, most], |row| {
                Ok((row.get(0)?, row.get(1)?, json(row, "ending")?, row.get(3)?))
            })?;
            let (mut reports, mut held) = (Vec::new(), 0);
            for (id, is_message, ending, due) in rows {
                let report = report(db, id, is_message, ending)?;
                held += report.reply.as_ref().map_or(0, String::len);
                reports.push((report, due));
                if held > bytes {
                    break;
                }
            }
            Ok(reports)
        })
    }

    /// Records that the NATS server has these reports. The reports carry their messages' notices,
    /// so those notices are dismissed here.
    pub fn note_reported(&self, host: &HostName, reports: &[(RemoteReceipt, i64)]) -> Result<()> {
        let sql = "UPDATE arrivals SET due = due - ?3 WHERE host = ?1 AND id = ?2 RETURNING message NOT NULL";
        self.write(|tx| {
            for (RemoteReceipt { id, .. }, due) in reports {
                if one(tx, sql, params![host, id, due], |row| row.get(0))? == Some(true) {
                    notices::dismiss(tx, id)?;
                }
            }
            Ok(())
        })
    }

    /// The current receipts of the messages from other hosts that are pending or whose turns are
    /// running.
    pub fn open_arrivals(&self) -> Result<Vec<RemoteReceipt>> {
        let sql = "SELECT id FROM arrivals WHERE message IN
                   (SELECT seq FROM messages INDEXED BY messages_pending WHERE settled_at IS NULL
                    UNION SELECT seq FROM messages INDEXED BY messages_followed WHERE followed AND turn = 'running')";
        let ids: Vec<MessageId> = self.read(|db| all(db, sql, [], |row| row.get(0)))?;
        // Read one at a time, so that no delivery waits for the connection until all have been
        // read.
        ids.into_iter().map(|id| self.read(|db| report(db, id, true, None))).collect()
    }

    pub fn report_again(&self, ids: &[MessageId]) -> Result<()> {
        let sql = "UPDATE arrivals SET due = due + 1 WHERE message = (SELECT seq FROM messages WHERE id = ?1)";
        self.write(|tx| ids.iter().try_for_each(|id| change(tx, sql, [id]).map(drop)))
    }
}
