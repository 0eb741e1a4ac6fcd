use super::{DataType, Interner, Strings, Value};

/// Some rows of a table, stored by column.
#[derive(Clone, Debug)]
pub struct Batch {
    pub(crate) columns: Vec<Column>,
    pub(crate) rows: usize,
}

impl Batch {
    /// The number of rows.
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
    pub fn row(&self, row: usize) -> impl Iterator<Item = Value<'_>> {
        (0..self.columns.len()).map(move |column| self.value(row, column))
    }

    /// About the most bytes that a row takes when printed.
    pub fn widest_row(&self) -> usize {
        let width = |column: &Column| match &column.values {
            Values::Text { strings, .. } => 1 + strings.iter().map(<[u8]>::len).max().unwrap_or(0),
            _ => 16,
        };
        self.columns.iter().map(width).sum()
    }

    pub(crate) fn slice(&self, rows: std::ops::Range<usize>) -> Batch {
        let slice = |column: &Column| {
            Column::from_cells(column.data_type, rows.clone().map(|row| column.cell(row)))
        };
        Batch { columns: self.columns.iter().map(slice).collect(), rows: rows.len() }
    }

    pub(crate) fn memory(&self) -> usize {
        self.columns.iter().map(Column::memory).sum()
    }
}

/// A value without its type. Cells of one type sort as their values do, with NULL first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Cell<'a> {
    Null,
    Key(i128),
    Text(&'a [u8]),
}

/// A [`Cell`] that owns its text.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Datum {
    #[default]
    Null,
    Key(i128),
    Text(Vec<u8>),
}

impl Datum {
    #[inline]
    pub fn cell(&self) -> Cell<'_> {
        match self {
            Datum::Null => Cell::Null,
            Datum::Key(key) => Cell::Key(*key),
            Datum::Text(text) => Cell::Text(text),
        }
    }
}

impl From<Cell<'_>> for Datum {
    fn from(cell: Cell) -> Self {
        match cell {
            Cell::Null => Datum::Null,
            Cell::Key(key) => Datum::Key(key),
            Cell::Text(text) => Datum::Text(text.to_vec()),
        }
    }
}

/// The values of one column of a batch.
#[derive(Clone, Debug)]
pub(crate) struct Column {
    pub data_type: DataType,
    /// A NULL row holds a placeholder of 0.
    pub values: Values,
    /// Ends at the last NULL, so a column without any pays nothing.
    nulls: Vec<bool>,
}

#[derive(Clone, Debug)]
pub(crate) enum Values {
    /// Keys, while all of them fit 64 bits.
    Narrow(Vec<i64>),
    Wide(Vec<i128>),
    Text {
        strings: Strings,
        ids: Vec<u32>,
    },
}

impl Column {
    pub fn new(data_type: DataType, capacity: usize) -> Self {
        let values = if data_type == DataType::Text {
            Values::Text { strings: Strings::default(), ids: Vec::with_capacity(capacity) }
        } else {
            Values::Narrow(Vec::with_capacity(capacity))
        };
        Column { data_type, values, nulls: Vec::new() }
    }

    pub fn from_cells<'a>(data_type: DataType, cells: impl Iterator<Item = Cell<'a>>) -> Self {
        let mut column = Column::new(data_type, cells.size_hint().0);
        cells.for_each(|cell| column.push(cell));
        column
    }

    #[inline]
    pub fn len(&self) -> usize {
        match &self.values {
            Values::Narrow(keys) => keys.len(),
            Values::Wide(keys) => keys.len(),
            Values::Text { ids, .. } => ids.len(),
        }
    }

    #[inline]
    pub fn is_null(&self, row: usize) -> bool {
        self.nulls.get(row).is_some_and(|&null| null)
    }

    pub fn has_nulls(&self) -> bool {
        !self.nulls.is_empty()
    }

    #[inline]
    pub fn cell(&self, row: usize) -> Cell<'_> {
        match &self.values {
            _ if self.is_null(row) => Cell::Null,
            Values::Narrow(keys) => Cell::Key(keys[row].into()),
            Values::Wide(keys) => Cell::Key(keys[row]),
            Values::Text { strings, ids } => Cell::Text(strings.get(ids[row])),
        }
    }

    #[inline]
    pub fn push(&mut self, cell: Cell) {
        match cell {
            Cell::Null => self.push_null(),
            Cell::Key(key) => self.push_key(key),
            Cell::Text(text) => {
                let id = self.strings_mut().push(text);
                self.push_text_id(id);
            }
        }
    }

    #[inline]
    pub fn push_null(&mut self) {
        self.nulls.resize(self.len(), false);
        self.nulls.push(true);
        match &mut self.values {
            Values::Text { ids, .. } => ids.push(0),
            _ => self.push_key(0),
        }
    }

    #[inline]
    pub fn push_key(&mut self, key: i128) {
        match (&mut self.values, i64::try_from(key)) {
            (Values::Narrow(keys), Ok(key)) => keys.push(key),
            _ => self.push_wide_key(key),
        }
    }

    fn push_wide_key(&mut self, key: i128) {
        match &mut self.values {
            Values::Narrow(keys) => {
                self.values =
                    Values::Wide(keys.iter().map(|&key| key.into()).chain([key]).collect());
            }
            Values::Wide(keys) => keys.push(key),
            Values::Text { .. } => unreachable!("a key in a text column"),
        }
    }

    /// Adds a row that holds a string of [`strings_mut`](Self::strings_mut).
    #[inline]
    pub fn push_text_id(&mut self, id: u32) {
        match &mut self.values {
            Values::Text { ids, .. } => ids.push(id),
            _ => unreachable!("text in a column of keys"),
        }
    }

    #[inline]
    pub fn strings_mut(&mut self) -> &mut Strings {
        match &mut self.values {
            Values::Text { strings, .. } => strings,
            _ => unreachable!("text in a column of keys"),
        }
    }

    /// Supplies the strings of a text column whose ids came from `texts`.
    pub fn with_texts(mut self, texts: Interner) -> Column {
        if let Values::Text { strings, .. } = &mut self.values {
            *strings = texts.into_strings();
            strings.shrink_to_fit();
        }
        self
    }

    /// The given rows, in the given order.
    pub fn take(self, rows: &[u32]) -> Column {
        fn pick<T: Copy>(all: &[T], rows: &[u32]) -> Vec<T> {
            rows.iter().map(|&row| all[row as usize]).collect()
        }
        let nullable = if self.has_nulls() { rows } else { &[] };
        let nulls = nullable.iter().map(|&row| self.is_null(row as usize)).collect();
        let values = match self.values {
            Values::Narrow(keys) => Values::Narrow(pick(&keys, rows)),
            Values::Wide(keys) => Values::Wide(pick(&keys, rows)),
            Values::Text { strings, ids } => Values::Text { strings, ids: pick(&ids, rows) },
        };
        Column { data_type: self.data_type, values, nulls }
    }

    pub fn memory(&self) -> usize {
        let values = match &self.values {
            Values::Narrow(keys) => keys.capacity() * size_of::<i64>(),
            Values::Wide(keys) => keys.capacity() * size_of::<i128>(),
            Values::Text { strings, ids } => strings.memory() + ids.capacity() * size_of::<u32>(),
        };
        size_of::<Column>() + values + self.nulls.capacity()
    }
}
