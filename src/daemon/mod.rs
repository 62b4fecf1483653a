//! Starts the daemon and its tasks.
//!
//! The daemon has no shutdown sequence that could go wrong. It recovers from being killed in any
//! state, so it stops by simply exiting.

mod housekeeping;
mod lost_store;
mod supervisor;

use std::fs::{self, File, OpenOptions, Permissions, TryLockError};
use std::io;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::net::UnixListener;
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::fmt::writer::BoxMakeWriter;
use tracing_subscriber::prelude::*;

pub use supervisor::{CrashLoop, Supervisor};

use crate::api::{self, DaemonInfo};
use crate::chat::{Bridges, imessage::Imessage, slack::Slack, telegram::Telegram};
use crate::config::Home;
use crate::health;
use crate::http::{self, App};
use crate::listener::{Clients, HttpServer};
use crate::model::{Error, ErrorKind, EventKind, EventOutcome, Result};
use crate::notify::Notifier;
use crate::push;
use crate::runtime::{Context, SettingsFiles};
use crate::schedule;
use crate::service::Service;
use crate::session::{SessionParts, auto_resume};
use crate::store::NewEvent;

const CHECK_FILES: Duration = Duration::from_secs(1);
/// The soft limit on open files that the daemon asks for. macOS starts at 256, and allows 10,240.
const OPEN_FILES: u64 = 8192;
/// A log longer than this is renamed to `.log.old` when the daemon starts.
const MAX_LOG_BYTES: u64 = 4 << 20;

pub struct Daemon {
    app: Arc<App>,
    bridges: Arc<Bridges>,
    listener: UnixListener,
    lock: File,
}

impl Daemon {
    /// Returns `None` if another daemon is running for this home. `after` says how the previous
    /// daemon ended, unless that daemon was asked to stop.
    pub fn start(
        home: Home,
        tmux: PathBuf,
        log_to_file: bool,
        after: Option<&str>,
    ) -> Result<Option<Self>> {
        let lock = private().open(home.lock_file()).map_err(cannot("open the lock"))?;
        match lock.try_lock() {
            Ok(()) => {}
            Err(TryLockError::WouldBlock) => return Ok(None),
            Err(TryLockError::Error(error)) => return Err(cannot("take the lock")(error)),
        }
        let (settings_files, settings) = SettingsFiles::open(&home)?;
        start_log(&home, log_to_file).map_err(cannot("open the log"))?;
        raise_file_limit();
        let (store, store_lost) = lost_store::open_store(&home)?;
        if let Some(lost) = &store_lost {
            tracing::warn!("{lost}");
        }
        let listener = listen(&home).map_err(cannot("listen on its socket"))?;
        if let Some(cause) = after {
            tracing::warn!("the last daemon is gone: {cause}");
            // A full disk must not keep the daemon from starting.
            let _ = store.log_named(
                None,
                &NewEvent::action(
                    EventKind::DaemonRestart,
                    EventOutcome::Running,
                    EventOutcome::Restarted,
                    cause,
                ),
            );
        }
        let parts =
            SessionParts::open(Arc::new(Context::new(store, settings)), home.clone(), tmux)?;
        let info = DaemonInfo {
            version: api::version(),
            pid: std::process::id().cast_signed(),
            supervisor_pid: rustix::process::getppid().map(|pid| pid.as_raw_pid()),
            started_at: Timestamp::now(),
            socket: home.socket().to_owned(),
            state_dir: home.state_dir().to_owned(),
            http: None,
            http_error: None,
            web: None,
            settings_error: None,
            store_error: None,
            store_lost,
        };
        tracing::info!(pid = info.pid, "ackmux {} has started", info.version);
        let bridges = Arc::<Bridges>::default();
        let service = Service::new(parts, settings_files, Arc::clone(&bridges) as _);
        Ok(Some(Self { app: App::new(service, info), bridges, listener, lock }))
    }

