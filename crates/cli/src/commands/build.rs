use std::path::PathBuf;

use bitsift_bitmap::Roaring64;
use bitsift_tree::{Networks, Words};

use crate::keys::KeyOptions;
use crate::saved::bitmap::{self, KeyKind};
use crate::saved::sketch::Sizing;
use crate::saved::{Destination, Kind, networks, words};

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
    let keys = keys.open(&files);
    match kind {
        Kind::Bitmap => {
            let (mut members, mut kind) = (Roaring64::new(), KeyKind::Either);
            bitmap::for_each_wave(keys, &mut kind, |batch| members.extend(batch))?;
            output.write(|file| bitmap::write(members, kind, destination.format(), 0, file))
        }
        Kind::Words => {
            let mut all = Words::new();
            words::for_each(keys, |word, weight| words::add(&mut all, word, weight))?;
            output.write_bytes(&all.to_bytes())
        }
        Kind::Networks => {
            output.write_bytes(&Networks::from_iter(networks::read(keys)?).to_bytes())
        }
        _ => {
            let sketch = sizing.build(kind, hasher, keys)?;
            output.write(|file| crate::saved::sketch::write(&sketch, destination.format(), file))
        }
    }
}
