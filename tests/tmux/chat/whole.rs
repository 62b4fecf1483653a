use std::time::Duration;

use testbed::chat::{Chat, Kind, ME};
use testbed::rig::{CLAUDE, Rig, until, until_some};

pub fn claude_code_is_started_asked_approved_and_stopped(kind: Kind) {
    let (rig, chat) = (Rig::default(), Chat::start(kind));
    let spawner = rig.spawner(&CLAUDE, false).without_caller();
    rig.settings(&format!("[chat]\nfolders = [{:?}]\npace = '100ms'", spawner.folder));
    chat.room().pace = Duration::from_millis(100);
    chat.connect(&rig);
    chat.say("/new api");
    let trust = chat.await_post("Trust this folder?");
    chat.room().press(ME, &trust, "Yes, I trust this folder");
    chat.await_post("Pat <b> chose: Yes, I trust this folder");

    let id =
        chat.say(r"<<hold go>> <<say **Done**, `a<b` _ <!channel> @all\n\n```sh\nls && x\n```>>");
    chat.await_reactions(id, 2);
    until("the typing", || kind == Kind::Slack || chat.room().typing > 0);
    spawner.model.release("go");
    let answer = chat.await_post("Done");
    assert_eq!(
        (&*answer.text, answer.reply_to),
        ("Done, a<b _ <!channel> @all\n\nls && x", Some(id))
    );
    let spelt: &[_] = match kind {
        Kind::Telegram => &[
            "<b>Done</b>",
            "<code>a&lt;b</code>",
            "<code>@all</code>",
            "<pre><code class=\"language-sh\">ls &amp;&amp; x</code></pre>",
        ],
        Kind::Slack => &[r#""bold":true"#, r#""code":true"#, "rich_text_preformatted"],
    };
    assert!(spelt.iter().all(|markup| answer.markup.contains(markup)), "{}", answer.markup);

    // A 429 on the second part repeats only that.
    let answered = |text: String| {
        let from = chat.room().posts.len() + 1;
        spawner.model.script("<<read answer>>", &format!("{text}\n\nThe end"));
        chat.say("more");
        until_some("the answer", || {
            let posts = chat.room().posts[from..].to_vec();
            posts
                .last()
                .is_some_and(|last| last.text.ends_with("The end") || last.file.is_some())
                .then_some(posts)
        })
    };
    chat.room().throttle = Some(2);
    let code = "let line = 1;\n".repeat(300);
    let parts = answered(format!("{}\n\n```\n{code}```", "🚀".repeat(2_049)));
    assert_eq!(
        parts.iter().map(|part| &*part.text).collect::<String>(),
        format!("{}\n\n{code}\nThe end", "🚀".repeat(2_049))
    );
    assert!(
        parts.len() >= 3
            && parts
                .iter()
                .all(|part| part.text.contains("let line") == part.markup.contains("pre"))
    );
    let long = answered("a".repeat(30_000)).pop().unwrap().file.unwrap();
    assert_eq!((&*long.0, long.1.len()), ("answer.md", 30_009));

    std::fs::remove_file(rig.path("model-claude/script")).unwrap();
    chat.say(crate::TOUCH);
    let approval = chat.await_post("Do you want to proceed?");
    assert!(approval.text.contains("touch ran") && approval.buttons.len() >= 2, "{approval:?}");
    chat.room().press(ME, &approval, "1. Yes");
    chat.await_post("tool said");
    assert!(
        spawner.folder.join("ran").exists() && chat.room().posts[approval.id].buttons.is_empty()
    );

    let question = serde_json::json!({"questions": [{"question": "Which colour?", "header": "Colour", "multiSelect": false, "options": crate::colours()}]});
    chat.say(&format!("<<tool AskUserQuestion {question}>>"));
    chat.await_post("is asking: Which colour?");
    chat.say("/answer a deep teal");
    until("the answer", || {
        chat.posted("tool said").iter().any(|post| post.text.contains("a deep teal"))
    });

    let id = chat.say("<<hold never>>");
    chat.await_reactions(id, 2);
    chat.say("/interrupt");
    chat.await_post("interrupted before it answered");
    chat.say("/stop");
    chat.await_post("api has been stopped");
}
