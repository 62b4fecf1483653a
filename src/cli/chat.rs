//! `ackmux telegram`, `ackmux slack` and `ackmux imessage`: set up a chat bridge. Only their
//! settings and their advice differ.

use std::path::PathBuf;
use std::time::Duration;

use serde::Serialize;

use super::Ctx;
use super::exit::Exit;
use super::follow::duration;
use super::output::{age, hint, line, stderr_line};
use super::settings::{SettingsEdit, absolute};
use crate::api::Client;
use crate::api::chat::{BridgeStatus, ChatChecked, CheckChat, ListBridges};
use crate::config::{Config, Home};
use crate::model::{ChatKind, Check, Error, Grade, Result};

/// How long `doctor` waits for a newly started daemon to reach the chat services.
const FIRST_CONTACT_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(clap::Subcommand)]
pub enum Telegram {
    /// Check the bot's token and find your user id; with --user, write the settings
    Setup(TelegramSetup),
}

#[derive(clap::Subcommand)]
pub enum Slack {
    /// Check the app's tokens and find your user id; with --user, write the settings
    Setup(SlackSetup),
    /// Print the manifest for creating the Slack app
    Manifest,
}

#[derive(clap::Subcommand)]
pub enum Imessage {
    /// Check the permissions and find your handle; with --user, write the settings
    Setup(ImessageSetup),
}

#[derive(clap::Args, Serialize)]
pub struct ImessageSetup {
    /// The phone number, with its country code, or the email address of someone who may talk to your agents
    #[arg(long = "user", value_name = "HANDLE", value_delimiter = ',')]
    users: Vec<String>,
    /// Read this database, instead of ~/Library/Messages/chat.db
    #[arg(long, value_name = "FILE")]
    database: Option<PathBuf>,
    /// How long to wait for your message
    #[arg(long, value_name = "DURATION", value_parser = duration, default_value = "2m")]
    #[serde(skip)]
    timeout: Duration,
}

#[derive(clap::Args, Serialize)]
pub struct TelegramSetup {
    /// The id of a Telegram user who may talk to your agents
    #[arg(long = "user", value_name = "ID", value_delimiter = ',')]
    users: Vec<i64>,
    /// Read the token from this file, instead of TELEGRAM_BOT_TOKEN
    #[arg(long, value_name = "FILE")]
    token_file: Option<PathBuf>,
    #[command(flatten)]
    #[serde(flatten)]
    common: Common,
}

#[derive(clap::Args, Serialize)]
pub struct SlackSetup {
    /// The member id of a Slack user who may talk to your agents
    #[arg(long = "user", value_name = "ID", value_delimiter = ',')]
    users: Vec<String>,
    /// Read the app-level token from this file, instead of SLACK_APP_TOKEN
    #[arg(long, value_name = "FILE")]
    app_token_file: Option<PathBuf>,
    /// Read the bot's token from this file, instead of SLACK_BOT_TOKEN
    #[arg(long, value_name = "FILE")]
    bot_token_file: Option<PathBuf>,
    #[command(flatten)]
    #[serde(flatten)]
    common: Common,
}

#[derive(clap::Args, Serialize)]
struct Common {
    /// Use this API address instead of the default
    #[arg(long, value_name = "URL")]
    api_url: Option<String>,
    /// How long to wait for your message to the bot
    #[arg(long, value_name = "DURATION", value_parser = duration, default_value = "2m")]
    #[serde(skip)]
    timeout: Duration,
}

#[derive(Serialize)]
struct SetupResult {
    #[serde(flatten)]
    checked: ChatChecked,
    configured: bool,
}

pub async fn telegram(
    ctx: &Ctx,
    home: &Home,
    Telegram::Setup(mut table): Telegram,
) -> Result<Exit> {
    let has_users = !table.users.is_empty();
    // Settings with no users are invalid, so the token is checked with a placeholder user. The
    // placeholder is never saved.
    table.users.extend((!has_users).then_some(0));
    table.token_file = table.token_file.map(absolute).transpose()?;
    let edit = SettingsEdit::new(home, "[telegram]", &table, |config| config.telegram.is_some())?;
    set_up(ctx, ChatKind::Telegram, &edit, has_users, table.common.timeout).await
}

pub async fn slack(ctx: &Ctx, home: &Home, verb: Slack) -> Result<Exit> {
    let Slack::Setup(mut table) = verb else {
        line(include_str!("../../assets/slack-manifest.json").trim_end());
        return Ok(Exit::Done);
    };
    let has_users = !table.users.is_empty();
    table.users.extend((!has_users).then(String::new));
    table.app_token_file = table.app_token_file.map(absolute).transpose()?;
    table.bot_token_file = table.bot_token_file.map(absolute).transpose()?;
    let edit = SettingsEdit::new(home, "[slack]", &table, |config| config.slack.is_some())?;
    set_up(ctx, ChatKind::Slack, &edit, has_users, table.common.timeout).await
}

