//! The HTTP routes, MCP tools, flags, settings and profile keys that each release has offered.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use serde_json::Value;
use testbed::rig::Rig;

use super::record::describe;
use super::schema::{Direction, Documents};
use super::{Release, entries, keeps};

#[test]
fn every_released_http_operation_is_still_offered() {
    let today = describe::openapi(&Rig::default());
    for release in Release::all() {
        let released: Value = release.json("openapi.json");
        let documents = Documents { released: &released, today: &today };
        assert!(released["paths"].as_object().unwrap().len() > 20);
        assert_eq!(
            documents.compare(&released["paths"], &today["paths"], Direction::Reply),
            Ok(())
        );
    }
}

#[test]
fn every_released_mcp_tool_is_still_offered() {
    let rig = Rig::default();
    rig.settings(describe::ALL_TOOLS);
    let tools = describe::mcp_tools(&rig);
    for released in Release::all().iter().flat_map(|all| all.json::<Vec<Value>>("mcp-tools.json")) {
        let name = &released["name"];
        let today = tools.iter().find(|tool| tool["name"] == *name);
        let today = today.unwrap_or_else(|| panic!("{name} is gone"));
        for (part, direction) in [
            ("inputSchema", Direction::Request),
            ("outputSchema", Direction::Reply),
            ("annotations", Direction::Reply),
        ] {
            let (released, today) = (&released[part], &today[part]);
            let result = Documents { released, today }.compare(released, today, direction);
            assert_eq!(result, Ok(()), "{name} {part}");
        }
    }
}

#[test]
fn every_released_command_still_has_its_flags() {
    let today = describe::flags(&Rig::default());
    for release in Release::all() {
        for (command, flags) in release.json::<BTreeMap<String, BTreeSet<String>>>("flags.json") {
            let today = today.get(&command).unwrap_or_else(|| panic!("`{command}` is gone"));
            assert_eq!(flags.difference(today).next(), None, "`{command}` has lost a flag");
        }
    }
}

#[test]
fn released_settings_keep_their_values_and_defaults() {
    for release in Release::all() {
        let rig = Rig::default();
        rig.configure("config.toml", &fs::read_to_string(release.0.join("config.toml")).unwrap());
        let today = describe::settings(&rig);
        for (key, value) in release.json::<BTreeMap<String, Value>>("settings.json") {
            assert!(today.get(&key).is_some_and(|today| keeps(&value, today)), "{key} was {value}");
        }
    }
}

#[test]
fn a_copy_of_a_released_profile_loads_as_an_override_and_alone() {
    for release in Release::all() {
        let rig = Rig::default();
        for file in entries(&release.0.join("profiles")) {
            let (name, text) =
                (file.file_name().unwrap().display(), fs::read_to_string(&file).unwrap());
            rig.configure(&format!("profiles/{name}"), &text);
            rig.configure(&format!("profiles/my-{name}"), &text);
        }
        let profiles = ackmux::agent::Profiles::load(&rig.home.join("profiles")).unwrap();
        assert!(profiles.get("my-claude").is_ok());
    }
}
