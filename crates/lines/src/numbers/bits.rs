use std::cell::Cell;

use bitsift_bitmap::kernel::{self, prefetch};

use crate::memory::Pages;
use crate::plan::Tally;
use crate::{Keep, Result};

const WORDS: usize = (1 << 24) / 64;
const AHEAD: usize = 24;
const FEW_WORDS: usize = 2048;

/// One or two bitmaps of the lower 24 bits of a bucket's numbers.
///
/// The first has the candidates. The second has those seen twice or, for an intersection, those of
/// the current input. Their words alternate, so that a number touches one cache line.
pub struct Bits {
    words: Pages<u64>,
    tally: Tally,
    input: usize,
    /// For each block of 65,536 numbers, whether it had any. Few numbers then cost little time.
    touched: [bool; 256],
    /// For an intersection, the words that still have candidates, once those are few. Many small
    /// inputs then cost no sweep each.
    live: Option<Vec<u32>>,
}

fn bitmaps(tally: Tally) -> usize {
    1 + usize::from(matches!(tally, Tally::Count(_) | Tally::InAll(_)))
}

#[inline(always)]
fn word(number: u64) -> usize {
    number as usize / 64 % WORDS
}

/// Numbers that are filtered in place, without a branch.
struct Kept<'a> {
    numbers: &'a [Cell<u64>],
    count: usize,
}

impl Kept<'_> {
    #[inline(always)]
    fn note(&mut self, number: u64, is_kept: bool) {
        self.numbers[self.count].set(number);
        self.count += usize::from(is_kept);
    }
}

/// Lets `filter` note each of `numbers` in turn, and returns how many it kept.
#[inline(always)]
fn keep(numbers: &mut [u64], filter: impl FnOnce(&[Cell<u64>], &mut Kept)) -> usize {
    let numbers = Cell::from_mut(numbers).as_slice_of_cells();
    let mut kept = Kept { numbers, count: 0 };
    filter(numbers, &mut kept);
    kept.count
}

impl Bits {
    pub fn bytes(tally: Tally) -> usize {
        8 * WORDS * bitmaps(tally)
    }

    pub fn new(tally: Tally) -> Result<Bits> {
        Ok(Bits {
            words: Pages::huge(WORDS * bitmaps(tally))?,
            tally,
            input: 0,
            touched: [false; 256],
            live: None,
        })
    }

    pub fn memory(&self) -> usize {
        self.words.bytes()
    }

    /// Inputs come in order.
    pub fn add<T: Copy + Into<u64>>(&mut self, input: usize, numbers: &[T]) {
        self.add_each(input, numbers, |&number| number.into(), |_, _| {});
    }

    /// The same, but moves the numbers that change a bit to the front, and returns how many.
    pub fn add_and_keep_changes(&mut self, input: usize, numbers: &mut [u64]) -> usize {
        keep(numbers, |numbers, note| {
            self.add_each(input, numbers, Cell::get, |it, kept| note.note(it, kept))
        })
    }

    #[inline(always)]
    fn add_each<T>(
        &mut self,
        input: usize,
        items: &[T],
        number: impl Fn(&T) -> u64,
        note: impl FnMut(u64, bool),
    ) {
        self.advance_to(input);
        // Each says whether it has changed anything.
        let set = |word: &mut u64, bit: u64| std::mem::replace(word, *word | bit) != *word;
        match self.tally {
            Tally::InFirstOnly if input > 0 => self.update(items, number, note, |[seen], bit| {
                std::mem::replace(seen, *seen & !bit) != *seen
            }),
            Tally::Seen | Tally::InFirstOnly => {
                self.update(items, number, note, |[seen], bit| set(seen, bit))
            }
            Tally::Count(_) => self.update(items, number, note, |[seen, twice], bit| {
                set(twice, *seen & bit) | set(seen, bit)
            }),
            Tally::InAll(_) if input > 0 => {
                self.update(items, number, note, |[seen, current], bit| set(current, *seen & bit))
            }
            Tally::InAll(_) => self.update(items, number, note, |[seen, _], bit| set(seen, bit)),
        }
    }

    /// Gives `update` the words and the bit of each item's number, and `note` the number and the outcome.
    #[inline(always)]
    fn update<const N: usize, T>(
        &mut self,
        items: &[T],
        number: impl Fn(&T) -> u64,
        mut note: impl FnMut(u64, bool),
        update: impl Fn(&mut [u64; N], u64) -> bool,
    ) {
        let words = &mut self.words.as_chunks_mut().0[..WORDS];
        items.iter().take(AHEAD).for_each(|item| prefetch(&words[word(number(item))], 0));
        for (at, item) in items.iter().enumerate() {
            if let Some(later) = items.get(at + AHEAD) {
                prefetch(&words[word(number(later))], 0);
            }
            let number = number(item);
            self.touched[usize::from((number >> 16) as u8)] = true;
            note(number, update(&mut words[word(number)], 1 << (number % 64)));
        }
    }

