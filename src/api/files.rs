//! Reads the files that a client attaches to a message.

use std::fs::File;
use std::io::Read;
use std::path::PathBuf;

use crate::model::{AttachedFile, ErrorKind, MAX_ATTACHED_BYTES, Result};

/// Reads at most one byte past the limit, so that a huge or endless file is refused at once.
pub fn read_files(paths: &[PathBuf]) -> Result<Vec<AttachedFile>> {
    let mut files = Vec::new();
    for path in paths {
        let (mut content, most) = (Vec::new(), MAX_ATTACHED_BYTES as u64 + 1);
        File::open(path).and_then(|file| file.take(most).read_to_end(&mut content)).map_err(
            |error| ErrorKind::Usage.because(format!("cannot attach {}: {error}", path.display())),
        )?;
        let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        files.push(AttachedFile { name, content: content.into() });
        AttachedFile::check_limits(&files)?;
    }
    Ok(files)
}
