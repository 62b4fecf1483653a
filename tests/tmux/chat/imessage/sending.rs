use testbed::chat::imessage::SendFault;
use testbed::chat::{ME, Post};
use testbed::fault::{Fault, Menu, Step};
use testbed::rig::{Rig, until};

use super::{bound, shorten_timeout};
use crate::chat::ask;

fn await_all_posted(rig: &Rig) {
    until("all to be posted", || rig.run(&["doctor"]).stdout.contains("0 post(s) waiting"));
}

#[test]
fn a_post_is_repeated_only_until_its_row_shows_that_it_went() {
    let rig = Rig::default();
    let (chat, _agent) = bound(&rig);
    await_all_posted(&rig);
    shorten_timeout(&rig);
    // Every answer has the same text, so the row of an earlier one must not pass for a later one.
    for (round, (fault, tries)) in [
        (SendFault::NoAnswer, 2),
        (SendFault::EmptyRow, 2),
        (SendFault::NotDelivered, 2),
        (SendFault::ScriptTimesOut, 1),
    ]
    .into_iter()
    .enumerate()
    {
        chat.messages().recipients.clear();
        chat.messages().faults.push_back(fault);
        chat.say("/list");
        until("the answer", || chat.posted("(bound here)").len() > round);
        await_all_posted(&rig);
        let sent = chat.messages().recipients.len();
        assert_eq!((chat.posted("(bound here)").len(), sent), (round + 1, tries));
    }
    chat.messages().faults.extend([SendFault::EmptyRow; 3]);
    chat.say("/help");
    chat.await_post("Something could not be sent here");
    assert_eq!(rig.outcomes("chat.post"), ["failed", "failed", "failed", "failed", "dropped"]);
}

#[test]
fn a_queued_post_is_not_repeated_unless_messages_then_fails_to_send_it() {
    let rig = Rig::default();
    let (chat, _agent) = bound(&rig);
    await_all_posted(&rig);
    shorten_timeout(&rig);
    for (ending, tries) in [("is_sent = 1", 1), ("error = 22", 2)] {
        chat.messages().recipients.clear();
        chat.messages().faults.push_back(SendFault::StaysQueued);
        chat.say("/list");
        until("the wait", || rig.run(&["doctor"]).stdout.contains("has not sent it yet"));
        let sql = format!("UPDATE message SET {ending} WHERE is_from_me AND NOT is_sent");
        assert_eq!(chat.messages().db.db.execute(&sql, []).unwrap(), 1);
        await_all_posted(&rig);
        assert_eq!(chat.messages().recipients.len(), tries);
    }
}

#[test]
fn a_kill_after_a_post_was_sent_does_not_send_it_again() {
    let rig = Rig::default();
    let (chat, _agent) = bound(&rig);
    for point in ["after_osascript", "after_post"] {
        await_all_posted(&rig);
        let armed = rig.kill_at(point);
        ask(&chat, point);
        until("the kill", || !armed.exists());
        await_all_posted(&rig);
        assert_eq!(chat.posted(&format!("heard: {point}")).len(), 1);
    }
}

#[test]
fn a_text_stays_text_and_a_slow_turn_gets_one_receipt() {
    let rig = Rig::default();
    let (chat, agent) = bound(&rig);
    ask(&chat, r#"-e " & (do shell script "id")"#);
    agent.fault(Fault::Linger(true));
    let slow = chat.say("slow");
    assert_eq!(
        chat.await_post("✓ api has received this").markup,
        "[ackmux] Re “slow”:\n✓ api has received this."
    );
    await_all_posted(&rig);
    rig.kill_daemon();
    rig.json(0, &["daemon", "start"]);
    agent.fault(Fault::Linger(false));
    agent.fault(Fault::Work(false));
    chat.await_post("the earlier turn's answer");
    assert_eq!(chat.posted("✓").iter().filter(|post| post.reply_to == Some(slow)).count(), 1);
}

#[test]
fn a_number_answers_only_the_dialog_that_had_offered_it_and_is_otherwise_text() {
    let rig = Rig::default();
    let (chat, agent) = bound(&rig);
    let dialog =
        |question| agent.fault(Fault::Dialog(Step::Now, Menu::list(question, &["Yes", "No"])));
    let refusals =
        |count| until("the refusal", || chat.posted("Nothing was answered").len() == count);
    ask(&chat, "1");
    // This one is written before the dialog is posted, and arrives after it.
    let early = chat.room().add(Post { from: Some(ME), text: "1".into(), ..Post::default() });
    dialog("First?");
    assert!(
        chat.await_post("First?").text.ends_with("1. Yes\n2. No\n\nReply with the number alone.")
    );
    chat.room().repeat(early);
    refusals(1);
    chat.say(" 2 ");
    chat.await_post("chose: No");

    dialog("Second?");
    assert!(chat.await_post("Second?").text.contains("3. Yes\n4. No"));
    chat.say("2");
    refusals(2);
    chat.say("3");
    chat.await_post("chose: Yes");
    chat.say("3");
    refusals(3);
    ask(&chat, "42");
    assert_eq!(
        (agent.answers(), agent.prompts()),
        (vec!["No".to_owned(), "Yes".into()], vec!["1".to_owned(), "42".into()])
    );
}
