//! The bit operations of a filter, on one block.
//!
//! Each function clears the rows that fail, and returns false if it knows that none is left; the
//! block's bits may then be anything.

use bitsift_bitmap::{Block, ContainerView, Formula};
use bitsift_store::ColumnReader;
use bitsift_value::Result;

use super::code_test::bits_compared;
use super::{CodeRange, CodeTest, Filter, KeyTest, Method, Piece, Step, TagTest};
use crate::expr::{DECODED_ROWS, Evaluator, Expr, are_true};
use crate::selection::Workspace;
use crate::selection::{keep, keep_present};

/// Comparing slices with one more range takes as long as decoding this many rows.
const ROWS_PER_RANGE: usize = 1000;
/// Decoding reads every slice, which this many comparisons would not.
const RANGES_ALWAYS_COMPARED: usize = 3;
/// So many comparisons take as long as testing all packed codes in vectors.
const RANGES_AS_SLOW_AS_VECTORS: usize = 12;

pub(super) fn refine(
    filter: &Filter,
    block: usize,
    rows: &mut Block,
    work: &mut Workspace,
) -> Result<bool> {
    match &filter.step {
        _ if filter.surely >> block & 1 != 0 => Ok(true),
        _ if filter.maybe >> block & 1 == 0 => Ok(false),
        Step::Settled => Ok(true),
        _ if !filter.operands.is_empty() => {
            keep_formulas(&mut std::slice::from_ref(filter), block, rows, work)
        }
        Step::All(parts) => {
            let mut parts = &parts[..];
            while let Some(part) = parts.first() {
                let any = match part.operands.is_empty() {
                    true => refine(part, block, rows, work).inspect(|_| parts = &parts[1..])?,
                    false => keep_formulas(&mut parts, block, rows, work)?,
                };
                if !any {
                    return Ok(false);
                }
            }
            Ok(true)
        }
        Step::Any(parts) => {
            let possible = parts.iter().filter(|part| part.maybe >> block & 1 != 0);
            keep_any(possible, rows, work, |part, rows, work| refine(part, block, rows, work))
        }
        Step::Shared { rows: shared, rest, is_rest_first: true } => {
            Ok(refine(rest, block, rows, work)? && refine(&shared.filter, block, rows, work)?)
        }
        Step::Shared { rows: shared, rest, .. } => {
            Ok(shared.refine(block, rows, work)? && refine(rest, block, rows, work)?)
        }
        Step::Null { .. } => unreachable!("it is an operand"),
        Step::Codes(test) => keep_codes(test, block, rows, work),
        Step::Grains(test) => test.refine(block, rows, work),
        Step::Tags(test) => keep_tagged(test, block, rows, work),
        Step::Keys(test) => keep_keys(test, block, rows, work),
        Step::Rows { condition, segment } => keep_computed(
            condition,
            Evaluator::new(segment, &Default::default()),
            block,
            rows,
            work,
        ),
    }
}

/// Runs as many of the first `parts` as make one formula, and takes them off.
#[inline(never)]
fn keep_formulas(
    parts: &mut &[Filter],
    block: usize,
    rows: &mut Block,
    work: &mut Workspace,
) -> Result<bool> {
    let mut formula = Formula::default();
    while let Some((part, rest)) = parts.split_first() {
        if part.surely >> block & 1 == 0 {
            if !(1..=formula.room()).contains(&part.operands.len()) {
                break;
            }
            part.operands.iter().try_for_each(|operand| operand.add_to(&mut formula, block))?;
        }
        *parts = rest;
    }
    Ok(formula.apply(rows, work.expanded.get_or_insert_with(Formula::spare_blocks)))
}

fn keep_keys(test: &KeyTest, block: usize, rows: &mut Block, work: &mut Workspace) -> Result<bool> {
    if !keep_present(&test.reader, block, rows, work)? {
        return Ok(false);
    } else if !test.negated {
        return keep_among(&test.reader, block, test.bits(), rows, work);
    }
    work.with_block(|among, work| {
        *among = *rows;
        Ok(!keep_among(&test.reader, block, test.bits(), among, work)?
            || rows.and_not(among.bytes()))
    })
}

fn keep_among(
    reader: &ColumnReader,
    block: usize,
    bits: (&[u64], i64),
    rows: &mut Block,
    Workspace { slicer, members, codes, .. }: &mut Workspace,
) -> Result<bool> {
    reader.keep_among(block, bits, rows, (slicer, members, &mut codes.codes))?;
    Ok(!rows.is_empty())
}

fn keep_tagged(
    test: &TagTest,
    block: usize,
    rows: &mut Block,
    work: &mut Workspace,
) -> Result<bool> {
    let keep_matching = |rows: &mut Block, work: &mut Workspace| {
        let mut containers = test.bitmaps.iter().map(|&bitmap| {
            let stored = test.reader.tags().zip(bitmap);
            stored.map_or(Ok(ContainerView::EMPTY), |(tags, bitmap)| tags.rows(bitmap, block))
        });
        if test.all {
            return containers.try_fold(true, |any, next| Ok(any && keep(next?, rows, work)));
        }
        work.with_block(|union, _| -> Result<bool> {
            union.clear();
            containers.try_for_each(|next| next.map(|next| next.insert_into(union)))?;
            Ok(rows.and(union.bytes()))
        })
    };
    if !keep_present(&test.reader, block, rows, work)? {
        return Ok(false);
    } else if !test.negated {
        return keep_matching(rows, work);
    }
    work.with_block(|matching, work| {
        *matching = *rows;
        Ok(!keep_matching(matching, work)? || rows.and_not(matching.bytes()))
    })
}

