//! `DESCRIBE` and `SUMMARIZE`, with DuckDB's columns.

use bitsift_value::{DataType, Result, nesting};

use super::objects::Objects;
use super::set_operation::{constant_rows, union};
use super::{Binder, Selected};
use crate::expr::arithmetic::{self, Operator};
use crate::expr::cast::cast;
use crate::expr::{self, Expr};
use crate::plan::{Aggregate, Arena, Measure};
use crate::rewrite::decorrelate::share;
use crate::sql::quote_name;

/// As DuckDB spells it.
fn type_name(data_type: DataType) -> String {
    match data_type {
        DataType::Text => "VARCHAR".into(),
        DataType::Real => "FLOAT".into(),
        DataType::TimestampTz => "TIMESTAMP WITH TIME ZONE".into(),
        DataType::List(element) => type_name(element.data_type()) + "[]",
        _ => data_type.to_string().to_uppercase(),
    }
}

fn names(listed: &str) -> Vec<String> {
    listed.split(' ').map(String::from).collect()
}

/// The fields that are stored in an object, for the column `extra`.
fn stored_fields(value: &Expr, binder: &Binder) -> Expr {
    let field = |(path, data_type): (String, DataType)| {
        let keys: Vec<String> = path.split(nesting::SEPARATOR).map(quote_name).collect();
        format!("{} {}", keys.join("."), type_name(data_type))
    };
    let fields = Vec::from_iter(Objects::of(value, binder).stored_fields().into_iter().map(field));
    match fields.is_empty() {
        true => Expr::null(DataType::Text),
        false => Expr::text(&format!("fields: {}", fields.join(", "))),
    }
}

pub(super) fn describe(rows: &Selected, binder: &Binder) -> Selected {
    let each = |value: Expr| vec![value; rows.names.len()];
    let mut columns = vec![
        rows.names.iter().map(|name| Expr::text(name)).collect(),
        rows.outputs.iter().map(|it| Expr::text(&type_name(it.data_type))).collect(),
        each(Expr::text("YES")),
    ];
    columns.resize(5, each(Expr::null(DataType::Text)));
    columns.push(rows.outputs.iter().map(|it| stored_fields(it, binder)).collect());
    constant_rows(&columns, names("column_name column_type null key default extra"), &binder.arena)
}

/// Each column's figures are aggregates of their own, so on a table the least, the greatest, the mean
/// and the counts come from what it stores for each block.
pub(super) fn summarize(rows: Selected, arena: &Arena) -> Result<Selected> {
    let is_table = matches!(rows.plan, crate::plan::Plan::Scan(_));
    let rows = if is_table { rows } else { rows.projected(arena) };
    let plan = if is_table { rows.plan } else { share(rows.plan, arena) };
    let summary = |(name, value): (&String, &Expr)| {
        let (own, aggregates) = (value.data_type, std::cell::RefCell::new(Vec::new()));
        let of = |aggregate: Aggregate| {
            arena.expr(
                aggregates
                    .borrow_mut()
                    .push_mut((arena.column(aggregate.data_type()).0, aggregate))
                    .0,
            )
        };
        let (text, nothing) =
            (|figure: Expr| cast(figure, DataType::Text), || Ok(Expr::null(DataType::Text)));
        let mut outputs = vec![Expr::text(name), Expr::text(&type_name(own))];
        outputs.extend([
            text(of(Aggregate::of(Measure::Min, value.clone())))?,
            text(of(Aggregate::of(Measure::Max, value.clone())))?,
        ]);
        outputs.push(of(Aggregate::of(Measure::Estimate, expr::hashed(value.clone())?)));
        outputs.push(match own {
            _ if own.is_number() => text(of(Aggregate::of(Measure::Avg, value.clone()))),
            _ if own.is_moment() => {
                text(super::aggregate::mean_moment(value.clone(), &|measure, value| {
                    of(Aggregate::of(measure, value))
                })?)
            }
            _ => nothing(),
        }?);
        outputs.push(match own.is_number() {
            true => text(expr::call(
                "sqrt",
                vec![of(Aggregate::of(
                    Measure::Variance { of_sample: true },
                    cast(value.clone(), DataType::Double)?,
                ))],
            )?),
            false => nothing(),
        }?);
        for units in [25, 50, 75] {
            let quartile = Aggregate::of(
                Measure::Quantile { units, scale: 2, continuous: false },
                value.clone(),
            );
            outputs.push(if own.is_number() || own.is_moment() {
                text(of(quartile))
            } else {
                nothing()
            }?);
        }
        let (all, present) =
            (of(Aggregate::COUNT_ROWS), of(Aggregate::of(Measure::Count, value.clone())));
        let missing = arithmetic::apply(
            arithmetic::apply(all.clone(), Operator::Subtract, present)?,
            Operator::Multiply,
            Expr::integer(100),
        )?;
        let share = arithmetic::apply(
            missing,
            Operator::Divide,
            expr::call("nullif", vec![all.clone(), Expr::integer(0)])?,
        )?;
        outputs.extend([all, cast(share, DataType::Decimal { precision: 9, scale: 2 })?]);
        let names = names(
            "column_name column_type min max approx_unique avg std q25 q50 q75 count null_percentage",
        );
        Ok(Selected { plan: plan.clone().aggregate(Vec::new(), aggregates.take()), outputs, names })
    };
    Ok(union(rows.names.iter().zip(&rows.outputs).map(summary).collect::<Result<_>>()?, arena))
}
