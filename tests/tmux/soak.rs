//! A short run of `make soak`.

use testbed::soak::{self, Plan};

#[test]
fn nothing_goes_wrong_under_a_schedule_of_faults() {
    let tally = soak::run(&Plan { seed: 1, stand_ins: (4, 15), real: (vec![], 0), one_in: 3 });
    assert!(tally.is_faultless(), "{tally}");
    assert!(tally.each_mishap_hit(1), "{tally}");
}
