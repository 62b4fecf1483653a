//! Projects: trust, teams, new worktrees, and windows and splits. These use the stand-in agent.

mod placement;
mod team;
mod trust;
mod worktrees;

use testbed::rig::Rig;

/// A rig in which `--agent claude` is the stand-in.
pub fn rig() -> Rig {
    let rig = Rig::default();
    rig.use_stand_ins_by_name();
    rig
}
