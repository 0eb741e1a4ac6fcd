//! Functions of numbers.

use bitsift_value::{DataType, Error, Fault, Result, float_key};

use super::arithmetic::{self, Operator};
use super::functions::{ScalarFunction, function};
use super::{Call, Expr, RowFunction, time};

const DOUBLE: DataType = DataType::Double;

pub(super) const FUNCTIONS: &[ScalarFunction] = &[
    function(&["abs"], "x", "Without its sign", |call| match number_type(call) {
        own if own.is_float() => on_float(call, own, f64::abs),
        own => RowFunction::keyed("abs", move |it| fitting("abs", it[0].key().checked_abs(), own))
            .of(own, call.typed(&[own], 0)?),
    }),
    function(&["sign"], "x", "-1, 0 or 1", |call| {
        let sign = |number: f64| i128::from(number > 0.0) - i128::from(number < 0.0);
        RowFunction::keyed("sign", move |cells| Ok(Some(sign(cells[0].float()))))
            .of(DataType::BigInt, call.typed(&[DOUBLE], 0)?)
    }),
    function(&["mod"], "a, b", "`a % b`", |call| {
        let [left, right] = call.exactly("two numbers")?;
        arithmetic::apply(left, Operator::Remainder, right)
    }),
    function(&["gcd", "greatest_common_divisor"], "a, b", "The greatest common divisor", |call| {
        on_integers(call, |a, b, _| Some(gcd(a, b)))
    }),
    function(&["lcm", "least_common_multiple"], "a, b", "The least common multiple", |call| {
        on_integers(call, |a, b, _| (a / gcd(a, b).max(1)).checked_mul(b)?.checked_abs())
    }),
    function(&["pow", "power"], "x, y", "`x` to the power of `y`", |it| on_doubles(it, f64::powf)),
    function(&["sqrt"], "x", "The square root", |call| on_double(call, f64::sqrt)),
    function(&["cbrt"], "x", "The cube root", |call| on_double(call, f64::cbrt)),
    function(&["exp"], "x", "e to the power of `x`", |call| on_double(call, f64::exp)),
    function(&["ln"], "x", "The natural logarithm", |call| on_double(call, f64::ln)),
    function(&["log"], "[base,] x", "The logarithm, to base 10 unless one is given", |call| {
        match call.arguments.len() {
            2 => on_doubles(call, |base, number| number.log10() / base.log10()),
            _ => on_double(call, f64::log10),
        }
    }),
    function(&["log10"], "x", "The logarithm to base 10", |call| on_double(call, f64::log10)),
    function(&["log2"], "x", "The logarithm to base 2", |call| on_double(call, f64::log2)),
    function(&["pi"], "", "3.141592653589793", |call| {
        let pi = RowFunction::keyed("pi", |_| Ok(Some(float_key(std::f64::consts::PI))));
        pi.of(DOUBLE, call.typed(&[], 0)?)
    }),
    function(&["sin"], "radians", "The sine", |call| on_double(call, f64::sin)),
    function(&["cos"], "radians", "The cosine", |call| on_double(call, f64::cos)),
    function(&["tan"], "radians", "The tangent", |call| on_double(call, f64::tan)),
    function(&["asin"], "x", "The angle with that sine", |call| on_double(call, f64::asin)),
    function(&["acos"], "x", "The angle with that cosine", |call| on_double(call, f64::acos)),
    function(&["atan"], "x", "The angle with that tangent", |call| on_double(call, f64::atan)),
    function(&["atan2"], "y, x", "The angle of that point", |call| on_doubles(call, f64::atan2)),
    function(&["degrees"], "radians", "The angle in degrees", |it| on_double(it, f64::to_degrees)),
    function(&["radians"], "degrees", "The angle in radians", |it| on_double(it, f64::to_radians)),
    function(&["isnan"], "x", "Whether it is NaN", |call| classify(call, f64::is_nan)),
    function(&["isinf"], "x", "Whether a number, date or timestamp is infinite", |call| {
        classify(call, f64::is_infinite)
    }),
    function(&["isfinite"], "x", "Whether it is neither infinite nor NaN", |call| {
        classify(call, f64::is_finite)
    }),
];

pub(super) fn fitting(name: &str, key: Option<i128>, data_type: DataType) -> Result<Option<i128>> {
    let key = key.filter(|key| data_type.key_range().contains(key));
    key.map(Some).ok_or_else(|| {
        Error::query(format!("{name} overflows {data_type}")).because(Fault::Overflow)
    })
}

/// That of the first argument, or `double`.
pub(super) fn number_type(call: &Call) -> DataType {
    call.first_type(DataType::is_number, DOUBLE)
}

pub(super) fn on_float(call: &Call, data_type: DataType, body: fn(f64) -> f64) -> Result<Expr> {
    RowFunction::keyed(call.name, move |cells| Ok(Some(float_key(body(cells[0].float())))))
        .of(data_type, call.typed(&[data_type], 0)?)
}

pub(super) fn on_double(call: &Call, body: fn(f64) -> f64) -> Result<Expr> {
    on_float(call, DOUBLE, body)
}

fn on_doubles(call: &Call, body: fn(f64, f64) -> f64) -> Result<Expr> {
    RowFunction::keyed(call.name, move |it| Ok(Some(float_key(body(it[0].float(), it[1].float())))))
        .of(DOUBLE, call.typed(&[DOUBLE; 2], 0)?)
}

/// The type that holds all arguments that are whole numbers.
pub(super) fn integer_type(call: &Call) -> DataType {
    let types = call.arguments.iter().map(|it| it.data_type).filter(|it| it.scale() == Some(0));
    match types.reduce(|a, b| a.widened(b).unwrap_or(a)) {
        Some(DataType::Decimal { .. }) => DataType::exact(0),
        other => other.unwrap_or(DataType::BigInt),
    }
}

/// A function of two whole numbers and their type. `None` is an overflow.
pub(super) fn on_integers(
    call: &Call,
    body: fn(i128, i128, DataType) -> Option<i128>,
) -> Result<Expr> {
    let (name, own) = (call.name.to_owned(), integer_type(call));
    RowFunction::keyed(call.name, move |it| {
        fitting(&name, body(it[0].key(), it[1].key(), own), own)
    })
    .of(own, call.typed(&[own; 2], 0)?)
}

fn gcd(a: i128, b: i128) -> i128 {
    bitsift_value::gcd(a.unsigned_abs(), b.unsigned_abs()) as i128
}

/// Asks `holds` about a number, or about one that is as finite as a moment is.
fn classify(call: &Call, holds: fn(f64) -> bool) -> Result<Expr> {
    let own = if call.type_at(0).is_moment() { time::timestamp_type(call) } else { DOUBLE };
    let test = RowFunction::keyed(call.name, move |cells| {
        let number = match own {
            DOUBLE => cells[0].float(),
            _ => time::finite(cells[0].key()).map_or(f64::INFINITY, |_| 0.0),
        };
        Ok(Some(holds(number).into()))
    });
    test.of(DataType::Boolean, call.typed(&[own], 0)?)
}
