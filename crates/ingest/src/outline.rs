//! The columns of files that are read on different machines.

use bitsift_value::{DataType, Field, Result};
use serde::{Deserialize, Serialize};

use crate::destination::Target;
use crate::naming::{Headers, Names};
use crate::rules::Rules;
use crate::sources::while_unchanged;
use crate::survey::Survey;
use crate::table_columns::Columns;
use crate::unpack::unpack;
use crate::{Context, Conventions, ReadOptions, Source};

/// The columns of some files, each with its type unless it has only NULLs.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Outline(Vec<(String, Option<DataType>)>);

impl Outline {
    /// Reads `sources` to find their columns and types.
    pub fn of(sources: &[Source], options: ReadOptions, context: &Context) -> Result<Outline> {
        let sources = &*unpack(sources, &options, context, &mut Vec::new())?;
        let rules = Rules::new(options, Conventions::default(), Default::default());
        let Survey { targets, mut renamed, .. } = while_unchanged(sources, || {
            Survey::new(sources, &rules, Columns::default(), context, &mut Vec::new())
        })?;
        let column = |Target { field, is_typed, .. }: Target| {
            (renamed.remove(&field.name).unwrap_or(field.name), is_typed.then_some(field.data_type))
        };
        Ok(Outline(targets.into_iter().map(column).collect()))
    }

    /// All their columns, each with the type that holds its values everywhere.
    pub fn join(outlines: impl IntoIterator<Item = Outline>) -> Outline {
        let (outlines, mut headers) = (Vec::from_iter(outlines), Headers::default());
        let numbers: Vec<usize> = outlines.iter().map(|it| headers.add(it.header())).collect();
        let Names { of_header, renamed } = headers.name(&[], None);
        let (mut all, mut places) = (Vec::new(), std::collections::HashMap::new());
        let names = numbers.into_iter().flat_map(|number| &of_header[number]);
        for ((_, own), name) in outlines.into_iter().flat_map(|outline| outline.0).zip(names) {
            let place = *places.entry(name).or_insert(all.len());
            all.extend(
                (place == all.len()).then(|| (renamed.get(name).unwrap_or(name).clone(), own)),
            );
            let known: &mut Option<DataType> = &mut all[place].1;
            *known = known
                .zip(own)
                .map(|(a, b)| a.widened(b).unwrap_or(a.text_like(b)))
                .or(*known)
                .or(own);
        }
        Outline(all)
    }

    /// The columns of a table that has this outline, and the record of those that were renamed.
    pub fn named(&self) -> (Vec<Field>, Conventions) {
        let mut headers = Headers::default();
        headers.add(self.header());
        let Names { of_header, renamed } = headers.name(&[], None);
        let field = |((_, own), name): (&(String, Option<DataType>), &String)| Field {
            name: name.clone(),
            data_type: own.unwrap_or(DataType::Text),
        };
        let fields = self.0.iter().zip(&of_header[0]).map(field).collect();
        (fields, Conventions { renamed: Some(renamed), ..Conventions::default() })
    }

    /// The names as the files write them.
    fn header(&self) -> Vec<String> {
        self.0.iter().map(|(name, _)| name.clone()).collect()
    }
}
