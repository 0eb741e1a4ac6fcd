//! Reads plain CSV once. Rows are written with the types that the first chunk suggests, while the
//! survey checks those against every value. If a later value overturns them, the rest is only
//! surveyed, and the caller makes a second pass.

use bitsift_io::Term;
use bitsift_value::{Field, Result};

use super::parse::Parsed;
use super::{Csv, Scan, absorb};
use crate::last_row::LastRow;
use crate::schema::by_column;
use crate::sink::Output;
use crate::text::ColumnFormat;
use crate::{Context, SparseBatch};

impl Csv<'_> {
    /// Does the [`survey`](Self::survey). Returns the table's columns if `output` also got all rows.
    pub fn survey_and_write(
        &mut self,
        output: &mut Output,
        notices: &mut Vec<String>,
    ) -> Result<Option<Vec<Field>>> {
        by_column(&self.fields, Term::Types, &self.options.types)?;
        let (guess, mut guess_holds) = (self.guess(output.context)?, true);
        output.start(self.typed_fields(&guess).collect())?;
        for file in 0..self.files.len() {
            let mut scan = self.scan(file, output.context)?;
            guess_holds = guess_holds && self.write_as_guessed(&mut scan, &guess, output)?;
            self.survey_rest(scan, output.context)?;
        }
        self.settle(notices)?;
        let kept = self.files.iter().flat_map(|file| &file.places[..self.width(file)]);
        let width = kept.max().map_or(0, |last| last + 1);
        Ok(guess_holds.then(|| self.typed_fields(&self.formats).take(width).collect()))
    }

    fn guess(&self, context: &Context) -> Result<Vec<ColumnFormat>> {
        let (file, mut evidence) = (&self.files[0], self.no_evidence.clone());
        if let Some(chunk) = file.chunks(context)?.next()? {
            absorb(
                &mut evidence,
                file,
                self.parser(file, &self.no_evidence, None).parse(&chunk)?.evidence,
            );
        }
        Ok(self.decide(&evidence).formats)
    }

    fn typed_fields(&self, formats: &[ColumnFormat]) -> impl Iterator<Item = Field> {
        let typed = self.fields.iter().zip(formats);
        typed.map(|(field, it)| Field { name: field.name.clone(), data_type: it.data_type })
    }

    /// Surveys and writes a file until a value overturns `guess`. Returns whether none did.
    fn write_as_guessed(
        &mut self,
        scan: &mut Scan,
        guess: &[ColumnFormat],
        output: &mut Output,
    ) -> Result<bool> {
        output.origins.begin(self.files[scan.file].source, 0);
        let (mut batches, mut last_row) = (Vec::new(), LastRow::default());
        loop {
            let parser = self.parser(&self.files[scan.file], &scan.evidence, Some(guess));
            // Each fills the other's gaps.
            let (pushed, wave) = rayon::join(
                || batches.drain(..).try_for_each(|batch| output.push(batch)),
                || scan.waves.next(|chunk| parser.parse(chunk)),
            );
            let Some(wave) = pushed.and(wave)? else { break };
            let mut all_fit = true;
            for Parsed { columns, evidence, irregular } in wave {
                self.absorb_chunk(scan, evidence, irregular);
                all_fit &= columns.is_ok();
                batches.extend(columns.map(|columns| {
                    last_row.add(&columns);
                    let rows = columns[0].len();
                    SparseBatch::new(columns, rows, &self.files[scan.file].places)
                }));
            }
            output.context.report(scan.waves.position())?;
            let now = self.decide(&self.evidence).formats;
            if !all_fit || !now.iter().zip(guess).all(|(now, then)| now.agrees_with(then)) {
                return Ok(false);
            }
        }
        self.tell_of(last_row, &self.files[scan.file], output);
        output.origins.end();
        Ok(true)
    }
}
