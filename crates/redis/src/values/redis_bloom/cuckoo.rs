//! RedisBloom's cuckoo filter: a byte for each item, in buckets of any size.

use std::io;

use bitsift_sketch::murmur64;

use super::blank;
use super::fields::{Sink, Source, take};
use crate::Result;
use crate::reply::{BAD_DATA, error};
use crate::values::cuckoo_settings::CuckooSettings;
use crate::values::{chunks, footprint};

const EMPTY: u8 = 0;
/// RedisBloom counts them in 16 bits.
const MOST_STORED_LAYERS: u64 = u16::MAX as u64;

pub struct Cuckoo {
    pub settings: CuckooSettings,
    pub items: u64,
    /// Since it was last compacted.
    pub deleted: u64,
    layers: Vec<Layer>,
}

struct Layer {
    slots: Vec<u8>,
    bucket_size: usize,
    /// A power of two.
    buckets: u64,
}

/// A fingerprint, and a number whose low bits pick one of its buckets in any layer.
#[derive(Clone, Copy)]
struct Entry(u8, u64);

impl Entry {
    fn of(item: &[u8]) -> Entry {
        let hash = murmur64(item, 0);
        Entry((hash % 255) as u8 + 1, hash)
    }

    /// The same in its other bucket.
    fn moved(self) -> Entry {
        Entry(self.0, self.1 ^ (u64::from(self.0) * 0x5bd1_e995))
    }
}

impl Layer {
    fn start(&self, entry: Entry) -> usize {
        (entry.1 & (self.buckets - 1)) as usize * self.bucket_size
    }

    fn bucket(&self, entry: Entry) -> &[u8] {
        &self.slots[self.start(entry)..][..self.bucket_size]
    }

    /// Puts `new` in the first slot of the bucket that holds `old`, if one does.
    fn replace(&mut self, entry: Entry, old: u8, new: u8) -> bool {
        let (start, found) =
            (self.start(entry), self.bucket(entry).iter().position(|&it| it == old));
        found.map(|slot| self.slots[start + slot] = new).is_some()
    }

    fn insert_if_room(&mut self, entry: Entry) -> bool {
        self.replace(entry, EMPTY, entry.0) || self.replace(entry.moved(), EMPTY, entry.0)
    }

    fn remove(&mut self, entry: Entry) -> bool {
        self.replace(entry, entry.0, EMPTY) || self.replace(entry.moved(), entry.0, EMPTY)
    }

    /// Stores `entry`, and returns the one that had its slot. The slots take turns.
    fn exchange(&mut self, entry: Entry, turn: u64) -> Entry {
        let slot = self.start(entry) + turn as usize % self.bucket_size;
        Entry(std::mem::replace(&mut self.slots[slot], entry.0), entry.1)
    }

    /// The number of kicks that made room. If `most` do not, they are undone.
    fn insert_by_kicks(&mut self, mut homeless: Entry, most: u64) -> Option<u64> {
        for turn in 0..most {
            homeless = self.exchange(homeless, turn).moved();
            if self.replace(homeless, EMPTY, homeless.0) {
                return Some(turn + 1);
            }
        }
        (0..most).rev().for_each(|turn| homeless = self.exchange(homeless.moved(), turn));
        None
    }

    /// Moves each item to the first of the `older` layers with room, and says whether all have moved.
    /// `full` has, for each bucket of the largest, how many layers in a row are known to have none.
    fn drain_into(&mut self, older: &mut [Layer], full: &mut [u16]) -> bool {
        let mut first_with_room = |entry: Entry, older: &[Layer]| {
            let (bucket, mut none) = (entry.1 as usize & full.len().wrapping_sub(1), 0);
            let known = full.get_mut(bucket).unwrap_or(&mut none);
            let unknown = older.iter().skip(usize::from(*known));
            *known += unknown
                .take_while(|it| it.bucket(entry).iter().all(|&it| it != EMPTY))
                .count() as u16;
            usize::from(*known)
        };
        let mut is_drained = true;
        for (bucket, slots) in (0..).zip(self.slots.chunks_mut(self.bucket_size)) {
            for slot in slots.iter_mut().filter(|slot| **slot != EMPTY) {
                let entry = Entry(*slot, bucket);
                let at = first_with_room(entry, older).min(first_with_room(entry.moved(), older));
                match older.get_mut(at).is_some_and(|layer| layer.insert_if_room(entry)) {
                    true => *slot = EMPTY,
                    false => is_drained = false,
                }
            }
        }
        is_drained
    }
}

