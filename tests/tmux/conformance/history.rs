//! One long conversation with each agent: its log, its pictures, and its tokens.

use std::path::Path;

use serde_json::{Value, json};
use testbed::model::{Served, Tokens};
use testbed::rig::{Kind, Launch, Rig, Running, Spawner, tool, until};

use crate::TOUCH;
use crate::history::each;

/// Input, output, cache read and cache write.
type Totals = [u64; 4];

const FIELDS: [&str; 4] =
    ["input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens"];

/// Tells the agents that the stand-in model takes pictures, where they would not assume so.
fn settings_for_pictures(kind: &Kind) -> Value {
    match kind.profile {
        "opencode" => {
            let modalities = json!({"input": ["text", "image"], "output": ["text"]});
            json!({"provider": {"stand-in": {"models": {"model": {"attachment": true, "modalities": modalities}}}}})
        }
        "qwen" => json!({"model": {"generationConfig": {"modalities": {"image": true}}}}),
        _ => json!({}),
    }
}

/// The tool call with which the model starts a subagent.
fn subagent_call(kind: &Kind) -> Option<String> {
    let task = |field: &str, value: &str| json!({"description": "sub", "prompt": "sub work", field: value});
    let (name, input) = match kind.program {
        "claude" => ("Agent", task("subagent_type", "general-purpose")),
        "codex" => {
            ("multi_agent_v1__spawn_agent", json!({"message": "sub work", "fork_context": true}))
        }
        "gemini" => ("invoke_agent", json!({"agent_name": "generalist", "prompt": "sub work"})),
        "opencode" => ("task", task("subagent_type", "general")),
        "opencode2" => ("subagent", task("agent", "general")),
        "copilot" => (
            "task",
            json!({"description": "sub", "prompt": "sub work", "agent_type": "general-purpose", "name": "sub"}),
        ),
        "qwen" => ("agent", task("subagent_type", "general-purpose")),
        _ => return None,
    };
    Some(format!("<<tool {name} {input} >>"))
}

fn fork_command(kind: &Kind) -> Option<&'static str> {
    match kind.profile {
        // Qwen Code has this command too, but refuses it even when it is idle.
        "claude" => Some("/branch"),
        "codex" | "copilot" => Some("/fork"),
        "pi" => Some("/clone"),
        _ => None,
    }
}

/// The requests that the agents write to no record, as `docs/cost.md` lists them.
fn is_unrecorded(kind: &Kind, served: &Served) -> bool {
    !served.turn
        && match kind.profile {
            "codex" => served.asked.contains("task title"),
            "opencode" => !served.asked.starts_with("Here is the conversation so far"),
            "qwen" => served.asked.starts_with("[SUGGESTION MODE"),
            _ => false,
        }
}

fn sum(rows: impl Iterator<Item = Totals>) -> Totals {
    rows.fold([0; 4], |sum, row| std::array::from_fn(|at| sum[at] + row[at]))
}

fn totals(tokens: Tokens) -> Totals {
    [tokens.input, tokens.output, tokens.cache_read, tokens.cache_write]
}

/// What `ackmux usage` counts. `part` is a JSON pointer into each of its rows.
fn counted(rig: &Rig, part: &str) -> Totals {
    let totals =
        |row: &Value| FIELDS.map(|field| row.pointer(part).unwrap()[field].as_u64().unwrap_or(0));
    sum(rig.json(0, &["usage", "api"]).as_array().unwrap().iter().map(totals))
}

/// The totals of ackmux, with the differences from ccusage that `docs/cost.md` lists.
fn as_ccusage_counts(rig: &Rig, spawner: &Spawner) -> Totals {
    let (kind, [mut input, mut output, mut cache_read, cache_write]) =
        (spawner.kind, counted(rig, ""));
    for Served { tokens, asked, .. } in
        spawner.model.served().into_iter().filter(|served| !is_unrecorded(kind, served))
    {
        let left_out: &[&str] = match kind.program {
            "opencode2" => &["You MUST summarize", "The previous response"],
            "copilot" => &["Please create a detailed"],
            "qwen" => &["First, reason in your", "You are the component", "sub work"],
            _ => &[],
        };
        match kind.program {
            _ if left_out.iter().any(|start| asked.starts_with(start)) => {
                (input, output, cache_read) =
                    (input - tokens.input, output - tokens.output, cache_read - tokens.cache_read);
            }
            "gemini" | "opencode" | "opencode2" => output -= tokens.reasoning,
            "qwen" => input += tokens.cache_read,
            _ => {}
        }
    }
    [input, output, cache_read, cache_write]
}

