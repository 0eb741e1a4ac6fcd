//! The map from a segment's values to codes: as few bits as will do, in the values' order.

use bitsift_value::{Column, DataType, Values, float_key, float_of_key, gcd, power_of_ten};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::dictionary::{Aids, Dictionary, Entry};
use super::text_ranks;
use crate::{Blob, Span};

/// Doubles with up to this many decimals are stored as whole numbers.
pub(super) const MOST_DECIMALS: u8 = 12;

/// How the values of a column in one segment map to codes.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Coding {
    /// The key is `base + code * step`.
    Offset {
        /// The key of the code 0.
        base: i128,
        /// The distance between the keys of neighbouring codes.
        step: u128,
    },
    /// The value is the double `(base + code * step) / 10^decimals`.
    Scaled {
        /// The units of the code 0.
        base: i64,
        /// The units between neighbouring codes.
        step: u64,
        /// The digits after the point.
        decimals: u8,
    },
    /// The code is the key's place in a sorted table, for keys spread over more than 64 bits.
    Ranked(Span),
    /// The code is the text's place in a dictionary.
    Text(Dictionary),
}

impl Default for Coding {
    fn default() -> Self {
        Coding::Offset { base: 0, step: 1 }
    }
}

impl Coding {
    /// Chooses a coding for the rows of `pieces`, and returns it with their codes; NULL's is 0.
    pub(super) fn assign(pieces: &[Column], blob: &mut Blob) -> (Coding, Vec<u64>, Aids) {
        let data_type = pieces[0].data_type;
        if !data_type.has_bytes() {
            let (coding, codes) = Coding::of_keys(pieces, blob);
            return (coding, codes, Aids::default());
        }
        let ((dictionary, aids), codes) = rank_texts(pieces, |sorted| {
            Dictionary::write_with_aids(&Entry::all(sorted), data_type == DataType::Text, blob)
        });
        (Coding::Text(dictionary), codes, aids)
    }

    /// Only the codes, which sort as the values do.
    pub(super) fn codes_of(pieces: &[Column]) -> Vec<u64> {
        match pieces[0].data_type.has_bytes() {
            true => rank_texts(pieces, |_| ()).1,
            false => Coding::of_keys(pieces, &mut Blob::default()).1,
        }
    }

    fn of_keys(pieces: &[Column], blob: &mut Blob) -> (Coding, Vec<u64>) {
        if pieces[0].data_type == DataType::Double
            && let Some(decimals) = common_decimals(pieces)
            && let Some((base, step, codes)) =
                assign_narrow_offsets(pieces, |key| scale(float_of_key(key.into()), decimals))
        {
            return (Coding::Scaled { base: base as i64, step: step as u64, decimals }, codes);
        }
        let narrow = assign_narrow_offsets(pieces, |key| key);
        match narrow.or_else(|| assign_offsets(pieces)) {
            Some((base, step, codes)) => (Coding::Offset { base, step }, codes),
            None => assign_ranks(pieces, blob),
        }
    }

    /// Whether its numbers are such that decoding cannot panic.
    pub(super) fn is_sound(&self) -> bool {
        match *self {
            Coding::Offset { step, .. } => step > 0,
            Coding::Scaled { decimals, .. } => decimals <= MOST_DECIMALS,
            Coding::Ranked(_) => true,
            Coding::Text(dictionary) => dictionary.texts <= u32::MAX.into(),
        }
    }

    /// The size of its tables.
    pub fn bytes(&self) -> u64 {
        match self {
            Coding::Offset { .. } | Coding::Scaled { .. } => 0,
            Coding::Ranked(table) => table.length,
            Coding::Text(dictionary) => dictionary.bytes(),
        }
    }
}

#[inline]
pub(super) fn unscale(units: i64, decimals: u8) -> f64 {
    units as f64 / power_of_ten(decimals.into()) as i64 as f64
}

#[inline]
fn scale(number: f64, decimals: u8) -> i64 {
    (number * power_of_ten(decimals.into()) as i64 as f64 + 0.5f64.copysign(number)) as i64
}

/// The fewest decimals that give every double back, bit for bit.
fn common_decimals(pieces: &[Column]) -> Option<u8> {
    let survives = |key, decimals| {
        let units = scale(float_of_key(key), decimals);
        units.unsigned_abs() < 1 << 53 && float_key(unscale(units, decimals)) == key
    };
    let mut decimals = 0;
    // More decimals can overflow a number that passed with fewer, so a last round checks them all.
    loop {
        let before = decimals;
        for_each_key(pieces, |key| {
            while decimals <= MOST_DECIMALS && key.is_some_and(|key| !survives(key, decimals)) {
                decimals += 1;
            }
        });
        if decimals > MOST_DECIMALS {
            return None;
        } else if decimals == before {
            return Some(decimals);
        }
    }
}

