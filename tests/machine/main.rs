//! The delivery state machine in virtual time, under seeded random faults and crashes.

mod setup;
mod world;

use std::rc::Rc;
use std::time::Duration;

use ackmux::agent::BoxContent;
use ackmux::delivery::machine::Machine;
use ackmux::delivery::state::{Action, Observation, Progress, Write};
use ackmux::model::{Proof, SendOptions, Verdict};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};

use self::setup::Setup;
use self::world::{Fault, World};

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

impl Script {
    /// Whether the script can leave no way of knowing what became of the message.
    fn can_hide_the_outcome(&self, proof: Proof) -> bool {
        let crashes = |luck: &Luck| matches!(luck, Luck::CrashBefore | Luck::CrashAfter);
        // Without a transcript, nothing tells what a person did while the daemon was down.
        (proof == Proof::Screen && self.writes.iter().any(crashes))
            || self.faults.iter().any(|(_, fault)| fault.can_blur())
    }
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

/// Drives one message to its verdict, as the pane's task does.
fn deliver(setup: &Rc<Setup>, script: &Script) -> (Option<Verdict>, World) {
    let plan = setup.plan(SendOptions { steer: script.steer, ..SendOptions::default() });
    let mut world = World::new(setup, &script.faults);
    world.unnamed = script.unnamed && setup.proof == Proof::Transcript;
    world.doubles = script.doubles;
    let mut machine = Machine::new(plan.clone(), Progress::default(), world.now);
    let mut writes = script.writes.iter().copied();
    while world.now < CALM {
        let before = machine.clone();
        let probes = machine.progress().current_attempt.map_or(0, |flight| flight.probes);
        let restart =
            |machine: &Machine| Machine::new(plan.clone(), machine.progress().clone(), world.now);
        let mut recheck_after = Duration::from_millis(3);
        let view = world.view(probes);
        match machine.step(world.now, &view) {
            Action::Finish(verdict) => return (Some(verdict), world),
            Action::Recorded => return (Some(Verdict::Delivered(Proof::Transcript)), world),
            Action::Requeue(_) => machine = restart(&machine),
            Action::Wait { recheck_after: wanted, .. } => {
                world.paste_unseen &= !matches!(view.shown, BoxContent::Ours(_));
                recheck_after = recheck_after.max(wanted.min(Duration::from_millis(250)))
            }
            Action::Write(write) => match writes.next().unwrap_or(Luck::Good) {
                Luck::Good => {
                    // Leads from before a first Enter are dropped.
                    let first = before
                        .progress()
                        .current_attempt
                        .is_none_or(|flight| !flight.enter_pending);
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
        world.pass(recheck_after);
    }
    (None, world)
}

/// Makes a test of promises 1 to 3 for each profile and proof, with that many scripts.
macro_rules! simulations {
    ($($name:ident: $profile:literal, $proof:ident, $cases:literal;)*) => {
        mod once_with_proof_and_no_harm_under_any_faults {
            $(#[test] fn $name() { super::simulate($profile, super::Proof::$proof, $cases) })*
        }
    };
}

simulations! {
    claude: "claude", Transcript, 20_000;
    claude_by_screen: "claude", Screen, 5_000;
    codex: "codex", Transcript, 5_000;
    codex_by_screen: "codex", Screen, 5_000;
    gemini: "gemini", Transcript, 5_000;
    gemini_by_screen: "gemini", Screen, 5_000;
    opencode: "opencode", Transcript, 5_000;
    opencode_by_screen: "opencode", Screen, 5_000;
    plain_prompt: "generic", Screen, 10_000;
}

fn simulate(profile: &str, proof: Proof, cases: u32) {
    let setup = Rc::new(Setup::new(profile, proof));
    let cases = std::env::var("MACHINE_CASES").map_or(cases, |cases| cases.parse().unwrap());
    let config = Config {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::with_cases(cases)
    };
    let verdicts = std::cell::RefCell::new(std::collections::BTreeMap::new());
    let result = TestRunner::new(config).run(&scripts(), |script| {
        let (verdict, mut world) = deliver(&setup, &script);
        let verdict =
            verdict.ok_or_else(|| TestCaseError::fail(format!("no verdict: {world:?}")))?;
        *verdicts.borrow_mut().entry(verdict.state().to_string()).or_insert(0) += 1;
        world.finish();

        // Promise 3: no harm.
        prop_assert_eq!(world.harm, None, "{:?}", world);
        // Promise 1: at most once, and never again after a verdict that says it is safe to resend.
        let arrivals = world.prompts.iter().filter(|prompt| prompt.contains(setup.text)).count();
        prop_assert!(arrivals <= 1, "doubled: {world:?}");
        match verdict {
            Verdict::Failed(_) | Verdict::Cancelled => {
                prop_assert!(arrivals == 0 && !world.holds_our_text(), "{verdict:?}: {world:?}");
            }
            // Promise 2: delivered means recorded, whole and alone.
            Verdict::Delivered(given) => {
                prop_assert!(world.prompts.iter().any(|prompt| prompt == setup.text), "{world:?}");
                prop_assert_eq!(given, proof);
            }
            Verdict::Unknown(_) => {
                prop_assert!(script.can_hide_the_outcome(proof), "{world:?}")
            }
        }
        Ok(())
    });
    result.unwrap();
    // The scripts must reach every ending for the above to mean anything.
    let verdicts = verdicts.into_inner();
    let often = verdicts.values().all(|&count| count >= cases / 200);
    assert!(verdicts.len() == 4 && often, "{verdicts:?}");
}

/// The first write after the paste of a command, under a list that names another one until `until`.
fn write_under_a_list(until: Duration) -> (Write, Duration) {
    let setup = Rc::new(Setup::new("claude", Proof::Transcript));
    let plan = setup.plan(SendOptions { command: true, ..SendOptions::default() });
    let mut world = World::new(&setup, &[]);
    let mut machine = Machine::new(plan, Progress::default(), world.now);
    while world.now < CALM {
        let view = Observation { would_run_other_command: world.now < until, ..world.view(0) };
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
