//! Making lists, taking them apart and summing them up. Positions count from 1.

use std::ops::Range;

use bitsift_value::sort_key::{self, Direction};
use bitsift_value::spelling::parse_array;
use bitsift_value::{
    Cell, DataType, Datum, Error, Result, exact_mean, excerpt, float_key, float_of_key,
};

use super::cast::{cast, unify};
use super::functions::{ScalarFunction, function};
use super::math::fitting;
use super::{Call, Expr, Function, RowFunction, text};

const TEXT: DataType = DataType::Text;
const INTEGER: DataType = DataType::BigInt;

const DISTINCT: &str = "list_distinct";

pub(super) const FUNCTIONS: &[ScalarFunction] = &[
    function(&["list_value", "array_value", "list_pack"], "x, ...", "`[x, ...]`", |call| {
        list_of(call.arguments.clone())
    }),
    function(&["array_length", "list_length"], "list [, 1]", "The number of elements", |call| {
        match &call.arguments[..] {
            [list, dimension] if *dimension == Expr::integer(1) => {
                length(&Call { name: call.name, arguments: vec![list.clone()] })
            }
            _ => length(call),
        }
    }),
    function(
        &["list_extract", "list_element", "array_extract"],
        "list, position",
        "`list[position]`, also of a text. A negative position counts from the end",
        extract,
    ),
    function(
        &["list_slice", "array_slice"],
        "list, first, last",
        "The elements, or a text's characters, from `first` to `last`",
        slice,
    ),
    function(
        &["list_concat", "list_cat", "array_concat", "array_cat"],
        "list, ...",
        "The elements of all the lists that are not NULL",
        |call| concatenate(call.arguments.clone(), false),
    ),
    function(&["list_append", "array_append"], "list, x", "With `x` added at the end", |call| {
        let [list, value] = call.exactly("a list and a value")?;
        let own = list.data_type.element().filter(|_| value.is_untyped());
        let value = own.map_or(Ok(value.clone()), |own| cast(value, own))?;
        concatenate(vec![list, list_of(vec![value])?], false)
    }),
    function(
        &["list_sort", "array_sort"],
        "list [, order [, nulls]]",
        "Sorted. The order is `'ASC'` or `'DESC'`, and `nulls` is `'NULLS LAST'` or `'NULLS FIRST'`",
        sort,
    ),
    function(&["list_distinct", "array_distinct"], "list", "Without NULLs and repeats", distinct),
    function(
        &["list_unique", "array_unique"],
        "list",
        "The number of distinct elements that are not NULL",
        |call| length(&Call { name: call.name, arguments: vec![distinct(call)?] }),
    ),
    function(&["list_min"], "list", "The smallest element", |call| extreme(call, false)),
    function(&["list_max"], "list", "The largest element", |call| extreme(call, true)),
    function(&["list_sum"], "list", "The sum of the elements", |call| sum(call, false)),
    function(&["list_avg"], "list", "The mean of the elements", |call| sum(call, true)),
    function(
        &["array_to_string"],
        "list, separator",
        "The elements that are not NULL as one text",
        |call| join_call(call, true),
    ),
    function(
        &["list_string_agg"],
        "list [, separator]",
        "The same, with commas unless a separator is given. It is NULL for an empty list",
        |call| join_call(call, false),
    ),
];

pub(crate) fn list_type(element: DataType) -> Result<DataType> {
    element.list().ok_or_else(|| Error::unsupported("a list of lists"))
}

/// That of the first argument, which has to be a list.
pub(super) fn element_type(call: &Call) -> Result<DataType> {
    call.type_at(0).element().ok_or_else(|| {
        let help = format!(
            "string_split makes a list of a text, and so does {} in an index",
            bitsift_io::Term::Tags
        );
        call.misuse("a list first").with_help(help)
    })
}

/// The type of the elements, and the arguments of a call that takes one list.
fn only_list(call: &Call) -> Result<(DataType, Vec<Expr>)> {
    Ok((element_type(call)?, call.typed(&[call.type_at(0)], 0)?))
}

/// `[a, b, c]`.
pub(crate) fn list_of(elements: Vec<Expr>) -> Result<Expr> {
    let (element, elements) = unify(elements)?;
    let join = RowFunction::spelled("list_value", |cells, output| {
        cells.iter().for_each(|&cell| sort_key::write_element(cell, output))
    });
    join.seeing_nulls().of(list_type(element)?, elements)
}

