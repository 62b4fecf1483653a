//! Posting a message. `osascript` can succeed although nothing is sent, and can fail although the
//! message is sent. So a post counts as sent only when its row is in the database, and each try is
//! stored first, so that a later try can find the row of an earlier one.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::database::{Chat, Date, Row};
use super::{Imessage, osascript};
use crate::chat::markup::Span;
use crate::chat::{Address, Bridge, Retry, SendError, Sent};
use crate::hooks;
use crate::model::text::one_line;
use crate::model::{Error, ErrorKind, Result, digest};
use crate::store::SourceTx;

/// The start of each post. In a chat with oneself, nothing else shows who has written a message.
pub const POST_PREFIX: &str = "[ackmux]";
const QUOTED_CHARACTERS: usize = 40;
const ROW_POLL: Duration = Duration::from_millis(20);
/// Messages may round a row's date, and for a copy it uses the clock of Apple's server.
const CLOCK_SLACK: Duration = Duration::from_mins(1);
/// After this many tries that left no row, the post is given up. The tries may have been sent
/// after all, in rows that ackmux cannot read.
const MAX_TRIES_WITHOUT_ROW: u32 = 3;
/// Each failed try leaves a failed message in the chat. So after this many, a post is retried only
/// every `SLOW_RETRY`.
const QUICK_TRIES: u32 = 3;
const SLOW_RETRY: Duration = Duration::from_mins(5);
/// How long later posts wait for one that Messages has only queued, in case Messages then fails to send it.
const LONGEST_IN_QUEUE: Duration = Duration::from_mins(10);

/// The tries so far for the post that is next in a chat.
#[derive(Serialize, Deserialize)]
struct Attempt {
    text: String,
    first_try: Date,
    /// When Messages was last asked, unless it has certainly refused.
    last_try: Option<Date>,
    /// The GUIDs of the rows to ignore in the search for this post: earlier posts with the same text, and
    /// failed tries.
    other_rows: Vec<String>,
    failed_tries: u32,
    tries_without_row: u32,
}

fn attempt_key(chat: &str) -> String {
    format!("attempt:{chat}")
}

pub fn forget_attempt(source_tx: &SourceTx, chat: &str) -> Result<()> {
    source_tx.delete_state(&attempt_key(chat))
}

/// A text without what Messages may rewrite: white space, quotation marks and the selectors of
/// emoji.
fn comparable(text: &str) -> String {
    let is_kept = |c: &char| !c.is_whitespace() && !"'\"‘’“”\u{200d}\u{fe0e}\u{fe0f}".contains(*c);
    text.chars().filter(is_kept).collect()
}

/// The key under which the inbox remembers a post, to know the post when it comes back.
pub fn echo_key(text: &str) -> String {
    format!("post/{}", digest(comparable(text), 16))
}

/// Messages has no markup that AppleScript can set, so code keeps its backticks, and a link is
/// written out.
fn render(spans: &[Span]) -> String {
    let render_span = |Span { text, style }: &Span| match &style.link {
        Some(url) if url.trim_end_matches('/') != text.trim_end_matches('/') => {
            format!("{text} ({url})")
        }
        _ if style.code => format!("`{text}`"),
        _ => text.clone(),
    };
    spans.iter().map(render_span).collect()
}

/// Whether Messages has sent a post's row, or has failed to.
fn has_ended(row: &Row) -> bool {
    row.is_sent || row.error != 0 || !row.is_from_me
}

impl Imessage {
    /// AppleScript cannot reply to a message, so a reply quotes the message's first words.
    fn compose(&self, to: &Address, spans: &[Span]) -> Result<String> {
        let original = match &to.reply_to {
            Some(id) => self.database.read(|db| db.row_with_message_id(id))?,
            None => None,
        };
        let quote = original.map(|row| one_line(&row.text(), QUOTED_CHARACTERS));
        Ok(match quote.filter(|quote| !quote.is_empty()) {
            Some(quote) => format!("{POST_PREFIX} Re “{quote}”:\n{}", render(spans)),
            None => format!("{POST_PREFIX} {}", render(spans)),
        })
    }

