//! From lines to the hashes of their keys, on all cores.

use anyhow::{Result, anyhow, bail};
use bitsift_io::lines::{Chunk, KeyRule, excerpt};
use rayon::prelude::*;

use super::Sketch;
use crate::arguments::WrongUsage;
use crate::keys::Keys;

#[derive(clap::Args, Clone, Copy)]
pub struct ColumnType {
    /// For a Parquet filter, the column's physical type, which decides how keys are hashed
    #[arg(long = "type", value_name = "TYPE", ignore_case = true)]
    physical: Option<Physical>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Physical {
    #[value(aliases = ["string", "byte_array", "byte-array", "binary"])]
    Text,
    Int32,
    Int64,
    Float,
    Double,
}

#[derive(Clone, Copy)]
pub enum Hasher {
    Native,
    Redis,
    Parquet(Physical),
}

impl ColumnType {
    pub fn hasher(self, is_parquet: bool, is_redis: bool) -> Result<Hasher> {
        Ok(match (self.physical, is_parquet) {
            (Some(physical), true) => Hasher::Parquet(physical),
            (None, true) => bail!(WrongUsage(
                "a Parquet filter needs its column's --type: text, int32, int64, float or double"
                    .into()
            )),
            (Some(_), false) => bail!(WrongUsage("--type is for Parquet filters only".into())),
            _ if is_redis => Hasher::Redis,
            _ => Hasher::Native,
        })
    }

    pub fn hasher_of(self, sketch: &Sketch<impl AsRef<[u8]>>) -> Result<Hasher> {
        let is_parquet = matches!(sketch, Sketch::Blocked(filter) if filter.is_parquet());
        self.hasher(is_parquet, matches!(sketch, Sketch::Hll(sketch) if sketch.is_redis()))
    }
}

impl Physical {
    fn hash(self, key: &[u8]) -> Option<u64> {
        use bitsift_sketch::parquet_hash as hash;
        let number = || str::from_utf8(key.trim_ascii()).ok();
        // Unsigned columns are stored as the signed type with the same bits.
        let integer = |bits: u32| {
            number()?.parse::<i128>().ok().filter(|it| (-1 << (bits - 1)..1 << bits).contains(it))
        };
        Some(match self {
            Physical::Text => hash(key),
            Physical::Int32 => hash(&integer(32)?.to_le_bytes()[..4]),
            Physical::Int64 => hash(&integer(64)?.to_le_bytes()[..8]),
            Physical::Float => hash(&number()?.parse::<f32>().ok()?.to_le_bytes()),
            Physical::Double => hash(&number()?.parse::<f64>().ok()?.to_le_bytes()),
        })
    }
}

impl Hasher {
    /// `None` if the key is no value of a Parquet filter's type.
    #[inline]
    pub fn hash(self, key: &[u8]) -> Option<u64> {
        match self {
            Hasher::Native => Some(bitsift_sketch::hash(key)),
            Hasher::Redis => Some(bitsift_sketch::redis_hash(key)),
            Hasher::Parquet(physical) => physical.hash(key),
        }
    }

    /// Shows `visit` all hashes in order, a chunk's at a time.
    pub fn for_each_batch(
        self,
        keys: Keys,
        mut visit: impl FnMut(&[u64]) -> Result<()>,
    ) -> Result<()> {
        let (Keys { mut reader, rule }, mut skipped) = (keys, 0);
        let hash_chunk = |(chunk, hashes): (&Chunk, &mut Vec<u64>)| match self {
            // Its own copy of the loop, with the hash inlined.
            Hasher::Native => {
                hash_lines(chunk, &rule, |key| Some(bitsift_sketch::hash(key)), hashes)
            }
            _ => hash_lines(chunk, &rule, |key| self.hash(key), hashes),
        };
        let mut batches = Vec::new();
        while let Some(wave) = reader.next_wave()? {
            batches.resize(batches.len().max(wave.len()), Vec::new());
            let results: Vec<_> = wave.par_iter().zip(&mut batches).map(hash_chunk).collect();
            for (lacking, hashes) in results.into_iter().zip(&batches) {
                skipped += lacking?;
                visit(hashes)?;
            }
        }
        crate::keys::report_skipped(skipped, &rule);
        Ok(())
    }

    /// All hashes, sorted, and each once unless `with_repeats`.
    pub fn collect(self, keys: Keys, with_repeats: bool) -> Result<Vec<u64>> {
        let (mut all, mut settled) = (Vec::new(), 1 << 20);
        let settle = |all: &mut Vec<u64>| {
            all.par_sort_unstable();
            all.dedup_by(|a, b| !with_repeats && a == b);
        };
        self.for_each_batch(keys, |hashes| {
            all.try_reserve(hashes.len()).map_err(|_| bitsift_sketch::Error::Memory)?;
            all.extend_from_slice(hashes);
            if !with_repeats && all.len() > 3 * settled {
                settle(&mut all);
                settled = settled.max(all.len());
            }
            Ok(())
        })?;
        settle(&mut all);
        Ok(all)
    }
}

/// Replaces `hashes`, and returns the number of lines that lack the field.
fn hash_lines(
    chunk: &Chunk,
    rule: &KeyRule,
    hash: impl Fn(&[u8]) -> Option<u64>,
    hashes: &mut Vec<u64>,
) -> Result<u64> {
    let (mut lacking, mut misfit) = (0, None);
    hashes.clear();
    chunk.lines().enumerate().for_each(|(at, line)| {
        match rule.key(line).map(|key| (key, hash(key))) {
            None => lacking += 1,
            Some((_, Some(hash))) => hashes.push(hash),
            // A blank in a column of numbers is NULL, which filters leave out.
            Some((key, None)) if key.trim_ascii().is_empty() => {}
            Some((key, None)) => _ = misfit.get_or_insert((chunk.first_line + at as u64, key)),
        }
    });
    misfit.map_or(Ok(lacking), |(line, key)| {
        Err(anyhow!(
            "{}, line {line}: {} is no value of this --type",
            chunk.name.display(),
            excerpt(key)
        ))
    })
}
