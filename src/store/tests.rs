//! Tests of what spans the store's tables: subscriptions, counts and the search of events.

use futures_util::FutureExt;
use jiff::Timestamp;
use strum::VariantNames;

use super::{Store, Subscription, Topic};
use crate::model::{
    AgentRun, Event, EventFilter, EventKind, Message, MessageState, Origin, PaneAddress, ProcessId,
    Reason, SessionId, Verdict,
};

/// A store with one session, and a way to make a message for it from a text and a key.
pub(super) fn store() -> (tempfile::TempDir, Store, impl Fn(&str, Option<&str>) -> Message) {
    let dir = tempfile::tempdir().unwrap();
    let store = Store::open(&dir.path().join("store.db")).unwrap();
    let session = AgentRun {
        pane: PaneAddress {
            socket: "socket".into(),
            server_pid: 1,
            server_start: 1,
            id: "%0".parse().unwrap(),
            pid: 2,
        },
        process: ProcessId { pid: 2, start: 1 },
        profile: "claude".into(),
        detected: true,
        folder: "/".into(),
        records: None,
    };
    let session = store.add_session("api", &session).unwrap();
    let message = move |text: &str, key: Option<&str>| Message {
        key: key.map(Into::into),
        ..Message::new(session, text.into(), Origin::Local { sender: None }, jiff::Timestamp::MAX)
    };
    (dir, store, message)
}

#[test]
fn a_commit_wakes_only_the_subscribers_of_what_it_has_changed() {
    let (_dir, store, message) = store();
    let messages = [message("one", None), message("two", None)];
    store.enqueue(&messages).unwrap();
    let [one, two] = messages.each_ref().map(|message| Topic::Message(&message.id));
    let mut subscriptions =
        [one, two, Topic::Jobs, Topic::Everything].map(|topic| store.subscribe(topic));
    // Another subscriber of the same topic leaves.
    drop(store.subscribe(one));
    let is_woken =
        |subscription: &mut Subscription| subscription.changed().now_or_never().is_some();

    store.cancel(&messages[0].id).unwrap();
    assert_eq!(subscriptions.each_mut().map(is_woken), [true, false, false, true]);
    store.set_waiting(messages[0].session, Some(Reason::Busy)).unwrap();
    assert_eq!(subscriptions.each_mut().map(is_woken), [false, false, false, true]);
}

#[test]
fn the_counts_follow_new_changed_and_deleted_messages() {
    let (_dir, store, message) = store();
    let counts = || {
        let mut counts = store.count_messages_by_state().unwrap();
        counts.retain(|(_, count)| *count > 0);
        counts
    };
    let receipts = store.enqueue(&["a", "b", "c"].map(|text| message(text, None))).unwrap();
    store.set_verdict(&receipts[0].id, Verdict::Failed(Reason::Expired)).unwrap();
    assert_eq!(counts(), [(MessageState::Failed, 1), (MessageState::Queued, 2)]);
    assert_eq!(store.oldest_pending().unwrap(), Some(receipts[1].created_at));
    store.prune(Timestamp::MAX).unwrap();
    assert_eq!(counts(), [(MessageState::Queued, 2)]);
}

#[test]
fn every_filter_finds_the_same_events_as_a_plain_search_even_if_the_clock_was_set_back() {
    let (_dir, store, message) = store();
    let mut random = fastrand::Rng::with_seed(7);
    let ids = [0; 3].map(|_| message("text", None).id);
    let kinds: Vec<EventKind> =
        EventKind::VARIANTS[..3].iter().map(|kind| kind.parse().unwrap()).collect();
    let sql =
        "INSERT INTO events (at, kind, outcome, session_id, message) VALUES (?1, ?2, '', ?3, ?4)";
    let fill = |db: &rusqlite::Transaction| {
        for n in 0..60 {
            let (kind, id) = (kinds[random.usize(..3)], &ids[random.usize(..3)]);
            db.execute(sql, rusqlite::params![n + random.i64(0..15), kind, random.i64(1..4), id])?;
        }
        Ok(())
    };
    store.write(fill).unwrap();
    let all = store.events(&EventFilter::default()).unwrap().0;
    assert_eq!(all.len(), 60);

    for _ in 0..500 {
        let filter = EventFilter {
            after: [None, Some(0), Some(random.i64(0..70))][random.usize(..3)],
            since: random.bool().then(|| Timestamp::from_millisecond(random.i64(0..80)).unwrap()),
            sessions: (1..=random.i64(0..3)).map(SessionId).collect(),
            message: random.bool().then(|| ids[0].clone()),
            job: None,
            kinds: kinds[..random.usize(..3)].to_vec(),
            limit: Some(random.u32(1..70)),
        };
        let matches = |event: &&Event| {
            Some(event.seq) > filter.after
                && Some(event.at) >= filter.since
                && (filter.sessions.is_empty()
                    || filter.sessions.contains(&event.session_id.unwrap()))
                && (filter.message.is_none() || filter.message == event.message)
                && (filter.kinds.is_empty() || filter.kinds.contains(&event.kind))
        };
        let matching: Vec<_> = all.iter().filter(matches).map(|event| event.seq).collect();
        let count = matching.len().min(filter.limit.unwrap() as usize);
        let start = if filter.after.is_some() { 0 } else { matching.len() - count };
        let found: Vec<_> =
            store.events(&filter).unwrap().0.iter().map(|event| event.seq).collect();
        assert_eq!(found, matching[start..start + count], "{filter:?}");
    }
}
