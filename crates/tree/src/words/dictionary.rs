//! Words in a finite state transducer. A word's output is its weight's rank, heaviest first. The
//! transducer moves the least output below a state up to it, which is the bound that a search needs.

use bitsift_envelope::Format;
use fst::Streamer;
use fst::raw::{Builder, CompiledAddr, Fst};

use super::search::{Trie, search};
use super::{Completion, Query, Words, states};
use crate::Result;
use crate::error::MALFORMED;

/// Saved [`Words`], read in place. See the [crate's example](crate).
pub struct Dictionary<'a> {
    weights: &'a [[u8; 8]],
    words: Fst<&'a [u8]>,
}

pub(super) fn write<P>(words: &Words<P>) -> Vec<u8> {
    let (mut entries, mut weights) = (words.iter(), Vec::new());
    while let Some((_, (weight, _))) = entries.next_entry() {
        weights.push(*weight);
    }
    weights.sort_unstable_by(|a, b| b.total_cmp(a));
    weights.dedup();
    let mut payload = (weights.len() as u64).to_le_bytes().to_vec();
    payload.extend(weights.iter().flat_map(|weight| weight.to_le_bytes()));
    let (mut entries, mut builder) = (words.iter(), Builder::memory());
    while let Some((word, (weight, _))) = entries.next_entry() {
        let rank = weights.partition_point(|heavier| heavier.total_cmp(weight).is_gt());
        builder.insert(word, rank as u64).expect("the words ascend");
    }
    payload.extend(builder.into_inner().expect("a vector takes any bytes"));
    Dictionary::FORMAT.seal(&payload)
}

impl<'a> Dictionary<'a> {
    /// The envelope of its bytes.
    pub const FORMAT: Format = bitsift_envelope::formats::WORDS;

    /// Reads what [`Words::to_bytes`] made. It checks every state, so no bytes make a later call panic.
    pub fn open(bytes: &'a [u8]) -> Result<Self> {
        let (count, rest) = Self::FORMAT.open(bytes)?.split_first_chunk().ok_or(MALFORMED)?;
        let length =
            usize::try_from(u64::from_le_bytes(*count).saturating_mul(8)).or(Err(MALFORMED))?;
        let (weights, words) = rest.split_at_checked(length).ok_or(MALFORMED)?;
        let weights = weights.as_chunks().0;
        let words = states::open_checked(words, weights.len() as u64).ok_or(MALFORMED)?;
        Ok(Dictionary { weights, words })
    }

    /// The number of words.
    pub fn len(&self) -> usize {
        self.words.len()
    }

    /// Whether there is none.
    pub fn is_empty(&self) -> bool {
        self.words.is_empty()
    }

    /// A word's weight.
    pub fn get(&self, word: &[u8]) -> Option<f64> {
        self.words.get(word).map(|rank| self.weight(rank.value()))
    }

    /// Shows `visit` each word and its weight, in the order of their bytes, up to its first error.
    pub fn try_for_each<E>(
        &self,
        mut visit: impl FnMut(&[u8], f64) -> std::result::Result<(), E>,
    ) -> std::result::Result<(), E> {
        let mut words = self.words.stream();
        while let Some((word, rank)) = words.next() {
            visit(word, self.weight(rank.value()))?;
        }
        Ok(())
    }

    /// A copy that can be changed.
    pub fn to_words(&self) -> Words {
        let mut words = Words::new();
        let Ok(()) = self.try_for_each::<std::convert::Infallible>(|word, weight| {
            words.insert(word, weight, ());
            Ok(())
        });
        words
    }

    /// As [`Words::complete`].
    pub fn complete(&self, query: &Query) -> Result<Vec<Completion>> {
        search(self, query)
    }
}

impl Trie for Dictionary<'_> {
    /// With the sum of the outputs that lead to it.
    type Node = (CompiledAddr, u64);

    fn root(&self) -> Self::Node {
        (self.words.root().addr(), 0)
    }

    fn label(&self, _: Self::Node) -> &[u8] {
        &[]
    }

    fn cost(&self, (address, sum): Self::Node) -> Option<u64> {
        let node = self.words.node(address);
        node.is_final().then(|| sum + node.final_output().value())
    }

    fn child(&self, (address, sum): Self::Node, byte: u8) -> Option<Self::Node> {
        let node = self.words.node(address);
        node.find_input(byte)
            .map(|at| node.transition(at))
            .map(|it| (it.addr, sum + it.out.value()))
    }

    #[inline]
    fn for_each_child(
        &self,
        (address, sum): Self::Node,
        mut visit: impl FnMut(u8, Self::Node, u64),
    ) {
        for transition in self.words.node(address).transitions() {
            let sum = sum + transition.out.value();
            visit(transition.inp, (transition.addr, sum), sum);
        }
    }

    fn weight(&self, rank: u64) -> f64 {
        self.weights.get(rank as usize).map_or(0.0, |&bytes| f64::from_le_bytes(bytes))
    }
}

impl std::fmt::Debug for Dictionary<'_> {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "Dictionary of {} words", self.len())
    }
}