    pub(super) async fn post(&self, bridge: &Bridge, to: &Address, spans: &[Span]) -> Sent<String> {
        let chat = &to.chat_ref.chat;
        let save = |attempt: &Attempt| {
            bridge.source_tx(|source_tx| {
                source_tx.receive(&echo_key(&attempt.text), None::<&()>)?;
                source_tx.save_state(&attempt_key(chat), attempt)
            })
        };
        let earlier = bridge.source_tx(|source_tx| source_tx.saved_state(&attempt_key(chat)))?;
        let mut attempt = match earlier {
            Some(attempt) => attempt,
            None => self.new_attempt(chat, self.compose(to, spans)?)?,
        };
        let (mut row, mut no_answer) = (self.await_row(chat, &attempt).await?, None);
        if row.is_none() {
            attempt.last_try = Some(Date::now());
            save(&attempt)?;
            let asked = osascript::send(chat, &attempt.text).await;
            hooks::at("after_osascript").await;
            match asked {
                Err(error) if error.kind != ErrorKind::Unconfirmed => {
                    save(&Attempt { last_try: None, ..attempt })?;
                    return Err(error.into());
                }
                asked => no_answer = asked.err(),
            }
            attempt.last_try = Some(Date::now());
            row = self.await_row(chat, &attempt).await?;
        }
        let failure = match row {
            Some(row) if !has_ended(&row) && row.date.distance(Date::now()) < LONGEST_IN_QUEUE => {
                let why = "Messages has a post in its queue, and has not sent it yet";
                ErrorKind::Unconfirmed.because(why).hint("check that the Mac is online").into()
            }
            Some(row) if row.error == 0 => return Ok(row.message_id()),
            Some(row) => attempt.count_failed_row(row),
            None if let Some(error) = no_answer => attempt.count_failure(error),
            None => attempt.count_missing_row(),
        };
        save(&Attempt { last_try: None, ..attempt })?;
        Err(failure)
    }

    fn new_attempt(&self, chat: &str, text: String) -> Result<Attempt> {
        let mut attempt = Attempt {
            text,
            first_try: Date::now(),
            last_try: None,
            other_rows: Vec::new(),
            failed_tries: 0,
            tries_without_row: 0,
        };
        attempt.other_rows =
            self.rows_of(chat, &attempt)?.into_iter().map(|row| row.guid).collect();
        Ok(attempt)
    }

    /// The rows in the chat that have the post's text. In a chat with oneself, the text may be only
    /// in the copy that the account has received, under any of the account's handles.
    fn rows_of(&self, chat: &str, attempt: &Attempt) -> Result<Vec<Row>> {
        let text = comparable(&attempt.text);
        self.database.read(|db| {
            let mut rows = db.rows_since(attempt.first_try.minus(CLOCK_SLACK))?;
            rows.retain(|row| {
                !attempt.other_rows.contains(&row.guid) && comparable(&row.text()) == text
            });
            let own = if rows.is_empty() { Default::default() } else { db.own_handles()? };
            rows.retain(|row| match &row.chat {
                Chat::Direct(other) if own.contains(chat) => own.contains(other),
                Chat::Direct(other) => row.is_from_me && other == chat,
                Chat::NotJoined | Chat::Group => false,
            });
            Ok(rows)
        })
    }

    /// Waits until a row shows that the post was sent or has failed, for up to `timeout` after the
    /// last try. A row that shows neither by then is returned too: Messages has that message in its
    /// own queue, so another try would double it.
    async fn await_row(&self, chat: &str, attempt: &Attempt) -> Result<Option<Row>> {
        loop {
            let rows = self.rows_of(chat, attempt)?;
            let best = rows.into_iter().min_by_key(|row| (row.error != 0, !row.is_sent));
            let waited = attempt.last_try.map(|asked| asked.distance(Date::now()));
            if best.as_ref().is_some_and(has_ended)
                || waited.is_none_or(|time| time >= self.timeout)
            {
                return Ok(best);
            }
            tokio::time::sleep(ROW_POLL).await;
        }
    }
}

impl Attempt {
    fn count_failed_row(&mut self, row: Row) -> SendError {
        self.other_rows.push(row.guid);
        let error = ErrorKind::Service
            .because(format!("Messages could not send a post (its error {})", row.error))
            .hint("check that the Mac is online, and that the recipient has iMessage");
        self.count_failure(error)
    }

    fn count_failure(&mut self, error: Error) -> SendError {
        self.failed_tries += 1;
        let is_quick = self.failed_tries < QUICK_TRIES;
        SendError { error, retry: if is_quick { Retry::Soon } else { Retry::After(SLOW_RETRY) } }
    }

    fn count_missing_row(&mut self) -> SendError {
        self.tries_without_row += 1;
        let error = ErrorKind::Unconfirmed
            .because("Messages took a post, but its database does not show the post as sent");
        let is_last = self.tries_without_row >= MAX_TRIES_WITHOUT_ROW;
        SendError { error, retry: if is_last { Retry::Never } else { Retry::Soon } }
    }
}
