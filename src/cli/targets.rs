//! Runs a command on one session or on several: `a,b,c`, `--all` or `--tag`.

use futures_util::{Stream, StreamExt, stream};
use serde::Serialize;
use serde_json::json;

use super::exit::Exit;
use super::output::{Output, stderr_line};
use super::{Ctx, tmux_env};
use crate::api::selection::{MAX_CONCURRENT, SelectSessions, Selection, SessionFilter};
use crate::model::{ErrorKind, Result};

#[derive(clap::Args)]
pub struct Targets {
    /// A name from `ackmux list`, a pane id such as %3, session[:window[.pane]], or HOST/TARGET on
    /// another host. Separate several targets with commas
    #[arg(required_unless_present_any = ["all", "tags"], conflicts_with_all = ["all", "tags"])]
    target: Option<String>,
    #[command(flatten)]
    selection: SelectionFlags,
    /// Use this profile instead of detecting the agent
    #[arg(long, value_name = "PROFILE", conflicts_with_all = ["all", "tags"])]
    pub agent: Option<String>,
}

#[derive(Default, clap::Args)]
pub struct SelectionFlags {
    /// Every agent on this tmux server, except an agent that runs this command
    #[arg(long)]
    pub all: bool,
    /// The same, but only the agents with this tag. Repeat the flag for those with any of several
    #[arg(long = "tag", value_name = "TAG", value_delimiter = ',', conflicts_with = "all")]
    pub tags: Vec<String>,
}

/// The targets of a command. They decide whether its JSON is one value or an array.
pub enum Selected {
    One(String),
    Several(Vec<String>),
}

impl Targets {
    pub async fn select(&self, ctx: &Ctx) -> Result<Selected> {
        self.selection.select(ctx, self.target.as_deref(), SessionFilter::Running).await
    }
}

impl SelectionFlags {
    pub fn is_given(&self) -> bool {
        self.all || !self.tags.is_empty()
    }

    /// Returns the targets in `list`, or without a list those that the flags select.
    pub async fn select(
        &self,
        ctx: &Ctx,
        list: Option<&str>,
        filter: SessionFilter,
    ) -> Result<Selected> {
        let selection = match list {
            Some(one) if !one.contains(',') => return Ok(Selected::One(one.to_owned())),
            Some(list) => Selection::List(list.to_owned()),
            None if self.all => Selection::All(filter),
            None => Selection::Tagged(self.tags.clone(), filter),
        };
        let caller = Some(tmux_env::caller_process());
        let request = SelectSessions { socket: ctx.socket.clone(), selection, caller };
        Ok(match (ctx.client.call(&request).await?, list) {
            // A session's name may contain commas.
            (targets, Some(list)) if targets == [list] => Selected::One(list.to_owned()),
            (targets, _) => Selected::Several(targets),
        })
    }
}

impl Selected {
    /// Refuses an empty choice, for a command whose success would then be misleading.
    pub fn not_empty(self) -> Result<Self> {
        match &self {
            Self::Several(targets) if targets.is_empty() => Err(ErrorKind::NotFound
                .because("no running agent is selected")
                .hint("`ackmux list` shows the agents")),
            _ => Ok(self),
        }
    }

    pub fn into_targets(self) -> Vec<String> {
        match self {
            Self::One(target) => vec![target],
            Self::Several(targets) => targets,
        }
    }

    /// Runs `call` for each target, and reports each result. One failure stops none of the others.
    pub async fn run<T: Serialize>(
        self,
        ctx: &Ctx,
        call: impl AsyncFn(String) -> Result<T>,
        print: impl Fn(&T),
        exit: impl Fn(&T) -> Exit,
    ) -> Result<Exit> {
        match self {
            Self::One(target) => {
                let result = call(target).await?;
                ctx.out.show(&result, || print(&result));
                Ok(exit(&result))
            }
            Self::Several(targets) => {
                if targets.is_empty() && !ctx.out.json {
                    stderr_line("no session is selected");
                }
                let results =
                    stream::iter(targets).map(async |target| (target.clone(), call(target).await));
                Ok(report_each(ctx, results.buffered(MAX_CONCURRENT), print, exit).await)
            }
        }
    }

    /// As [`Self::run`], for a long operation. A spinner shows `verb` for a single target.
    pub async fn run_long<O: crate::api::Op>(
        self,
        ctx: &Ctx,
        verb: &str,
        request: impl Fn(String) -> O,
        print: impl Fn(&O::Reply),
        exit: impl Fn(&O::Reply) -> Exit,
    ) -> Result<Exit> {
        let is_one = matches!(self, Self::One(_));
        let call = async |target: String| match is_one {
            true => {
                ctx.call_with_spinner(&request(target.clone()), &format!("{verb} {target}")).await
            }
            false => ctx.client.call(&request(target)).await,
        };
        self.run(ctx, call, print, exit).await
    }
}

/// Prints each target's result as it comes, or with `--json` one array at the end.
pub async fn report_each<T: Serialize>(
    ctx: &Ctx,
    results: impl Stream<Item = (String, Result<T>)>,
    print: impl Fn(&T),
    exit: impl Fn(&T) -> Exit,
) -> Exit {
    let (mut results, mut values, mut exits) = (std::pin::pin!(results), Vec::new(), Vec::new());
    while let Some((name, result)) = results.next().await {
        exits.push(result.as_ref().map_or_else(|error| error.kind.into(), &exit));
        match result {
            Ok(value) if ctx.out.json => values.push(json!(value)),
            Err(error) if ctx.out.json => values.push(json!({"name": name, "error": error})),
            Ok(value) => print(&value),
            Err(mut error) => {
                error.message = format!("{name}: {error}");
                Output { json: false }.error(error);
            }
        }
    }
    ctx.out.show(&values, || ());
    Exit::common(exits)
}
