//! The step of a join that looks up each streamed row in the held side.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use bitsift_bitmap::kernel;
use bitsift_value::{Cell, Column, DataType, Result};

use super::bands::Bands;
use super::chunk::{CHUNK_ROWS, Chunk};
use super::held::Held;
use super::join_table::{JoinTable, matchable};
use super::pipeline::{Sink, StepState};
use super::subquery::several_rows;
use crate::expr::{Expr, logic};
use crate::key_table::ABSENT;
use crate::plan::JoinKey;
use crate::runtime::{Removed, Runtime};

pub(super) struct Probe {
    /// Of the streamed side.
    pub keys: Vec<Expr>,
    pub table: JoinTable,
    /// If there are no keys, what may narrow a row's partners.
    pub bands: Option<Bands>,
    pub held: Arc<Held>,
    /// What a pair with equal keys must also meet.
    pub residual: Option<Expr>,
    pub doubt: Option<Doubt>,
    pub emit: Emit,
    /// Whether each held row has had a match; empty if nobody asks.
    pub matched: Arc<[AtomicBool]>,
    /// For `EXPLAIN ANALYZE`, where rows without a key are dropped.
    pub removed: Option<Arc<Removed>>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Emit {
    Pairs,
    /// Those, and each streamed row without a match beside NULLs.
    Outer,
    /// The same, but a second match is an error.
    Single,
    Matched,
    Unmatched,
    /// Each streamed row, with whether it has a match.
    Mark,
    Nothing,
}

/// For the mark of `IN`, which is unknown where only a NULL keeps a row from matching.
pub(super) struct Doubt {
    /// How many of the keys are no part of `tested`.
    certain: usize,
    /// By those keys: all held rows, and those with a NULL among the others.
    all: JoinTable,
    with_null: JoinTable,
    tested: Expr,
    /// Whether `tested` is nothing but the other keys.
    are_all_keys: bool,
}

impl Doubt {
    /// For so many held rows, with these `columns` of keys. The first of those are `certain`.
    pub fn new(
        (columns, len): (&[Column], usize),
        certain: &[JoinKey],
        tested: Expr,
        are_all_keys: bool,
        runtime: &Runtime,
    ) -> Result<Doubt> {
        let rows = matchable(columns, len, certain).unwrap_or_else(|| (0..len as u32).collect());
        let (columns, others) = columns.split_at(certain.len());
        let has_null = |&row: &u32| others.iter().any(|column| column.is_null(row as usize));
        let with_null = rows.iter().copied().filter(has_null).collect();
        let table = |rows| JoinTable::new(columns, len, Some(rows), runtime);
        let (with_null, all) = (table(with_null)?, table(rows)?);
        Ok(Doubt { certain: certain.len(), with_null, all, tested, are_all_keys })
    }
}

/// Streamed rows, and for each the held row beside it.
#[derive(Default)]
struct Pairs {
    streamed: Vec<u32>,
    held: Vec<u32>,
}

fn are_all_found(numbers: &[u32]) -> bool {
    kernel::bounds(numbers).is_none_or(|(_, greatest)| greatest != ABSENT)
}

impl Pairs {
    /// Where each key has one row, which is its number.
    fn of_unique(numbers: &[u32]) -> Pairs {
        let (mut streamed, mut held, mut count) =
            (vec![0; numbers.len()], vec![0; numbers.len()], 0);
        for (row, &number) in (0..).zip(numbers) {
            (streamed[count], held[count]) = (row, number);
            count += usize::from(number != ABSENT);
        }
        streamed.truncate(count);
        held.truncate(count);
        Pairs { streamed, held }
    }

    fn push(&mut self, row: u32, partners: &[u32]) {
        self.held.extend_from_slice(partners);
        self.streamed.resize(self.held.len(), row);
    }

