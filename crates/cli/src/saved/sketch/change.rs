//! Adding to, removing from and merging filters and sketches. All work on a copy, so a refusal
//! changes nothing.

use anyhow::{Result, anyhow, bail};
use bitsift_sketch::filter::{NO_PROMISE, Remove};
use bitsift_sketch::{Error, TopK};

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

pub fn with_added(
    old: &Sketch<&[u8]>,
    hasher: Hasher,
    keys: Keys,
    promise: Promise,
) -> Result<Sketch> {
    let mut sketch = old.to_mutable()?;
    promised_error(&sketch, promise.error)?;
    match &mut sketch {
        Sketch::Fuse(_) => bail!("a fuse filter cannot change; build it again from all its keys"),
        Sketch::TopK(top) => add_to_top(top, keys)?,
        other => hasher.for_each_batch(keys, |hashes| insert(other, hashes))?,
    }
    check_promise(&sketch, promise.error).map(|()| sketch)
}

pub fn with_removed(old: &Sketch<&[u8]>, keys: Keys) -> Result<Sketch> {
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
    match old {
        Sketch::Counting(filter) => remove_from(filter.to_mutable()?, keys).map(Sketch::Counting),
        Sketch::Cuckoo(filter) => remove_from(filter.to_mutable()?, keys).map(Sketch::Cuckoo),
        _ => bail!(
            "keys cannot be removed from a {}; only from a bitmap, words, networks, counting or cuckoo",
            old.kind()
        ),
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

pub(super) fn insert(sketch: &mut Sketch, hashes: &[u64]) -> Result<()> {
    sketch.insert_hashes(hashes).map_err(|error| match (error, sketch) {
        (Error::TooManyCopies, Sketch::Counting(_)) => anyhow!(
            "{error}; a counting filter within its --capacity holds 14, or 254 if its counters have 8 bits, and `bitsift uniq` drops repeats"
        ),
        (Error::TooManyCopies, _) => anyhow!(
            "{error}; a cuckoo filter holds at most 8, fewer if many keys repeat, and a counting one up to 254"
        ),
        _ => error.into(),
    })
}

/// The error of a filter that can overfill. `given` is for one that does not know it.
fn promised_error(sketch: &Sketch, given: Option<f64>) -> Result<Option<f64>> {
    let stored = sketch.limits().map(|(_, error)| error);
    match (stored == Some(NO_PROMISE), given) {
        (true, None) => bail!(WrongUsage(
            "this filter does not store its error; say with --error which it must keep".into()
        )),
        (false, Some(_)) => {
            bail!(WrongUsage("--error is fixed when a structure is built".into()))
        }
        _ => Ok(given.or(stored)),
    }
}

pub(super) fn check_promise(sketch: &Sketch, given: Option<f64>) -> Result<()> {
    match promised_error(sketch, given)?
        .zip(sketch.as_filter())
        .map(|(promise, filter)| (promise, filter.error()))
    {
        Some((promise, error)) if error > promise => bail!(
            "these keys would raise the filter's error to {error:.2e}, past its {promise}, so nothing was written; \
                 build it with a larger --capacity, or as a scalable filter and `add` to that"
        ),
        _ => Ok(()),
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
        let result = match Opened::new(file)? {
            Some(other) if intersect => merged.intersect(&other.sketch),
            Some(other) => merged.merge(&other.sketch),
            None => Err(Error::Unlike),
        };
        result.map_err(|error| {
            anyhow!(
                "{} is unlike the {} before it: {error}; build all with the same --error and --format, and filters with one --capacity",
                file.name.display(),
                first.kind()
            )
        })?;
    }
    check_promise(&merged, promise.error).map(|()| merged)
}
