//! Reads the lines of a growing file from either end, without loading the whole file.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::ops::ControlFlow;
use std::os::unix::fs::FileExt;
use std::path::Path;

/// A longer line, such as a huge tool result, is never loaded. The record of the longest message
/// with the largest pictures is shorter than this.
pub const MAX_LINE_BYTES: u64 = 16 << 20;
const BLOCK_BYTES: usize = 1 << 16;

/// Calls `each` with every complete line after `offset` and that line's offset, and advances
/// `offset` past the line. A line that is too long counts as an empty line.
pub fn forwards(path: &Path, offset: &mut u64, mut each: impl FnMut(u64, &[u8])) -> io::Result<()> {
    let every_line = |at, line: Option<&[u8]>| {
        each(at, line.unwrap_or(b"\n"));
        ControlFlow::Continue(())
    };
    forwards_until(path, offset, every_line).map(drop)
}

/// Like [`forwards`], but passes `None` for a line that is too long, and stops before the line at
/// which `each` breaks. Returns true if it has reached an incomplete line at the end of the file.
pub fn forwards_until(
    path: &Path,
    offset: &mut u64,
    mut each: impl FnMut(u64, Option<&[u8]>) -> ControlFlow<()>,
) -> io::Result<bool> {
    let length = path.metadata()?.len();
    if length == *offset {
        return Ok(false);
    } else if length < *offset {
        // The file was rewritten, so read it from the start. Its old records cannot prove a
        // message, because they are too old or already claimed.
        *offset = 0;
    }
    let mut file = BufReader::with_capacity(BLOCK_BYTES, File::open(path)?);
    file.seek(SeekFrom::Start(*offset))?;
    // The part of the current line that was in earlier blocks. Most lines need no such copy.
    let (mut start, mut line_bytes) = (Vec::new(), 0);
    loop {
        let block = file.fill_buf()?;
        if block.is_empty() {
            return Ok(line_bytes > 0);
        }
        let end = memchr::memchr(b'\n', block);
        let part = end.map_or(block, |end| &block[..=end]);
        line_bytes += part.len() as u64;
        let fits = line_bytes <= MAX_LINE_BYTES;
        if fits && (end.is_none() || !start.is_empty()) {
            start.extend_from_slice(part);
        }
        if end.is_some() {
            let line = if start.is_empty() { part } else { &start };
            if each(*offset, fits.then_some(line)).is_break() {
                return Ok(false);
            }
            *offset += std::mem::take(&mut line_bytes);
            start.clear();
        }
        let used = part.len();
        file.consume(used);
    }
}

pub fn first(path: &Path) -> io::Result<Vec<u8>> {
    let mut line = Vec::new();
    BufReader::new(File::open(path)?.take(MAX_LINE_BYTES)).read_until(b'\n', &mut line)?;
    Ok(line)
}

/// Calls `each` with every line, last line first, until `each` breaks. Returns the offset of the
/// line at which `each` broke, or else 0. A line that is too long counts as an empty line.
pub fn backwards(path: &Path, each: impl FnMut(&[u8]) -> ControlFlow<()>) -> io::Result<u64> {
    backwards_from(path, u64::MAX, each)
}

/// Like [`backwards`], but skips the part of the file from offset `end` on.
pub fn backwards_from(
    path: &Path,
    end: u64,
    mut each: impl FnMut(&[u8]) -> ControlFlow<()>,
) -> io::Result<u64> {
    let file = File::open(path)?;
    let read = |from: u64, to: u64| {
        let mut bytes = vec![0; (to - from) as usize];
        file.read_exact_at(&mut bytes, from).map(|()| bytes)
    };
    let mut block_end = file.metadata()?.len().min(end);
    let mut line_end = block_end;
    while block_end > 0 {
        let block_start = block_end.saturating_sub(BLOCK_BYTES as u64);
        let block = read(block_start, block_end)?;
        let after_newlines = memchr::memrchr_iter(b'\n', &block).map(|newline| newline + 1);
        for index in after_newlines.chain((block_start == 0).then_some(0)) {
            let line_start = block_start + index as u64;
            let flow = match line_end - line_start {
                length if line_end <= block_end => each(&block[index..][..length as usize]),
                ..=MAX_LINE_BYTES => each(&read(line_start, line_end)?),
                _ => each(b""),
            };
            if flow.is_break() {
                return Ok(line_start);
            }
            line_end = line_start.saturating_sub(1);
        }
        block_end = block_start;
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

    #[test]
    fn a_line_that_is_too_long_is_passed_over_in_both_directions() {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, format!("a\n{}\ncc\nd", "b".repeat(MAX_LINE_BYTES as usize + 1)))
            .unwrap();
        let mut lengths = Vec::new();
        let is_unfinished = forwards_until(file.path(), &mut 0, |_, line| {
            lengths.push(line.map(<[u8]>::len));
            ControlFlow::Continue(())
        });
        assert_eq!((lengths, is_unfinished.unwrap()), (vec![Some(2), None, Some(3)], true));
        let mut lengths = Vec::new();
        let note = |line: &[u8]| {
            lengths.push(line.len());
            ControlFlow::Continue(())
        };
        backwards(file.path(), note).unwrap();
        assert_eq!(lengths, [1, 2, 0, 1]);
    }
}
