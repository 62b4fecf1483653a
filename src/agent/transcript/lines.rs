//! Reads the lines of a growing file from either end, without loading the whole file.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::ops::ControlFlow;
use std::path::Path;

/// Calls `each` with every complete line after `offset` and that line's offset, and advances
/// `offset` past the line.
pub fn forwards(path: &Path, offset: &mut u64, mut each: impl FnMut(u64, &[u8])) -> io::Result<()> {
    let length = path.metadata()?.len();
    if length == *offset {
        return Ok(());
    } else if length < *offset {
        // The file was rewritten, so read it from the start. Its old records cannot prove a
        // message, because they are too old or already claimed.
        *offset = 0;
    }
    let mut file = BufReader::new(File::open(path)?);
    file.seek(SeekFrom::Start(*offset))?;
    let mut line = Vec::new();
    while file.read_until(b'\n', &mut line)? > 0 && line.ends_with(b"\n") {
        each(*offset, &line);
        *offset += line.len() as u64;
        line.clear();
    }
    Ok(())
}

pub fn first(path: &Path) -> io::Result<Vec<u8>> {
    let mut line = Vec::new();
    BufReader::new(File::open(path)?).read_until(b'\n', &mut line)?;
    Ok(line)
}

/// Calls `each` with every line, last line first, until `each` breaks. Returns the offset of the
/// line at which `each` broke, or else 0.
pub fn backwards(path: &Path, each: impl FnMut(&[u8]) -> ControlFlow<()>) -> io::Result<u64> {
    backwards_from(path, u64::MAX, each)
}

/// Like [`backwards`], but skips the part of the file from offset `end` on.
pub fn backwards_from(
    path: &Path,
    end: u64,
    mut each: impl FnMut(&[u8]) -> ControlFlow<()>,
) -> io::Result<u64> {
    let mut file = File::open(path)?;
    let mut start = file.metadata()?.len().min(end);
    let mut partial = Vec::new();
    while start > 0 {
        // Double the block's size, so that a very long line is not copied once for each of its
        // blocks.
        let size = start.min(partial.len().max(1 << 16) as u64);
        start -= size;
        let mut block = Vec::new();
        file.seek(SeekFrom::Start(start))?;
        (&mut file).take(size).read_to_end(&mut block)?;
        block.append(&mut partial);
        let mut lines = block.split(|&byte| byte == b'\n');
        if start > 0 {
            partial = lines.next().unwrap_or_default().to_vec();
        }
        let mut end = start + block.len() as u64 + 1;
        for line in lines.rev() {
            end -= line.len() as u64 + 1;
            if each(line).is_break() {
                return Ok(end);
            }
        }
    }
    Ok(0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_incomplete_line_is_read_once_it_is_complete() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let (mut offset, mut seen) = (0, Vec::new());
        for content in ["a\nb", "a\nbc\n"] {
            std::fs::write(&file, content).unwrap();
            forwards(file.path(), &mut offset, |at, line| seen.push((at, line.to_vec()))).unwrap();
        }
        assert_eq!(seen, [(0, b"a\n".to_vec()), (2, b"bc\n".to_vec())]);
    }

    #[test]
    fn backwards_reads_lines_longer_than_a_block() {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, format!("a\n{}\nccc", "b".repeat(300_000))).unwrap();
        let mut lengths = Vec::new();
        backwards(file.path(), |line| {
            lengths.push(line.len());
            ControlFlow::Continue(())
        })
        .unwrap();
        assert_eq!(lengths, [3, 300_000, 1]);
        let stop = |line: &[u8]| {
            if line.len() > 3 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        };
        assert_eq!(backwards(file.path(), stop).unwrap(), 2);
    }
}
