//! A Telegram and a Slack on loopback, and a Messages app with its database. All have one kind of
//! room, so that one test serves them all.
//!
//! Each refuses what its service would, and the test fails for that when the fake is dropped.

pub mod chat_db;
pub mod imessage;
mod room;
mod slack;
mod telegram;
pub mod typedstream;

use std::os::unix::fs::symlink;
use std::sync::{Arc, Mutex, MutexGuard};

use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{Html, IntoResponse, Response};

pub use room::{ME, News, Post, Room, STRANGER, TOKEN};

use crate::rig::{Rig, built, until, until_some};

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Telegram,
    Slack,
    Imessage,
}

#[derive(Clone)]
struct Shared(Arc<Mutex<Room>>);

impl Shared {
    fn lock(&self) -> MutexGuard<'_, Room> {
        self.0.lock().unwrap_or_else(|poisoned| poisoned.into_inner())
    }
}

/// Answers in the service's place while `Room::html` is set.
async fn proxy(State(shared): State<Shared>, request: Request, next: Next) -> Response {
    let status = {
        let room = shared.lock();
        room.outage.filter(|_| room.html)
    };
    match status {
        Some(status) => {
            (StatusCode::from_u16(status).unwrap(), Html("<html>Blocked</html>")).into_response()
        }
        None => next.run(request).await,
    }
}

pub struct Chat {
    pub kind: Kind,
    pub url: String,
    room: Shared,
    messages: Option<imessage::App>,
    _runtime: tokio::runtime::Runtime,
}

impl Chat {
    pub fn start(kind: Kind) -> Self {
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(1)
            .enable_all()
            .build()
            .unwrap();
        let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let room = Shared(Arc::new(Mutex::new(Room::new(url.clone()))));
        let router = match kind {
            Kind::Telegram => telegram::router(),
            Kind::Slack => slack::router(),
            Kind::Imessage => axum::Router::new(),
        };
        let messages =
            (kind == Kind::Imessage).then(|| imessage::App::start(&runtime, room.clone()));
        let router = router.layer(from_fn_with_state(room.clone(), proxy));
        let listener =
            axum::serve::ListenerExt::tap_io(listener, |stream| stream.set_nodelay(true).unwrap());
        runtime.spawn(axum::serve(listener, router.with_state(room.clone())).into_future());
        Self { kind, url, room, messages, _runtime: runtime }
    }

    pub fn room(&self) -> MutexGuard<'_, Room> {
        self.room.lock()
    }

    /// The Messages app, after it has written what was said so far. Do not call this while holding
    /// the room.
    pub fn messages(&self) -> MutexGuard<'_, imessage::Messages> {
        let mut messages = self.messages.as_ref().expect("the chat is iMessage").lock();
        messages.receive(&mut self.room());
        messages
    }

    pub fn name(&self) -> &'static str {
        match self.kind {
            Kind::Telegram => "telegram",
            Kind::Slack => "slack",
            Kind::Imessage => "imessage",
        }
    }

    /// A user's id, as the settings have it.
    pub fn user(&self, user: u64) -> String {
        match self.kind {
            Kind::Telegram => user.to_string(),
            Kind::Slack => format!("U{user}"),
            Kind::Imessage => imessage::handle(user),
        }
    }

    /// The flags of `setup` that name this fake and files with its tokens. For iMessage, this also
    /// gives the rig its `~/Library/Messages` and its `osascript`.
    pub fn flags(&self, rig: &Rig) -> Vec<String> {
        if self.kind == Kind::Imessage {
            if std::fs::create_dir(rig.path("Library")).is_ok() {
                symlink(self.messages().folder(), rig.path("Library/Messages")).unwrap();
                symlink(built("stand-in-osascript"), rig.path("bin/osascript")).unwrap();
            }
            return vec![format!("--database={}", rig.path("Library/Messages/chat.db").display())];
        }
        let files: &[_] = if self.kind == Kind::Telegram {
            &[("token", "")]
        } else {
            &[("app-token", "xapp-"), ("bot-token", "xoxb-")]
        };
        let flag = |(name, prefix): &(&str, &str)| {
            std::fs::write(rig.path(name), format!("{prefix}{TOKEN}\r\n")).unwrap();
            format!("--{name}-file={}", rig.path(name).display())
        };
        files.iter().map(flag).chain([format!("--api-url={}", self.url)]).collect()
    }

    /// Sets the bridge up as a user would, and waits until it listens.
    pub fn connect(&self, rig: &Rig) {
        self.connect_as(rig, &self.user(ME));
    }

    pub fn connect_as(&self, rig: &Rig, me: &str) {
        let flags = self.flags(rig);
        rig.json(
            0,
            &[
                &[self.name(), "setup", "--user", me][..],
                &flags.iter().map(String::as_str).collect::<Vec<_>>(),
            ]
            .concat(),
        );
        until("the bridge to listen", || rig.run(&["doctor"]).stdout.contains("last contact"));
    }

    /// As the allowed user, in the private chat. A leading `/` is spelt as this service needs it.
    pub fn say(&self, text: &str) -> usize {
        self.say_in(None, text)
    }

    pub fn say_in(&self, thread: Option<usize>, text: &str) -> usize {
        let text = text
            .strip_prefix('/')
            .filter(|_| self.kind == Kind::Slack)
            .map_or(text.to_owned(), |rest| format!("!{rest}"));
        self.room().say(Post { from: Some(ME), thread, text, ..Post::default() })
    }

    /// As the allowed user, with fields that only this service has.
    pub fn say_with(&self, text: &str, fields: serde_json::Value) -> usize {
        let fields = Some(fields);
        self.room().say(Post { from: Some(ME), text: text.into(), fields, ..Post::default() })
    }

    /// What the bot has posted that holds `words`.
    pub fn posted(&self, words: &str) -> Vec<Post> {
        self.room()
            .posts
            .iter()
            .filter(|post| post.from.is_none() && post.text.contains(words))
            .cloned()
            .collect()
    }

    #[track_caller]
    pub fn await_post(&self, words: &str) -> Post {
        until_some(&format!("{words:?} in the chat"), || self.posted(words).pop())
    }

    pub fn reactions(&self, id: usize) -> usize {
        self.room().posts[id].reactions.len()
    }

    /// Whether the chat shows that the agent has received a message. In iMessage, a receipt in
    /// words shows that, or else the answer of a stand-in.
    pub fn shows_delivered(&self, id: usize) -> bool {
        let is_proof = |post: &Post| {
            post.reply_to == Some(id)
                && (post.text.starts_with('✓') || post.text.starts_with("heard: "))
        };
        match self.kind {
            Kind::Imessage => self.posted("").iter().any(is_proof),
            Kind::Telegram | Kind::Slack => self.reactions(id) == 2,
        }
    }

    #[track_caller]
    pub fn await_delivered(&self, id: usize) {
        until(&format!("the receipt for {id}"), || self.shows_delivered(id));
    }

    #[track_caller]
    pub fn await_reactions(&self, id: usize, count: usize) {
        until(&format!("reaction {count} on {id}"), || self.reactions(id) >= count);
    }
}

impl Drop for Chat {
    fn drop(&mut self) {
        let room = self.room();
        if std::thread::panicking() {
            room.posts.iter().for_each(|post| {
                eprintln!(
                    "--- {} {:?} {:?}: {:.300}",
                    post.id, post.from, post.reactions, post.text
                )
            });
            eprintln!("--- refused: {:?}", room.refused);
        } else {
            assert_eq!(room.refused, [""; 0]);
        }
    }
}
