//! The set jobs. Keys that are numbers may go to bitmaps, and all others go to a hash table. No key
//! is in both, so a line of another shape only changes where the time goes.

use bitsift_io::lines::{Chunk, LineReader};
use rayon::prelude::*;

use crate::Result;
use crate::job::Context;
use crate::numbers::{Numbers, Picked};
use crate::plan::Plan;
use crate::sink::Sink;
use crate::table::{Level, Piece};

/// Returns the number of lines that lack the field.
pub fn run(reader: LineReader, plan: Plan, context: &Context, sink: &Sink) -> Result<u64> {
    match plan.slot_words() {
        2 => run_with::<2>(reader, plan, context, sink),
        3 => run_with::<3>(reader, plan, context, sink),
        _ => run_with::<4>(reader, plan, context, sink),
    }
}

fn run_with<const WORDS: usize>(
    mut reader: LineReader,
    plan: Plan,
    context: &Context,
    sink: &Sink,
) -> Result<u64> {
    let mut table = Level::<WORDS>::first(plan, context)?;
    let (mut numbers, mut is_decided) = (None, !plan.suits_bitmaps());
    let (mut pieces, mut picked) = (Vec::<Piece>::new(), Vec::<Picked>::new());
    let (mut position, mut skipped) = (0, 0);
    let mut take = |wave: &[Chunk], numbers: &mut Option<Numbers<'_>>| -> Result<()> {
        pieces.resize_with(pieces.len().max(wave.len()), Piece::default);
        picked.resize_with(pieces.len(), Picked::default);
        let (pieces, picked) = (&mut pieces[..wave.len()], &mut picked[..wave.len()]);
        for (piece, chunk) in pieces.iter_mut().zip(wave) {
            piece.start(plan.tally.tag(chunk.input), position);
            position += chunk.line_count as u64;
        }
        let kind = numbers.as_ref().map(Numbers::kind);
        let split = |((piece, picked), chunk): ((&mut Piece, &mut Picked), &Chunk)| {
            let (mut lacking, text) = (0, chunk.text());
            picked.start(chunk.input);
            chunk.lines().for_each(|line| match context.rule.key(line) {
                None => lacking += 1,
                Some(key) => match kind.and_then(|kind| kind.parse(key)) {
                    Some(number) => picked.push(number),
                    None => piece.push(key, text, table.hasher()),
                },
            });
            picked.sort();
            piece.sort(table.hasher());
            lacking
        };
        skipped += pieces
            .par_iter_mut()
            .zip(&mut *picked)
            .zip(wave)
            .with_max_len(1)
            .map(split)
            .sum::<u64>();
        if let Some(numbers) = numbers {
            numbers.take(picked, table.memory())?;
        }
        let texts: Vec<&[u8]> = wave.iter().map(Chunk::text).collect();
        table.take(pieces, &texts, numbers.as_ref().map_or(0, Numbers::memory), sink)?;
        sink.flush()
    };
    while let Some(wave) = reader.next_wave()? {
        if !std::mem::replace(&mut is_decided, true) {
            numbers = Numbers::if_suited(wave, plan.tally, context);
        }
        take(wave, &mut numbers)?;
    }
    drop((reader, pieces, picked));
    numbers.map_or(Ok(()), |numbers| numbers.finish(sink))?;
    table.finish(sink)?;
    Ok(skipped)
}
