use bytemuck::{Pod, Zeroable};

/// Consecutive members, stored as in Roaring's portable format and at any alignment.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(C, packed)]
pub struct Run {
    /// The first member.
    pub first: u16,
    /// How many members follow it.
    pub more: u16,
}

impl Run {
    /// The members from `start` up to `end`, which is beyond it.
    #[inline]
    pub(crate) fn between(start: u32, end: u32) -> Run {
        Run { first: start as u16, more: end.wrapping_sub(start).wrapping_sub(1) as u16 }
    }

    /// The members.
    #[inline]
    pub fn range(self) -> std::ops::Range<u32> {
        self.first.into()..u32::from(self.first) + u32::from(self.more) + 1
    }
}