    /// For an intersection, moves the numbers that are still candidates to the front, and returns how many.
    pub fn keep_candidates(&mut self, numbers: &mut [u64]) -> usize {
        keep(numbers, |numbers, kept| {
            let note = |number, is_kept| kept.note(number, is_kept);
            self.update(numbers, Cell::get, note, |[seen, _], bit| *seen & bit != 0)
        })
    }

    /// Moves the numbers that are results to the front, and returns how many. It clears the bits of
    /// each number, so only its first occurrence can be one.
    pub fn take_results(&mut self, numbers: &mut [u64]) -> usize {
        let take = |word: &mut u64, bit: u64| std::mem::replace(word, *word & !bit) & bit != 0;
        keep(numbers, |numbers, kept| {
            let note = |number, is_kept| kept.note(number, is_kept);
            match self.tally {
                Tally::Seen | Tally::InFirstOnly => {
                    self.update(numbers, Cell::get, note, |[seen], bit| take(seen, bit))
                }
                tally => {
                    let wants_twice = tally == Tally::Count(Keep::Repeated);
                    self.update(numbers, Cell::get, note, |[seen, twice], bit| {
                        take(seen, bit) & (take(twice, bit) == wants_twice)
                    })
                }
            }
        })
    }

    /// Starts again. Only `numbers` may still have bits.
    pub fn clear(&mut self, numbers: &[u64]) {
        let (step, words) = (bitmaps(self.tally), &mut *self.words);
        for &number in numbers {
            (words[step * word(number)], words[step * word(number) + step - 1]) = (0, 0);
        }
        (self.input, self.live, self.touched) = (0, None, [false; 256]);
    }

    /// Each block that had a number, with its first number.
    fn touched_blocks(&mut self) -> impl Iterator<Item = (u32, &mut [u64])> {
        let blocks =
            (0..).step_by(1 << 16).zip(self.words.chunks_mut(WORDS / 256 * bitmaps(self.tally)));
        blocks.zip(self.touched).filter_map(|(block, touched)| touched.then_some(block))
    }

    /// For an intersection, drops the candidates that an input before `input` lacks.
    pub fn advance_to(&mut self, input: usize) {
        let passed = input.saturating_sub(self.input.max(1));
        if matches!(self.tally, Tally::InAll(_)) && passed > 0 {
            // Past the first, they had no number here at all.
            let shared = if passed == 1 { u64::MAX } else { 0 };
            let survives = |[seen, current]: &mut [u64; 2]| {
                *seen = std::mem::take(current) & shared;
                *seen != 0
            };
            if let Some(live) = &mut self.live {
                let pairs = self.words.as_chunks_mut().0;
                live.retain(|&word| survives(&mut pairs[word as usize]));
            } else {
                let (mut live, mut count) = (vec![0; FEW_WORDS + 1], 0);
                for (base, words) in self.touched_blocks() {
                    for (word, pair) in (base / 64..).zip(words.as_chunks_mut().0) {
                        live[count.min(FEW_WORDS)] = word;
                        count += usize::from(survives(pair));
                    }
                }
                live.truncate(count);
                self.live = (count <= FEW_WORDS).then_some(live);
            }
        }
        self.input = input;
    }

    /// Visits the results in ascending order, and leaves it clear.
    #[inline]
    pub fn drain(&mut self, mut visit: impl FnMut(u32) -> Result<()>) -> Result<()> {
        if let Tally::InAll(inputs) = self.tally {
            self.advance_to(inputs as usize);
        }
        (self.input, self.live) = (0, None);
        let (mut block, mut members) = (bitsift_bitmap::Block::boxed(), Vec::new());
        let tally = self.tally;
        for (base, words) in self.touched_blocks() {
            let results = bytemuck::must_cast_mut::<_, [u64; 1024]>(&mut *block).iter_mut();
            let pairs = words.as_chunks().0;
            match tally {
                Tally::Seen | Tally::InFirstOnly => {
                    results.zip(&*words).for_each(|(result, seen)| *result = *seen)
                }
                Tally::Count(Keep::Repeated) => {
                    results.zip(pairs).for_each(|(result, [_, twice])| *result = *twice)
                }
                _ => results.zip(pairs).for_each(|(result, [seen, twice])| *result = seen & !twice),
            }
            words.fill(0);
            block.members(&mut members);
            members.iter().try_for_each(|&low| visit(base | u32::from(low)))?;
        }
        self.touched.fill(false);
        Ok(())
    }

    /// The number seen, which leaves it clear.
    pub fn drain_count(&mut self) -> u64 {
        let mut count = 0;
        for (_, words) in self.touched_blocks() {
            count += kernel::count(bytemuck::must_cast_slice(words));
            words.fill(0);
        }
        self.touched.fill(false);
        count
    }
}
