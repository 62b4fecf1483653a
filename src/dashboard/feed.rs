//! Fetches updates for the dashboard. The daemon holds each request until something changes.

use std::convert::Infallible;
use std::path::Path;
use std::time::Duration;

use tokio::sync::{mpsc, watch};

use super::actions::LOG_PAGE;
use super::detail::{Content, Shown, View};
use crate::api::fleet::ShowFleet;
use crate::api::history::ShowLog;
use crate::api::jobs::ListJobs;
use crate::api::merges::ListMerges;
use crate::api::review::ShowDiff;
use crate::api::{
    Client, Explain, ListEvents, ListRecent, ListSessions, RecentMessage, ScreenUpdate,
    SessionInfo, WatchScreen,
};
use crate::model::{Diff, EventFilter, Job, LogRange, Merge, Result, SessionId};

const HOLD: Duration = Duration::from_secs(25);
/// How often the lists are fetched without an event, since no event tells of a new cost or a read mark.
const REFRESH_INTERVAL: Duration = Duration::from_secs(2);
/// The pause that batches updates. One delivery makes several events, and a spinner draws many
/// frames.
const BATCH_DELAY: Duration = Duration::from_millis(60);
const RETRY_DELAY: Duration = Duration::from_secs(1);

pub enum Update {
    All {
        sessions: Vec<SessionInfo>,
        jobs: Vec<Job>,
        messages: Vec<RecentMessage>,
        merges: Vec<Merge>,
    },
    Detail(Shown, Content),
    Error(String),
}

type Selection = watch::Receiver<Shown>;

/// Sends updates for the lists and for the selected session's view. Never returns.
pub async fn run(
    client: &Client,
    socket: &Path,
    selection: Selection,
    updates: mpsc::UnboundedSender<Update>,
) {
    let publish = |update: Update| drop(updates.send(update));
    let (mut for_lists, mut for_detail) = (selection.clone(), selection);
    let lists = async {
        loop {
            let Err(error) = follow_events(client, socket, &mut for_lists, &publish).await;
            publish(Update::Error(error.message));
            tokio::time::sleep(RETRY_DELAY).await;
        }
    };
    let detail = async {
        loop {
            let shown = *for_detail.borrow_and_update();
            tokio::select! {
                () = follow_detail(client, shown, &publish) => {}
                _ = for_detail.changed() => {}
            }
        }
    };
    tokio::join!(lists, detail);
}

async fn follow_events(
    client: &Client,
    socket: &Path,
    selection: &mut Selection,
    publish: &impl Fn(Update),
) -> Result<Infallible> {
    let events = async |filter, hold| {
        client.call(&ListEvents { target: None, filter, discover: true, hold }).await
    };
    loop {
        // Take the event cursor before the lists, so that no event is missed between the lists and
        // the wait.
        let next = events(EventFilter { limit: Some(0), ..EventFilter::default() }, Duration::ZERO)
            .await?
            .next;
        let mut sessions: Vec<_> =
            client.call(&ListSessions { socket: socket.to_owned(), all: false }).await?;
        sessions.extend(client.call(&ShowFleet { fresh: false }).await?.sessions);
        let shown = *selection.borrow_and_update();
        let messages = match shown {
            Some((session, _)) => client.call(&ListRecent(session)).await?,
            None => Vec::new(),
        };
        let (jobs, merges) =
            (client.call(&ListJobs(20)).await?, client.call(&ListMerges(20)).await?);
        publish(Update::All { sessions, jobs, messages, merges });
        tokio::select! {
            page = events(next, REFRESH_INTERVAL) => {
                page?;
                tokio::time::sleep(BATCH_DELAY).await;
            }
            _ = selection.changed() => {}
        }
    }
}

async fn follow_detail(client: &Client, shown: Shown, publish: &impl Fn(Update)) {
    let show = |content| publish(Update::Detail(shown, content));
    match shown {
        None => {}
        Some((session, View::Screen)) => follow_screen(client, session, show).await,
        Some((session, View::Conversation)) => loop {
            let Err(error) = follow_conversation(client, session, show).await;
            show(Content::Unavailable(error.message));
            tokio::time::sleep(RETRY_DELAY).await;
        },
        // A diff is read once, so that its lines do not move while a person reads them.
        Some((session, View::Diff)) => show(match diff(client, session).await {
            Ok(diff) => Content::Diff(Box::new(diff)),
            Err(error) => Content::Unavailable(error.message),
        }),
    }
    std::future::pending().await
}

async fn follow_screen(client: &Client, session: SessionId, show: impl Fn(Content)) {
    let mut known = String::new();
    loop {
        match client.call(&WatchScreen { session, known: known.clone() }).await {
            Ok(ScreenUpdate { digest, capture }) => {
                known = digest;
                show(Content::Screen(capture));
                tokio::time::sleep(BATCH_DELAY).await;
            }
            // `follow_events` reports the error.
            Err(_) => tokio::time::sleep(RETRY_DELAY).await,
        }
    }
}

async fn follow_conversation(
    client: &Client,
    session: SessionId,
    show: impl Fn(Content),
) -> Result<Infallible> {
    let page = async |range| {
        client
            .call(&ShowLog { target: session.into(), conversation: None, range, hold: HOLD })
            .await
    };
    loop {
        let last = page(LogRange::Last { count: LOG_PAGE, before: None }).await?;
        let (conversation, mut next) = (last.conversation.clone(), last.next.clone());
        show(Content::Conversation(last));
        loop {
            let more = page(LogRange::After(next)).await?;
            if more.conversation != conversation {
                break;
            }
            next = more.next.clone();
            show(Content::MoreEntries(more));
        }
    }
}

async fn diff(client: &Client, session: SessionId) -> Result<Diff> {
    let target = client.call(&Explain(session.into())).await?.session.target();
    client.call(&ShowDiff { target, stat: false, paths: Vec::new() }).await
}
