//! `window_funnel`: how many steps, from the first, a group's rows take in order and in time.

use bitsift_value::{Cell, Column};

/// A row that meets at least one condition.
#[derive(Clone, Copy, Default)]
#[repr(C, packed(8))]
struct Event {
    time: i128,
    group: u32,
    /// A bit for each condition that it meets.
    steps: u32,
}

#[derive(Clone)]
pub(crate) struct Funnel {
    window: i128,
    groups: usize,
    events: Vec<Event>,
}

impl Funnel {
    pub const MOST_STEPS: usize = u32::BITS as usize;

    pub fn new(window: i128) -> Funnel {
        Funnel { window, groups: 0, events: Vec::new() }
    }

    pub fn grow(&mut self, groups: usize) {
        self.groups = groups;
    }

    /// `steps` has a bit for each condition that a row meets.
    pub fn add(&mut self, times: &Column, steps: &Column, groups: &[u32]) {
        let (steps, mut length) = (steps.narrow().unwrap_or_default(), self.events.len());
        self.events.resize(length + groups.len(), Event::default());
        let mut add = |time: i128, steps: i64, group: u32| {
            self.events[length] = Event { time, group, steps: steps as u32 };
            length += usize::from(steps != 0);
        };
        let rows = steps.iter().zip(groups);
        match times.narrow().filter(|_| !times.has_nulls()) {
            Some(times) => times
                .iter()
                .zip(rows)
                .for_each(|(&time, (&steps, &it))| add(time.into(), steps, it)),
            None => times.cells().zip(rows).for_each(|(time, (&steps, &group))| {
                add(time.key(), if time == Cell::Null { 0 } else { steps }, group)
            }),
        }
        self.events.truncate(length);
    }

    pub fn absorb(&mut self, other: Funnel, groups: &[u32]) {
        let moved = |event: &Event| Event { group: groups[event.group as usize], ..*event };
        self.events.extend(other.events.iter().map(moved));
    }

    /// The steps that each of `groups` takes.
    pub fn levels(&self, groups: &[u32]) -> Vec<i64> {
        let mut starts = vec![0; self.groups + 1];
        self.events.iter().for_each(|event| starts[event.group as usize] += 1);
        (1..starts.len()).for_each(|at| starts[at] += starts[at - 1]);
        let mut sorted = vec![Event::default(); self.events.len()];
        for event in self.events.iter().rev() {
            starts[event.group as usize] -= 1;
            sorted[starts[event.group as usize]] = *event;
        }
        let mut progress = FunnelProgress::default();
        let level = |&group: &u32| {
            let own = &mut sorted[starts[group as usize]..starts[group as usize + 1]];
            own.sort_unstable_by_key(|event| event.time);
            progress.level = 0;
            for alike in own.chunk_by(|a, b| ({ a.time }) == { b.time }) {
                let steps = alike.iter().fold(0, |all, it| all | it.steps);
                progress.meet(alike[0].time, steps, self.window);
            }
            progress.level.into()
        };
        groups.iter().map(level).collect()
    }

    pub fn memory(&self) -> usize {
        // They are copied to be sorted.
        2 * size_of_val(&self.events[..])
    }
}

/// How far one group has come.
#[derive(Default)]
pub(crate) struct FunnelProgress {
    pub level: u32,
    /// For each step that is reached, the latest start of a chain that reaches it. That chain has the most
    /// time left.
    began: [i128; Funnel::MOST_STEPS],
}

impl FunnelProgress {
    /// Takes all the `steps` that are met at the next `time`, in their order.
    #[inline]
    pub fn meet(&mut self, time: i128, mut steps: u32, window: i128) {
        while steps != 0 {
            let step = steps.trailing_zeros();
            steps &= steps - 1;
            let start = step.checked_sub(1).map_or(time, |before| self.began[before as usize]);
            if step <= self.level && time <= start.saturating_add(window) {
                self.began[step as usize] = start;
                self.level = self.level.max(step + 1);
            }
        }
    }
}
