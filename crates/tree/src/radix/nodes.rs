//! The nodes of a radix tree, end to end in one vector, so that a lookup reads one or two cache
//! lines for each, and dropping the tree walks nothing.
//!
//! A node is the length of its label, the place of its value, perhaps a mark, and last its label:
//! the bytes that all its keys have after its own first one. Before the label, a node that is no
//! leaf has the count of its children and its room for them, their first bytes in order, and their
//! numbers. Past 32 children it has a number for each byte instead.

use bitsift_bitmap::kernel;

/// A node's offset in units of four bytes, which is even, plus 1 for a leaf. 0 is no node, since
/// the root's number is kept there.
pub(crate) type Node = u32;
/// The offset of the four bytes that hold a node's number.
pub(crate) type Link = usize;

pub(crate) const ROOT: Link = 0;
pub(crate) const NO_VALUE: u32 = u32::MAX;
const MOST_LISTED: usize = 32;
const DIRECT: usize = 256;
/// Every node starts at a multiple of this.
const ALIGNMENT: usize = 8;

/// Known before the node is loaded, so the CPU can go on to the next lookup while it waits for it.
#[inline(always)]
pub(crate) fn is_leaf(node: Node) -> bool {
    node & 1 != 0
}

#[inline(always)]
fn start_of(node: Node) -> usize {
    4 * (node & !1) as usize
}

#[derive(Clone, Debug)]
pub(crate) struct Nodes {
    bytes: Vec<u8>,
    /// What leaves have too: 8, or 16 if nodes have a mark.
    header: usize,
    /// The bytes of nodes that are no longer linked.
    garbage: usize,
}

/// Where the parts of one node are.
#[derive(Clone, Copy)]
pub(crate) struct Parts {
    pub value: u32,
    pub count: usize,
    room: usize,
    start: usize,
    firsts: usize,
    links: usize,
    label_length: usize,
}

impl Nodes {
    pub fn new(has_marks: bool) -> Nodes {
        let mut nodes =
            Nodes { bytes: vec![0; ALIGNMENT], header: if has_marks { 16 } else { 8 }, garbage: 0 };
        let root = nodes.add(&[], NO_VALUE, &[]);
        nodes.set(ROOT, root);
        nodes
    }

    #[inline(always)]
    pub fn get(&self, link: Link) -> Node {
        u32::from_le_bytes(self.read(link))
    }

    #[inline(always)]
    fn read<const N: usize>(&self, at: usize) -> [u8; N] {
        *self.bytes[at..at + N].as_array().expect("the range has N bytes")
    }

    pub fn set(&mut self, link: Link, node: Node) {
        self.bytes[link..link + 4].copy_from_slice(&node.to_le_bytes());
    }

    #[inline(always)]
    pub fn parts(&self, node: Node) -> Parts {
        let start = start_of(node);
        let [a, b, c, d, e, f, g, h] = self.read(start);
        let ([i, j, k, l], firsts) = if is_leaf(node) {
            ([0; 4], start + self.header)
        } else {
            (self.read(start + self.header), start + self.header + 4)
        };
        let room = usize::from(u16::from_le_bytes([k, l]));
        Parts {
            label_length: u32::from_le_bytes([a, b, c, d]) as usize,
            value: u32::from_le_bytes([e, f, g, h]),
            count: u16::from_le_bytes([i, j]).into(),
            room,
            start,
            firsts,
            links: firsts + room % DIRECT,
        }
    }

    /// Starts loading the node's second cache line, which would else wait for its first.
    #[inline(always)]
    pub fn prefetch(&self, node: Node) {
        kernel::prefetch(&self.bytes[..], start_of(node) + 56);
    }

    #[inline(always)]
    pub fn label(&self, parts: Parts) -> &[u8] {
        &self.bytes[parts.links + 4 * parts.room..][..parts.label_length]
    }

    /// The link to the child that starts with `byte`.
    #[inline(always)]
    pub fn link(&self, parts: Parts, byte: u8) -> Option<Link> {
        const ONES: u64 = u64::MAX / 255;
        if parts.room == DIRECT {
            return Some(parts.links + 4 * usize::from(byte)).filter(|&link| self.get(link) != 0);
        }
        let mut start = 0;
        while start < parts.count {
            // Eight at once. Those past the count are other bytes of this node.
            let differences =
                u64::from_le_bytes(self.read(parts.firsts + start)) ^ (ONES * u64::from(byte));
            let equal = differences.wrapping_sub(ONES) & !differences & ONES << 7;
            if equal != 0 {
                let at = start + equal.trailing_zeros() as usize / 8;
                return (at < parts.count).then_some(parts.links + 4 * at);
            }
            start += 8;
        }
        None
    }

    /// Each child's first byte and number, in order.
    #[inline]
    pub fn children(&self, parts: Parts) -> impl DoubleEndedIterator<Item = (u8, Node)> {
        const EVERY_BYTE: [u8; DIRECT] = {
            let (mut bytes, mut byte) = ([0; DIRECT], 0);
            while byte < DIRECT {
                bytes[byte] = byte as u8;
                byte += 1;
            }
            bytes
        };
        let firsts = if parts.room == DIRECT {
            &EVERY_BYTE
        } else {
            &self.bytes[parts.firsts..][..parts.count]
        };
        let links = self.bytes[parts.links..][..4 * firsts.len()].as_chunks().0;
        firsts
            .iter()
            .zip(links)
            .map(|(&first, &link)| (first, u32::from_le_bytes(link)))
            .filter(|&(_, node)| node != 0)
    }

