//! `ackmux search`: finds words in the agents' conversations.

use super::Ctx;
use super::exit::Exit;
use super::output::{hint, note, stderr_line, table};
use crate::api::history::{DEFAULT_HITS, Records, Search};
use crate::model::time::local;
use crate::model::{Environment, Result, SearchHit, SearchResult};

#[derive(clap::Args)]
pub struct Args {
    /// A prompt, reply or tool call must hold all of these, in any letter case. Put a phrase in quotes
    #[arg(required = true)]
    words: Vec<String>,
    /// Search every record of the agents on this machine, and not only the sessions that ackmux knows
    #[arg(short, long)]
    all: bool,
    /// Search only this session's conversations
    #[arg(long, value_name = "TARGET", conflicts_with = "all")]
    session: Option<String>,
    /// Print at most N hits, which are the newest
    #[arg(short = 'n', long, value_name = "N", default_value_t = DEFAULT_HITS)]
    limit: u32,
}

pub async fn run(ctx: &Ctx, Args { words, all, session, limit }: Args) -> Result<Exit> {
    let target = session.map(|session| ctx.target(session, None));
    let records = Records::choose(target, all, Some(Environment::current()));
    let SearchResult { hits, more, skipped } =
        ctx.client.call(&Search { words, records, most: limit }).await?;
    ctx.out.show(&hits, || {
        if !hits.is_empty() {
            return table(
                ["SESSION", "CONVERSATION", "TIME", "KIND", "LINE"],
                hits.iter().map(row),
            );
        }
        stderr_line("nothing was found");
        if !all {
            hint("--all also searches the conversations that belong to no session");
        }
    });
    if more {
        note(&format!("these are the newest {limit} hits, and -n shows more"));
    }
    skipped.summary().iter().for_each(|summary| note(summary));
    Ok(Exit::Done)
}

fn row(hit: &SearchHit) -> [String; 5] {
    [
        hit.session.clone().unwrap_or_else(|| format!("({})", hit.agent)),
        short_name(&hit.conversation).to_owned(),
        hit.at.map(|at| local(at, "%F %R")).unwrap_or_default(),
        hit.kind.to_string(),
        hit.line.clone(),
    ]
}

/// The end of a conversation's name, where the agents put its random part.
fn short_name(conversation: &str) -> &str {
    let name = conversation.trim_end_matches("/events.jsonl").trim_end_matches(".jsonl");
    &name[name.ceil_char_boundary(name.len().saturating_sub(8))..]
}
