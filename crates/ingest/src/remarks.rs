//! Cells that look like a remark, and not like data.

/// Such as `(2 rows)`, `* estimated` or `Source: census`.
pub(crate) fn is_marked(cell: &str) -> bool {
    cell.starts_with(|first: char| !first.is_alphanumeric()) || is_labelled(cell)
}

pub(crate) fn is_labelled(cell: &str) -> bool {
    cell.contains(": ") || cell.ends_with(':')
}
