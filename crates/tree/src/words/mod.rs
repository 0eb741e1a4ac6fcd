mod dictionary;
mod edits;
mod plain;
mod search;
mod states;

pub use self::dictionary::Dictionary;
use self::search::Trie;
use crate::radix::nodes::{Node, Nodes, ROOT};
use crate::{Entries, Radix, Result};

/// The most edits that a search allows.
pub const MOST_EDITS: u8 = 2;

/// Up to here, whole weights add up exactly.
pub const HEAVIEST: f64 = (1u64 << 53) as f64;

/// What to look for among words.
#[derive(Clone, Copy, Debug)]
pub struct Query<'a> {
    /// What was typed.
    pub text: &'a [u8],
    /// The most words to return.
    pub count: usize,
    /// How many characters may be inserted, deleted or replaced.
    pub edits: u8,
    /// Whether `text` is compared with whole words, for spelling, and not with their beginnings.
    pub whole_word: bool,
}

impl Query<'_> {
    /// The `count` heaviest words that start with `text`.
    pub fn new(text: &[u8], count: usize) -> Query<'_> {
        Query { text, count, edits: 0, whole_word: false }
    }
}

/// A word that was found. They come with the fewest edits first, then the heaviest, then by bytes.
#[derive(Clone, Debug, PartialEq)]
pub struct Completion {
    /// The word.
    pub word: Vec<u8>,
    /// Its weight.
    pub weight: f64,
    /// How far it is from the query.
    pub edits: u8,
}

/// Weighted words that can change, each with a payload `P`. See the [crate's example](crate).
#[derive(Clone, Debug)]
pub struct Words<P = ()> {
    /// Each node's mark is the least cost below it.
    map: Radix<(f64, P)>,
}

impl<P> Default for Words<P> {
    fn default() -> Self {
        Words::new()
    }
}

/// Falls as `weight` rises. It is its own inverse.
fn flip(bits: u64) -> u64 {
    if bits >> 63 == 0 { bits ^ u64::MAX >> 1 } else { bits }
}

impl Words {
    /// Adds to a word's weight, which starts at 0.
    pub fn add(&mut self, word: &[u8], weight: f64) -> Result<()> {
        let known = self.get(word).map_or(0.0, |&(known, ())| known);
        if !(0.0..=HEAVIEST - known).contains(&weight) {
            return Err(crate::Error::Weight);
        }
        self.insert(word, known + weight, ());
        Ok(())
    }
}

impl<P> Words<P> {
    /// No words.
    pub fn new() -> Self {
        Words { map: Radix::with_nodes(Nodes::new(true)) }
    }

    /// The number of words.
    pub fn len(&self) -> usize {
        self.map.len()
    }

    /// Whether there is none.
    pub fn is_empty(&self) -> bool {
        self.map.is_empty()
    }

    /// A word's weight and payload.
    pub fn get(&self, word: &[u8]) -> Option<&(f64, P)> {
        self.map.get(word)
    }

    /// Sets a word's weight and payload, and returns those that it had.
    pub fn insert(&mut self, word: &[u8], weight: f64, payload: P) -> Option<(f64, P)> {
        // Adding 0.0 makes one zero of the two.
        let old = self.map.insert(word, (weight + 0.0, payload));
        self.mark_path(word);
        old
    }

    /// Takes a word out, and returns its weight and payload.
    pub fn remove(&mut self, word: &[u8]) -> Option<(f64, P)> {
        self.map.remove(word).inspect(|_| self.mark_path(word))
    }

    /// Brings the marks above a changed word up to date.
    fn mark_path(&mut self, word: &[u8]) {
        let mut path = Vec::new();
        self.map.descend(word, |link, _, _| path.push(self.map.nodes.get(link)));
        for (height, &node) in path.iter().rev().enumerate() {
            let mut least = self.cost(node).unwrap_or(u64::MAX);
            self.for_each_child(node, |_, _, cost| least = least.min(cost));
            // Only the lowest two can be new nodes, whose marks mean nothing yet.
            if height > 1 && self.map.nodes.mark(node) == least {
                break;
            }
            self.map.nodes.set_mark(node, least);
        }
    }

    /// Every word with its weight and payload, in the order of their bytes.
    pub fn iter(&self) -> Entries<'_, (f64, P)> {
        self.map.iter()
    }

    /// Those that start with `prefix`.
    pub fn with_prefix(&self, prefix: &[u8]) -> Entries<'_, (f64, P)> {
        self.map.with_prefix(prefix)
    }

    /// The best words for `query`. Subtrees that cannot hold one are never opened.
    pub fn complete(&self, query: &Query) -> Result<Vec<Completion>> {
        search::search(self, query)
    }

    /// The words and weights, for [`Dictionary::open`].
    pub fn to_bytes(&self) -> Vec<u8> {
        dictionary::write(self)
    }

    /// The bytes that it has allocated, without what its payloads have.
    pub fn memory(&self) -> usize {
        self.map.memory()
    }
}

impl<P> Trie for Words<P> {
    type Node = Node;

    fn root(&self) -> Node {
        self.map.nodes.get(ROOT)
    }

    fn label(&self, node: Node) -> &[u8] {
        self.map.nodes.label(self.map.nodes.parts(node))
    }

    fn cost(&self, node: Node) -> Option<u64> {
        self.map.value(self.map.nodes.parts(node).value).map(|(weight, _)| flip(weight.to_bits()))
    }

    fn child(&self, node: Node, byte: u8) -> Option<Node> {
        let nodes = &self.map.nodes;
        nodes.link(nodes.parts(node), byte).map(|link| nodes.get(link))
    }

    #[inline]
    fn for_each_child(&self, node: Node, mut visit: impl FnMut(u8, Node, u64)) {
        let nodes = &self.map.nodes;
        nodes
            .children(nodes.parts(node))
            .for_each(|(first, child)| visit(first, child, nodes.mark(child)));
    }

    fn weight(&self, cost: u64) -> f64 {
        f64::from_bits(flip(cost))
    }
}
