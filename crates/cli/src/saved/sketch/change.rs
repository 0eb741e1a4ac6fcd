//! Adding to, removing from and merging filters and sketches. All work on a copy, so a refusal
//! changes nothing.

use anyhow::{Result, anyhow, bail};
use bitsift_sketch::filter::{Insert, Remove};
use bitsift_sketch::{Error, Merge, TopK};

use super::{Hasher, Opened, Sketch};
use crate::arguments::{self, WrongUsage};
use crate::keys::Keys;
use crate::report;
use crate::saved::SavedFile;

#[derive(clap::Args, Clone, Copy)]
pub struct Promise {
    /// For a Parquet filter, whose format does not store it: the error that it must keep
    #[arg(long, value_name = "P", value_parser = arguments::probability)]
    pub error: Option<f64>,
}

impl Sketch<&[u8]> {
    fn to_mutable(&self) -> Result<Sketch> {
        Ok(match self {
            Sketch::Bloom(it) => Sketch::Bloom(it.to_mutable()?),
            Sketch::Blocked(it) => Sketch::Blocked(it.to_mutable()?),
            Sketch::Counting(it) => Sketch::Counting(it.to_mutable()?),
            Sketch::Scalable(it) => Sketch::Scalable(it.to_mutable()?),
            Sketch::Cuckoo(it) => Sketch::Cuckoo(it.to_mutable()?),
            Sketch::Fuse(_) => {
                bail!("a fuse filter cannot change; build it again from all its keys")
            }
            Sketch::Hll(it) => Sketch::Hll(it.clone()),
            Sketch::CountMin(it) => Sketch::CountMin(it.to_mutable()?),
            Sketch::TopK(it) => Sketch::TopK(it.clone()),
        })
    }

    pub fn with_added(&self, hasher: Hasher, keys: Keys, promise: Promise) -> Result<Sketch> {
        let mut sketch = self.to_mutable()?;
        sketch.promise(promise.error)?;
        match &mut sketch {
            Sketch::TopK(top) => add_to_top(top, keys)?,
            other => hasher.for_each_batch(keys, |hashes| other.insert(hashes))?,
        }
        sketch.check_promise(promise.error).map(|()| sketch)
    }

    pub fn with_removed(&self, keys: Keys) -> Result<Sketch> {
        fn remove_from<F: Remove<Hash = u64>>(mut filter: F, keys: Keys) -> Result<F> {
            let mut absent = 0;
            Hasher::Native.for_each_batch(keys, |hashes| {
                absent += hashes.iter().filter(|&&hash| !filter.remove_hash(hash)).count() as u64;
                Ok(())
            })?;
            if absent > 0 {
                report::notice(format_args!(
                    "skipped {} that it did not have",
                    report::counted(absent, "key")
                ));
            }
            Ok(filter)
        }
        match self {
            Sketch::Counting(filter) => {
                remove_from(filter.to_mutable()?, keys).map(Sketch::Counting)
            }
            Sketch::Cuckoo(filter) => remove_from(filter.to_mutable()?, keys).map(Sketch::Cuckoo),
            _ => bail!(
                "keys cannot be removed from a {}; only from a bitmap, counting or cuckoo",
                self.kind()
            ),
        }
    }
}

pub(super) fn add_to_top(top: &mut TopK, Keys { mut reader, rule }: Keys) -> Result<()> {
    let mut skipped = 0;
    while let Some(wave) = reader.next_wave()? {
        for chunk in wave {
            chunk.lines().for_each(|line| {
                rule.key(line).map_or_else(|| skipped += 1, |key| top.add(key, 1))
            });
        }
    }
    crate::keys::report_skipped(skipped, &rule);
    Ok(())
}

