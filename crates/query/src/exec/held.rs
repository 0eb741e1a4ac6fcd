//! Rows that are held in memory, under the query's budget.

use std::sync::Arc;

use bitsift_value::{Batch, Column, DataType, Result, Strings, Values};

use super::memo::Memo;
use crate::runtime::{Claim, Runtime};

pub(super) struct Held {
    pub batch: Batch,
    pub memo: Memo,
    _claim: Claim,
}

impl Held {
    pub fn new(batch: Batch, runtime: &Runtime) -> Result<Arc<Held>> {
        let mut claim = runtime.budget.claim();
        claim.set(memory(&batch))?;
        Ok(Arc::new(Held { batch, memo: Memo::default(), _claim: claim }))
    }

    /// Takes the rows back, and gives up their claim.
    pub fn into_batch(held: Arc<Held>) -> Batch {
        Arc::try_unwrap(held).map_or_else(|shared| shared.batch.clone(), |held| held.batch)
    }
}

/// About what the rows will take once they are put together. Texts that they share with a whole
/// dictionary count only as far as the rows can have them.
pub(super) fn memory(batch: &Batch) -> usize {
    batch.columns.iter().map(column_memory).sum()
}

pub(super) fn column_memory(column: &Column) -> usize {
    match &column.values {
        Values::Text { strings, ids } if strings.len() > ids.len() => {
            ids.len() * (4 + strings.memory() / strings.len())
        }
        _ => column.memory(),
    }
}

/// The same rows, which share no texts with many others.
pub(super) fn with_own_texts(column: Column) -> Column {
    /// A longer text is copied once for all its rows.
    const LONG_TEXT: usize = 256;
    let Values::Text { strings, ids } = &column.values else { return column };
    if strings.len() <= ids.len() {
        return column;
    }
    let (mut own, mut long) = (Strings::default(), foldhash::HashMap::default());
    let copy = |(row, &id): (usize, &u32)| match column.cell(row).bytes() {
        text if text.len() > LONG_TEXT => *long.entry(id).or_insert_with(|| own.push(text)),
        text => own.push(text),
    };
    let ids = ids.iter().enumerate().map(copy).collect();
    own.shrink_to_fit();
    Column::from_texts(column.data_type, own, ids, column.nulls().to_vec())
}

pub(super) fn take(batch: &Batch, rows: &[u32]) -> Batch {
    Batch {
        columns: batch.columns.iter().map(|column| column.take(rows)).collect(),
        rows: rows.len(),
    }
}

/// The rows of all `batches`, whose columns have these `types`.
pub(crate) fn concatenate(mut batches: Vec<Batch>, types: impl Iterator<Item = DataType>) -> Batch {
    if batches.len() == 1 {
        return batches.remove(0);
    }
    let rows = batches.iter().map(|batch| batch.rows).sum();
    let mut pieces: Vec<_> = batches.into_iter().map(|batch| batch.columns.into_iter()).collect();
    let column = |data_type| {
        join_pieces(pieces.iter_mut().flat_map(Iterator::next).collect(), data_type, rows)
    };
    Batch { columns: types.map(column).collect(), rows }
}

fn join_pieces(pieces: Vec<Column>, data_type: DataType, rows: usize) -> Column {
    let (mut nulls, mut start) = (Vec::new(), 0);
    for piece in &pieces {
        if piece.has_nulls() {
            nulls.resize(start, false);
            nulls.extend_from_slice(piece.nulls());
        }
        start += piece.len();
    }
    if let Some(narrow) = pieces
        .iter()
        .map(Column::narrow)
        .collect::<Option<Vec<_>>>()
        .filter(|_| !data_type.has_bytes())
    {
        return Column::from_keys(data_type, narrow.concat(), nulls);
    } else if !data_type.has_bytes() {
        return Column::from_cells(data_type, pieces.iter().flat_map(Column::cells));
    }
    // For each set of strings that pieces have, the new id of each of its texts that has been met.
    let mut renumbered = foldhash::HashMap::<*const Strings, Vec<u32>>::default();
    let (mut all, mut all_ids) = (Strings::default(), Vec::with_capacity(rows));
    for piece in &pieces {
        let Values::Text { strings, ids } = &piece.values else { unreachable!("it has bytes") };
        let known =
            renumbered.entry(Arc::as_ptr(strings)).or_insert_with(|| vec![0; strings.len()]);
        all_ids.extend(ids.iter().enumerate().map(|(row, &id)| match known.get_mut(id as usize) {
            Some(known) if !piece.is_null(row) => {
                *known = if *known == 0 { all.push(strings.get(id)) + 1 } else { *known };
                *known - 1
            }
            _ => 0,
        }));
    }
    Column::from_texts(data_type, all, all_ids, nulls)
}
