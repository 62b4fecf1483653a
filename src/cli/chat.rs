//! `telegram` and `slack`, which differ only in their settings.

use std::path::PathBuf;
use std::time::Duration;

use serde::Serialize;

use super::Ctx;
use super::exit::Exit;
use super::follow::duration;
use super::output::{age, aside, hint, line};
use super::settings::{Draft, absolute};
use crate::api::Client;
use crate::api::chat::{BridgeStatus, ChatChecked, CheckChat, ListBridges};
use crate::config::{Config, Home};
use crate::model::{ChatKind, Check, Error, Grade, Result};

/// How long a daemon that has just started gets for its first contact.
const FIRST_CONTACT: Duration = Duration::from_secs(5);

#[derive(clap::Subcommand)]
pub enum Telegram {
    /// Check the bot's token and find your user id; with --user, write the settings
    Setup(TelegramSetup),
}

#[derive(clap::Subcommand)]
pub enum Slack {
    /// Check the app's tokens and find your user id; with --user, write the settings
    Setup(SlackSetup),
    /// Print the manifest from which to make the app
    Manifest,
}

#[derive(clap::Args, Serialize)]
pub struct TelegramSetup {
    /// The id of someone who is to be heard
    #[arg(long = "user", value_name = "ID", value_delimiter = ',')]
    users: Vec<i64>,
    /// A file that holds the token, instead of TELEGRAM_BOT_TOKEN
    #[arg(long, value_name = "FILE")]
    token_file: Option<PathBuf>,
    #[command(flatten)]
    #[serde(flatten)]
    common: Common,
}

#[derive(clap::Args, Serialize)]
pub struct SlackSetup {
    /// The member id of someone who is to be heard
    #[arg(long = "user", value_name = "ID", value_delimiter = ',')]
    users: Vec<String>,
    /// A file that holds the app-level token, instead of SLACK_APP_TOKEN
    #[arg(long, value_name = "FILE")]
    app_token_file: Option<PathBuf>,
    /// A file that holds the bot's token, instead of SLACK_BOT_TOKEN
    #[arg(long, value_name = "FILE")]
    bot_token_file: Option<PathBuf>,
    #[command(flatten)]
    #[serde(flatten)]
    common: Common,
}

#[derive(clap::Args, Serialize)]
struct Common {
    /// The API's address, where it is not the usual one
    #[arg(long, value_name = "URL")]
    api_url: Option<String>,
    /// How long to wait for you to write to the bot
    #[arg(long, value_name = "DURATION", value_parser = duration, default_value = "2m")]
    #[serde(skip)]
    timeout: Duration,
}

#[derive(Serialize)]
struct SetUp {
    #[serde(flatten)]
    probed: ChatChecked,
    configured: bool,
}

pub async fn telegram(
    ctx: &Ctx,
    home: &Home,
    Telegram::Setup(mut table): Telegram,
) -> Result<Exit> {
    let named = !table.users.is_empty();
    // Settings with no users are refused, and these are never written.
    table.users.extend((!named).then_some(0));
    table.token_file = table.token_file.map(absolute).transpose()?;
    let draft = Draft::new(home, "[telegram]", &table, |config| config.telegram.is_some())?;
    set_up(ctx, ChatKind::Telegram, &draft, named, table.common.timeout).await
}

pub async fn slack(ctx: &Ctx, home: &Home, verb: Slack) -> Result<Exit> {
    let Slack::Setup(mut table) = verb else {
        line(include_str!("../../assets/slack-manifest.json").trim_end());
        return Ok(Exit::Done);
    };
    let named = !table.users.is_empty();
    table.users.extend((!named).then(String::new));
    table.app_token_file = table.app_token_file.map(absolute).transpose()?;
    table.bot_token_file = table.bot_token_file.map(absolute).transpose()?;
    let draft = Draft::new(home, "[slack]", &table, |config| config.slack.is_some())?;
    set_up(ctx, ChatKind::Slack, &draft, named, table.common.timeout).await
}

async fn set_up(
    ctx: &Ctx,
    service: ChatKind,
    draft: &Draft,
    named: bool,
    timeout: Duration,
) -> Result<Exit> {
    let probe = async |listen, words: &str| {
        ctx.call_with_spinner(&CheckChat { service, config: draft.text(), listen }, words).await
    };
    let origin = match service {
        ChatKind::Telegram => "@BotFather makes a bot, and gives its token",
        ChatKind::Slack => {
            "make an app from `ackmux slack manifest`, install it, and give it an app-level token with connections:write"
        }
    };
    let mut probed =
        probe(Duration::ZERO, "checking the tokens").await.map_err(|error| error.hint(origin))?;
    let configured = named || draft.known;
    if !ctx.out.json {
        line(&probed.bot);
    }
    if configured {
        draft.save(ctx).await?;
    } else {
        aside("send it any direct message now, to find your user id");
        probed = probe(timeout, "waiting for your message").await?;
    }
    let done = SetUp { probed, configured };
    ctx.out.show(&done, || {
        let file = draft.file.display();
        if let Some(user) = &done.probed.user {
            line(&format!("{:?}, whose id is {}, has written to it, and is not heard", user.name, user.id));
        }
        match (&done.probed.user, draft.known) {
            (_, true) => line(&format!("[{service}] is in {file} already, and is unchanged; `users` there says who is heard")),
            _ if named => {
                line(&format!("added [{service}] to {file}"));
                hint(&format!("send the bot `{}help`", if service == ChatKind::Slack { '!' } else { '/' }));
                hint("only a running daemon listens; `ackmux service install` keeps one running");
            }
            (Some(user), _) => hint(&format!("if that is you, run this again with `--user {}`; whoever is heard can run code as you", user.id)),
            (None, _) => aside("nobody has written to it in time"),
        }
    });
    Ok(if configured || done.probed.user.is_some() { Exit::Done } else { Exit::Failed })
}

/// For `doctor`.
pub async fn checks(client: &Client, config: &Config) -> Vec<Check> {
    let (wanted, deadline) = (
        usize::from(config.telegram.is_some()) + usize::from(config.slack.is_some()),
        tokio::time::Instant::now() + FIRST_CONTACT,
    );
    let bridges = loop {
        let bridges: Vec<BridgeStatus> = client.call(&ListBridges).await.unwrap_or_default();
        let heard = bridges.iter().filter(|bridge| {
            bridge.contact.last_contact.is_some() || bridge.contact.error.is_some()
        });
        if heard.count() >= wanted || tokio::time::Instant::now() >= deadline {
            break bridges;
        }
        tokio::time::sleep(Duration::from_millis(50)).await;
    };
    let check = |BridgeStatus { service, contact }: BridgeStatus| {
        let last = contact
            .last_contact
            .map_or("no contact yet".to_owned(), |at| format!("last contact {} ago", age(at)));
        let words = format!("{last}, {} post(s) waiting", contact.unsent);
        let result = contact.error.or(contact.post_error).map_or(Ok(words.clone()), |error| {
            Err(Error { message: format!("{words}; {error}"), ..error })
        });
        Check::of(&service.to_string(), Grade::Error, result)
    };
    let stale = (bridges.len() < wanted).then(|| {
        let error = crate::model::ErrorKind::Config
            .because("the daemon has not read the settings of a chat bridge")
            .hint("`ackmux daemon reload`");
        Check::of("chat", Grade::Warning, Err(error))
    });
    bridges.into_iter().map(check).chain(stale).collect()
}
