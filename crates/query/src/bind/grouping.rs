//! `GROUP BY` and `DISTINCT`, and how the expressions after them read their groups.

use bitsift_value::{DataType, Error, Fault, Result};
use foldhash::HashMap;
use sqlparser::ast;

use super::expression::{ExprBinder, misplaced};
use super::pending::Correlated;
use super::scope::Scope;
use super::select_list::at_position;
use crate::expr::Expr;
use crate::plan::{Aggregate, Arena, ColumnId, ColumnSet, Measure, Needed, Plan, SortKey};
use crate::rewrite::grouping_sets;

const MOST_SETS: usize = 4096;

#[derive(Default)]
pub(super) struct GroupBy {
    /// Whether the query is grouped even without an aggregate.
    pub is_given: bool,
    pub keys: Vec<Expr>,
    /// The grouping sets, by positions in `keys`.
    sets: Vec<Vec<usize>>,
}

impl GroupBy {
    /// `items` is `None` for `GROUP BY ALL`.
    pub fn bind(items: Option<&[ast::Expr]>, outputs: &[Expr], scope: &Scope) -> Result<GroupBy> {
        let Some(items) = items else {
            let is_key = |it: &&Expr| {
                !scope.pending.borrow().late.touches(it)
                    && (it.reads_any(&|_| true) || it.is_volatile())
            };
            return Ok(GroupBy::of(outputs.iter().filter(is_key).cloned().collect()));
        };
        let mut group_by = GroupBy { is_given: !items.is_empty(), ..GroupBy::default() };
        group_by.sets = group_by.combinations(items, outputs, scope)?;
        for set in &mut group_by.sets {
            set.sort_unstable();
            set.dedup();
        }
        Ok(group_by)
    }

    pub fn of(keys: Vec<Expr>) -> GroupBy {
        let mut group_by = GroupBy { is_given: !keys.is_empty(), ..GroupBy::default() };
        keys.into_iter().for_each(|key| _ = group_by.place(key));
        GroupBy { sets: vec![(0..group_by.keys.len()).collect()], ..group_by }
    }

    fn place(&mut self, key: Expr) -> usize {
        let place = self.keys.iter().position(|it| *it == key).unwrap_or(self.keys.len());
        self.keys.extend((place == self.keys.len()).then_some(key));
        place
    }

    /// Each way to take one set of each item.
    fn combinations(
        &mut self,
        items: &[ast::Expr],
        outputs: &[Expr],
        scope: &Scope,
    ) -> Result<Vec<Vec<usize>>> {
        let mut all = vec![Vec::new()];
        for item in items {
            let sets = self.sets_of(item, outputs, scope)?;
            check_count(all.len() * sets.len())?;
            all = all
                .iter()
                .flat_map(|before| sets.iter().map(move |set| [&before[..], set].concat()))
                .collect();
        }
        Ok(all)
    }

    fn sets_of(
        &mut self,
        item: &ast::Expr,
        outputs: &[Expr],
        scope: &Scope,
    ) -> Result<Vec<Vec<usize>>> {
        let mut each = |lists: &[Vec<ast::Expr>]| {
            lists
                .iter()
                .map(|list| self.combinations(list, outputs, scope))
                .collect::<Result<Vec<_>>>()
                .map(|sets| sets.concat())
        };
        Ok(match item {
            ast::Expr::GroupingSets(lists) => each(lists)?,
            ast::Expr::Rollup(lists) => each(lists).map(|parts| {
                (0..=parts.len()).rev().map(|count| parts[..count].concat()).collect()
            })?,
            ast::Expr::Cube(lists) => {
                let parts = each(lists)?;
                check_count(1 << parts.len().min(20))?;
                let set = |lacking: usize| {
                    (0..parts.len())
                        .filter(|at| lacking >> at & 1 == 0)
                        .flat_map(|at| parts[at].clone())
                        .collect()
                };
                (0..1 << parts.len()).map(set).collect()
            }
            ast::Expr::Tuple(items) => self.combinations(items, outputs, scope)?,
            // A column of the table comes before an alias here, and after it in `ORDER BY`.
            _ => {
                let key = match at_position("GROUP BY", outputs, item)? {
                    Some(key) if scope.pending.borrow().is_late_for("GROUP BY", &key) => {
                        return Err(misplaced(item, "GROUP BY"));
                    }
                    Some(key) => key,
                    None => ExprBinder::new(scope, "GROUP BY").bind(item)?,
                };
                vec![vec![self.place(key)]]
            }
        })
    }

