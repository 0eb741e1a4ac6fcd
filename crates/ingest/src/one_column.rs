//! One column of some files, for the jobs that take keys.

use bitsift_value::{
    Column, Error, Field, Result, excerpt, find_field, fold_case, nesting, no_such_column,
};

use crate::rules::Rules;
use crate::sink::Output;
use crate::sources::while_unchanged;
use crate::survey::Survey;
use crate::table_columns::Columns;
use crate::unpack::unpack;
use crate::{Context, Conventions, ReadOptions, Sink, Source, SparseBatch};

/// Which column to read, and how.
#[derive(Clone, Debug, Default)]
pub struct OneColumn {
    /// Its name, in any letter case, or that of a field, such as `http.status`.
    pub name: String,
    /// Whether its values in text files get the type that they would have in an index. Otherwise
    /// they stay as they are written, unless `read` gives the column a type.
    pub is_typed: bool,
    /// How to read the files.
    pub read: ReadOptions,
}

impl OneColumn {
    /// Shows `take` the values in order, with or without the NULLs between them. Returns the number
    /// of rows.
    pub fn for_each(
        &self,
        sources: &[Source],
        context: &Context,
        notices: &mut Vec<String>,
        take: &mut (dyn FnMut(&Column) -> Result<()> + Send),
    ) -> Result<u64> {
        let sources = &*unpack(sources, &self.read, context, notices)?;
        let mut rules = Rules::new(self.read.clone(), Conventions::default(), Default::default());
        // A doubt about another column's type must not stop the job.
        rules.only_typed = Some(Vec::from_iter(self.is_typed.then(|| fold_case(&self.name))));
        while_unchanged(sources, || {
            let survey = Survey::new(sources, &rules, Columns::default(), context, notices)?;
            let fields = survey.fields();
            let place = find_field(&fields, &self.name)
                .or_else(|| fields.iter().position(|it| nesting::is_meant_by(&it.name, &self.name)))
                .ok_or_else(|| {
                    Error::input(sources[0].input.name(), no_such_column(&fields, &self.name))
                })?;
            let own = format!("column {} ", excerpt(&fields[place].name));
            notices.retain(|it| !it.starts_with("column ") || it.starts_with(&own));
            let mut picker = Picker { place, rows: 0, take };
            let mut output = Output::new(context, &mut picker);
            survey.write(&vec![0; sources.len()], &mut output)?;
            notices.append(&mut output.notices);
            drop(output);
            Ok(picker.rows)
        })
    }
}

struct Picker<'a> {
    place: usize,
    rows: u64,
    take: &'a mut (dyn FnMut(&Column) -> Result<()> + Send),
}

impl Sink for Picker<'_> {
    /// After a survey, rows are written only once.
    fn start(&mut self, _: &[Field]) -> Result<()> {
        Ok(())
    }

    fn push(&mut self, batch: SparseBatch) -> Result<()> {
        self.rows += batch.rows as u64;
        let own = batch.pieces.iter().find(|(place, _)| *place == self.place);
        own.map_or(Ok(()), |(_, piece)| (self.take)(&piece.values))
    }
}
