//! The store's files: removed, copied, damaged, pruned, and who can read them.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use rusqlite::Connection;
use testbed::fault::Fault;
use testbed::rig::{Rig, until};

const FILES: [&str; 3] = ["store.db", "store.db-wal", "store.db-shm"];

fn state(rig: &Rig, file: &str) -> PathBuf {
    rig.home.join("state").join(file)
}

fn count(store: &Path, table: &str) -> u32 {
    let sql = format!("SELECT count(*) FROM {table}");
    Connection::open(store).unwrap().query_row(&sql, [], |row| row.get(0)).unwrap()
}

#[test]
fn nothing_is_acknowledged_into_a_store_that_was_removed_or_emptied() {
    let remove: fn(&Rig) =
        |rig| FILES.iter().for_each(|file| fs::remove_file(state(rig, file)).unwrap());
    let empty: fn(&Rig) = |rig| fs::write(state(rig, "store.db"), "").unwrap();
    for lose_store in [remove, empty] {
        let rig = Rig::default();
        let agent = rig.stand_in("api");
        agent.fault(Fault::Work(true));
        rig.post("api", "earlier", &[]);
        let pid = rig.daemon_pid();
        lose_store(&rig);
        // The daemon either refuses the message, or has restarted already and stores it anew.
        let sent = rig.run(&["send", "api", "later", "--no-wait"]);
        assert!(sent.code == Some(1) || rig.daemon_pid() != pid, "{sent:?}");
        until("a new daemon", || rig.daemon_pid().is_some_and(|now| Some(now) != pid));
        if sent.code == Some(0) {
            rig.json(3, &["status", sent.stdout.trim()]);
        }
        rig.run(&["list"]).exits(0).says("store.db was missing or empty");
        rig.run(&["doctor"]).says("warning store").says("store.db was missing or empty");
    }
}

#[test]
fn the_loss_of_the_log_alone_loses_no_message() {
    let rig = Rig::default();
    let agent = rig.stand_in("api");
    agent.fault(Fault::Work(true));
    let (id, pid) = (rig.post("api", "earlier", &[]), rig.daemon_pid());
    FILES[1..].iter().for_each(|file| fs::remove_file(state(&rig, file)).unwrap());
    until("a new daemon", || rig.daemon_pid().is_some_and(|now| Some(now) != pid));
    agent.fault(Fault::Work(false));
    rig.verdict(0, &id);
    assert_eq!(agent.prompts(), ["earlier"]);
}

#[test]
fn a_wait_for_work_that_the_store_has_lost_ends_unknown() {
    let rig = Rig::default();
    let agent = rig.stand_in("api");
    agent.fault(Fault::Work(true));
    let waits = [
        &["send", "api", "hello", "--timeout", "60s"][..],
        &["job", "run", "api", "tidy up", "--wait"],
    ]
    .map(|arguments| rig.start(arguments));
    until("both to be stored", || rig.json(0, &["queue"]).as_array().unwrap().len() == 2);
    fs::rename(state(&rig, ""), rig.path("gone")).unwrap();
    for wait in waits {
        let run = wait.finish().exits(4).says("no longer has");
        assert!(!run.stderr.contains("by itself"), "{run:?}");
    }
}

#[test]
fn a_stopped_store_is_one_file_and_a_copy_without_its_log_is_reported() {
    let rig = Rig::default();
    let _agent = rig.stand_in("api");
    assert!(!rig.run(&["send", "api", "one"]).exits(0).stderr.contains("store.db"));
    let other = Rig::default();
    fs::create_dir(state(&other, "")).unwrap();
    // A main file whose tables were all still in its log, as a copy from 0.1.0 can be.
    let header_only = Connection::open(state(&other, "store.db")).unwrap();
    header_only.execute_batch("PRAGMA journal_mode = wal").unwrap();
    drop(header_only);
    other.run(&["queue"]).says("store.db was missing or empty");

    let by_command: fn(&Rig) = |rig| _ = rig.json(0, &["daemon", "stop"]);
    let without_supervisor: fn(&Rig) = |rig| {
        rig.kill_supervisor();
        rig.json(0, &["daemon", "stop"]);
    };
    let as_a_service: fn(&Rig) = |rig| {
        let supervisor = rig.supervisor_pid().unwrap();
        testbed::rig::signal(supervisor, testbed::rig::Signal::TERM);
        until("the supervisor to end", || !testbed::rig::is_alive(supervisor));
    };
    for (stop, messages) in [by_command, without_supervisor, as_a_service].into_iter().zip(2..) {
        rig.json(0, &["send", "api", "another"]);
        stop(&rig);
        let copy = rig.path(&format!("copy-{messages}.db"));
        fs::copy(state(&rig, "store.db"), &copy).unwrap();
        assert_eq!(count(&copy, "messages"), messages);
    }
}

