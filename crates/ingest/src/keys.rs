//! The rows of an append that replaces by key must each have one.

use bitsift_value::{Error, Field, Result, excerpt, nesting};

use crate::{Piece, Sink, Source, SparseBatch};

/// The most columns that a notice lists.
const MOST_LISTED: usize = 5;

/// Passes rows on to a sink, up to the first that has a NULL in its key.
pub(super) struct KeyCheck<'a> {
    sink: &'a mut dyn Sink,
    key: &'a [usize],
    rows: u64,
    /// The number of that row among all, and the column.
    first_null: Option<(u64, usize)>,
    /// Whether any file has each column.
    is_given: Vec<bool>,
}

impl<'a> KeyCheck<'a> {
    pub fn new(sink: &'a mut dyn Sink, key: &'a [usize]) -> Self {
        KeyCheck { sink, key, rows: 0, first_null: None, is_given: Vec::new() }
    }

    /// `taken` has the rows of each file that were passed on.
    pub fn finish<'s>(
        self,
        fields: &[Field],
        taken: impl Iterator<Item = (&'s Source, std::ops::Range<u64>)>,
        notices: &mut Vec<String>,
    ) -> Result<()> {
        if let Some((mut row, column)) = self.first_null {
            for (source, rows) in taken {
                if row < rows.end - rows.start {
                    let (row, name) = (rows.start + row + 1, excerpt(&fields[column].name));
                    let problem = format!("row {row} has NULL in the key column {name}");
                    return Err(Error::input(source.input.name(), problem));
                }
                row -= rows.end - rows.start;
            }
            unreachable!("every row is from a file");
        }
        let lacking = fields
            .iter()
            .zip(self.is_given)
            .filter(|(field, is_given)| !is_given && !nesting::is_field(&field.name));
        let mut names: Vec<String> = lacking.map(|(field, _)| excerpt(&field.name)).collect();
        if !self.key.is_empty() && self.rows > 0 && !names.is_empty() {
            if names.len() > MOST_LISTED {
                names.splice(MOST_LISTED.., ["...".into()]);
            }
            notices.push(format!(
                "rows are replaced whole, so what the files lack is NULL in them: {}; UPDATE sets single columns",
                names.join(", ")
            ));
        }
        Ok(())
    }
}

/// The first row of `batch` that is NULL in `column`.
fn first_null(batch: &SparseBatch, column: usize) -> Option<usize> {
    let Some((_, Piece { values, rows })) = batch.pieces.iter().find(|it| it.0 == column) else {
        return (batch.rows > 0).then_some(0);
    };
    // Up to the first gap, a value's place is its row.
    let gap = rows.iter().flatten().enumerate().position(|(at, &row)| at != row as usize);
    let null = values.nulls().iter().position(|&is_null| is_null);
    [gap, null, Some(values.len())].into_iter().flatten().min().filter(|&row| row < batch.rows)
}

impl Sink for KeyCheck<'_> {
    fn start(&mut self, fields: &[Field]) -> Result<()> {
        (self.rows, self.first_null, self.is_given) = (0, None, vec![false; fields.len()]);
        self.sink.start(fields)
    }

    fn push(&mut self, batch: SparseBatch) -> Result<()> {
        let null = |&column: &usize| Some((self.rows + first_null(&batch, column)? as u64, column));
        self.first_null = self.first_null.or_else(|| self.key.iter().filter_map(null).min());
        self.rows += batch.rows as u64;
        batch.pieces.iter().for_each(|&(place, _)| self.is_given[place] = true);
        if self.first_null.is_some() { Ok(()) } else { self.sink.push(batch) }
    }
}
