//! What stays the same through all the scripts of one test: the profile, the proof and the text.

use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::Arc;

use ackmux::agent::{BoxContent, InputBox, ParsedScreen, PreparedText, Profile, Profiles};
use ackmux::delivery::state::Plan;
use ackmux::model::{Proof, SendOptions};

/// How a prompt in the agent's records relates to our text.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Match {
    Whole,
    Trace,
    Nothing,
}

/// What the box holds, and whether that is all of our text followed by something else.
type Content = (BoxContent, bool);

pub struct Setup {
    profile: Arc<Profile>,
    pub proof: Proof,
    pub text: &'static str,
    prepared: PreparedText,
    /// Earlier answers of [`Self::content`], which would otherwise take most of the tests' time.
    contents: RefCell<HashMap<(Option<String>, u8), Content>>,
}

impl Setup {
    pub fn new(profile: &str, proof: Proof) -> Self {
        let profile = Profiles::built_in().get(profile).unwrap();
        // At a plain prompt, a newline would be an Enter.
        let text = if profile.has_plain_prompt() { "run the tests" } else { "run\nthe tests" };
        let prepared = PreparedText::new(&profile, text, false, 40);
        Self { profile, proof, text, prepared, contents: RefCell::default() }
    }

    pub fn has_plain_prompt(&self) -> bool {
        self.profile.has_plain_prompt()
    }

    /// The plan that a delivery makes for a message with those options.
    pub fn plan(&self, options: SendOptions) -> Plan {
        Plan {
            options: SendOptions { steer: options.steer && self.profile.steer, ..options },
            proof: self.proof,
            plain_prompt: self.has_plain_prompt(),
            has_hooks: self.profile.signs.blocked_by_hook.is_some() && !options.command,
            timing: self.profile.timing.clone(),
        }
    }

    /// The text as it is pasted, with the profile's suffix.
    pub fn paste(&self) -> String {
        self.prepared.pieces.concat()
    }

    /// `drawn` is the text in the box, or `None` where no box shows.
    pub fn content(&self, drawn: &Option<String>, probes: u8) -> Content {
        let read = || {
            let input = drawn.as_ref().map(|drawn| InputBox {
                text: drawn.clone(),
                empty: drawn.is_empty(),
                rows: drawn.split('\n').count(),
                ..InputBox::default()
            });
            let screen = ParsedScreen { input, ..ParsedScreen::default() };
            let content = self.prepared.shown_in(&screen, probes);
            (content, content == BoxContent::Mixed && self.prepared.is_followed_in(&screen))
        };
        *self.contents.borrow_mut().entry((drawn.clone(), probes)).or_insert_with(read)
    }

    pub fn compare(&self, prompt: &str) -> Match {
        if self.prepared.is_recorded_as(prompt) {
            Match::Whole
        } else if self.prepared.has_fragment_in(prompt) {
            Match::Trace
        } else {
            Match::Nothing
        }
    }
}

/// Only the text is printed, since a failure prints the whole world.
impl std::fmt::Debug for Setup {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.text.fmt(f)
    }
}
