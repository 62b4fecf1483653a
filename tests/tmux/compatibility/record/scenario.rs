//! Uses every feature of one daemon, and then stops that daemon with work of each kind in flight.

use std::fs::File;

use serde_json::json;
use testbed::chat::{Chat, Kind};
use testbed::fault::{Fault, Menu, Step};
use testbed::forge::Forge;
use testbed::github::Github;
use testbed::hub::Hub;
use testbed::rig::{Launch, Rig, StandIn, until};

use super::describe::{ALL_TOOLS, Mcp, curl};
use super::fleet_tap::FleetTap;
use super::socket_tap::SocketTap;
use super::{Origin, REPO, track};
use crate::drift::{Lab, answer};

const TICKET: &str = "github:octo/app#1";

pub struct Scenario {
    /// Its rig is the host `laptop`, which is recorded.
    pub lab: Lab,
    pub socket_tap: SocketTap,
    pub fleet_tap: FleetTap,
    /// The host `box`.
    far: Rig,
    github: Forge,
    telegram: Chat,
    slack: Chat,
    _hub: Hub,
}

impl Scenario {
    pub fn start() -> Self {
        let (lab, far, hub) = (Lab::bare(), Rig::default(), Hub::default());
        let (rig, github) = (&lab.rig, Forge::from(Github::start("github.com", REPO)));
        rig.settings("notify = ['true']\n[health]\ninterval = '200ms'\n[chat]\npace = '0s'");
        rig.settings(&format!("{ALL_TOOLS}\n[http]\nlisten = '127.0.0.1:0'"));
        rig.settings(&format!(
            "[llm]\nprovider = 'openai'\nurl = '{}/v1'\nmodel = 'm'",
            lab.model.url()
        ));
        rig.settings("[agents.own]\nprofile = 'claude'\ncommand = ['claude']");
        rig.use_stand_ins_for_spawns();
        track(rig, &github);
        far.use_stand_ins_for_spawns();
        hub.enrol(rig, "laptop", &["box"]);
        hub.enrol(&far, "box", &["laptop"]);
        far.settings("allow = ['answer', 'spawn', 'stop']");
        let fleet_tap = FleetTap::install(&hub, "laptop");
        far.join();
        rig.join();
        let socket_tap = SocketTap::install(rig);
        let (telegram, slack) = (Chat::start(Kind::Telegram), Chat::start(Kind::Slack));
        telegram.connect(rig);
        slack.connect(rig);
        Self { lab, socket_tap, fleet_tap, far, github, telegram, slack, _hub: hub }
    }

    pub fn run(&self) -> Origin {
        let agent = self.spawn("first");
        self.use_sessions(&agent);
        self.use_jobs();
        self.use_mcp(&agent);
        self.use_fleet();
        self.use_tickets();
        self.stop_with_work_in_flight()
    }

