//! A plan in words, in the order that its rows take: a table first, and then each step after it. What
//! a step holds or reads beside those rows is indented below it.

use std::sync::Arc;

use bitsift_value::{Result, excerpt};

use crate::bounds::Bounds;
use crate::expr::{Expr, Function, Subquery};
use crate::keys::ALWAYS_DENSE_BYTES;
use crate::leaf::{self, first_few};
use crate::plan::{
    IdSets, Join, JoinKey, JoinKind, Lineage, ManyGroups, Plan, Projection, Query, Scan, SortKey,
};
use crate::runtime::Runtime;
use crate::stack::deeper;

pub(crate) fn explain(
    query: &Query,
    filters: &leaf::SharedFilters,
    runtime: &Arc<Runtime>,
) -> Result<Vec<String>> {
    let subplans = query.arena.subplans.borrow();
    let mut words = Words::new(query, &subplans, filters, runtime);
    words.projection(&query.root)?;
    let mut next = 0;
    while let Some(&subplan) = words.used.get(next) {
        words.line(format!("subquery {}, run once:", subplan + 1));
        words.indented(|words| words.projection(&subplans[subplan]))?;
        next += 1;
    }
    Ok(words.lines)
}

/// Some parts of `query`, each under its heading.
pub(crate) fn sections(
    query: &Query,
    sections: &[(String, &Projection)],
    runtime: &Arc<Runtime>,
) -> Result<Vec<String>> {
    let (subplans, filters) = (query.arena.subplans.borrow(), Default::default());
    let mut words = Words::new(query, &subplans, &filters, runtime);
    for (heading, projection) in sections {
        words.line(heading);
        words.indented(|words| words.projection(projection))?;
    }
    Ok(words.lines)
}

struct Words<'a> {
    lineage: Lineage<'a>,
    subplans: &'a [Projection],
    filters: &'a leaf::SharedFilters,
    runtime: &'a Arc<Runtime>,
    lines: Vec<String>,
    depth: usize,
    /// The subplans that have been named.
    used: Vec<usize>,
}

impl<'a> Words<'a> {
    fn new(
        query: &'a Query,
        subplans: &'a [Projection],
        filters: &'a leaf::SharedFilters,
        runtime: &'a Arc<Runtime>,
    ) -> Self {
        let lineage = Lineage::of(&query.root.plan, subplans);
        Words { lineage, subplans, filters, runtime, lines: Vec::new(), depth: 0, used: Vec::new() }
    }

    fn line(&mut self, text: impl AsRef<str>) {
        self.lines.push("  ".repeat(self.depth) + text.as_ref());
    }

    fn indented(&mut self, write: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        self.depth += 1;
        deeper(|| write(self)).inspect(|()| self.depth -= 1)
    }

    fn value(&self, expr: &Expr) -> String {
        expr.describe(&|id| self.lineage.name(id))
    }

