//! The part of a profile's check that reads the agent's records.

use super::check::{found, missing};
use super::excerpt;
use crate::agent::Profile;
use crate::agent::transcript::{Archive, Format, Ownership, Summary, Transcript};
use crate::model::{AgentRun, Check, Grade};

/// The keys to look at for each part, which depend on the transcript's style.
struct Keys {
    root: &'static str,
    files: &'static str,
    folder: &'static str,
    prompt: &'static str,
    reply: &'static str,
    tool: &'static str,
    end: &'static str,
    usage: &'static str,
    id: &'static str,
}

const JSONL_KEYS: Keys = Keys {
    root: "`transcript.root`",
    files: "`transcript.files`",
    folder: "`transcript.header`",
    prompt: "`transcript.prompt.when`, `transcript.prompt.text` and `transcript.time`",
    reply: "`transcript.reply.when` and `transcript.reply.text`",
    tool: "`transcript.tool`",
    end: "`transcript.end`",
    usage: "`transcript.usage`",
    id: "`transcript.header.id`",
};

const SQLITE_KEYS: Keys = Keys {
    root: "`transcript.database`",
    files: "`conversations` in `transcript.schemas`",
    folder: "the column `folder` of `conversations`",
    prompt: "the column `prompt` of `messages`",
    reply: "the column `reply` of `messages`",
    tool: "the column `continues` of `messages`",
    end: "the column `outcome` of `messages`",
    usage: "the column `input_tokens` of `messages`",
    id: "the column `id` of `conversations`",
};

/// A reader that is written in Rust has no keys, but another style can take its place.
const COMPILED_KEYS: Keys = {
    let key = "`transcript.style`";
    Keys {
        root: key,
        files: key,
        folder: key,
        prompt: key,
        reply: key,
        tool: key,
        end: key,
        usage: key,
        id: key,
    }
};

pub fn check_transcript(profile: &Profile, run: Option<&AgentRun>) -> Vec<Check> {
    let problem =
        |status, detail: String, hint: String| vec![missing("records", status, detail, hint)];
    let keys = match profile.transcript {
        Format::Jsonl(_) => &JSONL_KEYS,
        Format::Sqlite(_) => &SQLITE_KEYS,
        Format::Claude | Format::Aider => &COMPILED_KEYS,
        Format::None => {
            let detail =
                "the profile describes none, so the screen is the proof and there are no replies";
            return problem(Grade::Warning, detail.into(), "describe them in `transcript`".into());
        }
    };
    let Some(run) = run else {
        let detail = "they are read only for an agent that is detected";
        return problem(Grade::Warning, detail.into(), "look at `process`".into());
    };
    let Some(root) = &run.records else {
        let detail = "each path uses a variable that the agent's environment does not have";
        return problem(Grade::Error, detail.into(), format!("look at {}", keys.root));
    };
    let transcript = Transcript::open(&profile.transcript, root.clone(), run);
    let Some(transcript) = transcript.filter(Transcript::is_recording) else {
        let detail = "this process keeps none that ackmux can read, so the screen is the proof";
        return problem(
            Grade::Warning,
            detail.into(),
            "if that is wrong, look at `transcript.off_when`".into(),
        );
    };
    let not_yet = |key| {
        format!("type a prompt in the pane and check again; if there has been one, look at {key}")
    };
    let archive =
        Archive::open(&profile.transcript, root.clone()).expect("the profile has a transcript");
    match transcript.summarize(&archive) {
        Ok(Some(summary)) if summary.items > 0 => check_conversation(&summary, keys),
        Ok(_) if !root.exists() => {
            problem(Grade::Error, format!("{} does not exist", root.display()), not_yet(keys.root))
        }
        Ok(_) => problem(
            Grade::Warning,
            format!("no conversation is found in {}", root.display()),
            not_yet(keys.files),
        ),
        Err(error) => {
            let key = if matches!(profile.transcript, Format::Sqlite(_)) {
                "`transcript.schemas`"
            } else {
                keys.files
            };
            problem(Grade::Error, format!("{}: {error}", root.display()), format!("look at {key}"))
        }
    }
}

fn check_conversation(summary: &Summary, keys: &Keys) -> Vec<Check> {
    let look = |name, status, detail: &str, condition: &str, key: &str| {
        missing(name, status, detail, format!("{condition}look at {key}"))
    };
    let texts = |texts: &[String]| {
        Some(format!("{} found, the last is {}", texts.len(), excerpt(texts.last()?)))
    };
    let file = summary.file.clone().unwrap_or_default();
    vec![
        found("records", format!("{} lines or rows in {}", summary.items, file.display())),
        match summary.ownership {
            Some(Ownership::Own) => found("owner", "the agent's process names this conversation"),
            Some(Ownership::Far) | None => look(
                "owner",
                Grade::Warning,
                "no conversation has the agent's working folder, so this is the latest from any folder",
                "if it is this pane's, ",
                keys.folder,
            ),
            Some(_) => found("owner", "this is the latest conversation of the agent's folder"),
        },
        match &summary.id {
            Some(id) => found("id", format!("{} is the `{{id}}` of `launch.resume`", excerpt(id))),
            None => look(
                "id",
                Grade::Warning,
                "the conversation has no id, so it cannot be resumed",
                "",
                keys.id,
            ),
        },
        match texts(&summary.prompts) {
            Some(detail) => found("prompts", detail),
            None => look(
                "prompts",
                Grade::Error,
                "none found, so only the screen could prove a delivery",
                "if the conversation has one, ",
                keys.prompt,
            ),
        },
        match texts(&summary.replies) {
            Some(detail) => found("replies", detail),
            None => look(
                "replies",
                Grade::Warning,
                "none found",
                "if the agent has replied, ",
                keys.reply,
            ),
        },
        match summary.ends.last() {
            Some(last) => {
                found("ends", format!("{} found, the last is {last}", summary.ends.len()))
            }
            None => look(
                "ends",
                Grade::Warning,
                "no end of a turn is found",
                "if a turn has ended and the agent records that, ",
                keys.end,
            ),
        },
        match summary.tool_calls {
            0 => look(
                "tools",
                Grade::Ok,
                "no call is found",
                "if the agent has called a tool, ",
                keys.tool,
            ),
            calls => found("tools", format!("{calls} found")),
        },
        match summary.usage {
            Some(usage) => found(
                "tokens",
                format!(
                    "{} input, {} output, {} cached",
                    usage.input_tokens, usage.output_tokens, usage.cache_read_tokens
                ),
            ),
            None => look(
                "tokens",
                Grade::Ok,
                "no usage is found",
                "if the agent records it, ",
                keys.usage,
            ),
        },
    ]
}
