//! `ackmux web devices`: lists and revokes the paired devices.

use crate::api::web::{ListDevices, RevokeDevices};
use crate::cli::Ctx;
use crate::cli::output::{line, stderr_line, table};
use crate::model::text::age;
use crate::model::time::local;
use crate::model::{Device, Result};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    verb: Option<Verb>,
}

#[derive(clap::Subcommand)]
enum Verb {
    /// Unpair a device at once
    #[command(visible_alias = "rm")]
    Revoke {
        /// The device's id or name
        #[arg(required_unless_present = "all")]
        device: Option<String>,
        /// Revoke every device, and every link that has not been used
        #[arg(long, conflicts_with = "device")]
        all: bool,
    },
}

pub async fn run(ctx: &Ctx, args: Args) -> Result<()> {
    let devices = match &args.verb {
        None => ctx.client.call(&ListDevices).await?,
        Some(Verb::Revoke { device, .. }) => {
            ctx.client.call(&device.clone().map_or(RevokeDevices::All, RevokeDevices::One)).await?
        }
    };
    ctx.out.show(&devices, || match args.verb {
        _ if devices.is_empty() => stderr_line("no device is paired; `ackmux web` pairs one"),
        None => table(["ID", "NAME", "ACCESS", "PAIRED", "LAST SEEN"], devices.iter().map(row)),
        Some(Verb::Revoke { .. }) => {
            devices
                .iter()
                .for_each(|device| line(&format!("revoked {} ({})", device.id, device.name)));
        }
    });
    Ok(())
}

fn row(device: &Device) -> [String; 5] {
    [
        device.id.clone(),
        device.name.clone(),
        device.access.to_string(),
        local(device.paired_at, "%F %R"),
        format!("{} ago", age(device.seen_at)),
    ]
}
