//! Every filter and sketch, behind one class.

use bitsift_sketch::filter::*;
use bitsift_sketch::{CountMin, HyperLogLog, Merge, Save, TopK, hash};
use pyo3::prelude::*;
use pyo3::types::PyBytes;

use crate::errors::{Result, failure};
use crate::keys::{Key, bytes_of, for_each_batch, with_key};

#[derive(Clone)]
enum Kind {
    Bloom(Bloom),
    Blocked(BlockedBloom),
    Counting(CountingBloom),
    Scalable(ScalableBloom),
    Cuckoo(Cuckoo),
    Fuse(Fuse),
    Hll(HyperLogLog),
    CountMin(CountMin),
    TopK(TopK),
}

/// Runs the `body` for the named kinds, and `otherwise` for the rest.
macro_rules! among {
    ($kind:expr, $($variant:ident)|+, $it:ident => $body:expr, $otherwise:expr) => {
        match $kind {
            $(Kind::$variant($it) => $body,)+
            #[allow(unreachable_patterns)]
            _ => $otherwise,
        }
    };
}

impl Kind {
    fn filter(&self) -> Result<&(dyn Membership<Hash = u64> + Sync)> {
        among!(self, Bloom | Blocked | Counting | Scalable | Cuckoo | Fuse, it => Ok(it), Err(failure("this is no filter")))
    }

    fn insert(&mut self, hashes: &[u64]) -> Result<()> {
        match self {
            Kind::Hll(sketch) => hashes.iter().for_each(|&hash| sketch.insert_hash(hash)),
            Kind::CountMin(sketch) => sketch.add_hashes(hashes),
            other => {
                among!(other, Bloom | Blocked | Counting | Scalable | Cuckoo, it => it.insert_hashes(hashes)?, return Err(failure("this cannot change")))
            }
        }
        Ok(())
    }

    /// How many more keys it surely has room for; an error if it is past its promise.
    fn room(&self) -> Result<u64> {
        among!(self, Bloom | Blocked | Counting, it => match it.error() > it.promise() {
            true => Err(failure(format!("the filter would pass its error of {}; give it a capacity above {}, or use a ScalableBloomFilter", it.promise(), it.capacity()))),
            // Checks are some keys apart even at the end, since each reads the whole filter.
            false => Ok(it.capacity().saturating_sub(it.estimated_count() as u64).max(it.capacity() / 10_000)),
        }, Ok(u64::MAX))
    }
}

#[pyclass(module = "bitsift._native")]
pub struct Sketch {
    kind: Kind,
    room: u64,
}

impl Sketch {
    fn of(kind: Kind) -> Sketch {
        Sketch { room: kind.room().unwrap_or(0), kind }
    }

    fn hasher(&self) -> impl Fn(Key) -> Result<u64> + use<> {
        let is_redis = matches!(&self.kind, Kind::Hll(sketch) if sketch.is_redis());
        move |key| {
            Ok(key
                .with_bytes(|it| if is_redis { bitsift_sketch::redis_hash(it) } else { hash(it) }))
        }
    }

    /// Keys that might not fit go into a copy first.
    fn insert(&mut self, hashes: &[u64]) -> Result<()> {
        if let Some(left) = self.room.checked_sub(hashes.len() as u64) {
            self.room = left;
            return self.kind.insert(hashes);
        }
        let mut kind = self.kind.clone();
        kind.insert(hashes)?;
        *self = Sketch { room: kind.room()?, kind };
        Ok(())
    }
}

#[pymethods]
impl Sketch {
    /// `size` is a capacity, or `k`.
    #[new]
    fn new(kind: &str, size: u64, error: f64) -> Result<Sketch> {
        Ok(Sketch::of(match kind {
            "bloom" => Kind::Bloom(Bloom::new(size, error)?),
            "blocked" => Kind::Blocked(BlockedBloom::new(size, error)?),
            "counting" => Kind::Counting(CountingBloom::new(size, error, 8)?),
            "scalable" => Kind::Scalable(ScalableBloom::new(size, error)?),
            "cuckoo" => Kind::Cuckoo(Cuckoo::new(size, error)?),
            "hll" => Kind::Hll(HyperLogLog::with_error(error)?),
            "count-min" => Kind::CountMin(CountMin::new(error, 0.001)?),
            "top-k" => Kind::TopK(TopK::new(size, error)?),
            _ => return Err(failure(format!("there is no kind {kind}"))),
        }))
    }

    #[staticmethod]
    fn fuse(keys: &Bound<PyAny>, error: f64) -> Result<Sketch> {
        let mut hashes = Vec::new();
        for_each_batch(
            keys,
            |key| Ok(key.with_bytes(hash)),
            |batch| {
                hashes.extend_from_slice(batch);
                Ok(())
            },
        )?;
        Ok(Sketch::of(Kind::Fuse(keys.py().detach(|| Fuse::from_hashes(&hashes, error))?)))
    }

