//! What we know about agents: how to recognise one, read its screen, word a text for it and find
//! that text in its records.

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

pub use box_content::{BoxContent, Extent, OurText, probe, trailing_probes};
pub use detect::{assume, detect, detect_as, has_its_name};
pub use input::InputBox;
pub use menu::{Focus, Menu};
pub use parsed_screen::{LimitNotice, ParsedScreen};
pub use prepare::PreparedText;
pub use profile::{Profile, Profiles};
pub use reset::Reset;
pub use screen::Screen;
