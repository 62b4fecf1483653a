use testbed::chat::{Chat, Kind, ME, Post};
use testbed::rig::{Rig, until};

use super::{ask, bound};

pub fn setup_finds_the_user_and_hears_nobody_unasked(kind: Kind) {
    let (rig, chat) = (Rig::default(), Chat::start(kind));
    rig.run(&[chat.name(), "setup"]).exits(1).says("_TOKEN is not set");
    let flags = chat.flags(&rig);
    let setup =
        [&[chat.name(), "setup"][..], &flags.iter().map(String::as_str).collect::<Vec<_>>()]
            .concat();
    let mut running = rig.start(&setup);
    until("it to hear us", || {
        chat.say("hello");
        running.0.try_wait().unwrap().is_some()
    });
    running.finish().exits(0).says(&format!("--user {}", chat.user(ME))).says("the bot is @");
    assert!(!rig.home.join("config.toml").exists() && chat.posted("").is_empty());

    let token = flags[0].split_once('=').unwrap().1;
    std::fs::write(token, "hunter3").unwrap();
    assert!(!rig.run(&setup).exits(1).says("is wrong").stderr.contains("hunter3"));
    rig.json(0, &["daemon", "stop"]);
    rig.settings(&format!("[{}]", chat.name()));
    rig.run(&["list"]).exits(1).says("needs `users`");
}

pub fn bindings_are_stored_and_new_keeps_to_its_folders(kind: Kind) {
    let rig = Rig::default();
    rig.use_stand_ins_for_spawns();
    std::fs::create_dir(rig.path("web")).unwrap();
    let (chat, api) = bound(&rig, kind, "folders = ['~/web']");
    let root = ask(&chat, "for api");
    for (command, words) in [
        ("/new x /etc", "which are: web"),
        ("/use nobody", "no session is named"),
        ("/stop other", "with nothing after it"),
        ("/HELP", "interrupt: end its turn"),
    ] {
        chat.say(command);
        chat.await_post(words);
    }
    chat.say_in(Some(root), if kind == Kind::Telegram { "/new@ourbot site" } else { "/new site" });
    assert_eq!(chat.await_post("now go to site").thread, Some(root));
    assert_eq!(rig.session("site")["folder"], rig.path("web").to_str().unwrap());

    rig.json(0, &["daemon", "stop"]);
    rig.json(0, &["daemon", "start"]);
    chat.say_in(Some(root), "for the site");
    assert_eq!(chat.await_post("heard: for the site").thread, Some(root));
    ask(&chat, "for api again");
    assert_eq!(api.prompts(), ["for api", "for api again"]);
    rig.json(0, &["rename", "site", "shop"]);
    chat.say_in(Some(root), "for the shop");
    chat.await_post("heard: for the shop");
    rig.json(0, &["rename", "shop", "site"]);
    chat.say("/list");
    assert!(chat.await_post("site: claude").text.contains("(bound here)\nsite"));
    chat.say("/screen");
    assert!(chat.await_post("api is ").text.contains("heard: for api again"));

    let long_ago = jiff::Timestamp::now() - jiff::SignedDuration::from_mins(6);
    chat.room().say(Post { from: Some(ME), text: "/stop".into(), at: long_ago, ..Post::default() });
    chat.await_post("over five minutes ago");
    for (text, words) in [
        ("/stop", "site has been stopped"),
        ("held", "resume starts it."),
        ("/resume", "heard: held"),
    ] {
        chat.say_in(Some(root), text);
        chat.await_post(words);
    }
}

pub fn text_in_a_group_waits_for_the_command_that_binds_it(kind: Kind) {
    let (rig, chat) = (Rig::default(), Chat::start(kind));
    rig.use_stand_ins_for_spawns();
    rig.settings("[chat]\npace = '0s'\nfolders = ['~']");
    chat.room().group = true;
    chat.connect(&rig);
    let talk = chat.say("people talking among themselves");

    let pause = rig.pause_at("obeyed");
    chat.say("/use nobody");
    let pause = pause.reached();
    chat.await_reactions(chat.say("for nobody"), 1);
    drop(pause);
    chat.await_post("Not delivered: no session is bound here");

    let pause = rig.pause_at("opened");
    chat.say("/new api");
    let pause = pause.reached();
    chat.await_reactions(chat.say("for api"), 1);
    drop(pause);
    chat.await_post("heard: for api");
    assert_eq!((chat.posted("heard: ").len(), chat.reactions(talk)), (1, 0));
}
