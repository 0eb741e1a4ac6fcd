//! `count(DISTINCT ...)`: each value gets a number that holds in every segment, and each group a
//! set of those numbers, which turns into a bitmap when that is smaller.

use bitsift_bitmap::kernel;
use bitsift_store::{Codes, Coding};
use bitsift_value::sort_key::{self, Direction};
use bitsift_value::{Column, Interner, Result, Strings};
use hashbrown::HashSet;

use super::accumulator::StoredColumn;
use crate::bounds::Bounds;

/// A bitmap is at most about twice the size of a hash set that has one number in this many.
const DENSE_FROM_ONE_IN: u64 = 256;
/// Up to this highest number, a set is a list, and one bitmap in cache finds the repeats in any list.
const MOST_LISTED: u64 = 1 << 27;
/// Without groups, a bitmap up to this many bits is cheap enough to start with.
const SMALL_BITMAP: u64 = 1 << 25;
/// Up to this many codes, a table remembers the number that each has got.
const MOST_REMEMBERED: u128 = 1 << 22;

/// How a column's values are numbered.
#[derive(Clone, Copy)]
pub(crate) struct Numbering {
    /// If there is one, a key's number is its distance from it. Otherwise values are numbered as met.
    least_key: Option<i64>,
    /// No number is higher.
    highest: u64,
    starts_dense: bool,
}

impl Numbering {
    pub const AS_MET: Numbering =
        Numbering { least_key: None, highest: u32::MAX as u64, starts_dense: false };

    /// For keys within `bounds` if those are known, and otherwise for at most so many `values`.
    pub fn new(bounds: Option<Bounds>, values: Option<u64>, is_grouped: bool) -> Numbering {
        let Some(highest) = bounds.map(Bounds::len).or(values) else { return Numbering::AS_MET };
        Numbering {
            least_key: bounds.map(|it| it.least),
            highest,
            starts_dense: !is_grouped && highest < SMALL_BITMAP,
        }
    }
}

#[derive(Clone)]
enum Set {
    /// Its repeats are dropped when it is full. Adding to it never waits for memory.
    Listed(Vec<u32>),
    Sparse(HashSet<u64, foldhash::fast::RandomState>),
    Dense(Vec<u64>),
}

/// What all sets share.
#[derive(Clone)]
struct Shared {
    numbering: Numbering,
    /// A bitmap that is empty between uses.
    seen: Vec<u64>,
    set_bytes: usize,
}

impl Set {
    fn dense(highest: u64) -> Set {
        Set::Dense(vec![0; (highest / 64 + 1) as usize])
    }

    #[inline]
    fn insert(&mut self, number: u64, shared: &mut Shared) {
        match self {
            Set::Dense(words) => set_bit(words, number),
            Set::Listed(numbers) if numbers.len() < numbers.capacity() => {
                numbers.push(number as u32)
            }
            Set::Sparse(numbers) if numbers.len() < numbers.capacity() => {
                _ = numbers.insert(number)
            }
            _ => self.grow_and_insert(number, shared),
        }
    }

    #[cold]
    fn grow_and_insert(&mut self, number: u64, shared: &mut Shared) {
        shared.set_bytes -= self.memory();
        let count = self.count(shared);
        if count > shared.numbering.highest / DENSE_FROM_ONE_IN {
            let sparse = std::mem::replace(self, Set::dense(shared.numbering.highest));
            sparse.for_each(|number| self.insert(number, shared));
        }
        match self {
            Set::Dense(words) => set_bit(words, number),
            Set::Sparse(numbers) => _ = numbers.insert(number),
            Set::Listed(numbers) => {
                numbers.reserve_exact(3 * numbers.len() + 8);
                numbers.push(number as u32);
            }
        }
        shared.set_bytes += self.memory();
    }

    fn count(&mut self, Shared { numbering, seen, .. }: &mut Shared) -> u64 {
        match self {
            Set::Listed(numbers) if numbers.len() < 2 => numbers.len() as u64,
            Set::Listed(numbers) => {
                if seen.is_empty() {
                    *seen = vec![0; (numbering.highest / 64 + 1) as usize];
                }
                let mut kept = 0;
                for at in 0..numbers.len() {
                    let number = numbers[at];
                    let word = &mut seen[number as usize / 64];
                    numbers[kept] = number;
                    kept += (!*word >> (number % 64) & 1) as usize;
                    *word |= 1 << (number % 64);
                }
                numbers.truncate(kept);
                numbers.iter().for_each(|&number| seen[number as usize / 64] = 0);
                kept as u64
            }
            Set::Sparse(numbers) => numbers.len() as u64,
            Set::Dense(words) => kernel::count(bytemuck::must_cast_slice(words)),
        }
    }

