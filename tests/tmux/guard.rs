//! The in-server guard, on its own.

use ackmux::tmux::{Buffer, PaneState, Tmux, WriteResult};
use futures_util::future::join_all;
use testbed::fault::{Fault, Step};
use testbed::rig::{Rig, until};

fn client(rig: &Rig) -> Tmux {
    Tmux::new(&rig.path("bin/tmux"), &rig.socket)
}

async fn look(rig: &Rig) -> PaneState {
    let id = client(rig).panes().await.unwrap()[0].address.id;
    client(rig).capture(&[id]).await.unwrap().remove(0).0
}

async fn enter(rig: &Rig, seen: &PaneState) -> WriteResult {
    client(rig).press(seen, &Buffer::generate(), "\r").await
}

#[tokio::test]
async fn of_many_writes_decided_on_one_look_at_most_one_is_made() {
    let rig = Rig::default();
    let agent = rig.stand_in("api");
    let seen = look(&rig).await;
    let outcomes = join_all((0..10).map(|_| enter(&rig, &seen))).await;
    assert_eq!(outcomes.iter().filter(|outcome| **outcome == WriteResult::Written).count(), 1);
    until("the Enter", || agent.enters() == 1);
    assert_eq!(rig.tmux(&["list-buffers"]), "");
}

#[tokio::test]
async fn a_fence_refuses_an_older_write_and_tells_whether_it_was_made() {
    let rig = Rig::default();
    let _agent = rig.stand_in("api");
    let fence = async |seen: &PaneState| {
        client(&rig).fence(&seen.address, &Buffer::generate()).await.unwrap()
    };
    let seen = look(&rig).await;
    assert!(fence(&seen).await.same_write(&seen.mark));
    assert_eq!(enter(&rig, &seen).await, WriteResult::Refused);

    let seen = look(&rig).await;
    assert_eq!(enter(&rig, &seen).await, WriteResult::Written);
    assert!(!fence(&seen).await.same_write(&seen.mark));
}

#[tokio::test]
async fn a_dead_or_respawned_pane_is_refused_and_the_server_lives() {
    let rig = Rig::default();
    let agent = rig.stand_in("api");
    rig.tmux(&["set-option", "-p", "-t", &agent.id, "remain-on-exit", "on"]);
    agent.fault(Fault::Exit(Step::Now));
    until("the pane to die", || agent.format("#{pane_dead}") == "1");
    assert_eq!(enter(&rig, &look(&rig).await).await, WriteResult::Refused);

    rig.tmux(&["respawn-pane", "-t", &agent.id]);
    agent.await_text("? for shortcuts");
    let seen = look(&rig).await;
    rig.tmux(&["respawn-pane", "-k", "-t", &agent.id]);
    agent.await_text("? for shortcuts");
    assert_eq!(enter(&rig, &seen).await, WriteResult::Refused);
}

#[tokio::test]
async fn looking_at_or_writing_to_a_pane_that_is_gone_leaves_the_server_alive() {
    let rig = Rig::default();
    let (agent, _other) = (rig.stand_in("api"), rig.stand_in("web"));
    let seen = look(&rig).await;
    rig.tmux(&["kill-pane", "-t", &agent.id]);
    assert!(client(&rig).capture(&[seen.address.id]).await.is_err());
    assert_ne!(enter(&rig, &seen).await, WriteResult::Written);
    assert!(client(&rig).fence(&seen.address, &Buffer::generate()).await.is_err());
    assert_eq!(client(&rig).panes().await.unwrap().len(), 1);
}
