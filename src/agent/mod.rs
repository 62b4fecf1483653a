//! What we know about agents: how to recognise one, read its screen, word a text for it and find
//! that text in its records.

mod command_line;
mod detect;
mod input;
mod menu;
mod prepare;
pub mod profile;
mod reading;
mod reset;
mod screen;
mod shown;
pub mod transcript;
pub mod version;

pub use detect::{assume, detect, detect_as, has_its_name};
pub use input::InputBox;
pub use menu::{Focus, Menu};
pub use prepare::Prepared;
pub use profile::{Profile, Profiles};
pub use reading::{Reading, Sign};
pub use reset::Reset;
pub use screen::Screen;
pub use shown::{Extent, Ours, Shown, probe, trailing_probes};
