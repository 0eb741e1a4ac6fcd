//! The search for a few words with an exact prefix. Every subtree there holds a word at its bound,
//! so no more subtrees are kept than words are still wanted.

use std::ops::Range;

use super::Completion;
use super::search::Trie;

/// The list is sorted by insertion.
pub(super) const MOST_WORDS: usize = 64;

/// A subtree, or the word at a node, with its bytes so far as a part of [`Search::paths`].
struct Candidate<N> {
    cost: u64,
    path: Range<usize>,
    child: Option<(u8, N)>,
}

struct Search<N> {
    paths: Vec<u8>,
    /// The best is last.
    kept: Vec<Candidate<N>>,
    room: usize,
    /// No candidate that costs more is wanted.
    worst: u64,
}

impl<N> Search<N> {
    #[inline]
    fn offer(&mut self, new: Candidate<N>) {
        if new.cost <= self.worst && self.room > 0 {
            self.keep(new);
        }
    }

    fn keep(&mut self, new: Candidate<N>) {
        let bytes = |it: &Candidate<N>| {
            self.paths[it.path.clone()]
                .iter()
                .copied()
                .chain(it.child.as_ref().map(|child| child.0))
        };
        let is_worse = |old: &&Candidate<N>| {
            old.cost > new.cost || old.cost == new.cost && bytes(old).gt(bytes(&new))
        };
        let worse = self.kept.iter().take_while(is_worse).count();
        if self.kept.len() < self.room {
            self.kept.insert(worse, new);
        } else if worse > 0 {
            self.kept[0] = new;
            (1..worse).for_each(|at| self.kept.swap(at - 1, at));
        }
        if self.kept.len() == self.room {
            self.worst = self.kept[0].cost;
        }
    }
}

/// The node at or just below `prefix`, whose bytes before its label go into `path`.
fn find<T: Trie>(trie: &T, mut prefix: &[u8], path: &mut Vec<u8>) -> Option<T::Node> {
    let mut node = trie.root();
    while !trie.label(node).starts_with(prefix) {
        path.extend_from_slice(trie.label(node));
        prefix = prefix.strip_prefix(trie.label(node))?;
        node = trie.child(node, *path.push_mut(*prefix.split_off_first()?))?;
    }
    Some(node)
}

pub(super) fn search<T: Trie>(trie: &T, prefix: &[u8], count: usize) -> Vec<Completion> {
    let (paths, kept) = (Vec::with_capacity(32 * count), Vec::with_capacity(count));
    let (mut search, mut found) =
        (Search { paths, kept, room: count, worst: u64::MAX }, Vec::with_capacity(count));
    // The node to open, where its path starts, and the cost of the word to follow from there.
    let mut next = find(trie, prefix, &mut search.paths).map(|node| (node, 0, None));
    while found.len() < count {
        let Some((node, start, sought)) = next.take() else {
            let Some(Candidate { cost, path, child }) = search.kept.pop() else { break };
            let start = search.paths.len();
            search.room -= 1;
            search.paths.extend_from_within(path);
            search.paths.extend(child.map(|(first, _)| first));
            next = child.map(|(_, node)| (node, start, Some(cost)));
            found.extend(next.is_none().then(|| Completion {
                word: search.paths[start..].to_vec(),
                weight: trie.weight(cost),
                edits: 0,
            }));
            continue;
        };
        search.paths.extend_from_slice(trie.label(node));
        let (path, mut sought, mut step) = (start..search.paths.len(), sought, None);
        match trie.cost(node) {
            Some(cost) if sought.take_if(|it| *it == cost).is_some() => found.push(Completion {
                word: search.paths[start..].to_vec(),
                weight: trie.weight(cost),
                edits: 0,
            }),
            Some(cost) => search.offer(Candidate { cost, path: path.clone(), child: None }),
            None => {}
        }
        trie.for_each_child(node, |first, child, cost| match sought.take_if(|it| *it == cost) {
            Some(_) => (next, step) = (Some((child, start, Some(cost))), Some(first)),
            None => {
                search.offer(Candidate { cost, path: path.clone(), child: Some((first, child)) })
            }
        });
        search.paths.extend(step);
    }
    found
}
