//! `ackmux man`: prints the man page, or writes one page for each command.

use std::path::PathBuf;

use clap::CommandFactory;

use super::Cli;
use super::exit::Exit;
use crate::model::{ErrorKind, Result};

#[derive(clap::Args)]
pub struct Args {
    /// Write one page for each command into this folder, such as ~/.local/share/man/man1, instead
    /// of printing
    #[arg(long)]
    dir: Option<PathBuf>,
}

pub fn run(Args { dir }: Args) -> Result<Exit> {
    let written = match dir {
        Some(dir) => std::fs::create_dir_all(&dir)
            .and_then(|()| clap_mangen::generate_to(Cli::command(), dir)),
        None => clap_mangen::Man::new(Cli::command()).render(&mut std::io::stdout()),
    };
    match written {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => {
            Err(ErrorKind::Refused.because(format!("cannot write the manual: {error}")))
        }
        _ => Ok(Exit::Done),
    }
}
