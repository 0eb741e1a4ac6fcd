//! Functions of lists.

use bitsift_value::{Cell, DataType, Datum, Error, Result, sort_key};

use super::cast::{cast, common_type, unify};
use super::row_function::RowFunction;
use super::{Call, Expr, Function, Spot, logic};

/// Whether `list` has all, or else any, of `tags`.
pub(super) fn has_tags<'a>(
    list: &[u8],
    mut tags: impl Iterator<Item = &'a [u8]>,
    all: bool,
) -> bool {
    let has = |tag: &[u8]| sort_key::split(list).any(|element| element == tag);
    if all { tags.all(has) } else { tags.any(has) }
}

fn has_value(mut list: &[u8], value: Cell, element: DataType) -> bool {
    let (value, mut spare) = (value.canonical(element), Vec::new());
    while !list.is_empty() {
        if sort_key::read(&mut list, &mut spare).canonical(element) == value {
            return true;
        }
    }
    false
}

fn common_element(element: DataType, wanted: DataType) -> Result<DataType> {
    common_type(element, wanted)
        .ok_or_else(|| Error::query(format!("a list of {element} has no {wanted}")))
}

/// `[a, b, c]`.
pub(crate) fn list_of(elements: Vec<Expr>) -> Result<Expr> {
    let (element, elements) = unify(elements)?;
    let list = element.list().ok_or_else(|| Error::unsupported("a list of lists"))?;
    let join = RowFunction::spelled("list_value", |cells, output| {
        cells.iter().for_each(|&cell| sort_key::write_element(cell, output))
    });
    join.seeing_nulls().of(list, elements)
}

pub(super) fn call(call: &Call) -> Result<Option<Expr>> {
    let name =
        call.name.strip_prefix("array_").or(call.name.strip_prefix("list_")).unwrap_or(call.name);
    let first = call.arguments.first();
    let Some((list, element)) = first.and_then(|list| Some((list, list.data_type.element()?)))
    else {
        return match name {
            _ if name == call.name => Ok(None),
            "value" => list_of(call.arguments.clone()).map(Some),
            "contains" | "has" | "has_any" | "has_all" | "length" | "extract" => Err(call.misuse(
                "a list first; `bitsift index --tags COLUMN` makes lists of a text column",
            )),
            _ => Ok(None),
        };
    };
    Ok(Some(match (name, &call.arguments[1..]) {
        ("contains" | "has", [tag]) if tag.as_constant() > Some(Cell::Null) => {
            has(list, element, &list_of(vec![tag.clone()])?, false)?
        }
        ("contains" | "has", [tag]) => {
            let tag = if tag.is_untyped() { cast(tag.clone(), element)? } else { tag.clone() };
            let common = common_element(element, tag.data_type)?;
            let contains = RowFunction::keyed("list_contains", move |it| {
                // As with IN, only an empty list is known not to have NULL.
                let is_unknown =
                    it[0] == Cell::Null || it[1] == Cell::Null && !it[0].bytes().is_empty();
                Ok((!is_unknown).then(|| has_value(it[0].bytes(), it[1], common).into()))
            });
            let lists = common.list().unwrap_or(common);
            contains
                .seeing_nulls()
                .of(DataType::Boolean, vec![cast(list.clone(), lists)?, cast(tag, common)?])?
        }
        ("has_any", [tags]) => has(list, element, tags, false)?,
        ("has_all", [tags]) => has(list, element, tags, true)?,
        ("len" | "length", []) => {
            RowFunction::keyed("len", |it| Ok(Some(sort_key::split(it[0].bytes()).count() as i128)))
                .of(DataType::BigInt, vec![list.clone()])?
        }
        ("extract", _) => {
            let extract = RowFunction::any("list_extract", |cells, output| {
                let (mut elements, number) = (sort_key::split(cells[0].bytes()), cells[1].key());
                let at =
                    if number < 0 { elements.clone().count() as i128 + number } else { number - 1 };
                let mut found =
                    usize::try_from(at).ok().and_then(|at| elements.nth(at)).unwrap_or_default();
                RowFunction::result(sort_key::read(&mut found, &mut Vec::new()), output)
            });
            extract.of(element, call.typed(&[list.data_type, DataType::BigInt], 0)?)?
        }
        ("contains" | "has" | "has_any" | "has_all", _) => {
            return Err(call.misuse("a list and what to find"));
        }
        _ => return Ok(None),
    }))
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
    let Some(Cell::Text(mut constants)) = tags.as_constant().filter(|_| !element.has_equal_keys())
    else {
        let common = common_element(
            element,
            if wanted == DataType::Text && tags.as_constant().is_some() { element } else { wanted },
        )?;
        let test =
            RowFunction::keyed(if all { "list_has_all" } else { "list_has_any" }, move |it| {
                let mut tags = sort_key::split(it[1].bytes()).filter(|tag| !sort_key::is_null(tag));
                let has = |mut tag| {
                    has_value(it[0].bytes(), sort_key::read(&mut tag, &mut Vec::new()), common)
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
            let (value, mut key) = (Spot::of(&tag, element)?.into_value(), Vec::new());
            value.iter().map(Datum::cell).for_each(|cell| sort_key::write_element(cell, &mut key));
            keys.push(key);
        }
    }
    logic::test(Function::HasTags { all, tags: keys }, list.clone())
}
