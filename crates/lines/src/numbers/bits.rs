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
    pub fn add(&mut self, input: usize, numbers: &[u32]) {
        self.advance_to(input);
        match self.tally {
            Tally::InFirstOnly if input > 0 => self.update(numbers, |[seen], bit| *seen &= !bit),
            Tally::Seen | Tally::InFirstOnly => self.update(numbers, |[seen], bit| *seen |= bit),
            Tally::Count(_) => self.update(numbers, |[seen, twice], bit| {
                (*twice, *seen) = (*twice | *seen & bit, *seen | bit)
            }),
            Tally::InAll(_) if input > 0 => {
                self.update(numbers, |[seen, current], bit| *current |= *seen & bit)
            }
            Tally::InAll(_) => self.update(numbers, |[seen, _], bit| *seen |= bit),
        }
    }

    #[inline]
    fn update<const N: usize>(&mut self, numbers: &[u32], update: impl Fn(&mut [u64; N], u64)) {
        let words = &mut self.words.as_chunks_mut().0[..WORDS];
        let word = |number: u32| number as usize / 64 % WORDS;
        numbers.iter().take(AHEAD).for_each(|&number| prefetch(&words[word(number)], 0));
        for (at, &number) in numbers.iter().enumerate() {
            numbers.get(at + AHEAD).into_iter().for_each(|&later| prefetch(&words[word(later)], 0));
            self.touched[usize::from((number >> 16) as u8)] = true;
            update(&mut words[word(number)], 1 << (number % 64));
        }
    }

    /// Each block that had a number, with its first number.
    fn touched_blocks(&mut self) -> impl Iterator<Item = (u32, &mut [u64])> {
        let blocks =
            (0..).step_by(1 << 16).zip(self.words.chunks_mut(WORDS / 256 * bitmaps(self.tally)));
        blocks.zip(self.touched).filter_map(|(block, touched)| touched.then_some(block))
    }

    /// For an intersection, drops the candidates that an input before `input` lacks.
    fn advance_to(&mut self, input: usize) {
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