fn ccusage(rig: &Rig, kind: &Kind, home: &Path) -> Totals {
    let mut command = rig.program(tool("ccusage").to_str().unwrap());
    command.env("HOME", home).args([kind.profile, "daily", "--offline", "--json"]);
    let totals = Running(command.spawn().unwrap()).finish().exits(0).json()["totals"].take();
    ["inputTokens", "outputTokens", "cacheReadTokens", "cacheCreationTokens"]
        .map(|field| totals[field].as_u64().unwrap_or(0))
}

pub fn the_log_the_pictures_and_the_tokens_are_what_the_model_got(kind: &'static Kind) {
    let rig = Rig::default();
    // Copilot CLI knows only by a model's name whether it takes pictures.
    let launch = Launch::from(kind.profile).env("COPILOT_MODEL", "gpt-4.1");
    let spawner = rig.spawner_with(kind, launch, &settings_for_pictures(kind), true);
    spawner.spawn("api", &[]).exits(0);
    let ask = |arguments: &[&str]| {
        rig.json(0, &[&["send", "api", "--reply", "--timeout", "60s"], arguments].concat())
    };
    let settle = || rig.json(0, &["wait", "api", "--timeout", "60s"]);
    let command = |name| {
        rig.json(0, &["send", "api", name, "--command", "--timeout", "60s"]);
        settle();
    };

    spawner.pane("api").say("typed by hand");
    until("the mark", || rig.session("api")["unread"] == true);
    assert_eq!(rig.session("api")["topic"], "typed by hand");
    let id = ask(&["sent by ackmux"])["id"].take();
    assert_eq!(rig.session("api")["unread"], false);
    let log = rig.json(0, &["log", "api"]);
    let entries = log.as_array().unwrap().iter();
    let entries: Vec<_> = entries
        .map(|entry| json!([entry["kind"], entry["text"], entry["receipt"]["id"]]))
        .collect();
    let expected = json!([
        ["prompt", "typed by hand", null],
        ["reply", "heard: typed by hand", null],
        ["prompt", "sent by ackmux", id],
        ["reply", "heard: sent by ackmux", null],
    ]);
    assert_eq!(json!(entries), expected);

    // The reply is read as soon as it is recorded, which may be before the screen has come to rest.
    let before = rig.session("api")["finished_at"].take();
    let id = rig.post("api", "read at once", &[]);
    until("the turn", || rig.run(&["--json", "status", &id]).json()["turn"] == "completed");
    rig.run(&["read", "api"]).says("heard: read at once");
    until("the turn's end", || rig.session("api")["finished_at"] != before);
    settle();
    assert_eq!(rig.session("api")["unread"], false);

    // The second question shows that `--yes` has approved only once.
    let ran = spawner.folder.join("ran");
    for (answer, runs) in [("--yes", true), ("--no", false)] {
        let asked = rig.json(5, &["send", "api", TOUCH, "--reply", "--timeout", "60s"]);
        rig.run(&["answer", "api", answer]).exits(0).says("touch ran");
        rig.run(&["status", asked["id"].as_str().unwrap(), "--reply", "--timeout", "60s"]);
        settle();
        assert_eq!(std::fs::remove_file(&ran).is_ok(), runs);
    }
    let hits = rig.json(0, &["search", "TOUCH", "ran"]);
    assert!(
        hits.as_array().unwrap().iter().any(|hit| hit["kind"] == "tool" && hit["session"] == "api"),
        "{hits}"
    );

    let files: [(&str, &[u8]); 4] = [
        ("notes.txt", b"some notes"),
        ("my shot.png", include_bytes!("noise-large.png")),
        ("smaller.png", include_bytes!("noise-small.png")),
        ("smallest.png", include_bytes!("dot.png")),
    ];
    files.iter().for_each(|(name, content)| std::fs::write(rig.path(name), content).unwrap());
    let flags = files.iter().flat_map(|(name, _)| ["--attach", name]);
    let receipt = ask(&Vec::from_iter(["what is this"].into_iter().chain(flags)));
    let requests = spawner.model.requests();
    let has_path =
        |text: &String| text.contains(receipt["attachments"][0]["path"].as_str().unwrap());
    let request =
        requests.iter().find(|request| request.turn && request.all.iter().any(has_path)).unwrap();
    let (form, count) = match kind.program {
        "gemini" | "pi" | "aider" => ("path", 0),
        _ => ("picture", 3),
    };
    assert_eq!(receipt["proof"], "transcript");
    assert_eq!(each(&receipt["attachments"], "arrived_as"), json!(["path", form, form, form]));
    // The sender's order is from the largest to the smallest. OpenCode does not keep an order.
    let sizes = &request.pictures;
    assert_eq!(sizes.len(), count);
    assert!(kind.profile == "opencode" || sizes.is_sorted_by(|a, b| a > b), "{sizes:?}");

    if kind.profile == "aider" {
        rig.run(&["usage"]).exits(0).says("the records of aider hold no usage");
        return;
    }
    if let Some(call) = subagent_call(kind) {
        let id = rig.post("api", &call, &[]);
        // Qwen Code asks before it starts a subagent.
        if !rig.run(&["--json", "status", &id, "--reply"]).json()["dialog"].is_null() {
            rig.json(0, &["answer", "api", "--yes"]);
        }
        until("the subagent", || {
            spawner
                .model
                .requests()
                .iter()
                .any(|request| request.all.iter().any(|text| text.ends_with("sub work")))
        });
        settle();
    }
    command(kind.compact);
    ask(&["after the compaction"]);
    rig.json(0, &["stop", "api"]);
    assert_eq!(ccusage(&rig, kind, &spawner.home), as_ccusage_counts(&rig, &spawner));

    rig.json(0, &["resume", "api"]);
    ask(&["after the restart"]);
    let is_prompts = |served: &Served| served.turn && !served.asked.starts_with("[SUGGESTION");
    let last = spawner.model.served().into_iter().rfind(is_prompts).unwrap().tokens;
    let context = last.input + last.cache_read + last.cache_write;
    until("the context in the list", || rig.session("api")["usage"]["context_tokens"] == context);
    let limit = rig.session("api")["usage"]["limits"][0]["used_percent"].clone();
    assert_eq!(limit, json!((kind.profile == "codex").then_some(42.0)));

    let replies = |words| {
        let Value::Array(mut hits) = rig.json(0, &["search", words]) else { panic!() };
        hits.retain(|hit| hit["kind"] == "reply");
        hits
    };
    if let Some(name) = fork_command(kind) {
        let before = replies("heard: typed by hand");
        command(name);
        ask(&["after the fork"]);
        assert_ne!(replies("heard: after the fork")[0]["conversation"], before[0]["conversation"]);
    }
    // A fork's copy of the first reply is no second hit, and its copies of the requests count once.
    assert_eq!(replies("heard: typed by hand").len(), 1);
    rig.json(0, &["stop", "api"]);
    let recorded = spawner.model.served().into_iter().filter(|served| !is_unrecorded(kind, served));
    let with_extra = sum(["", "/extra"].into_iter().map(|part| counted(&rig, part)));
    assert_eq!(with_extra, sum(recorded.map(|served| totals(served.tokens))));
    if kind.profile != "copilot" {
        assert_eq!(ccusage(&rig, kind, &spawner.home), as_ccusage_counts(&rig, &spawner));
    }
}

