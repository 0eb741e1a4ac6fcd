use std::io::Write;
use std::path::PathBuf;

use bitsift_table::Index;

use crate::report::counted;

use crate::saved::{self, Format, Structure};

#[derive(clap::Args)]
pub struct Arguments {
    /// An index or a saved structure
    path: PathBuf,
    #[command(flatten)]
    from: saved::From,
}

pub fn run(Arguments { path, from }: Arguments) -> anyhow::Result<()> {
    let content = if path.is_dir() {
        let index = Index::open(&path)?;
        index.verify()?;
        counted(index.rows(), "row")
    } else {
        let file = from.open(&path)?;
        let (format, content) = match file.structure()? {
            Structure::Bitmap(it) => (it.format, counted(it.members.len(), "member")),
            Structure::Sketch(it) => (it.format, it.sketch.kind().to_owned()),
            Structure::Words(it) => (Format::Native, counted(it.len() as u64, "word")),
            Structure::Networks(it) => (Format::Native, counted(it.len() as u64, "network")),
        };
        let caveat = if format == Format::Native {
            ""
        } else {
            " (well formed; this format has no checksum)"
        };
        content + caveat
    };
    Ok(writeln!(std::io::stdout(), "{}: ok, {content}", path.display())?)
}
