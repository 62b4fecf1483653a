//! The Messages app. It writes what is said in the room to its database, and runs the scripts that
//! `stand-in-osascript` passes on. It understands only the sentences that it needs to.

use std::collections::VecDeque;
use std::path::PathBuf;
use std::sync::{Arc, LazyLock, Mutex, MutexGuard};
use std::time::Duration;

use regex::Regex;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::UnixListener;

use super::Shared;
use super::chat_db::{ChatDb, MAC, MAC_NUMBER, Row};
use super::room::{ME, News, Post, Room};

/// Where `stand-in-osascript` finds the app, under `$HOME`.
pub const SOCKET: &str = "Library/Messages/apple-events";
const TIMED_OUT: &str =
    "0:1: execution error: Messages got an error: AppleEvent timed out. (-1712)";

#[derive(Serialize, Deserialize)]
pub struct Script {
    pub source: String,
    pub arguments: Vec<String>,
}

/// What goes wrong with one request to send.
#[derive(Clone, Copy, PartialEq)]
pub enum SendFault {
    /// The script succeeds, and leaves only a row with no text and no chat.
    EmptyRow,
    /// The script succeeds, and the row says that the message was not delivered.
    NotDelivered,
    /// Nothing is sent, and the script ends with a timeout, as while macOS asks for a permission.
    NoAnswer,
    /// The message is sent, but the script ends with a timeout.
    ScriptTimesOut,
    /// The message is sent, but its row is never marked as sent.
    StaysQueued,
}

pub struct Messages {
    pub db: ChatDb,
    /// The faults of the next sends.
    pub faults: VecDeque<SendFault>,
    pub automation_denied: bool,
    /// The recipient of each request to send.
    pub recipients: Vec<String>,
    folder: tempfile::TempDir,
}

#[derive(Clone)]
pub(super) struct App(Arc<Mutex<Messages>>);

pub fn handle(user: u64) -> String {
    if user == ME { format!("+1{user}") } else { format!("user{user}@example.com") }
}

pub fn guid(post: usize) -> String {
    format!("{post:08}-0000-4000-8000-000000000000")
}

impl App {
    pub fn start(runtime: &tokio::runtime::Runtime, room: Shared) -> Self {
        let folder = tempfile::Builder::new().prefix("messages-").tempdir_in("/tmp").unwrap();
        let socket = folder.path().join(SOCKET.rsplit('/').next().unwrap());
        let listener = runtime.block_on(async { UnixListener::bind(socket) }).unwrap();
        let (db, faults) = (ChatDb::create(folder.path()), VecDeque::new());
        let messages =
            Messages { db, faults, automation_denied: false, recipients: Vec::new(), folder };
        let app = Self(Arc::new(Mutex::new(messages)));
        runtime.spawn(app.clone().serve(listener, room));
        app
    }

    pub fn lock(&self) -> MutexGuard<'_, Messages> {
        self.0.lock().unwrap_or_else(|poisoned| poisoned.into_inner())
    }

    async fn serve(self, listener: UnixListener, room: Shared) {
        loop {
            let accepted = tokio::time::timeout(Duration::from_millis(2), listener.accept()).await;
            self.lock().receive(&mut room.lock());
            let Ok(Ok((mut stream, _))) = accepted else { continue };
            let mut request = Vec::new();
            let _ = stream.read_to_end(&mut request).await;
            // A kill may have ended the request half way.
            let Ok(script) = serde_json::from_slice(&request) else { continue };
            let error = self.lock().run(&mut room.lock(), &script).err();
            let _ = stream.write_all(error.unwrap_or_default().as_bytes()).await;
        }
    }
}

impl Messages {
    pub fn folder(&self) -> PathBuf {
        self.folder.path().to_owned()
    }

    pub(super) fn receive(&mut self, room: &mut Room) {
        while let Some((_, news)) = room.news.pop_front() {
            let id = match news {
                News::Post(id) => id,
                News::Press { from, data, .. } => {
                    room.add(Post { from: Some(from), text: data, ..Post::default() })
                }
                News::Edit { post, .. } => {
                    self.db.edit(&guid(post), Some(&room.posts[post].text));
                    continue;
                }
                News::Raw(_) => panic!("Messages has no events"),
            };
            self.write_post(room, id);
        }
    }

