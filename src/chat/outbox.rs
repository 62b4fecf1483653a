//! What goes to a chat. Each part is a row, so a failure repeats only that part.

use serde::{Deserialize, Serialize};

use super::markup::{self, Span};
use super::{Address, Bridge, Retry, Sent, Service, lock};
use crate::hooks;
use crate::model::{EventKind, Reaction, Result};
use crate::store::{Docket, Happening};

/// An answer of more parts than this goes as a file.
const MOST_PARTS: usize = 4;

#[derive(Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Item {
    Say {
        to: Address,
        text: Vec<Span>,
    },
    Upload {
        to: Address,
        name: String,
        text: String,
    },
    React {
        chat: String,
        message: String,
        reaction: Reaction,
    },
    /// Shows a dialog, and later how it has ended. They name it by its token.
    Ask {
        chat: String,
        token: String,
    },
    Settle {
        chat: String,
        token: String,
    },
}

impl Item {
    fn chat(&self) -> &str {
        match self {
            Self::Say { to, .. } | Self::Upload { to, .. } => &to.spot.chat,
            Self::React { chat, .. } | Self::Ask { chat, .. } | Self::Settle { chat, .. } => chat,
        }
    }

    /// Reactions have their own lane, so that they neither wait for a message nor hold one up.
    pub fn store(&self, docket: &Docket) -> Result<()> {
        let lane = if matches!(self, Self::React { .. }) { "react" } else { "say" };
        docket.dispatch(&format!("{lane}:{}", self.chat()), self)
    }
}

pub fn say<S: Service>(docket: &Docket, to: &Address, text: &[Span]) -> Result<()> {
    markup::split(text, S::PART)
        .into_iter()
        .try_for_each(|text| Item::Say { to: to.clone(), text }.store(docket))
}

pub fn tell<S: Service>(docket: &Docket, to: &Address, words: &str) -> Result<()> {
    say::<S>(docket, to, &[markup::plain(words)])
}

pub fn answer<S: Service>(docket: &Docket, to: &Address, markdown: &str) -> Result<()> {
    let mut parts = markup::split(&markup::from_markdown(markdown), S::PART);
    if parts.is_empty() {
        return tell::<S>(docket, to, "The turn has ended with no answer.");
    }
    let long = parts.len() > MOST_PARTS;
    parts.truncate(if long { 1 } else { MOST_PARTS });
    parts.into_iter().try_for_each(|text| Item::Say { to: to.clone(), text }.store(docket))?;
    let file = long.then(|| Item::Upload {
        to: to.clone(),
        name: "answer.md".to_owned(),
        text: markdown.to_owned(),
    });
    file.map_or(Ok(()), |file| file.store(docket))
}

impl Bridge {
    pub(super) async fn post<S: Service>(&self, service: &S) {
        crate::runtime::outbox::run(
            self.sessions.store(),
            super::AFTER_COMMIT,
            || self.docket(|docket| docket.lanes()),
            |lane| self.post_first(service, lane),
        )
        .await;
    }

    async fn post_first<S: Service>(&self, service: &S, lane: String) -> Result<()> {
        let Some((id, item)) = self.docket(|docket| docket.first_in::<Item>(&lane))? else {
            return Ok(());
        };
        for failures in 1.. {
            hooks::at("before_post").await;
            let setback = self.carry_out(service, &item).await.err();
            lock(&self.contact).post_error = setback
                .as_ref()
                .filter(|setback| setback.retry != Retry::Never)
                .map(|setback| setback.error.clone());
            let Some(setback) = setback else { break };
            let dropped = setback.retry == Retry::Never;
            if failures == 1 || dropped {
                self.report(&Happening::action(
                    EventKind::ChatPost,
                    "posted",
                    if dropped { "dropped" } else { "failed" },
                    &setback.error,
                ));
            }
            if dropped {
                self.excuse::<S>(&item, &setback.error.message)?;
                break;
            }
            tokio::time::sleep(setback.retry.pause(failures)).await;
        }
        hooks::at("after_post").await;
        self.docket(|docket| docket.dispatched(id))?;
        if !matches!(item, Item::React { .. }) {
            tokio::time::sleep(self.settings().pace * S::slowness(item.chat())).await;
        }
        Ok(())
    }

    /// Says what the service has refused, in plain words that it has no cause to refuse too.
    fn excuse<S: Service>(&self, item: &Item, why: &str) -> Result<()> {
        const START: &str = "Something could not be sent here";
        let to = match item {
            Item::Say { text, .. }
                if text.first().is_some_and(|span| span.text.starts_with(START)) =>
            {
                return Ok(());
            }
            Item::Say { to, .. } | Item::Upload { to, .. } => to.clone(),
            Item::Ask { token, .. } if let Some(to) = self.asked_at(token)? => to,
            _ => return Ok(()),
        };
        let to = Address { reply_to: None, ..to };
        self.docket(|docket| {
            tell::<S>(
                docket,
                &to,
                &format!("{START} ({why}). {}screen shows the agent.", S::PREFIX),
            )
        })
    }

    async fn carry_out<S: Service>(&self, service: &S, item: &Item) -> Sent {
        match item {
            Item::Say { to, text } => service.send(to, text, &[]).await.map(drop),
            Item::Upload { to, name, text } => service.upload(to, name, text).await,
            Item::React { chat, message, reaction } => {
                service.react(chat, message, *reaction).await
            }
            Item::Ask { token, .. } => self.show_dialog(service, token).await,
            Item::Settle { token, .. } => self.show_outcome(service, token).await,
        }
    }
}
