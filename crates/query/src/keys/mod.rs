//! Sets of keys that a column is tested against: those of a subquery, of a file, or of a join.

mod file;

use std::sync::Arc;

use bitsift_value::{Cell, Column, DataType, Result, Value};

pub(crate) use self::file::{pack_file, read_bitmap, read_file, unpack_file};
use crate::expr::{EqualRange, Expr, Function, KeyBitmap, KeySet, Ranges, logic};
use crate::runtime::{Budget, Claim};

/// A bit for each possible key is taken while that is no more than this.
const MOST_DENSE_BYTES: u64 = 64 << 20;
/// A join takes so much for it however few its keys are.
pub(crate) const ALWAYS_DENSE_BYTES: u64 = 1 << 20;
/// Up to this many keys, or runs of them, become ranges, which bitmaps answer and which let blocks be skipped.
const MOST_RANGES: usize = 1024;

pub(crate) struct Keys {
    /// All keys if there is no `set`, and otherwise a range that has them.
    ranges: Option<Ranges>,
    set: Option<Arc<KeySet>>,
    len: usize,
    has_null: bool,
    /// Unlike an empty set, one whose keys all lie outside the type makes `NULL IN` it unknown.
    is_empty: bool,
    _claim: Claim,
}

impl Keys {
    /// `claim` is for the memory of `set`.
    fn new(set: KeySet, has_null: bool, data_type: DataType, claim: Claim) -> Keys {
        let len = set.len();
        let hull = |(min, max)| Ranges::between(Cell::Key(min), Cell::Key(max), data_type);
        let (ranges, set) = match set.ranges(data_type, MOST_RANGES) {
            Some(ranges) => (Some(ranges), None),
            None => (set.as_bitmap().and_then(KeyBitmap::ends).map(hull), Some(Arc::new(set))),
        };
        Keys { ranges, set, len, has_null, is_empty: len == 0 && !has_null, _claim: claim }
    }

    pub fn of_bitmap(bitmap: KeyBitmap, has_null: bool, data_type: DataType, claim: Claim) -> Keys {
        Keys::new(KeySet::Dense(bitmap), has_null, data_type, claim)
    }

    /// All values in `ranges`, which come from so many held `rows` of a join.
    pub fn of_ranges(ranges: Ranges, rows: usize, claim: Claim) -> Keys {
        let (ranges, has_null, is_empty) = (Some(ranges), false, false);
        Keys { ranges, set: None, len: rows, has_null, is_empty, _claim: claim }
    }

    /// `subject IN` them.
    pub fn test(&self, subject: Expr) -> Result<Expr> {
        match (self.is_empty, self.has_null) {
            (true, _) => Ok(Expr::boolean(false)),
            (_, true) => logic::any(vec![self.test_known(subject)?, Expr::null(DataType::Boolean)]),
            _ => self.test_known(subject),
        }
    }

    /// The same for those that are not NULL.
    pub fn test_known(&self, subject: Expr) -> Result<Expr> {
        let test = match &self.set {
            Some(set) => Function::Among(set.clone()),
            None => Function::Within(self.ranges.clone().unwrap_or_default()),
        };
        logic::test(test, subject)
    }

    /// Ranges that have them all.
    pub fn ranges(&self) -> Option<&Ranges> {
        self.ranges.as_ref()
    }

    /// Whether those have no other value.
    pub fn are_ranges(&self) -> bool {
        self.set.is_none()
    }

    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether a table tests its rows without hashing.
    pub fn is_dense(&self) -> bool {
        self.set.as_ref().is_none_or(|set| set.as_bitmap().is_some())
    }

    /// Whether values that are no stored rows are tested quickly too.
    pub fn is_quick_for_values(&self) -> bool {
        match &self.set {
            Some(set) => set.as_bitmap().is_some(),
            None => self.ranges.as_ref().is_some_and(|it| it.iter().len() == 1),
        }
    }
}

/// Gathers keys in the type of what they are compared with.
pub(crate) struct KeyCollector {
    /// Those that are not yet in `set`.
    waiting: Column,
    set: KeySet,
    has_null: bool,
    is_empty: bool,
    most_dense_bytes: u64,
    budget: Budget,
    claim: Claim,
}

impl KeyCollector {
    pub fn new(data_type: DataType, budget: &Budget) -> Self {
        KeyCollector {
            waiting: Column::new(data_type, 0),
            set: KeySet::new(data_type),
            has_null: false,
            is_empty: true,
            most_dense_bytes: MOST_DENSE_BYTES,
            budget: budget.clone(),
            claim: budget.claim(),
        }
    }

    /// Those of a join's held side, unless they are many and scattered: the join itself then finds
    /// them as fast.
    pub fn of_join(values: &Column, budget: &Budget) -> Result<Option<Keys>> {
        let mut keys = KeyCollector::new(values.data_type, budget);
        keys.most_dense_bytes =
            (64 * values.len() as u64).clamp(ALWAYS_DENSE_BYTES, MOST_DENSE_BYTES);
        if !values.data_type.has_bytes() && values.len() > MOST_RANGES {
            let Some((min, max)) = KeySet::bounds(values) else { return Ok(None) };
            if max.abs_diff(min) / 8 >= u128::from(budget.batch_bytes(keys.most_dense_bytes)) {
                return Ok(None);
            }
        }
        keys.add_all(values)?;
        keys.finish().map(Some)
    }

    pub fn add_all(&mut self, values: &Column) -> Result<()> {
        if !values.data_type.shares_keys_with(self.waiting.data_type) {
            return values.cells().try_for_each(|cell| self.add(cell, values.data_type));
        }
        self.is_empty &= values.is_empty();
        self.has_null |= values.nulls().contains(&true);
        self.extend(values)
    }

    fn extend(&mut self, values: &Column) -> Result<()> {
        let most_bytes = self.budget.batch_bytes(self.most_dense_bytes);
        self.set.extend(values, most_bytes, &mut |bytes| self.claim.set(bytes))
    }

    fn add(&mut self, cell: Cell, data_type: DataType) -> Result<()> {
        let own = self.waiting.data_type;
        match cell {
            Cell::Null => self.has_null = true,
            _ if data_type.shares_keys_with(own) => self.waiting.push(cell),
            _ if own == DataType::Text => self
                .waiting
                .push(Cell::Text(Value::of_cell(cell, data_type).to_string().as_bytes())),
            _ => {
                let value =
                    EqualRange::of(&Expr::constant(cell.into(), data_type), own)?.into_value();
                value.iter().for_each(|value| self.waiting.push(value.cell()));
            }
        }
        self.is_empty = false;
        if self.waiting.len() > MOST_RANGES { self.flush() } else { Ok(()) }
    }

    fn flush(&mut self) -> Result<()> {
        let empty = Column::new(self.waiting.data_type, 0);
        let waiting = std::mem::replace(&mut self.waiting, empty);
        self.extend(&waiting)
    }

    pub fn finish(mut self) -> Result<Keys> {
        self.flush()?;
        let keys = Keys::new(self.set, self.has_null, self.waiting.data_type, self.claim);
        Ok(Keys { is_empty: self.is_empty, ..keys })
    }
}
