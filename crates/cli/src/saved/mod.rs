//! Saved structures: telling their files apart, and reading and replacing them.

pub mod bitmap;
pub mod networks;
pub mod sketch;
mod structure;
pub mod words;

use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use bitsift_io::{AtomicFile, Input, Mapped, Readers, has_compressed_ending};

pub use self::structure::Structure;
use crate::arguments::WrongUsage;
use crate::interrupt::{self, CtrlC};
use crate::report;

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Kind {
    /// An exact set of unsigned integers of up to 64 bits, or of IPv4 addresses
    Bitmap,
    /// A Bloom filter; keys can be added up to its capacity
    Bloom,
    /// A counting Bloom filter; keys can repeat and can be removed
    Counting,
    /// A Bloom filter that grows as keys are added, with no fixed capacity
    Scalable,
    /// A cuckoo filter; it is small, grows, and keys can be removed
    Cuckoo,
    /// The smallest filter, for a set that never changes
    Fuse,
    /// A HyperLogLog, which estimates the number of distinct keys
    Hll,
    /// An estimate of each key's count
    CountMin,
    /// The most frequent keys, with bounds on their counts
    TopK,
    /// A dictionary for `complete`, from WORD or WORD<tab>WEIGHT
    Words,
    /// IPv4 and IPv6 networks, from ADDRESS, CIDR or FIRST-LAST, optionally followed by <tab>LABEL
    Networks,
}

impl Kind {
    pub fn name(self) -> String {
        clap::ValueEnum::to_possible_value(&self)
            .map(|it| it.get_name().to_owned())
            .unwrap_or_default()
    }
}

/// How a structure is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    /// bitsift's own format, with a version and a checksum
    Native,
    /// A bitmap in the portable format of Roaring libraries, of 32 bits if its members fit
    Roaring,
    /// The same, always of 64 bits
    Roaring64,
    /// A bitmap or hll as the string that Redis's SETBIT or PFADD works on
    Redis,
    /// A Bloom filter in the split-block format that Parquet files embed
    Parquet,
}

impl Format {
    pub fn name(self) -> &'static str {
        match self {
            Format::Native => "native",
            Format::Roaring => "roaring",
            Format::Roaring64 => "roaring64",
            Format::Redis => "redis",
            Format::Parquet => "parquet",
        }
    }
}

#[derive(clap::Args, Clone, Copy, Default)]
pub struct From {
    /// Read the saved file as a Redis bitmap string, unless it has another format's signature
    #[arg(long, value_name = "FORMAT")]
    from: Option<Unmarked>,
}

/// The formats that have no signature.
#[derive(Clone, Copy, clap::ValueEnum)]
enum Unmarked {
    Redis,
}

/// The bytes of a saved structure.
pub struct SavedFile {
    pub name: PathBuf,
    pub bytes: Mapped,
    pub is_redis: bool,
    /// A Redis bitmap string as Roaring, once it has been read.
    converted: std::sync::OnceLock<Vec<u8>>,
}

impl From {
    pub fn open(self, path: &Path) -> Result<SavedFile> {
        if path.is_dir() {
            bail!(
                "{} is a directory; this command takes a file that `bitsift build` made",
                path.display()
            );
        }
        let mut input = Input::open(path, &std::env::temp_dir())?;
        if has_compressed_ending(path) {
            input = input.expanded(&std::env::temp_dir())?;
        }
        Ok(SavedFile {
            name: input.name().to_owned(),
            bytes: input.map()?,
            is_redis: self.from.is_some(),
            converted: Default::default(),
        })
    }
}

/// Where a new structure goes.
#[derive(clap::Args)]
pub struct Destination {
    /// The file to write
    #[arg(short, long, value_name = "OUT")]
    pub output: PathBuf,
    /// How to write it [default: roaring if OUT ends in .roaring, else native]
    #[arg(long)]
    format: Option<Format>,
    /// Replace an existing file
    #[arg(long)]
    pub force: bool,
}

impl Destination {
    pub fn format(&self) -> Format {
        let is_roaring = self.output.extension().is_some_and(|ending| ending == "roaring");
        self.format.unwrap_or(if is_roaring { Format::Roaring } else { Format::Native })
    }

    /// Starts a file that is no more readable than `sources`. It fails now if the file cannot be
    /// made, and not after the work.
    pub fn create(&self, sources: &[PathBuf]) -> Result<Output> {
        let path = &self.output;
        check_plain(path)?;
        if path == "-" {
            return Ok(Output { path: path.clone(), file: None });
        }
        interrupt::watch(CtrlC::Kills)?;
        let (mut readers, is_folder) = (Readers::of(sources), |it: &&PathBuf| it.is_dir());
        readers
            .narrow(&bitsift_table::readers_of(&Vec::from_iter(sources.iter().filter(is_folder))));
        let file = AtomicFile::create(path, self.force, &readers, || report::waiting_for(path))?;
        Ok(Output { path: path.clone(), file: Some(file) })
    }
}

/// A file that is written in one go, and appears whole or not at all.
pub struct Output {
    path: PathBuf,
    /// `None` for standard output.
    file: Option<AtomicFile>,
}

impl Output {
    /// Starts the next version of the file at `path`, as its only writer.
    pub fn revise(path: &Path) -> Result<Output> {
        if path == "-" {
            bail!(WrongUsage(
                "a structure is changed in place, so it cannot come from standard input".into()
            ));
        } else if path.exists() && !path.is_file() {
            bail!(
                "{} is no file; this command takes one that `bitsift build` made",
                path.display()
            );
        }
        check_plain(path)?;
        interrupt::watch(CtrlC::Kills)?;
        let file = AtomicFile::revise(path, || report::waiting_for(path))?;
        Ok(Output { path: path.to_owned(), file: Some(file) })
    }

    pub fn write_bytes(self, bytes: &[u8]) -> Result<()> {
        self.write(|file| Ok(file.write_all(bytes)?))
    }

    pub fn write(mut self, content: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
        let mut standard = std::io::stdout();
        let mut buffered =
            BufWriter::new(self.file.as_mut().map_or(&mut standard as &mut dyn Write, |file| file));
        let written = content(&mut buffered).and_then(|()| Ok(buffered.flush()?));
        written.with_context(|| format!("cannot write {}", self.path.display()))?;
        drop(buffered);
        Ok(self.file.map_or(Ok(()), AtomicFile::commit)?)
    }
}

pub fn check_one_standard_input(saved: &Path, files: &[PathBuf]) -> Result<()> {
    let standard = Path::new("-");
    if saved == standard && (files.is_empty() || files.iter().any(|file| file == standard)) {
        bail!(WrongUsage(
            "the structure and the lines cannot both come from standard input".into()
        ));
    }
    Ok(())
}

fn check_plain(path: &Path) -> Result<()> {
    if has_compressed_ending(path) {
        bail!(
            "{} would not be compressed; use the plain file, and compress it afterwards",
            path.display()
        );
    }
    Ok(())
}
