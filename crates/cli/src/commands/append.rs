use std::path::PathBuf;

use bitsift_table::{Appended, Repeats};

use crate::interrupt;
use crate::report::{self, counted};
use crate::source::TableOptions;

#[derive(clap::Args)]
#[command(
    after_help = "The files are read with the options and conventions that the index was made with."
)]
pub struct Arguments {
    /// The index to add to
    index: PathBuf,
    /// Files or folders with the new rows; - is standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Of a file that begins with the rows of an earlier one, take only the rest
    #[arg(long, conflicts_with = "force")]
    resume: bool,
    /// Take such a file whole, though that repeats rows
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    table: TableOptions,
}

pub fn run(
    Arguments { index: path, files, resume, force, table }: Arguments,
) -> anyhow::Result<()> {
    let repeats = match (resume, force) {
        (true, _) => Repeats::Resume,
        (_, true) => Repeats::Force,
        _ => Repeats::Refuse,
    };
    interrupt::watch(interrupt::CtrlC::Exits)?;
    let Appended { index, rows, notices } =
        table.build(&path, |it| it.append(&files, &path, repeats))?;
    notices.iter().for_each(report::notice);
    report::line(format_args!(
        "{}: appended {}, and now has {}",
        path.display(),
        counted(rows, "row"),
        counted(index.rows(), "row")
    ));
    Ok(())
}
