//! Prints a job for a person to read.

use jiff::tz::TimeZone;

use crate::api::jobs::JobShown;
use crate::cli::output::{hint, line, stderr_line};
use crate::cli::{drift, events};
use crate::model::text::quoted;
use crate::model::{Job, JobState};

pub fn why(job: &Job) -> Option<String> {
    match (&job.detail, job.asking.as_deref(), &job.after) {
        (Some(detail), ..) => Some(detail.clone()),
        (_, Some(""), _) => Some("its agent needs a person".to_owned()),
        (_, Some(question), _) => Some(format!("its agent is asking {question:?}")),
        (.., Some(after)) if job.state == JobState::Waiting => {
            Some(format!("it waits for job {after}"))
        }
        _ => job.report.clone().filter(|_| !job.state.is_over()),
    }
}

pub fn headline(job: &Job) -> String {
    let reason = job.reason.map(|reason| format!(" ({reason})")).unwrap_or_default();
    let why = why(job).map(|why| format!(": {why}")).unwrap_or_default();
    format!("job {} on {}: {}{reason}{why}", job.id, job.session, job.state)
}

/// Returns the halted job that holds this job up: the job itself, or an earlier job in its chain.
pub fn halted(shown: &JobShown) -> Option<&Job> {
    shown
        .earlier_rounds
        .iter()
        .chain([&shown.job])
        .find(|job| job.state == JobState::Halted)
        .filter(|_| !shown.job.state.is_over())
}

fn hints(shown: &JobShown) {
    let Job { id, session, state, asking, .. } = &shown.job;
    if let Some(Job { id, .. }) = halted(shown) {
        hint(&format!(
            "`ackmux job approve {id}` lets the job continue, and checks the spec again if the files have changed; `ackmux job cancel {id}` cancels the job"
        ));
    } else if asking.is_some() {
        hint(&format!(
            "`ackmux explain {0}` shows the dialog, and `ackmux answer {0} LABEL` answers it",
            quoted(session)
        ));
    } else if !state.is_over() {
        hint(&format!(
            "`ackmux job wait {id}` waits for the job, `ackmux job cancel {id}` cancels it"
        ));
    } else {
        hint_at_work_done(&shown.job);
    }
}

/// Warns that the agent of a failed or cancelled job may have done some of the work.
pub fn hint_at_work_done(job: &Job) {
    let arrival = match (job.state, job.started_at) {
        (JobState::Error | JobState::Cancelled, Some(_)) => "has arrived",
        (JobState::Error | JobState::Cancelled, None) if job.unknown => "may well have arrived",
        _ => return,
    };
    hint(&format!(
        "its brief {arrival}, so some of the work may be done: look first, with `ackmux read {} --screen`",
        quoted(&job.session)
    ));
}

fn quote(text: &str, print: fn(&str)) {
    text.lines().for_each(|row| print(&format!("  | {row}")));
}

/// Prints the agent's reply on standard output, and everything else on standard error.
pub fn outcome(shown: &JobShown) {
    let job = &shown.job;
    job.reply.iter().for_each(|reply| line(reply));
    stderr_line(&headline(job));
    if job.state == JobState::Error {
        job.check_output.iter().chain(&job.screen).for_each(|text| quote(text, stderr_line));
    }
    if let Some(round) = halted(shown) {
        if round.id != job.id {
            stderr_line(&headline(round));
        }
        round
            .verdicts
            .last()
            .into_iter()
            .for_each(|check| quote(&check.report.rationale, stderr_line));
    }
    hints(shown);
}

pub fn print(shown: &JobShown) {
    let job = &shown.job;
    for round in shown.earlier_rounds.iter().chain([job]) {
        line(&headline(round));
        for check in &round.verdicts {
            let time = |at: jiff::Timestamp| {
                at.to_zoned_datetime(TimeZone::system()).strftime("%F %T").to_string()
            };
            let approved = check.approved_at.map(|at| format!(", and approved at {}", time(at)));
            line(&format!(
                "  its spec was checked against {} at {}{}",
                check.root.display(),
                time(check.at),
                approved.unwrap_or_default()
            ));
            drift::print(&check.report, "    ");
            for file in &check.report.files {
                line(&format!(
                    "    {:<64}  {}",
                    file.sha256.as_deref().unwrap_or("gone"),
                    file.file
                ));
            }
        }
    }
    shown.events.iter().for_each(|event| line(&events::describe(event)));
    for (name, text) in [
        ("check", &job.check),
        ("its output", &job.check_output),
        ("screen", &job.screen),
        ("answer", &job.reply),
    ] {
        if let Some(text) = text.as_ref().filter(|text| !text.is_empty()) {
            line(&format!("{name}:"));
            quote(text, line);
        }
    }
    hints(shown);
}
