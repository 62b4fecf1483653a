//! `ackmux usage`: prints the tokens that agents have used, and their cost.

use jiff::{Timestamp, ZonedDateTime};

use super::exit::Exit;
use super::output::{hint, note, stderr_line, table};
use super::{Ctx, one_of};
use crate::api::history::{Records, ShowUsage};
use crate::model::time::{own_zone_name, parse_time};
use crate::model::{Environment, Result, Usage, UsageGroup, UsageReport};

#[derive(clap::Args)]
pub struct Args {
    /// Count only this session [default: every session that ackmux knows, exited ones too]
    target: Option<String>,
    /// What each row stands for
    #[arg(long, value_name = "GROUP", default_value = "session", ignore_case = true, value_parser = one_of::<UsageGroup>())]
    by: UsageGroup,
    /// Count only from this date, such as 2027-03-01 or today, or from this long ago, such as 7d
    #[arg(long, value_name = "WHEN", value_parser = past_time)]
    since: Option<Timestamp>,
    /// Count every record of the agents on this machine, and not only the sessions that ackmux knows
    #[arg(short, long, conflicts_with = "target")]
    all: bool,
}

fn past_time(text: &str) -> Result<Timestamp, String> {
    let now = ZonedDateTime::now();
    let time = match humantime::parse_duration(text) {
        Ok(ago) => now.timestamp().checked_sub(ago).unwrap_or(Timestamp::MIN),
        Err(_) if text.eq_ignore_ascii_case("today") => {
            now.start_of_day().map_or(Timestamp::MAX, |start| start.timestamp())
        }
        Err(_) => parse_time(text, &now).unwrap_or(Timestamp::MAX),
    };
    match time <= now.timestamp() {
        true => Ok(time),
        false => {
            Err("give a time in the past, such as 7d, today, 2027-03-01 or '2027-03-01 09:00'"
                .to_owned())
        }
    }
}

pub async fn run(ctx: &Ctx, Args { target, by, since, all }: Args) -> Result<Exit> {
    let target = target.map(|target| ctx.target(target, None));
    let records = Records::choose(target, all, Some(Environment::current()));
    let report = ctx.client.call(&ShowUsage { records, by, since, zone: own_zone_name() }).await?;
    let total: Usage = report.rows.iter().map(|row| &row.usage).sum();
    ctx.out.show(&report.rows, || match report.rows.is_empty() {
        true => stderr_line("no usage is recorded"),
        false => print(&report, by, &total),
    });
    if !total.unpriced_models.is_empty() {
        note(&format!("there is no price for {}", total.unpriced_models.join(", ")));
        hint(total.pricing_advice());
    }
    for agent in &report.agents_without_usage {
        note(&format!("the records of {agent} hold no usage, so its sessions are not counted"));
    }
    report.skipped.summary().iter().for_each(|summary| note(summary));
    Ok(Exit::Done)
}

fn print(report: &UsageReport, by: UsageGroup, total: &Usage) {
    let rows = report.rows.iter().map(|row| cells(row.label(by), row.requests, &row.usage));
    let requests = report.rows.iter().map(|row| row.requests).sum();
    let total = (report.rows.len() > 1).then(|| cells("total".to_owned(), requests, total));
    let group = by.to_string().to_uppercase();
    table(
        [&group, "REQUESTS", "INPUT", "OUTPUT", "CACHE READ", "CACHE WRITE", "COST"],
        rows.chain(total),
    );
    let extra: Usage = report.rows.iter().filter_map(|row| row.extra.as_ref()).sum();
    if extra.tokens.total() > 0 {
        note(&format!(
            "not in the table: {} tokens ({}) that the agents have recorded only as a total, such as for compactions",
            with_commas(extra.tokens.total()),
            extra.short_cost()
        ));
    }
    stderr_line(&format!(
        "costs are estimates, at the API prices of {} or your own",
        report.prices_date
    ));
}

fn cells(label: String, requests: u64, usage: &Usage) -> [String; 7] {
    [
        label,
        with_commas(requests),
        with_commas(usage.tokens.input_tokens),
        with_commas(usage.tokens.output_tokens),
        with_commas(usage.tokens.cache_read_tokens),
        with_commas(usage.tokens.cache_write_tokens),
        usage.short_cost(),
    ]
}

fn with_commas(count: u64) -> String {
    indicatif::HumanCount(count).to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn today_means_the_last_midnight() {
        let start = past_time("Today").unwrap();
        assert!(Timestamp::now().duration_since(start).as_hours() <= 25);
        let before = start - jiff::SignedDuration::from_secs(1);
        let day = |time| crate::model::time::local(time, "%F");
        assert_ne!(day(before), day(start));
    }
}
