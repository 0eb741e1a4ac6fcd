use std::io::Write;
use std::path::{Path, PathBuf};

use bitsift_table::{ColumnInfo, Index, Info};
use bytesize::ByteSize;
use indicatif::HumanCount;

use crate::output::grid;
use crate::report::counted;

#[derive(clap::Args)]
pub struct Arguments {
    /// An index
    path: PathBuf,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

#[derive(serde::Serialize)]
struct Described<'a> {
    kind: &'a str,
    #[serde(flatten)]
    info: Info,
}

pub fn run(arguments: Arguments) -> anyhow::Result<()> {
    let info = Index::open(&arguments.path)?.info()?;
    let text = match arguments.json {
        true => serde_json::to_string(&Described { kind: "index", info })?,
        false => describe(&arguments.path, &info),
    };
    Ok(writeln!(std::io::stdout(), "{text}")?)
}

pub fn describe(path: &Path, info: &Info) -> String {
    let row = |ColumnInfo { field, layouts, bloom, nulls, bytes }: &ColumnInfo| {
        let layouts: Vec<String> = layouts.iter().map(ToString::to_string).collect();
        let layout = layouts.join(", ") + if *bloom { " + Bloom" } else { "" };
        let (nulls, bytes) = (HumanCount(*nulls).to_string(), ByteSize(*bytes).to_string());
        vec![field.name.clone(), field.data_type.to_string(), layout, nulls, bytes]
    };
    let headings =
        [("column", false), ("type", false), ("layout", false), ("nulls", true), ("size", true)];
    format!(
        "{}: {}, {}, {}, {}\n{}",
        path.display(),
        counted(info.rows, "row"),
        counted(info.columns.len() as u64, "column"),
        counted(info.segments as u64, "segment"),
        ByteSize(info.bytes),
        grid(&headings, info.columns.iter().map(row)),
    )
}
