//! Runs the check of a job or of a merge.

use std::io;
use std::path::Path;
use std::time::Duration;

use crate::config::CommandLine;
use crate::model::Environment;
use crate::model::text::uncoloured;
use crate::process::Run;

/// How many bytes from the end of a check's output are stored and sent to the agent.
const OUTPUT_BYTES: usize = 8_000;

pub struct CheckResult {
    /// How the check has failed, or `None` if it has passed.
    pub failure: Option<String>,
    /// The end of the check's output, without colours.
    pub output: String,
}

/// Runs a line for `sh` in `folder`. Fails only if the shell cannot be started there.
pub async fn run_check(
    line: &str,
    folder: &Path,
    env: &Environment,
    deadline: Duration,
) -> io::Result<CheckResult> {
    // Merge the two streams to keep the order of the output.
    let command = CommandLine::One(format!("exec 2>&1\n{line}")).as_script();
    let run =
        Run { command: &command, folder: Some(folder), env: Some(env), deadline, ..Run::default() };
    let finished = run.finish().await?;
    let output = end_of_output(&format!("{}{}", finished.stdout.trim_end(), finished.stderr));
    Ok(CheckResult { failure: finished.failure(), output })
}

/// Returns as much of the end of a program's output as an agent is sent, without colours.
pub fn end_of_output(output: &str) -> String {
    let output = uncoloured(output);
    output[output.ceil_char_boundary(output.len().saturating_sub(OUTPUT_BYTES))..].to_owned()
}
