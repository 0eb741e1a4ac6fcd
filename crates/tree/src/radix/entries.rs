use super::Radix;
use super::nodes::{Node, ROOT};

/// Keys and values of a [`Radix`], in the order of the keys' bytes.
pub struct Entries<'a, V> {
    map: &'a Radix<V>,
    key: Vec<u8>,
    /// The subtrees still to come, the next one last: its parent's key's length, its first byte
    /// unless it is the root, and its node.
    pending: Vec<(usize, Option<u8>, Node)>,
    end: Option<Vec<u8>>,
}

impl<'a, V> Entries<'a, V> {
    pub(super) fn new(map: &'a Radix<V>, start: &[u8], end: Option<Vec<u8>>) -> Self {
        let (nodes, mut pending) = (&map.nodes, vec![(0, None, map.nodes.get(ROOT))]);
        // Opens the subtrees that begin before `start`, down the path to it.
        while let Some(&(length, first, node)) = pending.last() {
            let (parts, length) = (nodes.parts(node), length + usize::from(first.is_some()));
            let (label, rest) = (nodes.label(parts), &start[length..]);
            if label >= rest {
                break;
            }
            pending.pop();
            let Some(&[next, ..]) = rest.strip_prefix(label) else { break };
            let later = nodes.children(parts).rev().take_while(|&(first, _)| first >= next);
            pending.extend(later.map(|(first, child)| (length + label.len(), Some(first), child)));
            if nodes.link(parts, next).is_none() {
                break;
            }
        }
        Entries { map, key: start.to_vec(), pending, end }
    }

    /// As [`next`](Iterator::next), without a copy of the key.
    pub fn next_entry(&mut self) -> Option<(&[u8], &'a V)> {
        let nodes = &self.map.nodes;
        loop {
            let (length, first, node) = self.pending.pop()?;
            let parts = nodes.parts(node);
            self.key.truncate(length);
            self.key.extend(first);
            self.key.extend_from_slice(nodes.label(parts));
            if self.end.as_ref().is_some_and(|end| self.key >= *end) {
                self.pending.clear();
                return None;
            }
            self.pending.extend(
                nodes
                    .children(parts)
                    .rev()
                    .map(|(first, child)| (self.key.len(), Some(first), child)),
            );
            if let Some(value) = self.map.value(parts.value) {
                return Some((&self.key, value));
            }
        }
    }
}

impl<'a, V> Iterator for Entries<'a, V> {
    type Item = (Vec<u8>, &'a V);

    fn next(&mut self) -> Option<Self::Item> {
        self.next_entry().map(|(key, value)| (key.to_vec(), value))
    }
}
