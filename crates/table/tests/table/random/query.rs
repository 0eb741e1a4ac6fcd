//! Queries, as SQL and as a scan that filters, groups and sorts plain rows.

use std::cmp::Ordering;

use fastrand::Rng;

use super::condition::Condition;
use super::table::{Column, Kind, Order, Plain, Table};

pub struct Query {
    condition: Option<Condition>,
    /// What is selected, if there are no aggregates, and otherwise grouped by.
    columns: Vec<usize>,
    aggregates: Vec<(&'static str, usize)>,
    /// A position in the select list, whether it descends, and whether NULLs come first.
    order: Vec<(usize, bool, bool)>,
    limit: Option<usize>,
    offset: usize,
}

#[derive(Clone, Debug)]
pub struct Expected {
    value: Option<Plain>,
    /// For floats: how far off the result may be, and whether it is printed as 32 bits.
    tolerance: f64,
    is_real: bool,
}

impl Expected {
    fn of(value: Option<Plain>, kind: Kind) -> Expected {
        Expected { value, tolerance: 0.0, is_real: kind == Kind::Real }
    }

    pub fn is(&self, found: Option<&str>) -> bool {
        match (&self.value, found) {
            (Some(Plain { order: Order::Float(expected), .. }), Some(found)) => {
                let found: f64 = if self.is_real {
                    found.parse::<f32>().unwrap().into()
                } else {
                    found.parse().unwrap()
                };
                found == *expected
                    || found.is_nan() && expected.is_nan()
                    || (found - expected).abs() <= self.tolerance
            }
            (value, found) => value.as_ref().map(|value| value.printed.as_str()) == found,
        }
    }
}

fn compare(a: Option<&Plain>, b: Option<&Plain>, descending: bool, nulls_first: bool) -> Ordering {
    match (a, b) {
        (Some(a), Some(b)) if descending => b.compare(a),
        (Some(a), Some(b)) => a.compare(b),
        _ if nulls_first => a.is_some().cmp(&b.is_some()),
        _ => a.is_none().cmp(&b.is_none()),
    }
}

impl Query {
    pub fn random(rng: &mut Rng, table: &Table) -> Query {
        let any_column = |rng: &mut Rng| rng.usize(..table.columns.len());
        let aggregate = |rng: &mut Rng| {
            let function = *rng
                .choice(&[
                    "count(*",
                    "count(*",
                    "count(",
                    "count(DISTINCT ",
                    "min(",
                    "max(",
                    "sum(",
                    "avg(",
                ])
                .unwrap();
            (
                function,
                if matches!(function, "sum(" | "avg(") { rng.usize(1..7) } else { any_column(rng) },
            )
        };
        let aggregates: Vec<_> =
            (0..*rng.choice(&[0, 0, 1, 1, 3]).unwrap()).map(|_| aggregate(rng)).collect();
        let count = if aggregates.is_empty() {
            rng.usize(1..4)
        } else {
            *rng.choice(&[0, 0, 1, 1, 1, 2, 4]).unwrap()
        };
        let columns: Vec<usize> = (0..count).map(|_| any_column(rng)).collect();
        // Sums of floats may round either way, and so have no one order.
        let is_exact =
            |at: &usize| *at < count || !matches!(aggregates[at - count].0, "sum(" | "avg(");
        let sortable: Vec<usize> = (0..count + aggregates.len()).filter(is_exact).collect();
        let order = (0..rng.usize(..3))
            .filter_map(|_| Some((*rng.choice(&sortable)?, rng.bool(), rng.u8(..4) == 0)))
            .collect();
        Query {
            condition: (rng.u8(..6) > 0).then(|| Condition::random(rng, table, 3)),
            columns,
            aggregates,
            order,
            limit: *rng
                .choice(&[None, Some(0), Some(1), Some(10), Some(10), Some(700), Some(700)])
                .unwrap(),
            offset: *rng.choice(&[0, 0, 0, 0, 0, 2, 2, 70_000]).unwrap(),
        }
    }

    pub fn sql(&self, table: &Table) -> String {
        let name = |&column: &usize| table.columns[column].name.clone();
        let call = |(function, column): &(&str, usize)| {
            format!(
                "{function}{})",
                if function.ends_with('*') { String::new() } else { name(column) }
            )
        };
        let names: Vec<String> = self.columns.iter().map(name).collect();
        let listed: Vec<String> =
            names.iter().cloned().chain(self.aggregates.iter().map(call)).collect();
        let mut sql = format!("SELECT {} FROM t", listed.join(", "));
        sql.extend(self.condition.iter().map(|condition| format!(" WHERE {}", condition.sql())));
        if !self.aggregates.is_empty() && !names.is_empty() {
            sql += &format!(" GROUP BY {}", names.join(", "));
        }
        for (place, &(at, descending, nulls_first)) in self.order.iter().enumerate() {
            sql += if place == 0 { " ORDER BY " } else { ", " };
            sql += &listed[at];
            sql += if descending { " DESC" } else { "" };
            sql += if nulls_first { " NULLS FIRST" } else { "" };
        }
        sql.extend(self.limit.map(|limit| format!(" LIMIT {limit}")));
        sql + &format!(" OFFSET {}", self.offset)
    }

