//! Routes about chat bridges.

use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use serde_json::Value;

use super::{App, Body, Reply, Shared};
use crate::api::LongRequest;
use crate::api::chat::{BridgeStatus, Probe, Probed};
use crate::chat::slack::Slack;
use crate::chat::telegram::Telegram;
use crate::chat::{Bridge, ChatProvider};
use crate::config::Config;
use crate::model::{ChatKind, ErrorKind, Result};

pub async fn status(app: Shared) -> Reply<Vec<BridgeStatus>> {
    let status = |bridge: &Arc<Bridge>| {
        Ok(BridgeStatus { service: bridge.service, contact: bridge.contact()? })
    };
    app.bridges.all().iter().map(status).collect::<Result<_>>().map(Json)
}

pub async fn probe(app: Shared, Body(errand): Body<LongRequest<Probe>>) -> Reply<Option<Value>> {
    let Probe { service, config, listen } = errand.request;
    let config = Config::parse(&app.home.config_file(), &config)?;
    let work = async move |app: Arc<App>| match service {
        ChatKind::Telegram => try_out::<Telegram>(&app, &config, listen).await,
        ChatKind::Slack => try_out::<Slack>(&app, &config, listen).await,
    };
    app.errand(errand.token, work).await
}

async fn try_out<S: ChatProvider>(app: &App, config: &Config, listen: Duration) -> Result<Probed> {
    let own = S::settings(config)
        .ok_or_else(|| ErrorKind::Usage.because(format!("the settings have no [{}]", S::NAME)))?;
    let service = S::new(own.clone());
    let bot = service.check().await.map_err(|send_error| send_error.error)?;
    // A second listener would take messages from the first.
    if let Some(running) = app.bridges.all().iter().find(|bridge| bridge.service == S::NAME) {
        return Ok(Probed { bot, user: running.contact()?.stranger });
    }
    // It has no users, so it stores nothing, and only notes who has written.
    let bridge = Bridge::new(S::NAME, Arc::clone(&app.sessions), app.socket.clone(), Vec::new());
    let stranger = async {
        while bridge.contact()?.stranger.is_none() {
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
        Ok(())
    };
    if !listen.is_zero() {
        tokio::select! {
            () = bridge.listen(&service) => {}
            heard = tokio::time::timeout(listen, stranger) => heard.unwrap_or(Ok::<_, crate::model::Error>(()))?,
        }
    }
    let contact = bridge.contact()?;
    contact.error.map_or(Ok(Probed { bot, user: contact.stranger }), Err)
}
