//! What has been said, and what the bot has yet to hear.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use serde_json::Value;

pub const TOKEN: &str = "1:hunter2";
pub const ME: u64 = 5_000_000_001;
pub const STRANGER: u64 = 666;

#[derive(Debug, Clone, Default)]
pub struct Post {
    pub id: usize,
    /// `None` for the bot.
    pub from: Option<u64>,
    pub at: Timestamp,
    pub thread: Option<usize>,
    pub reply_to: Option<usize>,
    /// As it shows, and as it was sent.
    pub text: String,
    pub markup: String,
    /// Labels and their data.
    pub buttons: Vec<(String, String)>,
    pub reactions: Vec<String>,
    pub file: Option<(String, Vec<u8>)>,
    pub album: bool,
    /// Fields of the service's own, which are merged into the message that the bot gets.
    pub fields: Option<Value>,
}

#[derive(Clone)]
pub enum News {
    Post(usize),
    /// The post's author has changed its text, which was `before`.
    Edit {
        post: usize,
        before: String,
    },
    /// An update of Telegram's or an event of Slack's, exactly as the bot gets it.
    Raw(Value),
    Press {
        from: u64,
        post: usize,
        data: String,
    },
}

#[derive(Default)]
pub struct Room {
    pub url: String,
    /// It is a group or a channel, and no private chat.
    pub group: bool,
    pub posts: Vec<Post>,
    /// What has not been acknowledged, each with a serial number.
    pub news: VecDeque<(u64, News)>,
    pub serial: u64,
    /// Every request fails with this status, and no socket stays open.
    pub outage: Option<u16>,
    /// A proxy in front of the service answers during the outage, with a page of HTML.
    pub html: bool,
    /// The bot's token has been revoked.
    pub revoked: bool,
    /// How many times the bot has polled Telegram. A poll ends when a later one begins.
    pub(super) polls: u64,
    /// How many connections other programs have open to the Slack app.
    pub other_connections: usize,
    /// No file can be fetched.
    pub files_down: bool,
    /// Slack asks for a new connection.
    pub refresh: bool,
    /// The bot's post with this number, counted from here, gets a 429 once.
    pub throttle: Option<usize>,
    /// The least time between two of its posts.
    pub pace: Duration,
    pub typing: usize,
    /// The requests that broke one of the service's rules.
    pub refused: Vec<String>,
    pub(super) upload: Option<(String, Vec<u8>)>,
    not_before: Option<Instant>,
}

impl Room {
    pub(super) fn new(url: String) -> Self {
        // Ids begin at 1.
        Self {
            url,
            posts: vec![Post { from: Some(0), ..Post::default() }],
            serial: 900,
            ..Self::default()
        }
    }

    /// The bot does not hear of it.
    pub fn add(&mut self, post: Post) -> usize {
        let after_last = self.posts[self.posts.len() - 1].at + Duration::from_micros(1);
        let at = if post.at == Timestamp::UNIX_EPOCH {
            Timestamp::now().max(after_last)
        } else {
            post.at
        };
        self.posts.push(Post { id: self.posts.len(), at, ..post });
        self.posts.len() - 1
    }

    pub fn announce(&mut self, news: News) {
        self.serial += 1;
        self.news.push_back((self.serial, news));
    }

    pub fn say(&mut self, post: Post) -> usize {
        let id = self.add(post);
        self.repeat(id);
        id
    }

    pub fn repeat(&mut self, post: usize) {
        self.announce(News::Post(post));
    }

    pub fn edit(&mut self, post: usize, text: &str) {
        let before = std::mem::replace(&mut self.posts[post].text, text.to_owned());
        self.announce(News::Edit { post, before });
    }

    /// `post` may be a copy from before its buttons went.
    pub fn press(&mut self, from: u64, post: &Post, label: &str) {
        let (_, data) = post
            .buttons
            .iter()
            .find(|(known, _)| known.ends_with(label))
            .expect("there is such a button");
        self.announce(News::Press { from, post: post.id, data: data.clone() });
    }

    pub(super) fn refuse(&mut self, why: &str) -> String {
        self.refused.push(why.to_owned());
        why.to_owned()
    }

    /// Whether the bot may post now. If not, it must wait a second.
    pub(super) fn admits(&mut self) -> bool {
        if self.not_before.is_some_and(|time| Instant::now() < time) {
            self.refuse("a post came too soon");
            return false;
        }
        let throttled = self.throttle == Some(1);
        self.throttle = self.throttle.filter(|_| !throttled).map(|left| left - 1);
        self.not_before =
            Some(Instant::now() + if throttled { Duration::from_secs(1) } else { self.pace });
        !throttled
    }
}
