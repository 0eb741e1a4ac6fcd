//! Where results go: to the output, or to a run that will be merged with others.

use std::fs::File;
use std::io::Write;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};

use bitsift_envelope::varint;
use bitsift_io::lines::numeric::{append, write_integer};

use crate::temporary::{Spool, Temporary};
use crate::{Error, Result};

/// A batch is written when it has so many bytes.
const FULL: usize = 64 << 10;

/// One key of a result. Results are ordered by rank, and then by key.
#[derive(Clone, Copy)]
pub struct Record<'a> {
    pub rank: u64,
    pub count: u64,
    pub key: &'a [u8],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Encoding {
    /// Records are only counted.
    Nothing,
    Key {
        end: u8,
    },
    CountAndKey {
        end: u8,
    },
    /// The last `count` bytes of the key; those before them are only there to be sorted by.
    KeySuffix {
        end: u8,
    },
    /// The whole record, for [`runs`](crate::runs) to read.
    Run,
}

impl Encoding {
    #[inline]
    pub fn encode(self, Record { rank, count, mut key }: Record, output: &mut Vec<u8>) {
        match self {
            Encoding::Nothing => return,
            Encoding::Key { .. } => {}
            Encoding::CountAndKey { .. } => {
                write_integer(count, output);
                output.push(b'\t');
            }
            Encoding::KeySuffix { .. } => key = &key[key.len() - count as usize..],
            Encoding::Run => {
                [rank, count, key.len() as u64].into_iter().for_each(|it| varint::write(it, output))
            }
        }
        append(key, output);
        if let Encoding::Key { end } | Encoding::CountAndKey { end } | Encoding::KeySuffix { end } =
            self
        {
            output.push(end);
        }
    }
}

enum Target<'a> {
    Output(&'a mut (dyn Write + Send)),
    Run(Spool<'a>),
}

/// Threads share it, each through a [`Batch`] of its own.
pub struct Sink<'a> {
    pub encoding: Encoding,
    target: Mutex<Target<'a>>,
    counted: AtomicU64,
    /// Held while a long key is copied and written, so that threads do not each wait with a copy.
    long_key: Mutex<()>,
}

impl<'a> Sink<'a> {
    pub fn output(output: &'a mut (dyn Write + Send), encoding: Encoding) -> Self {
        Self::new(Target::Output(output), encoding)
    }

    fn new(target: Target<'a>, encoding: Encoding) -> Self {
        Sink {
            encoding,
            target: Mutex::new(target),
            counted: AtomicU64::new(0),
            long_key: Mutex::new(()),
        }
    }

    /// Writes `bytes`, which are whole encoded records.
    pub fn write(&self, bytes: &[u8]) -> Result<()> {
        match &mut *self.target.lock().unwrap_or_else(|poisoned| poisoned.into_inner()) {
            Target::Output(output) => output.write_all(bytes).map_err(Error::Output),
            Target::Run(spool) => spool.append(bytes).map(drop),
        }
    }

    pub fn flush(&self) -> Result<()> {
        match &mut *self.target.lock().unwrap_or_else(|poisoned| poisoned.into_inner()) {
            Target::Output(output) => output.flush().map_err(Error::Output),
            Target::Run(_) => Ok(()),
        }
    }

    /// Takes records that only have to be counted.
    pub fn count(&self, records: u64) {
        self.counted.fetch_add(records, Ordering::Relaxed);
    }

    pub fn counted(&self) -> u64 {
        self.counted.load(Ordering::Relaxed)
    }

    /// Lets `fill` push records, and writes the last of them.
    pub fn batch(&self, fill: impl FnOnce(&mut Batch) -> Result<()>) -> Result<()> {
        let mut batch = Batch { sink: self, bytes: Vec::new() };
        fill(&mut batch)?;
        self.write(&batch.bytes)
    }
}

/// The file of the records that `fill` writes, which it must do in order.
pub fn write_run(temporary: &Temporary, fill: impl FnOnce(&Sink) -> Result<()>) -> Result<File> {
    let sink = Sink::new(Target::Run(temporary.create()?), Encoding::Run);
    fill(&sink)?;
    match sink.target.into_inner().unwrap_or_else(|poisoned| poisoned.into_inner()) {
        Target::Run(spool) => spool.finish(),
        Target::Output(_) => unreachable!("it was made as a run"),
    }
}

/// Records on their way to a sink.
pub struct Batch<'s, 'a> {
    sink: &'s Sink<'a>,
    bytes: Vec<u8>,
}

impl Batch<'_, '_> {
    #[inline]
    pub fn push(&mut self, record: Record) -> Result<()> {
        let _turn = (record.key.len() >= FULL).then(|| self.sink.long_key.lock());
        self.push_encoded(|encoding, bytes| encoding.encode(record, bytes))
    }

    /// Lets `encode` append one record.
    #[inline]
    pub fn push_encoded(&mut self, encode: impl FnOnce(Encoding, &mut Vec<u8>)) -> Result<()> {
        encode(self.sink.encoding, &mut self.bytes);
        if self.bytes.len() >= FULL {
            self.sink.write(&self.bytes)?;
            self.bytes.clear();
            self.bytes.shrink_to(2 * FULL);
        }
        Ok(())
    }
}
