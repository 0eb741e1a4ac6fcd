use std::path::PathBuf;

use bitsift_bitmap::Roaring64;

use crate::keys::KeyOptions;
use crate::saved::Destination;
use crate::saved::bitmap::{self, KeyKind};

#[derive(Clone, Copy, clap::ValueEnum)]
enum Kind {
    /// An exact set of unsigned integers of up to 64 bits, or of IPv4 addresses
    Bitmap,
}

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
    keys: KeyOptions,
}

pub fn run(
    Arguments { kind: Kind::Bitmap, files, destination, keys }: Arguments,
) -> anyhow::Result<()> {
    let output = destination.create()?;
    let (mut members, mut kind) = (Roaring64::new(), KeyKind::Either);
    bitmap::for_each_wave(keys.open(&files), &mut kind, |batch| members.extend(batch))?;
    output.write(|file| bitmap::write(members, kind, destination.format(), 0, file))
}
