//! `ackmux web`: serves the web page, and pairs a device with it.

mod browser;
mod devices;

use std::io::{self, IsTerminal, Write};
use std::net::SocketAddr;
use std::time::Duration;

use anstyle::{Ansi256Color, Style};
use qrcode::render::unicode::Dense1x2;
use qrcode::{EcLevel, QrCode};
use url::Url;

use super::Ctx;
use super::exit::Exit;
use super::output::{hint, line, note, stderr_line};
use crate::api::current_folder;
use crate::api::web::{PairingLink, SendTestPush, StartWeb, StopWeb};
use crate::config::is_local;
use crate::model::time::local;
use crate::model::{DeviceAccess, Result};

#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true)]
pub struct Args {
    #[command(subcommand)]
    verb: Option<Verb>,
    /// Pair a device that can look, but not send, answer or change anything
    #[arg(long)]
    read_only: bool,
    /// A name for the device [default: its browser and system]
    #[arg(long)]
    name: Option<String>,
    /// The address that a tunnel or a proxy gives the page, such as https://box.example; it is remembered
    #[arg(long)]
    url: Option<Url>,
    /// The address and port to listen on; they are remembered [default: 127.0.0.1:8478]
    #[arg(long, value_name = "ADDRESS")]
    listen: Option<SocketAddr>,
    /// How long the link can be used
    #[arg(long, value_name = "DURATION", default_value = "10m", value_parser = super::follow::duration)]
    expires: Duration,
    /// Do not open this machine's browser
    #[arg(long)]
    no_open: bool,
}

#[derive(clap::Subcommand)]
enum Verb {
    /// List the paired devices, or revoke them
    Devices(devices::Args),
    /// Stop serving the page, and forget --url and --listen; devices stay paired
    Stop,
    /// Send a push with the settings under [ntfy], to see that it arrives
    TestPush,
}

pub async fn run(ctx: &Ctx, args: Args) -> Result<Exit> {
    match args.verb {
        None => start(ctx, args).await?,
        Some(Verb::Devices(args)) => devices::run(ctx, args).await?,
        Some(Verb::Stop) => {
            let result = ctx.client.call(&StopWeb).await?;
            let words = if result.stopped { "stopped the web page" } else { "the web page is off" };
            ctx.out.show(&result, || line(words));
        }
        Some(Verb::TestPush) => {
            ctx.client.call(&SendTestPush).await?;
            let result = serde_json::json!({"sent": true});
            ctx.out.show(&result, || line("the ntfy server has accepted the push"));
        }
    }
    Ok(Exit::Done)
}

async fn start(ctx: &Ctx, args: Args) -> Result<()> {
    let request = StartWeb {
        listen: args.listen,
        url: args.url,
        access: if args.read_only { DeviceAccess::ReadOnly } else { DeviceAccess::Full },
        name: args.name,
        expires: args.expires,
        folder: current_folder(),
    };
    let link = ctx.client.call(&request).await?;
    ctx.out.show(&link, || print(&link));
    link.warnings.iter().for_each(|warning| note(warning));
    // A name or a restriction is meant for the device that gets the printed link.
    let is_for_another_device = args.read_only || request.name.is_some();
    if !(args.no_open || ctx.out.json || is_for_another_device) && browser::is_available() {
        browser::open(ctx, request).await?;
    }
    Ok(())
}

fn print(link: &PairingLink) {
    // A failure to draw the code is no reason to hold back the link.
    let _ = print_qr_code(&link.url);
    line(link.url.as_str());
    let device = match link.access {
        DeviceAccess::Full => "one device, which can then run code as you",
        DeviceAccess::ReadOnly => "one read-only device",
    };
    let until = local(link.expires_at, "%R %Z");
    stderr_line(&format!("until {until}, this link or its code {} pairs {device}", link.code));
    if is_local(&link.page) {
        hint(
            "only this machine can open that address; for a phone, start a tunnel such as `tailscale serve`, and pass its address as --url",
        );
    }
}

/// The code goes to standard error, so that a script gets only the link. On a terminal it is black
/// on white whatever the theme is, because some cameras cannot read an inverted code.
fn print_qr_code(url: &Url) -> io::Result<()> {
    let code = QrCode::with_error_correction_level(url.as_str(), EcLevel::L);
    let picture = code.map_err(io::Error::other)?.render::<Dense1x2>().build();
    let black_on_white = Ansi256Color(16).on(Ansi256Color(231));
    let style = if io::stderr().is_terminal() { black_on_white } else { Style::new() };
    picture.lines().try_for_each(|row| writeln!(io::stderr(), "{style}{row}{style:#}"))
}
