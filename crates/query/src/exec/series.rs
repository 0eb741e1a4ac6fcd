//! `generate_series` and `range` as tables.

use bitsift_value::{Cell, Column, DataType, ENDLESS_NANOS, Error, Interval, Result};

use super::pipeline::MORSEL_ROWS;
use crate::expr::Expr;
use crate::expr::time::add_interval;

/// Positions have room for so many morsels.
const MOST_ROWS: i128 = (MORSEL_ROWS as i128) << 25;

pub(super) struct Series {
    data_type: DataType,
    pub rows: u64,
    values: Values,
}

enum Values {
    Even {
        start: i128,
        step: i128,
    },
    /// Steps of months, each from the value before.
    Listed(Vec<i128>),
}

impl Series {
    /// From constants: the start, the end and the step.
    pub fn new(arguments: &[Expr], includes_end: bool) -> Result<Series> {
        let data_type = arguments[0].data_type;
        let [Some(Cell::Key(start)), Some(Cell::Key(end)), Some(Cell::Key(step))] =
            [0, 1, 2].map(|at| arguments[at].as_constant())
        else {
            return Ok(Series { data_type, rows: 0, values: Values::Listed(Vec::new()) });
        };
        let interval = data_type.is_timestamp().then(|| Interval::of_key(step));
        let step = interval.map_or(step, Interval::total_nanos);
        let is_mixed = |it: Interval| {
            [it.months.into(), it.days.into(), it.nanos]
                .iter()
                .any(|part: &i128| part.signum() == -step.signum())
        };
        if step == 0 || interval.is_some_and(is_mixed) {
            return Err(Error::query("a series needs a step that is positive or negative"));
        } else if interval.is_some() && start.abs().max(end.abs()) >= ENDLESS_NANOS {
            return Err(Error::query("a series cannot start or end at infinity"));
        }
        // How far the last value may lie from the first.
        let reach = (end - start) * step.signum() - i128::from(!includes_end);
        if let Some(interval) = interval.filter(|it| it.months != 0) {
            let values =
                std::iter::successors(Some(start), |&moment| add_interval(moment, interval));
            let values: Vec<i128> = values.take_while(|it| (it - start).abs() <= reach).collect();
            return Ok(Series {
                data_type,
                rows: values.len() as u64,
                values: Values::Listed(values),
            });
        }
        match reach.div_euclid(step.abs()) + 1 {
            ..=MOST_ROWS => {
                let rows = (reach.div_euclid(step.abs()) + 1).max(0) as u64;
                Ok(Series { data_type, rows, values: Values::Even { start, step } })
            }
            _ => Err(Error::query(format!("a series has at most {MOST_ROWS} values"))),
        }
    }

    pub fn morsel(&self, number: usize) -> Result<Column> {
        let rows = (number as u64 * MORSEL_ROWS as u64..self.rows).take(MORSEL_ROWS);
        let value = |row: u64| match &self.values {
            Values::Even { start, step } => Cell::Key(start + step * i128::from(row)),
            Values::Listed(values) => Cell::Key(values[row as usize]),
        };
        Ok(Column::from_cells(self.data_type, rows.map(value)))
    }
}
