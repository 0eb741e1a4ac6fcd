use std::io::{BufWriter, Write};
use std::path::PathBuf;

use bitsift_io::lines::LineFormat;

use crate::saved::bitmap::{KeyKind, Opened};
use crate::saved::sketch::{self, Sketch};
use crate::saved::{self, Structure, networks, words};

#[derive(clap::Args)]
pub struct Arguments {
    /// The saved structure
    saved: PathBuf,
    /// Print the members as IPv4 addresses; only the native format records that they are
    #[arg(long)]
    addresses: bool,
    /// End each line with NUL
    #[arg(short, long = "zero-terminated")]
    zero: bool,
    #[command(flatten)]
    from: saved::From,
}

pub fn run(arguments: Arguments) -> anyhow::Result<()> {
    let (file, mut output) =
        (arguments.from.open(&arguments.saved)?, BufWriter::new(std::io::stdout()));
    let line_end = LineFormat { zero: arguments.zero, raw: false }.line_end();
    let Opened { kind, members, .. } = match file.structure()? {
        Structure::Bitmap(bitmap) => bitmap,
        Structure::Sketch(sketch::Opened { sketch: Sketch::TopK(top), .. }) => {
            return sketch::print_leaders(&top, line_end);
        }
        Structure::Words(it) => {
            return words::list(&it, line_end, &mut output).and_then(|()| Ok(output.flush()?));
        }
        Structure::Networks(it) => {
            return networks::list(&it, line_end, &mut output).and_then(|()| Ok(output.flush()?));
        }
        other => return Err(file.unsuited(&other, "it does not keep its keys")),
    };
    if let Some(highest) =
        members.max().filter(|&highest| arguments.addresses && highest > u32::MAX.into())
    {
        anyhow::bail!("{} has the member {highest}, which is no IPv4 address", file.name.display());
    }
    let kind = if arguments.addresses { KeyKind::Addresses } else { kind };
    let (mut members, mut batch, mut text) = (members.iter(), vec![0; 1 << 13], Vec::new());

    while let count @ 1.. = members.next_batch(&mut batch) {
        text.clear();
        for &member in &batch[..count] {
            kind.write(member, &mut text);
            text.push(line_end);
        }
        output.write_all(&text)?;
    }
    Ok(output.flush()?)
}
