use std::path::PathBuf;
use std::time::Instant;

use bitsift_table::{Builder, table_name};

use crate::source::TableOptions;
use crate::{interrupt, report};

#[derive(clap::Args)]
pub struct Arguments {
    /// Data files (CSV, JSON, Parquet, Arrow, xlsx or logs), folders or URLs; - is standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// The index directory to create [default: NAME.sift, if the first file is NAME.csv]
    #[arg(short, long, value_name = "INDEX")]
    output: Option<PathBuf>,
    /// Replace an existing index
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    table: TableOptions,
}

pub fn run(arguments: Arguments) -> anyhow::Result<()> {
    let Arguments { files, output, force, table } = arguments;
    let output = output.unwrap_or_else(|| format!("{}.sift", table_name(&files[0])).into());
    interrupt::watch(interrupt::CtrlC::Exits)?;
    let start = Instant::now();
    let built = table
        .build(&output, |builder| Builder { replace: force, ..builder }.build(&files, &output))?;
    report::line(super::info::describe(&output, &built.index.info()?));
    built.notices.iter().for_each(report::notice);
    report::line(format_args!("indexed in {:.2} s", start.elapsed().as_secs_f64()));
    Ok(())
}
