//! iMessage as a chat service, on macOS. Apple has no API for it, so ackmux reads the database of
//! the Messages app, and sends through AppleScript. A chat's id is the handle of the other person.

mod database;
mod listen;
mod message;
mod osascript;
mod position;
mod self_chat;
mod send;
mod typedstream;

use std::convert::Infallible;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use self::database::Database;
use self::position::Position;
use super::markup::Span;
use super::{Address, Attachment, Bridge, Button, ChatProvider, Download, Sent};
use crate::config::{Config, Home, ImessageSettings};
use crate::model::{ChatKind, ErrorKind, Result};
use crate::store::SourceTx;

const DEFAULT_DATABASE: &str = "~/Library/Messages/chat.db";
/// How often a missing permission to send is checked again.
const PERMISSION_RETRY: Duration = Duration::from_secs(30);

pub struct Imessage {
    database: Database,
    home: Home,
    timeout: Duration,
}

/// Checks that the daemon may send, so that `doctor` can say so before a first post fails.
async fn check_sending(bridge: &Bridge, is_checked: &AtomicBool) -> Infallible {
    loop {
        let error = osascript::check().await.err();
        let may_send = error.is_none();
        bridge.connection.set_post_error(error);
        is_checked.store(true, Ordering::SeqCst);
        if may_send {
            return std::future::pending().await;
        }
        tokio::time::sleep(PERMISSION_RETRY).await;
    }
}

impl ChatProvider for Imessage {
    type Settings = ImessageSettings;
    const NAME: ChatKind = ChatKind::Imessage;
    const PREFIX: char = '/';
    /// Apple publishes no limit. A post is one argument of a program, which must stay under
    /// 128 KiB on some systems.
    const MAX_POST_UNITS: usize = 10_000;
    const THREADS_INHERIT: bool = false;
    const REPLAYS: bool = true;
    const SPLITS_MESSAGES: bool = false;
    const TEXT_ONLY: bool = true;

    fn settings(config: &Config) -> Option<&ImessageSettings> {
        config.imessage.as_ref()
    }

    fn users(settings: &ImessageSettings) -> Vec<String> {
        settings.users.iter().map(|user| ImessageSettings::normalize(user)).collect()
    }

    fn new(settings: ImessageSettings, home: &Home) -> Self {
        let default = cfg!(target_os = "macos").then_some(Path::new(DEFAULT_DATABASE));
        let path = settings.database.as_deref().or(default).map(|path| home.resolve_path(path));
        Self { database: Database::new(path), home: home.clone(), timeout: settings.timeout }
    }

    /// Otherwise, turning iMessage on again would deliver what was written while it was off.
    fn turned_off(source_tx: &SourceTx) -> Result<()> {
        Position::forget(source_tx)
    }

    fn post_ended(source_tx: &SourceTx, chat: &str) -> Result<()> {
        send::forget_attempt(source_tx, chat)
    }

    async fn check(&self) -> Sent<String> {
        self.database.read(|db| db.version())?;
        osascript::check().await?;
        Ok("ackmux can read Messages' database, and may control Messages".to_owned())
    }

    async fn listen(&self, bridge: &Bridge) -> Sent {
        // `doctor` waits for the first contact, so that is reported only after the first check.
        let is_checked = AtomicBool::new(false);
        let after_reading = || {
            if is_checked.load(Ordering::SeqCst) {
                bridge.mark_connected();
            }
        };
        tokio::select! {
            // If the database cannot be read, Messages is not asked anything.
            biased;
            ended = self.follow_database(bridge, after_reading) => Ok(ended?),
            never = check_sending(bridge, &is_checked) => match never {},
        }
    }

    async fn send(
        &self,
        bridge: &Bridge,
        to: &Address,
        text: &[Span],
        _: &[Button],
    ) -> Sent<String> {
        self.post(bridge, to, text).await
    }

    async fn download(&self, file: &Attachment) -> Sent<Download> {
        let path = self.database.read(|db| db.attachment_path(&file.handle))?;
        let path = path.map(|path| self.home.resolve_path(&path)).filter(|path| path.exists());
        let missing = || ErrorKind::Service.because("Messages has not downloaded the file");
        Ok(Download::File(path.ok_or_else(missing)?))
    }
}
