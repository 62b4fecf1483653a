//! Tickets. Each case in the suite runs on a real Gitea, and on the fakes of GitHub and GitLab. The
//! modules with a tracker's name hold what is particular to that tracker.

mod commands;
mod comments;
mod gitea;
mod github;
mod gitlab;
mod losses;
mod outages;
mod pulls;
mod setup;
mod starts;

use serde_json::Value;
use testbed::forge::{Forge, Kind, Thread};
use testbed::rig::{Rig, StandIn, until, until_some};

macro_rules! suite {
    ($($file:ident::$case:ident,)*) => {
        mod on_github { $(#[test] fn $case() { super::$file::$case(super::Kind::Github) })* }
        mod on_gitea { $(#[test] fn $case() { super::$file::$case(super::Kind::Gitea) })* }
        mod on_gitlab { $(#[test] fn $case() { super::$file::$case(super::Kind::Gitlab) })* }
    };
}

suite! {
    setup::add_checks_before_it_writes_and_keeps_what_is_there,
    setup::the_token_comes_from_the_variable_and_never_reaches_the_agent,
    starts::the_attach_commands_work_and_are_posted_once,
    starts::only_an_approved_text_on_an_authorised_word_starts_an_agent,
    starts::further_tickets_wait_their_turn_with_their_text_and_comments,
    starts::a_text_that_is_corrected_and_labelled_during_a_poll_is_read_again,
    starts::another_label_in_the_settings_ends_no_open_ticket,
    starts::an_issue_that_has_gone_gives_up_its_agent,
    starts::a_renamed_repository_keeps_its_tickets,
    comments::each_is_delivered_once_and_none_that_is_old_ours_or_a_stranger_s,
    comments::a_list_of_users_outranks_write_permission_and_answers_can_stay_here,
    comments::a_hundred_and_one_at_once_keep_their_order,
    comments::two_programs_that_thank_each_other_are_paused,
    comments::words_that_an_unlisted_writer_has_edited_are_not_passed_on,
    commands::pause_stop_and_resume_hold_and_release_comments,
    commands::one_that_is_quoted_edited_deleted_or_unknown_is_not_run,
    commands::a_name_that_reads_as_a_ticket_s_url_is_an_error,
    pulls::its_pull_request_s_reviews_and_failed_checks_reach_it,
    pulls::an_idle_repository_takes_the_same_requests_after_any_number_of_tickets,
    losses::after_three_tries_one_notice_is_posted_and_nothing_is_replayed_unasked,
    losses::an_unknown_one_is_never_retried_and_a_late_record_is_told,
    losses::waiting_is_no_try_and_the_ticket_hears_why_and_of_a_close,
    losses::a_spawn_that_fails_is_reported_and_a_comment_tries_again,
    losses::a_post_that_fails_or_hangs_stops_nothing_and_is_made_once,
    losses::a_kill_at_any_step_makes_one_agent_and_one_prompt,
    losses::a_kill_at_any_step_of_a_comment_makes_one_prompt_and_one_answer,
    losses::a_give_up_is_stored_before_its_one_notice_whenever_the_daemon_dies,
    outages::a_web_page_a_revoked_token_and_unknown_fields_lose_nothing,
    outages::comments_made_while_no_daemon_ran_arrive,
    outages::a_rate_limit_is_obeyed_and_local_work_goes_on,
}

/// A daemon that has made its first poll.
fn start(rig: &Rig, forge: &Forge, lines: &str) {
    rig.use_stand_ins_for_spawns();
    rig.track(forge, lines);
    rig.json(0, &["daemon", "start"]);
    until("the first poll", || !status(rig, forge)["last_good_poll"].is_null());
}

/// The same, with ticket 1 in the hands of an agent that has answered it.
fn start_ticket<'a>(rig: &'a Rig, forge: &Forge, lines: &str) -> StandIn<'a> {
    forge.ticket("Mend it");
    start(rig, forge, lines);
    let agent = rig.ticket_agent(&forge.item(1));
    rig.json(0, &["wait", &forge.item(1), "--timeout", "60s"]);
    agent
}

fn status(rig: &Rig, forge: &Forge) -> Value {
    rig.json(0, &[&forge.verb(), "status"])["repos"][0].clone()
}

/// Waits until the status has an error or a warning with these words under `field`, and returns it.
#[track_caller]
fn await_problem(rig: &Rig, forge: &Forge, field: &str, words: &str) -> String {
    until_some(words, || {
        Some(status(rig, forge)[field].to_string()).filter(|text| text.contains(words))
    })
}

/// Opens a pull request from the branch of ticket 1.
fn open_pull(rig: &Rig, forge: &Forge) -> Thread {
    forge.pull("operator", status(rig, forge)["items"][0]["branch"].as_str().unwrap(), false)
}

#[track_caller]
fn await_stage(rig: &Rig, forge: &Forge, number: u64, stage: &str) {
    until(&format!("#{number} to be {stage}"), || {
        let status = status(rig, forge);
        let found = status["items"]
            .as_array()
            .unwrap()
            .iter()
            .find(|row| row["item"] == forge.item(number));
        found.map_or("closed", |row| row["stage"].as_str().unwrap()) == stage
    });
}

/// Waits until all that has been fetched is delivered, and all that is owed is posted.
#[track_caller]
fn settle(rig: &Rig, forge: &Forge) {
    forge.await_poll();
    until("nothing to be pending", || {
        let status = status(rig, forge);
        status["unposted"] == 0
            && status["items"].as_array().unwrap().iter().all(|row| row["pending"] == 0)
    });
}

/// The last line of each prompt after the ticket's own.
fn heard(agent: &StandIn) -> Vec<String> {
    agent.prompts().iter().skip(1).map(|prompt| prompt.lines().last().unwrap().to_owned()).collect()
}

/// Makes a comment by an allowed user, and waits for its proof.
#[track_caller]
fn tell(forge: &Forge, thread: impl Into<Thread>, body: &str) -> u64 {
    let id = forge.comment(thread, "octocat", body);
    forge.await_reaction(id, "rocket");
    id
}

/// Sets up a tracker's webhook listener with the secret `SECRET`.
fn listen(rig: &Rig, tracker: &str) {
    std::fs::write(rig.path("secret"), format!("{SECRET}\n")).unwrap();
    let file = rig.path("secret");
    rig.settings(&format!("[{tracker}_webhook]\nlisten = '127.0.0.1:0'\nsecret_file = {file:?}"));
}

const SECRET: &str = "a secret";

fn webhook_address(rig: &Rig, tracker: &str) -> String {
    until_some("the listener", || {
        Some(rig.json(0, &[tracker, "status"])["webhook"].as_str()?.to_owned())
    })
}

/// Sends a request to a webhook listener, and returns the answer's status if there is one.
fn post_webhook(address: &str, headers: &str, body: &str) -> Option<u16> {
    use std::io::{Read, Write};

    let mut stream = std::net::TcpStream::connect(address).unwrap();
    let request = format!(
        "POST / HTTP/1.1\r\nhost: x\r\n{headers}\r\ncontent-length: {}\r\n\r\n{body}",
        body.len()
    );
    // It may answer before it has read all.
    let _ = stream.write_all(request.as_bytes());
    let mut start = [0; 12];
    stream.read_exact(&mut start).ok()?;
    str::from_utf8(&start[9..]).unwrap().parse().ok()
}