    fn take(&self, places: impl Iterator<Item = u32>) -> Pairs {
        let (streamed, held) =
            places.map(|at| (self.streamed[at as usize], self.held[at as usize])).unzip();
        Pairs { streamed, held }
    }
}

impl Probe {
    pub fn run(
        &self,
        chunk: &mut Chunk,
        state: &mut StepState,
        runtime: &Runtime,
        next: &mut Sink,
    ) -> Result<bool> {
        let mut numbers = Vec::with_capacity(chunk.rows);
        for strip in chunk.strips() {
            numbers.extend(self.table.find(
                &chunk.evaluate_all(&self.keys, &strip)?,
                strip.len(),
                &mut state.text_ids[0],
            ));
        }
        if let Some(removed) = &self.removed {
            removed.add_unnamed(chunk.rows, numbers.iter().filter(|&&it| it != ABSENT).count());
        }
        let bands = self.bands.as_ref().map(|it| (&it.rows, it.find(chunk)));
        let partners = |row: u32| match &bands {
            Some((rows, bands)) => &rows[bands[row as usize].clone()],
            None => self.table.rows(&numbers[row as usize]),
        };
        let rows = 0..chunk.rows as u32;
        match (self.emit, &self.residual) {
            (Emit::Pairs | Emit::Outer | Emit::Single, None)
                if self.table.is_unique()
                    && self.matched.is_empty()
                    && (self.emit != Emit::Pairs || are_all_found(&numbers)) =>
            {
                let nobody = (self.held.batch.rows as u32).saturating_sub(1);
                return next(
                    &mut chunk
                        .again()
                        .beside(&self.held, &kernel::map(&numbers, move |row| row.min(nobody))),
                );
            }
            (Emit::Pairs | Emit::Outer | Emit::Single, _) => {
                return self.pairs(chunk, &numbers, partners, runtime, next);
            }
            (Emit::Nothing, None) => {
                // A key's rows are marked together, so the first tells of them all.
                let unmarked = rows
                    .map(partners)
                    .filter(|it| it.first().is_some_and(|&first| !self.is_marked(first)));
                unmarked.for_each(|partners| self.mark(partners));
                return Ok(true);
            }
            (Emit::Nothing, _) => return self.pairs(chunk, &numbers, partners, runtime, next),
            _ => {}
        }
        let condition = match &self.doubt {
            Some(doubt) if !doubt.are_all_keys => Some(self.with_residual(doubt.tested.clone())?),
            _ => self.residual.clone(),
        };
        let found = match &condition {
            Some(condition) => {
                self.have_partner(chunk, rows.clone().collect(), &partners, condition, runtime)?
            }
            None => numbers.iter().map(|&number| number != ABSENT).collect(),
        };
        if self.emit != Emit::Mark {
            let kept: Vec<u32> =
                rows.filter(|&row| found[row as usize] == (self.emit == Emit::Matched)).collect();
            return next(&mut chunk.select(&kept));
        }
        let unknown = self
            .doubt
            .as_ref()
            .map(|doubt| self.are_unknown(doubt, chunk, &found, state, runtime))
            .transpose()?;
        let marks = Column::from_keys(
            DataType::Boolean,
            found.into_iter().map(i64::from).collect(),
            unknown.unwrap_or_default(),
        );
        next(&mut chunk.again().with(&[marks], None))
    }

    fn with_residual(&self, condition: Expr) -> Result<Expr> {
        logic::all(self.residual.iter().cloned().chain([condition]).collect())
    }

    fn is_marked(&self, row: u32) -> bool {
        self.matched[row as usize].load(Ordering::Relaxed)
    }

    fn mark(&self, rows: &[u32]) {
        if !self.matched.is_empty() {
            rows.iter().for_each(|&row| self.matched[row as usize].store(true, Ordering::Relaxed));
        }
    }

    /// The places among `pairs` where `condition` holds.
    fn passing(&self, chunk: &mut Chunk, pairs: &Pairs, condition: &Expr) -> Result<Vec<u32>> {
        chunk.select(&pairs.streamed).beside(&self.held, &pairs.held).passing(condition)
    }

