use std::hash::BuildHasher;

use hashbrown::HashTable;
use hashbrown::hash_table::Entry;

/// Byte strings, numbered from 0 and stored end to end.
#[derive(Clone, Debug, Default)]
pub(crate) struct Strings {
    bytes: Vec<u8>,
    ends: Vec<usize>,
}

impl Strings {
    pub fn len(&self) -> usize {
        self.ends.len()
    }

    #[inline]
    pub fn get(&self, id: u32) -> &[u8] {
        let id = id as usize;
        &self.bytes[if id == 0 { 0 } else { self.ends[id - 1] }..self.ends[id]]
    }

    /// Returns the new string's number.
    #[inline]
    pub fn push(&mut self, string: &[u8]) -> u32 {
        self.bytes.extend_from_slice(string);
        self.ends.push(self.bytes.len());
        (self.ends.len() - 1) as u32
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = &[u8]> {
        (0..self.len() as u32).map(|id| self.get(id))
    }

    pub fn memory(&self) -> usize {
        self.bytes.capacity() + self.ends.capacity() * size_of::<usize>()
    }

    pub fn shrink_to_fit(&mut self) {
        self.bytes.shrink_to_fit();
        self.ends.shrink_to_fit();
    }
}

/// Numbers distinct byte strings in the order that they are first seen.
#[derive(Debug, Default)]
pub(crate) struct Interner {
    strings: Strings,
    table: HashTable<Slot>,
    hasher: foldhash::fast::RandomState,
}

/// Holding the hash lets the table grow without visiting the strings.
#[derive(Debug)]
struct Slot {
    id: u32,
    hash: u32,
}

/// The table takes its buckets from the low bits and its tags from the high ones.
#[inline]
fn widen(hash: u32) -> u64 {
    u64::from(hash).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

impl Interner {
    #[inline]
    pub fn intern(&mut self, string: &[u8]) -> u32 {
        let hash = self.hasher.hash_one(string) as u32;
        let is_it = |slot: &Slot| slot.hash == hash && self.strings.get(slot.id) == string;
        match self.table.entry(widen(hash), is_it, |slot| widen(slot.hash)) {
            Entry::Occupied(found) => found.get().id,
            Entry::Vacant(place) => {
                place.insert(Slot { id: self.strings.push(string), hash }).get().id
            }
        }
    }

    pub fn strings(&self) -> &Strings {
        &self.strings
    }

    pub fn into_strings(self) -> Strings {
        self.strings
    }

    pub fn memory(&self) -> usize {
        self.strings.memory() + self.table.allocation_size()
    }
}
