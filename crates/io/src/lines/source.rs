//! One input as a stream, read once and never ahead of what a live pipe has to give.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use super::column::ColumnLines;
use super::members::Members;
use super::stored::{PART_OF_AN_INDEX, Stream, a_table, recognise};
use super::utf16::Utf16;
use super::zipped::unzip;
use super::{KeyColumn, LineFormat};
use crate::Term;
use crate::compression::{decompress, peek};
use crate::remote::{is_url, without_secrets};
use crate::{BitmapFormat, KeyKind, PathContext, Result, archive, compression, parent_of};

/// How long a short first line waits for the rest of a signature that it could begin.
const PAUSE: Duration = Duration::from_millis(50);
const UTF8_MARK: &[u8] = b"\xef\xbb\xbf";
const MARKS: [&[u8]; 3] = [UTF8_MARK, b"\xff\xfe", b"\xfe\xff"];

const LZ4: &[u8] = b"\x04\x22\x4d\x18";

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
        let is_named_file = pipe.is_none() && !is_standard;
        let bytes = match unpack(Box::new(file), &name, is_named_file, format, &has_paused)? {
            (Some(bitmap), bytes) => {
                if is_named_file {
                    check_bitmap(path, bitmap, format)?;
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

    pub fn of_column(column: Arc<dyn KeyColumn>, table: &Path, line_end: u8) -> Result<Source> {
        let shown = without_secrets(table);
        let file = if table == "-" { Path::new("standard input") } else { &shown };
        let name = Path::new(&format!("column {} of {}", column.name(), file.display())).into();
        let bytes = Box::new(ColumnLines::start(column, table, line_end).at("read", file)?);
        Ok(Source { name, bytes, is_untyped: false, pipe: None })
    }

    /// Whether a read would return within `patience`.
    pub fn is_ready(&self, patience: Duration) -> bool {
        self.pipe.as_ref().is_none_or(|pipe| !patience.is_zero() && has_data(pipe, patience))
    }
}

/// Fails if nothing is at `path`, or one of an index's segments is, or an index unless it `may_be_table`.
pub(super) fn check_named(path: &Path, may_be_table: bool) -> Result<()> {
    if is_url(path) {
        let problem =
            format!("lines come from files and pipes; {} reads a table there", Term::Column);
        let refusal = Err(io::Error::other(problem)).at("read", &without_secrets(path));
        return if may_be_table { Ok(()) } else { refusal };
    }
    let is_index = |folder: &Path| {
        let mut head = [0; 8];
        let read = File::open(folder.join("manifest")).and_then(|mut it| it.read_exact(&mut head));
        read.is_ok() && bitsift_envelope::is_sealed(&head)
    };
    let is_segment = path.extension().is_some_and(|ending| ending == "segment");
    let problem = match path.metadata().at("open", path)?.is_dir() {
        true if !may_be_table && is_index(path) => a_table("an index"),
        false if is_segment && is_index(parent_of(path)) => PART_OF_AN_INDEX.into(),
        _ => return Ok(()),
    };
    Err(io::Error::other(problem)).at("read", path)
}

/// Undoes compression, and says which kind of bitmap is inside, if any.
fn unpack(
    stored: Stream,
    name: &Path,
    is_named_file: bool,
    format: LineFormat,
    has_paused: &dyn Fn() -> bool,
) -> Result<(Option<BitmapFormat>, Stream)> {
    // A 64-bit bitmap starts with a count, which may be gzip's signature.
    match recognise(stored, format, has_paused).at("read", name)? {
        (None, stored) => {
            let (zip, stored) = peek(stored, &archive::SIGNATURES).at("read", name)?;
            let content = decompress(stored).at("read", name)?;
            let content = unzip(content, name, is_named_file && zip.is_some())?;
            recognise(content, format, has_paused).at("read", name)
        }
        bitmap => Ok(bitmap),
    }
}

/// Finds damage in a file before any of its members is used.
fn check_bitmap(path: &Path, bitmap: BitmapFormat, format: LineFormat) -> Result<()> {
    let mut file = File::open(path).at("open", path)?;
    // A name such as /dev/fd/0 may share its position with the reading that has begun.
    if file.stream_position().at("read", path)? == 0 {
        let (_, bytes) = unpack(Box::new(file), path, true, format, &|| false)?;
        let mut members = Members::open(bytes, bitmap, 0).at("read", path)?;
        while members.advance().at("read", path)? {}
    }
    Ok(())
}

/// Obeys and drops a byte-order mark, unless the keys are `binary`.
fn text(bytes: Box<dyn Read + Send>, binary: bool) -> io::Result<Box<dyn Read + Send>> {
    // Read as lines, these would give answers that mean nothing.
    let packed = [&[LZ4][..], &compression::SIGNATURES, &archive::SIGNATURES].concat();
    let (None, bytes) = peek(bytes, &packed)? else {
        return Err(io::Error::other(format!(
            "it is packed with lz4, or packed twice; unpack it into a pipe, or pass {} for its bytes",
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
