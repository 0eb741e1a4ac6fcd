//! What allocations take of a server's memory, which is more than they ask for.

use std::alloc::Layout;

use bitsift_sketch::HeavyKeeper;

const WORD: usize = size_of::<usize>();
const CACHE_LINE: usize = 64;
/// The room in a node of the standard library's B-trees, and how much of it is usually in use.
const NODE_ENTRIES: usize = 11;
const USUAL_NODE_ENTRIES: usize = 7;

/// Rounded up as by jemalloc, the servers' allocator, which has four sizes for each doubling.
pub fn of_bytes(bytes: usize) -> usize {
    bytes.next_multiple_of((bytes.next_power_of_two() / 8).max(WORD))
}

/// A server aligns to words, so a stricter alignment takes a larger block.
pub fn of_layout(layout: Layout) -> usize {
    of_bytes(layout.size() + if layout.align() > WORD { layout.align() } else { 0 })
}

/// Of a sketch's `Buffer`, which is whole and aligned cache lines.
pub fn of_buffer(bytes: usize) -> usize {
    of_bytes(bytes.next_multiple_of(CACHE_LINE) + CACHE_LINE)
}

/// Of the nodes of a `BTreeMap` with keys of type `K`, given its values in order.
///
/// The order of insertion leaves nodes anywhere from half to wholly full, so they are counted: a
/// leaf's values are neighbours in memory, and one value of an inner node parts each two leaves.
pub fn of_tree<'a, K, V: 'a>(values: impl Iterator<Item = &'a V>) -> usize {
    let (mut next, mut stretches) = (std::ptr::null(), 0usize);
    for value in values.map(std::ptr::from_ref) {
        stretches += usize::from(value != next);
        next = value.wrapping_add(1);
    }
    of_nodes(stretches.div_ceil(2), size_of::<K>() + size_of::<V>())
}

fn of_nodes(leaves: usize, entry_bytes: usize) -> usize {
    let (leaf, links) = (2 * WORD + NODE_ENTRIES * entry_bytes, (NODE_ENTRIES + 1) * WORD);
    let inner_nodes = leaves.saturating_sub(1).div_ceil(USUAL_NODE_ENTRIES);
    leaves * of_bytes(leaf) + inner_nodes * of_bytes(leaf + links)
}

/// Of a `HashMap` with so many entries of type `T`.
pub fn of_table<T>(entries: usize) -> usize {
    of_bytes((entries * 8 / 7).next_power_of_two() * (size_of::<T>() + 1))
}

/// Each listed item is both in a hash table and in a B-tree.
pub fn of_top_k(keeper: &HeavyKeeper) -> usize {
    const ENTRY_BYTES: usize = size_of::<(Box<[u8]>, u32)>();
    let ((_, width, depth, _), listed) = (keeper.shape(), keeper.leaders().count());
    of_bytes(8 * width as usize * depth as usize)
        + of_table::<(Box<[u8]>, u32)>(listed)
        + of_nodes(listed.div_ceil(USUAL_NODE_ENTRIES), ENTRY_BYTES)
        + keeper.leaders().map(|(item, _)| 2 * of_bytes(item.len())).sum::<usize>()
}
