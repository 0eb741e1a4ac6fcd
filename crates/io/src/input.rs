use std::fs::File;
use std::io::{self, Read};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::compression::decompress;
use crate::remote::{self, Url};
use crate::watch::Watch;
use crate::{Error, Mapped, PathContext, Result};

/// So many of a file's last bytes tell a log that has grown from a longer file in its place.
const TAIL_BYTES: u64 = 4096;

/// An input that can be read any number of times, from several threads.
///
/// A pipe is first copied to a temporary file that has no name, so nothing is left behind however
/// the process ends.
///
/// ```
/// use std::io::Read;
///
/// let input = bitsift_io::Input::open("Cargo.toml".as_ref(), &std::env::temp_dir())?;
/// let mut text = String::new();
/// input.decompressed(&Default::default())?.read_to_string(&mut text)?;
/// assert_eq!(text.len() as u64, input.size());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
pub struct Input {
    name: PathBuf,
    /// A named file is opened anew for each reading, so many inputs hold no descriptors.
    spooled: Option<Arc<File>>,
    /// Where it starts in that file, if it shares one with others.
    part_start: Option<u64>,
    /// Of a named file.
    watch: Option<Arc<Watch>>,
    size: u64,
}

/// How many of an input's stored bytes a reader has taken; for progress bars.
#[derive(Clone, Debug, Default)]
pub struct Position(Arc<AtomicU64>);

impl Position {
    /// The number of bytes taken so far.
    pub fn get(&self) -> u64 {
        self.0.load(Ordering::Relaxed)
    }
}

impl Input {
    /// Opens `path`, where `-` is standard input. A pipe is copied into `temporary`.
    pub fn open(path: &Path, temporary: &Path) -> Result<Self> {
        if path == Path::new("-") {
            return Self::spool("standard input".as_ref(), io::stdin().lock(), temporary);
        }
        let file = File::open(path).at("open", path)?;
        let metadata = file.metadata().at("open", path)?;
        if metadata.is_file() {
            let watch = Some(Arc::new(Watch::new(&metadata)));
            let (name, size) = (path.to_owned(), metadata.len());
            Ok(Input { name, spooled: None, part_start: None, watch, size })
        } else {
            Self::spool(path, file, temporary)
        }
    }

    /// The same, but `path` may also be the URL of one file, which is copied into `temporary`.
    pub fn fetch(path: &Path, temporary: &Path) -> Result<Self> {
        match Url::parse(path) {
            Some(url) => remote::download(url, temporary),
            None => Self::open(path, temporary),
        }
    }

    fn spool(name: &Path, mut pipe: impl Read, temporary: &Path) -> Result<Self> {
        let mut file = tempfile::tempfile_in(temporary).at("create a file in", temporary)?;
        let size = io::copy(&mut pipe, &mut file).at("read", name)?;
        let spooled = Some(Arc::new(file));
        Ok(Input { name: name.to_owned(), spooled, part_start: None, watch: None, size })
    }

    /// The `bytes` of a temporary `file` that holds other inputs too.
    pub fn part_of(file: Arc<File>, bytes: Range<u64>, name: PathBuf) -> Self {
        let (part_start, size) = (Some(bytes.start), bytes.end - bytes.start);
        Input { name, spooled: Some(file), part_start, watch: None, size }
    }

    /// The same input, whose readers stop after `size` bytes.
    pub fn up_to(&self, size: u64) -> Self {
        Input { size: size.min(self.size), ..self.clone() }
    }

    /// The same input with its compression undone, in a file in `temporary`.
    pub fn expanded(&self, temporary: &Path) -> Result<Self> {
        let expanded = Self::spool(&self.name, self.decompressed(&Position::default())?, temporary);
        self.check_unchanged().and(expanded)
    }

    /// Reads its last bytes now, so that [`check_unchanged`](Self::check_unchanged) covers them
    /// however much later the rest is read.
    pub fn note_end(&self) -> Result<()> {
        let mut tail = self.stored(self.size.saturating_sub(TAIL_BYTES))?;
        io::copy(&mut tail, &mut io::sink()).map(drop).at("read", &self.name)
    }

    /// Fails if the file no longer holds what its readers took, once those are dropped. A file
    /// that has only grown still does.
    pub fn check_unchanged(&self) -> Result<()> {
        let Some(watch) = &self.watch else { return Ok(()) };
        let holds = File::open(&self.name).and_then(|file| watch.holds(file));
        holds.at("read", &self.name)?.then_some(()).ok_or_else(|| Error::Changed(self.name.clone()))
    }

    /// What messages call this input.
    pub fn name(&self) -> &Path {
        &self.name
    }

    /// Its stored size in bytes.
    pub fn size(&self) -> u64 {
        self.size
    }

    /// The stored bytes, mapped.
    pub fn map(&self) -> Result<Mapped> {
        let file = &self.reader(Position::default())?.file;
        match self.part_start {
            Some(start) => Mapped::part(file, start, self.size as usize, &self.name),
            None => Mapped::new(file, &self.name),
        }
    }

    /// The stored bytes from `offset` on. Readers do not disturb one another.
    pub fn stored(&self, offset: u64) -> Result<impl Read + Send + use<>> {
        self.reader(Position(Arc::new(offset.into())))
    }

    /// The content, with its compression undone. `position` follows the stored bytes.
    pub fn decompressed(&self, position: &Position) -> Result<Box<dyn Read + Send>> {
        position.0.store(0, Ordering::Relaxed);
        decompress(self.reader(position.clone())?).at("read", &self.name)
    }

    fn reader(&self, position: Position) -> Result<PositionedReader> {
        let file = match &self.spooled {
            Some(file) => Arc::clone(file),
            None => Arc::new(File::open(&self.name).at("open", &self.name)?),
        };
        let (start, watch) = (position.get(), self.watch.clone());
        Ok(PositionedReader {
            file,
            base: self.part_start.unwrap_or(0),
            position,
            start,
            end: self.size,
            watch,
            sum: Default::default(),
        })
    }
}

/// Stops at the size the file had when opened, so that every reading of a growing log agrees.
struct PositionedReader {
    file: Arc<File>,
    /// Where in `file` the input starts.
    base: u64,
    position: Position,
    start: u64,
    end: u64,
    watch: Option<Arc<Watch>>,
    /// Of all that it has read.
    sum: crc32fast::Hasher,
}

impl Drop for PositionedReader {
    fn drop(&mut self) {
        if let Some(watch) = &self.watch {
            watch.record(self.start..self.position.get(), self.sum.clone().finalize());
        }
    }
}

impl Read for PositionedReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let offset = self.position.get();
        let wanted = self.end.saturating_sub(offset).min(buffer.len() as u64) as usize;
        let buffer = &mut buffer[..wanted];
        #[cfg(unix)]
        let read = std::os::unix::fs::FileExt::read_at(&*self.file, buffer, self.base + offset)?;
        #[cfg(windows)]
        let read =
            std::os::windows::fs::FileExt::seek_read(&*self.file, buffer, self.base + offset)?;
        if read == 0 && wanted > 0 {
            return Err(io::Error::other("it changed while it was read, and is shorter now"));
        }
        self.sum.update(&buffer[..read]);
        self.position.0.store(offset + read as u64, Ordering::Relaxed);
        Ok(read)
    }
}
