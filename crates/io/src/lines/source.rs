//! One input as a stream, read once and never ahead of what a live pipe has to give.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use super::LineFormat;
use super::members::Members;
use super::stored::{AN_INDEX, PART_OF_AN_INDEX, Stream, recognise};
use super::utf16::Utf16;
use crate::Term;
use crate::compression::{decompress, peek};
use crate::{BitmapFormat, KeyKind, PathContext, Result, parent_of};

/// How long a short first line waits for the rest of a signature that it could begin.
const PAUSE: Duration = Duration::from_millis(50);
const UTF8_MARK: &[u8] = b"\xef\xbb\xbf";
const MARKS: [&[u8]; 3] = [UTF8_MARK, b"\xff\xfe", b"\xfe\xff"];

/// Xz, lz4, zip and bzip2 at each level. Read as lines, they would give answers that mean nothing.
const UNREADABLE: [&[u8]; 12] = [
    b"\xfd7zXZ\0",
    b"\x04\x22\x4d\x18",
    b"PK\x03\x04",
    b"BZh11AY&SY",
    b"BZh21AY&SY",
    b"BZh31AY&SY",
    b"BZh41AY&SY",
    b"BZh51AY&SY",
    b"BZh61AY&SY",
    b"BZh71AY&SY",
    b"BZh81AY&SY",
    b"BZh91AY&SY",
];

pub(super) struct Source {
    pub name: Arc<Path>,
    pub bytes: Box<dyn Read + Send>,
    /// Whether it is a bitmap that does not say what its members stand for.
    pub is_untyped: bool,
    /// Unless it is a regular file, which never makes a reader wait.
    pipe: Option<Arc<File>>,
}

impl Source {
    /// `-` is standard input.
    pub fn open(path: &Path, format: LineFormat) -> Result<Source> {
        let is_standard = path == Path::new("-");
        let name: Arc<Path> = if is_standard { Path::new("standard input") } else { path }.into();
        let file = Arc::new(
            if is_standard { standard_input() } else { File::open(path) }.at("open", &name)?,
        );
        let pipe = (!file.metadata().at("open", &name)?.is_file()).then(|| file.clone());
        let has_paused = || pipe.as_ref().is_some_and(|pipe| !has_data(pipe, PAUSE));
        let mut is_untyped = false;
        let bytes = match unpack(Box::new(file), format, &has_paused).at("read", &name)? {
            (Some(bitmap), bytes) => {
                if pipe.is_none() && !is_standard {
                    check_bitmap(path, bitmap, format).at("read", &name)?;
                }
                let members = Members::open(bytes, bitmap, format.line_end()).at("read", &name)?;
                is_untyped = members.kind == KeyKind::Either;
                Box::new(members)
            }
            (None, bytes) if format.raw => bytes,
            (None, bytes) => text(bytes, format.zero).at("read", &name)?,
        };
        Ok(Source { name, bytes, is_untyped, pipe })
    }

    /// Whether a read would return within `patience`.
    pub fn is_ready(&self, patience: Duration) -> bool {
        self.pipe.as_ref().is_none_or(|pipe| !patience.is_zero() && has_data(pipe, patience))
    }
}

/// Fails if nothing is at `path`, or an index or one of its segments is.
pub(super) fn check_named(path: &Path) -> Result<()> {
    let is_index = |folder: &Path| {
        let mut head = [0; 8];
        let read = File::open(folder.join("manifest")).and_then(|mut it| it.read_exact(&mut head));
        read.is_ok() && bitsift_envelope::is_sealed(&head)
    };
    let is_segment = path.extension().is_some_and(|ending| ending == "segment");
    let problem = match path.metadata().at("open", path)?.is_dir() {
        true if is_index(path) => AN_INDEX,
        false if is_segment && is_index(parent_of(path)) => PART_OF_AN_INDEX,
        _ => return Ok(()),
    };
    Err(io::Error::other(problem)).at("read", path)
}

/// Undoes compression, and says which kind of bitmap is inside, if any.
fn unpack(
    stored: Stream,
    format: LineFormat,
    has_paused: &dyn Fn() -> bool,
) -> io::Result<(Option<BitmapFormat>, Stream)> {
    // A 64-bit bitmap starts with a count, which may be gzip's signature.
    match recognise(stored, format, has_paused)? {
        (None, stored) => recognise(decompress(stored)?, format, has_paused),
        bitmap => Ok(bitmap),
    }
}

/// Finds damage in a file before any of its members is used.
fn check_bitmap(path: &Path, bitmap: BitmapFormat, format: LineFormat) -> io::Result<()> {
    let mut file = File::open(path)?;
    // A name such as /dev/fd/0 may share its position with the reading that has begun.
    if file.stream_position()? == 0 {
        let mut members = Members::open(unpack(Box::new(file), format, &|| false)?.1, bitmap, 0)?;
        while members.advance()? {}
    }
    Ok(())
}

/// Obeys and drops a byte-order mark, unless the keys are `binary`.
fn text(bytes: Box<dyn Read + Send>, binary: bool) -> io::Result<Box<dyn Read + Send>> {
    let (None, bytes) = peek(bytes, &UNREADABLE)? else {
        return Err(io::Error::other(format!(
            "it is packed with xz, bzip2, lz4 or zip; unpack it into a pipe, or pass {} for its bytes",
            Term::Raw
        )));
    };
    let (mark, mut bytes) = peek(bytes, if binary { &[] } else { &MARKS })?;
    Ok(match mark {
        None => Box::new(bytes),
        Some(UTF8_MARK) => bytes.read_exact(&mut [0; 3]).map(|()| Box::new(bytes))?,
        Some(_) => Box::new(Utf16::new(bytes)),
    })
}

#[cfg(unix)]
fn has_data(pipe: &File, patience: Duration) -> bool {
    use rustix::event::{PollFd, PollFlags, poll};
    poll(&mut [PollFd::new(pipe, PollFlags::IN)], patience.try_into().ok().as_ref())
        .is_ok_and(|ready| ready > 0)
}

#[cfg(not(unix))]
fn has_data(_: &File, _: Duration) -> bool {
    false
}

/// Without the standard library's buffer, which would hide data from [`has_data`].
fn standard_input() -> io::Result<File> {
    #[cfg(unix)]
    let handle = std::os::fd::AsFd::as_fd(&io::stdin()).try_clone_to_owned();
    #[cfg(windows)]
    let handle = std::os::windows::io::AsHandle::as_handle(&io::stdin()).try_clone_to_owned();
    handle.map(File::from)
}