#[inline(never)]
fn keep_computed(
    condition: &Expr,
    mut evaluator: Evaluator,
    block: usize,
    rows: &mut Block,
    work: &mut Workspace,
) -> Result<bool> {
    rows.members(&mut work.members);
    for members in work.members.chunks(DECODED_ROWS) {
        let mut source = evaluator.rows(block, members, &mut work.slicer);
        let all = source.all();
        rows.keep_marked(members, &are_true(condition, &mut source, &all)?);
    }
    Ok(!rows.is_empty())
}

/// Keeps the rows that `keep` keeps for any of `parts`. Each sees only the rows not yet kept.
fn keep_any<P>(
    parts: impl Iterator<Item = P>,
    rows: &mut Block,
    work: &mut Workspace,
    keep: impl Fn(P, &mut Block, &mut Workspace) -> Result<bool>,
) -> Result<bool> {
    let mut parts = parts.peekable();
    let Some(first) = parts.next() else { return Ok(false) };
    if parts.peek().is_none() {
        return keep(first, rows, work);
    }
    work.with_block(|failed, work| {
        *failed = *rows;
        work.with_block(|trial, work| {
            for part in std::iter::once(first).chain(parts) {
                *trial = *failed;
                if keep(part, trial, work)? && !failed.and_not(trial.bytes()) {
                    return Ok(true);
                }
            }
            Ok(rows.and_not(failed.bytes()))
        })
    })
}

#[inline]
fn remove(container: ContainerView, rows: &mut Block) -> bool {
    if let ContainerView::Bitset(bits) = container {
        return rows.and_not(bits);
    }
    container.remove_from(rows);
    true
}

// Kept apart so that its buffers are not on the stack at every level of a deep filter.
#[inline(never)]
fn keep_codes(
    test: &CodeTest,
    block: usize,
    rows: &mut Block,
    work: &mut Workspace,
) -> Result<bool> {
    let reader = &*test.reader;
    match &test.method {
        Method::AnyOf(bins) | Method::NoneOf(bins) => work.with_block(|union, work| {
            union.clear();
            reader.insert_bins(bins, block, union)?;
            Ok(match test.method {
                Method::AnyOf(_) => rows.and(union.bytes()),
                _ => rows.and_not(union.bytes()) && keep_present(reader, block, rows, work)?,
            })
        }),
        Method::Cumulative(pieces) => keep_any(pieces.iter(), rows, work, |piece, rows, work| {
            keep_piece(reader, piece, block, rows, work)
        }),
        Method::Slices => {
            Ok(keep_present(reader, block, rows, work)? && keep_by_slices(test, block, rows, work)?)
        }
    }
}

fn keep_piece(
    reader: &ColumnReader,
    piece: &Piece,
    block: usize,
    rows: &mut Block,
    work: &mut Workspace,
) -> Result<bool> {
    if !keep(reader.bin_rows(piece.last, block)?, rows, work)
        || piece.first > 0 && !remove(reader.bin_rows(piece.first - 1, block)?, rows)
    {
        return Ok(false);
    }
    if let Some(range) = piece.recheck {
        let bin = reader.header.bins[piece.first];
        let (bounds, wanted) = (bin.first..=bin.last, range.first..=range.last);
        reader.keep_between_within(block, bounds, wanted, rows, &mut work.slicer)?;
    }
    Ok(true)
}

fn keep_by_slices(
    test: &CodeTest,
    block: usize,
    rows: &mut Block,
    work: &mut Workspace,
) -> Result<bool> {
    let (reader, zone) = (&*test.reader, test.reader.zone(block));
    let compare = |range: CodeRange, rows: &mut Block, work: &mut Workspace| {
        reader.keep_between(block, range.first..=range.last, rows, &mut work.slicer)?;
        Ok(!rows.is_empty())
    };
    let ranges = test.ranges_within(zone.min, zone.max);
    if !reader.keep_reaching(block, ranges.first().map_or(0, |lowest| lowest.first), rows)? {
        return Ok(false);
    }
    let count = rows.count();
    let is_quicker =
        count <= reader.rows_as_quick_as(bits_compared(reader, reader.bits_read(block)));
    let most_ranges =
        if reader.is_sliced() { RANGES_AS_SLOW_AS_VECTORS } else { RANGES_ALWAYS_COMPARED };
    match *ranges {
        [CodeRange { first, last }] if is_quicker => {
            return keep_decoded(&test.reader, block, rows, work, |code| {
                code.wrapping_sub(first) <= last - first
            });
        }
        _ if ranges.len() > RANGES_ALWAYS_COMPARED.max(count as usize / ROWS_PER_RANGE)
            || ranges.len() > most_ranges && reader.is_tested_in_vectors() =>
        {
            return match test.code_bits() {
                Some(bits) => keep_among(&test.reader, block, (bits, 0), rows, work),
                None => keep_decoded(&test.reader, block, rows, work, test.membership()),
            };
        }
        _ => {}
    }
    let gaps = || CodeRange::gaps(ranges, zone.min, zone.max);
    if ranges.len() > 1 && gaps().count() < ranges.len() {
        return work.with_block(|unwanted, work| {
            *unwanted = *rows;
            Ok(!keep_any(gaps(), unwanted, work, compare)? || rows.and_not(unwanted.bytes()))
        });
    }
    keep_any(ranges.iter().copied(), rows, work, compare)
}

#[inline(never)]
fn keep_decoded(
    reader: &ColumnReader,
    block: usize,
    rows: &mut Block,
    Workspace { slicer, members, codes, .. }: &mut Workspace,
    is_wanted: impl Fn(u64) -> bool,
) -> Result<bool> {
    rows.members(members);
    reader.gather_codes(block, members, slicer, &mut codes.codes)?;
    rows.keep_members(members, |at| is_wanted(codes.codes[at]));
    Ok(!rows.is_empty())
}
