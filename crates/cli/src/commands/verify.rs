use std::io::Write;
use std::path::PathBuf;

use bitsift_table::Index;

use crate::report::counted;
use crate::saved::bitmap::Opened;
use crate::saved::{self, Format, sketch};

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
        let (file, mut spare) = (from.open(&path)?, Vec::new());
        let (format, content) = match sketch::Opened::new(&file)? {
            Some(sketch::Opened { format, sketch }) => (format, sketch.kind().to_owned()),
            None => Opened::new(&file, &mut spare)
                .map(|it| (it.format, counted(it.members.len(), "member")))?,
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
