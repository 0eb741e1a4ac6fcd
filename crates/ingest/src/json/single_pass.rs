//! Reads JSON once. Rows are written with the types that the chunks so far suggest, while the survey checks
//! those against every value. A chunk with a new name is parsed again once that has its column. If a value
//! overturns a type, the rest is only surveyed, and the caller makes a second pass.

use bitsift_value::{DataType, Field, Result};
use rayon::prelude::*;

use super::parse::Parsed;
use super::values::ColumnParser;
use super::{Json, Scan};
use crate::SparseBatch;
use crate::nested_fields::MOST_FIELDS;
use crate::sink::Output;
use crate::sources::Source;
use crate::text::{Chunk, ColumnFormat};

/// The columns that are being written.
#[derive(Default)]
struct Guess {
    fields: Vec<Field>,
    /// For each of the files' columns that is written, where it is among those, and how it is read.
    formats: Vec<Option<(usize, ColumnFormat)>>,
}

enum Rows {
    Read(SparseBatch),
    /// They have values with no column yet, or with one that they do not fit.
    Waiting(Chunk),
}

impl<'a> Json<'a> {
    /// Does the [`survey`](Self::survey). Returns the columns that `output` got, if it got all rows.
    pub fn survey_and_write(
        &mut self,
        sources: impl Iterator<Item = &'a Source>,
        output: &mut Output,
    ) -> Result<Option<Vec<Field>>> {
        let (mut guess, mut guess_holds) = (Guess::default(), true);
        for source in sources {
            let mut scan = self.scan(source, output.context)?;
            guess_holds = guess_holds && self.write_as_guessed(&mut scan, &mut guess, output)?;
            self.survey_rest(scan, output.context)?;
        }
        Ok((guess_holds && !guess.fields.is_empty()).then_some(guess.fields))
    }

    /// Surveys and writes a file until a value overturns `guess`. Returns whether none did.
    fn write_as_guessed(
        &mut self,
        scan: &mut Scan,
        guess: &mut Guess,
        output: &mut Output,
    ) -> Result<bool> {
        let (source, context, mut batches) = (scan.file.source, output.context, Vec::new());
        output.origins.begin(source, 0);
        loop {
            // Each fills the other's gaps.
            let (pushed, wave) = rayon::join(
                || batches.drain(..).try_for_each(|batch| output.push(batch)),
                || scan.waves.next(|chunk| self.read(source, chunk, guess)),
            );
            let Some(wave) = pushed.and(wave)? else { break };
            let (surveyed, rows): (Vec<_>, Vec<_>) = wave.into_iter().unzip();
            surveyed.into_iter().try_for_each(|parsed| self.absorb(scan, parsed, context))?;
            context.report(scan.waves.position())?;
            if !self.extend(guess, output) {
                return Ok(false);
            }
            let again = |rows| match rows {
                Rows::Waiting(chunk) => self.read(source, &chunk, guess).map(|it| it.1),
                read => Ok(read),
            };
            for rows in
                rows.into_par_iter().with_max_len(1).map(again).collect::<Result<Vec<_>>>()?
            {
                let Rows::Read(batch) = rows else { return Ok(false) };
                batches.push(batch);
            }
        }
        output.origins.end();
        Ok(true)
    }

    fn read(&self, source: &Source, chunk: &Chunk, guess: &Guess) -> Result<(Parsed, Rows)> {
        let written = |name: &str| {
            let place = self.columns.find(name)?;
            Some((place, (*guess.formats.get(place)?)?))
        };
        let start = |name: &str| match written(name) {
            Some((place, (at, format))) => ColumnParser::reading(
                &self.columns.surveys[place],
                format,
                guess.fields[at].data_type,
            ),
            None => self.surveying(name),
        };
        let mut parsed = self.parse(source, chunk, &start)?;
        let (rows, mut pieces, mut is_whole) = (parsed.rows, Vec::new(), true);
        for (name, column) in &mut parsed.columns {
            match (written(name), column.piece(name, rows)) {
                (Some((_, (at, _))), Some(Ok(piece))) => pieces.push((at, piece)),
                _ => is_whole &= !column.has_values,
            }
        }
        let rows = match is_whole {
            true => Rows::Read(SparseBatch { rows, pieces }.compacted()),
            false => Rows::Waiting(Chunk { text: chunk.text.clone(), ..*chunk }),
        };
        Ok((parsed, rows))
    }

    /// Gives the new names their columns. Returns false if `guess` no longer holds.
    fn extend(&self, guess: &mut Guess, output: &mut Output) -> bool {
        let (formats, before) = (self.decide().formats, guess.fields.len());
        guess.formats.resize(formats.len(), None);
        for (place, (known, now)) in guess.formats.iter_mut().zip(formats).enumerate() {
            let found = self.columns.surveys[place].data_type(now.data_type);
            let (data_type, is_followed) =
                (found.unwrap_or(DataType::Text), self.columns.is_followed(place));
            if let Some((at, then)) = *known {
                let agrees = now.agrees_with(&then)
                    && data_type.shares_keys_with(guess.fields[at].data_type);
                if !agrees || !is_followed {
                    return false;
                }
            // The order of fields is free, so one waits until it has a type.
            } else if is_followed && (found.is_some() || self.columns.parents[place].is_none()) {
                *known = Some((guess.fields.len(), now));
                guess.fields.push(Field { name: self.name(place), data_type });
            }
        }
        let top_level = self.columns.surveys.len() - self.columns.fields;
        match guess.fields.len() {
            width if width == 0 || width > top_level + MOST_FIELDS => false,
            width if width == before => true,
            // The sink may know of a column that is still to come. Any other fault recurs in the second pass.
            _ if before == 0 => output.start(guess.fields.clone()).is_ok(),
            _ => output.add_columns(&guess.fields[before..]),
        }
    }
}
