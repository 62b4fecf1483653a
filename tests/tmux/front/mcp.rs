//! The official client, on the pipes of an `ackmux mcp` that a stand-in agent has started.

use std::fs::File;
use std::sync::{Arc, Mutex};

use rmcp::model::{CallToolRequestParams, ProgressNotificationParam};
use rmcp::service::{NotificationContext, RunningService};
use rmcp::{ClientHandler, RoleClient, ServiceExt};
use serde_json::{Value, json};
use testbed::fault::{Fault, Menu, Step};
use testbed::rig::{Rig, StandIn, Stopped, until};
use tokio::net::unix::pipe;

/// The value of each `notifications/progress` that has come.
#[derive(Clone, Default)]
struct ProgressLog(Arc<Mutex<Vec<f64>>>);

impl ClientHandler for ProgressLog {
    async fn on_progress(
        &self,
        note: ProgressNotificationParam,
        _: NotificationContext<RoleClient>,
    ) {
        self.0.lock().unwrap().push(note.progress);
    }
}

pub struct Client {
    service: RunningService<RoleClient, ProgressLog>,
    runtime: tokio::runtime::Runtime,
}

impl Client {
    pub fn under(agent: &StandIn) -> Self {
        let [input, output] = ["in", "out"].map(|name| agent.folder.join(name));
        assert!(agent.rig.program("mkfifo").args([&input, &output]).status().unwrap().success());
        // With as little of its environment as Codex leaves it.
        let line = "exec env -u TMUX -u TMUX_PANE ackmux mcp <in >out".to_owned();
        agent.fault(Fault::Run { line, piped: true });
        let (input, output) = (File::create(input).unwrap(), File::open(output).unwrap());
        let runtime = tokio::runtime::Runtime::new().unwrap();
        let service = runtime.block_on(async {
            let pipes = (
                pipe::Receiver::from_file(output).unwrap(),
                pipe::Sender::from_file(input).unwrap(),
            );
            ProgressLog::default().serve(pipes).await.unwrap()
        });
        Self { service, runtime }
    }

    pub fn tools(&self) -> Vec<String> {
        let tools = self.runtime.block_on(self.service.list_all_tools()).unwrap();
        assert!(
            tools.iter().all(|tool| tool.output_schema.is_some() && tool.description.is_some())
        );
        tools.iter().map(|tool| tool.name.to_string()).collect()
    }

    pub fn call(&self, tool: &'static str, arguments: Value) -> Result<Value, String> {
        let request = CallToolRequestParams::new(tool)
            .with_arguments(serde_json::from_value(arguments).unwrap());
        let result = self
            .runtime
            .block_on(self.service.call_tool(request))
            .map_err(|error| error.to_string())?;
        result
            .structured_content
            .filter(|_| result.is_error != Some(true))
            .ok_or_else(|| json!(result.content).to_string())
    }

    #[track_caller]
    pub fn refuses(&self, tool: &'static str, arguments: Value, words: &str) {
        let error = self.call(tool, arguments).unwrap_err();
        assert!(error.contains(words), "{error}");
    }
}

