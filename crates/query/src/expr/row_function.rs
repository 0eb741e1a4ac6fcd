//! Functions that are computed a row at a time, by a closure.

use std::sync::Arc;

use bitsift_bitmap::kernel;
use bitsift_value::{Cell, Column, DataType, Error, Result, Strings};

use super::evaluate::either_null;
use super::grain::Grain;
use super::{Expr, Function, Member, Needle};
use crate::Cancel;
use crate::clock::Zone;

/// A single row may be slow, if it has a long text or its own pattern.
const ROWS_A_CHECK: usize = 16;
/// The texts that one call may make for the few thousand rows that are computed together.
const MOST_TEXT_BYTES: usize = 1 << 30;

/// Adding this to a small float leaves the nearest whole number in the low bits.
const ROUNDER: f64 = (1u64 << 52) as f64;

/// Returns a key, or appends bytes and returns any key; `None` is NULL.
type Body = dyn Fn(&[Cell], &mut Vec<u8>) -> Result<Option<i128>> + Send + Sync;

/// The same for all rows of some columns, if their keys and the results fit 64 bits.
type Loop = dyn Fn(&[Column], &[bool]) -> Option<Vec<i64>> + Send + Sync;

#[derive(Clone)]
pub(crate) struct RowFunction {
    /// With the arguments, it tells this call from any other.
    pub name: String,
    /// Whether it never falls as its first argument rises.
    pub is_rising: bool,
    pub(super) grain: Option<Grain>,
    /// What its first argument must contain, or else it is 0.
    pub(super) needle: Option<Arc<Needle>>,
    /// The part of a JSON text that it is, which a table may store as a column.
    pub(super) member: Option<Arc<Member>>,
    sees_nulls: bool,
    body: Arc<Body>,
    narrow_loop: Option<Arc<Loop>>,
}

impl RowFunction {
    /// One whose result is a key. A NULL argument makes it NULL.
    pub fn keyed(
        name: impl Into<String>,
        body: impl Fn(&[Cell]) -> Result<Option<i128>> + Send + Sync + 'static,
    ) -> Self {
        let body = Arc::new(body);
        let same = body.clone();
        let narrow_loop = move |inputs: &[Column], nulls: &[bool]| match inputs {
            [only] => each_narrow([only.narrow()?], nulls, &*same),
            [first, second] => each_narrow([first.narrow()?, second.narrow()?], nulls, &*same),
            _ => None,
        };
        let function = RowFunction::any(name, move |cells, _| body(cells));
        RowFunction { narrow_loop: Some(Arc::new(narrow_loop)), ..function }
    }

    /// One that appends a text.
    pub fn spelled(
        name: impl Into<String>,
        body: impl Fn(&[Cell], &mut Vec<u8>) + Send + Sync + 'static,
    ) -> Self {
        RowFunction::any(name, move |cells, output| {
            body(cells, output);
            Ok(Some(0))
        })
    }

    pub fn any(
        name: impl Into<String>,
        body: impl Fn(&[Cell], &mut Vec<u8>) -> Result<Option<i128>> + Send + Sync + 'static,
    ) -> Self {
        RowFunction {
            name: name.into(),
            is_rising: false,
            grain: None,
            needle: None,
            member: None,
            sees_nulls: false,
            body: Arc::new(body),
            narrow_loop: None,
        }
    }

    /// What a body returns to have `cell` as its result.
    pub fn result(cell: Cell, output: &mut Vec<u8>) -> Result<Option<i128>> {
        output.extend_from_slice(cell.bytes());
        Ok((cell != Cell::Null).then(|| cell.key()))
    }

    /// Fails if `output` would pass the limit with `more` bytes, so before they are made.
    pub fn check_room(name: &str, output: &[u8], more: i128) -> Result<()> {
        match more > MOST_TEXT_BYTES as i128 - output.len() as i128 {
            true => Err(too_much_text(name)),
            false => Ok(()),
        }
    }

    /// Tells it from the same function in another zone.
    pub fn in_zone(self, zone: Zone) -> Self {
        match zone.is_utc() {
            true => self,
            false => RowFunction { name: format!("{} in {zone}", self.name), ..self },
        }
    }

    pub fn rising_if(self, is_rising: bool) -> Self {
        RowFunction { is_rising, ..self }
    }

    pub(super) fn with_grain(self, grain: Option<Grain>) -> Self {
        RowFunction { grain, ..self }
    }

    /// `step` is a quicker way to the result from a first argument of 64 bits, if there is one. It must take
    /// any key, and gives `None` for one that it leaves to the body.
    pub(super) fn with_narrow_step(
        self,
        step: Option<impl Fn(i64) -> Option<i64> + Send + Sync + 'static>,
    ) -> Self {
        let Some(step) = step else { return self };
        let narrow_loop = move |inputs: &[Column], _: &[bool]| {
            let mut keys = inputs[0].narrow()?.to_vec();
            keys.iter_mut().try_for_each(|key| step(*key).map(|result| *key = result))?;
            Some(keys)
        };
        RowFunction { narrow_loop: Some(Arc::new(narrow_loop)), ..self }
    }

