//! A store that a release left with work in flight opens whole, and that work is finished.

use std::fs;

use ackmux::store::Store;
use rusqlite::Connection;
use rusqlite::types::Value;
use testbed::chat::{Chat, Kind, Post};
use testbed::forge::Forge;
use testbed::github::Github;
use testbed::hub::Hub;
use testbed::rig::{Rig, until};

use super::record::{Origin, REPO, track};
use super::{Release, columns, files_under, write_file};

/// Copies the recorded state into a new rig, as it would be found after a reboot and an upgrade.
/// Only the scratch folder's name and the expiry times are changed.
fn restore(release: &Release) -> Rig {
    let rig = Rig::default();
    let old = release.json::<Origin>("origin.json").scratch_folder;
    let new = rig.home.parent().unwrap().file_name().unwrap().to_str().unwrap();
    // A recipe spells its paths as lists of bytes.
    let bytes =
        |name: &str| name.bytes().map(|byte| byte.to_string()).collect::<Vec<_>>().join(",");
    let moved = |text: &str| text.replace(&old, new).replace(&bytes(&old), &bytes(new));
    let files = release.0.join("files");
    for file in files_under(&files) {
        let name = file.strip_prefix(&files).unwrap().to_str().unwrap();
        write_file(&rig.path(&moved(name)), moved(&fs::read_to_string(&file).unwrap()));
    }
    let store = rig.home.join("state/store.db");
    fs::copy(release.0.join("store.db"), &store).unwrap();
    let db = Connection::open(store).unwrap();
    for (table, column, _) in columns(&db).into_iter().filter(|(.., is_text)| *is_text) {
        let sql = format!(
            "UPDATE {table} SET {column} = replace({column}, ?1, ?2) WHERE instr({column}, ?1)"
        );
        db.execute(&sql, [&old, new]).unwrap();
    }
    for table in ["messages", "arrivals"] {
        db.execute(&format!("UPDATE {table} SET expires_at = (unixepoch() + 3600) * 1000"), [])
            .unwrap();
    }
    rig.settings("retention = '50years'");
    rig
}

#[test]
fn opening_keeps_every_value_of_every_table() {
    for release in Release::all() {
        let rig = restore(&release);
        let path = rig.home.join("state/store.db");
        let released = columns(&Connection::open(&path).unwrap());
        let contents = || -> Vec<Vec<Value>> {
            let db = Connection::open(&path).unwrap();
            let values = |(table, column, _): &(String, String, bool)| {
                let mut query =
                    db.prepare(&format!("SELECT {column} FROM {table} ORDER BY rowid")).unwrap();
                let values: Vec<_> =
                    query.query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).collect();
                assert!(!values.is_empty(), "no row of {table} was recorded");
                values
            };
            released.iter().map(values).collect()
        };
        let before = contents();
        drop(Store::open(&path).unwrap());
        assert!(contents() == before);
    }
}

#[test]
fn the_counts_of_messages_and_jobs_include_those_from_before_the_upgrade() {
    for release in Release::all() {
        let rig = restore(&release);
        let path = rig.home.join("state/store.db");
        let rows = |table| -> u32 {
            let sql = format!("SELECT count(*) FROM {table}");
            Connection::open(&path).unwrap().query_row(&sql, [], |row| row.get(0)).unwrap()
        };
        let before = [rows("messages"), rows("jobs")];
        let store = Store::open(&path).unwrap();
        let messages = store.count_messages_by_state().unwrap().into_iter().map(|(_, count)| count);
        let jobs = store.count_jobs_by_state().unwrap().into_iter().map(|(_, count)| count);
        assert_eq!([messages.sum::<u32>(), jobs.sum()], before);
    }
}

#[test]
fn queued_and_half_sent_messages_and_a_job_are_finished_once() {
    for release in Release::all() {
        let rig = restore(&release);
        let ids = release.json::<Origin>("origin.json");
        for name in ["busy", "pasted"] {
            fs::create_dir_all(rig.home_of(name).join("app")).unwrap();
        }
        rig.use_stand_ins_for_spawns();
        assert_eq!(
            rig.json(0, &["status", &ids.delivered, "--reply"])["reply"],
            "heard: delivered"
        );
        assert_eq!(rig.json(1, &["status", &ids.failed])["reason"], "expired");
        assert_eq!(rig.verdict(0, &ids.submitted)["proof"], "transcript");

        // Someone may have pressed Enter on the pasted text, so the text is not pasted again.
        assert_eq!(rig.verdict(4, &ids.pasted)["reason"], "agent_exited");
        rig.json(0, &["resume", "pasted"]);
        rig.json(0, &["send", "pasted", "next"]);
        assert_eq!(rig.spawned("pasted").prompts(), ["next"]);

        // A session that has messages waiting is resumed without being asked.
        rig.json(0, &["job", "wait", &ids.job, "--timeout", "60s"]);
        let resumes = rig.events(&["--session", "busy", "--kind", "session.resume"]);
        assert_eq!(resumes[0]["outcome"], "kept");
        let prompts = rig.spawned("busy").prompts();
        assert_eq!(prompts[..4], ["queued", "from the pager", "from slack", "from box"]);
        assert!(prompts.len() == 5 && prompts[4].starts_with("the brief"), "{prompts:?}");
    }
}

#[test]
fn what_was_owed_to_a_ticket_a_chat_and_another_host_is_sent() {
    for release in Release::all() {
        let (rig, far, hub) = (restore(&release), Rig::default(), Hub::default());
        let ids = release.json::<Origin>("origin.json");
        let (github, chat) =
            (Forge::from(Github::start("github.com", REPO)), Chat::start(Kind::Telegram));
        // The store refers to this issue, and to the first posts of the chat by their numbers.
        github.ticket("Mend it");
        (0..10).for_each(|_| _ = chat.room().add(Post::default()));
        rig.use_stand_ins_for_spawns();
        track(&rig, &github);
        hub.enrol(&rig, "laptop", &["box"]);
        hub.enrol(&far, "box", &["laptop"]);
        let agent = far.stand_in("web");
        far.join();
        chat.connect(&rig);

        github.await_post(1, "owed to the ticket");
        chat.await_post("now go to pasted");
        rig.verdict(0, &ids.remote);
        assert_eq!(agent.prompts(), ["owed to box"]);
        until("the ticket's posts", || {
            rig.json(0, &["github", "status"])["repos"][0]["unposted"] == 0
        });
        assert_eq!(github.posted(1, "owed to the ticket").len(), 1);
    }
}
