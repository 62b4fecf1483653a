//! Tells a client that a long call is still running.
//!
//! Without progress notifications, OpenCode ends a call after a minute, and Claude Code after half
//! an hour.

use std::convert::Infallible;
use std::time::{Duration, Instant};

use rmcp::model::ProgressNotificationParam;

use super::tool_call::Context;

const INTERVAL: Duration = Duration::from_secs(2);

/// Sends the seconds since the call began, for as long as this future is polled. A call that has no
/// `progressToken` gets nothing.
pub async fn report(context: Context) -> Infallible {
    let Some(token) = context.meta.get_progress_token() else {
        return std::future::pending().await;
    };
    let began = Instant::now();
    loop {
        tokio::time::sleep(INTERVAL).await;
        let progress = ProgressNotificationParam::new(token.clone(), began.elapsed().as_secs_f64());
        // An error is ignored, because the server ends by itself when the client disconnects.
        let _ = context.peer.notify_progress(progress).await;
    }
}
