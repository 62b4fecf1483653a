use std::fs;
use std::os::unix::fs::PermissionsExt;

use testbed::forge::{HttpFault, Tracked};
use testbed::github::{TOKEN, TokenKind};
use testbed::rig::{Rig, until};

use super::{REPO, fake};
use crate::tickets::status;

#[test]
fn without_a_variable_the_token_comes_from_gh_and_add_warns_of_that() {
    let (rig, forge) = (Rig::default(), fake());
    rig.use_stand_ins_for_spawns();
    let gh = rig.path("my-gh");
    rig.settings(&format!(
        "{}\ndir = {:?}\npoll = '100ms'\ngh = {gh:?}",
        forge.block(),
        rig.clone_of(&forge)
    ));
    rig.run(&["doctor"]).exits(1).says("GH_TOKEN is not set for the daemon, and gh cannot be run");
    fs::write(
        &gh,
        format!("#!/bin/sh\n[ \"$*\" = 'auth token --hostname github.com' ] && echo {TOKEN}"),
    )
    .unwrap();
    fs::set_permissions(&gh, fs::Permissions::from_mode(0o700)).unwrap();
    until("a good poll", || !status(&rig, &forge)["last_good_poll"].is_null());
    rig.run(&["github", "add", REPO])
        .exits(0)
        .says("operator will not hear")
        .says("a second account");
}

#[test]
fn add_takes_an_app_s_token_whose_permissions_are_all_false() {
    let (rig, forge) = (Rig::default(), fake());
    forge.github().site().token_kind = TokenKind::App;
    let (clone, api) = (rig.clone_of(&forge), format!("--api-url=http://{}", forge.proxy.address));
    let add = || {
        rig.run(&[
            "github",
            "add",
            REPO,
            &api,
            "--dir",
            clone.to_str().unwrap(),
            "--token-file=token",
        ])
    };
    forge.proxy.fail("GET", "/permission", HttpFault::Status(403));
    add().exits(1).says("cannot look up who has write permission").says("--user");
    assert!(!add().exits(0).says("added").stdout.contains("warning"));
}
