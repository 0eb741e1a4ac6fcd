//! The bits of whole numbers.

use bitsift_value::{DataType, Error, Result};

use super::functions::{ScalarFunction, function};
use super::math::{fitting, integer_type, on_integers};
use super::{Call, Expr, RowFunction};

pub(super) const FUNCTIONS: &[ScalarFunction] = &[
    function(&["&"], "a, b", "The bits that both have", |it| {
        on_integers(it, |a, b, _| Some(a & b))
    }),
    function(&["|"], "a, b", "The bits that either has", |it| {
        on_integers(it, |a, b, _| Some(a | b))
    }),
    function(&["xor"], "a, b", "The bits that only one has", |call| {
        on_integers(call, |a, b, _| Some(a ^ b))
    }),
    function(&["~"], "a", "Every bit flipped", |call| {
        let own = integer_type(call);
        let ones = if own == DataType::UBigInt { u64::MAX.into() } else { -1 };
        RowFunction::keyed("~", move |it| fitting("~", Some(it[0].key() ^ ones), own))
            .of(own, call.typed(&[own], 0)?)
    }),
    function(&["<<"], "a, b", "Shifted left by `b` bits; an overflow is an error", shift_left),
    function(&[">>"], "a, b", "Shifted right by `b` bits", |call| {
        on_integers(call, |number, count, own| {
            let width = if matches!(own, DataType::Decimal { .. }) { 128 } else { 64 };
            Some(if (0..width).contains(&count) { number >> count } else { 0 })
        })
    }),
];

fn shift_left(call: &Call) -> Result<Expr> {
    let own = integer_type(call);
    let shift = RowFunction::keyed("<<", move |cells| match (cells[0].key(), cells[1].key()) {
        (number @ ..0, count) | (number, count @ ..0) => {
            Err(Error::query(format!("{number} << {count} has a negative side")))
        }
        (0, _) => Ok(Some(0)),
        (number, count) => {
            fitting("<<", (count < number.leading_zeros().into()).then(|| number << count), own)
        }
    });
    shift.of(own, call.typed(&[own; 2], 0)?)
}
