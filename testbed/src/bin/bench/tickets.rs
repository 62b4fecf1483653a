//! On each tracker, the first poll of a large repository against one a tenth of its size, and the cost of
//! a poll when nothing happens.

use testbed::forge::{Forge, Kind, Request};
use testbed::rig::{Rig, until, until_some};

use crate::panes::resident;
use crate::report::{Report, median};

const TICKETS: u64 = 500;

pub fn run(report: &mut Report) {
    // Gitea takes too long to make 10,000 comments through its API.
    for (kind, comments) in [(Kind::Github, 20), (Kind::Gitea, 4), (Kind::Gitlab, 20)] {
        let forges = [TICKETS, TICKETS / 10].map(|tickets| repository(kind, tickets, comments));
        let rounds: Vec<_> = (0..3).map(|_| forges.each_ref().map(first_poll)).collect();
        let rows = [
            ("ms for the first poll", 12.0),
            ("MB after it", 2.4),
            ("requests", 12.0),
            ("requests when idle", 1.0),
        ];
        for (at, (name, most)) in rows.into_iter().enumerate() {
            let [large, small] =
                [0, 1].map(|size| median(rounds.iter().map(|round| round[size][at]).collect()));
            report.row(
                &format!("{kind:?}, {TICKETS} tickets: {name}"),
                large,
                Some(small),
                small * most,
            );
        }
    }
}

/// A repository with labelled issues and their comments.
fn repository(kind: Kind, tickets: u64, comments_each: u64) -> Forge {
    let forge = Forge::start(kind);
    for _ in 0..tickets {
        let number = forge.ticket(&"Mend it. ".repeat(200));
        (0..comments_each)
            .for_each(|_| _ = forge.comment(number, "octocat", &"Any news? ".repeat(50)));
    }
    forge
}

/// The time runs from the start of a new daemon until `status` first shows a good poll.
fn first_poll(forge: &Forge) -> [f64; 4] {
    // The tickets are old, as in a repository that has been in use.
    forge.pass_hour();
    let (rig, from) = (Rig::default(), forge.proxy.log().len());
    rig.use_stand_ins_for_spawns();
    // After its first post, the daemon posts nothing. The repository is then idle.
    rig.track(forge, "poll = '1s'\nwrite_gap = '1h'");
    let began = jiff::Timestamp::now();
    let polled: jiff::Timestamp = until_some("the first poll", || {
        rig.json(0, &[&forge.verb(), "status"])["repos"][0]["last_good_poll"].as_str()?.parse().ok()
    });
    let memory = resident(rig.daemon_pid().unwrap());
    let polls = || forge.proxy.log()[from..].iter().filter(|request| request.begins_poll()).count();
    until("the second poll", || polls() > 1);
    let log = forge.proxy.log().split_off(from);
    let second =
        log.iter().enumerate().filter(|(_, request)| request.begins_poll()).nth(1).unwrap().0;
    let is_read = |request: &&Request| request.method == "GET" || request.url.ends_with("/graphql");
    let reads = log[..second].iter().filter(is_read).count();
    forge.pass_hour();
    forge.await_poll();
    let time = began.duration_until(polled).as_secs_f64() * 1e3;
    [time, memory, reads as f64, forge.await_poll().len() as f64]
}
