//! The columns of a table: those of all its files, and of the table that they are added to.

use bitsift_io::Term;
use bitsift_value::{DataType, Error, Field, Result, excerpt, fold_case};

use super::destination::Target;
use super::rules::Rules;
use super::schema::{Found, Schema, by_column};
use super::sources::Source;
use crate::ExistingTable;

#[derive(Default)]
pub(super) struct Columns {
    schema: Schema,
    /// For each, the type that holds all its values, and why that is text if its files disagree.
    types: Vec<(Option<DataType>, Option<String>)>,
}

impl Columns {
    /// Starts from those of `table`. One that has only NULLs, or such as `NA`, can still take any type.
    pub fn of_table(table: &dyn ExistingTable) -> Result<Columns> {
        let mut columns = Columns::default();
        columns
            .schema
            .add_file(&table.fields().iter().map(|it| it.name.clone()).collect::<Vec<_>>());
        for (column, field) in table.fields().iter().enumerate() {
            let is_open = field.data_type == DataType::Text && table.is_untyped(column)?;
            columns.types.push(((!is_open).then_some(field.data_type), None));
        }
        Ok(columns)
    }

    pub fn names(&self) -> Vec<&str> {
        self.schema.fields.iter().map(|field| field.name.as_str()).collect()
    }

    /// The names and types of those that have a type.
    pub fn typed(&self) -> impl Iterator<Item = (&str, DataType)> {
        self.schema
            .fields
            .iter()
            .zip(&self.types)
            .filter_map(|(field, it)| Some((field.name.as_str(), it.0?)))
    }

    /// Returns where in the table each of a file's columns is.
    pub fn add_file(&mut self, source: &Source, found: Vec<Found>) -> Vec<usize> {
        let places =
            self.schema.add_file(&found.iter().map(|it| it.name.clone()).collect::<Vec<_>>());
        self.types.resize(self.schema.fields.len(), (None, None));
        for (&place, Found { name, data_type: own }) in places.iter().zip(found) {
            let (known, remark) = &mut self.types[place];
            let Some((earlier, own)) = known.zip(own) else {
                *known = known.or(own);
                continue;
            };
            let fallback = earlier.text_like(own);
            *known = earlier.widened(own).or_else(|| {
                let (name, path) = (excerpt(&name), source.input.name().display());
                remark.get_or_insert(format!(
                    "column {name} is {fallback}, because it is {own} in {path} and {earlier} before; {} changes that", Term::Types
                ));
                Some(fallback)
            });
        }
        places
    }

    pub fn targets(self, rules: &Rules, notices: &mut Vec<String>) -> Result<Vec<Target>> {
        let (fields, mut targets) = (self.schema.fields, Vec::new());
        let chosen = by_column(&fields, Term::Types, &rules.options.types)?;
        let settings = chosen.into_iter().zip(by_column(&fields, Term::Tags, &rules.options.tags)?);
        for ((field, (found, remark)), (chosen, tags)) in
            fields.into_iter().zip(self.types).zip(settings)
        {
            let fixed = rules.fixed.get(&fold_case(&field.name)).copied();
            notices.extend(remark.filter(|_| chosen.or(fixed).is_none() && tags.is_none()));
            let found = found.filter(|it| tags.is_none() || it.element().is_some());
            let own = chosen.or(fixed).or(found).unwrap_or(DataType::Text);
            let data_type = own.list().filter(|_| tags.is_some()).unwrap_or(own);
            if let Some(fixed) = fixed.filter(|&fixed| fixed != data_type) {
                let name = excerpt(&field.name);
                return Err(Error::Option(format!(
                    "column {name} is {fixed} in the index, and cannot become {data_type}; index the files anew"
                )));
            }
            targets.push(Target {
                field: Field { data_type, ..field },
                is_chosen: chosen.is_some(),
                is_typed: chosen.or(found).is_some() || tags.is_some(),
                separator: tags.flatten(),
            });
        }
        Ok(targets)
    }
}
