//! Rows on their way to a sink. A NULL takes no room in a column that has few values.

use std::ops::Range;

use bitsift_value::{Batch, Column};

/// Some values of one column.
pub struct Piece {
    /// The values.
    pub values: Column,
    /// The rows that they are in, ascending; `None` if there is one for each row.
    pub rows: Option<Vec<u32>>,
}

impl From<Column> for Piece {
    fn from(values: Column) -> Piece {
        Piece { values, rows: None }
    }
}

impl Piece {
    /// Its rows up to the last that has a value, with NULL in the gaps.
    pub fn into_column(self) -> Column {
        match self.rows.as_deref() {
            Some(places @ [.., last]) => spread(self.values, places, *last as usize + 1),
            _ => self.values,
        }
    }

    /// The bytes that it takes.
    pub fn memory(&self) -> usize {
        self.values.memory() + self.rows.as_ref().map_or(0, |it| it.capacity() * size_of::<u32>())
    }

    fn slice(&self, rows: &Range<usize>) -> Piece {
        let place = |row: usize| {
            self.rows.as_ref().map_or(row, |all| all.partition_point(|&it| (it as usize) < row))
        };
        let places = place(rows.start)..place(rows.end);
        let cells = places.clone().map(|at| self.values.cell(at));
        let shifted =
            |all: &Vec<u32>| all[places].iter().map(|it| it - rows.start as u32).collect();
        Piece {
            values: Column::from_cells(self.values.data_type, cells),
            rows: self.rows.as_ref().map(shifted),
        }
    }

    /// The same values in whichever form suits their share of so many `rows`.
    fn compacted(self, rows: usize) -> Piece {
        let Piece { values, rows: places } = self;
        let present = values.len() - values.nulls().iter().filter(|&&null| null).count();
        match (places, 4 * present < rows) {
            (None, true) => {
                let kept: Vec<u32> =
                    (0..rows as u32).filter(|&row| !values.is_null(row as usize)).collect();
                Piece { values: values.take(&kept), rows: Some(kept) }
            }
            (Some(_), false) if values.len() == rows => values.into(),
            (Some(places), false) => spread(values, &places, rows).into(),
            (rows, _) => Piece { values, rows },
        }
    }
}

/// A column of so many `rows`, with `values` in their `places` and NULL in all others.
fn spread(mut values: Column, places: &[u32], rows: usize) -> Column {
    let mut picks = vec![values.len() as u32; rows];
    (0..).zip(places).for_each(|(at, &row)| picks[row as usize] = at);
    values.push_null();
    values.take(&picks)
}

/// Some rows of the table, which are NULL wherever no piece has a value.
pub struct SparseBatch {
    /// Their number.
    pub rows: usize,
    /// Each with its column's place in the table.
    pub pieces: Vec<(usize, Piece)>,
}

impl From<Batch> for SparseBatch {
    fn from(Batch { columns, rows }: Batch) -> SparseBatch {
        SparseBatch { rows, pieces: columns.into_iter().map(Piece::from).enumerate().collect() }
    }
}

impl SparseBatch {
    /// Puts a file's columns in their `places`.
    pub fn new(columns: Vec<Column>, rows: usize, places: &[usize]) -> SparseBatch {
        let pieces = places.iter().copied().zip(columns.into_iter().map(Piece::from));
        SparseBatch { rows, pieces: pieces.collect() }
    }

    /// A copy of some of its rows.
    pub fn slice(&self, rows: Range<usize>) -> SparseBatch {
        let pieces = self.pieces.iter().map(|(place, piece)| (*place, piece.slice(&rows)));
        SparseBatch { rows: rows.len(), pieces: pieces.collect() }
    }

    /// The same rows, with each piece in the form that suits its share of NULLs.
    pub fn compacted(self) -> SparseBatch {
        let rows = self.rows;
        let pieces = self.pieces.into_iter().map(|(place, it)| (place, it.compacted(rows)));
        SparseBatch { rows, pieces: pieces.filter(|(_, it)| !it.values.is_empty()).collect() }
    }

    /// The bytes that it takes.
    pub fn memory(&self) -> usize {
        self.pieces.iter().map(|(_, piece)| piece.memory()).sum()
    }
}
