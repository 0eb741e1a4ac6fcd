//! The sorted rows of a long partition, which are numbered from 0 and read a page at a time.

use std::borrow::Cow;
use std::ops::Range;

use bitsift_value::{Batch, Cell, Column, Datum, Result};

use super::Spool;
use crate::exec::window_aggregate::values;
use crate::exec::window_frames::mark_changes;
use crate::expr::Expr;
use crate::plan::SortKey;

pub(super) struct Pages {
    pub spool: Spool,
    /// The number of each page's first row, and last the number of rows.
    pub starts: Vec<u64>,
    /// The keys of the window's order, which are the first columns.
    pub order: Vec<SortKey>,
}

/// What gives each row a *level*: a number that never falls from row to row.
#[derive(Clone, PartialEq)]
pub(super) enum Scale {
    /// The runs of peers before its own.
    Runs,
    /// The rows before it in which a value is not NULL.
    Present(Expr),
    /// A value that follows the window's one key.
    Key(Expr),
}

/// A scale, with enough of its levels to find the page of any.
pub(super) struct Ladder {
    pub scale: Scale,
    /// For each page, what is added to the levels that it has on its own.
    bases: Vec<i128>,
    /// For each page, the level of its last row.
    lasts: Vec<i128>,
    /// The level after the last row, unless the scale is a key.
    total: i128,
}

/// What a page on its own tells of a scale.
pub(super) struct Rung {
    last: i128,
    /// The level after that.
    next: i128,
    /// The keys of its first and last rows, if the scale is of runs.
    ends: Option<[Vec<Datum>; 2]>,
}

impl Pages {
    pub fn new(spool: Spool, order: Vec<SortKey>) -> Pages {
        let mut starts = vec![0];
        spool
            .pages
            .iter()
            .for_each(|it| starts.push(starts[starts.len() - 1] + u64::from(it.rows)));
        Pages { spool, starts, order }
    }

    pub fn rows(&self) -> u64 {
        self.starts[self.spool.pages.len()]
    }

    /// The page that has `row`; after the last row, the number of pages.
    pub fn page_of(&self, row: u64) -> usize {
        self.starts.partition_point(|&start| start <= row) - 1
    }

    /// The levels of `keys` on a [`Scale::Key`].
    pub fn key_levels(&self, keys: &Column) -> Vec<i128> {
        let SortKey { descending, nulls_first, .. } = self.order[0];
        let level = |cell: Cell| match cell.canonical(keys.data_type) {
            Cell::Null if nulls_first => i128::MIN,
            Cell::Null => i128::MAX - 1,
            cell if descending => !cell.key(),
            cell => cell.key(),
        };
        keys.cells().map(level).collect()
    }

    /// The level of each row of a `page` on its own, and then the level after those.
    fn levels(&self, scale: &Scale, page: &Batch) -> Result<Vec<i128>> {
        let rises: Vec<bool> = match scale {
            Scale::Key(key) => return Ok([self.key_levels(&values(key, page)?), vec![0]].concat()),
            Scale::Present(value) => {
                values(value, page)?.cells().map(|it| it != Cell::Null).collect()
            }
            Scale::Runs => {
                let mut starts = vec![false; page.rows];
                page.columns[..self.order.len()]
                    .iter()
                    .for_each(|key| mark_changes(key, &mut starts));
                [&starts[1..], &[true]].concat()
            }
        };
        let mut levels = vec![0; rises.len() + 1];
        rises.iter().enumerate().for_each(|(at, &it)| levels[at + 1] = levels[at] + i128::from(it));
        Ok(levels)
    }

    pub fn rung(&self, scale: &Scale, page: &Batch) -> Result<Rung> {
        let (levels, keys) = (self.levels(scale, page)?, &page.columns[..self.order.len()]);
        let key = |row| keys.iter().map(|it| it.cell(row).canonical(it.data_type).into()).collect();
        let ends = (*scale == Scale::Runs).then(|| [0, page.rows - 1].map(key));
        Ok(Rung { last: levels[page.rows - 1], next: levels[page.rows], ends })
    }
}

impl Ladder {
    /// From the rung of each page.
    pub fn new(scale: Scale, rungs: impl Iterator<Item = Rung>) -> Ladder {
        let mut ladder = Ladder { scale, bases: Vec::new(), lasts: Vec::new(), total: 0 };
        let mut last_key = None;
        for Rung { last, next, ends } in rungs {
            if let Some([first, last]) = ends {
                // A run may go on from the page before.
                ladder.total -= i128::from(last_key.replace(last) == Some(first));
            }
            ladder.bases.push(ladder.total);
            ladder.lasts.push(ladder.total + last);
            ladder.total += next;
        }
        ladder
    }
}