/// What comes before the layers, in a dump or a stored value.
pub struct Header {
    settings: CuckooSettings,
    items: u64,
    deleted: u64,
    layers: u64,
}

impl Header {
    pub const BYTES: usize = 38;

    fn checked(
        [items, buckets, deleted, layers]: [u64; 4],
        [bucket_size, iterations, expansion]: [u64; 3],
    ) -> Result<Header> {
        let capacity = buckets.checked_mul(bucket_size).ok_or(BAD_DATA)?;
        let settings = CuckooSettings { capacity, bucket_size, iterations, expansion };
        let header = Header { settings, items, deleted, layers };
        let is_sound = buckets.is_power_of_two()
            && (1..=255).contains(&bucket_size)
            && (iterations | expansion) <= u16::MAX.into()
            && (expansion.is_power_of_two() || expansion == 0 && layers == 1)
            && (1..=MOST_STORED_LAYERS).contains(&layers)
            && header.bytes().is_some_and(|slots| items <= slots);
        is_sound.then_some(header).ok_or(BAD_DATA)
    }

    /// The first chunk of a dump.
    pub fn parse(mut bytes: &[u8]) -> Result<Header> {
        let counts = [bytes.number()?, bytes.number()?, bytes.number()?, bytes.number()?];
        let mut short = || take(&mut bytes).map(|it| u64::from(u16::from_le_bytes(it)));
        Header::checked(counts, [short()?, short()?, short()?])
    }

    /// Of all layers.
    pub fn bytes(&self) -> Option<u64> {
        (0..self.layers).try_fold(0u64, |sum, at| sum.checked_add(layer_bytes(self.settings, at)?))
    }
}

fn layer_bytes(settings: CuckooSettings, layer: u64) -> Option<u64> {
    let growth = settings.expansion.checked_pow(layer as u32)?;
    (settings.buckets() * settings.bucket_size).checked_mul(growth)
}

impl Cuckoo {
    pub fn new(settings: CuckooSettings) -> Result<Cuckoo> {
        Cuckoo::blank(&Header { settings, items: 0, deleted: 0, layers: 1 })
    }

    /// With no slot in use.
    pub fn blank(header: &Header) -> Result<Cuckoo> {
        let mut filter = Cuckoo::without_layers(header);
        (0..header.layers).try_for_each(|_| filter.grow().map(drop))?;
        Ok(filter)
    }

    fn without_layers(&Header { settings, items, deleted, .. }: &Header) -> Cuckoo {
        Cuckoo { settings, items, deleted, layers: Vec::new() }
    }

    /// The bytes of the next layer, if there can be one.
    pub fn growth(&self) -> Option<u64> {
        layer_bytes(self.settings, self.layers()).filter(|_| self.layers() < MOST_STORED_LAYERS)
    }

    fn grow(&mut self) -> Result<&mut Layer> {
        let (slots, bucket_size) = (blank(self.growth())?, self.settings.bucket_size as usize);
        let last = self.layers.len();
        self.layers.push(Layer { buckets: (slots.len() / bucket_size) as u64, slots, bucket_size });
        Ok(&mut self.layers[last])
    }

    pub fn layers(&self) -> u64 {
        self.layers.len() as u64
    }

    /// The bytes of its last layer, which is the largest.
    pub fn last_size(&self) -> usize {
        self.layers.last().map_or(0, |layer| layer.slots.len())
    }

    pub fn size(&self) -> usize {
        self.layers.iter().map(|layer| layer.slots.len()).sum()
    }

    pub fn memory(&self) -> usize {
        self.layers.iter().map(|layer| footprint::of_bytes(layer.slots.len())).sum::<usize>()
            + footprint::of_bytes(self.layers.capacity() * size_of::<Layer>())
    }

    /// As in RedisBloom, a copy counts twice where an item's two buckets are the same one.
    pub fn copies(&self, item: &[u8]) -> u64 {
        let entry = Entry::of(item);
        let held = |bucket: &[u8]| bucket.iter().filter(|&&it| it == entry.0).count() as u64;
        self.layers.iter().map(|it| held(it.bucket(entry)) + held(it.bucket(entry.moved()))).sum()
    }

    fn count_in(&mut self, is_stored: bool) -> bool {
        self.items = self.items.saturating_add(is_stored.into());
        is_stored
    }

    pub fn add_if_room(&mut self, item: &[u8]) -> bool {
        let entry = Entry::of(item);
        let is_stored = self.layers.iter_mut().rev().any(|layer| layer.insert_if_room(entry));
        self.count_in(is_stored)
    }