/// Without `settings_for_pictures`, Qwen Code assumes that its model takes no pictures.
pub fn a_picture_that_the_model_does_not_get_is_not_claimed(kind: &'static Kind) {
    let rig = Rig::default();
    let agent = rig.agent(kind, "api");
    std::fs::write(rig.path("dot.png"), include_bytes!("dot.png")).unwrap();
    let receipt = rig.json(0, &["send", "api", "what is this", "--attach", "dot.png", "--reply"]);
    let pictures: usize = agent.model.requests().iter().map(|request| request.pictures.len()).sum();
    assert_eq!((&receipt["attachments"][0]["arrived_as"], pictures), (&json!("path"), 0));
}

pub fn a_damaged_picture_is_not_claimed_and_a_good_one_beside_it_is_not_denied(
    kind: &'static Kind,
) {
    let rig = Rig::default();
    let agent = rig.agent(kind, "api");
    std::fs::write(rig.path("good.png"), include_bytes!("dot.png")).unwrap();
    std::fs::write(rig.path("bad.png"), &include_bytes!("dot.png")[..30]).unwrap();
    for (flags, pictures) in
        [(&["--attach", "bad.png"][..], 0), (&["--attach", "good.png", "--attach", "bad.png"], 1)]
    {
        let receipt = rig.json(0, &[&["send", "api", "look", "--reply"], flags].concat());
        let forms = each(&receipt["attachments"], "arrived_as");
        assert_eq!(agent.model.requests().pop().unwrap().pictures.len(), pictures);
        assert_eq!(
            forms,
            if pictures == 0 { json!(["missing"]) } else { json!(["unknown", "unknown"]) }
        );
    }
}