/// Reads any pages, and has a few of its own in memory.
pub(super) struct Reader<'a> {
    pub pages: &'a Pages,
    first: usize,
    pub own: Vec<Batch>,
}

impl<'a> Reader<'a> {
    pub fn new(pages: &'a Pages, own: Range<usize>) -> Result<Self> {
        let load = |page: usize| pages.spool.slice(page..page + 1).load();
        Ok(Reader { pages, first: own.start, own: own.map(load).collect::<Result<_>>()? })
    }

    /// The numbers of its own rows.
    pub fn own_rows(&self) -> Range<u64> {
        self.pages.starts[self.first]..self.pages.starts[self.first + self.own.len()]
    }

    /// The value of `expr` in each of them.
    pub fn own_values(&self, expr: &Expr) -> Result<Column> {
        self.own
            .iter()
            .map(|page| values(expr, page))
            .collect::<Result<_>>()
            .map(Column::concatenate)
    }

    pub fn page(&self, page: usize) -> Result<Cow<'_, Batch>> {
        match self.own.get(page.wrapping_sub(self.first)) {
            Some(own) => Ok(Cow::Borrowed(own)),
            None => self.pages.spool.slice(page..page + 1).load().map(Cow::Owned),
        }
    }

    /// Visits each page that some of `items` are in, with the places of those. An item is in the first
    /// page whose entry in `lasts` is not below it, or else in none.
    fn by_page<T: Ord + Copy>(
        &self,
        items: &[T],
        lasts: &[T],
        mut visit: impl FnMut(usize, &Batch, &[usize]) -> Result<()>,
    ) -> Result<()> {
        let mut places = Vec::from_iter(0..items.len());
        places.sort_by_key(|&at| items[at]);
        let mut places = &places[..];
        while let Some(&first) = places.first()
            && let page = lasts.partition_point(|&last| last < items[first])
            && let Some(&last) = lasts.get(page)
        {
            let own;
            (own, places) = places.split_at(places.partition_point(|&at| items[at] <= last));
            visit(page, &*self.page(page)?, own)?;
        }
        Ok(())
    }

    /// The same for `rows`. It also gives each one's place in its page.
    fn by_row(
        &self,
        rows: &[u64],
        mut visit: impl FnMut(usize, &Batch, &[usize], Vec<u32>) -> Result<()>,
    ) -> Result<()> {
        let (starts, ends) =
            (&self.pages.starts, Vec::from_iter(rows.iter().map(|it| it.saturating_add(1))));
        self.by_page(&ends, &starts[1..], |page, batch, places| {
            visit(
                page,
                batch,
                places,
                places.iter().map(|&at| (rows[at] - starts[page]) as u32).collect(),
            )
        })
    }

    /// The level of each of `rows`.
    pub fn levels_at(&self, ladder: &Ladder, rows: &[u64]) -> Result<Vec<i128>> {
        let mut found = vec![ladder.total; rows.len()];
        self.by_row(rows, |page, batch, places, rows| {
            let levels = self.pages.levels(&ladder.scale, batch)?;
            places
                .iter()
                .zip(rows)
                .for_each(|(&at, row)| found[at] = ladder.bases[page] + levels[row as usize]);
            Ok(())
        })?;
        Ok(found)
    }

    /// For each of `wanted`, the first row that has at least this level, or else the number of rows.
    pub fn rows_at(&self, ladder: &Ladder, wanted: &[i128]) -> Result<Vec<u64>> {
        let mut found = vec![self.pages.rows(); wanted.len()];
        self.by_page(wanted, &ladder.lasts, |page, batch, places| {
            let (levels, mut row) = (self.pages.levels(&ladder.scale, batch)?, 0);
            for &at in places {
                row += levels[row..]
                    .iter()
                    .take_while(|&&it| ladder.bases[page] + it < wanted[at])
                    .count();
                found[at] = self.pages.starts[page] + row as u64;
            }
            Ok(())
        })?;
        Ok(found)
    }

    /// The value of `expr` in each of `rows`. Past the last row it is that of `otherwise` at the same place.
    pub fn values_at(&self, expr: &Expr, rows: &[u64], mut otherwise: Column) -> Result<Column> {
        let mut picks = Vec::from_iter(0..rows.len() as u32);
        self.by_row(rows, |_, batch, places, rows| {
            places.iter().zip(otherwise.len() as u32..).for_each(|(&at, pick)| picks[at] = pick);
            otherwise.append(values(expr, batch)?.take(&rows));
            Ok(())
        })?;
        Ok(otherwise.take(&picks))
    }
}
