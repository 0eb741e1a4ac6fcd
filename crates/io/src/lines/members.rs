//! A saved bitmap as lines. It is read a container at a time, so it may be of any size, compressed
//! or piped.

use std::io::{self, BufReader, Cursor, ErrorKind, Read};

use bitsift_bitmap::{ContainerReader, Error};

use crate::bitmap_file::KINDS;
use crate::{BitmapFormat, KeyKind};

/// The envelope's header, and the kind of the keys.
const NATIVE_HEADER: usize = 17;
const TEXT_AT_ONCE: usize = 64 << 10;

pub(super) struct Members<R> {
    containers: ContainerReader<Stored<R>>,
    pub kind: KeyKind,
    line_end: u8,
    has_ended: bool,
    text: Cursor<Vec<u8>>,
}

struct Stored<R> {
    bytes: BufReader<R>,
    /// Of what has been read, if the format has one.
    checksum: Option<crc32fast::Hasher>,
}

impl<R: Read> Read for Stored<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = self.bytes.read(buffer)?;
        self.checksum.iter_mut().for_each(|checksum| checksum.update(&buffer[..read]));
        Ok(read)
    }
}

fn damaged(reason: impl std::fmt::Display) -> io::Error {
    let problem = format!("it is a damaged bitmap: {reason}; restore it or build it again");
    io::Error::new(ErrorKind::InvalidData, problem)
}

/// Tells damage from a failure to read.
fn explained(error: io::Error) -> io::Error {
    match error.downcast::<Error>() {
        Ok(reason) => damaged(reason),
        Err(error) if error.kind() == ErrorKind::UnexpectedEof => damaged(Error::Truncated),
        Err(error) => error,
    }
}

impl<R: Read> Members<R> {
    pub fn open(bytes: R, format: BitmapFormat, line_end: u8) -> io::Result<Members<R>> {
        let mut stored = Stored { bytes: BufReader::new(bytes), checksum: None };
        let mut kind = KeyKind::Either;
        if format == BitmapFormat::Native {
            let mut header = [0; NATIVE_HEADER];
            stored.checksum = Some(crc32fast::Hasher::new());
            stored.read_exact(&mut header).map_err(explained)?;
            let known = KINDS.get(usize::from(header[NATIVE_HEADER - 1]));
            kind = *known.ok_or_else(|| damaged("its keys are of no known kind"))?;
        }
        let containers = match format {
            BitmapFormat::Roaring => ContainerReader::narrow(stored),
            _ => ContainerReader::wide(stored).map_err(explained)?,
        };
        Ok(Members { containers, kind, line_end, has_ended: false, text: Cursor::default() })
    }

    /// Checks the next container, or else the file's end, and says whether there was one.
    pub fn advance(&mut self) -> io::Result<bool> {
        if !self.has_ended && !self.containers.advance().map_err(explained)? {
            self.has_ended = true;
            self.check_end().map_err(explained)?;
        }
        Ok(!self.has_ended)
    }

    fn check_end(&mut self) -> io::Result<()> {
        let Stored { bytes, checksum } = self.containers.input();
        if let Some(checksum) = checksum.take() {
            let mut stored = [0; 4];
            bytes.read_exact(&mut stored)?;
            if stored != checksum.finalize().to_le_bytes() {
                return Err(damaged("its checksum does not match"));
            }
        }
        if bytes.read(&mut [0])? == 0 { Ok(()) } else { Err(Error::Trailing.into()) }
    }
}

impl<R: Read> Read for Members<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.text.position() == self.text.get_ref().len() as u64 {
            self.text.set_position(0);
            self.text.get_mut().clear();
            while self.text.get_ref().len() < TEXT_AT_ONCE && self.advance()? {
                let text = self.text.get_mut();
                for &member in self.containers.members() {
                    self.kind.write(member, text);
                    text.push(self.line_end);
                }
            }
        }
        self.text.read(buffer)
    }
}
