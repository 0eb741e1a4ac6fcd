//! Lets texts and scattered ids go through joins and groups as their [`Ordinals`]. They become values
//! again where a function reads them, or at the end.
//!
//! Columns that are compared with each other, or that one column hands on, are a *class*, which is
//! numbered as a whole.

use std::sync::Arc;

use bitsift_value::{DataType, Result};
use foldhash::{HashMap, HashSet};

use super::estimate::Estimator;
use super::ordinal_classes::{Class, Classes};
use crate::bounds::Bounds;
use crate::expr::{Expr, Function, Subquery, logic};
use crate::leaf;
use crate::ordinals::{BYTES_AN_ENTRY, Ordinals};
use crate::plan::{Arena, ColumnId, Measure, Plan, Projection};
use crate::runtime::Budget;

/// With fewer values, a table groups by its own codes as fast, and scattered numbers hash in cache.
const MANY_VALUES: f64 = 16_384.0;
/// Decoding and hashing a row takes as long as numbering this many entries, over a few queries.
const ENTRIES_A_ROW: f64 = 8.0;
/// How many values a column has is known only roughly, so a filter is trusted only if it is this much smaller.
const FILTER_MARGIN: f64 = 64.0;
/// So many are numbered in no time.
const FREE_ENTRIES: f64 = 4096.0;
/// Numbers are scattered if their range has more than this many for each row.
const DENSE_KEYS_A_ROW: u64 = 8;

/// Returns the ordinals that the plans then use.
pub(super) fn encode(
    root: &mut Projection,
    subplans: &mut [Projection],
    arena: &Arena,
    budget: &Budget,
) -> Result<Vec<Arc<Ordinals>>> {
    let (mut encoder, mut all) = (Encoder::default(), Vec::new());
    let Classes { all: classes, shared, key_lists } = Classes::of(root, subplans);
    let estimator = Estimator::new(subplans);
    for class in classes {
        let Some(ordinals) = ordinals_for(&class, &estimator)?.map(Arc::new) else {
            continue;
        };
        let entries = all.iter().chain([&ordinals]).map(|it| it.entries()).sum::<u64>();
        if !budget.affords(entries * BYTES_AN_ENTRY / 4) {
            continue;
        }
        for id in class.columns {
            encoder.columns.insert(id, (arena.column(DataType::BigInt).0, ordinals.clone()));
        }
        all.push(ordinals);
    }
    if all.is_empty() {
        return Ok(all);
    }
    encoder.key_lists = key_lists;
    let is_encoded = |it: &Expr| it.as_column().is_some_and(|id| encoder.columns.contains_key(&id));
    encoder.key_lists.retain(|&subplan| subplans[subplan].outputs.iter().all(is_encoded));
    for (at, subplan) in subplans.iter_mut().enumerate() {
        encoder.projection(subplan)?;
        if shared.contains(&at) || encoder.key_lists.contains(&at) {
            subplan.outputs.iter_mut().for_each(keep_ordinal);
        }
    }
    encoder.projection(root)?;
    super::picked_keys::number(root, arena).map(|()| all)
}

/// `None` if they would not pay.
fn ordinals_for(class: &Class, estimator: &Estimator) -> Result<Option<Ordinals>> {
    let is_text = class.data_type.has_bytes();
    if !(class.is_key || is_text && class.is_joined) {
        return Ok(None);
    }
    let (mut bounds, mut table_rows) = (Some(Bounds::EMPTY), 0);
    for &(scan, column) in class.stored.iter().filter(|_| !is_text) {
        bounds = bounds.zip(Bounds::of_column(&scan.table, column)?).map(|(a, b)| a.with(b));
        table_rows = scan.table.rows().max(table_rows);
    }
    if !is_text && bounds.is_some_and(|it| it.len() <= DENSE_KEYS_A_ROW * table_rows) {
        return Ok(None);
    }
    let values = class.stored.iter().map(|(scan, column)| leaf::most_values(&scan.table, *column));
    let values = values.collect::<Result<Vec<f64>>>()?;
    if values.iter().all(|&it| it < MANY_VALUES) && !(is_text && class.leaves_table) {
        return Ok(None);
    }
    let (mut sources, mut rows) = (Vec::new(), Vec::new());
    for &(scan, column) in &class.stored {
        let plain = scan.filter.iter().filter(|it| leaf::is_plain(it)).map(|it| scan.localize(it));
        for segment in leaf::segments_in_range(&scan.table, plain.collect())? {
            sources.push((segment.column(column)?, segment.rows()));
        }
        rows.push(estimator.passing_rows(scan)?);
    }
    let largest = class.stored.iter().max_by_key(|it| it.0.table.rows());
    let Some(first) = largest.and_then(|it| it.0.table.segments.first()) else {
        return Ok(None);
    };
    let Some(ordinals) = Ordinals::new(class.data_type, sources, first.clone())? else {
        return Ok(None);
    };
    // The side with the fewest rows filters the others.
    let fewest =
        if class.is_filtered { rows.iter().copied().fold(f64::MAX, f64::min) } else { f64::MAX };
    let flowing: f64 = rows
        .iter()
        .zip(values)
        .map(|(rows, all)| rows * (FILTER_MARGIN * fewest / all).min(1.0))
        .sum();
    let entries = ordinals.entries();
    let pays =
        entries == 0 || class.is_key && entries as f64 <= FREE_ENTRIES + ENTRIES_A_ROW * flowing;
    let fits = entries < u64::from(u32::MAX);
    Ok((pays && fits).then_some(ordinals))
}

