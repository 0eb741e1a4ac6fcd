mod entries;
pub(crate) mod nodes;

use std::ops::{Bound, RangeBounds};

use bitsift_bitmap::kernel;

pub use self::entries::Entries;
use self::nodes::{Link, NO_VALUE, Nodes, ROOT, is_leaf};

/// An ordered map from any bytes: a trie whose chains are one node, and whose nodes are as small as
/// their children allow.
///
/// Its nodes may take up to 16 GiB; past that, changing it panics.
///
/// ```
/// let routes: bitsift_tree::Radix<_> = [("/", "home"), ("/api/", "api"), ("/api/v2/", "new api")].into_iter().collect();
/// assert_eq!(routes.longest_prefix(b"/api/v1/users"), Some((&b"/api/"[..], &"api")));
/// assert_eq!(routes.with_prefix(b"/api").count(), 2);
/// ```
#[derive(Clone)]
pub struct Radix<V> {
    pub(crate) nodes: Nodes,
    values: Vec<Option<V>>,
    /// The places in `values` that are `None`.
    free: Vec<u32>,
}

impl<V> Default for Radix<V> {
    fn default() -> Self {
        Radix::new()
    }
}

#[inline(always)]
fn strip<'a>(key: &'a [u8], label: &[u8]) -> Option<&'a [u8]> {
    // Most labels are too short to be worth a call.
    let (start, rest) = key.split_at_checked(label.len())?;
    let is_same =
        if label.len() < 8 { start.iter().zip(label).all(|(a, b)| a == b) } else { start == label };
    is_same.then_some(rest)
}

impl<V> Radix<V> {
    /// An empty map.
    pub fn new() -> Self {
        Radix::with_nodes(Nodes::new(false))
    }

    pub(crate) fn with_nodes(nodes: Nodes) -> Self {
        Radix { nodes, values: Vec::new(), free: Vec::new() }
    }

    /// The number of keys.
    pub fn len(&self) -> usize {
        self.values.len() - self.free.len()
    }

    /// Whether it has no key.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    #[inline(always)]
    pub(crate) fn value(&self, place: u32) -> Option<&V> {
        self.values.get(place as usize)?.as_ref()
    }

    /// Shows `visit` the link to each node whose key is a prefix of `key`, its value's place, and
    /// what is left of `key`. Returns the value's place if the last has `key` itself.
    #[inline(always)]
    pub(crate) fn descend(
        &self,
        mut key: &[u8],
        mut visit: impl FnMut(Link, u32, usize),
    ) -> Option<u32> {
        let mut link = ROOT;
        loop {
            let parts = self.nodes.parts(self.nodes.get(link));
            key = strip(key, self.nodes.label(parts))?;
            visit(link, parts.value, key.len());
            let Some(&first) = key.split_off_first() else { return Some(parts.value) };
            link = self.nodes.link(parts, first)?;
        }
    }

    /// As [`descend`](Self::descend), with no branch at the leaf that is hard to foresee.
    #[inline(always)]
    fn place_of(&self, mut key: &[u8]) -> Option<u32> {
        let mut node = self.nodes.get(ROOT);
        while !is_leaf(node) {
            self.nodes.prefetch(node);
            let parts = self.nodes.parts(node);
            key = strip(key, self.nodes.label(parts))?;
            let Some(&first) = key.split_off_first() else { return Some(parts.value) };
            node = self.nodes.get(self.nodes.link(parts, first)?);
        }
        let leaf = self.nodes.parts(node);
        (key == self.nodes.label(leaf)).then_some(leaf.value)
    }

    /// The value of `key`.
    #[inline]
    pub fn get(&self, key: &[u8]) -> Option<&V> {
        self.value(self.place_of(key)?)
    }

    /// The same, to change.
    pub fn get_mut(&mut self, key: &[u8]) -> Option<&mut V> {
        let place = self.place_of(key)?;
        self.values.get_mut(place as usize)?.as_mut()
    }

