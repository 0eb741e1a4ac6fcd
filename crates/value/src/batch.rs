use super::{Column, Value, Values};

/// Some rows of a table, stored by column.
#[derive(Clone, Debug)]
pub struct Batch {
    /// Its columns, each of `rows` values.
    pub columns: Vec<Column>,
    /// The number of rows, which is known even with no column.
    pub rows: usize,
}

impl Batch {
    /// The number of rows.
    #[inline]
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// The value in a row and column, both counted from 0.
    ///
    /// # Panics
    /// If there is no such row or column.
    #[inline]
    pub fn value(&self, row: usize, column: usize) -> Value<'_> {
        let column = &self.columns[column];
        Value::of_cell(column.cell(row), column.data_type)
    }

    /// The values of one row.
    #[inline]
    pub fn row(&self, row: usize) -> impl Iterator<Item = Value<'_>> {
        (0..self.columns.len()).map(move |column| self.value(row, column))
    }

    /// About the most bytes that a row takes when printed.
    pub fn widest_row(&self) -> usize {
        let width = |column: &Column| match &column.values {
            Values::Text { strings, ids } if strings.len() > ids.len() => {
                1 + ids.iter().map(|&id| strings.get(id).len()).max().unwrap_or(0)
            }
            Values::Text { strings, .. } => 1 + strings.iter().map(<[u8]>::len).max().unwrap_or(0),
            _ => 16,
        };
        self.columns.iter().map(width).sum()
    }
}
