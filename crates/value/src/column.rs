//! The values of one column in memory.

use std::ops::Range;
use std::sync::Arc;

use super::{Cell, DataType, Interner, Strings, sort_key};

/// The values of one column of a batch.
#[derive(Clone, Debug)]
pub struct Column {
    /// The type of its values.
    pub data_type: DataType,
    /// What a NULL row holds means nothing.
    pub values: Values,
    /// Ends at the last NULL, so a column without any pays nothing.
    nulls: Vec<bool>,
}

/// How a [`Column`] holds its values.
#[derive(Clone, Debug)]
pub enum Values {
    /// Keys, while all of them fit 64 bits.
    Narrow(Vec<i64>),
    /// Keys of any size.
    Wide(Vec<i128>),
    /// Texts or lists.
    Text {
        /// What the rows choose from. It may have repeats, and strings that no row has.
        strings: Arc<Strings>,
        /// The number of each row's string.
        ids: Vec<u32>,
    },
}

impl Column {
    /// An empty column with room for `capacity` rows.
    pub fn new(data_type: DataType, capacity: usize) -> Self {
        let values = if data_type.has_bytes() {
            Values::Text { strings: Arc::default(), ids: Vec::with_capacity(capacity) }
        } else {
            Values::Narrow(Vec::with_capacity(capacity))
        };
        Column { data_type, values, nulls: Vec::new() }
    }

