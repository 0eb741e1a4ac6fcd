use std::hash::BuildHasher;

use hashbrown::HashTable;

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

/// The tag settles most lookups, and lets the table grow, without a visit to the strings.
#[derive(Clone, Copy, Debug)]
#[repr(C, packed(4))]
struct Slot {
    /// A string of up to seven bytes itself, under its length; or a longer one's hash, under [`LONG`].
    tag: u64,
    id: u32,
}

const LONG: u64 = 0xff << 56;

impl Interner {
    #[inline]
    pub fn intern(&mut self, string: &[u8]) -> u32 {
        let length = string.len();
        let tag = match (string.first_chunk(), string.last_chunk()) {
            _ if length > 7 => self.hasher.hash_one(string) | LONG,
            (Some(&head), Some(&tail)) => {
                let [head, tail] = [head, tail].map(|half| u64::from(u32::from_le_bytes(half)));
                (length as u64) << 56 | tail << (8 * (length - 4)) | head
            }
            _ => {
                string.iter().fold(0, |tag, &byte| tag << 8 | u64::from(byte))
                    | (length as u64) << 56
            }
        };
        let is_it = |slot: &Slot| { slot.tag } == tag && (tag < LONG || self.strings.get(slot.id) == string);
        match self.table.find(self.hasher.hash_one(tag), is_it) {
            Some(found) => found.id,
            None => self.add(string, tag),
        }
    }

    fn add(&mut self, string: &[u8], tag: u64) -> u32 {
        let (id, hasher) = (self.strings.push(string), &self.hasher);
        self.table.insert_unique(hasher.hash_one(tag), Slot { tag, id }, |slot| {
            hasher.hash_one(slot.tag)
        });
        id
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