pub async fn imessage(
    ctx: &Ctx,
    home: &Home,
    Imessage::Setup(mut table): Imessage,
) -> Result<Exit> {
    let has_users = !table.users.is_empty();
    table.users.extend((!has_users).then(|| "nobody@example.invalid".to_owned()));
    table.database = table.database.map(absolute).transpose()?;
    let edit = SettingsEdit::new(home, "[imessage]", &table, |config| config.imessage.is_some())?;
    set_up(ctx, ChatKind::Imessage, &edit, has_users, table.timeout).await
}

/// What `setup` says differently for each service.
struct Wording {
    /// Whom the user writes to.
    bot: &'static str,
    checking: &'static str,
    /// The hint for a failed check, if the check's own error has none that is enough.
    check_hint: Option<&'static str>,
    first_message: &'static str,
    help_command: &'static str,
}

impl Wording {
    fn of(service: ChatKind) -> Self {
        let with_tokens = |check_hint, help_command| Self {
            bot: "the bot",
            checking: "checking the tokens",
            check_hint: Some(check_hint),
            first_message: "any direct message",
            help_command,
        };
        match service {
            ChatKind::Telegram => {
                with_tokens("@BotFather makes a bot, and gives its token", "/help")
            }
            ChatKind::Slack => with_tokens(
                "make an app from `ackmux slack manifest`, install it, and give it an app-level token with connections:write",
                "!help",
            ),
            ChatKind::Imessage => Self {
                bot: "this Mac's account",
                checking: "checking the permissions; macOS may ask for one on its screen",
                check_hint: None,
                first_message: "the iMessage `/help`",
                help_command: "/help",
            },
        }
    }
}

async fn set_up(
    ctx: &Ctx,
    service: ChatKind,
    edit: &SettingsEdit,
    has_users: bool,
    timeout: Duration,
) -> Result<Exit> {
    let check_bot = async |listen, activity: &str| {
        ctx.call_with_spinner(&CheckChat { service, config: edit.text(), listen }, activity).await
    };
    let Wording { bot, checking, check_hint, first_message, help_command } = Wording::of(service);
    let mut checked = check_bot(Duration::ZERO, checking)
        .await
        .map_err(|error| check_hint.into_iter().fold(error, Error::hint))?;
    let configured = has_users || edit.already_present;
    if !ctx.out.json {
        line(&checked.bot);
    }
    if configured {
        edit.save(ctx).await?;
    } else {
        stderr_line(&format!("send {bot} {first_message} now, to find your user id"));
        checked = check_bot(timeout, "waiting for your message").await?;
    }
    let done = SetupResult { checked, configured };
    ctx.out.show(&done, || {
        let file = edit.file.display();
        if let Some(user) = &done.checked.user {
            line(&format!("{:?}, whose id is {}, has written to {bot}, but is not an allowed user yet", user.name, user.id));
        }
        match (&done.checked.user, edit.already_present) {
            (_, true) => line(&format!("[{service}] is in {file} already, and is unchanged; `users` there lists who may talk to your agents")),
            _ if has_users => {
                line(&format!("added [{service}] to {file}"));
                hint(&format!("send {bot} `{help_command}`"));
                hint("only a running daemon listens; `ackmux service install` keeps one running");
            }
            (Some(user), _) => hint(&format!("if that is you, run this again with `--user {}`; an allowed user can run code as you", user.id)),
            (None, _) => stderr_line(&format!("nobody wrote to {bot} in time")),
        }
    });
    Ok(if configured || done.checked.user.is_some() { Exit::Done } else { Exit::Failed })
}

/// Returns `doctor`'s checks of the chat bridges.
pub async fn checks(client: &Client, config: &Config) -> Vec<Check> {
    let configured = [config.telegram.is_some(), config.slack.is_some(), config.imessage.is_some()];
    let wanted = configured.into_iter().filter(|is_configured| *is_configured).count();
    let deadline = tokio::time::Instant::now() + FIRST_CONTACT_TIMEOUT;
    let bridges = loop {
        let bridges: Vec<BridgeStatus> = client.call(&ListBridges).await.unwrap_or_default();
        let reported = bridges
            .iter()
            .filter(|bridge| bridge.status.last_contact.is_some() || bridge.status.error.is_some());
        if reported.count() >= wanted || tokio::time::Instant::now() >= deadline {
            break bridges;
        }
        tokio::time::sleep(Duration::from_millis(50)).await;
    };
    let check = |BridgeStatus { service, status: contact }: BridgeStatus| {
        let last = contact
            .last_contact
            .map_or("no contact yet".to_owned(), |at| format!("last contact {} ago", age(at)));
        let summary = format!("{last}, {} post(s) waiting", contact.unsent);
        let error = contact.error.or(contact.post_error);
        let grade = if error.is_some() { Grade::Error } else { Grade::Warning };
        let result = error.or(contact.warning).map_or(Ok(summary.clone()), |error| {
            Err(Error { message: format!("{summary}; {error}"), ..error })
        });
        Check::of(&service.to_string(), grade, result)
    };
    let stale = (bridges.len() < wanted).then(|| {
        let error = crate::model::ErrorKind::Config
            .because("the daemon has not read the settings of a chat bridge")
            .hint("run `ackmux daemon reload`");
        Check::of("chat", Grade::Warning, Err(error))
    });
    bridges.into_iter().map(check).chain(stale).collect()
}
