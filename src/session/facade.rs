//! A temporary bundle of the parts of this module, for callers that do not yet hold the parts
//! themselves. Add nothing here: call the part instead.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::{
    Directory, Dispatcher, Lifecycle, Purpose, ResumeOptions, Resumed, Spawned, StopReason, pane,
};
use crate::config::Home;
use crate::delivery::Delivery;
use crate::model::{
    Message, NamedSession, PaneAddress, PaneId, Receipt, RemoveOptions, Removed, Result, Sender,
    SessionId, SpawnRequest, Stopped,
};
use crate::runtime::Context;
use crate::store::{NewEvent, SessionRow, Store};
use crate::tmux::{PaneListing, TmuxError};
use crate::watch::{LiveSession, Watcher};

/// How events name a caller that comes through the facade.
const REQUESTER: &str = "an unnamed caller";

pub struct Sessions {
    pub context: Arc<Context>,
    pub home: Home,
    pub watcher: Arc<Watcher>,
    pub delivery: Arc<Delivery>,
    pub directory: Arc<Directory>,
    pub dispatcher: Dispatcher,
    pub lifecycle: Arc<Lifecycle>,
}

impl Sessions {
    /// Builds the parts, and picks up what the previous daemon left open.
    pub fn open(context: Arc<Context>, home: Home, socket: PathBuf) -> Result<Self> {
        let (watcher, delivery) = (Watcher::new(context.clone()), Arc::<Delivery>::default());
        let directory = Arc::new(Directory::new(context.clone(), watcher.clone(), socket));
        let dispatcher = Dispatcher::new(context.clone(), watcher.clone(), delivery.clone());
        let lifecycle = Lifecycle::new(
            context.clone(),
            home.clone(),
            watcher.clone(),
            delivery.clone(),
            directory.clone(),
        );
        lifecycle.recover()?;
        Ok(Self { context, home, watcher, delivery, directory, dispatcher, lifecycle })
    }

    pub fn context(&self) -> &Context {
        &self.context
    }

    pub fn home(&self) -> &Home {
        &self.home
    }

    pub fn store(&self) -> &Store {
        &self.context.store
    }

    pub fn row(&self, id: SessionId) -> Result<SessionRow> {
        self.context.store.require_session(id)
    }

    pub fn named_session(&self, name: &str) -> Result<NamedSession> {
        self.context.store.require_named_session(name)
    }

    pub fn log(&self, session: SessionId, new_event: &NewEvent) {
        self.context.log(session, new_event);
    }

    pub async fn last_screen(&self, live: &LiveSession) -> Result<Option<String>> {
        pane::last_screen(live).await
    }

    pub async fn announce(&self, address: &PaneAddress, line: &str) -> Result<()> {
        pane::announce(&self.context, address, line).await
    }

    pub async fn enqueue(&self, messages: &[Message]) -> Result<Vec<Receipt>> {
        self.dispatcher.enqueue(messages).await
    }

    pub fn wake(&self, id: SessionId) {
        self.dispatcher.wake(id);
    }

    pub async fn panes(&self, socket: &Path) -> Result<Vec<PaneListing>, TmuxError> {
        self.directory.panes(socket).await
    }

    pub fn discover(&self, panes: &[PaneListing]) -> Result<()> {
        self.directory.discover(panes)
    }

    pub async fn discover_everywhere(&self) {
        self.directory.discover_everywhere().await;
    }

    pub fn mark_exited_on_other_servers(&self, socket: &Path) {
        self.directory.mark_exited_on_other_servers(socket);
    }

    pub async fn agent_of_process(
        &self,
        pid: i32,
        conversation: Option<&str>,
    ) -> Result<Option<SessionRow>> {
        self.directory.agent_of_process(pid, conversation).await
    }

    pub fn resolve_alias(&self, target: &str) -> Result<String> {
        self.directory.resolve_alias(target)
    }

    pub fn named(&self, name: &str) -> Result<Option<Arc<LiveSession>>> {
        self.directory.named(name)
    }

    pub async fn named_first(&self, socket: &Path, name: &str) -> Result<Option<Arc<LiveSession>>> {
        self.directory.named_first(socket, name).await
    }

    pub async fn check_not_a_list(&self, socket: &Path, name: &str, parts: &[&str]) -> Result<()> {
        self.directory.check_not_a_list(socket, name, parts).await
    }

    pub async fn find(
        &self,
        socket: &Path,
        target: &str,
        agent: Option<&str>,
    ) -> Result<Arc<LiveSession>> {
        self.directory.find(socket, target, agent).await
    }

    pub async fn find_all(&self, socket: &Path, target: &str) -> Result<Vec<SessionId>> {
        self.directory.find_all(socket, target).await
    }

    pub fn remembered(&self, socket: &Path, target: &str) -> Result<Vec<SessionId>> {
        self.directory.remembered(socket, target)
    }

    pub fn addressee(
        &self,
        panes: &Result<Vec<PaneListing>>,
        target: &str,
        agent: Option<&str>,
    ) -> Result<Arc<LiveSession>> {
        self.directory.addressee(panes, target, agent)
    }

    pub async fn is_here(&self, socket: &Path, target: &str) -> Result<bool> {
        self.directory.is_here(socket, target).await
    }

    pub fn resolve(
        &self,
        panes: &[PaneListing],
        target: &str,
        agent: Option<&str>,
        purpose: Purpose,
    ) -> Result<Arc<LiveSession>> {
        self.directory.resolve(panes, target, agent, purpose)
    }

    pub fn resolve_in_tmux(
        &self,
        panes: &[PaneListing],
        target: &str,
        agent: Option<&str>,
        purpose: Purpose,
    ) -> Result<Arc<LiveSession>> {
        self.directory.resolve_in_tmux(panes, target, agent, purpose)
    }

    pub fn sender(&self, panes: &[PaneListing], server_pid: i32, id: PaneId) -> Option<Sender> {
        self.directory.sender(panes, server_pid, id)
    }

    pub fn check_free(&self, name: &str) -> Result<()> {
        self.lifecycle.check_free(name)
    }

    pub async fn adopt(&self, live: &Arc<LiveSession>, name: &str, protect: bool) -> Result<()> {
        self.lifecycle.adopt(live, name, protect).await
    }

    pub async fn spawn(
        &self,
        request: SpawnRequest,
        prompt: impl FnOnce(SessionId) -> Option<Message>,
    ) -> Result<Spawned> {
        self.lifecycle.spawn(request, prompt, REQUESTER).await
    }

    pub async fn resume(&self, id: SessionId, options: ResumeOptions) -> Result<Resumed> {
        self.lifecycle.resume(id, options, REQUESTER).await
    }

    pub async fn stop(&self, id: SessionId, reason: StopReason) -> Result<Stopped> {
        self.lifecycle.stop(id, reason, REQUESTER).await
    }

    pub async fn remove(&self, name: &str, options: RemoveOptions) -> Result<Removed> {
        self.lifecycle.remove(name, options, REQUESTER).await
    }
}
