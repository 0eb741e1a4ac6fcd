//! `FROM`: tables, subqueries and their joins.

use std::cell::Cell;
use std::hash::BuildHasher;

use bitsift_value::{DataType, Datum, Error, Result, float_key};
use sqlparser::ast::{
    self, JoinConstraint, JoinOperator, ObjectName, TableFactor, TableSampleKind, TableWithJoins,
};

use super::expression::ExprBinder;
use super::relation::Relation;
use super::scope::{Scope, find_among};
use super::{MOST_JOINED, Selected, literal, pivot, query, refuse_any, shown, table_function};
use crate::TableName;
use crate::expr::conjuncts;
use crate::expr::{self, Comparison, Expr, logic};
use crate::plan::{Arena, JoinKind, Plan, Scan, SortKey};
use crate::rewrite::decorrelate;
use crate::sql::{Sample, locate};

/// The rows of all items, whose relations join `scope`.
pub(super) fn bind(items: &[TableWithJoins], scope: &mut Scope) -> Result<Plan> {
    let Some((first, rest)) = items.split_first() else { return Ok(Plan::default()) };
    let plan = joined(first, scope)?;
    add_items(plan, rest, scope)
}

/// Each row of `plan` beside each of all `items`.
pub(super) fn add_items(plan: Plan, items: &[TableWithJoins], scope: &mut Scope) -> Result<Plan> {
    items.iter().try_fold(plan, |plan, item| {
        let right = apart(item, scope)?;
        join(plan, JoinKind::Inner, right, Vec::new(), &scope.binder.arena)
    })
}

/// Binds `item` in a scope of its own, so that its conditions look to its own tables first.
fn apart(item: &TableWithJoins, scope: &mut Scope) -> Result<Plan> {
    let mut own = scope.inner();
    let (plan, relations) = (joined(item, &mut own)?, own.relations);
    relations.into_iter().try_for_each(|relation| add(relation, scope))?;
    Ok(plan)
}

pub(super) fn add(relation: Relation, scope: &mut Scope) -> Result<()> {
    scope.relations.push(relation);
    if scope.relations.len() > MOST_JOINED {
        return Err(Error::query(format!("FROM joins over {MOST_JOINED} tables")));
    }
    Ok(())
}

fn join(
    left: Plan,
    kind: JoinKind,
    right: Plan,
    conditions: Vec<Expr>,
    arena: &Arena,
) -> Result<Plan> {
    match right {
        Plan::Unnest { input, list, element }
            if kind == JoinKind::Inner
                && matches!(&*input, Plan::Values { batch, columns } if batch.rows == 1 && columns.is_empty()) =>
        {
            Ok(Plan::Unnest { input: left.into(), list, element }.filter(conditions))
        }
        right => decorrelate::join(left, kind, right, conditions, Vec::new(), arena),
    }
}

fn joined(TableWithJoins { relation, joins }: &TableWithJoins, scope: &mut Scope) -> Result<Plan> {
    let (mut plan, arena) = (factor(relation, scope)?, &scope.binder.arena);
    for ast::Join { relation, global, join_operator } in joins {
        use JoinOperator::*;
        refuse_any([(*global, "GLOBAL JOIN")])?;
        let (kind, is_mirrored, constraint) = match join_operator {
            CrossJoin(JoinConstraint::None) => (JoinKind::Inner, false, None),
            Join(it) | Inner(it) => (JoinKind::Inner, false, Some(it)),
            Left(it) | LeftOuter(it) => (JoinKind::Left, false, Some(it)),
            Right(it) | RightOuter(it) => (JoinKind::Left, true, Some(it)),
            FullOuter(it) => (JoinKind::Full, false, Some(it)),
            Semi(it) | LeftSemi(it) => (JoinKind::Semi, false, Some(it)),
            Anti(it) | LeftAnti(it) => (JoinKind::Anti, false, Some(it)),
            _ => return Err(Error::unsupported(format!("the join before {}", shown(relation)))),
        };
        let on_left = scope.relations.len();
        let mut right = factor(relation, scope)?;
        let condition = constraint.map_or(Ok(Expr::boolean(true)), |it| {
            constrain(it, kind, is_mirrored, on_left, scope)
        })?;
        let pending = scope.pending.take();
        plan = match kind {
            JoinKind::Inner => {
                pending.filter(join(plan, kind, right, Vec::new(), arena)?, &condition, arena)?
            }
            _ => {
                // A subquery in the condition is joined to the side that it reads.
                let left = plan.columns();
                for subquery in &pending.subqueries {
                    let mut read = subquery.plan.outer_columns();
                    subquery.tested.iter().for_each(|it| read.add(it));
                    let [of_left, of_right] =
                        [&left, &right.columns()].map(|side| !read.within(side).0.is_empty());
                    refuse_any([(
                        of_left && of_right,
                        "a subquery that reads both sides of an outer, semi or anti join",
                    )])?;
                    let side = if of_right { &mut right } else { &mut plan };
                    *side = pending.join_subqueries(
                        std::mem::take(side),
                        [&arena.expr(subquery.columns[0])],
                        arena,
                    )?;
                }
                refuse_any([(
                    is_mirrored && !right.outer_columns().within(&left).0.is_empty(),
                    "a RIGHT JOIN whose right side reads its left side",
                )])?;
                let (left, right) = if is_mirrored { (right, plan) } else { (plan, right) };
                join(left, kind, right, conjuncts(&condition), arena)?
            }
        };
        if matches!(kind, JoinKind::Semi | JoinKind::Anti) {
            scope.relations.truncate(on_left);
            scope.binder.check_depth(&plan)?;
        }
    }
    Ok(plan)
}

