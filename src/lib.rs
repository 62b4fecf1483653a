//! The implementation of the `ackmux` binary.
//!
//! This library target is internal. It exists so that the tests can reach the code, and any of its
//! items may change in any release. Programs should use the command line.
#![doc(hidden)]

pub mod agent;
pub mod api;
pub mod chat;
pub mod cli;
pub mod config;
pub mod daemon;
pub mod dashboard;
pub mod delivery;
pub mod diff_stats;
pub mod drift;
pub mod file_events;
pub mod fleet;
pub mod git;
pub mod health;
pub mod history;
pub mod hooks;
pub mod http;
pub mod http_client;
pub mod job;
pub mod listener;
pub mod llm;
pub mod markup;
pub mod mcp;
pub mod merge;
pub mod model;
pub mod notify;
pub mod ntfy;
pub mod process;
pub mod push;
pub mod retry;
pub mod runtime;
pub mod schedule;
pub mod service;
pub mod session;
pub mod store;
pub mod tickets;
pub mod tmux;
pub mod watch;