    #[staticmethod]
    fn from_bytes(data: &[u8]) -> Result<Sketch> {
        Ok(Sketch::of(match () {
            _ if <Bloom>::FORMAT.recognises(data) => Kind::Bloom(Bloom::open(data)?.to_mutable()?),
            _ if <BlockedBloom>::FORMAT.recognises(data) => {
                Kind::Blocked(BlockedBloom::open(data)?.to_mutable()?)
            }
            _ if <CountingBloom>::FORMAT.recognises(data) => {
                Kind::Counting(CountingBloom::open(data)?.to_mutable()?)
            }
            _ if <ScalableBloom>::FORMAT.recognises(data) => {
                Kind::Scalable(ScalableBloom::open(data)?.to_mutable()?)
            }
            _ if <Cuckoo>::FORMAT.recognises(data) => {
                Kind::Cuckoo(Cuckoo::open(data)?.to_mutable()?)
            }
            _ if <Fuse>::FORMAT.recognises(data) => Kind::Fuse(Fuse::open(data)?.to_owned()?),
            _ if <CountMin>::FORMAT.recognises(data) => {
                Kind::CountMin(CountMin::open(data)?.to_mutable()?)
            }
            _ if TopK::FORMAT.recognises(data) => Kind::TopK(TopK::open(data)?),
            _ if HyperLogLog::FORMAT.recognises(data) => Kind::Hll(HyperLogLog::open(data)?),
            _ if data.starts_with(b"HYLL") => Kind::Hll(HyperLogLog::from_redis(data)?),
            _ => return Err(failure("this is no filter or sketch in the native format")),
        }))
    }

    fn to_bytes(&self) -> Vec<u8> {
        among!(&self.kind, Bloom | Blocked | Counting | Scalable | Cuckoo | Fuse | Hll | CountMin | TopK, it => it.to_bytes(), Vec::new())
    }

    /// Its kind, its count and its error.
    fn facts(&self) -> (&'static str, u64, f64) {
        match &self.kind {
            Kind::Bloom(it) => ("bloom", it.estimated_count().round() as u64, it.promise()),
            Kind::Blocked(it) => ("bloom", it.estimated_count().round() as u64, it.promise()),
            Kind::Counting(it) => ("counting", it.estimated_count().round() as u64, it.promise()),
            Kind::Scalable(it) => ("scalable", it.count(), it.promise()),
            Kind::Cuckoo(it) => ("cuckoo", it.count(), it.promise()),
            Kind::Fuse(it) => ("fuse", it.count(), it.error()),
            Kind::Hll(it) => ("hll", it.estimate().round() as u64, it.standard_error()),
            Kind::CountMin(it) => ("count-min", it.total(), it.error()),
            Kind::TopK(it) => ("top-k", it.total(), it.error()),
        }
    }

    fn add(&mut self, key: &Bound<PyAny>, count: u64) -> Result<()> {
        match &mut self.kind {
            Kind::TopK(top) => top.add(&bytes_of(key)?, count),
            Kind::CountMin(counts) => counts.add(&bytes_of(key)?, count),
            _ => self.insert(&[with_key(key, self.hasher())?])?,
        }
        Ok(())
    }

    fn update(&mut self, keys: &Bound<PyAny>) -> Result<()> {
        let Kind::TopK(top) = &mut self.kind else {
            return for_each_batch(keys, self.hasher(), |batch| self.insert(batch));
        };
        for_each_batch(
            keys,
            |key| Ok(key.with_bytes(<[u8]>::to_vec)),
            |batch| {
                batch.iter().for_each(|key| top.add(key, 1));
                Ok(())
            },
        )
    }

    fn remove(&mut self, key: &Bound<PyAny>) -> Result<bool> {
        let hash = with_key(key, self.hasher())?;
        among!(&mut self.kind, Counting | Cuckoo, it => Ok(it.remove_hash(hash)), Err(failure("keys cannot be removed from this")))
    }

    fn has(&self, key: &Bound<PyAny>) -> Result<bool> {
        Ok(self.kind.filter()?.contains_hash(with_key(key, self.hasher())?))
    }

    /// A byte for each key.
    fn contains(&self, keys: &Bound<PyAny>) -> Result<Vec<u8>> {
        let (filter, mut found) = (self.kind.filter()?, Vec::new());
        for_each_batch(keys, self.hasher(), |batch| {
            filter.contains_hashes(batch, &mut found);
            Ok(())
        })?;
        Ok(found.into_iter().map(u8::from).collect())
    }

    fn estimates(&self, keys: &Bound<PyAny>) -> Result<Vec<u64>> {
        let (Kind::CountMin(counts), mut found) = (&self.kind, Vec::new()) else {
            return Err(failure("this is no count-min"));
        };
        for_each_batch(keys, self.hasher(), |batch| {
            found.extend(batch.iter().map(|&hash| counts.estimate_hash(hash)));
            Ok(())
        })?;
        Ok(found)
    }

    fn leaders<'py>(&self, py: Python<'py>) -> Vec<(Bound<'py, PyBytes>, u64, u64)> {
        among!(&self.kind, TopK, top => top.leaders().iter().map(|it| (PyBytes::new(py, it.key), it.at_least, it.at_most)).collect(), Vec::new())
    }

    fn combine(&self, other: &Sketch, intersects: bool) -> Result<Sketch> {
        let mut kind = self.kind.clone();
        match (&mut kind, &other.kind) {
            (Kind::Bloom(a), Kind::Bloom(b)) if intersects => a.intersect(b),
            (Kind::Blocked(a), Kind::Blocked(b)) if intersects => a.intersect(b),
            (Kind::Bloom(a), Kind::Bloom(b)) => a.merge(b),
            (Kind::Blocked(a), Kind::Blocked(b)) => a.merge(b),
            (Kind::Counting(a), Kind::Counting(b)) => a.merge(b),
            (Kind::Hll(a), Kind::Hll(b)) => a.merge(b),
            (Kind::CountMin(a), Kind::CountMin(b)) => a.merge(b),
            (Kind::TopK(a), Kind::TopK(b)) => a.merge(b),
            _ => Err(bitsift_sketch::Error::Unlike),
        }?;
        Ok(Sketch { room: kind.room()?, kind })
    }
}
