use std::path::PathBuf;

use crate::report::{self, counted};
use crate::source::TableOptions;
use crate::{arguments, interrupt};

#[derive(clap::Args)]
pub struct Arguments {
    /// The index to compact
    index: PathBuf,
    /// Memory budget, such as 256M [default: half of what the machine allows]
    #[arg(long, value_name = "SIZE", value_parser = arguments::memory)]
    memory: Option<u64>,
}

pub fn run(Arguments { index: path, memory }: Arguments) -> anyhow::Result<()> {
    interrupt::watch(interrupt::CtrlC::Exits)?;
    let index = TableOptions::with_memory(memory).build(&path, |it| it.compact(&path))?;
    let info = index.info()?;
    let (rows, segments) = (counted(info.rows, "row"), counted(info.segments as u64, "segment"));
    report::line(format_args!(
        "{}: {rows} in {segments}, {}",
        path.display(),
        bytesize::ByteSize(info.bytes)
    ));
    Ok(())
}