#[test]
fn a_message_names_its_sender_and_each_result_says_whether_to_send_again() {
    let rig = Rig::default();
    let (lead, api) = (rig.stand_in("lead"), rig.stand_in("api"));
    let client = Client::under(&lead);
    let listed = client.call("list", json!({})).unwrap();
    assert_eq!((&listed["you"], listed["agents"].as_array().unwrap().len()), (&json!("lead"), 2));

    let ask = json!({"target": "api", "text": "run the tests", "reply": true, "key": "k"});
    let first = client.call("send", ask.clone()).unwrap();
    assert!(first["reply"].as_str().unwrap().starts_with("heard: "), "{first}");
    assert_eq!(client.call("send", ask).unwrap()["id"], first["id"]);
    let unawaited = json!({"target": "api", "text": "run the tests", "key": "k"});
    assert_eq!(client.call("send", unawaited).unwrap()["id"], first["id"]);
    client.refuses("send", json!({"target": "api", "text": "tests", "key": "k"}), "other text");
    assert_eq!(client.call("read", json!({"target": "api"})).unwrap()["text"], first["reply"]);

    api.fault(Fault::Work(true));
    let held = client
        .call("send", json!({"target": "api", "text": "later", "timeout_seconds": 0}))
        .unwrap();
    assert_eq!((&held["state"], &held["safe_to_send_again"]), (&json!("queued"), &json!(false)));
    assert_eq!(
        client.call("wait", json!({"target": "api", "timeout_seconds": 0})).unwrap()["reached"],
        false
    );
    api.fault(Fault::Work(false));
    assert_eq!(
        client.call("status", json!({"id": held["id"], "reply": true})).unwrap()["turn"],
        "completed"
    );
    let prompts = api.prompts();
    assert!(
        prompts.len() == 2
            && prompts.iter().all(|prompt| prompt.contains("from the agent \"lead\"")),
        "{prompts:?}"
    );
    assert!(
        prompts[0].contains("It is waiting") && prompts[1].contains("with the target \"lead\"")
    );

    client.refuses("send", json!({"target": "lead", "text": "hello"}), "lead is you");
    client.refuses("send", json!({"target": "nobody", "text": "hello"}), "nobody");
    client.refuses("send", json!({"target": "api", "text": " "}), "empty");
    let job = client.call("job_run", json!({"target": "api", "brief": "tidy up"})).unwrap();
    assert_eq!(client.call("job_wait", json!({"id": job["id"]})).unwrap()["state"], "completed");
    assert_eq!(client.call("job_list", json!({})).unwrap()["jobs"][0]["id"], job["id"]);

    api.fault(Fault::Work(true));
    let theirs = rig.json(0, &["job", "run", "api", "a person's"])["id"].take();
    client.refuses("job_cancel", json!({"id": theirs}), "not one that you have delegated");
    client.refuses(
        "job_report",
        json!({"id": theirs, "text": "no", "error": true}),
        "not delegated to you",
    );
    let own = client.call("job_run", json!({"target": "api", "brief": "more"})).unwrap();
    assert_eq!(client.call("job_cancel", json!({"id": own["id"]})).unwrap()["state"], "cancelled");
}

#[test]
fn agents_neither_wait_on_each_other_nor_talk_for_ever() {
    let rig = Rig::default();
    rig.settings("[mcp]\nmax_messages = 3");
    let agents = ["a", "b", "c"].map(|name| rig.stand_in(name));
    agents.iter().for_each(|agent| agent.fault(Fault::Work(true)));
    let [a, b, c] = agents.each_ref().map(Client::under);
    std::thread::scope(|threads| {
        let waits = [(&a, "b"), (&b, "c")].map(|(from, to)| {
            threads.spawn(move || {
                from.call("send", json!({"target": to, "text": "well?", "reply": true}))
            })
        });
        until("both messages", || rig.json(0, &["queue"]).as_array().unwrap().len() == 2);
        c.refuses(
            "send",
            json!({"target": "a", "text": "well?", "reply": true}),
            "waiting for you",
        );
        c.refuses("wait", json!({"target": "b"}), "waiting for you");
        agents.iter().for_each(|agent| agent.fault(Fault::Work(false)));
        assert!(waits.into_iter().all(|wait| wait.join().unwrap().unwrap()["turn"] == "completed"));
    });
    assert_eq!(agents[0].prompts(), crate::NOTHING);

    b.call("send", json!({"target": "a", "text": "thanks", "reply": true})).unwrap();
    a.call("send", json!({"target": "b", "text": "thank you"})).unwrap();
    b.refuses("send", json!({"target": "a", "text": "no, thank you"}), "the limit");
    assert_eq!(agents[0].prompts().len(), 1);
}

#[test]
fn of_two_agents_that_each_wait_for_all_others_one_is_refused() {
    let rig = Rig::default();
    let agents = ["a", "b", "c"].map(|name| rig.stand_in(name));
    for agent in &agents {
        agent.fault(Fault::Work(true));
        agent.await_state("working");
    }
    let clients = [Client::under(&agents[0]), Client::under(&agents[1])];
    let (results, ended) = std::sync::mpsc::channel();
    std::thread::scope(|threads| {
        for client in &clients {
            threads.spawn(|| results.send(client.call("wait_several", json!({"all": true}))));
        }
        let refusal = ended.recv().unwrap().unwrap_err();
        assert!(refusal.contains("waiting for you"), "{refusal}");
        agents.iter().for_each(|agent| agent.fault(Fault::Work(false)));
        assert_eq!(ended.recv().unwrap().unwrap()["reached"].as_array().unwrap().len(), 2);
    });
}

