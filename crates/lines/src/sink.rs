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
/// So many are worth handing to another thread to write.
const WORTH_A_THREAD: usize = 512 << 10;

/// One key of a result. Results are ordered by rank, and then by key.
#[derive(Clone, Copy)]
pub struct Record<'a> {
    pub rank: u64,
    pub count: u64,
    pub key: &'a [u8],
}

impl<'a> Record<'a> {
    /// Takes one off the front of `bytes`, as [`Encoding::Run`] wrote it, if it is all there.
    #[inline]
    pub fn decode(bytes: &mut &'a [u8]) -> Option<Self> {
        let (rank, count, length) =
            (varint::read(bytes)?, varint::read(bytes)?, varint::read(bytes)?);
        Some(Record { rank, count, key: bytes.split_off(..length as usize)? })
    }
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
    Call(&'a mut (dyn FnMut(Record) -> Result<()> + Send)),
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

    /// Hands each record to `take`.
    pub fn calling(take: &'a mut (dyn FnMut(Record) -> Result<()> + Send)) -> Self {
        Self::new(Target::Call(take), Encoding::Run)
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
    pub fn write(&self, mut bytes: &[u8]) -> Result<()> {
        match &mut *self.target.lock().unwrap_or_else(|poisoned| poisoned.into_inner()) {
            Target::Output(output) => output.write_all(bytes).map_err(Error::Output),
            Target::Run(spool) => spool.append(bytes).map(drop),
            Target::Call(take) => {
                std::iter::from_fn(|| Record::decode(&mut bytes)).try_for_each(take)
            }
        }
    }

    pub fn flush(&self) -> Result<()> {
        match &mut *self.target.lock().unwrap_or_else(|poisoned| poisoned.into_inner()) {
            Target::Output(output) => output.flush().map_err(Error::Output),
            _ => Ok(()),
        }
    }

    /// Takes records that only have to be counted.
    pub fn count(&self, records: u64) {
        self.counted.fetch_add(records, Ordering::Relaxed);
    }

    pub fn counted(&self) -> u64 {
        self.counted.load(Ordering::Relaxed)
    }

    /// Calls `fill` until it says that no more follows. It appends records until the bytes are as many
    /// as it is told. For the output, one thread writes while another fills.
    pub fn stream(
        &self,
        mut fill: impl FnMut(&mut Vec<u8>, usize) -> Result<bool> + Send,
    ) -> Result<()> {
        let overlaps = self.encoding != Encoding::Run;
        let enough = if overlaps { WORTH_A_THREAD } else { FULL };
        let (mut ready, mut next) = (Vec::new(), Vec::new());
        let mut has_more = fill(&mut ready, enough)?;
        while has_more {
            if overlaps {
                let (filled, written) =
                    rayon::join(|| fill(&mut next, enough), || self.write(&ready));
                has_more = written.and(filled)?;
                std::mem::swap(&mut ready, &mut next);
                next.clear();
            } else {
                self.write(&ready)?;
                ready.clear();
                has_more = fill(&mut ready, enough)?;
            }
        }
        self.write(&ready)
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
        _ => unreachable!("it was made as a run"),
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
