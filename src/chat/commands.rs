//! The commands that a user can give in a chat, such as `/list` and `/use`.

use std::time::Duration;

use jiff::Timestamp;

use super::binding::Binding;
use super::inbox::{InboxItem, Stage};
use super::markup::{Span, block, plain};
use super::outbox::queue_text;
use super::{Address, Bridge, ChatProvider};
use crate::api::{
    Caller, Explain, Interrupt, ListEverywhere, Read, Resume, SessionInfo, Spawn, Spawned, Stop,
};
use crate::config::canonical_socket;
use crate::hooks;
use crate::model::{
    ErrorKind, EventKind, EventOutcome, OutcomeWord, Result, SpawnRequest, StartOptions, digest,
};
use crate::service::{Call, Handle};
use crate::store::NewEvent;

/// A command that presses keys is refused if it is older than this. After an outage, it would hit a
/// later turn than the one that the user meant.
const STALE: Duration = Duration::from_mins(5);

#[derive(Debug, Clone, Copy, PartialEq, strum::Display, strum::EnumString)]
#[strum(serialize_all = "snake_case", ascii_case_insensitive)]
pub enum Verb {
    Use,
    List,
    New,
    Screen,
    Answer,
    Interrupt,
    Stop,
    Resume,
    #[strum(serialize = "start", to_string = "help")]
    Help,
}

impl OutcomeWord for Verb {}

/// Returns the command in a text, and the words after it. Any other text is a message for the
/// agent, even if it begins with a slash.
pub fn parse<S: ChatProvider>(text: &str) -> Option<(Verb, &str)> {
    let text = text.trim().strip_prefix([S::PREFIX, '/'])?;
    let (word, rest) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
    Some((word.parse().ok()?, rest.trim()))
}

fn help<S: ChatProvider>() -> String {
    let receipts = if S::TEXT_ONLY {
        "Its answer, or a line with ✓, means that the agent has received your message."
    } else {
        "The first reaction to your message means that ackmux has stored it. The second means that the agent has received it."
    };
    let rows = [
        "list: the sessions",
        "use NAME: send messages from this chat, topic or thread to that session",
        "new NAME [FOLDER [AGENT]]: start an agent, and bind to it",
        "screen: show the agent's screen",
        "answer TEXT: for a dialog that takes free text",
        "interrupt: end its turn",
        "stop: end the agent",
        "resume: start it again",
        "help",
    ];
    let rows: Vec<_> = rows.iter().map(|row| format!("{}{row}", S::PREFIX)).collect();
    format!("Any other message goes to the bound agent. {receipts}\n\n{}", rows.join("\n"))
}

impl Bridge {
    /// Runs an operation for the user who has written `item`.
    pub(super) async fn call<O: Handle>(&self, item: &InboxItem, op: O) -> Result<O::Reply> {
        let caller = Caller::Chat { service: self.service, user: item.incoming.user.id.clone() };
        self.operations.call(&Call::new(caller), op).await
    }

    /// Runs a command, and answers in the chat with its result.
    pub(super) async fn run_command<S: ChatProvider>(
        &self,
        item: &InboxItem,
        (verb, rest): (Verb, &str),
    ) -> Result<()> {
        let result = self.carry_out_command::<S>(item, verb, rest).await;
        hooks::at("obeyed").await;
        let (outcome, text) = match result {
            Ok(text) => (EventOutcome::Done, text),
            Err(error) if error.kind == ErrorKind::Unconfirmed => (
                EventOutcome::Unconfirmed,
                vec![plain(&format!("It may not have been done: {error}."))],
            ),
            Err(error) => (
                EventOutcome::Refused,
                [plain(&format!("Not done: {error}.\n"))]
                    .into_iter()
                    .chain(error.screen.as_deref().map(block))
                    .collect(),
            ),
        };
        self.source_tx(|source_tx| {
            let why = format!("requested by {}", item.incoming.user.id);
            source_tx.log(
                &self.service.to_string(),
                &NewEvent::action(EventKind::ChatCommand, verb, outcome, why),
            )?;
            queue_text::<S>(source_tx, &Address { reply_to: None, ..item.address() }, &text)?;
            item.close(source_tx)
        })
    }

    /// Records that this command is about to press keys, so that a crash cannot run it twice.
    pub(super) fn record_key_press(&self, item: &InboxItem) -> Result<()> {
        if Timestamp::now().duration_since(item.incoming.at) > STALE.try_into().unwrap_or_default()
        {
            return Err(ErrorKind::Refused.because(
                "it was sent over five minutes ago; send the command again if you still want it",
            ));
        }
        self.source_tx(|source_tx| {
            InboxItem { stage: Stage::Acting, ..item.clone() }.store(source_tx)
        })
    }

