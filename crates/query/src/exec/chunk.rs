//! Some rows on their way through a pipeline. A chunk holds no values of its own, only row numbers in
//! the tables that it is made from, so a column is decoded for just the rows that get to its reader.

use std::borrow::Cow;

use bitsift_bitmap::kernel;
use bitsift_value::{Column, DataType, Result};

use super::held::{self, Held};
use crate::expr::{BlockRows, Expr, STRIP, Source, Uses, evaluate, rows_where};

/// The most rows of a chunk that a step makes.
pub(super) const CHUNK_ROWS: usize = 1 << 16;

/// Where a column is in a pipeline's chunks: column `at` of a `part`. Part 0 is the stored table.
pub(super) fn place(part: usize, at: usize) -> usize {
    part << 32 | at
}

/// The `at` of a [`place`].
pub(super) fn within_part(place: usize) -> usize {
    place & u32::MAX as usize
}

pub(super) struct Chunk<'a> {
    pub rows: usize,
    /// That of its first row. Positions rise through a pipeline's rows, whatever the threads do.
    pub position: u64,
    stored: Option<BlockRows<'a>>,
    parts: Vec<Part<'a>>,
}

struct Part<'a> {
    columns: &'a [Column],
    /// Each row's place in the columns, unless it is the row's own number.
    rows: Option<Cow<'a, [u32]>>,
    /// What has the columns, if they are a join's.
    held: Option<&'a Held>,
    /// Whether the columns are soon dropped, so that a few rows must not keep all their texts alive.
    is_fleeting: bool,
}

impl Part<'_> {
    fn take(&self, column: &Column, rows: &[u32]) -> Column {
        let taken = match &self.rows {
            Some(own) => match kernel::as_run(rows) {
                Some(run) => column.take(&own[run]),
                None => column.take(&rows.iter().map(|&row| own[row as usize]).collect::<Vec<_>>()),
            },
            None => column.take(rows),
        };
        if self.is_fleeting { held::with_own_texts(taken) } else { taken }
    }
}

impl<'a> Chunk<'a> {
    pub fn of_block(block: BlockRows<'a>) -> Self {
        Chunk { rows: block.members.len(), position: 0, stored: Some(block), parts: Vec::new() }
    }

    /// So many rows with no columns so far.
    pub fn of_length(rows: usize) -> Self {
        Chunk { rows, position: 0, stored: None, parts: Vec::new() }
    }

    /// Adds a part: `columns`, at `rows` if those are given.
    pub fn with(mut self, columns: &'a [Column], rows: Option<&'a [u32]>) -> Self {
        self.parts.push(Part {
            columns,
            rows: rows.map(Cow::Borrowed),
            held: None,
            is_fleeting: false,
        });
        self
    }

    /// Notes that its parts so far are dropped after their morsel.
    pub fn mark_fleeting(&mut self) {
        self.parts.iter_mut().for_each(|part| part.is_fleeting = true);
    }

    /// Adds a part: the `partners` that its rows have in a join's `held` side.
    pub fn beside(mut self, held: &'a Held, partners: &'a [u32]) -> Self {
        self.parts.push(Part {
            columns: &held.batch.columns,
            rows: Some(partners.into()),
            held: Some(held),
            is_fleeting: false,
        });
        self
    }

    /// The same rows, for a step that adds to them.
    pub fn again(&mut self) -> Chunk<'_> {
        let parts = self
            .parts
            .iter()
            .map(|part| Part { rows: part.rows.as_deref().map(Cow::Borrowed), ..*part });
        Chunk {
            rows: self.rows,
            position: 0,
            stored: self.stored.as_mut().map(BlockRows::again),
            parts: parts.collect(),
        }
    }

    /// Those of its `rows`, which do not fall but may repeat.
    pub fn select<'b>(&'b mut self, rows: &'b [u32]) -> Chunk<'b> {
        if kernel::as_run(rows) == Some(0..self.rows) {
            return self.again();
        }
        let select = |part: &Part<'a>| Part {
            rows: Some(match &part.rows {
                Some(own) => rows.iter().map(|&row| own[row as usize]).collect(),
                None => Cow::Borrowed(rows),
            }),
            ..*part
        };
        let parts = self.parts.iter().map(select).collect();
        Chunk {
            rows: rows.len(),
            position: 0,
            stored: self.stored.as_mut().map(|it| it.select(rows)),
            parts,
        }
    }

    /// Its row numbers, a few thousand at a time.
    pub fn strips(&self) -> impl Iterator<Item = Vec<u32>> + use<> {
        let rows = self.rows as u32;
        (0..rows).step_by(STRIP).map(move |start| (start..rows.min(start + STRIP as u32)).collect())
    }

    pub fn evaluate_all(&mut self, exprs: &[Expr], rows: &[u32]) -> Result<Vec<Column>> {
        exprs.iter().map(|expr| evaluate(expr, self, rows)).collect()
    }

    /// The rows for which `condition` is true.
    pub fn passing(&mut self, condition: &Expr) -> Result<Vec<u32>> {
        let mut passing = Vec::new();
        for strip in self.strips() {
            passing.extend(rows_where(condition, self, &strip)?);
        }
        Ok(passing)
    }
}

impl Source for Chunk<'_> {
    fn load(&mut self, column: usize, data_type: DataType, rows: &[u32]) -> Result<Column> {
        let Some(part) = (column >> 32).checked_sub(1) else {
            return self
                .stored
                .as_mut()
                .expect("part 0 is a stored table")
                .load(column, data_type, rows);
        };
        let part = &self.parts[part];
        Ok(part.take(&part.columns[within_part(column)], rows))
    }

    fn look_up(&mut self, call: &Expr, rows: &[u32]) -> Result<Option<Column>> {
        let Uses::Column(column) = call.uses else { return Ok(None) };
        let Some(part) = (column >> 32).checked_sub(1).map(|part| &self.parts[part]) else {
            return self.stored.as_mut().map_or(Ok(None), |stored| stored.look_up(call, rows));
        };
        let values = part.held.and_then(|held| held.memo.values(call, &held.batch, rows.len()));
        Ok(values.map(|values| part.take(&values, rows)))
    }

    fn position(&self, row: u32) -> u64 {
        self.position + u64::from(row)
    }
}
