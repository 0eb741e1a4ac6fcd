//! Rows that wait for their segment.

use bitsift_ingest::Piece;
use bitsift_value::{Cell, Column, DataType};

/// A run is extended while it has fewer values, so that its own size does not count.
const SHORT_RUN: usize = 1024;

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
        for (start, run) in self.runs {
            pieces.extend(nulls(start - end));
            let piece = run.into_column();
            end = start + piece.len();
            pieces.push(piece);
        }
        pieces.extend(nulls(rows - end));
        pieces
    }
}
