//! Sizes a new filter or sketch, and fills it.

use anyhow::{Result, bail};
use bitsift_sketch::filter::{BlockedBloom, Bloom, CountingBloom, Cuckoo, Fuse, ScalableBloom};
use bitsift_sketch::{CountMin, HyperLogLog, TopK};

use super::change::{add_to_top, check_promise, insert};
use super::{ColumnType, Hasher, Sketch};
use crate::arguments::{self, WrongUsage};
use crate::keys::Keys;
use crate::saved::{Format, Kind};

const FALSE_POSITIVES: f64 = 0.01;
const OVERCOUNT: f64 = 0.0001;
/// The share of keys that Count-Min may overcount by more.
const FAILURE: f64 = 0.001;
const PRECISION: u32 = 14;

#[derive(clap::Args)]
#[command(next_help_heading = "Filters and sketches")]
pub struct Sizing {
    /// A filter's false-positive rate [default: 0.01], the standard error of hll [0.0082], or the
    /// overcount of count-min or the undercount of top-k as a share of all lines [0.0001]
    #[arg(long, value_name = "P", value_parser = arguments::probability, allow_negative_numbers = true)]
    error: Option<f64>,
    /// How many keys a filter has room for [default: 25% more than the input has]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    capacity: Option<u64>,
    /// For bloom: use the blocked layout, which is faster but 10% larger at an error of 1%, and more at lower errors
    #[arg(long)]
    blocked: bool,
    /// For counting: the bits of a counter, 4 or 8 [default: 4, or 8 if keys repeat often]
    #[arg(long, value_name = "BITS")]
    counter_bits: Option<u32>,
    /// For count-min: conservative update, which overcounts less
    #[arg(long)]
    conservative: bool,
    /// For top-k: how many keys [default: 10]
    #[arg(short, value_name = "N")]
    k: Option<u64>,
    #[command(flatten)]
    column: ColumnType,
}

impl Sizing {
    /// Refuses what `kind` has no use for, and says how its keys are hashed.
    pub fn check(&self, kind: Kind, format: Format) -> Result<Hasher> {
        use Kind::*;
        let is_roaring = matches!(format, Format::Roaring | Format::Roaring64);
        let uses: [(bool, &str, &[Kind]); 9] = [
            (
                self.error.is_some(),
                "--error",
                &[Bloom, Counting, Scalable, Cuckoo, Fuse, Hll, CountMin, TopK],
            ),
            (self.capacity.is_some(), "--capacity", &[Bloom, Counting, Scalable, Cuckoo]),
            (self.blocked, "--blocked", &[Bloom]),
            (self.counter_bits.is_some(), "--counter-bits", &[Counting]),
            (self.conservative, "--conservative", &[CountMin]),
            (self.k.is_some(), "-k", &[TopK]),
            (is_roaring, "the roaring format", &[Bitmap]),
            (format == Format::Redis, "--format redis", &[Bitmap, Hll]),
            (format == Format::Parquet, "--format parquet", &[Bloom]),
        ];
        if let Some((_, option, kinds)) =
            uses.iter().find(|(given, _, kinds)| *given && !kinds.contains(&kind))
        {
            let names: Vec<String> = kinds.iter().map(|kind| kind.name()).collect();
            bail!(WrongUsage(format!("{option} is only for {}", names.join(", "))));
        }
        self.column.hasher(format == Format::Parquet, format == Format::Redis)
    }

    /// `kind` is a filter or a sketch.
    pub fn build(&self, kind: Kind, hasher: Hasher, keys: Keys) -> Result<Sketch> {
        let error = self.error.unwrap_or(FALSE_POSITIVES);
        let mut sketch = match (kind, self.capacity) {
            (Kind::Hll, _) => return Ok(Sketch::Hll(count_distinct(self.error, hasher, keys)?)),
            (Kind::TopK, _) => {
                return Ok(Sketch::TopK(find_leaders(self.k.unwrap_or(10), self.error, keys)?));
            }
            (Kind::Fuse, _) => {
                return Ok(Sketch::Fuse(Fuse::from_hashes(&hasher.collect(keys, false)?, error)?));
            }
            (Kind::CountMin, _) => {
                let plain = CountMin::new(self.error.unwrap_or(OVERCOUNT), FAILURE)?;
                Sketch::CountMin(if self.conservative { plain.conservative() } else { plain })
            }
            (_, Some(capacity)) if kind != Kind::Counting || self.counter_bits.is_some() => {
                self.empty_filter(kind, hasher, capacity, 1)?
            }
            _ => return self.filter_to_fit(kind, hasher, keys),
        };
        hasher.for_each_batch(keys, |hashes| insert(&mut sketch, hashes))?;
        check_promise(&sketch, None).map(|()| sketch)
    }

    fn filter_to_fit(&self, kind: Kind, hasher: Hasher, keys: Keys) -> Result<Sketch> {
        let hashes = hasher.collect(keys, matches!(kind, Kind::Counting | Kind::Cuckoo))?;
        let copies = || hashes.chunk_by(|a, b| a == b).map(<[u64]>::len);
        let count = if kind == Kind::Counting { copies().count() } else { hashes.len() } as u64;
        let capacity = self.capacity.unwrap_or((count + count.div_ceil(4)).max(1));
        let mut filter = self.empty_filter(kind, hasher, capacity, copies().max().unwrap_or(0))?;
        insert(&mut filter, &hashes)?;
        check_promise(&filter, None).map(|()| filter)
    }

    fn empty_filter(
        &self,
        kind: Kind,
        hasher: Hasher,
        capacity: u64,
        most_copies: usize,
    ) -> Result<Sketch> {
        let error = self.error.unwrap_or(FALSE_POSITIVES);
        Ok(match (kind, hasher) {
            (Kind::Counting, _) => {
                // Several keys share a counter, and one that reaches 15 is never lowered.
                let bits = self.counter_bits.unwrap_or(if most_copies <= 2 { 4 } else { 8 });
                Sketch::Counting(CountingBloom::new(capacity, error, bits)?)
            }
            (Kind::Scalable, _) => Sketch::Scalable(ScalableBloom::new(capacity, error)?),
            (Kind::Cuckoo, _) => Sketch::Cuckoo(Cuckoo::new(capacity, error)?),
            (_, Hasher::Parquet(_)) => Sketch::Blocked(BlockedBloom::for_parquet(capacity, error)?),
            _ if self.blocked => Sketch::Blocked(BlockedBloom::new(capacity, error)?),
            _ => Sketch::Bloom(Bloom::new(capacity, error)?),
        })
    }
}

pub fn count_distinct(error: Option<f64>, hasher: Hasher, keys: Keys) -> Result<HyperLogLog> {
    let mut sketch = match hasher {
        Hasher::Redis => HyperLogLog::for_redis()?,
        _ => error.map_or_else(|| HyperLogLog::new(PRECISION), HyperLogLog::with_error)?,
    };
    if error.is_some_and(|error| error < sketch.standard_error()) {
        bail!(WrongUsage("the standard error of Redis's HyperLogLog is fixed, at 0.008125".into()));
    }
    hasher.for_each_batch(keys, |hashes| {
        hashes.iter().for_each(|&hash| sketch.insert_hash(hash));
        Ok(())
    })?;
    Ok(sketch)
}

pub fn find_leaders(k: u64, error: Option<f64>, keys: Keys) -> Result<TopK> {
    let mut top = TopK::new(k, error.unwrap_or(OVERCOUNT))?;
    add_to_top(&mut top, keys).map(|()| top)
}
