//! Checks the states of a saved transducer, which `fst` reads on trust.
//!
//! A state is read backwards from its address. Its last byte gives its kind. Before that come its
//! inputs, the distance back to each child, and its outputs.

use fst::raw::{CompiledAddr, Fst, Node};

/// The version of `fst`'s layout, which is its first field.
const LAYOUT: [u8; 8] = 3u64.to_le_bytes();
const HEADER: usize = 16;
/// The state that ends a word and has no bytes. As a distance, it leads there too.
const LEAF: CompiledAddr = 0;
/// A state with more children finds them by a table of 256 bytes.
const MOST_UNINDEXED: usize = 32;

/// Opens `bytes` if every state that can be reached is sound, and has outputs below `ranks`.
pub(super) fn open_checked(bytes: &[u8], ranks: u64) -> Option<Fst<&[u8]>> {
    let words = Fst::new(bytes).ok().filter(|_| bytes.starts_with(&LAYOUT))?;
    let (states, footer) = bytes.split_last_chunk::<12>()?;
    let root = u64::from_le_bytes(*footer.first_chunk()?);
    let root = usize::try_from(root).ok().filter(|&it| it < states.len())?;
    let mut reached = vec![0u64; root / 64 + 1];
    reached[root / 64] = 1 << (root % 64);
    // Children come before their parents, so one pass from the end sees each state once.
    for word in (0..reached.len()).rev() {
        while let Some(bit) = reached[word].checked_ilog2() {
            reached[word] ^= 1 << bit;
            let address = 64 * word + bit as usize;
            if address == LEAF {
                break;
            }
            let reach = |child: CompiledAddr| reached[child / 64] |= 1 << (child % 64);
            let is_link = follow_children(&states[..=address], reach)?;
            if !is_link && !is_searchable(&words.node(address), ranks, address == root) {
                return None;
            }
        }
    }
    Some(words)
}

/// Shows `reach` the children of the state that `bytes` end with, if all its fields lie within them.
/// Returns whether it is a mere link to the state before it, with no output.
fn follow_children(bytes: &[u8], mut reach: impl FnMut(CompiledAddr)) -> Option<bool> {
    let mut rest = bytes.get(HEADER..)?;
    let mut take = |count: usize| rest.split_off(rest.len().checked_sub(count)?..);
    let last = take(1)?[0];
    let (kind, low) = (last >> 6, usize::from(last & 0x3f));
    // Low bits of 0 stand for a byte of its own: the one input, or else the number of children.
    let spelled = take(usize::from(low == 0))?;
    if kind == 0b11 {
        reach(HEADER + rest.len() - 1);
        return Some(true);
    }
    let (children, inputs) = match (kind, spelled) {
        (0b10, _) => (1, 0),
        (_, [1]) => (256, 256),
        (_, &[count]) => (count.into(), count.into()),
        _ => (low, low),
    };
    let widths = usize::from(take(1)?[0]);
    let (distance_bytes, output_bytes) = (widths >> 4, widths & 15);
    if distance_bytes > 8 || output_bytes > 8 || distance_bytes == 0 && children > 0 {
        return None;
    }
    take(inputs + if children > MOST_UNINDEXED { 256 } else { 0 })?;
    let distances = take(children * distance_bytes)?;
    take((children + usize::from(kind == 0b01)) * output_bytes)?;
    for distance in distances.chunks(distance_bytes.max(1)) {
        let distance = distance.iter().rfold(0, |sum, &byte| sum << 8 | u64::from(byte));
        reach(match usize::try_from(distance).ok()? {
            LEAF => LEAF,
            distance => (HEADER + rest.len()).checked_sub(distance)?,
        });
    }
    Some(false)
}

/// Whether each child is found by its byte, and the state's least output has moved up to its parent.
/// Otherwise a search could open state after state, and come to no word.
fn is_searchable(state: &Node, ranks: u64, is_root: bool) -> bool {
    let ending = state.is_final().then(|| state.final_output().value());
    let (mut least, mut before) = (ending, None);
    let are_children_sound = state.transitions().enumerate().all(|(at, child)| {
        let output = child.out.value();
        least = Some(least.map_or(output, |least| least.min(output)));
        before.replace(child.inp) < Some(child.inp)
            && output < ranks
            && (state.len() <= MOST_UNINDEXED || state.find_input(child.inp) == Some(at))
    });
    are_children_sound && ending < Some(ranks) && (is_root || least == Some(0))
}
