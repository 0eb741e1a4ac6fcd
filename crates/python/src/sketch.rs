//! Every filter and sketch, behind one class.

use bitsift_sketch::filter::*;
use bitsift_sketch::{CountMin, HyperLogLog, Sketch as Kind, TopK, hash, redis_hash};
use pyo3::prelude::*;
use pyo3::types::PyBytes;

use crate::errors::{Result, failure};
use crate::keys::{Key, bytes_of, for_each_batch, with_key};

fn filter_of(kind: &Kind) -> Result<&(dyn Membership<Hash = u64> + Sync)> {
    kind.as_filter().ok_or_else(|| failure("this is no filter"))
}

/// How many more keys it surely has room for; an error if it is past its promise.
fn room_in(kind: &Kind) -> Result<u64> {
    let Some((capacity, promise)) = kind.limits() else { return Ok(u64::MAX) };
    if filter_of(kind)?.error() > promise {
        return Err(failure(format!(
            "the filter would pass its error of {promise}; give it a capacity above {capacity}, or use a ScalableBloomFilter"
        )));
    }
    // Checks are some keys apart even at the end, since each reads the whole filter.
    Ok(capacity.saturating_sub(kind.count()).max(capacity / 10_000))
}

#[pyclass(module = "bitsift._native")]
pub struct Sketch {
    kind: Kind,
    room: u64,
}

impl Sketch {
    fn of(kind: Kind) -> Sketch {
        Sketch { room: room_in(&kind).unwrap_or(0), kind }
    }

    fn hasher(&self) -> impl Fn(Key) -> Result<u64> + use<> {
        let is_redis = matches!(&self.kind, Kind::Hll(sketch) if sketch.is_redis());
        #[inline(always)]
        move |key| Ok(key.with_bytes(|key| if is_redis { redis_hash(key) } else { hash(key) }))
    }

    /// Keys that might not fit go into a copy first.
    fn insert(&mut self, hashes: &[u64]) -> Result<()> {
        if let Some(left) = self.room.checked_sub(hashes.len() as u64) {
            self.room = left;
            return Ok(self.kind.insert_hashes(hashes)?);
        }
        let mut kind = self.kind.clone();
        kind.insert_hashes(hashes)?;
        *self = Sketch { room: room_in(&kind)?, kind };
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
        let kind = Kind::open(data)?
            .ok_or_else(|| failure("this is no filter or sketch in the native format"))?;
        Ok(Sketch::of(kind.to_mutable()?))
    }

    fn to_bytes(&self) -> PyResult<Vec<u8>> {
        let mut bytes = Vec::new();
        self.kind.write_to(&mut bytes)?;
        Ok(bytes)
    }

    /// Its kind, its count and its error.
    fn facts(&self) -> (&'static str, u64, f64) {
        (self.kind.kind(), self.kind.count(), self.kind.promise())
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
        match &mut self.kind {
            Kind::Counting(filter) => Ok(filter.remove_hash(hash)),
            Kind::Cuckoo(filter) => Ok(filter.remove_hash(hash)),
            _ => Err(failure("keys cannot be removed from this")),
        }
    }

    fn has(&self, key: &Bound<PyAny>) -> Result<bool> {
        Ok(filter_of(&self.kind)?.contains_hash(with_key(key, self.hasher())?))
    }

    /// A byte for each key.
    fn contains(&self, keys: &Bound<PyAny>) -> Result<Vec<u8>> {
        let (filter, mut found) = (filter_of(&self.kind)?, Vec::new());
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
        let Kind::TopK(top) = &self.kind else { return Vec::new() };
        top.leaders().iter().map(|it| (PyBytes::new(py, it.key), it.at_least, it.at_most)).collect()
    }

    fn combine(&self, other: &Sketch, intersects: bool) -> Result<Sketch> {
        let mut kind = self.kind.clone();
        if intersects { kind.intersect(&other.kind) } else { kind.merge(&other.kind) }?;
        Ok(Sketch { room: room_in(&kind)?, kind })
    }
}
