//! What a chat bridge adds in each direction, against a local `send --reply` in the same run.

use std::thread::sleep;
use std::time::Duration;

use testbed::chat::{Chat, Kind};
use testbed::rig::{CLAUDE, Rig};

use crate::now;
use crate::report::{Report, median};

const ROUNDS: usize = 20;
const ALLOWED: f64 = 100.0;
/// Longer than the gap between two posts.
const REST: Duration = Duration::from_millis(1_100);

pub fn run(report: &mut Report) {
    for kind in [Kind::Telegram, Kind::Slack, Kind::Imessage] {
        let (rig, chat) = (Rig::default(), Chat::start(kind));
        let agent = rig.agent(&CLAUDE, "api");
        chat.connect(&rig);
        chat.say("/use api");
        // From the start to the model's request, and from that to the answer.
        let legs = |send: &dyn Fn() -> i64| {
            sleep(REST);
            let (began, ended) = (now(), send());
            let asked = agent.model.requests().pop().unwrap().at;
            [asked - began, ended - asked].map(|time| time as f64 / 1e3)
        };
        let round = |round: usize| {
            let bridged = legs(&|| {
                chat.say(&format!("round {round}."));
                chat.await_post(&format!("heard: round {round}.")).at.as_microsecond()
            });
            let local = legs(&|| {
                rig.run(&["send", "api", "local", "--reply"]).exits(0);
                now()
            });
            [bridged, local]
        };
        let rounds: Vec<_> = (0..ROUNDS + 2).map(round).skip(2).collect();
        for (leg, name) in ["to the model", "back"].into_iter().enumerate() {
            let [bridged, local] =
                [0, 1].map(|way| median(rounds.iter().map(|round| round[way][leg]).collect()));
            report.row(
                &format!("{}: ms {name}", chat.name()),
                bridged,
                Some(local),
                local + ALLOWED,
            );
        }
    }
}
