//! A column that waits in memory, in as few bytes as its values need. Fresh memory costs more time than
//! packing does.

use std::ops::Range;

use bitsift_bitmap::kernel;
use bitsift_value::{Column, DataType, gcd};

/// The keys that tell which step all may share.
const SAMPLED_KEYS: usize = 16;

pub(super) enum Narrowed {
    /// Each key is `least + step * unit`.
    Units {
        data_type: DataType,
        least: i64,
        step: u64,
        units: Units,
        nulls: Vec<bool>,
    },
    Plain(Column),
}

pub(super) enum Units {
    Bytes(Vec<u8>),
    Shorts(Vec<u16>),
    Words(Vec<u32>),
}

/// How many of `step` each key is above `least`, if all are a whole number that fits 32 bits.
fn units(keys: &[i64], least: i64, step: u64, most: u64) -> Option<Vec<u32>> {
    // An exact division is a product with the inverse of the odd part, and vectors can multiply. What
    // is no multiple comes out too large.
    let (twos, odd) = (step.trailing_zeros(), step >> step.trailing_zeros());
    let inverse =
        (0..5).fold(odd, |it: u64, _| it.wrapping_mul(2u64.wrapping_sub(odd.wrapping_mul(it))));
    let (units, failed) = kernel::map_pairs(keys, keys, move |key, _| {
        let units = (key.wrapping_sub(least) as u64).wrapping_mul(inverse).rotate_right(twos);
        (units as u32, units > most)
    });
    (!failed).then_some(units)
}

impl Narrowed {
    /// The rows of `column`, in the `order` that is given.
    pub fn new(column: Column, order: Option<&[u32]>) -> Narrowed {
        fn ordered<T: Copy>(all: Vec<T>, order: Option<&[u32]>) -> Vec<T> {
            order.map(|rows| rows.iter().map(|&row| all[row as usize]).collect()).unwrap_or(all)
        }
        let narrow = || {
            let keys = column.narrow()?;
            let (least, greatest) = kernel::bounds(keys)?;
            let range = greatest.abs_diff(least);
            let sample = keys
                .iter()
                .step_by(keys.len() / SAMPLED_KEYS + 1)
                .map(|it| it.abs_diff(least).into());
            let step =
                if range <= u32::MAX.into() { 1 } else { sample.fold(range.into(), gcd) as u64 };
            let units = units(keys, least, step, u32::try_from(range / step).ok()?.into())?;
            let units = match range / step {
                ..=0xff => Units::Bytes(ordered(kernel::map(&units, |it| it as u8), order)),
                0x100..=0xffff => {
                    Units::Shorts(ordered(kernel::map(&units, |it| it as u16), order))
                }
                _ => Units::Words(ordered(units, order)),
            };
            let mut nulls = column.nulls().to_vec();
            nulls.resize(if column.has_nulls() { keys.len() } else { 0 }, false);
            let nulls = ordered(nulls, order.filter(|_| column.has_nulls()));
            Some(Narrowed::Units { data_type: column.data_type, least, step, units, nulls })
        };
        narrow().unwrap_or_else(|| {
            Narrowed::Plain(order.map(|rows| column.take(rows)).unwrap_or(column))
        })
    }

    pub fn slice(&self, rows: Range<usize>) -> Column {
        match self {
            Narrowed::Plain(column) => column.slice(rows),
            Narrowed::Units { data_type, least, step, units, nulls } => {
                let (least, step) = (*least, *step);
                let key = move |units: u64| least.wrapping_add_unsigned(units * step);
                let keys = match units {
                    Units::Bytes(units) => {
                        kernel::map(&units[rows.clone()], move |it| key(it.into()))
                    }
                    Units::Shorts(units) => {
                        kernel::map(&units[rows.clone()], move |it| key(it.into()))
                    }
                    Units::Words(units) => {
                        kernel::map(&units[rows.clone()], move |it| key(it.into()))
                    }
                };
                Column::from_keys(*data_type, keys, nulls.get(rows).unwrap_or_default().to_vec())
            }
        }
    }

    pub fn memory(&self) -> usize {
        match self {
            Narrowed::Plain(column) => super::held::column_memory(column),
            Narrowed::Units { units: Units::Bytes(units), nulls, .. } => units.len() + nulls.len(),
            Narrowed::Units { units: Units::Shorts(units), nulls, .. } => {
                2 * units.len() + nulls.len()
            }
            Narrowed::Units { units: Units::Words(units), nulls, .. } => {
                4 * units.len() + nulls.len()
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use bitsift_value::Cell;

    use super::*;

    #[test]
    fn gives_back_its_values_whatever_their_step() {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut narrowed = 0;
        for _ in 0..2000 {
            let step = *rng.choice(&[1, 6, 1_000_000_000, 1 << 40, i128::from(i64::MAX)]).unwrap();
            let (least, most) = (rng.i128(i64::MIN.into()..1 << 60), 1 << rng.u32(..34));
            let cell = |_| match rng.u8(..100) {
                0 => Cell::Null,
                1 => Cell::Key(least + 1),
                _ => Cell::Key(least + step * rng.i128(0..=most)),
            };
            let column = Column::from_cells(DataType::exact(0), (0..40).map(cell));
            let order = Vec::from_iter((0..40).rev());
            let stored = Narrowed::new(column.clone(), Some(&order));
            narrowed += usize::from(matches!(stored, Narrowed::Units { step: 2.., .. }));
            assert!(stored.slice(5..30).cells().eq(column.take(&order[5..30]).cells()));
        }
        assert!(narrowed > 100, "{narrowed}");
    }
}
