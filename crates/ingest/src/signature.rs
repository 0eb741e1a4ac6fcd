//! Tells formats apart by their first bytes, and names those that cannot be read.

use std::io::Read;

use bitsift_io::{Archive, Input, PathContext, Position, is_compressed};
use bitsift_value::{Error, Result};

use crate::sources::{ARROW_ENDINGS, Format, JSON_ENDINGS, PARQUET_ENDINGS, has_ending};
use crate::text::open_text;

/// Tar's signature is the last.
const HEAD_BYTES: u64 = 265;

/// What a file holds, once its compression is undone.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Content {
    /// What a reader takes as it is.
    Table(Format),
    /// It is not read from start to end, and so not as it is decompressed.
    CompressedParquet,
    /// A file that is compressed once more.
    Compressed,
    /// An archive or a workbook.
    Zip,
    /// Microsoft's compound file: an old workbook, or an encrypted one.
    Compound,
    Arrow,
}

pub(crate) fn identify(input: &Input) -> Result<Content> {
    let (path, mut head) = (input.name(), Vec::new());
    let text = open_text(input, None, &Position::default())?;
    text.take(HEAD_BYTES).read_to_end(&mut head).at("read", path)?;
    if let Some(problem) = refusal(&head) {
        return Err(Error::input(path, problem));
    }
    let parquet = || match is_stored_compressed(input)? {
        true => Ok(Content::CompressedParquet),
        false => Ok(Content::Table(Format::Parquet)),
    };
    let signs: Vec<u8> = head.iter().copied().filter(|byte| !byte.is_ascii_whitespace()).collect();
    Ok(match (&head[..], &signs[..]) {
        // A header may begin with the same four letters, but no control character follows there.
        ([b'P', b'A', b'R', b'1', ..=8 | 11..=12 | 14..=31, ..], _) => return parquet(),
        _ if Archive::recognises(&head) => Content::Zip,
        _ if is_compressed(&head) => Content::Compressed,
        ([0xd0, 0xcf, 0x11, 0xe0, ..], _) => Content::Compound,
        ([b'A', b'R', b'R', b'O', b'W', b'1', 0, 0, ..] | [255, 255, 255, 255, ..], _) => {
            Content::Arrow
        }
        _ if has_ending(path, &PARQUET_ENDINGS) => return parquet(),
        _ if has_ending(path, &ARROW_ENDINGS) => Content::Arrow,
        (_, [b'{', b'"' | b'}', ..] | [b'[', b'{', ..]) => Content::Table(Format::Json),
        _ if has_ending(path, &JSON_ENDINGS) => Content::Table(Format::Json),
        _ => Content::Table(Format::Csv),
    })
}

pub(crate) fn is_stored_compressed(input: &Input) -> Result<bool> {
    let mut head = Vec::new();
    input.stored(0)?.take(16).read_to_end(&mut head).at("read", input.name())?;
    Ok(is_compressed(&head))
}

/// Text may begin with the letters of a signature, so a NUL must be near too.
fn refusal(head: &[u8]) -> Option<String> {
    const CONVERT: &str = "convert it to Parquet";
    const UNPACK: &str = "unpack it first";
    let (what, remedy) = match head {
        [b'O', b'b', b'j', 1, ..] => ("an Avro file", CONVERT),
        [0x04, 0x22, 0x4d, 0x18, ..] => ("an lz4 file", UNPACK),
        [b'7', b'z', 0xbc, 0xaf, 0x27, 0x1c, ..] => ("a 7z archive", UNPACK),
        [b'R', b'a', b'r', b'!', 0x1a, 0x07, ..] => ("a RAR archive", UNPACK),
        _ if !head.contains(&0) => return None,
        [b'O', b'R', b'C', ..] => ("an ORC file", CONVERT),
        [b'P', b'A', b'R', b'E', ..] => ("an encrypted Parquet file", "save it decrypted"),
        [b'F', b'E', b'A', b'1', ..] => ("a file of Feather's version 1", "save it as version 2"),
        _ if head.starts_with(b"SQLite format 3\0") => ("a SQLite database", "export its table"),
        _ if head.get(257..262) == Some(b"ustar") => ("a tar archive", UNPACK),
        _ => return None,
    };
    Some(format!("this is {what}, which bitsift does not read; {remedy}"))
}