    /// Groups `plan`, and makes `later` and all that is pending in `scope` read the groups.
    pub fn apply(&self, plan: Plan, later: Vec<&mut Expr>, scope: &Scope) -> Result<Plan> {
        let (pending, arena) = (&mut *scope.pending.borrow_mut(), &scope.binder.arena);
        let plan = match pending
            .unnest
            .take_if(|(element, _)| self.keys.iter().any(|key| key.reads(*element)))
        {
            Some((_, list)) if pending.late.touches(&list) => {
                return Err(misplaced(&"what unnest takes", "GROUP BY"));
            }
            Some((element, list)) => Plan::Unnest {
                input: pending.join_subqueries(plan, [&list], arena)?.into(),
                list,
                element,
            },
            None => plan,
        };
        let read = self.keys.iter().chain(pending.aggregates.iter().flat_map(|it| it.1.exprs()));
        let plan = pending.join_subqueries(plan, read, arena)?;
        let mut groups = Groups::new(&plan, &self.keys, self.sets.len() == 1, arena);
        let ungrouped = |id| {
            Error::query(format!(
                "the column {} must be in GROUP BY, or inside an aggregate such as min",
                scope.name_of(id)
            ))
            .because(Fault::Grouping)
        };
        let windows = pending.windows.iter_mut().flat_map(|(window, functions)| {
            window.exprs_mut().chain(functions.iter_mut().flat_map(|it| it.1.exprs_mut()))
        });
        let mut later: Vec<&mut Expr> = later
            .into_iter()
            .chain(windows)
            .chain(pending.unnest.iter_mut().map(|it| &mut it.1))
            .collect();
        // A subquery that is read after grouping is joined there, whether or not it was before.
        pending.subqueries.iter().for_each(|it| groups.hidden.remove(&it.columns));
        for expr in &mut later {
            // A constant is NULL in a set that lacks it as a key.
            let constant = groups.columns.get(expr).filter(|_| self.sets.len() > 1).cloned();
            **expr = constant.map_or_else(|| groups.read(expr).map_err(ungrouped), Ok)?;
        }
        if !pending.subqueries.is_empty() {
            let read = Needed::by(later.iter().map(|it| &**it));
            groups.read_in(&mut pending.subqueries, read).map_err(ungrouped)?;
        }
        let mut aggregates = std::mem::take(&mut pending.aggregates);
        aggregates.append(&mut groups.shapes);
        let place = |key: &Expr| {
            self.keys
                .iter()
                .position(|it| it == key)
                .ok_or_else(|| Error::query("grouping takes the keys of GROUP BY"))
        };
        let groupings = pending
            .groupings
            .iter()
            .map(|(id, keys)| Ok((*id, keys.iter().map(place).collect::<Result<_>>()?)));
        let groupings = groupings.collect::<Result<Vec<_>>>()?;
        if self.sets.len() == 1 {
            return Ok(plan
                .aggregate(groups.keys, aggregates)
                .extend(groupings.iter().map(|it| (it.0, Expr::integer(0))).collect()));
        }
        grouping_sets::expand(plan, groups.keys, aggregates, &self.sets, &groupings, arena)
    }
}

fn check_count(sets: usize) -> Result<()> {
    if sets <= MOST_SETS {
        Ok(())
    } else {
        Err(Error::query(format!("GROUP BY has over {MOST_SETS} grouping sets")))
    }
}

