//! Everything that is specific to agents: detecting an agent, parsing its screen, preparing a text
//! for it, and finding that text in its transcript.

mod approval;
mod attached;
pub mod authoring;
mod box_content;
mod command_line;
mod detect;
mod input;
mod menu;
mod parsed_screen;
mod prepare;
pub mod profile;
mod reset;
mod screen;
pub mod transcript;
pub mod version;

pub use approval::Approval;
pub use attached::PlacedFile;
pub use box_content::{BoxContent, Extent, OurText, probe, trailing_probes};
pub use detect::{assume_foreground_is_agent, detect, detect_as, has_agent_name};
pub use input::InputBox;
pub use menu::{Focus, Menu};
pub use parsed_screen::{LimitNotice, ParsedScreen, TurnPhase};
pub use prepare::PreparedText;
pub use profile::{Profile, Profiles};
pub use reset::Reset;
pub use screen::Screen;
