use super::exit::Exit;
use super::follow::{self, Sending};
use super::{Ctx, place};
use crate::api::{Resend, route};
use crate::model::{MessageId, Result};

#[derive(clap::Args)]
pub struct Args {
    /// The message's id. The new message gets one of its own
    id: MessageId,
    /// Send it here instead, as when its agent has exited
    #[arg(long, value_name = "TARGET")]
    to: Option<String>,
    /// With --to, skip detection and use this profile
    #[arg(long, value_name = "PROFILE", requires = "to")]
    agent: Option<String>,
    #[command(flatten)]
    sending: Sending,
}

pub async fn run(ctx: &Ctx, args: Args) -> Result<Exit> {
    let request = Resend {
        of: args.id,
        id: MessageId::mint(),
        to: args.to.map(|target| ctx.target(target, args.agent)),
        caller: place::caller(),
    };
    let interrupts = follow::interrupts();
    let receipt = ctx.client.call(route::RESEND, &request).await;
    let receipt = receipt.map_err(|error| follow::name_ids(error, [&request.id]))?;
    Ok(args.sending.finish(ctx, vec![receipt], false, interrupts).await)
}
