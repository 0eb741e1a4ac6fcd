//! The list of RedisBloom's Top-K: a binary heap, whose order decides between equal counts.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::io;
use std::sync::Arc;

use bitsift_sketch::HeavyKeeper;

use super::blank;
use super::fields::{Sink, Source, take};
use crate::Result;
use crate::reply::BAD_DATA;
use crate::values::footprint;

/// A stored slot is a fingerprint, a length, an address, a count and padding, from a 64-bit server.
const RECORD_BYTES: usize = 24;
const NARROW_RECORD_BYTES: usize = 16;

#[derive(Clone, Default)]
struct Slot {
    count: u32,
    fingerprint: u32,
    item: Option<Arc<[u8]>>,
}

pub struct Heap {
    /// All `k` of them, used or not, with the least count first.
    slots: Vec<Slot>,
    places: HashMap<Arc<[u8]>, usize>,
}

impl Heap {
    pub const SLOT_BYTES: usize = size_of::<Slot>();

    pub fn new(k: u32) -> Result<Heap> {
        Ok(Heap { slots: blank(Some(k.into()))?, places: HashMap::new() })
    }

    pub fn least(&self) -> u32 {
        self.slots[0].count
    }

    pub fn has(&self, item: &[u8]) -> bool {
        self.places.contains_key(item)
    }

    pub fn len(&self) -> usize {
        self.places.len()
    }

    /// Highest count first.
    pub fn leaders(&self) -> Vec<(&[u8], u32)> {
        let used = self.slots.iter().filter(|it| it.count > 0);
        let mut all: Vec<_> = used.filter_map(|it| Some((it.item.as_deref()?, it.count))).collect();
        all.sort_by_key(|&(_, count)| Reverse(count));
        all
    }

    /// Lists `item` if `count` is high enough, and returns the one that this pushes off.
    pub fn offer(&mut self, item: &[u8], count: u32) -> Option<Arc<[u8]>> {
        if count < self.least() {
            return None;
        } else if let Some(&place) = self.places.get(item) {
            self.slots[place].count = count;
            self.sink(place);
            return None;
        }
        let (fingerprint, item) = (HeavyKeeper::fingerprint(item), Arc::<[u8]>::from(item));
        let slot = Slot { count, fingerprint, item: Some(item.clone()) };
        let dropped = std::mem::replace(&mut self.slots[0], slot).item;
        if let Some(dropped) = dropped.as_ref().filter(|&it| self.places.get(it) == Some(&0)) {
            self.places.remove(dropped);
        }
        self.places.insert(item, 0);
        self.sink(0);
        dropped
    }

    /// A slot passes an equal count at its first step, and only lower ones after that.
    fn sink(&mut self, start: usize) {
        let (count, mut place) = (self.slots[start].count, start);
        let is_indexed = self.index_entry(start, start).is_some();
        loop {
            let children = (2 * place + 1..self.slots.len()).take(2);
            let passes = |other: u32| other < count || other == count && place == start;
            let least = children.min_by_key(|&child| self.slots[child].count);
            let Some(child) = least.filter(|&it| passes(self.slots[it].count)) else { break };
            self.index_entry(child, child).into_iter().for_each(|entry| *entry = place);
            self.slots.swap(place, child);
            place = child;
        }
        if is_indexed {
            self.index_entry(place, start).into_iter().for_each(|entry| *entry = place);
        }
    }

    /// The entry in `places` for the item of `slot`, if it says `place`.
    fn index_entry(&mut self, slot: usize, place: usize) -> Option<&mut usize> {
        self.places.get_mut(self.slots[slot].item.as_ref()?).filter(|entry| **entry == place)
    }

    pub fn memory(&self) -> usize {
        let items = self.slots.iter().filter_map(|slot| slot.item.as_ref());
        footprint::of_bytes(Self::SLOT_BYTES * self.slots.len())
            + footprint::of_table::<(Arc<[u8]>, usize)>(self.places.len())
            + items.map(|it| footprint::of_bytes(size_of::<[usize; 2]>() + it.len())).sum::<usize>()
    }

    /// Also returns what stands where the first address was. See [`write`](Self::write).
    pub fn read(fields: &mut dyn Source, k: u32) -> Result<(Heap, u64)> {
        let mut records = fields.string()?;
        let is_wide = records.len() == RECORD_BYTES * k as usize;
        if k == 0 || !is_wide && records.len() != NARROW_RECORD_BYTES * k as usize {
            return Err(BAD_DATA);
        }
        let (mut heap, spare) = (Heap::new(k)?, (&records[8..]).number()?);
        let (skipped, padding) = if is_wide { (12, 4) } else { (8, 0) };
        for slot in &mut heap.slots {
            slot.fingerprint = u32::from_le_bytes(take(&mut records)?);
            records = &records[skipped..];
            slot.count = u32::from_le_bytes(take(&mut records)?);
            records = &records[padding..];
        }
        for (place, slot) in heap.slots.iter_mut().enumerate() {
            let item = fields.string()?.strip_suffix(b"\0").ok_or(BAD_DATA)?;
            // RedisBloom saves an item only up to its first NUL. What is left is listed, and equals none.
            let is_whole = slot.fingerprint == HeavyKeeper::fingerprint(item);
            slot.item = (is_whole || slot.count > 0 || !item.is_empty()).then(|| item.into());
            if let Some(item) = slot.item.clone().filter(|_| is_whole)
                && heap.places.insert(item, place).is_some()
            {
                return Err(BAD_DATA);
            }
        }
        Ok((heap, spare))
    }

    /// RedisBloom ignores the addresses that it loads, so the first can carry a `spare` number.
    pub fn write(&self, fields: &mut dyn Sink, mut spare: u64) -> io::Result<()> {
        let mut records = Vec::with_capacity(RECORD_BYTES * self.slots.len());
        for Slot { count, fingerprint, item } in &self.slots {
            records.extend(fingerprint.to_le_bytes());
            records.extend((item.as_ref().map_or(0, |it| it.len()) as u32).to_le_bytes());
            records.extend(std::mem::take(&mut spare).to_le_bytes());
            records.extend(u64::from(*count).to_le_bytes());
        }
        fields.string(&records)?;
        self.slots.iter().try_for_each(|slot| {
            fields.string(&[slot.item.as_deref().unwrap_or_default(), &[0]].concat())
        })
    }
}
