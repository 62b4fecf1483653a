//! The commands that a comment can give, such as `/ackmux pause`.

use super::comments;
use super::tx::TicketTx;
use crate::model::{
    EventKind, EventOutcome, OutcomeWord, Result, Thread, TicketInput, TicketInputState,
    TicketStage,
};

#[derive(Debug, Clone, Copy, PartialEq, strum::Display, strum::EnumString)]
#[strum(serialize_all = "snake_case", ascii_case_insensitive)]
pub enum Command {
    Pause,
    Resume,
    Stop,
    Status,
    Unknown,
}

impl OutcomeWord for Command {}

/// Returns the command on a comment's first line, and the lines after it. A command with further
/// words on its line is `Unknown`.
pub fn parse(body: &str) -> Option<(Command, &str)> {
    let body = body.trim_start_matches(['\u{feff}', '\r', '\n']);
    let (line, rest) = body.split_once('\n').unwrap_or((body, ""));
    let mut words = line.split_whitespace();
    // In Markdown, a line that starts with four spaces or a tab is code.
    let code = line.starts_with("    ") || line.trim_start_matches(' ').starts_with('\t');
    if code || !words.next()?.eq_ignore_ascii_case("/ackmux") {
        return None;
    }
    let command =
        words.next().and_then(|word| word.parse().ok()).filter(|_| words.next().is_none());
    Some((command.unwrap_or(Command::Unknown), rest))
}

impl TicketTx<'_> {
    pub fn run_command(
        &mut self,
        command: Command,
        edited: bool,
        author: &str,
        thread: Thread,
    ) -> Result<()> {
        if edited {
            self.log(
                EventKind::TicketCommand,
                command,
                EventOutcome::Refused,
                "its comment has been edited",
            )?;
            return self.say(thread, comments::EDITED.to_owned());
        }
        let answer = match command {
            Command::Pause => {
                self.ticket.paused = true;
                comments::PAUSED.to_owned()
            }
            Command::Stop => {
                self.ticket.stage = TicketStage::Stopping;
                comments::STOPPING.to_owned()
            }
            Command::Resume => comments::resumed(self.resume()?),
            Command::Status => {
                let snapshot = self.agent()?.map(|agent| agent.latest());
                let pending = self.count(&[
                    TicketInputState::Held,
                    TicketInputState::Due,
                    TicketInputState::Sent,
                ])?;
                let lost = self.count(&[TicketInputState::Lost, TicketInputState::Doubtful])?;
                comments::status(
                    &self.ticket,
                    snapshot.map(|snapshot| snapshot.state),
                    pending,
                    lost,
                )
            }
            Command::Unknown => comments::HELP.to_owned(),
        };
        self.log(
            EventKind::TicketCommand,
            command,
            command,
            format!("{author} has given this command"),
        )?;
        self.say(thread, answer)
    }

    /// Ends a pause, requests an agent if none runs, and releases the held comments. Returns their
    /// count.
    pub fn resume(&mut self) -> Result<usize> {
        self.ticket.paused = false;
        self.ticket.rounds.clear();
        let running = self.ticket.stage == TicketStage::Active && self.agent()?.is_some();
        if !running && self.ticket.stage != TicketStage::Starting {
            self.request_agent();
        }
        let held = self.inputs(&[TicketInputState::Held])?;
        let count = held.len();
        held.into_iter().try_for_each(|input| {
            self.source_tx.update_input(&TicketInput { state: TicketInputState::Due, ..input })
        })?;
        Ok(count)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_first_line_that_is_nothing_else_is_a_command() {
        assert_eq!(parse("\r\n /ACKMUX Pause \r\nwhy"), Some((Command::Pause, "why")));
        assert_eq!(parse("/ackmux stop doing that"), Some((Command::Unknown, "")));
        for body in [
            "> /ackmux stop",
            "`/ackmux stop`",
            "```\n/ackmux stop\n```",
            "    /ackmux stop",
            "\t/ackmux stop",
            "say\n/ackmux stop",
            "/ackmuxstop",
            "",
        ] {
            assert_eq!(parse(body), None, "{body:?}");
        }
    }
}
