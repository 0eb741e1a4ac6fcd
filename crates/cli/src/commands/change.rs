//! `add` and `remove`.

use std::collections::BTreeSet;
use std::path::PathBuf;

use bitsift_tree::{IpNet, Networks};

use crate::arguments::WrongUsage;
use crate::keys::{KeyOptions, Keys};
use crate::report;
use crate::saved::sketch::{self, ColumnType, Promise};
use crate::saved::{self, Format, Output, Structure, bitmap, networks, words};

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
    keys: KeyOptions,
}

#[derive(clap::Args)]
#[command(mut_arg("types", crate::keys::as_column_type))]
pub struct Addition {
    #[command(flatten)]
    column: ColumnType,
    #[command(flatten)]
    promise: Promise,
    #[command(flatten)]
    arguments: Arguments,
}

#[derive(Clone, Copy)]
enum Change {
    Add(ColumnType, Promise),
    Remove,
}

pub fn add(Addition { column, promise, arguments }: Addition) -> anyhow::Result<()> {
    run(arguments, Change::Add(column, promise))
}

pub fn remove(arguments: Arguments) -> anyhow::Result<()> {
    run(arguments, Change::Remove)
}

fn run(
    Arguments { saved: path, files, from, keys }: Arguments,
    change: Change,
) -> anyhow::Result<()> {
    let output = Output::revise(&path)?;
    let file = from.open(&path)?;
    let (structure, keys) = (file.structure()?, keys.open(&files)?);
    if let Change::Add(column, promise) = change
        && !matches!(structure, Structure::Sketch(_))
    {
        column.hasher(false, false)?;
        if promise.error.is_some() {
            anyhow::bail!(WrongUsage("--error is for Parquet filters only".into()));
        }
    }
    match structure {
        Structure::Sketch(sketch::Opened { format, sketch }) => {
            let changed = match change {
                Change::Add(column, promise) => {
                    sketch::with_added(&sketch, column.hasher_of(&sketch)?, keys, promise)?
                }
                Change::Remove => sketch::with_removed(&sketch, keys)?,
            };
            output.write(|output| sketch::write(&changed, format, output))
        }
        Structure::Bitmap(bitmap::Opened { format, kind, members }) => {
            let (mut members, mut kind_of_keys) = (members.to_roaring(), kind);
            bitmap::for_each_wave(keys, &mut kind_of_keys, |batch| {
                match change {
                    Change::Add(..) => members.extend(batch),
                    Change::Remove => members.remove_all(batch.iter().copied()),
                }
                Ok(())
            })?;
            if format == Format::Roaring && members.max() > Some(u32::MAX.into()) {
                report::notice(format_args!(
                    "{} is now in Roaring's 64-bit format",
                    path.display()
                ));
            }
            let kind = if matches!(change, Change::Add(..)) { kind_of_keys } else { kind };
            output.write(|output| bitmap::write(members, kind, format, file.bytes.len(), output))
        }
        Structure::Words(saved) => {
            let mut all = saved.to_words();
            words::for_each(keys, |word, weight| match change {
                Change::Add(..) => words::add(&mut all, word, weight),
                Change::Remove => {
                    all.remove(word);
                    Ok(())
                }
            })?;
            output.write_bytes(&all.to_bytes())
        }
        Structure::Networks(saved) => {
            output.write_bytes(&change_networks(&saved, change, keys)?.to_bytes())
        }
    }
}

fn change_networks(saved: &Networks, change: Change, keys: Keys) -> anyhow::Result<Networks> {
    let given = networks::read(keys)?;
    if matches!(change, Change::Add(..)) {
        return Ok(saved.iter().chain(given.iter().map(|(it, label)| (*it, &label[..]))).collect());
    }
    let mut unwanted: BTreeSet<IpNet> = given.into_iter().map(|(network, _)| network).collect();
    let left = saved.iter().filter(|(network, _)| !unwanted.remove(network)).collect();
    if let Some(first) = unwanted.first() {
        report::notice(format_args!(
            "passed over {}, from {first} on: only a network that `list` shows can be removed, and no part of one",
            report::counted(unwanted.len() as u64, "network")
        ));
    }
    Ok(left)
}
