//! What lists do, for arrays that are held as JSON text. Positions count from 1.

use bitsift_value::json::{Item, Kind};
use bitsift_value::{Cell, DataType, Error, Result, excerpt, sort_key};

use super::lists::{list_type, places};
use super::{Call, Expr, Function, RowFunction};

const TEXT: DataType = DataType::Text;
const INTEGER: DataType = DataType::BigInt;
const PICK: &str = "array element";
const SLICE: &str = "array slice";

/// A later change may have put any text among the arrays.
fn parse(array: Cell<'_>) -> Result<Vec<Item<'_>>> {
    let is_array = |it: &Item| matches!(it.kind, Kind::List | Kind::Array);
    let array = Item::parse(array.bytes()).ok().filter(is_array).ok_or_else(|| {
        Error::query(format!("'{}' is among JSON arrays, and is none", excerpt(array.text())))
            .with_help("json_array_length and -> take any JSON, and x::VARCHAR is plain text")
    })?;
    let mut elements = Vec::new();
    array.for_each_element(|it| elements.push(it));
    Ok(elements)
}

pub(crate) fn length(call: &Call) -> Result<Expr> {
    let length = RowFunction::any("array length", |it, _| Ok(Some(parse(it[0])?.len() as i128)));
    length.of(INTEGER, call.typed(&[TEXT], 0)?)
}

/// One element, as JSON.
pub(crate) fn pick(call: &Call) -> Result<Expr> {
    let pick = RowFunction::any(PICK, |cells, output| {
        let (all, number) = (parse(cells[0])?, cells[1].key());
        let at = usize::try_from(if number < 0 { all.len() as i128 + number } else { number - 1 });
        let found = at.ok().and_then(|at| all.get(at));
        RowFunction::result(found.map_or(Cell::Null, |it| Cell::Text(it.written)), output)
    });
    pick.of(TEXT, call.typed(&[TEXT, INTEGER], 0)?)
}

pub(crate) fn slice(call: &Call) -> Result<Expr> {
    let slice = RowFunction::any(SLICE, |cells, output| {
        let all = parse(cells[0])?;
        let wanted = places(cells[1].key(), cells[2].key(), all.len() as i128);
        output.push(b'[');
        for (at, element) in (0..).zip(all).filter(|(at, _)| wanted.contains(at)) {
            output.extend((at > wanted.start).then_some(b','));
            output.extend_from_slice(element.written);
        }
        output.push(b']');
        Ok(Some(0))
    });
    slice.of(TEXT, call.typed(&[TEXT, INTEGER, INTEGER], 0)?)
}

/// A list of the elements, each as JSON.
pub(crate) fn elements(array: Expr) -> Result<Expr> {
    let elements = RowFunction::any("array elements", |cells, output| {
        for element in parse(cells[0])? {
            sort_key::write_element(Cell::Text(element.written), output);
        }
        Ok(Some(0))
    });
    elements.of(list_type(TEXT)?, vec![array])
}

/// The array that `value` is a [`pick`] or a [`slice`] of.
pub(crate) fn whole_of(value: &Expr) -> Option<&Expr> {
    match value.as_call()? {
        (Function::Row(function), [array, ..]) if matches!(&*function.name, PICK | SLICE) => {
            Some(array)
        }
        _ => None,
    }
}
