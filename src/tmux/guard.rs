//! Writing to a pane, behind a condition that tmux checks in the same step.
//!
//! Every write is a `paste-buffer`. `send-keys` is eaten in copy mode, fans out under
//! `synchronize-panes`, and on 3.7 fails while any read-only client is attached.

use serde::{Deserialize, Serialize};

use super::pane::{COMMAND, MARK};
use super::{InnerReader, PaneState, Tmux, TmuxError};
use crate::model::{PaneAddress, random_word};

/// A write that tmux reaches this many seconds late is refused.
const DEADLINE: i64 = 2;

/// Ends one bracketed paste and starts the next.
const NEXT_PASTE: &str = "\x1b[201~\x1b[200~";

/// A pane option that each write swaps, so that a write decided on an older look is refused.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct WriteMark(String);

impl WriteMark {
    pub(super) fn seen(value: &str) -> Self {
        Self(value.to_owned())
    }

    /// Whether nothing but fences lies between the two.
    pub fn same_write(&self, other: &Self) -> bool {
        self.0.trim_end_matches('+') == other.0.trim_end_matches('+')
    }
}

/// The name of the tmux buffer of one write, and of the mark that it leaves.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Buffer(String);

impl Buffer {
    pub fn mint() -> Self {
        Self(format!("ackmux{}", random_word(10)))
    }
}

crate::model::string_enum! {
    pub enum WriteResult {
        /// Queued for the program, which may not have read it.
        Written,
        /// Certainly not written.
        Refused,
        /// Only a fence can tell.
        Uncertain,
    }
}

impl Tmux {
    /// Loads text that will arrive as one bracketed paste for each piece.
    ///
    /// This is a call of its own because tmux loads input that ends early as if it were whole.
    pub async fn load(&self, buffer: &Buffer, pieces: &[String]) -> Result<(), TmuxError> {
        // A terminal sends a pasted newline as CR, which leaves LF free to mark the cuts.
        let pieces: Vec<_> = pieces.iter().map(|p| p.replace('\n', "\r")).collect();
        let arguments = ["load-buffer", "-b", &buffer.0, "-"];
        self.run(&arguments, pieces.join("\n").as_bytes()).await?;
        Ok(())
    }

    /// Pastes a loaded buffer, if the pane is still as it was seen.
    pub async fn paste(&self, seen: &PaneState, buffer: &Buffer) -> WriteResult {
        let flags = format!("-p -s {}", octal(NEXT_PASTE));
        self.guarded(seen, buffer, &[], &flags).await
    }

    /// Sends raw keys, if the pane is still as it was seen.
    ///
    /// They travel as the separator of a buffer that holds one LF: 3.7 would make control
    /// characters in the buffer itself visible.
    pub async fn press(&self, seen: &PaneState, buffer: &Buffer, keys: &str) -> WriteResult {
        let fill = ["set-buffer", "-b", &buffer.0, "\n", ";"];
        let flags = format!("-s {}", octal(keys));
        self.guarded(seen, buffer, &fill, &flags).await
    }

