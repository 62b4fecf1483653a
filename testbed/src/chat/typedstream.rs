//! Writes a text as Messages stores it in `attributedBody`: an `NSAttributedString` with one
//! attribute, archived by `NSArchiver`. A test checks the bytes with pytypedstream.

/// Messages archives either class, and the string inside is of the same kind.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Class {
    #[default]
    Immutable,
    Mutable,
}

const NEW: u8 = 0x84;
const NIL: u8 = 0x85;
const END: u8 = 0x86;
const FIRST_REFERENCE: u8 = 0x92;

#[derive(Default)]
struct Writer {
    bytes: Vec<u8>,
    /// Types and the names of classes are numbered in one table.
    names: Vec<&'static str>,
    /// Objects, classes and C strings are numbered in another. Only a class has its name here.
    objects: Vec<Option<&'static str>>,
}

impl Writer {
    fn number(&mut self, number: usize) {
        match u16::try_from(number) {
            Ok(small @ ..0x80) => self.bytes.push(small as u8),
            Ok(short) => self.bytes.extend([0x81].into_iter().chain(short.to_le_bytes())),
            Err(_) => self.bytes.extend([0x82].into_iter().chain((number as u32).to_le_bytes())),
        }
    }

    fn text(&mut self, text: &str) {
        self.number(text.len());
        self.bytes.extend(text.as_bytes());
    }

    fn name(&mut self, name: &'static str) {
        if let Some(at) = self.names.iter().position(|known| *known == name) {
            return self.bytes.push(FIRST_REFERENCE + at as u8);
        }
        self.names.push(name);
        self.bytes.push(NEW);
        self.text(name);
    }

    /// `classes` go from the object's own class up to, but without, `NSObject`.
    fn object(&mut self, classes: &[&'static str], fields: impl FnOnce(&mut Self)) {
        self.name("@");
        self.bytes.push(NEW);
        self.objects.push(None);
        let mut superclass = NIL;
        for class in classes.iter().copied().chain(["NSObject"]) {
            if let Some(at) = self.objects.iter().position(|known| *known == Some(class)) {
                superclass = FIRST_REFERENCE + at as u8;
                break;
            }
            self.objects.push(Some(class));
            self.bytes.push(NEW);
            self.name(class);
            self.number(matches!(class, "NSString" | "NSMutableString").into());
        }
        self.bytes.push(superclass);
        fields(self);
        self.bytes.push(END);
    }

    fn string(&mut self, classes: &[&'static str], text: &str) {
        self.object(classes, |writer| {
            writer.name("+");
            writer.text(text);
        });
    }

    fn zero(&mut self) {
        self.object(&["NSNumber", "NSValue"], |writer| {
            writer.name("*");
            writer.bytes.push(NEW);
            writer.objects.push(None);
            writer.name("i");
            writer.name("i");
            writer.number(0);
        });
    }
}

pub fn archive(text: &str, class: Class) -> Vec<u8> {
    let own = usize::from(class == Class::Immutable);
    let mut writer = Writer { bytes: vec![4], ..Writer::default() };
    writer.text("streamtyped");
    writer.number(1_000);
    writer.object(&["NSMutableAttributedString", "NSAttributedString"][own..], |writer| {
        writer.string(&["NSMutableString", "NSString"][own..], text);
        // One run of attributes, which covers the whole text.
        writer.name("iI");
        writer.number(1);
        writer.number(text.encode_utf16().count());
        writer.object(&["NSDictionary"], |writer| {
            writer.name("i");
            writer.number(1);
            writer.string(&["NSString"], "__kIMMessagePartAttributeName");
            writer.zero();
        });
    });
    writer.bytes
}