/// The condition of a join between the scope's first relations, of which `on_left` are, and its others.
fn constrain(
    constraint: &JoinConstraint,
    kind: JoinKind,
    is_mirrored: bool,
    on_left: usize,
    scope: &mut Scope,
) -> Result<Expr> {
    let names: Vec<String> = match constraint {
        JoinConstraint::On(condition) => return ExprBinder::new(scope, "ON").condition(condition),
        JoinConstraint::Using(names) => {
            names.iter().map(|it| one_word(it).map(|it| it.value.clone())).collect::<Result<_>>()?
        }
        JoinConstraint::Natural => {
            let (left, right) = scope.relations.split_at(on_left);
            let visible = left.iter().flat_map(|it| {
                (0..it.fields.len())
                    .filter(|&at| it.bare_value(at).is_some())
                    .map(|at| it.column_name(at))
            });
            visible
                .filter(|name| right.iter().any(|it| it.find(name).is_some()))
                .map(String::from)
                .collect()
        }
        JoinConstraint::UsingAlias(..) => return Err(Error::unsupported("an alias after USING")),
        JoinConstraint::None => Vec::new(),
    };
    if names.is_empty() {
        return Err(Error::query("a join needs ON, USING or a column that both sides have")
            .with_help("CROSS JOIN pairs all rows"));
    }
    let mut equalities = Vec::new();
    for name in names {
        let (left, right) = scope.relations.split_at_mut(on_left);
        let find = |side: &[Relation], which: &str| {
            let (relation, at) = find_among(side, &name)?.ok_or_else(|| {
                Error::query(format!("the {which} side of the join has no column {}", shown(&name)))
            })?;
            Ok::<_, Error>((
                relation,
                at,
                side[relation].bare_value(at).unwrap_or(side[relation].value(at)),
            ))
        };
        let ((a, in_a, left_value), (b, in_b, right_value)) =
            (find(left, "left")?, find(right, "right")?);
        let is_equal = logic::compare(left_value.clone(), Comparison::Equal, right_value.clone());
        equalities.push(
            is_equal.map_err(|error| error.in_context(format_args!("USING ({})", shown(&name))))?,
        );
        let merged = match kind {
            JoinKind::Full => expr::call("coalesce", vec![left_value, right_value])?,
            _ if is_mirrored => right_value,
            _ => left_value,
        };
        left[a].merged.insert(in_a, Some(merged));
        right[b].merged.insert(in_b, None);
    }
    logic::all(equalities)
}

pub(super) fn one_word(name: &ObjectName) -> Result<&ast::Ident> {
    let word = if let [only] = &name.0[..] { only.as_ident() } else { None };
    word.ok_or_else(|| {
        Error::unsupported(format!("the name {}, of several parts,", shown(name)))
            .with_help("a path goes in 'single quotes'")
    })
}

pub(super) fn table_name(name: &ast::Ident) -> TableName {
    if name.quote_style == Some('\'') {
        TableName::Path(name.value.clone())
    } else {
        TableName::Plain(name.value.clone())
    }
}

