//! The same promises on every real agent. The model server's request log is the ground truth.
//!
//! `docs/testing.md` lists the cases that need an injected fault, and so run on the stand-in.

mod dialogs;
mod history;
mod lifecycle;
mod old_releases;
mod people;
mod places;
pub mod text;
mod turns;

/// Makes a test of each case for each agent. The cases after an agent's name are for that agent too.
macro_rules! suite {
    (agents { $($agent:ident: $kind:ident $(+ $file:ident::$case:ident)*,)* } cases $cases:tt) => {
        $(mod $agent { suite!($kind $cases); suite!($kind { $($file::$case,)* }); })*
    };
    ($kind:ident { $($file:ident::$case:ident,)* }) => {
        $(#[test] fn $case() { super::$file::$case(&testbed::rig::$kind) })*
    };
}

suite! {
    agents {
        claude: CLAUDE + dialogs::a_question_takes_a_label_or_free_text
            + history::a_damaged_picture_is_not_claimed_and_a_good_one_beside_it_is_not_denied,
        codex: CODEX + dialogs::a_question_takes_a_label_or_free_text,
        gemini: GEMINI + dialogs::a_question_takes_a_label_or_free_text,
        opencode: OPENCODE + dialogs::a_question_takes_a_label_or_free_text,
        opencode2: OPENCODE2 + dialogs::a_question_takes_a_label_or_free_text,
        copilot: COPILOT + dialogs::a_question_takes_a_label_or_free_text,
        // These two have no tool with which the model asks a question.
        pi: PI,
        qwen: QWEN + dialogs::a_question_takes_a_label_or_free_text
            + history::a_picture_that_the_model_does_not_get_is_not_claimed,
        aider: AIDER,
    }
    cases {
        text::long_texts_arrive_whole,
        text::any_text_arrives_as_prose,
        text::a_narrow_pane_takes_any_script_and_shows_its_dialogs,
        people::drafts_and_modes_hold_the_queue,
        people::a_stalled_agent_gets_each_text_once_and_a_withdrawal_empties_the_box,
        dialogs::an_approval_holds_the_queue_until_it_is_answered_in_any_way,
        dialogs::a_message_sent_at_once_waits_for_start_up_and_trust,
        turns::each_turn_has_its_own_reply_and_outcome,
        turns::many_senders_and_a_dying_daemon_give_separate_prompts,
        turns::commands_run_and_the_record_is_followed_through_them,
        lifecycle::the_older_of_two_comes_back_in_its_latest_conversation,
        lifecycle::trust_a_limit_a_hang_and_a_stop_in_mid_call,
        places::neighbours_in_one_folder_do_not_share_proof_or_replies,
        history::the_log_the_pictures_and_the_tokens_are_what_the_model_got,
        places::an_odd_folder_a_moved_pane_and_a_stopped_server_change_nothing,
    }
}

// Codex has the same screen and keys without its server, but other records and processes.
suite! {
    agents {
        codex_alone: CODEX_ALONE,
    }
    cases {
        text::long_texts_arrive_whole,
        dialogs::a_message_sent_at_once_waits_for_start_up_and_trust,
        turns::each_turn_has_its_own_reply_and_outcome,
        turns::many_senders_and_a_dying_daemon_give_separate_prompts,
        turns::commands_run_and_the_record_is_followed_through_them,
        lifecycle::the_older_of_two_comes_back_in_its_latest_conversation,
        lifecycle::trust_a_limit_a_hang_and_a_stop_in_mid_call,
        places::neighbours_in_one_folder_do_not_share_proof_or_replies,
    }
}

suite! {
    agents {
        claude_old: CLAUDE_OLD,
        codex_old: CODEX_OLD,
        gemini_old: GEMINI_OLD,
        opencode_old: OPENCODE_OLD,
        opencode2_old: OPENCODE2_OLD,
    }
    cases {
        old_releases::texts_an_approval_and_an_interruption_have_proof,
    }
}
