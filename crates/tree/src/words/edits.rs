//! The edit distance from a query to a word that is read a byte at a time, in characters.
//!
//! Only the cells near the table's diagonal can be within the limit, so a state is a few bytes
//! however long the query is. Unlike an automaton's, it tells the fewest edits still possible.

use super::MOST_EDITS;

const REACH: usize = MOST_EDITS as usize;
const FAR: u8 = MOST_EDITS + 1;

pub(super) struct Matcher {
    /// Each character's bytes as one number. Bytes that are not UTF-8 count as characters too.
    query: Vec<u32>,
    whole_word: bool,
    /// With no edit allowed, a prefix may end within a character.
    by_bytes: bool,
}

#[derive(Clone, Copy)]
pub(super) struct State {
    /// The distance of the characters read to the query's first `read - REACH + i`.
    band: [u8; 2 * REACH + 1],
    read: u32,
    /// The least distance of the whole query to a prefix of what was read.
    to_prefix: u8,
    partial: Partial,
}

/// A character whose last bytes are still to come.
#[derive(Clone, Copy, Default)]
struct Partial {
    bytes: u32,
    missing: u8,
}

impl Partial {
    #[inline]
    fn push(&mut self, byte: u8, by_bytes: bool, mut emit: impl FnMut(u32)) {
        if self.missing > 0 && byte.leading_ones() == 1 {
            *self = Partial { bytes: self.bytes << 8 | u32::from(byte), missing: self.missing - 1 };
        } else {
            self.flush(&mut emit);
            let missing =
                if by_bytes || byte > 0xf7 { 0 } else { byte.leading_ones().saturating_sub(1) };
            *self = Partial { bytes: byte.into(), missing: missing as u8 };
        }
        if self.missing == 0 {
            emit(self.bytes);
        }
    }

    fn flush(self, mut emit: impl FnMut(u32)) {
        if self.missing > 0 {
            emit(self.bytes);
        }
    }
}

impl Matcher {
    pub fn new(text: &[u8], edits: u8, whole_word: bool) -> Matcher {
        let (mut query, mut partial, by_bytes) = (Vec::new(), Partial::default(), edits == 0);
        text.iter()
            .for_each(|&byte| partial.push(byte, by_bytes, |character| query.push(character)));
        partial.flush(|character| query.push(character));
        Matcher { query, whole_word, by_bytes }
    }

    pub fn start(&self) -> State {
        let distance = |at: usize| {
            at.checked_sub(REACH).filter(|&it| it <= self.query.len()).map_or(FAR, |it| it as u8)
        };
        let mut state = State {
            band: std::array::from_fn(distance),
            read: 0,
            to_prefix: FAR,
            partial: Partial::default(),
        };
        state.to_prefix = if self.whole_word { FAR } else { self.to_all(&state) };
        state
    }

    #[inline]
    pub fn step(&self, state: &mut State, byte: u8) {
        // Once no longer prefix can come nearer, the rest of the word changes nothing.
        if state.to_prefix > state.nearest() {
            let mut partial = state.partial;
            partial.push(byte, self.by_bytes, |character| self.step_character(state, character));
            state.partial = partial;
        }
    }

    fn step_character(&self, state: &mut State, character: u32) {
        let (above, mut left) = (state.band, FAR);
        state.read += 1;
        for (at, cell) in state.band.iter_mut().enumerate() {
            left = match (state.read as usize + at).checked_sub(REACH) {
                Some(0) => state.read as u8,
                Some(length) if length <= self.query.len() => {
                    let replaced = above[at] + u8::from(self.query[length - 1] != character);
                    replaced.min(1 + left.min(*above.get(at + 1).unwrap_or(&FAR))).min(FAR)
                }
                _ => FAR,
            };
            *cell = left;
        }
        if !self.whole_word {
            state.to_prefix = state.to_prefix.min(self.to_all(state));
        }
    }

    fn to_all(&self, state: &State) -> u8 {
        let at = (self.query.len() + REACH).checked_sub(state.read as usize);
        at.and_then(|at| state.band.get(at)).map_or(FAR, |&distance| distance)
    }

    /// The edits of a word that ends here.
    pub fn edits(&self, mut state: State) -> u8 {
        let partial = state.partial;
        partial.flush(|character| self.step_character(&mut state, character));
        if self.whole_word { self.to_all(&state) } else { state.to_prefix }
    }
}

impl State {
    #[inline]
    fn nearest(&self) -> u8 {
        self.band.into_iter().fold(FAR, u8::min)
    }

    /// No word that goes on from here has fewer edits.
    #[inline]
    pub fn fewest_edits(&self) -> u8 {
        self.to_prefix.min(self.nearest())
    }
}