#[test]
fn spawning_stopping_answering_and_checks_need_a_setting() {
    let rig = Rig::default();
    rig.use_stand_ins_for_spawns();
    let (modest, api) = (rig.stand_in("modest"), rig.stand_in("api"));
    api.fault(Fault::Dialog(Step::Now, Menu::approval()));
    let dialog = api.await_state("blocked")["dialog"]["id"].clone();
    let answer = json!({"target": "api", "dialog": dialog, "label": "No"});
    let client = Client::under(&modest);
    let usual = client.tools();
    client.refuses("answer", answer.clone(), "not found");
    client.refuses(
        "job_run",
        json!({"target": "api", "brief": "x", "check": "true"}),
        "does not allow",
    );
    assert!(api.dialog_inputs().is_empty());

    rig.settings("[mcp]\nallow = ['spawn', 'stop', 'answer']");
    let lead = rig.stand_in("lead");
    let client = Client::under(&lead);
    let mut added = client.tools();
    added.retain(|tool| !usual.contains(tool));
    assert_eq!(added, ["answer", "spawn", "stop"]);
    client.call("answer", answer).unwrap();
    assert_eq!(api.answers(), ["No"]);
    assert_eq!(
        client.call("spawn", json!({"name": "web", "agent": "claude"})).unwrap()["state"],
        "idle"
    );
    assert_eq!(client.call("stop", json!({"target": "web"})).unwrap()["how"], "exit_command");
}

#[test]
fn an_agent_on_another_host_is_listed_and_is_told_how_to_answer() {
    let (hub, laptop, far) = (testbed::hub::Hub::default(), Rig::default(), Rig::default());
    hub.enrol(&laptop, "laptop", &["box"]);
    hub.enrol(&far, "box", &["laptop"]);
    let (lead, api) = (laptop.stand_in("lead"), far.stand_in("api"));
    far.join();
    laptop.join();
    let client = Client::under(&lead);
    until("box's agent", || {
        client.call("list", json!({})).unwrap()["agents"][1]["name"] == "box/api"
    });
    let ask = json!({"target": "box/api", "text": "hello", "key": "k"});
    let sent = client.call("send", ask.clone()).unwrap();
    assert_eq!(
        (&sent["state"], &client.call("send", ask).unwrap()["id"]),
        (&json!("delivered"), &sent["id"])
    );
    assert_eq!(client.call("wait", json!({"target": "box/api"})).unwrap()["reached"], true);
    assert!(api.prompts()[0].contains("with the target \"laptop/lead\""), "{:?}", api.prompts());
}

#[test]
fn a_job_that_is_cancelled_as_its_brief_arrives_is_not_said_never_to_have_started() {
    let rig = Rig::default();
    let (lead, api) = (rig.stand_in("lead"), rig.stand_in("api"));
    let client = Client::under(&lead);
    let pause = rig.pause_at("before_verdict");
    let id =
        client.call("job_run", json!({"target": "api", "brief": "work"})).unwrap()["id"].take();
    let pause = pause.reached();
    let cancelled = std::thread::scope(|threads| {
        let cancel = threads.spawn(|| client.call("job_cancel", json!({"id": id})).unwrap());
        // A job takes reports until its end has been decided.
        until("the cancel", || {
            rig.run(&["job", "report", id.as_str().unwrap(), "x"]).code == Some(1)
        });
        drop(pause);
        cancel.join().unwrap()
    });
    assert_eq!((&cancelled["state"], api.prompts().len()), (&json!("cancelled"), 1));
    assert!(cancelled["advice"].as_str().unwrap().contains("may have been done"), "{cancelled}");
    let shown = rig.run(&["job", "show", id.as_str().unwrap()]).exits(0);
    shown.says("job.started").says("its brief has arrived");

    api.fault(Fault::Work(true));
    let held = client.call("job_run", json!({"target": "api", "brief": "more"})).unwrap();
    let cancelled = client.call("job_cancel", json!({"id": held["id"]})).unwrap();
    assert!(cancelled["advice"].as_str().unwrap().contains("never started"), "{cancelled}");
}

#[test]
fn a_key_belongs_to_its_sender_and_outlasts_the_sender_s_server() {
    let rig = Rig::default();
    let [a, b, lead] = ["a", "b", "lead"].map(|name| rig.stand_in(name));
    let key = "k".repeat(256);
    let done = json!({"target": "lead", "text": "done", "key": key});
    let send = |agent: &StandIn| {
        let id = Client::under(agent).call("send", done.clone()).unwrap()["id"].take();
        ["in", "out"]
            .iter()
            .for_each(|pipe| std::fs::remove_file(agent.folder.join(pipe)).unwrap());
        id
    };
    let (of_a, of_b) = (send(&a), send(&b));
    assert_ne!(of_a, of_b);
    assert_eq!((send(&a), send(&b)), (of_a.clone(), of_b));
    assert_eq!(rig.json(0, &["status", of_a.as_str().unwrap()])["key"], key);
    rig.json(0, &["send", "lead", "a person's", "--key", &key]);
    let prompts = lead.prompts();
    assert!(prompts.len() == 3 && prompts[1].contains("the agent \"b\""), "{prompts:?}");
}

