//! Rows on their way into a segment. A NULL takes no room in a column that has few values.

use std::ops::Range;

use bitsift_value::{Batch, Cell, Column, DataType};

/// A run is extended while it has fewer values, so that its own size does not count.
const SHORT_RUN: usize = 1024;

/// Some values of one column.
pub(super) struct Piece {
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
pub(super) struct SparseBatch {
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

    pub fn slice(&self, rows: Range<usize>) -> SparseBatch {
        let pieces = self.pieces.iter().map(|(place, piece)| (*place, piece.slice(&rows)));
        SparseBatch { rows: rows.len(), pieces: pieces.collect() }
    }

    pub fn compacted(self) -> SparseBatch {
        let rows = self.rows;
        let pieces = self.pieces.into_iter().map(|(place, it)| (place, it.compacted(rows)));
        SparseBatch { rows, pieces: pieces.filter(|(_, it)| it.values.len() > 0).collect() }
    }

    pub fn memory(&self) -> usize {
        self.pieces.iter().map(|(_, piece)| piece.memory()).sum()
    }
}

/// One column of the rows that are not yet in a segment.
#[derive(Default)]
pub(super) struct StagedColumn {
    /// Each with the row that its own count from.
    runs: Vec<(usize, Piece)>,
}

impl StagedColumn {
    pub fn of_pieces(pieces: Vec<Column>) -> StagedColumn {
        let mut end = 0;
        let run = |piece: Column| {
            end += piece.len();
            (end - piece.len(), piece.into())
        };
        StagedColumn { runs: pieces.into_iter().map(run).collect() }
    }

    /// Adds a piece whose rows count from `start`, and returns how many bytes that took.
    pub fn add(&mut self, start: usize, piece: Piece) -> usize {
        let is_short = |it: &Piece| it.values.len() < SHORT_RUN;
        if let Some((first, run)) = self.runs.last_mut().filter(|(_, run)| is_short(run))
            && is_short(&piece)
        {
            let (before, offset, length) = (run.memory(), start - *first, run.values.len());
            if run.rows.is_some() || piece.rows.is_some() || offset != length {
                let more = piece.rows.unwrap_or_else(|| (0..piece.values.len() as u32).collect());
                let rows = run.rows.get_or_insert_with(|| (0..length as u32).collect());
                rows.extend(more.iter().map(|row| row + offset as u32));
            }
            run.values.append(piece.values);
            return run.memory().saturating_sub(before);
        }
        // Many columns never get a second run.
        self.runs.reserve_exact(usize::from(self.runs.is_empty()));
        self.runs.push_mut((start, piece)).1.memory()
    }

    pub fn memory(&self) -> usize {
        self.runs.iter().map(|(_, run)| run.memory()).sum()
    }

    /// How many of so many `rows` take no room so far.
    pub fn gaps(&self, rows: usize) -> usize {
        rows - self.runs.iter().map(|(_, run)| run.values.len()).sum::<usize>()
    }

    /// All its `rows`, with their NULLs.
    pub fn into_pieces(self, data_type: DataType, rows: usize) -> Vec<Column> {
        let nulls = |count| (count > 0).then(|| Column::repeated(data_type, Cell::Null, count));
        let (mut pieces, mut end) = (Vec::new(), 0);
        for (start, Piece { values, rows: places }) in self.runs {
            pieces.extend(nulls(start - end));
            let piece = match places.as_deref() {
                Some(places @ [.., last]) => spread(values, places, *last as usize + 1),
                _ => values,
            };
            end = start + piece.len();
            pieces.push(piece);
        }
        pieces.extend(nulls(rows - end));
        pieces
    }
}
