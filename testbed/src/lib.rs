//! What the tests, the demo and the benchmark share. None of it is part of ackmux.

pub mod chat;
pub mod fault;
pub mod forge;
pub mod gitea;
pub mod github;
pub mod gitlab;
pub mod hub;
pub mod model;
pub mod rig;
pub mod soak;

/// Serves a router on a free port until the runtime is dropped. Returns that runtime, and the host and
/// port.
fn serve_on_loopback(router: axum::Router) -> (tokio::runtime::Runtime, String) {
    let runtime =
        tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
    let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
    let address = listener.local_addr().unwrap().to_string();
    runtime.spawn(axum::serve(listener, router).into_future());
    (runtime, address)
}

/// A time as the header `Date` has it.
fn http_date(second: i64) -> String {
    let time = jiff::Timestamp::from_second(second).unwrap();
    jiff::fmt::rfc2822::DateTimePrinter::new().timestamp_to_rfc9110_string(&time).unwrap()
}
