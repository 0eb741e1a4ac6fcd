//! `count(DISTINCT ...)`: each value gets a number that holds in every segment, and each group a
//! set of those numbers, which turns into a bitmap when that is smaller.

use bitsift_store::{Codes, Coding, Table};
use bitsift_value::sort_key::{self, Direction};
use bitsift_value::{Column, Interner, Result, Strings};
use hashbrown::HashSet;

use super::accumulator::StoredColumn;
use crate::expr::Expr;

/// A bitmap is at most about twice the size of a hash set that has one number in this many.
const DENSE_FROM_ONE_IN: u64 = 256;
/// Without groups, a bitmap up to this many bits is cheap enough to start with.
const SMALL_BITMAP: u64 = 1 << 25;
/// Up to this many codes, a table remembers the number that each has got.
const MOST_REMEMBERED: u128 = 1 << 22;

/// How a column's values are numbered.
#[derive(Clone, Copy)]
pub(crate) struct Numbering {
    /// If there is one, a key's number is its distance from it. Otherwise values are numbered as met.
    least_key: Option<i128>,
    /// No number is higher.
    highest: u64,
    starts_dense: bool,
}

impl Numbering {
    pub const AS_MET: Numbering =
        Numbering { least_key: None, highest: u32::MAX as u64, starts_dense: false };

    pub fn new(table: &Table, argument: &Expr, is_grouped: bool) -> Result<Numbering> {
        let Some(column) = argument.as_column() else { return Ok(Numbering::AS_MET) };
        let (mut least, mut most, mut values) = (i128::MAX, i128::MIN, 0u64);
        // Floats are left to sort keys, which make one value of the two zeros.
        let mut by_distance = !argument.data_type.has_equal_keys();
        for segment in table.segments.iter() {
            let reader = segment.column(column)?;
            values += reader.code_count().min(segment.rows().into()) as u64;
            by_distance &= matches!(reader.header.coding, Coding::Offset { .. });
            if by_distance && reader.nulls() < segment.rows().into() {
                (least, most) =
                    (least.min(reader.key(0)?), most.max(reader.key(reader.header.max_code)?));
            }
        }
        let span = u64::try_from(most.abs_diff(least)).ok().filter(|_| by_distance);
        let highest = span.unwrap_or(values);
        Ok(Numbering {
            least_key: span.map(|_| least),
            highest,
            starts_dense: !is_grouped && highest < SMALL_BITMAP,
        })
    }
}

enum Set {
    Sparse(HashSet<u64, foldhash::fast::RandomState>),
    Dense(Vec<u64>),
}

impl Set {
    fn dense(highest: u64) -> Set {
        Set::Dense(vec![0; (highest / 64 + 1) as usize])
    }

    /// Also keeps `memory` up to date.
    #[inline]
    fn insert(&mut self, number: u64, highest: u64, memory: &mut usize) {
        match self {
            Set::Dense(words) => set_bit(words, number),
            Set::Sparse(numbers) if numbers.len() < numbers.capacity() => {
                _ = numbers.insert(number)
            }
            Set::Sparse(_) => self.grow_and_insert(number, highest, memory),
        }
    }

    #[cold]
    fn grow_and_insert(&mut self, number: u64, highest: u64, memory: &mut usize) {
        *memory -= self.memory();
        if let Set::Sparse(numbers) = self {
            numbers.insert(number);
            if numbers.len() as u64 > highest / DENSE_FROM_ONE_IN {
                let sparse = std::mem::replace(self, Set::dense(highest));
                sparse.for_each(|number| self.insert(number, highest, &mut 0));
            }
        }
        *memory += self.memory();
    }

    fn for_each(&self, mut visit: impl FnMut(u64)) {
        match self {
            Set::Sparse(numbers) => numbers.iter().copied().for_each(visit),
            Set::Dense(words) => {
                for (base, mut word) in (0..).step_by(64).zip(words.iter().copied()) {
                    while word != 0 {
                        visit(base + u64::from(word.trailing_zeros()));
                        word &= word - 1;
                    }
                }
            }
        }
    }

    fn memory(&self) -> usize {
        match self {
            Set::Sparse(numbers) => numbers.allocation_size(),
            Set::Dense(words) => size_of_val(&words[..]),
        }
    }
}

#[inline]
fn set_bit(words: &mut [u64], bit: u64) {
    if let Some(word) = words.get_mut((bit / 64) as usize) {
        *word |= 1 << (bit % 64);
    }
}