#[test]
fn a_damaged_store_is_named_with_a_remedy() {
    // All of the file, or all but its header and schema.
    for sound_bytes in [0, 4096] {
        let rig = Rig::default();
        rig.json(0, &["daemon", "start"]);
        rig.json(0, &["daemon", "stop"]);
        let store = state(&rig, "store.db");
        assert_eq!(count(&store, "messages"), 0);
        let mut bytes = fs::read(&store).unwrap();
        fastrand::Rng::with_seed(1).fill(&mut bytes[sound_bytes..]);
        fs::write(&store, &bytes).unwrap();
        for verb in ["queue", "doctor"] {
            rig.run(&[verb])
                .exits(1)
                .says(&format!("{} is damaged", store.display()))
                .says("move the file away");
        }
        assert!(fs::read(&store).unwrap() == bytes);
    }
}

#[test]
fn pruning_lets_commands_through_and_takes_the_text_and_the_space() {
    const COPIES: u32 = 20_000;
    // A store that this version has created, and one that cannot shrink in steps, as 0.1.0's cannot.
    for set_up in ["", "PRAGMA auto_vacuum = none; VACUUM;"] {
        let rig = Rig::default();
        let agent = rig.stand_in("api");
        rig.json(0, &["send", "api", "zebra", "--reply"]);
        // The start of the last prompt is kept as the session's topic, and only its own time ends that.
        rig.json(0, &["send", "api", "okapi", "--reply"]);
        agent.fault(Fault::Work(true));
        let pending = rig.post("api", "still wanted", &[]);
        rig.json(0, &["daemon", "stop"]);
        let store = state(&rig, "store.db");
        let copies = format!(
            "{set_up} UPDATE messages SET settled_at = 1 WHERE settled_at NOT NULL;
             WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {COPIES})
             INSERT INTO messages (id, session, digest, bytes, manner, origin, changes, warnings,
                                   created_at, expires_at, state, settled_at)
             SELECT 'old' || i, session, digest, bytes, manner, origin, changes, warnings, 1, 1, state, 1
             FROM n, messages WHERE seq = 1;
             INSERT INTO texts SELECT seq, printf('zebra%400s', '') FROM messages WHERE id LIKE 'old%'"
        );
        Connection::open(&store).unwrap().execute_batch(&copies).unwrap();
        let size = || fs::metadata(&store).unwrap().len();
        let before = size();

        let mut daemon = rig.start(&["daemon", "start"]);
        until("pruning to be under way, and not over", || {
            let left = count(&store, "messages");
            assert!(left > 1, "all messages went in one transaction");
            left < COPIES
        });
        daemon.0.wait().unwrap();
        let holds_text = |file: &&str| {
            fs::read(state(&rig, file)).unwrap().windows(5).any(|bytes| bytes == b"zebra")
        };
        until("the space and the text to go", || {
            size() < before / 10 && !FILES.iter().any(holds_text)
        });
        agent.fault(Fault::Work(false));
        rig.verdict(0, &pending);
    }
}

#[test]
fn the_store_is_private_and_doctor_warns_of_a_secret_that_is_not() {
    let rig = Rig::default();
    let mode = |file: &&str| state(&rig, file).metadata().unwrap().permissions().mode() & 0o777;
    let set_mode =
        |file: &Path, mode| fs::set_permissions(file, fs::Permissions::from_mode(mode)).unwrap();
    rig.json(0, &["daemon", "start"]);
    assert_eq!(FILES.each_ref().map(mode), [0o600; 3]);
    // As 0.1.0 left them.
    rig.kill_daemon();
    FILES.iter().for_each(|file| set_mode(&state(&rig, file), 0o644));
    rig.json(0, &["daemon", "start"]);
    assert_eq!(FILES.each_ref().map(mode), [0o600; 3]);

    fs::write(rig.path("token"), "a token of some length").unwrap();
    rig.settings("[http]\nlisten = '127.0.0.1:0'\ntoken_file = '~/token'");
    rig.settings("[agents.claude.env]\nANTHROPIC_API_KEY = 'dummy'");
    let files = [rig.path("token"), rig.home.join("config.toml")];
    for (mode, warned) in [(0o644, true), (0o600, false)] {
        files.iter().for_each(|file| set_mode(file, mode));
        let report = rig.run(&["doctor"]).exits(0).stdout;
        for file in &files {
            assert_eq!(
                report.contains(&format!("chmod 600 {}", file.display())),
                warned,
                "{report}"
            );
        }
    }
}

#[test]
fn settings_that_are_moved_aside_do_not_shorten_the_retention() {
    const DAY: Duration = Duration::from_hours(24);
    let rig = Rig::default();
    rig.configure("config.toml", "retention = '1000days'");
    let file_aged = |days: u32| {
        let path = state(&rig, "files").join(days.to_string());
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::File::create(&path).unwrap().set_modified(SystemTime::now() - DAY * days).unwrap();
        path
    };
    let (wanted, expired) = (file_aged(100), file_aged(2_000));
    rig.json(0, &["daemon", "start"]);
    until("the first pruning", || !expired.exists());

    let expired = file_aged(2_000);
    fs::rename(rig.home.join("config.toml"), rig.path("aside")).unwrap();
    rig.json(0, &["daemon", "reload"]);
    until("the pruning that a change brings on", || !expired.exists());
    rig.json(0, &["daemon", "stop"]);
    assert!(wanted.exists());
}