#[derive(Default)]
struct Encoder {
    /// For each column that is encoded, the new one of its ordinals.
    columns: HashMap<ColumnId, (ColumnId, Arc<Ordinals>)>,
    /// The subplans after `IN` that give ordinals.
    key_lists: HashSet<usize>,
}

/// The ordinal that `value` is made from, if it is nothing more.
pub(super) fn ordinal_in(value: &Expr) -> Option<(&Arc<Ordinals>, &Expr)> {
    match value.as_call()? {
        (Function::ValueOf(ordinals), [ordinal]) => Some((ordinals, ordinal)),
        _ => None,
    }
}

/// Where an ordinal will do as well as its value, does not make the value.
fn keep_ordinal(value: &mut Expr) {
    if let Some((_, ordinal)) = ordinal_in(value) {
        *value = ordinal.clone();
    }
}

impl Encoder {
    fn projection(&self, projection: &mut Projection) -> Result<()> {
        projection.plan.try_rewrite(&mut |plan| self.operator(plan))?;
        projection.outputs.iter_mut().try_for_each(|it| self.expr(it).map(|new| *it = new))
    }

    /// The same value, from ordinals.
    fn expr(&self, expr: &Expr) -> Result<Expr> {
        if !expr.reads_any(&|id| self.columns.contains_key(&id)) {
            return Ok(expr.clone());
        } else if let Some((id, ordinals)) = expr.as_column().map(|id| &self.columns[&id]) {
            let ordinal = Expr::column(*id, DataType::BigInt);
            return Expr::apply(Function::ValueOf(ordinals.clone()), expr.data_type, vec![ordinal]);
        }
        let call = expr.map_arguments(|it| crate::stack::deeper(|| self.expr(it)))?;
        let Some((function, arguments)) = call.as_call() else { return Ok(call) };
        match (function, &Vec::from_iter(arguments.iter().map(ordinal_in))[..]) {
            (Function::Compare(_) | Function::Same, &[Some((own, a)), Some((other, b))])
                if own == other =>
            {
                Expr::apply(function.clone(), DataType::Boolean, vec![a.clone(), b.clone()])
            }
            (Function::IsNull, &[Some((_, ordinal))]) => logic::is_null(ordinal.clone()),
            (Function::Subquery(Subquery::In(subplan)), &[Some((_, ordinal))])
                if self.key_lists.contains(subplan) =>
            {
                logic::test(function.clone(), ordinal.clone())
            }
            _ => Ok(call),
        }
    }

    /// Gives a column that is defined as `value` its new id, if it has one.
    fn define(&self, id: &mut ColumnId, value: &mut Expr) {
        if let Some(&(new, _)) = self.columns.get(id) {
            *id = new;
            *value = if value.is_null() { Expr::null(DataType::BigInt) } else { value.clone() };
            keep_ordinal(value);
        }
    }

    fn operator(&self, plan: &mut Plan) -> Result<()> {
        let mut outcome = Ok(());
        plan.for_each_expr_mut(&mut |expr| match self.expr(expr) {
            Ok(new) => *expr = new,
            Err(error) => outcome = Err(error),
        });
        let new_id = |id: ColumnId| self.columns.get(&id).map_or(id, |it| it.0);
        match plan {
            Plan::Scan(scan) => {
                for id in scan.ids() {
                    let Some((new, ordinals)) = self.columns.get(&id) else { continue };
                    let stored = vec![Expr::column(id, ordinals.data_type)];
                    let ordinal = Function::Ordinal(ordinals.clone());
                    scan.ordinals.push((*new, Expr::apply(ordinal, DataType::BigInt, stored)?));
                }
                // Its own conditions read the stored values, which have bitmaps.
                scan.filter = scan.filter.iter().map(|it| it.with_stored(&scan.ordinals)).collect();
            }
            Plan::Project { columns, .. } => {
                columns.iter_mut().for_each(|(id, value)| self.define(id, value))
            }
            Plan::Aggregate { keys, aggregates, .. } => {
                keys.iter_mut().for_each(|(id, value)| self.define(id, value));
                let counts = aggregates.iter_mut().filter(|it| it.1.measure == Measure::Count);
                counts.flat_map(|it| &mut it.1.argument).for_each(keep_ordinal);
            }
            Plan::Shared { columns, .. } => columns.iter_mut().for_each(|it| it.0 = new_id(it.0)),
            Plan::Union { inputs, columns } => {
                for (at, id) in columns.iter_mut().enumerate() {
                    inputs.iter_mut().for_each(|it| self.define(&mut { *id }, &mut it.outputs[at]));
                    *id = new_id(*id);
                }
            }
            Plan::Window { window, .. } => window.partition.iter_mut().for_each(keep_ordinal),
            // A table finds its top rows on the slices of the stored column.
            Plan::Sort { input, keys } if !matches!(**input, Plan::Scan(_)) => {
                keys.iter_mut().for_each(|key| keep_ordinal(&mut key.expr))
            }
            _ => {}
        }
        outcome
    }
}
