//! A job's time limit counts only the time in which the machine is awake.

use std::time::Duration;

use testbed::fault::Fault;
use testbed::rig::{Rig, Stopped};

use super::{await_state, delegate, outcome};

/// To a daemon that has been stopped, the clock jumps as it does when a laptop wakes.
#[test]
fn a_sleep_that_is_longer_than_the_limit_does_not_end_the_job() {
    let rig = Rig::default();
    let agent = rig.stand_in("api");
    agent.fault(Fault::Linger(true));
    let id = delegate(&rig, "api", "work", &["--max-time", "6s"]);
    await_state(&rig, &id, "running");
    let stopped = Stopped::new(rig.daemon_pid().unwrap());
    std::thread::sleep(Duration::from_secs(6));
    drop(stopped);
    rig.json(3, &["job", "wait", &id, "--timeout", "1s"]);
    assert_eq!(outcome(&rig, 1, &id)["reason"], "time_limit");
}
