//! One connection of Socket Mode. An envelope is acknowledged only after its commit.

use std::time::Duration;

use futures_util::{SinkExt, StreamExt};
use serde_json::{Value, json};
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::handshake::client::generate_key;
use tokio_tungstenite::tungstenite::protocol::{Message, Role};

use super::api::Api;
use super::{Slack, events, history, word};
use crate::model::{Error, ErrorKind};
use crate::source::chat::{Bridge, Sent};

/// A connection that is silent for this long is pinged, and after twice that it counts as lost.
const SILENCE: Duration = Duration::from_secs(20);

fn lost(why: impl std::fmt::Display) -> Error {
    ErrorKind::Service.because(format!("the connection to Slack was lost: {why}"))
}

/// Returns when Slack asks for a new connection.
pub async fn listen(api: &Api, bridge: &Bridge) -> Sent {
    let own_id = word(&api.call("auth.test", json!({})).await?["user_id"]);
    // Through the HTTP client, so that there is one set of certificates and proxies.
    let request = api
        .client()
        .await?
        .get(api.socket_url().await?)
        .header("connection", "upgrade")
        .header("upgrade", "websocket");
    let request =
        request.header("sec-websocket-version", "13").header("sec-websocket-key", generate_key());
    let stream = api
        .send("the socket", request)
        .await?
        .upgrade()
        .await
        .map_err(|error| lost(error.without_url()))?;
    let mut socket = WebSocketStream::from_raw_socket(stream, Role::Client, None).await;
    let (mut pinged, mut mark) = (false, None);
    loop {
        let Ok(frame) = tokio::time::timeout(SILENCE, socket.next()).await else {
            if std::mem::replace(&mut pinged, true) {
                return Err(lost("it has gone silent").into());
            }
            socket.send(Message::Ping(Vec::new().into())).await.map_err(lost)?;
            continue;
        };
        pinged = false;
        let envelope: Value = match frame.ok_or_else(|| lost("it was closed"))?.map_err(lost)? {
            Message::Text(text) => serde_json::from_str(&text).unwrap_or_default(),
            _ => Value::Null,
        };
        let (payload, event) = (&envelope["payload"], &envelope["payload"]["event"]);
        let heard = match envelope["type"].as_str() {
            Some("disconnect") => return Ok(()),
            Some("hello") => {
                // What was missed comes before what is new.
                mark = Some(history::catch_up(api, bridge, &own_id).await?);
                None
            }
            Some("events_api") if event["type"] == "message" || event["type"] == "app_mention" => {
                events::message(&word(&event["channel"]), event, &own_id)
            }
            Some("interactive") => events::press(payload),
            _ => None,
        };
        bridge.hear::<Slack>(heard.into_iter().collect()).await?;
        if let Some(id) = envelope["envelope_id"].as_str() {
            socket
                .send(Message::text(json!({"envelope_id": id}).to_string()))
                .await
                .map_err(lost)?;
        }
        if let Some(mark) = &mut mark {
            mark.advance(bridge)?;
            bridge.in_touch();
        }
    }
}
