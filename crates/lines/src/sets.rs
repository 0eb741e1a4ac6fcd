//! The set jobs. Keys that are numbers may go to bitmaps, and all others go to a hash table. No key
//! is in both, so a line of another shape only changes where the time goes.

use bitsift_io::lines::{Chunk, LineReader};
use rayon::prelude::*;

use crate::Result;
use crate::context::Context;
use crate::numbers::{Numbers, Picked};
use crate::plan::{Order, Plan};
use crate::sink::Sink;
use crate::table::{Level, Piece};

/// Returns the number of lines that lack the field.
pub fn run(mut reader: LineReader, mut plan: Plan, context: &Context, sink: &Sink) -> Result<u64> {
    let mut next = reader.next_wave()?;
    let first = next.filter(|_| plan.suits_numbers());
    let mut numbers = first.and_then(|wave| Numbers::if_suited(&wave[0], plan, context));
    // Numbers come out at the end, so other keys must wait for their turn among them.
    plan.streams &= numbers.is_none() || plan.order == Order::Any;
    let mut table = Level::first(plan, context)?;
    let (mut pieces, mut picked) = (Vec::<Piece>::new(), Vec::<Picked>::new());
    let (mut position, mut skipped) = (0, 0);
    while let Some(wave) = next {
        pieces.resize_with(pieces.len().max(wave.len()), Piece::default);
        picked.resize_with(pieces.len(), Picked::default);
        let (pieces, picked) = (&mut pieces[..wave.len()], &mut picked[..wave.len()]);
        let mut positions = Vec::with_capacity(wave.len());
        for chunk in wave {
            positions.push(position);
            position += chunk.line_count as u64;
        }
        let splitter = Splitter { plan, context, table: &table, numbers: numbers.as_ref() };
        skipped += (wave, positions, &mut *pieces, &mut *picked)
            .into_par_iter()
            .with_max_len(1)
            .map(|(chunk, position, piece, picked)| splitter.split(chunk, position, piece, picked))
            .sum::<Result<u64>>()?;
        if let Some(numbers) = &mut numbers {
            numbers.take(picked, table.memory())?;
        }
        let texts: Vec<&[u8]> = wave.iter().map(Chunk::text).collect();
        table.take(pieces, &texts, numbers.as_ref().map_or(0, Numbers::memory), sink)?;
        sink.flush()?;
        next = reader.next_wave()?;
    }
    drop((reader, pieces, picked));
    match numbers {
        Some(numbers) => numbers.finish(table, sink)?,
        None => table.finish(0, sink)?,
    }
    Ok(skipped)
}

struct Splitter<'s, 'a> {
    plan: Plan,
    context: &'a Context<'a>,
    table: &'s Level<'a>,
    numbers: Option<&'s Numbers<'a>>,
}

impl Splitter<'_, '_> {
    /// Deals out the keys of `chunk`, whose first line has `position`. Returns how many lines lack the field.
    fn split(
        &self,
        chunk: &Chunk,
        position: u64,
        piece: &mut Piece,
        picked: &mut Picked,
    ) -> Result<u64> {
        let (tally, rule) = (self.plan.tally, self.context.rule);
        let (mut lacking, text, hasher) = (0, chunk.text(), self.table.hasher());
        piece.start(tally.tag(chunk.input));
        if let Some(numbers) = self.numbers {
            let input = if tally.compares_inputs() { chunk.input } else { 0 };
            let other = |line, key: Option<&[u8]>| match key {
                None => lacking += 1,
                Some(key) => piece.push_at(position + line, key, text, hasher),
            };
            picked.fill(chunk, input, rule, numbers.kind, other);
            numbers.sort(picked, chunk, position)?;
        } else {
            piece.number_from(position);
            chunk.lines().for_each(
                #[inline(always)]
                |line| match rule.key(line) {
                    None => lacking += 1,
                    Some(key) => piece.push(key, text, hasher),
                },
            );
        }
        piece.sort(hasher);
        Ok(lacking)
    }
}
