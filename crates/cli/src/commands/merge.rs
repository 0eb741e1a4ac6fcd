use std::path::PathBuf;

use anyhow::{Result, anyhow, bail};
use bitsift_bitmap::Roaring64;
use bitsift_tree::Networks;

use crate::saved::bitmap::{self, KeyKind};
use crate::saved::sketch::{self, Promise};
use crate::saved::{self, Destination, Format, SavedFile, Structure, words};

#[derive(Clone, Copy, clap::ValueEnum)]
enum Operation {
    /// Union: the members of any file
    Or,
    /// Intersection: the members of every file
    And,
    /// The members of an odd number of the files
    Xor,
    /// Difference: the members of the first file and no other
    AndNot,
}

#[derive(clap::Args)]
pub struct Arguments {
    /// Saved structures of one kind
    #[arg(required = true)]
    saved: Vec<PathBuf>,
    /// What to keep
    #[arg(long, default_value = "or")]
    op: Operation,
    #[command(flatten)]
    destination: Destination,
    #[command(flatten)]
    from: saved::From,
    #[command(flatten)]
    promise: Promise,
}

pub fn run(Arguments { saved: paths, op, destination, from, promise }: Arguments) -> Result<()> {
    // This locks the output, which may be one of the inputs, before those are read.
    let output = destination.create(&paths)?;
    let files = paths.iter().map(|path| from.open(path)).collect::<Result<Vec<_>>>()?;
    let refusal =
        |file: &SavedFile, other| file.unsuited(&other, "only structures of one kind merge");
    let is_plain = matches!(op, Operation::Or) && destination.format() == Format::Native;
    match files[0].structure()? {
        Structure::Bitmap(_) => {}
        _ if matches!(op, Operation::Xor | Operation::AndNot) => {
            bail!("--op xor and and-not are only for bitmaps")
        }
        Structure::Sketch(sketch::Opened { sketch, .. }) => {
            let merged =
                sketch::merge(&sketch, &files[1..], matches!(op, Operation::And), promise)?;
            return output.write(|file| sketch::write(&merged, destination.format(), file));
        }
        _ if !is_plain => {
            bail!("words and networks merge only with --op or, into the native format")
        }
        Structure::Words(first) => {
            let mut all = first.to_words();
            for file in &files[1..] {
                match file.structure()? {
                    Structure::Words(more) => more
                        .try_for_each(|word, weight| words::add(&mut all, word, weight))
                        .map_err(anyhow::Error::msg)?,
                    other => return Err(refusal(file, other)),
                }
            }
            return output.write_bytes(&all.to_bytes());
        }
        Structure::Networks(first) => {
            let mut all = vec![first];
            for file in &files[1..] {
                match file.structure()? {
                    Structure::Networks(more) => all.push(more),
                    other => return Err(refusal(file, other)),
                }
            }
            return output
                .write_bytes(&Networks::from_iter(all.iter().flat_map(Networks::iter)).to_bytes());
        }
    }
    let (mut sets, mut kind) = (Vec::new(), KeyKind::Either);
    for file in &files {
        let opened = match file.structure()? {
            Structure::Bitmap(opened) => opened,
            other => return Err(refusal(file, other)),
        };
        kind = kind.joined(opened.kind).ok_or_else(|| {
            anyhow!(
                "{} holds {}, and those before it {}",
                file.name.display(),
                opened.kind.name(),
                kind.name()
            )
        })?;
        sets.push(opened.members);
    }
    let merged = match op {
        Operation::Or => Roaring64::union_of(&sets),
        Operation::And => Roaring64::intersection_of(&sets),
        Operation::Xor => Roaring64::symmetric_difference_of(&sets),
        Operation::AndNot => Roaring64::difference_of(&sets),
    };
    if let Some(highest) =
        merged.max().filter(|&highest| kind == KeyKind::Addresses && highest > u32::MAX.into())
    {
        return Err(anyhow!("{highest} cannot go in a bitmap of IPv4 addresses"));
    }
    output.write(|file| bitmap::write(merged, kind, destination.format(), 0, file))
}
