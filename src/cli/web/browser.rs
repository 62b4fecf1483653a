//! Opens the web page in this machine's browser.

use std::io::{self, Write};
use std::time::Duration;

use jiff::Timestamp;
use tempfile::NamedTempFile;
use url::Url;

use crate::api::web::{ListDevices, StartWeb};
use crate::cli::output::note;
use crate::cli::{Ctx, follow};
use crate::model::Result;

/// How long a browser may take to start and to pair.
const TIME_TO_PAIR: Duration = Duration::from_secs(30);
const POLL_INTERVAL: Duration = Duration::from_millis(100);

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

pub fn is_available() -> bool {
    let is_at_mac = cfg!(target_os = "macos") && variable("SSH_CONNECTION").is_none();
    is_at_mac
        || ["BROWSER", "DISPLAY", "WAYLAND_DISPLAY"]
            .into_iter()
            .any(|name| variable(name).is_some())
}

/// Gives the browser a link of its own, so that the printed link is left for another device.
/// Returns when the browser has paired, or when its link has expired.
pub async fn open(ctx: &Ctx, request: StartWeb) -> Result<()> {
    let (began, mut interrupts) = (Timestamp::now(), follow::interrupts());
    let link =
        ctx.client.call(&StartWeb { expires: TIME_TO_PAIR, listen: None, ..request }).await?;
    let _redirect = match open_through_file(&link.url) {
        Ok(file) => file,
        Err(error) => {
            note(&format!("cannot open a browser: {error}; open the link yourself"));
            return Ok(());
        }
    };
    let spinner = ctx.out.spinner();
    spinner.say("opening the page in your browser");
    let paired = async {
        while !ctx.client.call(&ListDevices).await?.iter().any(|device| device.paired_at >= began) {
            tokio::time::sleep(POLL_INTERVAL).await;
        }
        Ok(())
    };
    tokio::select! {
        paired = paired => return paired,
        _ = interrupts.recv() => {}
        () = tokio::time::sleep(TIME_TO_PAIR) => {
            spinner.suspend(|| note("the browser has not opened the page; open the link yourself"));
        }
    }
    Ok(())
}

/// Opens a private file that redirects to `link`. The link itself must not be an argument, because
/// other users can read a command line. The file is in the home folder and is not hidden, because a
/// browser from a snap package can read no other.
fn open_through_file(link: &Url) -> io::Result<NamedTempFile> {
    let home = etcetera::home_dir().map_err(io::Error::other)?;
    let mut file =
        tempfile::Builder::new().prefix("ackmux-web-").suffix(".html").tempfile_in(home)?;
    let link = link.as_str().replace('&', "&amp;").replace('"', "&quot;");
    writeln!(file, r#"<!doctype html><meta http-equiv="refresh" content="0;url={link}">"#)?;
    match variable("BROWSER") {
        Some(browser) => open::with_detached(file.path(), browser)?,
        None => open::that_detached(file.path())?,
    }
    Ok(file)
}
