//! Rows in file order, filtered only as far ahead as they are asked for.

use std::collections::VecDeque;
use std::sync::Arc;

use bitsift_value::{Batch, Result};

use super::Listing;
use super::fetch::{Fetcher, Picked, batch_rows};
use super::scan::Scan;
use crate::expr::Expr;
use crate::runtime::Stage;
use crate::runtime::parallel;

const BATCH_BYTES: u64 = 8 << 20;
/// The most blocks filtered in one go, which bounds the rows that wait to be fetched.
const LARGEST_WAVE: usize = 256;

struct Stream {
    scan: Arc<Scan>,
    outputs: Vec<Expr>,
    batch_rows: usize,
    fetcher: Fetcher,
    fetched: std::vec::IntoIter<Batch>,
    /// The first batch is fetched alone, so that it comes soon.
    batches_at_once: usize,
    next_task: usize,
    wave: usize,
    to_skip: u64,
    /// How many more rows the limit allows into `waiting`.
    to_take: u64,
    waiting: VecDeque<Picked>,
    waiting_rows: usize,
}

pub(super) fn run(
    scan: Arc<Scan>,
    listing: &Listing,
) -> Result<impl Iterator<Item = Result<Batch>> + use<>> {
    let mut stream = Stream {
        batch_rows: batch_rows(&scan, &listing.outputs, BATCH_BYTES)?,
        outputs: listing.outputs.clone(),
        fetcher: Fetcher::new(listing.outputs.len()),
        fetched: Default::default(),
        batches_at_once: 1,
        scan,
        next_task: 0,
        wave: if listing.limit.is_some() { 1 } else { 16 },
        to_skip: listing.offset,
        to_take: listing.limit.unwrap_or(u64::MAX),
        waiting: VecDeque::new(),
        waiting_rows: 0,
    };
    Ok(std::iter::from_fn(move || stream.next_batch().transpose()))
}

impl Stream {
    fn next_batch(&mut self) -> Result<Option<Batch>> {
        if self.fetched.as_slice().is_empty() {
            let picked = (0..self.batches_at_once).map_while(|_| self.pick().transpose());
            let picked = picked.collect::<Result<Vec<_>>>()?;
            if !picked.is_empty() {
                self.scan.runtime.check()?;
                self.fetched = self.fetcher.fetch(&self.scan, &self.outputs, &picked)?.into_iter();
            }
            if self.waiting_rows > 0 || self.can_filter() {
                self.fit_budget();
            }
        }
        Ok(self.fetched.next())
    }

    fn can_filter(&self) -> bool {
        self.to_take > 0 && self.next_task < self.scan.tasks.len()
    }

    /// Gives each thread a batch, as far as there is room.
    fn fit_budget(&mut self) {
        let (budget, threads) = (&self.scan.runtime.budget, rayon::current_num_threads() as u64);
        self.batches_at_once =
            (budget.batch_bytes(threads * BATCH_BYTES) / BATCH_BYTES).max(1) as usize;
    }

    /// The rows of the next batch: whole blocks, or else a part of one, so that few need joining.
    fn pick(&mut self) -> Result<Option<Vec<Picked>>> {
        while self.waiting_rows < self.batch_rows && self.can_filter() {
            self.filter_wave()?;
        }
        let (mut picked, mut room) = (Vec::new(), self.batch_rows);
        while let Some(whole) = self.waiting.pop_front_if(|(_, members)| members.len() <= room) {
            room -= whole.1.len();
            picked.push(whole);
        }
        if let Some((task, members)) = self.waiting.front_mut().filter(|_| picked.is_empty()) {
            let rows = members.len().div_ceil(members.len().div_ceil(room));
            picked.push((*task, members.drain(..rows).collect()));
            room -= rows;
        }
        self.waiting_rows -= self.batch_rows - room;
        Ok((!picked.is_empty()).then_some(picked))
    }

    fn filter_wave(&mut self) -> Result<()> {
        let tasks = &self.scan.tasks[self.next_task..];
        let tasks = &tasks[..self.wave.min(tasks.len())];
        let found = parallel::map(tasks.len(), |at| {
            let mut members = Vec::new();
            self.scan.visit(tasks[at], Stage::List, |selection, _| {
                selection.rows().members(&mut members);
                Ok(())
            })?;
            Ok(members)
        })?;
        for (&task, mut members) in tasks.iter().zip(found) {
            self.to_skip -=
                members.drain(..self.to_skip.min(members.len() as u64) as usize).len() as u64;
            members.truncate(self.to_take.min(members.len() as u64) as usize);
            self.to_take -= members.len() as u64;
            self.waiting_rows += members.len();
            self.waiting.extend((!members.is_empty()).then_some((task, members)));
        }
        self.next_task += tasks.len();
        if self.waiting_rows < self.batch_rows && self.to_skip == 0 {
            self.wave = LARGEST_WAVE.min(4 * self.wave);
        }
        Ok(())
    }
}
