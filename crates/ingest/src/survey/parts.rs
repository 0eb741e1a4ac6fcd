//! A survey's result, for the tasks that write its table [in parts](crate::parts).

use bitsift_value::{Field, Result};
use serde::{Deserialize, Serialize};

use super::{File, Survey};
use crate::csv::{self, Csv, Heading};
use crate::destination::Target;
use crate::json::{self, Json};
use crate::rules::Rules;
use crate::sources::{Format, Source};
use crate::table_columns::KeptFields;

/// What holds for all files.
#[derive(Serialize, Deserialize)]
pub(crate) struct Agreement {
    targets: Vec<Target>,
    csv: csv::Agreed,
    json: json::Agreed,
}

impl Agreement {
    pub fn fields(&self) -> Vec<Field> {
        self.targets.iter().map(|it| it.field.clone()).collect()
    }
}

/// Where the values of one file go.
#[derive(Serialize, Deserialize)]
pub(crate) struct Placement {
    places: Vec<usize>,
    partition: Vec<Option<String>>,
    kept: KeptFields,
    /// Where its columns, and its fields, are among those of all files of its format.
    in_format: [Vec<usize>; 2],
}

impl<'a> Survey<'a> {
    pub fn agreement(&self) -> Agreement {
        Agreement {
            targets: self.targets.clone(),
            csv: self.csv.agreed(),
            json: self.json.agreed(),
        }
    }

    pub fn placement(&self, file: usize) -> Placement {
        let File { source, number, places, partition } = &self.files[file];
        Placement {
            places: places.clone(),
            partition: partition.iter().map(|it| it.map(String::from)).collect(),
            kept: self.kept[file].clone(),
            in_format: match source.format {
                Format::Csv => [self.csv.places(*number), Vec::new()],
                Format::Json => self.json.places(*number),
                _ => Default::default(),
            },
        }
    }

    /// Ready to [write](Self::write) just `source`.
    pub fn agreed(
        source: &'a Source,
        agreement: &Agreement,
        placement: &'a Placement,
        previous: Option<&Heading>,
        rules: &'a Rules,
    ) -> Result<Self> {
        let (mut csv, mut json) = (Csv::new(std::iter::empty(), rules), Json::new(rules));
        match (source.format, placement.in_format.clone()) {
            (Format::Csv, [places, _]) => {
                csv = Csv::resume(&agreement.csv, source, places, previous, rules)?
            }
            (Format::Json, places) => json = Json::resume(&agreement.json, source, places, rules),
            _ => {}
        }
        let partition = placement.partition.iter().map(Option::as_deref).collect();
        Ok(Survey {
            csv,
            json,
            targets: agreement.targets.clone(),
            renamed: Default::default(),
            files: vec![File { source, number: 0, places: placement.places.clone(), partition }],
            kept: vec![placement.kept.clone()],
            has_respelled_fields: false,
            arrays: Vec::new(),
        })
    }
}
