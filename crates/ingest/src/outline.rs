//! The columns of files that are read on different machines.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use bitsift_value::{DataType, Field, Result, fold_case, nesting};
use serde::{Deserialize, Serialize};

use crate::destination::Target;
use crate::naming::{Headers, Names, Renamed};
use crate::nested_fields::Offer;
use crate::rules::Rules;
use crate::sources::while_unchanged;
use crate::survey::Survey;
use crate::table_columns::Columns;
use crate::unpack::unpack;
use crate::{Context, Conventions, ReadOptions, Source};

/// The columns of some files, each with its type unless it has only NULLs.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Outline {
    columns: Vec<(String, Option<DataType>)>,
    /// The fields of their objects: each one's column, its name after that column's, and its type.
    fields: Vec<(usize, String, Option<DataType>)>,
    /// By column, in lower case: the currency or percent sign of its numbers.
    symbols: BTreeMap<String, String>,
}

impl Outline {
    /// Reads `sources` to find their columns and types.
    pub fn of(sources: &[Source], options: ReadOptions, context: &Context) -> Result<Outline> {
        let sources = &*unpack(sources, &options, context, &mut Vec::new())?;
        let rules = Rules::new(options, Conventions::default(), Default::default());
        let survey = while_unchanged(sources, || {
            Survey::new(sources, &rules, Columns::default(), context, &mut Vec::new())
        })?;
        let (symbols, Survey { targets, renamed, .. }) =
            (survey.conventions(&rules).symbols, survey);
        let typed = |Target { field, is_typed, .. }: Target| {
            (field.name, is_typed.then_some(field.data_type))
        };
        Ok(Outline { symbols, ..Outline::of_named(targets.into_iter().map(typed), &renamed) })
    }

    /// From the table's names, each field's after its column's.
    fn of_named(
        all: impl Iterator<Item = (String, Option<DataType>)>,
        renamed: &Renamed,
    ) -> Outline {
        let (mut outline, mut places) = (Outline::default(), HashMap::new());
        for (name, own) in all {
            match name.split_at(nesting::root(&name).len()) {
                (_, "") => {
                    outline.columns.push((renamed.get(&name).unwrap_or(&name).clone(), own));
                    places.insert(name, places.len());
                }
                (root, path) => outline.fields.push((places[root], path.into(), own)),
            }
        }
        outline
    }

    /// Its columns and then its fields, given the table's `names` for the columns.
    fn under(&self, names: &[String]) -> Vec<(String, Option<DataType>)> {
        let columns = names.iter().cloned().zip(self.columns.iter().map(|it| it.1));
        let fields =
            self.fields.iter().map(|(root, path, own)| (format!("{}{path}", names[*root]), *own));
        columns.chain(fields).collect()
    }

    /// All their columns, each with the type that holds its values everywhere.
    pub fn join(outlines: impl IntoIterator<Item = Outline>) -> Outline {
        let (outlines, mut headers) = (Vec::from_iter(outlines), Headers::default());
        let numbers: Vec<usize> = outlines.iter().map(|it| headers.add(it.header())).collect();
        let (Names { of_header, renamed }, mut offer) = (headers.name(&[], None), Offer::default());
        let symbols: BTreeMap<_, _> = outlines.iter().flat_map(|it| it.symbols.clone()).collect();
        for (outline, number) in outlines.iter().zip(numbers) {
            let all = outline.under(&of_header[number]);
            let (markers, all): (Vec<_>, Vec<_>) =
                all.iter().partition(|it| nesting::is_retired(&it.0));
            let parent = |name| nesting::split(name).map(|it| it.0);
            let mut complete: HashSet<&str> = all.iter().filter_map(|it| parent(&it.0)).collect();
            markers.iter().filter_map(|it| parent(&it.0)).for_each(|it| _ = complete.remove(it));
            for (name, own) in all {
                // Which of the values without fields hold objects is not recorded.
                offer
                    .opaque
                    .extend((own.is_some() && !complete.contains(&**name)).then(|| name.clone()));
                let folded = fold_case(name);
                let is_other_unit = match (outline.symbols.get(&folded), symbols.get(&folded)) {
                    (Some(own), Some(other)) => own != other,
                    (_, other) => other.is_some_and(|it| it == "%"),
                };
                offer.add(
                    name.clone(),
                    own.map(|it| if is_other_unit { DataType::Text } else { it }),
                );
            }
        }
        let rules = Rules::new(ReadOptions::default(), Conventions::default(), Default::default());
        let kept = offer.choose(&[], &[], &rules, &mut Vec::new()).kept;
        let is_kept = |name: &str| !nesting::is_field(name) || kept.contains(name);
        // A part must not add what the others leave out.
        let left_out = offer.fields().iter().filter(|it| !is_kept(&it.0));
        let parents: BTreeSet<&str> =
            left_out.filter_map(|it| Some(nesting::split(&it.0)?.0)).collect();
        let markers =
            parents.into_iter().filter(|it| is_kept(it)).map(|it| (nesting::marker(it), None));
        let all = offer.fields().iter().filter(|it| is_kept(&it.0)).cloned().chain(markers);
        Outline { symbols, ..Outline::of_named(all, &renamed) }
    }

    /// The columns of a table that has this outline, and the record of those that were renamed.
    pub fn named(&self) -> (Vec<Field>, Conventions) {
        let mut headers = Headers::default();
        headers.add(self.header());
        let Names { of_header, renamed } = headers.name(&[], None);
        let field = |(name, own): (String, Option<DataType>)| Field {
            name,
            data_type: own.unwrap_or(DataType::Text),
        };
        let conventions = Conventions {
            renamed: Some(renamed),
            symbols: self.symbols.clone(),
            ..Conventions::default()
        };
        (self.under(&of_header[0]).into_iter().map(field).collect(), conventions)
    }

    /// The names as the files write them.
    fn header(&self) -> Vec<String> {
        self.columns.iter().map(|(name, _)| name.clone()).collect()
    }
}
