//! `/ackmux …` at the start of a comment.

use super::case::Case;
use super::words;
use crate::model::{EventKind, Fate, Remark, Result, Stage};

#[derive(Debug, Clone, Copy, PartialEq, strum::Display, strum::EnumString)]
#[strum(serialize_all = "snake_case", ascii_case_insensitive)]
pub enum Command {
    Pause,
    Resume,
    Stop,
    Status,
    Unknown,
}

/// The command that is alone on a comment's first line, and the lines after it.
pub fn parse(body: &str) -> Option<(Command, &str)> {
    let body = body.trim_start_matches(['\u{feff}', '\r', '\n']);
    let (line, rest) = body.split_once('\n').unwrap_or((body, ""));
    let mut words = line.split_whitespace();
    // Four spaces or a tab make it a block of code.
    let code = line.starts_with("    ") || line.trim_start_matches(' ').starts_with('\t');
    if code || !words.next()?.eq_ignore_ascii_case("/ackmux") {
        return None;
    }
    let command =
        words.next().and_then(|word| word.parse().ok()).filter(|_| words.next().is_none());
    Some((command.unwrap_or(Command::Unknown), rest))
}

impl Case<'_> {
    pub fn obey(
        &mut self,
        command: Command,
        edited: bool,
        author: &str,
        thread: u64,
    ) -> Result<()> {
        let meant = command.to_string();
        if edited {
            self.log(EventKind::TicketCommand, &meant, "refused", "its comment has been edited")?;
            return self.say(thread, words::EDITED.to_owned());
        }
        let answer = match command {
            Command::Pause => {
                self.ticket.paused = true;
                words::PAUSED.to_owned()
            }
            Command::Stop => {
                self.ticket.stage = Stage::Stopping;
                words::STOPPING.to_owned()
            }
            Command::Resume => words::resumed(self.resume()?),
            Command::Status => {
                let sight = self.agent()?.map(|agent| agent.sight());
                let pending = self.count(&[Fate::Held, Fate::Due, Fate::Sent])?;
                let lost = self.count(&[Fate::Lost, Fate::Doubtful])?;
                words::status(&self.ticket, sight.map(|sight| sight.state), pending, lost)
            }
            Command::Unknown => words::HELP.to_owned(),
        };
        self.log(EventKind::TicketCommand, &meant, &meant, format!("{author} has asked for that"))?;
        self.say(thread, answer)
    }

    /// Returns how many comments were held.
    pub fn resume(&mut self) -> Result<usize> {
        self.ticket.paused = false;
        self.ticket.rounds.clear();
        let running = self.ticket.stage == Stage::Active && self.agent()?.is_some();
        if !running && self.ticket.stage != Stage::Starting {
            self.wake();
        }
        let held = self.remarks(&[Fate::Held])?;
        let count = held.len();
        held.into_iter()
            .try_for_each(|remark| self.docket.put_remark(&Remark { fate: Fate::Due, ..remark }))?;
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
