//! Where messages come from. Each source enqueues, and drains its own notices.

pub mod chat;
pub mod github;
pub mod local;
pub mod slack;
pub mod telegram;
pub mod tickets;
