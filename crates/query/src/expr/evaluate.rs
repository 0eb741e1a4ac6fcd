//! Runs an expression, an operation at a time over all rows.

use std::cmp::Ordering::{Equal, Greater, Less};

use bitsift_bitmap::kernel;
use bitsift_value::{Batch, Cell, Column, DataType, Result, count_characters, float_key};

use super::{Comparison, Expr, Function, Kind, Ranges, arithmetic, cast, list_search};

/// Rows, numbered from 0, that have the columns an expression reads.
pub(crate) trait Source {
    fn load(&mut self, column: usize, data_type: DataType, rows: &[u32]) -> Result<Column>;

    /// The values of a call, if there is a faster way than computing each.
    fn look_up(&mut self, _call: &Expr, _rows: &[u32]) -> Result<Option<Column>> {
        Ok(None)
    }

    /// A number that rises from row to row, through all the rows of which these are some.
    fn position(&self, row: u32) -> u64 {
        row.into()
    }
}

impl Source for &Batch {
    fn load(&mut self, column: usize, _: DataType, rows: &[u32]) -> Result<Column> {
        Ok(self.columns[column].take(rows))
    }
}

pub(super) struct NoColumns;

impl Source for NoColumns {
    fn load(&mut self, _: usize, _: DataType, _: &[u32]) -> Result<Column> {
        unreachable!("a constant reads no column")
    }
}

/// The column number of [`Kind::Shared`].
const SHARED: usize = usize::MAX;

/// Some `rows` of a source, numbered anew, with the value of [`Kind::Shared`] in each.
struct Sharing<'a> {
    source: &'a mut dyn Source,
    rows: &'a [u32],
    shared: Column,
}

impl Source for Sharing<'_> {
    fn load(&mut self, column: usize, data_type: DataType, places: &[u32]) -> Result<Column> {
        if column == SHARED {
            return Ok(self.shared.take(places));
        }
        let rows: Vec<u32> = places.iter().map(|&place| self.rows[place as usize]).collect();
        self.source.load(column, data_type, &rows)
    }

    fn look_up(&mut self, call: &Expr, places: &[u32]) -> Result<Option<Column>> {
        let Some((Function::Ordinal(_), _)) = call.as_call() else { return Ok(None) };
        let rows: Vec<u32> = places.iter().map(|&place| self.rows[place as usize]).collect();
        self.source.look_up(call, &rows)
    }
}

/// Keeps the values of some expressions in one set of rows, for later ones that contain them.
pub(crate) struct Cached<'a, S> {
    pub source: &'a mut S,
    pub rows: &'a [u32],
    known: Vec<(Expr, Column)>,
}

impl<'a, S: Source> Cached<'a, S> {
    const MOST_KNOWN: usize = 16;

    pub fn new(source: &'a mut S, rows: &'a [u32]) -> Self {
        Cached { source, rows, known: Vec::new() }
    }

    pub fn values(&mut self, expr: &Expr) -> Result<&Column> {
        if let Some(at) = self.known.iter().position(|(known, _)| known == expr) {
            return Ok(&self.known[at].1);
        }
        let rows = self.rows;
        let values = evaluate(expr, self, rows)?;
        self.known.truncate(Self::MOST_KNOWN);
        Ok(&self.known.push_mut((expr.clone(), values)).1)
    }

    fn recall(&self, expr: &Expr, rows: &[u32]) -> Option<Column> {
        let known =
            self.known.iter().find(|(known, _)| std::ptr::eq(rows, self.rows) && known == expr);
        known.map(|(_, values)| values.clone())
    }
}

impl<S: Source> Source for Cached<'_, S> {
    fn load(&mut self, column: usize, data_type: DataType, rows: &[u32]) -> Result<Column> {
        self.recall(&Expr::column(column, data_type), rows)
            .map_or_else(|| self.source.load(column, data_type, rows), Ok)
    }

    fn look_up(&mut self, call: &Expr, rows: &[u32]) -> Result<Option<Column>> {
        self.recall(call, rows)
            .map_or_else(|| self.source.look_up(call, rows), |known| Ok(Some(known)))
    }

    fn position(&self, row: u32) -> u64 {
        self.source.position(row)
    }
}