/// The list that a constant in PostgreSQL's form, such as `'{a,"b c",NULL}'`, spells.
pub(super) fn array_constant(text: &str, to: DataType) -> Result<Expr> {
    let elements = parse_array(text).ok_or_else(|| {
        Error::query(format!("'{}' is no list", excerpt(text)))
            .with_help("write [1, 2], or '{1,2}'")
    })?;
    let mut list = Vec::new();
    for element in &elements {
        let cell = element.as_ref().map_or(Cell::Null, |it| Cell::Text(it.as_bytes()));
        sort_key::write_element(cell, &mut list);
    }
    cast(Expr::constant(Datum::Text(list), list_type(TEXT)?), to)
}

/// `||` if `strict`; else `list_concat`, which leaves out NULLs.
pub(super) fn concatenate(lists: Vec<Expr>, strict: bool) -> Result<Expr> {
    // `[]` is a list of text only for want of elements, and goes with any other.
    let is_empty = |it: &Expr| {
        it.data_type.element() == Some(TEXT) && it.as_constant() == Some(Cell::Text(&[]))
    };
    let has_other = lists.iter().any(|it| it.data_type.element().is_some() && !is_empty(it));
    let (data_type, lists) =
        unify(lists.into_iter().filter(|it| !has_other || !is_empty(it)).collect())?;
    if data_type.element().is_none() {
        return Err(Error::query(format!("list_concat takes lists, not a {data_type}")));
    }
    let join = RowFunction::spelled(if strict { "||" } else { "list_concat" }, |cells, output| {
        cells.iter().for_each(|list| output.extend(list.bytes()))
    });
    if strict { join } else { join.seeing_nulls() }.of(data_type, lists)
}

/// The bytes of each element that is not NULL.
fn values(list: Cell<'_>) -> impl Iterator<Item = &[u8]> {
    sort_key::split(list.bytes()).filter(|element| !sort_key::is_null(element))
}

/// Bytes that compare as `element` does under `ORDER BY`.
fn rank(mut element: &[u8], data_type: DataType, direction: Direction) -> Vec<u8> {
    let mut key = Vec::new();
    sort_key::write(sort_key::read(&mut element, &mut Vec::new()), data_type, direction, &mut key);
    key
}

fn count(list: Cell) -> i128 {
    sort_key::split(list.bytes()).count() as i128
}

pub(super) fn length(call: &Call) -> Result<Expr> {
    RowFunction::keyed("len", |it| Ok(Some(count(it[0])))).of(INTEGER, only_list(call)?.1)
}

/// The places from 0 of the positions from `first` to `last`, among so many.
pub(super) fn places(first: i128, last: i128, count: i128) -> Range<i128> {
    let from_start = |position: i128| if position < 0 { count + position + 1 } else { position };
    (from_start(first) - 1).max(0)..from_start(last).max(0)
}

fn extract(call: &Call) -> Result<Expr> {
    if call.type_at(0) == TEXT {
        let extract = RowFunction::spelled("list_extract", |it, output| {
            write_characters(it[0].text(), it[1].key(), it[1].key(), output)
        });
        return extract.of(TEXT, call.typed(&[TEXT, INTEGER], 0)?);
    }
    let extract = RowFunction::any("list_extract", |cells, output| {
        let number = cells[1].key();
        let at = usize::try_from(if number < 0 { count(cells[0]) + number } else { number - 1 });
        let found = at.ok().and_then(|at| sort_key::split(cells[0].bytes()).nth(at));
        RowFunction::result(sort_key::read(&mut found.unwrap_or_default(), &mut Vec::new()), output)
    });
    extract.of(element_type(call)?, call.typed(&[call.type_at(0), INTEGER], 0)?)
}

fn write_characters(text: &str, first: i128, last: i128, output: &mut Vec<u8>) {
    let Range { start, end } = places(first, last, text::length(text));
    output.extend(text::slice(text, start, end));
}

fn slice(call: &Call) -> Result<Expr> {
    let own = call.first_type(|it| it.element().is_some(), TEXT);
    let slice = RowFunction::spelled("list_slice", move |it, output| {
        if own == TEXT {
            return write_characters(it[0].text(), it[1].key(), it[2].key(), output);
        }
        let wanted = places(it[1].key(), it[2].key(), count(it[0]));
        let elements = (0..wanted.end).zip(sort_key::split(it[0].bytes()));
        output.extend(elements.filter(|(at, _)| wanted.contains(at)).flat_map(|(_, it)| it));
    });
    slice.of(own, call.typed(&[own, INTEGER, INTEGER], 0)?)
}

