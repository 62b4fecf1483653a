//! Where messages come from. Each source enqueues, and drains its own notices.

pub mod chat;
pub mod fleet;
pub mod github;
mod lanes;
pub mod local;
pub mod slack;
pub mod telegram;
pub mod tickets;
