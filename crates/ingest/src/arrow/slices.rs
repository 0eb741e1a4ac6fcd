//! Cuts a record batch into slices that stay small once each row has its own copy of its values,
//! which dictionaries, runs and views let rows share.

use std::ops::Range;

use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_array::*;
use arrow_schema::DataType;
use rayon::prelude::*;

const MOST_ROWS: usize = 1 << 18;
/// What a value takes, beside its text or its elements.
const VALUE_BYTES: usize = 8;
const SHORT: usize = 64;

/// About the bytes of some rows of one array.
type Size<'a> = Box<dyn Fn(Range<usize>) -> usize + Sync + 'a>;

/// All of `batch` in order. Only a slice of one row may be over `most_bytes`.
pub(super) fn slices(batch: &StructArray, most_bytes: usize) -> impl Iterator<Item = StructArray> {
    let sizes: Vec<_> = batch.columns().iter().map(|it| size(it)).collect();
    let (mut start, mut step) = (0, MOST_ROWS);
    std::iter::from_fn(move || {
        while start < batch.len() {
            let (first, rows) = (start, step.min(batch.len() - start));
            let bytes = sizes.par_iter().map(|size| size(first..first + rows));
            let bytes = bytes.reduce(|| 0, usize::saturating_add);
            if bytes > most_bytes && rows > 1 {
                step = rows.next_power_of_two() / 2;
                continue;
            } else if bytes <= most_bytes / 2 {
                step = MOST_ROWS.min(2 * step);
            }
            start += rows;
            return Some(batch.slice(first, rows));
        }
        None
    })
}

fn total(sizes: impl Iterator<Item = usize>) -> usize {
    sizes.fold(0, usize::saturating_add)
}

fn size(array: &dyn Array) -> Size<'_> {
    let bytes = || -> Size { Box::new(|range| range.len()) };
    match array.data_type() {
        DataType::Utf8 => spans(array.as_string::<i32>().value_offsets(), bytes()),
        DataType::LargeUtf8 => spans(array.as_string::<i64>().value_offsets(), bytes()),
        DataType::Binary => spans(array.as_binary::<i32>().value_offsets(), bytes()),
        DataType::LargeBinary => spans(array.as_binary::<i64>().value_offsets(), bytes()),
        DataType::Utf8View => views(array.as_string_view().views()),
        DataType::BinaryView => views(array.as_binary_view().views()),
        DataType::FixedSizeBinary(width) => each(VALUE_BYTES + *width as usize),
        DataType::List(_) => list(array.as_list::<i32>()),
        DataType::LargeList(_) => list(array.as_list::<i64>()),
        DataType::ListView(_) => list_view(array.as_list_view::<i32>()),
        DataType::LargeListView(_) => list_view(array.as_list_view::<i64>()),
        DataType::FixedSizeList(_, length) => {
            let (elements, length) = (size(array.as_fixed_size_list().values()), *length as usize);
            Box::new(move |rows| elements(rows.start * length..rows.end * length))
        }
        DataType::Map(..) => spans(array.as_map().value_offsets(), size(array.as_map().entries())),
        DataType::Struct(_) => {
            let members: Vec<_> = array.as_struct().columns().iter().map(|it| size(it)).collect();
            Box::new(move |rows| total(members.iter().map(|size| size(rows.clone()))))
        }
        DataType::Dictionary(..) => downcast_dictionary_array! {
            array => dictionary(array),
            _ => each(VALUE_BYTES)
        },
        DataType::RunEndEncoded(ends, _) => match ends.data_type() {
            DataType::Int16 => runs(array.as_run::<Int16Type>()),
            DataType::Int32 => runs(array.as_run::<Int32Type>()),
            _ => runs(array.as_run::<Int64Type>()),
        },
        _ => each(VALUE_BYTES),
    }
}

fn each<'a>(bytes: usize) -> Size<'a> {
    Box::new(move |rows| rows.len().saturating_mul(bytes))
}

/// Of rows that each have the `elements` between two `offsets`.
fn spans<'a, O: OffsetSizeTrait>(offsets: &'a [O], elements: Size<'a>) -> Size<'a> {
    Box::new(move |rows| {
        let own = elements(offsets[rows.start].as_usize()..offsets[rows.end].as_usize());
        own.saturating_add(rows.len() * VALUE_BYTES)
    })
}

/// A view begins with its length.
fn views(views: &[u128]) -> Size<'_> {
    Box::new(move |rows| views[rows].iter().map(|&it| VALUE_BYTES + it as u32 as usize).sum())
}

fn list<O: OffsetSizeTrait>(lists: &GenericListArray<O>) -> Size<'_> {
    spans(lists.value_offsets(), size(lists.values()))
}

fn list_view<O: OffsetSizeTrait>(lists: &GenericListViewArray<O>) -> Size<'_> {
    picks(lists.values(), move |row| {
        let start = lists.value_offset(row).as_usize();
        lists.is_valid(row).then(|| start..start + lists.value_size(row).as_usize())
    })
}

fn dictionary<K: ArrowDictionaryKeyType>(coded: &DictionaryArray<K>) -> Size<'_> {
    let known = coded.values().len();
    // Where all values are short, the longest may stand for each, and no row need be looked at.
    if known <= coded.len() {
        let value = size(coded.values());
        if let longest @ ..=SHORT = (0..known).map(|at| value(at..at + 1)).max().unwrap_or(0) {
            return each(longest.max(VALUE_BYTES));
        }
    }
    picks(coded.values(), move |row| coded.key(row).filter(|&at| at < known).map(|at| at..at + 1))
}

fn runs<R: RunEndIndexType>(runs: &RunArray<R>) -> Size<'_> {
    picks(runs.values(), move |row| Some(runs.get_physical_index(row)).map(|at| at..at + 1))
}

/// Of rows that each `pick` any range of `values`, unless they are NULL.
fn picks<'a>(
    values: &'a ArrayRef,
    pick: impl Fn(usize) -> Option<Range<usize>> + Sync + 'a,
) -> Size<'a> {
    let values = size(values);
    Box::new(move |rows| total(rows.map(|row| pick(row).map_or(0, &values).max(VALUE_BYTES))))
}
