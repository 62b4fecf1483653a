//! What the tests, the demo and the benchmark share. None of it is part of ackmux.

pub mod chat;
pub mod fault;
pub mod github;
pub mod hub;
pub mod model;
pub mod rig;
pub mod soak;
