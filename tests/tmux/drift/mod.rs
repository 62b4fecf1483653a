//! The drift check, against the stand-in model server.

mod agents;
mod budget;
mod doubts;
mod providers;
mod verdicts;

use std::fs;
use std::path::PathBuf;

use serde_json::{Value, json};
use testbed::rig::{Model, Rig};

const SPEC: &str = "---\nfiles:\n  - src/a.rs\n---\nMake `add` take three numbers.\n";
const CODE: &str = "// Sums.\nfn add(a: u8,\n       b: u8) {}\n";

pub struct Lab {
    pub model: Model,
    pub rig: Rig,
    pub root: PathBuf,
}

pub fn answer(verdict: &str, citations: &[(&str, &str)]) -> String {
    let citations: Vec<_> =
        citations.iter().map(|(file, quote)| json!({"file": file, "quote": quote})).collect();
    json!({"verdict": verdict, "rationale": "Because.", "citations": citations}).to_string()
}

impl Lab {
    /// With a spec, its one file and no settings.
    pub fn bare() -> Self {
        let rig = Rig::default();
        let lab = Self { model: Model::for_daemon(&rig), root: rig.path("project"), rig };
        lab.write("spec.md", SPEC);
        lab.write("src/a.rs", CODE);
        lab.says(&answer("no-drift", &[]));
        lab
    }

    /// With an `openai` provider. `lines` go on from `[llm]`.
    pub fn new(lines: &str) -> Self {
        let lab = Self::bare();
        lab.rig.settings(&format!(
            "[llm]\nprovider = 'openai'\nurl = '{}/v1'\nmodel = 'm'\n{lines}",
            lab.model.url()
        ));
        lab
    }

    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        let path = self.root.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    pub fn says(&self, text: &str) {
        self.model.script("<<read answer>>", text);
    }

    #[track_caller]
    fn drift(&self, code: i32, arguments: &[&str]) -> Value {
        self.rig
            .json(code, &[&["drift", "--root", self.root.to_str().unwrap()], arguments].concat())
    }

    /// Checks that there is no verdict, for that reason, and returns why.
    #[track_caller]
    fn doubts(&self, reason: &str, arguments: &[&str]) -> String {
        let report = self.drift(4, arguments);
        assert_eq!(
            [&report["verdict"], &report["reason"]],
            ["manual-review-required", reason],
            "{report}"
        );
        assert_eq!((&report["cached"], &report["citations"]), (&json!(false), &json!([])));
        report["rationale"].as_str().unwrap().to_owned()
    }

    fn spend(&self) -> Value {
        self.rig.json(0, &["drift", "spend"])
    }

    fn calls(&self) -> usize {
        self.model.calls().len()
    }
}