    fn for_each(&self, mut visit: impl FnMut(u64)) {
        match self {
            Set::Listed(numbers) => numbers.iter().for_each(|&number| visit(number.into())),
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
            Set::Listed(numbers) => numbers.capacity() * size_of::<u32>(),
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

#[derive(Clone)]
pub(crate) struct Distinct {
    shared: Shared,
    /// The sort keys of the values that were numbered as met.
    met: Interner,
    /// A segment, and for each of its codes the number plus one, or 0 if it has none yet.
    remembered: (usize, Vec<u32>),
    sets: Vec<Set>,
}

impl Distinct {
    pub fn new(numbering: Numbering) -> Self {
        Distinct {
            shared: Shared { numbering, seen: Vec::new(), set_bytes: 0 },
            met: Interner::default(),
            remembered: (usize::MAX, Vec::new()),
            sets: Vec::new(),
        }
    }

    pub fn grow(&mut self, groups: usize) {
        while self.sets.len() < groups {
            let Numbering { highest, starts_dense, .. } = self.shared.numbering;
            let set = match highest {
                _ if starts_dense => Set::dense(highest),
                ..=MOST_LISTED => Set::Listed(Vec::new()),
                _ => Set::Sparse(HashSet::default()),
            };
            self.shared.set_bytes += set.memory();
            self.sets.push(set);
        }
    }

    pub fn add_values(&mut self, values: &Column, groups: &[u32]) {
        if let Some(least) = self.shared.numbering.least_key {
            let numbers = values.map_keys(move |key| key.wrapping_sub(least) as u64);
            return self.add_numbers(&numbers, values.nulls(), groups);
        }
        let (mut keys, mut numbers) = (Strings::default(), Vec::new());
        for cell in values.cells() {
            keys.push_with(|key| {
                sort_key::write(cell, values.data_type, Direction::default(), key)
            });
        }
        self.met.intern_all(&keys, &mut numbers);
        self.add_numbers(&kernel::map(&numbers, u64::from), values.nulls(), groups)
    }

    /// See [`Column::nulls`] for the form of `nulls`.
    fn add_numbers(&mut self, numbers: &[u64], nulls: &[bool], groups: &[u32]) {
        const AHEAD: usize = 24;
        let Distinct { shared, sets, .. } = self;
        if let ([Set::Dense(words)], []) = (&mut sets[..], nulls) {
            // So short a loop keeps many of its cache misses in flight.
            return numbers.iter().for_each(|&number| set_bit(words, number));
        }
        if let [Set::Dense(words)] = &mut sets[..]
            && nulls.len() == numbers.len()
        {
            let known = kernel::keep(numbers, |row| !nulls[row]);
            return known.into_iter().for_each(|number| set_bit(words, number));
        }
        for (row, (&number, &group)) in numbers.iter().zip(groups).enumerate() {
            if let Some((&later, &group)) = numbers.get(row + AHEAD).zip(groups.get(row + AHEAD))
                && let Set::Dense(words) = &sets[group as usize]
            {
                kernel::prefetch(&words[..], later as usize / 8);
            }
            if nulls.get(row) != Some(&true) {
                sets[group as usize].insert(number, shared);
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
        let reader = &*input.reader;
        if let (Some(least), Coding::Offset { base, step }) =
            (self.shared.numbering.least_key, reader.header.coding)
        {
            let (start, step) = ((base as i64).wrapping_sub(least) as u64, step as u64);
            let numbers = codes.map(rows, move |code| start.wrapping_add(code.wrapping_mul(step)));
            self.add_numbers(&numbers, &codes.nulls_at(rows), groups);
            return Ok(());
        }
        let Distinct { met, remembered, .. } = self;
        if remembered.0 != input.segment {
            let size = Some(reader.code_count()).filter(|&count| count <= MOST_REMEMBERED);
            *remembered = (input.segment, vec![0; size.unwrap_or(0) as usize]);
        }
        let (mut decoder, mut key) = (reader.decoder(), Vec::new());
        let (mut numbers, nulls) = (codes.map(rows, |code| code), codes.nulls_at(rows));
        for (row, number) in numbers.iter_mut().enumerate() {
            let mut forgotten = 0;
            let known = remembered.1.get_mut(*number as usize).unwrap_or(&mut forgotten);
            if *known == 0 && nulls.get(row) != Some(&true) {
                key.clear();
                let value = decoder.cell(Some(*number))?;
                sort_key::write(value, input.data_type, Direction::default(), &mut key);
                *known = met.intern(&key) + 1;
            }
            *number = known.saturating_sub(1).into();
        }
        self.add_numbers(&numbers, &nulls, groups);
        Ok(())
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
                (own, set @ Set::Dense(_)) if renumbered.is_empty() => {
                    self.shared.set_bytes = self.shared.set_bytes + set.memory() - own.memory();
                    let sparse = std::mem::replace(own, set);
                    sparse.for_each(|number| own.insert(number, &mut self.shared));
                }
                (own, set) => set.for_each(|number| {
                    let number = renumbered.get(number as usize).map_or(number, |&new| new.into());
                    own.insert(number, &mut self.shared);
                }),
            }
        }
    }

    pub fn count(&mut self, group: usize) -> u64 {
        self.sets[group].count(&mut self.shared)
    }

    pub fn memory(&self) -> usize {
        self.met.memory()
            + size_of_val(&self.remembered.1[..])
            + size_of_val(&self.sets[..])
            + size_of_val(&self.shared.seen[..])
            + self.shared.set_bytes
    }
}
