//! Where messages come from. Each source enqueues, and drains its own notices.

pub mod local;