/// The value of `expr` in each of `rows`. No other row is computed, so none can make it fail.
pub(crate) fn evaluate(expr: &Expr, source: &mut dyn Source, rows: &[u32]) -> Result<Column> {
    let (function, arguments) = match &expr.kind {
        _ if rows.is_empty() => return Ok(Column::new(expr.data_type, 0)),
        Kind::Column(column) => return source.load(*column, expr.data_type, rows),
        Kind::Constant(value) => {
            return Ok(Column::repeated(expr.data_type, value.cell(), rows.len()));
        }
        Kind::Shared => return source.load(SHARED, expr.data_type, rows),
        Kind::Call(call) => &**call,
    };
    if let Some(known) = source.look_up(expr, rows)? {
        return Ok(known);
    }
    match function {
        Function::And => connect(false, arguments, source, rows),
        Function::Or => connect(true, arguments, source, rows),
        Function::Case => case(expr.data_type, arguments, source, rows),
        Function::Share => {
            let shared = evaluate(&arguments[0], source, rows)?;
            let places: Vec<u32> = (0..rows.len() as u32).collect();
            evaluate(&arguments[1], &mut Sharing { source, rows, shared }, &places)
        }
        Function::Coalesce => coalesce(expr.data_type, arguments, source, rows),
        _ => {
            let mut inputs = Vec::with_capacity(arguments.len());
            for argument in arguments {
                inputs.push(evaluate(argument, source, rows)?);
            }
            compute(function, expr.data_type, &inputs, rows.len())
        }
    }
}

/// Those of `rows` for which `condition` is true.
pub(crate) fn rows_where(
    condition: &Expr,
    source: &mut dyn Source,
    rows: &[u32],
) -> Result<Vec<u32>> {
    let passes = are_true(condition, source, rows)?;
    Ok(kernel::keep(rows, |at| passes[at]))
}

/// Whether it is true for each.
pub(crate) fn are_true(
    condition: &Expr,
    source: &mut dyn Source,
    rows: &[u32],
) -> Result<Vec<bool>> {
    let truths = evaluate(condition, source, rows)?;
    let mut passes = truths.map_keys(|truth| truth != 0);
    kernel::fill_marked(&mut passes, truths.nulls(), false);
    Ok(passes)
}

// Apart, so that its locals are not on the stack at every level.
#[inline(never)]
fn compute(
    function: &Function,
    data_type: DataType,
    inputs: &[Column],
    rows: usize,
) -> Result<Column> {
    Ok(match (function, inputs) {
        (Function::Row(function), _) => function.compute(data_type, inputs, rows)?,
        (Function::Arithmetic(operator), [left, right]) => {
            arithmetic::compute(*operator, data_type, left, right)?
        }
        (Function::Cast { lenient }, [input]) => cast::compute(input, data_type, *lenient)?,
        (Function::Compare(comparison), [left, right]) => compare(*comparison, left, right),
        (Function::Same, [left, right]) => {
            let is_same =
                |(a, b): (Cell, Cell)| a.canonical(left.data_type) == b.canonical(left.data_type);
            truths(left.cells().zip(right.cells()).map(is_same), Vec::new())
        }
        (Function::Random(_), []) => Column::from_keys(
            data_type,
            (0..rows).map(|_| float_key(fastrand::f64()) as i64).collect(),
            Vec::new(),
        ),
        (Function::Flags, _) => flags(inputs, rows),
        (Function::Ordinal(ordinals), [input]) => ordinals.of_values(input)?,
        (Function::ValueOf(ordinals), [input]) => ordinals.values(input)?,
        (Function::IsNull, [input]) => are_null(input),
        (Function::Not, [input]) => test_keys(input, move |key| key == 0),
        (Function::Within(values), [input]) => within(values, input),
        (Function::Bucket(edges), [input]) => edges.buckets(input),
        (Function::Among(keys), [input]) => keys.test(input),
        (Function::Like(pattern), [input]) => {
            test(input, |cell| pattern.test().matches(cell.bytes()))
        }
        (&Function::Length { in_bytes }, [input]) => {
            let length = if in_bytes { <[u8]>::len } else { count_characters };
            let lengths = input.cells().map(|text| length(text.bytes()) as i64);
            Column::from_keys(data_type, lengths.collect(), input.nulls().to_vec())
        }
        (Function::HasTags { all, tags }, [input]) => test(input, |list| {
            list_search::has_tags(list.bytes(), tags.iter().map(Vec::as_slice), *all)
        }),
        _ => unreachable!("{function:?} has other arguments"),
    })
}

pub(super) fn truths(truths: impl Iterator<Item = bool>, nulls: Vec<bool>) -> Column {
    Column::from_keys(DataType::Boolean, truths.map(i64::from).collect(), nulls)
}

pub(super) fn test(input: &Column, mut holds: impl FnMut(Cell) -> bool) -> Column {
    truths(input.cells().map(|cell| cell != Cell::Null && holds(cell)), input.nulls().to_vec())
}

