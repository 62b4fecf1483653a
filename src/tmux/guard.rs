//! The guard: every write to a pane has a condition that tmux checks in the same step as the write.
//!
//! Every write is a `paste-buffer`, because `send-keys` is unreliable. Copy mode consumes its keys,
//! `synchronize-panes` copies them to other panes, and on tmux 3.7 the command fails while any
//! read-only client is attached.

use serde::{Deserialize, Serialize};

use super::pane::{COMMAND, MARK};
use super::{InnerReader, PaneState, Tmux, TmuxError};
use crate::model::{PaneAddress, random_word};

/// The guard refuses a write that tmux reaches this many seconds late.
const DEADLINE_SECONDS: i64 = 2;

/// Ends one bracketed paste and starts the next.
const NEXT_PASTE: &str = "\x1b[201~\x1b[200~";

/// The value of the pane option `@ackmux_mark`. Each write changes the mark, so the guard can
/// refuse a write that was decided before another write was made.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct WriteMark(String);

impl WriteMark {
    pub(super) fn from_option(value: &str) -> Self {
        Self(value.to_owned())
    }

    /// Whether both marks come from the same write. A fence only appends `+` to a mark.
    pub fn same_write(&self, other: &Self) -> bool {
        self.0.trim_end_matches('+') == other.0.trim_end_matches('+')
    }
}

/// The name of the tmux buffer for one write. The write also sets the pane's mark to this name.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Buffer(String);

impl Buffer {
    pub fn generate() -> Self {
        Self(format!("ackmux{}", random_word(10)))
    }
}

crate::model::string_enum! {
    pub enum WriteResult {
        /// tmux has queued the input for the program, which may not have read it yet.
        Written,
        /// Certainly not written.
        Refused,
        /// The write may have been made. Only a [fence](Tmux::fence) can find out.
        Uncertain,
    }
}

impl Tmux {
    /// Loads text into a buffer, so that each piece will arrive as a separate bracketed paste.
    ///
    /// Loading is a separate call from pasting, because tmux would load truncated input as if it
    /// were complete.
    pub async fn load(&self, buffer: &Buffer, pieces: &[String]) -> Result<(), TmuxError> {
        // A terminal sends a pasted newline as CR, which leaves LF free to separate the pieces.
        let pieces: Vec<_> = pieces.iter().map(|p| p.replace('\n', "\r")).collect();
        let arguments = ["load-buffer", "-b", &buffer.0, "-"];
        self.run(&arguments, pieces.join("\n").as_bytes()).await?;
        Ok(())
    }

    /// Pastes a loaded buffer and then sends the raw keys `then`, if the pane still matches `seen`.
    pub async fn paste(
        &self,
        seen: &PaneState,
        buffer: &Buffer,
        then: Option<&str>,
    ) -> WriteResult {
        let mut flags = format!("-p -s {}", quote_as_octal(NEXT_PASTE));
        if let Some(keys) = then {
            // This ends the paste's command and begins a second, which sends keys as `press` does.
            let (id, name, keys) = (seen.address.id, &buffer.0, quote_as_octal(keys));
            flags += &format!(
                " -t {id} ; set-buffer -b {name} \"\\n\" ; paste-buffer -d -b {name} -s {keys}"
            );
        }
        self.guarded_write(seen, buffer, &[], &flags).await
    }

    /// Makes a paste with no text, if the pane still matches `seen`. A program gets the start and
    /// end sequences of a paste if it has asked for bracketed pastes, and otherwise gets nothing.
    pub async fn paste_nothing(&self, seen: &PaneState, buffer: &Buffer) -> WriteResult {
        // tmux has no empty buffers, so the buffer holds one LF, which an empty separator replaces.
        let fill = ["set-buffer", "-b", &buffer.0, "\n", ";"];
        self.guarded_write(seen, buffer, &fill, "-p -s ''").await
    }

    /// Sends raw keys, if the pane still matches `seen`.
    ///
    /// The buffer holds one LF, and the keys are the separator that replaces the LF. The keys
    /// cannot go in the buffer itself, because tmux 3.7 would turn their control characters into
    /// visible text.
    pub async fn press(&self, seen: &PaneState, buffer: &Buffer, keys: &str) -> WriteResult {
        let fill = ["set-buffer", "-b", &buffer.0, "\n", ";"];
        let flags = format!("-s {}", quote_as_octal(keys));
        self.guarded_write(seen, buffer, &fill, &flags).await
    }

