use std::path::PathBuf;

use bitsift_bitmap::Roaring64;

use crate::keys::KeyOptions;
use crate::saved::bitmap::{self, KeyKind};
use crate::saved::sketch::Sizing;
use crate::saved::{Destination, Kind};

#[derive(clap::Args)]
pub struct Arguments {
    /// What to build
    kind: Kind,
    /// Files with a key on each line [default: standard input]
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
    #[command(flatten)]
    destination: Destination,
    #[command(flatten)]
    sizing: Sizing,
    #[command(flatten)]
    keys: KeyOptions,
}

pub fn run(Arguments { kind, files, destination, sizing, keys }: Arguments) -> anyhow::Result<()> {
    let hasher = sizing.check(kind, destination.format())?;
    let output = destination.create()?;
    if kind != Kind::Bitmap {
        let sketch = sizing.build(kind, hasher, keys.open(&files))?;
        return output.write(|file| sketch.write(destination.format(), file));
    }
    let (mut members, mut kind) = (Roaring64::new(), KeyKind::Either);
    bitmap::for_each_wave(keys.open(&files), &mut kind, |batch| members.extend(batch))?;
    output.write(|file| bitmap::write(members, kind, destination.format(), 0, file))
}