    async fn guarded(
        &self,
        seen: &PaneState,
        buffer: &Buffer,
        first: &[&str],
        flags: &str,
    ) -> WriteResult {
        let (id, name) = (seen.address.id.to_string(), &buffer.0);
        let (x, y) = seen.cursor;
        let deadline = jiff::Timestamp::now().as_second() + DEADLINE + 1;
        let condition = [
            is_pane(&seen.address),
            // A paste into a dead pane crashes the whole server on 3.2a and 3.3a.
            equal("#{pane_dead}#{pane_in_mode}#{pane_input_off}", "000"),
            equal(MARK, &seen.mark.0),
            equal(COMMAND, &seen.command),
            equal("#{cursor_x}:#{cursor_y}", &format!("{x}:{y}")),
            // On 3.2a, asking for this where the pane is gone crashes the server.
            equal("#{?pane_id,#{session_activity},}", &seen.session_activity.to_string()),
            format!("#{{e|<:#{{T:@ackmux_now}},{deadline}}}"),
        ];
        let condition = condition.into_iter().reduce(|a, b| format!("#{{&&:{a},{b}}}"));
        let condition = condition.expect("there are conditions");
        // The mark goes first: a user's blocking hook can hold the list between two commands.
        let write = format!(
            "set-option -p -t {id} @ackmux_mark {name} ; \
             paste-buffer -d -b {name} {flags} -t {id} ; display-message -p written"
        );
        let refuse = format!("delete-buffer -b {name} ; display-message -p refused");
        let clock = ["set-option", "-p", "-t", &id, "@ackmux_now", "%s", ";"];
        let guard = ["if-shell", "-F", "-t", &id, &condition, &write, &refuse];
        let inner_check = seen.inner_reader.map(|reader| foreground_check_command(reader, &id));
        let inner_check: Vec<_> = inner_check.iter().flatten().map(String::as_str).collect();
        match self.run(&[first, &inner_check, &clock, &guard].concat(), &[]).await {
            Ok(said) => {
                (said.lines().find_map(|line| line.parse().ok())).unwrap_or(WriteResult::Uncertain)
            }
            Err(TmuxError::Spawn(_) | TmuxError::NoServer(_)) => WriteResult::Refused,
            Err(TmuxError::Timeout | TmuxError::Command(_)) => WriteResult::Uncertain,
        }
    }

    /// Makes sure that no write still on its way can run, and returns the pane's mark.
    pub async fn fence(&self, pane: &PaneAddress, buffer: &Buffer) -> Result<WriteMark, TmuxError> {
        let id = pane.id.to_string();
        let swap = format!(
            "set-option -p -a -t {id} @ackmux_mark + ; display-message -p -t {id} 'mark {MARK}'"
        );
        let arguments = ["if-shell", "-F", "-t", &id, &is_pane(pane), &swap];
        let said = self.run(&arguments, &[]).await?;
        self.discard(buffer).await;
        let mark = said.lines().find_map(|line| line.strip_prefix("mark "));
        mark.map(WriteMark::seen).ok_or_else(|| TmuxError::Command(format!("pane {id} is gone")))
    }

    /// Removes a buffer that may be left over.
    pub async fn discard(&self, buffer: &Buffer) {
        // It fails when the buffer is gone already, which is the aim.
        let _ = self.run(&["delete-buffer", "-b", &buffer.0], &[]).await;
    }
}

/// A tmux command that changes the pane's mark, and so has the guard refuse, unless the reader is alive
/// and has its terminal.
///
/// Under a relay the pane's foreground command stays the same when the agent goes, so it proves nothing.
/// tmux runs this check itself, right before the guard, so a stalled daemon or server cannot outdate it.
fn foreground_check_command(InnerReader { pid, group }: InnerReader, pane: &str) -> [String; 5] {
    // Where there is no `ps` that knows `tpgid`, this checks only that the reader is alive.
    let check = format!(
        "/bin/sh -c '[ $(ps -o tpgid= -p {pid} || echo {group}) = {group} ] && kill -0 {pid}' \
         2>/dev/null"
    );
    let fence = format!("set-option -p -a -t {pane} @ackmux_mark +");
    ["if-shell".into(), check, "display-message -p checked".into(), fence, ";".into()]
}

pub(super) fn is_pane(pane: &PaneAddress) -> String {
    let PaneAddress { server_pid, server_start, id, pid, .. } = pane;
    let expected = format!("{server_pid}:{server_start}:{id}:{pid}");
    equal("#{pid}:#{start_time}:#{pane_id}:#{pane_pid}", &expected)
}

pub(super) fn equal(format: &str, value: &str) -> String {
    format!("#{{==:{format},{value}}}")
}

/// Quotes bytes for tmux's command parser.
pub(super) fn octal(bytes: &str) -> String {
    let escaped: String = bytes.bytes().map(|b| format!("\\{b:03o}")).collect();
    format!("\"{escaped}\"")
}
