use std::path::PathBuf;

use bitsift_tree::{Networks, Words};

use crate::keys::KeyOptions;
use crate::saved::bitmap::{self, Collector, KeyKind};
use crate::saved::sketch::Sizing;
use crate::saved::{Destination, Kind, networks, words};

#[derive(clap::Args)]
#[command(mut_arg("types", crate::keys::as_column_type))]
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
    let output = destination.create(&files)?;
    let keys = keys.open(&files)?;
    match kind {
        Kind::Bitmap => {
            let (mut members, mut kind) =
                (Collector::new(None, std::env::temp_dir()), KeyKind::Either);
            bitmap::for_each_wave(keys, &mut kind, |batch| members.add_sorted(batch))?;
            output.write(|file| members.write(kind, destination.format(), file))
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