/// Turns expressions over rows into expressions over their groups.
struct Groups {
    /// The rows' columns.
    hidden: ColumnSet,
    keys: Vec<(ColumnId, Expr)>,
    /// What stands for each key afterwards.
    columns: HashMap<Expr, Expr>,
    /// A key keeps only an interval's length, and not whether that is 1 day or 24 hours. These pick one.
    shapes: Vec<(ColumnId, Aggregate)>,
}

impl Groups {
    fn new(plan: &Plan, keys: &[Expr], keeps_shapes: bool, arena: &Arena) -> Self {
        let hidden = plan.columns();
        let (mut columns, mut shapes, mut defined) = (HashMap::default(), Vec::new(), Vec::new());
        for key in keys {
            if let std::collections::hash_map::Entry::Vacant(new) = columns.entry(key.clone()) {
                // A plain column keeps its id, so that a subquery can read it before or after.
                let id = key
                    .as_column()
                    .filter(|&id| hidden.contains(id))
                    .unwrap_or_else(|| arena.column(key.data_type).0);
                defined.push((id, key.clone()));
                if key.as_column() != Some(id) {
                    arena.note_source(id, key);
                }
                new.insert(
                    arena.expr(match key.data_type == DataType::Interval && keeps_shapes {
                        true => {
                            shapes
                                .push_mut((
                                    arena.column(key.data_type).0,
                                    Aggregate::of(Measure::Min, key.clone()),
                                ))
                                .0
                        }
                        false => id,
                    }),
                );
            }
        }
        Groups { hidden, keys: defined, columns, shapes }
    }

    /// Fails with a column that is in no key.
    fn read(&self, expr: &Expr) -> std::result::Result<Expr, ColumnId> {
        match (self.columns.get(expr), expr.as_column()) {
            (Some(column), _) if expr.as_constant().is_none() => Ok(column.clone()),
            (_, Some(id)) if self.hidden.contains(id) => Err(id),
            _ if !self.hidden.touches(expr) => Ok(expr.clone()),
            _ => expr.map_arguments(|argument| self.read(argument)),
        }
    }

    /// The same for the `subqueries` whose columns are `read` after grouping.
    fn read_in(
        &self,
        subqueries: &mut [Correlated],
        mut read: Needed,
    ) -> std::result::Result<(), ColumnId> {
        let is_key = |id: ColumnId| self.keys.iter().any(|key| key.0 == id);
        for subquery in subqueries.iter_mut().rev() {
            if subquery.columns.iter().any(|&id| read.contains(id) && !is_key(id)) {
                for tested in &mut subquery.tested {
                    *tested = self.read(tested)?;
                    read.add(tested);
                }
                subquery.plan.rewrite(&mut |plan| {
                    plan.for_each_expr_mut(&mut |expr| *expr = self.with_keys(expr))
                });
                let mut outer = subquery.plan.outer_columns().ids().into_iter();
                outer.find(|&id| self.hidden.contains(id) && !is_key(id)).map_or(Ok(()), Err)?;
            }
        }
        Ok(())
    }

    /// The same inside a subquery, whose other columns stay as they are.
    fn with_keys(&self, expr: &Expr) -> Expr {
        if !self.hidden.touches(expr) {
            return expr.clone();
        }
        self.columns.get(expr).cloned().unwrap_or_else(|| {
            let Ok(read) =
                expr.map_arguments(|it| Ok::<_, std::convert::Infallible>(self.with_keys(it)));
            read
        })
    }
}

/// One row for each distinct set of `outputs`. Fails with a column of `order` that is in none of them.
pub(super) fn distinct(
    plan: Plan,
    outputs: &mut [Expr],
    order: &mut [SortKey],
    arena: &Arena,
) -> std::result::Result<Plan, ColumnId> {
    let groups = Groups::new(&plan, outputs, true, arena);
    for expr in outputs.iter_mut().chain(order.iter_mut().map(|key| &mut key.expr)) {
        *expr = groups.read(expr)?;
    }
    Ok(plan.aggregate(groups.keys, groups.shapes))
}