/// The same for a column whose keys are known to fit 64 bits.
fn test_keys(input: &Column, holds: impl Fn(i64) -> bool) -> Column {
    let truths = kernel::map(input.narrow().unwrap_or_default(), move |key| i64::from(holds(key)));
    Column::from_keys(DataType::Boolean, truths, input.nulls().to_vec())
}

fn flags(conditions: &[Column], rows: usize) -> Column {
    let mut all = vec![0; rows];
    for (bit, condition) in conditions.iter().enumerate() {
        let truths = condition.narrow().unwrap_or_default();
        all = kernel::map_pairs(&all, truths, move |all, truth| {
            (all | i64::from(truth != 0) << bit, false)
        })
        .0;
        let nullable = all.iter_mut().zip(condition.nulls());
        nullable.for_each(|(all, &is_null)| *all &= !(i64::from(is_null) << bit));
    }
    Column::from_keys(DataType::BigInt, all, Vec::new())
}

fn are_null(input: &Column) -> Column {
    let mut truths = kernel::map(input.nulls(), i64::from);
    truths.resize(input.len(), 0);
    Column::from_keys(DataType::Boolean, truths, Vec::new())
}

/// The rows in which either is NULL.
pub(super) fn either_null(left: &Column, right: &Column) -> Vec<bool> {
    let [mut longer, mut shorter] = [left.nulls(), right.nulls()];
    if longer.len() < shorter.len() {
        (longer, shorter) = (shorter, longer);
    }
    let mut nulls = longer.to_vec();
    kernel::fill_marked(&mut nulls, shorter, true);
    nulls
}

fn within(values: &Ranges, input: &Column) -> Column {
    match (input.narrow(), values.as_span()) {
        (Some(_), Some(span)) => {
            let (first, last) =
                (span.start.max(i64::MIN.into()), (span.end - 1).min(i64::MAX.into()));
            let (first, last) = if first <= last { (first as i64, last as i64) } else { (1, 0) };
            test_keys(input, move |key| (first <= key) & (key <= last))
        }
        _ => test(input, |cell| values.contains(cell)),
    }
}

fn compare(comparison: Comparison, left: &Column, right: &Column) -> Column {
    let (data_type, nulls, holds) = (left.data_type, either_null(left, right), comparison.test());
    match (left.narrow(), right.narrow()) {
        (Some(left), Some(right)) if data_type != DataType::Interval => {
            // The key of -0.0 is just below that of 0.0.
            let is_float = data_type.is_float();
            let plain = move |key: i64| key + i64::from(is_float & (key == -1));
            let [below, equal, above] = [Less, Equal, Greater].map(holds);
            let truth = move |a: i64, b: i64| below & (a < b) | equal & (a == b) | above & (a > b);
            let (truths, _) = kernel::map_pairs(left, right, move |a, b| {
                (i64::from(truth(plain(a), plain(b))), false)
            });
            Column::from_keys(DataType::Boolean, truths, nulls)
        }
        _ => {
            let order = |(a, b): (Cell, Cell)| a.canonical(data_type).cmp(&b.canonical(data_type));
            truths(left.cells().zip(right.cells()).map(order).map(holds), nulls)
        }
    }
}

/// The rows that no earlier argument has settled, with their places in the result.
struct Open {
    rows: Vec<u32>,
    places: Vec<u32>,
}

impl Open {
    fn new(rows: &[u32]) -> Open {
        Open { rows: rows.to_vec(), places: (0..rows.len() as u32).collect() }
    }

    /// Takes out the rows that are settled, by their position among the open ones.
    fn settle(&mut self, is_settled: impl Fn(usize) -> bool) -> Open {
        let (count, mut kept) = (self.rows.len(), 0);
        let [mut settled, mut open] =
            [(); 2].map(|()| Open { rows: vec![0; count], places: vec![0; count] });
        for (at, (&row, &place)) in self.rows.iter().zip(&self.places).enumerate() {
            (open.rows[kept], open.places[kept]) = (row, place);
            (settled.rows[at - kept], settled.places[at - kept]) = (row, place);
            kept += usize::from(!is_settled(at));
        }
        for (list, length) in [(&mut open, kept), (&mut settled, count - kept)] {
            list.rows.truncate(length);
            list.places.truncate(length);
        }
        *self = open;
        settled
    }
}

