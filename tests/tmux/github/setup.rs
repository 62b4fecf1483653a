use std::fs;
use std::os::unix::fs::PermissionsExt;

use testbed::github::TOKEN;
use testbed::rig::{Rig, Running, until};

use super::{ONE, REPO, fake, status};

#[test]
fn add_checks_before_it_writes_and_keeps_what_is_there() {
    let (rig, github) = (Rig::default(), fake());
    let (clone, token, api) = (rig.clone_of(&github), rig.path("token"), github.site().api.clone());
    let before = "\u{feff}# mine\r\nstuck_after = '1m'";
    rig.configure("config.toml", before);
    let add = |repo: &str, dir: &str, flags: &[&str]| {
        rig.run(
            &[&["github", "add", repo, "--api-url", &api, "--dir", dir, "--token-file"], flags]
                .concat(),
        )
    };
    let (clone, token) = (clone.to_str().unwrap(), token.to_str().unwrap());
    fs::write(rig.path("wrong"), "hunter3").unwrap();
    assert!(!add(REPO, clone, &["wrong"]).exits(1).says("401").stdout.contains("hunter3"));
    add("octo/other", clone, &[token]).exits(1).says("404");
    add(REPO, "home", &[token]).exits(1).says("not a clone");
    add(REPO, clone, &[token, "--agent", "nobody"]).exits(1).says("nobody");
    add("octo", clone, &[token]).exits(2).says("OWNER/NAME");
    let config = || fs::read_to_string(rig.home.join("config.toml")).unwrap();
    assert_eq!(config(), before);

    add(REPO, clone, &[token, "--label", "it's \"new\""])
        .exits(0)
        .says("has no label")
        .says("added octo/foo.js");
    add(REPO, clone, &[token]).exits(0).says("already");
    assert!(config().starts_with(before) && config().matches("[[github]]").count() == 1);
    rig.run(&["github", "status"]).exits(0).says("octo/foo.js: last good poll").says("of 5000");
    rig.run(&["doctor"]).says("ok      github");
}

#[test]
fn the_token_comes_from_the_variable_or_from_gh_and_never_reaches_the_agent() {
    let (rig, github) = (Rig::default(), fake());
    rig.use_stand_ins_for_spawns();
    let gh = rig.path("my-gh");
    rig.settings(&format!(
        "{}\ndir = {:?}\npoll = '100ms'\ngh = {gh:?}",
        github.block(),
        rig.clone_of(&github)
    ));
    rig.run(&["doctor"]).exits(1).says("GH_TOKEN is not set for the daemon, and gh cannot be run");
    fs::write(
        &gh,
        format!("#!/bin/sh\n[ \"$*\" = 'auth token --hostname github.com' ] && echo {TOKEN}"),
    )
    .unwrap();
    fs::set_permissions(&gh, fs::Permissions::from_mode(0o700)).unwrap();
    until("a good poll", || !status(&rig)["last_good_poll"].is_null());

    fs::remove_file(&gh).unwrap();
    rig.json(0, &["daemon", "stop"]);
    Running(rig.command(&["daemon", "start"]).env("GH_TOKEN", TOKEN).spawn().unwrap())
        .finish()
        .exits(0);
    github.site().ticket("Mend it");
    rig.ticket_agent(ONE);
    let environment = fs::read_to_string(format!("/proc/{}/environ", rig.pid_of(ONE))).unwrap();
    assert!(!environment.contains(TOKEN));
}

#[test]
fn settings_that_cannot_work_are_named() {
    let rig = Rig::default();
    let block = "[[github]]\nrepo = 'octo/foo'\ndir = '.'\n";
    for (lines, words) in [
        ("api_url = 'http://ghe.example'", "must be https"),
        ("users = []", "`users` is empty"),
        ("prompt = 'Do {body}'", "{body}"),
        ("token_env = 'ghp_hunter2hunter2hunter2hunter2hunter2'", "not the token"),
        ("agent = 'nobody'", "nobody"),
        ("[[github]]\nrepo = 'OCTO/foo'\ndir = '.'", "there twice"),
        ("[github_webhook]", "needs `secret_env`"),
    ] {
        rig.configure("config.toml", &format!("{block}{lines}"));
        assert!(!rig.run(&["github", "status"]).exits(1).says(words).stderr.contains("hunter2"));
    }
}