fn sort(call: &Call) -> Result<Expr> {
    let (element, own) = (element_type(call)?, call.type_at(0));
    let choice = |at: usize, usual: &str, other: &str| match call.quoted(at)? {
        word if word.is_empty() || word.eq_ignore_ascii_case(usual) => Ok(false),
        word if word.eq_ignore_ascii_case(other) => Ok(true),
        _ => Err(call.misuse(&format!("'{usual}' or '{other}' as argument {}", at + 1))),
    };
    let direction = Direction {
        descending: choice(1, "ASC", "DESC")?,
        nulls_first: choice(2, "NULLS LAST", "NULLS FIRST")?,
    };
    let sort = RowFunction::spelled("list_sort", move |cells, output| {
        let mut elements: Vec<&[u8]> = sort_key::split(cells[0].bytes()).collect();
        elements.sort_by_cached_key(|it| rank(it, element, direction));
        output.extend(elements.concat());
    });
    sort.of(own, call.typed(&[own, TEXT, TEXT], 2)?)
}

fn distinct(call: &Call) -> Result<Expr> {
    let (element, arguments) = only_list(call)?;
    let distinct = RowFunction::spelled(DISTINCT, move |cells, output| {
        let mut seen = foldhash::HashSet::default();
        let is_new = |it: &&[u8]| seen.insert(rank(it, element, Direction::default()));
        output.extend(values(cells[0]).filter(is_new).flatten());
    });
    distinct.of(call.type_at(0), arguments)
}

/// The stored column whose tags' bitmaps tell the elements of `list`, and whether it is `list_distinct` of that.
pub(crate) fn tagged_column(list: &Expr) -> Option<(usize, bool)> {
    match list.as_call() {
        // Of floats, two tags may be one distinct value.
        Some((Function::Row(row), [stored]))
            if row.name == DISTINCT && !list.data_type.element()?.has_equal_keys() =>
        {
            Some((stored.as_column()?, true))
        }
        _ => Some((list.as_column()?, false)),
    }
}

fn extreme(call: &Call, descending: bool) -> Result<Expr> {
    let (element, arguments) = only_list(call)?;
    let first = RowFunction::any(call.name, move |cells, output| {
        let direction = Direction { descending, nulls_first: false };
        let first = values(cells[0]).min_by_key(|it| rank(it, element, direction));
        RowFunction::result(sort_key::read(&mut first.unwrap_or_default(), &mut Vec::new()), output)
    });
    first.of(element, arguments)
}

fn sum(call: &Call, is_mean: bool) -> Result<Expr> {
    let (element, arguments) = only_list(call)?;
    if !element.is_number() {
        return Err(call.misuse("a list of numbers"));
    }
    let total = element.scale().map_or(DataType::Double, DataType::exact);
    let sum = RowFunction::keyed(call.name, move |cells| {
        let mut keys =
            values(cells[0]).map(|mut it| sort_key::read(&mut it, &mut Vec::new()).key());
        let count = values(cells[0]).count() as f64;
        Ok(match element.scale() {
            _ if count == 0.0 => None,
            None => {
                let sum = keys.map(float_of_key).fold(0.0, |sum, number| sum + number);
                Some(float_key(if is_mean { sum / count } else { sum }))
            }
            Some(scale) => {
                let sum = fitting("the sum of a list", keys.try_fold(0, i128::checked_add), total)?;
                let mean = |sum: i128| float_key(exact_mean(sum as f64, count, scale));
                if is_mean { sum.map(mean) } else { sum }
            }
        })
    });
    sum.of(if is_mean { DataType::Double } else { total }, arguments)
}

fn join_call(call: &Call, takes_empty: bool) -> Result<Expr> {
    element_type(call)?;
    let mut arguments = call.typed(&[call.type_at(0), TEXT], usize::from(!takes_empty))?;
    let separator = arguments.get(1).cloned().unwrap_or(Expr::null(TEXT));
    join(arguments.remove(0), separator, takes_empty)
}

/// The elements that are not NULL, with a separator or else commas between them. It is NULL if there
/// are none, unless the list is empty and it `takes_empty` ones.
pub(super) fn join(list: Expr, separator: Expr, takes_empty: bool) -> Result<Expr> {
    let name = if takes_empty { "array_to_string" } else { "list_string_agg" };
    let join = RowFunction::any(name, move |cells, output| {
        let separator = if cells[1] == Cell::Null { b"," } else { cells[1].bytes() };
        let (mut before, mut spare) = (None, Vec::new());
        for mut element in values(cells[0]) {
            RowFunction::check_room(name, output, separator.len() as i128)?;
            output.extend(before.replace(separator).unwrap_or_default());
            output.extend(sort_key::read(&mut element, &mut spare).bytes());
        }
        Ok((before.is_some() || takes_empty && cells[0] == Cell::Text(&[])).then_some(0))
    });
    join.seeing_nulls().of(TEXT, vec![cast(list, list_type(TEXT)?)?, separator])
}
