//! An expression of one column, computed once for each code of a segment, or each grain of those, and then looked up. The threads of a
//! scan fill such a table together.

use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, OnceLock};

use bitsift_store::{Coding, ColumnReader, Derived};
use bitsift_value::{Column, Interner, Values};

use super::{Expr, Grains, STRIP, Uses, evaluate_codes};
use crate::runtime::{Budget, locked};

/// Most codes of numbers stand for no row.
const MOST_NUMBERS: u128 = 1 << 16;
/// A table may take so much under any budget. One of a column's own texts spares only their decoding, and
/// never takes more.
const SMALL_BYTES: u64 = 16 << 20;
/// So many tables of the largest size are kept for threads that are still to come to their segments.
const MOST_KEPT: u64 = 2;
/// Rows go on as densely as they began, once they have come to this part of the codes.
const TELLING_PART: u64 = 32;

/// The tables of one scan.
#[derive(Default)]
pub(crate) struct CodeTables {
    kept: Derived,
    /// With none, tables are small.
    budget: Option<Budget>,
}

pub(super) struct CodeTable {
    pub expr: Expr,
    pub grains: Grains,
    reader: Arc<ColumnReader>,
    most_bytes: u64,
    rows_asked: AtomicU64,
    /// Each has a [`STRIP`] of values until they are joined, unless it has failed.
    pages: Box<[OnceLock<Mutex<Option<Column>>>]>,
    next_page: AtomicUsize,
    bytes: AtomicU64,
    values: OnceLock<Option<Column>>,
}

impl CodeTables {
    pub fn within(budget: &Budget) -> CodeTables {
        CodeTables { kept: Derived::default(), budget: Some(budget.clone()) }
    }

    /// `None` if it would be too large.
    pub(super) fn table(&self, expr: &Expr, reader: &Arc<ColumnReader>) -> Option<Arc<CodeTable>> {
        let Uses::Column(column) = expr.uses else { return None };
        let grains = Grains::of(std::slice::from_ref(expr), column, reader);
        let count = grains.count;
        let bytes = match reader.header.coding {
            Coding::Text(texts) if expr.data_type.has_bytes() => {
                texts.text_bytes.saturating_add(12 * texts.texts)
            }
            Coding::Text(texts) => 8 * texts.texts,
            _ => (count <= MOST_NUMBERS).then(|| 8 * count as u64)?,
        };
        let most_bytes = match &self.budget {
            Some(budget) if bytes > SMALL_BYTES / 16 && expr.as_column().is_none() => {
                budget.batch_bytes(u64::MAX).max(SMALL_BYTES)
            }
            _ => SMALL_BYTES,
        };
        let is_it = |it: &CodeTable| Arc::ptr_eq(&it.reader, reader) && it.expr == *expr;
        (bytes <= most_bytes).then(|| {
            self.kept.find(is_it).unwrap_or_else(|| {
                let table =
                    Arc::new(CodeTable::new(expr.clone(), grains, reader.clone(), most_bytes));
                self.kept.keep(table.clone(), bytes, MOST_KEPT * most_bytes);
                table
            })
        })
    }
}

impl CodeTable {
    fn new(expr: Expr, grains: Grains, reader: Arc<ColumnReader>, most_bytes: u64) -> CodeTable {
        let pages = (grains.count as usize + 1).div_ceil(STRIP);
        let (rows_asked, next_page, bytes, values) = Default::default();
        let pages = (0..pages).map(|_| OnceLock::new()).collect();
        CodeTable { expr, grains, reader, most_bytes, rows_asked, pages, next_page, bytes, values }
    }

    /// The value for each grain, and last for NULL, once filling it is less work than the rows will be. So many
    /// `rows` are asked for now, and the segment has about `expected` if it goes on like these.
    pub fn values(&self, rows: usize, expected: u64) -> Option<&Column> {
        if let Some(values) = self.values.get() {
            return values.as_ref();
        }
        let count = self.grains.count as u64;
        let asked = self.rows_asked.fetch_add(rows as u64, Ordering::Relaxed) + rows as u64;
        if asked <= if expected > count { count / TELLING_PART } else { count } {
            return None;
        }
        let pages = std::iter::repeat_with(|| self.next_page.fetch_add(1, Ordering::Relaxed));
        pages.take_while(|&page| page < self.pages.len()).for_each(|page| _ = self.page(page));
        let pages = (0..self.pages.len()).map(|page| locked(self.page(page)).take());
        // All pages are taken, to free them even if one has failed.
        let join =
            || Vec::from_iter(pages).into_iter().collect::<Option<_>>().map(Column::concatenate);
        self.values.get_or_init(join).as_ref()
    }

    fn page(&self, page: usize) -> &Mutex<Option<Column>> {
        let compute = || {
            let (count, first) = (self.grains.count as u64, (page * STRIP) as u64);
            let codes = (first..=count)
                .take(STRIP)
                .map(|it| (it < count).then(|| self.grains.first_code(it)));
            // A value that no row has may fail, and then the rows are computed on their own.
            let values = evaluate_codes(&self.expr, &self.reader, codes).ok();
            let values =
                if self.expr.as_column().is_some() { values } else { values.map(without_repeats) };
            let bytes = values.as_ref().map_or(u32::MAX.into(), |it| it.memory() as u64);
            self.bytes.fetch_add(bytes, Ordering::Relaxed);
            values
        };
        // Vectors that have grown are up to half empty.
        let has_room =
            self.bytes.load(Ordering::Relaxed) < (2 * self.most_bytes).min(u32::MAX.into());
        self.pages[page].get_or_init(|| Mutex::new(has_room.then(compute).flatten()))
    }
}

/// Neighbouring codes often give the same text, which is then stored once, and hashed once by a group.
fn without_repeats(mut column: Column) -> Column {
    let Values::Text { strings, ids } = &mut column.values else { return column };
    let (mut distinct, mut numbers) = (Interner::default(), Vec::new());
    distinct.intern_all(strings, &mut numbers);
    ids.iter_mut().for_each(|id| *id = numbers.get(*id as usize).map_or(0, |&it| it));
    column.with_texts(distinct)
}
