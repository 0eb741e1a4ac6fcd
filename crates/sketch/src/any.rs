use std::io::{self, Write};

use crate::filter::{
    BlockedBloom, Bloom, CountingBloom, Cuckoo, Fuse, Insert, Membership, ScalableBloom,
};
use crate::{Buffer, CountMin, Error, HyperLogLog, Merge, Result, Save, TopK};

/// Any filter or sketch, for programs that learn which from a file. `D` is its bytes: its own, or
/// borrowed ones.
///
/// ```
/// use bitsift_sketch::{Save, Sketch, filter::Bloom};
///
/// let saved = Bloom::new(100, 0.01)?.to_bytes();
/// assert_eq!(Sketch::open(&saved)?.map(|it| it.kind()), Some("bloom"));
/// # Ok::<(), bitsift_sketch::Error>(())
/// ```
#[derive(Clone)]
#[allow(missing_docs)]
pub enum Sketch<D = Buffer> {
    Bloom(Bloom<D>),
    Blocked(BlockedBloom<D>),
    Counting(CountingBloom<D>),
    Scalable(ScalableBloom<D>),
    Cuckoo(Cuckoo<D>),
    Fuse(Fuse<D>),
    Hll(HyperLogLog),
    CountMin(CountMin<D>),
    TopK(TopK),
}

impl<'a> Sketch<&'a [u8]> {
    /// Reads in place what [`Save`] wrote, or a HyperLogLog of Redis. `None` if it is neither.
    pub fn open(bytes: &'a [u8]) -> Result<Option<Self>> {
        fn read<'a, T: Save>(
            bytes: &'a [u8],
            open: fn(&'a [u8]) -> Result<T>,
            wrap: fn(T) -> Sketch<&'a [u8]>,
        ) -> Option<Result<Sketch<&'a [u8]>>> {
            T::FORMAT.recognises(bytes).then(|| open(bytes).map(wrap))
        }
        let of_redis = || HyperLogLog::from_redis(bytes).map(Sketch::Hll);
        read(bytes, Bloom::open, Sketch::Bloom)
            .or_else(|| read(bytes, BlockedBloom::open, Sketch::Blocked))
            .or_else(|| read(bytes, CountingBloom::open, Sketch::Counting))
            .or_else(|| read(bytes, ScalableBloom::open, Sketch::Scalable))
            .or_else(|| read(bytes, Cuckoo::open, Sketch::Cuckoo))
            .or_else(|| read(bytes, Fuse::open, Sketch::Fuse))
            .or_else(|| read(bytes, HyperLogLog::open, Sketch::Hll))
            .or_else(|| read(bytes, CountMin::open, Sketch::CountMin))
            .or_else(|| read(bytes, TopK::open, Sketch::TopK))
            .or_else(|| bytes.starts_with(b"HYLL").then(of_redis))
            .transpose()
    }
}

