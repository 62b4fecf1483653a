//! The delivery state machine in virtual time, under seeded random faults and crashes.

mod world;

use std::sync::Arc;
use std::time::Duration;

use ackmux::agent::{PreparedText, Profile, Profiles};
use ackmux::delivery::machine::Machine;
use ackmux::delivery::state::{Action, Observation, Plan, Progress, Write};
use ackmux::model::{Proof, SendOptions, Verdict};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};

use self::world::{Fault, TEXT, World};

/// Long enough for the longest back-off, several times over.
const CALM: Duration = Duration::from_secs(900);

/// What becomes of the process at a write.
#[derive(Debug, Clone, Copy)]
enum Luck {
    Good,
    Refused,
    CrashBefore,
    CrashAfter,
}

#[derive(Debug, Clone)]
struct Script {
    steer: bool,
    unnamed: bool,
    doubles: bool,
    /// Each fault, and the milliseconds since the one before.
    faults: Vec<(u64, Fault)>,
    writes: Vec<Luck>,
}

fn scripts() -> impl Strategy<Value = Script> {
    let gap = prop_oneof![3 => 0..30_u64, 2 => 30..900_u64, 2 => 900..9_000_u64];
    let fault = prop::sample::select(Fault::ALL);
    let luck =
        [Luck::Good, Luck::Good, Luck::Good, Luck::Refused, Luck::CrashBefore, Luck::CrashAfter];
    let faults = prop::collection::vec((gap, fault), 0..14);
    let writes = prop::collection::vec(prop::sample::select(luck.to_vec()), 0..12);
    (any::<[bool; 3]>(), faults, writes).prop_map(|([steer, unnamed, doubles], faults, writes)| {
        Script { steer, unnamed, doubles, faults, writes }
    })
}

fn plan(profile: &Profile, manner: SendOptions) -> Plan {
    Plan {
        manner,
        proof: Proof::Transcript,
        plain_prompt: false,
        has_hooks: false,
        timing: profile.timing.clone(),
    }
}

/// Drives one message to its verdict, as the pane's task does.
fn deliver(profile: &Arc<Profile>, script: &Script) -> (Option<Verdict>, World) {
    let plan = plan(profile, SendOptions { steer: script.steer, ..SendOptions::default() });
    let text = PreparedText::new(profile, TEXT, false, 40);
    let mut world = World::new(&script.faults);
    (world.unnamed, world.doubles) = (script.unnamed, script.doubles);
    let mut machine = Machine::new(plan.clone(), Progress::default(), world.now);
    let mut writes = script.writes.iter().copied();
    while world.now < CALM {
        let before = machine.clone();
        let probes = machine.progress().flight.map_or(0, |flight| flight.probes);
        let restart =
            |machine: &Machine| Machine::new(plan.clone(), machine.progress().clone(), world.now);
        let mut nap = Duration::from_millis(3);
        match machine.step(world.now, &world.view(&text, probes)) {
            Action::Settle(verdict) => return (Some(verdict), world),
            Action::Recorded => return (Some(Verdict::Delivered(Proof::Transcript)), world),
            Action::Requeue(_) => machine = restart(&machine),
            Action::Wait { nap: wanted, .. } => {
                nap = nap.max(wanted.min(Duration::from_millis(250)))
            }
            Action::Write(write) => match writes.next().unwrap_or(Luck::Good) {
                Luck::Good => {
                    // Leads from before a first Enter are dropped.
                    let first = before.progress().flight.is_none_or(|flight| !flight.live_submit);
                    world.neighbour_s_record &=
                        !(first && matches!(write, Write::Paste | Write::Submit));
                    world.write(write);
                }
                Luck::Refused => machine = before,
                Luck::CrashBefore => machine = restart(&before),
                Luck::CrashAfter => {
                    machine = restart(&machine);
                    world.write(write);
                }
            },
        }
        world.pass(nap);
    }
    (None, world)
}

#[test]
fn once_with_proof_and_no_harm_under_any_faults() {
    let profile = Profiles::built_in().get("claude").unwrap();
    let cases = std::env::var("MACHINE_CASES").map_or(20_000, |cases| cases.parse().unwrap());
    let config = Config {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::with_cases(cases)
    };
    let verdicts = std::cell::RefCell::new(std::collections::BTreeMap::new());
    let result = TestRunner::new(config).run(&scripts(), |script| {
        let (verdict, mut world) = deliver(&profile, &script);
        let verdict =
            verdict.ok_or_else(|| TestCaseError::fail(format!("no verdict: {world:?}")))?;
        *verdicts.borrow_mut().entry(verdict.state().to_string()).or_insert(0) += 1;
        world.finish();

        // Promise 3: no harm.
        prop_assert_eq!(world.harm, None, "{:?}", world);
        // Promise 1: at most once, and never again after a verdict that says it is safe to resend.
        let arrivals = world.prompts.iter().filter(|prompt| prompt.contains(TEXT)).count();
        prop_assert!(arrivals <= 1, "doubled: {world:?}");
        match verdict {
            Verdict::Failed(_) | Verdict::Cancelled => {
                prop_assert!(arrivals == 0 && !world.holds_our_text(), "{verdict:?}: {world:?}");
            }
            // Promise 2: delivered means recorded, whole and alone.
            Verdict::Delivered(_) => {
                prop_assert!(world.prompts.iter().any(|prompt| prompt == TEXT))
            }
            Verdict::Unknown(_) => {
                prop_assert!(script.faults.iter().any(|(_, fault)| fault.can_blur()), "{world:?}")
            }
        }
        Ok(())
    });
    result.unwrap();
    // The scripts must reach every ending for the above to mean anything.
    let verdicts = verdicts.into_inner();
    assert!(verdicts.len() == 4 && verdicts.values().all(|&count| count >= 100), "{verdicts:?}");
}

/// The first write after the paste of a command, under a list that names another one until `until`.
fn write_under_a_list(until: Duration) -> (Write, Duration) {
    let profile = Profiles::built_in().get("claude").unwrap();
    let plan = plan(&profile, SendOptions { command: true, ..SendOptions::default() });
    let (text, mut world) = (PreparedText::new(&profile, TEXT, false, 40), World::new(&[]));
    let mut machine = Machine::new(plan, Progress::default(), world.now);
    while world.now < CALM {
        let view = Observation { completes: world.now < until, ..world.view(&text, 0) };
        match machine.step(world.now, &view) {
            Action::Write(Write::Paste) => world.write(Write::Paste),
            Action::Write(write) => return (write, world.now),
            _ => world.pass(Duration::from_millis(10)),
        }
    }
    panic!("nothing followed the paste: {world:?}")
}

#[test]
fn a_command_waits_for_a_slow_list_to_be_filtered_and_is_erased_under_one_that_stays() {
    let slow = Duration::from_millis(1_500);
    assert!(matches!(write_under_a_list(slow), (Write::Submit, at) if at > slow));
    assert!(matches!(write_under_a_list(CALM), (Write::Erase(_), _)));
}