    /// Writes the row of a post, which the bot or a user may have made.
    pub fn write_post(&self, room: &Room, id: usize) {
        let post = &room.posts[id];
        self.db.write(&Row {
            guid: guid(id),
            handle: handle(post.from.unwrap_or(ME)),
            is_from_me: post.from.is_none(),
            in_group: room.group && post.from.is_some(),
            text: Some(if post.from.is_some() { post.text.clone() } else { post.markup.clone() }),
            at: Some(post.at),
            file: post.file.clone(),
            ..Row::default()
        });
    }

    fn run(&mut self, room: &mut Room, script: &Script) -> Result<(), &'static str> {
        static SEND: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"(?m)^send (\w+) to participant (\w+) of theAccount$").unwrap()
        });
        let Script { source, arguments } = script;
        if self.automation_denied {
            return Err(
                "0:1: execution error: Not authorized to send Apple events to Messages. (-1743)",
            );
        }
        // Only the application's name may be a string in the script, so no user's text is.
        if !source.contains("account whose service type = iMessage")
            || source.replace("application \"Messages\"", "").contains('"')
        {
            room.refuse("the script names no iMessage account, or has a text in it");
        }
        let Some(send) = SEND.captures(source) else { return Ok(()) };
        let argument = |variable: &str| {
            let is_it =
                |at: &usize| source.contains(&format!("set {variable} to item {} of argv", at + 1));
            (0..arguments.len()).find(is_it).map(|at| arguments[at].as_str())
        };
        let (text, recipient) = argument(&send[1])
            .zip(argument(&send[2]))
            .ok_or("0:1: execution error: Can’t get item 2 of {}. (-1728)")?;
        self.send(room, recipient, text)
    }

    fn send(&mut self, room: &mut Room, recipient: &str, text: &str) -> Result<(), &'static str> {
        self.recipients.push(recipient.to_owned());
        let fault = self.faults.pop_front();
        let (handle, text) = (recipient.to_owned(), Some(text.to_owned()));
        let mut row = Row { handle, is_from_me: true, text, ..Row::default() };
        match fault {
            Some(SendFault::EmptyRow) => {
                self.db.insert(&Row { text: None, set: "service = 'SMS'", ..row });
                return Ok(());
            }
            Some(SendFault::NotDelivered) => {
                self.db.write(&Row { set: "is_sent = 0, error = 22", ..row });
                return Ok(());
            }
            Some(SendFault::NoAnswer) => return Err(TIMED_OUT),
            Some(SendFault::StaysQueued) => row.set = "is_sent = 0",
            Some(SendFault::ScriptTimesOut) | None => {}
        }
        let id = room.add(as_read(room, row.text.as_deref().unwrap()));
        (row.guid, row.at) = (guid(id), Some(room.posts[id].at));
        self.db.write(&row);
        if [MAC, MAC_NUMBER].contains(&recipient) {
            self.db.write(&Row { guid: String::new(), is_from_me: false, ..row });
        }
        match fault {
            Some(SendFault::ScriptTimesOut) => Err(TIMED_OUT),
            _ => Ok(()),
        }
    }
}

/// A post as a person reads it: its words, the message that it quotes, and the numbers that it
/// offers in place of buttons.
fn as_read(room: &Room, sent: &str) -> Post {
    static START: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\A\[ackmux\] (?:Re “(.*?)…?”:\n)?").unwrap());
    static OPTION: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(?m)^(\d+)\. .*").unwrap());
    let start = START.captures(sent).expect("a post is signed");
    let text = &sent[start[0].len()..];
    let reply_to = start.get(1).and_then(|quote| {
        let words = |post: &Post| post.text.split_whitespace().collect::<Vec<_>>().join(" ");
        room.posts
            .iter()
            .rposition(|post| post.from.is_some() && words(post).starts_with(quote.as_str()))
    });
    let options = OPTION.captures_iter(text).filter(|_| text.contains("Reply with"));
    let buttons = options.map(|option| (option[0].to_owned(), option[1].to_owned())).collect();
    Post { text: text.to_owned(), markup: sent.to_owned(), reply_to, buttons, ..Post::default() }
}