#[inline]
fn for_each_key(pieces: &[Column], mut visit: impl FnMut(Option<i128>)) {
    for piece in pieces {
        let present = |row, key| (!piece.is_null(row)).then_some(key);
        match &piece.values {
            Values::Narrow(keys) => {
                keys.iter().enumerate().for_each(|(row, &key)| visit(present(row, key.into())));
            }
            Values::Wide(keys) => {
                keys.iter().enumerate().for_each(|(row, &key)| visit(present(row, key)))
            }
            Values::Text { .. } => {}
        }
    }
}

fn no_codes(pieces: &[Column]) -> Vec<u64> {
    bitsift_bitmap::kernel::vec_in_huge_pages(pieces.iter().map(Column::len).sum())
}

/// The least number, the greatest step that reaches all the others, and each one's steps from it.
/// `None` if a key is wider than 64 bits.
fn assign_narrow_offsets(
    pieces: &[Column],
    number_of: impl Fn(i64) -> i64,
) -> Option<(i128, u128, Vec<u64>)> {
    let pieces: Vec<_> =
        pieces.iter().map(|it| Some((it.narrow()?, it.nulls()))).collect::<Option<_>>()?;
    let (mut min, mut first, mut step) = (i64::MAX, None, 0);
    for (keys, nulls) in &pieces {
        let mut visit = |&key: &i64| {
            let number = number_of(key);
            let distance = number.abs_diff(*first.get_or_insert(number));
            if step != 1 && !distance.is_multiple_of(step) {
                step = gcd(distance.into(), step.into()) as u64;
            }
            min = min.min(number);
        };
        keys.iter().zip(*nulls).filter(|(_, is_null)| !**is_null).for_each(|(key, _)| visit(key));
        keys[nulls.len()..].iter().for_each(visit);
    }
    let (base, step) = (first.map_or(0, |_| min), step.max(1));
    let mut codes =
        bitsift_bitmap::kernel::vec_in_huge_pages(pieces.iter().map(|it| it.0.len()).sum());
    for (keys, nulls) in pieces {
        let (start, distances) =
            (codes.len(), keys.iter().map(|&key| number_of(key).wrapping_sub(base) as u64));
        if step == 1 {
            codes.extend(distances)
        } else {
            codes.extend(distances.map(|it| it / step))
        }
        clear_nulls(&mut codes[start..], nulls);
    }
    Some((base.into(), step.into(), codes))
}

fn clear_nulls(codes: &mut [u64], nulls: &[bool]) {
    codes.iter_mut().zip(nulls).for_each(|(code, &is_null)| *code *= u64::from(!is_null));
}

/// The same for any keys. `None` if they are over 2^64 steps apart.
fn assign_offsets(pieces: &[Column]) -> Option<(i128, u128, Vec<u64>)> {
    let (mut min, mut max, mut step) = (i128::MAX, i128::MIN, 0);
    for_each_key(pieces, |key| {
        let Some(number) = key else { return };
        if step != 1 && min <= max {
            step = gcd(number.abs_diff(min), step);
        }
        (min, max) = (min.min(number), max.max(number));
    });
    let (base, step) = (if min <= max { min } else { 0 }, step.max(1));
    if min <= max && max.abs_diff(min) / step > u64::MAX.into() {
        return None;
    }
    let mut codes = no_codes(pieces);
    for_each_key(pieces, |key| {
        let distance = key.map_or(0, |key| key.wrapping_sub(base) as u128);
        codes.push(if step == 1 { distance } else { distance / step } as u64);
    });
    Some((base, step, codes))
}

fn assign_ranks(pieces: &[Column], blob: &mut Blob) -> (Coding, Vec<u64>) {
    let (mut keyed, mut codes) = (Vec::new(), no_codes(pieces));
    for_each_key(pieces, |key| {
        keyed.extend(key.map(|key| (key, codes.len())));
        codes.push(0);
    });
    keyed.par_sort_unstable();
    let start = blob.end();
    for (code, alike) in keyed.chunk_by(|a, b| a.0 == b.0).enumerate() {
        blob.append(&alike[0].0.to_le_bytes());
        alike.iter().for_each(|&(_, row)| codes[row] = code as u64);
    }
    (Coding::Ranked(blob.since(start)), codes)
}

/// What `take` makes of the distinct texts in order, and each row's place among those.
fn rank_texts<T>(pieces: &[Column], take: impl FnOnce(&[&[u8]]) -> T) -> (T, Vec<u64>) {
    let texts = || {
        pieces.iter().filter_map(|piece| match &piece.values {
            Values::Text { strings, ids } => Some((piece, strings, ids)),
            _ => None,
        })
    };
    let (sorted, ranks) = text_ranks::rank(&Vec::from_iter(texts().map(|it| &**it.1)));
    let taken = take(&Vec::from_iter(sorted.iter()));
    drop(sorted);

    let mut codes = no_codes(pieces);
    for ((piece, _, ids), local) in texts().zip(ranks) {
        let start = codes.len();
        codes.extend(
            ids.iter().map(|&id| local.get(id as usize).map_or(0, |&code| u64::from(code))),
        );
        clear_nulls(&mut codes[start..], piece.nulls());
    }
    (taken, codes)
}