    /// Serves until the daemon is told to stop, or until its state folder or its store is removed.
    pub async fn serve(self) -> Result<()> {
        let Self { app, bridges, mut listener, lock } = self;
        let service = &app.service;
        tokio::spawn(
            Notifier::new(
                Arc::clone(&service.context),
                Arc::clone(&service.watcher),
                service.dispatcher.clone(),
            )
            .run(),
        );
        tokio::spawn(Arc::clone(&service.tickets).run());
        tokio::spawn(Arc::clone(&bridges).run_service::<Telegram>(Arc::clone(service)));
        tokio::spawn(Arc::clone(&bridges).run_service::<Imessage>(Arc::clone(service)));
        tokio::spawn(bridges.run_service::<Slack>(Arc::clone(service)));
        tokio::spawn(Arc::clone(&service.fleet).run_with_handler(Arc::clone(service)));
        tokio::spawn(Arc::clone(service).follow_remote_jobs());
        tokio::spawn(auto_resume::run(Arc::clone(&service.lifecycle)));
        tokio::spawn(health::turns::run(
            Arc::clone(&service.context),
            Arc::clone(&service.watcher),
        ));
        tokio::spawn(health::read_marks::run(
            Arc::clone(&service.context),
            Arc::clone(&service.watcher),
        ));
        tokio::spawn(Arc::clone(&service.health).run());
        tokio::spawn(Arc::clone(&service.history).run());
        tokio::spawn(schedule::run(Arc::clone(&service.context), service.dispatcher.clone()));
        tokio::spawn(Arc::clone(&service.jobs).run());
        service.merges.start_runners()?;
        tokio::spawn(Arc::clone(&service.diff_stats).run());
        tokio::spawn(http::serve_tcp(Arc::clone(&app)));
        tokio::spawn(push::run(Arc::clone(service)));
        tokio::spawn(housekeeping::run(Arc::clone(&service.context), service.home.clone()));
        let mut server = HttpServer::new(http::socket_router(Arc::clone(&app)), Clients::User);
        loop {
            let missing = tokio::select! {
                never = server.serve(listener) => match never {},
                () = app.quit.notified() => return Ok(()),
                missing = watch_files(service, &lock) => missing,
            };
            match missing {
                Missing::Lock => return Ok(()),
                Missing::Store(error) => {
                    // The checkpoint saves the latest commits if only the write-ahead log, or only
                    // the database file, has been moved. The error then makes the supervisor start
                    // a new daemon on the files that are left.
                    service.store().checkpoint()?;
                    return Err(error);
                }
                Missing::Socket => {
                    listener = Home::open()
                        .and_then(|home| listen(&home).map_err(cannot("listen again")))?;
                }
            }
        }
    }
}

/// Which of the daemon's files is no longer where it was.
enum Missing {
    Lock,
    Store(Error),
    /// Programs that clean /tmp remove sockets. Without its socket, no client could reach or
    /// replace this daemon.
    Socket,
}

/// Reloads the settings when they change. Returns when one of the daemon's own files goes missing.
async fn watch_files(service: &Service, lock: &File) -> Missing {
    let store = service.store();
    loop {
        tokio::time::sleep(CHECK_FILES).await;
        if !holds(lock, &service.home) {
            return Missing::Lock;
        } else if let Err(error) = store.check_in_place() {
            return Missing::Store(error);
        } else if !service.home.socket().exists() {
            return Missing::Socket;
        }
        // An error in the settings is ignored here, because every command reports it.
        let _ = service.settings_files.refresh(&service.context).await;
        store.retry_failed_write();
    }
}

fn raise_file_limit() {
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    let wanted = maximum.map_or(OPEN_FILES, |maximum| maximum.min(OPEN_FILES));
    if current.is_some_and(|current| current < wanted)
        && let Err(error) = setrlimit(Resource::Nofile, Rlimit { current: Some(wanted), maximum })
    {
        tracing::warn!("cannot raise the limit on open files to {wanted}: {error}");
    }
}

/// Whether the file that we locked is still at the path where another daemon would try to lock.
fn holds(lock: &File, home: &Home) -> bool {
    let inode = |metadata: fs::Metadata| metadata.ino();
    lock.metadata().map(inode).ok() == fs::metadata(home.lock_file()).map(inode).ok()
}

fn private() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.create(true).append(true).mode(0o600);
    options
}

/// Binds the socket. Its folder is already private, so nobody can connect before the mode is set.
fn listen(home: &Home) -> io::Result<UnixListener> {
    match fs::remove_file(home.socket()) {
        Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
        _ => {}
    }
    let listener = UnixListener::bind(home.socket())?;
    fs::set_permissions(home.socket(), Permissions::from_mode(0o600))?;
    Ok(listener)
}

fn start_log(home: &Home, to_file: bool) -> io::Result<()> {
    let path = home.log_file();
    let writer = if to_file {
        if fs::metadata(&path).is_ok_and(|log| log.len() > MAX_LOG_BYTES) {
            fs::rename(&path, path.with_extension("log.old"))?;
        }
        BoxMakeWriter::new(Arc::new(private().open(path)?))
    } else {
        BoxMakeWriter::new(io::stderr)
    };
    // The NATS client would log every attempt to connect. The event log already has the outcome.
    let quiet =
        Targets::new().with_default(LevelFilter::INFO).with_target("async_nats", LevelFilter::OFF);
    tracing_subscriber::fmt().with_writer(writer).with_target(false).finish().with(quiet).init();
    // A panic aborts the daemon, because a dead task would leave its pane unserved, whereas a new
    // daemon recovers the pane. The panic's message is not logged, since it may quote a message's
    // text.
    std::panic::set_hook(Box::new(|panic| {
        tracing::error!(at = ?panic.location(), "the daemon has panicked");
        std::process::abort();
    }));
    Ok(())
}

fn cannot(what: &'static str) -> impl Fn(io::Error) -> Error {
    move |error| {
        ErrorKind::Daemon
            .because(format!("the daemon cannot {what}: {error}"))
            .hint(Error::DOCTOR_HINT)
            .with_sandbox_hint(&error)
    }
}
