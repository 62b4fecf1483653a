//! A second NATS client in one host's account, which keeps all that the host sends and receives.

use std::sync::{Arc, Mutex};

use async_nats::{ConnectOptions, Message};
use futures_util::StreamExt;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use testbed::hub::{Hub, password};
use tokio::runtime::Runtime;

#[derive(Serialize, Deserialize)]
pub struct FleetMessage {
    /// The last token of its subject.
    pub kind: String,
    pub body: Value,
    /// Only a call has one.
    pub reply: Value,
}

pub struct FleetTap {
    heard: Arc<Mutex<Vec<Message>>>,
    _runtime: Runtime,
}

impl FleetTap {
    pub fn install(hub: &Hub, host: &str) -> Self {
        ackmux::http_client::install_tls_provider();
        let (runtime, heard) = (Runtime::new().unwrap(), Arc::<Mutex<Vec<_>>>::default());
        let options = ConnectOptions::with_user_and_password(host.into(), password(host));
        let subscription = runtime.block_on(async {
            let client =
                options.add_root_certificates(hub.certificate()).connect(hub.url()).await.unwrap();
            let subscription = client.subscribe(">").await.unwrap();
            client.flush().await.unwrap();
            subscription
        });
        let list = Arc::clone(&heard);
        runtime.spawn(subscription.for_each(move |message| {
            list.lock().unwrap().push(message);
            async {}
        }));
        Self { heard, _runtime: runtime }
    }

    /// Calls that got no reply are left out.
    pub fn messages(&self) -> Vec<FleetMessage> {
        let heard = self.heard.lock().unwrap();
        let body = |message: &Message| serde_json::from_slice(&message.payload).ok();
        let convert = |message: &Message| {
            let kind = message.subject.strip_prefix("ackmux.")?.rsplit('.').next()?.to_owned();
            let is_reply = |other: &&Message| Some(&other.subject) == message.reply.as_ref();
            let reply =
                if kind == "call" { body(heard.iter().find(is_reply)?)? } else { Value::Null };
            Some(FleetMessage { kind, body: body(message)?, reply })
        };
        heard.iter().filter_map(convert).collect()
    }
}
