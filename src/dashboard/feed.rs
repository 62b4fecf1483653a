//! What the daemon has to tell. Each request is held by the daemon until something has changed.

use std::path::Path;
use std::time::Duration;

use tokio::sync::{mpsc, watch};

use crate::api::fleet::ShowFleet;
use crate::api::jobs::ListJobs;
use crate::api::{
    Client, ListEvents, ListRecent, ListSessions, RecentMessage, ScreenUpdate, SessionInfo,
    WatchScreen,
};
use crate::model::{EventFilter, Job, Result, SessionId};

const HOLD: Duration = Duration::from_secs(25);
/// One delivery is several events, and a spinner is many frames.
const GATHER: Duration = Duration::from_millis(60);
const AFTER_FAILURE: Duration = Duration::from_secs(1);

pub enum News {
    All { sessions: Vec<SessionInfo>, jobs: Vec<Job>, messages: Vec<RecentMessage> },
    Screen(SessionId, String),
    Trouble(String),
}

type Chosen = watch::Receiver<Option<SessionId>>;

/// It never ends.
pub async fn run(
    client: &Client,
    socket: &Path,
    chosen: Chosen,
    news: mpsc::UnboundedSender<News>,
) {
    let tell = |told: News| drop(news.send(told));
    let (mut for_lists, mut for_screen) = (chosen.clone(), chosen);
    let lists = async {
        loop {
            let Err(error) = follow_events(client, socket, &mut for_lists, &tell).await;
            tell(News::Trouble(error.message));
            tokio::time::sleep(AFTER_FAILURE).await;
        }
    };
    let screen = async {
        loop {
            let session = *for_screen.borrow_and_update();
            tokio::select! {
                () = follow_screen(client, session, &tell) => {}
                _ = for_screen.changed() => {}
            }
        }
    };
    tokio::join!(lists, screen);
}

async fn follow_events(
    client: &Client,
    socket: &Path,
    chosen: &mut Chosen,
    tell: &impl Fn(News),
) -> Result<std::convert::Infallible> {
    let events = async |filter, hold| {
        client.call(&ListEvents { target: None, filter, discover: true, hold }).await
    };
    loop {
        // Taken first, so that nothing happens unseen between the lists and the wait.
        let mut next =
            events(EventFilter { limit: Some(0), ..EventFilter::default() }, Duration::ZERO)
                .await?
                .next;
        let mut sessions: Vec<_> =
            client.call(&ListSessions { socket: socket.to_owned(), all: false }).await?;
        sessions.extend(client.call(&ShowFleet { fresh: false }).await?.sessions);
        let session = *chosen.borrow_and_update();
        let messages = match session {
            Some(session) => client.call(&ListRecent(session)).await?,
            None => Vec::new(),
        };
        tell(News::All { sessions, jobs: client.call(&ListJobs(20)).await?, messages });
        let wait = async {
            loop {
                match events(next, HOLD).await {
                    Ok(page) if page.events.is_empty() => next = page.next,
                    other => break other,
                }
            }
        };
        tokio::select! {
            page = wait => {
                page?;
                tokio::time::sleep(GATHER).await;
            }
            _ = chosen.changed() => {}
        }
    }
}

async fn follow_screen(client: &Client, session: Option<SessionId>, tell: &impl Fn(News)) {
    let (Some(session), mut known) = (session, String::new()) else {
        return std::future::pending().await;
    };
    loop {
        match client.call(&WatchScreen { session, known: known.clone() }).await {
            Ok(ScreenUpdate { digest, capture }) => {
                known = digest;
                tell(News::Screen(session, capture));
                tokio::time::sleep(GATHER).await;
            }
            // The lists say what is wrong.
            Err(_) => tokio::time::sleep(AFTER_FAILURE).await,
        }
    }
}
