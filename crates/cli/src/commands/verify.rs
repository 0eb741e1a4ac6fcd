use std::io::Write;
use std::path::PathBuf;

use bitsift_table::Index;

use crate::report::counted;

#[derive(clap::Args)]
pub struct Arguments {
    /// An index
    path: PathBuf,
}

pub fn run(Arguments { path }: Arguments) -> anyhow::Result<()> {
    let index = Index::open(&path)?;
    index.verify()?;
    Ok(writeln!(std::io::stdout(), "{}: ok, {}", path.display(), counted(index.rows(), "row"))?)
}
