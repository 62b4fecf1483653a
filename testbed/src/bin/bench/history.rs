//! A send with a long past behind it, in turns with one that has none.

use std::fs::{self, OpenOptions};
use std::io::{BufWriter, Write};
use std::time::Duration;

use testbed::rig::Rig;

use crate::milliseconds;
use crate::report::{Report, median};

const MESSAGES: usize = 100_000;
const TRANSCRIPT_BYTES: usize = 200_000_000;
/// Every message has this text, which is the worst case for the search for twins.
const TEXT: &str = "run the tests";

pub fn run(report: &mut Report) {
    let rigs = [Rig::default(), Rig::default()];
    let _panes = rigs.each_ref().map(|rig| rig.stand_in("api"));
    rigs.iter().for_each(|rig| drop(rig.json(0, &["send", "api", TEXT, "--reply"])));
    lengthen_transcript(&rigs[0]);
    copy_first_message(&rigs[0], MESSAGES);
    let send = |rig: &Rig| {
        std::thread::sleep(Duration::from_millis(30));
        milliseconds(|| rig.run(&["send", "api", TEXT]).exits(0))
    };
    let (old, new) = (0..205).map(|_| (send(&rigs[0]), send(&rigs[1]))).skip(5).unzip();
    let baseline = median(new);
    report.row(
        "100,000 messages, 200 MB transcript: ms to send",
        median(old),
        Some(baseline),
        baseline * 1.1,
    );
}

fn lengthen_transcript(rig: &Rig) {
    let transcript = rig.json(0, &["explain", "api"])["transcript"].as_str().unwrap().to_owned();
    let records = fs::read(&transcript).unwrap();
    let mut file = BufWriter::new(OpenOptions::new().append(true).open(transcript).unwrap());
    (0..TRANSCRIPT_BYTES / records.len()).for_each(|_| file.write_all(&records).unwrap());
    file.into_inner().unwrap().sync_all().unwrap();
}

/// Stops the daemon, and fills the store with copies of its one message, with its reply and events.
/// All events so far become a day old.
pub fn copy_first_message(rig: &Rig, total: usize) {
    rig.run(&["daemon", "stop"]).exits(0);
    let store = rusqlite::Connection::open(rig.home.join("state/store.db")).unwrap();
    let copy = format!(
        "CREATE TEMP TABLE copies AS
           WITH RECURSIVE n(n) AS (SELECT 2 UNION ALL SELECT n + 1 FROM n WHERE n < {total})
           SELECT messages.*, n FROM messages, n;
         UPDATE copies SET seq = n, id = lower(hex(randomblob(5))) || n, record = hex(randomblob(16));
         ALTER TABLE copies DROP COLUMN n;
         INSERT INTO messages SELECT * FROM copies;
         INSERT INTO texts SELECT seq, text FROM copies, texts WHERE message = 1;
         INSERT INTO replies SELECT seq, text FROM copies, replies WHERE message = 1;
         UPDATE events SET at = at - 86400000;
         INSERT INTO events (at, kind, session, session_id, message, attempt, outcome)
           SELECT at, kind, e.session, session_id, copies.id, attempt, outcome
           FROM copies, events e WHERE e.message = (SELECT id FROM messages WHERE seq = 1);"
    );
    store.execute_batch(&copy).unwrap();
}
