//! An expression of one column, computed once for each code of a segment, or each grain of those, and then
//! looked up. The threads of a scan fill such a table together.

use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, OnceLock};

use bitsift_store::{Coding, ColumnReader};
use bitsift_value::{Column, Interner, Strings, Values};

use super::{Expr, Grains, STRIP, Uses, evaluate_codes};
use crate::runtime::{Budget, locked};

/// Most codes of numbers stand for no row, so no more than these are computed.
pub(crate) const MOST_NUMBERS: u128 = 1 << 16;
/// A table of a column's own texts spares only their decoding, and takes no more than this. Nor do all the
/// tables for one block.
const SMALL_BYTES: u64 = 16 << 20;
/// A scan's tables together take at most this share of the budget, and this much.
const BUDGET_SHARE: u64 = 8;
const MOST_BYTES: u64 = 512 << 20;
const MOST_KEPT: usize = 64;
/// Rows go on as densely as they began, once they have come to this part of the codes.
const TELLING_PART: u64 = 32;

/// The tables of one scan or, by default, of one block.
#[derive(Default)]
pub(crate) struct CodeTables {
    /// Also those that nobody uses now, for threads that are still to come to their segments.
    kept: Mutex<Vec<Arc<CodeTable>>>,
    /// What they all take.
    bytes: Arc<AtomicU64>,
    budget: Option<Budget>,
}

pub(super) struct CodeTable {
    pub expr: Expr,
    pub grains: Grains,
    reader: Arc<ColumnReader>,
    rows_asked: AtomicU64,
    /// Each has a [`STRIP`] of values until they are joined, unless it has failed.
    pages: Box<[OnceLock<Mutex<Option<Column>>>]>,
    next_page: AtomicUsize,
    has_failed: AtomicBool,
    bytes: AtomicU64,
    bytes_of_all: Arc<AtomicU64>,
    values: OnceLock<Option<Column>>,
}

impl CodeTables {
    pub fn within(budget: &Budget) -> CodeTables {
        CodeTables { budget: Some(budget.clone()), ..CodeTables::default() }
    }

    /// Whether `more` bytes fit, if need be in place of the tables that nobody uses.
    fn make_room(&self, more: u64) -> bool {
        let fits = || {
            let needed = self.bytes.load(Ordering::Relaxed).saturating_add(more);
            match &self.budget {
                // So little is not worth asking how much memory there is.
                Some(_) if needed <= SMALL_BYTES / 64 => true,
                Some(budget) => needed <= MOST_BYTES.min(budget.limit() / BUDGET_SHARE),
                None => needed <= SMALL_BYTES,
            }
        };
        fits() || {
            locked(&self.kept).retain(|it| Arc::strong_count(it) > 1);
            fits()
        }
    }

    /// `None` if it would be too large.
    pub(super) fn table(&self, expr: &Expr, reader: &Arc<ColumnReader>) -> Option<Arc<CodeTable>> {
        let Uses::Column(column) = expr.uses else { return None };
        let grains = Grains::of(std::slice::from_ref(expr), column, reader);
        let count = grains.count;
        let bytes = match reader.header.coding {
            Coding::Text(texts) if expr.as_column().is_some() => {
                texts.text_bytes.saturating_add(12 * texts.texts)
            }
            // Computed texts may well be shorter than those that they come from, and alike.
            Coding::Text(texts) => 8 * texts.texts,
            _ => (count <= MOST_NUMBERS).then(|| 8 * count as u64)?,
        };
        let is_it = |it: &&Arc<CodeTable>| Arc::ptr_eq(&it.reader, reader) && it.expr == *expr;
        if let Some(known) = locked(&self.kept).iter().find(is_it) {
            return Some(known.clone());
        } else if expr.as_column().is_some() && bytes > SMALL_BYTES {
            return None;
        }
        self.make_room(bytes).then(|| {
            let table = Arc::new(CodeTable {
                expr: expr.clone(),
                grains,
                reader: reader.clone(),
                rows_asked: AtomicU64::new(0),
                pages: (0..(count as usize + 1).div_ceil(STRIP)).map(|_| OnceLock::new()).collect(),
                next_page: AtomicUsize::new(0),
                has_failed: AtomicBool::new(false),
                bytes: AtomicU64::new(0),
                bytes_of_all: self.bytes.clone(),
                values: OnceLock::new(),
            });
            let mut kept = locked(&self.kept);
            kept.truncate(MOST_KEPT);
            kept.insert(0, table.clone());
            table
        })
    }
}

