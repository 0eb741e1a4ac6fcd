//! One input as a stream, read once and never ahead of what a live pipe has to give.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use super::LineFormat;
use super::utf16::Utf16;
use crate::input::{decompress, peek};
use crate::{PathContext, Result};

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
        let mut bytes = decompress(file).at("read", &name)?;
        if !format.raw {
            bytes = text(bytes, format.zero).at("read", &name)?;
        }
        Ok(Source { name, bytes, pipe })
    }

    /// Whether a read would return within `patience`.
    pub fn is_ready(&self, patience: Duration) -> bool {
        self.pipe.as_ref().is_none_or(|pipe| !patience.is_zero() && has_data(pipe, patience))
    }
}

/// Obeys and drops a byte-order mark, unless the keys are `binary`.
fn text(bytes: Box<dyn Read + Send>, binary: bool) -> io::Result<Box<dyn Read + Send>> {
    let (None, bytes) = peek(bytes, &UNREADABLE)? else {
        return Err(io::Error::other(
            "it is packed with xz, bzip2, lz4 or zip; unpack it into a pipe, or pass --raw for its bytes",
        ));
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
