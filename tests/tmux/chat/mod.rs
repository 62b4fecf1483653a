//! The chat bridges, against the fakes. Each shared case runs on every service that it applies to.

mod buttons;
mod commands;
mod contents;
mod imessage;
mod messages;
mod outages;
mod outside;
mod two_machines;
mod whole;

use testbed::chat::{Chat, Kind};
use testbed::rig::{Rig, StandIn};

macro_rules! suite {
    (all: $($file:ident::$case:ident,)* ; bots: $($bot_file:ident::$bot_case:ident,)*) => {
        suite!(telegram, Telegram, $($file::$case,)* $($bot_file::$bot_case,)*);
        suite!(slack, Slack, $($file::$case,)* $($bot_file::$bot_case,)*);
        suite!(imessage_shared, Imessage, $($file::$case,)*);
    };
    ($service:ident, $kind:ident, $($file:ident::$case:ident,)*) => {
        mod $service { $(#[test] fn $case() { super::$file::$case(super::Kind::$kind) })* }
    };
}

suite! {
    all:
    whole::claude_code_is_started_asked_approved_and_stopped,
    messages::each_is_one_prompt_and_only_from_an_allowed_user,
    messages::files_are_saved_privately_within_the_limit,
    messages::a_wait_a_failure_and_an_unknown_are_told_in_the_thread,
    messages::an_edit_and_a_file_on_a_command_are_answered,
    buttons::a_press_counts_only_from_an_allowed_user_and_for_its_own_dialog,
    buttons::a_kill_at_a_press_sends_no_second_key,
    outages::a_kill_at_any_step_makes_one_prompt,
    ;
    // These need tokens, threads, groups or a server.
    bots:
    commands::setup_finds_the_user_and_hears_nobody_unasked,
    commands::bindings_are_stored_and_new_keeps_to_its_folders,
    commands::text_in_a_group_waits_for_the_command_that_binds_it,
    outages::nothing_is_lost_in_either_direction,
    outages::a_revoked_token_or_a_page_of_html_is_named_and_loses_nothing,
}

/// A chat that is bound to a stand-in named `api`. `lines` go on from `[chat]`.
fn bound<'a>(rig: &'a Rig, kind: Kind, lines: &str) -> (Chat, StandIn<'a>) {
    rig.settings(&format!("[chat]\npace = '0s'\n{lines}"));
    let (chat, agent) = (Chat::start(kind), rig.stand_in("api"));
    chat.connect(rig);
    chat.say("/use api");
    chat.await_post("now go to api");
    (chat, agent)
}

/// Sends a message, and waits for its answer.
#[track_caller]
fn ask(chat: &Chat, text: &str) -> usize {
    let id = chat.say(text);
    chat.await_post(&format!("heard: {text}"));
    id
}

#[track_caller]
fn assert_each_contains(texts: &[String], words: &[&str]) {
    let all = texts.len() == words.len() && texts.iter().zip(words).all(|(a, b)| a.contains(b));
    assert!(all, "{texts:#?} should contain {words:#?}");
}
