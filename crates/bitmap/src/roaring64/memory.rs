//! What a set has on the heap.

use std::alloc::Layout;
use std::collections::BTreeMap;
use std::iter::repeat_n;

use super::Roaring64;

/// The room in a node of the standard library's B-trees, and how much of it is usually in use.
const NODE_ENTRIES: usize = 11;
const USUAL_NODE_ENTRIES: usize = 7;

impl Roaring64 {
    /// Each block that it has on the heap, with its spare capacity, for counting memory. The number
    /// of inner nodes in its B-trees, which are a small part, is an estimate.
    ///
    /// ```
    /// let ids: bitsift_bitmap::Roaring64 = (0..100_000).map(|n| n << 40).collect();
    /// assert!(ids.allocations().map(|block| block.size()).sum::<usize>() < 9 * 100_000);
    /// ```
    pub fn allocations(&self) -> impl Iterator<Item = Layout> {
        let leaves = &self.loose.leaves;
        (nodes(leaves).chain(nodes(&self.buckets)))
            .chain(leaves.values().filter_map(|leaf| Layout::array::<u64>(leaf.capacity()).ok()))
            .chain(self.buckets.values().flat_map(|bucket| bucket.allocations()))
    }
}

/// The order of insertion leaves nodes anywhere from half to wholly full, so they are counted: a
/// leaf's values are neighbours in memory, and one value of an inner node parts each two leaves.
fn nodes<K, V>(tree: &BTreeMap<K, V>) -> impl Iterator<Item = Layout> {
    let (mut next, mut stretches) = (std::ptr::null(), 0usize);
    for value in tree.values().map(std::ptr::from_ref) {
        stretches += usize::from(value != next);
        next = value.wrapping_add(1);
    }
    type Leaf<K, V> = ([usize; 2], [K; NODE_ENTRIES], [V; NODE_ENTRIES]);
    type Inner<K, V> = (Leaf<K, V>, [usize; NODE_ENTRIES + 1]);
    let leaves = stretches.div_ceil(2);
    let inner = leaves.saturating_sub(1).div_ceil(USUAL_NODE_ENTRIES);
    repeat_n(Layout::new::<Leaf<K, V>>(), leaves)
        .chain(repeat_n(Layout::new::<Inner<K, V>>(), inner))
}
