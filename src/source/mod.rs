//! Where messages come from. Each source enqueues, and drains its own notices.

pub mod github;
pub mod local;
pub mod tickets;