impl CodeTable {
    /// The value for each grain, and last for NULL, once filling it is less work than the rows will be. So many
    /// `rows` are asked for now, and the segment has about `expected` if it goes on like these.
    pub fn values(&self, all: &CodeTables, rows: usize, expected: u64) -> Option<&Column> {
        if let Some(values) = self.values.get() {
            return values.as_ref();
        }
        let count = self.grains.count as u64;
        let asked = self.rows_asked.fetch_add(rows as u64, Ordering::Relaxed) + rows as u64;
        let will_pay = expected > count && all.budget.is_some();
        if asked <= if will_pay { count / TELLING_PART } else { count } {
            return None;
        }
        let pages = std::iter::repeat_with(|| self.next_page.fetch_add(1, Ordering::Relaxed));
        pages.take_while(|&page| page < self.pages.len()).for_each(|page| _ = self.page(page, all));
        let join = || {
            // All pages are taken, to free them even if one has failed.
            let pages =
                Vec::from_iter((0..self.pages.len()).map(|it| locked(self.page(it, all)).take()));
            let values = pages.into_iter().collect::<Option<_>>().map(joined);
            if values.is_none() {
                self.release();
            }
            values
        };
        self.values.get_or_init(join).as_ref()
    }

    fn page(&self, page: usize, all: &CodeTables) -> &Mutex<Option<Column>> {
        let compute = || {
            let (count, first) = (self.grains.count as u64, (page * STRIP) as u64);
            let codes = (first..=count).take(STRIP);
            let codes = codes.map(|it| (it < count).then(|| self.grains.first_code(it)));
            // A value that no row has may fail, and then the rows are computed on their own.
            let values = evaluate_codes(&self.expr, &self.reader, codes).ok()?;
            let values =
                if self.expr.as_column().is_some() { values } else { without_repeats(values) };
            let bytes = values.memory() as u64;
            all.make_room(bytes).then(|| {
                self.bytes.fetch_add(bytes, Ordering::Relaxed);
                all.bytes.fetch_add(bytes, Ordering::Relaxed);
                values
            })
        };
        self.pages[page].get_or_init(|| {
            let values = (!self.has_failed.load(Ordering::Relaxed)).then(compute).flatten();
            self.has_failed.fetch_or(values.is_none(), Ordering::Relaxed);
            Mutex::new(values)
        })
    }

    fn release(&self) {
        self.bytes_of_all.fetch_sub(self.bytes.swap(0, Ordering::Relaxed), Ordering::Relaxed);
    }
}

impl Drop for CodeTable {
    fn drop(&mut self) {
        self.release()
    }
}

/// All `pages` end to end.
fn joined(pages: Vec<Column>) -> Column {
    let data_type = pages[0].data_type;
    if !data_type.has_bytes() {
        return Column::concatenate(pages);
    }
    let (mut all, mut all_ids, mut nulls) = (Strings::default(), Vec::new(), Vec::new());
    for page in pages {
        let Values::Text { strings, ids } = &page.values else { continue };
        if page.has_nulls() {
            nulls.resize(all_ids.len(), false);
            nulls.extend(page.nulls());
        }
        let (first, last) =
            (all.len() as u32, (all.len() + strings.len()).saturating_sub(1) as u32);
        all_ids.extend(ids.iter().map(|id| last.min(first + id)));
        strings.iter().for_each(|text| _ = all.push(text));
    }
    Column::from_texts(data_type, all, all_ids, nulls)
}

/// Neighbouring codes often give the same text, which is then stored once, and hashed once by a group.
fn without_repeats(mut column: Column) -> Column {
    let Values::Text { strings, ids } = &mut column.values else { return column };
    let (mut distinct, mut numbers) = (Interner::default(), Vec::new());
    distinct.intern_all(strings, &mut numbers);
    ids.iter_mut().for_each(|id| *id = numbers.get(*id as usize).map_or(0, |&it| it));
    column.with_texts(distinct)
}
