//! One input as a stream, read once and never ahead of what a live pipe has to give.

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::input::{decompress, peek};
use crate::{PathContext, Result};

const UTF8_MARK: &[u8] = b"\xef\xbb\xbf";
const MARKS: [&[u8]; 3] = [UTF8_MARK, b"\xff\xfe", b"\xfe\xff"];

pub(super) struct Source {
    pub name: Arc<Path>,
    pub bytes: Box<dyn Read + Send>,
    /// Unless it is a regular file, which never makes a reader wait.
    pipe: Option<Arc<File>>,
}

impl Source {
    /// `-` is standard input. Unless `raw`, a byte-order mark is obeyed and dropped.
    pub fn open(path: &Path, raw: bool) -> Result<Source> {
        let is_standard = path == Path::new("-");
        let name: Arc<Path> = if is_standard { Path::new("standard input") } else { path }.into();
        let file = Arc::new(
            if is_standard { standard_input() } else { File::open(path) }.at("open", &name)?,
        );
        let pipe = (!file.metadata().at("open", &name)?.is_file()).then(|| file.clone());
        let mut bytes = decompress(file).at("read", &name)?;
        if !raw {
            let (mark, mut marked) = peek(bytes, &MARKS).at("read", &name)?;
            bytes = match mark {
                None => Box::new(marked),
                Some(UTF8_MARK) => {
                    marked.read_exact(&mut [0; 3]).at("read", &name).map(|()| Box::new(marked))?
                }
                // Asked for fewer bytes than its last character has, the decoder loses some.
                Some(_) => Box::new(BufReader::new(
                    DecodeReaderBytesBuilder::new().strip_bom(true).build(marked),
                )),
            };
        }
        Ok(Source { name, bytes, pipe })
    }

    /// Whether a read would return within `patience`.
    pub fn is_ready(&self, patience: Duration) -> bool {
        self.pipe.as_ref().is_none_or(|pipe| !patience.is_zero() && has_data(pipe, patience))
    }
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
