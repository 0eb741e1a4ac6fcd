//! The texts that can be among those with the most rows, found without decoding the others.
//!
//! The fullest slots of each segment show a count that enough texts reach. Any text that reaches it too
//! must have its share of that in some segment.

use std::collections::BTreeSet;

use bitsift_value::{Cell, Result};

use super::Counted;

/// Finding a text in a dictionary takes as long as decoding and grouping so many.
const TEXTS_A_SEARCH: usize = 16;

/// For each segment, the slots of all texts that may be among the `wanted` largest groups, and that of
/// NULL. `None` if that would take as long as making all groups.
pub(super) fn slots(segments: &[Counted], wanted: usize) -> Result<Option<Vec<Vec<usize>>>> {
    let used: usize =
        segments.iter().map(|it| counts(it).iter().filter(|&&it| it > 0).count()).sum();
    let most_texts = used / TEXTS_A_SEARCH / segments.len().max(1);
    if wanted > most_texts {
        return Ok(None);
    }
    let fullest = segments.iter().map(|it| fullest(counts(it), wanted));
    let Some(likely) = find_everywhere(segments, fullest.collect(), most_texts)? else {
        return Ok(None);
    };
    let total = |slots: &Vec<Option<usize>>| -> u64 {
        let own = slots.iter().zip(segments).filter_map(|(&slot, it)| Some(counts(it)[slot?]));
        own.map(u64::from).sum()
    };
    let mut totals = Vec::from_iter(likely.iter().map(total));
    totals.sort_unstable_by_key(|&it| !it);
    let Some(&reached) = totals.get(wanted - 1) else { return Ok(None) };

    let rows = Vec::from_iter(segments.iter().map(|it| u128::from(counts(it).iter().sum::<u32>())));
    let all_rows: u128 = rows.iter().sum();
    let reaching = segments.iter().zip(rows).map(|(segment, rows)| {
        let share = (u128::from(reached) * rows).div_ceil(all_rows).max(1) as u32;
        at_least(counts(segment), share)
    });
    let Some(found) = find_everywhere(segments, reaching.collect(), most_texts)? else {
        return Ok(None);
    };
    let own = |(at, segment): (usize, &Counted)| {
        found.iter().filter_map(|slots| slots[at]).chain([segment.inputs.slots.count]).collect()
    };
    Ok(Some(segments.iter().enumerate().map(own).collect()))
}

/// The rows of each code.
fn counts<'a>(segment: &'a Counted) -> &'a [u32] {
    &segment.totals.rows[..segment.inputs.slots.count]
}

/// Counts are passed over in runs of this many, which vectors do.
const RUN: usize = 64;

fn greatest(run: &[u32]) -> u32 {
    run.iter().fold(0, |greatest, &it| greatest.max(it))
}

fn at_least(counts: &[u32], least: u32) -> Vec<usize> {
    let runs = counts.chunks(RUN).enumerate();
    let reaching = runs.filter(|(_, run)| run.iter().fold(false, |any, &it| any | (it >= least)));
    let slots = reaching.flat_map(|(at, run)| (at * RUN..).take(run.len()));
    slots.filter(|&slot| counts[slot] >= least).collect()
}

/// Up to `wanted` slots with the most rows.
fn fullest(counts: &[u32], wanted: usize) -> Vec<usize> {
    let mut peaks: Vec<u32> = bitsift_bitmap::kernel::vectorized(
        #[inline(always)]
        || {
            let mut peaks = Vec::with_capacity(counts.len().div_ceil(RUN));
            for run in counts.chunks(RUN) {
                peaks.push(greatest(run));
            }
            peaks
        },
    );
    let least = match wanted <= peaks.len() {
        true => *peaks.select_nth_unstable_by_key(wanted - 1, |&it| !it).1,
        false => 0,
    };
    let mut slots = at_least(counts, least.max(1));
    slots.sort_unstable_by_key(|&slot| !counts[slot]);
    slots.truncate(wanted);
    slots
}

/// For each text that these `slots` of each segment have, its slot in every segment. `None` if the texts
/// are more than `most`.
fn find_everywhere(
    segments: &[Counted],
    slots: Vec<Vec<usize>>,
    most: usize,
) -> Result<Option<Vec<Vec<Option<usize>>>>> {
    let mut texts = BTreeSet::new();
    for (segment, slots) in segments.iter().zip(slots) {
        let mut decoder = segment.inputs.key.decoder();
        for slot in slots {
            texts.insert(decoder.text(slot as u64)?.to_vec());
            if texts.len() > most {
                return Ok(None);
            }
        }
    }
    let mut found = vec![Vec::new(); texts.len()];
    for key in segments.iter().map(|it| &it.inputs.key) {
        let mut decoder = key.decoder();
        for (text, slots) in texts.iter().zip(&mut found) {
            let code = decoder.rank(Cell::Text(text))?;
            let is_there = code < key.code_count() && decoder.text(code as u64)? == &text[..];
            slots.push(is_there.then_some(code as usize));
        }
    }
    Ok(Some(found))
}
