//! Numbers texts by merging the sorted dictionaries of their segments.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;
use std::ops::Range;

use bitsift_value::{Cell, Column, DataType, Result, Strings};

use super::{Sources, Values};
use crate::runtime::{Runtime, parallel};

/// About how many texts of the largest dictionary a thread merges at a time.
const TEXTS_A_STRETCH: u64 = 1 << 15;

/// The merge of the texts between two cuts, numbered from 0.
struct Stretch {
    maps: Vec<Vec<u32>>,
    entries: Vec<u32>,
}

/// A dictionary's next text. Its first bytes as a number settle most comparisons.
#[derive(PartialEq, Eq, PartialOrd, Ord, Default)]
struct Head {
    prefix: u128,
    text: Vec<u8>,
    source: usize,
}

impl Head {
    fn set(&mut self, text: &[u8]) {
        let mut prefix = [0; 16];
        match text.first_chunk() {
            Some(first) => prefix = *first,
            None => prefix[..text.len()].copy_from_slice(text),
        }
        self.prefix = u128::from_be_bytes(prefix);
        text.clone_into(&mut self.text);
    }
}

pub(super) fn merge(sources: &Sources, runtime: &Runtime) -> Result<(Vec<Vec<u32>>, Values)> {
    let sizes: Vec<u64> = sources.iter().map(|it| it.0.code_count() as u64).collect();
    let starts: Vec<u32> = sizes
        .iter()
        .scan(0, |next, &size| Some(std::mem::replace(next, *next + size as u32)))
        .collect();
    let Some(largest) = (0..sizes.len()).max_by_key(|&at| sizes[at]).filter(|_| sizes.len() > 1)
    else {
        return Ok((Vec::new(), Values::Texts { entries: Vec::new(), starts }));
    };
    // The code in each dictionary at which a stretch starts.
    let cut = |stretch: usize| -> Result<Vec<u64>> {
        match stretch as u64 * TEXTS_A_STRETCH {
            0 => Ok(vec![0; sizes.len()]),
            code if code >= sizes[largest] => Ok(sizes.clone()),
            code => {
                let mut decoder = sources[largest].0.decoder();
                let text = Cell::Text(decoder.text(code)?);
                sources.iter().map(|it| Ok(it.0.decoder().rank(text)? as u64)).collect()
            }
        }
    };
    let stretches = parallel::map(sizes[largest].div_ceil(TEXTS_A_STRETCH) as usize, |at| {
        runtime.check()?;
        let codes = cut(at)?.into_iter().zip(cut(at + 1)?).map(|(start, end)| start..end);
        merge_stretch(sources, &starts, codes.collect())
    })?;
    let mut maps: Vec<Vec<u32>> = sizes.iter().map(|&it| Vec::with_capacity(it as usize)).collect();
    let mut entries = Vec::with_capacity(stretches.iter().map(|it| it.entries.len()).sum());
    for stretch in stretches {
        for (map, own) in maps.iter_mut().zip(&stretch.maps) {
            map.extend(own.iter().map(|ordinal| ordinal + entries.len() as u32));
        }
        entries.extend(stretch.entries);
    }
    Ok((maps, Values::Texts { entries, starts }))
}

fn merge_stretch(sources: &Sources, starts: &[u32], mut codes: Vec<Range<u64>>) -> Result<Stretch> {
    let mut decoders: Vec<_> = sources.iter().map(|it| it.0.decoder()).collect();
    let mut maps: Vec<Vec<u32>> =
        codes.iter().map(|it| Vec::with_capacity(it.clone().count())).collect();
    let mut heads = BinaryHeap::new();
    for (source, codes) in codes.iter().enumerate().filter(|it| !it.1.is_empty()) {
        let mut head = Head { source, ..Head::default() };
        head.set(decoders[source].text(codes.start)?);
        heads.push(Reverse(head));
    }
    let (mut entries, mut last) = (Vec::new(), Head::default());
    while let Some(mut top) = heads.peek_mut() {
        let (head, source) = (&top.0, top.0.source);
        if entries.is_empty() || head.prefix != last.prefix || head.text != last.text {
            entries.push(starts[source] + codes[source].start as u32);
        }
        maps[source].push(entries.len() as u32 - 1);
        codes[source].start += 1;
        if codes[source].is_empty() {
            last = PeekMut::pop(top).0;
        } else {
            last.source = source;
            std::mem::swap(&mut last, &mut top.0);
            top.0.set(decoders[source].text(codes[source].start)?);
        }
    }
    Ok(Stretch { maps, entries })
}

/// The texts with these `ordinals`. Each is decoded once, and in the dictionaries' order.
pub(super) fn decode(
    sources: &Sources,
    (entries, starts): (&[u32], &[u32]),
    ordinals: &[u32],
    data_type: DataType,
) -> Result<Column> {
    let entry = |&ordinal: &u32| *entries.get(ordinal as usize).unwrap_or(&ordinal);
    let mut wanted: Vec<(u32, u32)> = ordinals.iter().map(entry).zip(0..).collect();
    wanted.sort_unstable_by_key(|it| it.0);
    let (mut strings, mut ids) = (Strings::default(), vec![0; ordinals.len()]);
    let mut wanted = &wanted[..];
    while let Some(&(first, _)) = wanted.first() {
        let source = starts.partition_point(|&start| start <= first) - 1;
        let end = starts
            .get(source + 1)
            .map_or(wanted.len(), |&end| wanted.partition_point(|it| it.0 < end));
        let mut decoder = sources[source].0.decoder();
        for alike in wanted[..end].chunk_by(|a, b| a.0 == b.0) {
            let id = strings.push(decoder.text((alike[0].0 - starts[source]).into())?);
            alike.iter().for_each(|&(_, row)| ids[row as usize] = id);
        }
        wanted = &wanted[end..];
    }
    Ok(Column::from_texts(data_type, strings, ids, Vec::new()))
}
