use jiff::{SignedDuration, Timestamp};
use testbed::chat::chat_db::{MAC, MAC_NUMBER, Row};
use testbed::chat::imessage::{guid, handle};
use testbed::chat::typedstream::{Class, archive};
use testbed::chat::{Chat, Kind, ME, STRANGER};
use testbed::rig::{Rig, Running, tool, until};

use super::{bound, from_me, remarks, shorten_timeout};
use crate::chat::{ask, assert_each_contains};

fn hours_ago(hours: i64) -> Option<Timestamp> {
    Some(Timestamp::now() - SignedDuration::from_hours(hours))
}

#[test]
fn bodies_of_each_length_arrive_whole_and_pytypedstream_reads_the_same() {
    let rig = Rig::default();
    let (chat, agent) = bound(&rig);
    let mut bodies = Vec::new();
    for (bytes, class) in [
        (127, Class::Immutable),
        (128, Class::Immutable),
        (128, Class::Mutable),
        (40_000, Class::Mutable),
        (70_000, Class::Immutable),
    ] {
        let body = format!("é{}.", "x".repeat(bytes - 3));
        std::fs::write(rig.path("body"), archive(&body, class)).unwrap();
        let mut decode = rig.program(tool("checkers/bin/pytypedstream").to_str().unwrap());
        let decode = decode.env("PYTHONUTF8", "1").args(["decode", "body"]).spawn().unwrap();
        let string = if class == Class::Mutable { "NSMutableString" } else { "NSString" };
        Running(decode).finish().exits(0).says(&format!("{string}('{body}')")).says("NSNumber");
        chat.messages().db.write(&Row { class, ..from_me(&body) });
        bodies.push(body);
    }
    // Older versions of macOS have the text in a column of its own.
    chat.messages().db.write(&Row { text: None, set: "text = 'plain'", ..from_me("") });
    chat.await_post("heard: plain");
    bodies.push("plain".to_owned());
    assert!(agent.prompts() == bodies);
}

#[test]
fn only_an_imessage_from_a_listed_user_in_a_direct_chat_is_delivered() {
    let rig = Rig::default();
    let (chat, agent) = bound(&rig);
    let with = |set, text: &str| Row { set, ..from_me(text) };
    let silent = [
        Row { handle: handle(STRANGER), ..from_me("a friend writes") },
        Row { handle: format!("{}0", handle(ME)), ..from_me("a longer number") },
        Row { handle: handle(STRANGER), set: "service = 'SMS'", ..from_me("/stop") },
        Row { is_from_me: true, ..from_me("the Mac's owner writes to the user") },
        Row { in_group: true, ..from_me("talk in a group") },
        with("associated_message_type = 2001", "Liked “heard: a”"),
        with("associated_message_type = 3001", "Removed a like from “heard: a”"),
        Row { text: None, ..with("item_type = 4", "") },
    ];
    let refused = [
        with("service = 'SMS'", "/stop"),
        with("service = 'RCS'", "forged"),
        Row { in_group: true, ..from_me("/stop") },
        with("balloon_bundle_id = 'com.apple.Handwriting.HandwritingProvider'", "\u{fffd}"),
        with("attributedBody = x'040b00'", ""),
        from_me("[ackmux] pasted, with a remark"),
    ];
    let messages = chat.messages();
    silent.iter().chain(&refused).for_each(|row| _ = messages.db.write(row));
    let link =
        with("balloon_bundle_id = 'com.apple.messages.URLBalloonProvider'", "https://a.example/");
    for (row, attachment) in
        [(link, "hide_attachment = 1"), (from_me("\u{fffc}"), "is_sticker = 1")]
    {
        messages.db.attach(messages.db.write(&row), "a.png", b"a", attachment);
    }
    drop(messages);
    let last = ask(&chat, "last");
    chat.messages().db.edit(&guid(last), None);
    chat.await_post("Deleting a message");
    assert_eq!(agent.prompts(), ["https://a.example/", "last"]);
    let mut remarks = remarks(&chat);
    remarks.sort();
    assert_each_contains(
        &remarks,
        &[
            "Deleting",
            "an iMessage app",
            "a sticker",
            "the form in which",
            "a group chat",
            "begins like",
            "SMS",
            "SMS",
        ],
    );
    assert!(chat.messages().recipients.iter().all(|recipient| *recipient == handle(ME)));
    assert_eq!(rig.outcomes("chat.message"), [""; 0], "no friend's handle is in the event log");
}

#[test]
fn a_row_waits_for_its_chat_its_text_and_its_file_and_keeps_its_place() {
    let rig = Rig::default();
    let (chat, agent) = bound(&rig);
    let file = Some(("a.txt".to_owned(), b"a".to_vec()));
    let rows =
        [from_me("no chat"), Row { text: None, ..from_me("") }, Row { file, ..from_me("no file") }];
    let [no_chat, no_text, no_file] = {
        let db = &chat.messages().db;
        db.write(&from_me("seen"));
        let ids = rows.each_ref().map(|row| db.insert(row));
        (1..3).for_each(|at| db.join(ids[at], &rows[at]));
        db.write(&from_me("behind them"));
        ids
    };
    chat.await_post("heard: seen");
    chat.messages().db.join(no_chat, &rows[0]);
    chat.await_post("heard: no chat");
    rig.kill_daemon();
    rig.json(0, &["daemon", "start"]);
    chat.messages().db.set_text(no_text, "no text");
    chat.await_post("heard: no text");
    chat.messages().db.attach(no_file, "a.txt", b"a", "transfer_state = 3");
    chat.await_post("has not downloaded the file");
    chat.messages().db.update("attachment", 1, "transfer_state = 5");
    chat.await_post("heard: behind them");
    let expected = ["seen", "no chat", "no text", "no file\n\nAttached file: ", "behind them"];
    assert_each_contains(&agent.prompts(), &expected);

    shorten_timeout(&rig);
    chat.messages().db.insert(&from_me("never joined"));
    ask(&chat, "last");
    assert_eq!(chat.posted("stored only a part").len(), 1);
    assert_eq!(agent.prompts()[5..], ["last"]);
}

