//! A terminal program that looks and keeps records like Claude Code, and has faults on request.
//!
//! It takes faults as JSON on the socket `$HOME/faults`, and logs what reaches it to
//! `$HOME/truth.jsonl`. With `--no-status` it keeps no status file, and with `--resume ID` it goes on
//! in that conversation. `$HOME/at-start.json` lists faults that it has from the start.

mod agent;
mod draw;
mod keys;
mod records;

use std::io::{self, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::net::UnixListener;
use std::path::PathBuf;

use anyhow::Context;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::termios::{self, OptionalActions};

use self::agent::Agent;
use self::records::Records;

const TICK: Timespec = Timespec { tv_sec: 0, tv_nsec: 10_000_000 };

fn main() -> anyhow::Result<()> {
    if std::env::args().any(|argument| argument == "--version") {
        println!("2.1.358 (Claude Code)");
        return Ok(());
    }
    let home = PathBuf::from(std::env::var_os("HOME").context("HOME is not set")?);
    let status = !std::env::args().any(|argument| argument == "--no-status");
    let resumed = std::env::args().skip_while(|argument| argument != "--resume").nth(1);
    let mut agent = Agent::new(Records::new(&home, status, resumed)?);
    if let Ok(faults) = std::fs::read(home.join("at-start.json")) {
        serde_json::from_slice::<Vec<_>>(&faults)?
            .into_iter()
            .try_for_each(|fault| agent.apply(fault))?;
    }
    let socket = home.join("faults");
    let _ = std::fs::remove_file(&socket);
    let faults = UnixListener::bind(socket)?;

    let stdin = io::stdin();
    let cooked = termios::tcgetattr(&stdin)?;
    let mut raw = cooked.clone();
    raw.make_raw();
    termios::tcsetattr(&stdin, OptionalActions::Now, &raw)?;
    print!("\x1b[?2004h\x1b[?25l");

    let mut keys = keys::Parser::default();
    let mut buffer = vec![0; 1 << 16];
    while !agent.exited {
        agent.show()?;
        let input = if agent.reads() { PollFlags::IN } else { PollFlags::empty() };
        let mut fds = [
            PollFd::from_borrowed_fd(faults.as_fd(), PollFlags::IN),
            PollFd::from_borrowed_fd(stdin.as_fd(), input),
        ];
        poll(&mut fds, agent.ticks().then_some(&TICK))?;
        let [fault, typed] = fds.map(|fd| !fd.revents().is_empty());
        if fault {
            // The connection closes once the fault is in force and on the screen.
            let (mut connection, _) = faults.accept()?;
            let mut json = String::new();
            connection.read_to_string(&mut json)?;
            agent.apply(serde_json::from_str(&json)?)?;
            agent.show()?;
        } else if typed {
            let length @ 1.. = rustix::io::read(&stdin, &mut buffer)? else {
                break;
            };
            agent.take(keys.feed(&buffer[..length]))?;
        }
    }
    // Like the real one when it is killed, it leaves its last screen on display.
    print!("\x1b[?2004l\x1b[?25h");
    io::stdout().flush()?;
    Ok(termios::tcsetattr(&stdin, OptionalActions::Now, &cooked)?)
}