    /// The same with the rows that `LIMIT` and `OFFSET` leave out.
    pub fn remove_limits(&mut self) {
        (self.limit, self.offset) = (None, 0);
    }

    /// The result, with ties and groups in file order; `None` if a sum in it overflows.
    pub fn scan(&self, table: &Table) -> Option<Vec<Vec<Expected>>> {
        let passes = |&row: &usize| {
            self.condition.as_ref().is_none_or(|it| it.truth(table, row) == Some(true))
        };
        let mut rows: Vec<usize> = (0..table.rows).filter(passes).collect();
        let columns: Vec<&Column> =
            self.columns.iter().map(|&column| &table.columns[column]).collect();
        let by_keys = |a: &usize, b: &usize| {
            let orders =
                columns.iter().map(|column| compare(column.get(*a), column.get(*b), false, false));
            orders.fold(Ordering::Equal, Ordering::then)
        };
        let mut groups: Vec<&[usize]> = if self.aggregates.is_empty() {
            rows.chunks(1).collect()
        } else if columns.is_empty() {
            vec![&rows]
        } else {
            rows.sort_by(by_keys);
            rows.chunk_by(|a, b| by_keys(a, b).is_eq()).collect()
        };
        groups.sort_by_key(|group| group.first());

        let aggregates = |group: &[usize]| -> Vec<Option<Expected>> {
            self.aggregates
                .iter()
                .map(|&(function, column)| aggregate(function, &table.columns[column], group))
                .collect()
        };
        let mut results: Vec<_> =
            groups.into_iter().map(|group| (group, aggregates(group))).collect();
        results.sort_by(|a, b| {
            let orders = self.order.iter().map(|&(at, descending, nulls_first)| {
                let [a, b] = [a, b].map(|(group, aggregates)| match columns.get(at) {
                    Some(column) => column.get(group[0]),
                    None => aggregates[at - columns.len()].as_ref().unwrap().value.as_ref(),
                });
                compare(a, b, descending, nulls_first)
            });
            orders.fold(Ordering::Equal, Ordering::then)
        });
        let wanted = results.into_iter().skip(self.offset).take(self.limit.unwrap_or(usize::MAX));
        let row = |(group, aggregates): (&[usize], Vec<_>)| {
            let keys = columns
                .iter()
                .map(|column| Some(Expected::of(column.get(group[0]).cloned(), column.kind)));
            keys.chain(aggregates).collect()
        };
        wanted.map(row).collect()
    }
}

fn aggregate(function: &str, column: &Column, rows: &[usize]) -> Option<Expected> {
    let mut values: Vec<&Plain> = rows.iter().filter_map(|&row| column.get(row)).collect();
    let count =
        |count: usize| Some(Expected::of(Some(Plain::exact(count as i128, 0)), Kind::Signed));
    let value = |value: Option<&Plain>| Some(Expected::of(value.cloned(), column.kind));
    match function {
        "count(*" => count(rows.len()),
        "count(" => count(values.len()),
        "count(DISTINCT " => {
            values.sort_by(|a, b| a.compare(b));
            count(values.chunk_by(|a, b| a.compare(b).is_eq()).count())
        }
        "min(" => value(values.into_iter().min_by(|a, b| a.compare(b))),
        "max(" => value(values.into_iter().max_by(|a, b| a.compare(b))),
        _ if values.is_empty() => value(None),
        "sum(" if column.kind.scale().is_some() => {
            value(Some(&Plain::exact(exact_sum(&values)?, column.kind.scale()?)))
        }
        _ => {
            let numbers = || values.iter().map(|value| value.printed.parse::<f64>().unwrap());
            let divisor = if function == "avg(" { values.len() as f64 } else { 1.0 };
            let tolerance =
                numbers().map(f64::abs).filter(|it| it.is_finite()).sum::<f64>() / divisor * 1e-10;
            Some(Expected {
                value: Some(Plain::float(numbers().sum::<f64>() / divisor)),
                tolerance,
                is_real: false,
            })
        }
    }
}

/// Adds upper and lower digits apart, so that only the final sum can overflow.
fn exact_sum(values: &[&Plain]) -> Option<i128> {
    const HALF: i128 = 10i128.pow(19);
    let (mut upper, mut lower) = (0, 0);
    for value in values {
        let Order::Exact(units) = value.order else { unreachable!() };
        (upper, lower) = (upper + units / HALF, lower + units % HALF);
    }
    let sum = (upper + lower / HALF).checked_mul(HALF)?.checked_add(lower % HALF)?;
    (sum.unsigned_abs() < 10u128.pow(38)).then_some(sum)
}