    /// The longest key that `key` starts with, and its value.
    pub fn longest_prefix<'k>(&self, key: &'k [u8]) -> Option<(&'k [u8], &V)> {
        let mut found = None;
        self.descend(key, |_, place, left| {
            found = self.value(place).map(|it| (&key[..key.len() - left], it)).or(found)
        });
        found
    }

    /// Whether any key starts with `prefix`.
    pub fn has_prefix(&self, prefix: &[u8]) -> bool {
        self.with_prefix(prefix).next_entry().is_some()
    }

    /// Sets the value of `key`, and returns the one that it had.
    pub fn insert(&mut self, key: &[u8], value: V) -> Option<V> {
        let (mut link, mut left) = (ROOT, key.len());
        let found = self.descend(key, |at, _, rest| (link, left) = (at, rest));
        if let Some(old) = found.and_then(|place| self.values.get_mut(place as usize)) {
            return old.replace(value);
        }
        let place = self.free.pop().unwrap_or_else(|| {
            if self.values.len() == self.values.capacity() {
                let mut larger = kernel::vec_in_huge_pages((2 * self.values.len()).max(4));
                larger.append(&mut self.values);
                self.values = larger;
            }
            self.values.push(None);
            self.values.len() as u32 - 1
        });
        self.values[place as usize] = Some(value);

        let (nodes, mut rest) = (&mut self.nodes, &key[key.len() - left..]);
        if let Some(below) =
            rest.first().and_then(|&first| nodes.link(nodes.parts(nodes.get(link)), first))
        {
            // The key ends in this child's label, or leaves it: a new node takes what they share.
            let parts = nodes.parts(nodes.get(below));
            let label = nodes.label(parts).to_vec();
            let shared = label.iter().zip(&rest[1..]).take_while(|(a, b)| a == b).count();
            let lower = nodes.relabel(parts, &label[shared + 1..]);
            let upper = nodes.add(&label[..shared], NO_VALUE, &[(label[shared], lower)]);
            nodes.set(below, upper);
            (link, rest) = (below, &rest[shared + 1..]);
        }
        match rest.split_first() {
            None => nodes.set_value(nodes.get(link), place),
            Some((&first, label)) => {
                let leaf = nodes.add(label, place, &[]);
                nodes.set_child(link, first, Some(leaf));
            }
        }
        nodes.collect();
        None
    }

    /// Takes `key` out, and returns its value. A node that is left with one child merges with it.
    pub fn remove(&mut self, key: &[u8]) -> Option<V> {
        let (mut parent, mut own) = ((ROOT, 0), (ROOT, 0));
        let place = self.descend(key, |link, _, left| (parent, own) = (own, (link, left)))?;
        let value = self.values.get_mut(place as usize)?.take();
        self.free.push(place);

        let (nodes, mut link) = (&mut self.nodes, own.0);
        nodes.set_value(nodes.get(link), NO_VALUE);
        let parts = nodes.parts(nodes.get(link));
        if parts.count == 0 && link != ROOT {
            nodes.discard(parts);
            link = parent.0;
            nodes.set_child(link, key[key.len() - parent.1], None);
        }
        let parts = nodes.parts(nodes.get(link));
        let only =
            nodes.children(parts).next().filter(|_| parts.count == 1 && parts.value == NO_VALUE);
        if let Some((first, child)) = only.filter(|_| link != ROOT) {
            let child = nodes.parts(child);
            let merged =
                nodes.relabel(child, &[nodes.label(parts), &[first], nodes.label(child)].concat());
            nodes.discard(parts);
            nodes.set(link, merged);
        }
        nodes.collect();
        if self.is_empty() {
            (self.values, self.free) = Default::default();
        }
        value
    }

    /// Every key with its value, in the order of their bytes.
    pub fn iter(&self) -> Entries<'_, V> {
        self.with_prefix(&[])
    }

    /// Those that start with `prefix`.
    pub fn with_prefix(&self, prefix: &[u8]) -> Entries<'_, V> {
        let mut beyond = prefix.to_vec();
        while beyond.pop_if(|last| *last == u8::MAX).is_some() {}
        let end = beyond.last_mut().map(|last| *last += 1).map(|()| beyond);
        Entries::new(self, prefix, end)
    }

    /// Those within `range`.
    pub fn range<'k>(&self, range: impl RangeBounds<&'k [u8]>) -> Entries<'_, V> {
        let next = |key: &[u8]| [key, &[0]].concat();
        let end = match range.end_bound() {
            Bound::Included(last) => Some(next(last)),
            Bound::Excluded(end) => Some(end.to_vec()),
            Bound::Unbounded => None,
        };
        match range.start_bound() {
            Bound::Included(first) => Entries::new(self, first, end),
            Bound::Excluded(before) => Entries::new(self, &next(before), end),
            Bound::Unbounded => Entries::new(self, &[], end),
        }
    }

    /// Gives back the memory that is kept for changes.
    pub fn shrink_to_fit(&mut self) {
        self.nodes.compact();
        self.values.shrink_to_fit();
    }

    /// The bytes that it has allocated, without what its values have.
    pub fn memory(&self) -> usize {
        self.nodes.memory()
            + self.values.capacity() * size_of::<Option<V>>()
            + 4 * self.free.capacity()
    }
}

impl<K: AsRef<[u8]>, V> FromIterator<(K, V)> for Radix<V> {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(entries: I) -> Self {
        let mut map = Radix::new();
        entries.into_iter().for_each(|(key, value)| drop(map.insert(key.as_ref(), value)));
        map.shrink_to_fit();
        map
    }
}

impl<V: std::fmt::Debug> std::fmt::Debug for Radix<V> {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter
            .debug_map()
            .entries(self.iter().map(|(key, value)| (key.escape_ascii().to_string(), value)))
            .finish()
    }
}
