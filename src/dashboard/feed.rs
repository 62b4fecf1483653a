//! Fetches updates for the dashboard. The daemon holds each request until something changes.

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
/// The pause that batches updates. One delivery makes several events, and a spinner draws many
/// frames.
const BATCH_DELAY: Duration = Duration::from_millis(60);
const RETRY_DELAY: Duration = Duration::from_secs(1);

pub enum Update {
    All { sessions: Vec<SessionInfo>, jobs: Vec<Job>, messages: Vec<RecentMessage> },
    Screen(SessionId, String),
    Error(String),
}

type Selection = watch::Receiver<Option<SessionId>>;

/// Sends updates for the lists and for the selected session's screen. Never returns.
pub async fn run(
    client: &Client,
    socket: &Path,
    selection: Selection,
    updates: mpsc::UnboundedSender<Update>,
) {
    let publish = |update: Update| drop(updates.send(update));
    let (mut for_lists, mut for_screen) = (selection.clone(), selection);
    let lists = async {
        loop {
            let Err(error) = follow_events(client, socket, &mut for_lists, &publish).await;
            publish(Update::Error(error.message));
            tokio::time::sleep(RETRY_DELAY).await;
        }
    };
    let screen = async {
        loop {
            let session = *for_screen.borrow_and_update();
            tokio::select! {
                () = follow_screen(client, session, &publish) => {}
                _ = for_screen.changed() => {}
            }
        }
    };
    tokio::join!(lists, screen);
}

async fn follow_events(
    client: &Client,
    socket: &Path,
    selection: &mut Selection,
    publish: &impl Fn(Update),
) -> Result<std::convert::Infallible> {
    let events = async |filter, hold| {
        client.call(&ListEvents { target: None, filter, discover: true, hold }).await
    };
    loop {
        // Take the event cursor before the lists, so that no event is missed between the lists and
        // the wait.
        let mut next =
            events(EventFilter { limit: Some(0), ..EventFilter::default() }, Duration::ZERO)
                .await?
                .next;
        let mut sessions: Vec<_> =
            client.call(&ListSessions { socket: socket.to_owned(), all: false }).await?;
        sessions.extend(client.call(&ShowFleet { fresh: false }).await?.sessions);
        let session = *selection.borrow_and_update();
        let messages = match session {
            Some(session) => client.call(&ListRecent(session)).await?,
            None => Vec::new(),
        };
        publish(Update::All { sessions, jobs: client.call(&ListJobs(20)).await?, messages });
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
                tokio::time::sleep(BATCH_DELAY).await;
            }
            _ = selection.changed() => {}
        }
    }
}

async fn follow_screen(client: &Client, session: Option<SessionId>, publish: &impl Fn(Update)) {
    let (Some(session), mut known) = (session, String::new()) else {
        return std::future::pending().await;
    };
    loop {
        match client.call(&WatchScreen { session, known: known.clone() }).await {
            Ok(ScreenUpdate { digest, capture }) => {
                known = digest;
                publish(Update::Screen(session, capture));
                tokio::time::sleep(BATCH_DELAY).await;
            }
            // `follow_events` reports the error.
            Err(_) => tokio::time::sleep(RETRY_DELAY).await,
        }
    }
}
