//! Learns from the kernel that a program has written to its pane's terminal, without asking tmux.
//!
//! An event says only that the pane should be captured. Some changes raise no event, such as a
//! write to `/dev/tty` or the start of copy mode, so the lack of an event proves nothing.

use std::collections::HashMap;
use std::io;
use std::path::Path;
use std::sync::{Arc, Once, OnceLock};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::sync::{Notify, watch};

use crate::file_events::{FileEvent, FileEvents, WatchId};

/// How long to wait before trying again, if the queue of events could not be opened.
const OPEN_RETRY: Duration = Duration::from_mins(1);

#[derive(Debug, Clone, PartialEq)]
pub enum TerminalState {
    /// No output will be reported, for the given reason.
    Unwatched(Arc<str>),
    /// No output has been reported since `TerminalWatch::renew`.
    Silent(WatchId),
    /// Output was reported at this time. Later output is not reported until the watch is renewed.
    Output(Instant),
}

/// The daemon's watches on terminals, which share one queue of events.
#[derive(Default)]
pub struct TerminalEvents {
    /// Opened for the first watch.
    queue: OnceLock<Arc<FileEvents>>,
    /// When and why the queue last failed to open.
    failure: Mutex<Option<(Instant, TerminalState)>>,
    /// Whom to tell about each watch's event. A suspended agent shares its terminal with the agent
    /// in the foreground, so a watch can have several listeners.
    listeners: Mutex<HashMap<WatchId, Vec<Arc<Listener>>>>,
}

struct Listener {
    state: watch::Sender<TerminalState>,
    on_output: Arc<Notify>,
}

impl TerminalEvents {
    /// Returns the queue, or else the state of a terminal that cannot be watched.
    fn queue(self: &Arc<Self>) -> Result<&FileEvents, TerminalState> {
        let mut failure = self.failure.lock();
        if let Some(queue) = self.queue.get() {
            return Ok(queue);
        } else if let Some((_, state)) =
            failure.as_ref().filter(|(at, _)| at.elapsed() < OPEN_RETRY)
        {
            return Err(state.clone());
        }
        match self.open_queue() {
            Ok(queue) => Ok(self.queue.get_or_init(|| queue)),
            Err(error) => Err(failure.insert((Instant::now(), unwatched(&error))).1.clone()),
        }
    }

    fn open_queue(self: &Arc<Self>) -> io::Result<Arc<FileEvents>> {
        let queue = Arc::new(FileEvents::for_terminals()?);
        let (events, read_from) = (Arc::clone(self), Arc::clone(&queue));
        std::thread::Builder::new().spawn(move || events.report_events(&read_from))?;
        Ok(queue)
    }

    /// Runs for ever on a thread of its own, because tokio has no safe way to wait on the queue.
    fn report_events(&self, queue: &FileEvents) {
        loop {
            queue.wait();
            let mut listeners = self.listeners.lock();
            for event in queue.take() {
                let concerned = match event {
                    FileEvent::Changed(watch) => listeners.remove(&watch).unwrap_or_default(),
                    _ => listeners.drain().flat_map(|(_, listeners)| listeners).collect(),
                };
                for listener in concerned {
                    listener.state.send_replace(TerminalState::Output(Instant::now()));
                    listener.on_output.notify_one();
                }
            }
        }
    }
}

/// One session's watch on the terminal of its pane.
pub struct TerminalWatch {
    events: Arc<TerminalEvents>,
    listener: Arc<Listener>,
}

impl TerminalWatch {
    /// Creates a watch that is not yet started. `on_output` is notified of each reported output.
    pub fn new(events: Arc<TerminalEvents>, on_output: Arc<Notify>) -> Self {
        let state = TerminalState::Unwatched("the pane has not been captured yet".into());
        Self {
            events,
            listener: Arc::new(Listener { state: watch::Sender::new(state), on_output }),
        }
    }

    pub fn state(&self) -> TerminalState {
        self.listener.state.borrow().clone()
    }

    /// Asks the kernel to report the next output on `terminal`. Call this before a capture, so that
    /// no output falls between the capture and the watch.
    pub fn renew(&self, terminal: &Path) {
        // The lock keeps the event from being read before its listener is known.
        let mut listeners = self.events.listeners.lock();
        if matches!(self.state(), TerminalState::Silent(_)) {
            return;
        }
        let state = match self.events.queue().map(|queue| queue.watch_next_write(terminal)) {
            Ok(Ok(watch)) => {
                listeners.entry(watch).or_default().push(Arc::clone(&self.listener));
                TerminalState::Silent(watch)
            }
            Ok(Err(error)) => unwatched(&error),
            Err(state) => state,
        };
        self.listener.state.send_replace(state);
    }

    /// Stops reporting output until `renew`. Removes the inotify watch, unless another session
    /// shares it.
    pub fn stop(&self, why: &str) {
        let mut listeners = self.events.listeners.lock();
        let before = self.listener.state.send_replace(TerminalState::Unwatched(why.into()));
        if let TerminalState::Silent(watch) = before
            && let Some(others) = listeners.get_mut(&watch)
        {
            others.retain(|other| !Arc::ptr_eq(other, &self.listener));
            if others.is_empty() {
                listeners.remove(&watch);
                self.events.queue.get().into_iter().for_each(|queue| queue.unwatch(watch));
            }
        }
    }

    /// Waits while the state is `Silent`.
    pub async fn wait_for_output(&self) {
        let mut state = self.listener.state.subscribe();
        // This fails only if the sender is gone, and `self` holds the sender.
        let _ = state.wait_for(|state| !matches!(state, TerminalState::Silent(_))).await;
    }
}

impl Drop for TerminalWatch {
    fn drop(&mut self) {
        self.stop("the session has ended");
    }
}

/// Returns the state after a failure to watch. Logs the first failure that a person could fix.
fn unwatched(error: &io::Error) -> TerminalState {
    static LOGGED: Once = Once::new();
    // A terminal disappears with its pane.
    if !matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::Unsupported) {
        LOGGED.call_once(|| {
            tracing::warn!("cannot watch a terminal, so its pane is polled: {error}")
        });
    }
    TerminalState::Unwatched(error.to_string().into())
}
