//! Best-first search: subtrees are opened in the order of the best word that each could hold, so
//! the first words to come out are the answer.

use std::cmp::Ordering;
use std::collections::BinaryHeap;
use std::rc::Rc;

use super::edits::{Matcher, State};
use super::{Completion, MOST_EDITS, Query, plain};
use crate::{Error, Result};

/// A trie whose words have costs, which fall as their weights rise.
pub(super) trait Trie {
    type Node: Copy;

    fn root(&self) -> Self::Node;
    /// The bytes of a node after its first.
    fn label(&self, node: Self::Node) -> &[u8];
    /// The cost of the word that ends at `node`, if one does.
    fn cost(&self, node: Self::Node) -> Option<u64>;
    /// The child that starts with `byte`.
    fn child(&self, node: Self::Node, byte: u8) -> Option<Self::Node>;
    /// Visits each child's first byte, its node, and the least cost below it.
    fn for_each_child(&self, node: Self::Node, visit: impl FnMut(u8, Self::Node, u64));
    fn weight(&self, cost: u64) -> f64;
}

/// A subtree, or a word.
struct Candidate<N> {
    edits: u8,
    cost: u64,
    /// The word, or the bytes above the subtree.
    path: Rc<[u8]>,
    below: Option<(u8, N, State)>,
}

impl<N> Ord for Candidate<N> {
    /// The best is the greatest.
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        fn bytes<N>(it: &Candidate<N>) -> impl Iterator<Item = u8> {
            it.path.iter().copied().chain(it.below.as_ref().map(|below| below.0))
        }
        (other.edits, other.cost)
            .cmp(&(self.edits, self.cost))
            .then_with(|| bytes(other).cmp(bytes(self)))
    }
}

impl<N> PartialOrd for Candidate<N> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl<N> PartialEq for Candidate<N> {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl<N> Eq for Candidate<N> {}

pub(super) fn search<T: Trie>(trie: &T, query: &Query) -> Result<Vec<Completion>> {
    if query.edits > MOST_EDITS {
        return Err(Error::TooManyEdits);
    } else if query.edits == 0 && !query.whole_word && query.count <= plain::MOST_WORDS {
        return Ok(plain::search(trie, query.text, query.count));
    }
    let matcher = Matcher::new(query.text, query.edits, query.whole_word);
    let (mut frontier, mut found) = (BinaryHeap::with_capacity(256), Vec::new());
    let (mut path, mut children, mut next) =
        (Vec::new(), Vec::new(), Some((trie.root(), matcher.start())));
    while found.len() < query.count {
        let Some((node, mut state)) = next.take() else {
            let Some(Candidate { edits, cost, path: above, below }) = frontier.pop() else { break };
            match below {
                None => found.push(Completion {
                    word: above.to_vec(),
                    weight: trie.weight(cost),
                    edits,
                }),
                Some((first, node, state)) => {
                    above[..].clone_into(&mut path);
                    path.push(first);
                    next = Some((node, state));
                }
            }
            continue;
        };
        let label = trie.label(node);
        label.iter().for_each(|&byte| matcher.step(&mut state, byte));
        path.extend_from_slice(label);
        trie.for_each_child(node, |first, child, cost| {
            let mut state = state;
            matcher.step(&mut state, first);
            children.extend(
                (state.fewest_edits() <= query.edits).then_some((cost, (first, child, state))),
            );
        });
        let word = trie
            .cost(node)
            .map(|cost| (matcher.edits(state), cost))
            .filter(|it| it.0 <= query.edits);
        // A chain is followed without a copy of its path at every step.
        if let (None, [(_, (first, child, state))]) = (word, &children[..]) {
            path.push(*first);
            next = Some((*child, *state));
            children.clear();
            continue;
        }
        let path: Rc<[u8]> = path[..].into();
        for (cost, below) in children.drain(..) {
            frontier.push(Candidate {
                edits: below.2.fewest_edits(),
                cost,
                path: path.clone(),
                below: Some(below),
            });
        }
        frontier.extend(word.map(|(edits, cost)| Candidate { edits, cost, path, below: None }));
    }
    Ok(found)
}
