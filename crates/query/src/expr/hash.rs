//! The hashes of values.

use bitsift_value::{DataType, Result};

use super::{Expr, RowFunction};

/// A `bigint` that is the same for equal values, in every run.
pub(crate) fn hashed(value: Expr) -> Result<Expr> {
    let (has_bytes, data_type) = (value.data_type.has_bytes(), value.data_type);
    let hash = RowFunction::keyed("hash", move |cells| {
        let key = cells[0].canonical(data_type).key().to_le_bytes();
        Ok(Some(
            (bitsift_sketch::hash(if has_bytes { cells[0].bytes() } else { &key }) as i64).into(),
        ))
    });
    let of_key = |key: i64| Some(bitsift_sketch::hash(&i128::from(key).to_le_bytes()) as i64);
    let hash = hash.with_narrow_step((!data_type.has_equal_keys()).then_some(of_key));
    hash.of(DataType::BigInt, vec![value])
}
