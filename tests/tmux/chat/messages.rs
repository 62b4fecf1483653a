use std::os::unix::fs::PermissionsExt;

use testbed::chat::{Kind, ME, Post, STRANGER};
use testbed::fault::Fault;
use testbed::rig::{Rig, until};

use super::{ask, bound};
use crate::with_short_timers;

pub fn each_is_one_prompt_and_only_from_an_allowed_user(kind: Kind) {
    let rig = Rig::default();
    let (chat, agent) = bound(&rig, kind, "");
    let strangers = ["/stop", "!stop", "rm -rf"].map(|text| {
        chat.room().say(Post { from: Some(STRANGER), text: text.into(), ..Post::default() })
    });
    let first = ask(&chat, "a <b> & c");
    chat.room().repeat(first);
    chat.room().say(Post { from: Some(ME), text: "/etc is full".into(), ..Post::default() });

    // A client has cut this one in two, unless it is Messages.
    let start = "x".repeat(if kind == Kind::Telegram { 4_096 } else { 3_000 });
    let cut = if kind == Kind::Imessage {
        chat.say(&format!("{start}and the rest"))
    } else {
        let cut = chat.say(&start);
        chat.await_reactions(cut, 1);
        chat.await_reactions(chat.say("and the rest"), 2);
        cut
    };
    ask(&chat, "last");
    assert_eq!(
        agent.prompts(),
        ["a <b> & c", "\\/etc is full", &format!("{start}and the rest"), "last"]
    );
    assert_eq!([first, cut].map(|id| chat.shows_delivered(id)), [true; 2]);
    assert_eq!(
        (strangers.map(|id| chat.reactions(id)), rig.outcomes("chat.message")),
        ([0; 3], vec!["ignored".to_owned()])
    );
    assert_eq!(chat.posted("heard: a <b>").len(), 1);

    // What they said before they were allowed stays ignored.
    let stranger = chat.user(STRANGER);
    let settings = std::fs::read_to_string(rig.home.join("config.toml")).unwrap();
    let quote = if kind == Kind::Telegram { "" } else { "\"" };
    rig.configure(
        "config.toml",
        &settings.replace("users = [", &format!("users = [{quote}{stranger}{quote}, ")),
    );
    rig.json(0, &["daemon", "reload"]);
    // In iMessage, each person has a chat of their own.
    if kind == Kind::Imessage {
        chat.room().say(Post { from: Some(STRANGER), text: "/use api".into(), ..Post::default() });
    }
    chat.room().say(Post { from: Some(STRANGER), text: "allowed".into(), ..Post::default() });
    chat.await_post("heard: allowed");
    assert_eq!(agent.prompts()[4..], ["allowed"]);

    // Another agent that tmux happens to call the same is not the bound one.
    rig.tmux(&["kill-session", "-t", "=api"]);
    rig.await_event("session.state", "exited");
    let namesake = rig.stand_in("api");
    chat.say("for the first");
    chat.await_post("has gone");
    assert_eq!(namesake.prompts()[4..], ["allowed"], "it has the first one's log");
}

pub fn an_edit_and_a_file_on_a_command_are_answered(kind: Kind) {
    let rig = Rig::default();
    let (chat, agent) = bound(&rig, kind, "");
    let theirs =
        chat.room().say(Post { from: Some(STRANGER), text: "a".into(), ..Post::default() });
    let mine = ask(&chat, "delete a");
    chat.room().edit(theirs, "b");
    chat.room().edit(mine, "delete a, or rather not");
    let file = Some(("a.txt".into(), b"a".into()));
    chat.room().say(Post { from: Some(ME), text: "/list".into(), file, ..Post::default() });
    chat.await_post("(bound here)");
    ask(&chat, "last");
    let told: Vec<_> = chat.posted("Edits are not").iter().map(|post| post.reply_to).collect();
    assert_eq!(told, [Some(mine)]);
    assert_eq!(chat.posted("A command takes no file").len(), 1);
    assert_eq!(agent.prompts(), ["delete a", "last"]);
}

pub fn files_are_saved_privately_within_the_limit(kind: Kind) {
    let rig = Rig::default();
    let (chat, agent) = bound(&rig, kind, "max_file_bytes = 10");
    let file = |text: &str, name: &str, bytes: &str, album| Post {
        from: Some(ME),
        text: text.into(),
        file: Some((name.into(), bytes.into())),
        album,
        ..Post::default()
    };
    let big = chat.room().say(file("too big", "big", "12345678901", false));
    assert_eq!(chat.await_post("over the limit of 10 bytes").reply_to, Some(big));
    let id = chat.room().say(file("look", "../../my notes.txt", "1234567890", false));
    chat.await_delivered(id);
    let prompt = agent.prompts().remove(0);
    let path = std::path::Path::new(prompt.strip_prefix("look\n\nAttached file: ").unwrap());
    assert_eq!(
        (path.parent().unwrap(), std::fs::read_to_string(path).unwrap()),
        (&*rig.home.join("state/files"), "1234567890".into())
    );
    assert_eq!(path.metadata().unwrap().permissions().mode() & 0o077, 0);
    assert_eq!(std::fs::read_dir(path.parent().unwrap()).unwrap().count(), 1);

    if kind == Kind::Telegram {
        let mut room = chat.room();
        room.say(file("two photos", "a.jpg", "a", true));
        room.say(file("", "b.jpg", "b", true));
        drop(room);
        until("the album", || agent.prompts().len() == 2);
        assert_eq!(agent.prompts()[1].matches("photo.jpg").count(), 2);

        chat.room().files_down = true;
        let stuck = chat.room().say(file("stuck", "c", "c", false));
        chat.say("behind it");
        assert_eq!(chat.await_post("cannot be fetched yet").reply_to, Some(stuck));
        chat.say("/screen");
        chat.await_post("heard: behind it");
        assert_eq!(chat.await_post("Not delivered").reply_to, Some(stuck));
    }
}

pub fn a_wait_a_failure_and_an_unknown_are_told_in_the_thread(kind: Kind) {
    let rig = with_short_timers();
    rig.settings("stuck_after = '1s'");
    let (chat, agent) = bound(&rig, kind, "");
    agent.fault(Fault::Work(true));
    let waiting = chat.say("waits");
    let told = chat.await_post("the agent is busy");
    assert!(
        told.reply_to == Some(waiting)
            && told.text.contains("do not send it again")
            && told.text.contains("interrupt")
    );
    agent.fault(Fault::SwallowEnters(1_000));
    agent.fault(Fault::Work(false));
    assert_eq!(chat.await_post("It is safe to send again").reply_to, Some(waiting));

    agent.fault(Fault::SwallowEnters(0));
    // Once a record has been understood, the screen does not stand in for a missing one.
    rig.json(0, &["send", "api", "proven", "--reply"]);
    agent.fault(Fault::HoldRecords(true));
    let doubtful = chat.say("doubtful");
    chat.await_post("may not have reached api");
    let stored = usize::from(kind != Kind::Imessage);
    let shown = [waiting, doubtful].map(|id| (chat.reactions(id), chat.shows_delivered(id)));
    assert_eq!(shown, [(stored, false); 2]);
    agent.fault(Fault::HoldRecords(false));
    chat.await_post("after all");
    chat.await_post("heard: doubtful");
    assert_eq!(agent.prompts(), ["proven", "doubtful"]);
}
