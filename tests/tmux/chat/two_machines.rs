//! One bot or app that two machines use, so that each gets some of the messages.

use testbed::chat::{Kind, ME, Post};
use testbed::rig::{Rig, until};

use super::{ask, bound};

#[test]
fn one_of_two_daemons_on_a_telegram_bot_pauses_and_tells_the_chat() {
    let rigs = [Rig::default(), Rig::default()];
    let (chat, first) = bound(&rigs[0], Kind::Telegram, "");
    rigs[0].json(0, &["daemon", "stop"]);
    let second = rigs[1].stand_in("api");
    chat.connect(&rigs[1]);
    chat.say("/use api");
    until("the second binding", || chat.posted("now go to api").len() == 2);
    rigs[0].json(0, &["daemon", "start"]);

    chat.await_post("Use one bot for each machine");
    let paused = rigs.each_ref().map(|rig| rig.run(&["doctor"]).stdout.contains("for 5 minutes"));
    let texts = ["one", "two", "three"];
    texts.iter().for_each(|text| _ = ask(&chat, text));
    assert_eq!(
        [first, second].map(|agent| agent.prompts().len()),
        paused.map(|paused| if paused { 0 } else { 3 })
    );
}

#[test]
fn a_second_connection_to_a_slack_app_is_a_warning_and_repeats_no_message() {
    let rig = Rig::default();
    let (chat, agent) = bound(&rig, Kind::Slack, "");
    assert!(!rig.run(&["doctor"]).stdout.contains("connections"));
    let post = |text: &str| Post { from: Some(ME), text: text.into(), ..Post::default() };
    {
        let mut room = chat.room();
        room.add(Post { reactions: vec!["eyes".into()], ..post("taken by the other machine") });
        room.add(post("taken by nobody"));
        (room.other_connections, room.refresh) = (1, true);
    }
    chat.await_post("heard: taken by nobody");
    assert_eq!(agent.prompts(), ["taken by nobody"]);
    rig.run(&["doctor"]).says("2 connections").says("one app for each machine");
    {
        let mut room = chat.room();
        (room.other_connections, room.refresh) = (0, true);
    }
    until("the warning to go", || !rig.run(&["doctor"]).stdout.contains("connections"));
}