    /// For an item whose buckets are full: whether it was stored, and how many moves that took.
    pub fn add_by_kicks(&mut self, item: &[u8]) -> (bool, u64) {
        let most = self.settings.iterations;
        let kicks = self.layers.last_mut().and_then(|it| it.insert_by_kicks(Entry::of(item), most));
        (self.count_in(kicks.is_some()), kicks.unwrap_or(2 * most))
    }

    pub fn add_growing(&mut self, item: &[u8]) -> Result<()> {
        let is_stored = self.grow()?.insert_if_room(Entry::of(item));
        self.count_in(is_stored);
        Ok(())
    }

    pub fn remove(&mut self, item: &[u8]) -> bool {
        let entry = Entry::of(item);
        if !self.layers.iter_mut().rev().any(|layer| layer.remove(entry)) {
            return false;
        }
        (self.items, self.deleted) = (self.items.saturating_sub(1), self.deleted.saturating_add(1));
        if self.layers.len() > 1 && self.deleted as f64 > 0.1 * self.items as f64 {
            self.compact(false);
        }
        true
    }

    /// Moves items to older layers, and frees those at the end that become empty. Unless it
    /// `is_thorough`, it stops after the first layer that does not.
    pub fn compact(&mut self, is_thorough: bool) {
        let buckets = self.layers.iter().rev().nth(1).map_or(0, |layer| layer.buckets);
        // Without this memory it is slower, and gives the same result.
        let mut full = blank(Some(buckets)).unwrap_or_default();
        for at in (1..self.layers.len()).rev() {
            let (older, later) = self.layers.split_at_mut(at);
            let is_drained = later[0].drain_into(older, &mut full);
            if is_drained && later.len() == 1 {
                self.layers.pop();
            } else if !is_thorough {
                break;
            }
        }
        self.deleted = 0;
    }

    /// A filter that was changed while its chunks arrived may count more items than it has slots.
    fn stored_items(&self) -> u64 {
        self.items.min(self.size() as u64)
    }

    pub fn dump_header(&self) -> Vec<u8> {
        let CuckooSettings { bucket_size, iterations, expansion, .. } = self.settings;
        let counts = [self.stored_items(), self.settings.buckets(), self.deleted, self.layers()];
        let settings = [bucket_size, iterations, expansion].map(|it| (it as u16).to_le_bytes());
        [counts.map(u64::to_le_bytes).concat(), settings.concat()].concat()
    }

    pub fn chunk_at(&self, offset: u64) -> &[u8] {
        chunks::at(self.layers.iter().map(|layer| &layer.slots[..]), offset)
    }

    /// `None` unless it lies within one layer.
    pub fn load_chunk(&mut self, offset: u64, chunk: &[u8]) -> Option<()> {
        let (layer, start) = chunks::locate(self.layers.iter().map(|it| it.slots.len()), offset)?;
        self.layers[layer].slots[start..].get_mut(..chunk.len())?.copy_from_slice(chunk);
        Some(())
    }

    pub fn read(fields: &mut dyn Source, encoding: u64) -> Result<Cuckoo> {
        if encoding < 4 {
            // Later releases load these, and then look for their items by another hash.
            return Err(error(
                "ERR a cuckoo filter with RedisBloom's early 32-bit hash cannot be loaded",
            ));
        }
        let (layers, buckets, items) = (fields.number()?, fields.number()?, fields.number()?);
        let header = Header::checked(
            [items, buckets, fields.number()?, layers],
            [fields.number()?, fields.number()?, fields.number()?],
        )?;
        let mut filter = Cuckoo::without_layers(&header);
        for _ in 0..layers {
            let buckets = fields.number()?;
            let length = buckets.checked_mul(header.settings.bucket_size);
            let slots = fields.string_of(length.filter(|_| length == filter.growth()))?;
            filter.grow()?.slots.copy_from_slice(slots);
        }
        Ok(filter)
    }

    pub fn write(&self, fields: &mut dyn Sink) -> io::Result<()> {
        let CuckooSettings { bucket_size, iterations, expansion, .. } = self.settings;
        fields.numbers(&[self.layers(), self.settings.buckets(), self.stored_items()])?;
        fields.numbers(&[self.deleted, bucket_size, iterations, expansion])?;
        self.layers.iter().try_for_each(|layer| {
            fields.numbers(&[layer.buckets]).and_then(|()| fields.string(&layer.slots))
        })
    }
}