    fn values<'e>(&self, exprs: impl IntoIterator<Item = &'e Expr>) -> String {
        first_few(exprs.into_iter().map(|it| self.value(it)), ", ")
    }

    fn order(&self, keys: &[SortKey]) -> String {
        first_few(
            keys.iter()
                .map(|key| self.value(&key.expr) + if key.descending { " DESC" } else { "" }),
            ", ",
        )
    }

    fn note_use(&mut self, subplan: usize) {
        self.used.extend((!self.used.contains(&subplan)).then_some(subplan));
    }

    fn note_subqueries(&mut self, expr: &Expr) {
        expr.for_each_subquery(&mut |subquery| {
            if let Subquery::Scalar(subplan) | Subquery::Exists(subplan) | Subquery::In(subplan) =
                *subquery
            {
                self.note_use(subplan);
            }
        });
    }

    fn projection(&mut self, Projection { plan, outputs }: &Projection) -> Result<()> {
        let skipping = self.steps(plan)?;
        outputs.iter().for_each(|it| self.note_subqueries(it));
        if leaf::as_listing(plan).is_some() && !outputs.is_empty() {
            self.line(format!("fetch {} from the slices", self.values(outputs)));
        }
        skipping.iter().for_each(|line| self.line(line));
        Ok(())
    }

    /// Returns the line on the blocks that its table skips, which comes last.
    fn steps(&mut self, plan: &Plan) -> Result<Option<String>> {
        plan.for_each_expr(&mut |expr| self.note_subqueries(expr));
        let mut skipping = match (plan, plan.inputs().first()) {
            (Plan::Join(_) | Plan::IdSets(_) | Plan::Union { .. } | Plan::Recursive { .. }, _)
            | (_, None) => None,
            (_, Some(input)) => deeper(|| self.steps(input))?,
        };
        match plan {
            Plan::Scan(scan) => skipping = Some(self.table(scan)?),
            Plan::TagCounts { scan, list, .. } => {
                skipping = Some(self.table(scan)?);
                self.line(format!(
                    "unnest {}: popcount of each tag's bitmap, or decode the lists",
                    self.value(list)
                ));
            }
            Plan::Values { batch, .. } => self.line(format!("given rows: {}", batch.rows)),
            Plan::Series { arguments, .. } => {
                self.line(format!("series of {}", self.values(arguments)))
            }
            Plan::Shared { subplan, .. } => {
                self.note_use(*subplan);
                self.line(format!("the rows of subquery {}", subplan + 1));
            }
            Plan::Working { .. } => self.line("the rows of the step before"),
            Plan::Filter { input, conditions } => {
                let verb = if matches!(**input, Plan::Aggregate { .. }) {
                    "having"
                } else {
                    "keep the rows where"
                };
                self.line(format!(
                    "{verb} {}",
                    first_few(conditions.iter().map(|it| self.value(it)), " AND ")
                ));
            }
            Plan::Project { columns, .. } => {
                let computed =
                    self.values(columns.iter().map(|it| &it.1).filter(|it| it.as_call().is_some()));
                (!computed.is_empty()).then(|| self.line(format!("compute {computed}")));
            }
            Plan::Unnest { list, .. } => {
                self.line(format!("unnest {}: decode the lists", self.value(list)))
            }
            Plan::Draw { .. } => self.line("draw a number for each row"),
            Plan::Join(join) => skipping = self.join(join)?,
            Plan::IdSets(sets) => self.id_sets(sets)?,
            Plan::Aggregate { input, keys, aggregates, many } => {
                let (keys, table) = (
                    self.values(keys.iter().map(|it| &it.1)),
                    if let (Plan::Scan(scan), None) = (&**input, many.and_then(|it| it.ids)) {
                        Some(scan)
                    } else {
                        None
                    },
                );
                let how = match (many, table) {
                    (Some(ManyGroups { ids: Some(_), .. }), _) => {
                        "a state for each id in arrays, a range of ids at a time"
                    }
                    (Some(_), _) => {
                        "by a table of the keys, in partitions if they prove to be many"
                    }
                    (None, Some(_)) => "split by bitmaps, or by codes from the slices",
                    (None, None) => "by a table of the keys",
                };
                (!keys.is_empty()).then(|| self.line(format!("group by {keys}: {how}")));
                if let Some(leaders) = many.and_then(|it| it.leaders) {
                    let which = if leaders.by_count.is_some() { "largest" } else { "first" };
                    self.line(format!(
                        "only the rows that can be in the {which} groups are grouped"
                    ));
                }
                let is_one_count = keys.is_empty()
                    && aggregates.iter().all(|it| it.1 == crate::plan::Aggregate::COUNT_ROWS);
                let is_counted =
                    table.filter(|it| is_one_count && !it.filter.iter().any(Expr::has_subquery));
                let is_counted = is_counted
                    .map(|scan| self.lowered(scan))
                    .transpose()?
                    .is_some_and(|it| it.has_stored_counts());
                for (_, aggregate) in aggregates {
                    let how = if table.is_some() {
                        leaf::describe_method(aggregate, is_counted)
                    } else if keys.is_empty()
                        && matches!(&**input, Plan::IdSets(it) if aggregates.iter().all(|own| it.is_counted_by(&own.1)))
                    {
                        "popcount of the set"
                    } else {
                        "row by row"
                    };
                    self.line(format!(
                        "{}: {how}",
                        aggregate.describe(&|id| self.lineage.name(id))
                    ));
                }
            }
            Plan::Window { window, functions, .. } => {
                let functions = first_few(
                    functions.iter().map(|it| it.1.describe(&|id| self.lineage.name(id))),
                    ", ",
                );
                self.line(format!(
                    "window (partition by {}; order by {}): {functions}",
                    self.values(&window.partition),
                    self.order(&window.order)
                ));
            }
            Plan::Sort { keys, .. } => self.line(format!("order by {}", self.order(keys))),
            Plan::Limit { offset, limit, .. } => {
                if let (Some((_, [first, ..], _, Some(_))), Some(sort)) =
                    (leaf::as_listing(plan), self.lines.last_mut())
                    && first.expr.as_column().is_some()
                {
                    sort.push_str(": top rows by slices, skipping blocks that cannot place");
                }
                (*offset > 0).then(|| self.line(format!("offset {offset}")));
                limit.iter().for_each(|limit| self.line(format!("limit {limit}")));
            }
            Plan::Union { inputs, .. } => {
                for (at, input) in inputs.iter().enumerate() {
                    self.line(if at == 0 { "all rows of:" } else { "and of:" });
                    self.indented(|words| words.projection(input))?;
                }
            }
            Plan::Recursive { start, step, is_distinct, .. } => {
                self.line("start with:");
                self.indented(|words| words.projection(start))?;
                self.line(if *is_distinct {
                    "and repeat while it finds new rows:"
                } else {
                    "and repeat while it finds rows:"
                });
                self.indented(|words| words.projection(step))?;
            }
        }
        Ok(skipping)
    }

    /// The part of its filter that needs no subquery, made ready for each segment.
    fn lowered(&self, scan: &Scan) -> Result<leaf::Scan> {
        let known: Vec<Expr> = scan
            .filter
            .iter()
            .filter(|it| !it.has_subquery())
            .map(|it| scan.localize(it))
            .collect();
        match leaf::Scan::sharing(&scan.table, &known, self.filters, self.runtime)? {
            Some(rows) => Ok(rows),
            None => leaf::Scan::new(
                &scan.table,
                &leaf::Predicate::of_all(&known)?,
                self.runtime.clone(),
            ),
        }
    }

    fn table(&mut self, scan: &Scan) -> Result<String> {
        let lowered = self.lowered(scan)?;
        leaf::describe(&excerpt(&scan.name), &lowered)?.iter().for_each(|line| self.line(line));
        for condition in scan.filter.iter().filter(|it| it.has_subquery()) {
            self.line(format!("  and, once its subquery is known, {}", self.value(condition)));
        }
        for (id, ordinal) in &scan.ordinals {
            if let Some((Function::Ordinal(ordinals), _)) = ordinal.as_call() {
                let (name, form) = (self.lineage.name(*id), ordinals.describe());
                self.line(format!("{name} goes on as {form}, and is decoded last"));
            }
        }
        Ok(lowered.skipping())
    }

    fn id_sets(&mut self, sets: &IdSets) -> Result<()> {
        for (at, (input, uses)) in sets.inputs.iter().zip(sets.uses()).enumerate() {
            let id = self.value(&input.outputs[0]);
            self.line(match uses {
                0 => format!("the order of the first rows with each {id} in:"),
                _ => format!("set {}, a bitmap of {id} in:", at + 1),
            });
            self.indented(|words| words.side(&input.plan))?;
        }
        let order = if sets.order.is_some() { ", in the order of their first rows" } else { "" };
        self.line(format!("the ids of {}{order}", sets.members.describe()));
        Ok(())
    }

    fn side(&mut self, plan: &Plan) -> Result<()> {
        self.steps(plan).map(|skipping| skipping.iter().for_each(|line| self.line(line)))
    }

    /// Whether the held side's `keys` are known to be close enough together for a bitmap.
    fn are_dense(&self, keys: &[JoinKey], join: &Join) -> Result<bool> {
        keys.iter().try_fold(true, |all, key| {
            let (value, side) =
                if join.builds_left { (&key.left, &join.left) } else { (&key.right, &join.right) };
            Ok(all
                && Bounds::of(value, side, self.subplans)?
                    .is_some_and(|it| it.len() / 8 <= ALWAYS_DENSE_BYTES))
        })
    }

    fn join(&mut self, join: &Join) -> Result<Option<String>> {
        let (streamed, held) =
            if join.builds_left { (&join.right, &join.left) } else { (&join.left, &join.right) };
        let skipping = deeper(|| self.steps(streamed))?;
        let conditions: Vec<Expr> = join.conditions.iter().chain(&join.tested).cloned().collect();
        let (keys, others) = JoinKey::split(&conditions, &join.left.columns());
        let kind = match join.kind {
            JoinKind::Inner => "inner",
            JoinKind::Left => "left",
            JoinKind::Full => "full",
            JoinKind::Single => "single-row",
            JoinKind::Semi => "semi",
            JoinKind::Anti => "anti",
            JoinKind::Mark(_) => "mark",
        };
        let on = first_few(
            keys.iter()
                .map(|key| format!("{} = {}", self.value(&key.left), self.value(&key.right))),
            " AND ",
        );
        let mut text = if keys.is_empty() {
            format!("{kind} join of all pairs")
        } else {
            format!("{kind} join on {on}")
        };
        if !others.is_empty() {
            text +=
                &format!(" where {}", first_few(others.iter().map(|it| self.value(it)), " AND "));
        }
        text.extend(join.rows.get().map(|rows| format!(", about {rows:.0} rows")));
        text += if join.builds_left { ", holding (as its left side)" } else { ", holding" };
        let is_set = join.kind == JoinKind::Anti && matches!(held, Plan::IdSets(_));
        text += if keys.is_empty() || !(is_set || join.filters_streamed_side()) {
            " these rows:"
        } else if is_set || self.are_dense(&keys, join)? {
            " these rows, whose keys may filter those above as a bitmap:"
        } else {
            " these rows, whose keys may filter those above:"
        };
        self.line(text);
        self.indented(|words| words.side(held))?;
        Ok(skipping)
    }
}
