//! Numbers scattered whole numbers. They have no dictionary, so each row gets its ordinal.
//!
//! The rows are dealt to *partitions* by ranges of their values. Each of those is ranked on its own, in
//! cache, and the ranks are then dealt back.

use bitsift_bitmap::{BLOCK_BITS, kernel};
use bitsift_store::{Codes, Coding, ColumnReader};
use bitsift_value::{Column, DataType, Result};

use super::{Sources, Values};
use crate::key_table::KeyTable;
use crate::runtime::{Runtime, parallel};
use crate::selection::Workspace;

/// The ordinal of a row that is NULL.
pub(super) const NULL: u32 = u32::MAX;
/// The last of them is for NULL.
const PARTITIONS: usize = 256;
/// The blocks whose values tell where partitions start, and the rows of which one is taken.
const SAMPLED_BLOCKS: usize = 16;
const ROWS_A_SAMPLE: usize = 128;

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

#[derive(Clone, Copy)]
struct SourceBlock<'a> {
    reader: &'a ColumnReader,
    block: usize,
    rows: usize,
}

impl SourceBlock<'_> {
    /// The distance from `least` of one row in each `stride`, as its code.
    fn distances(self, least: i128, stride: usize) -> Result<Codes> {
        let Coding::Offset { base, step } = self.reader.header.coding else {
            unreachable!("see `least`")
        };
        let (members, mut codes) =
            (Vec::from_iter((0..self.rows).step_by(stride).map(|it| it as u16)), Codes::default());
        Workspace::with(|work| {
            self.reader.gather(self.block, &members, &mut work.slicer, &mut codes)
        })?;
        let (start, step) = ((base - least) as u64, step as u64);
        Ok(Codes {
            codes: kernel::map(&codes.codes, move |code| {
                start.wrapping_add(code.wrapping_mul(step))
            }),
            ..codes
        })
    }
}

/// Where each partition but NULL's starts, so that they get about equally many rows.
fn partition_starts(blocks: &[SourceBlock], least: i128) -> Result<[u64; PARTITIONS]> {
    let mut sample = vec![0];
    for block in blocks.iter().step_by(blocks.len() / SAMPLED_BLOCKS + 1) {
        let distances = block.distances(least, ROWS_A_SAMPLE)?;
        sample.extend((0..distances.codes.len()).filter_map(|at| distances.get(at)));
    }
    sample.sort_unstable();
    Ok(std::array::from_fn(|at| sample[at * sample.len() / PARTITIONS]))
}

/// Each row's partition, and each partition's distances.
fn deal(distances: &Codes, starts: &[u64; PARTITIONS]) -> (Vec<u8>, Vec<Vec<i64>>) {
    let search = |&distance: &u64| {
        let descend =
            |at: usize, step: usize| at + step * usize::from(starts[at + step] <= distance);
        [128, 64, 32, 16, 8, 4, 2, 1].into_iter().fold(0, descend).min(PARTITIONS - 2) as u8
    };
    let mut partitions: Vec<u8> = distances.codes.iter().map(search).collect();
    let nullable = partitions.iter_mut().zip(&distances.present);
    nullable.for_each(|(own, &is_present)| *own = if is_present { *own } else { u8::MAX });
    let mut counts = [0; PARTITIONS];
    partitions.iter().for_each(|&own| counts[usize::from(own)] += 1);
    let mut pieces: Vec<Vec<i64>> = counts.into_iter().map(Vec::with_capacity).collect();
    partitions
        .iter()
        .zip(&distances.codes)
        .for_each(|(&own, &it)| pieces[usize::from(own)].push(it as i64));
    (partitions, pieces)
}

/// The rank of each distance in `pieces`, and the distinct ones in order.
fn rank_partition(pieces: Vec<Vec<i64>>) -> (Vec<Vec<u32>>, Vec<u64>) {
    let mut table = KeyTable::new(vec![DataType::BigInt], 0);
    let number = |piece: Vec<i64>| {
        let keys = [Column::from_keys(DataType::BigInt, piece, Vec::new())];
        table.insert(&keys, keys[0].len())
    };
    let mut numbers: Vec<Vec<u32>> = pieces.into_iter().map(number).collect();
    let met = Vec::from_iter(0..table.len() as u32);
    let keys = table.into_columns(&met).remove(0);
    let mut sorted: Vec<(u64, u32)> = keys.cells().map(|it| it.key() as u64).zip(0..).collect();
    sorted.sort_unstable_by_key(|it| it.0);
    let mut ranks = met;
    (0..).zip(&sorted).for_each(|(rank, &(_, number))| ranks[number as usize] = rank);
    numbers.iter_mut().flatten().for_each(|number| *number = ranks[*number as usize]);
    (numbers, sorted.iter().map(|it| it.0).collect())
}

/// The same lists, with the two levels swapped.
fn transposed<T>(rows: Vec<Vec<T>>, width: usize) -> Vec<Vec<T>> {
    let mut columns: Vec<Vec<T>> = (0..width).map(|_| Vec::with_capacity(rows.len())).collect();
    rows.into_iter()
        .for_each(|row| columns.iter_mut().zip(row).for_each(|(all, own)| all.push(own)));
    columns
}

pub(super) fn rank(sources: &Sources, runtime: &Runtime) -> Result<(Vec<Vec<u32>>, Values)> {
    let least = least(sources)?.unwrap_or(0);
    let mut blocks = Vec::new();
    for (reader, rows) in sources {
        let sizes = (0..*rows as usize)
            .step_by(BLOCK_BITS)
            .map(|first| BLOCK_BITS.min(*rows as usize - first));
        blocks.extend(sizes.enumerate().map(|(block, rows)| SourceBlock { reader, block, rows }));
    }
    let starts = partition_starts(&blocks, least)?;
    let dealt = parallel::map_each(usize::MAX, &blocks, |block| {
        runtime.check()?;
        Ok(deal(&block.distances(least, 1)?, &starts))
    })?;
    let (partitions, pieces): (Vec<Vec<u8>>, Vec<_>) = dealt.into_iter().unzip();
    let ranked = parallel::map_each(usize::MAX, transposed(pieces, PARTITIONS - 1), |it| {
        runtime.check().map(|()| rank_partition(it))
    })?;
    let (ranks, sorted): (Vec<_>, Vec<Vec<u64>>) = ranked.into_iter().unzip();
    let firsts: Vec<u32> = sorted
        .iter()
        .scan(0, |next, own| Some(std::mem::replace(next, *next + own.len() as u32)))
        .collect();

    let mut maps: Vec<Vec<u32>> = sources.iter().map(|it| vec![0; it.1 as usize]).collect();
    let outputs: Vec<&mut [u32]> =
        maps.iter_mut().flat_map(|map| map.chunks_mut(BLOCK_BITS)).collect();
    let each = outputs.into_iter().zip(partitions).zip(transposed(ranks, blocks.len()));
    parallel::map_each(usize::MAX, each, |((output, partitions), ranks)| {
        let mut next = [0; PARTITIONS];
        for (ordinal, own) in output.iter_mut().zip(partitions.into_iter().map(usize::from)) {
            *ordinal =
                ranks.get(own).map_or(NULL, |ranks: &Vec<u32>| firsts[own] + ranks[next[own]]);
            next[own] += 1;
        }
        runtime.check()
    })?;
    Ok((maps, Values::Numbers { least, distances: sorted.concat() }))
}