pub(crate) struct Distinct {
    numbering: Numbering,
    /// The sort keys of the values that were numbered as met.
    met: Interner,
    /// A segment, and for each of its codes the number plus one, or 0 if it has none yet.
    remembered: (usize, Vec<u32>),
    sets: Vec<Set>,
    set_bytes: usize,
}

impl Distinct {
    pub fn new(numbering: Numbering) -> Self {
        Distinct {
            numbering,
            met: Interner::default(),
            remembered: (usize::MAX, Vec::new()),
            sets: Vec::new(),
            set_bytes: 0,
        }
    }

    pub fn grow(&mut self, groups: usize) {
        while self.sets.len() < groups {
            let Numbering { highest, starts_dense, .. } = self.numbering;
            let set =
                if starts_dense { Set::dense(highest) } else { Set::Sparse(HashSet::default()) };
            self.set_bytes += set.memory();
            self.sets.push(set);
        }
    }

    pub fn add_values(&mut self, values: &Column, groups: &[u32]) {
        let (mut keys, mut numbers) = (Strings::default(), Vec::new());
        for cell in values.cells() {
            keys.push_with(|key| {
                sort_key::write(cell, values.data_type, Direction::default(), key)
            });
        }
        self.met.intern_all(&keys, &mut numbers);
        for (row, (&number, &group)) in numbers.iter().zip(groups).enumerate() {
            if !values.is_null(row) {
                self.sets[group as usize].insert(
                    number.into(),
                    self.numbering.highest,
                    &mut self.set_bytes,
                );
            }
        }
    }

    pub fn add_codes(
        &mut self,
        input: &StoredColumn,
        codes: &Codes,
        rows: &[u32],
        groups: &[u32],
    ) -> Result<()> {
        let Distinct {
            numbering: Numbering { least_key, highest, .. },
            met,
            remembered,
            sets,
            set_bytes,
        } = self;
        let reader = &*input.reader;
        if let (Some(least), Coding::Offset { base, step }) = (*least_key, reader.header.coding) {
            let (start, step) = (base.wrapping_sub(least) as u64, step as u64);
            if let ([Set::Dense(words)], []) = (&mut sets[..], &codes.present[..]) {
                // So short a loop keeps many of its cache misses in flight.
                for &row in rows {
                    set_bit(
                        words,
                        start.wrapping_add(codes.codes[row as usize].wrapping_mul(step)),
                    );
                }
                return Ok(());
            }
            return codes.for_each_present(rows, groups, |group, code| {
                sets[group].insert(
                    start.wrapping_add(code.wrapping_mul(step)),
                    *highest,
                    set_bytes,
                );
                Ok(())
            });
        }
        if remembered.0 != input.segment {
            let size = Some(reader.code_count()).filter(|&count| count <= MOST_REMEMBERED);
            *remembered = (input.segment, vec![0; size.unwrap_or(0) as usize]);
        }
        let (mut decoder, mut key) = (reader.decoder(), Vec::new());
        codes.for_each_present(rows, groups, |group, code| {
            let mut forgotten = 0;
            let known = remembered.1.get_mut(code as usize).unwrap_or(&mut forgotten);
            if *known == 0 {
                key.clear();
                sort_key::write(
                    decoder.cell(Some(code))?,
                    input.data_type,
                    Direction::default(),
                    &mut key,
                );
                *known = met.intern(&key) + 1;
            }
            sets[group].insert((*known - 1).into(), *highest, set_bytes);
            Ok(())
        })
    }

    /// Adds each set of `other` to the one at the same place in `groups`.
    pub fn absorb(&mut self, other: Distinct, groups: &[u32]) {
        let renumbered: Vec<u32> =
            other.met.strings().iter().map(|key| self.met.intern(key)).collect();
        for (set, &group) in other.sets.into_iter().zip(groups) {
            match (&mut self.sets[group as usize], set) {
                (Set::Dense(own), Set::Dense(words)) if renumbered.is_empty() => {
                    own.iter_mut().zip(words).for_each(|(own, word)| *own |= word);
                }
                (own, set) => set.for_each(|number| {
                    let number = renumbered.get(number as usize).map_or(number, |&new| new.into());
                    own.insert(number, self.numbering.highest, &mut self.set_bytes);
                }),
            }
        }
    }

    pub fn count(&self, group: usize) -> u64 {
        match &self.sets[group] {
            Set::Sparse(numbers) => numbers.len() as u64,
            Set::Dense(words) => bitsift_bitmap::kernel::count(bytemuck::must_cast_slice(words)),
        }
    }

    pub fn memory(&self) -> usize {
        self.met.memory()
            + size_of_val(&self.remembered.1[..])
            + size_of_val(&self.sets[..])
            + self.set_bytes
    }
}
