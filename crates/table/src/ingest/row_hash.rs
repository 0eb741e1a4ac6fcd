//! Hashes of rows that depend on their values alone. They are stored, and so frozen.

use rayon::prelude::*;

use crate::Field;
use crate::data::{
    Cell, Column, DataType, NANOS_PER_DAY, Values, float_key, fold_case, power_of_ten, sort_key,
};

const ODD: u64 = 0x9e37_79b9_7f4a_7c15;

/// The hashes of rows that have the columns of both.
pub(super) fn added(a: Vec<u64>, b: Vec<u64>) -> Vec<u64> {
    a.iter().zip(b).map(|(a, b)| a.wrapping_add(b)).collect()
}

pub(super) fn hash_rows(fields: &[Field], columns: &[Column], rows: usize) -> Vec<u64> {
    let add = |mut rows: Vec<u64>, (column, field): (&Column, &Field)| {
        add_column(column, bitsift_sketch::hash(fold_case(&field.name).as_bytes()), &mut rows);
        rows
    };
    let columns = columns.par_iter().zip(fields).with_min_len(4);
    columns.fold(|| vec![0; rows], add).reduce_with(added).unwrap_or_default()
}

#[inline]
pub(super) fn mix(bits: u64) -> u64 {
    let once = (bits ^ bits >> 32).wrapping_mul(ODD).wrapping_add(1);
    (once ^ once >> 29).wrapping_mul(0xbf58_476d_1ce4_e5b9).rotate_left(32)
}

/// A NULL adds nothing, so a column that a file lacks changes no hash.
fn add_column(column: &Column, name: u64, rows: &mut [u64]) {
    let mut add = |row: usize, hash: u64| {
        rows[row] = rows[row].wrapping_add(if column.is_null(row) { 0 } else { mix(hash ^ name) })
    };
    match &column.values {
        Values::Text { strings, ids } => {
            let hashes: Vec<u64> =
                strings.iter().map(|it| hash_cell(Cell::Text(it), column.data_type)).collect();
            ids.iter()
                .enumerate()
                .for_each(|(row, &id)| add(row, hashes.get(id as usize).map_or(0, |&it| it)));
        }
        Values::Narrow(keys) => keys
            .iter()
            .enumerate()
            .for_each(|(row, &key)| add(row, hash_key(key.into(), column.data_type))),
        Values::Wide(keys) => keys
            .iter()
            .enumerate()
            .for_each(|(row, &key)| add(row, hash_key(key, column.data_type))),
    }
}

fn hash_cell(cell: Cell, data_type: DataType) -> u64 {
    match (cell, data_type.element()) {
        (Cell::Text(list), Some(element)) if element != DataType::Text => sort_key::split(list)
            .fold(0, |hash, mut it| {
                mix(hash) ^ hash_cell(sort_key::read(&mut it, &mut Vec::new()), element)
            }),
        (Cell::Key(key), _) => hash_key(key, data_type),
        _ => bitsift_sketch::hash(cell.bytes()),
    }
}

/// The same for a value in every type that it can be widened to.
#[inline(always)]
fn hash_key(mut key: i128, data_type: DataType) -> u64 {
    let Some(mut scale) = data_type.scale() else {
        return (key as u64).wrapping_mul(if data_type == DataType::Date {
            NANOS_PER_DAY as u64
        } else {
            1
        });
    };
    let is_double = |key: i128, scale: u8| key.unsigned_abs() < 1 << 53 && scale <= 18;
    while !is_double(key, scale) && scale > 0 && key % 10 == 0 {
        (key, scale) = (key / 10, scale - 1);
    }
    match is_double(key, scale) {
        true => float_key(key as i64 as f64 / power_of_ten(scale.into()) as i64 as f64) as u64,
        false => mix((key >> 64) as u64 ^ u64::from(scale) << 56) ^ key as u64,
    }
}
