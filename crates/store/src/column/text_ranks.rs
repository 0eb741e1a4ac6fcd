//! Puts the texts of a segment in order.
//!
//! They are sorted by 15 bytes at a time, which are kept beside each, so that a comparison waits for no
//! memory and long common prefixes are read once. They are then copied in order, for the passes that follow.

use bitsift_bitmap::kernel::{prefetch, vec_in_huge_pages};
use bitsift_value::{Interner, Strings};
use rayon::prelude::*;

const KEY_BYTES: usize = 15;
const AHEAD: usize = 12;
/// Fewer texts, or those that agree for so many bytes, are compared whole. That also limits the recursion.
const FEWEST_KEYED: usize = 4;
const DEEPEST_KEY: usize = 1024;
const FEWEST_SHARED: usize = 1 << 15;
/// If nearly all of the first so many texts are distinct, a hash table would only add to the work.
const TRIED_TEXTS: usize = 1 << 17;

struct Keyed<'a> {
    /// Some of its bytes, and last how many those are; one more if others follow.
    key: [u64; 2],
    text: &'a [u8],
    id: u32,
}

impl Keyed<'_> {
    #[inline]
    fn key(&self) -> u128 {
        u128::from(self.key[0]) << 64 | u128::from(self.key[1])
    }

    fn goes_on(&self) -> bool {
        usize::from(self.key[1] as u8) > KEY_BYTES
    }
}

/// The distinct texts of all `pieces` in order, and for each piece the place of each of its own among those.
pub(super) fn rank(pieces: &[&Strings]) -> (Strings, Vec<Vec<u32>>) {
    let (mut distinct, mut ids, mut seen) = (Interner::default(), Vec::new(), 0);
    for strings in pieces {
        if seen >= TRIED_TEXTS && distinct.strings().len() > seen / 8 * 7 {
            break;
        }
        distinct.intern_all(strings, ids.push_mut(Vec::with_capacity(strings.len())));
        seen += strings.len();
    }
    let (distinct, rest) = (distinct.into_strings(), &pieces[ids.len()..]);
    let mut count = distinct.len() as u32;
    for strings in rest {
        ids.push((count..).take(strings.len()).collect());
        count += strings.len() as u32;
    }
    let all = || rest.iter().copied().chain([&distinct]);
    let texts = distinct.iter().chain(rest.iter().flat_map(|it| it.iter()));
    let mut keyed = vec_in_huge_pages(count as usize);
    keyed.extend(texts.zip(0..).map(|(text, id)| Keyed { key: [0; 2], text, id }));
    sort(&mut keyed, 0);

    let mut sorted = Strings::with_capacity(keyed.len(), all().map(Strings::total_length).sum());
    let (mut ranks, mut rank) = (vec![0; keyed.len()], 0);
    for (at, Keyed { text, id, .. }) in keyed.iter().enumerate() {
        if let Some(later) = keyed.get(at + AHEAD) {
            [0, 63].into_iter().for_each(|at| prefetch(later.text, at));
        }
        if at == 0 || keyed[at - 1].text != *text {
            rank = sorted.push(text);
        }
        ranks[*id as usize] = rank;
    }
    ids.iter_mut().flatten().for_each(|id| *id = ranks[*id as usize]);
    (sorted, ids)
}

/// Sorts texts that agree in their first `depth` bytes.
fn sort(texts: &mut [Keyed], depth: usize) {
    if texts.len() < FEWEST_KEYED || depth > DEEPEST_KEY {
        return texts.sort_unstable_by(|a, b| a.text[depth..].cmp(&b.text[depth..]));
    }
    for at in 0..texts.len() {
        if let Some(later) = texts.get(at + AHEAD) {
            prefetch(later.text, depth);
        }
        let rest = &texts[at].text[depth..];
        let mut key = rest.first_chunk().copied().unwrap_or_else(|| {
            let mut padded = [0; KEY_BYTES + 1];
            padded[..rest.len()].copy_from_slice(rest);
            padded
        });
        key[KEY_BYTES] = rest.len().min(KEY_BYTES + 1) as u8;
        let key = u128::from_be_bytes(key);
        texts[at].key = [(key >> 64) as u64, key as u64];
    }
    let deeper = |alike: &mut [Keyed]| {
        if alike.len() > 1 && alike[0].goes_on() {
            sort(alike, depth + KEY_BYTES);
        }
    };
    if texts.len() < FEWEST_SHARED {
        texts.sort_unstable_by_key(Keyed::key);
        texts.chunk_by_mut(|a, b| a.key == b.key).for_each(deeper);
    } else {
        texts.par_sort_unstable_by_key(Keyed::key);
        texts.par_chunk_by_mut(|a, b| a.key == b.key).for_each(deeper);
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn texts_get_the_places_that_a_plain_sort_gives() {
        let mut rng = fastrand::Rng::with_seed(1);
        for (count, shortest, prefix) in [(0, 0, 0), (3000, 0, 13), (300, 0, 1100), (45_000, 16, 0)]
        {
            let piece = |_| {
                let mut strings = Strings::default();
                for _ in 0..count {
                    let start = std::iter::repeat_n(b'p', prefix * rng.usize(..3));
                    let end =
                        (0..rng.usize(shortest..shortest + 6)).map(|_| [0, 1, 255][rng.usize(..3)]);
                    strings.push(&Vec::from_iter(start.chain(end)));
                }
                strings
            };
            let mut pieces: Vec<Strings> = (0..3).map(piece).collect();
            pieces.push(pieces[0].clone());
            let (sorted, ranks) = rank(&Vec::from_iter(&pieces));
            let expected: BTreeSet<&[u8]> = pieces.iter().flat_map(Strings::iter).collect();
            assert!(sorted.iter().eq(expected));
            for (strings, ranks) in pieces.iter().zip(ranks) {
                assert!(strings.iter().eq(ranks.iter().map(|&it| sorted.get(it))));
            }
        }
    }
}
