use std::time::Duration;

use testbed::chat::{Chat, Kind, ME, Post};
use testbed::rig::{CLAUDE, Rig, until, until_some};

pub fn claude_code_is_started_asked_approved_and_stopped(kind: Kind) {
    let (rig, chat) = (Rig::default(), Chat::start(kind));
    let spawner = rig.spawner(&CLAUDE, false).without_caller();
    rig.settings(&format!("[chat]\nfolders = [{:?}]\npace = '100ms'", spawner.folder));
    let chooser = if kind == Kind::Imessage { chat.user(ME) } else { "Pat <b>".to_owned() };
    chat.room().pace = Duration::from_millis(100);
    chat.connect(&rig);
    chat.say("/new api");
    let trust = chat.await_post("Trust this folder?");
    chat.room().press(ME, &trust, "Yes, I trust this folder");
    chat.await_post(&format!("{chooser} chose: Yes, I trust this folder"));

    let id =
        chat.say(r"<<hold go>> <<say **Done**, `a<b` _ <!channel> @all\n\n```sh\nls && x\n```>>");
    chat.await_delivered(id);
    until("the typing", || kind != Kind::Telegram || chat.room().typing > 0);
    spawner.model.release("go");
    let answer = chat.await_post("Done,");
    let code = if kind == Kind::Imessage { "`a<b`" } else { "a<b" };
    assert_eq!(
        (&*answer.text, answer.reply_to),
        (&*format!("Done, {code} _ <!channel> @all\n\nls && x"), Some(id))
    );
    let spelt: &[_] = match kind {
        Kind::Telegram => &[
            "<b>Done</b>",
            "<code>a&lt;b</code>",
            "<code>@all</code>",
            "<pre><code class=\"language-sh\">ls &amp;&amp; x</code></pre>",
        ],
        Kind::Slack => &[r#""bold":true"#, r#""code":true"#, "rich_text_preformatted"],
        Kind::Imessage => &["[ackmux] Re “<<hold go>> <<say **Done**"],
    };
    assert!(spelt.iter().all(|markup| answer.markup.contains(markup)), "{}", answer.markup);

    // A 429 on the second part repeats only that.
    let answered = |text: String| {
        let from = chat.room().posts.len() + 1;
        spawner.model.script("<<read answer>>", &format!("{text}\n\nThe end"));
        chat.say("more");
        until_some("the answer", || {
            let mut posts = chat.room().posts[from..].to_vec();
            posts.retain(|post| !post.text.starts_with('✓'));
            let is_last = |post: &Post| {
                post.text.ends_with("The end")
                    || post.text.contains("too long")
                    || post.file.is_some()
            };
            posts.last().is_some_and(is_last).then_some(posts)
        })
    };
    chat.room().throttle = Some(2);
    let code = "let line = 1;\n".repeat(300);
    let parts = answered(format!("{}\n\n```\n{code}```", "🚀".repeat(2_049)));
    assert_eq!(
        parts.iter().map(|part| &*part.text).collect::<String>(),
        format!("{}\n\n{code}\nThe end", "🚀".repeat(2_049))
    );
    if kind == Kind::Imessage {
        let parts = answered("a".repeat(50_000));
        let lengths: Vec<_> = parts.iter().map(|part| part.text.len()).collect();
        assert!(lengths.len() == 5 && lengths[..4] == [10_000; 4], "{lengths:?}");
    } else {
        let is_marked = |part: &Post| part.text.contains("let line") == part.markup.contains("pre");
        assert!(parts.len() >= 3 && parts.iter().all(is_marked));
        let long = answered("a".repeat(30_000)).pop().unwrap().file.unwrap();
        assert_eq!((&*long.0, long.1.len()), ("answer.md", 30_009));
    }

    std::fs::remove_file(rig.path("model-claude/script")).unwrap();
    chat.say(crate::TOUCH);
    let approval = chat.await_post("Do you want to proceed?");
    assert!(approval.text.contains("touch ran") && approval.buttons.len() >= 2, "{approval:?}");
    chat.room().press(ME, &approval, ". Yes");
    chat.await_post("tool said");
    assert!(spawner.folder.join("ran").exists());
    assert!(kind == Kind::Imessage || chat.room().posts[approval.id].buttons.is_empty());

    let question = serde_json::json!({"questions": [{"question": "Which colour?", "header": "Colour", "multiSelect": false, "options": crate::colours()}]});
    chat.say(&format!("<<tool AskUserQuestion {question}>>"));
    chat.await_post("is asking: Which colour?");
    chat.say("/answer a deep teal");
    until("the answer", || {
        chat.posted("tool said").iter().any(|post| post.text.contains("a deep teal"))
    });

    let id = chat.say("<<hold never>>");
    chat.await_delivered(id);
    chat.say("/interrupt");
    chat.await_post("interrupted before it answered");
    chat.say("/stop");
    chat.await_post("api has been stopped");
}