#[test]
fn each_tool_refuses_an_argument_that_it_does_not_have() {
    let rig = Rig::default();
    rig.settings("[mcp]\nallow = ['spawn', 'stop', 'answer', 'check']");
    let (lead, api) = (rig.stand_in("lead"), rig.stand_in("api"));
    let client = Client::under(&lead);
    let job = json!({"target": "api", "brief": "work", "checks": "false"});
    client.refuses("job_run", job, "Did you mean `check`?");
    let send = json!({"target": "api", "text": "hello", "timeout": 5});
    client.refuses("send", send, "Did you mean `timeout_seconds`?");
    for tool in client.tools() {
        client.refuses(tool.leak(), json!({"zzz": 1}), "has no argument `zzz`");
    }
    assert_eq!((api.prompts(), rig.json(0, &["job", "list"])), (Vec::new(), json!([])));
    // Gemini CLI adds this argument to every tool, and passes it on.
    client.call("list", json!({"wait_for_previous": true})).unwrap();
}

#[test]
fn a_long_wait_sends_progress_and_can_last_through_a_dialog() {
    let rig = Rig::default();
    let (lead, api) = (rig.stand_in("lead"), rig.stand_in("api"));
    let client = Client::under(&lead);
    api.fault(Fault::Linger(true));
    let id = client.call("send", json!({"target": "api", "text": "hello"})).unwrap()["id"].take();
    let progress = || client.service.service().0.lock().unwrap().clone();
    api.fault(Fault::Dialog(Step::Now, Menu::approval()));
    let early = client.call("status", json!({"id": id, "reply": true})).unwrap();
    assert_eq!(early["dialog"]["question"], "Do you want to proceed?");
    let before = progress().len();
    std::thread::scope(|threads| {
        let wait = json!({"id": id, "reply": true, "through_dialogs": true});
        let wait = threads.spawn(|| client.call("status", wait).unwrap());
        until("progress", || progress().len() >= before + 2);
        rig.json(0, &["answer", "api", "Yes"]);
        api.fault(Fault::Work(false));
        assert_eq!(wait.join().unwrap()["turn"], "completed");
    });
    assert!(progress()[before] < progress()[before + 1]);
}

#[test]
fn timeout_seconds_holds_while_tmux_is_stopped() {
    let rig = Rig::default();
    let (lead, _api) = (rig.stand_in("lead"), rig.stand_in("api"));
    let client = Client::under(&lead);
    client.call("list", json!({})).unwrap();
    let (_stopped, began) = (Stopped::new(rig.server_pid()), std::time::Instant::now());
    let error = client.call("wait", json!({"target": "api", "timeout_seconds": 1})).unwrap_err();
    assert!(began.elapsed().as_millis() < 4_500, "after {:?}: {error}", began.elapsed());
}

#[test]
fn a_saved_change_of_allow_binds_a_running_server() {
    let rig = Rig::default();
    rig.settings("[mcp]\nallow = ['stop', 'check']");
    let (lead, api) = (rig.stand_in("lead"), rig.spawn("api", &[]));
    let client = Client::under(&lead);
    assert!(client.tools().contains(&"stop".to_owned()));
    rig.configure("config.toml", "[mcp]\nallow = ['answer']");
    client.refuses("stop", json!({"target": "api"}), "not found");
    client.refuses(
        "job_run",
        json!({"target": "api", "brief": "x", "check": "true"}),
        "does not allow",
    );
    assert!(client.tools().contains(&"answer".to_owned()));
    // A message is no way round: its first line is ours, so it is never one of the agent's commands.
    client.call("send", json!({"target": "api", "text": "/exit", "reply": true})).unwrap();
    assert!(api.prompts()[0].starts_with("[ackmux]"));
}

#[test]
fn a_wait_for_a_message_that_the_store_has_lost_ends_unknown() {
    let rig = Rig::default();
    let (lead, api) = (rig.stand_in("lead"), rig.stand_in("api"));
    api.fault(Fault::Work(true));
    let client = Client::under(&lead);
    let sent = std::thread::scope(|threads| {
        let send = threads.spawn(|| client.call("send", json!({"target": "api", "text": "hello"})));
        until("the message", || rig.json(0, &["queue"])[0].is_object());
        std::fs::rename(rig.home.join("state"), rig.path("gone")).unwrap();
        send.join().unwrap().unwrap()
    });
    assert_eq!((&sent["state"], &sent["safe_to_send_again"]), (&json!("unknown"), &json!(false)));
}
