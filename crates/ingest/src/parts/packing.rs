//! How much each task takes.

use std::ops::Range;

use crate::share::Stretch;

/// The bounds of a stretch's bytes, if the user sets none. Runs of stretches are written together.
const STRETCH_BYTES: Range<u64> = 4 << 20..32 << 20;
const LEAST_BLOCK: u64 = 1 << 10;
/// By default a task writes no more, however few rows that is.
const TASK_BYTES: u64 = 1 << 30;
/// Fewer rows, a block's, are not worth a segment just to keep a worker busy.
const LEAST_ROWS: u64 = 1 << 16;
/// So many surveys for each worker even out their times.
const SURVEYS_A_WORKER: u64 = 4;
const MOST_SURVEYED_FILES: usize = 256;

/// How the work is divided.
#[derive(Clone, Copy, Debug)]
pub struct Sharing {
    /// How many tasks can run at once.
    pub workers: usize,
    /// About the most bytes of input for one task; by default what fills a segment.
    pub block_bytes: Option<u64>,
    /// The rows of a full segment.
    pub segment_rows: usize,
}

/// The least that a task writes: a file, or a stretch of one.
pub(super) struct Unit {
    pub file: usize,
    pub stretch: Option<Stretch>,
    pub rows: u64,
    pub bytes: u64,
}

impl Sharing {
    fn workers(&self) -> u64 {
        self.workers.max(1) as u64
    }

    /// The bytes of a stretch, where all files have `total`.
    pub(super) fn step(&self, total: u64) -> u64 {
        let even = total / SURVEYS_A_WORKER / self.workers();
        let own = even.clamp(STRETCH_BYTES.start, STRETCH_BYTES.end);
        self.block_bytes.map_or(own, |it| it.clamp(LEAST_BLOCK, STRETCH_BYTES.end))
    }

    /// How many of so many `files` one task surveys at most.
    pub(super) fn files_at_once(&self, files: usize) -> usize {
        (files / (SURVEYS_A_WORKER * self.workers()) as usize).clamp(1, MOST_SURVEYED_FILES)
    }

    /// Runs of a Parquet file's row `groups`, given the rows and bytes of each.
    pub(super) fn row_group_units(
        &self,
        file: usize,
        groups: &[(u64, u64)],
        step: u64,
    ) -> Vec<Unit> {
        let (mut units, mut first, mut before, mut rows, mut bytes) = (Vec::new(), 0, 0, 0, 0);
        for (end, group) in (1..).zip(groups) {
            (rows, bytes) = (group.0.saturating_add(rows), group.1.saturating_add(bytes));
            let is_last = end == groups.len() as u64;
            if is_last || bytes >= step || rows >= LEAST_ROWS {
                let stretch = Some(Stretch { range: first..end, before, is_last });
                units.push(Unit { file, stretch, rows, bytes });
                (first, before, rows, bytes) = (end, rows.saturating_add(before), 0, 0);
            }
        }
        units
    }

    /// Deals `units` in order to tasks of even size, each of at most about a segment.
    pub(super) fn pack(&self, units: Vec<Unit>) -> Vec<Vec<Unit>> {
        // Tasks end only between units, and a few rows too many would be a segment of their own.
        let full_rows = (self.segment_rows as f64 * 7.0 / 8.0).max(1.0);
        let full_bytes = self.block_bytes.map_or(TASK_BYTES, |it| it.max(LEAST_BLOCK)) as f64;
        let weight = |it: &Unit| (it.rows as f64 / full_rows).max(it.bytes as f64 / full_bytes);
        let worth = |it: &Unit| {
            (it.rows as f64 / LEAST_ROWS as f64).max(it.bytes as f64 / STRETCH_BYTES.start as f64)
        };
        let total: f64 = units.iter().map(weight).sum();
        let needed = (total.ceil() as u64).max(1);
        // In the last round of tasks no worker is idle.
        let busy = needed.next_multiple_of(self.workers());
        let count = busy.min(units.iter().map(worth).sum::<f64>() as u64).max(needed);
        let (mut tasks, mut done, mut last) = (Vec::<Vec<Unit>>::new(), 0.0, None);
        for unit in units {
            let middle = (done + weight(&unit) / 2.0) / total;
            let number = ((middle * count as f64) as u64).min(count - 1);
            done += weight(&unit);
            match tasks.last_mut().filter(|_| last == Some(number)) {
                Some(task) => add(task, unit),
                None => tasks.push(vec![unit]),
            }
            last = Some(number);
        }
        for unit in tasks.iter_mut().flatten() {
            unit.stretch.take_if(|it| it.range.start == 0 && it.is_last);
        }
        tasks
    }
}

/// Stretches that follow one another become one.
fn add(task: &mut Vec<Unit>, unit: Unit) {
    let earlier = task.last_mut().filter(|it| it.file == unit.file);
    match earlier.and_then(|it| it.stretch.as_mut()).zip(unit.stretch.as_ref()) {
        Some((own, later)) => (own.range.end, own.is_last) = (later.range.end, later.is_last),
        None => task.push(unit),
    }
}
