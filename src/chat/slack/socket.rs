//! One Socket Mode connection. An envelope is acknowledged only after it has been stored.

use std::pin::pin;
use std::time::Duration;

use futures_util::future::{Fuse, FusedFuture};
use futures_util::{FutureExt, SinkExt, StreamExt};
use jiff::Timestamp;
use serde_json::{Value, json};
use tokio_tungstenite::tungstenite::handshake::client::generate_key;
use tokio_tungstenite::tungstenite::protocol::{Message, Role};
use tokio_tungstenite::{WebSocketStream, tungstenite};

use super::api::Api;
use super::{Slack, events, history, string_of};
use crate::chat::{Bridge, Incoming, Sent};
use crate::model::{Error, ErrorKind};

/// A connection that is silent for this long is pinged. After twice this time, it counts as lost.
const SILENCE: Duration = Duration::from_secs(20);

fn lost(why: impl std::fmt::Display) -> Error {
    ErrorKind::Service.because(format!("the connection to Slack was lost: {why}"))
}

fn shared_app(connections: u64) -> Error {
    ErrorKind::Service
        .because(format!("the app had {connections} connections when ackmux connected, and Slack gives each message to only one"))
        .hint("use one app for each machine")
        .hint("Slack may also be counting a connection that has died; `ackmux daemon stop` makes the next daemon connect again, and read what was missed")
}

/// Returns `Ok` when Slack asks for a new connection.
pub async fn listen(api: &Api, bridge: &Bridge) -> Sent {
    let own_id = string_of(&api.call("auth.test", json!({})).await?["user_id"]);
    // The WebSocket is opened through the HTTP client, so that both use the same certificates and
    // proxies.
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
    let (mut pinged, mut alive) = (false, Timestamp::now());
    let (mut catching_up, mut mark) = (pin!(Fuse::terminated()), None);
    let (mut envelopes, mut connections) = (Vec::new(), 1);
    loop {
        tokio::select! {
            caught_up = &mut catching_up => mark = caught_up?,
            frame = tokio::time::timeout(SILENCE, socket.next()) => {
                let Ok(frame) = frame else {
                    if std::mem::replace(&mut pinged, true) {
                        return Err(lost("Slack has stopped answering").into());
                    }
                    socket.send(Message::Ping(Vec::new().into())).await.map_err(lost)?;
                    continue;
                };
                // A frame that sat in a buffer while the machine slept does not show that the
                // connection still works.
                let before = std::mem::replace(&mut alive, Timestamp::now());
                if alive.duration_since(before).unsigned_abs() > SILENCE * 3 {
                    return Err(lost("this machine has been asleep").into());
                }
                pinged = false;
                let envelope = parse_envelope(frame)?;
                match envelope["type"].as_str() {
                    Some("disconnect") => return Ok(()),
                    Some("hello") => {
                        connections = envelope["num_connections"].as_u64().unwrap_or(1);
                        bridge.set_warning((connections > 1).then(|| shared_app(connections)));
                        catching_up.set(history::catch_up(api, bridge, &own_id).fuse());
                    }
                    _ => envelopes.push(envelope),
                }
            }
        }
        // New messages wait until the missed messages are stored, to keep their order. A button
        // press does not wait.
        let caught_up = catching_up.is_terminated();
        let ready: Vec<_> = envelopes
            .extract_if(.., |envelope| caught_up || envelope["type"] != "events_api")
            .collect();
        for envelope in ready {
            bridge
                .store_incoming::<Slack>(incoming(&envelope, &own_id).into_iter().collect())
                .await?;
            if let Some(id) = envelope["envelope_id"].as_str() {
                socket
                    .send(Message::text(json!({"envelope_id": id}).to_string()))
                    .await
                    .map_err(lost)?;
            }
        }
        if caught_up {
            // Events that go to a dead connection are lost. So while there is another connection,
            // the position stays, and the next connection reads this time from the history.
            let mark = mark.as_mut().filter(|_| connections <= 1);
            mark.map(|mark| mark.advance(bridge, alive)).transpose()?;
            bridge.mark_connected();
        }
    }
}

fn parse_envelope(frame: Option<tungstenite::Result<Message>>) -> Result<Value, Error> {
    match frame.transpose().map_err(lost)? {
        Some(Message::Text(text)) => Ok(serde_json::from_str(&text).unwrap_or_default()),
        Some(Message::Close(_)) | None => Err(lost("it was closed")),
        Some(_) => Ok(Value::Null),
    }
}

fn incoming(envelope: &Value, own_id: &str) -> Option<Incoming> {
    let (payload, event) = (&envelope["payload"], &envelope["payload"]["event"]);
    match envelope["type"].as_str()? {
        "events_api" if event["type"] == "message" || event["type"] == "app_mention" => {
            events::message(&string_of(&event["channel"]), event, own_id)
        }
        "interactive" => events::press(payload),
        _ => None,
    }
}
