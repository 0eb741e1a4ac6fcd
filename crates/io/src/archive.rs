//! The files in a zip archive.

use std::io::{self, Cursor, Read};
use std::path::{Path, PathBuf};

use zip::result::ZipError;
use zip::{CompressionMethod, ZipArchive};

use crate::compression::GZIP;
use crate::{Error, Expansion, Input, PathContext, Result, Seekable, Spool};

/// That of a first member, and that of an archive with none.
pub(crate) const SIGNATURES: [&[u8]; 2] = [b"PK\x03\x04", b"PK\x05\x06"];

/// An open zip archive.
pub struct Archive {
    input: Input,
    zip: ZipArchive<Seekable>,
    members: Vec<Member>,
}

/// A file in an [`Archive`].
#[derive(Clone, Debug)]
pub struct Member {
    /// Its path inside the archive, with `/` after each folder.
    pub name: String,
    /// Its size, which reading it cannot exceed.
    pub size: u64,
    /// Its size in the archive.
    pub stored: u64,
    number: usize,
}

impl Member {
    /// Whether it is empty or hidden, or is what a file manager adds, such as `__MACOSX/._a.csv`.
    pub fn is_litter(&self) -> bool {
        let is_litter = |part: &str| crate::is_hidden(part) || part == "Thumbs.db";
        self.size == 0 || self.name.split('/').any(is_litter)
    }
}

fn refusal(archive: &Path, problem: impl Into<String>) -> Error {
    let cause = io::Error::new(io::ErrorKind::InvalidData, problem.into());
    Error::System { action: "read", path: archive.to_owned(), cause }
}

fn unsound(archive: &Path, cause: ZipError) -> Error {
    refusal(
        archive,
        match cause {
            ZipError::CompressionMethodNotSupported(method) => {
                format!("it is packed with zip's method {method}; unzip it first")
            }
            other => format!("it is not a sound zip archive ({other})"),
        },
    )
}

impl Archive {
    /// Whether a file that starts with `head` is one.
    pub fn recognises(head: &[u8]) -> bool {
        SIGNATURES.iter().any(|signature| head.starts_with(signature))
    }

    /// Reads its list of files. It is refused if it is encrypted, or expands past [`Expansion::ANY`].
    pub fn open(input: &Input) -> Result<Archive> {
        let (path, mut members) = (input.name(), Vec::new());
        let unsound = |cause| unsound(path, cause);
        let zip = ZipArchive::new(Seekable::new(input)).map_err(unsound)?;
        if zip.has_duplicate_names() {
            return Err(refusal(path, "two files in this zip archive have one name"));
        }
        for number in 0..zip.len() {
            let entry = zip.by_index_data(number).map_err(unsound)?;
            if entry.encrypted() {
                return Err(refusal(path, "it is an encrypted zip archive; unzip it first"));
            } else if entry.is_file() {
                let name = entry.name().map_err(unsound)?.replace('\\', "/");
                members.push(Member {
                    name: name.trim_start_matches('/').into(),
                    size: entry.size(),
                    stored: entry.compressed_size(),
                    number,
                });
            }
        }
        let sum = |size: fn(&Member) -> u64| members.iter().map(size).fold(0, u64::saturating_add);
        Expansion::ANY.check(input.size(), sum(|it| it.size)).at("read", path)?;
        if sum(|it| it.stored) > input.size() {
            return Err(refusal(path, "the files in this zip archive share their bytes"));
        }
        members.sort_by(|a, b| Path::new(&a.name).cmp(Path::new(&b.name)));
        Ok(Archive { input: input.clone(), zip, members })
    }

    /// Its files, in the order of their paths.
    pub fn members(&self) -> &[Member] {
        &self.members
    }

    /// Whether it is an Office or OpenDocument file, whose members are parts of one document.
    pub fn is_document(&self) -> bool {
        self.has("[Content_Types].xml") || self.has("mimetype") && self.has("content.xml")
    }

    /// Whether it has a file of this `name`, in any letter case.
    pub fn has(&self, name: &str) -> bool {
        self.members.iter().any(|member| member.name.eq_ignore_ascii_case(name))
    }

    /// What messages call a `member`: its path, as if the archive were a folder.
    pub fn path_of(&self, member: &Member) -> PathBuf {
        self.input.name().join(member.name.replace(char::is_control, "?"))
    }

    /// The bytes of a `member`.
    pub fn content(&mut self, member: &Member) -> Result<impl Read + use<'_>> {
        let path = self.path_of(member);
        self.zip.by_index(member.number).map_err(|cause| unsound(&path, cause))
    }

    /// A `member` as a file that may be compressed. Deflate, which nearly all have, is gzip without
    /// its header and trailer; given those, it never has to be unpacked on disk. Others go to `spool`.
    pub fn file(&mut self, member: &Member, spool: &mut Spool) -> Result<Box<dyn Read + Send>> {
        let path = self.path_of(member);
        let raw = self.zip.by_index_raw(member.number).map_err(|cause| unsound(&path, cause))?;
        let (method, checksum, start) = (raw.compression(), raw.crc32(), raw.data_start());
        drop(raw);
        let (CompressionMethod::Deflated, Some(start)) = (method, start) else {
            return Ok(Box::new(spool.copy(&path, self.content(member)?)?.stored(0)?));
        };
        let header = Cursor::new([GZIP, &[0; 7]].concat());
        let trailer = Cursor::new([checksum, member.size as u32].map(u32::to_le_bytes).concat());
        Ok(Box::new(header.chain(self.input.stored(start)?.take(member.stored)).chain(trailer)))
    }
}
