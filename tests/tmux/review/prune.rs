use serde_json::Value;
use testbed::fault::Fault;

use super::{merge, rig};
use crate::sessions::names;

#[test]
fn prune_lists_merged_and_empty_sessions_and_removes_only_those_when_asked() {
    let rig = rig();
    let repo = rig.repository("app");
    for name in ["kept", "by-hand", "on-remote", "pushed", "unmerged"] {
        repo.spawn_with_work(name, &format!("touch {name}"));
    }
    repo.spawn("empty", &[]);
    repo.spawn("dirty", &[]).sh("touch new");
    repo.spawn("working", &[]).fault(Fault::Work(true));
    repo.spawn("protected", &["--protect"]);
    merge(&repo, 0, "kept", &["--keep"]);
    repo.sh("git merge -q --squash by-hand; git commit -qm squashed; git update-ref refs/remotes/origin/pushed pushed
        git merge -q --squash on-remote; git commit -qm upstream; git update-ref refs/remotes/origin/main HEAD; git reset -q --hard HEAD~");

    let describe = |one: &Value| {
        format!("{} {}", one["session"].as_str().unwrap(), one["reason"].as_str().unwrap())
    };
    let listed = Vec::from_iter(rig.json(0, &["prune"]).as_array().unwrap().iter().map(describe));
    assert_eq!(listed, ["kept merged", "by-hand merged", "on-remote merged", "empty empty"]);
    assert_eq!(names(&rig).len(), 9);
    rig.run(&["prune", "--yes", "empty", "unmerged"])
        .exits(1)
        .says("removed empty")
        .says("1 of the sessions");
    rig.run(&["prune", "--yes"]).exits(0).says("deleted the branch by-hand");
    assert_eq!(names(&rig), ["pushed", "unmerged", "dirty", "working", "protected"]);
    assert_eq!(repo.checkouts(), 6);
}