    /// `[agents.claude]` gives a ticket's agent a home of its own, so these agents use `[agents.own]`.
    fn spawn(&self, name: &str) -> StandIn<'_> {
        let (rig, home) = (&self.lab.rig, self.lab.rig.home_of(name));
        std::fs::create_dir_all(home.join("app")).unwrap();
        let mut spawn = rig.command(&["spawn", name, "--agent", "own"]);
        assert!(spawn.env("HOME", &home).current_dir(home.join("app")).status().unwrap().success());
        rig.spawned(name)
    }

    fn use_sessions(&self, agent: &StandIn) {
        let rig = &self.lab.rig;
        agent.runs(&["send", "first", "a\r\nb\u{1b}", "--key", "k", "--no-wait"]).exits(0);
        rig.json(0, &["wait", "first"]);
        rig.json(0, &["read", "first"]);
        agent.fault(Fault::Dialog(Step::Now, Menu::approval()));
        agent.await_state("blocked");
        let id = rig.post("first", "taken back", &[]);
        rig.await_receipt(&id, "queued", "dialog");
        rig.json(0, &["queue", "first"]);
        rig.run(&["cancel", &id]);
        rig.json(0, &["answer", "first", "Yes"]);
        rig.json(0, &["resend", &id, "--reply"]);
        for verb in ["interrupt", "submit", "triage", "protect", "stop", "resume"] {
            rig.run(&[verb, "first"]);
        }
        self.spawn("removed");
        rig.json(0, &["rm", "removed", "--force"]);
        rig.json(1, &["send", "nobody", "hello"]);
    }

    fn use_jobs(&self) {
        let rig = &self.lab.rig;
        rig.json(0, &["job", "run", "first", "checked", "--check", "true", "--wait"]);
        rig.json(
            0,
            &[
                "job", "run", "new", "spawned", "--spawn", "--agent", "claude", "--cwd", "project",
                "--wait",
            ],
        );
        self.lab.says(&answer("premise-violated", &[("src/a.rs", "// Sums.")]));
        rig.run(&["drift", "--root", "project", "spec.md"]);
        rig.json(0, &["drift", "spend"]);
        let halted = rig.json(
            3,
            &["job", "run", "first", "halted", "--spec", "spec.md", "--root", "project", "--wait"],
        );
        let halted = halted["id"].as_str().unwrap();
        rig.json(0, &["job", "approve", halted]);
        rig.json(0, &["job", "wait", halted]);
        rig.run(&["job", "report", halted, "half done"]);
    }

    fn use_mcp(&self, caller: &StandIn) {
        let (rig, caller) = (caller.rig, caller.rig.spawned(&caller.name));
        let [input, output] = ["in", "out"].map(|name| caller.folder.join(name));
        assert!(rig.program("mkfifo").args([&input, &output]).status().unwrap().success());
        caller.fault(Fault::Run { line: "exec ackmux mcp <in >out".to_owned(), piped: true });
        let mut mcp = Mcp::connect(File::create(input).unwrap(), File::open(output).unwrap());
        let mut call = |tool: &str, arguments| {
            mcp.call("tools/call", json!({"name": tool, "arguments": arguments}))["structuredContent"].take()
        };
        let worker = self.spawn("worker");
        for _ in 0..2 {
            call("send", json!({"target": "worker", "text": "hello", "key": "k", "reply": true}));
        }
        worker.fault(Fault::Work(true));
        let job = call("job_run", json!({"target": "worker", "brief": "cancelled"}));
        call("job_cancel", json!({"id": job["id"]}));
    }

    fn use_fleet(&self) {
        let (rig, far) = (&self.lab.rig, &self.far);
        let agent = far.stand_in("web");
        rig.json(0, &["send", "box/web", "hello", "--reply"]);
        rig.json(0, &["read", "box/web"]);
        agent.fault(Fault::Dialog(Step::Now, Menu::approval()));
        rig.json(0, &["wait", "box/web", "--until", "blocked"]);
        let taken = rig.post("box/web", "taken back", &[]);
        rig.await_receipt(&taken, "queued", "dialog");
        rig.run(&["cancel", &taken]);
        rig.verdict(1, &taken);
        // Only the dashboard asks for an agent's screen and its recent messages.
        let top = rig.pane(Launch::from("top").size(120, 40), &["env", "ackmux", "top"]);
        top.await_text("> box/web");
        until("the dashboard's requests", || {
            let called = self.socket_tap.exchanges();
            ["/own/peek", "/own/recent"]
                .iter()
                .all(|route| called.iter().any(|seen| seen.route == *route))
        });
        top.keys("q");
        rig.json(0, &["explain", "box/web"]);
        rig.json(0, &["answer", "box/web", "No"]);
        rig.json(
            0,
            &["spawn", "box/new", "--agent", "claude", "--cwd", agent.folder.to_str().unwrap()],
        );
        rig.json(0, &["stop", "box/new"]);
        far.json(1, &["send", "laptop/nobody", "refused"]);
    }

    fn use_tickets(&self) {
        let (rig, github) = (&self.lab.rig, &self.github);
        github.ticket("Mend it");
        let agent = rig.ticket_agent(TICKET);
        let comment = github.comment(1, "octocat", "delivered");
        github.await_reaction(comment, "rocket");
        rig.json(0, &["wait", TICKET]);
        agent.fault(Fault::Work(true));
        let comment = github.comment(1, "octocat", "queued");
        github.await_reaction(comment, "eyes");
        let api = format!("http://{}", github.proxy.address);
        rig.run(&[
            "github",
            "add",
            REPO,
            "--api-url",
            &api,
            "--dir",
            "clone",
            "--token-file",
            "github-token",
        ]);
        rig.run(&["resend", "--failed"]);
    }

    fn stop_with_work_in_flight(&self) -> Origin {
        let (rig, far) = (&self.lab.rig, &self.far);
        let [busy, asking, ..] =
            ["busy", "asking", "pasted", "submitted"].map(|name| self.spawn(name));
        let delivered = rig.post("busy", "delivered", &[]);
        rig.json(0, &["status", &delivered, "--reply"]);
        let page = |text: &str, key: &str| {
            let body = json!({"target": if key == "1" { "first" } else { "busy" }, "text": text, "key": key});
            let header = format!("Idempotency-Key: {key}");
            curl(rig, "/v1/origins/pager/messages", &["-H", &header, "--json", &body.to_string()]);
        };
        page("acknowledged", "1");
        let news = curl(rig, "/v1/origins/pager/news?wait=30", &[]);
        curl(
            rig,
            "/v1/origins/pager/ack",
            &["--json", &json!({"through": news[0]["seq"]}).to_string()],
        );

        busy.fault(Fault::Work(true));
        let failed = rig.post("busy", "failed", &["--expires", "1s"]);
        rig.await_event("message.failed", "failed");
        rig.post("busy", "queued", &[]);
        page("from the pager", "2");
        self.slack.say("/use busy");
        self.slack.await_post("now go to busy");
        self.slack.await_reactions(self.slack.say("from slack"), 1);
        until("the message from Slack", || rig.session("busy")["queued"] == 3);
        far.post("laptop/busy", "from box", &[]);
        until("the message from box", || rig.session("busy")["queued"] == 4);
        let limits = ["--max-time", "50years", "--max-quiet", "50years"];
        let job = rig.json(
            0,
            &[&["job", "run", "busy", "the brief", "--check", "true"], &limits[..]].concat(),
        );
        until("the brief", || rig.session("busy")["queued"] == 5);

        self.telegram.say("/use asking");
        self.telegram.await_post("now go to asking");
        asking.fault(Fault::Dialog(Step::Now, Menu::approval()));
        self.telegram.await_post("Do you want to proceed?");
        let draft = rig.stand_in("draft");
        rig.json(0, &["adopt", "draft", "--name", "adopted"]);
        draft.keys("someone's draft");
        rig.await_event("input.stuck", "foreign");

        far.kill_daemon();
        let recalled = rig.post("box/web", "recalled", &[]);
        until("the letter", || {
            self.fleet_tap.messages().iter().any(|sent| sent.body["id"] == *recalled)
        });
        rig.run(&["cancel", &recalled]);
        let remote = rig.post("box/web", "owed to box", &[]);
        until("the supervisor's health check", || {
            self.socket_tap.exchanges().iter().any(|seen| seen.route.ends_with("/health"))
        });

        let pause_during = |point, act: &mut dyn FnMut()| {
            let pause = rig.pause_at(point);
            act();
            pause.reached()
        };
        let (mut pasted, mut submitted) = (String::new(), String::new());
        let _pauses = [
            pause_during("before_say", &mut || {
                drop(rig.run(&["reply", "--to", TICKET, "owed to the ticket", "--timeout", "0s"]))
            }),
            pause_during("before_post", &mut || _ = self.telegram.say("/use pasted")),
            pause_during("before_submit", &mut || pasted = rig.post("pasted", "pasted", &[])),
            pause_during("after_submit", &mut || {
                submitted = rig.post("submitted", "submitted", &[])
            }),
        ];
        until("the record", || !rig.spawned("submitted").prompts().is_empty());
        // Without a supervisor, `daemon stop` calls the daemon's own route.
        rig.kill_supervisor();
        rig.json(0, &["daemon", "stop"]);
        let scratch_folder =
            rig.home.parent().unwrap().file_name().unwrap().to_str().unwrap().to_owned();
        let job = job["id"].as_str().unwrap().to_owned();
        Origin { scratch_folder, delivered, failed, pasted, submitted, remote, job }
    }
}
