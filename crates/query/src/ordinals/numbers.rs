//! Numbers scattered whole numbers. They have no dictionary, so each row gets its ordinal.

use std::sync::Arc;

use bitsift_bitmap::BLOCK_BITS;
use bitsift_bitmap::sliced::Slicer;
use bitsift_store::{Codes, Coding, ColumnReader};
use bitsift_value::{Column, DataType, Result};
use rayon::prelude::*;

use super::Values;
use crate::aggregate::KeyTable;
use crate::runtime::{Runtime, parallel};

/// The ordinal of a row that is NULL.
pub(super) const NULL: u32 = u32::MAX;
/// So many blocks are decoded side by side, and then numbered.
const BLOCKS_A_WAVE: usize = 8;

type Sources = [(Arc<ColumnReader>, u32)];

/// The least number, if all others are within 64 bits of it.
pub(super) fn least(sources: &Sources) -> Result<Option<i128>> {
    let (mut least, mut greatest) = (i128::MAX, i128::MIN);
    for (reader, _) in sources {
        if !matches!(reader.header.coding, Coding::Offset { .. }) {
            return Ok(None);
        }
        least = least.min(reader.key(0)?);
        greatest = greatest.max(reader.key(reader.header.max_code)?);
    }
    Ok(Some(least).filter(|_| least > greatest || u64::try_from(greatest.abs_diff(least)).is_ok()))
}

/// Each row's distance from `least`, as a key.
fn distances(reader: &ColumnReader, block: usize, rows: u32, least: i128) -> Result<Column> {
    let Coding::Offset { base, step } = reader.header.coding else { unreachable!("see `least`") };
    let all = Vec::from_iter(0..(rows as usize - block * BLOCK_BITS).min(BLOCK_BITS) as u32);
    let (members, mut codes) = (Vec::from_iter(all.iter().map(|&it| it as u16)), Codes::default());
    reader.gather(block, &members, &mut Slicer::new(), &mut codes)?;
    let (start, step) = ((base - least) as u64, step as u64);
    let keys = codes.map(&all, |code| start.wrapping_add(code.wrapping_mul(step)) as i64);
    Ok(Column::from_keys(DataType::BigInt, keys, Vec::new()).with_nulls(codes.nulls_at(&all)))
}

pub(super) fn rank(sources: &Sources, runtime: &Runtime) -> Result<(Vec<Vec<u32>>, Values)> {
    let (least, mut claim) = (least(sources)?.unwrap_or(0), runtime.budget.claim());
    let (mut table, mut maps) = (KeyTable::new(vec![DataType::BigInt], 0), Vec::new());
    for (reader, rows) in sources {
        let (mut map, blocks) = (Vec::with_capacity(*rows as usize), reader.header.zones.len());
        for first in (0..blocks).step_by(BLOCKS_A_WAVE) {
            runtime.check()?;
            let decode = |at: usize| distances(reader, first + at, *rows, least);
            for keys in parallel::map(BLOCKS_A_WAVE.min(blocks - first), decode)? {
                map.extend(table.insert(std::slice::from_ref(&keys), keys.len()));
            }
            claim.set(table.memory())?;
        }
        maps.push(map);
    }
    let met = Vec::from_iter(0..table.len() as u32);
    let keys = table.into_columns(&met).remove(0);
    let known = met.iter().filter(|&&at| !keys.is_null(at as usize));
    let mut sorted: Vec<(u64, u32)> =
        known.map(|&at| (keys.cell(at as usize).key() as u64, at)).collect();
    sorted.par_sort_unstable_by_key(|it| it.0);
    let mut ranks = vec![NULL; met.len()];
    (0..).zip(&sorted).for_each(|(rank, &(_, at))| ranks[at as usize] = rank);
    for map in &mut maps {
        let renumber = |rows: &mut [u32]| rows.iter_mut().for_each(|it| *it = ranks[*it as usize]);
        map.par_chunks_mut(BLOCK_BITS).for_each(renumber);
    }
    Ok((maps, Values::Numbers { least, distances: sorted.into_iter().map(|it| it.0).collect() }))
}
