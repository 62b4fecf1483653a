//! The files that a sender attaches to a message.

use std::fmt;

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use imagesize::ImageType;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{Error, ErrorKind, Result};

/// The most bytes that all the files of one message can have.
pub const MAX_ATTACHED_BYTES: usize = 8 << 20;
pub const MAX_ATTACHED_FILES: usize = 10;
const MAX_NAME_PART_BYTES: usize = 80;

#[derive(Clone, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(deny_unknown_fields)]
pub struct AttachedFile {
    /// The file's name, without a folder.
    pub name: String,
    /// In Base64.
    #[serde(serialize_with = "to_base64", deserialize_with = "from_base64")]
    #[schema(value_type = String, format = Byte)]
    pub content: Bytes,
}

impl fmt::Debug for AttachedFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "a file of {} bytes", self.content.len())
    }
}

fn to_base64<S: Serializer>(content: &Bytes, to: S) -> Result<S::Ok, S::Error> {
    to.serialize_str(&BASE64_STANDARD.encode(content))
}

fn from_base64<'de, D: Deserializer<'de>>(from: D) -> Result<Bytes, D::Error> {
    let decoded = BASE64_STANDARD.decode(String::deserialize(from)?);
    decoded.map(Bytes::from).map_err(|_| serde::de::Error::custom("`content` is not Base64"))
}

string_enum! {
    /// How a file has reached the agent. `missing` means that the agent took a picture into its
    /// input box, and then recorded neither the picture nor its path. `unknown` means that the
    /// transcript does not show whether the picture has arrived.
    pub enum AttachmentForm { Picture, Path, Missing, Unknown }
}

/// What a receipt says about an attached file.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Attachment {
    pub name: String,
    pub bytes: u32,
    /// The file is a PNG, JPEG, GIF or WebP picture.
    pub is_picture: bool,
    /// Where the file was written on the agent's host. Null until the message is at the head of its queue.
    pub path: Option<String>,
    /// Null unless the message has been delivered.
    pub arrived_as: Option<AttachmentForm>,
}

impl Attachment {
    /// Says how the file has reached the agent. Returns `None` until the message is delivered.
    pub fn arrival(&self) -> Option<String> {
        let (name, path) = (&self.name, self.path.as_deref().unwrap_or_default());
        Some(match self.arrived_as? {
            AttachmentForm::Picture => format!("{name} arrived as a picture"),
            AttachmentForm::Path if self.is_picture => {
                format!("{name} arrived as its path, and not as a picture: {path}")
            }
            AttachmentForm::Path => format!("{name} arrived as its path: {path}"),
            AttachmentForm::Unknown => format!(
                "{name} may not have arrived: the agent's transcript does not confirm that picture. The file is {path}"
            ),
            AttachmentForm::Missing => {
                format!("{name} did not arrive: the agent has dropped it. The file is {path}")
            }
        })
    }
}

impl AttachedFile {
    /// Refuses files that are past the limits.
    pub fn check_limits(files: &[Self]) -> Result<()> {
        if files.len() > MAX_ATTACHED_FILES {
            Err(ErrorKind::Limit
                .because(format!("a message takes at most {MAX_ATTACHED_FILES} files")))
        } else if files.iter().map(|file| file.content.len()).sum::<usize>() > MAX_ATTACHED_BYTES {
            Err(Self::too_large())
        } else {
            Ok(())
        }
    }

    pub fn too_large() -> Error {
        ErrorKind::Limit
            .because("the attached files are larger than the limit of 8 MiB for one message")
            .hint("put the file where the agent can read it, and send the agent its path")
    }

    /// Detects the type from the bytes, because agents trust the extension, which can be wrong.
    fn picture_extension(&self) -> Option<&'static str> {
        imagesize::blob_size(&self.content).ok()?;
        match imagesize::image_type(&self.content).ok()? {
            ImageType::Png => Some("png"),
            ImageType::Jpeg => Some("jpg"),
            ImageType::Gif => Some("gif"),
            ImageType::Webp => Some("webp"),
            _ => None,
        }
    }

    /// Describes each file under a name that is safe in a path and in a prompt, and that no other of
    /// the files has.
    pub fn describe_all(files: &[Self]) -> Vec<Attachment> {
        let mut attachments: Vec<Attachment> = Vec::new();
        for file in files {
            let is_plain = |c: char| c.is_alphanumeric() || "._-".contains(c);
            let name = file.name.rsplit('/').next().unwrap_or_default();
            let name: String = name.chars().map(|c| if is_plain(c) { c } else { '_' }).collect();
            let name = name.trim_matches(['.', '-']);
            let (stem, extension) = name.rsplit_once('.').unwrap_or((name, ""));
            let cut = |text: &str, most| text[..text.floor_char_boundary(most)].to_owned();
            let stem = cut(if stem.is_empty() { "file" } else { stem }, MAX_NAME_PART_BYTES);
            let picture = file.picture_extension();
            let extension = cut(picture.unwrap_or(extension), MAX_NAME_PART_BYTES);
            let mut names = super::numbered_names(&stem)
                .map(|stem| format!("{stem}.{extension}").trim_end_matches('.').to_owned());
            let is_free = |name: &String| {
                attachments.iter().all(|other| other.name.to_lowercase() != name.to_lowercase())
            };
            attachments.push(Attachment {
                name: names.find(is_free).expect("the names do not end"),
                bytes: file.content.len() as u32,
                is_picture: picture.is_some(),
                path: None,
                arrived_as: None,
            });
        }
        attachments
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_become_plain_and_distinct_and_a_picture_is_known_by_its_content() {
        let picture = b"GIF89a\x01\x00\x01\x00\x00\x00\x00;";
        let files: [(&str, &[u8]); 6] = [
            ("../../My Shot.PNG", picture),
            ("my_shot", picture),
            ("fake.png", b"text"),
            ("..", b""),
            ("@$(x)\n.env", b""),
            (".env", b""),
        ];
        let file = |(name, content): (&str, &'static [u8])| AttachedFile {
            name: name.into(),
            content: content.into(),
        };
        let described = AttachedFile::describe_all(&files.map(file));
        let names: Vec<_> = described.iter().map(|file| (&*file.name, file.is_picture)).collect();
        let expected = [
            ("My_Shot.gif", true),
            ("my_shot-2.gif", true),
            ("fake.png", false),
            ("file", false),
            ("___x__.env", false),
            ("env", false),
        ];
        assert_eq!(names, expected);
    }
}
