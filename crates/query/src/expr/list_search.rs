//! Looking for values in lists.

use bitsift_value::{Cell, DataType, Datum, Error, Result, sort_key};

use super::cast::{cast, common_type, zone_between};
use super::functions::{ScalarFunction, function};
use super::lists::{element_type, list_of, list_type};
use super::{Call, EqualRange, Expr, Function, RowFunction, logic};

pub(super) const FUNCTIONS: &[ScalarFunction] = &[
    function(
        &["list_contains", "list_has", "array_contains", "array_has"],
        "list, x",
        "Whether an element equals `x`",
        contains,
    ),
    function(
        &["list_has_any", "array_has_any"],
        "list, others",
        "Whether it has any element of `others`",
        |call| has_elements(call, false),
    ),
    function(
        &["list_has_all", "array_has_all"],
        "list, others",
        "Whether it has all elements of `others`",
        |call| has_elements(call, true),
    ),
    function(
        &["list_position", "list_indexof", "array_position", "array_indexof"],
        "list, x",
        "Where `x` first is, or NULL",
        |call| {
            let (common, arguments) = list_and_value(call)?;
            let find = RowFunction::keyed("list_position", move |it| {
                Ok(position(it[0].bytes(), it[1], common).map(|at| at as i128 + 1))
            });
            find.seeing_nulls().of(DataType::BigInt, arguments)
        },
    ),
];

const EXPECTED: &str = "a list and what to find";

/// Whether `list` has all, or else any, of `tags`.
pub(super) fn has_tags<'a>(
    list: &[u8],
    mut tags: impl Iterator<Item = &'a [u8]>,
    all: bool,
) -> bool {
    let has = |tag: &[u8]| sort_key::split(list).any(|element| element == tag);
    if all { tags.all(has) } else { tags.any(has) }
}

fn position(list: &[u8], value: Cell, element: DataType) -> Option<usize> {
    let (value, mut spare) = (value.canonical(element), Vec::new());
    sort_key::split(list)
        .position(|mut it| sort_key::read(&mut it, &mut spare).canonical(element) == value)
}

fn common_element(element: DataType, wanted: DataType) -> Result<DataType> {
    common_type(element, wanted)
        .ok_or_else(|| Error::query(format!("a list of {element} has no {wanted}")))
}

/// The type in which the elements and the value are compared, and both arguments in that type.
fn list_and_value(call: &Call) -> Result<(DataType, Vec<Expr>)> {
    let (element, [list, value]) = (element_type(call)?, call.exactly(EXPECTED)?);
    let common =
        if value.is_untyped() { element } else { common_element(element, value.data_type)? };
    Ok((common, vec![cast(list, list_type(common)?)?, cast(value, common)?]))
}

pub(super) fn contains(call: &Call) -> Result<Expr> {
    let (element, [list, tag]) = (element_type(call)?, call.exactly(EXPECTED)?);
    if tag.as_constant() > Some(Cell::Null) {
        return has(&list, element, &list_of(vec![tag])?, false);
    }
    let (common, arguments) = list_and_value(call)?;
    let contains = RowFunction::keyed("list_contains", move |it| {
        // As with IN, only an empty list is known not to have NULL.
        let is_unknown = it[0] == Cell::Null || it[1] == Cell::Null && !it[0].bytes().is_empty();
        Ok((!is_unknown).then(|| position(it[0].bytes(), it[1], common).is_some().into()))
    });
    contains.seeing_nulls().of(DataType::Boolean, arguments)
}

/// NULLs among `tags` count for nothing.
fn has(list: &Expr, element: DataType, tags: &Expr, all: bool) -> Result<Expr> {
    let wanted = match tags.data_type.element() {
        _ if tags.is_null() => return Ok(Expr::null(DataType::Boolean)),
        Some(wanted) => wanted,
        None => {
            return Err(Error::query("the tags to look for go in a list, as in ['a', 'b']"));
        }
    };
    // Elements that are equal with other bytes cannot be looked for by their bytes.
    let has_one_form = !element.has_equal_keys()
        && (wanted == DataType::Text || zone_between(element, wanted).is_none());
    let Some(Cell::Text(mut constants)) = tags.as_constant().filter(|_| has_one_form) else {
        let common = common_element(
            element,
            if wanted == DataType::Text && tags.as_constant().is_some() { element } else { wanted },
        )?;
        let test =
            RowFunction::keyed(if all { "list_has_all" } else { "list_has_any" }, move |it| {
                let mut tags = sort_key::split(it[1].bytes()).filter(|tag| !sort_key::is_null(tag));
                let has = |mut tag| {
                    position(it[0].bytes(), sort_key::read(&mut tag, &mut Vec::new()), common)
                        .is_some()
                };
                Ok(Some(if all { tags.all(has) } else { tags.any(has) }.into()))
            });
        let lists = common.list().unwrap_or(common);
        return test
            .of(DataType::Boolean, vec![cast(list.clone(), lists)?, cast(tags.clone(), lists)?]);
    };
    let (mut keys, mut spare) = (Vec::new(), Vec::new());
    while !constants.is_empty() {
        let tag = Expr::constant(sort_key::read(&mut constants, &mut spare).into(), wanted);
        if !tag.is_null() {
            // A tag that no element can equal keeps the empty key, which none has.
            let (value, mut key) = (EqualRange::of(&tag, element)?.into_value(), Vec::new());
            value.iter().map(Datum::cell).for_each(|cell| sort_key::write_element(cell, &mut key));
            keys.push(key);
        }
    }
    logic::test(Function::HasTags { all, tags: keys }, list.clone())
}

fn has_elements(call: &Call, all: bool) -> Result<Expr> {
    let (element, [list, tags]) = (element_type(call)?, call.exactly(EXPECTED)?);
    has(&list, element, &tags, all)
}
