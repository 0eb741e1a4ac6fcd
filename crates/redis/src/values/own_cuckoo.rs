//! A cuckoo filter in bitsift's layout, which takes any number of copies of an item.

use std::collections::BTreeMap;
use std::io::{self, Write};

use bitsift_envelope::Format;
use bitsift_sketch::filter::{Cuckoo, Insert, Membership, Remove};
use bitsift_sketch::{Error, Save, hash};

use super::cuckoo_settings::CuckooSettings;
use super::footprint;
use crate::Result;
use crate::reply::BAD_DATA;

/// RedisBloom's default filter errs in 1.6% a layer.
const ERROR: f64 = 0.01;
/// More copies would crowd an item's buckets, and make the table grow while it is nearly empty.
const COPIES_IN_TABLE: u64 = 2;

pub struct OwnCuckoo {
    pub settings: CuckooSettings,
    pub deleted: u64,
    table: Cuckoo,
    /// By hash, the copies that are not in the table.
    repeats: BTreeMap<u64, u64>,
}

/// The settings and the number of deletions, and the repeats.
type Saved = ([u64; 5], BTreeMap<u64, u64>);

impl OwnCuckoo {
    /// The payload is a [`Saved`], and then the table as `bitsift build` saves it.
    pub const FORMAT: Format = Format { name: "Redis cuckoo filter", tag: *b"RCUC", version: 1 };

    pub fn new(settings: CuckooSettings) -> Result<OwnCuckoo> {
        Ok(OwnCuckoo { settings, ..OwnCuckoo::of_table(Cuckoo::new(settings.capacity, ERROR)?) })
    }

    pub fn of_table(table: Cuckoo) -> OwnCuckoo {
        OwnCuckoo { settings: CuckooSettings::DEFAULT, deleted: 0, table, repeats: BTreeMap::new() }
    }

    pub fn items(&self) -> u64 {
        self.repeats
            .values()
            .fold(self.table.count(), |total, &copies| total.saturating_add(copies))
    }

    pub fn layers(&self) -> u64 {
        self.table.layer_sizes().count() as u64
    }

    pub fn repeated_items(&self) -> usize {
        self.repeats.len()
    }

    /// In bytes, and the same on every replica.
    pub fn size(&self) -> usize {
        self.table.layer_sizes().sum::<usize>() + 32 * self.repeats.len()
    }

    pub fn memory(&self) -> usize {
        self.table.layer_sizes().map(footprint::of_buffer).sum::<usize>()
            + footprint::of_tree::<u64, _>(self.repeats.values())
    }

    pub fn contains(&self, item: &[u8]) -> bool {
        let hash = hash(item);
        self.table.contains_hash(hash) || self.repeats.contains_key(&hash)
    }

    pub fn copies(&self, item: &[u8]) -> u64 {
        let hash = hash(item);
        self.table
            .copies_of_hash(hash)
            .saturating_add(self.repeats.get(&hash).map_or(0, |&copies| copies))
    }

    pub fn add_if_room(&mut self, item: &[u8]) -> bool {
        let hash = hash(item);
        if self.settings.expansion > 0 && self.table.copies_of_hash(hash) >= COPIES_IN_TABLE {
            self.repeat(hash);
            return true;
        }
        self.table.insert_hash_if_room(hash)
    }

    pub fn add_by_kicks(&mut self, item: &[u8]) -> bool {
        self.table.insert_hash_within(hash(item))
    }

    pub fn add_growing(&mut self, item: &[u8]) -> Result<()> {
        match self.table.insert(item) {
            Err(Error::TooManyCopies) => self.repeat(hash(item)),
            other => other?,
        }
        Ok(())
    }

    fn repeat(&mut self, hash: u64) {
        let copies = self.repeats.entry(hash).or_default();
        *copies = copies.saturating_add(1);
    }

    pub fn remove(&mut self, item: &[u8]) -> bool {
        let hash = hash(item);
        let is_removed = match self.repeats.get_mut(&hash) {
            Some(copies @ 2..) => {
                *copies -= 1;
                true
            }
            _ => self.repeats.remove(&hash).is_some() || self.table.remove_hash(hash),
        };
        self.deleted = self.deleted.saturating_add(is_removed.into());
        is_removed
    }

    pub fn write_to(&self, output: &mut dyn Write) -> io::Result<()> {
        let CuckooSettings { capacity, bucket_size, iterations, expansion } = self.settings;
        Self::FORMAT.seal_to(output, |output| {
            let saved =
                ([capacity, bucket_size, iterations, expansion, self.deleted], &self.repeats);
            postcard::to_io(&saved, &mut *output).map_err(io::Error::other)?;
            self.table.write_to(output)
        })
    }

    pub fn from_bytes(bytes: &[u8]) -> Result<OwnCuckoo> {
        let (([capacity, bucket_size, iterations, expansion, deleted], repeats), table): (
            Saved,
            _,
        ) = postcard::take_from_bytes(Self::FORMAT.open(bytes)?).or(Err(BAD_DATA))?;
        let settings = CuckooSettings { capacity, bucket_size, iterations, expansion };
        let is_sound = bucket_size > 0 && capacity <= 1 << 30;
        is_sound
            .then_some(OwnCuckoo {
                settings,
                deleted,
                table: Cuckoo::open(table)?.to_mutable()?,
                repeats,
            })
            .ok_or(BAD_DATA)
    }
}

/// The chunks of a cuckoo filter that `CF.LOADCHUNK` has been given so far.
pub struct Arriving {
    pub total: u64,
    pub bytes: Vec<u8>,
}

impl Arriving {
    /// The payload is the total, and then the bytes. With none, it is the header of a dump.
    pub const FORMAT: Format = Format { name: "Redis cuckoo dump", tag: *b"RCUD", version: 1 };

    pub fn write_to(&self, output: &mut dyn Write) -> io::Result<()> {
        Self::FORMAT.seal_to(output, |output| {
            output.write_all(&self.total.to_le_bytes()).and_then(|()| output.write_all(&self.bytes))
        })
    }

    pub fn from_bytes(bytes: &[u8]) -> Result<Arriving> {
        let (&total, bytes) = Self::FORMAT.open(bytes)?.split_first_chunk().ok_or(BAD_DATA)?;
        Ok(Arriving { total: u64::from_le_bytes(total), bytes: bytes.to_vec() })
    }
}
