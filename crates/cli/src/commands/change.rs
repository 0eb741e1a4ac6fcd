//! `add` and `remove`.

use std::path::PathBuf;

use crate::keys::KeyOptions;
use crate::report;
use crate::saved::bitmap::{self, Opened};
use crate::saved::sketch::{self, ColumnType, Promise};
use crate::saved::{self, Format, Output};

#[derive(clap::Args)]
pub struct Arguments {
    /// The saved structure, which keeps its format
    saved: PathBuf,
    /// Files with a key on each line [default: standard input]
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
    #[command(flatten)]
    from: saved::From,
    #[command(flatten)]
    column: ColumnType,
    #[command(flatten)]
    promise: Promise,
    #[command(flatten)]
    keys: KeyOptions,
}

pub enum Change {
    Add,
    Remove,
}

pub fn run(
    Arguments { saved: path, files, from, column, promise, keys }: Arguments,
    change: Change,
) -> anyhow::Result<()> {
    let _lock = saved::lock(&path)?;
    let (file, mut spare) = (from.open(&path)?, Vec::new());
    if let Some(sketch::Opened { format, sketch }) = sketch::Opened::new(&file)? {
        let output = Output::create(&path, true)?;
        let changed = match change {
            Change::Add => {
                sketch.with_added(column.hasher_of(&sketch)?, keys.open(&files), promise)?
            }
            Change::Remove => sketch.with_removed(keys.open(&files))?,
        };
        return output.write(|output| changed.write(format, output));
    }
    let Opened { format, kind, members } = Opened::new(&file, &mut spare)?;
    let (mut members, output, mut kind_of_keys) =
        (members.to_roaring(), Output::create(&path, true)?, kind);
    bitmap::for_each_wave(keys.open(&files), &mut kind_of_keys, |batch| match change {
        Change::Add => members.extend(batch),
        Change::Remove => members.remove_all(batch.iter().copied()),
    })?;
    if format == Format::Roaring && members.max() > Some(u32::MAX.into()) {
        report::notice(format_args!("{} is now in Roaring's 64-bit format", path.display()));
    }
    let kind = if matches!(change, Change::Add) { kind_of_keys } else { kind };
    output.write(|output| bitmap::write(members, kind, format, file.bytes.len(), output))
}