/// One item between joins, whose relation joins `scope`. It may read those that are there already.
pub(super) fn factor(syntax: &TableFactor, scope: &mut Scope) -> Result<Plan> {
    let derived = |selected: Selected| {
        let Selected { plan, outputs, names } = selected.projected(&scope.binder.arena);
        (plan, Relation::computed(&names, outputs))
    };
    let ((mut plan, relation), alias, sampled) = match syntax {
        TableFactor::Table {
            name,
            alias,
            args,
            with_hints,
            version,
            with_ordinality,
            partitions,
            json_path,
            sample,
            index_directives,
            inheritance,
        } => {
            let has_hints =
                !with_hints.is_empty() || !index_directives.is_empty() || inheritance.is_some();
            refuse_any([
                (*with_ordinality, "WITH ORDINALITY"),
                (!partitions.is_empty(), "PARTITION"),
                (
                    has_hints
                        || version.is_some()
                        || json_path.is_some()
                        || args.as_ref().is_some_and(|it| it.settings.is_some()),
                    "a table hint",
                ),
            ])?;
            let (schema, name) = scope.binder.qualified(name)?;
            let rows = match (args, table_name(name)) {
                (Some(arguments), _) => {
                    table_function::bind(&name.value, &arguments.args, alias.as_ref(), scope)
                }
                (None, TableName::Plain(plain))
                    if schema.is_none()
                        && let Some(rows) = scope.cte(&plain)? =>
                {
                    Ok(rows)
                }
                (None, TableName::Plain(plain))
                    if let Some(table) = scope.binder.system_table(schema, &plain)? =>
                {
                    scope.binder.scan_system(table)
                }
                (None, table) => scan(&table, scope),
            };
            (rows.map_err(|error| locate(error, name.span))?, alias, sample)
        }
        TableFactor::Function { lateral: _, name, args, with_ordinality: false, alias } => (
            table_function::bind(&one_word(name)?.value, args, alias.as_ref(), scope)?,
            alias,
            &None,
        ),
        // As in DuckDB, it may read the items before it with or without LATERAL.
        TableFactor::Derived { lateral: _, subquery, alias, sample } => {
            (derived(query::bind(subquery, scope)?), alias, sample)
        }
        TableFactor::NestedJoin { table_with_joins, alias: None } => {
            return apart(table_with_joins, scope);
        }
        TableFactor::Pivot { alias, .. } => {
            (derived(pivot::bind(syntax, None, scope)?), alias, &None)
        }
        _ => return Err(Error::unsupported(format!("FROM {}", shown(syntax)))),
    };
    if let Some(
        TableSampleKind::BeforeTableAlias(written) | TableSampleKind::AfterTableAlias(written),
    ) = sampled
    {
        let number = written
            .quantity
            .as_ref()
            .filter(|_| written.modifier == ast::TableSampleModifier::TableSample)
            .and_then(|it| literal::count(&it.value));
        let known = number.and_then(|number| scope.binder.samples.get(number as usize));
        plan = sample(
            plan,
            &known.ok_or_else(|| Error::unsupported("SAMPLE").with_help("write USING SAMPLE"))?.1,
            &scope.binder.arena,
        )?;
    }
    add(relation.aliased(alias.as_ref())?, scope)?;
    Ok(plan)
}

pub(super) fn scan(name: &TableName, scope: &Scope) -> Result<(Plan, Relation)> {
    let (found, binder) = (scope.binder.table(name)?, scope.binder);
    let first = binder
        .arena
        .ids(found.table.fields.iter().map(|it| it.data_type).chain([DataType::BigInt]))
        .start;
    if found.is_from_text {
        binder.text_scans.borrow_mut().insert(first, name.clone());
    }
    binder.scans.borrow_mut().push((first, found.clone()));
    let mut relation = Relation::stored(found.table.fields.clone(), first);
    relation = relation.named(if let TableName::Plain(written) = name {
        written
    } else {
        &found.names[0]
    });
    let scan = Scan {
        name: found.names[0].as_str().into(),
        table: found.table,
        first,
        filter: Vec::new(),
        ordinals: Vec::new(),
        rows: Cell::new(None),
    };
    relation.other_names = found.names;
    Ok((Plan::Scan(scan), relation))
}

/// Each row draws a number, and the least numbers are kept.
pub(super) fn sample(
    plan: Plan,
    &Sample { amount, is_percent, seed }: &Sample,
    arena: &Arena,
) -> Result<Plan> {
    let (column, drawn) = arena.column(DataType::Double);
    let seed = seed.unwrap_or_else(|| std::hash::RandomState::new().hash_one(0));
    let plan = Plan::Draw { input: plan.into(), column, seed };
    if !is_percent {
        return Ok(plan.sort(vec![SortKey::ascending(drawn)]).limit(0, Some(amount as u64)));
    }
    let share = Expr::constant(Datum::Key(float_key(amount / 100.0)), DataType::Double);
    Ok(plan.filter(vec![logic::compare(drawn, Comparison::Less, share)?]))
}
