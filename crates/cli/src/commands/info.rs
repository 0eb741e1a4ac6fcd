use std::io::Write;
use std::net::Ipv4Addr;
use std::path::{Path, PathBuf};

use bitsift_bitmap::ContainerKind;
use bitsift_table::{ColumnInfo, Index, Info};
use bytesize::ByteSize;
use indicatif::HumanCount;
use serde_json::{Value, json};

use crate::output::grid;
use crate::report::counted;
use crate::saved::bitmap::{KeyKind, Opened};
use crate::saved::{self, Structure};

#[derive(clap::Args)]
pub struct Arguments {
    /// An index or a saved structure
    path: PathBuf,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    from: saved::From,
}

#[derive(serde::Serialize)]
struct Described<'a> {
    kind: &'a str,
    #[serde(flatten)]
    info: Info,
}

pub fn run(Arguments { path, json, from }: Arguments) -> anyhow::Result<()> {
    let text = if path.is_dir() {
        let info = Index::open(&path)?.info()?;
        if json {
            serde_json::to_string(&Described { kind: "index", info })?
        } else {
            describe(&path, &info)
        }
    } else {
        let file = from.open(&path)?;
        let bytes = file.bytes.len();
        let plain = |kind, count| json!({ "kind": kind, "format": "native", "count": count, "bytes": bytes });
        let facts = match file.structure()? {
            Structure::Bitmap(bitmap) => bitmap_facts(bitmap, bytes),
            Structure::Sketch(sketch) => sketch.facts(bytes),
            Structure::Words(words) => plain("words", words.len()),
            Structure::Networks(networks) => plain("networks", networks.len()),
        };
        if json { facts.to_string() } else { list_facts(&facts) }
    };
    Ok(writeln!(std::io::stdout(), "{text}")?)
}

fn bitmap_facts(Opened { format, kind, members }: Opened, bytes: usize) -> Value {
    let spell = |member: u64| match u32::try_from(member) {
        Ok(address) if kind == KeyKind::Addresses => json!(Ipv4Addr::from_bits(address)),
        _ => json!(member),
    };
    let containers = |wanted| members.container_kinds().filter(|&kind| kind == wanted).count();
    json!({
        "kind": "bitmap",
        "format": format.name(),
        "keys": kind.name(),
        "count": members.len(),
        "min": members.min().map(spell),
        "max": members.max().map(spell),
        "array_containers": containers(ContainerKind::Array),
        "bitset_containers": containers(ContainerKind::Bitset),
        "run_containers": containers(ContainerKind::Runs),
        "bytes": bytes,
    })
}

/// A line for each fact that has a value.
fn list_facts(facts: &Value) -> String {
    let line = |(name, value): (&String, &Value)| {
        let value = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        format!("{:<20}{value}", name.replace('_', " "))
    };
    facts
        .as_object()
        .into_iter()
        .flatten()
        .filter(|(_, value)| !value.is_null())
        .map(line)
        .collect::<Vec<_>>()
        .join("\n")
}

pub fn describe(path: &Path, info: &Info) -> String {
    let row = |ColumnInfo { field, layouts, bloom, tags, nulls, bytes }: &ColumnInfo| {
        let layouts: Vec<String> = layouts.iter().map(ToString::to_string).collect();
        let layout = layouts.join(", ")
            + if *bloom { " + Bloom" } else { "" }
            + if *tags { " + tags" } else { "" };
        let (nulls, bytes) = (HumanCount(*nulls).to_string(), ByteSize(*bytes).to_string());
        vec![field.name.clone(), field.data_type.to_string(), layout, nulls, bytes]
    };
    let headings =
        [("column", false), ("type", false), ("layout", false), ("nulls", true), ("size", true)];
    format!(
        "{}: {}{}, {}, {}, {}\n{}",
        path.display(),
        counted(info.rows, "row"),
        if info.deleted > 0 {
            format!(" (and {} deleted)", HumanCount(info.deleted))
        } else {
            String::new()
        },
        counted(info.columns.len() as u64, "column"),
        counted(info.segments as u64, "segment"),
        ByteSize(info.bytes),
        grid(&headings, info.columns.iter().chain(&info.fields).map(row)),
    )
}
