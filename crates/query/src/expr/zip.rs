//! Several lists as one, so that one `unnest` takes them side by side.

use bitsift_value::{Cell, DataType, Result, sort_key};

use super::lists::list_type;
use super::{Expr, RowFunction};

/// Each element holds one element of each of `lists`, or NULL for a list that has ended.
pub(crate) fn zip(lists: Vec<Expr>) -> Result<Expr> {
    let zip = RowFunction::spelled("zip", |cells, output| {
        let mut lists =
            Vec::from_iter(cells.iter().map(|it| sort_key::split(it.bytes()).peekable()));
        while lists.iter_mut().any(|it| it.peek().is_some()) {
            let mut row = Vec::new();
            for list in &mut lists {
                match list.next() {
                    Some(element) => row.extend(element),
                    None => sort_key::write_element(Cell::Null, &mut row),
                }
            }
            // An element must be text, so each byte becomes two letters.
            let letters =
                Vec::from_iter(row.iter().flat_map(|it| [it >> 4, it & 15].map(|it| b'a' + it)));
            sort_key::write_element(Cell::Text(&letters), output);
        }
    });
    zip.seeing_nulls().of(list_type(DataType::Text)?, lists)
}

/// What the list `at` has given to an element of [`zip`].
pub(crate) fn element(row: Expr, at: usize, data_type: DataType) -> Result<Expr> {
    let element = RowFunction::any(format!("element {at}"), move |cells, output| {
        let row = Vec::from_iter(
            cells[0].bytes().chunks(2).map(|it| (it[0] - b'a') << 4 | (it[1] - b'a')),
        );
        let mut found = sort_key::split(&row).nth(at).unwrap_or_default();
        RowFunction::result(sort_key::read(&mut found, &mut Vec::new()), output)
    });
    element.of(data_type, vec![row])
}
