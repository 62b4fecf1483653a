//! The screens that Codex, Gemini CLI and OpenCode have in common, in 120 and in 50 columns.

use std::path::Path;

use serde_json::json;
use testbed::rig::{Agent, Kind, Launch, Rig};

use crate::screen::{self, await_dialog, await_rest};

pub fn capture(kind: &'static Kind, dir: &Path) {
    let rig = Rig::default();
    for launch in [Launch::from("full"), Launch::from("narrow").size(50, 40)] {
        scenes(&rig.agent(kind, launch), dir);
    }
}

pub fn capture_trust_question(kind: &'static Kind, dir: &Path) {
    if let Some([_, label]) = kind.trust {
        let rig = Rig::default();
        let agent = rig.start_agent(kind, "start".into(), &json!({}), false);
        take_at_rest(&agent, dir, "trust", label);
    }
}

fn take_at_rest(agent: &Agent, dir: &Path, scene: &str, sign: &str) {
    agent.await_text(sign);
    await_rest(agent);
    screen::take(agent, dir, scene, sign);
}

fn scenes(agent: &Agent, dir: &Path) {
    let take = |scene, sign| take_at_rest(agent, dir, scene, sign);
    let take_dialog = |scene, sign| {
        await_dialog(agent, sign);
        screen::take(agent, dir, scene, sign);
    };
    let press = |keys| {
        agent.keys(keys);
        await_rest(agent);
    };
    // `Pane::say` cannot send a text that the agent draws as a placeholder.
    let send_long = |text: &str| {
        agent.paste(text);
        await_rest(agent);
        agent.keys("\r");
    };
    take("fresh", "");
    agent.paste("one\ntwo");
    take("draft", "two");
    agent.keys("\r");
    take("replied", "heard: one");

    // Long enough for each agent to show a placeholder.
    agent.paste(&("one line of a long text, with some words\n".repeat(40) + "the end "));
    take("collapsed", "[Pasted");
    agent.keys("\r");
    agent.await_prompts(2);
    await_rest(agent);

    agent.say("<<hold go>> <<run touch ran>>");
    agent.await_prompts(3);
    // In a narrow pane, OpenCode 2 shortens "esc interrupt", but keeps part of its spinner.
    screen::take(
        agent,
        dir,
        "working",
        if agent.kind.profile == "opencode" { "⬝" } else { "esc " },
    );
    agent.model.release("go");
    take_dialog("approval", agent.kind.approval[1]);
    let rows: Vec<_> = agent.screen().trim_end().lines().map(|row| row.trim_end().into()).collect();
    press("\x1b");
    send_long(&quote(&rows, agent.kind.approval[1]));
    agent.await_prompts(4);
    take("quoted-menu", "");

    let (tool, command) = agent.kind.question_tool;
    if let Some(command) = command {
        agent.say(command);
        await_rest(agent);
    }
    send_long(&format!("<<tool {tool} {} >>", agent.kind.question()));
    take_dialog("question", "Cool");
    press("\x1b");

    let unfinished = &agent.kind.clear[..agent.kind.clear.len() - 1];
    agent.paste(unfinished);
    take("completion", &agent.kind.clear[1..]);
    press(&"\x7f".repeat(unfinished.len()));
    agent.keys("!");
    take("shell-mode", "hell");
}

/// A prompt to which the model replies with the rows of an approval, from a little above its first option.
fn quote(rows: &[String], first_option: &str) -> String {
    let option = rows.iter().rposition(|row| row.contains(first_option)).unwrap();
    format!(r"<<say ```\n{}\n``` >>", rows[option.saturating_sub(8)..].join(r"\n"))
}
