//! Hashes of rows that depend on their values alone. They are stored, and so frozen.

use std::ops::Range;

use bitsift_bitmap::kernel::vectorized;
use bitsift_value::{
    Cell, Column, DataType, Field, NANOS_PER_DAY, Values, float_key, fold_case, nesting,
    power_of_ten, sort_key,
};
use rayon::prelude::*;

use super::sparse::{Piece, SparseBatch};

const ODD: u64 = 0x9e37_79b9_7f4a_7c15;

/// The hashes of the rows in some `columns`, added to any that other columns gave.
pub(super) fn add_rows(
    others: Option<Vec<u64>>,
    fields: &[Field],
    batch: &SparseBatch,
    columns: Range<usize>,
) -> Vec<u64> {
    let add = |mut hashes: Vec<u64>, (place, Piece { values, rows }): &(usize, Piece)| {
        let name = bitsift_sketch::hash(fold_case(&fields[*place].name).as_bytes());
        let Some(rows) = rows else {
            add_column(values, name, &mut hashes);
            return hashes;
        };
        let mut own: Vec<u64> = rows.iter().map(|&row| hashes[row as usize]).collect();
        add_column(values, name, &mut own);
        rows.iter().zip(own).for_each(|(&row, hash)| hashes[row as usize] = hash);
        hashes
    };
    let added =
        |a: Vec<u64>, b: Vec<u64>| a.iter().zip(b).map(|(a, b)| a.wrapping_add(b)).collect();
    // An object's text stands for its fields, which a table may or may not store.
    let counts =
        |place: &usize| columns.contains(place) && !nesting::is_field(&fields[*place].name);
    let pieces: Vec<_> = batch.pieces.iter().filter(|(place, _)| counts(place)).collect();
    let own = pieces.into_par_iter().with_min_len(4).fold(|| vec![0; batch.rows], add);
    let own = own.reduce_with(added).filter(|_| !columns.is_empty());
    own.into_iter().chain(others).reduce(added).unwrap_or_else(|| vec![0; batch.rows])
}

#[inline]
pub(super) fn mix(bits: u64) -> u64 {
    let once = (bits ^ bits >> 32).wrapping_mul(ODD).wrapping_add(1);
    (once ^ once >> 29).wrapping_mul(0xbf58_476d_1ce4_e5b9).rotate_left(32)
}

/// A NULL adds nothing, so a column that a file lacks changes no hash.
fn add_column(column: &Column, name: u64, rows: &mut [u64]) {
    #[inline(always)]
    fn add<T: Copy>(rows: &mut [u64], values: &[T], nulls: &[bool], hash: impl Fn(T) -> u64) {
        vectorized(
            #[inline(always)]
            move || {
                for ((row, &value), &is_null) in rows.iter_mut().zip(values).zip(nulls) {
                    *row = row.wrapping_add(hash(value) * u64::from(!is_null));
                }
                for (row, &value) in rows[nulls.len()..].iter_mut().zip(&values[nulls.len()..]) {
                    *row = row.wrapping_add(hash(value));
                }
            },
        )
    }
    let (data_type, nulls) = (column.data_type, column.nulls());
    let of_key = |key: i128| mix(hash_key(key, data_type) ^ name);
    match (&column.values, data_type.scale()) {
        (Values::Text { strings, ids }, _) => {
            let hashes: Vec<u64> =
                strings.iter().map(|it| mix(hash_cell(Cell::Text(it), data_type) ^ name)).collect();
            add(rows, ids, nulls, |id| hashes.get(id as usize).map_or(0, |&it| it));
        }
        (Values::Narrow(keys), Some(scale @ ..=18)) if are_doubles(keys) => {
            let unit = power_of_ten(scale.into()) as f64;
            add(rows, keys, nulls, move |key| mix(float_key(key as f64 / unit) as u64 ^ name))
        }
        (Values::Narrow(keys), None) => {
            let unit = hash_key(1, data_type);
            add(rows, keys, nulls, move |key| mix((key as u64).wrapping_mul(unit) ^ name))
        }
        (Values::Narrow(keys), _) => add(rows, keys, nulls, |key| of_key(key.into())),
        (Values::Wide(keys), _) => add(rows, keys, nulls, of_key),
    }
}

/// Whether a double holds each of them exactly.
fn are_doubles(keys: &[i64]) -> bool {
    keys.iter().fold(0, |bits, key| bits | key.unsigned_abs()) < 1 << 53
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
