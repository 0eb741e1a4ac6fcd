//! Filters that are a formula of a few stored bitmaps, so that several can run as one pass.

use std::sync::Arc;

use bitsift_bitmap::{ContainerView, Formula};
use bitsift_store::{ColumnReader, Layout};
use bitsift_value::Result;

use super::{CodeTest, Filter, Method, Piece, Step};

/// A stored bitmap in a [`Formula`].
#[derive(Clone)]
pub(crate) struct Operand {
    reader: Arc<ColumnReader>,
    bitmap: Bitmap,
    negated: bool,
    /// Whether it is an alternative to the one before.
    or_previous: bool,
}

#[derive(Clone, Copy)]
enum Bitmap {
    Bin(usize),
    Present,
    /// That of a column with two codes.
    OnlySlice,
}

impl Operand {
    #[inline]
    pub fn add_to<'a>(&'a self, formula: &mut Formula<'a>, block: usize) -> Result<()> {
        let rows = match self.bitmap {
            Bitmap::Bin(bin) => self.reader.bin_rows(bin, block)?,
            Bitmap::Present => self.reader.present(block)?.unwrap_or(ContainerView::FULL),
            Bitmap::OnlySlice => self.reader.slice(0, block)?,
        };
        match self.or_previous {
            true => formula.or(rows, self.negated),
            false => formula.and(rows, self.negated),
        }
        Ok(())
    }
}

/// Empty if `step` is no such filter.
pub(super) fn of(step: &Step) -> Vec<Operand> {
    let operands = match step {
        Step::Null { reader, .. } => vec![operand(reader, Bitmap::Present, true)],
        Step::Codes(test) => of_codes(test),
        Step::Any(parts) if parts.iter().all(is_one_clause) => {
            one_clause(parts.iter().flat_map(|part| part.operands.iter().cloned()))
        }
        _ => Vec::new(),
    };
    if operands.len() <= Formula::MOST_TERMS { operands } else { Vec::new() }
}

fn operand(reader: &Arc<ColumnReader>, bitmap: Bitmap, negated: bool) -> Operand {
    Operand { reader: reader.clone(), bitmap, negated, or_previous: false }
}

fn is_one_clause(filter: &Filter) -> bool {
    filter.operands.split_first().is_some_and(|(_, rest)| rest.iter().all(|it| it.or_previous))
}

fn one_clause(operands: impl Iterator<Item = Operand>) -> Vec<Operand> {
    let operands = operands.take(Formula::MOST_TERMS + 1).enumerate();
    operands.map(|(at, it)| Operand { or_previous: at > 0, ..it }).collect()
}

fn of_codes(CodeTest { reader, method, ranges, .. }: &CodeTest) -> Vec<Operand> {
    let bin = |bin: usize, negated| operand(reader, Bitmap::Bin(bin), negated);
    let present = (reader.nulls() > 0).then(|| operand(reader, Bitmap::Present, false));
    match (method, &ranges[..]) {
        _ if reader.header.layout == Layout::Wah => Vec::new(),
        (Method::AnyOf(bins), _) => one_clause(bins.iter().map(|&it| bin(it, false))),
        (Method::NoneOf(bins), _) if bins.len() <= Formula::MOST_TERMS => {
            bins.iter().map(|&it| bin(it, true)).chain(present).collect()
        }
        (Method::Cumulative(pieces), _) => match pieces[..] {
            [Piece { first, last, recheck: None }] => {
                let below = first.checked_sub(1).map(|below| bin(below, true));
                [bin(last, false)].into_iter().chain(below).collect()
            }
            _ => Vec::new(),
        },
        (Method::Slices, [range]) if reader.has_one_slice() && range.first == range.last => {
            let slice = operand(reader, Bitmap::OnlySlice, range.first == 0);
            [slice].into_iter().chain(present.filter(|_| range.first == 0)).collect()
        }
        _ => Vec::new(),
    }
}