    /// A column with a row for each cell.
    pub fn from_cells<'a>(data_type: DataType, cells: impl Iterator<Item = Cell<'a>>) -> Self {
        let mut column = Column::new(data_type, cells.size_hint().0);
        cells.for_each(|cell| column.push(cell));
        column
    }

    /// A column of `keys`. See [`nulls`](Self::nulls) for the form of `nulls`.
    #[inline]
    pub fn from_keys(data_type: DataType, keys: Vec<i64>, nulls: Vec<bool>) -> Self {
        Column { data_type, values: Values::Narrow(keys), nulls }
    }

    /// A column of texts or lists, whose `ids` are numbers of `strings`.
    pub fn from_texts(
        data_type: DataType,
        strings: Strings,
        ids: Vec<u32>,
        nulls: Vec<bool>,
    ) -> Self {
        Column { data_type, values: Values::Text { strings: Arc::new(strings), ids }, nulls }
    }

    /// The same values with these rows NULL, and no others. See [`nulls`](Self::nulls) for their form.
    pub fn with_nulls(self, nulls: Vec<bool>) -> Self {
        Column { nulls, ..self }
    }

    /// A column with `cell` in each of so many `rows`.
    pub fn repeated(data_type: DataType, cell: Cell, rows: usize) -> Self {
        let mut column = Column::from_cells(data_type, std::iter::once(cell));
        match &mut column.values {
            Values::Narrow(keys) => *keys = vec![keys[0]; rows],
            Values::Wide(keys) => *keys = vec![keys[0]; rows],
            Values::Text { ids, .. } => *ids = vec![0; rows],
        }
        column.nulls.resize(if cell == Cell::Null { rows } else { 0 }, true);
        column
    }

    /// The value of each row.
    #[inline]
    pub fn cells(&self) -> impl Iterator<Item = Cell<'_>> {
        (0..self.len()).map(|row| self.cell(row))
    }

    /// Its keys, if they all fit 64 bits.
    #[inline]
    pub fn narrow(&self) -> Option<&[i64]> {
        if let Values::Narrow(keys) = &self.values { Some(keys) } else { None }
    }

    /// Whether each row is NULL, up to the last that may be.
    #[inline]
    pub fn nulls(&self) -> &[bool] {
        &self.nulls
    }

    /// The number of rows.
    #[inline]
    pub fn len(&self) -> usize {
        match &self.values {
            Values::Narrow(keys) => keys.len(),
            Values::Wide(keys) => keys.len(),
            Values::Text { ids, .. } => ids.len(),
        }
    }

    /// Whether it has no row.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Whether `row` is NULL.
    #[inline]
    pub fn is_null(&self, row: usize) -> bool {
        self.nulls.get(row).is_some_and(|&null| null)
    }

    /// Whether any row may be NULL.
    #[inline]
    pub fn has_nulls(&self) -> bool {
        !self.nulls.is_empty()
    }

    /// The value of `row`.
    #[inline]
    pub fn cell(&self, row: usize) -> Cell<'_> {
        match &self.values {
            _ if self.is_null(row) => Cell::Null,
            Values::Narrow(keys) => Cell::Key(keys[row].into()),
            Values::Wide(keys) => Cell::Key(keys[row]),
            Values::Text { strings, ids } => Cell::Text(strings.get(ids[row])),
        }
    }

    /// Adds a row.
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

    /// Adds an element of a stored list. No bytes make it a value of another type.
    #[inline]
    pub fn push_element(&mut self, mut element: &[u8], spare: &mut Vec<u8>) {
        match sort_key::read(&mut element, spare) {
            Cell::Null => self.push_null(),
            cell if self.data_type.has_bytes() => self.push(Cell::Text(cell.bytes())),
            cell => self.push_key(cell.key()),
        }
    }

    /// Adds a row that is NULL.
    #[inline]
    pub fn push_null(&mut self) {
        self.nulls.resize(self.len(), false);
        self.nulls.push(true);
        match &mut self.values {
            Values::Text { ids, .. } => ids.push(0),
            _ => self.push_key(0),
        }
    }

    /// Adds a row to a column of keys.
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

    /// The strings of a text column, which are copied first if another column shares them.
    #[inline]
    pub fn strings_mut(&mut self) -> &mut Strings {
        match &mut self.values {
            Values::Text { strings, .. } => Arc::make_mut(strings),
            _ => unreachable!("text in a column of keys"),
        }
    }

    /// Supplies the strings of a text column whose ids came from `texts`.
    pub fn with_texts(mut self, texts: Interner) -> Column {
        if let Values::Text { strings, .. } = &mut self.values {
            let mut texts = texts.into_strings();
            texts.shrink_to_fit();
            *strings = Arc::new(texts);
        }
        self
    }

    /// The given rows, in the given order.
    pub fn take(&self, rows: &[u32]) -> Column {
        match bitsift_bitmap::kernel::as_run(rows) {
            Some(run) => self.slice(run),
            None => self.pick(rows),
        }
    }

    /// `step` of each row's key, for a column whose keys fit 64 bits. A NULL's key is arbitrary.
    #[inline]
    pub fn map_keys<T: bytemuck::Zeroable>(&self, step: impl Fn(i64) -> T) -> Vec<T> {
        match self.narrow() {
            Some(keys) => bitsift_bitmap::kernel::map(keys, step),
            None => self.cells().map(|cell| step(cell.key() as i64)).collect(),
        }
    }

    /// The rows of a range.
    pub fn slice(&self, rows: Range<usize>) -> Column {
        let nulls = self.nulls.get(rows.start..rows.end.min(self.nulls.len())).unwrap_or_default();
        let nulls =
            nulls[..nulls.iter().rposition(|&null| null).map_or(0, |last| last + 1)].to_vec();
        let values = match &self.values {
            Values::Narrow(keys) => Values::Narrow(keys[rows].to_vec()),
            Values::Wide(keys) => Values::Wide(keys[rows].to_vec()),
            Values::Text { strings, ids } => {
                Values::Text { strings: strings.clone(), ids: ids[rows].to_vec() }
            }
        };
        Column { data_type: self.data_type, values, nulls }
    }

    fn pick(&self, rows: &[u32]) -> Column {
        use bitsift_bitmap::kernel::look_up as pick;
        let nullable = if self.has_nulls() { rows } else { &[] };
        let mut nulls: Vec<bool> = nullable.iter().map(|&row| self.is_null(row as usize)).collect();
        nulls.truncate(nulls.iter().rposition(|&null| null).map_or(0, |last| last + 1));
        let values = match &self.values {
            Values::Narrow(keys) => Values::Narrow(pick(keys, rows)),
            Values::Wide(keys) => Values::Wide(pick(keys, rows)),
            Values::Text { strings, ids } => {
                Values::Text { strings: strings.clone(), ids: pick(ids, rows) }
            }
        };
        Column { data_type: self.data_type, values, nulls }
    }

    /// The same rows, with no text that none of them has.
    pub fn without_unused_texts(self) -> Column {
        let Values::Text { strings, ids } = &self.values else { return self };
        let (mut used, mut new_ids) = (Strings::default(), vec![u32::MAX; strings.len()]);
        let renumber = |(row, &id): (usize, &u32)| match new_ids.get_mut(id as usize) {
            Some(new) if !self.is_null(row) => {
                *new = if *new == u32::MAX { used.push(strings.get(id)) } else { *new };
                *new
            }
            _ => 0,
        };
        let ids = ids.iter().enumerate().map(renumber).collect();
        used.shrink_to_fit();
        Column::from_texts(self.data_type, used, ids, self.nulls)
    }

    /// The rows of all `pieces`, of which there is at least one.
    pub fn concatenate(pieces: Vec<Column>) -> Column {
        let mut all = Column::new(pieces[0].data_type, 0);
        pieces.into_iter().for_each(|piece| all.append(piece));
        all
    }

    /// Adds the rows of `more`. A text that several of them share is stored once.
    pub fn append(&mut self, more: Column) {
        let rows = self.len();
        match (&mut self.values, &more.values) {
            _ if rows == 0 => return *self = more,
            (Values::Narrow(keys), Values::Narrow(more)) => keys.extend(more),
            (Values::Text { strings, ids }, Values::Text { strings: theirs, ids: more })
                if Arc::ptr_eq(strings, theirs) =>
            {
                ids.extend(more)
            }
            (Values::Text { strings, ids }, Values::Text { strings: theirs, ids: their_ids }) => {
                // The new id of each of theirs: the first in an array, and any others by hash.
                let mut first = vec![u32::MAX; theirs.len().min(their_ids.len())];
                let (strings, mut others) = (Arc::make_mut(strings), foldhash::HashMap::default());
                ids.extend(their_ids.iter().enumerate().map(|(row, &id)| {
                    let new = match first.get_mut(id as usize) {
                        _ if more.is_null(row) => return 0,
                        Some(new) => new,
                        None => others.entry(id).or_insert(u32::MAX),
                    };
                    if *new == u32::MAX {
                        *new = strings.push(theirs.get(id));
                    }
                    *new
                }));
            }
            _ => return more.cells().for_each(|cell| self.push(cell)),
        }
        if more.has_nulls() {
            self.nulls.resize(rows, false);
            self.nulls.extend(more.nulls);
        }
    }

    /// About the bytes that it would take if each row had its own copy of its text.
    pub fn unshared_bytes(&self) -> usize {
        let mut bytes = size_of::<i64>() * self.len();
        if let Values::Text { strings, ids } = &self.values {
            for (row, &id) in ids.iter().enumerate() {
                bytes += if self.is_null(row) { 0 } else { strings.get(id).len() };
            }
        }
        bytes
    }

    /// The bytes that it takes.
    pub fn memory(&self) -> usize {
        let values = match &self.values {
            Values::Narrow(keys) => keys.capacity() * size_of::<i64>(),
            Values::Wide(keys) => keys.capacity() * size_of::<i128>(),
            Values::Text { strings, ids } => strings.memory() + ids.capacity() * size_of::<u32>(),
        };
        size_of::<Column>() + values + self.nulls.capacity()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stored_element_of_another_type_is_no_panic() {
        for (cell, data_type, expected) in [
            (Cell::Key(7), DataType::Text, Cell::Text(b"")),
            (Cell::Text(b"a"), DataType::BigInt, Cell::Key(0)),
        ] {
            let (mut element, mut column) = (Vec::new(), Column::new(data_type, 0));
            sort_key::write_element(cell, &mut element);
            column.push_element(&element, &mut Vec::new());
            assert_eq!(column.cell(0), expected);
        }
    }
}
