//! Reads the text from `message.attributedBody`, which is often the only place that has it.
//!
//! The column holds an `NSAttributedString` in the typedstream format of Apple's `NSArchiver`. The
//! string is the archive's first value, so only the start of the archive is parsed:
//!
//! ```text
//! 04 "streamtyped" 1000          the format's version, its byte order, the system's version
//! "@" NEW class…                 an object, and its classes from its own up to NSObject
//! "@" NEW class…                 its first field, an NSString or NSMutableString
//! "+" LENGTH BYTES END           that string's UTF-8
//! ```
//!
//! A type, a class or a class's name is written out once, after `NEW`. Later it is a reference.

const HEADER: &[u8] = b"\x04\x0bstreamtyped";
const TWO_BYTES: u8 = 0x81;
const FOUR_BYTES: u8 = 0x82;
const NEW: u8 = 0x84;
const NIL: u8 = 0x85;
const END: u8 = 0x86;
/// The reference to the first type or name that was written out.
const FIRST_REFERENCE: u8 = 0x92;

struct Reader<'a> {
    rest: &'a [u8],
    /// The types and the names of classes, in the order in which they were written out.
    names: Vec<&'a [u8]>,
}

impl<'a> Reader<'a> {
    fn take(&mut self, count: usize) -> Option<&'a [u8]> {
        self.rest.split_off(..count)
    }

    fn byte(&mut self) -> Option<u8> {
        self.rest.split_off_first().copied()
    }

    fn expect(&mut self, byte: u8) -> Option<()> {
        (self.byte()? == byte).then_some(())
    }

    /// An unsigned number. The bytes from 0x80 to 0x91 are tags, and each other byte is its own
    /// value.
    fn number(&mut self) -> Option<usize> {
        match self.byte()? {
            TWO_BYTES => Some(u16::from_le_bytes(self.take(2)?.try_into().ok()?).into()),
            FOUR_BYTES => u32::from_le_bytes(self.take(4)?.try_into().ok()?).try_into().ok(),
            0x80..FIRST_REFERENCE => None,
            small => Some(small.into()),
        }
    }

    fn bytes(&mut self) -> Option<&'a [u8]> {
        let length = self.number()?;
        self.take(length)
    }

    fn name(&mut self) -> Option<&'a [u8]> {
        match self.byte()? {
            NEW => {
                let name = self.bytes()?;
                self.names.push(name);
                Some(name)
            }
            reference => {
                self.names.get(usize::from(reference.checked_sub(FIRST_REFERENCE)?)).copied()
            }
        }
    }

    /// Reads the start of an object, which must be of `class` or of a subclass.
    fn begin_object(&mut self, class: &[u8]) -> Option<()> {
        (self.name()? == b"@").then_some(())?;
        self.expect(NEW)?;
        let mut is_of_class = false;
        loop {
            match self.byte()? {
                NEW => {
                    is_of_class |= self.name()? == class;
                    let _version = self.number()?;
                }
                NIL | FIRST_REFERENCE.. => return is_of_class.then_some(()),
                _ => return None,
            }
        }
    }
}

/// Returns `None` for anything but a whole string, so that a text is never passed on cut short.
pub fn text(archive: &[u8]) -> Option<&str> {
    let mut reader = Reader { rest: archive.strip_prefix(HEADER)?, names: Vec::new() };
    let _system_version = reader.number()?;
    reader.begin_object(b"NSAttributedString")?;
    reader.begin_object(b"NSString")?;
    (reader.name()? == b"+").then_some(())?;
    let text = reader.bytes()?;
    reader.expect(END)?;
    str::from_utf8(text).ok()
}

#[cfg(test)]
mod tests {
    use testbed::chat::typedstream::{Class, archive};

    use super::*;

    #[test]
    fn a_text_of_any_length_is_read_whole() {
        for length in [0, 1, 127, 128, 145, 146, 255, 256, 32_767, 32_768, 65_535, 65_536, 70_000] {
            let body = "é".repeat(length / 2) + &"+".repeat(length % 2);
            for class in [Class::Immutable, Class::Mutable] {
                assert_eq!(text(&archive(&body, class)), Some(&*body), "{length}");
            }
        }
    }

    #[test]
    fn a_damaged_archive_never_panics_and_a_cut_one_gives_no_part_of_the_text() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..20_000 {
            let body: String = (0..random.usize(..80)).map(|_| random.char(..)).collect();
            let class = if random.bool() { Class::Mutable } else { Class::Immutable };
            let mut bytes = archive(&body, class);
            let cut = text(&bytes[..random.usize(..bytes.len())]);
            assert!(cut.is_none_or(|text| text == body), "{body:?}");
            for _ in 0..random.usize(1..4) {
                let at = random.usize(HEADER.len()..bytes.len().min(140));
                let byte = if random.bool() { random.u8(0x80..0x9a) } else { random.u8(..) };
                match random.u8(..3) {
                    0 => bytes[at] = byte,
                    1 => bytes.insert(at, byte),
                    _ => drop(bytes.remove(at)),
                }
            }
            assert!(text(&bytes).is_none_or(|text| text.len() < bytes.len()));
        }
    }
}
