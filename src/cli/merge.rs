//! `ackmux merge`: merges a session's work into its base, and follows that merge.

use std::io::IsTerminal;
use std::time::Duration;

use super::deadline::Deadline;
use super::exit::Exit;
use super::follow::{self, REFRESH, duration};
use super::output::{age, hint, line, note, stderr_line, table};
use super::{Ctx, rm, tmux_env};
use crate::api::merges::{
    CancelMerge, ListMerges, MarkMergeSeen, MergeStarted, ShowMerge, StartMerge,
};
use crate::model::text::quoted;
use crate::model::{
    Environment, Error, Merge, MergeFailure, MergeId, MergeOptions, MergeState, MergeStrategy,
    Result,
};

const EXIT_CODES: &str = "Exit codes: 0 merged, 1 not merged, 3 still open, and it goes on by itself, \
    4 it is unknown whether the agent got its job, or whether the daemon got the request";

#[derive(clap::Args)]
#[command(after_help = EXIT_CODES)]
pub struct Args {
    /// The name of a session that has a worktree. If it is being merged already, the command waits
    /// for that merge
    #[arg(required_unless_present = "list")]
    name: Option<String>,
    /// Add one commit with all the changes [default, unless the project has a merge_strategy]
    #[arg(long, group = "strategy")]
    squash: bool,
    /// Add a copy of each commit
    #[arg(long, group = "strategy")]
    rebase: bool,
    /// Add the commits as they are, and a merge commit
    #[arg(long, group = "strategy")]
    merge: bool,
    /// A shell command that must succeed on the merged files [default: the project's check]
    #[arg(long, value_name = "COMMAND")]
    check: Option<String>,
    /// Leave out the project's check
    #[arg(long, conflicts_with = "check")]
    no_check: bool,
    /// How many times a conflict, a failed check or uncommitted work goes back to the agent
    /// [default: 2]
    #[arg(long, value_name = "N")]
    retries: Option<u32>,
    /// The local branch that gets the work [default: the session's base]
    #[arg(long, value_name = "BRANCH")]
    into: Option<String>,
    /// The message of the new commit [default for --squash: the messages of the agent's commits]
    #[arg(short, long, value_name = "TEXT", allow_hyphen_values = true, conflicts_with = "rebase")]
    message: Option<String>,
    /// Keep the session, its worktree and its branch afterwards
    #[arg(long)]
    keep: bool,
    /// How long this command waits; the merge continues afterwards [default: no limit]
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    timeout: Option<Duration>,
    /// Start the merge, and do not wait for it
    #[arg(long, conflicts_with = "timeout")]
    no_wait: bool,
    /// Cancel the session's open merge
    #[arg(long, conflicts_with_all = ["strategy", "check", "no_check", "retries", "into", "message", "keep", "timeout", "no_wait"])]
    cancel: bool,
    /// List the open merges, and the most recent finished merges
    #[arg(long, conflicts_with_all = ["name", "cancel"])]
    list: bool,
}

pub async fn run(ctx: &Ctx, args: Args) -> Result<Exit> {
    let Some(name) = args.name else {
        let merges = ctx.client.call(&ListMerges(20)).await?;
        ctx.out.show(&merges, || list(&merges));
        return Ok(Exit::Done);
    };
    let target = ctx.target(name, None);
    if args.cancel {
        let merge = ctx.client.call(&CancelMerge(target)).await?;
        ctx.out.show(&merge, || print(&merge));
        return Ok(match merge.state {
            MergeState::Cancelled => Exit::Done,
            state if state.is_over() => Exit::Failed,
            _ => Exit::Pending,
        });
    }
    let strategies = [
        (args.squash, MergeStrategy::Squash),
        (args.rebase, MergeStrategy::Rebase),
        (args.merge, MergeStrategy::Merge),
    ];
    let options = MergeOptions {
        strategy: strategies.into_iter().find_map(|(chosen, strategy)| chosen.then_some(strategy)),
        into: args.into,
        check: args.check,
        no_check: args.no_check,
        retries: args.retries,
        message: args.message,
        keep: args.keep,
    };
    let (id, env) = (MergeId::generate(), Some(Environment::current()));
    let request = StartMerge { id, target, options, env, caller_pane: tmux_env::caller() };
    let deadline = Deadline::start(ctx, args.timeout).await?;
    let MergeStarted { mut merge, is_own_session } =
        deadline.await_write(ctx.client.call(&request)).await?;
    if is_own_session {
        note("this is your own session, so the merge begins when your turn ends");
    } else if !args.no_wait {
        wait(ctx, &mut merge, deadline).await;
    }
    ctx.out.show(&merge, || print(&merge));
    if merge.state.is_over() {
        // If this call fails, the requester is told twice, which is better than not being told.
        let _ = ctx
            .client
            .call(&MarkMergeSeen { id: merge.id.clone(), caller_pane: request.caller_pane })
            .await;
    }
    Ok(match merge.state {
        MergeState::Merged => Exit::Done,
        MergeState::Error if merge.unknown => Exit::Unknown,
        MergeState::Error | MergeState::Cancelled => Exit::Failed,
        _ if args.no_wait => Exit::Done,
        _ => Exit::Pending,
    })
}

