//! A test of a column against a bitmap of keys, such as those of a join's other side.

use std::sync::Arc;

use bitsift_store::{Coding, ColumnReader, Segment};
use bitsift_value::Result;

use super::code_test::decode_cost;
use super::{CodeRange, Filter, Step};
use crate::expr::{Expr, Function, KeyBitmap, KeySet};

/// Codes that are not the keys themselves get a bitmap of their own, if they are at most so many a row.
const MOST_CODES_A_ROW: u128 = 4;

/// The rows whose code, plus `offset`, is a set bit; or, if `negated`, the others that are not NULL.
pub(crate) struct KeyTest {
    pub column: usize,
    pub reader: Arc<ColumnReader>,
    bits: Bits,
    offset: i64,
    pub negated: bool,
}

enum Bits {
    OfKeys(Arc<KeySet>),
    OfCodes(Vec<u64>),
}

/// A bit for each of so many codes, which tells whether `keys` have its key.
fn translated(keys: &KeyBitmap, codes: usize, key: impl Fn(usize) -> i64) -> Bits {
    let word = |first: usize| {
        let own = (first..codes.min(first + 64)).rev();
        own.fold(0, |word, code| word << 1 | u64::from(keys.contains(key(code))))
    };
    Bits::OfCodes((0..codes).step_by(64).map(word).collect())
}

impl KeyTest {
    /// The bits, and what is added to a code to find its own.
    pub fn bits(&self) -> (&[u64], i64) {
        let words = match &self.bits {
            Bits::OfKeys(keys) => keys.as_bitmap().map_or(&[][..], KeyBitmap::words),
            Bits::OfCodes(words) => words,
        };
        (words, self.offset)
    }

    /// `None` if `condition` is no such test, or if the column has a bitmap for each value.
    fn new(
        condition: &Expr,
        column: usize,
        reader: &Arc<ColumnReader>,
        rows: u32,
    ) -> Option<KeyTest> {
        let (negated, call) = match condition.as_call() {
            Some((Function::Not, [inner])) => (true, inner.as_call()),
            call => (false, call),
        };
        let (Function::Among(set), [subject]) = call? else { return None };
        let (keys, header, codes) = (set.as_bitmap()?, &reader.header, reader.code_count());
        if !header.bins.is_empty() && header.bins.iter().all(|bin| bin.first == bin.last) {
            return None;
        }
        let shifted =
            |base: i64| Some((Bits::OfKeys(set.clone()), base.checked_sub(keys.least())?));
        let (bits, offset) = match (subject.as_call(), header.coding) {
            (Some((Function::Ordinal(ordinals), _)), Coding::Text(_)) => match ordinals.map(reader)
            {
                Some(map) => (translated(keys, map.len(), |code| map[code].into()), 0),
                None => shifted(0)?,
            },
            (None, Coding::Offset { base, step }) => {
                i64::try_from(reader.key(header.max_code).ok()?).ok()?;
                let (base, step) = (i64::try_from(base).ok()?, step as i64);
                let key = |code: usize| base.wrapping_add(step.wrapping_mul(code as i64));
                match step {
                    _ if codes >= 1 << 62 => return None,
                    1 => shifted(base)?,
                    _ if codes > MOST_CODES_A_ROW * u128::from(rows) => return None,
                    _ => (translated(keys, codes as usize, key), 0),
                }
            }
            _ => return None,
        };
        Some(KeyTest { column, reader: reader.clone(), bits, offset, negated })
    }

    /// The words that have the bits of the codes from `min` to `max`, and the code of their first bit.
    fn words_of(&self, min: u64, max: u64) -> (&[u64], i128) {
        let (words, offset) = self.bits();
        let word = |code: u64, more: i128| {
            (((i128::from(code) + i128::from(offset)) >> 6) + more).clamp(0, words.len() as i128)
        };
        let (start, end) = (word(min, 0), word(max, 1));
        (&words[start as usize..end as usize], 64 * start - i128::from(offset))
    }

    /// The filter for `condition`, if it is such a test.
    pub fn filter(
        condition: &Expr,
        column: usize,
        reader: &Arc<ColumnReader>,
        segment: &Segment,
    ) -> Result<Option<Filter>> {
        let Some(test) = KeyTest::new(condition, column, reader, segment.rows()) else {
            return Ok(None);
        };
        let (header, is_set) = (&reader.header, |word: &u64| *word != 0);
        let mut maybe = 0;
        for (block, zone) in header.zones.iter().enumerate().filter(|(_, zone)| zone.present > 0) {
            let may_pass = test.negated || test.words_of(zone.min, zone.max).0.iter().any(is_set);
            maybe |= u64::from(may_pass) << block;
        }
        let (words, first) = test.words_of(0, header.max_code);
        let members = bitsift_bitmap::kernel::count(bytemuck::must_cast_slice(words));
        let code =
            |word: usize| (first + 64 * word as i128).clamp(0, header.max_code.into()) as u64;
        let ends = words.iter().position(is_set).zip(words.iter().rposition(is_set));
        // Slices rule out what lies beyond the keys for less than a lookup costs.
        let hull = ends
            .map(|(first, last)| CodeRange { first: code(first), last: code(last + 1) })
            .filter(|it| !test.negated && it.last - it.first < header.max_code / 4);
        let codes = hull.map_or(reader.code_count(), |it| u128::from(it.last - it.first) + 1);
        let share = (members as f64 / codes as f64).min(1.0);
        let filter = Filter {
            in_range: maybe,
            maybe,
            surely: 0,
            share: if test.negated { 1.0 - share } else { share }.min(0.99),
            cost: decode_cost(reader, members as f64),
            operands: Vec::new(),
            step: Step::Keys(test),
        };
        Ok(Some(match hull {
            Some(hull) => Filter::all(
                vec![Filter::codes(column, vec![hull], reader.clone(), segment)?, filter],
                segment,
            ),
            None => filter,
        }))
    }
}
