//! The format of messages and receipts in a stream. An item can be larger than the server's limit,
//! so each item is sent in parts.

use std::collections::HashMap;

use async_nats::HeaderMap;
use async_nats::jetstream::{self, message::Acker};
use bytes::Bytes;
use serde::Serialize;

use super::link::{Link, SubjectKind, sender};
use crate::model::{ErrorKind, HostName, RemoteMessage, RemoteReceipt, Result, random_word};

/// The header of each part: the item's random id, the part's number from 1, and the count of parts.
const PART: &str = "Ackmux-Part";
/// Parts are small, so that even on a slow line each is through before the server's answer times
/// out.
const PART_BYTES: usize = 64 << 10;
/// More than the JSON of the longest message or reply.
const MAX_ITEM_BYTES: usize = 16 << 20;

pub enum StreamItem {
    Message(HostName, RemoteMessage),
    Receipts(HostName, Vec<RemoteReceipt>),
}

/// Publishes an item, and returns once the stream of the host `to` has every part.
pub async fn post(
    link: &Link,
    to: &HostName,
    kind: SubjectKind,
    item: &impl Serialize,
) -> Result<()> {
    let failed = |error| {
        ErrorKind::Service.because(format!("the server has not stored an item for {to}: {error}"))
    };
    let (bytes, item_id) =
        (Bytes::from(serde_json::to_vec(item).expect("a note is JSON")), random_word(12));
    let parts = bytes.chunks(link.max_payload().min(PART_BYTES));
    let count = parts.len();
    for (part, number) in parts.zip(1..) {
        let mut headers = HeaderMap::new();
        headers.insert(PART, format!("{item_id} {number} {count}"));
        let sent = link.jetstream.publish_with_headers(
            link.subject(to, kind),
            headers,
            bytes.slice_ref(part),
        );
        sent.await.map_err(failed)?.await.map_err(failed)?;
    }
    Ok(())
}

#[derive(Default)]
struct Partial {
    item_id: String,
    bytes: Vec<u8>,
    parts: Vec<Acker>,
}

/// Joins parts into items. An item whose sender has stopped half-way is dropped, and the sender
/// posts it again.
#[derive(Default)]
pub struct Reassembler {
    /// The incomplete item on each subject. On one subject, the parts of two items never
    /// interleave.
    partial: HashMap<String, Partial>,
    pub items: Vec<StreamItem>,
    /// The parts to acknowledge: those of the complete items, and those of dropped items.
    pub to_ack: Vec<Acker>,
    pub bytes: usize,
}

impl Reassembler {
    pub fn add(&mut self, part: jetstream::Message) {
        let (message, acker) = part.split();
        let header = message.headers.as_ref().and_then(|headers| headers.get(PART));
        let fields: Vec<_> = header.iter().flat_map(|value| value.as_str().split(' ')).collect();
        let (&[item_id, number, count], Some((host, kind))) =
            (&fields[..], sender(&message.subject))
        else {
            return self.to_ack.push(acker);
        };
        let mut item = self.partial.remove(message.subject.as_str()).unwrap_or_default();
        if item.item_id != item_id {
            self.to_ack.append(&mut item.parts);
            item = Partial { item_id: item_id.to_owned(), ..Partial::default() };
        }
        item.bytes.extend(&message.payload);
        item.parts.push(acker);
        let valid = number.parse() == Ok(item.parts.len()) && item.bytes.len() <= MAX_ITEM_BYTES;
        if valid && number != count {
            self.partial.insert(message.subject.to_string(), item);
            return;
        }
        self.to_ack.append(&mut item.parts);
        self.bytes += item.bytes.len();
        let read = match kind {
            SubjectKind::Letter if valid => serde_json::from_slice(&item.bytes)
                .map(|message| StreamItem::Message(host.clone(), message)),
            SubjectKind::Report if valid => serde_json::from_slice(&item.bytes)
                .map(|all| StreamItem::Receipts(host.clone(), all)),
            _ => return,
        };
        match read {
            Ok(item) => self.items.push(item),
            // The parser's error is not logged, because it may quote a message's text.
            Err(_) => {
                tracing::warn!("a {kind} from {host} cannot be parsed by this version of ackmux")
            }
        }
    }
}