/// AND, which false decides, or OR, which true does.
fn connect(
    decisive: bool,
    parts: &[Expr],
    source: &mut dyn Source,
    rows: &[u32],
) -> Result<Column> {
    let (mut open, mut keys) = (Open::new(rows), vec![i64::from(!decisive); rows.len()]);
    let mut nulls = Vec::new();
    for part in parts {
        let truths = evaluate(part, source, &open.rows)?;
        for (&place, _) in open.places.iter().zip(truths.nulls()).filter(|(_, null)| **null) {
            nulls.resize(rows.len(), false);
            nulls[place as usize] = true;
        }
        for place in open.settle(|at| truths.cell(at) == Cell::Key(decisive.into())).places {
            keys[place as usize] = decisive.into();
            nulls.get_mut(place as usize).into_iter().for_each(|null| *null = false);
        }
    }
    Ok(Column::from_keys(DataType::Boolean, keys, nulls))
}

/// A column that is put together from parts.
struct Assembly {
    values: Column,
    order: Vec<u32>,
}

impl Assembly {
    fn new(data_type: DataType, rows: usize) -> Assembly {
        Assembly { values: Column::new(data_type, 0), order: vec![0; rows] }
    }

    /// A later part overrules an earlier one at the same place.
    fn add(&mut self, part: Column, places: &[u32]) {
        (self.values.len() as u32..).zip(places).for_each(|(at, &to)| self.order[to as usize] = at);
        self.values.append(part);
    }

    fn finish(self) -> Column {
        self.values.take(&self.order)
    }
}

/// `then` where `truths` are true, and elsewhere `otherwise`.
fn choose(truths: &Column, then: Column, otherwise: Column) -> Column {
    let mut masks =
        kernel::map(truths.narrow().unwrap_or_default(), move |truth| -i64::from(truth != 0));
    kernel::fill_marked(&mut masks, truths.nulls(), 0);
    let chosen = |row: usize| if masks[row] != 0 { &then } else { &otherwise };
    let Some((first, second)) = then.narrow().zip(otherwise.narrow()) else {
        return Column::from_cells(
            then.data_type,
            (0..masks.len()).map(|row| chosen(row).cell(row)),
        );
    };
    let (differences, _) = kernel::map_pairs(first, second, move |a, b| (a ^ b, false));
    let (changes, _) = kernel::map_pairs(&differences, &masks, move |it, mask| (it & mask, false));
    let (keys, _) = kernel::map_pairs(second, &changes, move |key, change| (key ^ change, false));
    let mut nulls = vec![false; then.nulls().len().max(otherwise.nulls().len())];
    for (side, is_then) in [(&then, true), (&otherwise, false)] {
        for ((null, &own), &mask) in nulls.iter_mut().zip(side.nulls()).zip(&masks) {
            *null |= own & ((mask != 0) == is_then);
        }
    }
    nulls.truncate(if nulls.contains(&true) { nulls.len() } else { 0 });
    Column::from_keys(then.data_type, keys, nulls)
}

fn case(
    data_type: DataType,
    arms: &[Expr],
    source: &mut dyn Source,
    rows: &[u32],
) -> Result<Column> {
    if let [condition, then, otherwise] = arms
        && !data_type.has_bytes()
        && [then, otherwise].iter().all(|it| it.as_call().is_none())
    {
        let [truths, then, otherwise] =
            [condition, then, otherwise].map(|it| evaluate(it, source, rows));
        return Ok(choose(&truths?, then?, otherwise?));
    }
    let (mut open, mut result) = (Open::new(rows), Assembly::new(data_type, rows.len()));
    for arm in arms.chunks(2) {
        let taken = match arm {
            [condition, _] => {
                let truths = evaluate(condition, source, &open.rows)?;
                open.settle(|at| truths.cell(at) == Cell::Key(1))
            }
            _ => open.settle(|_| true),
        };
        result.add(evaluate(&arm[arm.len() - 1], source, &taken.rows)?, &taken.places);
    }
    Ok(result.finish())
}

fn coalesce(
    data_type: DataType,
    choices: &[Expr],
    source: &mut dyn Source,
    rows: &[u32],
) -> Result<Column> {
    if let [first, second] = choices
        && !data_type.has_bytes()
        && second.as_call().is_none()
    {
        let (first, second) = (evaluate(first, source, rows)?, evaluate(second, source, rows)?);
        return Ok(choose(&are_null(&first), second, first));
    }
    let (mut open, mut result) = (Open::new(rows), Assembly::new(data_type, rows.len()));
    for choice in choices {
        let (values, places) = (evaluate(choice, source, &open.rows)?, open.places.clone());
        open.settle(|at| !values.is_null(at));
        result.add(values, &places);
    }
    Ok(result.finish())
}
