//! Operations whose result is runs. An array takes part as runs of one member.

use std::cell::RefCell;
use std::ops::Range;

use super::overlap::for_each_overlap;
use super::{Container, Run, Runs};
use crate::kernel::{Operation, Packed};

pub trait Interval: Copy {
    fn bounds(self) -> Range<u32>;
}

impl Interval for Run {
    #[inline(always)]
    fn bounds(self) -> Range<u32> {
        self.range()
    }
}

impl Interval for Packed {
    #[inline(always)]
    fn bounds(self) -> Range<u32> {
        let member = u32::from(u16::from_le_bytes(self));
        member..member + 1
    }
}

/// Runs as they are found.
struct Found<'a> {
    runs: &'a mut [Run],
    count: usize,
}

impl Found<'_> {
    /// Adds the run if `keep`, without a branch.
    #[inline(always)]
    fn add_if(&mut self, keep: bool, start: u32, end: u32) {
        self.runs[self.count] = Run::between(start, end);
        self.count += usize::from(keep);
    }
}

/// The container of the at most `most` runs that `find` adds.
#[inline(always)]
fn collect(most: usize, find: impl FnOnce(&mut Found)) -> Container {
    thread_local! {
        static BUFFER: RefCell<Vec<Run>> = const { RefCell::new(Vec::new()) };
    }
    BUFFER.with_borrow_mut(|buffer| {
        buffer.resize(buffer.len().max(most + 1), Run { first: 0, more: 0 });
        let mut found = Found { runs: buffer, count: 0 };
        find(&mut found);
        Container::of_runs(&found.runs[..found.count])
    })
}

pub fn intersection(left: &[Run], right: &[Run]) -> Container {
    let most = left.len() + right.len();
    collect(most, |found| {
        // Only damaged runs overlap more often.
        for_each_overlap(left, right, |start, end| found.add_if(found.count < most, start, end));
    })
}

pub fn difference(left: &[Run], right: &[impl Interval]) -> Container {
    collect(left.len() + right.len(), |found| {
        let mut holes = right.iter().map(|hole| hole.bounds());
        let mut next = || holes.next().unwrap_or(u32::MAX..u32::MAX);
        let mut hole = next();
        for Range { mut start, end } in left.iter().map(|run| run.range()) {
            while hole.end <= end {
                found.add_if(start < hole.start, start, hole.start);
                (start, hole) = (start.max(hole.end), next());
            }
            found.add_if(start < end.min(hole.start), start, end.min(hole.start));
        }
    })
}

/// The union or the symmetric difference, as `O` is.
pub fn merge<O: Operation>(left: &[Run], right: &[impl Interval]) -> Container {
    collect(left.len() + right.len(), |found| {
        // The run that may still grow. It starts out empty.
        let (mut start, mut end) = (0, 0);
        let mut add = |next: Range<u32>| {
            if next.start > end {
                found.add_if(start < end, start, end);
                (start, end) = (next.start, next.end);
            } else if O::KEEPS_BOTH || next.start == end {
                end = end.max(next.end);
            } else {
                found.add_if(start < next.start, start, next.start);
                (start, end) = (end.min(next.end), end.max(next.end));
            }
        };
        let mut right = right.iter().map(|other| other.bounds()).peekable();
        for run in left.iter().map(|run| run.range()) {
            while let Some(other) = right.next_if(|other| other.start < run.start) {
                add(other);
            }
            add(run);
        }
        right.for_each(add);
        found.add_if(start < end, start, end);
    })
}

/// Adds `member`, and says whether it was absent.
pub fn insert(runs: &mut Runs, member: u16) -> bool {
    let (at, member) = (runs.partition_point(|run| run.first <= member), u32::from(member));
    let before =
        at.checked_sub(1).map(|before| runs[before].range()).filter(|before| before.end >= member);
    let after = runs.get(at).map(|after| after.range()).filter(|after| after.start == member + 1);
    match (before, after) {
        (Some(before), _) if before.end > member => return false,
        (Some(before), Some(after)) => {
            runs[at - 1] = Run::between(before.start, after.end);
            runs.remove(at);
        }
        (Some(before), None) => runs[at - 1] = Run::between(before.start, member + 1),
        (None, Some(after)) => runs[at] = Run::between(member, after.end),
        (None, None) => runs.insert(at, Run::between(member, member + 1)),
    }
    true
}

/// Takes `member` out, and says whether it was there.
pub fn remove(runs: &mut Runs, member: u16) -> bool {
    let (started, member) = (runs.partition_point(|run| run.first <= member), u32::from(member));
    let Some(at) = started.checked_sub(1).filter(|&at| runs[at].range().contains(&member)) else {
        return false;
    };
    let Range { start, end } = runs[at].range();
    match (start < member, member + 1 < end) {
        (true, true) => {
            runs[at] = Run::between(start, member);
            runs.insert(at + 1, Run::between(member + 1, end));
        }
        (true, false) => runs[at] = Run::between(start, member),
        (false, true) => runs[at] = Run::between(member + 1, end),
        (false, false) => _ = runs.remove(at),
    }
    true
}
