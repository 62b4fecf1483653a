use testbed::chat::{Kind, ME, Post, STRANGER};
use testbed::fault::{Fault, Menu, Step};
use testbed::rig::{Rig, until};

use super::{ask, bound};

fn dialog(question: &str) -> Fault {
    Fault::Dialog(Step::Now, Menu::list(question, &["Yes", "No"]))
}

pub fn a_press_counts_only_from_an_allowed_user_and_for_its_own_dialog(kind: Kind) {
    let rig = Rig::default();
    let (chat, agent) = bound(&rig, kind, "");
    agent.fault(dialog("Delete ./build?"));
    let old = chat.await_post("Delete ./build?");
    let early =
        chat.room().add(Post { from: Some(ME), text: "/answer go on".into(), ..Post::default() });
    agent.fault(dialog("Delete /build?"));
    chat.await_post("no longer work");
    let new = chat.await_post("Delete /build?");
    chat.room().repeat(early);
    chat.await_post("before you wrote");
    let forged = if kind == Kind::Imessage { "77" } else { "forged:0" };
    let forged = Post { buttons: vec![("Yes".into(), forged.into())], ..new.clone() };
    for (from, post) in [(STRANGER, &new), (ME, &old), (ME, &forged)] {
        chat.room().press(from, post, "Yes");
    }
    until("the refusals", || chat.posted("Nothing was answered").len() == 2);
    assert!(agent.dialog_inputs().is_empty());

    {
        let mut room = chat.room();
        room.press(ME, &new, "No");
        room.press(ME, &new, "Yes");
    }
    match kind {
        Kind::Imessage => drop(chat.await_post(&format!("{} chose: No", chat.user(ME)))),
        _ => assert_eq!(chat.await_post("Pat <b> chose: No").id, new.id),
    }
    until("the refusal", || chat.posted("Nothing was answered").len() == 3);
    assert_eq!(agent.answers(), ["No"]);
}

pub fn a_kill_at_a_press_sends_no_second_key(kind: Kind) {
    let rig = Rig::default();
    let (chat, agent) = bound(&rig, kind, "");
    agent.fault(dialog("Go on?"));
    let first = chat.await_post("Go on?");
    rig.kill_at("before_press");
    chat.room().press(ME, &first, "Yes");
    chat.await_post("may not have been done");
    assert!(agent.dialog_inputs().is_empty());

    until("new buttons", || chat.posted("Go on?").iter().any(|post| post.id != first.id));
    // Slack drops a press while the bot is not connected. An answer shows that it is connected again.
    chat.say("/use api");
    until("the new daemon's answer", || chat.posted("now go to api").len() == 2);
    rig.kill_at("after_press");
    let second = chat.await_post("Go on?");
    chat.room().press(ME, &second, "Yes");
    until("the news", || chat.posted("may not have been done").len() == 2);
    ask(&chat, "next");
    assert_eq!((agent.answers(), agent.dialog_inputs().len()), (vec!["Yes".to_owned()], 1));
}
