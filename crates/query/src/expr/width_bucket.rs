//! The bucket of a histogram that a value falls in.

use std::sync::Arc;

use bitsift_bitmap::kernel;
use bitsift_value::{Cell, Column, DataType, Datum, Error, Result, sort_key};

use super::functions::{ScalarFunction, function};
use super::{Call, Comparison, Expr, Function, RowFunction, logic, math};

pub(super) const FUNCTIONS: &[ScalarFunction] = &[function(
    &["width_bucket"],
    "x, edges",
    "How many of a constant list of rising `edges` are at most `x`",
    |call| match &call.arguments[..] {
        [_, _, _, _] => of_equal_widths(call),
        [value, list] if list.is_null() => of_null(value),
        [value, list] if let Some(element) = list.data_type.element() => {
            let list = list.as_constant().ok_or_else(not_constant)?;
            let edge = |mut key| {
                Expr::constant(Datum::from(sort_key::read(&mut key, &mut Vec::new())), element)
            };
            of_edges(value.clone(), sort_key::split(list.bytes()).map(edge).collect())
        }
        _ => Err(call.misuse("a value and a list of edges")),
    },
)];

/// For each bucket but the first, the least value that is in it or in a later one.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Edges(Arc<[Datum]>);

impl Edges {
    pub fn cells(&self) -> impl ExactSizeIterator<Item = Cell<'_>> {
        self.0.iter().map(Datum::cell)
    }

    pub(super) fn buckets(&self, values: &Column) -> Column {
        let buckets = match values.narrow() {
            Some(keys) => {
                let reached = self.cells().map(Cell::key).filter(|&it| it <= i64::MAX.into());
                let edges = Vec::from_iter(reached.map(|it| it.max(i64::MIN.into()) as i64));
                kernel::map_lookups(keys, |key| edges.partition_point(|&it| it <= key) as i64)
            }
            None => {
                let bucket = |value: Cell| self.0.partition_point(|it| it.cell() <= value) as i64;
                values.cells().map(bucket).collect()
            }
        };
        Column::from_keys(DataType::BigInt, buckets, values.nulls().to_vec())
    }
}

fn not_constant() -> Error {
    Error::unsupported("width_bucket with edges that are not constants")
}

/// NULL, in a form that still reads `value`, which may be an aggregate.
fn of_null(value: &Expr) -> Result<Expr> {
    let none = Expr::null(DataType::BigInt);
    logic::case(vec![(logic::is_null(value.clone())?, none.clone())], none)
}

/// Each of `edges` keeps its own type, so that it parts the values just as `value >= edge` does.
pub(crate) fn of_edges(value: Expr, edges: Vec<Expr>) -> Result<Expr> {
    let refuse = |problem| Err(Error::query(format!("the edges of width_bucket {problem}")));
    if edges.iter().any(|it| it.as_constant().is_none()) {
        return Err(not_constant());
    } else if edges.iter().any(Expr::is_null) {
        return refuse("cannot be NULL");
    }
    let value = match edges.iter().find(|it| !it.is_untyped()) {
        Some(edge) if value.is_untyped() => super::cast::cast(value, edge.data_type)?,
        _ => value,
    };
    let (any_value, mut starts) = (Expr::column(0, value.data_type), Vec::new());
    for edge in &edges {
        let reaches = logic::compare(any_value.clone(), Comparison::AtLeast, edge.clone())?;
        match reaches.as_call() {
            Some((Function::Within(values), _)) if let Some((start, _)) = values.iter().next() => {
                starts.push(Datum::from(start))
            }
            _ => return by_comparing(value, edges),
        }
    }
    if !starts.is_sorted() {
        return refuse("must rise");
    }
    Expr::apply(Function::Bucket(Edges(starts.into())), DataType::BigInt, vec![value])
}

/// For edges with no one place among the values, such as a local time that a zone skips.
fn by_comparing(value: Expr, edges: Vec<Expr>) -> Result<Expr> {
    for pair in edges.windows(2) {
        let falls = logic::compare(pair[0].clone(), Comparison::Greater, pair[1].clone())?;
        if falls == Expr::boolean(true) {
            return Err(Error::query("the edges of width_bucket must rise"));
        }
    }
    value.share(|value| {
        let mut arms = Vec::new();
        for (at, edge) in edges.into_iter().enumerate().rev() {
            let reaches = logic::compare(value.clone(), Comparison::AtLeast, edge)?;
            arms.push((reaches, Expr::integer(at as i64 + 1)));
        }
        arms.push((logic::is_null(value)?, Expr::null(DataType::BigInt)));
        logic::case(arms, Expr::integer(0))
    })
}

/// `width_bucket(x, low, high, count)`, in doubles.
fn of_equal_widths(call: &Call) -> Result<Expr> {
    use DataType::{BigInt, Double};
    let bucket = RowFunction::keyed("width_bucket", |cells| {
        let ([value, low, high], count) = ([0, 1, 2].map(|at| cells[at].float()), cells[3].key());
        let refuse = |problem| Err(Error::query(format!("width_bucket needs {problem}")));
        if count <= 0 {
            return refuse("a count above zero");
        } else if !low.is_finite() || !high.is_finite() || low == high {
            return refuse("two different, finite bounds");
        }
        // NaN is above all numbers, here as in comparisons.
        let value = if value.is_nan() { f64::INFINITY } else { value };
        let [value, low, high] = [value, low, high].map(|it| if low < high { it } else { -it });
        // Halves cannot overflow when they are subtracted.
        let scale = if (high - low).is_finite() { 1.0 } else { 0.5 };
        let share = (value * scale - low * scale) / (high * scale - low * scale);
        let bucket = match (value < low, value >= high) {
            (true, _) => 0,
            (_, true) => count + 1,
            _ => ((share * count as f64) as i128 + 1).min(count),
        };
        math::fitting("width_bucket", Some(bucket), BigInt)
    });
    bucket.of(BigInt, call.typed(&[Double, Double, Double, BigInt], 0)?)
}