    async fn guarded_write(
        &self,
        seen: &PaneState,
        buffer: &Buffer,
        first: &[&str],
        flags: &str,
    ) -> WriteResult {
        let (id, name) = (seen.address.id.to_string(), &buffer.0);
        let (x, y) = seen.cursor;
        let deadline = jiff::Timestamp::now().as_second() + DEADLINE_SECONDS + 1;
        let condition = [
            is_same_pane(&seen.address),
            // A paste into a dead pane crashes the whole server on 3.2a and 3.3a.
            equal("#{pane_dead}#{pane_in_mode}#{pane_input_off}", "000"),
            equal(MARK, &seen.mark.0),
            equal(COMMAND, &seen.command),
            equal("#{cursor_x}:#{cursor_y}", &format!("{x}:{y}")),
            // On 3.2a, reading `session_activity` of a pane that is gone crashes the server.
            equal("#{?pane_id,#{session_activity},}", &seen.session_activity.to_string()),
            format!("#{{e|<:#{{T:@ackmux_now}},{deadline}}}"),
        ];
        let condition = condition.into_iter().reduce(|a, b| format!("#{{&&:{a},{b}}}"));
        let condition = condition.expect("there are conditions");
        // Set the mark before the paste, because a user's blocking hook can pause tmux between two
        // commands of the list.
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
            Ok(output) => (output.lines().find_map(|line| line.parse().ok()))
                .unwrap_or(WriteResult::Uncertain),
            Err(TmuxError::Spawn(_) | TmuxError::NoServer(_)) => WriteResult::Refused,
            Err(TmuxError::Timeout | TmuxError::Command(_)) => WriteResult::Uncertain,
        }
    }

    /// Changes the pane's mark, so that the guard refuses any write that is still on its way.
    /// Returns the new mark.
    pub async fn fence(&self, pane: &PaneAddress, buffer: &Buffer) -> Result<WriteMark, TmuxError> {
        let id = pane.id.to_string();
        let change_mark = format!(
            "set-option -p -a -t {id} @ackmux_mark + ; display-message -p -t {id} 'mark {MARK}'"
        );
        let arguments = ["if-shell", "-F", "-t", &id, &is_same_pane(pane), &change_mark];
        let output = self.run(&arguments, &[]).await?;
        self.discard(buffer).await;
        let mark = output.lines().find_map(|line| line.strip_prefix("mark "));
        mark.map(WriteMark::from_option)
            .ok_or_else(|| TmuxError::Command(format!("pane {id} is gone")))
    }

    /// Deletes a buffer that may be left over.
    pub async fn discard(&self, buffer: &Buffer) {
        // The command fails if the buffer is already gone, which is fine.
        let _ = self.run(&["delete-buffer", "-b", &buffer.0], &[]).await;
    }
}

/// Builds a tmux command that checks that the agent behind a relay is alive and in the foreground
/// of its terminal. If not, the command changes the pane's mark, so that the guard refuses the
/// write.
///
/// Under a relay, the pane's foreground command stays the same when the agent exits, so that
/// command proves nothing. tmux runs this check right before the guard, so the result cannot go
/// stale while the daemon or the server is stalled.
fn foreground_check_command(InnerReader { pid, group }: InnerReader, pane: &str) -> [String; 5] {
    // On a system with no `ps` that supports `tpgid`, this checks only that the process is alive.
    let check = format!(
        "/bin/sh -c '[ $(ps -o tpgid= -p {pid} || echo {group}) = {group} ] && kill -0 {pid}' \
         2>/dev/null"
    );
    let fence = format!("set-option -p -a -t {pane} @ackmux_mark +");
    ["if-shell".into(), check, "display-message -p checked".into(), fence, ";".into()]
}

pub(super) fn is_same_pane(pane: &PaneAddress) -> String {
    let PaneAddress { server_pid, server_start, id, pid, .. } = pane;
    let expected = format!("{server_pid}:{server_start}:{id}:{pid}");
    equal("#{pid}:#{start_time}:#{pane_id}:#{pane_pid}", &expected)
}

pub(super) fn equal(format: &str, value: &str) -> String {
    format!("#{{==:{format},{value}}}")
}

/// Quotes bytes for tmux's command parser.
pub(super) fn quote_as_octal(bytes: &str) -> String {
    let escaped: String = bytes.bytes().map(|b| format!("\\{b:03o}")).collect();
    format!("\"{escaped}\"")
}