    pub fn set_value(&mut self, node: Node, value: u32) {
        self.set(start_of(node) + 4, value);
    }

    /// A number that the tree's user keeps with each node.
    #[inline]
    pub fn mark(&self, node: Node) -> u64 {
        u64::from_le_bytes(self.read(start_of(node) + 8))
    }

    pub fn set_mark(&mut self, node: Node, mark: u64) {
        self.bytes[start_of(node) + 8..][..8].copy_from_slice(&mark.to_le_bytes());
    }

    /// `children` are in order.
    pub fn add(&mut self, label: &[u8], value: u32, children: &[(u8, Node)]) -> Node {
        let start = self.bytes.len();
        let node = Node::try_from(start / 4).expect("a radix tree has at most 16 GiB of nodes")
            | Node::from(children.is_empty());
        let length = u32::try_from(label.len()).expect("a key has at most 4 GiB");
        let room = match children.len() {
            1 | 2 => 2,
            count @ ..=MOST_LISTED => count.next_multiple_of(4),
            _ => DIRECT,
        };
        let for_children = if room == 0 { 0 } else { 4 + room % DIRECT + 4 * room };
        let label_start = start + self.header + for_children;
        let end = (label_start + label.len()).next_multiple_of(ALIGNMENT);
        kernel::resize_in_huge_pages(&mut self.bytes, end, 0);
        self.set(start, length);
        self.set_value(node, value);
        self.bytes[label_start..][..label.len()].copy_from_slice(label);
        if room > 0 {
            self.set(start + self.header, (room as u32) << 16);
            self.fill(self.parts(node), children);
        }
        node
    }

    fn set_count(&mut self, parts: Parts, count: usize) {
        self.bytes[parts.start + self.header..][..2].copy_from_slice(&(count as u16).to_le_bytes());
    }

    fn fill(&mut self, parts: Parts, children: &[(u8, Node)]) {
        self.set_count(parts, children.len());
        self.bytes[parts.firsts..parts.links + 4 * parts.room].fill(0);
        for (at, &(first, child)) in children.iter().enumerate() {
            if parts.room == DIRECT {
                self.set(parts.links + 4 * usize::from(first), child);
            } else {
                self.bytes[parts.firsts + at] = first;
                self.set(parts.links + 4 * at, child);
            }
        }
    }

    /// Gives the node at `link` a `child` that starts with `first`, or takes that one away.
    pub fn set_child(&mut self, link: Link, first: u8, child: Option<Node>) {
        let parts = self.parts(self.get(link));
        let count = if child.is_some() { parts.count + 1 } else { parts.count - 1 };
        if parts.room == DIRECT && count > MOST_LISTED / 2 {
            self.set_count(parts, count);
            return self.set(parts.links + 4 * usize::from(first), child.unwrap_or(0));
        }
        let (mut children, mut filled) = ([(0, 0); MOST_LISTED + 1], 0);
        let before =
            self.children(parts).filter(|it| it.0 < first).chain(child.map(|child| (first, child)));
        for child in before.chain(self.children(parts).filter(|it| it.0 > first)) {
            (children[filled], filled) = (child, filled + 1);
        }
        if parts.room / 4 < count && count <= parts.room {
            return self.fill(parts, &children[..count]);
        }
        let label = self.label(parts).to_vec();
        let node = self.add(&label, parts.value, &children[..count]);
        self.discard(parts);
        self.set(link, node);
    }

    /// A node like this one with another `label`. This one is discarded.
    pub fn relabel(&mut self, parts: Parts, label: &[u8]) -> Node {
        let node = self.add(label, parts.value, &self.children(parts).collect::<Vec<_>>());
        self.bytes.copy_within(parts.start + 8..parts.start + self.header, start_of(node) + 8);
        self.discard(parts);
        node
    }

    pub fn discard(&mut self, parts: Parts) {
        self.garbage += parts.size();
    }

    /// Once an eighth of the bytes are garbage, copies the rest, each node before its children. Inserts
    /// leave garbage too, so a growing tree keeps most nodes near their parents, where lookups want them.
    pub fn collect(&mut self) {
        if 8 * self.garbage > self.bytes.len() + 1024 {
            self.compact();
        }
    }

    pub fn compact(&mut self) {
        let mut copy = Nodes {
            bytes: kernel::vec_in_huge_pages(self.bytes.len() - self.garbage),
            header: self.header,
            garbage: 0,
        };
        copy.bytes.extend(self.read::<ALIGNMENT>(ROOT));
        let mut pending = vec![ROOT];
        while let Some(link) = pending.pop() {
            let (parts, start) = (self.parts(copy.get(link)), copy.bytes.len());
            copy.bytes.extend_from_slice(&self.bytes[parts.start..][..parts.size()]);
            copy.set(link, (start / 4) as Node | Node::from(parts.room == 0));
            let links = (0..parts.room).rev().map(|at| start + parts.links - parts.start + 4 * at);
            pending.extend(links.filter(|&link| copy.get(link) != 0));
        }
        *self = copy;
    }

    pub fn memory(&self) -> usize {
        self.bytes.capacity()
    }
}

impl Parts {
    fn size(self) -> usize {
        (self.links + 4 * self.room + self.label_length - self.start).next_multiple_of(ALIGNMENT)
    }
}
