//! From a terminal's bytes to keys and pastes.

const START: &[u8] = b"\x1b[200~";
const END: &[u8] = b"\x1b[201~";

#[derive(Debug, PartialEq)]
pub enum Key {
    Paste(String),
    Text(char),
    Enter,
    Backspace,
    EraseLine,
    Up,
    Down,
    Escape,
    Other(u8),
}

#[derive(Default)]
pub struct Parser {
    pending: Vec<u8>,
}

impl Parser {
    /// The keys of one read.
    pub fn feed(&mut self, bytes: &[u8]) -> Vec<Key> {
        // Searching all of a long paste for its end after every read would take quadratic time.
        let searched = self.pending.len().saturating_sub(END.len());
        let in_paste = self.pending.starts_with(START);
        self.pending.extend(bytes);
        if in_paste && find_end(&self.pending[searched..]).is_none() {
            return Vec::new();
        }
        let (mut keys, mut used) = (Vec::new(), 0);
        while let Some((key, length)) = next(&self.pending[used..], used > 0) {
            keys.push(key);
            used += length;
        }
        self.pending.drain(..used);
        keys
    }
}

fn find_end(bytes: &[u8]) -> Option<usize> {
    bytes.windows(END.len()).position(|window| window == END)
}

/// An Escape at the end of a longer read is taken for the start of a sequence that was cut.
fn next(bytes: &[u8], follows: bool) -> Option<(Key, usize)> {
    if let Some(body) = bytes.strip_prefix(START) {
        let length = find_end(body)?;
        let text = String::from_utf8_lossy(&body[..length]).replace('\r', "\n");
        return Some((Key::Paste(text), START.len() + length + END.len()));
    }
    Some(match bytes {
        [0x1b] if !follows => (Key::Escape, 1),
        _ if START.starts_with(bytes) => return None,
        [0x1b, b'[', b'A', ..] => (Key::Up, 3),
        [0x1b, b'[', b'B', ..] => (Key::Down, 3),
        [0x1b, ..] => (Key::Escape, 1),
        [b'\r', ..] => (Key::Enter, 1),
        [0x7f, ..] => (Key::Backspace, 1),
        [0x15, ..] => (Key::EraseLine, 1),
        [byte @ ..0x20, ..] => (Key::Other(*byte), 1),
        _ => {
            let start = bytes[..bytes.len().min(4)].utf8_chunks().next()?;
            let character = start.valid().chars().next()?;
            (Key::Text(character), character.len_utf8())
        }
    })
}
