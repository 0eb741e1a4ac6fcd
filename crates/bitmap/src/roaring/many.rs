//! Operations on many bitmaps at once. They finish one key before the next, so each result
//! container is built in one cached block and counted once.

use super::{Owned, Roaring, Store};
use crate::kernel::{self, MOST_MEMBERS, Operation, Or, Xor};
use crate::{Block, Container, ContainerView, words};

/// While the containers of a key have up to this many bytes times their number, merging them one
/// by one is less work than clearing and reading a block.
const MERGE_WORK: usize = 4096;

impl Roaring {
    /// The members of any of `sets`. This is much faster than `|` on each in turn.
    ///
    /// ```
    /// use bitsift_bitmap::Roaring;
    ///
    /// let days = [Roaring::from([1, 2]), Roaring::from([2, 3]), Roaring::from([2, 9])];
    /// assert_eq!(Roaring::union_of(&days), Roaring::from([1, 2, 3, 9]));
    /// assert_eq!(Roaring::intersection_of(&days), Roaring::from([2]));
    /// ```
    pub fn union_of<'a, S: Store + 'a>(sets: impl IntoIterator<Item = &'a Roaring<S>>) -> Roaring {
        accumulate::<Or, S>(sets)
    }

    /// The members of an odd number of `sets`.
    pub fn symmetric_difference_of<'a, S: Store + 'a>(
        sets: impl IntoIterator<Item = &'a Roaring<S>>,
    ) -> Roaring {
        accumulate::<Xor, S>(sets)
    }

    crate::operators::whittling!(Roaring);
}

fn accumulate<'a, O: Operation, S: Store + 'a>(
    sets: impl IntoIterator<Item = &'a Roaring<S>>,
) -> Roaring {
    let stores: Vec<&S> = sets.into_iter().map(|set| &set.0).collect();
    let (mut result, mut block) = (Owned::default(), None);
    for alike in by_key(&stores).chunk_by(|a, b| a.key == b.key) {
        let bytes: usize = alike.iter().map(|part| part.view.bytes().len()).sum();
        let container = match alike {
            [only] => Container::copy_of(only.view, only.count),
            [first, second, rest @ ..] if rest.len() * bytes <= MERGE_WORK => {
                let mut merged =
                    Container::combine::<O>((first.view, first.count), (second.view, second.count));
                rest.iter().for_each(|part| merged.apply::<O>((part.view, part.count)));
                merged
            }
            _ => {
                let block = block.get_or_insert_with(Block::boxed);
                fill::<O>(block, alike);
                Container::copy_of_bits(block, block.count())
            }
        };
        result.push(alike[0].key, container);
    }
    Roaring(result)
}

/// Makes `block` the result of `O`, whose order does not matter, on `parts`.
fn fill<O: Operation>(block: &mut Block, mut parts: &[Part]) {
    use ContainerView::Bitset;
    block.clear();
    while let [first, rest @ ..] = parts {
        // Memory delivers several streams faster than one.
        if let Some([Bitset(a), Bitset(b), Bitset(c), Bitset(d)]) =
            parts.first_chunk().map(|four: &[Part; 4]| four.map(|part| part.view))
        {
            kernel::combine_four::<O>(block, [a, b, c, d]);
            parts = &parts[4..];
        } else {
            first.view.apply_to::<O>(block);
            parts = rest;
        }
        // A full union can gain nothing.
        if O::KEEPS_BOTH
            && first.count as usize > MOST_MEMBERS
            && words::next_bit(block.bytes(), 0, false).is_none()
        {
            break;
        }
    }
}

#[derive(Clone, Copy)]
struct Part<'a> {
    key: u16,
    count: u32,
    view: ContainerView<'a>,
}

/// All the containers, in the order of their keys.
fn by_key<'a, S: Store>(stores: &[&'a S]) -> Vec<Part<'a>> {
    let parts_of = |store: &&'a S| {
        let store = *store;
        let part = move |(at, &head)| Part {
            key: S::key_of(head),
            count: store.count(at),
            view: store.view(at),
        };
        store.heads().iter().enumerate().map(part)
    };
    let keys =
        || stores.iter().flat_map(|store| store.heads()).map(|&head| usize::from(S::key_of(head)));
    let (lowest, highest) =
        keys().fold((usize::MAX, 0), |(min, max), key| (min.min(key), max.max(key)));
    let (span, total) = (
        (highest + 1).saturating_sub(lowest),
        stores.iter().map(|store| store.heads().len()).sum(),
    );
    // Counting beats comparing only while its table is not much larger than what it sorts.
    if span > 8 * total {
        let mut parts: Vec<Part> = stores.iter().flat_map(parts_of).collect();
        parts.sort_unstable_by_key(|part| part.key);
        return parts;
    }
    let mut next = vec![0; span];
    keys().for_each(|key| next[key - lowest] += 1);
    next.iter_mut().fold(0, |start, count| start + std::mem::replace(count, start));
    let mut parts = vec![Part { key: 0, count: 0, view: ContainerView::EMPTY }; total];
    for part in stores.iter().flat_map(parts_of) {
        let place = &mut next[usize::from(part.key) - lowest];
        parts[*place] = part;
        *place += 1;
    }
    parts
}
