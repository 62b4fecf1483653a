//! A proxy that takes the place of the daemon's socket, and keeps each request to `/own` and its reply.

use std::fs;
use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::thread;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use testbed::rig::Rig;

#[derive(Clone, Serialize, Deserialize)]
pub struct Exchange {
    pub route: String,
    pub request: Value,
    pub status: u16,
    pub reply: Value,
}

pub struct SocketTap(Arc<Mutex<Vec<Exchange>>>);

impl SocketTap {
    /// The daemon must be running, and must not be restarted afterwards.
    pub fn install(rig: &Rig) -> Self {
        let (socket, real) = (rig.home.join("state/daemon.sock"), rig.path("real.sock"));
        // The daemon would listen anew if its path were missing for a moment.
        fs::hard_link(&socket, &real).unwrap();
        let listener = UnixListener::bind(rig.path("tap.sock")).unwrap();
        fs::rename(rig.path("tap.sock"), socket).unwrap();
        let exchanges = Arc::<Mutex<Vec<_>>>::default();
        let tap = Self(Arc::clone(&exchanges));
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let (real, exchanges) = (real.clone(), Arc::clone(&exchanges));
                thread::spawn(move || {
                    let exchange = relay(&client, &real);
                    exchanges.lock().unwrap().extend(exchange);
                });
            }
        });
        tap
    }

    pub fn exchanges(&self) -> Vec<Exchange> {
        self.0.lock().unwrap().clone()
    }
}

/// Our client makes one request on each connection. `None` if that request got no whole reply.
fn relay(client: &UnixStream, real: &Path) -> Option<Exchange> {
    let daemon = UnixStream::connect(real).ok()?;
    let (request, reply) = thread::scope(|threads| {
        let request = threads.spawn(|| copy(client, &daemon));
        let reply = copy(&daemon, client);
        (request.join().unwrap(), reply)
    });
    let ((route, request), (status, reply)) = (parse(&request)?, parse(&reply)?);
    let status = status.parse().ok()?;
    route.starts_with("/own/").then_some(Exchange { route, request, status, reply })
}

/// Copies until either side closes, and returns what has passed.
fn copy(mut from: &UnixStream, mut to: &UnixStream) -> String {
    let (mut passed, mut buffer) = (Vec::new(), [0; 8192]);
    while let Ok(count @ 1..) = from.read(&mut buffer) {
        passed.extend(&buffer[..count]);
        if to.write_all(&buffer[..count]).is_err() {
            break;
        }
    }
    let _: io::Result<()> = to.shutdown(Shutdown::Both);
    String::from_utf8(passed).unwrap()
}

/// The second word of an HTTP message, which is its path or its status, and its body.
fn parse(message: &str) -> Option<(String, Value)> {
    let (head, body) = message.split_once("\r\n\r\n")?;
    let body = if body.is_empty() { Value::Null } else { serde_json::from_str(body).ok()? };
    Some((head.split(' ').nth(1)?.to_owned(), body))
}
