//! The columns of a table: those of all its files, and of the table that they are added to.

use bitsift_io::Term;
use bitsift_value::{DataType, Error, Field, Result, excerpt, fold_case, nesting};

use super::destination::Target;
use super::nested_fields::{Choice, Nesting, Offer};
use super::rules::Rules;
use super::schema::{Found, Schema, by_column};
use super::sources::Source;
use crate::ExistingTable;

#[derive(Default)]
pub(super) struct Columns {
    schema: Schema,
    /// For each, the type that holds all its values, and why that is text if its files disagree.
    types: Vec<(Option<DataType>, Option<String>)>,
    /// Those of the table that the files are added to, and their types unless they can still take any.
    stored: Vec<Field>,
    stored_types: Vec<Option<DataType>>,
}

/// The columns of one file that hold objects.
pub(super) struct FileObjects<'a> {
    pub source: &'a Source,
    /// Where in the table its columns are, and whether each is text.
    pub columns: Vec<(usize, bool)>,
    pub nesting: Nesting,
}

impl FileObjects<'_> {
    /// Where in the table its columns and `kept` fields are that have only arrays.
    pub fn arrays(&self, kept: &KeptFields) -> Vec<usize> {
        let columns = self.columns.iter().map(|it| &it.0).zip(&self.nesting.are_arrays);
        let are_arrays = kept.own.iter().map(|&own| &self.nesting.fields[own].is_array);
        columns
            .chain(kept.places.iter().zip(are_arrays))
            .filter(|it| *it.1)
            .map(|it| *it.0)
            .collect()
    }
}

/// The fields of a file that the table stores.
#[derive(Clone, serde::Serialize, serde::Deserialize)]
pub(super) struct KeptFields {
    /// Where they are among the file's, and in the table.
    pub own: Vec<usize>,
    pub places: Vec<usize>,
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
        columns.stored = table.fields().to_vec();
        columns.stored_types = columns.types.iter().map(|it| it.0).collect();
        Ok(columns)
    }

    /// Those of the top level.
    pub fn names(&self) -> Vec<&str> {
        let names = self.schema.fields.iter().map(|field| field.name.as_str());
        names.filter(|name| !nesting::is_field(name)).collect()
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

    /// A file has lists of no type at `place`, which suit any other lists.
    pub fn add_blank_lists(&mut self, place: usize) {
        let known = &mut self.types[place].0;
        *known = match *known {
            None => DataType::Text.list(),
            Some(list @ DataType::List(_)) => Some(list),
            Some(_) => Some(DataType::Text),
        };
    }

    /// Adds the fields of all files, once their top-level columns are there.
    pub fn add_fields(
        &mut self,
        files: &[FileObjects],
        rules: &Rules,
        notices: &mut Vec<String>,
    ) -> Vec<KeptFields> {
        let mut offer = Offer::default();
        let name = |columns: &Columns, file: &FileObjects, at: usize| {
            let field = &file.nesting.fields[at];
            [&*columns.schema.fields[file.columns[field.root].0].name, &field.path].concat()
        };
        for file @ FileObjects { columns, nesting, .. } in files {
            for (at, &(place, is_text)) in columns.iter().enumerate() {
                let is_opaque = is_text && nesting.are_split.get(at) != Some(&true);
                offer.opaque.extend(is_opaque.then(|| self.schema.fields[place].name.clone()));
            }
            for (at, field) in nesting.fields.iter().enumerate() {
                let is_opaque = field.data_type == Some(DataType::Text) && !field.is_split;
                offer.opaque.extend(is_opaque.then(|| name(self, file, at)));
                offer.add(name(self, file, at), field.data_type);
            }
        }
        let Choice { kept, retired, incomplete } =
            offer.choose(&self.stored, &self.stored_types, rules, notices);
        let add = |file: &FileObjects| {
            let found = file.nesting.fields.iter().enumerate().map(|(at, field)| {
                (at, Found { name: name(self, file, at), data_type: field.data_type })
            });
            let (own, found) = found.filter(|it| kept.contains(&it.1.name)).unzip();
            KeptFields { own, places: self.add_file(file.source, found) }
        };
        let kept = files.iter().map(add).collect();
        // An append tells of its changes to these by itself.
        let stored = self.types.iter_mut().zip(&self.stored);
        stored.filter(|it| nesting::is_field(&it.1.name)).for_each(|(found, _)| found.1 = None);
        for field in retired {
            self.schema.fields[field].name = nesting::retired(&self.schema.fields[field].name);
        }
        self.schema.add_file(&Vec::from_iter(incomplete.iter().map(|it| nesting::marker(it))));
        self.types.resize(self.schema.fields.len(), (None, None));
        kept
    }

    pub fn targets(self, rules: &Rules, notices: &mut Vec<String>) -> Result<Vec<Target>> {
        let (fields, mut targets) = (self.schema.fields, Vec::new());
        let chosen = by_column(&fields, Term::Types, &rules.options.types)?;
        let settings = chosen.into_iter().zip(by_column(&fields, Term::Tags, &rules.options.tags)?);
        for ((field, (found, remark)), (chosen, tags)) in
            fields.into_iter().zip(self.types).zip(settings)
        {
            let (chosen, tags) =
                if nesting::is_retired(&field.name) { (None, None) } else { (chosen, tags) };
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
