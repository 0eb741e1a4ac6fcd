//! `add` and `remove`.

use std::path::PathBuf;

use crate::keys::KeyOptions;
use crate::saved::bitmap::{self, Opened};
use crate::saved::{self, Output};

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

pub enum Change {
    Add,
    Remove,
}

pub fn run(
    Arguments { saved: path, files, from, keys }: Arguments,
    change: Change,
) -> anyhow::Result<()> {
    let _lock = saved::lock(&path)?;
    let (file, mut spare) = (from.open(&path)?, Vec::new());
    let Opened { format, mut kind, members } = Opened::new(&file, &mut spare)?;
    let (mut members, output) = (members.to_roaring(), Output::create(&path, true)?);
    bitmap::for_each_wave(keys.open(&files), &mut kind, |batch| match change {
        Change::Add => members.extend(batch),
        Change::Remove => members.remove_all(batch.iter().copied()),
    })?;
    output.write(|file| bitmap::write(members, kind, format, file))
}
