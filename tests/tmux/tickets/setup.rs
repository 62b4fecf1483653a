use std::fs;

use testbed::forge::{Forge, Kind, Tracked};
use testbed::rig::{Rig, Running};

pub fn add_checks_before_it_writes_and_keeps_what_is_there(kind: Kind) {
    let (rig, forge) = (Rig::default(), Forge::start(kind));
    let (clone, token, verb) = (rig.clone_of(&forge), rig.path("token"), forge.verb());
    let before = "\u{feff}# mine\r\nstuck_after = '1m'";
    rig.configure("config.toml", before);
    let server = format!(
        "--{}url=http://{}",
        if kind == Kind::Github { "api-" } else { "" },
        forge.proxy.address
    );
    let add = |repo: &str, dir: &str, flags: &[&str]| {
        rig.run(&[&[&verb, "add", repo, &server, "--dir", dir, "--token-file"], flags].concat())
    };
    let (repo, clone, token) = (&forge.path(), clone.to_str().unwrap(), token.to_str().unwrap());
    fs::write(rig.path("wrong"), "hunter3").unwrap();
    let refused = add(repo, clone, &["wrong"]).exits(1).says("401").says("the token is wrong");
    assert!(!refused.stdout.contains("hunter3"));
    add("octo/other", clone, &[token]).exits(1).says("404");
    add(repo, "home", &[token]).exits(1).says("not a clone");
    add(repo, clone, &[token, "--agent", "nobody"]).exits(1).says("nobody");
    add("octo", clone, &[token]).exits(2).says("/NAME");
    let config = || fs::read_to_string(rig.home.join("config.toml")).unwrap();
    assert_eq!(config(), before);

    let item = forge.item(1);
    let project = item.trim_end_matches("#1");
    let name = project.split_once(':').unwrap().1;
    add(repo, clone, &[token, "--label", "it's \"new\"", "--user", "Operator,alcie"])
        .exits(0)
        .says("has no label")
        .says("has no user \"alcie\"")
        .says("operator will not hear when an agent waits")
        .says(&format!("added {name}"));
    add(repo, clone, &[token]).exits(0).says("already");
    assert!(config().starts_with(before) && config().matches(&format!("[[{verb}]]")).count() == 1);
    let status = rig.run(&[&verb, "status"]).exits(0).says(&format!("{name}: last good poll"));
    assert_eq!(status.stdout.contains("quota"), kind != Kind::Gitea);
    rig.run(&["tickets"]).exits(0).says(&format!("{project}: last good poll"));
    assert_eq!(rig.json(0, &["tickets"])[&verb]["repos"][0]["repo"], name);
    rig.run(&["doctor"]).says(&format!("ok      {verb}"));
}

pub fn the_token_comes_from_the_variable_and_never_reaches_the_agent(kind: Kind) {
    let (rig, forge) = (Rig::default(), Forge::start(kind));
    let variable = match kind {
        Kind::Github => "GH_TOKEN",
        Kind::Gitea => "GITEA_TOKEN",
        Kind::Gitlab => "GITLAB_TOKEN",
    };
    rig.use_stand_ins_for_spawns();
    rig.settings(&format!("{}\ndir = {:?}\npoll = '100ms'", forge.block(), rig.clone_of(&forge)));
    rig.run(&["doctor"]).exits(1).says(&format!("{variable} is not set for the daemon"));
    rig.json(0, &["daemon", "stop"]);
    Running(rig.command(&["daemon", "start"]).env(variable, forge.token()).spawn().unwrap())
        .finish()
        .exits(0);
    let name = forge.item(forge.ticket("Mend it"));
    rig.ticket_agent(&name);
    let environment = fs::read_to_string(format!("/proc/{}/environ", rig.pid_of(&name))).unwrap();
    assert!(!environment.contains(&forge.token()));
    rig.run(&["tickets"]).exits(0).says(&name);
    rig.json(0, &["reply", "--to", &name, &format!("It is {}", forge.token())]);
    forge.await_post(1, "It is …");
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
        ("[gitlab_webhook]", "[gitlab_webhook] needs `secret_env`"),
        ("url = 'https://ghe.example'", "it has no `url`"),
        ("[[gitea]]\nrepo = 'o/r'\ndir = '.'", "needs the server's address"),
        ("[[gitea]]\nrepo = 'o/r'\ndir = '.'\nurl = 'http://nas:3000'", "`url` must be https"),
        ("[[gitea]]\nrepo = 'https://me:hunter2@a.example/o/r'\ndir = '.'", "cannot hold a login"),
        ("[[gitlab]]\nrepo = 'g/p'\ndir = '.'\ngh = 'glab'", "only GitHub's tokens"),
        ("[[gitlab]]\nrepo = 'g/p'\ndir = '.'\nagent = 'nobody'", "[[gitlab]] g/p"),
    ] {
        rig.configure("config.toml", &format!("{block}{lines}"));
        assert!(!rig.run(&["github", "status"]).exits(1).says(words).stderr.contains("hunter2"));
    }
}
