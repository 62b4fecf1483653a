//! Routes that start, end and examine sessions.

use std::sync::Arc;

use axum::Json;
use serde_json::Value;

use super::send::{DEFAULT_EXPIRY, after, origin};
use super::sessions::naming;
use super::{App, Body, Reply, Shared};
use crate::api::{
    Adopt, LongRequest, Protect, Remove, Resume, Resumed, RunTriage, SessionInfo, Spawn, Spawned,
    Stop, Submitted, Target,
};
use crate::health::submission;
use crate::model::text::clean;
use crate::model::{Message, Result, SendOptions};
use crate::session::{Purpose, ResumeOptions, StopReason, exited};
use crate::watch::LiveSession;

impl App {
    /// A session's own name comes first here, so that a namesake never keeps it from being ended.
    async fn find_named(&self, target: &Target) -> Result<Arc<LiveSession>> {
        match self.sessions.named_first(&target.socket, &target.target).await? {
            Some(live) => Ok(live),
            None => self.find(target).await,
        }
    }
}

pub async fn spawn(app: Shared, Body(errand): Body<LongRequest<Spawn>>) -> Reply<Option<Value>> {
    let Spawn { mut order, prompt, caller } = errand.request;
    let prompt = prompt.as_deref().map(clean).transpose()?;
    let work = async move |app: Arc<App>| {
        let (id, origin) =
            (order.token.clone(), origin(&app, caller.filter(|_| prompt.is_some()), &[]).await);
        let message = |session| {
            let (text, changes) = prompt?;
            Some(Message {
                id,
                session,
                text,
                changes,
                warnings: Vec::new(),
                manner: SendOptions::default(),
                key: None,
                origin,
                expires_at: after(DEFAULT_EXPIRY),
            })
        };
        if let Some(remote) = app.locate(&order.socket, &mut order.name).await? {
            return remote.spawn(&app, order, message).await;
        }
        let spawned = app.sessions.spawn(order, message).await?;
        Ok(Spawned {
            session: app.info(spawned.session)?,
            readiness: spawned.readiness,
            prompt: spawned.prompt,
            previous_conversation: spawned.previous_conversation,
        })
    };
    app.errand(errand.token, work).await
}

pub async fn resume(app: Shared, Body(errand): Body<LongRequest<Resume>>) -> Reply<Option<Value>> {
    let Resume { target, fresh, start } = errand.request;
    let work = async move |app: Arc<App>| {
        // Only a name can mean a session that has exited.
        let id = match app.sessions.named(&target.target)?.filter(|named| named.has_exited()) {
            Some(named) => named.id,
            None => app.find_named(&target).await?.id,
        };
        let resumed = app.sessions.resume(id, ResumeOptions { start, fresh }).await?;
        let (readiness, conversation) = resumed.started.unzip();
        Ok(Resumed { session: app.info(id)?, readiness, conversation, lifted: resumed.lifted })
    };
    app.errand(errand.token, work).await
}

pub async fn stop(app: Shared, Body(errand): Body<LongRequest<Stop>>) -> Reply<Option<Value>> {
    let (Stop { mut target, dismiss_dialog }, token) = (errand.request, errand.token.clone());
    let work = async move |app: Arc<App>| {
        if let Some(remote) = app.locate_target(&mut target).await? {
            return remote.stop(&app, token, dismiss_dialog).await;
        }
        let id = app.find_named(&target).await?.id;
        app.sessions.stop(id, StopReason::Asked { dismiss_dialog }).await
    };
    app.errand(errand.token, work).await
}

pub async fn remove(app: Shared, Body(errand): Body<LongRequest<Remove>>) -> Reply<Option<Value>> {
    let Remove { name, removal } = errand.request;
    app.errand(errand.token, async move |app| app.sessions.remove(&name, removal).await).await
}

pub async fn triage(
    app: Shared,
    Body(errand): Body<LongRequest<RunTriage>>,
) -> Reply<Option<Value>> {
    let RunTriage { target, steps } = errand.request;
    let work =
        async move |app: Arc<App>| app.health.triage(&app.find(&target).await?, &steps).await;
    app.errand(errand.token, work).await
}

pub async fn adopt(
    app: Shared,
    Body(Adopt { target, name, protect }): Body<Adopt>,
) -> Reply<SessionInfo> {
    let panes = app.sessions.panes(&target.socket).await?;
    // The pane is meant, where a session that has exited had its name.
    let live = match app.sessions.named(&target.target)?.filter(|named| !named.has_exited()) {
        Some(_) => app.find_named(&target).await?,
        None => app.sessions.resolve_in_tmux(
            &panes,
            &target.target,
            target.agent.as_deref(),
            Purpose::Send,
        )?,
    };
    app.sessions.adopt(&live, &name, protect).await?;
    app.info(live.id).map(Json)
}

pub async fn protect(app: Shared, Body(Protect { name, on }): Body<Protect>) -> Reply<()> {
    let name = app.sessions.named_session(&app.sessions.resolve_alias(&name)?)?.name;
    app.sessions
        .store()
        .update_named_session(&name, |named_session| named_session.protected = on)?;
    Ok(Json(()))
}

pub async fn submit(app: Shared, Body(target): Body<Target>) -> Reply<Submitted> {
    let live = app.find(&target).await?;
    let session = app.sessions.row(live.id)?.name;
    if live.has_exited() {
        return Err(exited(&session));
    }
    let result = app.sessions.delivery.submit(&live, None).await;
    app.sessions.log(live.id, &submission(&result, "a person has asked for that"));
    Ok(Json(Submitted { submitted: result.map_err(naming(&session))?, session }))
}