#[test]
fn history_is_never_replayed_and_downtime_loses_nothing() {
    let (rig, chat) = (Rig::default(), Chat::start(Kind::Imessage));
    rig.settings("[chat]\npace = '0s'");
    let agent = rig.stand_in("api");
    chat.say("/use api");
    chat.say("before the first start");
    chat.connect(&rig);
    chat.say("/use api");
    ask(&chat, "one");
    // iCloud brings an old message, which gets a new ROWID.
    chat.messages().db.write(&Row { at: hours_ago(1), ..from_me("from iCloud") });

    rig.json(0, &["daemon", "stop"]);
    chat.say("two");
    let friend = Row { handle: handle(STRANGER), ..from_me("more than one reading takes") };
    (0..450).for_each(|_| _ = chat.messages().db.write(&friend));
    chat.say("three");
    rig.json(0, &["daemon", "start"]);
    chat.await_post("heard: three");

    // The new database has the same messages under lower ROWIDs, and one more.
    {
        let mut messages = chat.messages();
        messages.db.replace();
        let room = chat.room();
        (1..room.posts.len()).for_each(|post| messages.write_post(&room, post));
    }
    ask(&chat, "four");

    until("all to be posted", || rig.run(&["doctor"]).stdout.contains("0 post(s) waiting"));
    let settings = std::fs::read_to_string(rig.home.join("config.toml")).unwrap();
    rig.json(0, &["daemon", "stop"]);
    rig.configure("config.toml", settings.split("[imessage]").next().unwrap());
    rig.json(0, &["daemon", "start"]);
    chat.say("while iMessage is turned off");
    chat.connect(&rig);
    ask(&chat, "five");
    assert_eq!(agent.prompts(), ["one", "two", "three", "four", "five"]);
    assert_eq!((remarks(&chat), chat.posted("heard: ").len()), (vec![], 5));
}

#[test]
fn a_message_that_appears_days_after_later_ones_is_answered_and_not_delivered() {
    let rig = Rig::default();
    let (chat, agent) = bound(&rig);
    rig.json(0, &["daemon", "stop"]);
    // The user was allowed ten days ago, and last wrote three days ago.
    let date = |hours| testbed::chat::chat_db::date(hours_ago(hours).unwrap());
    let store = rusqlite::Connection::open(rig.home.join("state/store.db")).unwrap();
    let sql = "UPDATE memos SET memo = json_set(memo, '$.stored_until', json_object(?1, ?2), '$.history_until', json_object(?1, ?3))
               WHERE project = 'imessage' AND key = 'position'";
    assert_eq!(store.execute(sql, (handle(ME), date(72), date(240))), Ok(1));
    chat.messages()
        .db
        .write(&Row { handle: handle(STRANGER), ..from_me("a later message from a friend") });
    for hours in [100, 48] {
        chat.messages()
            .db
            .write(&Row { at: hours_ago(hours), ..from_me(&format!("{hours} hours ago")) });
    }
    rig.json(0, &["daemon", "start"]);
    chat.await_post("heard: 48 hours ago");
    assert_eq!(agent.prompts(), ["48 hours ago"]);
    assert_each_contains(&remarks(&chat), &["over a day old"]);
}

#[test]
fn in_a_chat_with_oneself_each_message_counts_once_and_no_post_comes_back() {
    let (rig, chat) = (Rig::default(), Chat::start(Kind::Imessage));
    rig.settings("[chat]\npace = '0s'");
    let agent = rig.stand_in("api");
    chat.connect_as(&rig, "+1 (555) 0100");
    let write = |handle: &str, text: &str, as_sent: &[bool]| {
        for &is_from_me in as_sent {
            let text = Some(text.to_owned()).filter(|text| !text.is_empty());
            chat.messages().db.write(&Row {
                handle: handle.into(),
                is_from_me,
                text,
                ..Row::default()
            });
        }
    };
    write(MAC_NUMBER, "/use api", &[true, false]);
    write(MAC_NUMBER, "twice", &[true, false, true, false]);
    write(MAC_NUMBER, "only as sent", &[true]);
    write(MAC_NUMBER, "", &[true]);
    write(MAC_NUMBER, "only as received", &[false]);
    write(MAC, "to the other handle", &[false, true]);
    write(&handle(STRANGER), "to a friend", &[true]);
    chat.await_post("heard: to the other handle");
    // A sent row may have no handle, and get its chat only after ackmux has first seen the row.
    let text = Some("joined late".to_owned());
    let late = Row {
        handle: MAC_NUMBER.into(),
        is_from_me: true,
        text,
        set: "handle_id = 0",
        ..Row::default()
    };
    let id = chat.messages().db.insert(&late);
    write(MAC_NUMBER, "meanwhile", &[false]);
    chat.await_post("heard: meanwhile");
    chat.messages().db.join(id, &late);
    chat.await_post("heard: joined late");
    rig.kill_daemon();
    write(MAC_NUMBER, "last", &[true]);
    rig.json(0, &["daemon", "start"]);
    chat.await_post("heard: last");
    assert_eq!(
        agent.prompts(),
        [
            "twice",
            "twice",
            "only as sent",
            "only as received",
            "to the other handle",
            "meanwhile",
            "joined late",
            "last"
        ]
    );
    assert_eq!((remarks(&chat), chat.posted("heard: ").len()), (vec![], 8));
}