/// Updates `merge` until it is over, the time is up, or the daemon stops answering.
async fn wait(ctx: &Ctx, merge: &mut Merge, deadline: Deadline) {
    let (mut interrupts, spinner) = (follow::interrupts(), ctx.out.spinner());
    let follow = async {
        let (mut jobs_told, mut asking, mut waiting) = (0, None, None);
        while !merge.state.is_over() {
            if merge.state == MergeState::Fixing && !ctx.out.json {
                if std::mem::replace(&mut jobs_told, merge.jobs.len()) < merge.jobs.len() {
                    spinner.suspend(|| note(merge.detail.as_deref().unwrap_or_default()));
                }
                if std::mem::replace(&mut asking, merge.asking.clone()) != asking
                    && asking.is_some()
                {
                    spinner.suspend(|| print_question(merge));
                }
            }
            // Without a terminal there is no spinner, and a long wait would be silent.
            if merge.state == MergeState::Waiting
                && !ctx.out.json
                && !std::io::stderr().is_terminal()
                && std::mem::replace(&mut waiting, merge.detail.clone()) != waiting
            {
                waiting.iter().for_each(|detail| note(detail));
            }
            spinner.say(&merge.headline());
            *merge = ctx.client.call(&ShowMerge { id: merge.id.clone(), hold: REFRESH }).await?;
        }
        Ok::<_, Error>(())
    };
    let result = tokio::select! {
        result = follow => result,
        () = tokio::time::sleep(deadline.left().unwrap_or(Duration::MAX)) => Ok(()),
        _ = interrupts.recv() => Ok(()),
    };
    drop(spinner);
    // The merge continues without this command, so the error is not the merge's outcome.
    result.unwrap_or_else(|error| {
        note(&format!("this is the merge's last known state, since {error}"))
    });
}

fn print_question(merge: &Merge) {
    if let Some(question) = &merge.asking {
        let name = quoted(&merge.session);
        note(&format!(
            "{} needs a person{}",
            merge.session,
            if question.is_empty() {
                String::new()
            } else {
                format!(": it is asking {question:?}")
            }
        ));
        hint(&format!(
            "`ackmux explain {name}` shows the dialog, and `ackmux answer {name} LABEL` answers it"
        ));
    }
}

fn print(merge: &Merge) {
    let name = quoted(&merge.session);
    line(&merge.headline());
    merge
        .output
        .iter()
        .flat_map(|output| output.lines())
        .for_each(|row| stderr_line(&format!("  | {row}")));
    merge.removed.iter().for_each(rm::print);
    merge.warnings.iter().for_each(|warning| note(warning));
    match (merge.state, &merge.backup) {
        (MergeState::Merged, Some(backup)) if merge.strategy != MergeStrategy::Merge => {
            line(&format!("the agent's own commits are kept as {backup}"));
        }
        (MergeState::Merged | MergeState::Cancelled, _) => {}
        (MergeState::Error, _) => {
            if merge.reason != Some(MergeFailure::NothingToMerge) {
                hint(&format!(
                    "{} has not moved, and the session is kept; `ackmux merge {name}` tries again",
                    merge.into
                ));
            }
            merge.jobs.last().iter().for_each(|job| {
                hint(&format!("`ackmux job show {job}` shows the agent's last job and its answer"))
            });
        }
        _ => {
            print_question(merge);
            hint(&format!(
                "the merge goes on by itself; `ackmux merge {name}` waits for it, and `ackmux merge {name} --cancel` cancels it"
            ));
        }
    }
}

fn list(merges: &[Merge]) {
    if merges.is_empty() {
        return stderr_line("there are no merges");
    }
    let row = |merge: &Merge| {
        let check = if merge.check.is_some() { "the check passed" } else { "no check" };
        let commit = merge.commit.as_ref().map(|commit| match merge.commit == merge.previous {
            true => "the base had the work already".to_owned(),
            false => format!("{commit:.10}, {check}"),
        });
        let note = merge.detail.clone().or(commit).unwrap_or_default();
        [
            merge.session.clone(),
            merge.into.clone(),
            merge.state.to_string(),
            age(merge.created_at),
            note,
        ]
    };
    table(["SESSION", "INTO", "STATE", "AGE", "NOTE"], merges.iter().map(row));
}