    pub fn seeing_nulls(self) -> Self {
        RowFunction { sees_nulls: true, ..self }
    }

    pub fn of(self, data_type: DataType, arguments: Vec<Expr>) -> Result<Expr> {
        Expr::apply(Function::Row(self), data_type, arguments)
    }

    pub(super) fn compute(
        &self,
        data_type: DataType,
        inputs: &[Column],
        rows: usize,
    ) -> Result<Column> {
        self.by_grains(data_type, inputs).map_or_else(|| self.each_row(data_type, inputs, rows), Ok)
    }

    /// Computes it once for each grain between the ends of its argument, if those are fewer than the rows.
    fn by_grains(&self, data_type: DataType, inputs: &[Column]) -> Option<Column> {
        let (Some(Grain::Counts(grain, Zone::Fixed(0))), [input]) = (self.grain, inputs) else {
            return None;
        };
        let (least, greatest) = kernel::bounds(input.narrow()?)?;
        let start = least.div_euclid(grain).checked_mul(grain)?;
        let count = greatest.checked_sub(start).filter(|it| it / grain < input.len() as i64 / 2)?
            / grain
            + 1;
        let starts = (0..count).map(|at| start + at * grain).collect();
        let mut starts = Column::from_keys(input.data_type, starts, Vec::new());
        if input.has_nulls() {
            starts.push_null();
        }
        let values = self.each_row(data_type, std::slice::from_ref(&starts), starts.len()).ok()?;
        // Vectors cannot divide whole numbers, and the rounded quotient of floats is at most one too high.
        let inverse = 1.0 / grain as f64;
        let mut places = kernel::map(input.narrow()?, move |key| {
            let guess = i64::from(((key - start) as f64 * inverse + ROUNDER).to_bits() as u32);
            (guess - i64::from(guess.wrapping_mul(grain).wrapping_sub(key - start) > 0)) as u32
        });
        kernel::fill_marked(&mut places, input.nulls(), count as u32);
        Some(values.take(&places))
    }

    fn each_row(&self, data_type: DataType, inputs: &[Column], rows: usize) -> Result<Column> {
        if let (Some(narrow_loop), [first, .., last] | [first @ last], false) =
            (&self.narrow_loop, inputs, self.sees_nulls)
            && let nulls = either_null(first, last)
            && let Some(keys) = narrow_loop(inputs, &nulls)
        {
            return Ok(Column::from_keys(data_type, keys, nulls));
        }
        let mut cells = vec![Cell::Null; inputs.len()];
        let mut run = |row: usize, output: &mut Vec<u8>| {
            if row.is_multiple_of(ROWS_A_CHECK) {
                Cancel::check_current()?;
            }
            cells.iter_mut().zip(inputs).for_each(|(cell, input)| *cell = input.cell(row));
            let is_null = !self.sees_nulls && cells.iter().any(|cell| matches!(cell, Cell::Null));
            if is_null { Ok(None) } else { (self.body)(&cells, output) }
        };
        if !data_type.has_bytes() {
            let (mut column, mut unused) = (Column::new(data_type, rows), Vec::new());
            for row in 0..rows {
                column.push(run(row, &mut unused)?.map_or(Cell::Null, Cell::Key));
            }
            return Ok(column);
        }
        let (mut strings, mut nulls) = (Strings::default(), Vec::new());
        for row in 0..rows {
            if strings.push_with(|output| run(row, output))?.is_none() {
                nulls.resize(row, false);
                nulls.push(true);
            } else if strings.total_length() > MOST_TEXT_BYTES {
                return Err(too_much_text(&self.name));
            }
        }
        Ok(Column::from_texts(data_type, strings, (0..rows as u32).collect(), nulls))
    }
}

/// A loop of its own for each `body`, which is inlined there. `None` unless each row that is not marked
/// in `nulls` has a result of 64 bits.
fn each_narrow<const INPUTS: usize>(
    inputs: [&[i64]; INPUTS],
    nulls: &[bool],
    body: impl Fn(&[Cell]) -> Result<Option<i128>>,
) -> Option<Vec<i64>> {
    let mut results = vec![0; inputs[0].len()];
    for (row, result) in results.iter_mut().enumerate() {
        if nulls.get(row) != Some(&true) {
            let cells = inputs.map(|keys| Cell::Key(keys[row].into()));
            *result = body(&cells).ok()??.try_into().ok()?;
        }
    }
    Some(results)
}

fn too_much_text(name: &str) -> Error {
    Error::query(format!("{name} makes over 1 GiB of text"))
}

impl PartialEq for RowFunction {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl Eq for RowFunction {}

impl std::fmt::Debug for RowFunction {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str(&self.name)
    }
}

impl std::hash::Hash for RowFunction {
    fn hash<H: std::hash::Hasher>(&self, hasher: &mut H) {
        self.name.hash(hasher)
    }
}