    async fn carry_out_command<S: ChatProvider>(
        &self,
        item: &InboxItem,
        verb: Verb,
        rest: &str,
    ) -> Result<Vec<Span>> {
        let prefix = S::PREFIX;
        let usage =
            |what: &str| Err(ErrorKind::Usage.because(format!("write it as {prefix}{verb}{what}")));
        let words = match verb {
            Verb::Help => help::<S>(),
            Verb::List => self.list::<S>(item).await?,
            Verb::Use | Verb::New if rest.is_empty() => return usage(" NAME"),
            Verb::Use => self.bind(item, &self.find::<S>(item, rest).await?)?,
            Verb::New => {
                let spawned = self.spawn(item, rest).await?;
                let bound = self.bind(item, &spawned.session)?;
                let earlier =
                    spawned.previous_conversation.map(|earlier| format!("\nNote: {earlier}."));
                bound + &earlier.unwrap_or_default()
            }
            Verb::Answer if rest.is_empty() => return usage(" TEXT"),
            Verb::Answer => self.answer_in_words(item, &self.bound::<S>(item).await?, rest).await?,
            // "/stop web" must not stop the bound session, which may be another one.
            _ if !rest.is_empty() => {
                return usage(", with nothing after it; it acts on the bound session");
            }
            Verb::Resume => {
                let Binding { session, name, .. } = self.bound::<S>(item).await?;
                let start = StartOptions::default();
                self.call(item, Resume { target: session.into(), fresh: false, start }).await?;
                format!("{name} is running.")
            }
            Verb::Stop => {
                let Binding { session, name, .. } = self.bound::<S>(item).await?;
                self.record_key_press(item)?;
                self.call(item, Stop { target: session.into(), dismiss_dialog: false }).await?;
                let again = self
                    .operations
                    .context
                    .store
                    .is_named(session)?
                    .then(|| format!(" {prefix}resume starts it again."));
                format!("{name} has been stopped.{}", again.unwrap_or_default())
            }
            Verb::Screen | Verb::Interrupt => {
                let Binding { session, name, .. } = self.bound::<S>(item).await?;
                if self.operations.watcher.get(session).is_none() {
                    return Err(ErrorKind::NoAgent
                        .because(format!("{name} is not running; {prefix}resume starts it")));
                } else if verb == Verb::Screen {
                    let state = self.call(item, Explain(session.into())).await?.session.state;
                    let screen =
                        self.call(item, Read { target: session.into(), screen: true }).await?.text;
                    return Ok(vec![
                        plain(&format!("{name} is {state}.\n")),
                        block(&fit_for_phone(&screen)),
                    ]);
                }
                self.record_key_press(item)?;
                match self.call(item, Interrupt(session.into())).await?.interrupted {
                    true => format!("The turn of {name} has been interrupted."),
                    false => format!("{name} has no turn running."),
                }
            }
        };
        Ok(vec![plain(&words)])
    }

    fn bind(&self, item: &InboxItem, row: &SessionInfo) -> Result<String> {
        self.source_tx(|source_tx| Binding::new(&item.incoming.chat_ref, row).store(source_tx))?;
        Ok(format!("Messages here now go to {} ({}, {}).", row.shown_name(), row.agent, row.state))
    }

    async fn list<S: ChatProvider>(&self, item: &InboxItem) -> Result<String> {
        let bound = self
            .source_tx(|source_tx| Binding::of::<S>(source_tx, &item.incoming.chat_ref))?
            .map(|binding| binding.session);
        let row = |row: &SessionInfo| {
            let queued =
                if row.queued > 0 { format!(", {} queued", row.queued) } else { String::new() };
            format!(
                "{}: {}, {}{queued}{}",
                row.shown_name(),
                row.agent,
                row.state,
                if bound == Some(row.id) { " (bound here)" } else { "" }
            )
        };
        let rows: Vec<_> =
            self.call(item, ListEverywhere { name: None }).await?.iter().map(row).collect();
        Ok(if rows.is_empty() {
            format!("No agent is running. {}new NAME starts one.", S::PREFIX)
        } else {
            rows.join("\n")
        })
    }

    async fn spawn(&self, item: &InboxItem, words: &str) -> Result<Spawned> {
        let (settings, home, mut words) =
            (self.settings(), &self.operations.home, words.split_whitespace());
        let (name, wanted) = (words.next().unwrap_or_default(), words.next());
        let folders: Vec<_> =
            settings.folders.iter().map(|folder| home.resolve_path(folder)).collect();
        let short = |folder: &std::path::PathBuf| {
            folder.file_name().unwrap_or_default().to_string_lossy().into_owned()
        };
        let folder = folders
            .iter()
            .find(|folder| wanted.is_none_or(|wanted| wanted.eq_ignore_ascii_case(&short(folder))));
        let folder = folder.ok_or_else(|| {
            let names: Vec<_> = folders.iter().map(short).collect();
            ErrorKind::Refused.because(format!(
                "an agent starts only in one of the `folders` under [chat], which are: {}",
                if names.is_empty() { "none".to_owned() } else { names.join(", ") }
            ))
        })?;
        // The token comes from the chat message, so running the command again after a crash spawns
        // nothing new.
        let token = digest(&item.incoming.key, 10).parse()?;
        let socket = settings.socket.as_deref().map_or_else(
            || self.operations.socket.clone(),
            |path| canonical_socket(home.resolve_path(path)),
        );
        let agent = words.next().unwrap_or(&settings.agent).to_owned();
        let order = SpawnRequest {
            start: StartOptions { trust: settings.trust, ..StartOptions::default() },
            ..SpawnRequest::new(token, name.to_owned(), socket, Some(agent), folder.clone())
        };
        self.call(item, Spawn { session: order, prompt: None, caller_pane: None }).await
    }
}

/// Drops repeated empty rows and shortens long rules, so that a wide screen can be read on a phone.
fn fit_for_phone(screen: &str) -> String {
    static PADDING: std::sync::LazyLock<regex::Regex> =
        std::sync::LazyLock::new(|| regex::Regex::new("([ ─━▄▀╌]{20})[ ─━▄▀╌]+").unwrap());
    let mut rows: Vec<_> =
        screen.lines().map(|row| PADDING.replace_all(row.trim_end(), "$1")).collect();
    rows.dedup_by(|row, before| row.is_empty() && before.is_empty());
    rows.join("\n").trim_matches('\n').to_owned()
}