    /// Hands on each row beside each of its matches, given the `numbers` of the rows' keys and their
    /// `partners`.
    fn pairs<'a>(
        &self,
        chunk: &mut Chunk,
        numbers: &[u32],
        partners: impl Fn(u32) -> &'a [u32],
        runtime: &Runtime,
        next: &mut Sink,
    ) -> Result<bool> {
        let (nobody, is_outer) = (
            (self.held.batch.rows as u32).saturating_sub(1),
            matches!(self.emit, Emit::Outer | Emit::Single),
        );
        // The next row, how many of its partners have been paired, and the last row that matched.
        let (mut row, mut done, mut last_matched) = (0, 0, None);
        while row < numbers.len() {
            runtime.check()?;
            let (mut pairs, first) = (Pairs::default(), row as u32);
            if self.table.is_unique() {
                pairs = Pairs::of_unique(numbers);
                row = numbers.len();
            }
            while row < numbers.len() && pairs.held.len() < CHUNK_ROWS {
                let left = &partners(row as u32)[done..];
                let taken = left.len().min(CHUNK_ROWS - pairs.held.len());
                pairs.push(row as u32, &left[..taken]);
                (row, done) = if taken == left.len() { (row + 1, 0) } else { (row, done + taken) };
            }
            if self.emit == Emit::Nothing {
                pairs = pairs.take(
                    (0..pairs.held.len() as u32)
                        .filter(|&at| !self.is_marked(pairs.held[at as usize])),
                );
            }
            if let Some(residual) = &self.residual {
                pairs = pairs.take(self.passing(chunk, &pairs, residual)?.into_iter());
            }
            self.mark(&pairs.held);
            if is_outer {
                let (matches, mut at) = (std::mem::take(&mut pairs), 0);
                for own in first..row as u32 + u32::from(done > 0) {
                    let count = matches.streamed[at..].iter().take_while(|&&it| it == own).count();
                    let had_match = last_matched == Some(own);
                    if self.emit == Emit::Single && count + usize::from(had_match) > 1 {
                        return Err(several_rows());
                    } else if count > 0 {
                        pairs.push(own, &matches.held[at..at + count]);
                        (at, last_matched) = (at + count, Some(own));
                    } else if !had_match && own < row as u32 {
                        pairs.push(own, &[nobody]);
                    }
                }
            }
            if self.emit != Emit::Nothing
                && !next(&mut chunk.select(&pairs.streamed).beside(&self.held, &pairs.held))?
            {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// For each row of the chunk, whether it is one of `open` and meets `condition` with one of its
    /// `partners`. Each round tries twice as many, and a row stops at its first.
    fn have_partner<'a>(
        &self,
        chunk: &mut Chunk,
        mut open: Vec<u32>,
        partners: &dyn Fn(u32) -> &'a [u32],
        condition: &Expr,
        runtime: &Runtime,
    ) -> Result<Vec<bool>> {
        let (mut found, mut tried, mut step) = (vec![false; chunk.rows], 0, 1);
        loop {
            open.retain(|&row| !found[row as usize] && partners(row).len() > tried);
            if open.is_empty() {
                return Ok(found);
            }
            for rows in open.chunks(CHUNK_ROWS / step) {
                runtime.check()?;
                let mut pairs = Pairs::default();
                for (&row, left) in rows.iter().map(|row| (row, &partners(*row)[tried..])) {
                    pairs.push(row, &left[..left.len().min(step)]);
                }
                for at in self.passing(chunk, &pairs, condition)? {
                    found[pairs.streamed[at as usize] as usize] = true;
                }
            }
            (tried, step) = (tried + step, (2 * step).min(CHUNK_ROWS));
        }
    }

    fn are_unknown(
        &self,
        doubt: &Doubt,
        chunk: &mut Chunk,
        found: &[bool],
        state: &mut StepState,
        runtime: &Runtime,
    ) -> Result<Vec<bool>> {
        let rows: Vec<u32> = (0..chunk.rows as u32).collect();
        let keys = chunk.evaluate_all(&self.keys, &rows)?;
        let (certain, tested) = keys.split_at(doubt.certain);
        let in_all = doubt.all.find(certain, rows.len(), &mut state.text_ids[1]);
        let in_nulls = doubt.with_null.find(certain, rows.len(), &mut state.text_ids[2]);
        let partners = |row: u32| match doubt.are_all_keys
            && tested.iter().all(|it| it.cell(row as usize) != Cell::Null)
        {
            true => doubt.with_null.rows(&in_nulls[row as usize]),
            false => doubt.all.rows(&in_all[row as usize]),
        };
        let open = rows.into_iter().filter(|&row| !found[row as usize]).collect();
        self.have_partner(
            chunk,
            open,
            &partners,
            &self.with_residual(logic::is_null(doubt.tested.clone())?)?,
            runtime,
        )
    }
}
