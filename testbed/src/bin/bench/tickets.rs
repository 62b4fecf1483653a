//! The first poll of a large repository, against one a tenth of its size.

use testbed::github::Github;
use testbed::rig::{Rig, until};

use crate::milliseconds;
use crate::panes::resident;
use crate::report::{Report, median};

pub fn run(report: &mut Report) {
    let rounds: Vec<_> = (0..3).map(|_| [first_poll(500), first_poll(50)]).collect();
    let names = ["ms for the first poll", "MB after it", "requests"];
    for (at, (name, most)) in names.into_iter().zip([10.0, 2.0, 10.0]).enumerate() {
        let [large, small] =
            [0, 1].map(|size| median(rounds.iter().map(|round| round[size][at]).collect()));
        report.row(
            &format!("500 tickets, 10,000 comments: {name}"),
            large,
            Some(small),
            small * most * 1.2,
        );
    }
}

fn first_poll(tickets: u64) -> [f64; 3] {
    let (rig, github) = (Rig::default(), Github::start("github.com", "octo/foo.js"));
    {
        let mut site = github.site();
        site.ahead = -86_400;
        (0..tickets).for_each(|_| _ = site.ticket(&"Mend it. ".repeat(200)));
        site.ahead += 60;
        (0..tickets * 20).for_each(|count| {
            _ = site.comment(count % tickets + 1, "octocat", &"Any news? ".repeat(50))
        });
        site.ahead = 0;
    }
    rig.use_stand_ins_for_spawns();
    rig.track(&github, "poll = '30s'\nwrite_gap = '1s'");
    let time = milliseconds(|| {
        rig.json(0, &["daemon", "start"]);
        until("the first poll", || {
            github.site().log.iter().any(|request| {
                request.route.ends_with("/pulls/comments") && request.url.contains("sort=")
            })
        });
    });
    let reads = github
        .site()
        .log
        .iter()
        .filter(|request| request.method == "GET" || request.route == "/graphql")
        .count();
    [time, resident(rig.daemon_pid().unwrap()), reads as f64]
}