impl<D: AsRef<[u8]> + Sync> Sketch<D> {
    /// Its name, as `bitsift build` has it.
    pub fn kind(&self) -> &'static str {
        match self {
            Sketch::Bloom(_) | Sketch::Blocked(_) => "bloom",
            Sketch::Counting(_) => "counting",
            Sketch::Scalable(_) => "scalable",
            Sketch::Cuckoo(_) => "cuckoo",
            Sketch::Fuse(_) => "fuse",
            Sketch::Hll(_) => "hll",
            Sketch::CountMin(_) => "count-min",
            Sketch::TopK(_) => "top-k",
        }
    }

    /// `None` if it counts, and is no filter.
    pub fn as_filter(&self) -> Option<&(dyn Membership<Hash = u64> + Sync)> {
        match self {
            Sketch::Bloom(filter) => Some(filter),
            Sketch::Blocked(filter) => Some(filter),
            Sketch::Counting(filter) => Some(filter),
            Sketch::Scalable(filter) => Some(filter),
            Sketch::Cuckoo(filter) => Some(filter),
            Sketch::Fuse(filter) => Some(filter),
            Sketch::Hll(_) | Sketch::CountMin(_) | Sketch::TopK(_) => None,
        }
    }

    /// Its number of keys, which may be an estimate. For Count-Min and top-k, the total of all counts.
    pub fn count(&self) -> u64 {
        match self {
            Sketch::Bloom(it) => it.estimated_count().round() as u64,
            Sketch::Blocked(it) => it.estimated_count().round() as u64,
            Sketch::Counting(it) => it.estimated_count().round() as u64,
            Sketch::Scalable(it) => it.count(),
            Sketch::Cuckoo(it) => it.count(),
            Sketch::Fuse(it) => it.count(),
            Sketch::Hll(it) => it.estimate().round() as u64,
            Sketch::CountMin(it) => it.total(),
            Sketch::TopK(it) => it.total(),
        }
    }

    /// The error that it was sized for, in its own kind's terms.
    pub fn promise(&self) -> f64 {
        match self {
            Sketch::Bloom(it) => it.promise(),
            Sketch::Blocked(it) => it.promise(),
            Sketch::Counting(it) => it.promise(),
            Sketch::Scalable(it) => it.promise(),
            Sketch::Cuckoo(it) => it.promise(),
            Sketch::Fuse(it) => it.error(),
            Sketch::Hll(it) => it.standard_error(),
            Sketch::CountMin(it) => it.error(),
            Sketch::TopK(it) => it.error(),
        }
    }

    /// The capacity and the promised error of a filter that takes keys past both.
    pub fn limits(&self) -> Option<(u64, f64)> {
        match self {
            Sketch::Bloom(filter) => Some((filter.capacity(), filter.promise())),
            Sketch::Blocked(filter) => Some((filter.capacity(), filter.promise())),
            Sketch::Counting(filter) => Some((filter.capacity(), filter.promise())),
            _ => None,
        }
    }

    /// A copy that owns its bytes.
    pub fn to_mutable(&self) -> Result<Sketch> {
        Ok(match self {
            Sketch::Bloom(it) => Sketch::Bloom(it.to_mutable()?),
            Sketch::Blocked(it) => Sketch::Blocked(it.to_mutable()?),
            Sketch::Counting(it) => Sketch::Counting(it.to_mutable()?),
            Sketch::Scalable(it) => Sketch::Scalable(it.to_mutable()?),
            Sketch::Cuckoo(it) => Sketch::Cuckoo(it.to_mutable()?),
            Sketch::Fuse(it) => Sketch::Fuse(it.to_owned()?),
            Sketch::Hll(it) => Sketch::Hll(it.clone()),
            Sketch::CountMin(it) => Sketch::CountMin(it.to_mutable()?),
            Sketch::TopK(it) => Sketch::TopK(it.clone()),
        })
    }

    /// As [`Save::write_to`].
    pub fn write_to(&self, output: &mut dyn Write) -> io::Result<()> {
        match self {
            Sketch::Bloom(it) => it.write_to(output),
            Sketch::Blocked(it) => it.write_to(output),
            Sketch::Counting(it) => it.write_to(output),
            Sketch::Scalable(it) => it.write_to(output),
            Sketch::Cuckoo(it) => it.write_to(output),
            Sketch::Fuse(it) => it.write_to(output),
            Sketch::Hll(it) => it.write_to(output),
            Sketch::CountMin(it) => it.write_to(output),
            Sketch::TopK(it) => it.write_to(output),
        }
    }
}

impl Sketch {
    /// Adds keys by their hashes. A fuse filter never changes, and a top-k needs the keys.
    pub fn insert_hashes(&mut self, hashes: &[u64]) -> Result<()> {
        match self {
            Sketch::Bloom(filter) => filter.insert_hashes(hashes)?,
            Sketch::Blocked(filter) => filter.insert_hashes(hashes)?,
            Sketch::Counting(filter) => filter.insert_hashes(hashes)?,
            Sketch::Scalable(filter) => filter.insert_hashes(hashes)?,
            Sketch::Cuckoo(filter) => filter.insert_hashes(hashes)?,
            Sketch::Hll(sketch) => hashes.iter().for_each(|&hash| sketch.insert_hash(hash)),
            Sketch::CountMin(sketch) => sketch.add_hashes(hashes),
            Sketch::Fuse(_) | Sketch::TopK(_) => return Err(Error::TakesNoHashes),
        }
        Ok(())
    }

    /// Takes in `other`, which is of the same kind and size.
    pub fn merge(&mut self, other: &Sketch<impl AsRef<[u8]>>) -> Result<()> {
        match (self, other) {
            (Sketch::Bloom(own), Sketch::Bloom(other)) => own.merge(other),
            (Sketch::Blocked(own), Sketch::Blocked(other)) => own.merge(other),
            (Sketch::Counting(own), Sketch::Counting(other)) => own.merge(other),
            (Sketch::Hll(own), Sketch::Hll(other)) => own.merge(other),
            (Sketch::CountMin(own), Sketch::CountMin(other)) => own.merge(other),
            (Sketch::TopK(own), Sketch::TopK(other)) => own.merge(other),
            _ => Err(Error::Unlike),
        }
    }

    /// As [`Bloom::intersect`], for two Bloom filters of the same kind and size.
    pub fn intersect(&mut self, other: &Sketch<impl AsRef<[u8]>>) -> Result<()> {
        match (self, other) {
            (Sketch::Bloom(own), Sketch::Bloom(other)) => own.intersect(other),
            (Sketch::Blocked(own), Sketch::Blocked(other)) => own.intersect(other),
            _ => Err(Error::Unlike),
        }
    }
}