impl Sketch {
    pub(super) fn insert(&mut self, hashes: &[u64]) -> Result<()> {
        let (inserted, advice) = match self {
            Sketch::Bloom(filter) => (filter.insert_hashes(hashes), ""),
            Sketch::Blocked(filter) => (filter.insert_hashes(hashes), ""),
            Sketch::Scalable(filter) => (filter.insert_hashes(hashes), ""),
            Sketch::Counting(filter) => (
                filter.insert_hashes(hashes),
                "; a counting filter within its --capacity holds 14, or 254 if its counters have 8 bits, and `bitsift uniq` drops repeats",
            ),
            Sketch::Cuckoo(filter) => (
                filter.insert_hashes(hashes),
                "; a cuckoo filter holds at most 8, fewer if many keys repeat, and a counting one up to 254",
            ),
            Sketch::Hll(sketch) => {
                hashes.iter().for_each(|&hash| sketch.insert_hash(hash));
                return Ok(());
            }
            Sketch::CountMin(sketch) => {
                sketch.add_hashes(hashes);
                return Ok(());
            }
            Sketch::Fuse(_) | Sketch::TopK(_) => bail!("a {} takes no hashes", self.kind()),
        };
        inserted.map_err(|error| {
            anyhow!("{error}{}", if error == Error::TooManyCopies { advice } else { "" })
        })
    }

    /// The error of a filter that can overfill. `given` is for one that does not know it.
    fn promise(&self, given: Option<f64>) -> Result<Option<f64>> {
        let stored = match self {
            Sketch::Bloom(filter) => Some(filter.promise()),
            Sketch::Blocked(filter) => Some(filter.promise()),
            Sketch::Counting(filter) => Some(filter.promise()),
            _ => None,
        };
        match (stored == Some(1.0), given) {
            (true, None) => bail!(WrongUsage(
                "this filter does not store its error; say with --error which it must keep".into()
            )),
            (false, Some(_)) => {
                bail!(WrongUsage("--error is fixed when a structure is built".into()))
            }
            _ => Ok(given.or(stored)),
        }
    }

    pub(super) fn check_promise(&self, given: Option<f64>) -> Result<()> {
        match self
            .promise(given)?
            .zip(self.as_filter())
            .map(|(promise, filter)| (promise, filter.error()))
        {
            Some((promise, error)) if error > promise => bail!(
                "these keys would raise the filter's error to {error:.2e}, past its {promise}, so nothing was written; \
                 build it with a larger --capacity, or as a scalable filter and `add` to that"
            ),
            _ => Ok(()),
        }
    }
}

/// The union of `first` and the `others`, or their intersection.
pub fn merge(
    first: &Sketch<&[u8]>,
    others: &[SavedFile],
    intersect: bool,
    promise: Promise,
) -> Result<Sketch> {
    if matches!(first, Sketch::Scalable(_) | Sketch::Cuckoo(_) | Sketch::Fuse(_)) {
        bail!("{} filters cannot be merged; bloom and counting ones can", first.kind());
    } else if intersect && first.kind() != "bloom" {
        bail!("--op and is only for bitmaps and bloom filters");
    }
    let mut merged = first.to_mutable()?;
    for file in others {
        let result = match (&mut merged, Opened::new(file)?.map(|opened| opened.sketch)) {
            (Sketch::Bloom(own), Some(Sketch::Bloom(other))) if intersect => own.intersect(&other),
            (Sketch::Blocked(own), Some(Sketch::Blocked(other))) if intersect => {
                own.intersect(&other)
            }
            (Sketch::Bloom(own), Some(Sketch::Bloom(other))) => own.merge(&other),
            (Sketch::Blocked(own), Some(Sketch::Blocked(other))) => own.merge(&other),
            (Sketch::Counting(own), Some(Sketch::Counting(other))) => own.merge(&other),
            (Sketch::Hll(own), Some(Sketch::Hll(other))) => own.merge(&other),
            (Sketch::CountMin(own), Some(Sketch::CountMin(other))) => own.merge(&other),
            (Sketch::TopK(own), Some(Sketch::TopK(other))) => own.merge(&other),
            _ => Err(Error::Unlike),
        };
        result.map_err(|error| {
            anyhow!(
                "{} is unlike the {} before it: {error}; build all with the same --error and --format, and filters with one --capacity",
                file.name.display(),
                first.kind()
            )
        })?;
    }
    merged.check_promise(promise.error).map(|()| merged)
}
