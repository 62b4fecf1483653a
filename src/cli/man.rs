use std::path::PathBuf;

use clap::CommandFactory;

use super::Cli;
use super::exit::Exit;
use crate::model::{ErrorKind, Result};

#[derive(clap::Args)]
pub struct Args {
    /// Write a page for each command into this folder instead, such as ~/.local/share/man/man1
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
